//! Tells a case in plain words: what the run is doing, what has happened, and where it is stuck.

use jiff::tz::TimeZone;

use super::earlier_write::{EarlierWrite, record_id};
use crate::domain::call::outcome::Outcome;
use crate::domain::call::wire::{Request, RequestText};
use crate::domain::log::event::Proposal;
use crate::domain::state::step::Step;
use crate::domain::types::case::{CaseKind, Parked};
use crate::domain::types::observation::Sides;
use crate::domain::types::repair::UndoRequest;
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::{clip, count, list, sentence};
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::load::RunFile;

pub(super) struct CaseDescription<'a> {
    pub file: &'a RunFile,
    pub zone: &'a TimeZone,
    pub now: Time,
    /// The titles of the writes that wait behind this run.
    pub held_up: &'a [String],
    pub earlier_writes: &'a [EarlierWrite],
}

pub(super) fn quoted(step: &Step) -> String {
    format!("“{}”", clip(&step.plan.title, 60))
}

/// Names up to three, and counts the rest.
pub(super) fn named(steps: &[&Step]) -> String {
    let more = (steps.len() > 3).then(|| format!("{} more", steps.len() - 3));
    list(steps.iter().take(3).map(|step| quoted(step)).chain(more))
}

impl CaseDescription<'_> {
    pub fn clock(&self, time: Time) -> String {
        time.local(self.zone, self.now)
    }

    /// The target before the write and at the last look.
    pub fn states(&self) -> Option<(Json, Json)> {
        let sides: Sides = self.file.payloads.get(self.file.main_step().evidence.as_ref()?.1.evidence)?;
        Some((sides.before?, sides.theirs))
    }

    /// Says so if the target has changed just as the write would change it.
    pub fn effect_shown(&self) -> Option<String> {
        let ((before, now), expect): (_, Json) =
            (self.states()?, self.file.payloads.get(self.file.main_step().plan.expect)?);
        let fields = list(expect.fields().take(3).map(|(name, _)| name));
        let caveat = if self.shows_only_a_count() { ", which someone else could have moved by as much" } else { "" };
        (now.shows(&expect) && !before.shows(&expect))
            .then(|| format!("the target shows its effect, in {fields}{caveat}"))
    }

    /// Whether all that the write is expected to change is computed from what was there before.
    pub fn shows_only_a_count(&self) -> bool {
        let action = self.file.contract.action(&self.file.main_step().spec.action);
        action.is_ok_and(|action| action.read.as_ref().is_some_and(|read| !read.can_prove_a_write()))
    }

    pub fn purpose(&self) -> Vec<Note> {
        let run = &self.file.run;
        let step = self.file.main_step();
        let mut line = String::new();
        if let Some(goal) = run.proposal.goal.as_ref().filter(|goal| **goal != run.case_title(self.file.case())) {
            line += &format!("{} ", sentence(goal));
        }
        let behalf = run.on_behalf_of.as_ref().map(|person| format!(" for {person}")).unwrap_or_default();
        line += &format!("Asked by {}{behalf} at {}.", run.proposal.agent, self.clock(run.created_at));
        if run.proposal.steps > 1 && self.file.case().steps.len() == 1 {
            let write = run.write_of(step).id;
            let lead = if step.is_undo() { "Undoing step" } else { "Step" };
            line += &format!(" {lead} {} of {}.", run.place(write) + 1, run.proposal.steps);
        }
        let mut notes = vec![Tone::Plain.note(line)];
        if step.spec.by_caller {
            let agent = &run.proposal.agent;
            notes.push(Tone::Plain.note(format!("{agent} runs this in its own code, so the outcome is its word.")));
            let action = self.file.contract.actions.get(&step.spec.action).filter(|action| action.drafted);
            let described = action.and_then(|action| action.description.as_ref());
            notes.extend(
                described.map(|words| Tone::Quiet.note(format!("Its own description, not evidence: “{words}”"))),
            );
        }
        if let Some(write) = &run.proposal.corrects {
            notes.push(Tone::Plain.note(format!("It is an operator's correction of the write {}.", write.step)));
        }
        if let Some(undo) = run.write_of(step).requested_undo.as_ref().filter(|_| step.is_undo()) {
            let UndoRequest { operator, reason, .. } = &undo.request;
            notes.push(
                Tone::Plain.note(format!("It undoes {}, as {operator} asked: “{reason}”", quoted(run.write_of(step)))),
            );
        }
        notes.extend(run.proposal.compensates.as_ref().map(|it| {
            let intent = &it.intent;
            let row = it.row;
            let run = it.run;
            Tone::Plain.note(format!(
                "The agent gave only the intent “{intent}” for run {run}. Row {row} of the contract chose the steps."
            ))
        }));
        if self.file.case().kind.asks_consent() {
            notes.extend(claims(&run.proposal, &self.file.payloads));
        }
        notes.extend(step.plan.link.as_ref().map(|link| Tone::Quiet.note(link)));
        notes
    }

    /// Why the case is open. `of_kind` tells the part that depends on the kind of case.
    pub fn situation(&self, of_kind: fn(&CaseDescription) -> Vec<Note>) -> Vec<Note> {
        let case = self.file.case();
        if !case.open {
            return vec![Tone::Plain.note(sentence(&format!("closed: {}", case.why)))];
        }
        let mut notes = of_kind(self);
        // A reveal holds nothing up.
        if case.subject.reveal().is_some() {
            return notes;
        }
        notes.extend(self.file.run.first_to_lapse(case).map(|(at, held)| {
            let what = quoted(held);
            let verb = if at > self.now { "lapses" } else { "lapsed" };
            let then =
                if held.is_draft() { "It cannot be confirmed after that" } else { "The rest of the run may need it" };
            Tone::Warning.note(format!("{what} {verb} in {} at {}. {then}.", held.spec.system_name(), self.clock(at)))
        }));
        if !self.held_up.is_empty() {
            let titles = list(self.held_up.iter().map(|title| format!("“{}”", clip(title, 60))));
            notes.push(Tone::Warning.note(format!("Waiting behind it, on the same target: {titles}.")));
        }
        notes.extend(case.parked.map(|parked| {
            Tone::Quiet.note(match parked {
                Parked::Until(time) => format!("Set aside until {}, or until something new shows.", self.clock(time)),
                Parked::Escalated => "Escalated, and set aside until something new shows.".into(),
                Parked::Collecting { until, .. } => {
                    format!("It is collected with others like it until {}.", self.clock(until))
                }
                Parked::InBatch { case, .. } => format!("The batch {case} asks for it, with others like it."),
            })
        }));
        notes
    }

    pub fn sends(&self, step: &Step) -> String {
        let left = step
            .attempts
            .iter()
            .filter(|attempt| attempt.answer.as_ref().is_none_or(|answer| answer.outcome != Outcome::NotSent));
        let told: Vec<String> = left
            .enumerate()
            .map(|(at, attempt)| {
                let answer = attempt.answer.as_ref().map_or("no answer yet", |answer| &answer.summary);
                format!("Sent{} at {}: {answer}.", if at > 0 { " again" } else { "" }, self.clock(attempt.at))
            })
            .collect();
        told[told.len().saturating_sub(4)..].join(" ")
    }

    pub fn looks(&self, step: &Step) -> String {
        match &step.last_probe {
            Some((_, observation)) => {
                let times = if step.probe_count == 1 { "once".into() } else { count(step.probe_count, "time") };
                let told = observation.summary == self.file.case().why;
                if told { format!("Looked {times}.") } else { format!("Looked {times}: {}.", observation.summary) }
            }
            None if step.can_probe() => "Not looked for yet.".into(),
            None => format!("The contract gives no way to look, so only {} can tell.", step.spec.system_name()),
        }
    }

    /// For the system's support, so times are in UTC.
    pub fn message_for_support(&self) -> String {
        let run = &self.file.run;
        let write = self.file.main_step();
        let undoing = self.file.case().kind == CaseKind::Compensation;
        let step = write.undo.filter(|_| undoing).map_or(write, |undo| run.step(undo));
        let mut lines = vec![match undoing {
            true => "Hello, we need the following to be reversed, and could not do that ourselves.".to_owned(),
            false if write.is_contradicted => {
                format!("Hello, your records and ours disagree: {}.", self.file.case().why)
            }
            false => "Hello, we sent you a request and cannot tell what became of it. Was it applied, and how often?"
                .to_owned(),
        }];
        lines.push(format!("What: {}", write.plan.title));
        lines.extend(record_id(write, &self.file.payloads).map(|id| format!("Your record: {id}")));
        let request = self.file.payloads.get::<Request>(write.plan.request);
        lines.extend(
            request
                .map(RequestText::from)
                .map(|request| format!("Request: {} {}", request.method, clip(&request.path, 200))),
        );
        lines.push(format!("Our reference: {} (run {})", write.id, run.id));
        for attempt in step.attempts.iter().rev().take(5).rev() {
            let answer = attempt.answer.as_ref().map_or("no answer", |answer| &answer.summary);
            lines.push(format!("{} at {}: {answer}", if step.is_write() { "Sent" } else { "Undo sent" }, attempt.at));
        }
        lines.iter().map(|line| crate::domain::value::text::visible(line)).collect::<Vec<_>>().join("\n")
    }
}

pub(super) const QUOTED_CHARS: usize = 400;

/// What the agent says of its run.
pub fn claims(run: &Proposal, payloads: &Payloads) -> Vec<Note> {
    let context: Json = payloads.get(run.context).unwrap_or_default();
    let labels =
        [("user_request", "The user, as the agent relays it"), ("rationale", "The model's claim, not evidence")];
    let claim =
        |(field, label): (&str, &str)| Some(format!("{label}: “{}”", clip(&context.get(field)?.plain(), QUOTED_CHARS)));
    let targets = run
        .targets_confirmed
        .then(|| format!("The agent says that its user has agreed to all {}.", count(run.targets, "target")));
    let claims = labels.into_iter().filter_map(claim).chain(targets).map(|claim| Tone::Quiet.note(claim));
    run.reading.iter().map(|reading| Tone::Plain.note(reading)).chain(claims).collect()
}
