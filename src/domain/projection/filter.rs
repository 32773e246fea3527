//! What the parts of a typed query test, in a list of cases, writes or runs: `system:pay amount>100 mine`.

use indexmap::IndexSet;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use strum::VariantNames;

use super::query::{Bound, Key, Part, Query, quoted};
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::run::RunState;
use crate::domain::types::step::{StepState, Tier};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::number::{Notation, is_ambiguous, read_decimal};
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::{Span, Time};
use crate::domain::value::time_input::{self, End};

crate::domain::words! {
    /// The keys that name a text column of a case or a write.
    pub enum Field { System, Action, Agent, Tenant, Tier, Kind, Signature, Claimed, By, Remedy, Target, For, Id }
}

crate::domain::words! {
    pub enum Flag { Mine, Todo, Unclaimed, Overdue, Parked, Closed }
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
    /// A time as it was typed, since what it means depends on the zone and the day.
    Since(String),
    Until(String),
    /// Any of them.
    State(Vec<State>),
    /// Has a masked value with any of these search hashes.
    Masked(Vec<String>),
    Either(Box<Test>, Box<Test>),
}

/// A write's own state, or one that only its run can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Step(StepState),
    Run(RunState),
}

/// The words that the screens use for states.
const STATES_AS_SHOWN: [(&str, StepState); 4] = [
    ("done", StepState::Succeeded),
    ("unknown", StepState::InDoubt),
    ("undone", StepState::Compensated),
    ("waiting", StepState::AwaitingConfirmation),
];

/// A row must meet each test, or fail it where the part begins with `-`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter(pub Vec<(bool, Test)>);

impl Filter {
    pub fn parse(text: &str) -> Result<Filter> {
        Filter::of(&Query::parse(text)?)
    }

    pub fn of(query: &Query) -> Result<Filter> {
        let mut filter = Filter::default();
        for part in &query.0 {
            let Some(mut test) = test(part)? else { continue };
            if !part.masked.is_empty() {
                test = Test::Either(test.into(), Test::Masked(part.masked.clone()).into());
            }
            filter.0.push((!part.is_negated, test));
        }
        Ok(filter)
    }

    /// A bare word that is the name of an agent or an operator also finds what they have made or approved.
    pub fn with_names(mut self, is_name: impl Fn(&str) -> bool) -> Filter {
        for (_, test) in &mut self.0 {
            if let Test::Word(word) = test
                && is_name(&word.to_lowercase())
            {
                let [made, approved] =
                    [Field::Agent, Field::By].map(|field| Test::Is(field, word.to_lowercase()).into());
                *test = Test::Either(test.clone().into(), Test::Either(made, approved).into());
            }
        }
        self
    }

    /// Whether it has `mine` or `todo`, and so finds other rows for another operator.
    pub fn is_about_its_reader(&self) -> bool {
        self.0.iter().any(|(_, test)| matches!(test, Test::Flag(Flag::Mine | Flag::Todo)))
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
            flag.map_or_else(|| word(value), Test::Flag)
        }
        Some(Key::Amount) => Test::Amount(part.bound, amount(value)?),
        Some(Key::Age) => {
            Test::Age(part.bound, value.to_lowercase().parse().map_err(|why| Kind::Invalid.because(why))?)
        }
        Some(key @ (Key::Since | Key::Until)) => {
            time_input::parse(value, End::Start, &TimeZone::UTC, Time::default())?;
            if key == Key::Since { Test::Since(value.into()) } else { Test::Until(value.into()) }
        }
        Some(Key::State) => Test::State(value.trim_end_matches(',').split(',').map(state).collect::<Result<_>>()?),
        Some(Key::Masked) => Test::Masked(value.split(',').map(Into::into).collect()),
        Some(key) => {
            let field = key.to_string().parse().expect("every other key names a field");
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

/// `1.250` may be one and a quarter, or 1,250.
fn word(typed: &str) -> Test {
    let digits = typed.trim_matches(|c: char| !c.is_alphanumeric());
    if !typed.ends_with('*') && digits.contains('.') && is_ambiguous(digits) {
        return Test::Either(Test::Word(typed.into()).into(), Test::Word(digits.replace('.', "")).into());
    }
    Test::Word(typed.into())
}

fn state(word: &str) -> Result<State> {
    let word = word.trim().to_lowercase();
    let as_shown = STATES_AS_SHOWN.iter().find(|(shown, _)| *shown == word).map(|(_, state)| *state);
    let own = word.parse().ok().or(as_shown).map(State::Step);
    own.or(word.parse().ok().map(State::Run)).ok_or_else(|| {
        let shown = STATES_AS_SHOWN.map(|(shown, _)| shown);
        let known = IndexSet::<_>::from_iter(shown.iter().chain(StepState::VARIANTS).chain(RunState::VARIANTS));
        Kind::Invalid.because(format!("`{}` is not a state", clip(&word, 40))).hint(suggest(&word, known))
    })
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
