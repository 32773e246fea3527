//! Evaluates an expression over exact JSON.
//!
//! CEL has only binary floats, so paths, comparisons, sums and filters are worked out here, where
//! `10.10` keeps its digits. Everything else goes to the CEL interpreter.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use cel::common::ast::{CallExpr, ComprehensionExpr, Expr as Node, IdedExpr, operators as op};
use cel::extractors::Arguments;
use cel::objects::{Key, Map};
use cel::{Context, ExecutionError, Value};

use super::expr::{ENV, Expr, path};
use super::functions;
use crate::domain::json::{Json, Object};
use crate::domain::text::clip;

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
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Fault::Missing(path) => write!(f, "`{path}` is missing"),
            Fault::Other(why) => f.write_str(why),
        }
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

type Evaluated<'a> = Result<Cow<'a, Json>, Fault>;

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
        self.eval(expr.tree()).map(Cow::into_owned)
    }

    pub fn holds(&self, expr: &Expr) -> Result<bool, Fault> {
        self.test(expr.tree())
    }

    fn test(&self, node: &IdedExpr) -> Result<bool, Fault> {
        match *self.eval(node)? {
            Json::Bool(holds) => Ok(holds),
            ref other => Err(Fault::Other(format!("expected true or false, and got {}", other.kind()))),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a Json> {
        self.variables.iter().rev().find(|(known, _)| *known == name).map(|(_, value)| *value)
    }

    fn eval(&self, node: &IdedExpr) -> Evaluated<'a> {
        match &node.expr {
            Node::Ident(name) if let Some(value) = self.get(name) => Ok(Cow::Borrowed(value)),
            Node::Select(select) if !select.test => field(self.eval(&select.operand)?, &select.field, node),
            Node::List(list) => {
                let items = list.elements.iter().map(|item| self.eval(item).map(Cow::into_owned));
                Ok(Cow::Owned(Json::Array(items.collect::<Result<_, _>>()?)))
            }
            Node::Call(call) => self.call(call, node),
            Node::Comprehension(it) if let Some(test) = filter_test(it) => self.filter(it, test, node),
            _ => self.interpret(node),
        }
    }

    fn call(&self, call: &CallExpr, node: &IdedExpr) -> Evaluated<'a> {
        let truth = |holds| Ok(Cow::Owned(Json::Bool(holds)));
        match (call.func_name.as_str(), call.args.as_slice()) {
            (op::CONDITIONAL, [test, yes, no]) => self.eval(if self.test(test)? { yes } else { no }),
            (op::LOGICAL_NOT, [operand]) => truth(!self.test(operand)?),
            (name @ (op::LOGICAL_AND | op::LOGICAL_OR), [left, right]) => {
                // As in CEL, a side that decides the matter outweighs an error on the other.
                let decides = Ok(name == op::LOGICAL_OR);
                let left = self.test(left);
                let right = if left == decides { left.clone() } else { self.test(right) };
                truth(if right == decides { right } else { left.and(right) }?)
            }
            (name, arguments) if functions::arguments_of(name).is_some() => {
                let values = arguments.iter().map(|argument| self.eval(argument).map(Cow::into_owned));
                functions::call(name, &values.collect::<Result<Vec<_>, _>>()?).map(Cow::Owned).map_err(Fault::Other)
            }
            (op::INDEX, [operand, key]) => field(self.eval(operand)?, &self.eval(key)?.plain(), node),
            (name, [left, right]) if !name.starts_with(char::is_alphabetic) => {
                let (left, right) = (self.eval(left), self.eval(right));
                // A bare name that is not a variable may be a type, which only CEL knows.
                let is_type = |side: &Evaluated| matches!(side, Err(Fault::Other(_)));
                if is_type(&left) || is_type(&right) {
                    return self.interpret(node);
                }
                operate(name, &*left?, &*right?).map_or_else(|| self.interpret(node), |json| Ok(Cow::Owned(json)))
            }
            _ => self.interpret(node),
        }
    }

    fn filter(&self, it: &ComprehensionExpr, test: &IdedExpr, node: &IdedExpr) -> Evaluated<'a> {
        let Json::Array(items) = &*self.eval(&it.iter_range)? else { return self.interpret(node) };
        let mut kept = Vec::new();
        for item in items {
            match self.with(&it.iter_var, item).test(test) {
                Ok(true) => kept.push(item.clone()),
                Err(fault) if !self.lenient => return Err(fault),
                Ok(false) | Err(_) => {}
            }
        }
        Ok(Cow::Owned(Json::Array(kept)))
    }

    fn interpret(&self, node: &IdedExpr) -> Evaluated<'a> {
        let mut context = Context::with_env(ENV.clone());
        let references = node.references();
        for (name, _) in functions::OURS.iter().filter(|(name, _)| references.has_function(name)) {
            let call = |Arguments(values): Arguments| {
                let values = values.iter().map(from_cel).collect::<Result<Vec<_>, _>>().map_err(String::from);
                let done = values.and_then(|values| functions::call(name, &values));
                done.map(|json| to_cel(&json)).map_err(|why| ExecutionError::function_error(name, why))
            };
            context.add_function(name, call).expect("CEL has none of our names");
        }
        for name in references.variables() {
            if let Some(value) = self.get(name) {
                context.add_variable_from_value(name, to_cel(value));
            }
        }
        match Value::resolve(node, &context) {
            Ok(value) => from_cel(&value).map(Cow::Owned),
            Err(ExecutionError::UndeclaredReference(name) | ExecutionError::NoSuchKey(name)) => {
                Err(Fault::Missing(name.to_string()))
            }
            Err(error) => Err(Fault::Other(clip(&error.to_string(), 200))),
        }
    }
}

