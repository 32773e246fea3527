//! Parameters as a person types them, to edit a write or to correct one.

use indexmap::IndexMap;

use super::Action;
use super::param::{Param, Type};
use crate::contract::expr::vars::Vars;
use crate::domain::state::run::Origin;
use crate::domain::types::repair::CorrectionValues;
use crate::domain::value::error::Result;
use crate::domain::value::ids::StepId;
use crate::domain::value::json::Json;
use crate::domain::value::money::Money;
use crate::domain::value::number::{self, Notation, Scale};

impl Param {
    /// A number is read as a table's cell is.
    ///
    /// `money` is the parameter's unit, if its currency is known. Only then can `in_whole_units` apply.
    pub fn read_typed(&self, name: &str, typed: &str, money: Option<&Money>, in_whole_units: bool) -> Result<Json> {
        // `{"$clear": true}` may stand for a number.
        if !matches!(self.kind, Type::Integer | Type::Decimal) || typed.trim_start().starts_with('{') {
            return self.parse(name, typed);
        }
        // We show a currency with three places as `KWD 1.250`, so its point is a decimal point.
        let value = match money.or(self.money()) {
            Some(unit) if in_whole_units && money.is_some() => {
                number::read_amount(typed, unit, Scale::Whole, Notation::DecimalPoint)
            }
            Some(unit) => number::read_amount(typed, unit, Scale::of(unit), Notation::DecimalPoint),
            None if self.kind == Type::Integer => number::read_integer(typed, Notation::Unsure),
            None => number::read_decimal(typed, Notation::Unsure),
        };
        let value = value.map_err(|error| error.within(format!("the parameter `{name}`")))?;
        if let Some(money) = money.filter(|_| in_whole_units) {
            self.check_limits_as(name, &value, money)?;
        }
        self.check(name, &value)?;
        Ok(value)
    }
}

impl Action {
    /// Those of `params`, which `original` was given, that this action takes under the same name, type and unit.
    pub fn params_shared_with(&self, original: &Action, params: &Json) -> Json {
        let shared = self.params.iter().filter_map(|(name, ours)| {
            let (_, theirs) = original.params.iter().find(|(other, _)| *other == name)?;
            let is_alike = ours.kind == theirs.kind && ours.money() == theirs.money();
            Some((name, params.get(name).filter(|_| is_alike)?.clone()))
        });
        Json::object(shared)
    }

    /// `params` with what a person has typed in their place. An optional parameter that is typed empty is left out.
    pub fn params_with_typed(
        &self,
        params: &Json,
        values: &CorrectionValues,
        origin: &Origin,
        step: StepId,
    ) -> Result<Json> {
        let mut params =
            IndexMap::<String, Json>::from_iter(params.fields().map(|(name, it)| (name.clone(), it.clone())));
        let declared = |name: &str| self.params.iter().find(|(other, _)| *other == name).map(|(_, param)| param);
        // Amounts come last, since another parameter may name their currency.
        let mut set = Vec::from_iter(&values.set);
        set.sort_by_key(|(name, _)| declared(name).is_some_and(|param| param.money().is_some()));
        for (name, typed) in set {
            let value = match declared(name) {
                Some(param) if param.optional && typed.trim().is_empty() => {
                    params.shift_remove(name);
                    continue;
                }
                Some(param) => {
                    let money = self.money(&Vars::new(origin, step, &Json::object(params.clone()))).remove(name);
                    param.read_typed(name, typed, param.money().and(money.as_ref()), values.in_whole_units)?
                }
                None => self.params.parse(name, typed)?,
            };
            params.insert(name.clone(), value);
        }
        Ok(Json::object(params))
    }
}
