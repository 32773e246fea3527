//! The alerts that have been raised. A row stays after its delivery, so that the same alert is not raised again.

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
/// A request for consent is gone once it is due, so it counts as overdue a little before.
const BEFORE_EXPIRY: Span = Span::minutes(15);
const COLUMNS: &str = "INSERT INTO alerts (sink, topic, name, tenant, case_id, words, raised_at)";

#[derive(Serialize)]
pub struct SinkStatus {
    pub waiting: usize,
    pub delivered: usize,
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

    /// One alert for each open case that has come to `topic` between `since` and `now`.
    pub async fn raise_cases(
        &self,
        sink: &str,
        topic: Topic,
        tenants: &[Tenant],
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
        among(query.and(&test, values), "tenant", tenants)
            .and("ON CONFLICT DO NOTHING", [])
            .run(&self.writers)
            .await
            .map(drop)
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

    pub async fn mark_alerts_delivered(&self, message: &Message, now: Time) -> Result<()> {
        let update = "UPDATE alerts SET delivered = 1 WHERE delivered = 0 AND sink = ? AND message = ?";
        sql(update, [text(&message.recipient), text(&message.id)]).run(&self.writers).await?;
        let old = sql("DELETE FROM alerts WHERE delivered = 1 AND raised_at < ?", [(now - REMEMBERED_FOR).into()]);
        // A message that lost its alerts would take new ones under its old id.
        old.and("AND message NOT IN (SELECT id FROM outbox)", []).run(&self.writers).await.map(drop)
    }

    pub async fn sink_status(&self, sink: &str) -> Result<SinkStatus> {
        let query =
            "SELECT COUNT(*) AS total, COUNT(CASE WHEN delivered = 0 THEN 1 END) AS waiting FROM alerts WHERE sink = ?";
        let read = |row: &Row| Ok((row.count("total")?, row.count("waiting")?));
        let (total, waiting) = sql(query, [text(sink)]).first(&self.readers, read).await?.unwrap_or_default();
        let troubled = messages_to("trouble", Channel::Alerts, sink).and("AND trouble <> ''", []);
        let trouble = troubled.first(&self.readers, |row| row.text("trouble")).await?;
        Ok(SinkStatus { waiting, delivered: total - waiting, trouble })
    }
}
