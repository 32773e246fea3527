//! Amounts of money: their units by ISO 4217, exact arithmetic, and how they are shown.

use std::collections::BTreeMap;

use iso_currency::Currency;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Serialize};

use super::json::Json;
use super::text::{clip, count, grouped};

/// Which parameters and fields hold money, by name.
pub type Units = BTreeMap<String, Money>;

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
    /// Some systems write the code in lower case.
    pub fn new(code: &str, minor_units: bool) -> Result<Money, String> {
        let currency = code.to_ascii_uppercase();
        match Currency::from_code(&currency) {
            Some(_) => Ok(Money { currency, minor_units }),
            None => Err(format!("`{}` is not an ISO 4217 currency code, such as EUR", clip(code, 20))),
        }
    }

    /// For a field whose currency stands in another.
    pub fn of_any_currency(minor_units: bool) -> Money {
        Money { currency: String::new(), minor_units }
    }

    pub fn currency(&self) -> Option<&str> {
        Some(self.currency.as_str()).filter(|code| !code.is_empty())
    }

    /// How many decimal places its minor unit is.
    pub fn places(&self) -> u32 {
        places(&self.currency)
    }

    /// What `value` would have to be, if it is no amount in this unit.
    pub fn misfit(&self, value: &Json) -> Option<String> {
        let most = match self.currency() {
            _ if self.minor_units => 0,
            Some(_) => self.places(),
            None => u32::MAX,
        };
        let fits = value.as_decimal().is_some_and(|amount| amount.normalize().scale() <= most);
        (!fits).then(|| match most {
            _ if self.minor_units => "a whole number of minor units".into(),
            0 => format!("a whole number of {}", self.currency),
            u32::MAX => "an amount".into(),
            _ => format!("an amount of {} with at most {}", self.currency, count(most as usize, "decimal")),
        })
    }

    /// The same amount in the other unit: cents as euros, or euros as cents.
    pub fn in_other_unit(&self, value: &Json) -> Result<Decimal, String> {
        let amount = self.amount(value).filter(|it| it.minor != i64::MAX && self.misfit(value).is_none());
        let wrong =
            || format!("{} is not {}", clip(&value.to_string(), 40), self.misfit(value).unwrap_or("in range".into()));
        amount.map(|amount| if self.minor_units { amount.in_units() } else { amount.minor.into() }).ok_or_else(wrong)
    }

    pub fn is_in_minor_units(&self) -> bool {
        self.minor_units
    }

    /// A fraction of a minor unit is rounded away from zero. A number too large to hold is the largest.
    pub fn amount(&self, value: &Json) -> Option<Amount> {
        let (Json::Number(_), Some(_)) = (value, self.currency()) else { return None };
        let scale = Decimal::from(10_i64.pow(if self.minor_units { 0 } else { places(&self.currency) }));
        let minor = value.as_decimal().and_then(|value| value.checked_mul(scale));
        let minor = minor.and_then(|minor| minor.round_dp_with_strategy(0, RoundingStrategy::AwayFromZero).to_i64());
        Some(Amount { currency: self.currency.clone(), minor: minor.unwrap_or(i64::MAX) })
    }

    /// How an amount is typed: `in minor units: 1250 is €12.50`.
    pub fn unit(&self) -> String {
        match self.show(&1250.into()).filter(|_| self.minor_units) {
            Some(example) => format!("in minor units: 1250 is {example}"),
            None if self.minor_units => "in minor units of its currency".into(),
            None => format!("in {}", self.currency().unwrap_or("whole units of its currency")),
        }
    }

    /// `€1,005.00`, never rounded. `None` if `amount` is not a number in this unit.
    pub fn show(&self, amount: &Json) -> Option<String> {
        let places = places(self.currency()?);
        let mut amount = amount.as_decimal()?.normalize();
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

/// Splits `total` by weight. Each share is rounded towards zero, and the last id in sorted order takes the rest.
pub fn shares(total: i64, weights: &BTreeMap<&str, Decimal>) -> Option<BTreeMap<String, i64>> {
    let sum = weights.values().try_fold(Decimal::ZERO, |sum, weight| sum.checked_add(*weight))?;
    let share = |weight: &Decimal| {
        let scaled = Decimal::from(total).checked_mul(*weight).filter(|_| *weight >= Decimal::ZERO)?;
        (scaled - scaled.checked_rem(sum)?).checked_div(sum)?.to_i64()
    };
    let mut all: BTreeMap<_, _> =
        weights.iter().map(|(id, it)| Some((id.to_string(), share(it)?))).collect::<Option<_>>()?;
    let rest = total - all.values().sum::<i64>();
    *all.get_mut(*weights.iter().rfind(|(_, weight)| !weight.is_zero())?.0)? += rest;
    Some(all)
}

/// `amount` in minor units of `to`, where `rate` is what one whole unit buys. A half is rounded to even.
pub fn convert(amount: &Amount, to: &Money, rate: Decimal) -> Option<i64> {
    let scale = Decimal::from(10_i64.pow(to.places()));
    amount.in_units().checked_mul(rate).filter(|_| rate > Decimal::ZERO)?.checked_mul(scale)?.round().to_i64()
}

/// `json` on one line, with its money as money.
pub fn spelled(json: &Json, units: &Units) -> String {
    let field = |(name, value): (&String, &Json)| {
        let money = units.get(name).and_then(|money| money.show(value));
        format!("{}:{}", Json::from(name.as_str()), money.unwrap_or_else(|| spelled(value, units)))
    };
    match json {
        Json::Object(fields) => format!("{{{}}}", Vec::from_iter(fields.iter().map(field)).join(",")),
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(|it| spelled(it, units))).join(",")),
        other => other.to_string(),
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
            ("EUR", true, "1250.0", "€12.50"),
            ("EUR", false, "12.500", "€12.50"),
            ("JPY", true, "1250", "¥1,250"),
            ("KWD", true, "1250", "KWD 1.250"),
            ("USD", false, "10.1", "$10.10"),
            ("USD", false, "10.105", "$10.105"),
        ] {
            let amount = Json::parse(amount).unwrap();
            assert_eq!(Money::new(code, minor).unwrap().show(&amount).as_deref(), Some(shown));
        }
    }

    #[test]
    fn a_split_adds_up_and_gives_nothing_to_no_weight() {
        let split = |total, weights: [i64; 3]| {
            let weights = ["a", "b", "c"].into_iter().zip(weights.map(Decimal::from)).collect();
            shares(total, &weights).map(|shares| Vec::from_iter(shares.into_values()))
        };
        assert_eq!(split(100, [1, 1, 1]), Some(vec![33, 33, 34]));
        assert_eq!(split(-100, [1, 1, 1]), Some(vec![-33, -33, -34]));
        assert_eq!(split(101, [1, 1, 0]), Some(vec![50, 51, 0]));
        assert_eq!([split(1, [0, 0, 0]), split(1, [2, -1, 0])], [None, None]);
    }
}
