//! What says that a number is money: a currency, or the field that names one.

use super::expr::{Expr, Names, path};
use super::params::must;
use super::source::Node;
use super::{Action, Probe, Read, Vars};
use crate::domain::error::Result;
use crate::domain::json::Json;
use crate::domain::money::{Amount, Money, Units};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// With no currency, if that stands in a field.
    pub money: Money,
    /// That field's variable and path.
    from: Option<(String, String)>,
}

impl Unit {
    pub(super) fn read(node: &Node, minor_units: bool, names: &Names) -> Result<Unit> {
        if !node.str()?.starts_with("${") {
            let money = Money::new(node.str()?, minor_units).map_err(|why| node.error(why))?;
            return Ok(Unit { money, from: None });
        }
        let expr = Expr::read(node, &Names { variables: vec!["params", "before"], ..names.clone() })?;
        match path(expr.tree()).as_deref() {
            Some([root, rest @ ..]) if !rest.is_empty() => {
                Ok(Unit { money: Money::of_any_currency(minor_units), from: Some((root.to_string(), rest.join("."))) })
            }
            _ => Err(node.error("a currency is a code, or one field such as ${params.currency}")),
        }
    }

    /// `None` while the field that names the currency has not been read, or waits for a result.
    pub(super) fn of(&self, vars: &Vars) -> Option<Result<Money, String>> {
        let Some((root, path)) = &self.from else { return Some(Ok(self.money.clone())) };
        let code = match vars.scope().get(root)?.at(path) {
            Some(_) if root == "params" && vars.known().at(path).is_none() => return None,
            code => code.ok_or_else(|| format!("`{root}.{path}`, which names the currency, is missing")),
        };
        Some(code.and_then(|code| Money::new(&code.plain(), self.money.is_in_minor_units())))
    }
}

impl Action {
    /// The money parameters, the fields that are declared as money, and those that are worked out from a parameter.
    pub fn money(&self, vars: &Vars) -> Units {
        let known = |(name, unit): (&String, &Unit)| Some((name.clone(), unit.of(vars)?.ok()?));
        let (of_params, mut money): (Units, Units) = (self.params.money().filter_map(known).collect(), Units::new());
        let expected = self.read.iter().flat_map(Read::expected_fields);
        for (field, tree) in expected.chain(self.probe.iter().flat_map(Probe::matched_fields)) {
            let unit = tree.fields_of("params").iter().find_map(|name| of_params.get(name));
            money.extend(unit.filter(|_| tree.keeps_units()).map(|unit| (field.clone(), unit.clone())));
        }
        money.extend(of_params.into_iter().chain(self.fields.money().filter_map(known)));
        money
    }

    /// The first parameter that is money.
    pub fn amount(&self, vars: &Vars) -> Option<Amount> {
        self.params.money().find_map(|(name, unit)| unit.of(vars)?.ok()?.amount(vars.known().get(name)?))
    }

    /// What is wrong with an amount, now that its currency is known.
    pub(super) fn misfit_amount(&self, vars: &Vars) -> Option<String> {
        self.params.money().find_map(|(name, unit)| {
            let value = vars.known().get(name).filter(|value| **value != Json::Null)?;
            unit.of(vars)?.map_or_else(Some, |money| money.misfit(value).map(|what| must(name, value, &what).cause))
        })
    }
}
