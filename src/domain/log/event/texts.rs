//! An event's free text, which may name a person. It lies in a payload, so that it can be erased.
//!
//! The payload is a list of strings, and the event has `‹0›`, `‹1›` and so on in their places.

use indexmap::IndexSet;

use super::{Entry, Event, EventKind};
use crate::domain::log::chain::Chain;
use crate::domain::state::run::LAPSED;
use crate::domain::types::call_session::SessionNews;
use crate::domain::types::permit::{Confirmation, Resend};
use crate::domain::types::plan::Plan;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::payload::{Payload, Payloads};

/// What a text reads as once its payload is gone.
pub const ERASED: &str = "(erased)";

impl Event {
    /// Moves its free text into a payload, if it has any. The installation's chain is about no customer, and keeps it.
    pub fn take_texts(&mut self, salt: impl FnOnce() -> Digest) -> Option<Payload> {
        if self.chain == Chain::Installation {
            return None;
        }
        let mut texts = IndexSet::new();
        for text in self.entry.kind.texts().into_iter().filter(|text| !text.is_empty()) {
            let (place, _) = texts.insert_full(std::mem::take(text));
            *text = format!("‹{place}›");
        }
        if texts.is_empty() {
            return None;
        }
        let payload = Payload { salt: salt(), json: to_json(&texts) };
        self.texts = Some(payload.commitment());
        Some(payload)
    }

    /// The event as it was before [`Event::take_texts`]. Without the right payload, each text is [`ERASED`].
    pub fn with_texts(mut self, payload: Option<&Payload>) -> Event {
        let Some(commitment) = self.texts else { return self };
        let payload = payload.filter(|payload| payload.commitment() == commitment);
        let texts: Vec<String> = payload.and_then(|payload| payload.read().ok()).unwrap_or_default();
        for text in self.entry.kind.texts() {
            let place = text.strip_prefix('‹').and_then(|rest| rest.strip_suffix('›')?.parse::<usize>().ok());
            if let Some(place) = place {
                *text = texts.get(place).map_or(ERASED, String::as_str).into();
            }
        }
        if texts.is_empty() {
            self.entry.name_what_is_left();
        }
        self
    }

    pub fn with_texts_from(self, payloads: &Payloads) -> Event {
        let payload = self.texts.and_then(|texts| payloads.payload(texts));
        self.with_texts(payload)
    }
}

impl Entry {
    /// Lets an erased run still be told from others, by what its events hold anyway.
    fn name_what_is_left(&mut self) {
        match &mut self.kind {
            EventKind::RunProposed { proposal } if proposal.steps > 0 => {
                (proposal.goal, proposal.reading) = (None, None)
            }
            EventKind::StepAdded { plan, .. } | EventKind::StepPlanned { plan, .. } => {
                plan.title = format!("{} {ERASED}", self.action.as_deref().unwrap_or_default());
            }
            EventKind::StepAnswered { answer, .. } if let Some(status) = answer.status => {
                answer.summary = status.to_string()
            }
            _ => {}
        }
    }
}

