//! Whether a submission is a run that is known already, a new one, or one that starts another over.

use super::bodies::IfLive;
use super::plan::Planned;
use super::{AgentSession, Submission};
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::run::RunState;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::RunId;
use crate::planner::{Asker, Earlier, UserMatch};

pub enum Intent<'a> {
    Same(Box<Run>),
    /// With the run that is to be ended first.
    New(Box<Earlier<'a>>, Option<Box<Run>>),
}

impl AgentSession {
    pub(super) async fn intent(&self, submission: &Submission, planned: &Planned<'_>) -> Result<Intent<'_>> {
        let drafts = &planned.drafts;
        let mut earlier = Earlier::find(&self.planning, self.asker(planned), drafts).await?;
        earlier.hide_unless(|run| self.may_read(run));
        let duplicate = earlier.duplicate_of(drafts).await?;
        // A request to start over that comes twice must not end the run that it made.
        let made = duplicate.filter(|run| run.proposal.replaces.is_some() && run.halt.is_none());
        let old = match (submission.replaces, submission.if_live, earlier.live_with(drafts)) {
            (Some(id), ..) if made.is_none_or(|made| made.proposal.replaces != Some(id)) => Some(id),
            (None, Some(IfLive::StartOver), Some(live)) if made.is_none() => Some(live.id),
            (None, Some(IfLive::Resume), Some(live)) => return Ok(Intent::Same(live.clone().into())),
            _ => None,
        };
        let Some(old) = old else {
            let known = match duplicate {
                Some(run) => Some(run.clone()),
                None => self.untold(submission).await?,
            };
            return Ok(known.map_or(Intent::New(earlier.into(), None), |run| Intent::Same(run.into())));
        };
        let old = self.run_to_replace(old, submission).await?;
        earlier.set_aside(old.id);
        Ok(match earlier.duplicate_of(drafts).await?.cloned() {
            Some(other) if old.state.is_final() => Intent::Same(other.into()),
            _ => Intent::New(earlier.into(), (!old.state.is_final()).then(|| old.into())),
        })
    }

    pub(super) fn asker(&self, planned: &Planned<'_>) -> Asker {
        Asker {
            origin: planned.planner.origin.clone(),
            caller: self.caller.clone(),
            is_guarded: self.guarding.is_some(),
        }
    }

    async fn run_to_replace(&self, id: RunId, submission: &Submission) -> Result<Run> {
        let run = self.own_run(id).await?;
        if self.planning.match_user(&run, submission.on_behalf_of.as_deref()).await? != UserMatch::Same {
            return Err(Kind::Forbidden
                .because("`replaces` names a run with another `on_behalf_of`")
                .hint("Nothing was stored or sent. A run can be replaced only by one for the same user."));
        }
        if matches!(run.state, RunState::Succeeded | RunState::Partial) {
            let cause = format!("run {id} has ended as `{}`, and its effects stand", run.state);
            return Err(Kind::Conflict.because(cause).hint("Nothing was stored or sent."));
        }
        Ok(run)
    }

    /// The agent's last run of the very same steps for the same user, however that stands. No target is read for this.
    pub async fn last_like(&self, submission: &Submission) -> Result<Option<Run>> {
        let contract = self.contract().await?;
        let keys = self.keys.require()?;
        let user = submission.on_behalf_of.as_deref();
        let mut identities = Vec::new();
        let mut first = None;
        for asked in &submission.steps {
            let action = contract.action(&asked.action)?;
            let params = action.params.check(&asked.params)?;
            identities.push(keys.identity(&action.name, &params));
            let key = action.key_of(&params, user);
            first.get_or_insert_with(|| keys.fingerprint(&self.agent.tenant, &action.name, &key));
        }
        let Some(run) = self.newest_with(first.unwrap_or_default(), user).await? else { return Ok(None) };
        let launch = self.guarding.as_ref().and_then(|it| it.launch);
        let is_recent =
            |step: &Step| !run.state.is_final() || self.clock.now() < run.updated_at + step.spec.repeat_after_ms;
        let is_like = run.writes().map(|step| step.submitted.identity).eq(identities)
            && (run.proposal.repeat, run.proposal.launch) == (submission.repeat, launch)
            && run.writes().all(is_recent);
        Ok(is_like.then_some(run))
    }

    /// Whether `run`, which is [`AgentSession::last_like`] a submission, answers it whatever a read of its target may show.
    pub async fn answers_unread(&self, run: &Run) -> Result<bool> {
        if !run.state.is_final() {
            return Ok(true);
        }
        let contract = self.contract().await?;
        for step in run.writes() {
            let may_be_new_wish = contract.repeat_terms(contract.action(&step.spec.action)?).is_unkeyed;
            if may_be_new_wish || step.is_unproven() || !step.spec.holds_its_key() || !step.state.has_effect() {
                return Ok(false);
            }
        }
        Ok(!run.proposal.repeat)
    }

    async fn newest_with(&self, fingerprint: Digest, user: Option<&str>) -> Result<Option<Run>> {
        for id in self.store.newest_with(fingerprint, &self.agent.name, user).await? {
            let run = self.store.run(id).await?;
            if self.may_read(&run) && self.planning.match_user(&run, user).await? == UserMatch::Same {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// The last run like `submission`, if it has ended since the caller last heard of it. One that went through and
    /// is no duplicate has been overwritten since, and so is asked for anew.
    async fn untold(&self, submission: &Submission) -> Result<Option<Run>> {
        let last = if submission.asks_again { self.last_like(submission).await? } else { None };
        let Some(run) = last.filter(|run| run.state.is_final()) else { return Ok(None) };
        let knows = self.runs.knows_outcome(&run, &self.caller).await?;
        let overwritten =
            run.state == RunState::Succeeded && !submission.repeat && !run.writes().any(Step::is_unproven);
        Ok((!knows && !overwritten).then_some(run))
    }
}
