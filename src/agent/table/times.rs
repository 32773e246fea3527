//! Reads dates and times as spreadsheets write them, in the one order of day and month that fits a whole column.

use jiff::civil::{Date, Time as Clock};
use jiff::tz::TimeZone;
use strum::VariantArray;

use super::grid::Grid;
use super::header::Column;
use super::heading;
use super::options::DateOrder;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::number::is_digits;
use crate::domain::value::text::{clip, list};
use crate::domain::value::time::Time;
use crate::domain::value::time_format::on_the_wall;
use crate::domain::value::time_input::own_zone;

const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"];
const DATES_WITH_NAMES: [&str; 4] = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];

/// How the cells of a column of times are read.
pub struct TimeStyle {
    order: Option<DateOrder>,
    /// The heading's, for cells that name none.
    zone: Option<TimeZone>,
    /// Whether the order was a choice, which the approver should know of.
    is_chosen: bool,
}

/// A cell, taken apart.
struct Written {
    date: String,
    clock: Clock,
    zone: Option<TimeZone>,
}

impl TimeStyle {
    pub fn of(column: &Column, grid: &Grid, asked: Option<DateOrder>) -> Result<TimeStyle> {
        let cells =
            grid.filled(column.at).filter_map(|(record, cell)| Some((record.number, Written::of(&cell.text())?)));
        // A date that fits no order is refused by itself, and one that is the same in all says nothing.
        let cells = Vec::from_iter(cells.filter(|(_, cell)| cell.depends_on_order()));
        let zone = heading::zone(column.heading);
        if asked.is_some() || cells.is_empty() {
            return Ok(TimeStyle { order: asked, zone, is_chosen: !cells.is_empty() });
        }
        let fits = |order: &DateOrder| cells.iter().all(|(_, cell)| cell.day(Some(*order)).is_some());
        let fitting = Vec::from_iter(DateOrder::VARIANTS.iter().copied().filter(fits));
        let Some(first) = fitting.first().copied() else {
            let hint = "Write all its dates in one way, best as 2026-03-01.";
            return Err(Kind::Invalid.because("no one order of day and month fits all its dates").hint(hint));
        };
        let differs = |cell: &Written| fitting.iter().any(|order| cell.day(Some(*order)) != cell.day(Some(first)));
        let Some((row, cell)) = cells.iter().find(|(_, cell)| differs(cell)) else {
            return Ok(TimeStyle { order: Some(first), zone, is_chosen: true });
        };
        let reading = |order: &DateOrder| {
            Some(format!("--date-order {order} for {}", cell.day(Some(*order))?.strftime("%-d %B %Y")))
        };
        Err(Kind::Invalid
            .because(format!("its dates are ambiguous, such as `{}` in row {row}", clip(&cell.date, 40)))
            .hint(format!("Pass {}.", Vec::from_iter(fitting.iter().filter_map(reading)).join(", or "))))
    }

    /// For the approver: `day, month and year`.
    pub fn order_in_words(&self) -> Option<String> {
        let parts = match self.order.filter(|_| self.is_chosen)? {
            DateOrder::Dmy => ["day", "month", "year"],
            DateOrder::Mdy => ["month", "day", "year"],
            DateOrder::Ymd => ["year", "month", "day"],
        };
        Some(list(parts))
    }

    /// `text` in ISO 8601. What is not understood stays as it is, for the parameter to take or refuse.
    pub fn read(&self, text: &str) -> Result<String> {
        let Some(written) = Written::of(text) else { return Ok(text.to_owned()) };
        let Some(day) = written.day(self.order) else { return Ok(text.to_owned()) };
        let wall = day.to_datetime(written.clock);
        let Some(zone) = written.zone.as_ref().or(self.zone.as_ref()) else { return Ok(wall.to_string()) };
        let millis = on_the_wall(wall, zone).map_err(|wanted| Kind::Invalid.because(format!("it must be {wanted}")))?;
        Ok(Time::from_millis(millis).to_string())
    }
}

impl Written {
    fn of(text: &str) -> Option<Written> {
        // Some systems put a narrow space before `PM`.
        let text = text.replace(char::is_whitespace, " ");
        let (text, zone) = own_zone(&text).map_or((text.as_str(), None), |(rest, zone)| (rest, Some(zone)));
        let before_clock = text[..text.find(':')?].rfind([' ', 'T'])?;
        let clock = text[before_clock + 1..].replace(' ', "");
        let clock = CLOCKS.iter().find_map(|form| Clock::strptime(form, &clock).ok())?;
        Some(Written { date: text[..before_clock].trim_end_matches([' ', ',']).to_owned(), clock, zone })
    }

    fn depends_on_order(&self) -> bool {
        self.day(None).is_none() && DateOrder::VARIANTS.iter().any(|order| self.day(Some(*order)).is_some())
    }

    /// With no `order`, only a date that can be read in just one way.
    fn day(&self, order: Option<DateOrder>) -> Option<Date> {
        let parts = Vec::from_iter(self.date.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()));
        let [first, second, third] = parts[..] else { return None };
        if !parts.iter().all(|part| is_digits(part)) {
            let spaced = parts.join(" ");
            return DATES_WITH_NAMES
                .iter()
                .find_map(|form| Date::strptime(form, &spaced).ok())
                .filter(|_| third.len() == 4);
        }
        // No spreadsheet puts the month first between points.
        let by_shape = (third.len() == 4 && self.date.contains('.')).then_some(DateOrder::Dmy);
        let order = if first.len() == 4 { DateOrder::Ymd } else { order.or(by_shape)? };
        let (year, month, day) = match order {
            DateOrder::Dmy => (third, second, first),
            DateOrder::Mdy => (third, first, second),
            DateOrder::Ymd => (first, second, third),
        };
        let year = match year.len() {
            2 => 2000 + year.parse::<i16>().ok()?,
            4 => year.parse().ok()?,
            _ => return None,
        };
        Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
    }
}
