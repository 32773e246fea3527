//! Writes that have ended, and of which the system says something else: in its reply, or when it is asked later.

use super::transition::Transition;
use crate::domain::log::event::{EventKind, Mark};
use crate::domain::types::case::CaseKind;
use crate::domain::types::observation::{Flag, Observation};
use crate::domain::types::run::Halt;
use crate::domain::types::step::{Basis, StepState};
use crate::domain::value::ids::StepId;

impl Transition<'_> {
    /// The write stands, and its run goes on. One case tells of a flaw that many replies have.
    pub fn flagged(&mut self, id: StepId, flag: &Flag) {
        let is_told = |sign: &_| self.run.steps().filter_map(|it| it.flag.as_ref()).any(|it| it.news.contains(sign));
        let news =
            Vec::from_iter(flag.news.iter().copied().filter(|sign| self.step(id).case.is_none() && !is_told(sign)));
        let why = flag.flaws.first().filter(|_| !news.is_empty()).cloned();
        self.record_on(id, EventKind::StepFlagged { flag: Flag { news, ..flag.clone() } });
        if let Some(why) = why {
            self.open_case(CaseKind::Mismatch, vec![id], why, false);
        }
    }

    pub fn contradicted(&mut self, id: StepId, observation: &Observation) {
        let step = self.step(id);
        if !step.is_reconcilable() || step.case.is_some() {
            return;
        }
        let why =
            if step.state == StepState::Failed { "it happened after all".into() } else { observation.summary.clone() };
        self.record_probe(id, observation, Some(self.next_probe_at(step)));
        self.open_case(CaseKind::Mismatch, vec![id], why, false);
        self.record_on(id, EventKind::StepContradicted);
    }

    pub fn agrees_again(&mut self, id: StepId) {
        self.close_case(id, "the system now agrees with our record");
        self.record_on(id, EventKind::StepWatched { next_at: None });
    }

    /// A saga stops, but what else it did stands: undoing that is another remedy.
    pub fn adopt_loss(&mut self, id: StepId, note: String) {
        self.settle_as_not_applied(id, Basis::Asserted, note);
        if self.run.is_saga() && self.run.halt.is_none() && !self.step(id).spec.optional {
            self.halt(Halt::Failed);
            for id in self.steps_where(|step| step.is_write() && (step.state.has_effect() || step.state.is_unknown())) {
                self.record_on(id, EventKind::StepMarked { mark: Mark::Stands });
            }
        }
    }
}
