//! When a system may be called: outages, `Retry-After` and rate limits, shared by all workers.

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::caller::Caller;
use super::{BreakerState, Connector};
use crate::contract::{Access, System};
use crate::domain::call::outcome::{Answer, Outcome};
use crate::domain::call::wire::{Delivery, Request, RequestText};
use crate::domain::state::run::Run;
use crate::domain::types::breaker::SHORTEST_WAIT;
use crate::domain::types::breaker::throttle_pause;
use crate::domain::types::breaker::{
    Condition, LONGEST_WAIT, OpenBreaker, TURN_AHEAD, awaited_call, back_off, is_pause, sign_of_outage,
};
use crate::domain::types::call_session::CallStanding;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::time::{Span, Time};
use crate::store::Among;

/// What an agent is told of a pause, whose end nobody knows.
const ASK_AGAIN_IN: Span = Span::minutes(1);

/// For how long an answered write shows that its system is up.
const KNOWN_UP_FOR: Span = Span::seconds(5);
/// How long a read that nobody waits for may wait for its turn.
const PATIENCE: Span = Span::minutes(5);

/// One account of one system.
pub struct Breaker<'a> {
    connector: &'a Connector,
    name: &'a str,
    system: &'a System,
    id: String,
}

pub struct Admitted {
    /// Its turn under the rate limit.
    pub at: Time,
    pub condition: Condition,
}

/// The system that a barrier stands for, and the tenant if it has an account of its own.
pub fn system_behind(barrier: &str) -> Option<(&str, Option<&str>)> {
    let mut words = barrier.strip_prefix("system ")?.split(' ');
    Some((words.next()?, words.next()))
}