impl EventKind {
    /// Every type is listed, so that whoever adds one has to say whether it has free text.
    fn texts(&mut self) -> Vec<&mut String> {
        match self {
            // The rows count lapses by these very words.
            EventKind::ApprovalVoided { why } if why == LAPSED => Vec::new(),
            EventKind::RequestRefused { why, .. }
            | EventKind::StepDeferred { why, .. }
            | EventKind::ApprovalVoided { why }
            | EventKind::ResendDropped { why }
            | EventKind::CaseRevised { why, .. }
            | EventKind::StandingLost { why, .. }
            | EventKind::DecisionRefused { why, .. }
            | EventKind::CaseClosed { why, .. } => vec![why],
            EventKind::ReadMade { reading } => [&mut reading.params].into_iter().chain(&mut reading.reason).collect(),
            EventKind::AgentTold { message, .. } => vec![message],
            EventKind::RunProposed { proposal } => {
                let reason = proposal.elevation.iter_mut().map(|asked| &mut asked.reason);
                let roots = proposal.session.iter_mut().flat_map(|session| &mut session.roots);
                proposal.goal.iter_mut().chain(&mut proposal.reading).chain(reason).chain(roots).collect()
            }
            EventKind::RunElevated { elevation } => vec![&mut elevation.approval.reason],
            EventKind::LessonAttached { text, .. } | EventKind::IncidentChanged { text, .. } => vec![text],
            EventKind::UndoAsked { request, .. } => vec![&mut request.reason],
            EventKind::CorrectionAsked { reason, .. } | EventKind::DecisionTakenBack { reason, .. } => vec![reason],
            EventKind::SessionChanged { news } => match news {
                SessionNews::CallsPassed { calls, .. } => calls.iter_mut().collect(),
                SessionNews::Ended { roots } => roots.iter_mut().collect(),
                SessionNews::EarlierCallWentWrong { .. } => Vec::new(),
            },
            EventKind::ValuesErased { reason, .. } => vec![reason],
            EventKind::StepAdded { plan, .. } | EventKind::StepPlanned { plan, .. } => of_plan(plan),
            EventKind::StepMoved { note, .. } => note.iter_mut().collect(),
            EventKind::StepConflicted { conflict } => conflict.advice.iter_mut().collect(),
            EventKind::StepReported { news, .. } => news.differs.iter_mut().chain(&mut news.unjudged).collect(),
            EventKind::StepApproved { confirmation } => of_confirmation(confirmation).collect(),
            EventKind::StepSending { permit } => {
                let elevation = permit.elevation.iter_mut().map(|elevation| &mut elevation.approval.reason);
                let confirmation = permit.confirmation.iter_mut().flat_map(of_confirmation);
                elevation.chain(confirmation).chain(permit.resend.iter_mut().flat_map(of_resend)).collect()
            }
            EventKind::StepAnswered { answer, .. } => {
                [&mut answer.summary].into_iter().chain(&mut answer.advice).chain(&mut answer.called).collect()
            }
            EventKind::StepBooked { booked } => vec![&mut booked.title, &mut booked.summary],
            EventKind::StepFlagged { flag } => flag.flaws.iter_mut().collect(),
            EventKind::ResendAllowed { resend } => of_resend(resend).into_iter().collect(),
            EventKind::StepProbed { observation, .. } => vec![&mut observation.summary],
            EventKind::CaseOpened { why, batch, reveal, .. } => {
                let title = batch.iter_mut().map(|terms| &mut terms.title);
                [why].into_iter().chain(title).chain(reveal.iter_mut().map(|asked| &mut asked.reason)).collect()
            }
            EventKind::CaseHandled { handling, .. } => handling.text_mut().into_iter().collect(),
            EventKind::CaseDecided { decided, .. } => vec![&mut decided.reason],

            EventKind::Installed { .. }
            | EventKind::OperatorSet { .. }
            | EventKind::SignedIn { .. }
            | EventKind::SignedOut { .. }
            | EventKind::AgentSet { .. }
            | EventKind::ContractApplied { .. }
            | EventKind::ModeChanged { .. }
            | EventKind::ProbeRetired { .. }
            | EventKind::ToolTaught { .. }
            | EventKind::LeaseExtended { .. }
            | EventKind::ServerDrafted { .. }
            | EventKind::PolicyGranted { .. }
            | EventKind::PolicyRevoked { .. }
            | EventKind::Paused { .. }
            | EventKind::Resumed { .. }
            | EventKind::KeyRotated { .. }
            | EventKind::KeyTurned { .. }
            | EventKind::StoreRestored { .. }
            | EventKind::LossFound { .. }
            | EventKind::WritesLost { .. }
            | EventKind::ClockReset { .. }
            | EventKind::StoreReleased { .. }
            | EventKind::TicketIssued { .. }
            | EventKind::TicketRevoked { .. }
            | EventKind::TextsErased { .. }
            | EventKind::DuplicateStopped
            | EventKind::RunOrdered { .. }
            | EventKind::RunHalted { .. }
            | EventKind::HaltLifted
            | EventKind::UndoDeferred { .. }
            | EventKind::BatchStopped { .. }
            | EventKind::BatchResumed
            | EventKind::RunMoved { .. }
            | EventKind::RevealAsked { .. }
            | EventKind::ValuesRevealed { .. }
            | EventKind::PayloadsRemoved { .. }
            | EventKind::StepBlocked { .. }
            | EventKind::StepMaybeSent
            | EventKind::StepReadAfter { .. }
            | EventKind::StepReadBack { .. }
            | EventKind::StepContradicted
            | EventKind::StepWatched { .. }
            | EventKind::StepMarked { .. }
            | EventKind::UndoReadBack { .. }
            | EventKind::BatchReviewed { .. }
            | EventKind::CaseParked { .. } => Vec::new(),
        }
    }
}

/// Its target is an id by which the run is found, and stays.
fn of_plan(plan: &mut Plan) -> Vec<&mut String> {
    let optional = [&mut plan.link, &mut plan.unread, &mut plan.verdict.denied, &mut plan.held, &mut plan.advice];
    [&mut plan.title].into_iter().chain(&mut plan.verdict.reasons).chain(optional.into_iter().flatten()).collect()
}

fn of_confirmation(confirmation: &mut Confirmation) -> impl Iterator<Item = &mut String> {
    confirmation.approvals.iter_mut().map(|approval| &mut approval.reason)
}

fn of_resend(resend: &mut Resend) -> Option<&mut String> {
    resend.decided.as_mut().map(|decided| &mut decided.reason)
}