fn field<'a>(operand: Cow<'a, Json>, key: &str, node: &IdedExpr) -> Evaluated<'a> {
    let found = match operand {
        Cow::Borrowed(json) => json.get(key).map(Cow::Borrowed),
        Cow::Owned(json) => json.get(key).cloned().map(Cow::Owned),
    };
    found.ok_or_else(|| Fault::Missing(path(node).map_or_else(|| clip(key, 60), |path| path.join("."))))
}

/// `None` where the operands are not ours to handle.
fn operate(name: &str, left: &Json, right: &Json) -> Option<Json> {
    let numbers = left.as_decimal().zip(right.as_decimal());
    Some(match (name, numbers, right) {
        (op::EQUALS, ..) => Json::Bool(left.same(right)),
        (op::NOT_EQUALS, ..) => Json::Bool(!left.same(right)),
        (op::IN, _, Json::Array(items)) => Json::Bool(items.iter().any(|item| item.same(left))),
        (op::LESS, Some((a, b)), _) => Json::Bool(a < b),
        (op::LESS_EQUALS, Some((a, b)), _) => Json::Bool(a <= b),
        (op::GREATER, Some((a, b)), _) => Json::Bool(a > b),
        (op::GREATER_EQUALS, Some((a, b)), _) => Json::Bool(a >= b),
        (op::ADD, Some((a, b)), _) => a.checked_add(b)?.into(),
        (op::SUBSTRACT, Some((a, b)), _) => a.checked_sub(b)?.into(),
        (op::MULTIPLY, Some((a, b)), _) => a.checked_mul(b)?.into(),
        _ => return None,
    })
}

/// The test of a `filter` macro, which expands to `test ? result + [item] : result`.
fn filter_test(it: &ComprehensionExpr) -> Option<&IdedExpr> {
    let args = |node: &'_ IdedExpr, name: &str| matches!(&node.expr, Node::Call(call) if call.func_name == name);
    let Node::Call(step) = &it.loop_step.expr else { return None };
    let [test, append, _] = step.args.as_slice() else { return None };
    let Node::Call(add) = &append.expr else { return None };
    let Node::List(item) = &add.args.get(1)?.expr else { return None };
    let keeps_item = matches!(item.elements.as_slice(), [only] if path(only) == Some(vec![&it.iter_var]));
    (args(&it.loop_step, op::CONDITIONAL) && keeps_item).then_some(test)
}

