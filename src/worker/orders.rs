//! Verifies an operator's order, and carries it out.

use super::Worker;
use crate::domain::chain::{Chain, Purpose};
use crate::domain::decision::Signed;
use crate::domain::error::{Kind, Result};
use crate::domain::event::{Actor, Entry, What};
use crate::domain::ids::DecisionId;
use crate::domain::order::{Command, Order};
use crate::domain::run::Fact;
use crate::site::MOST_CONFLICTS;
use crate::store::{Change, DecisionState, Guard};

impl Worker {
    pub(super) async fn obey(&self, id: DecisionId, signed: &Signed) -> Result<()> {
        let order: Order = signed.read()?;
        let (actor, done) = (Actor::Operator(order.operator.clone()), Some((id, DecisionState::Applied)));
        for _ in 0..MOST_CONFLICTS {
            let roster = self.site.roster().await?;
            signed.require_by(Purpose::Order, &order.operator, &roster)?;
            let permit = |tenant| order.command.permit(roster.operator(&order.operator)?, tenant);
            let what = match &order.command {
                Command::Run { run, order: wanted } => {
                    let held = self.hold(*run).await?;
                    let mut run = held.run.lock().await;
                    permit(&run.proposal.tenant.clone())?;
                    let fact = Fact::Ordered { id: order.id, order: *wanted, signed: signed.clone() };
                    return self
                        .site
                        .apply(&mut run, &fact, &actor, |change| change.decision = done.clone())
                        .await
                        .map(drop);
                }
                Command::GrantPolicy(policy)
                    if roster.policies.contains_key(&policy.id) || policy.grantor != order.operator =>
                {
                    return Err(Kind::Conflict.because("this policy has been granted before, or names another grantor"));
                }
                Command::GrantPolicy(policy) => {
                    permit(&policy.tenant)?;
                    self.site.check_policy(policy, &roster).await?;
                    What::PolicyGranted { policy: policy.clone(), signed: signed.clone() }
                }
                Command::RevokePolicy(policy) => {
                    permit(&roster.policy(*policy)?.policy.tenant)?;
                    What::PolicyRevoked { policy: *policy, signed: signed.clone() }
                }
            };
            let mut change = Change::outside_run(
                Chain::Installation,
                vec![Entry::outside_run(self.site.now(), actor.clone(), what)],
            );
            (change.guards, change.decision) = (vec![Guard::Head(roster.version)], done.clone());
            if self.site.store.commit(change).await?.is_ok()
                || self.site.store.decision_state(id).await? != Some(DecisionState::Waiting)
            {
                return Ok(());
            }
        }
        Err(Kind::Unavailable.because("the roster keeps changing"))
    }
}
