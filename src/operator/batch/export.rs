//! A batch's items with their whole values, for a script or a spreadsheet.

use crate::domain::value::json::Json;
use crate::operator::batch::Amount;
use crate::operator::batch::StepId;
use crate::operator::batch::StepState;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::collections::HashMap;

use super::{Batch, ItemGroup, ItemTable};
use crate::audit::{amount_cells, cell, spreadsheet};
use crate::domain::types::batch::findings::FindingKind;
use crate::domain::value::error::Result;
use crate::operator::{OperatorSession, Page, Picks};

#[derive(Serialize)]
pub struct ItemRow {
    pub number: usize,
    pub step: StepId,
    pub action: String,
    pub title: String,
    pub target: Option<String>,
    /// Its values other than the amount, as text.
    pub fields: IndexMap<String, String>,
    pub amount: Option<Amount>,
    pub state: StepState,
    /// Why it is in that state, or why it is about to be left out.
    pub note: String,
    /// The kinds of the findings that it is in.
    pub findings: Vec<FindingKind>,
}

impl OperatorSession {
    /// The items at `places`, in that order.
    pub async fn item_rows(&self, page: &Page, batch: &Batch, places: &[usize], picks: &Picks) -> Result<Vec<ItemRow>> {
        let cut = Vec::from_iter(places.iter().copied().filter(|at| batch.items()[*at].has_cut_value()));
        let params = if cut.is_empty() { Vec::new() } else { self.item_params(page.id, cut.clone()).await? };
        let whole = HashMap::<usize, Json>::from_iter(cut.into_iter().zip(params));

        let mut kinds = HashMap::<usize, IndexSet<FindingKind>>::new();
        for finding in page.findings.iter() {
            for at in &finding.places {
                kinds.entry(*at).or_default().insert(finding.kind);
            }
        }
        let row = |at: &usize| {
            let item = &batch.items()[*at];
            let (state, note) = &batch.states[*at];
            let field = |(name, short): &(String, String)| {
                let value = whole.get(at).and_then(|params| params.get(name));
                (name.clone(), value.map_or_else(|| short.clone(), |value| value.plain().to_string()))
            };
            ItemRow {
                number: item.number,
                step: item.step,
                action: item.action.clone(),
                title: item.title.clone(),
                target: item.target.clone(),
                fields: item.fields.iter().map(field).collect(),
                amount: item.amount.clone(),
                state: *state,
                note: picks
                    .reason_for(item.step)
                    .map_or_else(|| note.clone(), |reason| format!("to be left out: {reason}")),
                findings: kinds.get(at).into_iter().flatten().copied().collect(),
            }
        };
        Ok(places.iter().map(row).collect())
    }
}

/// A column for each field, between those that every batch has. A field keeps its name, and one of ours gives way.
pub fn items_as_csv(table: &ItemTable, rows: &[ItemRow]) -> String {
    let fields = Vec::from_iter(table.columns.iter().filter_map(|column| column.field()));
    let own = |name: &str| if fields.contains(&name) { format!("item_{name}") } else { name.to_owned() };
    let mut heads = Vec::from(["number", "step", "action"].map(own));
    heads.extend(fields.iter().map(|name| cell(name)));
    heads.extend(["amount", "currency", "state", "note", "findings"].map(own));

    let record = |row: &ItemRow| {
        let mut cells = vec![row.number.to_string(), row.step.to_string(), cell(&row.action)];
        cells.extend(fields.iter().map(|name| cell(row.fields.get(*name).map_or("", String::as_str))));
        cells.extend(amount_cells(row.amount.as_ref()));
        let findings = Vec::from_iter(row.findings.iter().map(FindingKind::to_string)).join(" ");
        cells.extend([row.state.to_string(), cell(&row.note), findings]);
        cells
    };
    spreadsheet(&heads, rows.iter().map(record))
}

/// A group with several currencies has a line for each, and its count on the first.
pub fn groups_as_csv(column: &str, groups: &[ItemGroup]) -> String {
    let mut records = Vec::new();
    for group in groups {
        for at in 0..group.sums.len().max(1) {
            let count = if at == 0 { group.count.to_string() } else { String::new() };
            records.push([[cell(&group.key), count], amount_cells(group.sums.get(at))].concat());
        }
    }
    spreadsheet(&[&cell(column), "count", "sum", "currency"], records.into_iter())
}
