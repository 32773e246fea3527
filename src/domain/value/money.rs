//! Amounts of money: their units, exact arithmetic, and how they are shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use iso_currency::Currency;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Serialize};

use super::json::Json;
use super::text::{clip, count, grouped};

/// Which parameters and fields hold money, by name.
pub type Units = BTreeMap<String, Money>;

/// The most decimal places that a system's minor unit may have. Some count in millionths.
pub const MOST_PLACES: u32 = 6;
/// Stands for an amount or a total that an `i64` cannot hold. It is above every cap.
const TOO_LARGE: i64 = i64::MAX;
/// Codes that ISO 4217 has withdrawn and that payment systems still use. Each had two decimal places.
const WITHDRAWN: &[&str] = &["ANG", "EEK", "LTL", "LVL", "MRO", "STD", "VEF"];

/// How many decimal places a system's minor units have, for the currencies in which it differs from ISO 4217.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MinorUnits(Arc<BTreeMap<String, u32>>);

/// Says that a number is money: in which currency, and whether in cents or in euros.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Money {
    currency: String,
    minor_units: bool,
    /// The decimal places of its system's minor unit, only where they differ from ISO 4217.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    places: Option<u32>,
}

/// A sum in its system's minor units, for totals and caps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    pub currency: String,
    pub minor: i64,
    /// The decimal places of that minor unit, only where they differ from ISO 4217.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    places: Option<u32>,
}

impl MinorUnits {
    /// `places` is by currency code, in capitals.
    pub fn new(mut places: BTreeMap<String, u32>) -> MinorUnits {
        places.retain(|currency, places| *places != iso_places(currency));
        MinorUnits(Arc::new(places))
    }

    /// As [`Money::new`], for money of this system.
    pub fn money(&self, code: &str, minor_units: bool) -> Result<Money, String> {
        let money = Money::new(code, minor_units)?;
        Ok(Money { places: self.0.get(&money.currency).copied(), ..money })
    }

    /// The currencies that the two count differently.
    pub fn differences<'a>(&'a self, other: &'a MinorUnits) -> impl Iterator<Item = &'a str> {
        let declared = self.0.keys().chain(other.0.keys());
        declared.filter(|currency| self.0.get(*currency) != other.0.get(*currency)).map(String::as_str)
    }
}

impl Amount {
    /// The inverse of [`Amount::unit`].
    pub fn in_unit(unit: &str, minor: i64) -> Amount {
        let (currency, places) = unit.split_once('/').unwrap_or((unit, ""));
        Amount { currency: currency.to_owned(), minor, places: places.parse().ok() }
    }

    /// What `minor` counts: `EUR`, or `ISK/2` where the system's decimal places differ from ISO 4217.
    pub fn unit(&self) -> String {
        match self.places {
            Some(places) => format!("{}/{places}", self.currency),
            None => self.currency.clone(),
        }
    }

    /// Another sum in the same unit.
    pub fn of(&self, minor: i64) -> Amount {
        Amount { minor, ..self.clone() }
    }

    /// Against a cap, a sum counts by its size, so that a negative one cannot make room for others.
    pub fn size(&self) -> i64 {
        self.minor.saturating_abs()
    }

    /// Whole units and their fraction, as a person types a sum.
    pub fn in_units(&self) -> Decimal {
        Decimal::new(self.minor, self.places())
    }

    fn places(&self) -> u32 {
        self.places.unwrap_or_else(|| iso_places(&self.currency))
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.minor == TOO_LARGE {
            return write!(f, "too many {} to count", self.currency);
        }
        let money = Money { currency: self.currency.clone(), minor_units: true, places: self.places };
        f.write_str(&money.show(&self.minor.into()).unwrap_or_default())
    }
}

/// The signed sum in each currency, in the order of their codes.
pub fn totals<'a>(amounts: impl IntoIterator<Item = &'a Amount>) -> Vec<Amount> {
    let mut by_currency = BTreeMap::<&str, Vec<&Amount>>::new();
    for amount in amounts {
        by_currency.entry(&amount.currency).or_default().push(amount);
    }
    by_currency.values().filter_map(|amounts| total(amounts)).collect()
}

/// The signed sum of amounts in one currency. Their systems may count it differently, so the sum is in the finest
/// of their units.
pub fn total(amounts: &[&Amount]) -> Option<Amount> {
    let finest = amounts.iter().max_by_key(|amount| amount.places())?;
    let mut sum = 0_i128;
    for amount in amounts {
        if amount.minor == TOO_LARGE {
            return Some(finest.of(TOO_LARGE));
        }
        sum += i128::from(amount.minor) * 10_i128.pow(finest.places() - amount.places());
    }
    Some(finest.of(sum.try_into().unwrap_or(TOO_LARGE)))
}

fn iso_places(currency: &str) -> u32 {
    if WITHDRAWN.contains(&currency) {
        return 2;
    }
    Currency::from_code(currency).and_then(|currency| currency.exponent()).unwrap_or(0).into()
}

