//! How far an action may go without a person, and the rules by which that changes.

use serde::{Deserialize, Serialize};

use super::step::Tier;
use crate::domain::value::ids::{Name, Tenant};
use crate::domain::value::time::Time;

crate::domain::words! {
    /// From the tightest to the loosest.
    pub enum Mode {
        /// It is never sent. A person does it, and records that.
        Propose,
        Confirm,
        /// Single writes are collected, and a person is asked once.
        Batch,
        Auto,
    }
}

impl Mode {
    /// The floor: an irreversible write always waits for a person.
    pub fn loosest_for(tier: Tier) -> Mode {
        if tier.is_irreversible() { Mode::Batch } else { Mode::Auto }
    }

    /// What a clean record earns.
    pub fn looser(self, loosest: Mode) -> Option<Mode> {
        (self < loosest).then_some(if self == Mode::Propose { Mode::Confirm } else { loosest })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shift {
    pub action: String,
    /// `None` where the contract has changed it for all.
    pub tenant: Option<Tenant>,
    pub from: Mode,
    pub to: Mode,
    pub reason: String,
}

/// A shift in the directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shifted {
    #[serde(flatten)]
    pub shift: Shift,
    pub at: Time,
    /// `None` for a rule.
    pub by: Option<Name>,
}

/// What a `mode_change` case asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loosening {
    pub action: String,
    pub system: String,
    pub tier: Tier,
    pub from: Mode,
    pub to: Mode,
    /// The clean record, in words.
    pub evidence: String,
}
