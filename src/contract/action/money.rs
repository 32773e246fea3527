//! What says that a number is money: a currency, or the field that names one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::contract::Vars;
use crate::contract::expr::{Expr, Names, path};
use crate::contract::source::Node;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::money::{MOST_PLACES, MinorUnits, Money};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    /// With no currency, if that stands in a field.
    pub money: Money,
    /// That field's variable and path.
    from: Option<(String, String)>,
    pub(in crate::contract) system_units: MinorUnits,
}

impl Unit {
    pub(super) fn read(node: &Node, minor_units: bool, names: &Names) -> Result<Unit> {
        let system_units = names.minor_units.clone();
        if !node.str()?.starts_with("${") {
            let money = system_units.money(node.str()?, minor_units).map_err(|why| node.error(why))?;
            return Ok(Unit { money, from: None, system_units });
        }
        let expr = Expr::read(node, &Names { variables: vec!["params", "before"], ..names.clone() })?;
        match path(expr.tree()).as_deref() {
            Some([root, rest @ ..]) if !rest.is_empty() => {
                let from = Some((root.to_string(), rest.join(".")));
                Ok(Unit { money: Money::of_any_currency(minor_units), from, system_units })
            }
            _ => Err(node.error("a currency is a code, or one field such as ${params.currency}")),
        }
    }

    /// The parameter that names the currency, if one does.
    pub fn currency_param(&self) -> Option<&str> {
        self.from.as_ref().filter(|(root, _)| root == "params").map(|(_, path)| path.as_str())
    }

    pub fn in_currency(&self, code: &str) -> Result<Money, String> {
        self.system_units.money(code, self.money.is_in_minor_units())
    }

    /// `None` while the field that names the currency has not been read, or waits for a result.
    pub(super) fn of(&self, vars: &Vars) -> Option<Result<Money, String>> {
        let Some((root, path)) = &self.from else { return Some(Ok(self.money.clone())) };
        let code = match vars.scope().get(root)?.at(path) {
            Some(_) if root == "params" && vars.known().at(path).is_none() => return None,
            None if vars.before() == Some(&Json::Null) && root == "before" => Err("its target does not exist".into()),
            code => code.ok_or_else(|| format!("`{root}.{path}`, which names the currency, is missing")),
        };
        Some(code.and_then(|code| self.in_currency(&code.plain())))
    }
}

/// A system's `minor_units = { MGA = 0, ISK = 2 }`.
pub fn read_minor_units(node: &Node) -> Result<MinorUnits> {
    let mut places = BTreeMap::new();
    for entry in node.entries()? {
        Money::new(entry.key, true).map_err(|why| entry.key_error(why))?;
        let number = entry
            .number(0..=MOST_PLACES as usize)
            .map_err(|error| error.hint("It is a number of decimal places: 2 if 100 minor units make a whole one."))?;
        let currency = entry.key.to_ascii_uppercase();
        if places.insert(currency.clone(), number as u32).is_some() {
            return Err(entry.key_error(format!("{currency} is listed twice")));
        }
    }
    Ok(MinorUnits::new(places))
}
