//! A run, with the part of its worker, its remote system and its operators played by the test.

use std::sync::Arc;

use ed25519_dalek::SigningKey;

use crate::domain::call::outcome::{Answer, Outcome};
use crate::domain::log::chain::{PublicKey, Signature};
use crate::domain::log::event::{Actor, Entry, Proposal};
use crate::domain::state::case::Case;
use crate::domain::state::directory::Directory;
use crate::domain::state::run::{Input, NewStep, Origin, Ready, Ruling, Run, Task, Work};
use crate::domain::state::step::Step;
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::decision::{Signed, Statement, Via};
use crate::domain::types::observation::{Finding, Observation};
use crate::domain::types::plan::{Plan, Seen, Spec, UndoTerms, Verdict};
use crate::domain::types::principal::{Agent, Operator, Role};
use crate::domain::types::run::RunKind;
use crate::domain::types::step::{StepRole, StepState, Strength, Tier};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{DecisionId, Name, RunId, StepId, Tenant, WorkerId};
use crate::domain::value::payload::Commitment;
use crate::domain::value::time::{Span, Time};

const START: Time = Time::from_millis(1_800_000_000_000);
pub const TIMEOUT: Span = Span::seconds(10);
pub const CONFIRM_WITHIN: Span = Span::hours(24);
pub const EXECUTE_WITHIN: Span = Span::minutes(15);

pub const AGENT: &str = "bot";
pub const APPROVER: &str = "ada";
pub const SECOND_APPROVER: &str = "ben";
pub const SUPPORT: &str = "sam";

fn digest(text: &str) -> Digest {
    Digest::of(&[text.as_bytes()])
}

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn tenant() -> Tenant {
    "acme".parse().unwrap()
}

fn id_of(title: &str) -> StepId {
    StepId::new(START, digest(title))
}

/// A snapshot of a target in the given version.
pub fn target_at(version: &str) -> Option<Seen> {
    Some(Seen { snapshot: Commitment(digest(version)), version: digest(version), at: START })
}

/// A write that needs no approval, and has no probe, undo or idempotency key. Tests name a step by its title.
pub fn write(title: &str) -> NewStep {
    let spec = Spec {
        role: StepRole::Write,
        parent: None,
        action: title.into(),
        system: "shop".into(),
        tier: Tier::Reversible,
        optional: false,
        timeout_ms: TIMEOUT,
        confirm_within_ms: CONFIRM_WITHIN,
        execute_within_ms: EXECUTE_WITHIN,
        repeat_after_ms: Span::hours(24),
        idempotency_window_ms: None,
        has_read: false,
        has_probe: false,
        undo: None,
        needed_results: Vec::new(),
        checks_reply: false,
        granted_as: None,
        beyond_grant: false,
        collect: None,
        bound: false,
        leaves: Vec::new(),
        has_draft: false,
        lifetime_ms: None,
        ends_within_ms: None,
        staged: false,
        at_most_once: false,
        requested_by: None,
        by_caller: false,
        system_label: None,
    };
    let plan = Plan {
        title: title.into(),
        target: Some(title.into()),
        lane: Some(digest(title)),
        subject: None,
        link: None,
        fingerprint: digest(title),
        identity: digest(title),
        params: Commitment(digest(title)),
        requested_fields: Vec::new(),
        resolved: true,
        draft: None,
        request: Some(Commitment(digest(title))),
        whole: true,
        before: None,
        unread: None,
        reads: None,
        expect: None,
        verdict: Verdict::default(),
        repeats: None,
        money: Default::default(),
        amount: None,
        held: None,
        cover: None,
        advice: None,
    };
    NewStep { id: id_of(title), spec, plan, conflict: None }
}

impl NewStep {
    pub fn needing_approvals(mut self, approvals: usize) -> NewStep {
        self.plan.verdict.approvals = approvals;
        self.plan.before = target_at("v1");
        self
    }

    pub fn with_probe(mut self) -> NewStep {
        self.spec.has_probe = true;
        self
    }

    pub fn with_idempotency_key(mut self) -> NewStep {
        self.spec.idempotency_window_ms = Some(Span::hours(24));
        self
    }

    pub fn with_undo(mut self) -> NewStep {
        self.spec.undo = Some(UndoTerms { action: "undo".into(), strength: Strength::Strong, can_read_back: false });
        self
    }
}

pub struct Scene {
    pub run: Run,
    pub directory: Directory,
    pub now: Time,
    /// Every event of the run so far.
    pub log: Vec<Entry>,
}

impl Scene {
    pub fn saga(steps: impl IntoIterator<Item = NewStep>) -> Scene {
        let steps = Vec::from_iter(steps);
        let proposal = Proposal {
            kind: RunKind::Saga,
            steps: steps.len(),
            targets: steps.len(),
            ..Proposal::without_steps(tenant(), name(AGENT), 1)
        };
        let origin = Origin { id: RunId::new(START, digest("run")), proposal, on_behalf_of: None };
        let (run, log) = Run::propose(origin, steps, Vec::new(), Actor::Agent(name(AGENT)), START).unwrap();
        Scene { run, directory: directory(), now: START, log }
    }

    pub fn step(&self, title: &str) -> &Step {
        self.run.step(id_of(title))
    }

    pub fn state(&self, title: &str) -> StepState {
        self.step(title).state
    }

