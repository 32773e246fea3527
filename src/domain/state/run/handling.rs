//! Claims, assignments, notes and questions on a run's cases.

use super::Run;
use crate::domain::state::case::Case;
use crate::domain::state::directory::Directory;
use crate::domain::types::case::Remedy;
use crate::domain::types::claim::{Handling, require_words};
use crate::domain::types::principal::Operator;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, Name};
use crate::domain::value::time::Time;

const MOST_REMARKS: usize = 200;

impl Run {
    /// Whether `by` may do this to the case now. Operator and worker both ask.
    pub fn admit_handling(
        &self,
        id: CaseId,
        handling: &Handling,
        by: &Name,
        directory: &Directory,
        now: Time,
    ) -> Result<&Case> {
        let case = self.case(id).ok_or_else(|| Kind::NotFound.because(format!("there is no case {id}")))?;
        let tenant = &self.proposal.tenant;
        let may_decide = |name| directory.operator_of(tenant, name)?.may_decide(case.role(), tenant);
        let held = case.claim_at(now).map(|claim| &claim.holder);
        match handling {
            Handling::Note(_) | Handling::Question(_) | Handling::Assign { .. }
                if case.remarks.len() >= MOST_REMARKS =>
            {
                Err(Kind::Conflict.because(format!("a case takes at most {MOST_REMARKS} notes")))
            }
            Handling::Question(_) if case.remarks.iter().any(|it| it.is_question && it.operator == *by) => {
                Err(Kind::Conflict.because("you have flagged this case already"))
            }
            Handling::Question(text) if text.is_empty() => Ok(()),
            Handling::Note(text) | Handling::Question(text) => require_words(text, "a note"),
            _ if !case.open => Err(Kind::Conflict.because(format!("this case is closed: {}", case.why))),
            Handling::Release if held.is_none() => Err(Kind::Conflict.because("nobody has claimed this case")),
            Handling::Claim { holder, from } if held.is_none() || held == from.as_ref() || held == Some(holder) => {
                may_decide(by).and(may_decide(holder))
            }
            Handling::Assign { to, from, note } if held.is_none() || held == from.as_ref() || held == Some(by) => {
                may_decide(by)?;
                if !note.is_empty() {
                    require_words(note, "a note")?;
                }
                self.admit_assignee(case, directory.operator_of(tenant, to)?)
            }
            Handling::Claim { holder, .. } if held == Some(by) => may_decide(holder),
            _ => case.require_free_for(by, now),
        }
        .map(|()| case)
    }

    /// Fails unless `operator` can take `case` further, so that nobody is left with a case that is not for them.
    pub fn admit_assignee(&self, case: &Case, operator: &Operator) -> Result<()> {
        operator.may_decide(case.role(), &self.proposal.tenant)?;
        match self.bar_to_joining(case, operator, self.quorum(case)) {
            Some(why) if self.remedies(case).contains(&Remedy::Approve) => Err(Kind::Forbidden.because(why)),
            _ => Ok(()),
        }
    }
}
