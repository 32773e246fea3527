//! What is seen of a step on the remote side.

use serde::{Deserialize, Serialize};

use super::callback::Stage;
use crate::domain::value::digest::Digest;
use crate::domain::value::json::Json;
use crate::domain::value::money::Amount;
use crate::domain::value::payload::Commitment;
use crate::domain::value::text::{list, sentence};
use crate::domain::value::time::Time;
use crate::domain::words;

words! {
    /// What a probe says about a step's effect.
    pub enum Finding { Applied, Differs, Absent, Inconclusive }
}

/// What one probe saw on the remote side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    pub finding: Finding,
    pub summary: String,
    /// The [`Sides`]. `None` if the probe itself failed.
    pub evidence: Option<Commitment>,
    pub target_version: Option<Digest>,
    /// How many records of the write the probe found, if it could tell.
    pub records: Option<usize>,
    /// The record that was found.
    pub result: Option<Commitment>,
    pub external_id: Option<String>,
    /// The raw exchanges.
    pub exchanges: Option<Commitment>,
    /// For an asynchronous write, how far its record has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// A keyed hash of what the system shows of the write's own fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gist: Option<Digest>,
    /// The records that were found, as a list, where there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_records: Option<Commitment>,
}

impl Observation {
    pub fn without_evidence(finding: Finding, summary: String) -> Observation {
        Observation {
            finding,
            summary,
            evidence: None,
            target_version: None,
            records: None,
            result: None,
            external_id: None,
            exchanges: None,
            stage: None,
            gist: None,
            all_records: None,
        }
    }
}

/// What the system has booked for a write, where that is not what was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Booked {
    /// The step's title from now on.
    pub title: String,
    /// `amount €44.00 instead of €45.00`
    pub summary: String,
    pub amount: Option<Amount>,
    /// The ids of the system's records.
    pub records: Vec<String>,
}

impl Booked {
    /// Its text that may quote a record.
    pub fn words(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.title, &mut self.summary].into_iter().chain(&mut self.records)
    }
}

/// A write went through, but what the system says of it is not as the contract expects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flag {
    pub flaws: Vec<String>,
    /// What is expected of each field, beside its value: [`Sides`].
    pub sides: Commitment,
    /// Unless a person has been told of them lately: keyed hashes by which the flaws are known again.
    pub news: Vec<Digest>,
}

impl Flag {
    pub fn term(sign: Digest) -> String {
        format!("flaw:{sign}")
    }
}

/// Another party has changed a step's target since it was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    /// The changed fields as they were read, where that is known, and as they are now: [`Sides`].
    pub sides: Commitment,
    pub fields: Vec<String>,
    /// How many its agent has had in a row on this target, with this one, and how many go back to it.
    pub round: usize,
    pub rounds: usize,
    /// If an earlier write of the run may be the cause: the line of the contract that would declare that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

impl Conflict {
    pub fn goes_back(&self) -> bool {
        self.round <= self.rounds
    }

    pub fn in_words(&self) -> String {
        let what = if self.fields.is_empty() { "the target".into() } else { list(&self.fields) };
        let advice = self.advice.as_ref().map(|advice| format!(" ({advice})")).unwrap_or_default();
        format!("someone else has changed {what} since it was read{advice}")
    }

    /// Why it needs a person.
    pub fn reason(&self) -> String {
        let again = if self.round > 1 { format!(" That is conflict {} in a row.", self.round) } else { String::new() };
        sentence(&self.in_words()) + &again
    }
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

    pub fn has_matches(&self) -> bool {
        self.ours.get(Self::RECORD).is_some()
    }

    /// Their side, as far as the probe saw it.
    pub fn of_records(&self) -> Json {
        Json::object(
            [Self::COUNT, Self::RECORD].into_iter().filter_map(|key| Some((key, self.theirs.get(key)?.clone()))),
        )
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

/// The schedule of probes for a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    pub next_at: Time,
    /// How many probes this watch has had.
    pub looks: usize,
}
