//! The index of words. They follow from a run's events, and from the parameters that those commit to.

use indexmap::IndexMap;

use crate::domain::log::event::{Entry, EventKind, Replan};
use crate::domain::projection::words::Words;
use crate::domain::state::run::Run;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::payload::{Commitment, Payloads};
use crate::store::db::sql::{Columns, Value, text};

/// What some events of a run add to the index.
pub struct NewWords {
    run: RunId,
    texts: Vec<(StepId, String)>,
    params: Vec<(StepId, Commitment)>,
}

impl NewWords {
    /// `run` has `entries` folded in. A run that retention has erased has no words.
    pub fn of<'a>(run: &Run, entries: impl Iterator<Item = &'a Entry>) -> NewWords {
        let mut new = NewWords { run: run.id, texts: Vec::new(), params: Vec::new() };
        for entry in entries.filter(|_| !run.is_erased()) {
            new.add(run, entry);
        }
        new
    }

    fn add(&mut self, run: &Run, entry: &Entry) {
        let of_case = || run.case(entry.kind.case()?)?.summary_at(entry.n)?.step;
        let Some(step) = entry.step.or_else(of_case).map(|id| run.step(id)) else { return };
        // A draft has no row, so its words find the write that it serves.
        let id = step.spec.parent.filter(|_| step.is_draft()).unwrap_or(step.id);
        let texts = match &entry.kind {
            EventKind::StepAdded { plan, .. } | EventKind::StepPlanned { plan, .. } => {
                let keeps_params = matches!(
                    entry.kind,
                    EventKind::StepPlanned { why: Replan::Rechecked | Replan::OwnWrite | Replan::OwnVersion, .. }
                );
                self.params.extend((!keeps_params).then_some((id, plan.params)));
                let amount = plan.amount.as_ref().map(Words::spelling_of);
                // A batch's goal says nothing about any one of its thousands of items.
                let goal = run.proposal.goal.clone().filter(|_| run.is_saga());
                vec![
                    Some(plan.title.clone()),
                    plan.named_target().map(Into::into),
                    run.on_behalf_of.clone(),
                    amount,
                    goal,
                ]
            }
            EventKind::StepBooked { booked } => {
                let amount = booked.amount.as_ref().map(Words::spelling_of);
                vec![Some(booked.title.clone()), Some(booked.records.join(" ")), amount]
            }
            EventKind::StepAnswered { answer, .. } => vec![answer.external_id.clone()],
            EventKind::StepProbed { observation, .. } => vec![observation.external_id.clone()],
            EventKind::StepReported { news, .. } => vec![news.external_id.clone()],
            EventKind::CaseDecided { external_id, .. } => vec![external_id.clone()],
            _ => Vec::new(),
        };
        self.texts.extend(texts.into_iter().flatten().map(|text| (id, text)));
    }

    pub fn run(&self) -> RunId {
        self.run
    }

    /// The payloads that [`NewWords::rows`] reads.
    pub fn needs(&self) -> impl Iterator<Item = Commitment> {
        self.params.iter().map(|(_, params)| *params)
    }

    /// Parameters that are not among `payloads` have been archived, and give no words.
    pub fn rows(&self, payloads: &Payloads) -> Vec<Columns> {
        let mut by_step = IndexMap::<StepId, Words>::new();
        for (step, words) in &self.texts {
            by_step.entry(*step).or_default().add_text(words);
        }
        for (step, params) in &self.params {
            by_step.entry(*step).or_default().add_values(&payloads.get::<Json>(*params).unwrap_or_default());
        }
        let mut rows = Vec::new();
        for (step, words) in by_step {
            let (run, step) = (text(self.run), text(step));
            let row = |word| vec![("run", run.clone()), ("word", Value::Text(word)), ("step", step.clone())];
            rows.extend(words.into_iter().map(row));
        }
        rows
    }
}
