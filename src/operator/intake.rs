//! Takes in what an operator has signed, for the workers. They verify it again before they apply it.

use serde::{Deserialize, Serialize};

use super::case_file::CaseFile;
use super::choice::Choice;
use super::local::LocalService;
use super::view::form;
use crate::domain::state::batch_review::Review;
use crate::domain::state::case::Case;
use crate::domain::state::run::Reopening;
use crate::domain::types::case::Remedy;
use crate::domain::types::command::{CommandKind, SignedCommand};
use crate::domain::types::decision::{Decision, Statement, Values};
use crate::domain::types::principal::Role;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, DecisionId, Name};
use crate::domain::value::limits::BULK_WRITES;
use crate::domain::value::text::grouped;
use crate::store::Submitted;
use crate::store::control::decisions::DecisionState;

/// A decision that its case would admit.
#[derive(Serialize, Deserialize)]
pub struct Checked {
    /// What was filled in, or what is wrong with that.
    pub values: Result<Values>,
}

impl LocalService {
    pub(super) async fn check_decision(
        &self,
        statement: Box<Statement>,
        choice: Box<Choice>,
        is_in_bulk: bool,
    ) -> Result<Checked> {
        let mut file =
            if is_in_bulk { self.file_for_bulk(statement.case).await? } else { self.file(statement.case).await? };
        let (run, values, manifest) = match &mut file {
            CaseFile::Run(file) => {
                file.catch_up(&self.store).await?;
                (file.run.clone(), form::values(file, &choice), None)
            }
            CaseFile::Batch(file) => {
                (self.store.run(file.run()).await?, self.batch_values(file, &choice).await, Some(file.manifest.clone()))
            }
        };
        if is_in_bulk {
            self.kept.keep_for_bulk(file);
        }
        let values = match choice.remedy {
            Remedy::Wait => form::time_to_wait(&choice, &self.zone, self.clock.now()),
            _ => values,
        };
        let operator = self.operator().await?;
        let case = run.admit(&statement, &operator, self.clock.now())?;
        let values = values.and_then(|values| {
            let values = choice.picks.added_to(values);
            run.check_values(case, choice.remedy, &values, self.clock.now())?;
            if let Some(manifest) = manifest {
                let review = Review::of(manifest, case, choice.remedy, choice.via, &values)?;
                run.check_review(case, choice.remedy, &operator, &review)?;
            }
            Ok(values)
        });
        Ok(Checked { values })
    }

    pub(super) async fn check_bulk_approval(&self, cases: usize) -> Result<()> {
        let operator = self.operator().await?;
        let most = self.registry.newest_contract().await?.limits.large_batch;
        if cases <= most {
            return Ok(());
        }
        let allowed = operator.require(Role::BatchApprover);
        allowed.map_err(|error| error.within(format!("approving more than {most} at once")))
    }

    pub(super) async fn submit_decision(&self, decision: Box<Decision>) -> Result<()> {
        self.require_own(&decision.statement()?.operator).await?;
        let statement = decision.verify(&*self.registry.directory().await?, self.clock.now())?;
        // It would take the place of a colleague's until a worker had refused it.
        if self
            .operator()
            .await?
            .roles_in(&self.tenant_of(statement.run).await?)
            .iter()
            .all(|role| *role == Role::Reviewer)
        {
            return Err(Kind::Forbidden.because("a reviewer cannot decide a case"));
        }
        if self.locate(statement.case).await?.0 != statement.run {
            return Err(Kind::Invalid.because("the decision names another run than its case's"));
        }
        // It is there already if the answer to an earlier try was lost.
        if self.store.submit(&statement, *decision).await? || self.store.decision_state(statement.id).await?.is_some() {
            return Ok(());
        }
        // The other decision is either still waiting, or has been applied in the last moment.
        let waiting = self.waiting_on(statement.case).await?;
        self.run(statement.run).await?.admit(&statement, &self.operator().await?, statement.decided_at)?;
        Err(match waiting {
            Some(first) => first.decided().came_first(),
            None => Kind::Conflict.because("another decision got in the way").hint("Try again."),
        })
    }

    pub(super) async fn submit_command(&self, signed: Box<SignedCommand>) -> Result<()> {
        let command = signed.order()?;
        self.require_own(&command.operator).await?;
        signed.verify(&*self.registry.directory().await?, self.clock.now())?;
        match command.command {
            CommandKind::Ask { .. } => self.store.submit_question(command.id, *signed).await,
            _ => self.store.submit_order(command.id, &Submitted::Order(*signed)).await,
        }
    }

    pub(super) async fn submit_undos(&self, orders: Vec<SignedCommand>) -> Result<()> {
        let first = orders.first().ok_or_else(|| Kind::Invalid.because("there is nothing to undo"))?.order()?;
        self.require_own(&first.operator).await?;
        if orders.len() > BULK_WRITES {
            return Err(Kind::TooLarge.because(format!("at most {} writes are undone at once", grouped(BULK_WRITES))));
        }
        orders[0].verify(&*self.registry.directory().await?, self.clock.now())?;
        self.store.submit_order(first.id, &Submitted::Undos(orders)).await
    }

    pub(super) async fn reopening(&self, id: CaseId) -> Result<Reopening> {
        let run = self.run(self.locate(id).await?.0).await?;
        let case = run.case(id).ok_or_else(|| Kind::NotFound.because(format!("there is no case {id}")))?;
        let mut reopening = run.reopening(case, &self.operator().await?);
        if !case.open && !self.runs.told_of_outcome(&run).await?.is_empty() {
            let (agent, state) = (&run.proposal.agent, run.state);
            reopening
                .followed
                .push(format!("{agent} has been told that its run ended as {state}, and may have told its user."));
        }
        for correction in self.store.corrections_of(&case.steps).await? {
            reopening
                .followed
                .push(format!("{} has asked for the correction “{}”.", correction.agent, correction.title));
        }
        if reopening.outcome.is_ok()
            && let Err(error) = self.runs.require_not_asked_again(&run, case).await
        {
            reopening.outcome = Err(error);
        }
        Ok(reopening)
    }

    async fn require_own(&self, signer: &Name) -> Result<()> {
        if self.operator().await?.name != *signer {
            return Err(Kind::Forbidden.because(format!("{} cannot act as {signer}", self.name)));
        }
        Ok(())
    }

    /// A decision's id is random, and is found only in what its own tenant's operators can read. An operator who has just been revoked
    /// must still learn that it was refused.
    pub(super) async fn fate_of(&self, decision: DecisionId) -> Result<DecisionState> {
        let state = self.store.decision_state(decision).await?;
        Ok(state.unwrap_or_else(|| DecisionState::Refused("The decision is no longer in the store.".into())))
    }

    /// The decision on `case` that no worker has taken yet.
    async fn waiting_on(&self, case: CaseId) -> Result<Option<Statement>> {
        let waiting = self.store.waiting_decisions(Some(case)).await?;
        Ok(waiting.into_iter().find_map(|waiting| match waiting.handed {
            Ok(Submitted::Decision(decision)) => decision.statement().ok(),
            _ => None,
        }))
    }

    pub(super) async fn waiting_in_words(&self, case: &Case) -> Result<Option<String>> {
        let waiting = self.waiting_on(case.id).await?.filter(|statement| statement.version == case.version);
        Ok(waiting.map(|said| format!("{}'s `{}` is recorded, waiting for a worker.", said.operator, said.remedy)))
    }
}
