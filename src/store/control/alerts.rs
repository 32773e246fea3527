//! The alerts that have been raised. A row stays after its delivery, so that the same alert is not raised again.

use crate::domain::value::ids::GroupName;
use crate::store::projection::reader::lists_any;
use std::collections::BTreeMap;

use serde::Serialize;

use super::outbox::{Channel, Message, messages_to};
use crate::domain::projection::alert::{Alert, Burst, NAMED, Topic};
use crate::domain::value::error::Result;
use crate::domain::value::ids::Tenant;
use crate::domain::value::text::visible;
use crate::domain::value::time::{Span, Time};
use crate::store::Database;
use crate::store::db::sql::{Row, Value, among, sql, text};

const REMEMBERED_FOR: Span = Span::hours(24 * 7);

// The values of the column `delivered`. A query spells the first out, or SQLite would not use its partial index.
const WAITING: i64 = 0;
const ARRIVED: i64 = 1;
const REFUSED: i64 = 2;
/// A request for consent is gone once it is due, so it counts as overdue a little before.
const BEFORE_EXPIRY: Span = Span::minutes(15);
const COLUMNS: &str = "INSERT INTO alerts (sink, topic, name, tenant, case_id, words, raised_at)";

#[derive(Serialize)]
pub struct SinkStatus {
    pub waiting: usize,
    pub delivered: usize,
    /// Those that the sink has refused for good.
    pub refused: usize,
    /// Why the last try failed.
    pub trouble: Option<String>,
}

impl Database {
    pub async fn raise(&self, sink: &str, alert: &Alert, now: Time) -> Result<()> {
        let Alert { topic, key, tenant, case, text: words } = alert;
        let [tenant, case] = [tenant.as_ref().map(text), case.map(text)].map(|it| it.unwrap_or(text("")));
        let known = sql(
            "SELECT sink FROM alerts WHERE sink = ? AND topic = ? AND name = ?",
            [text(sink), text(topic), text(key)],
        );
        if known.first(&self.readers, |_| Ok(())).await?.is_none() {
            let row = [text(sink), text(topic), text(key), tenant, case, text(visible(words)), now.into()];
            sql(COLUMNS, []).and("VALUES", []).list(row).and("ON CONFLICT DO NOTHING", []).run(&self.writers).await?;
        }
        Ok(())
    }

    /// One alert for each open case that has come to `topic` between `since` and `now`. No tenants, or no groups, means any.
    pub async fn raise_cases(
        &self,
        sink: &str,
        topic: Topic,
        (tenants, groups): (&[Tenant], &[GroupName]),
        (since, now): (Time, Time),
    ) -> Result<()> {
        let asks_consent = "kind IN ('confirmation', 'batch', 'elevation', 'mode_change')";
        let (moment, test, values): (_, _, Vec<Value>) = match topic {
            Topic::New => ("opened_at", "changed_at >= ? AND parked = 0".into(), vec![since.into()]),
            Topic::Escalated => ("version", "changed_at >= ? AND escalated = 1".into(), vec![since.into()]),
            Topic::Overdue => (
                "opened_at",
                format!("due_at >= ? AND due_at <= ? AND (due_at <= ? OR {asks_consent})"),
                vec![since.into(), (now + BEFORE_EXPIRY).into(), now.into()],
            ),
            _ => return Ok(()),
        };
        let row = format!("CAST(? AS TEXT), CAST(? AS TEXT), id || ' ' || CAST({moment} AS TEXT), tenant, id");
        let query = sql(&format!("{COLUMNS} SELECT {row},"), [text(sink), text(topic)])
            .and("title || ' · ' || summary, CAST(? AS BIGINT) FROM cases WHERE open = 1 AND", [now.into()]);
        let mut query = among(query.and(&test, values), "tenant", tenants);
        if !groups.is_empty() {
            query = query.and("AND", []).then(lists_any("asked_groups", groups));
        }
        query.and("ON CONFLICT DO NOTHING", []).run(&self.writers).await.map(drop)
    }

