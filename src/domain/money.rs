//! Shows amounts as money.

use iso_currency::Currency;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Serialize};

use super::json::Json;
use super::text::grouped;

/// Says that a number is money: in which currency, and whether in cents or in euros.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Money {
    currency: String,
    minor_units: bool,
}

/// A sum in a currency's minor units, for totals and caps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount {
    pub currency: String,
    pub minor: i64,
}

impl Amount {
    pub fn of(&self, minor: i64) -> Amount {
        Amount { currency: self.currency.clone(), minor }
    }

    /// A sum counts by its size, so that a negative one cannot make room for others.
    pub fn size(&self) -> i64 {
        self.minor.saturating_abs()
    }

    /// Whole units and their fraction, as a person types a sum.
    pub fn in_units(&self) -> Decimal {
        Decimal::new(self.minor, places(&self.currency))
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let money = Money { currency: self.currency.clone(), minor_units: true };
        f.write_str(&money.show(&self.minor.into()).unwrap_or_default())
    }
}

fn places(currency: &str) -> u32 {
    Currency::from_code(currency).and_then(|currency| currency.exponent()).unwrap_or(0).into()
}

impl Money {
    /// `None` unless `code` is in ISO 4217.
    pub fn new(code: &str, minor_units: bool) -> Option<Money> {
        Currency::from_code(code).map(|_| Money { currency: code.to_owned(), minor_units })
    }

    pub fn currency(&self) -> &str {
        &self.currency
    }

    /// How many decimal places its minor unit is.
    pub fn places(&self) -> u32 {
        places(&self.currency)
    }

    pub fn is_in_minor_units(&self) -> bool {
        self.minor_units
    }

    /// A fraction of a minor unit is rounded away from zero. A number too large to hold is the largest.
    pub fn amount(&self, value: &Json) -> Option<Amount> {
        let Json::Number(_) = value else { return None };
        let scale = Decimal::from(10_i64.pow(if self.minor_units { 0 } else { places(&self.currency) }));
        let minor = value.as_decimal().and_then(|value| value.checked_mul(scale));
        let minor = minor.and_then(|minor| minor.round_dp_with_strategy(0, RoundingStrategy::AwayFromZero).to_i64());
        Some(Amount { currency: self.currency.clone(), minor: minor.unwrap_or(i64::MAX) })
    }

    /// How an amount is typed: `in minor units: 1250 is €12.50`.
    pub fn unit(&self) -> String {
        match self.show(&1250.into()).filter(|_| self.minor_units) {
            Some(example) => format!("in minor units: 1250 is {example}"),
            None => format!("in {}", self.currency),
        }
    }

    /// `€1,005.00`, never rounded. `None` if `amount` is not a number in this unit.
    pub fn show(&self, amount: &Json) -> Option<String> {
        let places = places(&self.currency);
        let mut amount = amount.as_decimal()?;
        if self.minor_units {
            amount = Decimal::try_from_i128_with_scale(amount.mantissa(), amount.scale() + places).ok()?;
        } else if amount.scale() < places {
            amount.rescale(places);
        }
        let digits = amount.abs().to_string();
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        let sign = if amount.is_sign_negative() { "-" } else { "" };
        Some(format!("{sign}{}{}{fraction}", self.symbol(), grouped(whole)))
    }

    /// Most symbols are shared by several currencies, and the code leaves no doubt.
    pub fn symbol(&self) -> String {
        match self.currency.as_str() {
            "EUR" => "€".to_owned(),
            "USD" => "$".to_owned(),
            "GBP" => "£".to_owned(),
            "JPY" => "¥".to_owned(),
            code => format!("{code} "),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_currency_has_its_own_minor_unit() {
        for (code, minor, amount, shown) in [
            ("EUR", true, "100500", "€1,005.00"),
            ("EUR", true, "-5", "-€0.05"),
            ("JPY", true, "1250", "¥1,250"),
            ("KWD", true, "1250", "KWD 1.250"),
            ("USD", false, "10.1", "$10.10"),
            ("USD", false, "10.105", "$10.105"),
        ] {
            let amount = Json::parse(amount).unwrap();
            assert_eq!(Money::new(code, minor).unwrap().show(&amount).as_deref(), Some(shown));
        }
    }
}
