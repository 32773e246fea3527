//! The one place where a write leaves: it is authorized, sent once, and reported.

use super::authorize::Clearance;
use super::job::Job;
use super::sent::{LateReply, Sent};
use super::shortcut::Handed;
use crate::connector::Breaker;
use crate::connector::mcp::{PendingCall, Waited};
use crate::contract::Vars;
use crate::contract::first_key;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::mcp::STEP;
use crate::domain::call::outcome::{Answer, Outcome};
use crate::domain::call::wire::Request;
use crate::domain::state::run::Input;
use crate::domain::types::permit::Permit;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::time::Span;
use crate::telemetry;

impl<'a> Job<'a> {
    pub async fn send(&mut self) -> Result<()> {
        if !self.is_its_turn().await? {
            return Ok(());
        }
        let system = self.system();
        let breaker = system.breaker(self.worker)?;
        let trial = breaker.half_open_permit().await;
        let Some(clearance) = self.authorize(&breaker).await? else { return Ok(()) };
        let next = self.send_cleared(clearance, &breaker).await?;
        drop(trial);
        self.keep_sending(next).await
    }

    /// Goes on with the run's later steps, for as long as each is cleared along with the answer before it.
    pub(super) async fn keep_sending(&mut self, mut cleared: Option<Clearance<'a>>) -> Result<()> {
        while let Some(clearance) = cleared {
            let system = self.system();
            cleared = self.send_cleared(clearance, &system.breaker(self.worker)?).await?;
        }
        Ok(())
    }

    /// If the next step has been cleared along with the answer, the job is about that step from here on.
    async fn send_cleared(&mut self, clearance: Clearance<'a>, breaker: &Breaker<'_>) -> Result<Option<Clearance<'a>>> {
        let Clearance { permit, endpoint, admitted, sending: _sending } = clearance;
        // From here on, a failure in the breaker's bookkeeping must not keep the reply from being recorded.
        if admitted.condition.is_down {
            let _ = breaker.trial_begins().await;
        }
        let span = telemetry::Span::of_send(&self.planner.origin.proposal, self.planner.origin.id, &self.step);
        let request = match self.request_to_send(&permit, &span)? {
            Ok(request) => request,
            Err(why) => {
                return self
                    .report(&permit, Answer::without_reply(Outcome::NotSent, why, Span::ZERO))
                    .await
                    .map(|()| None);
            }
        };
        let (sent, silent_call) = self.deliver(&permit, &endpoint, &request).await?;
        let answer = self.answer_of(&sent, &endpoint).await?;
        span.end_with(&answer);
        let _ = breaker.write_ended(&request, &sent.delivery, &answer, &admitted.condition).await;
        // Whatever keeps the next step from going with it, the answer is then recorded by itself.
        let answered = Input::Answered { step: self.step.id, attempt: permit.attempt, answer: answer.clone() };
        if answer.outcome == Outcome::Applied
            && let Ok(Handed::Over(next)) = self.hand_over(answered).await
        {
            return Ok(next.map(|next| *next));
        }
        self.report(&permit, answer).await?;
        if let Some(call) = silent_call {
            let run = self.planner.origin.id;
            self.worker.late_replies.expect(LateReply { run, step: self.step.id, permit, endpoint, sent, call });
        }
        Ok(None)
    }

    /// The request that `permit` allows, with its idempotency key and its trace, or why it can no longer be sent.
    fn request_to_send(&self, permit: &Permit, span: &telemetry::Span) -> Result<Result<Request, &'static str>> {
        let Some(mut request) = self.plain().get::<Request>(permit.external_request) else {
            return Ok(Err("the request is no longer stored"));
        };
        let action = self.contract.action(&self.step.spec.action)?;
        let header = self.contract.system_of(action).idempotency_header();
        match (header, &permit.idempotency_key) {
            (Some(header), Some(key)) => drop(request.labels_mut().insert(header.into(), key.clone())),
            (None, Some(key)) => request = request.replacing(&first_key(self.step.id), key),
            (_, None) => {}
        }
        for (name, value) in span.context() {
            request.labels_mut().entry(name).or_insert(value);
        }
        if let Request::Tool(call) = &mut request {
            call.meta.insert(STEP.into(), permit.idempotency_key.clone().unwrap_or_else(|| self.step.id.to_string()));
        }
        if self.worker.clock.now() > permit.expires_at {
            return Ok(Err("the worker stalled before sending"));
        }
        Ok(Ok(request))
    }

    /// Also gives the call if it has timed out, and its reply may still come.
    async fn deliver(
        &self,
        permit: &Permit,
        endpoint: &Endpoint,
        request: &Request,
    ) -> Result<(Sent, Option<Box<PendingCall>>)> {
        let params: Json = self.plain().require(self.step.plan.params)?;
        let started_at = self.worker.clock.now();
        let mut vars = Vars::new(&self.planner.origin, self.step.id, &params);
        vars.draft = self.plain().get(self.step.plan.draft);
        let vars = vars.with_before(self.plain().get(permit.before_snapshot)).sent_at(Some(started_at));

        let mut waited = self.worker.connector.begin(endpoint, request).await;
        let (delivery, silent_call) = loop {
            match waited {
                Waited::Ended(delivery) => break (delivery, None),
                Waited::Silent(lost, call) => break (lost, Some(call)),
                Waited::Working(call) => {
                    // If this fails, the lease lapses, and the reply then settles a doubt.
                    let still_working = Input::StillWorking { step: self.step.id, attempt: permit.attempt };
                    let _ = self.commit(&still_working, Vec::new()).await;
                    waited = call.wait(endpoint.timeout).await;
                }
            }
        };
        Ok((Sent { vars, started_at, delivery }, silent_call))
    }
}
