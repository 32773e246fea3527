//! Reads a number as a person or a spreadsheet writes it, and refuses one that could mean two things.
//!
//! Tables, edits, policies and filters all read their amounts here.

use iso_currency::Currency;
use rust_decimal::Decimal;

use super::error::{Error, Kind, Result};
use super::json::Json;
use super::money::Money;
use super::text::{clip, count};

/// Only ever between thousands.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

/// What is known about a point before three digits, as in `1.250`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// It is a decimal point wherever the number may have three decimals.
    DecimalPoint,
    /// The decimal mark is this one, and the other parts the thousands.
    Known(DecimalMark),
    Unsure,
}

crate::domain::words! {
    pub enum DecimalMark { Point, Comma }
}

impl DecimalMark {
    fn of(mark: char) -> DecimalMark {
        if mark == ',' { DecimalMark::Comma } else { DecimalMark::Point }
    }

    pub fn other(self) -> DecimalMark {
        if self == DecimalMark::Point { DecimalMark::Comma } else { DecimalMark::Point }
    }
}

/// How a number is written, in whatever currency. The cells of a column are compared by it.
pub struct Spelling {
    pub value: Json,
    /// Its decimal mark, if it shows which that is. `1.234.567` shows that it is a comma.
    pub decimal_mark: Option<DecimalMark>,
    /// The mark in `1,250`, which may part the thousands or begin the fraction.
    pub doubtful_mark: Option<DecimalMark>,
    pub has_currency: bool,
    pub has_decimals: bool,
    /// Whether any of its decimals is not zero.
    pub has_fraction: bool,
}

impl Spelling {
    pub fn of(written: &str, notation: Notation) -> Option<Spelling> {
        let (digits, affix) = split_affix(written);
        // A few letters may be a sign too, as `zł` and `kr` are. Whether it is the right currency is checked later.
        let has_currency = (1..=4).contains(&affix.chars().count()) && !affix.contains(['%', '(']);
        let number = Number::parse(digits, None, notation).filter(|_| has_currency || affix.is_empty())?;
        let doubtful_mark = number.lone_mark_before_three_digits.map(DecimalMark::of);
        let last_mark = digits.chars().rfind(|c| matches!(c, '.' | ',')).map(DecimalMark::of);
        let has_decimals = !number.fraction.is_empty();
        Some(Spelling {
            value: number.to_json(),
            decimal_mark: last_mark
                .filter(|_| doubtful_mark.is_none())
                .map(|mark| if has_decimals { mark } else { mark.other() }),
            doubtful_mark,
            has_currency,
            has_decimals,
            has_fraction: number.has_fraction(),
        })
    }
}

/// The code of the currency in `€12.50` or `12.50 chf`, or of `€` alone.
pub fn currency_written(written: &str) -> Option<String> {
    let code = match split_affix(written).1.as_str() {
        "€" => "EUR".to_owned(),
        "$" => "USD".to_owned(),
        "£" => "GBP".to_owned(),
        "¥" => "JPY".to_owned(),
        "₹" => "INR".to_owned(),
        other => other.to_uppercase(),
    };
    Currency::from_code(&code).map(|_| code)
}

/// The digits of `-€1,250.00` with their marks, and what stands around them, without any sign.
fn split_affix(written: &str) -> (&str, String) {
    let digits = written.trim_matches(|c: char| !c.is_ascii_digit());
    let (before, after) = written.split_once(digits).unwrap_or((written, ""));
    let is_filler = |c: char| c.is_whitespace() || "+-−".contains(c);
    // `.50` begins with its mark.
    let start = before.strip_suffix(['.', ',']).filter(|rest| !rest.ends_with(char::is_alphabetic)).unwrap_or(before);
    let digits = &written[start.len()..before.len() + digits.len()];
    (digits, format!("{start}{after}").replace(is_filler, ""))
}

/// Whether an amount is written in whole units (euros) or in minor units (cents).
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Scale {
    #[strum(serialize = "major")]
    Whole,
    Minor,
}

impl Scale {
    /// The scale in which `money` is sent.
    pub fn of(money: &Money) -> Scale {
        if money.is_in_minor_units() { Scale::Minor } else { Scale::Whole }
    }
}

pub fn read_integer(written: &str, notation: Notation) -> Result<Json> {
    let mut number = Number::parse(written, None, notation).ok_or_else(|| not_a_number(written))?;
    if number.lone_mark_before_three_digits.is_some() {
        return Err(ambiguous(written, &number).hint(format!("Write {}{}.", number.whole, number.fraction)));
    }
    if !number.has_fraction() {
        number.fraction.clear();
    }
    Ok(number.to_json())
}

