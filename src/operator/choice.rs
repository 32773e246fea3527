//! A remedy as an operator has chosen it, before it is signed.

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
}

impl Picks {
    pub(super) fn added_to(&self, values: Values) -> Values {
        let sorted =
            |steps: &HashSet<StepId>| Vec::from_iter(steps.iter().copied().collect::<std::collections::BTreeSet<_>>());
        Values { opened: sorted(&self.opened), left_out: sorted(&self.left_out), ..values }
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
            via,
            spent: Span::ZERO,
            lines: Vec::new(),
        }
    }
}
