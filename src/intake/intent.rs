//! Whether a submission is a run that is known already, a new one, or one that starts another over.

use super::plan::Planned;
use super::submission::IfLive;
use super::{Intake, Submission};
use crate::domain::error::{Kind, Result};
use crate::domain::event::What;
use crate::domain::run::{Run, RunState};
use crate::domain::step::Step;
use crate::site::Earlier;

pub enum Intent<'a> {
    Same(Box<Run>),
    /// With the run that is to be ended first.
    New(Earlier<'a>, Option<Box<Run>>),
}

impl Intake {
    pub(super) async fn intent(&self, submission: &Submission, planned: &Planned<'_>) -> Result<Intent<'_>> {
        let drafts = &planned.drafts;
        let mut earlier = Earlier::find(&self.site, drafts.iter().map(|it| it.plan.fingerprint).collect()).await?;
        let duplicate = earlier.duplicate_of(drafts, &planned.origin.proposal).await?;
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
            return Ok(known.map_or(Intent::New(earlier, None), |run| Intent::Same(run.into())));
        };
        let old = self.own_run(old).await?;
        if matches!(old.state, RunState::Succeeded | RunState::Partial) {
            let cause = format!("run {} has ended as `{}`, and its effects stand", old.id, old.state);
            return Err(Kind::Conflict.because(cause).hint("Nothing was stored or sent."));
        }
        earlier.set_aside(old.id);
        Ok(match earlier.duplicate_of(drafts, &planned.origin.proposal).await?.cloned() {
            Some(other) if old.state.is_final() => Intent::Same(other.into()),
            _ => Intent::New(earlier, (!old.state.is_final()).then(|| old.into())),
        })
    }

    /// The caller's last run of the very same steps, however that stands. No target is read for this.
    pub async fn last_like(&self, submission: &Submission) -> Result<Option<Run>> {
        let (contract, keys, mut identities) = (self.contract().await?, self.site.keys()?, Vec::new());
        let mut first = None;
        for asked in &submission.steps {
            let action = contract.action(&asked.action)?;
            let params = action.params.check(&asked.params)?;
            identities.push(keys.identity(&action.name, &params));
            let key = action.key_of(&params, submission.on_behalf_of.as_deref());
            first.get_or_insert_with(|| keys.fingerprint(&self.agent.tenant, &action.name, &key));
        }
        let Some(id) = self.site.store.newest_with(first.unwrap_or_default(), &self.agent.name).await? else {
            return Ok(None);
        };
        let run = self.site.store.run(id).await?;
        let launch = self.guarding.as_ref().and_then(|it| it.launch);
        let is_recent =
            |step: &Step| !run.state.is_final() || self.site.now() < run.updated_at + step.spec.repeat_after_ms;
        let is_like = run.writes().map(|step| step.submitted.identity).eq(identities)
            && (run.proposal.repeat, run.proposal.launch) == (submission.repeat, launch)
            && run.writes().all(is_recent);
        Ok(is_like.then_some(run))
    }

    /// That run, if it has ended since the agent last heard of it. One that went through and is no duplicate has been
    /// overwritten since, and so is asked for anew.
    async fn untold(&self, submission: &Submission) -> Result<Option<Run>> {
        let last = if submission.asks_again { self.last_like(submission).await? } else { None };
        let Some(run) = last.filter(|run| run.state.is_final()) else { return Ok(None) };
        let told = self.site.store.last_beside(run.id).await?.map(|event| event.entry.what);
        let knows = matches!(told, Some(What::AgentTold { state, .. }) if state.is_final());
        let overwritten =
            run.state == RunState::Succeeded && !submission.repeat && !run.writes().any(Step::is_unproven);
        Ok((!knows && !overwritten).then_some(run))
    }
}
