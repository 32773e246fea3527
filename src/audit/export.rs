//! A bundle, and the results of a search, as files. Text from agents and remotes stays text in each.

use crate::domain::value::money::Amount;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Trust, verify_bundle};
use crate::domain::log::bundle::{Bundle, Seal};
use crate::domain::projection::write_row::WriteRow;
use crate::domain::types::decision::Signed;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::{visible, visible_json};
use crate::integrity::Integrity;
use crate::store::Hit;

/// The file that `seal` vouches for.
pub async fn bundle(integrity: &Integrity, seal: Signed) -> Result<String> {
    let extent = seal.read::<Seal>()?.extent;
    let bundle = Bundle { format: extent.format().into(), seal, contents: integrity.gather(&extent).await? };
    match verify_bundle(&bundle, &Trust { key: integrity.registry.directory().await?.installation, anchors: None })
        .breaks
        .first()
    {
        Some(found) => {
            Err(Kind::Damaged.because(&found.message).hint("Try again, and then run `indoubt audit verify`."))
        }
        None => Ok(visible_json(&serde_json::to_string_pretty(&bundle).unwrap_or_default()) + "\n"),
    }
}

pub fn json_lines(hits: &[impl Serialize]) -> String {
    hits.iter().map(|hit| visible_json(&to_json(hit)) + "\n").collect()
}

pub fn csv(hits: &[Hit], zone: &TimeZone) -> String {
    let heads =
        ["run", "created_at", "updated_at", "state", "tenant", "agent", "on_behalf_of", "title", "steps", "events"];
    let row = |hit: &Hit| {
        let [created, updated] = [hit.created_at, hit.updated_at].map(|time| time.written(zone, "%FT%T%:z"));
        let names = [
            hit.tenant.to_string(),
            hit.agent.to_string(),
            hit.on_behalf_of.clone().unwrap_or_default(),
            hit.title.clone(),
        ];
        let own = [hit.run.to_string(), created, updated, hit.state.to_string()];
        own.into_iter()
            .chain(names.map(|text| cell(&text)))
            .chain([hit.steps, hit.events].map(|n| n.to_string()))
            .collect()
    };
    spreadsheet(&heads, hits.iter().map(row))
}

pub fn writes_as_csv(writes: &[WriteRow], zone: &TimeZone) -> String {
    let heads = [
        "id",
        "run",
        "sent_at",
        "action",
        "title",
        "target",
        "amount",
        "currency",
        "on_behalf_of",
        "agent",
        "allowed_by",
        "state",
        "external_id",
        "can_be_undone",
        "undoes",
        "corrects",
        "tenant",
    ];
    let row = |write: &WriteRow| {
        let [amount, currency] = amount_cells(write.amount.as_ref());
        let optional = |text: &Option<String>| cell(text.as_deref().unwrap_or_default());
        vec![
            write.id.to_string(),
            write.run.to_string(),
            write.sent_at.map(|time| time.written(zone, "%FT%T%:z")).unwrap_or_default(),
            cell(&write.action),
            cell(&write.title),
            optional(&write.target),
            amount,
            currency,
            optional(&write.on_behalf_of),
            write.agent.to_string(),
            write.allowed_by(),
            write.state.to_string(),
            optional(&write.external_id),
            write.can_be_undone().to_string(),
            write.undoes.map(|id| id.to_string()).unwrap_or_default(),
            write.corrects.map(|id| id.to_string()).unwrap_or_default(),
            write.tenant.to_string(),
        ]
    };
    spreadsheet(&heads, writes.iter().map(row))
}

pub fn spreadsheet(heads: &[impl AsRef<str>], rows: impl Iterator<Item = Vec<String>>) -> String {
    // Quoting every cell also keeps a reader that splits at semicolons from finding a formula inside one.
    let mut out =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer("\u{feff}".as_bytes().to_vec());
    for record in [Vec::from_iter(heads.iter().map(|head| head.as_ref().to_owned()))].into_iter().chain(rows) {
        out.write_record(record).expect("memory takes any write");
    }
    String::from_utf8_lossy(&out.into_inner().unwrap_or_default()).into_owned()
}

/// In whole units, and the currency.
pub fn amount_cells(amount: Option<&Amount>) -> [String; 2] {
    amount.map(|amount| [amount.in_units().to_string(), cell(&amount.currency)]).unwrap_or_default()
}

/// A spreadsheet takes a cell that begins with one of these signs as a formula.
pub fn cell(text: &str) -> String {
    let text = visible(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
