//! What the workbench opens on, if it is given an id.

use super::model::{Model, Screen};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::text::clip;
use crate::operator::{Found, OperatorSession};

pub enum Opening {
    Write(StepId),
    Incident(RunId),
    CaseOrRun(Found),
}

impl Opening {
    /// Ids of all kinds look alike, so each kind is asked for in turn.
    pub async fn find(session: &OperatorSession, id: &str) -> Result<Opening> {
        if let Ok(step) = id.parse()
            && is_there(session.write(step).await)?
        {
            return Ok(Opening::Write(step));
        }
        if let Ok(run) = id.parse()
            && is_there(session.incident(run).await)?
        {
            return Ok(Opening::Incident(run));
        }
        match session.find(id.into()).await? {
            Found::Search => Err(Kind::NotFound
                .because(format!("there is no case, write or incident `{}` of your tenants", clip(id, 60)))
                .hint("`indoubt writes list` searches by other words.")),
            found => Ok(Opening::CaseOrRun(found)),
        }
    }
}

fn is_there<T>(read: Result<T>) -> Result<bool> {
    match read {
        Err(error) if error.kind == Kind::NotFound => Ok(false),
        read => read.map(|_| true),
    }
}

impl Model {
    pub(super) fn open_on(&mut self, opening: Opening) {
        match opening {
            Opening::Write(step) => self.list_writes(step.to_string()),
            Opening::Incident(run) => {
                self.open_screen(Screen::Incidents);
                self.incidents.selected = Some(run);
            }
            Opening::CaseOrRun(found) => self.jump(String::new(), Ok(found)),
        }
    }
}
