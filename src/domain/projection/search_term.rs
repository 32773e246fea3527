//! The words by which a run is found. They follow from its events, and so outlast its payloads.

use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::types::call_session::CallSession;
use crate::domain::types::incident::{INCIDENT_TERM, IncidentChange};
use crate::domain::types::observation::Flag;
use crate::domain::value::text::{clip, visible};

/// Keeps an index entry under PostgreSQL's limit.
const LONGEST: usize = 400;

crate::domain::words! {
    /// The most telling comes first, since a search starts from it.
    pub enum Facet { Id, Subject, Target, For, Actor, Action }
}

impl Facet {
    pub fn term(self, value: &str) -> String {
        format!("{self}:{}", clip(&visible(value), LONGEST))
    }
}

pub fn terms(entry: &Entry) -> Vec<String> {
    let mut terms = Vec::new();
    let mut add = |facet: Facet, value: Option<&str>| terms.extend(value.map(|value| facet.term(value)));
    if let Actor::Agent(name) | Actor::Operator(name) = &entry.actor {
        add(Facet::Actor, Some(name.as_str()));
    }
    match &entry.kind {
        EventKind::RunProposed { .. } => add(Facet::For, entry.on_behalf_of.as_deref()),
        EventKind::StepAdded { plan, .. } | EventKind::StepPlanned { plan, .. } => {
            add(Facet::Action, entry.action.as_deref());
            add(Facet::Target, plan.target.as_deref());
            add(Facet::Subject, plan.subject.map(|subject| subject.to_string()).as_deref());
        }
        EventKind::StepAnswered { answer, .. } => add(Facet::Id, answer.external_id.as_deref()),
        EventKind::StepProbed { observation, .. } => add(Facet::Id, observation.external_id.as_deref()),
        EventKind::StepReported { news, .. } => add(Facet::Id, news.external_id.as_deref()),
        EventKind::CaseDecided { external_id, .. } => add(Facet::Id, external_id.as_deref()),
        EventKind::StepApproved { confirmation } => {
            confirmation.approvals.iter().for_each(|approval| add(Facet::Actor, Some(approval.operator.as_str())));
        }
        EventKind::IncidentChanged { change: IncidentChange::Opened, .. } => terms.push(INCIDENT_TERM.into()),
        EventKind::StepFlagged { flag } => terms.extend(flag.news.iter().map(|sign| Flag::term(*sign))),
        _ => {}
    }
    if let EventKind::RunProposed { proposal } = &entry.kind
        && let Some(session) = &proposal.session
    {
        terms.push(CallSession::client_term(session.client));
        terms.extend(session.host.map(|host| CallSession::host_term(&host.to_string())));
    }
    terms
}
