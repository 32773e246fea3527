//! Which remedies a case offers, and what each does.

use super::fact::Ruling;
use super::turn::Turn;
use super::{Halt, Run};
use crate::domain::case::{Case, CaseKind, Decided, Parked, Remedy};
use crate::domain::decision::{Statement, Values};
use crate::domain::error::{Error, Kind, Result};
use crate::domain::event::{Actor, Mark, What};
use crate::domain::handling::require_words;
use crate::domain::ids::{Name, StepId};
use crate::domain::roster::Operator;
use crate::domain::step::{Basis, Resend, Step, StepState, Taken};
use crate::domain::time::{Span, Time};

pub const DEFAULT_WAIT: Span = Span::minutes(15);

impl Run {
    /// `release` is listed whether or not a write waits, since only the store knows that.
    pub fn remedies(&self, case: &Case) -> Vec<Remedy> {
        use Remedy::*;
        if case.open && matches!(case.kind, CaseKind::Batch | CaseKind::Elevation | CaseKind::ModeChange) {
            return vec![Approve, Reject];
        }
        let Some(step) = case.open.then(|| self.subject(case)) else { return Vec::new() };
        let looks = self.can_look_at(step);
        // One that was stopped before anyone approved it can be in doubt too, after a restore.
        let unapproved =
            step.maybe_sent && step.confirmation.is_none() && (step.was_approved || step.plan.approvals_needed() > 0);
        let going_on = (step.is_undo() || self.halt.is_none()) && !unapproved && !step.spec.at_most_once;
        let offers: &[(Remedy, bool)] = match case.kind {
            CaseKind::Confirmation | CaseKind::Batch | CaseKind::Elevation | CaseKind::ModeChange => &[
                (Approve, !case.by_hand),
                (Done, case.by_hand),
                (Reject, true),
                (Edit, self.steps_of(case).any(Step::is_editable)),
            ],
            CaseKind::InDoubt => &[
                (Probe, looks),
                (Wait, true),
                (Applied, true),
                (NotApplied, true),
                (Retry, going_on),
                (Compensate, !self.past_doubt && !self.effects_before(step).is_empty()),
                (Release, !step.released),
                (Escalate, true),
            ],
            CaseKind::Mismatch => &[
                (Probe, looks),
                (Wait, true),
                (Adopt, true),
                (Keep, !step.is_only_flagged()),
                (
                    Compensate,
                    step.is_write()
                        && ((step.spec.undo.is_some() && !step.is_lost()) || !self.effects_before(step).is_empty()),
                ),
                (Escalate, true),
            ],
            CaseKind::Compensation => &[
                (Probe, looks),
                (Retry, step.spec.undo.is_some()),
                (Continue, !self.undos_besides(step).is_empty()),
                (Done, true),
                (Accept, true),
                (Escalate, true),
            ],
        };
        offers.iter().filter(|(_, offered)| *offered).map(|(remedy, _)| *remedy).collect()
    }

    /// Why `operator` may not approve, where a case needs two people.
    pub fn bar_to_approving(&self, case: &Case, operator: &Name) -> Option<String> {
        case.bar_to_approving(operator, self.approvals_needed(case), self.on_behalf_of.as_deref())
    }

    /// The case, if `statement` may be applied to it. Desk and worker both ask.
    pub fn admit(&self, statement: &Statement, operator: &Operator, now: Time) -> Result<&Case> {
        let case = self
            .case(statement.case)
            .filter(|_| (self.id, &self.proposal.tenant) == (statement.run, &statement.tenant));
        let case = case.ok_or_else(|| Kind::NotFound.because(format!("there is no case {}", statement.case)))?;
        operator.may_decide(case.role(), &statement.tenant)?;
        if !case.open || case.version != statement.version {
            return Err(moved_on(case, statement.version));
        }
        if case.kind.asks_consent() && now >= case.due_at {
            return Err(Kind::Conflict.because("this confirmation has expired"));
        }
        if self.manifest(case) != statement.manifest {
            return Err(Kind::Conflict.because("what was shown is not what this case holds"));
        }
        let offered = self.remedies(case);
        if !offered.contains(&statement.remedy) {
            let names: Vec<_> = offered.iter().map(Remedy::to_string).collect();
            return Err(Kind::Invalid
                .because(format!("this case does not offer `{}`", statement.remedy))
                .hint(format!("It offers {}.", names.join(", "))));
        }
        require_words(&statement.reason, "the reason for a decision")?;
        if statement.remedy != Remedy::Probe {
            case.require_free_for(&operator.name, now)?;
        }
        match self.bar_to_approving(case, &operator.name).filter(|_| statement.remedy == Remedy::Approve) {
            Some(why) => Err(Kind::Forbidden.because(why)),
            None => Ok(case),
        }
    }
}

