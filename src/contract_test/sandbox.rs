//! The part of a test that only reads: do a sandbox's replies still fit the contract?

use futures_util::future::BoxFuture;

use super::ContractTest;
use crate::connector::Connector;
use crate::contract::{Access, Action, Fields, Params, Read, Sample, Vars};
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::http::HttpReply;
use crate::domain::call::wire::{Delivery, Exchange, Request};
use crate::domain::types::plan::Snapshot;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::text::list;
use crate::planner::{Reader, Source};

pub(super) struct Sandbox<'a> {
    connector: &'a Connector,
    pub endpoint: Endpoint,
}

impl Source for Sandbox<'_> {
    fn fetch<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Delivery> {
        Box::pin(self.connector.ask(&self.endpoint, request))
    }
}

/// What an action's read and probe show at one moment.
#[derive(Default, PartialEq)]
pub(super) struct View {
    pub snapshot: Option<Snapshot>,
    pub records: Option<Vec<Json>>,
}

impl<'a> ContractTest<'a> {
    /// With no `names`, every action and read.
    pub async fn of_sandbox(mut self, names: &[String]) -> Result<ContractTest<'a>> {
        let contract = self.contract;
        let is_wanted = |name: &String| names.is_empty() || names.contains(name);
        names
            .iter()
            .filter(|name| !contract.reads.contains_key(*name))
            .try_for_each(|name| contract.action(name).map(drop))?;
        for read in contract.reads.values().filter(|read| is_wanted(&read.name)) {
            if let Some(vars) = self.sampled(&read.name, &read.system, read.sample.as_ref(), &read.params) {
                self.try_read(&read.name, &read.system, &read.read, &vars).await;
            }
        }
        let serves = |action: &Action| {
            let tried = || contract.actions.values().filter(|other| other.sample.is_some() && self.may_write);
            tried().any(|it| {
                it.undo
                    .iter()
                    .map(|it| &it.action)
                    .chain(it.draft.iter().map(|it| &it.action))
                    .any(|it| *it == action.name)
            })
        };
        let actions = contract.actions.values().filter(|it| {
            is_wanted(&it.name) && !it.drafted && !it.is_run_by_caller() && (it.sample.is_some() || !serves(it))
        });
        for action in actions.collect::<Vec<_>>() {
            let Some(vars) = self.sampled(&action.name, &action.system, action.sample.as_ref(), &action.params) else {
                continue;
            };
            let Some(vars) = self.try_looks(action, vars).await else { continue };
            if self.may_write {
                self.try_write(action, vars).await;
            }
        }
        Ok(self)
    }

    fn sampled(&mut self, name: &str, system: &str, sample: Option<&Sample>, params: &Params) -> Option<Vars> {
        let has_sandbox = self.contract.systems[system].sandbox(Access::Read, &self.connector.env).is_some();
        let Some(sample) = sample.filter(|_| has_sandbox) else {
            let why = if has_sandbox { "it has no `sample`".into() } else { format!("{system} has no `sandbox`") };
            self.skip(name, "sample", why);
            return None;
        };
        let step = self.new_step();
        let vars = sample.params(step, self.connector.clock.now()).and_then(|given| self.vars(step, params, &given));
        vars.map_err(|why| self.fail(name, "sample", why)).ok()
    }

    pub(super) fn new_step(&self) -> StepId {
        StepId::new(self.connector.clock.now(), self.connector.rng.random())
    }

    pub(super) fn vars(&self, step: StepId, params: &Params, given: &Json) -> Result<Vars, String> {
        let params = params.check(&params.coerce(given)).map_err(|error| error.cause)?;
        let run = RunId::new(self.connector.clock.now(), self.connector.rng.random());
        Ok(Vars::of_sample(run, step, &params).at(self.connector.clock.now()))
    }

    pub(super) fn sandbox(&self, system: &str, access: Access) -> Result<Sandbox<'a>, String> {
        let endpoint = self.contract.systems[system].sandbox(access, &self.connector.env);
        let endpoint = endpoint.ok_or_else(|| format!("{system} has no `sandbox`"))??;
        Ok(Sandbox { connector: self.connector, endpoint: self.connector.in_home(endpoint) })
    }

    /// `vars` with the target as it is, unless the action cannot be tried further.
    async fn try_looks(&mut self, action: &Action, mut vars: Vars) -> Option<Vars> {
        if let Some(read) = &action.read {
            let before = self.try_read(&action.name, &action.system, read, &vars).await?;
            vars = vars.with_before(before);
        }
        if let Some(probe) = action.probe.as_ref().filter(|probe| probe.request(&vars, None).is_ok()) {
            let mut exchanges = Vec::new();
            let listed = async {
                let source = self.sandbox(&action.system, Access::Read)?;
                Reader { source: &source, exchanges: &mut exchanges }.list(probe, &vars).await
            };
            let outcome = listed.await.and_then(|(records, whole)| match (records.len(), whole) {
                (1.., _) if probe.looks_for_step_id() => Err("it finds a write that was never made".into()),
                (_, false) => Err("it cannot get to the end of the list: check `more` and `next`".into()),
                _ => Ok("it can read the list"),
            });
            self.note(&action.name, "probe", outcome);
            self.try_listed(action, &exchanges, &vars);
        }
        Some(vars)
    }

    /// `None` if it has failed, and else the snapshot, unless it reads what only a write makes.
    async fn try_read(&mut self, name: &str, system: &str, read: &Read, vars: &Vars) -> Option<Option<Snapshot>> {
        let mut exchanges = Vec::new();
        let seen = async {
            let source = self.sandbox(system, Access::Read)?;
            Reader { source: &source, exchanges: &mut exchanges }.read(Some(read), vars).await
        };
        let Some((snapshot, body)) = seen.await.map_err(|why| self.fail(name, "read", why)).ok()? else {
            return Some(None);
        };
        if snapshot.state == Json::Null {
            self.skip(name, "read", "the sample's target does not exist in the sandbox");
        } else {
            self.try_state((name, "read"), read, (&snapshot.state, &body), vars);
        }
        Some(Some(snapshot))
    }

    pub(super) fn try_state(
        &mut self,
        (name, check): (&str, &'static str),
        read: &Read,
        (state, body): (&Json, &Json),
        vars: &Vars,
    ) {
        let lacking =
            Some(list(read.lacking(state))).filter(|it| !it.is_empty()).map(|it| format!("its reply gives no {it}"));
        let vars = vars.clone().with_before(Some(Snapshot { state: state.clone(), version: None }));
        let flaws = read.flaws(state, &vars).into_iter().map(|flaw| flaw.in_words());
        self.try_body((name, check), body, lacking.into_iter().chain(flaws).collect());
    }

    /// Other writes' records show values that ours may get one day.
    fn try_listed(&mut self, action: &Action, exchanges: &[Exchange], vars: &Vars) {
        let Some(body) = exchanges
            .first()
            .and_then(|it| it.delivery.reply().ok().filter(|it| it.http().is_none_or(HttpReply::is_2xx))?.json().ok())
        else {
            return;
        };
        let records = body.items().iter().chain(body.fields().flat_map(|(_, value)| value.items()));
        let flaws = flaws_of(&action.fields, records, vars);
        self.try_body((&action.name, "list"), &body, flaws);
    }

    pub(super) fn try_body(&mut self, (name, check): (&str, &'static str), body: &Json, mut faults: Vec<String>) {
        faults.extend(self.shapes.drift(format!("{name} {check}"), body));
        self.note(
            name,
            check,
            if faults.is_empty() { Ok("its fields are as expected") } else { Err(faults.join("; ")) },
        );
    }

    pub(super) async fn view(&self, action: &Action, vars: &Vars) -> Result<View, String> {
        let source = self.sandbox(&action.system, Access::Read)?;
        let mut viewer = Reader { source: &source, exchanges: &mut Vec::new() };
        let snapshot = viewer.read(action.read.as_ref(), vars).await?.map(|(snapshot, _)| snapshot);
        let Some(probe) = action.probe.as_ref().filter(|probe| probe.request(vars, None).is_ok()) else {
            return Ok(View { snapshot, records: None });
        };
        Ok(View { snapshot, records: Some(viewer.list(probe, vars).await?.0) })
    }
}

pub(super) fn flaws_of<'j>(fields: &Fields, records: impl IntoIterator<Item = &'j Json>, vars: &Vars) -> Vec<String> {
    let all = records.into_iter().flat_map(|record| fields.flaws(record, vars)).map(|flaw| flaw.in_words());
    indexmap::IndexSet::<_>::from_iter(all).into_iter().take(5).collect()
}
