//! The sealed index: what a tenant's events add up to, where a check must know that nothing is missing.
//!
//! An event vouches for itself, but no row can show that another row was deleted. So caps, revocations, the ledger of
//! repeats and the length of each run are kept in a Merkle tree. Each commit seals the tree's root together with the
//! chain's head, and so the tree can go back only if the chain does.

mod known_nodes;
mod rebuild;
mod tree;

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::domain::log::chain::{Chain, Sealer};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, PolicyId, RunId, StepId, Tenant, TicketId};
use crate::store::Database;
use crate::store::db::pool::Transaction;
use crate::store::log::head::Head;
use crate::store::log::row_buffer::Pending;
use tree::Tree;

pub use known_nodes::{KnownNodes, SavedNodes};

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

pub struct Index(Tree);

impl Index {
    /// Without a `sealer`, the root is believed. Such a home sends nothing.
    pub(in crate::store) fn open(
        chain: &Chain,
        head: &Head,
        sealer: Option<&dyn Sealer>,
        known: &Arc<KnownNodes>,
    ) -> Result<Index> {
        if head.seq == 0 || *chain == Chain::Installation {
            return Ok(Index::empty(chain));
        }
        match head.sealed_root(chain, sealer) {
            Some(root) => Ok(Index(Tree::new(chain.clone(), root, known.clone()))),
            None => Err(tree::altered(chain)),
        }
    }

    fn empty(chain: &Chain) -> Index {
        Index(Tree::new(chain.clone(), Digest::default(), Arc::default()))
    }

    /// Saves a query for each of `keys` later on.
    pub async fn prefetch(&mut self, db: &mut Transaction, keys: impl IntoIterator<Item = Key>) -> Result<()> {
        let keys = Vec::from_iter(keys.into_iter().map(|key| key.to_string()));
        self.0.load(db, keys.iter().map(String::as_str)).await
    }

    pub async fn get<T: DeserializeOwned>(&mut self, db: &mut Transaction, key: &Key) -> Result<Option<T>> {
        let value = self.0.get(db, &key.to_string()).await?.map(|json| serde_json::from_str(json.get()));
        value.transpose().map_err(|error| Kind::Damaged.because(format!("the index's {key} cannot be read: {error}")))
    }

    pub async fn set(&mut self, db: &mut Transaction, key: &Key, value: &impl Serialize) -> Result<()> {
        let json = serde_json::value::to_raw_value(value).expect("our types have only string keys");
        self.0.set(db, &key.to_string(), Some(json)).await
    }

    pub async fn remove(&mut self, db: &mut Transaction, key: &Key) -> Result<()> {
        self.0.set(db, &key.to_string(), None).await
    }

    /// Returns the new root. `pending` must be flushed before the index is used again.
    pub fn save(&mut self, pending: &mut Pending, saved: &mut SavedNodes) -> Digest {
        self.0.save(pending, saved)
    }
}

impl Database {
    /// A tenant's index as it is at this moment, and the transaction to read it in.
    pub(super) async fn index_of(&self, tenant: &Tenant) -> Result<(Index, Transaction)> {
        let mut db = self.readers.snapshot().await?;
        let index = self.open_index(&mut db, &Chain::Tenant(tenant.clone())).await?;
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
            let verified = async { self.open_index(&mut db, &chain).await?.0.verify(&mut db).await };
            match verified.await {
                Err(error) if error.kind == Kind::Damaged => altered.push((chain, error.cause)),
                other => other?,
            }
        }
        Ok(altered)
    }

    async fn open_index(&self, db: &mut Transaction, chain: &Chain) -> Result<Index> {
        match Head::read(db, chain).await? {
            Some(head) => Index::open(chain, &head, self.sealer.as_deref(), &self.known_nodes),
            None => Ok(Index::empty(chain)),
        }
    }
}
