//! What colleagues have to do with a case: who holds it, who looks at it, and how the like was decided before.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::local::LocalService;
use crate::domain::state::case::Case;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::claim::{Claim, Handling};
use crate::domain::types::step::StepState;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, Name, RunId, Tenant};
use crate::domain::value::text::grouped;
use crate::domain::value::tone::{Note, Tone};
use crate::store::Precedent;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Team {
    pub signature: String,
    pub claim: Option<Claim>,
    /// The others who have it on the screen.
    pub viewers: Vec<Name>,
    pub notes: Vec<Note>,
    /// The commonest first.
    pub precedents: Vec<Earlier>,
}

/// One way in which cases with the same signature were decided.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Earlier {
    pub remedy: Remedy,
    pub cases: usize,
    /// How their writes stand now.
    pub outcomes: BTreeMap<String, usize>,
}

impl Earlier {
    /// What its outcomes say about choosing it again, if they say anything.
    pub fn verdict(&self) -> Option<String> {
        let cases_with = |outcomes: &[&str]| outcomes.iter().filter_map(|it| self.outcomes.get(*it)).sum::<usize>();
        match cases_with(&WENT_WRONG) {
            0 => (cases_with(&WENT_WELL) == self.cases).then(|| "it went well".into()),
            wrong => Some(format!("{} went wrong, so look twice", grouped(wrong))),
        }
    }
}

const WENT_WELL: [&str; 3] = ["held", "succeeded", "undone"];
const WENT_WRONG: [&str; 3] = ["contradicted later", "failed", "not undone"];

fn outcome(Precedent { remedy, state, contradicted }: &Precedent) -> Option<&'static str> {
    let is_assertion =
        matches!(remedy, Remedy::Applied | Remedy::NotApplied | Remedy::Adopt | Remedy::Keep | Remedy::Done);
    Some(match (*state)? {
        _ if *contradicted => "contradicted later",
        StepState::Rejected if *remedy == Remedy::Reject => return None,
        _ if is_assertion => "held",
        StepState::InDoubt => "in doubt",
        StepState::Succeeded if matches!(remedy, Remedy::Approve | Remedy::Edit | Remedy::Retry) => "succeeded",
        StepState::Succeeded | StepState::CompensationFailed => "not undone",
        StepState::Compensated => "undone",
        StepState::Failed => "failed",
        state if state.is_open() => "under way",
        _ => "never sent",
    })
}

impl LocalService {
    pub(super) async fn team(&self, case: &Case, run: RunId, tenant: &Tenant) -> Result<Team> {
        let store = &self.store;
        let now = self.clock.now();
        let signature = case.summary().action_and_cause();
        let mut by_remedy = BTreeMap::new();
        if case.open && case.kind != CaseKind::ModeChange {
            for precedent in store.precedents(tenant, case.kind, &signature, run).await? {
                let remedy = precedent.remedy;
                let earlier =
                    by_remedy.entry(remedy).or_insert(Earlier { remedy, cases: 0, outcomes: BTreeMap::new() });
                earlier.cases += 1;
                if let Some(outcome) = outcome(&precedent) {
                    *earlier.outcomes.entry(outcome.into()).or_default() += 1;
                }
            }
        }
        let mut precedents = Vec::from_iter(by_remedy.into_values());
        precedents.sort_by_key(|earlier| std::cmp::Reverse(earlier.cases));
        let notes = case.remarks.iter().map(|remark| {
            let question = if remark.is_question { "Why am I asked this? " } else { "" };
            Tone::Plain.note(
                format!("{} {}: {question}{}", remark.at.local(&self.zone, now), remark.operator, remark.text)
                    .trim_end(),
            )
        });
        let viewers = store.viewers(case.id, now).await?.into_iter().filter(|name| *name != self.name).collect();
        Ok(Team { signature, claim: case.claim_at(now).cloned(), viewers, notes: notes.collect(), precedents })
    }

    pub(super) async fn check_handling(&self, case: CaseId, handling: Handling) -> Result<RunId> {
        let run = self.run(self.locate(case).await?.0).await?;
        run.admit_handling(case, &handling, &self.name, &*self.registry.directory().await?, self.clock.now())?;
        Ok(run.id)
    }

    pub(super) async fn move_on(&self, from: Option<CaseId>, to: Option<CaseId>) -> Result<()> {
        self.operator().await?;
        if let Some(case) = to {
            self.locate(case).await?;
        }
        self.store.move_on(&self.name, from, to, self.clock.now()).await
    }
}
