//! CEL's own functions: sizes, conversions, types, and the methods of strings.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{self, CallExpr, IdedExpr, ListExpr, LiteralValue};
use cel::{Context, Env};

use super::number::Number;
use super::value::Value;
use crate::domain::call::encoding::{from_base64, to_base64};
use crate::domain::value::text::{clip, list};

const TYPE_NAMES: &[&str] = &["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"];
const FUNCTIONS: &[&str] =
    &["size", "string", "int", "uint", "double", "bool", "bytes", "type", "dyn", "base64.encode", "base64.decode"];
/// These take and give only text and positions in it, so the `cel` crate's library of them is exact.
const STRING_METHODS: &[&str] = &[
    "contains",
    "startsWith",
    "endsWith",
    "charAt",
    "indexOf",
    "lastIndexOf",
    "lowerAscii",
    "upperAscii",
    "replace",
    "split",
    "substring",
    "trim",
    "join",
];

static STRING_LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("the strings extension fits the standard library");
    Arc::new(env)
});

pub fn standard_functions<'a>() -> impl Iterator<Item = &'a str> {
    FUNCTIONS.iter().chain(STRING_METHODS).copied()
}

pub fn type_named<'a>(name: &str) -> Option<Value<'a>> {
    TYPE_NAMES.iter().find(|known| **known == name).map(|known| Value::Type(known))
}

/// A method's first argument is the value that it is called on.
pub fn call<'a>(name: &str, is_method: bool, arguments: &[Value<'a>]) -> Result<Value<'a>, String> {
    let result = match (name, is_method, arguments) {
        (_, true, _) if STRING_METHODS.contains(&name) => string_method(name, arguments),
        (_, false, _) if STRING_METHODS.contains(&name) => Err(format!("it is called as `text.{name}(...)`")),
        ("size", _, [value]) => size(value),
        ("string", false, [value]) => to_string(value),
        ("int", false, [value]) => whole_number(value).map(|whole| Value::Number(Number::int(whole))),
        ("uint", false, [value]) => to_uint(value),
        ("double", false, [value]) => to_double(value),
        ("bool", false, [value]) => to_bool(value),
        ("bytes", false, [Value::String(text)]) => Ok(Value::Bytes(text.as_bytes().into())),
        ("bytes", false, [value @ Value::Bytes(_)]) | ("dyn", false, [value]) => Ok(value.clone()),
        ("base64.encode", _, [Value::String(text)]) => Ok(to_base64(text.as_bytes()).into()),
        ("base64.encode", _, [Value::Bytes(bytes)]) => Ok(to_base64(bytes).into()),
        ("base64.decode", _, [Value::String(text)]) => {
            // CEL gives bytes, which never equal a string. A probe that compared the two would silently find nothing.
            let as_text = |bytes| {
                String::from_utf8(bytes).map_or_else(|error| Value::Bytes(error.into_bytes().into()), Value::from)
            };
            from_base64(text).map(as_text).ok_or_else(|| is_not("Base64", text))
        }
        ("type", false, [value]) => Ok(Value::Type(type_name(value))),
        (_, true, [_]) => Err(format!("it is called as `{name}(value)`")),
        _ => Err(does_not_take(arguments)),
    };
    result.map_err(|why| format!("{name}(): {why}"))
}

fn does_not_take<'v, 'a: 'v>(arguments: impl IntoIterator<Item = &'v Value<'a>>) -> String {
    let kinds: Vec<&str> = arguments.into_iter().map(Value::kind).collect();
    if kinds.is_empty() { "it needs a value".into() } else { format!("it does not take {}", list(kinds)) }
}

fn is_not(what: &str, text: &str) -> String {
    format!("`{}` is not {what}", clip(text, 40))
}

