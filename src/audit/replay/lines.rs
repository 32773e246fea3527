//! The list of a run's events, a line for each.

use std::collections::HashMap;

use serde::Serialize;

use crate::domain::log::event::{Actor, Entry, Event, EventKind};
use crate::domain::projection::event_text::{self, Setting};
use crate::domain::state::run::Run;
use crate::domain::types::observation::Finding;
use crate::domain::value::ids::StepId;
use crate::domain::value::payload::Commitment;
use crate::domain::value::text::clip;
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};

/// One event, as the list shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Line {
    /// Its place in its chain, and its number in the run or else zero.
    pub seq: i64,
    pub n: u32,
    pub at: Time,
    pub who: String,
    pub tone: Tone,
    pub text: String,
    /// The reason that the event itself gives.
    #[serde(skip)]
    pub reason: Option<String>,
    /// What is wrong with the audit log here.
    pub flaw: Option<String>,
    /// The place in the list of the event that led to it.
    #[serde(skip)]
    pub cause: Option<usize>,
    #[serde(skip)]
    pub has_page: bool,
    /// Whether it adds evidence, which a printed replay then shows under it.
    #[serde(skip)]
    pub has_detail: bool,
}

impl Line {
    pub fn is_trouble(&self) -> bool {
        self.flaw.is_some() || matches!(self.tone, Tone::Warning | Tone::Bad)
    }

    pub fn in_full(&self) -> String {
        let number = if self.n > 0 { self.n.to_string() } else { String::new() };
        let flaw = self.flaw.as_ref().map(|flaw| format!(" [{flaw}]")).unwrap_or_default();
        format!("{number:>4}  {:<12}  {}{flaw}", self.who, self.text)
    }
}

#[derive(Default)]
pub(super) struct List {
    pub lines: Vec<Line>,
    /// By the events' numbers.
    places: HashMap<u32, usize>,
    /// What the last look at each step found.
    seen: HashMap<Option<StepId>, (Finding, Option<Commitment>)>,
    last_n: u32,
}

impl List {
    /// `run` has the event folded in, if it could be.
    pub fn add(&mut self, event: &Event, sound: bool, run: &Run) {
        let entry = &event.entry;
        let cause = entry.parent.and_then(|n| self.places.get(&n).copied());
        // A replay shows no sentences, which alone need a setting.
        let words = event_text::describe(entry, &Setting { step_name: "", system: "", clock: &|_| String::new() });
        let Note { mut tone, mut text } = words.label;
        if let Some(id) = entry.step {
            let title = run.find_step(id).map(|step| step.plan.title.as_str()).or(entry.action.as_deref());
            text = format!("{text} · {}", clip(title.unwrap_or_default(), 120));
        }
        if let EventKind::StepProbed { observation, .. } = &entry.kind
            && self.seen.insert(entry.step, (observation.finding, observation.evidence))
                == Some((observation.finding, observation.evidence))
        {
            // Looks go on by themselves, and only one that sees something new is news.
            tone = Tone::Quiet;
        }
        let flaw = match entry.parent {
            _ if !sound => Some("it does not verify".into()),
            Some(parent) if cause.is_none() => Some(format!("its cause, event {parent}, is missing")),
            _ if entry.n > self.last_n + 1 => Some(format!("event {} before it is missing", entry.n - 1)),
            _ => None,
        };
        self.places.insert(entry.n, self.lines.len());
        self.last_n = self.last_n.max(entry.n);
        let has_detail = match &entry.kind {
            EventKind::StepAnswered { .. } | EventKind::StepReadAfter { .. } | EventKind::AgentTold { .. } => true,
            what => tone != Tone::Quiet && !matches!(what, EventKind::StepSending { .. }),
        };
        let who = who(entry);
        let has_page = matches!(entry.kind, EventKind::CaseDecided { .. });
        self.lines.push(Line {
            seq: event.seq,
            n: entry.n,
            at: entry.occurred_at,
            who,
            tone,
            text,
            reason: words.reason,
            flaw,
            cause,
            has_page,
            has_detail,
        });
    }
}

fn who(entry: &Entry) -> String {
    match (&entry.actor, &entry.kind) {
        (_, EventKind::AgentTold { .. }) => "indoubt".into(),
        (Actor::Agent(name) | Actor::Operator(name), _) => name.to_string(),
        (Actor::System(name), _) => name.clone(),
        (Actor::Worker(_), _) => "worker".into(),
    }
}
