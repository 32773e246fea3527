//! What a cell's format adds to its value. A `25` that is shown as `€25.00` is not 25 cents, and a `7` that is shown
//! as `007` is another id.

use jiff::civil::{DateTime, Time};
use rust_decimal::Decimal;

use crate::agent::table::grid::Cell;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    /// The digits that are always shown before the decimal mark, and after it.
    least_digits: usize,
    decimals: usize,
    /// A currency, `%` or any other text.
    affix: String,
    has_clock: bool,
}

impl Look {
    /// From one of Excel's format codes, such as `#,##0.00\ [$€-407]`. Only its part for positive numbers counts.
    pub fn of_code(code: &str) -> Look {
        let code = code.replace("General", "").replace("GENERAL", "").replace("E+00", "");
        let mut look = Look { has_clock: code.contains(':'), ..Look::default() };
        let mut is_in_fraction = false;
        let mut chars = code.chars();
        while let Some(c) = chars.next() {
            match c {
                ';' => break,
                '0' if is_in_fraction => look.decimals += 1,
                '0' => look.least_digits += 1,
                '.' => is_in_fraction = true,
                '#' | '?' | ',' | '@' => {}
                // These leave room for the next character, or fill the cell with it.
                '_' | '*' => drop(chars.next()),
                '\\' => look.affix.extend(chars.next()),
                '"' => look.affix.extend(chars.by_ref().take_while(|c| *c != '"')),
                '[' => {
                    let inner = String::from_iter(chars.by_ref().take_while(|c| *c != ']'));
                    look.affix.extend(inner.strip_prefix('$').and_then(|currency| currency.split('-').next()));
                }
                _ => look.affix.push(c),
            }
        }
        // Escaped commas make the Indian groups.
        look.affix = look.affix.trim_matches(|c: char| c.is_whitespace() || c == ',').to_owned();
        look
    }

    /// From the text that an OpenDocument file keeps beside a value.
    pub fn of_shown(shown: &str) -> Look {
        let digits = shown.trim_matches(|c: char| !c.is_ascii_digit());
        let after_mark = digits.rsplit_once(['.', ',']).map_or(0, |(_, after)| after.len());
        let is_part_of_number = |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'’()".contains(c);
        let affix = shown.replace("E+", "").replace("E-", "").replace(is_part_of_number, "");
        let has_inner_dash = digits.contains('-') && !digits.contains('E');
        Look {
            least_digits: if digits.starts_with('0') {
                digits.chars().take_while(char::is_ascii_digit).count()
            } else {
                0
            },
            // Three digits after a mark may be thousands.
            decimals: if after_mark < 3 { after_mark } else { 0 },
            affix: if has_inner_dash { affix } else { affix.replace(['-', '−'], "") },
            has_clock: shown.contains(':'),
        }
    }

    /// A format never takes digits away here. An amount that is only shown rounded is refused as too precise.
    pub fn number(&self, value: f64) -> Cell {
        let value = if self.affix == "%" { value * 100.0 } else { value };
        // Spreadsheets show 15 digits. The ones after them are the noise of binary fractions.
        let Ok(exact) = Decimal::from_scientific(&format!("{value:.14e}")).or_else(|_| Decimal::try_from(value)) else {
            return Cell::Text(format!("{value:E}"));
        };
        let plain = exact.normalize().abs().to_string();
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let fraction = format!("{fraction:0<0$}", self.decimals);
        let sign = if value < 0.0 { "-" } else { "" };
        let point = if fraction.is_empty() { "" } else { "." };
        let digits = format!("{sign}{whole:0>0$}{point}{fraction}", self.least_digits);
        Cell::Number { digits, affix: self.affix.clone() }
    }

    /// A date alone is a whole day, and not its midnight.
    pub fn time(&self, time: DateTime) -> String {
        if self.has_clock || time.time() != Time::midnight() { time.to_string() } else { time.date().to_string() }
    }
}