impl Run {
    /// Whether `values` are what `remedy` asks for.
    pub fn check_values(&self, case: &Case, remedy: Remedy, values: &Values) -> Result<()> {
        let in_case =
            |place: &usize| self.steps.get(*place).is_some_and(|it| case.steps.contains(&it.id) && it.is_editable());
        let result = values.result.clone().unwrap_or_default();
        let needed = self.steps_of(case).flat_map(|step| &step.spec.needed_results);
        match (remedy, { needed }.find(|path| result.at(path).is_none())) {
            _ if !values.left_out.is_empty() && (case.kind, remedy) != (CaseKind::Batch, Remedy::Approve) => {
                Err(Kind::Invalid.because("items can be left out only when a batch is approved"))
            }
            (Remedy::Edit, _) if values.params.is_empty() || !values.params.keys().all(in_case) => Err(Kind::Invalid
                .because("an edit must change a parameter of this case")
                .hint("Pass --set NAME=VALUE.")),
            (_, Some(path)) if case.asks_for_result(remedy) => Err(Kind::Invalid
                .because(format!("a later step or the undo needs `{path}` from this step's result"))
                .hint(format!("Look it up in the system, and pass --set {path}=VALUE."))),
            _ => Ok(()),
        }
    }
}

/// Tells someone who comes too late who decided what.
fn moved_on(case: &Case, version: u32) -> Error {
    let winner = case.decisions.iter().find(|decided| decided.version >= version);
    let error = match winner.or(case.decisions.last().filter(|_| !case.open)) {
        Some(won) => won.came_first(),
        None if !case.open => Kind::Conflict.because(format!("this case is closed: {}", case.why)),
        None => Kind::Conflict.because(format!("this case is at version {}, not {version}", case.version)),
    };
    if case.open { error.hint("Nothing was decided. Look at the case as it is now, then decide again.") } else { error }
}

