//! Moves runs from state to state in the store, and tells their agents how they stand. Every role does both.

mod masked_search;
mod sent_again;
mod told;
mod transition;

use std::sync::Arc;

use crate::connector::Connector;
use crate::domain::value::clock::Clock;
use crate::home::Keyring;
use crate::store::Store;

/// Commits the transitions of runs, and reports on them.
pub struct Runs {
    pub store: Arc<Store>,
    pub clock: Arc<dyn Clock>,
    pub keys: Keyring,
    pub connector: Arc<Connector>,
}
