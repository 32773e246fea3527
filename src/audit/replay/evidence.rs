//! What was on the wire, and apart from it what the agent says and was told.

use super::{Replay, Section};
use crate::domain::call::wire::{Delivery, Request};
use crate::domain::log::event::EventKind;
use crate::domain::state::step::Step;
use crate::domain::types::observation::Sides;
use crate::domain::types::plan::Snapshot;
use crate::domain::value::diff;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::money::{Units, spelled};
use crate::domain::value::payload::{Commitment, Payloads};
use crate::domain::value::text::{clip, count};
use crate::domain::value::tone::Tone;

/// More of one value than this is in the audit log, but is not shown.
const MOST_CHARS: usize = 20_000;
const MOST_LINES: usize = 400;
const LONGEST_BESIDE_A_DIFF: usize = 200;

impl Replay {
    /// All that was known of `step` at the moment that it stands for.
    pub(super) async fn evidence(&self, step: Option<&Step>) -> Result<Option<Section>> {
        let Some(step) = step else { return Ok(None) };
        let permit = step.attempts.last().map(|attempt| &attempt.permit);
        let before = permit.and_then(|permit| permit.before_snapshot).or(step.plan.before.map(|seen| seen.snapshot));
        let request = permit.map(|permit| permit.external_request).or(step.plan.request);
        let reply = step.last_answer().and_then(|answer| answer.external_response);
        let (seen, after) = (
            step.evidence.as_ref().and_then(|(_, observation)| observation.evidence),
            step.after.map(|seen| seen.snapshot),
        );
        let asked = (step.revision > 0 || request.is_none()).then_some(step.submitted.params);
        let heard = step.news.last().and_then(|it| it.body.or(it.result));
        let changed = step.conflict.as_ref().map(|it| it.sides);
        let found = self.payloads([asked, before, request, reply, seen, after, heard, changed]).await?;
        let mut section = Section { verbatim: true, ..Section::new("Evidence") };
        let shown = |json: &Json| vec![spelled(json, &step.plan.money)];
        let state =
            |it: Snapshot| if it.state == Json::Null { vec!["(does not exist)".into()] } else { shown(&it.state) };
        self.add(&mut section, &found, ("Asked", asked), |params: Json| shown(&params));
        let earlier = found.get::<Snapshot>(before).map(|it| it.state);
        // A long state would bury the few fields that the diff below names.
        let is_long = earlier.as_ref().is_some_and(|state| state.to_string().len() > LONGEST_BESIDE_A_DIFF);
        if !is_long || found.get::<Snapshot>(after).is_none() {
            self.add(&mut section, &found, ("Before", before), state);
        }
        self.add(&mut section, &found, (if permit.is_some() { "Sent" } else { "To send" }, request), |it: Request| {
            it.lines()
        });
        self.add(&mut section, &found, ("Got", reply), |it: Delivery| it.lines());
        self.add(&mut section, &found, ("Heard", heard), |it: Json| vec![it.to_string()]);
        self.add(&mut section, &found, ("Changed", changed), |it: Sides| shown(&it.theirs));
        self.add(&mut section, &found, ("Wanted", seen), |it: Sides| shown(&it.ours));
        self.add(&mut section, &found, ("Found", seen), |it: Sides| {
            differences(&it.ours, &it.theirs, &step.plan.money, "as wanted").unwrap_or_else(|| shown(&it.theirs))
        });
        self.add(&mut section, &found, ("After", after), |it: Snapshot| {
            let changes =
                earlier.as_ref().and_then(|earlier| differences(earlier, &it.state, &step.plan.money, "as before"));
            changes.unwrap_or_else(|| state(it))
        });
        Ok(Some(section))
    }

    fn add<T: serde::de::DeserializeOwned>(
        &self,
        section: &mut Section,
        found: &Payloads,
        (label, name): (&str, Option<Commitment>),
        lines: impl Fn(T) -> Vec<String>,
    ) {
        let Some(mut lines) = found.get(name).map(lines) else {
            return section.add(label, Tone::Quiet, name.map(|_| self.why_absent()));
        };
        if lines.len() > MOST_LINES {
            let more = lines.split_off(MOST_LINES).len();
            lines.push(format!("({more} more lines are in the record)"));
        }
        section.add(label, Tone::Plain, lines.iter().map(|line| clip(line, MOST_CHARS)));
    }

    pub(super) async fn claims(&self) -> Result<Section> {
        let proposal = &self.last.proposal;
        let mut section = Section::new("The agent's word, not evidence");
        let context = self.payloads([proposal.context]).await?.get::<Json>(proposal.context);
        section.add("User", Tone::Quiet, proposal.context.filter(|_| context.is_none()).map(|_| self.why_absent()));
        for (label, field) in [("User", "user_request"), ("Model", "rationale")] {
            let said = context.as_ref().and_then(|context| context.get(field));
            section.add(label, Tone::Plain, said.map(|said| format!("“{}”", clip(&said.plain(), MOST_CHARS))));
        }
        let model = [&proposal.model.model_id, &proposal.model.prompt_hash, &proposal.model.tool_version];
        let model = ["model", "prompt", "tools"]
            .iter()
            .zip(model)
            .filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
        section.add(
            "Ran on",
            Tone::Quiet,
            Some(model.collect::<Vec<_>>().join(" · ")).filter(|model| !model.is_empty()),
        );
        Ok(section)
    }

    /// As of the event at `place`.
    pub(super) fn last_message(&self, place: usize) -> Section {
        let mut section = Section::new("The last message to the agent");
        let told = self.events[..=place].iter().rev().find_map(|event| match &event.entry.kind {
            EventKind::AgentTold { message, .. } => Some((event.entry.occurred_at, message)),
            _ => None,
        });
        told.into_iter().for_each(|(at, message)| section.add(&at.written(&self.zone, "%T"), Tone::Plain, [message]));
        section
    }
}

/// A line for each field that differs, and one that says of the others that they are `same`. `None` unless both states
/// have fields.
fn differences(from: &Json, to: &Json, units: &Units, same: &str) -> Option<Vec<String>> {
    if !matches!((from, to), (Json::Object(_), Json::Object(_))) {
        return None;
    }
    let (equal, changed): (Vec<_>, Vec<_>) = diff::rows(None, from, to).into_iter().partition(|row| row.equal);
    let line = |row: &diff::Row| {
        let shown = |value: &Option<Json>| match value {
            Some(value) => {
                units.get(&row.path).and_then(|money| money.show(value)).unwrap_or_else(|| spelled(value, units))
            }
            None => "(none)".into(),
        };
        format!("{}: {} → {}", row.path, shown(&row.left), shown(&row.right))
    };
    let others = match (changed.len(), equal.len()) {
        (0, _) => Some(format!("(all {same})")),
        (_, 0) => None,
        (_, equal) => Some(format!("({} {same})", count(equal, "other field"))),
    };
    Some(changed.iter().map(line).chain(others).collect())
}
