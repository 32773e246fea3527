//! A case as it is put before a person. A decision's record holds this very page.

use std::collections::BTreeMap;

use serde::Serialize;

use super::story::Story;
use super::{CaseFile, Desk, Moment, Offer, history, offers, sides};
use crate::domain::case::{CaseKind, Parked, Remedy};
use crate::domain::diff::Row;
use crate::domain::digest::{Digest, Payloads};
use crate::domain::error::Result;
use crate::domain::ids::{CaseId, Name, RunId, Tenant};
use crate::domain::money::Money;
use crate::domain::run::Run;
use crate::domain::step::{Step, Tier};
use crate::domain::time::Time;
use crate::domain::wire::Request;

/// How many waiting writes, and how many repeated ones, a page names.
const NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Page {
    pub id: CaseId,
    pub kind: CaseKind,
    pub run: RunId,
    pub version: u32,
    pub title: String,
    pub remedies: Vec<Remedy>,
    pub open: bool,
    pub tier: Tier,
    pub tenant: Tenant,
    pub agent: Name,
    pub opened_at: Time,
    pub due_at: Time,
    pub manifest: Digest,
    /// What the run is doing.
    pub purpose: Vec<Note>,
    pub steps: Vec<StepLine>,
    /// Where it is stuck, or why it needs consent.
    pub situation: Vec<Note>,
    pub requests: Vec<Outgoing>,
    pub comparisons: Vec<Comparison>,
    pub offers: Vec<Offer>,
    /// The latest decision, and what has followed it.
    pub aftermath: Vec<Moment>,
    /// A decision that has been handed in, and that no worker has taken.
    pub waiting: Option<String>,
    /// The message for the system's support, once the case has been escalated.
    pub escalation: Option<String>,
    /// Another open case of the same run, to go on with.
    pub next_case: Option<(CaseId, CaseKind)>,
}

crate::domain::words! {
    pub enum Tone { Plain, Quiet, Good, Warning, Bad }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    pub tone: Tone,
    pub text: String,
}

impl Tone {
    pub fn note(self, text: impl Into<String>) -> Note {
        Note { tone: self, text: text.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StepLine {
    pub mark: char,
    pub tone: Tone,
    pub title: String,
    pub system: String,
    /// The id of the record that it made.
    pub record: String,
    pub status: String,
}

/// A request as it will be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outgoing {
    /// Its number in the plan, where the case has several.
    pub number: Option<usize>,
    pub system: String,
    /// The parameters, with money as money.
    pub params: Vec<(String, String)>,
    pub request: Option<Request>,
    /// What to know about a request that is not whole yet.
    pub caveat: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Comparison {
    pub heading: String,
    pub left: String,
    pub right: String,
    /// When the left and the right side were read from the system.
    pub seen_at: [Option<Time>; 2],
    pub rows: Vec<Row>,
    /// Fields beyond the most that a page holds.
    pub omitted: usize,
    pub money: BTreeMap<String, Money>,
}

impl Page {
    pub fn offer(&self, remedy: Remedy) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.remedy == remedy)
    }
}

/// An earlier write that a step may repeat.
pub(super) struct Twin {
    pub of: crate::domain::ids::StepId,
    pub step: Step,
    pub payloads: Payloads,
}

impl Desk {
    /// The case as it is now.
    pub async fn page(&self, file: &mut CaseFile) -> Result<Page> {
        file.catch_up(&self.site).await?;
        let (run, case) = (&file.run, file.case());
        let (held_up, twins) = (self.held_up(file).await?, self.twins(file).await?);
        let story = Story { file, zone: &self.zone, now: self.site.now(), held_up: &held_up, twins: &twins };
        let offers = offers::all(&story, &self.operator().await?);
        let waiting = self.waiting_on(case.id).await?.filter(|statement| statement.version == case.version);
        Ok(Page {
            id: case.id,
            kind: case.kind,
            run: run.id,
            version: case.version,
            title: run.case_title(case).to_owned(),
            remedies: offers.iter().map(|offer| offer.remedy).collect(),
            open: case.open,
            tier: file.subject().spec.tier,
            tenant: run.proposal.tenant.clone(),
            agent: run.proposal.agent.clone(),
            opened_at: case.opened_at,
            due_at: case.due_at,
            manifest: run.manifest(case),
            purpose: story.purpose(),
            steps: story.steps(),
            situation: story.situation(),
            requests: sides::requests(file),
            comparisons: sides::comparisons(file, &twins),
            offers,
            aftermath: file.aftermath.iter().filter_map(|event| history::moment(&story, event)).collect(),
            waiting: waiting
                .map(|said| format!("{}'s `{}` is recorded, waiting for a worker.", said.operator, said.remedy)),
            escalation: (case.open && case.parked == Some(Parked::Escalated)).then(|| story.message_for_support()),
            next_case: run.cases().find(|other| other.open && other.id != case.id).map(|other| (other.id, other.kind)),
        })
    }

    /// The titles of the writes that wait behind this case's run.
    async fn held_up(&self, file: &CaseFile) -> Result<Vec<String>> {
        let mut titles = Vec::new();
        for (run, step) in self.site.store.held_up_by(file.run.id, NAMED + 1).await? {
            titles.extend(self.other_run(file, run).await?.find_step(step).map(|step| step.plan.title.clone()));
        }
        Ok(titles)
    }

    async fn twins(&self, file: &CaseFile) -> Result<Vec<Twin>> {
        let mut twins = Vec::new();
        let repeats = file.run.steps_of(file.case()).filter_map(|step| Some((step.id, step.plan.repeats.clone()?)));
        for (of, repeat) in repeats.take(NAMED).collect::<Vec<_>>() {
            let Some(step) = self.other_run(file, repeat.run).await?.find_step(repeat.step).cloned() else { continue };
            let mut payloads = Payloads::default();
            self.site
                .store
                .load(repeat.run, [Some(step.plan.params), step.result].into_iter().flatten().collect(), &mut payloads)
                .await?;
            twins.push(Twin { of, step, payloads });
        }
        Ok(twins)
    }

    async fn other_run(&self, file: &CaseFile, id: RunId) -> Result<Run> {
        if id == file.run.id { Ok(file.run.clone()) } else { self.run(id).await }
    }
}
