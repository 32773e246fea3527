//! What a model is told of a write. Until it is done, that is an error result: no `outputSchema` applies to one, and
//! no model takes it for success.

use rmcp::model::{Task, TaskStatus};
use serde_json::json;

use super::json::typed;
use super::request::{REPEAT, STATUS};
use crate::domain::state::run::{Report, Run};
use crate::domain::types::run::RunState;
use crate::domain::types::step::StepState;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Error, Kind};
use crate::domain::value::json::Json;

const POLL_MS: u64 = 2_000;

fn result(texts: &[String], is_error: bool) -> Json {
    let block = |text: &String| Json::object([("type", "text".into()), ("text", text.as_str().into())]);
    Json::object([("content", Json::Array(texts.iter().map(block).collect())), ("isError", Json::Bool(is_error))])
}

pub fn words(report: &Report) -> String {
    let any = |test: fn(StepState) -> bool| report.counts.keys().copied().any(test);
    let lead = match report.state {
        state if state.is_final() => "",
        _ if any(StepState::is_unknown) => {
            "It has been sent, its outcome is NOT KNOWN yet, and it must not be repeated. "
        }
        _ if any(|state| !state.is_unsent() && !state.ended_without_effect()) => {
            "Only part of it has happened so far. "
        }
        _ => "This has NOT happened yet. ",
    };
    let next = match report.state {
        RunState::Succeeded | RunState::Rejected if report.duplicate => {
            format!(" If the user wants it once more, call `{REPEAT}`.")
        }
        RunState::Failed | RunState::Expired | RunState::Cancelled if report.duplicate => {
            " That was the earlier call. The same call made now is a new write.".into()
        }
        state if state.is_final() => String::new(),
        _ => {
            let when = report.retry_after.map_or("later".into(), |seconds| format!("in {seconds} s or later"));
            let is_made_here = report.steps.iter().any(|step| step.can_begin.is_some());
            let how = if is_made_here { "only while its caller runs" } else { "without you" };
            format!(" It goes on {how}. Tell the user so, and for the outcome call `{STATUS}` {when}.")
        }
    };
    format!("{lead}{} The run is {}.{next}", report.message.replacen("Not done yet. ", "", 1), report.id)
}

/// Names the run, for a client that is a program.
fn tagged(mut result: Json, report: &Report) -> Json {
    let tags = json!({ "indoubt/run": report.id, "indoubt/state": report.state });
    result.set("_meta", result.get("_meta").cloned().unwrap_or_default().with(&typed(&tags).unwrap_or_default()));
    result
}

fn with_data(words: String, report: &Report, is_error: bool) -> Json {
    let mut result = result(&[words, to_json(report)], is_error);
    result.set("structuredContent", typed(report).unwrap_or_default());
    tagged(result, report)
}

pub fn with_report(report: &Report) -> Json {
    with_data(words(report), report, report.state != RunState::Succeeded)
}

pub fn status(report: &Report) -> Json {
    with_data(words(report), report, false)
}

/// For a call whose outcome has been given out before.
pub fn not_run_again(report: &Report) -> Json {
    with_data(not_run_again_words(report), report, true)
}

/// The same behind a guard. The server's earlier result follows as text only, since a program would take
/// structured content for a new result.
pub fn not_run_again_for_guard(report: &Report, theirs: Option<Json>) -> Json {
    let mut texts = vec![not_run_again_words(report)];
    let their_blocks = theirs.as_ref().and_then(|theirs| theirs.get("content")).map_or(&[][..], Json::items);
    if !their_blocks.is_empty() {
        texts.push("The earlier call's result was:".into());
    } else if let Some(data) = theirs.as_ref().and_then(|theirs| theirs.get("structuredContent")) {
        texts.push(format!("The earlier call's result was: {data}"));
    }
    let mut answer = result(&texts, true);
    let our_blocks = answer.get("content").map_or(&[][..], Json::items);
    answer.set("content", Json::Array([our_blocks, their_blocks].concat()));
    tagged(answer, report)
}

fn not_run_again_words(report: &Report) -> String {
    let outcome = report.message.strip_prefix(Report::DUPLICATE).unwrap_or(&report.message).trim_start();
    let mut words = format!(
        "This call was not run again, and changed nothing. The same call was made before, as the run {}, whose \
        outcome has been given already: {outcome} That may no longer be how things stand.",
        report.id
    );
    // A write is made up for only once.
    if report.compensates.is_none() {
        words += &format!(" If the user wants it once more, call `{REPEAT}` with the same tool and arguments.");
    }
    words
}

/// In the place of a guarded tool's own result, or around it if there is one.
pub fn for_guard(report: &Report, theirs: Option<Json>) -> Json {
    let mut ours = result(&[words(report)], report.state != RunState::Succeeded);
    if report.state == RunState::Succeeded {
        ours.set("structuredContent", Json::Object(Default::default()));
    }
    let as_asked = !report.duplicate && report.steps.iter().all(|step| !step.edited);
    let Some(mut theirs) = theirs else { return tagged(ours, report) };
    let blocks = [&theirs].into_iter().chain((!as_asked).then_some(&ours)).filter_map(|it| it.get("content"));
    theirs.set("content", Json::Array(blocks.flat_map(Json::items).cloned().collect()));
    tagged(theirs, report)
}

pub fn data(value: &impl serde::Serialize) -> Json {
    let mut result = result(&[to_json(value)], false);
    result.set("structuredContent", typed(value).unwrap_or_default());
    result
}

/// `earlier` is the last run of the same call.
pub fn still_checking(earlier: Option<&Run>) -> Json {
    let lead = match earlier {
        None => "This has NOT happened yet. Its target is slow to answer, so it has no run yet".into(),
        Some(run) => format!(
            "The same call was made before, as the run {}, which ended as `{}`. Its target is slow to answer, so it is not \
            known yet whether this is a new write",
            run.id, run.state
        ),
    };
    let rest = "Make the very same call again to learn how it stands: that will not do it twice.";
    result(&[format!("{lead}, and it may go on without you. {rest}")], true)
}

pub fn refusal(error: &Error) -> Json {
    let lead = match error.kind {
        // The store may have failed after it took the run.
        Kind::Unavailable | Kind::Damaged => {
            "indoubt could not answer this call. Making the very same call again is safe."
        }
        _ => "indoubt refused this call, and did nothing.",
    };
    result(&[format!("{lead} {}", error.in_full())], true)
}

/// A task is a run, so it outlives the process that made it.
pub fn task(report: &Report) -> Task {
    let created = report.created_at.to_string();
    let updated = report.updated_at.to_string();
    Task::new(report.id.to_string(), TaskStatus::Working, created, updated)
        .with_status_message(words(report))
        .with_poll_interval_ms(POLL_MS)
}
