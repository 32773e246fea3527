//! Whether an agent may hand in another run at all. This is known before any target is read, so a refusal costs the
//! systems nothing.

use super::gates;
use super::{AgentSession, Submission};
use crate::domain::types::principal::Agent;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::text::count;
use crate::domain::value::time::Span;

/// Nobody knows when people will have decided, so this is only when it is worth asking again.
const ASK_AGAIN_IN: Span = Span::minutes(5);

impl AgentSession {
    /// Why `submission` cannot become a new run, if it cannot.
    pub(super) async fn quota_refusal(&self, submission: &Submission) -> Result<Option<Error>> {
        match self.require_quota(submission.steps.len()).await {
            Err(error) if matches!(error.kind, Kind::RateLimited | Kind::Forbidden) => Ok(Some(error)),
            checked => checked.map(|()| None),
        }
    }

    async fn require_quota(&self, writes: usize) -> Result<()> {
        let limits = &self.contract().await?.limits;
        let Agent { tenant, name, .. } = &self.agent;
        if self.store.open_cases_of(name, limits.open_cases).await? >= limits.open_cases {
            let cause = format!("agent {name} has reached its limit of {}", count(limits.open_cases, "open case"));
            let hint = "Nothing was stored or sent. People must decide some of them first.";
            return Err(Error { retry_after: Some(ASK_AGAIN_IN), ..Kind::RateLimited.because(cause).hint(hint) });
        }
        if let Some(rate) = limits.rate {
            let since = self.clock.now() - rate.per;
            gates::check_rate(rate, name, &self.store.submitted(tenant, name, since).await?, since, writes)?;
        }
        self.require_calls(writes).await
    }
}
