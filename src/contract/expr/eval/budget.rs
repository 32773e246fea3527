//! Bounds what an expression costs. Its author cannot know how large an agent's parameters or a system's reply will be.

use crate::domain::value::text::grouped;
use std::cell::Cell;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::value::{Map, Value};
use crate::contract::expr::syntax::Operator;
use crate::domain::value::limits::EXPRESSION_STEPS;

/// This many steps take about a millisecond, which does not hold other tasks up.
const QUICK: usize = 20_000;
const BYTES_A_STEP: usize = 64;

/// The steps that are left. `None` once they have run out.
pub struct Budget(Cell<Option<usize>>);

/// The budget has run out.
pub struct Overrun;

impl std::fmt::Display for Overrun {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "it takes more than the limit of {} steps", grouped(EXPRESSION_STEPS))
    }
}

impl Budget {
    pub fn spend(&self, steps: usize) -> Result<(), Overrun> {
        self.0.set(self.0.get().and_then(|left| left.checked_sub(steps)));
        self.0.get().map(drop).ok_or(Overrun)
    }
}

/// An evaluation that is not quick is begun again, after the thread's other tasks have been handed over.
pub fn run<T, E: From<Overrun>>(evaluate: impl Fn(&Budget) -> Result<T, E>) -> Result<T, E> {
    let within = |steps| {
        let budget = Budget(Cell::new(Some(steps)));
        let result = evaluate(&budget);
        // `||` and a lenient filter pass over errors, and must not hide this one.
        budget.spend(0).map(|()| result)
    };
    within(QUICK).or_else(|Overrun| match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(|| within(EXPRESSION_STEPS)),
        _ => within(EXPRESSION_STEPS),
    })?
}

pub fn of_operator(operator: Operator, left: &Value, right: &Value) -> usize {
    match (operator, left, right) {
        (Operator::In, _, Value::Map(_)) => weight(left),
        (Operator::In, _, _) => weight(right),
        (_, Value::List(_), Value::List(_))
        | (_, Value::Map(_), Value::Map(_))
        | (_, Value::String(_), Value::String(_))
        | (_, Value::Bytes(_), Value::Bytes(_)) => weight(left) + weight(right),
        _ => 0,
    }
}

pub fn of_call(name: &str, arguments: &[Value]) -> usize {
    match (name, arguments) {
        ("size", [Value::List(_) | Value::Map(_)]) | ("type" | "dyn", _) => 0,
        _ => arguments.iter().map(weight).sum(),
    }
}

/// What it costs to go through all of `value`.
pub fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() / BYTES_A_STEP,
        Value::Bytes(bytes) => bytes.len() / BYTES_A_STEP,
        Value::List(list) => list.iter().map(|item| 1 + weight(&item)).sum(),
        Value::Map(Map::Json(fields)) => fields.values().map(|field| 1 + weight(&field.into())).sum(),
        Value::Map(Map::Built(entries)) => entries.values().map(|(_, field)| 1 + weight(field)).sum(),
        Value::Optional(inner) => inner.as_deref().map_or(0, weight),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::Type(_) => 0,
    }
}
