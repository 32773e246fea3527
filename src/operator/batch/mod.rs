//! A batch as it is put before an approver.

mod export;
mod file;
mod finding;
mod item;
mod page;
mod query;
mod read_item;
mod table;

use crate::domain::value::ids::GroupName;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::choice::Picks;
use crate::domain::types::batch::{Item, Manifest, Summary};
use crate::domain::types::step::StepState;
use crate::domain::value::ids::StepId;
use crate::domain::value::internal;
use crate::domain::value::money::{self, Amount};
use crate::domain::value::text::{count, grouped, list};
use crate::domain::value::tone::Tone;

pub use export::{ItemRow, groups_as_csv, items_as_csv};
pub use file::BatchFile;
pub use finding::ShownFinding;
pub use item::ItemPage;
pub use query::ItemQuery;
pub use table::{ItemColumn, ItemGroup, ItemTable};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub large: bool,
    pub collected: bool,
    pub paused: bool,
    /// Whether its items kept failing, and a confirmation asks if it is to go on.
    pub stopped: bool,
    pub summary: Arc<Summary>,
    /// While it is open: the items that must be opened, each in full.
    pub sample: Arc<Vec<ItemPage>>,
    /// How many approvals it has.
    pub approvals: usize,
    /// For each of them, its operator's groups.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub approvers_groups: Vec<Vec<GroupName>>,
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub own_groups: Vec<GroupName>,
    /// How many items are in each state.
    pub counts: BTreeMap<StepState, usize>,
    /// The numbers of the run's steps that may repeat earlier writes, and so are asked for apart.
    pub set_apart: Vec<usize>,
    /// The page's `manifest` is the commitment to this.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub manifest: Arc<Manifest>,
    /// What earlier decisions have left out or edited.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub left_out: HashSet<StepId>,
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub edited: HashSet<StepId>,
    /// Whether the operator asked for it, and so cannot be one of two approvers.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub is_own: bool,
    /// For each item, its state and why.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub states: Arc<Vec<(StepState, String)>>,
}

impl Batch {
    pub fn items(&self) -> &[Item] {
        &self.manifest.items
    }

    pub fn is_left_out(&self, at: usize, picks: &Picks) -> bool {
        [&self.left_out, &picks.left_out].iter().any(|steps| steps.contains(&self.items()[at].step))
    }

    pub fn are_left_out(&self, places: &[usize], picks: &Picks) -> bool {
        places.iter().all(|at| self.is_left_out(*at, picks))
    }

    /// How many of the items that `picks` leave need two approvers.
    pub fn for_two_people(&self, picks: &Picks) -> usize {
        (0..self.items().len()).filter(|at| self.items()[*at].approvals > 1 && !self.is_left_out(*at, picks)).count()
    }

    /// The places of the items that have yet to be opened.
    pub fn to_open(&self, picks: &Picks) -> Vec<usize> {
        self.manifest.to_open(&(&self.left_out | &picks.left_out), &picks.opened)
    }

    /// An item's state in a word or two, and why.
    pub fn outcome(&self, at: usize) -> (char, Tone, &'static str, &str) {
        let (state, note) = &self.states[at];
        let step = &self.items()[at].step;
        let (mark, tone, word) = match state {
            StepState::AwaitingConfirmation if self.edited.contains(step) => {
                ('✎', Tone::Warning, "edited, and needs approval")
            }
            StepState::Rejected if self.left_out.contains(step) && !self.edited.contains(step) => {
                ('✗', Tone::Quiet, "left out")
            }
            StepState::AwaitingConfirmation => ('○', Tone::Warning, "needs approval"),
            StepState::Blocked | StepState::Queued | StepState::Sending => ('·', Tone::Quiet, "to go"),
            StepState::Accepted => ('→', Tone::Plain, "accepted"),
            StepState::InDoubt => ('?', Tone::Warning, "in doubt"),
            StepState::Succeeded | StepState::CompensationFailed => ('✓', Tone::Good, "done"),
            StepState::Compensated => ('↺', Tone::Plain, "undone"),
            StepState::Failed => ('✗', Tone::Bad, "failed"),
            StepState::Rejected => ('✗', Tone::Quiet, "rejected"),
            StepState::Expired => ('·', Tone::Quiet, "expired"),
            StepState::Cancelled => ('·', Tone::Quiet, "cancelled"),
        };
        (mark, tone, word, note)
    }

    pub fn to_go(&self) -> usize {
        [StepState::Blocked, StepState::Queued, StepState::Sending, StepState::Accepted]
            .iter()
            .filter_map(|state| self.counts.get(state))
            .sum()
    }

    /// The label and the impact of approving with `picks`.
    pub fn approval(&self, picks: &Picks) -> (String, String) {
        let left_out = &self.left_out | &picks.left_out;
        let kept = self.manifest.without(&left_out);
        let totals = money::totals(kept.clone().filter_map(|item| item.amount.as_ref()));
        let totals = Some(list(totals.iter().map(Amount::to_string))).filter(|totals| !totals.is_empty());
        let what = format!(
            "{}{}",
            count(kept.clone().count(), "write"),
            totals.map(|totals| format!(" for {totals}")).unwrap_or_default()
        );
        let without = match left_out.len() - self.edited.len() {
            0 => String::new(),
            rows => format!(", and leaves {} out", grouped(rows)),
        };
        let approvers = self.approvers_groups.iter().chain([&self.own_groups]);
        let missing = approvers.fold(self.manifest.quorum(&left_out), |missing, groups| missing.after_one_of(groups));
        let impact = if missing.is_met() {
            format!("Sends {what}{without}.")
        } else {
            format!("Adds your approval of {what}{without}. {}", missing.until_sent())
        };
        (format!("Approve {}", grouped(kept.count())), impact)
    }
}
