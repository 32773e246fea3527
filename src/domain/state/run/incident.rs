//! The run that holds an incident.

use super::{Origin, Run};
use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::types::claim::Remark;
use crate::domain::types::incident::{Incident, IncidentChange};
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::time::Time;

impl Run {
    /// `opened` is the event with the incident's query.
    pub fn open_incident(origin: Origin, opened: EventKind, actor: Actor, now: Time) -> Result<(Run, Vec<Entry>)> {
        Run::begin_with(origin, actor, now, |transition| transition.record(opened))
    }

    pub(super) fn change_incident(&mut self, entry: &Entry, change: IncidentChange, text: &str) -> Option<()> {
        if change == IncidentChange::Opened {
            self.incident = Some(Incident { query: text.into(), is_open: true, notes: Vec::new() });
            // Retention goes by tier, and an incident is kept as long as the gravest writes.
            self.tier = Tier::External;
            return Some(());
        }
        let (Some(incident), Actor::Operator(operator)) = (&mut self.incident, &entry.actor) else { return None };
        incident.is_open &= change != IncidentChange::Closed;
        if !text.is_empty() {
            let at = entry.occurred_at;
            incident.notes.push(Remark { operator: operator.clone(), at, text: text.into(), is_question: false });
        }
        Some(())
    }
}
