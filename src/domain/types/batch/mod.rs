//! A batch as it is frozen for its approvers: every item, and the sample that must be opened.

pub mod findings;
mod item;
mod sample;
mod summary;

use crate::domain::types::quorum::{GroupNeed, Quorum};
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::step::Tier;
use crate::domain::value::digest::Digest;
use crate::domain::value::ids::StepId;
use crate::domain::value::money::Amount;
use crate::domain::value::payload::Commitment;
use findings::{Background, BatchFinding};

pub use item::Item;
pub use summary::{Category, Spread, Summary, is_short};

/// What a case says of its batch, without the items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchSummary {
    /// The [`Manifest`].
    pub manifest: Commitment,
    pub title: String,
    /// Its size and total, in a few words.
    pub size: String,
    pub tier: Tier,
    /// Its commonest action, and the system of that.
    pub action: String,
    pub system: String,
    /// Its total, if it has one currency.
    pub amount: Option<Amount>,
    /// Only a batch approver may decide it.
    pub large: bool,
    /// Its items are the steps of other runs.
    pub collected: bool,
    pub approvals: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupNeed>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub items: Vec<Item>,
    /// Places in `items`, each with why it was chosen.
    pub sample: Vec<(usize, String)>,
    /// Drawn after the items were fixed, and never shown to the agent.
    pub seed: Digest,
    /// They are frozen too, since the history that they go by moves on. The first release kept none.
    #[serde(default)]
    findings: Option<Vec<BatchFinding>>,
    /// A sentence on the size of the batch before it.
    #[serde(default)]
    pub last_batch: Option<String>,
    /// The numbers of the run's steps that may repeat earlier writes, and so are asked for apart from this batch.
    #[serde(default)]
    pub set_apart: Vec<usize>,
}

impl Manifest {
    pub fn new(items: Vec<Item>, seed: Digest, large: bool, background: &Background) -> Manifest {
        let findings = findings::find(&items, background);
        let sample = sample::draw(&items, &findings, seed, large);
        let last_batch = background.history.last_batch_in_words();
        Manifest { sample, items, seed, findings: Some(findings), last_batch, set_apart: Vec::new() }
    }

    /// The worst first.
    pub fn findings(&self) -> Vec<BatchFinding> {
        self.findings.clone().unwrap_or_else(|| findings::find(&self.items, &Background::default()))
    }

    pub fn without<'a>(&'a self, left_out: &'a HashSet<StepId>) -> impl Iterator<Item = &'a Item> + Clone {
        self.items.iter().filter(|item| !left_out.contains(&item.step))
    }

    pub fn quorum(&self, left_out: &HashSet<StepId>) -> Quorum {
        self.without(left_out).fold(Quorum::ONE, |quorum, item| quorum.and(item.approvals, &item.groups))
    }

    /// The places that must be opened. One that is left out unseen is made up for, so that leaving
    /// the sample out is no way around it.
    pub fn to_open(&self, left_out: &HashSet<StepId>, opened: &HashSet<StepId>) -> Vec<usize> {
        let step = |at: &usize| self.items[*at].step;
        let sample = self.sample.iter().map(|(at, _)| *at).filter(|at| *at < self.items.len());
        let mut due: Vec<usize> = sample.filter(|at| !left_out.contains(&step(at))).collect();
        if due.is_empty() {
            due.extend(
                sample::shuffled(self.items.len(), self.seed).into_iter().find(|at| !left_out.contains(&step(at))),
            );
        }
        due.into_iter().filter(|at| !opened.contains(&step(at))).collect()
    }
}
