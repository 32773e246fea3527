//! A mode change: an action has a clean history, and a person is asked whether it may need less supervision.

use super::rule::{KindRules, Rule, leave_run_alone};
use super::shared;
use crate::domain::log::event::{Actor, Entry};
use crate::domain::state::cause::CaseCause;
use crate::domain::state::run::{Origin, Run};
use crate::domain::state::subject::Subject;
use crate::domain::types::mode::Loosening;
use crate::domain::value::error::Result;
use crate::domain::value::time::{Span, Time};

const SIGN_OFF_WITHIN: Span = Span::hours(24 * 7);

pub(super) const RULES: KindRules = KindRules {
    remedies: REMEDIES,
    cause: |_, _| CaseCause::MODE_CHANGE,
    on_expiry: leave_run_alone,
    queue_line: |_, _| "mode change · a clean record".into(),
};

/// The mode belongs to the directory, not to a run. A worker changes it once this case is approved.
const REMEDIES: &[Rule] = shared::SIGN_OFF;

impl Run {
    /// The run of a mode change, which has a case and no steps.
    pub fn ask_to_loosen(origin: Origin, loosening: Loosening, actor: Actor, now: Time) -> Result<(Run, Vec<Entry>)> {
        Run::begin_with(origin, actor, now, |transition| {
            transition.open_case_for(Subject::ModeChange(loosening), Vec::new(), now + SIGN_OFF_WITHIN)
        })
    }
}
