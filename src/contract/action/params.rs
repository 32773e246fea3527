//! All of an action's parameters, and the check of what a step gives for them.

use indexmap::IndexMap;

use super::money::Unit;
use super::param::{Param, Type, UNDECLARED};
use crate::contract::expr::Names;
use crate::contract::source::{Node, must};
use crate::domain::call::file::File;
use crate::domain::call::mask::holds_mask;
use crate::domain::call::params::{clear, is_known};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::limits;
use crate::domain::value::money::MinorUnits;
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::Time;

pub struct Params {
    declared: IndexMap<String, Param>,
    /// Whether others are taken too, as they are.
    pub(in crate::contract) open: bool,
    /// Whether they only mirror a tool's schema, so that the server has the last word on what they may be.
    pub(in crate::contract) are_sent_as_given: bool,
    minor_units: MinorUnits,
}

impl Params {
    /// `state` has the fields of `before`, where they are known.
    pub(in crate::contract) fn read(
        node: Option<&Node>,
        state: Option<Vec<&str>>,
        minor_units: &MinorUnits,
    ) -> Result<Params> {
        let entries = node.map(Node::entries).transpose()?.unwrap_or_default();
        let params = entries.iter().map(|entry| entry.key).collect();
        let names = Names { params, state, minor_units: minor_units.clone(), ..Names::default() };
        let declared = entries.iter().map(|entry| Ok((entry.key.to_owned(), Param::read(entry, &names)?)));
        Ok(Params {
            declared: declared.collect::<Result<_>>()?,
            open: false,
            are_sent_as_given: false,
            minor_units: names.minor_units,
        })
    }

    /// Those of the system that takes these parameters.
    pub fn minor_units(&self) -> &MinorUnits {
        &self.minor_units
    }

    /// What an expression knows of these parameters, with no variable in scope yet.
    pub(in crate::contract) fn for_expressions(&self) -> Names<'_> {
        let decimals = self.iter().filter(|(_, param)| param.kind == Type::Decimal);
        Names {
            params: self.names(),
            params_with_slashes: self
                .iter()
                .filter(|(_, param)| param.slashes)
                .map(|(name, _)| name.as_str())
                .collect(),
            decimal_params: decimals.map(|(name, _)| name.as_str()).collect(),
            minor_units: self.minor_units.clone(),
            ..Names::default()
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.declared.keys().map(String::as_str).collect()
    }

    pub fn takes(&self, name: &str) -> bool {
        self.param(name).is_ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Param)> {
        self.declared.iter()
    }

    pub(in crate::contract) fn required(&self) -> impl Iterator<Item = &String> {
        self.declared.iter().filter(|(_, param)| !param.optional).map(|(name, _)| name)
    }

    pub fn money(&self) -> impl Iterator<Item = (&String, &Unit)> {
        self.declared.iter().filter_map(|(name, param)| Some((name, param.money.as_ref()?)))
    }

    pub(super) fn is_file(&self, name: &str) -> bool {
        self.declared.get(name).is_some_and(Param::is_file)
    }

    pub(super) fn is_clearable(&self, name: &str) -> bool {
        self.declared.get(name).is_some_and(|param| param.clearable)
    }

    /// What is wrong with a time that lies too far from `now`.
    pub(super) fn implausible(&self, given: &Json, now: Option<Time>) -> Option<String> {
        self.declared.iter().find_map(|(name, param)| {
            let value = given.get(name).filter(|value| **value != Json::Null)?;
            Some(must(name, value, &param.timing.as_ref()?.read(value, now).err()?).cause)
        })
    }

    /// The parameters in their declared order. One that waits for a result is checked later.
    pub fn check(&self, given: &Json) -> Result<Json> {
        self.check_those(given, is_known)
    }

    /// The same for parameters from the audit log, where a masked one cannot be checked.
    pub fn check_recorded(&self, given: &Json) -> Result<Json> {
        self.check_those(given, |value| is_known(value) && !holds_mask(value))
    }

