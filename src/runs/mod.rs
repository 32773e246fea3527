//! Moves runs from state to state in the store, and tells their agents how they stand. Every role does both.

mod intakes;
mod large_runs;
mod masked_search;
mod sent_again;
mod told;
mod transition;

use crate::domain::state::run::Run;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use std::sync::Arc;

use crate::connector::Connector;
use crate::domain::value::clock::Clock;
use crate::home::Keyring;
use crate::registry::Registry;
use crate::store::Store;

pub use large_runs::LARGE_RUN;

/// Commits the transitions of runs, and reports on them.
pub struct Runs {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub keys: Keyring,
    pub connector: Arc<Connector>,
    registry: Arc<Registry>,
    pub intakes: intakes::Intakes,
    large_runs: large_runs::LargeRuns,
}

impl Runs {
    pub fn new(
        store: Arc<Store>,
        clock: Arc<dyn Clock>,
        keys: Keyring,
        connector: Arc<Connector>,
        registry: Arc<Registry>,
    ) -> Runs {
        Runs { registry, store, clock, keys, connector, intakes: Default::default(), large_runs: Default::default() }
    }

    /// The run as it stands now. A large one is not read from its first event each time.
    pub async fn read(&self, id: RunId) -> Result<Run> {
        self.large_runs.read(&self.store, id).await
    }
}
