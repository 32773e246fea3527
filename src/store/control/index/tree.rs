//! A map that lies in the database as a Merkle tree. Whoever knows its root can tell that a key has a value, or
//! that it has none, whatever has been done to the rows.
//!
//! A key's path is the hex of its SHA-256. A branch has a child for each next digit, and a leaf splits when it is full.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::altered::altered;
use super::known_nodes::{KnownNodes, Node, SavedNodes};
use crate::domain::log::chain::Chain;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::Result;
use crate::store::db::pool::Transaction;
use crate::store::db::sql::{CHUNK, Columns, Value, sql, text};
use crate::store::log::row_buffer::{IfTaken, Pending};

/// Keeps a leaf within one page of SQLite.
const LEAF_BYTES: usize = 3000;
/// Five digits tell millions of keys apart, so one query nearly always reaches the leaves.
const LEVELS_AT_ONCE: usize = 6;

pub struct Tree {
    chain: Chain,
    /// All zeros for a tree that has never held a key.
    root: Digest,
    /// By path, the nodes that have been checked against their parents.
    nodes: HashMap<String, Arc<Node>>,
    known: Arc<KnownNodes>,
    /// The paths of the nodes that must be written.
    changed: HashSet<String>,
}

/// How far a key's path can be followed through the nodes in memory.
enum Reached {
    Leaf(String),
    /// The node that must be read next, and the hash that it must have.
    Unread(String, Digest),
}

impl Tree {
    pub fn new(chain: Chain, root: Digest, known: Arc<KnownNodes>) -> Tree {
        Tree { chain, root, nodes: HashMap::new(), known, changed: HashSet::new() }
    }

    /// Reads and checks all that `get` and `set` need for `keys`.
    pub async fn load(&mut self, db: &mut Transaction, keys: impl IntoIterator<Item = &str>) -> Result<()> {
        let mut paths = Vec::from_iter(keys.into_iter().map(path_of));
        loop {
            let mut wanted = BTreeSet::new();
            paths.retain(|path| {
                let Reached::Unread(next, _) = self.follow_known(path) else { return false };
                // A leaf seldom splits, so nothing is asked for below one that was known.
                let was_leaf = |length: &usize| self.known.was_leaf(&self.id(&path[..*length]));
                let levels = (next.len()..=path.len()).take(LEVELS_AT_ONCE);
                let lengths = next.len()..=levels.clone().find(was_leaf).or(levels.last()).unwrap_or_default();
                wanted.extend(lengths.map(|length| path[..length].to_owned()));
                true
            });
            if paths.is_empty() {
                return Ok(());
            }
            let rows = self.read(db, &Vec::from_iter(wanted.iter().cloned())).await?;
            for path in &paths {
                while let Reached::Unread(next, hash) = self.follow(path)
                    && wanted.contains(&next)
                {
                    let node = Arc::new(self.checked(rows.get(&next), hash)?);
                    self.known.keep(self.id(&next), hash, node.clone());
                    self.nodes.insert(next, node);
                }
            }
        }
    }

    pub async fn get(&mut self, db: &mut Transaction, key: &str) -> Result<Option<Arc<RawValue>>> {
        let path = self.leaf_of(db, key).await?;
        Ok(self.value(&path, key).cloned())
    }

    /// `None` takes the key out.
    pub async fn set(&mut self, db: &mut Transaction, key: &str, value: Option<Arc<RawValue>>) -> Result<()> {
        let path = self.leaf_of(db, key).await?;
        if is_same(self.value(&path, key), value.as_ref()) {
            return Ok(());
        }
        let leaf = self.leaf(&path);
        match value {
            Some(value) => leaf.insert(key.into(), value),
            None => leaf.remove(key),
        };
        self.changed.extend((0..=path.len()).map(|length| path[..length].to_owned()));
        Ok(())
    }

    /// Puts the changed nodes into `pending`, and returns the new root. The rows must be written before the tree is
    /// used again.
    pub fn save(&mut self, pending: &mut Pending, saved: &mut SavedNodes) -> Digest {
        if self.changed.contains("") {
            let mut rows = Vec::new();
            self.root = self.save_node("", &mut rows, saved);

            pending.add("index_nodes", IfTaken::UpdateBut(&[&["id"]]), rows);
        }
        self.nodes.clear();
        self.changed.clear();
        self.root
    }

    /// Checks every node against its parent, and keeps none.
    pub async fn verify(&self, db: &mut Transaction) -> Result<()> {
        let mut unread = Vec::new();
        if self.root != Digest::default() {
            unread.push((String::new(), self.root));
        }
        while !unread.is_empty() {
            let page = unread.split_off(unread.len().saturating_sub(CHUNK));
            let rows = self.read(db, &Vec::from_iter(page.iter().map(|(path, _)| path.clone()))).await?;
            for (path, hash) in page {
                if let Node::Branch(children) = self.checked(rows.get(&path), hash)? {
                    unread.extend(children.into_iter().map(|(digit, hash)| (format!("{path}{digit}"), hash)));
                }
            }
        }
        Ok(())
    }

