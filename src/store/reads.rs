//! What the caps on guarded reads are held against.

use super::Store;
use super::pool::{Db, Transaction};
use super::sql::{Row, sql, text};
use crate::domain::error::Result;
use crate::domain::event::Reading;
use crate::domain::ids::Name;
use crate::domain::limits::READS_COUNT_FOR;
use crate::domain::time::Time;

/// An agent's use of one read, since its last run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub reads: usize,
    pub rows: usize,
    pub first_at: Time,
}

pub(super) async fn tally(db: impl Db, agent: &Name, read: &str, now: Time) -> Result<Tally> {
    let query = "SELECT COUNT(*) AS made, CAST(COALESCE(SUM(size), 0) AS BIGINT) AS total, COALESCE(MIN(made_at), 0) AS since \
        FROM reads WHERE agent = ? AND name = ? AND made_at > ? \
        AND made_at >= COALESCE((SELECT MAX(created_at) FROM runs WHERE agent = ?), 0)";
    let query = sql(query, [text(agent), text(read), (now.millis() - READS_COUNT_FOR.millis()).into(), text(agent)]);
    let read =
        |row: &Row| Ok(Tally { reads: row.count("made")?, rows: row.count("total")?, first_at: row.time("since")? });
    Ok(query.first(db, read).await?.unwrap_or_default())
}

pub(super) async fn count(db: &mut Transaction, reading: &Reading, at: Time) -> Result<()> {
    let whose = [text(&reading.agent), text(&reading.read)];
    sql("DELETE FROM reads WHERE agent = ? AND name = ?", whose.clone())
        .and("AND made_at <= ?", [(at.millis() - READS_COUNT_FOR.millis()).into()])
        .run(&mut *db)
        .await?;
    let row = whose.into_iter().chain([at.into(), reading.rows.into()]);
    sql("INSERT INTO reads VALUES", []).list(row).run(db).await.map(drop)
}

impl Store {
    pub async fn tally(&self, agent: &Name, read: &str, now: Time) -> Result<Tally> {
        tally(&self.readers, agent, read, now).await
    }
}
