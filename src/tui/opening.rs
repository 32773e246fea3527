//! What the workbench opens on: the id that it is given, or else what its operator can act on.

use super::listing::{Listing, QUEUES};
use super::model::{Model, Screen};
use crate::domain::value::error::Error;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::text::clip;
use crate::domain::value::text::{count, grouped};
use crate::operator::{CaseRow, Tone};
use crate::operator::{Found, OperatorSession};
use crate::render::keymap::{Action, key_for};

const TO_DO: &str = "todo";

pub enum Opening {
    Write(StepId),
    Incident(RunId),
    CaseOrRun(Found),
    Work {
        /// Of the operator's own cases, the one that is due first.
        own: Option<Box<CaseRow>>,
        /// How many cases they can act on, and how many are open.
        to_do: usize,
        all: usize,
    },
}

impl Opening {
    pub async fn work_of(session: &OperatorSession) -> Result<Opening> {
        let total = async |filter: &str| {
            Ok::<usize, Error>(session.counts(filter.into()).await?.iter().map(|(_, cases)| cases).sum())
        };
        let (own, to_do, all) = tokio::try_join!(session.own_cases(), total(TO_DO), total(""))?;
        let own = own.into_iter().filter(|row| !row.parked).min_by_key(|row| row.due_at);
        Ok(Opening::Work { own: own.map(Box::new), to_do, all })
    }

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
            Opening::Work { own, to_do, all } => {
                if 0 < to_do && to_do < all {
                    self.set_filter(TO_DO.into());
                    let back = key_for(Action::Back);
                    let words = format!(
                        "You can act on {} of {}. {back} shows them all.",
                        grouped(to_do),
                        count(all, "open case")
                    );
                    self.say(Tone::Plain, words);
                }
                if let Some(row) = own {
                    self.tab = QUEUES.iter().position(|queue| queue.holds == row.kind.queue()).unwrap_or(self.tab);
                    self.listings[self.tab] = Listing::at(row.id);
                }
            }
        }
    }
}
