//! Verifies an operator's order, and carries it out.

use std::sync::Arc;

use super::Worker;
use crate::domain::log::chain::Chain;
use crate::domain::log::event::{Actor, Entry, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::state::run::Input;
use crate::domain::types::claim::require_words;
use crate::domain::types::command::carried_out_before;
use crate::domain::types::command::{Command, CommandKind, SignedCommand};
use crate::domain::types::decision::Signed;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId};
use crate::domain::value::payload::{Payload, Payloads};
use crate::registry::changes::directory_keeps_changing;
use crate::store::{Change, DecisionState, Guard, MOST_CONFLICTS};

impl Worker {
    pub(super) async fn obey(&self, id: DecisionId, handed: &SignedCommand) -> Result<()> {
        match handed.order()?.command {
            CommandKind::Correct { .. } => return self.take_correction(id, handed).await,
            CommandKind::Incident { .. } => return self.change_incident(id, handed).await,
            CommandKind::Undo { .. } | CommandKind::Ask { .. } => {
                return Err(Kind::Invalid.because("this order was handed in at the wrong place"));
            }
            _ => {}
        }
        for _ in 0..MOST_CONFLICTS {
            let directory = self.registry.directory().await?;
            let (order, signed) = handed.verify(&directory, self.clock.now())?;
            let signed = &signed;
            if let Some(run) = order.command.run() {
                return self.obey_in_run(id, run, (order, signed.clone()), handed.typed.as_ref(), &directory).await;
            }
            let permit = |tenant| order.command.permit(directory.operator(&order.operator)?, Some(tenant));
            let what = match &order.command {
                CommandKind::GrantPolicy(policy)
                    if directory.policies.contains_key(&policy.id) || policy.grantor != order.operator =>
                {
                    return Err(Kind::Conflict.because("this policy has been granted before, or names another grantor"));
                }
                CommandKind::GrantPolicy(policy) => {
                    permit(&policy.tenant)?;
                    self.planning.check_policy(policy, &directory).await?;
                    EventKind::PolicyGranted { policy: policy.clone(), signed: signed.clone() }
                }
                CommandKind::Pause { scope, name, reason } => {
                    self.pause((&order, signed), *scope, name, reason, &directory).await?
                }
                CommandKind::Resume { scope, name } => {
                    super::pauses::resume((&order, signed), *scope, name, &directory)?
                }
                CommandKind::RevokePolicy(policy) => {
                    permit(&directory.policy(*policy)?.policy.tenant)?;
                    EventKind::PolicyRevoked { policy: *policy, signed: signed.clone() }
                }
                _ => self.adjust(&order, signed, &directory).await?,
            };
            let entry = Entry::outside_run(self.clock.now(), Actor::Operator(order.operator.clone()), what);
            let mut change = Change::outside_run(Chain::Installation, vec![entry]);
            change.guards = vec![Guard::Head(directory.version)];
            change.decision = Some((id, DecisionState::DONE));
            if self.store.commit(change).await?.is_ok()
                || self.store.decision_state(id).await? != Some(DecisionState::Waiting)
            {
                return Ok(());
            }
        }
        // The order is not refused. It waits for the next try.
        Err(Error { kind: Kind::Unavailable, ..directory_keeps_changing() })
    }

    /// The operator names the id of a run that their order starts, and a commit knows only its own tenant's runs.
    pub(super) async fn require_unused(&self, run: RunId) -> Result<()> {
        if self.store.stamp_of(run).await? > 0 { Err(carried_out_before()) } else { Ok(()) }
    }

    async fn obey_in_run(
        &self,
        id: DecisionId,
        run: RunId,
        (mut order, mut signed): (Command, Signed),
        typed: Option<&Payload>,
        directory: &Arc<Directory>,
    ) -> Result<()> {
        self.integrity.require_unheld(true).await?;
        let held = self.hold(run).await?;
        let (run, operator) = (held.run.lock().await.clone(), directory.operator(&order.operator)?);
        order.command.permit(operator, Some(&run.proposal.tenant))?;
        let mut payloads = Payloads::default();
        if let Some(text) = order.command.text_mut() {
            let mut masker = self.planning.typed_masker(&run).await?;
            masker.mask(text);
            typed.map(|typed| masker.keep_or_withhold(typed, &mut signed, &mut payloads)).transpose()?;
        }
        let given = (&order, &signed);
        let mut guards = Vec::new();
        let (input, answer) = match &order.command {
            CommandKind::Run { order: wanted, .. } => {
                (Input::Ordered { id: order.id, order: *wanted, signed: signed.clone() }, String::new())
            }
            CommandKind::Handle { case, handling, .. } => {
                let claim_for = self.registry.contract(directory.contract_version()).await?.limits.claim;
                let id = order.id;
                let handling = handling.clone();
                let signed = signed.clone();
                let directory = directory.clone();
                (Input::Handled { id, case: *case, handling, signed, claim_for, directory }, String::new())
            }
            CommandKind::AttachLesson { action, text, .. } => {
                require_words(text, "a lesson")?;
                let of_cases = run.cases().map(|case| &case.summary().action);
                if !run.steps().map(|step| &step.spec.action).chain(of_cases).any(|it| it == action) {
                    return Err(Kind::Invalid.because("this run has no step of that action"));
                }
                let id = order.id;
                let about = action.clone();
                let text = text.clone();
                let signed = signed.clone();
                (Input::Noted(EventKind::LessonAttached { id, about, text, signed }.into()), String::new())
            }
            CommandKind::Reopen { case, version, reason, .. } => {
                let closed = run.admit_reopening(*case, *version, operator)?;
                guards.push(self.runs.require_not_asked_again(&run, closed).await?);
                let (reason, signed, operator) = (reason.clone(), signed.clone(), operator.clone().into());
                (
                    Input::Reopened { id: order.id, case: *case, version: *version, reason, signed, operator },
                    String::new(),
                )
            }
            CommandKind::Look { steps, to, .. } => self.reveal(&run, given, (steps, *to), directory).await?,
            CommandKind::AskToReveal { steps, reason, .. } => {
                (self.ask_to_reveal(&run, given, (steps, reason), operator).await?, String::new())
            }
            CommandKind::Seal { with_others, other_runs, .. } => {
                // An anchor that cannot be written must not keep the order waiting, and all others behind it.
                let seal = self
                    .integrity
                    .seal(run.id, other_runs.clone(), *with_others)
                    .await
                    .map_err(|error| Kind::Conflict.because(error.in_full()))?;
                return self.store.finish_decision(id, DecisionState::Applied(to_json(&seal))).await;
            }
            _ => return Ok(()),
        };
        let actor = Actor::Operator(order.operator.clone());
        let done = Some((id, DecisionState::Applied(answer)));
        let attach = |change: &mut Change| {
            change.decision = done.clone();
            change.payloads = payloads.clone();
            change.guards = guards.clone();
        };
        self.runs.apply(&mut *held.run.lock().await, &input, &actor, attach).await.map(drop)
    }
}
