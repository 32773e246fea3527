//! Reads one heading: the parameter that it names, and the unit or zone that it gives, as in `Amount (€)`.

use iso_currency::Currency;
use jiff::tz::TimeZone;
use unicode_general_category::{GeneralCategory, get_general_category};

use crate::contract::{Param, Params, Type};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::money::Money;
use crate::domain::value::number::Scale;
use crate::domain::value::text::{clip, words_of};
use crate::domain::value::time_input::own_zone;

const CENTS: [&str; 4] = ["cent", "cents", "ct", "¢"];
const MINOR_UNITS: [&str; 2] = ["minor", "minorunits"];
/// From this length on, a name may be mistyped in two places.
const LONG_NAME: usize = 9;

/// A heading that stands for a parameter.
pub struct Named<'a> {
    pub name: &'a String,
    pub param: &'a Param,
    /// The words and signs of the heading that are not the name.
    unit: Vec<String>,
}

impl<'a> Named<'a> {
    /// The parameter that `heading` names, whether or not its unit fits.
    pub fn find(heading: &str, params: &'a Params) -> Option<Named<'a>> {
        if let Some((name, param)) = params.iter().find(|(name, _)| *name == heading) {
            return Some(Named { name, param, unit: Vec::new() });
        }
        let plain = plain_name(heading);
        if let Some((name, param)) = params.iter().find(|(name, _)| plain_name(name) == plain) {
            return Some(Named { name, param, unit: heading.matches(is_unit_sign).map(String::from).collect() });
        }
        if let Some((rest, _)) = split_zone(heading) {
            let is_named = |(name, param): &(&String, &Param)| param.kind == Type::Time && plain_name(name) == rest;
            if let Some((name, param)) = params.iter().find(is_named) {
                return Some(Named { name, param, unit: Vec::new() });
            }
        }
        // Only money has a unit in words. `Charge date` is no `charge`.
        let heading = words(heading);
        let with_unit = |(name, param): (&'a String, &'a Param)| {
            param.money()?;
            Some(Named { name, param, unit: words_after(&heading, name)? })
        };
        params.iter().filter_map(with_unit).min_by_key(|named| named.unit.len())
    }

    /// A heading that `--column` gives to a parameter. Its unit still counts: `Betrag (€)`, `Total USD`.
    pub fn mapped(heading: &str, name: &'a String, param: &'a Param) -> Named<'a> {
        let own = param.money().map(currency_words).unwrap_or_default();
        let is_unit = |word: &String| {
            let is_code = heading.contains(&word.to_uppercase()) && Currency::from_code(&word.to_uppercase()).is_some();
            word.starts_with(is_unit_sign)
                || (param.money().is_some() && (is_code || is_minor_unit(word) || own.contains(word)))
        };
        // All of a bracket counts, so that `(k€)` does not pass for `(€)`.
        let bracket = heading.split_once(['(', '[']).map(|(_, inner)| words(inner)).unwrap_or_default();
        let unit =
            if bracket.iter().any(is_unit) { bracket } else { words(heading).into_iter().filter(is_unit).collect() };
        Named { name, param, unit }
    }

    /// The scale of the column's amounts, if the heading tells it.
    pub fn scale(&self, heading: &str) -> Result<Option<Scale>> {
        let Named { name, param, unit } = self;
        let says_minor = |text: &str| words_of(text).iter().any(|word| is_minor_unit(word));
        if unit.is_empty() {
            return Ok(param.money().filter(|money| money.is_in_minor_units() && says_minor(heading)).map(Scale::of));
        }
        let refuse = |why: &str| Kind::Invalid.because(format!("the column `{}` {why}", clip(heading, 60)));
        let Some(money) = param.money() else {
            let hint = format!("If its values are to be sent as they are, name it `{name}`.");
            return Err(refuse(&format!("gives a unit, and the contract declares none for `{name}`")).hint(hint));
        };
        let hint = format!(
            "`{name}` is {}. Give its values so, under the heading `{name}`, or pass --ignore-column.",
            money.unit()
        );
        match scale_of(unit, money) {
            // `amount_cents (EUR)` may well be cents.
            Some(Scale::Whole) if says_minor(heading) => Err(refuse("names both whole and minor units").hint(hint)),
            Some(scale) => Ok(Some(scale)),
            None if money.currency().is_none() => {
                Err(refuse(&format!("gives a unit, and the currency of `{name}` may differ by row")).hint(hint))
            }
            None => Err(refuse(&format!("gives a unit that is not that of `{name}`")).hint(hint)),
        }
    }
}