fn size<'a>(value: &Value) -> Result<Value<'a>, String> {
    let size = match value {
        Value::String(text) => text.chars().count(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        _ => return Err(does_not_take([value])),
    };
    Ok(Value::Number(Number::int(size as u64)))
}

fn to_string<'a>(value: &Value<'a>) -> Result<Value<'a>, String> {
    match value {
        Value::String(_) => Ok(value.clone()),
        Value::Bool(value) => Ok(value.to_string().into()),
        Value::Number(number) => Ok(number.shortest_text().into()),
        Value::Bytes(bytes) => {
            String::from_utf8(bytes.to_vec()).map(Value::from).map_err(|_| "the bytes are not UTF-8".into())
        }
        _ => Err(does_not_take([value])),
    }
}

fn whole_number(value: &Value) -> Result<i128, String> {
    match value {
        Value::Number(number) => number.whole_part(),
        Value::String(text) => text.parse().map_err(|_| is_not("a whole number", text)),
        _ => Err(does_not_take([value])),
    }
}

fn to_uint<'a>(value: &Value) -> Result<Value<'a>, String> {
    let whole = whole_number(value)?;
    let unsigned = u64::try_from(whole).map_err(|_| format!("{whole} is out of range"))?;
    Ok(Value::Number(Number::uint(unsigned)))
}

fn to_double<'a>(value: &Value) -> Result<Value<'a>, String> {
    let text = match value {
        Value::Number(number) => number.text(),
        Value::String(text) => text,
        _ => return Err(does_not_take([value])),
    };
    Number::double(text).map(Value::Number).ok_or_else(|| is_not("a number", text))
}

fn to_bool<'a>(value: &Value) -> Result<Value<'a>, String> {
    match value {
        Value::Bool(holds) => Ok(Value::Bool(*holds)),
        Value::String(text) => match &**text {
            "1" | "t" | "true" | "TRUE" | "True" => Ok(Value::Bool(true)),
            "0" | "f" | "false" | "FALSE" | "False" => Ok(Value::Bool(false)),
            _ => Err(is_not("true or false", text)),
        },
        _ => Err(does_not_take([value])),
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null_type",
        Value::Bool(_) => "bool",
        Value::Number(number) => number.type_name(),
        Value::String(_) => "string",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "map",
        Value::Type(_) => "type",
        Value::Optional(_) => "optional_type",
    }
}

fn string_method<'a>(name: &str, arguments: &[Value]) -> Result<Value<'a>, String> {
    let literals: Option<Vec<IdedExpr>> = arguments.iter().map(to_library).collect();
    let mut literals = literals.ok_or_else(|| does_not_take(arguments))?.into_iter();
    let target = literals.next().map(Box::new);
    let call = ast::Expr::Call(CallExpr { func_name: name.to_owned(), target, args: literals.collect() });
    let context = Context::with_env(STRING_LIBRARY.clone());
    match cel::Value::resolve(&IdedExpr { id: 0, expr: call }, &context) {
        Ok(result) => Ok(from_library(&result)),
        Err(cel::ExecutionError::FunctionError { message, .. }) => Err(clip(&message, 200)),
        Err(_) => Err(does_not_take(arguments)),
    }
}

/// `None` for a value that no method of strings takes.
fn to_library(value: &Value) -> Option<IdedExpr> {
    let expr = match value {
        Value::String(text) => ast::Expr::Literal(LiteralValue::String(text.to_string().into())),
        Value::Number(number) => {
            let position: i64 = number.shortest_text().parse().ok()?;
            ast::Expr::Literal(LiteralValue::Int(position.into()))
        }
        Value::List(items) => {
            ast::Expr::List(ListExpr::new(items.iter().map(|item| to_library(&item)).collect::<Option<_>>()?))
        }
        _ => return None,
    };
    Some(IdedExpr { id: 0, expr })
}

fn from_library<'a>(result: &cel::Value) -> Value<'a> {
    match result {
        cel::Value::Bool(holds) => Value::Bool(*holds),
        cel::Value::Int(position) => Value::Number(Number::int(*position)),
        cel::Value::String(text) => text.to_string().into(),
        cel::Value::List(parts) => Vec::from_iter(parts.iter().map(from_library)).into(),
        _ => unreachable!("no method of strings gives anything else"),
    }
}
