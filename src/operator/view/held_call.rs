//! What the page of a call that a guard holds says of its session, of the calls before it, and of its tool.

use serde::{Deserialize, Serialize};

use super::describe::quoted;
use crate::contract::Action;
use crate::domain::call::wire::Delivery;
use crate::domain::state::run::Run;
use crate::domain::types::call_session::CallStanding;
use crate::domain::types::step::StepState;
use crate::domain::types::tool_lesson::{TaughtTool, ToolDefinition, ToolLesson};
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::text::{clip, count};
use crate::domain::value::tone::{Note, Tone};
use crate::operator::load::RunFile;
use crate::operator::local::LocalService;

/// Of the earlier calls that are still to go, and of a definition's changes.
const NAMED: usize = 5;

/// The tool of a case, as an admin can teach about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnknownTool {
    pub system: String,
    pub name: String,
    pub definition: ToolDefinition,
    /// How the tool's error begins, if it has given one.
    pub error: Option<String>,
}

impl UnknownTool {
    pub fn taught(&self, lesson: ToolLesson) -> TaughtTool {
        TaughtTool { system: self.system.clone(), tool: self.name.clone(), definition: self.definition.clone(), lesson }
    }
}

impl LocalService {
    pub(super) async fn unknown_tool(&self, file: &RunFile) -> Result<Option<UnknownTool>> {
        let step = file.main_step();
        let action =
            file.contract.actions.get(&step.spec.action).filter(|action| action.drafted && action.tool().is_some());
        let Some(action @ Action { system, definition: Some(definition), .. }) = action else { return Ok(None) };
        let reply = step.last_answer().and_then(|answer| answer.external_response);
        let mut payloads = Payloads::default();
        self.store.load(file.run.id, Vec::from_iter(reply), &mut payloads).await?;
        let result = payloads.get::<Delivery>(reply).and_then(|it| it.reply().ok()?.mcp()?.tool_result().ok());
        let error =
            result.filter(|result| result.is_error).and_then(|result| Some(first_words(result.content.as_str()?)));
        let name = action.tool().unwrap_or_default().into();
        Ok(Some(UnknownTool { system: system.clone(), name, definition: definition.clone(), error }))
    }

    pub(super) async fn held_call_notes(&self, file: &RunFile) -> Result<Vec<Note>> {
        let run = &file.run;
        let case = file.case();
        let Some(session) = run.proposal.session.as_ref().filter(|_| case.open && case.subject.reveal().is_none())
        else {
            return Ok(Vec::new());
        };
        let mut notes = Vec::new();
        let mut waits_for = Vec::new();
        for &id in session.in_doubt.iter().chain(&session.pending) {
            let earlier = self.run(id).await?;
            let Some(step) = earlier.step_at(0) else { continue };
            let name = format!("{} (run {id})", quoted(step));
            match earlier.call_standing() {
                CallStanding::Pending => waits_for.push(name),
                CallStanding::Done => {}
                CallStanding::InDoubt | CallStanding::NotDone => notes.push(Tone::Warning.note(format!(
                    "Its client's earlier call {name} {}. This call may rest on that one.",
                    fate(step.state)
                ))),
            }
        }
        if !waits_for.is_empty() && file.main_step().state.is_unsent() {
            let older = waits_for.len().saturating_sub(NAMED);
            let more = if older > 0 { format!("{} and then ", count(older, "call")) } else { String::new() };
            let names = waits_for[older..].join(", ");
            notes.push(Tone::Plain.note(format!("It waits for what its client called earlier: {more}{names}.")));
        }
        let action = file.contract.actions.get(&file.main_step().spec.action);
        notes.extend(action.and_then(changed_tool));
        notes.extend(session_notes(run));
        if action.is_some_and(|action| action.drafted && action.definition.is_some()) {
            let how =
                "An admin can teach indoubt what this tool does, by a key under Team or by `indoubt contract teach`.";
            notes.push(Tone::Quiet.note(how));
        }
        Ok(notes)
    }
}

fn session_notes(run: &Run) -> Vec<Note> {
    let history = &run.session;
    let mut notes = Vec::new();
    if history.has_ended && run.may_rest_on_its_session() {
        notes.push(Tone::Warning.note(
            "The session in which this call was made has ended, so it will run in a new one. What other calls set up in \
             the old session, such as the database that is selected, will not hold there.",
        ));
    } else if history.has_ended {
        notes.push(Tone::Plain.note(
            "The session in which this call was made has ended, so it will run in a new one. No other call had passed in it.",
        ));
    }
    if history.calls > 0 {
        let which = if history.calls > history.last_calls.len() { " The last different ones:" } else { "" };
        let passed = count(history.calls, "call");
        notes.push(
            Tone::Plain.note(format!(
                "Since it was made, its session has had {passed}, which may change what it means.{which}"
            )),
        );
        notes.extend(history.last_calls.iter().map(|call| Tone::Quiet.note(format!("· {call}"))));
    }
    notes
}

fn fate(state: StepState) -> &'static str {
    match state {
        StepState::InDoubt => "is in doubt",
        StepState::Rejected => "was rejected",
        StepState::Expired => "has expired",
        StepState::Cancelled => "was withdrawn",
        StepState::Compensated => "was undone",
        _ => "has failed",
    }
}

fn changed_tool(action: &Action) -> Option<Note> {
    let old = &action.lapsed_lessons.last()?.definition;
    let lessons: Vec<String> = action.lapsed_lessons.iter().map(|taught| taught.lesson.in_words()).collect();
    let mut changes = Vec::new();
    if let (Ok(old), Ok(new)) = (Json::parse(&old.text), Json::parse(&action.definition.as_ref()?.text)) {
        list_changes("", &old, &new, &mut changes);
    }
    let more = changes.len().saturating_sub(NAMED);
    changes.truncate(NAMED);
    changes.extend((more > 0).then(|| count(more, "more change")));
    let changes = if changes.is_empty() { "it is too large to compare".into() } else { changes.join("; ") };
    let taught = lessons.join(", and that it ");
    Some(Tone::Warning.note(format!(
        "An admin taught that this tool {taught}. That no longer holds, since the tool has changed: {changes}."
    )))
}

fn list_changes(path: &str, old: &Json, new: &Json, changes: &mut Vec<String>) {
    if let (Json::Object(old_fields), Json::Object(new_fields)) = (old, new) {
        let added = new_fields.keys().filter(|name| !old_fields.contains_key(*name));
        for name in old_fields.keys().chain(added) {
            let [old, new] = [old, new].map(|side| side.get(name).unwrap_or(&Json::Null));
            list_changes(&format!("{path}.{name}"), old, new, changes);
        }
    } else if old != new {
        let [old, new] = [old, new].map(|side| if *side == Json::Null { "nothing".into() } else { side.to_string() });
        // A change at the end of a long description must not be cut off.
        let same = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count().saturating_sub(60);
        let [old, new] = [old, new].map(|text| clip(&text.chars().skip(same).collect::<String>(), 300));
        let cut = if same > 0 { "…" } else { "" };
        changes.push(format!("{} was {cut}{old}, and is now {cut}{new}", path.trim_start_matches('.')));
    }
}

/// An error up to where it names something, since the same error will name other things.
fn first_words(error: &str) -> String {
    let line = error.lines().next().unwrap_or_default();
    let end = line.find(|c: char| c.is_numeric() || "\"'`“‹".contains(c)).unwrap_or(line.len());
    line[..end].trim().chars().take(200).collect()
}
