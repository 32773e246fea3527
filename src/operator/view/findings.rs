//! The findings of a confirmation. They are worked out each time it is shown, from the writes that went before it.

use crate::domain::projection::query::Bound;
use crate::domain::types::case::CaseKind;
use crate::domain::value::ids::StepId;
use crate::domain::value::json::Json;
use crate::store::Reader;
use indexmap::IndexMap;

use super::build::NAMED;
use crate::domain::projection::filter::{Field, Filter, State, Test};
use crate::domain::projection::words::whole_words;
use crate::domain::projection::write_row::{WriteOrder, WriteRow};
use crate::domain::state::step::Step;
use crate::domain::types::batch::Item;
use crate::domain::types::batch::findings::{FindingKind, GOING_OR_GONE, RECENT, single};
use crate::domain::value::error::Result;
use crate::domain::value::text::{clip, count};
use crate::operator::load::RunFile;
use crate::operator::{LocalService, ShownFinding};
use crate::store::ListFilter;

/// The latest writes show what is usual.
const LATEST: usize = 100;
/// Older ones are looked up by the values of this many fields, and this many for each.
const FIELDS_LOOKED_UP: usize = 6;
const WRITES_PER_VALUE: usize = 10;

impl LocalService {
    pub(in crate::operator) async fn findings_of_confirmation(&self, file: &RunFile) -> Result<Vec<ShownFinding>> {
        let case = file.case();
        let mut findings = Vec::new();
        if !case.open || case.kind != CaseKind::Confirmation {
            return Ok(findings);
        }
        for step in file.run.steps_of(case).filter(|step| step.is_write()).take(NAMED) {
            let lead =
                if case.steps.len() > 1 { format!("Step {}: ", file.run.place(step.id) + 1) } else { String::new() };
            let mut found = self.compared_with_earlier(file, step).await?;
            found.extend(self.paid_before(file, step).await?.map(|text| (FindingKind::PaidBefore, text)));
            findings.extend(found.into_iter().map(|(kind, text)| ShownFinding {
                kind,
                text: format!("{lead}{text}"),
                steps: vec![step.id],
                sums: Vec::from_iter(step.plan.amount.clone()),
                places: Vec::new(),
            }));
        }
        Ok(findings)
    }

    async fn compared_with_earlier(&self, file: &RunFile, step: &Step) -> Result<Vec<(FindingKind, String)>> {
        let Some(params) = file.payloads.get::<Json>(step.plan.params) else { return Ok(Vec::new()) };
        let write = Item::new((file.run.id, step.id), 1, &step.spec, &step.plan, &params, None);

        let since = self.clock.now() - RECENT;
        let latest = self.store.latest_writes(&file.run.proposal.tenant, &write.action, since, LATEST).await?;
        let has_older = latest.len() == LATEST;
        let mut earlier = self.as_items(&write, &latest).await?;
        for (name, value) in write.fields.iter().filter(|_| has_older).take(FIELDS_LOOKED_UP) {
            let is_among_latest = earlier.values().any(|item| item.field(name) == Some(value));
            if !is_among_latest && !whole_words(value).is_empty() {
                let found = self.recent_writes(file, step, Test::Word(value.clone())).await?;
                earlier.extend(self.as_items(&write, &found).await?);
            }
        }
        Ok(single::find(&Vec::from_iter([write].into_iter().chain(earlier.into_values()))))
    }

    /// A possible repeat is left out, since the page already sets it beside the earlier write.
    async fn paid_before(&self, file: &RunFile, step: &Step) -> Result<Option<String>> {
        let Some(target) = step.plan.named_target().filter(|_| step.plan.repeats.is_none()) else { return Ok(None) };
        let mut writes = self.recent_writes(file, step, Test::Is(Field::Target, target.into())).await?;
        writes.retain(|write| write.run != file.run.id);
        let Some(last) = writes.first() else { return Ok(None) };
        let how_many =
            if writes.len() < WRITES_PER_VALUE { count(writes.len(), "such write") } else { "many such writes".into() };
        let amount = last.amount.as_ref().map(|amount| format!(" for {amount}")).unwrap_or_default();
        let when = last.at.local(&self.zone, self.clock.now());
        let which = if writes.len() > 1 { ", the last" } else { "," };
        Ok(Some(format!("“{}” has had {how_many}{which}{amount} at {when}", clip(target, 40))))
    }

    /// The latest of the same tenant and action that meet `test`.
    async fn recent_writes(&self, file: &RunFile, step: &Step, test: Test) -> Result<Vec<WriteRow>> {
        let tests = [
            test,
            Test::Is(Field::Action, step.spec.action.clone()),
            Test::State(GOING_OR_GONE.map(State::Step).into()),
            Test::Age(Bound::AtMost, RECENT),
        ];
        let filter = ListFilter {
            tenants: vec![file.run.proposal.tenant.clone()],
            typed: Filter(tests.map(|test| (true, test)).into()),
            reader: Reader::of(&self.name, &*self.registry.directory().await?),
            now: self.clock.now(),
            zone: self.zone.clone(),
        };
        let mut writes = self.store.writes(&filter, WriteOrder::Newest, WRITES_PER_VALUE).await?;
        writes.retain(|write| write.undoes.is_none());
        Ok(writes)
    }

    async fn as_items(&self, write: &Item, rows: &[WriteRow]) -> Result<IndexMap<StepId, Item>> {
        let payloads =
            self.store.load_of_runs(&Vec::from_iter(rows.iter().map(|row| (row.run, row.params_payload)))).await?;
        let item = |row: &WriteRow| {
            (row.id, write.earlier_one(&payloads.get(row.params_payload).unwrap_or_default(), row.amount.clone()))
        };
        Ok(rows.iter().map(item).collect())
    }
}
