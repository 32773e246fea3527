//! Who may see a step's masked values, and the case in which a second person is asked.

use super::rule::{KindRules, Rule, leave_run_alone};
use super::shared;
use crate::domain::state::case::Case;
use crate::domain::state::cause::CaseCause;
use crate::domain::state::directory::Directory;
use crate::domain::state::run::Run;
use crate::domain::state::run::transition::Transition;
use crate::domain::state::subject::Subject;
use crate::domain::types::case::{Decided, Reveal};
use crate::domain::types::principal::{Operator, Role};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::domain::value::limits;
use crate::domain::value::time::{Span, Time};

/// How long an approval lets its requester look.
pub const REVEAL_LASTS: Span = Span::minutes(15);
const ANSWER_WITHIN: Span = Span::hours(24);

pub(super) const RULES: KindRules =
    KindRules { remedies: REMEDIES, cause: |_, _| CaseCause::ELEVATION, on_expiry: leave_run_alone, queue_line };

const REMEDIES: &[Rule] = shared::SIGN_OFF;

impl Run {
    /// The case in which a second person has let `operator` see all of a step's values.
    pub fn approval_to_reveal(
        &self,
        step: StepId,
        operator: &Operator,
        directory: &Directory,
        now: Time,
    ) -> Option<&Case> {
        let stands = |given: &Decided| {
            let approver = directory.operator(&given.operator);
            now <= given.decided_at + REVEAL_LASTS
                && approver.and_then(|approver| approver.may_decide(Role::Approver, &self.proposal.tenant)).is_ok()
        };
        self.reveals_of(operator).find(|case| case.steps.contains(&step) && case.approvals.iter().any(stands))
    }

    fn reveals_of(&self, operator: &Operator) -> impl Iterator<Item = &Case> {
        self.cases().rev().filter(|case| case.subject.reveal().is_some_and(|asked| asked.operator == operator.name))
    }

    /// The request of `operator` for these steps that nobody has answered yet.
    pub fn asked_to_reveal(&self, steps: &[StepId], operator: &Operator) -> Option<&Case> {
        self.reveals_of(operator).find(|case| case.open && steps.iter().all(|step| case.steps.contains(step)))
    }

    /// Whether `operator` may decide the case that `step` stands in.
    pub fn is_approver_of(&self, step: StepId, operator: &Operator) -> bool {
        let may = |case: &Case| case.open && operator.may_decide(case.role(), &self.proposal.tenant).is_ok();
        let elevation = self.elevation_case().filter(|case| case.steps.contains(&step));
        self.case_of(self.step(step)).into_iter().chain(elevation).any(may)
    }

    pub fn check_reveal(&self, steps: &[StepId]) -> Result<()> {
        match (1..=limits::SAGA_STEPS).contains(&steps.len()) && steps.iter().all(|id| self.find_step(*id).is_some()) {
            true => Ok(()),
            false => Err(Kind::Invalid.because(format!("name 1 to {} steps of this run", limits::SAGA_STEPS))),
        }
    }
}

impl Transition<'_> {
    /// It stands beside the steps' own cases, and does not hold the run up.
    pub fn ask_to_reveal(&mut self, steps: Vec<StepId>, reveal: Reveal) {
        self.open_case_for(Subject::Reveal(reveal), steps, self.now + ANSWER_WITHIN);
    }
}

fn queue_line(_: &Run, case: &Case) -> String {
    format!("reveal · {}", case.subject.reveal().map_or("", |reveal| reveal.operator.as_str()))
}
