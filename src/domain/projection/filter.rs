//! What a typed query means for a list of cases: `system:pay amount>100 mine`.

use rust_decimal::Decimal;
use strum::VariantNames;

use super::query::{Bound, Key, Part, Query, quoted};
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::step::Tier;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::number::{Notation, is_ambiguous, read_decimal};
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::Span;

crate::domain::words! {
    /// The keys that name a text column of a case.
    pub enum Field { System, Action, Agent, Tenant, Tier, Kind, Signature, Claimed, By, Remedy }
}

crate::domain::words! {
    pub enum Flag { Mine, Unclaimed, Overdue, Parked, Closed }
}

crate::domain::words! {
    #[derive(Default)]
    pub enum Order { #[default] Due, Tier, Amount, Age }
}

crate::domain::words! {
    pub enum Grouping { Signature, System, Action, Agent }
}

impl Grouping {
    /// The part of a filter that finds the group `key`.
    pub fn part(self, key: &str) -> String {
        format!("{self}:{}", quoted(key))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Test {
    Word(String),
    /// Any of the values, in each of which `*` stands for any text.
    Like(Field, Vec<String>),
    /// A value in quotes.
    Is(Field, String),
    Flag(Flag),
    /// In whole units of any currency.
    Amount(Bound, Decimal),
    Age(Bound, Span),
}

/// A case must meet each test, or fail it where the part begins with `-`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter(pub Vec<(bool, Test)>);

impl Filter {
    pub fn parse(text: &str) -> Result<Filter> {
        let mut filter = Filter::default();
        for part in Query::parse(text)?.0 {
            if let Some(test) = test(&part)? {
                filter.0.push((!part.is_negated, test));
            }
        }
        Ok(filter)
    }

    /// Whether it asks for the history, and not the queue.
    pub fn wants_closed(&self) -> bool {
        let asks = |test: &Test| match test {
            Test::Like(field, _) | Test::Is(field, _) => matches!(field, Field::By | Field::Remedy),
            other => *other == Test::Flag(Flag::Closed),
        };
        self.0.iter().any(|(wanted, test)| *wanted && asks(test))
    }
}

fn test(part: &Part) -> Result<Option<Test>> {
    let value = part.value.as_str();
    let test = match part.key {
        None => {
            let flag = value.to_lowercase().replace("decided", "closed").parse().ok().filter(|_| !part.is_quoted);
            flag.map_or_else(|| Test::Word(value.into()), Test::Flag)
        }
        Some(Key::Amount) => Test::Amount(part.bound, amount(value)?),
        Some(Key::Age) => {
            Test::Age(part.bound, value.to_lowercase().parse().map_err(|why| Kind::Invalid.because(why))?)
        }
        Some(key) => {
            let field = key.to_string().parse().map_err(|_| key.has_no_place_in("a queue"))?;
            if part.is_quoted {
                return Ok(Some(Test::Is(field, value.into())));
            }
            let values = value.split(',').filter(|value| !value.is_empty());
            let values: Vec<String> = values.map(|value| known_value(field, value)).collect::<Result<_>>()?;
            if values.is_empty() {
                return Ok(None);
            }
            Test::Like(field, values)
        }
    };
    Ok(Some(test))
}

fn amount(text: &str) -> Result<Decimal> {
    let digits = text.trim_start_matches(['€', '$', '£', '¥']).trim_end_matches('.');
    let unfit =
        || Kind::Invalid.because(format!("`{}` is not an amount", clip(text, 40))).hint("Write it as 100 or 12.50.");
    let number =
        read_decimal(digits, Notation::Unsure).map_err(|why| if is_ambiguous(digits) { why } else { unfit() })?;
    number.as_decimal().filter(|amount| amount.is_sign_positive() && amount.scale() <= 4).ok_or_else(unfit)
}

/// Where the values are few, the start of one is enough, and any other is an error.
fn known_value(field: Field, value: &str) -> Result<String> {
    let (known, value) = match field {
        Field::Tier => (Tier::VARIANTS, value.to_lowercase()),
        Field::Kind => (CaseKind::VARIANTS, value.to_lowercase()),
        Field::Remedy => (Remedy::VARIANTS, value.to_lowercase()),
        _ => return Ok(value.into()),
    };
    match known.iter().any(|it| it.starts_with(&value)) {
        true => Ok(format!("{value}*")),
        false => {
            Err(Kind::Invalid.because(format!("`{}` is not a {field}", clip(&value, 40))).hint(suggest(&value, known)))
        }
    }
}
