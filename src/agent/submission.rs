//! Reads what an agent submits.

use super::bodies::{IfLive, RunBody, StepBody};
use super::table::{ReadRow, Reading};
use crate::contract::Function;
use crate::domain::log::event::{Amends, ElevationRequest, Model};
use crate::domain::types::call_session::CallSession;
use crate::domain::types::run::RunKind;
use crate::domain::types::step::Tier;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{Name, RunId};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::clip;
use crate::domain::value::time::{Span, Time};
use std::collections::BTreeMap;

const USUAL_ELEVATION: Span = Span::minutes(15);

#[derive(Clone)]
pub struct Submission {
    pub kind: RunKind,
    pub goal: Option<String>,
    pub on_behalf_of: Option<String>,
    /// The operator who submits it from their own home. No request can set this.
    pub requester: Option<Name>,
    /// How `submit` understood the file that its steps come from. No request can set this.
    pub reading: Option<String>,
    /// The trace context of the request that has brought it.
    pub trace: BTreeMap<String, String>,
    pub repeat: bool,
    pub if_live: Option<IfLive>,
    pub replaces: Option<RunId>,
    pub budget: Option<Span>,
    pub instructed_at: Option<Time>,
    pub steps: Vec<Asked>,
    pub model: Model,
    pub context: Option<Json>,
    pub elevation: Option<ElevationRequest>,
    /// How many targets the agent says that its user has agreed to.
    pub confirmed_targets: Option<usize>,
    pub call_id: Option<String>,
    pub place: Option<Digest>,
    /// For a caller that asks for an outcome by making its call again. It gets one that it has not been told yet,
    /// even where the ledger would take the call for a new write.
    pub asks_again: bool,
    /// For a call that a guard holds. No request can set this.
    pub session: Option<Box<CallSession>>,
    /// If the contract chose its steps: for which write, and that one's action and tier.
    pub compensates: Option<(Amends, (String, Tier))>,
    /// The fields and values that are masked in the run that it makes up for.
    pub sensitive: Vec<(String, String)>,
    /// All of it, for the `Idempotency-Key` to be compared with.
    pub whole: Json,
}

#[derive(Clone)]
pub struct Asked {
    pub action: String,
    pub params: Json,
    pub optional: bool,
    pub if_version: Option<String>,
    pub function: Option<Function>,
    /// Where it stands, for errors: `steps[2]`, or a file's `row 4`.
    pub place: String,
    /// The currency in which a file gave its amount, where only the target tells the write's.
    pub currency: Option<String>,
}

impl Submission {
    pub fn parse(text: &str) -> Result<Submission> {
        if text.len() > limits::BODY_BYTES {
            return Err(too_large(limits::BODY_BYTES));
        }
        Submission::of(Json::parse(text.trim_start_matches('\u{feff}'))?)
    }

    /// A batch of one action, from the rows of a file.
    pub fn of_rows(action: &str, reading: Reading, goal: Option<String>) -> Result<Submission> {
        let step = |row: &ReadRow| Json::object([("action", action.into()), ("params", row.params.clone())]);
        let run = [
            ("kind", "batch".into()),
            ("goal", goal.map_or(Json::Null, Json::String)),
            ("steps", Json::Array(reading.rows.iter().map(step).collect())),
        ];
        let mut submission = Submission::of(Json::object(run))?;
        for (step, row) in submission.steps.iter_mut().zip(reading.rows) {
            step.place = format!("row {}", row.number);
            step.currency = row.currency;
        }
        Ok(Submission { reading: Some(reading.notes.join(" ")), ..submission })
    }

    pub fn of(mut whole: Json) -> Result<Submission> {
        let body = RunBody::read(&whole)?;
        leave_out_functions(&mut whole);
        let claimed = |name| body.context.as_ref()?.get(name)?.as_str().map(|text| clip(text, 200));
        let repeat = body.repeat || body.steps.iter().any(|step| step.repeat);
        let mut steps = Vec::new();
        for (at, StepBody { action, params, optional, if_version, function, .. }) in body.steps.into_iter().enumerate()
        {
            steps.push(Asked {
                action,
                params,
                optional,
                if_version,
                function,
                place: format!("steps[{at}]"),
                currency: None,
            });
        }
        let elevation = body
            .elevation
            .map(|asked| ElevationRequest { reason: asked.reason, for_ms: asked.lasts.unwrap_or(USUAL_ELEVATION) });
        Ok(Submission {
            kind: body.kind,
            goal: body.goal,
            on_behalf_of: body.on_behalf_of,
            requester: None,
            reading: None,
            trace: BTreeMap::new(),
            repeat,
            if_live: body.if_live,
            replaces: body.replaces,
            budget: body.budget,
            instructed_at: body.instructed_at,
            steps,
            model: Model {
                model_id: claimed("model_id"),
                prompt_hash: claimed("prompt_hash"),
                tool_version: claimed("tool_version"),
            },
            context: body.context,
            elevation,
            confirmed_targets: body.confirmed_targets,
            call_id: body.call_id,
            place: body.place.map(|place| Digest::of_value(&place)),
            asks_again: false,
            session: None,
            compensates: None,
            sensitive: Vec::new(),
            whole,
        })
    }
}

/// A call that is resumed after a deployment is the same call, although its function is described otherwise.
fn leave_out_functions(whole: &mut Json) {
    let Json::Object(run) = whole else { return };
    let Some(Json::Array(steps)) = run.get_mut("steps") else { return };
    for step in steps {
        if let Json::Object(fields) = step {
            fields.shift_remove("function");
        }
    }
}

pub fn too_large(most: usize) -> Error {
    let cause = format!("the request is too large: the limit is {} MiB", most >> 20);
    Kind::TooLarge.because(cause).hint("Split it into several.")
}