fn to_cel(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(digits) => (digits.parse().map(Value::Int))
            .or_else(|_| digits.parse().map(Value::UInt))
            .unwrap_or_else(|_| Value::Float(digits.parse().unwrap_or(f64::NAN))),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Json::Object(fields) => {
            let map: HashMap<Key, Value> =
                fields.iter().map(|(key, value)| (key.as_str().into(), to_cel(value))).collect();
            Value::Map(Map { map: Arc::new(map) })
        }
    }
}

fn from_cel(value: &Value) -> Result<Json, Fault> {
    Ok(match value {
        Value::Null => Json::Null,
        Value::Bool(value) => Json::Bool(*value),
        Value::Int(number) => (*number).into(),
        Value::UInt(number) => Json::Number(number.to_string()),
        Value::Float(number) if number.is_finite() => Json::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::List(items) => Json::Array(items.iter().map(from_cel).collect::<Result<_, _>>()?),
        Value::Map(map) => {
            let fields = map.map.iter().map(|(key, value)| Ok((key.to_string(), from_cel(value)?)));
            let mut fields = fields.collect::<Result<Object, Fault>>()?;
            // A hash map's order changes between runs, and a request's bytes must not.
            fields.sort_keys();
            Json::Object(fields)
        }
        _ => return Err(Fault::Other("the value has no JSON form".into())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate(text: &str, lenient: bool) -> Result<String, Fault> {
        let body =
            Json::parse(r#"{"a":10.10,"n":2,"big":3544790567247868102,"rows":[{"k":1,"v":0.10},{"x":0},{"k":2}]}"#)
                .unwrap();
        let scope = Scope { lenient, ..Scope::default() }.with("body", &body);
        scope.value(&Expr::built_in(text)).map(|json| json.to_string())
    }

    #[test]
    fn digits_survive_paths_sums_and_filters() {
        for (text, expected) in [
            ("body.a", "10.10"),
            ("body.a + 0.2 + body.n", "12.30"),
            ("body.big + 1", "3544790567247868103"),
            ("body.rows[size(body.rows) - 3].v", "0.10"),
            ("body.rows.filter(r, r.k == 1)", r#"[{"k":1,"v":0.10}]"#),
            ("body.rows.filter(r, has(r.k)).map(r, r.k * 2)", "[2,4]"),
            ("json('{\"a\": [1.50]}').a.filter(n, n > 1)", "[1.50]"),
            ("replaceEach('a a b', [['a', 'c'], ['c a', 'd']])", r#""d b""#),
            (
                "[major(1250, 'EUR'), major(1250, 'JPY'), major(1250, 'kwd'), minor(body.a, 'USD')]",
                "[12.50,1250,1.250,1010]",
            ),
            ("[convert(1000, 'EUR', 'JPY', '161.25'), convert(1000, 'JPY', 'KWD', 0.002055)]", "[1612,2055]"),
            ("shares(100, {'c': 1, 'a': 1, 'b': 1})", r#"{"a":33,"b":33,"c":34}"#),
            ("['2026-10-25T02:30+02:00', '2026-10-25T02:10+01:00'].map(t, seconds(t))", "[1792888200,1792890600]"),
            ("local('2026-10-25T01:30:00Z', 'Europe/Paris')", r#""2026-10-25T02:30:00+01:00""#),
            ("body.nope > 1 || body.n in [1, 2.0]", "true"),
            ("type(body.n) == int && 'aB'.lowerAscii() == 'ab'", "true"),
        ] {
            assert_eq!(evaluate(text, true).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn only_a_lenient_filter_passes_over_what_it_cannot_test() {
        assert_eq!(evaluate("body.rows.filter(r, r.k == 1)", false), Err(Fault::Missing("r.k".into())));
    }
}
