//! Hands in what is no decision on a case, and follows it to a worker.

use futures_util::{StreamExt, stream};

use super::hand_ins::HandIns;
use crate::domain::types::claim::Handling;
use crate::domain::types::command::CommandKind;
use crate::domain::value::error::{Error, Result};
use crate::domain::value::ids::{CaseId, DecisionId};
use crate::operator::OperatorSession;
use crate::tui::model::Ask;

const ORDERS_AT_ONCE: usize = 8;

/// Of several orders, one that is refused does not keep the others from going.
pub async fn carry_out(session: &OperatorSession, ask: &Ask, hand_ins: &HandIns) -> Result<()> {
    let handed = hand_ins.track(hand_in(session, ask)).await?;
    let all = handed.len();
    let mut refused = Vec::new();
    for order in handed {
        refused.extend(async { session.until_taken(order?).await }.await.err());
    }
    match (refused.len(), refused.into_iter().next()) {
        (n, Some(first)) if all > 1 => Err(Error::within(first, format!("{n} of {all} were refused"))),
        (_, first) => first.map_or(Ok(()), Err),
    }
}

async fn hand_in(session: &OperatorSession, ask: &Ask) -> Result<Vec<Result<DecisionId>>> {
    let order = match ask {
        Ask::Handle(cases) if cases.len() > 1 => return Ok(handle_all(session, cases).await),
        Ask::Handle(cases) => {
            let Some((case, handling)) = cases.first() else { return Ok(Vec::new()) };
            session.handle(*case, handling.clone()).await?
        }
        Ask::Run(run, order) => session.order_run(*run, *order).await?,
        Ask::Grant(draft) => session.grant_policy(draft).await?.1,
        Ask::Reveal(run, steps, reason) => session.ask_to_reveal(*run, steps, reason).await?,
        Ask::Revoke(policy) => session.revoke_policy(*policy).await?,
        Ask::Lesson(run, action, text) => session.attach_lesson(*run, action, text).await?,
        Ask::RetireProbe(action, reason) => {
            let command = CommandKind::RetireProbe { action: action.clone(), retired: true, reason: reason.clone() };
            session.order(command, None).await?
        }
        Ask::Teach(taught, reason) => {
            session.order(CommandKind::TeachTool { taught: taught.clone(), reason: reason.clone() }, None).await?
        }
    };
    Ok(vec![Ok(order)])
}

async fn handle_all(session: &OperatorSession, cases: &[(CaseId, Handling)]) -> Vec<Result<DecisionId>> {
    let each = Vec::from_iter(cases.iter().map(|(case, handling)| session.handle(*case, handling.clone())));
    stream::iter(each).buffered(ORDERS_AT_ONCE).collect().await
}
