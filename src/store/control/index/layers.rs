//! The index's latest changes, which lie on top of its tree: one small row for each commit.
//!
//! Keys are spread evenly over the tree, so a commit that wrote there would replace a dozen nodes, and every other
//! worker would have to read them again. Each layer names the hash of what lies below it, so the top one vouches for all.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::altered::altered;
use crate::domain::log::chain::Chain;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::Result;
use crate::store::db::pool::Transaction;
use crate::store::db::sql::{Columns, Value, sql};

/// Beyond this many, they are merged into the tree.
pub const MOST_LAYERS: usize = 128;

/// `None` takes its key out.
pub type NewValue = Option<Arc<RawValue>>;

pub type Entries = BTreeMap<String, NewValue>;

#[derive(Serialize, Deserialize)]
struct Layer {
    /// The hash of the layer below, or for the lowest the tree's root.
    below: Digest,
    /// The hash of the chain's head before the commit.
    after: Digest,
    entries: Entries,
}

/// A layer with the hash and the size of its row.
pub struct HashedLayer {
    hash: Digest,
    bytes: usize,
    layer: Layer,
}

/// The layers that a process has read or written on top of one tree. It only grows, so readers at any depth can share it.
#[derive(Default)]
struct Stack {
    tree_root: Digest,
    /// For each layer from the lowest up: its hash, and the head that it came after.
    hashes: Vec<(Digest, Digest)>,
    bytes: usize,
    /// Each key's values, with the depth of the layer that gave each. The newest comes last.
    values: HashMap<String, Vec<(usize, NewValue)>>,
}

impl Stack {
    fn hash_at(&self, depth: usize) -> Option<Digest> {
        depth.checked_sub(1).map_or(Some(self.tree_root), |at| self.hashes.get(at).map(|(hash, _)| *hash))
    }

    /// Does nothing unless the layer belongs on the present top. Another task may have put it there already.
    fn push(&mut self, HashedLayer { hash, bytes, layer }: HashedLayer) {
        if self.hash_at(self.hashes.len()) != Some(layer.below) {
            return;
        }
        self.hashes.push((hash, layer.after));
        self.bytes += bytes;
        for (key, value) in layer.entries {
            self.values.entry(key).or_default().push((self.hashes.len(), value));
        }
    }
}

/// The layers of one chain, as one of its heads has them.
#[derive(Clone, Default)]
pub struct Layers {
    stack: Arc<Mutex<Stack>>,
    depth: usize,
}

impl Layers {
    pub fn none_on(tree_root: Digest) -> Layers {
        Layers { stack: Arc::new(Mutex::new(Stack { tree_root, ..Stack::default() })), depth: 0 }
    }

    /// The `depth` layers that end in the hash `top`. Those that are among the `known` are not read again.
    pub async fn open(
        db: &mut Transaction,
        chain: &Chain,
        top: Digest,
        depth: usize,
        known: Option<Layers>,
    ) -> Result<Layers> {
        if let Some(known) = known {
            let newer = known.stack().hashes.len() + 1..=depth;
            known.push_rows(&read(db, chain, newer).await?);
            if known.stack().hash_at(depth) == Some(top) {
                return Ok(Layers { depth, ..known });
            }
        }
        let rows = read(db, chain, 1..=depth).await?;
        let lowest = rows.first().and_then(|body| HashedLayer::parse(body));
        let layers = Layers::none_on(lowest.map_or(top, |lowest| lowest.layer.below));
        layers.push_rows(&rows);
        let is_sealed = layers.stack().hash_at(depth) == Some(top);
        if is_sealed { Ok(Layers { depth, ..layers }) } else { Err(altered(chain)) }
    }

    /// The ids between which lie the rows of all layers that these lack.
    pub fn unknown_ids(known: Option<&Layers>, chain: &Chain) -> [Value; 2] {
        [known.map_or(0, |known| known.stack().hashes.len()) + 1, MOST_LAYERS].map(|depth| id(chain, depth))
    }

    /// Rows need no check here. A layer counts only for a reader whose sealed root leads down to it.
    pub fn push_rows(&self, bodies: &[impl AsRef<str>]) {
        bodies.iter().filter_map(|body| HashedLayer::parse(body.as_ref())).for_each(|layer| self.push(layer));
    }

    fn stack(&self) -> MutexGuard<'_, Stack> {
        self.stack.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn bytes(&self) -> usize {
        self.stack().bytes
    }

    pub fn tree_root(&self) -> Digest {
        self.stack().tree_root
    }

    /// Whether they show that the chain has gone on from a head with this hash.
    pub fn came_after(&self, head: Digest) -> bool {
        self.stack().hashes[..self.depth].iter().rev().any(|(_, after)| *after == head)
    }

    /// `None` if no layer has the key, and the tree must be asked.
    pub fn get(&self, key: &str) -> Option<NewValue> {
        self.newest(self.stack().values.get(key)?)
    }

    /// What they all add up to.
    pub fn entries(&self) -> Entries {
        self.stack().values.iter().filter_map(|(key, values)| Some((key.clone(), self.newest(values)?))).collect()
    }

    fn newest(&self, values: &[(usize, NewValue)]) -> Option<NewValue> {
        values.iter().rfind(|(depth, _)| *depth <= self.depth).map(|(_, value)| value.clone())
    }

    /// The layer that goes on top of these, and its row. It counts for nothing until it is committed and pushed.
    pub fn next(&self, chain: &Chain, after: Digest, entries: Entries) -> (HashedLayer, Columns) {
        let below = self.stack().hash_at(self.depth).expect("a stack never shrinks");
        let layer = Layer { below, after, entries };
        let body = to_json(&layer);
        let hashed = HashedLayer { hash: Digest::of(&[body.as_bytes()]), bytes: body.len(), layer };
        (hashed, vec![("id", id(chain, self.depth + 1)), ("body", Value::Text(body))])
    }

    pub fn push(&self, layer: HashedLayer) {
        self.stack().push(layer);
    }

    pub async fn delete(&self, db: &mut Transaction, chain: &Chain) -> Result<()> {
        if self.depth == 0 {
            return Ok(());
        }
        sql("DELETE FROM index_nodes WHERE id BETWEEN ? AND ?", [id(chain, 1), id(chain, self.depth)])
            .run(db)
            .await
            .map(drop)
    }
}

impl HashedLayer {
    fn parse(body: &str) -> Option<HashedLayer> {
        Some(HashedLayer {
            hash: Digest::of(&[body.as_bytes()]),
            bytes: body.len(),
            layer: serde_json::from_str(body).ok()?,
        })
    }

    pub fn hash(&self) -> Digest {
        self.hash
    }
}

/// The rows of the layers at `depths`, the lowest first.
async fn read(db: &mut Transaction, chain: &Chain, depths: RangeInclusive<usize>) -> Result<Vec<String>> {
    if depths.is_empty() {
        return Ok(Vec::new());
    }
    let ends = [id(chain, *depths.start()), id(chain, *depths.end())];
    let query = sql("SELECT body FROM index_nodes WHERE id BETWEEN ? AND ? ORDER BY id", ends);
    query.all(db, |row| Ok(row.text("body").unwrap_or_default())).await
}

/// The ids sort by depth.
fn id(chain: &Chain, depth: usize) -> Value {
    Value::Text(format!("{chain}/+{depth:03}"))
}