    /// What a worker is asked to do, now or later, by the title of each step.
    pub fn tasks(&self) -> Vec<(&str, Task)> {
        self.run.agenda().map(|(_, step, task)| (self.run.step(step).plan.title.as_str(), task)).collect()
    }

    pub fn open_case(&self) -> Option<&Case> {
        self.run.cases().find(|case| case.open)
    }

    pub fn open_kind(&self) -> Option<CaseKind> {
        self.open_case().map(|case| case.kind)
    }

    pub fn handle(&mut self, input: Input) -> Result<()> {
        let worker = Actor::Worker(WorkerId::new(START, digest("worker")));
        let entries = self.run.handle(&input, worker, self.now)?;
        self.log.extend(entries);
        Ok(())
    }

    pub fn wait(&mut self, span: Span) {
        self.now = self.now + span;
        self.handle(Input::Tick).unwrap();
    }

    fn finish(&mut self, title: &str, task: Task, work: Work) {
        assert!(self.tasks().contains(&(title, task)), "{title} has no task {task:?}: {:?}", self.tasks());
        let input = Input::Worked { step: id_of(title), as_of: self.step(title).last_event, work: Box::new(work) };
        self.handle(input).unwrap();
    }

    /// The worker's last check before a send, which finds the step as it was planned.
    pub fn authorize(&mut self, title: &str) {
        self.authorize_with(title, |_| {});
    }

    /// The same, but the check finds that `change` has happened since.
    pub fn authorize_with(&mut self, title: &str, change: impl FnOnce(&mut Plan)) {
        let mut plan = self.step(title).plan.clone();
        change(&mut plan);
        let ready = Ready {
            plan,
            followers: Vec::new(),
            rebound: Vec::new(),
            shows_effect: false,
            credential: None,
            begun_with: None,
            revoked: false,
            conflict: None,
            failing_batch: None,
            is_superseded: false,
            usually_within: Span::ZERO,
            directory: Arc::new(self.directory.clone()),
        };
        self.finish(title, Task::Send, Work::Ready(Box::new(ready)));
    }

    /// The system's answer to the latest attempt.
    pub fn answer(&mut self, title: &str, outcome: Outcome) {
        let answer = Answer::without_reply(outcome, outcome.to_string(), Span::ZERO);
        self.handle(Input::Answered { step: id_of(title), attempt: self.step(title).attempts.len(), answer }).unwrap();
    }

    pub fn send(&mut self, title: &str, outcome: Outcome) {
        self.authorize(title);
        assert_eq!(self.state(title), StepState::Sending);
        self.answer(title, outcome);
    }

    pub fn probe(&mut self, title: &str, finding: Finding) {
        let observation = Observation {
            evidence: Some(Commitment(digest(&finding.to_string()))),
            ..Observation::without_evidence(finding, finding.to_string())
        };
        self.finish(title, Task::Probe, Work::Probed(observation));
    }

    /// Plans the undo of a write and sends it.
    pub fn undo(&mut self, title: &str, outcome: Outcome) {
        let undo_title = format!("undo {title}, after event {}", self.run.events);
        let mut undo = write(&undo_title);
        undo.spec.role = StepRole::Undo;
        undo.spec.parent = Some(id_of(title));
        self.finish(title, Task::PlanUndo, Work::UndoPlanned(Ok(Box::new(undo))));
        self.send(&undo_title, outcome);
    }

    /// A decision on the open case as it is now, which has not been handed in yet.
    pub fn decision(&self, operator: &str, remedy: Remedy) -> Input {
        let case = self.open_case().expect("a case is open");
        let statement = Statement {
            id: DecisionId::new(self.now, digest(&format!("{operator} {}", self.run.events))),
            tenant: tenant(),
            run: self.run.id,
            case: case.id,
            version: case.version,
            manifest: self.run.manifest(case),
            operator: name(operator),
            remedy,
            reason: "Checked".into(),
            typed: None,
            values: Commitment(digest("values")),
            shown: Commitment(digest("page")),
            via: Via::Workbench,
            spent_ms: Span::seconds(5),
            decided_at: self.now,
        };
        Input::Decided(Box::new(Ruling {
            statement,
            // A worker verifies the signature before the run sees the decision.
            signed: Signed::new(String::new(), Signature(String::new())),
            edits: Vec::new(),
            result: None,
            external_id: None,
            booked: None,
            wait_until: None,
            review: None,
            directory: Arc::new(self.directory.clone()),
        }))
    }

    pub fn decide(&mut self, operator: &str, remedy: Remedy) -> Result<()> {
        self.handle(self.decision(operator, remedy))
    }
}

fn directory() -> Directory {
    let mut directory = Directory::default();
    for (operator, role) in [(APPROVER, Role::Approver), (SECOND_APPROVER, Role::Approver), (SUPPORT, Role::Support)] {
        let public_key = PublicKey(SigningKey::from_bytes(digest(operator).bytes()).verifying_key());
        let operator = Operator {
            name: name(operator),
            roles: vec![role],
            tenants: Vec::new(),
            groups: Vec::new(),
            public_key,
            revoked: false,
            account: None,
        };
        directory.operators.insert(operator.name.clone(), operator);
    }
    let agent = Agent {
        name: name(AGENT),
        tenant: tenant(),
        allow: vec!["*".into()],
        max_tier: Tier::External,
        token_digest: digest("token"),
        revoked: false,
    };
    directory.agents.insert(agent.name.clone(), agent);
    directory
}
