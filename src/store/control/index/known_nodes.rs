//! The nodes and layers of the sealed index that a serving process has lately read or written. One is used only where its parent
//! names its hash, so none can be out of date.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::layers::{HashedLayer, Layers};
use crate::domain::log::chain::Chain;
use crate::domain::value::digest::Digest;

/// About 30 MB.
const MOST_NODES: usize = 8192;
/// A busy chain's layers take about 200 kB.
const MOST_CHAINS: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Node {
    /// The hash of each child that has ever held a key.
    Branch(BTreeMap<char, Digest>),
    Leaf(BTreeMap<String, Arc<RawValue>>),
}

#[derive(Default)]
struct Known {
    by_id: HashMap<String, (Digest, Arc<Node>)>,
    layers: HashMap<Chain, Layers>,
}

/// It keeps nothing until it is turned on, since a short command would use no node twice.
#[derive(Default)]
pub struct KnownNodes(Mutex<Option<Known>>);

/// What has been saved, and is worth knowing once that is committed.
#[derive(Default)]
pub struct SavedNodes {
    pub(super) nodes: Vec<(String, Digest, Arc<Node>)>,
    /// Each with the layers that it goes on top of.
    pub(super) layers: Vec<(Layers, HashedLayer)>,
}

impl KnownNodes {
    fn known(&self) -> MutexGuard<'_, Option<Known>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn turn(&self, on: bool) {
        *self.known() = on.then(Known::default);
    }

    pub(super) fn is_on(&self) -> bool {
        self.known().is_some()
    }

    pub(super) fn get(&self, id: &str, hash: Digest) -> Option<Arc<Node>> {
        self.known().as_ref()?.by_id.get(id).filter(|(known, _)| *known == hash).map(|(_, node)| node.clone())
    }

    pub(super) fn was_leaf(&self, id: &str) -> bool {
        let known = self.known();
        known.as_ref().and_then(|known| known.by_id.get(id)).is_some_and(|(_, node)| matches!(**node, Node::Leaf(_)))
    }

    pub(super) fn keep(&self, id: String, hash: Digest, node: Arc<Node>) {
        let mut known = self.known();
        let Some(Known { by_id, .. }) = known.as_mut() else { return };
        if by_id.len() == MOST_NODES {
            by_id.clear();
        }
        by_id.insert(id, (hash, node));
    }

    pub fn layers_of(&self, chain: &Chain) -> Option<Layers> {
        self.known().as_ref()?.layers.get(chain).cloned()
    }

    pub(super) fn keep_layers(&self, chain: &Chain, new: &Layers) {
        let mut known = self.known();
        let Some(Known { layers, .. }) = known.as_mut() else { return };
        if layers.len() > MOST_CHAINS {
            layers.clear();
        }
        layers.insert(chain.clone(), new.clone());
    }

    pub fn keep_all(&self, saved: SavedNodes) {
        saved.nodes.into_iter().for_each(|(id, hash, node)| self.keep(id, hash, node));
        saved.layers.into_iter().for_each(|(below, layer)| below.push(layer));
    }
}
