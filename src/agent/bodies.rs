//! The bodies of agents' requests. The API's schemas and the MCP tools' are derived from these types, so a field's doc
//! comment is what a client's author or a model reads.
//!
//! Each type is read by hand, which keeps numbers exact and lets an error name the field.

use super::caller_bodies::{BeginBody, FunctionBody, PollBody, ProbeAnswerBody, ReportBody};
use crate::contract::Function;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use strum::VariantArray;

use super::fields::{AnyObject, Fields, schema_of, strings};
use crate::domain::types::run::RunKind;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::clip;
use crate::domain::value::time::{Span, Time};

const LONGEST_BUDGET: Span = Span::hours(24 * 30);

/// The name under which a body's schema is published.
#[derive(Clone, Copy, strum::Display, VariantArray)]
pub enum Shape {
    Submission,
    Step,
    Amendment,
    Compensation,
    Elevation,
    NewTicket,
    Constraint,
    Lookup,
    Function,
    Begin,
    Report,
    Poll,
    ProbeAnswer,
}

static SCHEMAS: LazyLock<Vec<Json>> = LazyLock::new(|| Shape::VARIANTS.iter().map(|shape| shape.derive()).collect());

impl Shape {
    /// As JSON Schema, with no references.
    pub fn schema(self) -> Json {
        SCHEMAS[self as usize].clone()
    }

    fn derive(self) -> Json {
        match self {
            Shape::Submission => schema_of::<RunBody>(),
            Shape::Step => schema_of::<StepBody>(),
            Shape::Amendment => schema_of::<EditBody>(),
            Shape::Compensation => schema_of::<CompensationBody>(),
            Shape::Elevation => schema_of::<ElevationBody>(),
            Shape::NewTicket => schema_of::<TicketBody>(),
            Shape::Constraint => schema_of::<ConstraintBody>(),
            Shape::Lookup => schema_of::<ReadBody>(),
            Shape::Function => schema_of::<FunctionBody>(),
            Shape::Begin => schema_of::<BeginBody>(),
            Shape::Report => schema_of::<ReportBody>(),
            Shape::Poll => schema_of::<PollBody>(),
            Shape::ProbeAnswer => schema_of::<ProbeAnswerBody>(),
        }
    }

    /// `what` names the body in errors.
    pub(super) fn fields<'a>(self, json: &'a Json, what: &str) -> Result<Fields<'a>> {
        Fields::of(json, &SCHEMAS[self as usize], what)
    }
}

