//! Plays one recorded write through a contract, with no system at hand.

use crate::domain::types::quorum::Quorum;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::contract::{Action, Contract, RecordStatus, Vars};
use crate::domain::call::mask::holds_mask;
use crate::domain::call::outcome::{Outcome, classify};
use crate::domain::call::wire::{Delivery, Exchange, Request, RequestText};
use crate::domain::state::run::Run;
use crate::domain::state::step::Step;
use crate::domain::types::observation::Finding;
use crate::domain::types::plan::Snapshot;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{StepId, Tenant};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::time::{Span, Time};
use crate::planner::{Planning, Reader, Source};

/// What went into a write and what came back, masked as the audit log has it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    pub id: StepId,
    pub action: String,
    pub tenant: Tenant,
    pub run: Json,
    pub at: Time,
    pub params: Json,
    pub draft: Option<Json>,
    pub before: Option<Snapshot>,
    pub reply: Option<Delivery>,
    /// The calls of its last look, and when that was.
    #[serde(default)]
    pub looks: Vec<Exchange>,
    pub looked_at: Option<Time>,
    /// What a contract should make of it.
    #[serde(default)]
    pub expect: Json,
}

impl Source for Recorded {
    fn fetch<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Delivery> {
        // A mask is spelled one way where it was recorded, and escaped where it is put in again.
        let plain = |request: &Request| {
            let request = request.text();
            let text = format!("{} {} {}", request.method, request.path, request.body.as_deref().unwrap_or_default());
            crate::domain::call::mask::without_masks(&percent_encoding::percent_decode_str(&text).decode_utf8_lossy())
        };
        let found = self.looks.iter().find(|exchange| plain(&exchange.request) == plain(request));
        let RequestText { method, path, .. } = request.text();
        let none = || Delivery::NotSent { why: format!("no reply to {method} {path} is recorded") };
        Box::pin(std::future::ready(found.map_or_else(none, |exchange| exchange.delivery.clone())))
    }
}

impl Recorded {
    /// `None` if its parameters are no longer kept.
    pub async fn of(planning: &Planning, run: &Run, step: &Step) -> Result<Option<Recorded>> {
        let plan = &step.plan;
        let mut payloads = Payloads::default();
        let before = plan.before.map(|it| it.snapshot);
        let reply = step.last_answer().and_then(|it| it.external_response);
        let observation = step.last_probe.as_ref().filter(|_| step.undo.is_none());
        let (looked_at, looks) =
            observation.and_then(|(at, observation)| Some((*at, observation.exchanges?))).or(step.found_by).unzip();
        let wanted = [Some(plan.params), plan.draft, before, reply, looks];
        planning.store.load(run.id, wanted.into_iter().flatten().collect(), &mut payloads).await?;
        Ok(payloads.get(plan.params).map(|params| Recorded {
            id: step.id,
            action: step.spec.action.clone(),
            tenant: run.proposal.tenant.clone(),
            run: Vars::of_run(&run.origin()),
            at: step.sent_at().unwrap_or(step.added_at),
            params,
            draft: payloads.get(plan.draft),
            before: payloads.get(before),
            reply: payloads.get(reply),
            looks: payloads.get(looks).unwrap_or_default(),
            looked_at,
            expect: Json::Null,
        }))
    }

    pub fn is_masked(&self) -> bool {
        holds_mask(&self.params) || self.before.as_ref().is_some_and(|it| holds_mask(&it.state))
    }

