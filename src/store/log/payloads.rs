//! What lies beside the events, and can leave the store: payloads, and the vault.

use super::change::{Removal, Removed};
use super::row_buffer::{IfTaken, Pending};
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{ERASED, Event};
use crate::domain::types::step::Tier;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, Tenant};
use crate::domain::value::payload::{Commitment, Payload, Payloads, Secret};
use crate::domain::value::time::Time;
use crate::store::db::pool::{Pool, Transaction};
use crate::store::db::sql::Sql;
use crate::store::db::sql::{CHUNK, Columns, Row, Value, or_empty, sql, text};
use crate::store::{Database, Location};

/// Where payloads lie that belong to no run.
pub const INSTALLATION_SCOPE: &str = "installation";

pub(super) fn add(pending: &mut Pending, run: Option<RunId>, payloads: &Payloads) {
    let scope = run.map_or(text(INSTALLATION_SCOPE), text);
    let secret = |it: &Secret| {
        let place = [("run", scope.clone()), ("mask", text(&it.mask)), ("step", or_empty(it.step))];
        let value =
            [("key_id", it.key_id.into()), ("sealed", text(&it.sealed)), ("search_hash", text(&it.search_hash))];
        [place, value].concat()
    };
    pending.add("payloads", IfTaken::Skip, payloads.iter().map(|(name, payload)| row(scope.clone(), name, payload)));
    pending.add("vault", IfTaken::Skip, payloads.secrets.iter().map(secret));
}

/// The free text of an event outside a run has the event's chain as its scope.
pub(super) fn add_texts(pending: &mut Pending, event: &Event, texts: &Payload) {
    let scope = event.entry.run.map_or(text(&event.chain), text);
    pending.add("payloads", IfTaken::Skip, [row(scope, texts.commitment(), texts)]);
}

fn row(scope: Value, name: Commitment, payload: &Payload) -> Columns {
    vec![("scope", scope), ("commitment", text(name.0)), ("salt", text(payload.salt)), ("body", text(&payload.json))]
}

pub(super) async fn remove(db: &mut Transaction, run: RunId, removal: &Removal) -> Result<()> {
    let all = sql("DELETE FROM payloads WHERE scope = ?", [text(run)]);
    if !matches!(removal.payloads, Removed::None) {
        // The change adds those again that do not come from what is removed.
        sql("DELETE FROM words WHERE run = ?", [text(run)]).run(&mut *db).await?;
    }
    match removal.payloads {
        Removed::None => {}
        Removed::AllButTexts => {
            let texts = "SELECT texts FROM events WHERE run = ? AND n > 0 \
                UNION ALL SELECT texts FROM events WHERE run = ? AND n = 0";
            all.and(&format!("AND commitment NOT IN ({texts})"), [text(run), text(run)]).run(&mut *db).await?;
        }
        Removed::All => {
            all.run(&mut *db).await?;
            // These rows are never updated. The change adds them again, without their text.
            sql("DELETE FROM signals WHERE run = ?", [text(run)]).run(&mut *db).await?;
        }
    }
    for values in removal.values.chunks(CHUNK) {
        let rows = values.iter().map(|it| vec![text(&it.mask), or_empty(it.step)]);
        let delete = sql("DELETE FROM vault WHERE run = ? AND (mask, step) IN (VALUES", [text(run)]).rows(rows);
        delete.and(")", []).run(&mut *db).await?;
    }
    Ok(())
}

/// For SQLite. False if a long read kept it from that.
pub async fn empty_log(writers: &Pool) -> Result<bool> {
    let busy = sql("PRAGMA wal_checkpoint(TRUNCATE)", []).first(writers, |row| row.int("busy")).await?;
    Ok(busy == Some(0))
}

pub fn secret(row: &Row) -> Result<Secret> {
    let step = row.parsed("step").ok();
    let mask = row.text("mask")?;
    // An old copy of the store, from which values are erased too, may lack the column.
    let search_hash = row.text("search_hash").unwrap_or_default();
    Ok(Secret { step, mask, key_id: row.int("key_id")?, sealed: row.text("sealed")?, search_hash })
}

