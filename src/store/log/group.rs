//! Commits a group of changes as one: under its chains' locks, or on PostgreSQL in a single statement.

use std::collections::HashSet;
use std::time::Duration;

use super::change::{Change, Guard};
use super::commit::SendCheck;
use super::committer::{Committer, Done, Prepared};
use super::events::{directory_is_each_of, has_event};
use super::head::Head;
use super::turn::{self, Turn};
use crate::domain::log::chain::Chain;
use crate::domain::value::error::Result;
use crate::store::control::work;
use crate::store::db::pool::{Pool, Transaction};
use crate::store::db::sql::{CHUNK, Sql};

/// How long one event may take to prepare on a busy machine, between two statements.
const WORK_PER_EVENT: Duration = Duration::from_millis(2);

/// A transaction that has locked the chain of a group's first change.
pub struct Begun {
    transaction: Transaction,
    pub head: Head,
}

impl Begun {
    async fn locking(mut transaction: Transaction, chain: &Chain) -> Result<Begun> {
        let head = Head::lock(&mut transaction, chain).await?;
        Ok(Begun { transaction, head })
    }
}

/// A connection in no transaction, and the head that a chain is taken to have.
pub struct Assumed {
    db: Transaction,
    pub head: Head,
    turn: Option<Turn>,
}

impl Assumed {
    /// If it still has its turn, it keeps it, since a commit out of turn spoils that of another process.
    pub async fn lock(self, chain: &Chain) -> Result<Begun> {
        Begun::locking(self.db.begun().await?, chain).await
    }
}

/// What became of [`Committer::commit_at_once`].
pub enum AtOnce {
    Done(Done),
    /// Nothing was written, and the group must go under the lock.
    NotDone(Assumed),
}

fn events_in(changes: &[Change]) -> usize {
    changes.iter().flat_map(Change::all).map(|change| change.entries.len()).sum()
}

/// For PostgreSQL: whether no change needs the rows of another to be written before it is checked.
fn fits_one_statement(changes: &[Change]) -> bool {
    if events_in(changes) > CHUNK || changes.iter().any(|change| change.decision.is_some() || change.counts_rows()) {
        return false;
    }
    let mut earlier = HashSet::new();
    changes.iter().map(Change::subjects).all(|own| {
        let is_apart = !own.iter().any(|subject| earlier.contains(subject));
        earlier.extend(own);
        is_apart
    })
}

/// What the statement that writes a group must find, if that was prepared for `head`.
fn condition_for(head: &Head, changes: &[Change], turn: Option<Turn>) -> Sql {
    let senders = Vec::from_iter(changes.iter().flat_map(Change::must_be_first_in_line));
    let directories = changes.iter().flat_map(|change| &change.guards).filter_map(Guard::directory_head);
    let chain = &changes[0].chain;
    let tests =
        [work::all_are_first_in_line(&senders), directory_is_each_of(directories), turn::ending_with_commit(turn)];
    head.lock_if_unchanged(chain, Sql::joined("AND", tests))
}

impl Committer {
    pub async fn begin(&self, chain: &Chain) -> Result<Begun> {
        Begun::locking(self.pool.write().await?, chain).await
    }

    /// Only on SQLite does a group have other chains than the one that `begun` has locked.
    pub async fn commit_locked(&self, mut begun: Begun, changes: &[Change]) -> Result<Done> {
        if matches!(self.pool, Pool::Postgres(_)) && fits_one_statement(changes) {
            let Begun { mut transaction, head } = begun;
            let mut prepared = self.prepare(&mut transaction, head.clone(), changes, SendCheck::WithTheRows).await?;
            if transaction.insert_if(condition_for(&head, changes, None), prepared.pending.take_tables()).await? {
                transaction.commit().await?;
                return Ok(self.conclude(prepared, changes).await);
            }
            // A send may not go, and only the long way tells which.
            drop(transaction);
            begun = self.begin(&changes[0].chain).await?;
        }
        let Begun { mut transaction, head } = begun;
        transaction.allow(WORK_PER_EVENT * events_in(changes) as u32).await?;
        let mut prepared = self.prepare(&mut transaction, head, changes, SendCheck::First).await?;
        prepared.pending.flush(&mut transaction).await?;
        transaction.commit().await?;
        Ok(self.conclude(prepared, changes).await)
    }

    /// `None` where a commit cannot be one statement.
    pub async fn assume(&self, head: &Head) -> Result<Option<Assumed>> {
        Ok(self.pool.unlocked().await?.map(|db| Assumed { db, head: head.clone(), turn: None }))
    }

    /// The same with the head that the chain has once it is this process's turn. `None` also if that does not come.
    pub async fn take_turn(&self, chain: &Chain) -> Result<Option<Assumed>> {
        let Some(mut db) = self.pool.unlocked().await? else { return Ok(None) };
        let taken = turn::take(&mut db, chain, &self.known_nodes).await.unwrap_or_else(|error| {
            tracing::warn!(%chain, why = error.cause, "turn missed: another worker may have stalled");
            None
        });
        Ok(taken.map(|(turn, head)| Assumed { db, head, turn: Some(turn) }))
    }

    /// Prepares the group without a lock, as if its chain's head were still the assumed one. One statement then locks the
    /// head, checks that, writes and commits. What the checks have read of the chain cannot change unless the head does.
    pub async fn commit_at_once(&self, mut assumed: Assumed, changes: &[Change]) -> Result<AtOnce> {
        let Assumed { db, head, turn } = &mut assumed;
        if !fits_one_statement(changes) {
            return Ok(AtOnce::NotDone(assumed));
        }
        // It fails if the head has moved under a read, and if anything must be deleted.
        let Ok(mut prepared) = self.prepare(db, head.clone(), changes, SendCheck::WithTheRows).await else {
            return Ok(AtOnce::NotDone(assumed));
        };
        let is_written = db.insert_if(condition_for(head, changes, *turn), prepared.pending.take_tables()).await;
        if is_written == Ok(false) {
            return Ok(AtOnce::NotDone(assumed));
        }
        // The turn has ended with the commit, or with the connection.
        db.unlock_when_dropped(false);
        drop(assumed.db);
        Ok(AtOnce::Done(match is_written {
            Ok(_) => self.conclude(prepared, changes).await,
            Err(_) => self.settle_unanswered(&assumed.head, prepared, changes).await?,
        }))
    }

    /// Finds out under the lock whether the statement has written the group, and else writes it. That moves the head,
    /// so a statement that is still on its way writes nothing.
    async fn settle_unanswered(&self, before: &Head, prepared: Prepared, changes: &[Change]) -> Result<Done> {
        let chain = &changes[0].chain;
        let mut begun = self.begin(chain).await?;
        if let Some(after) = prepared.head.as_ref().filter(|after| after.seq > before.seq)
            && has_event(&mut begun.transaction, chain, after.seq, after.hash).await?
        {
            // This commit waits for the standbys, which the statement's own may not have done.
            begun.transaction.commit().await?;
            return Ok(self.conclude(prepared, changes).await);
        }
        self.commit_locked(begun, changes).await
    }
}
