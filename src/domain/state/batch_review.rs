//! What an approver has seen of a batch and left out of it, and what that means for each item.

use crate::domain::types::claim::require_words;
use crate::domain::types::decision::LeftOutBecause;
use crate::domain::types::quorum::Quorum;
use std::collections::HashMap;
use std::collections::HashSet;
use std::sync::Arc;

use super::case::Case;
use crate::domain::types::batch::{Item, Manifest};
use crate::domain::types::case::{Decided, Remedy};
use crate::domain::types::decision::{Values, Via};
use crate::domain::types::principal::Role;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, StepId};
use crate::domain::value::text::count;

/// What one operator did with a batch.
#[derive(Clone, Debug)]
pub struct Review {
    pub manifest: Arc<Manifest>,
    pub opened: Vec<StepId>,
    pub left_out: Vec<StepId>,
    pub reasons: Vec<LeftOutBecause>,
}

impl Review {
    /// Operator and worker both ask. A script is shown nothing, and is recorded as having opened nothing.
    pub fn of(manifest: Arc<Manifest>, case: &Case, remedy: Remedy, via: Via, values: &Values) -> Result<Review> {
        let known: HashSet<StepId> = manifest.items.iter().map(|item| item.step).collect();
        if let Some(stray) = values.left_out.iter().chain(&values.opened).find(|step| !known.contains(step)) {
            return Err(Kind::Invalid.because(format!("step {stray} is not in this batch")));
        }
        for because in &values.reasons {
            require_words(&because.reason, "the reason for leaving an item out")?;
        }
        let left_out: HashSet<StepId> = case.left_out.iter().chain(&values.left_out).copied().collect();
        let unopened = manifest.to_open(&left_out, &values.opened.iter().copied().collect()).len();
        match remedy {
            Remedy::Edit if values.params.len() != 1 => {
                Err(Kind::Invalid.because("a batch is edited one item at a time"))
            }
            Remedy::Approve if left_out.len() == known.len() => {
                Err(Kind::Invalid.because("every item is left out").hint("Reject the batch instead."))
            }
            Remedy::Approve if via != Via::Script && unopened > 0 => {
                Err(Kind::Invalid
                    .because(format!("{} of the sample must be opened first", count(unopened, "more item"))))
            }
            _ => {
                let fresh = values.left_out.iter().filter(|step| !case.left_out.contains(step)).copied().collect();
                let opened = if via == Via::Script { Vec::new() } else { values.opened.clone() };
                Ok(Review { manifest, opened, left_out: fresh, reasons: values.reasons.clone() })
            }
        }
    }

    /// For the items that it leaves in `batch`.
    pub fn quorum(&self, batch: &Case) -> Quorum {
        self.manifest.quorum(&batch.left_out.iter().chain(&self.left_out).copied().collect())
    }

    /// What the decisions on `batch` come to, for each item that waits for no further one.
    pub fn consents(&self, batch: &Case) -> Vec<(&Item, Consent)> {
        let Some(last) = batch.decisions.last() else { return Vec::new() };
        let mut reasons = HashMap::new();
        for because in &self.reasons {
            reasons.extend(because.steps.iter().map(|step| (*step, &because.reason)));
        }
        let consent = |item: &Item| match last.remedy {
            // It has a case of its own now.
            _ if batch.edited.contains_key(&item.step) => None,
            _ if batch.left_out.contains(&item.step) => {
                let reason = reasons.get(&item.step).copied().unwrap_or(&last.reason);
                Some(Consent::Refused(format!("left out by {}: {reason}", last.operator)))
            }
            _ if batch.open => None,
            Remedy::Approve => {
                Some(Consent::Given { case: batch.id, role: batch.role(), approvals: batch.approvals.clone() })
            }
            _ => Some(Consent::Refused(last.refusal("rejected"))),
        };
        self.manifest.items.iter().filter_map(|item| Some((item, consent(item)?))).collect()
    }
}

/// What a batch's decisions come to for one item.
#[derive(Clone, Debug)]
pub enum Consent {
    Given { case: CaseId, role: Role, approvals: Vec<Decided> },
    Refused(String),
}
