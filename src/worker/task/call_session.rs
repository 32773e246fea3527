//! Keeps a call that a guard holds to its session and to its turn.

use super::job::Job;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::state::run::{Input, Work};
use crate::domain::types::breaker::wait_for_call;
use crate::domain::types::call_session::{CallStanding, SessionNews};
use crate::domain::value::error::Result;

impl Job<'_> {
    /// Whether nothing about its session keeps the step from going. If something does, that is recorded.
    pub(super) async fn may_go_in_its_session(&mut self) -> Result<bool> {
        let Some(session) = self.planner.origin.proposal.session.clone() else { return Ok(true) };
        let run = self.held.run.lock().await.clone();
        if !run.session.has_ended && self.worker.connector.mcp.open_session(session.id).is_none() {
            if !self.worker.is_hosted_elsewhere(&run).await? {
                self.commit(&Input::Session(SessionNews::Ended { roots: None }), Vec::new()).await?;
            }
            return Ok(false);
        }
        if !self.step.is_write() || self.step.resend.is_some() {
            return Ok(true);
        }
        for &earlier in session.pending.iter().rev() {
            let standing = self.worker.store.run(earlier).await?.call_standing();
            if standing == CallStanding::Pending {
                self.finish(Work::Barred(wait_for_call(earlier))).await?;
                return Ok(false);
            }
            if standing.went_wrong() && !run.session.went_wrong.contains(&earlier) {
                self.commit(&Input::Session(SessionNews::EarlierCallWentWrong { run: earlier }), Vec::new()).await?;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A write goes in a new session only once the end of its own is on record, where a person sees it.
    pub(super) async fn bind_to_session(&self, mut endpoint: Endpoint) -> Endpoint {
        if let Some(wanted) = &mut endpoint.session {
            let run = self.held.run.lock().await;
            wanted.may_be_new = run.session.has_ended;
            wanted.id.take_if(|_| run.session.has_ended);
            wanted.roots = run.session.last_roots.clone().or(wanted.roots.take());
        }
        endpoint
    }
}
