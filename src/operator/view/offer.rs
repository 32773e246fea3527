//! A remedy as it is offered to an operator.

use serde::{Deserialize, Serialize};

use super::field::Field;
use crate::domain::state::run::DEFAULT_WAIT;
use crate::domain::types::case::Remedy;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub remedy: Remedy,
    pub label: String,
    pub impact: String,
    /// Why the evidence points to it. At most one offer has this.
    pub recommended: Option<String>,
    pub guard: Safeguard,
    /// What it asks to be filled in.
    pub fields: Vec<Field>,
    /// Why this operator cannot choose it.
    pub bar: Option<String>,
}

/// What an operator must do, beyond pressing its key, to choose a remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "needs", rename_all = "snake_case")]
pub enum Safeguard {
    /// One key settles it, and the evidence is recorded as the reason.
    Nothing { reason: String },
    /// The key shows the impact, and a second commits.
    Yes { reason: String },
    /// It goes against the evidence or beyond it.
    Reason { choices: Vec<String> },
}

/// What a remedy is called, what it would do, and how much it asks of the operator.
pub struct Wording {
    pub label: String,
    pub impact: String,
    pub safeguard: Safeguard,
}

impl Wording {
    pub fn new(label: impl Into<String>, impact: impl Into<String>, safeguard: Safeguard) -> Wording {
        Wording { label: label.into(), impact: impact.into(), safeguard }
    }
}

/// The remedy that the evidence points to, and why.
pub type Recommendation = (Remedy, &'static str);

impl Offer {
    pub(in crate::operator) fn new(remedy: Remedy, Wording { label, impact, safeguard }: Wording) -> Offer {
        Offer { remedy, label, impact, recommended: None, guard: safeguard, fields: Vec::new(), bar: None }
    }
}

/// A reason must be given. `choices` are the usual ones.
pub fn reason(choices: &[&str]) -> Safeguard {
    Safeguard::Reason { choices: choices.iter().map(|choice| (*choice).into()).collect() }
}

pub fn rejection() -> Safeguard {
    reason(&[
        "Not what the user asked for",
        "The amount or the target is wrong",
        "It was already done",
        "Against our policy",
    ])
}

/// `wait`, for a case that asks for consent.
pub fn postponement() -> Wording {
    let impact = format!("Sets it aside for {DEFAULT_WAIT}. It expires no later for that.");
    Wording::new("Wait", impact, Safeguard::Nothing { reason: "To be decided later.".into() })
}