crate::domain::words! {
    pub enum IfLive { Resume, StartOver }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct RunBody {
    /// What the run is for, as an approver will read it.
    pub goal: Option<String>,
    /// A saga goes in order, and is undone if a step fails. A batch's steps are independent.
    #[schemars(with = "Option<RunKind>")]
    pub kind: RunKind,
    /// The user behind the run.
    pub on_behalf_of: Option<String>,
    /// Says that an earlier write is meant to be made again. A person confirms it.
    #[schemars(with = "Option<bool>")]
    pub repeat: bool,
    /// For when a run with the same writes is still open. `resume` returns that one, even if details differ.
    /// `start_over` ends and undoes it first.
    pub if_live: Option<IfLive>,
    /// The id of an open run of yours, which is ended and undone first.
    pub replaces: Option<RunId>,
    /// How long the run may take, such as 30s. Waiting for a person does not count.
    #[schemars(with = "Option<String>")]
    pub budget: Option<Span>,
    /// When the user gave the instruction, so that it cannot overwrite a newer one. Default: now.
    #[schemars(extend("format" = "date-time"))]
    pub instructed_at: Option<Time>,
    #[schemars(length(min = 1))]
    pub steps: Vec<StepBody>,
    /// user_request, rationale, model_id and prompt_hash. Shown as the model's claim.
    #[schemars(with = "Option<AnyObject>")]
    pub context: Option<Json>,
    /// Asks a person to let this run go beyond the agent's grants.
    pub elevation: Option<ElevationBody>,
    /// How many targets the user has agreed to, where the contract asks.
    pub confirmed_targets: Option<usize>,
    /// What an agent framework calls this tool call. A duplicate's answer has that of the first call.
    pub call_id: Option<String>,
    /// Where its functions run, if the same call means another write elsewhere, as on another laptop's files. Calls in
    /// different places are no repeats of each other.
    pub place: Option<String>,
}

impl RunBody {
    pub fn read(json: &Json) -> Result<RunBody> {
        let run = Shape::Submission.fields(json, "a run")?;
        let kind = match run.label("kind")? {
            None => RunKind::Saga,
            Some(word) => {
                word.parse().map_err(|_| Kind::Invalid.because(format!("`kind` is `saga` or `batch`, not `{word}`")))?
            }
        };
        let mut steps = Vec::new();
        for (at, step) in step_list(&run, kind)?.iter().enumerate() {
            steps.push(StepBody::read(step).map_err(|error| error.within(format!("steps[{at}]")))?);
        }
        Ok(RunBody {
            kind,
            steps,
            goal: run.label("goal")?.filter(|goal| !goal.trim().is_empty()),
            on_behalf_of: run.label("on_behalf_of")?,
            repeat: run.flag("repeat")?,
            call_id: run.label("call_id")?,
            place: run.label("place")?,
            if_live: run.parsed("if_live", "`resume` or `start_over`")?,
            replaces: run.parsed("replaces", "a run's id")?,
            budget: run.span("budget", LONGEST_BUDGET)?,
            instructed_at: run.parsed("instructed_at", "a time with a zone, such as \"2026-03-01T14:30:00Z\"")?,
            context: run.object("context")?.cloned(),
            elevation: run.get("elevation").map(ElevationBody::read).transpose()?,
            confirmed_targets: run.typed("confirmed_targets", "a whole number", |it| it.to_string().parse().ok())?,
        })
    }
}

fn step_list<'a>(run: &Fields<'a>, kind: RunKind) -> Result<&'a [Json]> {
    let most = if kind == RunKind::Saga { limits::SAGA_STEPS } else { limits::BATCH_STEPS };
    match run.get("steps") {
        Some(Json::Array(steps)) if steps.len() > most => {
            let cause = format!("too many steps: {} is over the limit of {most} for a {kind}", steps.len());
            Err(Kind::Invalid.because(cause).hint("Split it, or send independent steps with \"kind\": \"batch\"."))
        }
        Some(Json::Array(steps)) if !steps.is_empty() => Ok(steps),
        _ => Err(Kind::Invalid
            .because("`steps` must be a list of at least one step")
            .hint(r#"A run looks like {"steps": [{"action": "...", "params": {...}}]}."#)),
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct StepBody {
    pub action: String,
    /// A value may be {"$from": "steps[0].result.id"} for an earlier step's result, or {"$concat": [...]} to join such
    /// values and text.
    #[schemars(with = "Option<AnyObject>")]
    pub params: Json,
    /// If it fails, nothing is undone.
    #[schemars(with = "Option<bool>")]
    pub optional: bool,
    #[schemars(with = "Option<bool>")]
    pub repeat: bool,
    /// The version that a read gave. The write goes only while its target is as it was then.
    pub if_version: Option<String>,
    /// Only for a write that your own code runs.
    #[schemars(with = "Option<FunctionBody>")]
    pub function: Option<Function>,
}

impl StepBody {
    fn read(json: &Json) -> Result<StepBody> {
        let step = Shape::Step.fields(json, "a step")?;
        Ok(StepBody {
            action: step.required_label("action")?,
            if_version: step.parsed("if_version", "the `version` that a read gave")?,
            params: step.params()?,
            optional: step.flag("optional")?,
            function: step.get("function").map(FunctionBody::read).transpose()?,
            repeat: step.flag("repeat")?,
        })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ElevationBody {
    pub reason: String,
    /// Such as 15m.
    #[schemars(rename = "for", with = "Option<String>")]
    pub lasts: Option<Span>,
}

impl ElevationBody {
    fn read(json: &Json) -> Result<ElevationBody> {
        let asked = Shape::Elevation.fields(json, "`elevation`")?;
        let Some(reason) = asked.label("reason")?.filter(|reason| !reason.trim().is_empty()) else {
            return Err(Kind::Invalid.because("`elevation` needs a `reason`, for the person who decides"));
        };
        Ok(ElevationBody { reason, lasts: asked.span("for", limits::LONGEST_ELEVATION)? })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct EditBody {
    /// The step's id, if the run has several.
    pub step: Option<StepId>,
    /// Those that change. Null leaves an optional one out.
    #[schemars(with = "AnyObject")]
    pub params: Json,
}

impl EditBody {
    pub fn read(json: &Json) -> Result<EditBody> {
        let asked = Shape::Amendment.fields(json, "an edit")?;
        Ok(EditBody {
            step: asked.parsed("step", "a step's id")?,
            params: asked.object("params")?.cloned().ok_or_else(|| Kind::Invalid.because("`params` is missing"))?,
        })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct CompensationBody {
    /// Why it must be made up for: one of the words that the contract has for the write's action.
    pub intent: String,
    /// The step's id, if the run has several.
    pub step: Option<StepId>,
    /// As in a run.
    #[schemars(with = "Option<AnyObject>")]
    pub context: Option<Json>,
}

impl CompensationBody {
    pub fn read(json: &Json) -> Result<CompensationBody> {
        let asked = Shape::Compensation.fields(json, "a compensation")?;
        Ok(CompensationBody {
            step: asked.parsed("step", "a step's id")?,
            intent: asked.required_label("intent")?,
            context: asked.object("context")?.cloned(),
        })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct TicketBody {
    /// An action or a read, or a glob such as order.*
    pub action: String,
    /// Globs such as order/1001. Default: any.
    #[schemars(length(min = 1))]
    pub targets: Option<Vec<String>>,
    /// The parameters that may be given, such as address.city. Default: any.
    pub fields: Option<Vec<String>>,
    /// Bounds on parameters, by their paths.
    #[schemars(with = "Option<BTreeMap<String, ConstraintBody>>")]
    pub constraints: Vec<(String, ConstraintBody)>,
    /// Each step and each read is one call.
    #[schemars(range(min = 1), extend("default" = 1))]
    pub max_calls: Option<u32>,
    #[schemars(with = "Option<String>", extend("default" = "15m"))]
    pub lifetime: Option<Span>,
    /// The agent that alone may use it. Default: whoever has its token.
    pub holder: Option<Name>,
}

impl TicketBody {
    pub fn read(json: &Json) -> Result<TicketBody> {
        let asked = Shape::NewTicket.fields(json, "a ticket")?;
        let mut constraints = Vec::new();
        for (path, bounds) in asked.object("constraints")?.into_iter().flat_map(Json::fields) {
            let bounds = ConstraintBody::read(bounds).map_err(|error| error.within(clip(path, 80)))?;
            constraints.push((path.clone(), bounds));
        }
        let calls = |value: &Json| value.to_string().parse().ok().filter(|calls| *calls > 0);
        Ok(TicketBody {
            constraints,
            holder: asked.label("holder")?.map(|name| name.parse()).transpose()?,
            action: asked.required_label("action")?,
            targets: asked.typed("targets", "a list of strings", |list| strings(list).filter(|all| !all.is_empty()))?,
            fields: asked.typed("fields", "a list of strings", strings)?,
            max_calls: asked.typed("max_calls", "a whole number above zero", calls)?,
            lifetime: asked.span("lifetime", limits::LONGEST_TICKET)?,
        })
    }
}

// Each value is kept as JSON text.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ConstraintBody {
    #[schemars(with = "Option<f64>")]
    pub min: Option<String>,
    #[schemars(with = "Option<f64>")]
    pub max: Option<String>,
    #[schemars(with = "Option<Vec<serde_json::Value>>", length(min = 1), extend("items" = {}))]
    pub one_of: Option<Vec<String>>,
}

impl ConstraintBody {
    fn read(json: &Json) -> Result<ConstraintBody> {
        let bounds = Shape::Constraint.fields(json, "a constraint")?;
        let bound = |name| bounds.get(name).and_then(Json::as_decimal);
        if bound("min").zip(bound("max")).is_some_and(|(min, max)| min > max) {
            return Err(Kind::Invalid.because("`min` is above `max`"));
        }
        let number = |name| bounds.typed(name, "a number", |value| value.as_decimal().map(|_| value.to_string()));
        let values =
            |list: &Json| Some(Vec::from_iter(list.items().iter().map(Json::to_string))).filter(|all| !all.is_empty());
        Ok(ConstraintBody {
            min: number("min")?,
            max: number("max")?,
            one_of: bounds.typed("one_of", "a list of values", values)?,
        })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ReadBody {
    #[schemars(with = "Option<AnyObject>")]
    pub params: Json,
    /// Why this is read. It is needed after many reads in a row.
    pub reason: Option<String>,
    /// The user behind the read.
    pub on_behalf_of: Option<String>,
}

impl ReadBody {
    pub fn read(json: &Json) -> Result<ReadBody> {
        let asked = Shape::Lookup.fields(json, "a read")?;
        Ok(ReadBody {
            reason: asked.label("reason")?.filter(|reason| !reason.trim().is_empty()),
            params: asked.params()?,
            on_behalf_of: asked.label("on_behalf_of")?,
        })
    }
}
