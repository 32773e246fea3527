//! What a cell's format adds to its value. A `25` that is shown as `€25.00` is not 25 cents, and a `7` that is shown
//! as `007` is another id.

use jiff::civil::{DateTime, Time};
use rust_decimal::Decimal;

use crate::agent::table::grid::{Cell, Doubt};
use crate::domain::value::time_input::own_zone;

/// More zeros than this are not padding.
const MOST_DIGITS: usize = 30;
/// A difference of binary fractions, such as 100 - 99.9, is off by far less than this, and has nearly all its digits set.
const NOISE: Decimal = Decimal::from_parts(1, 0, 0, false, 9);
const NOISY_FROM: i128 = 10_i128.pow(12);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    /// The digits that are always shown before the decimal mark, and after it.
    pub least_digits: usize,
    pub decimals: usize,
    /// A currency, `%` or any other text.
    pub affix: String,
    pub is_percent: bool,
    pub is_in_thousands: bool,
    pub has_clock: bool,
    /// As it is written after a time.
    pub zone: Option<String>,
}

pub fn zone_at_end(shown: &str) -> Option<String> {
    let shown = shown.trim();
    Some(shown.strip_prefix(own_zone(shown)?.0)?.trim().to_owned())
}

impl Look {
    /// From the text that an OpenDocument file keeps beside a `value`.
    pub fn of_shown(shown: &str, value: f64) -> Look {
        let digits = shown.trim_matches(|c: char| !c.is_ascii_digit()).replace(char::is_whitespace, "");
        let (before_mark, after_mark) = digits.rsplit_once(['.', ',']).unwrap_or((&digits, ""));
        // Three digits after a mark may be thousands, which the size of the value tells.
        let whole_digits = format!("{:.0}", value.abs().trunc()).len();
        let is_fraction = after_mark.len() != 3 || before_mark.matches(char::is_numeric).count() == whole_digits;
        let is_part_of_number =
            |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'’()\u{200e}\u{200f}".contains(c);
        let affix = shown.replace("E+", "").replace("E-", "").replace(is_part_of_number, "");
        let is_scientific = digits.contains('E');
        let has_inner_dash = digits.contains('-') && !is_scientific;
        Look {
            least_digits: if digits.starts_with('0') {
                digits.chars().take_while(char::is_ascii_digit).count()
            } else {
                0
            },
            decimals: if is_fraction && !is_scientific { after_mark.len() } else { 0 },
            affix: if has_inner_dash { affix } else { affix.replace(['-', '−'], "") },
            has_clock: shown.contains(':'),
            zone: zone_at_end(shown),
            ..Look::default()
        }
    }

    /// A format never takes digits away here. An amount that is only shown rounded is refused as too precise.
    pub fn number(&self, value: f64) -> Cell {
        if self.is_in_thousands {
            return Cell::Unclear(Doubt::ShownInThousands);
        }
        let value = if self.is_percent { value * 100.0 } else { value };
        // Spreadsheets show 15 digits.
        let Ok(exact) = Decimal::from_scientific(&format!("{value:.14e}")).or_else(|_| Decimal::try_from(value)) else {
            return Cell::Text(format!("{value:E}"));
        };
        let plain = without_noise(exact.normalize().abs()).to_string();
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let fraction = format!("{fraction:0<0$}", self.decimals.min(MOST_DIGITS));
        let sign = if value < 0.0 { "-" } else { "" };
        let point = if fraction.is_empty() { "" } else { "." };
        let digits = format!("{sign}{whole:0>0$}{point}{fraction}", self.least_digits.min(MOST_DIGITS));
        Cell::Number { digits, affix: self.affix.clone() }
    }

    /// A date alone is a whole day, and not its midnight.
    pub fn time(&self, time: DateTime) -> String {
        match &self.zone {
            _ if !self.has_clock && time.time() == Time::midnight() => time.date().to_string(),
            Some(zone) => format!("{time} {zone}"),
            None => time.to_string(),
        }
    }
}

fn without_noise(size: Decimal) -> Decimal {
    let rounded = size.round_dp(4).normalize();
    if size.mantissa() >= NOISY_FROM && (size - rounded).abs() < NOISE { rounded } else { size }
}
