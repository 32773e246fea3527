//! Moves a SQLite store into an empty PostgreSQL one.

use super::pool::Transaction;
use super::sql::{CHUNK, Db, Row, Value, sql};
use crate::domain::value::error::{Kind, Result};
use crate::store::Database;
use crate::store::db::pool::NewRows;

/// What only says who is there now.
const LEFT_BEHIND: [&str; 3] = ["indoubt_schema", "workers", "presence"];
/// With both copies in use, an approved write could be sent from each.
const RETIRE: &str = "CREATE TRIGGER events_moved BEFORE INSERT ON events \
    BEGIN SELECT RAISE(ABORT, 'it has been copied to PostgreSQL, and takes no more events'); END";

/// Whether `store copy` has moved this SQLite store to PostgreSQL.
pub(super) async fn was_moved(db: impl Db) -> Result<bool> {
    let trigger = sql("SELECT name FROM sqlite_master WHERE name = 'events_moved'", []);
    Ok(trigger.first(db, |_| Ok(())).await?.is_some())
}

impl Database {
    /// Copies every row as of one moment. From then on this store can only be read. Returns how many rows there were.
    pub async fn move_to(&self, target: &Database, progress: &(dyn Fn(&str) + Sync)) -> Result<usize> {
        let mut from = self.writers.write().await?;
        let mut to = target.writers.write_at_length().await?;
        if was_moved(&mut from).await? {
            return Err(Kind::Conflict.because(format!("{} has been copied before, and is out of date", self.location)));
        }
        if sql("SELECT chain FROM chains LIMIT 1", []).first(&mut to, |_| Ok(())).await?.is_some() {
            return Err(Kind::Conflict
                .because(format!("{} already holds a record, and was left as it is", target.location))
                .hint("Name an empty database or schema."));
        }
        let tables =
            sql("SELECT name FROM sqlite_master WHERE type = 'table'", []).all(&mut from, |row| row.text("name"));
        let mut rows = 0;
        for table in tables.await?.iter().filter(|it| !LEFT_BEHIND.contains(&it.as_str()) && !it.starts_with("sqlite_"))
        {
            progress(table);
            rows += copy(table, &mut from, &mut to).await?;
        }
        from.script(RETIRE).await?;
        to.commit().await?;
        from.commit().await?;
        Ok(rows)
    }
}

async fn copy(table: &str, from: &mut Transaction, to: &mut Transaction) -> Result<usize> {
    let columns = sql("SELECT name, type FROM pragma_table_info(?)", [super::sql::text(table)]);
    let columns = columns.all(&mut *from, |row| Ok((row.text("name")?, row.text("type")? == "TEXT"))).await?;
    let names = Vec::from_iter(columns.iter().map(|(name, _)| name.as_str())).join(", ");
    let read = |row: &Row| {
        let value = |(name, is_text): &(String, bool)| {
            if *is_text { row.text(name).map(Value::Text) } else { row.int(name).map(Value::Int) }
        };
        Ok((row.int("place_of_row")?, columns.iter().map(value).collect::<Result<Vec<_>>>()?))
    };
    let mut after = i64::MIN;
    let mut copied = 0;
    loop {
        let query =
            format!("SELECT rowid AS place_of_row, {names} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?");
        // A payload can have 16 MiB.
        let at_once = if table == "payloads" { 16 } else { CHUNK };
        let page = sql(&query, [after.into(), at_once.into()]).all(&mut *from, read).await?;
        let Some((last, _)) = page.last() else { return Ok(copied) };
        after = *last;
        copied += page.len();
        let rows = page.into_iter().map(|(_, row)| row).collect();
        to.insert(vec![NewRows { into: format!("{table} ({names})"), rows, then: String::new() }]).await?;
    }
}
