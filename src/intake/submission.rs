//! Reads what an agent submits.

use crate::domain::error::{Kind, Result};
use crate::domain::event::{ElevationRequest, Model};
use crate::domain::json::Json;
use crate::domain::limits;
use crate::domain::run::RunKind;
use crate::domain::text::{clip, suggest};
use crate::domain::time::Span;

const RUN_FIELDS: &[&str] =
    &["goal", "kind", "on_behalf_of", "repeat", "steps", "context", "elevation", "confirmed_targets"];
const USUAL_ELEVATION: Span = Span::minutes(15);

pub struct Submission {
    pub kind: RunKind,
    pub goal: Option<String>,
    pub on_behalf_of: Option<String>,
    pub repeat: bool,
    pub steps: Vec<Asked>,
    pub model: Model,
    pub context: Option<Json>,
    pub elevation: Option<ElevationRequest>,
    /// How many targets the agent says that its user has agreed to.
    pub confirmed_targets: Option<usize>,
    /// All of it, for the `Idempotency-Key` to be held against.
    pub whole: Json,
}

pub struct Asked {
    pub action: String,
    pub params: Json,
    pub optional: bool,
    /// Where it stands, for errors: `steps[2]`, or a file's `row 4`.
    pub place: String,
}

impl Submission {
    pub fn parse(text: &str) -> Result<Submission> {
        if text.len() > limits::BODY_BYTES {
            return Err(too_large());
        }
        Submission::of(Json::parse(text.trim_start_matches('\u{feff}'))?)
    }

    /// A batch of one action, from the rows of a [`super::Table`].
    pub fn of_rows(action: &str, rows: Vec<(usize, Json)>, goal: Option<String>) -> Result<Submission> {
        let (numbers, rows): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let steps = rows.into_iter().map(|params| Json::object([("action", action.into()), ("params", params)]));
        let run = [
            ("kind", "batch".into()),
            ("goal", goal.map_or(Json::Null, Json::String)),
            ("steps", Json::Array(steps.collect())),
        ];
        let mut submission = Submission::of(Json::object(run))?;
        submission.steps.iter_mut().zip(numbers).for_each(|(step, number)| step.place = format!("row {number}"));
        Ok(submission)
    }

    fn of(whole: Json) -> Result<Submission> {
        let run = Fields::of(&whole, RUN_FIELDS, "a run")?;
        let kind = match run.label("kind")? {
            None => RunKind::Saga,
            Some(word) => {
                word.parse().map_err(|_| Kind::Invalid.because(format!("`kind` is `saga` or `batch`, not `{word}`")))?
            }
        };
        let (mut steps, mut repeat) = (Vec::new(), run.flag("repeat")?);
        for (at, step) in step_list(&run, kind)?.iter().enumerate() {
            let place = format!("steps[{at}]");
            let (step, repeats) = asked(step, &place).map_err(|error| error.within(place))?;
            steps.push(step);
            repeat |= repeats;
        }
        let context = run.object("context")?.cloned();
        let claimed = |name| context.as_ref()?.get(name)?.as_str().map(|text| clip(text, 200));
        Ok(Submission {
            kind,
            goal: run.label("goal")?.filter(|goal| !goal.trim().is_empty()),
            on_behalf_of: run.label("on_behalf_of")?,
            repeat,
            steps,
            model: Model {
                model_id: claimed("model_id"),
                prompt_hash: claimed("prompt_hash"),
                tool_version: claimed("tool_version"),
            },
            context,
            elevation: run.get("elevation").map(elevation).transpose()?,
            confirmed_targets: run
                .typed("confirmed_targets", "a whole number", |value| value.to_string().parse().ok())?,
            whole,
        })
    }
}

pub fn too_large() -> crate::domain::error::Error {
    let cause = format!("the request is too large: the limit is {} MiB", limits::BODY_BYTES >> 20);
    Kind::TooLarge.because(cause).hint("Split it into several runs.")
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

fn elevation(json: &Json) -> Result<ElevationRequest> {
    let asked = Fields::of(json, &["reason", "for"], "`elevation`")?;
    let reason = asked.label("reason")?.filter(|reason| !reason.trim().is_empty());
    let within = |span: &Span| *span > Span::ZERO && *span <= limits::LONGEST_ELEVATION;
    let wanted = format!("a duration of at most {}, such as \"15m\"", limits::LONGEST_ELEVATION);
    Ok(ElevationRequest {
        reason: reason
            .ok_or_else(|| Kind::Invalid.because("`elevation` needs a `reason`, for the person who decides"))?,
        for_ms: asked
            .typed("for", &wanted, |value| value.as_str()?.parse().ok().filter(within))?
            .unwrap_or(USUAL_ELEVATION),
    })
}

fn asked(json: &Json, place: &str) -> Result<(Asked, bool)> {
    let step = Fields::of(json, &["action", "params", "optional", "repeat"], "a step")?;
    let action = step.label("action")?.ok_or_else(|| Kind::Invalid.because("`action` is missing"))?;
    let params = step.object("params")?.cloned().unwrap_or(Json::Object(Default::default()));
    Ok((Asked { action, params, optional: step.flag("optional")?, place: place.into() }, step.flag("repeat")?))
}

/// An object with only known fields, in which null is the same as absent.
struct Fields<'a>(&'a Json);

impl<'a> Fields<'a> {
    fn of(json: &'a Json, known: &[&str], what: &str) -> Result<Fields<'a>> {
        if !matches!(json, Json::Object(_)) {
            return Err(Kind::Invalid.because(format!("{what} must be an object, not {}", json.kind())));
        }
        match json.fields().map(|(name, _)| name).find(|name| !known.contains(&name.as_str())) {
            None => Ok(Fields(json)),
            Some(name) => {
                let hint = if name.starts_with("tenant") {
                    "The tenant comes from the token.".into()
                } else {
                    suggest(name, known)
                };
                Err(Kind::Invalid.because(format!("unknown field `{}` in {what}", clip(name, 60))).hint(hint))
            }
        }
    }

    fn get(&self, name: &str) -> Option<&'a Json> {
        self.0.get(name).filter(|value| **value != Json::Null)
    }

    fn typed<T>(&self, name: &str, wanted: &str, read: impl FnOnce(&'a Json) -> Option<T>) -> Result<Option<T>> {
        let wrong = |value: &Json| {
            Kind::Invalid.because(format!("`{name}` must be {wanted}, not {}", clip(&value.to_string(), 60)))
        };
        self.get(name).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    fn label(&self, name: &str) -> Result<Option<String>> {
        let wanted = format!("a string of at most {} characters", limits::LABEL_CHARS);
        self.typed(name, &wanted, |value| {
            value.as_str().filter(|text| text.chars().count() <= limits::LABEL_CHARS).map(Into::into)
        })
    }

    fn flag(&self, name: &str) -> Result<bool> {
        let read = |value: &Json| if let Json::Bool(flag) = value { Some(*flag) } else { None };
        Ok(self.typed(name, "true or false", read)?.unwrap_or(false))
    }

    fn object(&self, name: &str) -> Result<Option<&'a Json>> {
        self.typed(name, "an object", |value| matches!(value, Json::Object(_)).then_some(value))
    }
}
