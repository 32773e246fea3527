//! The writer's use of the head notes: a check before each commit, and a new note after it.

use super::change::Change;
use super::events::{event_at, has_event};
use super::head::Head;
use super::head_notes::{HeadNote, HeadNotes, Replaced};
use crate::domain::log::chain::{Chain, Sealer};
use crate::domain::log::event::EventKind;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::store::control::index::Layers;
use crate::store::db::pool::{Pool, Transaction};
use crate::store::db::sql::Db;

/// A chain's note, which the store was found to hold while that chain was locked.
pub struct Checked {
    note: Option<HeadNote>,
    head: Digest,
    layers: Layers,
}

impl Checked {
    /// Whether the chain is known, without a query, to have had this head.
    fn has_had(&self, note: &HeadNote) -> bool {
        note.hash == self.head || self.layers.came_after(note.hash)
    }
}

impl Change {
    /// Whether a write leaves once this is committed.
    pub(super) fn sends(&self) -> bool {
        self.all().flat_map(Change::entries).any(|entry| matches!(entry.kind, EventKind::StepSending { .. }))
    }

    /// Whether it says of a step that it never happened, which a store that has been rolled back cannot know.
    pub(super) fn writes_off_a_step(&self) -> bool {
        let ends =
            |what: &EventKind| matches!(what, EventKind::StepMoved { state, .. } if state.ended_without_effect());
        self.all().flat_map(Change::entries).any(|entry| ends(&entry.kind))
    }
}

impl HeadNotes {
    /// Fails if the store, whose head of `chain` is `head`, lacks the noted one.
    pub(super) async fn check(
        &self,
        db: &mut Transaction,
        chain: &Chain,
        head: &Head,
        layers: Layers,
        sealer: &dyn Sealer,
    ) -> Result<Checked> {
        self.require_writable(chain)?;
        let checked = Checked { note: self.of(chain)?, head: head.hash, layers };
        if let Some(note) = checked.note.as_ref().filter(|note| !checked.has_had(note)) {
            // A row that holds the noted hash proves nothing. The chain must really go on from it.
            let next = event_at(db, chain, note.seq + 1).await?;
            let follows = next.is_some_and(|next| next.previous == Some(note.hash) && next.is_sealed_by(sealer, chain));
            if note.seq >= head.seq || !follows {
                return Err(went_back(chain));
            }
        }
        Ok(checked)
    }

    /// Notes `own`, a head that has just been committed. Fails if the store has been rolled back meanwhile.
    pub(super) async fn advance(&self, pool: &Pool, checked: Checked, own: &HeadNote) -> Result<()> {
        let mut expected = checked.note.clone();
        let mut is_own_lost = false;
        while let Replaced::Overtaken(found) = self.replace(&own.chain, expected.as_ref(), Some(own))? {
            if let Some(other) = found.as_ref().filter(|other| !checked.has_had(other)) {
                // A note that shows a loss is never written over.
                if !is_in_store(pool, other).await? {
                    return Err(went_back(&own.chain));
                }
                is_own_lost = !is_in_store(pool, own).await?;
                if other.seq >= own.seq && !is_own_lost {
                    return Ok(());
                }
            }
            expected = found;
        }
        if is_own_lost { Err(went_back(&own.chain)) } else { Ok(()) }
    }
}

async fn is_in_store(db: impl Db, note: &HeadNote) -> Result<bool> {
    has_event(db, &note.chain, note.seq, note.hash).await
}

fn went_back(chain: &Chain) -> Error {
    Kind::Held
        .because(format!("the store has lost events of {chain}"))
        .hint("Nothing is sent or decided until an admin runs `indoubt audit release`.")
}