/// The zone of a heading such as `Created (UTC)`.
pub fn zone(heading: &str) -> Option<TimeZone> {
    split_zone(heading).map(|(_, zone)| zone)
}

/// The plain name that stands before a zone, and that zone.
fn split_zone(heading: &str) -> Option<(String, TimeZone)> {
    let spaced = heading.replace(['(', ')', '[', ']'], " ");
    // `own_zone` also takes a bare `Z`, with which a word may end.
    let (rest, zone) =
        own_zone(spaced.trim()).filter(|_| spaced.contains('/') || !spaced.trim().ends_with(['z', 'Z']))?;
    Some((plain_name(rest), zone))
}

/// Whether a flag's `name` means this heading. `Fee` means `Fee (€)` too, but `Fee ($)` does not.
pub fn is_called(heading: &str, name: &str) -> bool {
    plain_name(heading) == plain_name(name) && (signs(name).is_empty() || signs(name) == signs(heading))
}

/// The same for all spellings of one heading.
pub fn identity(heading: &str, params: &Params) -> String {
    match Named::find(heading, params) {
        Some(named) => format!("{} {}", named.name, named.unit.join(" ")),
        None => format!(" {heading}"),
    }
}

/// `amout` for `amount`.
pub fn is_mistyped(heading: &str, name: &str) -> bool {
    let (heading, name) = (plain_name(&clip(heading, 80)), plain_name(name));
    let most = match name.chars().count() {
        ..4 => 0,
        4..LONG_NAME => 1,
        _ => 2,
    };
    strsim::damerau_levenshtein(&heading, &name) <= most
}

/// `Customer email` for `email`, and `Charge` for `charge_id`.
pub fn shares_words(heading: &str, name: &str) -> bool {
    let (heading, name) = (words_of(heading), words_of(name));
    let is_within = |part: &[String], whole: &[String]| part.iter().all(|word| whole.contains(word));
    // `ID` alone is no `customer_id`, since nearly every export has such a column.
    is_within(&name, &heading) || (heading.iter().any(|word| word != "id") && is_within(&heading, &name))
}

fn signs(text: &str) -> String {
    text.matches(is_unit_sign).collect()
}

/// What follows `name` in a heading that begins with it.
fn words_after(heading: &[String], name: &str) -> Option<Vec<String>> {
    let name = plain_name(name);
    let mut begun = String::new();
    for (at, word) in heading.iter().enumerate() {
        begun.push_str(word);
        if begun == name {
            return Some(heading[at + 1..].to_vec());
        }
    }
    None
}

/// `None` unless every word of `unit` is a unit of `money`.
fn scale_of(unit: &[String], money: &Money) -> Option<Scale> {
    let currency = currency_words(money);
    let mut rest = unit.strip_prefix(&["in".to_owned()]).unwrap_or(unit).to_vec();
    let given = rest.len();
    rest.retain(|word| !currency.contains(word));
    let rest = rest.concat();
    let has_cents = money.currency().is_none() || money.places() == 2;
    if rest.is_empty() && given > 0 {
        Some(Scale::Whole)
    } else if MINOR_UNITS.contains(&rest.as_str()) || (has_cents && CENTS.contains(&rest.as_str())) {
        Some(Scale::Minor)
    } else {
        None
    }
}

/// `eur`, `€`, `euro` and `euros`.
fn currency_words(money: &Money) -> Vec<String> {
    let Some(currency) = money.currency().and_then(Currency::from_code) else { return Vec::new() };
    let noun = words(currency.name()).pop().unwrap_or_default();
    let mut known = vec![currency.code().to_lowercase(), format!("{noun}s"), noun];
    known.extend(words(&currency.symbol().symbol));
    known
}

fn is_minor_unit(word: &str) -> bool {
    CENTS.contains(&word) || MINOR_UNITS.contains(&word)
}

fn is_unit_sign(c: char) -> bool {
    get_general_category(c) == GeneralCategory::CurrencySymbol || "%％‰°".contains(c)
}

/// In lower case, with each sign of a unit as a word of its own.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.to_lowercase().chars() {
        if is_unit_sign(c) {
            spaced.extend([' ', c, ' ']);
        } else {
            spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        }
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// `Charge ID`, `charge_id` and `chargeId` are one name.
pub fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
