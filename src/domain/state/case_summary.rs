//! What a case is about, fixed whenever it opens or changes, so that it holds after its steps have moved on.

use super::cause::CaseCause;
use super::step::Step;
use crate::domain::types::batch::BatchSummary;
use crate::domain::types::case::CaseKind;
use crate::domain::types::mode::Loosening;
use crate::domain::types::step::Tier;
use crate::domain::value::ids::StepId;
use crate::domain::value::money::Amount;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CaseSummary {
    pub title: String,
    pub tier: Tier,
    pub system: String,
    pub action: String,
    pub step: Option<StepId>,
    pub target: Option<String>,
    pub amount: Option<Amount>,
    pub cause: CaseCause,
    /// Whether a probe's finding is what it rests on.
    pub by_probe: bool,
}

impl CaseSummary {
    /// The same for cases that have the same action and cause: `refund.create: 504`. Filters call it `signature`.
    pub fn action_and_cause(&self) -> String {
        format!("{}: {}", self.action, self.cause)
    }

    pub fn of_step(title: String, step: &Step, kind: CaseKind, cause: CaseCause) -> CaseSummary {
        let spec = &step.spec;
        let plan = &step.plan;
        CaseSummary {
            title,
            tier: spec.tier,
            system: spec.system.clone(),
            action: spec.action.clone(),
            step: Some(step.id),
            target: plan.named_target().map(Into::into),
            amount: plan.amount.clone(),
            cause,
            by_probe: kind == CaseKind::Mismatch
                && spec.has_probe
                && step.disputed.is_none()
                && !step.is_only_flagged(),
        }
    }

    pub fn of_batch(terms: &BatchSummary) -> CaseSummary {
        let BatchSummary { title, tier, system, action, amount, .. } = terms.clone();
        CaseSummary {
            title,
            tier,
            system,
            action,
            step: None,
            target: None,
            amount,
            cause: CaseCause::BATCH,
            by_probe: false,
        }
    }

    pub fn of_loosening(Loosening { action, system, tier, from, to, .. }: &Loosening) -> CaseSummary {
        CaseSummary {
            title: format!("Loosen {action} from {from} to {to}"),
            tier: *tier,
            system: system.clone(),
            action: action.clone(),
            step: None,
            target: None,
            amount: None,
            cause: CaseCause::MODE_CHANGE,
            by_probe: false,
        }
    }
}
