//! Asynchronous writes. A reply only says that one was accepted, and a callback or a poll says how it ended.

use super::transition::Transition;
use crate::domain::log::event::EventKind;
use crate::domain::state::step::Step;
use crate::domain::types::callback::{News, Stage, Taken};
use crate::domain::types::case::CaseKind;
use crate::domain::types::observation::Observation;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::ids::StepId;
use crate::domain::value::payload::Commitment;

/// Beyond this, only news that changes something is kept.
const MOST_NEWS: usize = 100;

impl Transition<'_> {
    pub fn accept(&mut self, id: StepId, result: Option<Commitment>, note: Option<String>) {
        self.close_case(id, note.as_deref().unwrap_or("a late reply says that it was accepted"));
        self.await_outcome(id, result, note);
    }

    /// The same, but an open case stays open.
    pub fn await_outcome(&mut self, id: StepId, result: Option<Commitment>, note: Option<String>) {
        self.record_on(id, EventKind::StepMoved { state: StepState::Accepted, basis: Basis::Observed, note, result });
        self.keep_probing(id);
    }

    pub fn polled(&mut self, id: StepId, stage: Stage, observation: &Observation) {
        let step = self.step(id);
        let known = step.latest.as_ref().map(|news| news.stage).or(step.was_accepted.then_some(Stage::Pending));
        if known != Some(stage) {
            let result = observation.result;
            let external_id = observation.external_id.clone();
            self.reported(id, &News { stage, result, external_id, ..News::default() });
        }
    }

    pub fn reported(&mut self, id: StepId, news: &News) {
        let step = self.step(id);
        let (taken, flaw) = judge(step, news);
        let changes_nothing = taken == Taken::Stale || step.latest.as_ref().is_some_and(|it| it.stage == news.stage);
        if step.news.iter().any(|known| known.is_like(news)) || (changes_nothing && step.news.len() >= MOST_NEWS) {
            return;
        }
        let state = step.state;
        let was_accepted = step.was_accepted;
        self.record_on(id, EventKind::StepReported { news: news.clone().into(), taken });
        match taken {
            Taken::Contradiction => self.dispute(id, flaw),
            Taken::Applied if state.is_unknown() && !(was_accepted && news.stage == Stage::Pending) => {
                self.follow(id, news, news.in_words());
            }
            Taken::Applied | Taken::Stale => {}
        }
    }

    /// Makes what `news` says the step's state.
    pub fn follow(&mut self, id: StepId, news: &News, note: String) {
        match news.stage {
            Stage::Pending => self.accept(id, news.result, Some(note)),
            Stage::Succeeded => self.settle(id, Basis::Observed, news.result, Some(note)),
            // Only a person gets here, and it is their word that the other send had no effect.
            Stage::Failed if self.step(id).was_retried() => self.settle_as_not_applied(id, Basis::Asserted, note),
            Stage::Failed => {
                self.close_case(id, &note);
                let state = StepState::Failed;
                let basis = Basis::Observed;
                self.record_on(id, EventKind::StepMoved { state, basis, note: Some(note), result: news.result });
            }
        }
    }

    /// Puts a contradiction before a person, and sends nothing more of the step.
    pub fn dispute(&mut self, id: StepId, why: String) {
        if self.step(id).state.is_unsent() {
            self.shift(id, StepState::InDoubt, &why);
        }
        if self.step(id).resend.is_some() {
            self.record_on(id, EventKind::ResendDropped { why: why.clone() });
        }
        match self.step(id).case.filter(|_| self.case_kind(id) == Some(CaseKind::Mismatch)) {
            Some(case) => self.record(EventKind::CaseRevised { case, why }),
            None => self.open_case(CaseKind::Mismatch, vec![id], why, false),
        }
    }

    pub fn doubt_the_silent(&mut self) {
        for id in self.active_steps_where(|step| step.silent_at().is_some_and(|at| at <= self.now)) {
            let within = self.step(id).spec.ends_within_ms.unwrap_or_default();
            self.doubt(id, &format!("accepted, but no outcome in {within}"));
        }
    }
}

/// How `news` is taken, and if as a contradiction, why.
fn judge(step: &Step, news: &News) -> (Taken, String) {
    let taken = step.latest.as_ref().map_or(Taken::Applied, |known| news.after(known));
    let has_failed = news.stage == Stage::Failed;
    let against_record = !step.state.is_unknown() && has_failed == step.state.has_effect();
    match (taken, &news.differs) {
        // An undo is meant to change the record, and is read back by itself.
        _ if step.undo.is_some() || step.state == StepState::Compensated => (Taken::Stale, String::new()),
        _ if news.is_foreign => (Taken::Contradiction, "a callback is about another record of this write".into()),
        // A person has adopted this failure already, after a reconciliation found it.
        (Taken::Contradiction, _) if has_failed && step.state == StepState::Failed => (Taken::Applied, String::new()),
        (Taken::Applied, Some(differs)) if !has_failed => (Taken::Contradiction, differs.clone()),
        (Taken::Applied, _) if has_failed && step.state.is_unknown() && step.was_retried() => {
            (Taken::Contradiction, format!("{}, which speaks for only one of its sends", news.in_words()))
        }
        (Taken::Applied, _) if !against_record => (taken, String::new()),
        (Taken::Stale, _) => (taken, String::new()),
        _ if step.state.is_unknown() => (Taken::Contradiction, format!("out of order, {}", news.in_words())),
        _ => (Taken::Contradiction, format!("now {}", news.in_words())),
    }
}