pub fn read_decimal(written: &str, notation: Notation) -> Result<Json> {
    let number = Number::parse(written, None, notation).ok_or_else(|| not_a_number(written))?;
    if number.is_ambiguous(notation) {
        let Number { whole, fraction, .. } = &number;
        let hint = format!("Write {whole}{fraction}, or {whole}.{fraction}0 for the fraction.");
        return Err(ambiguous(written, &number).hint(hint));
    }
    Ok(number.to_json())
}

/// Reads an amount that is written in `scale`, and returns it in the scale in which `money` is sent.
pub fn read_amount(written: &str, money: &Money, scale: Scale, notation: Notation) -> Result<Json> {
    let amount = match scale {
        Scale::Whole => read_whole_units(written, money, notation)?,
        Scale::Minor => read_minor_units(written, money, notation)?,
    };
    if scale == Scale::of(money) {
        return Ok(amount);
    }
    if money.currency().is_none() {
        return Err(refusal(written, "cannot be converted, since its currency is not known yet")
            .hint("Give it in the unit that is sent. A file may also name the currency, in a column `Currency`."));
    }
    let converted = match scale {
        Scale::Whole => to_minor_units(&amount, money),
        Scale::Minor => to_whole_units(&amount, money),
    };
    converted.map(Json::from).ok_or_else(|| refusal(written, "is too large"))
}

/// 1250 cents as 12.50.
pub fn to_whole_units(minor: &Json, money: &Money) -> Option<Decimal> {
    let minor = minor.as_decimal()?.normalize();
    Decimal::try_from_i128_with_scale(minor.mantissa(), minor.scale() + money.places()).ok()
}