fn payload(row: &Row) -> Result<Option<Payload>> {
    let json = row.text("body")?;
    Ok(row.parsed("salt").ok().map(|salt| Payload { salt, json }))
}

/// Those of `wanted` that the store has, each in the scope of its run.
pub async fn load_of_runs(db: &mut Transaction, wanted: &[(RunId, Commitment)]) -> Result<Payloads> {
    let mut found = Payloads::default();
    for wanted in wanted.chunks(CHUNK) {
        found.extend(select_of_runs(wanted).all(&mut *db, payload).await?.into_iter().flatten());
    }
    Ok(found)
}

fn select_of_runs(wanted: &[(RunId, Commitment)]) -> Sql {
    sql("SELECT p.salt, p.body FROM (VALUES", [])
        .rows(wanted.iter().map(|(run, name)| vec![text(run), text(name.0)]))
        .and(") k CROSS JOIN payloads p WHERE p.scope = k.column1 AND p.commitment = k.column2", [])
}

impl Database {
    /// Adds those of `wanted` that the store has to `payloads`. One that was altered counts as missing.
    pub async fn load(&self, scope: impl ToString, wanted: Vec<Commitment>, payloads: &mut Payloads) -> Result<()> {
        let scope = scope.to_string();
        let missing: Vec<Commitment> = wanted.into_iter().filter(|name| !payloads.contains(*name)).collect();
        for chunk in missing.chunks(CHUNK) {
            let query = sql("SELECT salt, body FROM payloads WHERE scope = ? AND commitment IN", [text(&scope)])
                .list(chunk.iter().map(|name| text(name.0)));
            payloads.extend(query.all(&self.readers, payload).await?.into_iter().flatten());
        }
        Ok(())
    }

    /// The same for payloads of many runs.
    pub async fn load_of_runs(&self, wanted: &[(RunId, Commitment)]) -> Result<Payloads> {
        let mut found = Payloads::default();
        for wanted in wanted.chunks(CHUNK) {
            found.extend(select_of_runs(wanted).all(&self.readers, payload).await?.into_iter().flatten());
        }
        Ok(found)
    }

