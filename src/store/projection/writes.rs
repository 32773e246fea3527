//! Lists and sums of writes.

use crate::domain::types::batch::findings::GOING_OR_GONE;
use crate::domain::value::time::Time;
use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::list_filter::ListFilter;
use super::write_rows::read_write;
use super::write_tests::{index_for_exact, indexes_for};
use crate::domain::projection::write_row::{WriteGroup, WriteGrouping, WriteOrder, WriteRow};
use crate::domain::types::repair::WriteRef;
use crate::domain::types::step::StepState;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{StepId, Tenant};
use crate::domain::value::money::{Amount, totals};
use crate::store::Database;
use crate::store::db::sql::{CHUNK, Row, Sql, among, sql, text};

/// An index that gives up to this many writes is read whole and sorted. Where each gives more, matches are common, and
/// going through the writes in their order soon finds enough.
const FEW: usize = 20_000;
/// Sums are taken in two parts, since a database's own would overflow.
const SUM_BASE: i64 = 1 << 32;

/// The count and the sum of the writes that are alike in all else here.
struct Tally {
    key: String,
    state: StepState,
    is_undo: bool,
    writes: usize,
    sum: Option<Amount>,
}

impl Database {
    pub async fn writes(&self, filter: &ListFilter, order: WriteOrder, limit: usize) -> Result<Vec<WriteRow>> {
        let order = match order {
            WriteOrder::Newest => "w.at DESC, w.id DESC",
            WriteOrder::Oldest => "w.at, w.id",
            WriteOrder::Largest => "w.worth DESC, w.at DESC, w.id DESC",
        };
        let query = self.select_writes(filter, "w.*").await?.and(&format!("ORDER BY {order} LIMIT ?"), [limit.into()]);
        self.with_corrections(query.all(&self.readers, read_write).await?).await
    }

    pub async fn write(&self, id: StepId, tenants: &[Tenant]) -> Result<Option<WriteRow>> {
        let query = among(sql("SELECT * FROM writes WHERE id = ?", [text(id)]), "tenant", tenants);
        Ok(self.with_corrections(query.all(&self.readers, read_write).await?).await?.pop())
    }

    /// The latest writes of an action that have gone since a time, or may have, or are about to.
    pub async fn latest_writes(
        &self,
        tenant: &Tenant,
        action: &str,
        since: Time,
        most: usize,
    ) -> Result<Vec<WriteRow>> {
        let query = sql(
            "SELECT * FROM writes WHERE action = ? AND at >= ? AND tenant = ?",
            [text(action), since.into(), text(tenant)],
        )
        .and("AND undoes = '' AND state IN", [])
        .list(GOING_OR_GONE.map(text))
        .and("ORDER BY at DESC LIMIT ?", [most.into()]);
        query.all(&self.readers, read_write).await
    }

    /// It counts no further than `most`.
    pub async fn count_writes(&self, filter: &ListFilter, most: usize) -> Result<usize> {
        self.count_up_to(self.select_writes(filter, "w.id").await?, most).await
    }

    /// The largest first. Without a grouping, all are one group.
    pub async fn write_groups(&self, filter: &ListFilter, by: Option<WriteGrouping>) -> Result<Vec<WriteGroup>> {
        let key = match by {
            None => "''".into(),
            Some(WriteGrouping::Customer) => "CASE WHEN w.behalf <> '' THEN w.behalf ELSE w.target END".into(),
            Some(by) => format!("w.{by}"),
        };
        let columns = format!(
            "{key} AS name, w.state, w.currency, CASE WHEN w.undoes = '' THEN 'write' ELSE 'undo' END AS role, \
             COUNT(*) AS total, MAX(w.amount) AS largest, \
             CAST(SUM(w.amount / {SUM_BASE}) AS BIGINT) AS high, CAST(SUM(w.amount % {SUM_BASE}) AS BIGINT) AS low"
        );
        let query = self.select_writes(filter, &columns).await?.and("GROUP BY 1, 2, 3, 4", []);
        let mut by_key = IndexMap::<String, Vec<Tally>>::new();
        for tally in query.all(&self.readers, Tally::read).await? {
            by_key.entry(tally.key.clone()).or_default().push(tally);
        }
        let mut groups = Vec::from_iter(by_key.into_iter().map(|(key, tallies)| group(key, &tallies)));
        groups.sort_by(|a, b| b.writes.cmp(&a.writes).then_with(|| a.key.cmp(&b.key)));
        Ok(groups)
    }

    /// Those of `hashes` that a value in the vault has, among the runs of `tenants`.
    pub async fn known_search_hashes(&self, hashes: &[String], tenants: &[Tenant]) -> Result<HashSet<String>> {
        let mut known = HashSet::new();
        for hashes in hashes.chunks(CHUNK) {
            let from = "SELECT DISTINCT v.search_hash FROM vault v CROSS JOIN runs r WHERE r.id = v.run";
            let query =
                among(sql(from, []), "r.tenant", tenants).and("AND v.search_hash IN", []).list(hashes.iter().map(text));
            known.extend(query.all(&self.readers, |row| row.text("search_hash")).await?);
        }
        Ok(known)
    }