/// Whether `written` could be thousands or a fraction, as `17.000` could.
pub fn is_ambiguous(written: &str) -> bool {
    Number::parse(written, None, Notation::Unsure).is_some_and(|number| number.is_ambiguous(Notation::Unsure))
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn to_minor_units(whole: &Json, money: &Money) -> Option<Decimal> {
    let factor = Decimal::from(10_i64.checked_pow(money.places())?);
    Some(whole.as_decimal()?.checked_mul(factor)?.normalize())
}

fn read_whole_units(written: &str, money: &Money, notation: Notation) -> Result<Json> {
    let currency = money.currency().unwrap_or("its currency");
    let Some(mut number) = Number::parse(written, Some(money), notation) else {
        return Err(not_a_number(written).hint(format!("The amount is in {currency}.")));
    };
    let places = money.currency().map(|_| money.places() as usize);
    // `¥1,250` is how we show a currency that has no fraction.
    if places == Some(0) && number.has_currency && number.lone_mark_before_three_digits == Some(',') {
        number.whole.push_str(&number.fraction);
        number.fraction.clear();
        return Ok(number.to_json());
    }
    let has_thousandths = places.is_some_and(|places| places >= 3);
    if number.is_ambiguous(if has_thousandths { notation } else { Notation::Unsure }) {
        let Number { whole, fraction, .. } = &number;
        let hint = match has_thousandths {
            true => format!("Write {whole}{fraction}, or {whole}.{fraction}0 for the fraction."),
            false => format!(
                "For thousands, write {whole}{fraction}. A fraction has at most {}.",
                count(places.unwrap_or(2), "decimal")
            ),
        };
        return Err(ambiguous(written, &number).hint(hint));
    }
    if let Some(places) = places
        && number.fraction.trim_end_matches('0').len() > places
    {
        return Err(refusal(written, &format!("is too precise: {currency} has {}", count(places, "decimal"))));
    }
    Ok(number.to_json())
}

fn read_minor_units(written: &str, money: &Money, notation: Notation) -> Result<Json> {
    let unit = if money.is_in_minor_units() { money.unit() } else { "in minor units".into() };
    let hint = format!("The amount is {unit}. Write whole digits only.");
    let Some(mut number) = Number::parse(written, Some(money), notation) else {
        return Err(not_a_number(written).hint(hint));
    };
    // A table's unit is settled for the whole column, so there `2,500` and `2500.00` are counts too.
    let is_marked = if matches!(notation, Notation::Known(_)) { number.has_fraction() } else { number.has_mark };
    if number.has_currency || is_marked {
        return Err(refusal(written, "is ambiguous: it does not look like a count of minor units").hint(hint));
    }
    number.fraction.clear();
    Ok(number.to_json())
}

fn refusal(written: &str, why: &str) -> Error {
    Kind::Invalid.because(format!("`{}` {why}", clip(written, 40)))
}

fn not_a_number(written: &str) -> Error {
    refusal(written, "is not a number")
}

fn ambiguous(written: &str, Number { whole, fraction, .. }: &Number) -> Error {
    refusal(written, &format!("is ambiguous: it could be {whole}{fraction} or {whole} and a fraction"))
}

/// A written number, taken apart.
struct Number {
    negative: bool,
    whole: String,
    fraction: String,
    has_currency: bool,
    /// Whether it has any point or comma.
    has_mark: bool,
    /// The point in `17.000`, which may part the thousands or begin the fraction.
    lone_mark_before_three_digits: Option<char>,
}

impl Number {
    /// Only the currency of `money` is taken off, so another one makes it no number.
    fn parse(written: &str, money: Option<&Money>, notation: Notation) -> Option<Number> {
        let (minus_first, text) = without_sign(written.trim());
        let bare = money.and_then(|money| without_currency(text, money));
        let (minus_after_currency, digits) = bare.map_or((false, text), without_sign);
        if minus_first && minus_after_currency {
            return None;
        }
        let (whole, fraction) = split(digits)?;
        let could_be_thousands =
            fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0') && digits.len() == whole.len() + 4;
        let mut number = Number {
            negative: minus_first || minus_after_currency,
            has_currency: bare.is_some(),
            has_mark: digits.contains(['.', ',']),
            lone_mark_before_three_digits: digits.chars().nth(whole.len()).filter(|_| could_be_thousands),
            fraction: fraction.to_owned(),
            whole,
        };
        if let Notation::Known(decimal_mark) = notation
            && let Some(mark) = number.lone_mark_before_three_digits.take()
            && DecimalMark::of(mark) != decimal_mark
        {
            number.whole.push_str(&std::mem::take(&mut number.fraction));
        }
        Some(number)
    }

    fn has_fraction(&self) -> bool {
        self.fraction.bytes().any(|digit| digit != b'0')
    }

    fn is_ambiguous(&self, notation: Notation) -> bool {
        match self.lone_mark_before_three_digits {
            Some('.') => notation == Notation::Unsure,
            Some(_) => true,
            None => false,
        }
    }

    fn to_json(&self) -> Json {
        let sign = if self.negative { "-" } else { "" };
        let whole = match self.whole.trim_start_matches('0') {
            "" => "0",
            digits => digits,
        };
        let point = if self.fraction.is_empty() { "" } else { "." };
        Json::Number(format!("{sign}{whole}{point}{}", self.fraction))
    }
}

/// Whether `text` begins with a minus, and the rest of it.
fn without_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix(['-', '−']) {
        Some(rest) => (true, rest.trim_start()),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

fn without_currency<'a>(text: &'a str, money: &Money) -> Option<&'a str> {
    for unit in money.names() {
        if let Some(rest) = text.strip_prefix(&unit).or(text.strip_suffix(&unit)) {
            return Some(rest.trim());
        }
    }
    None
}

/// The digits before and after the decimal mark: the last point or comma, if it is the only one of its kind.
fn split(text: &str) -> Option<(String, &str)> {
    let mark = text.rfind(['.', ',']).filter(|at| text.matches(&text[*at..=*at]).count() == 1);
    let (whole, fraction) = mark.map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    let groups: Vec<&str> = whole.split(|c| GAPS.contains(&c) || c == '.' || c == ',').collect();
    let well_grouped = match groups.as_slice() {
        [only] => is_digits(only) || (only.is_empty() && mark.is_some()),
        [first, middle @ .., last] => {
            let one_kind = !(whole.contains('.') && whole.contains(','));
            let are_groups_of = |size| (1..=size).contains(&first.len()) && middle.iter().all(|it| it.len() == size);
            // In India, all groups but the last have two digits: 12,34,567.
            let is_indian = whole.contains(',') && are_groups_of(2);
            one_kind && groups.iter().all(|it| is_digits(it)) && last.len() == 3 && (are_groups_of(3) || is_indian)
        }
        [] => false,
    };
    let whole = if whole.is_empty() { "0".into() } else { groups.concat() };
    (well_grouped && (mark.is_none() || is_digits(fraction))).then_some((whole, fraction))
}
