//! One parameter of an action: its type and limits, its JSON Schema, and the check of a value.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::fields::{TIMING_KEYS, timing};
use super::money::Unit;
use crate::contract::expr::Names;
use crate::contract::expr::template::literal;
use crate::contract::source::{Node, Table, must};
use crate::domain::call::file::File;
use crate::domain::call::mask::holds_mask;
use crate::domain::call::params::{clear, is_clear};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::money::Money;
use crate::domain::value::text::suggest;
use crate::domain::value::time_format::{TimeUnit, Timing};
use crate::domain::words;

words! {
    pub enum Type { String, Integer, Decimal, Boolean, Time, Json }
}

/// What a parameter of the type `json` has to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Structure {
    List(Type),
    File,
}

const STRUCTURES: [(&str, Structure); 3] = [
    ("string[]", Structure::List(Type::String)),
    ("integer[]", Structure::List(Type::Integer)),
    ("file", Structure::File),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub kind: Type,
    structure: Option<Structure>,
    /// Whether it may fill several segments of a path.
    pub(super) slashes: bool,
    pub optional: bool,
    /// Bounds on a number, or on the length of a string.
    min: Option<Decimal>,
    max: Option<Decimal>,
    one_of: Vec<Json>,
    pub(super) money: Option<Unit>,
    pub(super) timing: Option<Timing>,
    /// Whether `$clear` may stand for it.
    pub(super) clearable: bool,
    description: Option<String>,
}

pub(super) const UNDECLARED: &Param = &Param {
    kind: Type::Json,
    optional: true,
    structure: None,
    slashes: false,
    min: None,
    max: None,
    one_of: Vec::new(),
    money: None,
    timing: None,
    clearable: false,
    description: None,
};

pub fn is_param_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

impl Param {
    /// Checks `min` and `max` of an amount, and names them as a person reads amounts.
    pub fn check_limits_as(&self, name: &str, amount: &Json, money: &Money) -> Result<()> {
        let (limit, side) = match (amount.as_decimal(), self.min, self.max) {
            (Some(size), Some(min), _) if size < min => (min, "least"),
            (Some(size), _, Some(max)) if size > max => (max, "most"),
            _ => return Ok(()),
        };
        let shown = |json: &Json| money.show(json).unwrap_or_else(|| json.plain());
        let cause = format!("the parameter `{name}` must be at {side} {}, not {}", shown(&limit.into()), shown(amount));
        Err(Kind::Invalid.because(cause))
    }

    pub(super) fn read(node: &Node, names: &Names) -> Result<Param> {
        if !is_param_name(node.key) {
            return Err(node.key_error("a parameter's name has only letters, digits, `_` and `-`"));
        }
        if node.value().is_str() {
            return Param::of_type(node);
        }
        const KEYS: &[&str] =
            &["type", "optional", "clearable", "min", "max", "one_of", "money", "slashes", "description"];
        let table = node.table(&[KEYS, TIMING_KEYS].concat())?;
        let param = Param::of_type(table.need("type")?)?;
        let foreign = if param.kind == Type::Time { &["min", "max", "one_of"] } else { TIMING_KEYS };
        if let Some(stray) = foreign.iter().find_map(|key| table.get(key)) {
            return Err(stray.key_error(format!("a parameter of the type {} has no `{}`", param.kind, stray.key)));
        }
        let min = bound(&table, "min")?;
        let max = bound(&table, "max")?;
        if min.zip(max).is_some_and(|(min, max)| min > max) {
            return Err(table.need("min")?.error("`min` is above `max`"));
        }
        let money = table.map("money", |code| match param.kind {
            Type::Integer | Type::Decimal => Unit::read(code, param.kind == Type::Integer, names),
            _ => Err(code.key_error("only an integer (minor units) or a decimal can be money")),
        })?;
        Ok(Param {
            optional: table.map("optional", Node::bool)?.unwrap_or(param.optional),
            one_of: table.map("one_of", |list| list.items()?.iter().map(literal).collect())?.unwrap_or_default(),
            description: table.map("description", Node::str)?.map(Into::into),
            slashes: table.map("slashes", Node::bool)?.unwrap_or(false),
            clearable: table.map("clearable", Node::bool)?.unwrap_or(false),
            timing: (param.kind == Type::Time).then(|| timing(&table, TimeUnit::Text)).transpose()?,
            min,
            max,
            money,
            ..param
        })
    }

