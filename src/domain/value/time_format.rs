//! Times as systems and agents write them: each with a unit, a zone and a plausible range.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::json::Json;
use super::time::{Span, Time};

const YEAR: i64 = 24 * 365;

crate::domain::words! {
    pub enum TimeUnit { Seconds, Millis, Text }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    pub unit: TimeUnit,
    /// For text that names none.
    #[serde(with = "jiff::fmt::serde::tz::optional")]
    pub zone: Option<TimeZone>,
    /// How far it may lie from now.
    pub past: Span,
    pub future: Span,
}

impl Timing {
    /// Wide enough for most things, and narrow enough to tell seconds from milliseconds.
    pub fn usual(unit: TimeUnit) -> Timing {
        Timing { unit, zone: None, past: Span::hours(30 * YEAR), future: Span::hours(10 * YEAR) }
    }

    /// The error says what `value` would have to be. Text with an offset means one thing, whatever the unit.
    pub fn read(&self, value: &Json, now: Option<Time>) -> Result<Time, String> {
        let time = self.parse(value)?;
        let Some(now) = now.filter(|now| !self.is_plausible(time, *now)) else { return Ok(time) };
        let (other, name) = match self.unit {
            TimeUnit::Seconds => (TimeUnit::Millis, "milliseconds"),
            _ => (TimeUnit::Seconds, "seconds"),
        };
        let fits_other = Timing::usual(other).parse(value).is_ok_and(|time| self.is_plausible(time, now));
        Err(match (time < now, self.past, self.future) {
            _ if fits_other => format!("a time in {}, and it looks like {name}", self.unit_in_words()),
            (true, Span::ZERO, _) => "a time in the future".into(),
            (false, _, Span::ZERO) => "a time in the past".into(),
            (true, past, _) => format!("a time at most {} ago", past.brief()),
            (false, _, future) => format!("a time at most {} ahead", future.brief()),
        })
    }

    fn is_plausible(&self, time: Time, now: Time) -> bool {
        (now - self.past..=now + self.future).contains(&time)
    }

    fn unit_in_words(&self) -> &'static str {
        if self.unit == TimeUnit::Seconds { "seconds" } else { "milliseconds" }
    }

    fn parse(&self, value: &Json) -> Result<Time, String> {
        let text = value.plain();
        if let Ok(time) = text.parse() {
            return Ok(time);
        }
        if self.unit != TimeUnit::Text {
            let scale = Decimal::from(if self.unit == TimeUnit::Seconds { 1_000 } else { 1 });
            let millis = Json::Number(text).as_decimal().and_then(|number| number.checked_mul(scale)?.to_i64());
            return millis.map(Time::from_millis).ok_or_else(|| format!("a time in {}", self.unit_in_words()));
        }
        let millis = match (text.parse::<jiff::Timestamp>(), text.parse::<DateTime>(), &self.zone) {
            (Ok(exact), ..) => exact.as_millisecond(),
            // A date alone is a whole day, and a zone in brackets would be passed over.
            (_, Ok(wall), Some(zone)) if text.contains(':') && !text.contains('[') => on_the_wall(wall, zone)?,
            _ if self.zone.is_some() => return Err("a date and a time, such as 2026-03-01T14:30".into()),
            _ => return Err("a time with its offset, such as 2026-03-01T14:30:00+01:00".into()),
        };
        Ok(Time::from_millis(millis))
    }
}

/// In milliseconds. The error says what `wall` would have to be.
pub fn on_the_wall(wall: DateTime, zone: &TimeZone) -> Result<i64, String> {
    use jiff::tz::AmbiguousOffset::*;
    let found = zone.to_ambiguous_timestamp(wall);
    let name = zone.iana_name().unwrap_or("its zone");
    match found.offset() {
        Fold { before, after } => {
            Err(format!("a time with its offset, {before} or {after}: that hour occurs twice in {name}"))
        }
        Gap { .. } => Err(format!("a time that exists: the clocks skip that hour in {name}")),
        Unambiguous { .. } => found.unambiguous().map(|time| time.as_millisecond()).map_err(|_| "a time".into()),
    }
}

pub fn zone(name: &str) -> Result<TimeZone, String> {
    let unknown = || format!("`{}` is not a time zone, such as Europe/Paris or UTC", super::text::clip(name, 60));
    TimeZone::get(name).map_err(|_| unknown())
}
