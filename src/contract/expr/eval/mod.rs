//! Evaluates a CEL expression over JSON.
//!
//! It follows CEL, except that no number is ever a binary float, and that a map's keys are always
//! gone through in sorted order. So an amount stays exact, and a request has the same bytes each time.

mod budget;
mod number;
mod standard;
mod value;

use budget::Budget;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use super::syntax::{Call, Element, Loop, LoopKind, Node, Operator, path};
use super::{Expr, functions};
use crate::domain::value::json::Json;
use crate::domain::value::money::MinorUnits;
use crate::domain::value::text::clip;
use value::{List, Map};

pub use number::{Arithmetic, Number};
pub use standard::{standard_functions, type_named};
pub use value::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A name or a field that is not there.
    Missing(String),
    Other(String),
}

impl Fault {
    /// Whether it is only that an optional parameter was left out.
    pub fn is_absent_param(&self) -> bool {
        matches!(self, Fault::Missing(path) if path.strip_prefix("params.").is_some_and(|name| !name.contains('.')))
    }

    /// An absent parameter leaves its field out of a request. Where it is only one part of a map,
    /// or of each item of a list, that would silently drop all the rest.
    fn in_part(self) -> Fault {
        if self.is_absent_param() { Fault::Other(self.to_string()) } else { self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Fault::Missing(path) => write!(f, "`{path}` is missing"),
            Fault::Other(why) => f.write_str(why),
        }
    }
}

impl From<budget::Overrun> for Fault {
    fn from(overrun: budget::Overrun) -> Fault {
        Fault::Other(overrun.to_string())
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> String {
        fault.to_string()
    }
}

#[derive(Clone, Default)]
pub struct Scope<'a> {
    variables: Vec<(&'a str, &'a Json)>,
    /// Whether `filter` passes over an item for which its test cannot be evaluated.
    lenient: bool,
}

impl<'a> Scope<'a> {
    pub fn with(&self, name: &'a str, value: impl Into<Option<&'a Json>>) -> Scope<'a> {
        let mut scope = self.clone();
        scope.variables.extend(value.into().map(|value| (name, value)));
        scope
    }

    pub fn lenient(&self) -> Scope<'a> {
        Scope { lenient: true, ..self.clone() }
    }

    pub fn value(&self, expr: &Expr) -> Result<Json, Fault> {
        budget::run(|budget| {
            let mut evaluator = self.evaluator(expr, budget);
            let value = evaluator.evaluate(expr.tree())?;
            budget.spend_on(&value)?;
            value.to_json().map_err(Fault::Other)
        })
    }

    pub fn holds(&self, expr: &Expr) -> Result<bool, Fault> {
        budget::run(|budget| self.evaluator(expr, budget).test(expr.tree()))
    }

    pub fn get(&self, name: &str) -> Option<&'a Json> {
        self.variables.iter().rev().find(|(known, _)| *known == name).map(|(_, value)| *value)
    }

    fn evaluator<'e>(&'e self, expr: &'e Expr, budget: &'e Budget) -> Evaluator<'e> {
        Evaluator { scope: self, budget, minor_units: &expr.minor_units, loop_variables: Vec::new() }
    }
}

struct Evaluator<'a> {
    scope: &'a Scope<'a>,
    minor_units: &'a MinorUnits,
    budget: &'a Budget,
    /// The innermost comes last.
    loop_variables: Vec<(&'a str, Value<'a>)>,
}

