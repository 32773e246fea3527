//! Turns what came back from a send into the step's answer, and commits it.

use std::time::Duration;

use super::job::Job;
use super::sent::Sent;
use crate::connector::url_of;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::HttpRequest;
use crate::domain::call::outcome::{Answer, Outcome, classify};
use crate::domain::call::wire::Reply;
use crate::domain::call::wire::Request;
use crate::domain::state::run::Input;
use crate::domain::types::permit::Permit;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;

/// A reply is worth waiting for a store that is briefly down. After this many tries, a second apart, the write is left
/// in doubt.
const RECORDING_TRIES: usize = 120;

impl Job<'_> {
    /// Classifies the delivery as the contract says, and keeps the reply as a payload.
    pub(super) async fn answer_of(&mut self, sent: &Sent, endpoint: &Endpoint) -> Result<Answer> {
        let contract = self.contract.clone();
        let action = contract.action(&self.step.spec.action)?;
        let now = self.worker.clock.now();
        let mut answer = classify(&sent.delivery, now - sent.started_at, now, |reply, body| {
            action.judge_reply(&sent.vars, reply, body)
        });

        // A token that has lapsed early is renewed once. If the new one is refused too, so is the write.
        let was_refused_before = self.step.last_answer().is_some_and(|last| last.status == answer.status);
        let will_renew_token = self.worker.connector.drop_refused_token(endpoint, &sent.delivery).await;
        if will_renew_token && answer.outcome == Outcome::Refused && !was_refused_before {
            answer.outcome = Outcome::RetryLater;
        }

        // The payloads of the plan were committed with the permit.
        self.planner.redactor.new = Default::default();
        answer.external_response = Some(self.keep(&sent.delivery)?);
        if let (Outcome::Applied, Ok(body)) = (answer.outcome, sent.delivery.reply().and_then(Reply::json)) {
            answer.result = Some(self.keep(&body)?);
            answer.external_id = self.external_id(sent.vars.clone(), &body)?;
        }
        if answer.outcome == Outcome::Refused
            && let Some(Request::Http(request)) = self.plain().get(self.step.plan.request)
        {
            let is_in_contract =
                contract.system_of(action).address(&self.planner.origin.proposal.tenant, &Json::Null).is_ok();
            answer.called = url_in_words(endpoint, &request, is_in_contract);
        }
        self.mask(
            answer
                .external_id
                .iter_mut()
                .chain(&mut answer.called)
                .chain(&mut answer.advice)
                .chain([&mut answer.summary]),
        );
        Ok(answer)
    }

    /// Commits `answer` as the outcome of the send that `permit` allowed.
    pub(super) async fn report(&self, permit: &Permit, answer: Answer) -> Result<()> {
        let input = Input::Answered { step: self.step.id, attempt: permit.attempt, answer };
        let mut recorded = self.commit(&input, Vec::new()).await;
        for _ in 0..RECORDING_TRIES {
            if !recorded.as_ref().is_err_and(|error| error.kind == Kind::Unavailable) {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            recorded = self.commit(&input, Vec::new()).await;
        }
        recorded.map(drop)
    }
}

/// A wrong base path is the usual cause of a new contract's 404, and only the whole URL shows it. A host that comes from
/// the environment is left out, since the audit log goes to people who may not know it.
fn url_in_words(endpoint: &Endpoint, request: &HttpRequest, with_host: bool) -> Option<String> {
    let url = url::Url::parse(&url_of(endpoint, &request.path)).ok()?;
    let host = if with_host { url.origin().ascii_serialization() } else { String::new() };
    let bare = format!("{host}{}", url.path());
    Some(format!("{} {}", request.method, clip(&endpoint.scrubber().error(&bare), 300)))
}
