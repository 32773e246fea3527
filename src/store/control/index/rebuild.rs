//! Makes a chain's index again from its events.

use super::Index;
use super::tree::Tree;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Event, EventKind};
use crate::domain::state::run::Run;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::store::Database;
use crate::store::control::counts::{Counts, follow_event};
use crate::store::db::pool::Transaction;
use crate::store::log::events::{chain_page, run_events};
use crate::store::log::head::{Head, IndexRoot};
use crate::store::log::row_buffer::Pending;

impl Database {
    /// For a store whose loss an admin has accepted: a chain that was cut by hand leaves its index unsealed.
    pub async fn rebuild_altered_indexes(&self) -> Result<()> {
        for (chain, _) in self.altered_indexes().await? {
            let mut db = self.writers.write_at_length().await?;
            self.rebuild_index(&mut db, &chain).await?;
            db.commit().await?;
        }
        Ok(())
    }

    /// Fails unless the events lead from the chain's start to its head, since one that is left out would be forgotten.
    pub(in crate::store) async fn rebuild_index(&self, db: &mut Transaction, chain: &Chain) -> Result<()> {
        let mut head = Head::lock(db, chain).await?;
        Tree::delete(db, chain).await?;
        let mut index = Index::empty(chain);
        let mut root = IndexRoot::default();
        let mut seq = 0;
        let mut hash = Digest::default();
        while seq < head.seq {
            let page = chain_page(&mut *db, &chain.to_string(), seq).await?;
            if page.is_empty() {
                break;
            }
            for stored in page {
                let linked = stored.hash.filter(|_| stored.previous == Some(hash) && self.is_sound(&stored));
                (seq, hash) = (stored.seq, linked.ok_or_else(|| stored.broken())?);
                self.add_to_index(db, &mut index, &Event::read(stored.body.as_bytes())?).await?;
            }
            let mut pending = Pending::default();
            root = index.merge(db, &mut pending, &mut Default::default()).await?;
            pending.flush(db).await?;
        }
        if (seq, hash) != (head.seq, head.hash) {
            let cause = format!("the events of {chain} do not lead to its head");
            return Err(Kind::Damaged.because(cause).hint("Run `indoubt audit verify`."));
        }
        let mut pending = Pending::default();
        head.save(&mut pending, chain, root, self.require_sealer()?)?;
        pending.flush(db).await
    }

    async fn add_to_index(&self, db: &mut Transaction, index: &mut Index, event: &Event) -> Result<()> {
        follow_event(index, db, &event.entry, event.request_key).await?;
        if let (EventKind::RunProposed { .. }, Some(id)) = (&event.entry.kind, event.entry.run) {
            let run = Run::from_events(id, &run_events(self, &mut *db, id, 0).await?)?;
            Counts::of_whole(&run).apply(index, db, event.seq).await?;
        }
        Ok(())
    }
}
