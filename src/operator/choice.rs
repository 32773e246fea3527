//! A remedy as an operator has chosen it, before it is signed.

use crate::domain::types::decision::LeftOutBecause;
use std::collections::BTreeSet;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::domain::types::case::Remedy;
use crate::domain::types::decision::{Values, Via};
use crate::domain::value::ids::StepId;
use crate::domain::value::time::Span;

/// What an operator has opened of a batch, and left out of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picks {
    pub opened: HashSet<StepId>,
    pub left_out: HashSet<StepId>,
    pub reasons: Vec<LeftOutBecause>,
}

impl Picks {
    pub fn leave_out(&mut self, steps: &[StepId], reason: &str) {
        let steps = BTreeSet::from_iter(steps.iter().copied().filter(|step| self.left_out.insert(*step)));
        if !steps.is_empty() {
            self.reasons.push(LeftOutBecause { reason: reason.into(), steps });
        }
    }

    pub fn put_back(&mut self, steps: &[StepId]) {
        for step in steps {
            self.left_out.remove(step);
        }
        for because in &mut self.reasons {
            because.steps.retain(|step| self.left_out.contains(step));
        }
        self.reasons.retain(|because| !because.steps.is_empty());
    }

    pub fn reason_for(&self, step: StepId) -> Option<&str> {
        self.reasons.iter().find(|because| because.steps.contains(&step)).map(|because| because.reason.as_str())
    }

    pub(super) fn added_to(&self, values: Values) -> Values {
        let sorted = |steps: &HashSet<StepId>| Vec::from_iter(BTreeSet::from_iter(steps.iter().copied()));
        Values {
            opened: sorted(&self.opened),
            left_out: sorted(&self.left_out),
            reasons: self.reasons.clone(),
            ..values
        }
    }
}

/// A remedy as an operator chose it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub remedy: Remedy,
    pub reason: String,
    /// Field names and what was typed for them.
    pub set: Vec<(String, String)>,
    /// Whether amounts in `set` are in whole units, as in the workbench's form. Otherwise each is in its parameter's unit.
    pub in_whole_units: bool,
    /// For a batch.
    pub picks: Picks,
    /// The item of a batch that an edit is about.
    pub item: Option<StepId>,
    pub via: Via,
    pub spent: Span,
    /// The page in the words in which it was put before the operator.
    pub lines: Vec<String>,
}

impl Choice {
    pub fn new(remedy: Remedy, reason: impl Into<String>, via: Via) -> Choice {
        Choice {
            remedy,
            reason: reason.into(),
            set: Vec::new(),
            in_whole_units: false,
            picks: Picks::default(),
            item: None,
            via,
            spent: Span::ZERO,
            lines: Vec::new(),
        }
    }
}
