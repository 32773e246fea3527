//! What keeps a system's writes from going for now: an outage, throttling, or an operator's pause.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::domain::call::wire::Delivery;
use crate::domain::log::event::Proposal;
use crate::domain::state::step::Step;
use crate::domain::value::ids::{DecisionId, Name, RunId, Tenant};
use crate::domain::value::time::{Span, Time};

const PAUSE: &str = "pause ";
const AFTER: &str = "after ";
pub const SHORTEST_WAIT: Span = Span::from_millis(500);
pub const LONGEST_WAIT: Span = Span::minutes(5);
const LONGEST_THROTTLE: Span = Span::seconds(30);
/// A write may take a turn of the rate limit that lies this far ahead, and wait for it.
pub const TURN_AHEAD: Span = Span::seconds(1);

/// A barrier, as it is put in a step's way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenBreaker {
    pub id: String,
    pub why: String,
    pub opens_at: Time,
}

/// What keeps a call waiting for its turn.
pub fn wait_for_call(earlier: RunId) -> OpenBreaker {
    let why = format!("its client made the call {earlier} first");
    OpenBreaker { id: format!("{AFTER}{earlier}"), why, opens_at: Time::NEVER }
}

/// The call that a step with this barrier waits for.
pub fn awaited_call(barrier: &str) -> Option<RunId> {
    barrier.strip_prefix(AFTER)?.parse().ok()
}

pub fn is_pause(barrier: &str) -> bool {
    barrier.starts_with(PAUSE)
}

/// How long to wait after trouble that has lasted `so_far`, so that the end of a short one is noticed soon.
pub fn back_off(so_far: Span) -> Span {
    Span::from_millis(so_far.millis() / 10).clamp(SHORTEST_WAIT, LONGEST_WAIT)
}

/// How long to leave a system alone that has throttled us for `so_far`, and names no time. So the pause doubles.
pub fn throttle_pause(so_far: Span) -> Span {
    so_far.clamp(SHORTEST_WAIT, LONGEST_THROTTLE)
}

/// What a call says of an outage. Other tenants are told, so it quotes no reply.
pub fn sign_of_outage(delivery: &Delivery) -> Option<String> {
    match delivery {
        // A server may forbid one tool, slow us down or forget a session, and be up all the while.
        Delivery::TurnedAway { reply, .. } if matches!(reply.status, 403 | 429) => None,
        Delivery::SessionOver => None,
        Delivery::NotSent { why } | Delivery::TurnedAway { why, .. } => Some(why.clone()),
        Delivery::Lost { .. } => Some("it does not answer".into()),
        Delivery::Answered(reply) => reply.sign_of_outage(),
    }
}

/// How a system has been doing, for all tenants that share an account of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Condition {
    /// How many calls in a row have failed, since when, and how.
    pub failures: usize,
    pub failing_since: Time,
    pub why: String,
    pub is_down: bool,
    pub closed_until: Time,
    /// Since when it has been asking us to slow down, if it still is.
    pub throttled_since: Option<Time>,
    /// The next turn that its rate limit has for a write, and the time between turns.
    pub turn_at: Time,
    pub gap: Span,
}

impl Condition {
    pub fn opens_at(&self) -> Time {
        self.closed_until.max(self.turn_at - TURN_AHEAD)
    }

    /// How many of the waiting writes are worth trying once it opens.
    pub fn room(&self) -> usize {
        match self.gap.millis() {
            _ if self.is_down || self.throttled_since.is_some() => 1,
            0 => usize::MAX,
            gap => (TURN_AHEAD.millis() / gap + 1) as usize,
        }
    }

    pub fn in_words(&self, system: &str, now: Time) -> String {
        match self.is_down {
            true => format!("{system} is down ({})", self.why),
            false if self.closed_until > now || self.throttled_since.is_some() => {
                format!("{system} has asked us to slow down")
            }
            false => format!("{system} is at its rate limit"),
        }
    }
}

crate::domain::words! {
    pub enum Scope { System, Action, Agent }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    /// That of its order.
    pub id: DecisionId,
    pub scope: Scope,
    /// For an action, a glob.
    pub name: String,
    /// Those of its operator. Empty means all.
    pub tenants: Vec<Tenant>,
    pub operator: Name,
    pub reason: String,
    pub since: Time,
}

impl Pause {
    /// `action` is the one that the agent asked for. An undo is the contract's doing, and not the agent's.
    pub fn holds(&self, run: &Proposal, step: &Step, action: &str) -> bool {
        let named = match self.scope {
            Scope::System => self.name == step.spec.system,
            Scope::Action => [action, &step.spec.action].iter().any(|it| WildMatch::new(&self.name).matches(it)),
            Scope::Agent => self.name == run.agent.as_str() && run.corrects.is_none() && !step.is_undo(),
        };
        named && (self.tenants.is_empty() || self.tenants.contains(&run.tenant))
    }

    /// Its reason stays out, since it may speak of other tenants.
    pub fn barrier(&self) -> OpenBreaker {
        let why = format!("{} has paused the {} {}", self.operator, self.scope, self.name);
        OpenBreaker { id: format!("{PAUSE}{}", self.id), why, opens_at: Time::NEVER }
    }
}
