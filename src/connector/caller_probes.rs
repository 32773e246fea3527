//! Has the agent's own process run a probe. The question and the answer pass through the store, since the worker that asks
//! and the server that the agent polls may be different processes.
//!
//! Both are encrypted: a question holds unmasked values, and a forged answer could settle a doubt.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::{Caller, Connector};
use crate::domain::call::function::{FunctionReply, PROBE_SUFFIX};
use crate::domain::call::mcp::ToolCall;
use crate::domain::call::wire::{Delivery, Reply};
use crate::domain::types::principal::Agent;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;
use crate::home::Sealed;
use crate::store::{AgentOf, ProbeState};

/// A process that is connected polls again at once, so it takes a probe well within this.
const TAKEN_WITHIN: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// A probe as the agent's process gets it.
#[derive(Serialize, Deserialize)]
pub struct AskedProbe {
    pub id: Digest,
    pub action: String,
    /// The write's `step`, `params` and `result`.
    pub about: Json,
}

impl Connector {
    pub(super) async fn ask_caller(
        &self,
        caller: Caller<'_>,
        agent: &Name,
        system: &str,
        probe: &ToolCall,
    ) -> Delivery {
        let asked = AskedProbe {
            id: self.rng.random(),
            action: probe.tool.strip_suffix(PROBE_SUFFIX).unwrap_or(&probe.tool).into(),
            about: Json::parse_remote(&probe.arguments).unwrap_or_default(),
        };
        let time_out = caller.contract.systems.get(system).map_or(Span::ZERO, |system| system.timeout);
        let answered = async {
            let sealed = self.seal_for("question", asked.id, agent)?.encrypt(&asked, &*self.rng)?;
            let whose = AgentOf { tenant: caller.tenant, agent };
            self.store.ask_probe(asked.id, whose, &asked.action, &sealed, self.clock.now()).await?;
            self.await_answer(asked.id, agent, time_out).await
        };
        let delivery = answered.await.unwrap_or_else(|error| Delivery::NotSent { why: error.cause });
        // A row that stays is removed with a later one.
        let _ = self.store.forget_probe(asked.id, self.clock.now()).await;
        delivery
    }

    async fn await_answer(&self, id: Digest, agent: &Name, time_out: Span) -> Result<Delivery> {
        let (mut changes, asked_at) = (self.store.changes(), Instant::now());
        loop {
            match self.store.probe_state(id).await? {
                ProbeState::Answered(sealed) => {
                    let reply: Option<Reply> = self.seal_for("answer", id, agent)?.decrypt(&sealed);
                    return reply
                        .map(Delivery::Answered)
                        .ok_or_else(|| Kind::Damaged.because("its answer has been altered"));
                }
                ProbeState::Asked if asked_at.elapsed() > TAKEN_WITHIN => {
                    return Ok(Delivery::NotSent {
                        why: format!("no process of {agent} that has this probe is connected"),
                    });
                }
                ProbeState::Taken if asked_at.elapsed() > TAKEN_WITHIN + time_out.duration() => {
                    return Ok(Delivery::Lost {
                        why: format!("its caller has not answered in {time_out}"),
                        partial: None,
                    });
                }
                ProbeState::Asked | ProbeState::Taken => drop(timeout(BETWEEN_LOOKS, changes.changed()).await),
            }
        }
    }

    /// The probes of `actions` that wait for `agent`. No other poll gets them.
    pub async fn take_probes(&self, agent: &Agent, actions: &[String]) -> Result<Vec<AskedProbe>> {
        let mut probes = Vec::new();
        for (id, sealed) in
            self.store.take_probes(AgentOf { tenant: &agent.tenant, agent: &agent.name }, actions).await?
        {
            probes.extend(self.seal_for("question", id, &agent.name)?.decrypt(&sealed));
        }
        Ok(probes)
    }

    pub async fn answer_probe(&self, agent: &Agent, id: Digest, reply: FunctionReply) -> Result<()> {
        let sealed = self.seal_for("answer", id, &agent.name)?.encrypt(&Reply::Function(reply), &*self.rng)?;
        if self.store.answer_probe(id, AgentOf { tenant: &agent.tenant, agent: &agent.name }, &sealed).await? {
            return Ok(());
        }
        Err(Kind::NotFound.because("nobody waits for this probe any more").hint("It is asked again when it is due."))
    }

    fn seal_for(&self, part: &str, id: Digest, agent: &Name) -> Result<Sealed<'_>> {
        Ok(Sealed::named(&self.home, self.keys.require()?, "probes", Digest::of_value(&(part, id, agent))))
    }
}