impl Turn<'_> {
    pub fn decide(&mut self, ruling: &Ruling) -> Result<()> {
        let statement = &ruling.statement;
        let case = self.run.admit(statement, ruling.roster.operator(&statement.operator)?, self.now)?.id;
        // An operator's clock that runs ahead must not lengthen an approval.
        let decided = Decided { decided_at: statement.decided_at.min(self.now), ..statement.decided() };
        let worker = std::mem::replace(&mut self.actor, Actor::Operator(statement.operator.clone()));
        self.record(What::CaseDecided {
            case,
            decided: decided.clone(),
            via: statement.via,
            spent_ms: statement.spent_ms,
            shown: statement.shown,
            signed: ruling.signed.clone(),
            external_id: ruling.external_id.clone(),
        });
        match (self.run.case(case).cloned(), &ruling.review) {
            (Some(case), Some(review)) => self.decide_batch(&case, &decided, review),
            (Some(case), None) if case.reveal.is_some() || case.loosening.is_some() => self.sign_off(&case, &decided),
            (Some(case), None) if case.kind == CaseKind::Elevation => self.decide_elevation(&case, &decided),
            (Some(case), None) if case.batch.is_none() => self.act(&case, &decided, ruling),
            _ => {}
        }
        self.actor = worker;
        Ok(())
    }

    fn act(&mut self, case: &Case, decided: &Decided, ruling: &Ruling) {
        let (id, who) = (self.run.subject(case).id, &decided.operator);
        let park = |parked| What::CaseParked { case: case.id, parked: Some(parked) };
        match (decided.remedy, case.kind) {
            (Remedy::Approve, _) => self.approve(case),
            (Remedy::Reject, _) => self.reject(case, decided),
            (Remedy::Edit, _) => self.edit(case, decided, &ruling.edits),
            (Remedy::Probe, _) => self.look_now(id),
            (Remedy::Wait, _) => self.record(park(Parked::Until(self.now + ruling.wait.unwrap_or(DEFAULT_WAIT)))),
            (Remedy::Escalate, _) => self.record(park(Parked::Escalated)),
            (Remedy::Release, _) => {
                self.mark(self.steps_where(|step| step.id == id || self.waits_on(step.id, id)), Mark::Released)
            }
            (Remedy::Applied, _) => {
                self.settle(id, Basis::Asserted, ruling.result, Some(format!("{who} said that it happened")))
            }
            (Remedy::NotApplied, _) => {
                self.write_off(id, Basis::Asserted, format!("{who} said that it did not happen"))
            }
            (Remedy::Retry, CaseKind::Compensation) => {
                self.close_case(id, format!("{who} chose to try the undo again"));
                let basis = self.step(id).basis;
                self.record_on(id, What::StepMoved { state: StepState::Succeeded, basis, note: None, result: None });
            }
            (Remedy::Retry, _) => self.allow_retry(id, decided),
            (Remedy::Compensate, kind) => {
                if kind == CaseKind::Mismatch && self.step(id).is_lost() {
                    self.adopt_loss(id, format!("{who} chose to undo the run, since {}", case.why), true);
                } else if kind == CaseKind::Mismatch {
                    self.adopt(id, format!("{who} chose to undo what the system shows"));
                    self.mark(vec![id], Mark::Unwanted);
                }
                if self.run.is_saga() {
                    self.halt(Halt::Compensate);
                }
            }
            (Remedy::Adopt, _) if self.step(id).is_lost() => {
                self.adopt_loss(id, format!("{who} adopted what the system shows: {}", case.why), false);
            }
            (Remedy::Adopt, _) => {
                // The run has already ended around this step, and undoing it is another remedy.
                if self.step(id).state == StepState::Failed {
                    self.mark(vec![id], Mark::Stands);
                }
                self.adopt(id, format!("{who} adopted what the system shows: {}", case.why));
            }
            (Remedy::Keep, _) => self.keep(id, format!("{who} kept our record")),
            (Remedy::Done, CaseKind::Confirmation) => {
                self.settle(id, Basis::Asserted, ruling.result, Some(format!("{who} did it by hand")))
            }
            (Remedy::Done, _) => {
                self.compensated(id, Basis::Asserted, format!("{who} said that it was undone by hand"))
            }
            (Remedy::Continue, _) => {
                self.close_case(id, format!("{who} chose to leave it and undo the rest"));
                self.mark(vec![id], Mark::Stands);
            }
            (Remedy::Accept, _) => {
                self.close_case(id, format!("{who} chose to stop undoing"));
                self.mark(self.steps_where(|step| step.unwanted && step.state.has_effect()), Mark::Stands);
            }
        }
    }

    /// Whether `later` cannot go until `stuck` is settled, and so holds up its own target too.
    fn waits_on(&self, later: StepId, stuck: StepId) -> bool {
        self.run.is_saga() && self.run.unsent_after(self.step(stuck)).any(|step| step.id == later)
    }

    fn mark(&mut self, steps: Vec<StepId>, mark: Mark) {
        steps.into_iter().for_each(|id| self.record_on(id, What::StepMarked { mark }));
    }

    /// The retry is bound to the target as the person last saw it.
    fn allow_retry(&mut self, id: StepId, decided: &Decided) {
        let step = self.step(id);
        let seen = step.evidence.as_ref().and_then(|(_, look)| look.target_version);
        let resend = Resend {
            decided: Some(decided.clone()),
            target_version: seen.or(step.plan.version()),
            not_before: self.now,
            expires_at: decided.decided_at + step.spec.execute_within_ms,
        };
        self.close_case(id, format!("{} chose to send it again", decided.operator));
        self.record_on(id, What::ResendAllowed { resend });
    }

    fn adopt(&mut self, id: StepId, note: String) {
        let step = self.step(id);
        match step.disputed.clone() {
            Some(news) => {
                self.record_on(id, What::StepReported { news: news.clone().into(), taken: Taken::Applied });
                self.follow(id, &news, note);
            }
            None if step.is_under_way_there() => self.accept(id, step.found_result(), Some(note)),
            None if step.is_only_flagged() => self.settle(id, step.basis, None, Some(note)),
            None => self.settle(id, Basis::Observed, step.found_result(), Some(note)),
        }
    }

    fn keep(&mut self, id: StepId, note: String) {
        let step = self.step(id);
        if step.state == StepState::InDoubt && !step.is_under_way_there() {
            return self.settle(id, Basis::Asserted, step.found_result(), Some(note));
        }
        let state = if step.state.is_unknown() { StepState::Accepted } else { step.state };
        self.close_case(id, &note);
        self.record_on(id, What::StepMoved { state, basis: Basis::Asserted, note: Some(note), result: None });
    }
}
