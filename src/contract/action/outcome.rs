//! What a write's reply, or its record in the system, says of how the write ended.

use super::Action;
use crate::contract::expr::Expr;
use crate::contract::expr::vars::Vars;
use crate::contract::system::kind::ReplyTest;
use crate::contract::system::reply::ReplyVars;
use crate::contract::system::scaffold::quoted;
use crate::domain::call::failure_report::{
    FailureReport, Segment, cancellation, failure_reports, is_web_page, pending_status, plain_name,
};
use crate::domain::call::graphql::is_request_error;
use crate::domain::call::http::HttpReply;
use crate::domain::call::outcome::{Judgement, Outcome};
use crate::domain::call::wire::Reply;
use crate::domain::state::step::Step;
use crate::domain::value::diff;
use crate::domain::value::json::Json;
use crate::domain::value::text::{list, words_of};

/// A write with one of these as its verb asks for a record that reads `cancelled`.
const CANCELLING_VERBS: &[&str] = &[
    "cancel", "void", "release", "revoke", "delete", "remove", "abort", "stop", "close", "withdraw", "reverse", "undo",
];
/// A write with one of these makes a new record, which is not meant to read `cancelled` in its very reply.
const MAKING_VERBS: &[&str] = &["create", "new", "make", "add", "send", "issue", "give", "book", "pay"];

/// What is known of the step whose record is judged.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    pub is_undo: bool,
    /// Whether the system has answered it with 202.
    pub was_only_accepted: bool,
}

impl From<&Step> for Sent {
    fn from(step: &Step) -> Sent {
        Sent { is_undo: step.is_undo(), was_only_accepted: step.may_wait_there() && !step.state.has_effect() }
    }
}

/// What the record of a write says of it.
#[derive(Debug, PartialEq, Eq)]
pub enum RecordStatus {
    /// Nothing in it speaks against the write.
    Done,
    /// It passes the contract's `failed`.
    Failed,
    /// It reports a failure, which no test of the contract confirms. These are its words.
    ReportsFailure(String),
    /// It has neither succeeded nor failed. These words say how that shows.
    Unfinished(String),
}

impl RecordStatus {
    pub fn in_words(&self) -> String {
        match self {
            RecordStatus::Done => "our record is there".into(),
            RecordStatus::Failed => "their record says that it failed".into(),
            RecordStatus::ReportsFailure(words) => format!("their record says {words}"),
            RecordStatus::Unfinished(words) => format!("their record {words}"),
        }
    }
}

impl Action {
    /// An error in one of the contract's tests means that the contract declares nothing for this reply.
    pub fn judge_reply(&self, vars: &Vars, reply: &Reply, body: Option<&Json>) -> Judgement {
        let parts = ReplyVars::of(reply);
        let scope = parts.scope(vars, body);
        let tests = [
            (&self.write.retry_later, Outcome::RetryLater),
            (&self.write.failed, Outcome::Refused),
            (&self.write.succeeded, Outcome::Applied),
        ];
        for (test, outcome) in tests {
            match scope.holds(test) {
                Err(_) => break,
                Ok(false) if outcome == Outcome::Refused && self.is_graphql_refusal(reply, body) => {
                    return Judgement::Is(outcome);
                }
                Ok(false) => {}
                Ok(true) if outcome == Outcome::Applied && self.ending.is_none() => {
                    let body = body.unwrap_or(&Json::Null);
                    let doubt = if self.write.declares_success { None } else { self.doubt_in(vars, reply, body) };
                    return doubt.or_else(|| self.other_values_in(vars, body)).unwrap_or(Judgement::Is(outcome));
                }
                Ok(true) => return Judgement::Is(outcome),
            }
        }
        Judgement::Undeclared
    }

    fn is_graphql_refusal(&self, reply: &Reply, body: Option<&Json>) -> bool {
        self.write.refuses_as_graphql && reply.http_status() == Some(200) && body.is_some_and(is_request_error)
    }

    /// Judges a record that a probe has found, as its reply would have been. An `async` write has tests of its own.
    pub fn judge_record(&self, vars: &Vars, record: &Json, sent: Sent) -> RecordStatus {
        if self.ending.is_some() {
            return RecordStatus::Done;
        }
        if self.test_record(&self.write.failed, vars, record) == Some(true) {
            return RecordStatus::Failed;
        }
        match self.test_record(&self.write.succeeded, vars, record) {
            Some(true) => return RecordStatus::Done,
            Some(false) => {
                let words = "does not pass the write's `succeeded` (if that tests only the reply's envelope, put the \
                             record's own value in the probe's `match`)";
                return RecordStatus::Unfinished(words.into());
            }
            None => {}
        }
        let cancels = sent.is_undo || self.has_verb(vars, CANCELLING_VERBS);
        let cancelled = cancellation(record).filter(|_| !cancels);
        if let Some(report) = self.unasked(vars, failure_reports(record).into_iter().chain(cancelled)).first() {
            return RecordStatus::ReportsFailure(report.in_words());
        }
        // A record that is still pending says no more than the 202 did.
        match self.unasked(vars, pending_status(record).filter(|_| sent.was_only_accepted)).first() {
            Some(pending) => RecordStatus::Unfinished(format!("still says {}", pending.in_words())),
            None => RecordStatus::Done,
        }
    }

