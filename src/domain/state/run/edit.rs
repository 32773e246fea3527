//! What a person has changed in a step's parameters, as its agent is told.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::call::params::is_known;
use crate::domain::state::step::Step;
use crate::domain::types::observation::{Conflict, Sides};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::{clip, list};

#[derive(Debug, Serialize, JsonSchema, Deserialize)]
pub struct Edit {
    pub name: String,
    pub from: Option<Json>,
    pub to: Json,
}

impl Edit {
    pub fn all(step: &Step, payloads: &Payloads) -> Vec<Edit> {
        let read = |params| payloads.get::<Json>(params).filter(|_| step.revision > 0).unwrap_or_default();
        let submitted = read(step.submitted.params);
        let now = read(step.plan.params);
        let edit = |(name, to): (&String, &Json)| {
            let from = submitted.get(name);
            (from != Some(to) && from.is_none_or(is_known)).then(|| Edit {
                name: name.clone(),
                from: from.cloned(),
                to: to.clone(),
            })
        };
        now.fields().filter_map(edit).collect()
    }

    pub fn by_others(conflict: &Conflict, payloads: &Payloads) -> Vec<Edit> {
        let Some(Sides { ours, theirs, .. }) = payloads.get(conflict.sides) else { return Vec::new() };
        let edit =
            |(name, to): (&String, &Json)| Edit { name: name.clone(), from: ours.get(name).cloned(), to: to.clone() };
        theirs.fields().map(edit).collect()
    }

    /// `amount from 100 to 10`
    pub fn in_words(edits: &[Edit], show: impl Fn(&str, &Json) -> String) -> String {
        list(edits.iter().map(|Edit { name, from, to }| {
            let from = from.as_ref().map(|from| format!(" from {}", clip(&show(name, from), 60))).unwrap_or_default();
            format!("{name}{from} to {}", clip(&show(name, to), 60))
        }))
    }
}
