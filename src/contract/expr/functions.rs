//! The functions that we add to CEL.

use std::collections::BTreeMap;

use crate::domain::call::xml;
use crate::domain::value::json::Json;
use crate::domain::value::money::{self, MinorUnits};
use crate::domain::value::text::clip;
use crate::domain::value::time::Time;
use crate::domain::value::time_format::{self, TimeUnit, Timing};

/// Each with how it is called. An argument in brackets is optional.
pub const OURS: &[(&str, &str)] = &[
    ("json", "text"),
    ("xml.parse", "text"),
    ("xml.all", "text, name"),
    ("replaceEach", "text, pairs"),
    ("seconds", "time"),
    ("millis", "time"),
    ("local", "time, zone, [format]"),
    ("major", "amount, currency"),
    ("minor", "amount, currency"),
    ("convert", "amount, from, to, rate"),
    ("shares", "total, weights, [field]"),
];

/// Those that give an amount in another unit or currency than they take.
pub const CONVERTING: [&str; 3] = ["major", "minor", "convert"];

pub fn arguments_of(name: &str) -> Option<&'static str> {
    OURS.iter().find(|(known, _)| *known == name).map(|(_, arguments)| *arguments)
}

/// `minor_units` are those of the system that the expression belongs to.
pub fn call(name: &str, arguments: &[Json], minor_units: &MinorUnits) -> Result<Json, String> {
    let in_unit = |code: &Json, is_minor| minor_units.money(&code.plain(), is_minor);
    let done = || match (name, arguments) {
        ("json", [text]) => Json::parse(&text.plain()).map_err(|error| error.cause),
        ("xml.parse", [text]) => xml::parse(&text.plain()),
        ("xml.all", [text, name]) => xml::all(&text.plain(), &name.plain()),
        ("replaceEach", [text, pairs]) => replace_each(text, pairs),
        ("seconds", [at]) => Ok(time(at)?.millis().div_euclid(1_000).into()),
        ("millis", [at]) => Ok(time(at)?.millis().into()),
        ("local", [at, zone, format @ ..]) => local(time(at)?, &zone.plain(), format.first()),
        ("major", [amount, code]) => Ok(in_unit(code, true)?.in_other_unit(amount)?.into()),
        ("minor", [amount, code]) => Ok(in_unit(code, false)?.in_other_unit(amount)?.into()),
        ("convert", [amount, from, to, rate]) => {
            let from = in_unit(from, true)?;
            let to = in_unit(to, true)?;
            from.in_other_unit(amount)?;
            // Systems send rates as strings, to keep their digits.
            let given = from.amount(amount).zip(Json::Number(rate.plain()).as_decimal());
            let converted = given.and_then(|(amount, rate)| money::convert(&amount, &to, rate));
            converted.map(Json::from).ok_or_else(|| format!("{} is no rate", clip(&rate.to_string(), 40)))
        }
        ("shares", [total, weights, field @ ..]) => {
            shares(total, weights, &field.first().map(Json::plain).unwrap_or_default())
        }
        _ => Err(format!("it takes {}", arguments_of(name).unwrap_or_default())),
    };
    done().map_err(|why| format!("{name}(): {why}"))
}

fn time(value: &Json) -> Result<Time, String> {
    let wrong = |wanted| format!("{} is not {wanted}", clip(&value.to_string(), 40));
    Timing::usual(TimeUnit::Text).read(value, None).map_err(wrong)
}

fn local(at: Time, zone: &str, format: Option<&Json>) -> Result<Json, String> {
    let at = jiff::Timestamp::from_millisecond(at.millis()).map_err(|error| error.to_string())?;
    let zone = time_format::zone(zone)?;
    let format = format.map_or("%FT%T%:z".into(), Json::plain);
    jiff::fmt::strtime::format(format, &at.to_zoned_datetime(zone)).map(Json::String).map_err(|error| error.to_string())
}

/// Applies each `[old, new]` in turn, to the first place where it fits.
fn replace_each(text: &Json, pairs: &Json) -> Result<Json, String> {
    let replaced = pairs.items().iter().try_fold(text.plain(), |text, pair| match pair.items() {
        [old, new] if text.contains(&old.plain()) => Ok(text.replacen(&old.plain(), &new.plain(), 1)),
        _ => Err("a text to replace is not there".to_owned()),
    });
    replaced.map(Json::String)
}

fn shares(total: &Json, weights: &Json, field: &str) -> Result<Json, String> {
    let total = total.to_string().parse().map_err(|_| "the total is a whole number of minor units")?;
    let weights: Option<BTreeMap<_, _>> =
        weights.fields().map(|(id, item)| Some((id.as_str(), item.at(field)?.as_decimal()?))).collect();
    let shares = weights.and_then(|weights| money::shares(total, &weights));
    let shares = shares.ok_or("the weights are numbers by id, none below zero and not all zero")?;
    Ok(Json::object(shares.into_iter().map(|(id, share)| (id, share.into()))))
}
