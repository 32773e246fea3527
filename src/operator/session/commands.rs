//! Signs an order, and hands it to the workers.

use super::OperatorSession;
use crate::domain::log::chain::Purpose;
use crate::domain::types::claim::Handling;
use crate::domain::types::command::{Command, CommandKind, RunOrder, SignedCommand};
use crate::domain::types::decision::set_aside;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{CaseId, DecisionId, PolicyId, RunId, Tenant};
use crate::domain::value::payload::Payload;
use crate::home::OperatorKey;
use crate::operator::policies::PolicyDraft;

impl OperatorSession {
    pub async fn order_run(&self, run: RunId, order: RunOrder) -> Result<DecisionId> {
        self.order_in(run, CommandKind::Run { run, order }).await
    }

    pub async fn attach_lesson(&self, run: RunId, action: &str, text: &str) -> Result<DecisionId> {
        self.order_in(run, CommandKind::AttachLesson { run, action: action.into(), text: text.trim().into() }).await
    }

    pub async fn handle(&self, case: CaseId, handling: Handling) -> Result<DecisionId> {
        let run = self.check_handling(case, handling.clone()).await?;
        self.order_in(run, CommandKind::Handle { run, case, handling }).await
    }

    pub async fn grant_policy(&self, draft: &PolicyDraft) -> Result<(PolicyId, DecisionId)> {
        let policy = self.check_policy(draft.clone().into()).await?;
        Ok((policy.id, self.order(CommandKind::GrantPolicy(policy.into()), Some(&draft.tenant)).await?))
    }

    pub async fn revoke_policy(&self, id: PolicyId) -> Result<DecisionId> {
        self.order(CommandKind::RevokePolicy(id), Some(&self.tenant_of_policy(id).await?)).await
    }

    pub(super) async fn order_in(&self, run: RunId, command: CommandKind) -> Result<DecisionId> {
        self.order(command, Some(&self.tenant_of(run).await?)).await
    }

    pub async fn order(&self, command: CommandKind, tenant: Option<&Tenant>) -> Result<DecisionId> {
        self.order_with(command, tenant, None).await
    }

    /// `values` is the JSON of what else the operator has filled in.
    pub(super) async fn order_with(
        &self,
        command: CommandKind,
        tenant: Option<&Tenant>,
        values: Option<String>,
    ) -> Result<DecisionId> {
        command.permit(&self.operator().await?, tenant)?;
        let (id, signed) = self.sign_command(&self.key().await?, command, values);
        self.submit_command(signed.into()).await.map(|()| id)
    }

    pub(super) fn sign_command(
        &self,
        key: &OperatorKey,
        mut command: CommandKind,
        values: Option<String>,
    ) -> (DecisionId, SignedCommand) {
        let now = self.clock.now();
        let id = DecisionId::new(now, self.rng.random());
        let typed = command.text_mut().and_then(|text| set_aside(text, || self.rng.random()));
        let values = values.map(|json| Payload { salt: self.rng.random(), json });
        let order = Command {
            id,
            operator: self.name.clone(),
            ordered_at: now,
            command,
            typed: typed.as_ref().map(Payload::commitment),
            values: values.as_ref().map(Payload::commitment),
        };
        (id, SignedCommand { signed: key.sign(Purpose::Order, &order), typed, values })
    }
}
