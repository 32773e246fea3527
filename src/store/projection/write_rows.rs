//! A write's row, as it is stored and as it is read back.

use super::list_filter::worth;
use crate::domain::projection::write_row::WriteRow;
use crate::domain::value::error::Result;
use crate::domain::value::money::Amount;
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::Time;
use crate::store::db::sql::{Columns, Row, or_empty, shown, text};

pub(super) fn write_columns(write: &WriteRow) -> Columns {
    let optional = |words: &Option<String>| shown(words.as_deref().unwrap_or_default());
    let amount = write.amount.as_ref();
    vec![
        ("id", text(write.id)),
        ("run", text(write.run)),
        ("tenant", text(&write.tenant)),
        ("at", write.at.into()),
        ("sent_at", write.sent_at.unwrap_or_default().into()),
        ("action", text(&write.action)),
        ("system", text(&write.system)),
        ("tier", text(write.tier)),
        ("target", optional(&write.target)),
        ("title", shown(&write.title)),
        ("behalf", optional(&write.on_behalf_of)),
        ("agent", text(&write.agent)),
        ("approvers", text(String::from_iter(write.approved_by.iter().map(|name| format!(" {name} "))))),
        ("policy", or_empty(write.policy)),
        ("allowed_by", text(write.allowed_by())),
        ("currency", or_empty(amount.map(Amount::unit))),
        ("amount", amount.map_or(0, |amount| amount.minor).into()),
        ("worth", amount.map_or(0, |amount| worth(amount.in_units())).into()),
        ("state", text(write.state)),
        ("note", optional(&write.note)),
        ("asserted", write.asserted.into()),
        ("external_id", optional(&write.external_id)),
        ("case_id", or_empty(write.case)),
        ("batch", or_empty(write.batch)),
        ("undo", or_empty(write.undo)),
        ("being_undone", write.being_undone.into()),
        ("kept", write.kept.into()),
        ("undoes", or_empty(write.undoes)),
        ("corrects", or_empty(write.corrects)),
        ("params", text(write.params_payload.0)),
    ]
}

pub(super) fn read_write(row: &Row) -> Result<WriteRow> {
    let minor = row.int("amount")?;
    Ok(WriteRow {
        id: row.parsed("id")?,
        run: row.parsed("run")?,
        action: row.text("action")?,
        target: row.text_if_any("target")?,
        title: row.text("title")?,
        state: row.parsed("state")?,
        sent_at: Some(row.time("sent_at")?).filter(|at| *at != Time::default()),
        agent: row.parsed("agent")?,
        on_behalf_of: row.text_if_any("behalf")?,
        approved_by: row.str("approvers")?.split_whitespace().map(str::parse).collect::<Result<_>>()?,
        policy: row.parsed("policy").ok(),
        tenant: row.parsed("tenant")?,
        system: row.text("system")?,
        tier: row.parsed("tier")?,
        at: row.time("at")?,
        amount: row.text_if_any("currency")?.map(|unit| Amount::in_unit(&unit, minor)),
        note: row.text_if_any("note")?,
        asserted: row.int("asserted")? != 0,
        external_id: row.text_if_any("external_id")?,
        case: row.parsed("case_id").ok(),
        batch: row.parsed("batch").ok(),
        undo: row.parsed("undo").ok(),
        being_undone: row.int("being_undone")? != 0,
        kept: row.int("kept")? != 0,
        undoes: row.parsed("undoes").ok(),
        corrects: row.parsed("corrects").ok(),
        corrected_by: Vec::new(),
        params_payload: Commitment(row.parsed("params")?),
    })
}