impl<'a> Breaker<'a> {
    pub fn to(connector: &'a Connector, caller: Caller<'a>, name: &str) -> Option<Breaker<'a>> {
        let (name, system) = caller.contract.systems.get_key_value(name)?;
        let account = if system.has_own_route(caller.tenant) { format!(" {}", caller.tenant) } else { String::new() };
        Some(Breaker { connector, name, system, id: format!("system {name}{account}") })
    }

    pub fn system(&self) -> &System {
        self.system
    }

    async fn state<T>(&self, with: impl FnOnce(&mut BreakerState) -> T) -> T {
        with(self.connector.breaker_states.lock().await.entry(self.id.clone()).or_default())
    }

    /// Until a write has been answered, no more go at once than it takes to see an outage. Else a whole backlog
    /// could end in doubt.
    pub async fn half_open_permit(&self) -> Option<OwnedSemaphorePermit> {
        let unknown = |known: &mut BreakerState| {
            let few = || Semaphore::new(self.system.down_after).into();
            (known.known_up_until <= self.connector.clock.now())
                .then(|| known.half_open_permits.get_or_insert_with(few).clone())
        };
        let permit = self.state(unknown).await?.acquire_owned().await.ok()?;
        self.state(unknown).await.map(|_| permit)
    }

    /// A system that is down or throttles us is tried by one write at a time, and by those that wait for it first.
    pub async fn admit_write(&self, waits_at: Option<&str>) -> Result<Result<Admitted, OpenBreaker>> {
        let store = &self.connector.store;
        let now = self.connector.clock.now();
        let condition = store.condition(&self.id).await?;
        let mut may_go = condition.opens_at() <= now;
        if may_go && (condition.is_down || condition.throttled_since.is_some()) {
            let its_turn = waits_at == Some(&self.id) || store.waiting_at(&self.id, Among::All, 1).await?.is_empty();
            let pause = if condition.is_down { back_off(now - condition.failing_since) } else { SHORTEST_WAIT };
            may_go = its_turn && store.take_trial(&self.id, condition.closed_until, now + pause).await?;
        }
        let at = match self.system.gaps[Access::Write as usize] {
            Some(gap) if may_go => store.take_turn(&self.id, now, gap, TURN_AHEAD).await?,
            _ => may_go.then_some(now),
        };
        let why = condition.in_words(self.name, now);
        let opens_at = condition.opens_at();
        Ok(at.map(|at| Admitted { at, condition }).ok_or_else(|| OpenBreaker { id: self.id.clone(), why, opens_at }))
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether the system has lately answered a write of this process, and has no rate limit to take a turn under.
    pub async fn needs_no_turn(&self) -> bool {
        let now = self.connector.clock.now();
        self.system.gaps[Access::Write as usize].is_none() && self.state(|known| known.known_up_until > now).await
    }

    /// No other write is risked until this one has ended.
    pub async fn trial_begins(&self) -> Result<()> {
        self.connector.store.mark_down(&self.id, self.connector.clock.now() + self.system.timeout).await
    }

    /// `was` is the condition in which the write was admitted.
    pub async fn write_ended(
        &self,
        request: &Request,
        delivery: &Delivery,
        answer: &Answer,
        was: &Condition,
    ) -> Result<()> {
        let store = &self.connector.store;
        let is_declared = matches!(answer.outcome, Outcome::Applied | Outcome::Refused);
        let outage = sign_of_outage(delivery).filter(|_| !is_declared);
        let is_up = outage.is_none();
        let up_until = if is_up { self.connector.clock.now() + KNOWN_UP_FOR } else { Time::default() };
        self.state(|known| {
            known.known_up_until = up_until;
            known.failed_requests.retain(|_| !is_up);
        })
        .await;
        match outage {
            Some(why) => self.call_failed(request, delivery, &why, answer.outcome == Outcome::Unknown).await?,
            None if was.failures > 0 => {
                store.mark_up(&self.id).await?;
                if was.is_down {
                    tracing::info!(system = %self.name, "system up");
                }
            }
            None => {}
        }
        let now = self.connector.clock.now();
        match answer.retry_after_ms.filter(|_| !is_declared) {
            wait if answer.status == Some(429) && !is_declared => self.throttled(wait).await,
            Some(wait) => store.close_until(&self.id, now + wait).await,
            None if was.throttled_since.is_some() && is_up => store.end_throttle(&self.id, now + SHORTEST_WAIT).await,
            None => Ok(()),
        }
    }

    /// A 429 slows the whole account, for as long as the reply says, or else for longer each time.
    pub(super) async fn throttled(&self, retry_after: Option<Span>) -> Result<()> {
        let store = &self.connector.store;
        let now = self.connector.clock.now();
        let since = store.mark_throttled(&self.id, now).await?;
        store.close_until(&self.id, now + retry_after.unwrap_or(throttle_pause(now - since))).await
    }

    /// A 500 may be about the one request, so each request counts once towards an outage, however often it is tried.
    pub(super) async fn call_failed(
        &self,
        request: &Request,
        delivery: &Delivery,
        why: &str,
        is_costly: bool,
    ) -> Result<()> {
        if delivery.http_reply().is_some_and(|reply| reply.status == 500)
            && !self.connector.store.condition(&self.id).await?.is_down
        {
            let RequestText { path, body, .. } = request.text();
            if !self.state(|known| known.failed_requests.insert(Digest::of_value(&(path, body)))).await {
                return Ok(());
            }
        }
        self.failed(why, is_costly).await
    }

    /// A try that `is_costly` has left a write in doubt, so those are spaced further apart.
    pub async fn failed(&self, why: &str, is_costly: bool) -> Result<()> {
        let now = self.connector.clock.now();
        let Condition { failures, failing_since, is_down, .. } =
            self.connector.store.count_failure(&self.id, now, why).await?;
        if is_down || failures >= self.system.down_after {
            let so_far = now - failing_since;
            let wait = back_off(so_far).max(if is_costly { so_far.min(LONGEST_WAIT) } else { Span::ZERO });
            self.connector.store.mark_down(&self.id, now + wait).await?;
            if !is_down {
                tracing::warn!(system = %self.name, "system down");
            }
        }
        Ok(())
    }

    /// Waits for a read's turn, unless that lies beyond the system's time-out. An outage does not hold reads up.
    pub(super) async fn admit_read(&self, is_patient: bool) -> Result<(), String> {
        let now = self.connector.clock.now();
        let until = self.state(|known| known.no_reads_until).await;
        if until > now + if is_patient { PATIENCE } else { Span::ZERO } {
            return Err(format!("{} has asked us to wait until {until}", self.name));
        }
        if until > now {
            tokio::time::sleep((until - now).duration()).await;
        }
        let Some(gap) = self.system.gaps[Access::Read as usize] else { return Ok(()) };
        let now = self.connector.clock.now();
        let ahead = if is_patient { PATIENCE.max(gap) } else { self.system.timeout };
        let turn = self.connector.store.take_turn(&format!("reads of {}", self.id), now, gap, ahead).await;
        let turn = turn.map_err(|error| error.cause)?.ok_or_else(|| format!("{} is at its rate limit", self.name))?;
        tokio::time::sleep((turn - now).duration()).await;
        Ok(())
    }

    /// Returns whether it has asked us to come back.
    pub(super) async fn read_ended(&self, delivery: &Delivery) -> bool {
        let now = self.connector.clock.now();
        let Some(wait) = delivery.http_reply().filter(|reply| !reply.is_2xx()).and_then(|reply| reply.retry_after(now))
        else {
            return false;
        };
        self.state(|known| known.no_reads_until = now + wait).await;
        true
    }
}

