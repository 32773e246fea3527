//! The bodies of the requests by which an agent's own code runs its writes. They are read like those in `bodies.rs`.

use std::sync::LazyLock;

use schemars::JsonSchema;

use super::fields::{AnyObject, Fields, schema_of, strings};
use crate::contract::Function;
use crate::domain::call::function::{FunctionReply, Reported};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::text::clip;

const MOST_ACTIONS: usize = 1_000;
const SCHEMA_BYTES: usize = 64 << 10;
const ERROR_CHARS: usize = 2_000;

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct FunctionBody {
    /// Its first line is shown to the approver, as the agent's own claim.
    pub description: Option<String>,
    /// JSON Schema of its parameters.
    #[schemars(with = "Option<AnyObject>")]
    pub schema: Option<Json>,
    /// Whether the process has a probe for it, and polls for tasks.
    #[schemars(with = "Option<bool>")]
    pub probe: bool,
    /// The same for an undo.
    #[schemars(with = "Option<bool>")]
    pub undo: bool,
}

impl FunctionBody {
    pub fn read(json: &Json) -> Result<Function> {
        static SCHEMA: LazyLock<Json> = LazyLock::new(schema_of::<FunctionBody>);
        let given = Fields::of(json, &SCHEMA, "`function`")?;
        let FunctionBody { description, schema, probe, undo } = FunctionBody {
            description: given.typed("description", "a string", |text| text.as_str().map(str::to_owned))?,
            schema: given.object("schema")?.cloned(),
            probe: given.flag("probe")?,
            undo: given.flag("undo")?,
        };
        let schema = schema.unwrap_or_default();
        if schema.to_string().len() > SCHEMA_BYTES {
            return Err(Kind::TooLarge.because(format!("a function's schema has at most {} KiB", SCHEMA_BYTES >> 10)));
        }
        Ok(Function { description, schema, has_probe: probe, has_undo: undo })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct BeginBody {
    /// Any random text. If the answer is lost, the same token gets the same permit again.
    pub token: Option<String>,
}

impl BeginBody {
    pub fn read(json: &Json) -> Result<BeginBody> {
        static SCHEMA: LazyLock<Json> = LazyLock::new(schema_of::<BeginBody>);
        Ok(BeginBody { token: Fields::of(json, &SCHEMA, "a begin")?.label("token")? })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ReportBody {
    /// That of the permit.
    pub attempt: usize,
    /// `failed` and `not_sent` say that it surely had no effect. In any doubt, say `unknown`.
    pub outcome: Reported,
    /// What the function returned.
    #[schemars(with = "Option<serde_json::Value>")]
    pub result: Json,
    /// What went wrong, in a few words.
    pub error: Option<String>,
}

impl ReportBody {
    pub fn read(json: &Json) -> Result<ReportBody> {
        static SCHEMA: LazyLock<Json> = LazyLock::new(schema_of::<ReportBody>);
        let given = Fields::of(json, &SCHEMA, "a report")?;
        let missing = |name| Kind::Invalid.because(format!("`{name}` is missing"));
        let attempt = given.typed("attempt", "the number that the permit gave", |it| it.to_string().parse().ok())?;
        let outcome = given.parsed("outcome", "`succeeded`, `failed`, `not_sent` or `unknown`")?;
        Ok(ReportBody {
            attempt: attempt.ok_or_else(|| missing("attempt"))?,
            outcome: outcome.ok_or_else(|| missing("outcome"))?,
            result: given.get("result").cloned().unwrap_or_default(),
            error: given.get("error").map(|error| clip(&error.plain(), ERROR_CHARS)),
        })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct PollBody {
    /// The actions whose probes this process can run.
    #[schemars(with = "Option<Vec<String>>")]
    pub probes: Vec<String>,
    /// The actions that it can run as an undo, such as `queue.send:undo`.
    #[schemars(with = "Option<Vec<String>>")]
    pub undos: Vec<String>,
    /// Says that it has just connected. Probes that have found nobody are then made at once.
    #[schemars(with = "Option<bool>")]
    pub is_first: bool,
}

impl PollBody {
    pub fn read(json: &Json) -> Result<PollBody> {
        static SCHEMA: LazyLock<Json> = LazyLock::new(schema_of::<PollBody>);
        let given = Fields::of(json, &SCHEMA, "a poll")?;
        let fit = |list: &Json| {
            strings(list).filter(|all| all.len() <= MOST_ACTIONS && all.iter().all(|it| !it.contains('\0')))
        };
        let actions = |name| given.typed(name, "a list of at most 1,000 actions", fit).map(Option::unwrap_or_default);
        Ok(PollBody { probes: actions("probes")?, undos: actions("undos")?, is_first: given.flag("is_first")? })
    }
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ProbeAnswerBody {
    /// The write's record, a list of them, or null if there is none.
    #[schemars(with = "Option<serde_json::Value>")]
    pub found: Json,
    /// Why the probe could not tell.
    pub error: Option<String>,
}

impl ProbeAnswerBody {
    pub fn read(json: &Json) -> Result<FunctionReply> {
        static SCHEMA: LazyLock<Json> = LazyLock::new(schema_of::<ProbeAnswerBody>);
        let given = Fields::of(json, &SCHEMA, "a probe's answer")?;
        let error = given.get("error").map(|error| clip(&error.plain(), ERROR_CHARS));
        match (ProbeAnswerBody { found: given.get("found").cloned().unwrap_or_default(), error }) {
            ProbeAnswerBody { error: Some(error), .. } => Ok(FunctionReply::raised(Some(&error))),
            // An empty body must not pass for "there is none".
            _ if json.get("found").is_none() => Err(Kind::Invalid.because("give `found`, or `error`")),
            ProbeAnswerBody { found, .. } => Ok(FunctionReply::returned(&found)),
        }
    }
}
