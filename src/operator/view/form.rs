//! The values that some remedies ask for.

use indexmap::IndexMap;
use jiff::tz::TimeZone;

use super::editable::{Editable, unknown_parameter};
use super::field::Field;
use crate::domain::state::step::Step;
use crate::domain::types::case::Remedy;
use crate::domain::types::decision::Values;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::text::clip;
use crate::domain::value::time::Time;
use crate::domain::value::{number, time_input};
use crate::operator::choice::Choice;
use crate::operator::load::RunFile;

pub(super) fn fields(file: &RunFile, remedy: Remedy) -> Vec<Field> {
    match remedy {
        Remedy::Edit => file
            .run
            .steps_of(file.case())
            .filter(|step| step.is_editable())
            .flat_map(|step| fields_of_step(file, step))
            .collect(),
        _ if file.case().asks_for_result(remedy) => {
            let hint = format!("as {} shows it", file.main_step().spec.system_name());
            let field = |path: &String| Field::empty(result_name(path), &hint);
            file.main_step().spec.needed_results.iter().map(field).collect()
        }
        _ => Vec::new(),
    }
}

fn result_name(path: &str) -> String {
    if path.is_empty() { "result" } else { path }.to_owned()
}

fn editable<'a>(file: &'a RunFile, step: &Step) -> Result<Editable<'a>> {
    Ok(Editable {
        action: file.contract.action(&step.spec.action)?,
        origin: file.run.origin(),
        step: step.id,
        params: file.payloads.get(step.plan.params).unwrap_or_default(),
        money: step.plan.money.clone(),
    })
}

fn fields_of_step(file: &RunFile, step: &Step) -> Vec<Field> {
    let prefix =
        if file.case().steps.len() > 1 { format!("steps[{}].", file.run.place(step.id)) } else { String::new() };
    editable(file, step).map(|editable| editable.fields(&prefix)).unwrap_or_default()
}

/// Reads what was typed, by the types that the contract gives.
pub fn values(file: &RunFile, choice: &Choice) -> Result<Values> {
    if choice.item.is_some() {
        return Err(Kind::Invalid.because("only a batch has items"));
    }
    if choice.remedy == Remedy::Edit {
        return edits(file, choice);
    }
    let mut values = Values::default();
    for (name, typed) in &choice.set {
        match choice.remedy {
            remedy if file.case().asks_for_result(remedy) && typed.trim().is_empty() => {
                return Err(Kind::Invalid.because(format!("`{name}` is empty")));
            }
            remedy if file.case().asks_for_result(remedy) && number::is_ambiguous(typed) => {
                return Err(Kind::Invalid
                    .because(format!("`{name}` is ambiguous: `{}` could be thousands or a fraction", typed.trim()))
                    .hint("Write it with no mark, or add a 0 to the fraction. Put text in double quotes."));
            }
            remedy if file.case().asks_for_result(remedy) => {
                let path = if name == "result" { "" } else { name.strip_prefix("result.").unwrap_or(name) };
                if path.split('.').count() > limits::NESTING {
                    return Err(Kind::TooLarge.because(format!(
                        "`{}` is nested deeper than {} levels",
                        clip(name, 60),
                        limits::NESTING
                    )));
                }
                values
                    .result
                    .get_or_insert_default()
                    .set(path, Json::parse(typed).unwrap_or_else(|_| typed.trim().into()));
            }
            Remedy::Approve => {
                return Err(Kind::Invalid
                    .because("`approve` takes no values")
                    .hint("Use `edit` first, then approve the new request."));
            }
            other => return Err(Kind::Invalid.because(format!("`{other}` takes no value `{}`", clip(name, 60)))),
        }
    }
    Ok(values)
}

fn edits(file: &RunFile, choice: &Choice) -> Result<Values> {
    let mut by_step = IndexMap::<StepId, Vec<(String, String)>>::new();
    for (field, typed) in &choice.set {
        let (step, name) = edited_step(file, field)?;
        by_step.entry(step.id).or_default().push((name.to_owned(), typed.clone()));
    }
    let mut values = Values::default();
    for (step, typed) in by_step {
        let changes = editable(file, file.run.step(step))?.changes(&typed, choice.in_whole_units)?;
        values.params.insert(file.run.place(step), changes);
    }
    Ok(values)
}

/// For `wait`, on any kind of case.
pub fn time_to_wait(choice: &Choice, zone: &TimeZone, now: Time) -> Result<Values> {
    let mut values = Values::default();
    for (name, typed) in &choice.set {
        if !matches!(name.as_str(), "until" | "for") {
            let unknown = Kind::Invalid.because(format!("`wait` takes no value `{}`", clip(name, 60)));
            return Err(unknown.hint("Pass --set until=14:00 or --set for=2h."));
        }
        values.wait_until = Some(time_input::parse_ahead(typed, zone, now)?);
    }
    Ok(values)
}

/// `steps[1].amount`, or just `amount` where only one step of the case has that parameter.
fn edited_step<'a>(file: &'a RunFile, field: &'a str) -> Result<(&'a Step, &'a str)> {
    let placed = field.strip_prefix("steps[").and_then(|rest| rest.split_once("]."));
    let (place, name) = placed.map_or((None, field), |(place, name)| (Some(place), name));
    let name = name.strip_prefix("params.").unwrap_or(name);
    let has_it = |step: &&Step| {
        place.is_none_or(|place| place == file.run.place(step.id).to_string())
            && file.contract.action(&step.spec.action).is_ok_and(|action| action.params.names().contains(&name))
    };
    match file.run.steps_of(file.case()).filter(has_it).collect::<Vec<_>>().as_slice() {
        [step] => Ok((step, name)),
        [] => Err(unknown_parameter(field, fields(file, Remedy::Edit))),
        [first, ..] => Err(Kind::Invalid
            .because(format!("several steps have a parameter `{name}`"))
            .hint(format!("Name the step, as in steps[{}].{name}.", file.run.place(first.id)))),
    }
}
