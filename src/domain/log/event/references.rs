//! What an event refers to: payloads, a ticket, an order or a case.

use super::kind::EventKind;
use crate::domain::value::ids::{CaseId, DecisionId, TicketId};
use crate::domain::value::payload::Commitment;

impl EventKind {
    /// The payloads that it commits to, but for that of its free text.
    pub fn payloads(&self) -> Vec<Commitment> {
        let named = match self {
            EventKind::ContractApplied { text, .. } | EventKind::ServerDrafted { text, .. } => vec![Some(*text)],
            EventKind::RunProposed { proposal } => vec![proposal.context],
            EventKind::StepAdded { plan, .. } | EventKind::StepPlanned { plan, .. } => plan.payloads().into(),
            EventKind::StepMoved { result, .. } => vec![*result],
            EventKind::StepSending { permit } => vec![Some(permit.external_request), permit.before_snapshot],
            EventKind::StepAnswered { answer, .. } => vec![answer.external_response, answer.result],
            EventKind::StepConflicted { conflict } => vec![Some(conflict.sides)],
            EventKind::StepFlagged { flag } => vec![Some(flag.sides)],
            EventKind::StepReported { news, .. } => vec![news.result, news.body],
            EventKind::StepReadAfter { after_snapshot } => vec![after_snapshot.map(|seen| seen.snapshot)],
            EventKind::StepProbed { observation, .. } => {
                vec![observation.evidence, observation.result, observation.exchanges, observation.all_records]
            }
            EventKind::CaseOpened { batch, .. } => vec![batch.as_ref().map(|terms| terms.manifest)],
            EventKind::CaseDecided { shown, signed, .. } => {
                [Some(*shown)].into_iter().chain(signed.kept_payloads()).collect()
            }
            EventKind::CaseHandled { signed, .. }
            | EventKind::LessonAttached { signed, .. }
            | EventKind::UndoAsked { signed, .. }
            | EventKind::CorrectionAsked { signed, .. }
            | EventKind::DecisionTakenBack { signed, .. }
            | EventKind::IncidentChanged { signed, .. }
            | EventKind::RevealAsked { signed, .. } => signed.kept_payloads().into(),
            _ => Vec::new(),
        };
        named.into_iter().flatten().collect()
    }

    /// The ticket that it draws on, and how many calls it takes.
    pub fn spends(&self) -> Option<(TicketId, usize)> {
        match self {
            EventKind::RunProposed { proposal } => Some((proposal.ticket?, proposal.steps)),
            EventKind::TicketIssued { ticket } => Some((ticket.parent?, ticket.max_calls)),
            EventKind::ReadMade { reading } => Some((reading.ticket?, 1)),
            _ => None,
        }
    }

    /// The operator's order that it carries out, if it belongs to a run.
    pub fn order(&self) -> Option<DecisionId> {
        match self {
            EventKind::RunOrdered { id, .. }
            | EventKind::RevealAsked { id, .. }
            | EventKind::ValuesRevealed { id, .. }
            | EventKind::CaseHandled { id, .. }
            | EventKind::LessonAttached { id, .. }
            | EventKind::UndoAsked { id, .. }
            | EventKind::CorrectionAsked { id, .. }
            | EventKind::DecisionTakenBack { id, .. }
            | EventKind::IncidentChanged { id, .. } => Some(*id),
            _ => None,
        }
    }

    /// The case that it changes.
    pub fn case(&self) -> Option<CaseId> {
        match self {
            EventKind::CaseOpened { case, .. }
            | EventKind::CaseRevised { case, .. }
            | EventKind::StandingLost { case, .. }
            | EventKind::CaseHandled { case, .. }
            | EventKind::CaseDecided { case, .. }
            | EventKind::DecisionTakenBack { case, .. }
            | EventKind::BatchReviewed { case, .. }
            | EventKind::CaseParked { case, .. }
            | EventKind::CaseClosed { case, .. } => Some(*case),
            _ => None,
        }
    }
}
