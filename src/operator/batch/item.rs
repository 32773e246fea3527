//! One item of a batch, in full.

use crate::operator::Field;
use serde::{Deserialize, Serialize};

use crate::domain::value::ids::StepId;
use crate::domain::value::internal;
use crate::domain::value::tone::Note;
use crate::operator::{Comparison, Outgoing};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemPage {
    /// Its place among the batch's items.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub place: usize,
    pub step: StepId,
    pub number: usize,
    pub title: String,
    /// Why it is in the sample.
    pub sampled: Option<String>,
    pub notes: Vec<Note>,
    pub outgoing: Outgoing,
    pub comparisons: Vec<Comparison>,
    /// What an edit can change.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    pub fields: Vec<Field>,
}
