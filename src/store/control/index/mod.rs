//! The sealed index: what a tenant's events add up to, where a check must know that nothing is missing.
//!
//! An event vouches for itself, but no row can show that another row was deleted. So caps, revocations, the ledger of
//! repeats and the length of each run are kept in a Merkle tree, with the latest changes as layers on top of it. Each
//! commit seals the root of all that together with the chain's head, and so the index can go back only if the chain does.

mod altered;
mod known_nodes;
mod layers;
mod rebuild;
mod tree;

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::domain::log::chain::{Chain, Sealer};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, PolicyId, RunId, StepId, Tenant, TicketId};
use crate::store::Database;
use crate::store::db::pool::Transaction;
use crate::store::log::head::{Head, IndexRoot};
use crate::store::log::row_buffer::{IfTaken, Pending};
use altered::altered;
use layers::{Entries, MOST_LAYERS};
use tree::{Tree, is_same};

pub use known_nodes::{KnownNodes, SavedNodes};
pub use layers::Layers;

/// Layers that hold more than this are merged into the tree.
const MOST_LAYER_BYTES: usize = 256 << 10;
/// A process that keeps no layers in memory reads them all for each commit.
const MOST_LAYERS_UNKEPT: usize = 8;

/// What the index can be asked for. The module that uses a key has the type of its value.
#[derive(Clone)]
pub enum Key {
    Run(RunId),
    /// The runs whose writes count against a fingerprint: for one user, or for anyone.
    Ledger(Digest, Option<Digest>),
    Request(Digest),
    Policy(PolicyId),
    /// What a step takes of a policy.
    Share(StepId),
    Ticket(TicketId),
    Rate(Name),
    Reads(Name),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Key::Run(run) => write!(f, "run {run}"),
            Key::Ledger(fingerprint, None) => write!(f, "ledger {fingerprint}"),
            Key::Ledger(fingerprint, Some(user)) => write!(f, "ledger {fingerprint} {user}"),
            Key::Request(key) => write!(f, "request {key}"),
            Key::Policy(policy) => write!(f, "policy {policy}"),
            Key::Share(step) => write!(f, "share {step}"),
            Key::Ticket(ticket) => write!(f, "ticket {ticket}"),
            Key::Rate(agent) => write!(f, "rate {agent}"),
            Key::Reads(agent) => write!(f, "reads {agent}"),
        }
    }
}

/// The value of a [`Key::Run`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RunEntry {
    pub events: u32,
    /// The place of its first event in the chain.
    pub turn: i64,
}

pub struct Index {
    chain: Chain,
    /// What has been set since it was opened or saved.
    changes: Entries,
    layers: Layers,
    tree: Tree,
    most_layers: usize,
}

impl Index {
    /// Without a `sealer`, the root is believed. Such a home sends nothing.
    pub(in crate::store) async fn open(
        db: &mut Transaction,
        chain: &Chain,
        head: &Head,
        sealer: Option<&dyn Sealer>,
        known: &Arc<KnownNodes>,
    ) -> Result<Index> {
        if head.seq == 0 || *chain == Chain::Installation {
            return Ok(Index::empty(chain));
        }
        let root = head.sealed_root(chain, sealer).filter(|root| root.layers <= MOST_LAYERS);
        let root = root.ok_or_else(|| altered(chain))?;
        let layers = Layers::open(db, chain, root.hash, root.layers, known.layers_of(chain)).await?;
        known.keep_layers(chain, &layers);
        Ok(Index {
            chain: chain.clone(),
            changes: Entries::new(),
            tree: Tree::new(chain.clone(), layers.tree_root(), known.clone()),
            layers,
            most_layers: if known.is_on() { MOST_LAYERS } else { MOST_LAYERS_UNKEPT },
        })
    }

    /// All that is set in it goes straight into the tree.
    fn empty(chain: &Chain) -> Index {
        Index {
            chain: chain.clone(),
            changes: Entries::new(),
            layers: Layers::default(),
            tree: Tree::new(chain.clone(), Digest::default(), Arc::default()),
            most_layers: 0,
        }
    }

    pub fn layers(&self) -> &Layers {
        &self.layers
    }

    /// Saves a query for each of `keys` later on.
    pub async fn prefetch(&mut self, db: &mut Transaction, keys: impl IntoIterator<Item = Key>) -> Result<()> {
        let mut keys = Vec::from_iter(keys.into_iter().map(|key| key.to_string()));
        keys.retain(|key| self.above_tree(key).is_none());
        self.tree.load(db, keys.iter().map(String::as_str)).await
    }

    pub async fn get<T: DeserializeOwned>(&mut self, db: &mut Transaction, key: &Key) -> Result<Option<T>> {
        let value = self.json_of(db, &key.to_string()).await?.map(|json| serde_json::from_str(json.get()));
        value.transpose().map_err(|error| Kind::Damaged.because(format!("the index's {key} cannot be read: {error}")))
    }

