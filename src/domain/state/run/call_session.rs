//! A call that a guard holds: what the end of its session, and the fate of the calls before it, do to its approval.

use super::Run;
use super::transition::Transition;
use crate::domain::log::event::EventKind;
use crate::domain::types::call_session::{CallStanding, SessionNews};
use crate::domain::types::step::StepState;

const ENDED: &str = "its session has ended, so it would run in a new one";
const EARLIER_WENT_WRONG: &str = "an earlier call of its client did not go through, or is in doubt";

impl Run {
    pub fn call_standing(&self) -> CallStanding {
        match self.step_at(0).map(|step| step.state) {
            Some(StepState::InDoubt) => CallStanding::InDoubt,
            Some(state) if state.is_unsent() || state.is_unknown() => CallStanding::Pending,
            Some(state) if state.has_effect() => CallStanding::Done,
            _ => CallStanding::NotDone,
        }
    }

    /// Whether its session may hold state that a new one would lack.
    pub fn may_rest_on_its_session(&self) -> bool {
        let made_in = self.proposal.session.as_ref();
        self.session.calls > 0 || made_in.is_some_and(|session| session.was_used || !session.pending.is_empty())
    }
}

impl Transition<'_> {
    pub fn session_changed(&mut self, news: &SessionNews) {
        let Some(step) = self.run.step_at(0).filter(|_| !self.run.state.is_final()) else { return };
        let history = &self.run.session;
        let is_news = match news {
            SessionNews::CallsPassed { .. } => step.state.is_unsent() || step.state == StepState::InDoubt,
            SessionNews::Ended { .. } => !history.has_ended,
            SessionNews::EarlierCallWentWrong { run } => step.state.is_unsent() && !history.went_wrong.contains(run),
        };
        if !is_news {
            return;
        }
        self.record(EventKind::SessionChanged { news: news.clone() });
        match news {
            SessionNews::Ended { .. } if self.run.may_rest_on_its_session() => self.ask_again(ENDED),
            SessionNews::EarlierCallWentWrong { .. } => self.ask_again(EARLIER_WENT_WRONG),
            SessionNews::Ended { .. } | SessionNews::CallsPassed { .. } => {}
        }
    }

    /// No decision counts that was made on the page as it was before.
    fn ask_again(&mut self, why: &str) {
        let Some(step) = self.run.step_at(0) else { return };
        let id = step.id;
        if step.resend.is_some() {
            self.record_on(id, EventKind::ResendDropped { why: why.into() });
        } else if let Some(case) = self.run.case_of(step) {
            let why = if step.state.is_unsent() { why.to_owned() } else { case.why.clone() };
            self.record(EventKind::CaseRevised { case: case.id, why });
        } else if step.state.is_unsent() {
            self.void(id, why, &[]);
        }
    }
}