    fn of_type(node: &Node) -> Result<Param> {
        let written = node.str()?;
        let word = written.strip_suffix('?').unwrap_or(written);
        if let Some((_, structure)) = STRUCTURES.iter().find(|(name, _)| *name == word) {
            return Ok(Param { structure: Some(*structure), optional: word != written, ..UNDECLARED.clone() });
        }
        let known = || Type::VARIANTS.iter().copied().chain(STRUCTURES.map(|(name, _)| name));
        let kind =
            word.parse().map_err(|_| node.error(format!("`{word}` is not a type")).hint(suggest(word, known())))?;
        let timing = (kind == Type::Time).then(|| Timing::usual(TimeUnit::Text));
        Ok(Param { kind, optional: word != written, timing, ..UNDECLARED.clone() })
    }

    pub(super) fn is_file(&self) -> bool {
        self.structure == Some(Structure::File)
    }

    pub(super) fn takes_null(&self) -> bool {
        self.kind == Type::Json && self.structure.is_none()
    }

    /// What each item of a list must be.
    fn item(&self, kind: Type) -> Param {
        Param { kind, one_of: self.one_of.clone(), ..UNDECLARED.clone() }
    }

    pub fn unit(&self) -> Option<&Unit> {
        self.money.as_ref()
    }

    pub fn money(&self) -> Option<&Money> {
        self.money.as_ref().map(|unit| &unit.money)
    }

    pub(super) fn schema(&self) -> Json {
        let (kind, [min, max]) = match self.kind {
            Type::String | Type::Time => (Some("string"), ["minLength", "maxLength"]),
            Type::Integer => (Some("integer"), ["minimum", "maximum"]),
            Type::Decimal => (Some("number"), ["minimum", "maximum"]),
            Type::Boolean => (Some("boolean"), ["minimum", "maximum"]),
            Type::Json => match self.structure {
                Some(Structure::List(_)) => (Some("array"), ["minItems", "maxItems"]),
                Some(Structure::File) => return self.schema_of_file(),
                None => (None, ["minimum", "maximum"]),
            },
        };
        let unit = self.money().map(|money| match money.show(&1250.into()) {
            Some(shown) => format!("1250 means {shown}."),
            None => format!("It is {}.", money.unit()),
        });
        let time = self.timing.as_ref().map(|_| "A time with its offset, such as 2026-03-01T14:30:00+01:00.".into());
        let clears = self.clearable.then(|| format!("To empty the field, give {}.", clear()));
        let about: Vec<String> = [self.description.clone(), unit, time, clears].into_iter().flatten().collect();
        let fields = [
            ("type", kind.map(Json::from)),
            ("description", (!about.is_empty()).then(|| about.join(" ").into())),
            (min, self.min.map(Json::from)),
            (max, self.max.map(Json::from)),
            match self.structure {
                Some(Structure::List(kind)) => ("items", Some(self.item(kind).schema())),
                _ => ("enum", (!self.one_of.is_empty()).then(|| Json::Array(self.one_of.clone()))),
            },
        ];
        let schema = Json::object(fields.into_iter().filter_map(|(key, value)| Some((key, value?))));
        match self.clearable {
            true => Json::object([("anyOf", Json::Array(vec![schema, Json::object([("const", clear())])]))]),
            false => schema,
        }
    }

    fn schema_of_file(&self) -> Json {
        let text = |about: &str| Json::object([("type", "string".into()), ("description", about.into())]);
        let parts = [
            ("name", text("Such as report.pdf.")),
            ("type", text("Such as application/pdf.")),
            ("base64", text("Its bytes.")),
        ];
        Json::object([
            ("type", "object".into()),
            ("description", self.description.as_deref().unwrap_or("A file.").into()),
            ("properties", Json::object(parts)),
            ("required", Json::Array(vec!["base64".into()])),
        ])
    }