    fn check_those(&self, given: &Json, is_checked: fn(&Json) -> bool) -> Result<Json> {
        if given.to_string().len() > limits::PARAMS_BYTES {
            let limit = limits::PARAMS_BYTES >> 20;
            return Err(Kind::TooLarge.because(format!("the parameters are over the limit of {limit} MiB for a step")));
        }
        given.fields().try_for_each(|(name, _)| self.param(name).map(drop))?;
        if self.are_sent_as_given {
            return self.check_kinds(given, is_checked).map(|()| given.clone());
        }
        let mut checked = Vec::new();
        let others = given.fields().filter(|(name, _)| !self.declared.contains_key(*name));
        for (name, param) in self.declared.iter().chain(others.map(|(name, _)| (name, UNDECLARED))) {
            // Models often write null for an optional parameter that they mean to leave out.
            match given.get(name).filter(|value| **value != Json::Null || !param.optional || param.takes_null()) {
                None if param.optional => {}
                None => return Err(Kind::Invalid.because(format!("the parameter `{name}` is missing"))),
                Some(value) if is_checked(value) => {
                    param.check(name, value)?;
                    // One spelling for each instant, so that the ledger knows a repeat.
                    let time = param.timing.as_ref().and_then(|timing| timing.read(value, None).ok());
                    let file = param.is_file().then(|| File::read(value)).flatten().map(|file| file.to_json());
                    checked.push((
                        name,
                        time.map(|time| time.to_string().into()).or(file).unwrap_or_else(|| value.clone()),
                    ));
                }
                Some(value) => checked.push((name, value.clone())),
            }
        }
        Ok(Json::object(checked))
    }

    /// Refuses only what no schema of these types allows. A null and `1.0` for an integer may be allowed.
    fn check_kinds(&self, given: &Json, is_checked: fn(&Json) -> bool) -> Result<()> {
        for (name, param) in &self.declared {
            match (given.get(name), param.kind) {
                (None, _) if !param.optional => {
                    let missing = Kind::Invalid.because(format!("the parameter `{name}` is missing"));
                    let stray = given.fields().map(|(name, _)| name).find(|name| !self.declared.contains_key(*name));
                    return Err(match stray {
                        Some(stray) => missing.hint(format!(
                            "The call has `{}`. {}",
                            clip(stray, 80),
                            suggest(stray, self.declared.keys())
                        )),
                        None => missing,
                    });
                }
                (None | Some(Json::Null), _)
                | (Some(Json::String(_)), Type::String)
                | (Some(Json::Number(_)), Type::Integer | Type::Decimal) => {}
                (Some(value), _) if is_checked(value) => param.check(name, value)?,
                (Some(_), _) => {}
            }
        }
        Ok(())
    }

    pub fn parse(&self, name: &str, typed: &str) -> Result<Json> {
        self.param(name)?.parse(name, typed)
    }

    /// The inverse of [`Params::parse`].
    pub fn typed(&self, name: &str, value: &Json) -> String {
        match self.declared.get(name) {
            Some(Param { kind: Type::String | Type::Time, .. }) => value.plain(),
            _ => value.to_string(),
        }
    }

    /// Fits values from a system's reply, where an id may be `17` in one place and `"17"` in another.
    pub fn coerce(&self, given: &Json) -> Json {
        Json::object(given.fields().map(|(name, value)| {
            let fitted = match (self.declared.get(name).map(|param| param.kind), value) {
                (_, Json::Null) if self.is_clearable(name) => Some(clear()),
                (_, Json::String(text)) if text.is_empty() && self.is_clearable(name) => Some(clear()),
                (Some(Type::String), Json::Number(digits)) => Some(digits.as_str().into()),
                (Some(Type::Integer | Type::Decimal), Json::String(text)) => self.parse(name, text).ok(),
                _ => None,
            };
            (name, fitted.unwrap_or_else(|| value.clone()))
        }))
    }

    /// As JSON Schema.
    pub fn schema(&self) -> Json {
        Json::object([
            ("type", "object".into()),
            ("properties", Json::object(self.iter().map(|(name, param)| (name, param.schema())))),
            ("required", Json::Array(self.required().map(|name| name.as_str().into()).collect())),
            ("additionalProperties", Json::Bool(self.open)),
        ])
    }

    fn param(&self, name: &str) -> Result<&Param> {
        let unknown = || Kind::Invalid.because(format!("unknown parameter `{}`", clip(name, 80)));
        self.declared
            .get(name)
            .or(self.open.then_some(UNDECLARED))
            .ok_or_else(|| unknown().hint(suggest(name, self.declared.keys())))
    }
}

pub fn check_given(node: &Node, given: Option<&Node>, params: &Params, to: &str) -> Result<()> {
    let given = given.map(Node::entries).transpose()?.unwrap_or_default();
    if let Some(stray) = given.iter().find(|param| !params.takes(param.key)) {
        let cause = format!("`{}` is not a parameter of {to}", stray.key);
        return Err(stray.key_error(cause).hint(suggest(stray.key, params.names())));
    }
    let what = node.key.trim_end_matches('s');
    match params.required().find(|name| !given.iter().any(|param| param.key == *name)) {
        Some(param) => Err(node.key_error(format!("the {what} does not give {to} its parameter `{param}`"))),
        None => Ok(()),
    }
}