impl Connector {
    /// When a barrier opens, and for how many steps.
    async fn opening(&self, barrier: &str) -> Result<(Time, usize)> {
        if let Some(earlier) = awaited_call(barrier) {
            let is_pending = self.store.run(earlier).await?.call_standing() == CallStanding::Pending;
            return Ok((if is_pending { Time::NEVER } else { Time::default() }, usize::MAX));
        }
        if !is_pause(barrier) {
            return self.store.condition(barrier).await.map(|condition| (condition.opens_at(), condition.room()));
        }
        let stands = self.registry.directory().await?.pauses.iter().any(|pause| pause.barrier().id == barrier);
        Ok((if stands { Time::NEVER } else { Time::default() }, usize::MAX))
    }

    /// The steps that waited behind another write or at a barrier and may now go, and when more will.
    pub async fn freed(&self, among: impl Into<Among<'_>>, limit: usize) -> Result<(Vec<(RunId, StepId)>, Time)> {
        let among = among.into();
        let mut freed = self.store.freed_steps(among, limit).await?;
        let mut next = Time::NEVER;
        for barrier in self.store.open_breakers().await? {
            match self.opening(&barrier).await? {
                (at, usize::MAX) if at <= self.clock.now() => {
                    freed.extend(self.store.waiting_at(&barrier, among, limit).await?)
                }
                // Where only some may go, all runs stand in one line.
                (at, room) if at <= self.clock.now() => {
                    let first = self.store.waiting_at(&barrier, Among::All, room).await?.into_iter();
                    freed.extend(
                        first.filter(|(run, _)| !matches!(among, Among::Run(only) if only != *run)).take(limit),
                    );
                }
                (at, _) => next = next.min(at),
            }
        }
        Ok((freed, next))
    }

    /// In seconds, while a step of `run` cannot go.
    pub async fn worth_asking_in(&self, run: &Run) -> Result<Option<u64>> {
        let Some((step, at)) = run.active_steps().find_map(|step| Some((step, step.retry_at?))) else {
            return Ok(None);
        };
        let at = match &step.barrier {
            Some(barrier) => self.opening(barrier).await?.0,
            None => at,
        };
        Ok(Some(if at == Time::NEVER { ASK_AGAIN_IN } else { at - self.clock.now() }.whole_seconds().max(1)))
    }
}
