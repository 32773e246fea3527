//! A run as a whole, and each of its steps as it ended.

use std::collections::HashMap;

use super::account::{basis, result};
use super::frame::steps_of;
use super::standing::standing;
use super::{Replay, Section};
use crate::domain::state::step::Step;
use crate::domain::types::step::StepState;
use crate::domain::value::error::Result;
use crate::domain::value::text::{count, spaced};
use crate::domain::value::time::Time;
use crate::domain::value::tone::{Note, Tone};

impl Replay {
    /// What the audit log leaves open at its end.
    pub fn loose_ends(&self) -> Option<Note> {
        let unknown = self.last.steps().filter(|step| step.state.is_unknown()).count();
        let cases = self.last.cases().filter(|case| case.open).count();
        let asserted = self.last.steps().filter(|step| step.is_unproven()).count();
        let flawed = self.lines.iter().filter(|line| line.flaw.is_some()).count();
        self.caveat.clone().or(match () {
            _ if flawed > 0 => Some(Tone::Bad.note(format!("The record is flawed at {}.", count(flawed, "event")))),
            _ if unknown > 0 => Some(Tone::Warning.note(format!("Still unknown: {}.", count(unknown, "step")))),
            _ if cases > 0 => Some(Tone::Warning.note(format!("Still with a person: {}.", count(cases, "case")))),
            _ if asserted > 0 => {
                Some(Tone::Plain.note(format!("Not proven by the system: {}.", count(asserted, "step"))))
            }
            _ => None,
        })
    }

    pub async fn summary(&self) -> Result<Vec<Section>> {
        let (run, mut facts, mut steps) = (&self.last, Section::new("The run"), Section::new("How it stands"));
        let time = |at: Time| at.written(&self.zone, "%F %T");
        let behalf = run.on_behalf_of.as_ref().map(|user| format!(", for {user}")).unwrap_or_default();
        facts.add("Title", Tone::Plain, [run.title()]);
        facts.add("State", Tone::Plain, [spaced(run.state)]);
        facts.add("Agent", Tone::Plain, [format!("{} of {}{behalf}", run.proposal.agent, run.proposal.tenant)]);
        facts.add("Time", Tone::Plain, [format!("{} to {}", time(run.created_at), time(run.updated_at))]);
        let anchor = self.anchored.map(|(_, at)| format!(" (the anchor is from {})", time(at))).unwrap_or_default();
        let standing = self.standing(self.lines.len() - 1);
        facts.add(
            "Record",
            standing.tone,
            [format!("{}, the last {}{anchor}", count(self.lines.len(), "event"), standing.text)],
        );
        self.loose_ends().into_iter().for_each(|note| facts.add("Open", note.tone, [note.text]));
        steps_of(run, None, &mut steps);
        let all = [facts, steps, self.claims().await?, self.last_message(self.lines.len() - 1)];
        Ok(all.into_iter().filter(|section| !section.facts.is_empty()).collect())
    }

    /// The place of each step's last event. In a batch, those that went wrong come first.
    pub fn last_events_of_steps(&self) -> Vec<usize> {
        let places: HashMap<u32, usize> = self.lines.iter().enumerate().map(|(at, line)| (line.n, at)).collect();
        let mut steps: Vec<&Step> = self.last.steps().collect();
        steps.sort_by_key(|step| !self.last.is_saga() && step.state == StepState::Succeeded);
        steps.into_iter().filter_map(|step| places.get(&step.last_event).copied()).collect()
    }

    /// The step of the event at `place`, as it stands in the end.
    pub async fn step_in_full(&self, place: usize) -> Result<Vec<Section>> {
        let Some(step) = self.events[place].entry.step.and_then(|id| self.last.find_step(id)) else {
            return Ok(Vec::new());
        };
        let mut facts = Section::new("The step");
        let (_, tone, words) = standing(step);
        let undoes = step
            .spec
            .parent
            .map(|_| self.last.place(self.last.write_of(step).id) + 1)
            .map(|write| {
                format!(", which {} step {write}", if step.is_draft() { "is the draft for" } else { "undoes" })
            })
            .unwrap_or_default();
        facts.add("What", Tone::Plain, [format!("{}{undoes}", step.plan.title)]);
        facts.add("Action", Tone::Plain, [format!("{} on {}, step {}", step.spec.action, step.spec.system, step.id)]);
        facts.add("Target", Tone::Plain, step.plan.named_target());
        facts.add("State", tone, [words + &step.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default()]);
        facts.add("Rules", Tone::Plain, step.plan.reasons());
        facts.add("Basis", Tone::Plain, [basis(step, &self.last.proposal)]);
        facts.add(
            "Left at",
            Tone::Plain,
            step.attempts.iter().map(|attempt| attempt.at.written(&self.zone, "%F %T%.3f")),
        );
        facts.add("Result", Tone::Plain, result(step));
        Ok([facts].into_iter().chain(self.evidence(Some(step)).await?).collect())
    }
}
