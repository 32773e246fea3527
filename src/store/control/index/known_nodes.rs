//! The nodes of the sealed index that a serving process has lately read or written. One is used only where its parent
//! names its hash, so none can be out of date.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::domain::value::digest::Digest;

/// About 30 MB.
const MOST_NODES: usize = 8192;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Node {
    /// The hash of each child that has ever held a key.
    Branch(BTreeMap<char, Digest>),
    Leaf(BTreeMap<String, Box<RawValue>>),
}

type ById = HashMap<String, (Digest, Arc<Node>)>;

/// It keeps nothing until it is turned on, since a short command would use no node twice.
#[derive(Default)]
pub struct KnownNodes(Mutex<Option<ById>>);

/// Nodes that have been saved, and are worth knowing once that is committed.
#[derive(Default)]
pub struct SavedNodes(pub(super) Vec<(String, Digest, Arc<Node>)>);

impl KnownNodes {
    fn nodes(&self) -> MutexGuard<'_, Option<ById>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn turn(&self, on: bool) {
        *self.nodes() = on.then(ById::new);
    }

    pub(super) fn get(&self, id: &str, hash: Digest) -> Option<Arc<Node>> {
        self.nodes().as_ref()?.get(id).filter(|(known, _)| *known == hash).map(|(_, node)| node.clone())
    }

    pub(super) fn was_leaf(&self, id: &str) -> bool {
        self.nodes().as_ref().and_then(|nodes| nodes.get(id)).is_some_and(|(_, node)| matches!(**node, Node::Leaf(_)))
    }

    pub(super) fn keep(&self, id: String, hash: Digest, node: Arc<Node>) {
        let mut nodes = self.nodes();
        let Some(nodes) = nodes.as_mut() else { return };
        if nodes.len() == MOST_NODES {
            nodes.clear();
        }
        nodes.insert(id, (hash, node));
    }

    pub fn keep_all(&self, saved: SavedNodes) {
        saved.0.into_iter().for_each(|(id, hash, node)| self.keep(id, hash, node));
    }
}
