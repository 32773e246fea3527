//! The parameters of one write as a person may edit them, whether it is a step of a case or an item of a batch.

use super::field::Field;
use crate::contract::Action;
use crate::contract::Param;
use crate::contract::Vars;
use crate::domain::call::mask::holds_mask;
use crate::domain::call::params::is_known;
use crate::domain::state::run::Origin;
use crate::domain::value::error::Error;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::StepId;
use crate::domain::value::json::Json;
use crate::domain::value::money::Money;
use crate::domain::value::money::Units;
use crate::domain::value::text::{clip, suggest};

pub struct Editable<'a> {
    pub action: &'a Action,
    pub origin: Origin,
    pub step: StepId,
    /// As they are stored, with their masks.
    pub params: Json,
    pub money: Units,
}

impl Editable<'_> {
    /// `prefix` goes before each name.
    pub fn fields(&self, prefix: &str) -> Vec<Field> {
        let declared = &self.action.params;
        let field = |(name, param): (&String, &Param)| {
            let value = self.params.get(name).map(|value| declared.typed(name, value)).unwrap_or_default();
            Field::of_param(format!("{prefix}{name}"), param, value, self.money.get(name))
        };
        let can_be_edited = |name: &str| self.params.get(name).is_none_or(is_known) && !self.is_masked(name);
        declared.iter().filter(|(name, _)| can_be_edited(name)).map(field).collect()
    }

    /// Reads what was `typed` for some parameters, by the types that the contract gives.
    pub fn changes(&self, typed: &[(String, String)], in_whole_units: bool) -> Result<Json> {
        let mut changes = Json::default();
        for (name, text) in typed {
            let Some((_, param)) = self.action.params.iter().find(|(declared, _)| *declared == name) else {
                return Err(unknown_parameter(name, self.fields("")));
            };
            if self.is_masked(name) {
                return Err(Kind::Forbidden
                    .because(format!("`{name}` is masked, and cannot be edited"))
                    .hint("Reject the request, and have it submitted anew."));
            }
            let money = param.money().and_then(|_| self.money_after_edit(name, typed));
            changes.set(name, param.read_typed(name, text, money.as_ref(), in_whole_units)?);
        }
        Ok(changes)
    }

    /// What an operator types is signed as it is, and so could not be masked.
    fn is_masked(&self, name: &str) -> bool {
        let is_within = |field: &String| field.split('.').next().is_some_and(|it| it.eq_ignore_ascii_case(name));
        self.action.sensitive.fields.0.iter().any(is_within) || self.params.get(name).is_some_and(holds_mask)
    }

    /// The unit of the amount `name`. The same edit may change the parameter that names its currency.
    fn money_after_edit(&self, name: &str, typed: &[(String, String)]) -> Option<Money> {
        let mut params = self.params.clone();
        for (other, text) in typed.iter().filter(|(other, _)| other != name) {
            params.set(other, text.as_str().into());
        }
        let by_params = self.action.money(&Vars::new(&self.origin, self.step, &params)).remove(name);
        by_params.or_else(|| self.money.get(name).cloned())
    }
}

pub fn unknown_parameter(name: &str, known: Vec<Field>) -> Error {
    let known = known.into_iter().map(|field| field.name);
    Kind::Invalid.because(format!("unknown parameter `{}`", clip(name, 60))).hint(suggest(name, known))
}
