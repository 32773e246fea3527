//! One line of a form, and how what is typed into it is read.

use crate::contract::Param;
use crate::domain::value::error::Result;
use crate::domain::value::json::Json;
use crate::domain::value::money::Money;
use crate::domain::value::{internal, number};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// What it holds now, as `--set` takes it.
    pub value: String,
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "internal::is_hidden")]
    param: Option<Param>,
    /// Its unit, if it is an amount whose currency is known.
    #[serde(skip_serializing_if = "internal::is_hidden")]
    money: Option<Money>,
}

impl Field {
    /// A line for any text.
    pub fn empty(name: impl Into<String>, hint: impl Into<String>) -> Field {
        Field { name: name.into(), value: String::new(), hint: Some(hint.into()), param: None, money: None }
    }

    /// `money` is the parameter's unit, if its currency is known.
    pub(in crate::operator) fn of_param(name: String, param: &Param, value: String, money: Option<&Money>) -> Field {
        let hint = money.map(Money::unit);
        Field { name, value, hint, param: Some(param.clone()), money: param.money().and(money).cloned() }
    }

    /// What it holds now, as the workbench's form takes it: an amount is in whole units, as it is shown.
    pub fn form_value(&self) -> String {
        let in_whole_units = || {
            let money = self.money.as_ref().filter(|money| money.is_in_minor_units())?;
            number::to_whole_units(&Json::parse(&self.value).ok()?, money)
        };
        in_whole_units().map_or_else(|| self.value.clone(), |amount| amount.to_string())
    }

    pub fn form_hint(&self) -> Option<String> {
        match self.money.as_ref().and_then(Money::currency) {
            Some(currency) => Some(format!("in {currency}")),
            None => self.hint.clone(),
        }
    }

    /// How the form would read `typed`, where that is worth saying, or what is wrong with it.
    pub fn check(&self, typed: &str) -> Result<Option<String>> {
        let Some(param) = &self.param else { return Ok(None) };
        let value = if typed == self.form_value() {
            Json::parse(&self.value).unwrap_or_default()
        } else {
            param.read_typed(self.name.rsplit('.').next().unwrap_or_default(), typed, self.money.as_ref(), true)?
        };
        Ok(self.money.as_ref().and_then(|money| money.show(&value)))
    }
}
