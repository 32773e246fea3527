//! What colleagues have to do with a case: who holds it, who looks at it, and how the like was decided before.

use crate::domain::types::principal::Operator;
use crate::domain::value::error::Kind;
use crate::domain::value::ids::GroupName;
use crate::domain::value::limits::BULK_CASES;
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeMap;
use std::collections::BTreeSet;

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

/// Someone to whom a case can be assigned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Colleague {
    pub name: Name,
    pub groups: Vec<GroupName>,
    /// How many open cases they have claimed or been assigned.
    pub holds: usize,
}

impl Colleague {
    pub fn groups_in_words(&self) -> String {
        Vec::from_iter(self.groups.iter().map(GroupName::as_str)).join(", ")
    }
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

    pub(super) async fn assignees(&self, cases: Vec<CaseId>) -> Result<Vec<Colleague>> {
        if !(1..=BULK_CASES).contains(&cases.len()) {
            return Err(Kind::Invalid.because(format!("name 1 to {} cases", grouped(BULK_CASES))));
        }
        let mut by_run = IndexMap::<RunId, Vec<CaseId>>::new();
        for case in cases {
            by_run.entry(self.locate(case).await?.0).or_default().push(case);
        }
        let directory = self.registry.directory().await?;
        let mut able = Vec::from_iter(directory.operators.values().filter(|it| !it.revoked && it.name != self.name));
        let mut tenants = IndexSet::new();
        for (run, cases) in by_run {
            let run = self.run(run).await?;
            for case in cases.into_iter().filter_map(|id| run.case(id)) {
                able.retain(|operator| run.admit_assignee(case, operator).is_ok());
            }
            tenants.insert(run.proposal.tenant.clone());
        }
        let held = self.store.cases_by_holder(&self.operator().await?.tenants, self.clock.now()).await?;
        let colleague = |operator: &Operator| Colleague {
            name: operator.name.clone(),
            groups: Vec::from_iter(BTreeSet::from_iter(tenants.iter().flat_map(|tenant| operator.groups_in(tenant)))),
            holds: held.get(&operator.name).copied().unwrap_or_default(),
        };
        Ok(able.into_iter().map(colleague).collect())
    }

    pub(super) async fn move_on(&self, from: Option<CaseId>, to: Option<CaseId>) -> Result<()> {
        self.operator().await?;
        if let Some(case) = to {
            self.locate(case).await?;
        }
        self.store.move_on(&self.name, from, to, self.clock.now()).await
    }
}
