//! Bounds what an expression costs. Its author cannot know how large an agent's parameters or a system's reply will be.

use std::cell::Cell;

use super::value::{Map, Value};
use crate::contract::expr::syntax::Operator;
use crate::domain::value::limits::EXPRESSION_STEPS;
use crate::domain::value::text::grouped;
use crate::tasks::offload;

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

    pub fn spend_on_operator(&self, operator: Operator, left: &Value, right: &Value) -> Result<(), Overrun> {
        match (operator, left, right) {
            (Operator::In, _, Value::Map(_)) => self.spend_on(left),
            (Operator::In, _, _) => self.spend_on(right),
            // Values of two kinds are told apart at once.
            _ if std::mem::discriminant(left) != std::mem::discriminant(right) => Ok(()),
            _ => self.spend_on(left).and_then(|()| self.spend_on(right)),
        }
    }

    pub fn spend_on_call(&self, name: &str, arguments: &[Value]) -> Result<(), Overrun> {
        match (name, arguments) {
            ("size", [Value::List(_) | Value::Map(_)]) | ("type" | "dyn", _) => Ok(()),
            _ => arguments.iter().try_for_each(|argument| self.spend_on(argument)),
        }
    }

    /// Spends what it costs to go through all of `value`. It stops at an overrun, since parts of a value can be shared.
    pub fn spend_on(&self, value: &Value) -> Result<(), Overrun> {
        let on_item = |item: &Value| self.spend(1).and_then(|()| self.spend_on(item));
        match value {
            Value::String(text) => self.spend(text.len() / BYTES_A_STEP),
            Value::Bytes(bytes) => self.spend(bytes.len() / BYTES_A_STEP),
            Value::List(list) => list.iter().try_for_each(|item| on_item(&item)),
            Value::Map(Map::Json(fields)) => fields.values().try_for_each(|field| on_item(&field.into())),
            Value::Map(Map::Built(entries)) => entries.values().try_for_each(|(_, field)| on_item(field)),
            Value::Optional(inner) => inner.as_deref().map_or(Ok(()), on_item),
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::Type(_) => Ok(()),
        }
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
    within(QUICK).or_else(|Overrun| offload::blocking(|| within(EXPRESSION_STEPS)))?
}