    /// Queues a message for `sink` once its oldest alert has waited for `gather`. While one message is undelivered,
    /// later alerts gather behind it.
    pub async fn queue_alerts(&self, sink: &str, gather: Span, new_id: &str, now: Time) -> Result<()> {
        let query =
            "SELECT sink FROM alerts WHERE delivered = 0 AND sink = ? AND message = '' AND raised_at <= ? LIMIT 1";
        let is_due = sql(query, [text(sink), (now - gather).into()]).first(&self.readers, |_| Ok(())).await?.is_some();
        if !is_due || messages_to("id", Channel::Alerts, sink).first(&self.readers, |_| Ok(())).await?.is_some() {
            return Ok(());
        }
        let row = [text(new_id), text(Channel::Alerts), text(sink), text(""), now.into(), now.into()];
        let insert = sql("INSERT INTO outbox (id, channel, recipient, run, queued_at, due_at) VALUES", []);
        insert.list(row).run(&self.writers).await.map(drop)
    }

    /// The alerts of `message`, and when the first was raised. They are fixed at its first try. `None` if another message
    /// has taken them.
    pub async fn burst(&self, message: &Message) -> Result<Option<(Burst, Time)>> {
        let own = [text(&message.recipient), text(&message.id)];
        sql("UPDATE alerts SET message = ? WHERE delivered = 0 AND message = ''", [text(&message.id)])
            .and("AND sink = ?", [text(&message.recipient)])
            .and("AND NOT EXISTS (SELECT 1 FROM alerts a WHERE a.sink = ? AND a.message = ?)", own.clone())
            .run(&self.writers)
            .await?;
        let read = |row: &Row| {
            let alert = Alert::new(row.parsed("topic")?, "", row.text("words")?);
            let alert = Alert { tenant: row.parsed("tenant").ok(), case: row.parsed("case_id").ok(), ..alert };
            Ok((alert, row.time("raised_at")?))
        };
        let query = "SELECT * FROM alerts WHERE delivered = 0 AND sink = ? AND message = ? ORDER BY raised_at, name";
        let (mut alerts, times): (Vec<Alert>, Vec<Time>) =
            sql(query, own).all(&self.readers, read).await?.into_iter().unzip();
        let mut counts = BTreeMap::new();
        for alert in &alerts {
            *counts.entry(alert.topic).or_default() += 1;
        }
        alerts.sort_by_key(|alert| alert.topic);
        alerts.truncate(NAMED);
        Ok(times.first().map(|first| (Burst { counts, alerts }, *first)))
    }

    pub async fn finish_alerts(&self, message: &Message, has_arrived: bool, now: Time) -> Result<()> {
        let update = "UPDATE alerts SET delivered = ? WHERE delivered = 0 AND sink = ? AND message = ?";
        let end = if has_arrived { ARRIVED } else { REFUSED };
        sql(update, [end.into(), text(&message.recipient), text(&message.id)]).run(&self.writers).await?;
        let old = sql("DELETE FROM alerts WHERE delivered > 0 AND raised_at < ?", [(now - REMEMBERED_FOR).into()]);
        // A message that lost its alerts would take new ones under its old id.
        old.and("AND message NOT IN (SELECT id FROM outbox)", []).run(&self.writers).await.map(drop)
    }

    pub async fn sink_status(&self, sink: &str) -> Result<SinkStatus> {
        let query = "SELECT delivered, COUNT(*) AS total FROM alerts WHERE sink = ? GROUP BY delivered";
        let counts =
            sql(query, [text(sink)]).all(&self.readers, |row| Ok((row.int("delivered")?, row.count("total")?))).await?;
        let [waiting, delivered, refused] = [WAITING, ARRIVED, REFUSED]
            .map(|end| counts.iter().find(|(of, _)| *of == end).map_or(0, |(_, total)| *total));
        let troubled = messages_to("trouble", Channel::Alerts, sink).and("AND trouble <> ''", []);
        let trouble = troubled.first(&self.readers, |row| row.text("trouble")).await?;
        Ok(SinkStatus { waiting, delivered, refused, trouble })
    }
}
