//! Moves a run by an input, and reports how it stands.

use super::Runs;
use crate::domain::log::event::{Actor, Entry};
use crate::domain::state::run::{Input, Report, Run};
use crate::domain::state::step::Step;
use crate::domain::types::call_session::{CallSession, SessionNews};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::payload::Payloads;
use crate::store::{Change, MOST_CONFLICTS};
use crate::tasks::offload;

/// Moving every step of a run with more writes than this takes tens of milliseconds.
const SLOW_TO_MOVE: usize = 1_000;

impl Runs {
    /// Applies `input` to `run` and commits what follows, with whatever `attach` adds to the change.
    /// `run` never gets ahead of the store, whatever fails.
    pub async fn apply(
        &self,
        run: &mut Run,
        input: &Input,
        actor: &Actor,
        attach: impl Fn(&mut Change),
    ) -> Result<Vec<Entry>> {
        Ok(self.apply_all(run, &[input], actor, attach).await?.remove(0))
    }

    /// The same for several facts in one commit. Returns the events of each.
    pub async fn apply_all(
        &self,
        run: &mut Run,
        facts: &[&Input],
        actor: &Actor,
        attach: impl Fn(&mut Change),
    ) -> Result<Vec<Vec<Entry>>> {
        for _ in 0..MOST_CONFLICTS {
            let known = run.events;
            if let Some(entries) = self.try_apply_all(run, facts, actor, &attach).await? {
                return Ok(entries);
            }
            self.store.catch_up_wholly(run).await?;
            if run.events == known {
                // The run is as it was, so one of the caller's guards failed.
                break;
            }
        }
        Err(Kind::Conflict.because(format!("run {} changed meanwhile", run.id)).hint("Try again."))
    }

    /// The same, but `None` on a conflict.
    pub async fn try_apply_all(
        &self,
        run: &mut Run,
        facts: &[&Input],
        actor: &Actor,
        attach: impl Fn(&mut Change),
    ) -> Result<Option<Vec<Vec<Entry>>>> {
        // One fact, such as a halt, can move every step of a batch.
        if run.proposal.steps > SLOW_TO_MOVE {
            offload::now().await;
        }
        let mut next = run.clone();
        let entries = facts
            .iter()
            .map(|input| next.handle(input, actor.clone(), self.clock.now()))
            .collect::<Result<Vec<_>>>()?;
        if next.events == run.events {
            return Ok(Some(entries));
        }
        let mut change = Change::of_run(&next, entries.concat());
        attach(&mut change);
        if self.store.commit(change).await?.is_err() {
            return Ok(None);
        }
        let has_gone_wrong = !run.call_standing().went_wrong() && next.call_standing().went_wrong();
        *run = next;
        if has_gone_wrong && run.proposal.session.is_some() {
            // If this fails, each later call finds out just before it would be sent.
            let _ = Box::pin(self.tell_later_calls(run, actor)).await;
        }
        Ok(Some(entries))
    }

    /// For a held call that was rejected, has failed or is in doubt.
    async fn tell_later_calls(&self, earlier: &Run, actor: &Actor) -> Result<()> {
        let Some(session) = &earlier.proposal.session else { return Ok(()) };
        let news = Input::Session(SessionNews::EarlierCallWentWrong { run: earlier.id });
        for id in self.store.open_runs_by_term(&CallSession::client_term(session.client)).await? {
            let mut later = self.store.run(id).await?;
            if later.proposal.session.as_ref().is_some_and(|session| session.pending.contains(&earlier.id)) {
                self.apply(&mut later, &news, actor, |_| {}).await?;
            }
        }
        Ok(())
    }

    /// A report without the list of steps, which is most of the cost of a large one.
    pub async fn outline(&self, run: &Run) -> Result<Report> {
        let mut payloads = Payloads::default();
        self.store.load(run.id, Report::outline_needs(run).collect(), &mut payloads).await?;
        Ok(Report { retry_after: self.connector.worth_asking_in(run).await?, ..Report::outline(run, &payloads) })
    }

    /// Whether the caller of `step` should ask for its permit now.
    pub async fn can_begin(&self, run: &Run, step: &Step) -> Result<bool> {
        let now = self.clock.now();
        // The first test saves most reads of the directory.
        Ok(step.can_begin(now) && run.invites_caller(step, &*self.registry.directory().await?, now))
    }

    pub async fn report(&self, run: &Run) -> Result<Report> {
        let mut payloads = Payloads::default();
        self.store.load(run.id, Report::needs(run).collect(), &mut payloads).await?;
        let mut report =
            Report { retry_after: self.connector.worth_asking_in(run).await?, ..Report::of(run, &payloads) };
        for (line, step) in report.steps.iter_mut().zip(run.writes()).filter(|(_, step)| step.spec.by_caller) {
            line.can_begin = Some(self.can_begin(run, step).await?);
        }
        Ok(report)
    }
}