impl Money {
    /// Money by ISO 4217. A system's own comes from [`MinorUnits::money`].
    /// Some systems write the code in lower case.
    pub fn new(code: &str, minor_units: bool) -> Result<Money, String> {
        let currency = code.to_ascii_uppercase();
        if Currency::from_code(&currency).is_none() && !WITHDRAWN.contains(&currency.as_str()) {
            return Err(format!("`{}` is not an ISO 4217 currency code, such as EUR", clip(code, 20)));
        }
        Ok(Money { currency, minor_units, places: None })
    }

    /// For a field whose currency stands in another.
    pub fn of_any_currency(minor_units: bool) -> Money {
        Money { currency: String::new(), minor_units, places: None }
    }

    pub fn currency(&self) -> Option<&str> {
        Some(self.currency.as_str()).filter(|code| !code.is_empty())
    }

    /// How many decimal places its minor unit is.
    pub fn places(&self) -> u32 {
        self.places.unwrap_or_else(|| iso_places(&self.currency))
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
        let amount = self.amount(value).filter(|it| it.minor != TOO_LARGE && self.misfit(value).is_none());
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
        let scale = Decimal::from(10_i64.pow(if self.minor_units { 0 } else { self.places() }));
        let minor = value.as_decimal().and_then(|value| value.checked_mul(scale));
        let minor = minor.and_then(|minor| minor.round_dp_with_strategy(0, RoundingStrategy::AwayFromZero).to_i64());
        Some(Amount { currency: self.currency.clone(), minor: minor.unwrap_or(TOO_LARGE), places: self.places })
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
        self.currency()?;
        let places = self.places();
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

    /// The same currency, counted in minor units or in whole ones.
    pub fn in_scale(&self, minor_units: bool) -> Money {
        Money { minor_units, ..self.clone() }
    }

    /// How people write its currency beside an amount: `PLN`, `pln` and `zł`.
    pub fn names(&self) -> Vec<String> {
        let Some(code) = self.currency() else { return Vec::new() };
        let local = Currency::from_code(code).map(|currency| currency.symbol().symbol);
        [code.to_owned(), code.to_lowercase(), self.symbol().trim().to_owned()].into_iter().chain(local).collect()
    }

    pub fn is_called(&self, name: &str) -> bool {
        let in_words = Currency::from_code(&self.currency).map(|currency| currency.name().to_owned());
        self.names().into_iter().chain(in_words).any(|known| known.to_lowercase() == name.to_lowercase())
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
            ("ang", true, "1250", "ANG 12.50"),
            ("USD", false, "10.1", "$10.10"),
            ("USD", false, "10.105", "$10.105"),
        ] {
            let amount = Json::parse(amount).unwrap();
            assert_eq!(Money::new(code, minor).unwrap().show(&amount).as_deref(), Some(shown));
        }
    }

    #[test]
    fn a_total_is_signed_and_exact_across_units() {
        let shown = |amounts: &[(&str, i64)]| {
            let amounts = Vec::from_iter(amounts.iter().map(|(unit, minor)| Amount::in_unit(unit, *minor)));
            Vec::from_iter(totals(&amounts).iter().map(Amount::to_string))
        };
        assert_eq!(shown(&[("USD", -5), ("EUR", 10_000), ("EUR", -2_550)]), ["€74.50", "-$0.05"]);
        assert_eq!(shown(&[("ISK", 5), ("ISK/2", 550), ("MGA/0", 7), ("MGA", -50)]), ["ISK 10.50", "MGA 6.50"]);
        let large = i64::MAX - 1;
        assert_eq!(shown(&[("EUR", large), ("EUR", large), ("EUR", -large), ("EUR", -large)]), ["€0.00"]);
        assert_eq!(shown(&[("EUR", large), ("EUR", large)]), ["too many EUR to count"]);
        assert_eq!(shown(&[("EUR", TOO_LARGE), ("EUR", -large)]), ["too many EUR to count"]);
    }

    #[test]
    fn money_by_iso_4217_is_stored_without_places() {
        let minor_units = MinorUnits::new([("EUR".into(), 2), ("ISK".into(), 2)].into());
        for (code, stored) in
            [("EUR", r#"{"currency":"EUR","minor":500}"#), ("isk", r#"{"currency":"ISK","minor":500,"places":2}"#)]
        {
            let amount = minor_units.money(code, true).unwrap().amount(&500.into()).unwrap();
            assert_eq!(serde_json::to_string(&amount).unwrap(), stored);
            assert_eq!(serde_json::from_str::<Amount>(stored).unwrap(), amount);
        }
        let stored: Money = serde_json::from_str(r#"{"currency":"ISK","minor_units":true}"#).unwrap();
        assert_eq!(stored.show(&500.into()).unwrap(), "ISK 500");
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
