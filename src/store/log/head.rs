//! A chain's head row: its last event, and the sealed root of its index.

use crate::domain::log::chain::{Chain, Sealer};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::store::Time;
use crate::store::db::pool::Transaction;
use crate::store::db::sql::{Row, Sql, or_empty, sql, text};
use crate::store::log::row_buffer::{IfTaken, Pending};
use crate::store::projection::rows::ROWS_VERSION;

/// Where a chain's index begins.
#[derive(Clone, Copy, Default)]
pub struct IndexRoot {
    /// Of the top layer, or of the tree if there is none.
    pub hash: Digest,
    pub layers: usize,
}

#[derive(Clone)]
pub struct Head {
    pub seq: i64,
    pub hash: Digest,
    pub key_id: i64,
    /// When its last event was recorded, unchecked. The end of time if that is not known.
    pub recorded_at: Time,
    /// The index's root and its HMAC, unchecked. A store of the first release has neither.
    index: Option<(IndexRoot, Digest)>,
}

impl Head {
    pub async fn read(db: &mut Transaction, chain: &Chain) -> Result<Option<Head>> {
        sql("SELECT * FROM chains WHERE chain = ?", [text(chain)]).first(db, Head::from_row).await
    }

    /// Writing the row first is what takes the lock, on both databases.
    pub async fn lock(db: &mut Transaction, chain: &Chain) -> Result<Head> {
        let first_head = [text(chain), text(Digest::default()), ROWS_VERSION.into()];
        let lock = sql("INSERT INTO chains VALUES (?, 0, ?, 0, ?, '', '', 0, 0)", first_head)
            .and("ON CONFLICT (chain) DO UPDATE SET seq = chains.seq", [])
            .and("RETURNING seq, hash, key_id, rows_version, index_root, index_mac, index_layers, recorded_at", []);
        let head = lock.first(db, Head::from_row).await?;
        head.ok_or_else(|| Kind::Damaged.because(format!("the head of {chain} cannot be locked")))
    }

    /// For PostgreSQL: a query that locks the chain's row and gives it, if that is still this head and `more` holds.
    pub fn lock_if_unchanged(&self, chain: &Chain, more: Sql) -> Sql {
        let (root, mac) = self.index.unzip();
        sql(
            "SELECT 1 FROM chains WHERE chain = ? AND seq = ? AND hash = ?",
            [text(chain), self.seq.into(), text(self.hash)],
        )
        .and("AND key_id = ? AND rows_version <= ?", [self.key_id.into(), ROWS_VERSION.into()])
        .and("AND index_root = ? AND index_mac = ?", [or_empty(root.map(|root| root.hash)), or_empty(mac)])
        .and("AND index_layers = ? AND", [root.unwrap_or_default().layers.into()])
        .then(more)
        .and("FOR UPDATE OF chains SKIP LOCKED", [])
    }

    /// Stores it, with `root` as the root of the index that its events give.
    pub fn save(&mut self, pending: &mut Pending, chain: &Chain, root: IndexRoot, sealer: &dyn Sealer) -> Result<()> {
        if self.seq == 0 {
            return Ok(());
        }
        let mac = sealer.seal(self.bound_to(chain, root), self.key_id)?;
        self.index = Some((root, mac));
        let row = vec![
            ("chain", text(chain)),
            ("seq", self.seq.into()),
            ("hash", text(self.hash)),
            ("key_id", self.key_id.into()),
            ("rows_version", ROWS_VERSION.into()),
            ("index_root", text(root.hash)),
            ("index_layers", root.layers.into()),
            ("index_mac", text(mac)),
            ("recorded_at", self.recorded_at.into()),
        ];
        pending.add("chains", IfTaken::UpdateBut(&[&["chain", "rows_version"]]), [row]);
        Ok(())
    }

    /// `None` if the root was not sealed with this very head.
    pub fn sealed_root(&self, chain: &Chain, sealer: Option<&dyn Sealer>) -> Option<IndexRoot> {
        let (root, mac) = self.index?;
        let is_sealed =
            |sealer: &dyn Sealer| sealer.is_sealed(chain, self.seq, self.bound_to(chain, root), self.key_id, mac);
        sealer.is_none_or(is_sealed).then_some(root)
    }

    fn bound_to(&self, chain: &Chain, root: IndexRoot) -> Digest {
        let place = format!("indoubt/2/index\0{chain}\0{}\0{}\0", self.seq, root.layers);
        Digest::of(&[place.as_bytes(), self.hash.bytes(), root.hash.bytes()])
    }

    pub(super) fn from_row(row: &Row) -> Result<Head> {
        if row.int("rows_version")? > ROWS_VERSION {
            return Err(Kind::Unavailable
                .because("a newer version of indoubt has upgraded the store")
                .hint("Stop this process, and start that version."));
        }
        let root = row.parsed("index_root").ok().zip(row.count("index_layers").ok());
        let index = root.map(|(hash, layers)| IndexRoot { hash, layers }).zip(row.parsed("index_mac").ok());
        Ok(Head {
            seq: row.int("seq")?,
            hash: row.parsed("hash")?,
            key_id: row.int("key_id")?,
            recorded_at: row.time("recorded_at").unwrap_or(Time::NEVER),
            index,
        })
    }
}
