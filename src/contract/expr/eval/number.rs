//! A number in an expression. It keeps the digits that it was written with, compares exactly at any
//! length, and calculates in decimal.

use std::borrow::Cow;
use std::cmp::Ordering;

use rust_decimal::Decimal;

use crate::domain::value::text::clip;

/// A number that would need more zeros than this is written with an exponent.
const MOST_ZEROS: i64 = 400;

#[derive(Clone)]
pub struct Number<'a> {
    kind: Kind,
    /// Always valid JSON.
    text: Cow<'a, str>,
}

/// CEL's three types of number. A `double` here is a decimal.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Int,
    Uint,
    Double,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Arithmetic {
    #[strum(to_string = "+")]
    Add,
    #[strum(to_string = "-")]
    Subtract,
    #[strum(to_string = "*")]
    Multiply,
    #[strum(to_string = "/")]
    Divide,
    #[strum(to_string = "%")]
    Remainder,
}

impl<'a> Number<'a> {
    pub fn from_json(text: Cow<'a, str>) -> Number<'a> {
        let kind = if text.contains(['.', 'e', 'E']) { Kind::Double } else { Kind::Int };
        Number { kind, text }
    }

    pub fn int(value: impl Into<i128>) -> Number<'a> {
        Number { kind: Kind::Int, text: value.into().to_string().into() }
    }

    pub fn uint(value: u64) -> Number<'a> {
        Number { kind: Kind::Uint, text: value.to_string().into() }
    }

    /// Reads text such as `-1.50`, `.5` or `2e3`. Zeros at the end of its fraction are dropped, so
    /// that `qty * 100.0` still gives a number that a system takes for an integer.
    pub fn double(text: &str) -> Option<Number<'a>> {
        // JSON beyond the range of a binary float could not be read back.
        if !text.parse().is_ok_and(f64::is_finite) {
            return None;
        }
        Some(Number { kind: Kind::Double, text: Digits::parse(text)?.to_text().into() })
    }

    pub fn into_double(self) -> Number<'a> {
        Number { kind: Kind::Double, ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// One spelling for each value: `10.10` is `10.1`, and `1e3` is `1000`.
    pub fn shortest_text(&self) -> String {
        Digits::parse(&self.text).map_or_else(|| self.text.to_string(), |digits| digits.to_text())
    }

    pub fn type_name(&self) -> &'static str {
        match self.kind {
            Kind::Int => "int",
            Kind::Uint => "uint",
            Kind::Double => "double",
        }
    }

    /// The number without its fraction.
    pub fn whole_part(&self) -> Result<i128, String> {
        Ok(self.to_decimal()?.trunc().mantissa())
    }

    pub fn negated(&self) -> Number<'a> {
        let text = match self.text.strip_prefix('-') {
            Some(positive) => positive.to_owned(),
            None if self.shortest_text() == "0" => self.text.to_string(),
            None => format!("-{}", self.text),
        };
        let kind = if self.kind == Kind::Double { Kind::Double } else { Kind::Int };
        Number { kind, text: text.into() }
    }

    pub fn equals(&self, other: &Number) -> bool {
        self.text == other.text || self.compare(other) == Ok(Ordering::Equal)
    }

    pub fn compare(&self, other: &Number) -> Result<Ordering, String> {
        Ok(self.digits()?.compare(&other.digits()?))
    }

    /// A result with a fraction is rounded only where it has more than 28 digits, as a third has.
    pub fn calculate(&self, operation: Arithmetic, other: &Number) -> Result<Number<'a>, String> {
        let left = self.to_decimal()?;
        let right = other.to_decimal()?;
        let is_double = self.kind == Kind::Double || other.kind == Kind::Double;
        let result = match operation {
            Arithmetic::Add => left.checked_add(right),
            Arithmetic::Subtract => left.checked_sub(right),
            Arithmetic::Multiply => left.checked_mul(right),
            Arithmetic::Divide | Arithmetic::Remainder if right.is_zero() => return Err("division by zero".into()),
            Arithmetic::Divide if is_double => left.checked_div(right).map(|quotient| quotient.normalize()),
            // As in CEL, two integers give an integer. They have no scale, so each is its mantissa.
            Arithmetic::Divide => Decimal::try_from_i128_with_scale(left.mantissa() / right.mantissa(), 0).ok(),
            Arithmetic::Remainder => left.checked_rem(right),
        };
        let mut result = result.ok_or_else(|| format!("{left} {operation} {right} has more than 28 digits"))?;
        if result.is_zero() {
            result.set_sign_positive(true);
        }
        let kind = match (self.kind, other.kind) {
            _ if is_double => Kind::Double,
            (Kind::Uint, Kind::Uint) if result.is_sign_positive() => Kind::Uint,
            _ => Kind::Int,
        };
        Ok(Number { kind, text: result.to_string().into() })
    }

    pub fn to_decimal(&self) -> Result<Decimal, String> {
        Decimal::from_str_exact(&self.text)
            .or_else(|_| Decimal::from_str_exact(&self.shortest_text()))
            .map_err(|_| format!("{} has more than 28 digits, too many to calculate with", clip(&self.text, 40)))
    }

    fn digits(&self) -> Result<Digits, String> {
        Digits::parse(&self.text).ok_or_else(|| format!("{} is out of range", clip(&self.text, 40)))
    }
}

/// A number of any length, as `0.digits × 10^exponent`.
struct Digits {
    /// -1, 0 or 1.
    sign: i8,
    /// With no zero at either end.
    digits: String,
    exponent: i64,
}

impl Digits {
    fn parse(text: &str) -> Option<Digits> {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent: i32 = exponent.parse().ok()?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{whole}{fraction}");
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Digits { sign: 0, digits: String::new(), exponent: 0 });
        }
        let exponent = i64::from(exponent) + significant.len() as i64 - fraction.len() as i64;
        Some(Digits { sign, digits: significant.trim_end_matches('0').to_owned(), exponent })
    }

    fn compare(&self, other: &Digits) -> Ordering {
        let by_size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }

    fn to_text(&self) -> String {
        let Digits { sign, digits, exponent } = self;
        let zeros_at_end = exponent - digits.len() as i64;
        let unsigned = if *sign == 0 {
            "0".to_owned()
        } else if zeros_at_end > MOST_ZEROS || -exponent > MOST_ZEROS {
            format!("{digits}e{zeros_at_end}")
        } else if zeros_at_end >= 0 {
            format!("{digits}{}", "0".repeat(zeros_at_end as usize))
        } else if *exponent > 0 {
            let (whole, fraction) = digits.split_at(*exponent as usize);
            format!("{whole}.{fraction}")
        } else {
            format!("0.{}{digits}", "0".repeat(exponent.unsigned_abs() as usize))
        };
        if *sign < 0 { format!("-{unsigned}") } else { unsigned }
    }
}