    /// A value as a person types it: a string as it stands, and anything else as JSON.
    pub fn parse(&self, name: &str, typed: &str) -> Result<Json> {
        let value = match self.kind {
            _ if self.clearable && Json::parse(typed).is_ok_and(|value| is_clear(&value)) => clear(),
            Type::String | Type::Time => typed.into(),
            Type::Json => Json::parse(typed).map_err(|error| error.within(format!("`{name}`")))?,
            _ => Json::parse(typed).unwrap_or_else(|_| typed.into()),
        };
        self.check(name, &value).map(|()| value)
    }

    pub fn check(&self, name: &str, value: &Json) -> Result<()> {
        let must = |what: String| must(name, value, &what);
        match (self.clearable, is_clear(value)) {
            (true, true) => return Ok(()),
            (false, true) => {
                return Err(Kind::Invalid.because(format!("the contract does not let `{name}` be cleared")));
            }
            (true, false) if value.as_str().is_some_and(|text| text.trim().is_empty()) => {
                let hint = format!("To leave the field alone, leave it out. To empty it, give {}.", clear());
                return Err(must("a value".into()).hint(hint));
            }
            _ => {}
        }
        let (fits, wanted) = match self.kind {
            Type::String => (matches!(value, Json::String(_)), "a string"),
            Type::Integer => (matches!(value, Json::Number(digits) if !digits.contains(['.', 'e', 'E'])), "an integer"),
            Type::Decimal => (value.as_decimal().is_some(), "a decimal number of at most 28 digits"),
            Type::Boolean => (matches!(value, Json::Bool(_)), "a boolean"),
            Type::Time => (matches!(value, Json::String(_)), "a time as text, such as 2026-03-01T14:30:00+01:00"),
            Type::Json => (true, "JSON"),
        };
        if !fits {
            let in_cents = self.money.is_some() && self.kind == Type::Integer;
            return Err(Error {
                hint: in_cents.then(|| "It is in minor units, such as cents.".into()),
                ..must(wanted.into())
            });
        }
        if holds_mask(value) {
            return Err(Kind::Invalid
                .because(format!("the parameter `{name}` holds a mask, and not the value that it stands for"))
                .hint("Give the value itself, or take it from an earlier step with `$from`."));
        }
        let misread = self.timing.as_ref().and_then(|timing| timing.read(value, None).err());
        if let Some(wanted) = misread.or_else(|| self.money().filter(|_| self.kind == Type::Decimal)?.misfit(value)) {
            return Err(must(wanted));
        }
        let (size, unit) = match (self.structure, value) {
            (Some(Structure::File), _) => {
                let unfit =
                    || must("a file: Base64 text, or an object with `base64` and perhaps `name` and `type`".into());
                (Some(File::read(value).ok_or_else(unfit)?.bytes.len().into()), " bytes long")
            }
            (Some(Structure::List(kind)), Json::Array(items)) => {
                let item = self.item(kind);
                items.iter().enumerate().try_for_each(|(at, value)| item.check(&format!("{name}[{at}]"), value))?;
                (Some(items.len().into()), " items long")
            }
            (Some(Structure::List(kind)), _) => return Err(must(format!("a list of {kind}s"))),
            (None, Json::String(text)) => (Some(text.chars().count().into()), " characters long"),
            (None, number) => (number.as_decimal(), ""),
        };
        if size.is_none() && matches!(value, Json::Number(_)) && self.min.or(self.max).is_some() {
            return Err(must("a number of at most 28 digits".into()));
        }
        if let Some(min) = self.min.filter(|min| size.is_none_or(|size| size < *min)) {
            return Err(must(format!("at least {min}{unit}")));
        }
        if let Some(max) = self.max.filter(|max| size.is_none_or(|size| size > *max)) {
            return Err(must(format!("at most {max}{unit}")));
        }
        if self.structure.is_none() && !self.one_of.is_empty() && !self.one_of.iter().any(|allowed| allowed.same(value))
        {
            return Err(must(format!("one of {}", Json::Array(self.one_of.clone()))));
        }
        Ok(())
    }
}

fn bound(table: &Table, key: &str) -> Result<Option<Decimal>> {
    table.map(key, |node| literal(node)?.as_decimal().ok_or_else(|| node.not_a("a number")))
}