    /// What `contract` makes of it: its verdict, request, outcome and so on, each in words.
    pub async fn replay(&self, contract: &Contract) -> Json {
        let refused = |why: String| Json::object([("verdict", format!("refused: {why}").into())]);
        let Some(action) = contract.actions.get(&self.action) else { return refused("there is no such action".into()) };
        let params = match action.params.check_recorded(&self.params) {
            Ok(params) => params,
            Err(error) => return refused(error.cause),
        };
        let vars = Vars::within(self.run.clone(), self.tenant.as_str(), self.id, &params).at(self.at);
        let mut vars = vars.with_before(self.before.clone());
        vars.draft.clone_from(&self.draft);
        let prepared = contract.prepare(action, &vars, contract, 0);
        let verdict = match (&prepared.verdict.denied, prepared.verdict.approvals) {
            (Some(why), _) => format!("denied: {why}"),
            (None, 0) => "goes at once".into(),
            (None, people) if !prepared.verdict.groups.is_empty() => {
                let quorum = Quorum { people, groups: prepared.verdict.groups.clone() };
                format!("needs {} to approve: {}", quorum.in_words(), prepared.verdict.reasons.join(" "))
            }
            (None, needed) => format!("needs {needed} to approve: {}", prepared.verdict.reasons.join(" ")),
        };
        let request = prepared.request.map_or_else(|why| format!("cannot be built: {why}"), |it| it.lines().join("\n"));
        let mut made = vec![("verdict", verdict), ("request", request)];
        let mut vars = vars.sent_at(Some(self.at));
        if let Some(reply) = &self.reply {
            let outcome =
                classify(reply, Span::ZERO, self.at, |reply, body| action.judge_reply(&vars, reply, body)).outcome;
            vars.result = reply.reply().and_then(|reply| reply.json()).ok().filter(|_| outcome == Outcome::Applied);
            made.push(("outcome", outcome.to_string()));
        }
        if let Some(result) = &vars.result {
            let flaws = action.fields.flaws(result, &vars).into_iter().filter(|flaw| !holds_mask(&flaw.value));
            let flaws = Vec::from_iter(flaws.map(|flaw| flaw.in_words()));
            made.push(("reply", if flaws.is_empty() { "as expected".into() } else { flaws.join("; ") }));
            let undoing =
                action.undo.as_ref().and_then(|undo| Some((&undo.action, undo.plan(action, &vars, None).ok()?)));
            made.extend(undoing.map(|(name, undoing)| ("undo", format!("{name} {}", undoing.params))));
        }
        if !self.looks.is_empty() {
            made.push(("look", self.look(action, &vars).await.unwrap_or_else(|why| format!("failed: {why}"))));
        }
        Json::object(made.into_iter().map(|(name, words)| (name, words.into())))
    }

    async fn look(&self, action: &Action, vars: &Vars) -> Result<String, String> {
        let mut viewer = Reader { source: self, exchanges: &mut Vec::new() };
        if let Some(probe) = &action.probe {
            let (records, whole) = viewer.list(probe, vars).await?;
            let age = self.looked_at.unwrap_or(self.at) - self.at;
            let status = match records.as_slice() {
                [record] => action.judge_record(vars, record, Default::default()),
                _ => RecordStatus::Done,
            };
            let (finding, why) = match status {
                RecordStatus::Done => probe.judge(&records, &probe.wanted(vars)?, whole, age),
                RecordStatus::Failed => (Finding::Absent, status.in_words()),
                _ => (Finding::Inconclusive, status.in_words()),
            };
            return Ok(format!("{finding}: {why}"));
        }
        let state = viewer.read(action.read.as_ref(), vars).await?.map(|(snapshot, _)| snapshot.state);
        let expect = action.read.as_ref().and_then(|read| read.expect(vars));
        Ok(match state.zip(expect).map(|(state, expect)| crate::domain::value::diff::in_words(&expect, &state)) {
            Some(Some(fields)) => format!("differs: the target has another {fields}"),
            Some(None) => "applied: the target shows it".into(),
            None => "inconclusive: there is nothing to compare".into(),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// `verdict`, `request`, `outcome`, `reply`, `undo` or `look`.
    pub part: String,
    pub was: String,
    pub now: Option<String>,
}

/// The parts of `was` that differ in `now`. What `was` leaves out does not count.
pub fn changes(was: &Json, now: &Json) -> Vec<Change> {
    let change = |(part, was): (&String, &Json)| Change {
        part: part.clone(),
        was: was.plain(),
        now: now.get(part).map(Json::plain),
    };
    was.fields().map(change).filter(|change| Some(&change.was) != change.now.as_ref()).collect()
}