impl<'a> Evaluator<'a> {
    fn evaluate(&mut self, node: &'a Node) -> Result<Value<'a>, Fault> {
        self.budget.spend(1)?;
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Name(name) => self.look_up(name),
            Node::Index { operand, key, optional } => self.index(node, operand, key, *optional),
            Node::Has(field) => self.has(field).map(Value::Bool),
            Node::DecimalParam(param) => match self.evaluate(param)? {
                Value::Number(number) => Ok(Value::Number(number.into_double())),
                other => Ok(other),
            },
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries).map_err(Fault::in_part),
            Node::Not(operand) => Ok(Value::Bool(!self.test(operand)?)),
            Node::Negate(operand) => match self.evaluate(operand)? {
                Value::Number(number) => Ok(Value::Number(number.negated())),
                other => Err(Fault::Other(format!("`-` takes a number, not {}", other.kind()))),
            },
            Node::Binary(operator, sides) => self.binary(*operator, sides),
            Node::Conditional(parts) => {
                let [test, yes, no] = &**parts;
                let chosen = if self.test(test)? { yes } else { no };
                self.evaluate(chosen)
            }
            Node::Call(call) => self.call(call),
            Node::Loop(each) => self.run_loop(each),
        }
    }

    fn test(&mut self, node: &'a Node) -> Result<bool, Fault> {
        truth(self.evaluate(node)?)
    }

    fn look_up(&self, name: &str) -> Result<Value<'a>, Fault> {
        if let Some((_, value)) = self.loop_variables.iter().rfind(|(known, _)| *known == name) {
            return Ok(value.clone());
        }
        let found = self.scope.get(name).map(Value::from).or_else(|| type_named(name));
        found.ok_or_else(|| Fault::Missing(name.to_owned()))
    }

    fn index(&mut self, whole: &Node, operand: &'a Node, key: &'a Node, optional: bool) -> Result<Value<'a>, Fault> {
        let operand = self.evaluate(operand)?;
        let key = self.evaluate(key)?.to_key().map_err(Fault::Other)?;
        match operand {
            // After one optional step, the rest of a path is optional too.
            Value::Optional(inner) => Ok(Value::optional(inner.and_then(|inner| inner.get(&key)))),
            _ if optional => Ok(Value::optional(operand.get(&key))),
            _ => operand.get(&key).ok_or_else(|| match path(whole) {
                Some(names) => Fault::Missing(names.join(".")),
                None => Fault::Missing(clip(&key, 60)),
            }),
        }
    }

    fn has(&mut self, field: &'a Node) -> Result<bool, Fault> {
        let (operand, key) = match field {
            Node::Index { operand, key, .. } => (operand, key),
            Node::DecimalParam(param) => return self.has(param),
            _ => unreachable!("the parser lets `has` take only a field"),
        };
        let key = self.evaluate(key)?;
        match self.evaluate(operand)?.into_present() {
            None => Ok(false),
            Some(Value::Map(map)) => Ok(map.has_key(&key)),
            Some(other) => Err(Fault::Other(format!("`has` looks into an object, not {}", other.kind()))),
        }
    }

    /// `None` for one that is left out.
    fn element(&mut self, element: &'a Element) -> Result<Option<Value<'a>>, Fault> {
        let value = self.evaluate(&element.node)?;
        Ok(if element.optional { value.into_present() } else { Some(value) })
    }

    fn list(&mut self, items: &'a [Element]) -> Result<Value<'a>, Fault> {
        let mut values = Vec::new();
        for item in items {
            values.extend(self.element(item)?);
        }
        Ok(values.into())
    }

    fn map(&mut self, entries: &'a [(Node, Element)]) -> Result<Value<'a>, Fault> {
        let mut map = IndexMap::new();
        for (key, value) in entries {
            let key = self.evaluate(key)?;
            let name = key.to_key().map_err(Fault::Other)?.into_owned();
            let Some(value) = self.element(value)? else { continue };
            if map.contains_key(&name) {
                return Err(Fault::Other(format!("a map has the key `{}` twice", clip(&name, 60))));
            }
            map.insert(name, (key, value));
        }
        map.sort_keys();
        Ok(Value::Map(Map::Built(Arc::new(map))))
    }

    fn binary(&mut self, operator: Operator, sides: &'a [Node; 2]) -> Result<Value<'a>, Fault> {
        let holds = match operator {
            Operator::And => combine(false, sides.iter().map(|side| self.test(side)))?,
            Operator::Or => combine(true, sides.iter().map(|side| self.test(side)))?,
            Operator::Equal => self.apply(operator, sides, |left, right| Ok(left.equals(right)))?,
            Operator::NotEqual => self.apply(operator, sides, |left, right| Ok(!left.equals(right)))?,
            Operator::Less => self.compare(sides)?.is_lt(),
            Operator::LessOrEqual => self.compare(sides)?.is_le(),
            Operator::Greater => self.compare(sides)?.is_gt(),
            Operator::GreaterOrEqual => self.compare(sides)?.is_ge(),
            Operator::In => self.apply(operator, sides, Value::is_in)?,
            Operator::Arithmetic(operation) => {
                return self.apply(operator, sides, |left, right| left.calculate(operation, right));
            }
        };
        Ok(Value::Bool(holds))
    }

    fn compare(&mut self, sides: &'a [Node; 2]) -> Result<Ordering, Fault> {
        self.apply(Operator::Less, sides, Value::compare)
    }

    fn apply<T>(
        &mut self,
        operator: Operator,
        [left, right]: &'a [Node; 2],
        operation: impl FnOnce(&Value<'a>, &Value<'a>) -> Result<T, String>,
    ) -> Result<T, Fault> {
        let left = self.evaluate(left)?;
        let right = self.evaluate(right)?;
        self.budget.spend_on_operator(operator, &left, &right)?;
        operation(&left, &right).map_err(Fault::Other)
    }

    fn call(&mut self, call: &'a Call) -> Result<Value<'a>, Fault> {
        let mut arguments = Vec::new();
        for argument in &call.arguments {
            arguments.push(self.evaluate(argument)?);
        }
        self.budget.spend_on_call(&call.name, &arguments)?;
        if functions::arguments_of(&call.name).is_none() {
            return standard::call(&call.name, call.is_method, &arguments).map_err(Fault::Other);
        }
        let arguments: Vec<Json> =
            arguments.iter().map(Value::to_json).collect::<Result<_, _>>().map_err(Fault::Other)?;
        functions::call(&call.name, &arguments, self.minor_units).map(Value::from).map_err(Fault::Other)
    }

    fn run_loop(&mut self, each: &'a Loop) -> Result<Value<'a>, Fault> {
        let items = match self.evaluate(&each.range)? {
            Value::List(list) => list,
            Value::Map(map) => {
                self.budget.spend(map.len())?;
                List::Built(map.sorted_keys().into())
            }
            other => return Err(Fault::Other(format!("expected a list or an object, and got {}", other.kind()))),
        };
        let test_item = |item| truth(self.evaluate_for(each, &item, &each.body)?);
        let result = match each.kind {
            LoopKind::All => combine(false, items.iter().map(test_item)).map(Value::Bool),
            LoopKind::Exists => combine(true, items.iter().map(test_item)).map(Value::Bool),
            LoopKind::ExistsOne => exactly_one(items.iter().map(test_item)).map(Value::Bool),
            LoopKind::Map => self.transform(each, &items),
            LoopKind::Filter => return self.filter(each, &items),
        };
        result.map_err(Fault::in_part)
    }

    fn filter(&mut self, each: &'a Loop, items: &List<'a>) -> Result<Value<'a>, Fault> {
        let mut kept = Vec::new();
        for item in items.iter() {
            match self.evaluate_for(each, &item, &each.body).and_then(truth) {
                Ok(true) => kept.push(item),
                Err(fault) if !self.scope.lenient => return Err(fault),
                Ok(false) | Err(_) => {}
            }
        }
        Ok(kept.into())
    }

    fn transform(&mut self, each: &'a Loop, items: &List<'a>) -> Result<Value<'a>, Fault> {
        let mut results = Vec::new();
        for item in items.iter() {
            if let Some(test) = &each.only_if
                && !truth(self.evaluate_for(each, &item, test)?)?
            {
                continue;
            }
            results.push(self.evaluate_for(each, &item, &each.body)?);
        }
        Ok(results.into())
    }

    /// Evaluates `node` with the loop's variable set to `item`.
    fn evaluate_for(&mut self, each: &'a Loop, item: &Value<'a>, node: &'a Node) -> Result<Value<'a>, Fault> {
        self.loop_variables.push((&each.variable, item.clone()));
        let result = self.evaluate(node);
        self.loop_variables.pop();
        result
    }
}

fn truth(value: Value) -> Result<bool, Fault> {
    match value {
        Value::Bool(holds) => Ok(holds),
        other => Err(Fault::Other(format!("expected true or false, and got {}", other.kind()))),
    }
}

/// `||` over `tests` if `decisive` is true, and `&&` if it is false.
/// As in CEL, a test that decides the matter outweighs an error in any other.
fn combine(decisive: bool, tests: impl Iterator<Item = Result<bool, Fault>>) -> Result<bool, Fault> {
    let mut first_fault = None;
    for test in tests {
        match test {
            Ok(holds) if holds == decisive => return Ok(decisive),
            Err(fault) if first_fault.is_none() => first_fault = Some(fault),
            Ok(_) | Err(_) => {}
        }
    }
    first_fault.map_or(Ok(!decisive), Err)
}

fn exactly_one(tests: impl Iterator<Item = Result<bool, Fault>>) -> Result<bool, Fault> {
    let mut holding = 0;
    for test in tests {
        holding += usize::from(test?);
    }
    Ok(holding == 1)
}

#[cfg(test)]
mod tests;
