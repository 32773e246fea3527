//! What is seen of a step on the remote side.

use serde::{Deserialize, Serialize};

use crate::domain::digest::{Commitment, Digest};
use crate::domain::json::Json;
use crate::domain::time::Time;
use crate::domain::words;

words! {
    /// What a look says about a step's effect.
    pub enum Finding { Applied, Differs, Absent, Inconclusive }
}

/// One read-only look at the remote side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    pub finding: Finding,
    pub summary: String,
    /// The [`Sides`]. `None` if the look itself failed.
    pub evidence: Option<Commitment>,
    pub target_version: Option<Digest>,
    /// How many records of the write the probe found, if it could tell.
    pub records: Option<usize>,
    /// The record that was found.
    pub result: Option<Commitment>,
    pub external_id: Option<String>,
    /// The raw exchanges.
    pub exchanges: Option<Commitment>,
}

/// What we expect beside what the system shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sides {
    pub before: Option<Json>,
    pub ours: Json,
    pub theirs: Json,
}

impl Sides {
    const COUNT: &str = "records of it";
    const RECORD: &str = "record";

    /// Adds the one record that we expect beside those that a probe found.
    pub fn set_records(&mut self, wanted: &Json, found: &[Json]) {
        self.ours.set(Self::COUNT, 1.into());
        self.theirs.set(Self::COUNT, (found.len() as i64).into());
        let has_fields = wanted.fields().next().is_some();
        if has_fields {
            self.ours.set(Self::RECORD, wanted.clone());
        }
        if let Some(record) = found.iter().find(|record| !record.shows(wanted)).or(found.first()).filter(|_| has_fields)
        {
            self.theirs.set(Self::RECORD, record.narrowed_to(wanted));
        }
    }

    /// Our side as it would be had the write not been applied.
    pub fn if_not_applied(self) -> Sides {
        let mut ours = self.before.unwrap_or_default();
        if self.ours.get(Self::COUNT).is_some() {
            ours.set(Self::COUNT, 0.into());
        }
        Sides { before: None, ours, theirs: self.theirs }
    }

    /// The same after an undo, when we expect none.
    pub fn set_no_records(&mut self, found: &[Json]) {
        self.ours.set(Self::COUNT, 0.into());
        self.theirs.set(Self::COUNT, (found.len() as i64).into());
        found.first().into_iter().for_each(|record| self.theirs.set(Self::RECORD, record.clone()));
    }
}

/// The schedule of looks for a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    pub next_at: Time,
    /// How many looks this watch has had.
    pub looks: usize,
}