    /// Whether retention has removed the parameters of any write of `tenants`.
    pub async fn has_removed_writes(&self, tenants: &[Tenant]) -> Result<bool> {
        // Retention begins with the oldest, so they are enough to look at.
        let oldest = among(sql("SELECT kept FROM writes WHERE 1 = 1", []), "tenant", tenants);
        let query = oldest
            .and("ORDER BY at LIMIT ?", [FEW.into()])
            .after("SELECT kept FROM (")
            .and(") o WHERE kept = 0 LIMIT 1", []);
        Ok(query.first(&self.readers, |_| Ok(())).await?.is_some())
    }

    /// The writes that have one of `fingerprints`, or had it before an edit, and have not come to nothing.
    pub async fn writes_with_fingerprints(&self, fingerprints: &[Digest]) -> Result<Vec<WriteRef>> {
        let mut found = Vec::new();
        for fingerprints in fingerprints.chunks(CHUNK) {
            let having = |test: &str| {
                sql("SELECT run, id FROM steps WHERE role = 'write'", [])
                    .and("AND state NOT IN ('failed', 'rejected', 'expired', 'cancelled') AND", [])
                    .and(test, [])
                    .list(fingerprints.iter().map(text))
            };
            let query = Sql::joined(
                "UNION",
                ["fingerprint IN", "first_fingerprint <> '' AND first_fingerprint IN"].map(having),
            );
            let read = |row: &Row| Ok(WriteRef { run: row.parsed("run")?, step: row.parsed("id")? });
            found.extend(query.all(&self.readers, read).await?);
        }
        Ok(found)
    }

    /// Selects `what` of the writes `w` that meet `filter`, by the index that gives the fewest.
    async fn select_writes(&self, filter: &ListFilter, what: &str) -> Result<Sql> {
        let mut best = None;
        let mut fewest = FEW;
        for (_, test) in filter.typed.0.iter().filter(|(wanted, _)| *wanted) {
            let complete = indexes_for(test).into_iter().map(|index| (index, true));
            for (index, is_complete) in complete.chain(index_for_exact(test).map(|index| (index, false))) {
                let size = self.count_up_to(index.clone(), fewest).await?;
                if size < fewest && (is_complete || size > 0) {
                    fewest = size;
                    best = Some(index);
                }
            }
        }
        let from = match best {
            // `CROSS JOIN` keeps SQLite from starting at the writes, and the limit from going through all their ids.
            Some(index) => index
                .and("LIMIT ?", [usize::MAX.into()])
                .after("(SELECT DISTINCT step FROM (")
                .and(") i) m CROSS JOIN writes w WHERE w.id = m.step", []),
            None => sql("writes w WHERE 1 = 1", []),
        };
        let query = among(from.after(&format!("SELECT {what} FROM")), "w.tenant", &filter.tenants);
        Ok(filter.narrow(query, |test| filter.write_test(test)))
    }

    async fn count_up_to(&self, query: Sql, most: usize) -> Result<usize> {
        let query = query.and("LIMIT ?", [most.into()]).after("SELECT COUNT(*) AS total FROM (").and(") counted", []);
        Ok(query.first(&self.readers, |row| row.count("total")).await?.unwrap_or_default())
    }

    /// The writes that make up for any of `steps`, and have not come to nothing.
    pub async fn corrections_of(&self, steps: &[StepId]) -> Result<Vec<WriteRow>> {
        let mut found = Vec::new();
        for steps in steps.chunks(CHUNK) {
            let query = sql("SELECT * FROM writes WHERE corrects <> '' AND corrects IN", [])
                .list(steps.iter().map(text))
                .and("AND state NOT IN ('failed', 'rejected', 'expired', 'cancelled') ORDER BY at", []);
            found.extend(query.all(&self.readers, read_write).await?);
        }
        Ok(found)
    }

    async fn with_corrections(&self, mut writes: Vec<WriteRow>) -> Result<Vec<WriteRow>> {
        let mut corrections = HashMap::<_, Vec<StepId>>::new();
        for correction in self.corrections_of(&Vec::from_iter(writes.iter().map(|write| write.id))).await? {
            corrections.entry(correction.corrects).or_default().push(correction.id);
        }
        for write in &mut writes {
            write.corrected_by = corrections.remove(&Some(write.id)).unwrap_or_default();
        }
        Ok(writes)
    }
}

impl Tally {
    fn read(row: &Row) -> Result<Tally> {
        let sum = i128::from(row.int("high")?) * i128::from(SUM_BASE) + i128::from(row.int("low")?);
        // The largest number stands for an amount that is too large to count.
        let minor = i64::try_from(sum).ok().filter(|_| row.int("largest") != Ok(i64::MAX)).unwrap_or(i64::MAX);
        Ok(Tally {
            key: row.text("name")?,
            state: row.parsed("state")?,
            is_undo: row.str("role")? == "undo",
            writes: row.count("total")?,
            sum: row.text_if_any("currency")?.map(|unit| Amount::in_unit(&unit, minor)),
        })
    }
}

fn group(key: String, tallies: &[Tally]) -> WriteGroup {
    let sums = |counts: fn(StepState) -> bool| {
        totals(tallies.iter().filter(|it| !it.is_undo && counts(it.state)).filter_map(|it| it.sum.as_ref()))
    };
    let writes = tallies.iter().map(|tally| tally.writes).sum();
    let undone = sums(|state| state == StepState::Compensated);
    WriteGroup { key, writes, stands: sums(StepState::has_effect), undone, unknown: sums(StepState::is_unknown) }
}
