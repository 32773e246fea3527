//! What a step's expressions can see.

use super::eval::Scope;
use crate::domain::call::params::{is_clear, is_known, with_placeholders};
use crate::domain::state::run::Origin;
use crate::domain::types::plan::Snapshot;
use crate::domain::types::principal::Agent;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::time::Time;

#[derive(Clone, Default)]
pub struct Vars {
    /// With placeholders for the parameters that are not known yet.
    params: Json,
    /// Only the parameters that are known.
    known: Json,
    step: Json,
    run: Json,
    tenant: Json,
    before: Option<Json>,
    version: Option<Json>,
    now: Option<(Time, Json)>,
    pub result: Option<Json>,
    pub draft: Option<Json>,
}

impl Vars {
    pub fn new(origin: &Origin, step: StepId, params: &Json) -> Vars {
        Vars::within(Vars::of_run(origin), origin.proposal.tenant.as_str(), step, params)
    }

    /// What `run` stands for.
    pub fn of_run(Origin { id, proposal, on_behalf_of }: &Origin) -> Json {
        let optional = |text: &Option<String>| text.clone().map_or(Json::Null, Json::String);
        Json::object([
            ("id", id.to_string().into()),
            ("kind", proposal.kind.to_string().into()),
            ("goal", optional(&proposal.goal)),
            ("agent", proposal.agent.as_str().into()),
            ("on_behalf_of", optional(on_behalf_of)),
            ("steps", (proposal.steps as i64).into()),
            ("targets", (proposal.targets as i64).into()),
        ])
    }

    /// For a step whose run is not at hand.
    pub fn within(run: Json, tenant: &str, step: StepId, params: &Json) -> Vars {
        Vars {
            step: Json::object([("id", step.to_string().into()), ("key", first_key(step).into())]),
            run,
            tenant: tenant.into(),
            ..Vars::of_params(params)
        }
    }

    pub fn of_sample(run: RunId, step: StepId, params: &Json) -> Vars {
        let named = [("id", run.to_string().into()), ("kind", "saga".into()), ("agent", "contract-test".into())];
        let rest = [
            ("goal", "A test of the contract".into()),
            ("on_behalf_of", Json::Null),
            ("steps", 1.into()),
            ("targets", 1.into()),
        ];
        Vars::within(Json::object(named.into_iter().chain(rest)), "sandbox", step, params)
    }

    /// For a guarded read, which belongs to no run yet.
    pub fn of_read(agent: &Agent, on_behalf_of: Option<&str>, params: &Json) -> Vars {
        let run =
            [("agent", agent.name.as_str().into()), ("on_behalf_of", on_behalf_of.map_or(Json::Null, Json::from))];
        Vars { run: Json::object(run), tenant: agent.tenant.as_str().into(), ..Vars::of_params(params) }
    }

    /// To an expression, a field that is to be cleared is null.
    fn of_params(params: &Json) -> Vars {
        let params =
            Json::object(params.fields().map(|(name, it)| (name, if is_clear(it) { Json::Null } else { it.clone() })));
        let known = Json::object(params.fields().filter(|(_, it)| is_known(it)).map(|(name, it)| (name, it.clone())));
        Vars { params: with_placeholders(&params), known, ..Vars::default() }
    }

    pub(in crate::contract) fn with_params(&self, params: &Json) -> Vars {
        let Vars { params, known, .. } = Vars::of_params(params);
        Vars { params, known, ..self.clone() }
    }

    pub fn at(self, now: Time) -> Vars {
        Vars { now: Some((now, now.to_string().into())), ..self }
    }

    pub(in crate::contract) fn tenant(&self) -> String {
        self.tenant.plain()
    }

    pub(in crate::contract) fn now(&self) -> Option<Time> {
        self.now.as_ref().map(|(time, _)| *time)
    }

    pub(in crate::contract) fn known(&self) -> &Json {
        &self.known
    }

    pub fn with_before(self, before: Option<Snapshot>) -> Vars {
        let version = before.as_ref().and_then(|before| before.version.clone()).map(Json::String);
        Vars { before: before.map(|before| before.state), version, ..self }
    }

    pub fn sent_at(mut self, at: Option<Time>) -> Vars {
        at.into_iter().for_each(|at| self.step.set("sent_at", at.to_string().into()));
        self
    }

    pub fn params(&self) -> &Json {
        &self.params
    }

    pub fn before(&self) -> Option<&Json> {
        self.before.as_ref()
    }

    pub fn is_resolved(&self) -> bool {
        self.params == self.known
    }

    /// The same, but an expression that needs an unknown parameter fails.
    pub fn without_placeholders(&self) -> Vars {
        Vars { params: self.known.clone(), ..self.clone() }
    }

    pub(in crate::contract) fn scope(&self) -> Scope<'_> {
        (Scope::default().with("params", &self.params).with("step", &self.step).with("run", &self.run))
            .with("tenant", &self.tenant)
            .with("before", &self.before)
            .with("version", &self.version)
            .with("result", &self.result)
            .with("draft", &self.draft)
            .with("now", self.now.as_ref().map(|(_, text)| text))
    }
}

/// `step.key`. It differs from the step's id, so that a person's retry can replace it in a request and leave the id.
pub fn first_key(step: StepId) -> String {
    format!("{step}-1")
}