    /// One of `runs` that lacks the free text of an event which is about it but does not change it.
    pub async fn run_with_lost_text(&self, runs: &[RunId]) -> Result<Option<RunId>> {
        for chunk in runs.chunks(CHUNK) {
            let stored = "SELECT 1 FROM payloads WHERE scope = events.run AND commitment = events.texts";
            let query = sql("SELECT run FROM events WHERE n = 0 AND texts <> '' AND run IN", [])
                .list(chunk.iter().map(text))
                .and(&format!("AND NOT EXISTS ({stored}) LIMIT 1"), []);
            if let Some(run) = query.first(&self.readers, |row| row.parsed("run")).await? {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// The next page of payloads after the one named `after`, by scope and commitment as stored.
    pub async fn payload_page(&self, after: &(String, String)) -> Result<Vec<((String, String), Option<Commitment>)>> {
        let query = sql("SELECT * FROM payloads WHERE (scope, commitment) > (?, ?)", [text(&after.0), text(&after.1)])
            .and("ORDER BY scope, commitment LIMIT 200", []);
        let read = |row: &Row| {
            let json = row.text("body")?;
            let actual = row.parsed("salt").ok().map(|salt| Payload { salt, json }.commitment());
            Ok(((row.text("scope")?, row.text("commitment")?), actual))
        };
        query.all(&self.readers, read).await
    }

    pub async fn secrets(&self, run: RunId, masks: &[&str]) -> Result<Vec<Secret>> {
        let mut found = Vec::new();
        for masks in masks.chunks(CHUNK) {
            let query = sql("SELECT * FROM vault WHERE run = ? AND mask IN", [text(run)]).list(masks.iter().map(text));
            found.extend(query.all(&self.readers, secret).await?);
        }
        Ok(found)
    }

    pub async fn all_secrets(&self, run: RunId) -> Result<Vec<Secret>> {
        sql("SELECT * FROM vault WHERE run = ? ORDER BY mask", [text(run)]).all(&self.readers, secret).await
    }

    pub async fn secrets_of(&self, runs: &[RunId]) -> Result<Vec<(RunId, Secret)>> {
        let mut found = Vec::new();
        for runs in runs.chunks(CHUNK) {
            let query = sql("SELECT * FROM vault WHERE run IN", []).list(runs.iter().map(text));
            found.extend(query.all(&self.readers, |row| Ok((row.parsed("run")?, secret(row)?))).await?);
        }
        Ok(found)
    }

    /// For each of `hashes` that a value in the vault has among the runs of `tenant`, one such value.
    pub async fn secrets_by_hash(&self, hashes: &[String], tenant: &Tenant) -> Result<Vec<(RunId, Secret)>> {
        let mut found = Vec::new();
        for hash in self.known_search_hashes(hashes, std::slice::from_ref(tenant)).await? {
            let from =
                "SELECT v.* FROM vault v CROSS JOIN runs r WHERE r.id = v.run AND v.search_hash = ? AND r.tenant = ?";
            let query = sql(from, [text(hash), text(tenant)]).and("LIMIT 1", []);
            found.extend(query.first(&self.readers, |row| Ok((row.parsed("run")?, secret(row)?))).await?);
        }
        Ok(found)
    }

    /// Erases what alerts and refused decisions quote of `runs`. Neither follows from events.
    pub async fn erase_quotes_of(&self, runs: &[RunId]) -> Result<()> {
        for runs in runs.chunks(CHUNK) {
            let alerts =
                sql("UPDATE alerts SET words = ? WHERE case_id IN (SELECT id FROM cases WHERE run IN", [text(ERASED)]);
            alerts.list(runs.iter().map(text)).and(")", []).run(&self.writers).await?;
            let refusals = sql("UPDATE decisions SET answer = ? WHERE state = 'refused' AND run IN", [text(ERASED)]);
            refusals.list(runs.iter().map(text)).run(&self.writers).await?;
        }
        Ok(())
    }

    /// Erases the free text of a chain's events that belong to no run, up to a time. Returns whether there was any.
    pub async fn erase_texts_outside_runs(&self, chain: &Chain, until: Time) -> Result<bool> {
        let old = "SELECT texts FROM events WHERE run = '' AND n = 0 AND chain = ? AND recorded_at <= ?";
        let delete = format!("DELETE FROM payloads WHERE scope = ? AND commitment IN ({old})");
        Ok(sql(&delete, [text(chain), text(chain), until.into()]).run(&self.writers).await? > 0)
    }

    /// The runs of `tier` that ended by `time` and still have their payloads, from `after` on, the oldest first.
    pub async fn kept_runs(&self, tier: Tier, time: Time, after: Option<(Time, RunId)>) -> Result<Vec<(Time, RunId)>> {
        let query = sql(
            "SELECT id, updated_at FROM runs WHERE kept <> '' AND kept = ? AND updated_at <= ?",
            [text(tier), time.into()],
        );
        let query = after
            .into_iter()
            .fold(query, |query, (at, id)| query.and("AND (updated_at, id) > (?, ?)", [at.into(), text(id)]));
        let read = |row: &Row| Ok((row.time("updated_at")?, row.parsed("id")?));
        query.and("ORDER BY updated_at, id LIMIT 200", []).all(&self.readers, read).await
    }

    /// Empties SQLite's log, which still holds what has just been deleted. False if a long read kept it from that.
    pub async fn forget_deleted(&self) -> Result<bool> {
        let Location::Sqlite(_) = self.location else { return Ok(true) };
        empty_log(&self.writers).await
    }
}
