//! On PostgreSQL, the workers that share a chain take turns at it.
//!
//! A turn is an advisory lock, and safety does not rest on it. It only makes sure that the head which a group is prepared
//! for is still the head when the group's one statement arrives. So the chain is held for one round trip, where a
//! transaction would hold it for three.

use super::head::Head;
use crate::domain::log::chain::Chain;
use crate::domain::value::error::Result;
use crate::store::control::index::{KnownNodes, Layers};
use crate::store::db::pool::Transaction;
use crate::store::db::sql::{Row, Sql, sql, text};

#[derive(Clone, Copy)]
pub struct Turn {
    lock_key: i64,
}

/// Also gives the chain's head, and adds its newer layers to the `known`. Fails if the turn does not come within a second.
pub async fn take(db: &mut Transaction, chain: &Chain, known: &KnownNodes) -> Result<Option<(Turn, Head)>> {
    let layers = known.layers_of(chain);
    let [first, last] = Layers::unknown_ids(layers.as_ref(), chain);
    let read = |row: &Row| {
        let rows = Vec::from_iter(row.str("layers")?.lines());
        layers.iter().for_each(|layers| layers.push_rows(&rows));
        Ok((Turn { lock_key: row.int("lock_key")? }, Head::from_row(row)?))
    };
    db.unlock_when_dropped(true);
    sql("SELECT (head).*, layers, lock_key FROM take_chain_turn(?, ?, ?)", [text(chain), first, last])
        .first(db, read)
        .await
}

/// A test that always holds, for the statement that writes a group. It swaps the turn's lock for one that ends with the
/// statement's transaction, and takes the new one first so that nobody gets in between.
pub fn ending_with_commit(turn: Option<Turn>) -> Sql {
    let key = turn.map_or(0, |turn| turn.lock_key);
    let hand_over = "pg_try_advisory_xact_lock(?) AND pg_advisory_unlock(?)";
    sql(
        &format!("(SELECT CASE WHEN ? = 1 THEN {hand_over} ELSE true END)"),
        [turn.is_some().into(), key.into(), key.into()],
    )
}
