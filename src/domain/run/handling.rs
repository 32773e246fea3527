//! Claims, notes and questions on a run's cases, and the run of a mode change, which has only a case.

use super::turn::Turn;
use super::{Origin, Run};
use crate::domain::case::{Case, CaseKind};
use crate::domain::error::{Kind, Result};
use crate::domain::event::{Actor, Entry, What};
use crate::domain::handling::{Handling, require_words};
use crate::domain::ids::{CaseId, Name};
use crate::domain::mode::Loosening;
use crate::domain::roster::Roster;
use crate::domain::time::{Span, Time};

const MOST_REMARKS: usize = 200;
const SIGN_OFF_WITHIN: Span = Span::hours(24 * 7);

impl Run {
    /// Whether `by` may do this to the case now. Desk and worker both ask.
    pub fn admit_handling(
        &self,
        id: CaseId,
        handling: &Handling,
        by: &Name,
        roster: &Roster,
        now: Time,
    ) -> Result<&Case> {
        let case = self.case(id).ok_or_else(|| Kind::NotFound.because(format!("there is no case {id}")))?;
        let may_decide = |name| roster.operator(name)?.may_decide(case.role(), &self.proposal.tenant);
        let held = case.claim_at(now).map(|claim| &claim.holder);
        match handling {
            Handling::Note(_) | Handling::Question(_) if case.remarks.len() >= MOST_REMARKS => {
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
            Handling::Claim { holder, .. } if held == Some(by) => may_decide(holder),
            _ => case.require_free_for(by, now),
        }
        .map(|()| case)
    }

    pub fn ask_to_loosen(origin: Origin, loosening: Loosening, actor: Actor, now: Time) -> Result<(Run, Vec<Entry>)> {
        Run::begin_with(origin, actor, now, |turn| turn.open_loosening(loosening))
    }
}

impl Turn<'_> {
    fn open_loosening(&mut self, loosening: Loosening) {
        self.record(What::CaseOpened {
            case: self.new_case(),
            kind: CaseKind::ModeChange,
            steps: Vec::new(),
            why: String::new(),
            voided: false,
            due_at: self.now + SIGN_OFF_WITHIN,
            batch: None,
            reveal: None,
            by_hand: false,
            loosening: Some(loosening.into()),
        });
    }
}
