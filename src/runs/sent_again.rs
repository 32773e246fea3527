//! Whether the writes of a closed case have been asked for again. If so, reopening it could cause a second effect.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::Runs;
use crate::domain::projection::write_row::WriteRow;
use crate::domain::state::case::Case;
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::{clip, spaced};
use crate::store::{Guard, LedgerQuery};

const SECOND_EFFECT: &str = "Reopening this case could cause a second effect.";

impl Runs {
    /// The guard fails a commit if such a write comes in meanwhile.
    pub async fn require_not_asked_again(&self, run: &Run, case: &Case) -> Result<Guard> {
        let mut ours = HashMap::new();
        for write in run.steps_of(case).map(|step| run.write_of(step)) {
            ours.extend([(write.submitted.fingerprint, write), (write.plan.fingerprint, write)]);
        }
        let fingerprints = Vec::from_iter(ours.keys().copied());
        // The sealed ledger cannot be tampered with, and the rows reach further back.
        let user = run.on_behalf_of.clone();
        let query = LedgerQuery { of_anyone: fingerprints.clone(), of_user: Vec::new(), user, now: self.clock.now() };
        let mut others = self.store.runs_with(&run.proposal.tenant, &query).await?;
        let mut known = IndexSet::<_>::from_iter(others.iter().map(|other| other.id));
        for write in self.store.writes_with_fingerprints(&fingerprints).await? {
            if known.insert(write.run) {
                others.push(self.store.run(write.run).await?);
            }
        }
        for other in others.iter().filter(|other| other.id != run.id) {
            let repeats = |step: &&Step| {
                let same = [&step.submitted, &step.plan].map(|plan| ours.get(&plan.fingerprint));
                same.into_iter().flatten().any(|write| repeats(step, write))
            };
            if let Some(again) = other.writes().find(repeats) {
                let (title, state) = (clip(&again.plan.title, 60), spaced(again.state));
                return Err(Kind::Conflict
                    .because(format!("“{title}” has been asked for again since, in run {} ({state})", other.id))
                    .hint(SECOND_EFFECT));
            }
        }
        let is_same_action = |it: &&WriteRow| run.steps_of(case).any(|step| step.spec.action == it.action);
        if let Some(correction) = self.store.corrections_of(&case.steps).await?.iter().find(is_same_action) {
            return Err(Kind::Conflict
                .because(format!("{} has corrected it with “{}”", correction.agent, clip(&correction.title, 60)))
                .hint(SECOND_EFFECT));
        }
        known.insert(run.id);
        Ok(Guard::Ledger { query, known: known.into_iter().collect() })
    }
}

/// `other` has the fingerprint of `write`. One that was sent before `write` came in was shown beside it.
fn repeats(other: &Step, write: &Step) -> bool {
    let counts = other.state.is_open() || other.state.has_effect() || other.case.is_some();
    let is_later =
        other.state == StepState::AwaitingConfirmation || other.sent_at().unwrap_or(other.since) >= write.added_at;
    counts && is_later && (write.spec.holds_its_key() || other.plan.lane == write.plan.lane)
}
