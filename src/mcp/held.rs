//! The calls that one client has had held: their order, and what happens in their sessions while they wait.

use std::time::Duration;

use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use super::client::Client;
use super::upstream::Current;
use crate::agent::{Accepted, AgentSession, Submission};
use crate::app::App;
use crate::domain::types::call_session::{CallSession, CallStanding, SessionNews};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;

/// A call names only so many earlier ones. Each of those waits for the ones before it.
const MOST_NAMED: usize = 50;
/// Each time that a held call is told of other calls, the next time comes this much later, so that an agent that keeps
/// reading does not fill the audit log.
const PAUSE_GROWS_BY: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

struct HeldCall {
    run: RunId,
    step: String,
    /// `None` once its run knows that the session has ended.
    made_in: Option<Current>,
    /// How many of the session's calls its run knows of.
    known_calls: usize,
    pause: Duration,
    next_news_at: Instant,
}

pub struct HeldCalls {
    client_id: Digest,
    system: String,
    /// Those that are not settled, the oldest first. The lock is fair, so calls are stored in the order in which they came.
    open: Mutex<Vec<HeldCall>>,
    placed: Notify,
}

impl HeldCalls {
    pub fn new(client_id: Digest, system: String) -> HeldCalls {
        HeldCalls { client_id, system, open: Mutex::default(), placed: Notify::new() }
    }

    /// Submits a call that was made in the session `current`.
    pub async fn submit(
        &self,
        app: &App,
        agent: &AgentSession,
        submission: &Submission,
        (current, client): (Current, &Client),
    ) -> Result<Accepted> {
        let mut open = self.open.lock().await;
        let roots = client.roots().await?;
        let mut pending = Vec::new();
        let mut in_doubt = Vec::new();
        let mut settled = Vec::new();
        for call in open.iter().rev() {
            if pending.len() == MOST_NAMED {
                break;
            }
            match app.store.run(call.run).await?.call_standing() {
                CallStanding::Pending => pending.push(call.run),
                CallStanding::InDoubt if in_doubt.len() < MOST_NAMED => in_doubt.push(call.run),
                CallStanding::InDoubt => {}
                CallStanding::Done | CallStanding::NotDone => settled.push(call.run),
            }
        }
        pending.reverse();
        in_doubt.reverse();
        open.retain(|call| !settled.contains(&call.run));

        let known_calls = current.session.call_count();
        self.placed.notify_waiters();
        let session = CallSession {
            id: current.id,
            client: self.client_id,
            system: self.system.clone(),
            host: app.connector.mcp.host.get().copied(),
            roots,
            was_used: known_calls > 0,
            pending,
            in_doubt,
        };
        let accepted = agent.submit(&Submission { session: Some(session.into()), ..submission.clone() }, None).await?;
        // A call that is made again may be one of an earlier client, and later calls then wait for that one.
        let is_new = !open.iter().any(|call| call.run == accepted.run.id);
        if is_new && !accepted.run.state.is_final() {
            open.push(HeldCall {
                run: accepted.run.id,
                step: accepted.run.step_at(0).map(|step| step.id.to_string()).unwrap_or_default(),
                made_in: (!accepted.duplicate).then_some(current),
                known_calls,
                pause: Duration::ZERO,
                next_news_at: Instant::now(),
            });
        }
        Ok(accepted)
    }

    /// Returns once the next call knows which calls came before it.
    pub async fn until_one_has_its_place(&self) {
        self.placed.notified().await;
    }

    /// Whether [`HeldCalls::record_news`] has something to do.
    pub fn have_news(&self) -> bool {
        self.open.try_lock().is_ok_and(|open| open.iter().any(HeldCall::has_news))
    }

    /// Tells each call of the calls that have passed in its session, and of that session's end. With `is_closing`, the
    /// session is about to end.
    pub async fn record_news(&self, agent: &AgentSession, client: &Client, is_closing: bool) -> Result<()> {
        let mut open = self.open.lock().await;
        for call in open.iter_mut().filter(|call| is_closing || call.has_news()) {
            let Some(Current { session, .. }) = call.made_in.clone() else { continue };
            let (total, mut calls) = session.calls_since(call.known_calls);
            let listed = calls.len();
            calls.retain(|logged| logged.step.as_ref().is_none_or(|step| !step.starts_with(&call.step)));
            let count = total - call.known_calls - (listed - calls.len());
            if count > 0 {
                let calls = agent.calls_in_words(&self.system, &calls).await?;
                let standing = agent.tell_held_call(call.run, SessionNews::CallsPassed { calls, count }).await?;
                call.pause = LONGEST_PAUSE.min(call.pause + PAUSE_GROWS_BY);
                call.next_news_at = Instant::now() + call.pause;
                call.made_in.take_if(|_| matches!(standing, CallStanding::Done | CallStanding::NotDone));
            }
            call.known_calls = total;
            if is_closing || !session.is_open() {
                agent.tell_held_call(call.run, SessionNews::Ended { roots: client.last_roots() }).await?;
                call.made_in = None;
            }
        }
        Ok(())
    }
}

impl HeldCall {
    fn has_news(&self) -> bool {
        let Some(Current { session, .. }) = &self.made_in else { return false };
        let has_new_calls = session.call_count() > self.known_calls;
        !session.is_open() || (has_new_calls && self.next_news_at <= Instant::now())
    }
}
