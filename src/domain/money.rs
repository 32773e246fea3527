//! Shows amounts as money.

use iso_currency::Currency;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::json::Json;

/// Says that a number is money: in which currency, and whether in cents or in euros.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Money {
    currency: String,
    minor_units: bool,
}

impl Money {
    /// `None` unless `code` is in ISO 4217.
    pub fn new(code: &str, minor_units: bool) -> Option<Money> {
        Currency::from_code(code).map(|_| Money { currency: code.to_owned(), minor_units })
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
        let places = u32::from(Currency::from_code(&self.currency)?.exponent().unwrap_or(0));
        let mut amount = amount.as_decimal()?;
        if self.minor_units {
            amount = Decimal::try_from_i128_with_scale(amount.mantissa(), amount.scale() + places).ok()?;
        } else if amount.scale() < places {
            amount.rescale(places);
        }
        let digits = amount.abs().to_string();
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        let sign = if amount.is_sign_negative() { "-" } else { "" };
        // Most symbols are shared by several currencies, and the code leaves no doubt.
        let unit = match self.currency.as_str() {
            "EUR" => "€".to_owned(),
            "USD" => "$".to_owned(),
            "GBP" => "£".to_owned(),
            "JPY" => "¥".to_owned(),
            code => format!("{code} "),
        };
        Some(format!("{sign}{unit}{}{fraction}", groups.join(",")))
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
