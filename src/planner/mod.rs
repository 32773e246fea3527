//! Turns what an agent asks for into steps that can be sent: reads each target, builds the request, applies the rules and
//! the policies, masks what is sensitive, and checks for repeats. Intake does this first, and a worker again before it sends.

mod batch;
mod compensation;
mod dedup;
mod later_runs;
mod plan;
mod policies;
mod reader;
mod redactor;
mod reload;
mod typed;
mod users;

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::connector::Connector;
use crate::contract::Condition;
use crate::domain::value::clock::Clock;
use crate::domain::value::ids::PolicyId;
use crate::home::Keyring;
use crate::registry::Registry;
use crate::runs::Runs;
use crate::store::Store;

pub use batch::Framing;
pub use dedup::{Asker, Earlier};
pub use plan::{PlannedStep, Planner, StepInput};
pub use reader::{Live, Reader, Source};
pub use redactor::Redactor;
pub use typed::TypedMasker;
pub use users::UserMatch;

/// Each policy's condition under a contract version, if it compiles there.
pub(super) type Conditions = HashMap<(PolicyId, u32), Option<Arc<Condition>>>;

/// What every [`Planner`] works with.
pub struct Planning {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub keys: Keyring,
    pub registry: Arc<Registry>,
    pub connector: Arc<Connector>,
    pub runs: Arc<Runs>,
    conditions: Mutex<Conditions>,
}

impl Planning {
    pub fn new(
        store: Arc<Store>,
        clock: Arc<dyn Clock>,
        keys: Keyring,
        registry: Arc<Registry>,
        connector: Arc<Connector>,
        runs: Arc<Runs>,
    ) -> Planning {
        Planning { store, clock, keys, registry, connector, runs, conditions: Default::default() }
    }
}
