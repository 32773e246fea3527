//! What a new contract would have made of recorded runs, beside what the one in use does.

use serde::{Deserialize, Serialize};

use super::replay::{Change, Recorded, changes};
use crate::contract::Contract;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, StepId};
use crate::planner::Planning;
use crate::store::Search;

#[derive(Default, Serialize, Deserialize)]
pub struct Shadow {
    pub runs: usize,
    pub writes: usize,
    /// How many of them were judged with masks in the place of values.
    pub masked: usize,
    /// How many more could not be judged, since their payloads are gone.
    pub gone: usize,
    pub changed: Vec<Changed>,
}

#[derive(Serialize, Deserialize)]
pub struct Changed {
    pub run: RunId,
    pub step: StepId,
    pub title: String,
    pub changes: Vec<Change>,
}

/// Nothing is sent or stored.
pub async fn shadow(planning: &Planning, new: &Contract, search: &Search, limit: usize) -> Result<Shadow> {
    let applied = planning.registry.newest_contract().await?;
    let mut found = Shadow::default();
    for hit in planning.store.search(search, limit).await? {
        let run = planning.store.run(hit.run).await?;
        found.runs += 1;
        // A guard's drafts are joined to any contract, and are not the file's to change.
        let is_declared = |action: &String| {
            new.actions.contains_key(action) || applied.actions.get(action).is_some_and(|it| !it.drafted)
        };
        for step in run.writes().filter(|step| is_declared(&step.spec.action)) {
            let Some(recorded) = Recorded::of(planning, &run, step).await? else {
                found.gone += 1;
                continue;
            };
            found.writes += 1;
            found.masked += usize::from(recorded.is_masked());
            let now = recorded.replay(new).await;
            let mut changes = changes(&recorded.replay(&applied).await, &now);
            // A write that is refused has nothing but its verdict.
            changes.retain(|change| change.now.is_some() || now.get("request").is_some());
            if !changes.is_empty() {
                found.changed.push(Changed { run: run.id, step: step.id, title: step.plan.title.clone(), changes });
            }
        }
    }
    Ok(found)
}