    /// Deletes the rows of a chain's tree, and of its layers.
    pub async fn delete(db: &mut Transaction, chain: &Chain) -> Result<()> {
        let prefix = format!("{chain}/");
        let delete = "DELETE FROM index_nodes WHERE substr(id, 1, CAST(? AS INTEGER)) = ?";
        sql(delete, [prefix.chars().count().into(), text(prefix)]).run(db).await.map(drop)
    }

    /// Like `follow`, and it takes in the nodes that the process knows.
    fn follow_known(&mut self, path: &str) -> Reached {
        loop {
            match self.follow(path) {
                Reached::Unread(next, hash) if let Some(node) = self.known.get(&self.id(&next), hash) => {
                    self.nodes.insert(next, node);
                }
                reached => return reached,
            }
        }
    }

    fn follow(&self, path: &str) -> Reached {
        let mut hash = Some(self.root).filter(|root| *root != Digest::default());
        let mut digits = path.chars();
        let mut here = String::new();
        loop {
            match (self.nodes.get(&here).map(Arc::as_ref), hash, digits.next()) {
                (Some(Node::Branch(children)), _, Some(digit)) => {
                    hash = children.get(&digit).copied();
                    here.push(digit);
                }
                (None, Some(hash), _) => return Reached::Unread(here, hash),
                _ => return Reached::Leaf(here),
            }
        }
    }

    async fn leaf_of(&mut self, db: &mut Transaction, key: &str) -> Result<String> {
        let path = path_of(key);
        loop {
            match self.follow(&path) {
                Reached::Leaf(leaf) => return Ok(leaf),
                Reached::Unread(..) => self.load(db, [key]).await?,
            }
        }
    }

    fn value(&self, leaf: &str, key: &str) -> Option<&Arc<RawValue>> {
        let Node::Leaf(entries) = &**self.nodes.get(leaf)? else { return None };
        entries.get(key)
    }

    fn leaf(&mut self, path: &str) -> &mut BTreeMap<String, Arc<RawValue>> {
        match Arc::make_mut(self.nodes.entry(path.into()).or_insert_with(|| Node::Leaf(BTreeMap::new()).into())) {
            Node::Leaf(entries) => entries,
            Node::Branch(_) => unreachable!("two keys never share a whole path"),
        }
    }

    /// Adds this node and its changed descendants to `rows` and to `saved`, and returns its hash.
    fn save_node(&mut self, path: &str, rows: &mut Vec<Columns>, saved: &mut SavedNodes) -> Digest {
        let mut node = match Arc::unwrap_or_clone(self.nodes.remove(path).expect("a changed node is in memory")) {
            Node::Leaf(entries) if is_full(&entries) => self.split(path, entries),
            node => node,
        };
        if let Node::Branch(children) = &mut node {
            let mut child = path.to_owned();
            for digit in "0123456789abcdef".chars() {
                child.push(digit);
                if self.changed.contains(&child) {
                    children.insert(digit, self.save_node(&child, rows, saved));
                }
                child.pop();
            }
        }
        let body = to_json(&node);
        let hash = Digest::of(&[body.as_bytes()]);
        rows.push(vec![("id", Value::Text(self.id(path))), ("body", Value::Text(body))]);
        saved.nodes.push((self.id(path), hash, node.into()));
        hash
    }

    /// Hands a leaf's entries down to new children, and returns the branch that takes its place.
    fn split(&mut self, path: &str, entries: BTreeMap<String, Arc<RawValue>>) -> Node {
        for (key, value) in entries {
            let child = path_of(&key)[..=path.len()].to_owned();
            self.leaf(&child).insert(key, value);
            self.changed.insert(child);
        }
        Node::Branch(BTreeMap::new())
    }

    /// The bodies that the database has for `paths`, unchecked.
    async fn read(&self, db: &mut Transaction, paths: &[String]) -> Result<HashMap<String, String>> {
        let mut bodies = HashMap::new();
        for paths in paths.chunks(CHUNK) {
            let ids = paths.iter().map(|path| Value::Text(self.id(path)));
            let query = sql("SELECT id, body FROM index_nodes WHERE id IN", []).set_of(ids);
            let rows = query.all(&mut *db, |row| Ok(row.text("id").ok().zip(row.text("body").ok()))).await?;
            for (id, body) in rows.into_iter().flatten() {
                bodies.insert(id.rsplit('/').next().unwrap_or_default().to_owned(), body);
            }
        }
        Ok(bodies)
    }

    fn checked(&self, body: Option<&String>, hash: Digest) -> Result<Node> {
        let body = body.filter(|body| Digest::of(&[body.as_bytes()]) == hash);
        body.and_then(|body| serde_json::from_str(body).ok()).ok_or_else(|| altered(&self.chain))
    }

    fn id(&self, path: &str) -> String {
        format!("{}/{path}", self.chain)
    }
}

pub fn is_same(one: Option<&Arc<RawValue>>, other: Option<&Arc<RawValue>>) -> bool {
    one.map(|json| json.get()) == other.map(|json| json.get())
}

fn path_of(key: &str) -> String {
    Digest::of(&[key.as_bytes()]).to_string()
}

fn is_full(entries: &BTreeMap<String, Arc<RawValue>>) -> bool {
    let bytes: usize = entries.iter().map(|(key, value)| key.len() + value.get().len()).sum();
    entries.len() > 1 && bytes > LEAF_BYTES
}
