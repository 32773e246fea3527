//! An incident: a saved query with a title, notes and a state.

use super::claim::Remark;

/// The search term of every run that holds an incident.
pub const INCIDENT_TERM: &str = "incident";

crate::domain::words! {
    pub enum IncidentChange { Opened, Noted, Closed }
}

/// It is kept as a run without steps, whose goal is its title. So it lies in its tenant's chain, and is verified,
/// exported and erased like any run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incident {
    pub query: String,
    pub is_open: bool,
    pub notes: Vec<Remark>,
}