    /// A reply that is the write's record, with other values than the probe's `match` asks for, is left to the probe.
    fn other_values_in(&self, vars: &Vars, body: &Json) -> Option<Judgement> {
        let wanted = self.probe.as_ref()?.wanted(vars).ok()?;
        let has_a_field = |json: &&Json| wanted.fields().any(|(name, _)| json.get(name).is_some());
        let only_field = body.fields().next().filter(|_| body.fields().count() == 1).map(|(_, inner)| inner);
        let record =
            [Some(body), body.get("data"), body.get("result"), only_field].into_iter().flatten().find(has_a_field)?;
        let fields = diff::in_words(&wanted.narrowed_to(record), record)?;
        Some(Judgement::Doubtful { why: format!("its reply has another {fields}"), advice: None })
    }

    /// What speaks against a reply that has only its status in its favour.
    fn doubt_in(&self, vars: &Vars, reply: &Reply, body: &Json) -> Option<Judgement> {
        let content_type = reply.content_type();
        let as_success = format!("succeeded = {}", quoted(self.write.call.kind().default_test(ReplyTest::Succeeded)));
        let write = format!("the `write` of {}", self.name);
        let if_success = format!("If such a reply is a success, add `{as_success}` to {write}.");
        let cancelled =
            cancellation(body).filter(|_| reply.http_status() == Some(201) || self.has_verb(vars, MAKING_VERBS));
        let cancelled = cancelled.filter(|_| !self.has_verb(vars, CANCELLING_VERBS));
        let reports = self.unasked(vars, failure_reports(body).into_iter().chain(cancelled));
        let (why, advice) = if reply.http_status() == Some(202) {
            ("it was only accepted".into(), format!("{if_success} If the system finishes it later, declare `async`."))
        } else if is_web_page(content_type, body) {
            ("the reply is a web page".into(), if_success)
        } else if let Some(report) = reports.first() {
            let failed = quoted(&self.failed_with(report, reply, body));
            let advice = format!(
                "If such a reply means that nothing was done, set `failed = {failed}` in {write}. \
                 If it is a success, add `{as_success}`."
            );
            (format!("it says {}", list(reports.iter().take(2).map(FailureReport::in_words))), advice)
        } else if reply.http_status() == Some(207) {
            ("it has a status for each of its parts".into(), if_success)
        } else if content_type.contains("problem+") {
            ("the reply describes a problem".into(), if_success)
        } else {
            return None;
        };
        Some(Judgement::Doubtful { why, advice: Some(advice) })
    }

    /// A reply may repeat what it was sent. A write that sets `status` to `failed` has not failed by that.
    fn unasked(&self, vars: &Vars, reports: impl IntoIterator<Item = FailureReport>) -> Vec<FailureReport> {
        let mut reports = Vec::from_iter(reports);
        if reports.is_empty() {
            return reports;
        }
        let expect = self.read.as_ref().and_then(|read| read.expect(vars));
        let matched = self.probe.as_ref().and_then(|probe| probe.wanted(vars).ok());
        let sent = self.write.call.trees().map(|tree| tree.known_part(&vars.scope()));
        // Once the write has a result, what that said has been accepted.
        let known = sent.chain([vars.params().clone()]).chain(expect).chain(matched).chain(vars.result.clone());
        let known = Json::Array(known.collect());
        reports.retain(|report| !self.was_asked_for(report, &known, vars));
        reports
    }

    fn was_asked_for(&self, report: &FailureReport, known: &Json, vars: &Vars) -> bool {
        let Some(name) = report.field_name().map(plain_name) else { return false };
        let value = plain_name(&report.value.plain());
        if let Some(verb) = report.asking_verb() {
            let asks = |_: &str, sent: &Json| [verb, &value].contains(&plain_name(&sent.plain()).as_str());
            return self.has_verb(vars, &[verb]) || has_field(known, &asks);
        }
        has_field(known, &|field, sent| plain_name(field) == name && plain_name(&sent.plain()) == value)
    }