    pub async fn set(&mut self, db: &mut Transaction, key: &Key, value: &impl Serialize) -> Result<()> {
        let json = serde_json::value::to_raw_value(value).expect("our types have only string keys");
        self.change(db, key, Some(json.into())).await
    }

    pub async fn remove(&mut self, db: &mut Transaction, key: &Key) -> Result<()> {
        self.change(db, key, None).await
    }

    async fn change(&mut self, db: &mut Transaction, key: &Key, json: Option<Arc<RawValue>>) -> Result<()> {
        let key = key.to_string();
        if !is_same(self.json_of(db, &key).await?.as_ref(), json.as_ref()) {
            self.changes.insert(key, json);
        }
        Ok(())
    }

    fn above_tree(&self, key: &str) -> Option<Option<Arc<RawValue>>> {
        self.changes.get(key).cloned().or_else(|| self.layers.get(key))
    }

    async fn json_of(&mut self, db: &mut Transaction, key: &str) -> Result<Option<Arc<RawValue>>> {
        match self.above_tree(key) {
            Some(json) => Ok(json),
            None => self.tree.get(db, key).await,
        }
    }

    /// Saves the changes of a commit that comes after the head with the hash `after`, and returns the new root.
    pub async fn save(
        mut self,
        db: &mut Transaction,
        after: Digest,
        pending: &mut Pending,
        saved: &mut SavedNodes,
    ) -> Result<IndexRoot> {
        let size =
            |(key, json): (&String, &Option<Arc<RawValue>>)| key.len() + json.as_ref().map_or(0, |it| it.get().len());
        let bytes = self.layers.bytes() + self.changes.iter().map(size).sum::<usize>();
        if self.layers.depth() >= self.most_layers || bytes > MOST_LAYER_BYTES {
            return self.merge(db, pending, saved).await;
        }
        let (layer, row) = self.layers.next(&self.chain, after, self.changes);
        pending.add("index_nodes", IfTaken::UpdateBut(&[&["id"]]), [row]);
        let root = IndexRoot { hash: layer.hash(), layers: self.layers.depth() + 1 };
        saved.layers.push((self.layers, layer));
        Ok(root)
    }

    /// Moves the layers and the changes into the tree. `pending` must be flushed before the index is used again.
    async fn merge(
        &mut self,
        db: &mut Transaction,
        pending: &mut Pending,
        saved: &mut SavedNodes,
    ) -> Result<IndexRoot> {
        self.layers.delete(db, &self.chain).await?;
        let mut entries = self.layers.entries();
        entries.append(&mut self.changes);
        self.tree.load(db, entries.keys().map(String::as_str)).await?;
        for (key, json) in entries {
            self.tree.set(db, &key, json).await?;
        }
        let hash = self.tree.save(pending, saved);
        self.layers = Layers::none_on(hash);
        Ok(IndexRoot { hash, layers: 0 })
    }
}

impl Database {
    /// A tenant's index as it is at this moment, and the transaction to read it in.
    pub(super) async fn index_of(&self, tenant: &Tenant) -> Result<(Index, Transaction)> {
        let mut db = self.readers.snapshot().await?;
        let index = self.open_index(&mut db, &Chain::Tenant(tenant.clone()), &self.known_nodes).await?;
        Ok((index, db))
    }

    /// How many events a run has, whatever has become of their rows.
    pub async fn sealed_length(&self, tenant: &Tenant, run: RunId) -> Result<u32> {
        let (mut index, mut db) = self.index_of(tenant).await?;
        Ok(index.get::<RunEntry>(&mut db, &Key::Run(run)).await?.map_or(0, |entry| entry.events))
    }

    /// The chains whose index is not as it was sealed, each with what is wrong.
    pub async fn altered_indexes(&self) -> Result<Vec<(Chain, String)>> {
        let mut altered = Vec::new();
        for (chain, _) in self.heads().await? {
            let Ok(chain) = chain.parse() else { continue };
            let mut db = self.readers.snapshot().await?;
            // What this process has in memory says nothing about the rows.
            let verified =
                async { self.open_index(&mut db, &chain, &Arc::default()).await?.tree.verify(&mut db).await };
            match verified.await {
                Err(error) if error.kind == Kind::Damaged => altered.push((chain, error.cause)),
                other => other?,
            }
        }
        Ok(altered)
    }

    async fn open_index(&self, db: &mut Transaction, chain: &Chain, known: &Arc<KnownNodes>) -> Result<Index> {
        match Head::read(db, chain).await? {
            Some(head) => Index::open(db, chain, &head, self.sealer.as_deref(), known).await,
            None => Ok(Index::empty(chain)),
        }
    }
}