    /// Whether one of `verbs` is the write's method, or a word of the last part of its name or of its path.
    fn has_verb(&self, vars: &Vars, verbs: &[&str]) -> bool {
        let path = self.write.call.request(&vars.scope(), None).map(|request| request.text().path).unwrap_or_default();
        let last_segment = path.split('?').next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let last_of_name = self.name.rsplit('.').next().unwrap_or_default();
        let own_words = words_of(last_of_name);
        // In `withdraw.create`, the name has said what is done, and `/withdraw` is only what it is done to.
        let says_to_make = own_words.iter().any(|word| MAKING_VERBS.contains(&word.as_str()));
        let of_request =
            [self.write.call.method(), last_segment].into_iter().filter(|_| !says_to_make).flat_map(words_of);
        own_words.iter().cloned().chain(of_request).any(|word| verbs.contains(&word.as_str()))
    }

    /// The write's `failed`, widened so that it also holds for a reply with `report`.
    fn failed_with(&self, report: &FailureReport, reply: &Reply, body: &Json) -> String {
        let mut test = match (body, report.field_name()) {
            // Text has no fields that an expression could name.
            (Json::String(_), Some(name)) => format!("type(body) == string && body.contains({})", cel_text(name)),
            (Json::String(text), None) => {
                let first_word = text.split_whitespace().next().unwrap_or_default();
                format!("type(body) == string && body.startsWith({})", cel_text(first_word))
            }
            _ => test_of("body", &report.path, &report.value),
        };
        if let Some(status) = reply.http_status() {
            test = format!("status == {status} && {test}");
        }
        match self.write.failed.text.as_str() {
            "false" => test,
            declared => format!("{declared} || {test}"),
        }
    }

    /// What a test of the reply makes of a record. `None` if it is about something else than the record.
    fn test_record(&self, test: &Expr, vars: &Vars, record: &Json) -> Option<bool> {
        let (envelope, field) = test.fields_of("body").iter().find_map(|path| place_of_record(record, path))?;
        let is_left_to_match =
            self.probe.as_ref().is_some_and(|probe| probe.matched_fields().any(|(name, _)| *name == field));
        // If the result had another object in that place, the record merely has a field of the same name.
        let in_result = vars.result.as_ref().map(|result| result.at(&envelope).unwrap_or(result));
        if is_left_to_match || in_result.is_some_and(|tested| tested.get("id") != record.get("id")) {
            return None;
        }
        let mut body = Json::Null;
        body.set(&envelope, record.clone());
        let mut held = None;
        // A record has no HTTP status, so it gets each that a success could have.
        for status in [200, 201, 202] {
            let reply = Reply::Http(HttpReply::new(status, ""));
            match ReplyVars::of(&reply).scope(vars, Some(&body)).holds(test) {
                Ok(true) => return Some(true),
                Ok(false) => held = Some(false),
                Err(_) => {}
            }
        }
        held
    }
}

/// Splits `path` into the envelope that a record would lie in, and the record's own field.
fn place_of_record(record: &Json, path: &str) -> Option<(String, String)> {
    let segments = Vec::from_iter(path.split('.').filter(|segment| !segment.is_empty()));
    let depth = segments.iter().position(|segment| record.get(segment).is_some())?;
    Some((segments[..depth].join("."), segments[depth].to_owned()))
}

fn has_field(json: &Json, is_wanted: &impl Fn(&str, &Json) -> bool) -> bool {
    json.fields().any(|(name, value)| is_wanted(name, value) || has_field(value, is_wanted))
        || json.items().iter().any(|item| has_field(item, is_wanted))
}

/// An expression that holds where `subject` has a value like `value` at `path`, and is false where it lacks the field.
fn test_of(subject: &str, path: &[Segment], value: &Json) -> String {
    match path {
        [Segment::Item, rest @ ..] => format!("{subject}.exists(item, {})", test_of("item", rest, value)),
        [Segment::Field(name), rest @ ..] if name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') => {
            let field = format!("{subject}.{name}");
            format!("has({field}) && {}", test_of(&field, rest, value))
        }
        [Segment::Field(name), rest @ ..] => {
            let field = format!("{subject}[{}]", cel_text(name));
            format!("{} in {subject} && {}", cel_text(name), test_of(&field, rest, value))
        }
        [] => match value {
            Json::Array(_) | Json::Object(_) => format!("{subject} != null && size({subject}) > 0"),
            Json::String(text) => format!("{subject} == {}", cel_text(text)),
            other => format!("{subject} == {other}"),
        },
    }
}

pub(in crate::contract) fn cel_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n").replace('\r', "\\r"))
}
