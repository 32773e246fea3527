//! UTC instants and spans, in milliseconds.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    pub const NEVER: Time = Time(i64::MAX);

    pub const fn from_millis(millis: i64) -> Self {
        Time(millis)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    /// The wall-clock time in `zone`, with the date unless it is today's.
    pub fn local(self, zone: &TimeZone, now: Time) -> String {
        let today = self.written(zone, "%F") == now.written(zone, "%F");
        self.written(zone, if today { "%T" } else { "%F %T" })
    }

    /// For a sentence: `today at 14:02`, `on 28 Nov at 09:12`, or with the year if it is another.
    pub fn in_short(self, zone: &TimeZone, now: Time) -> String {
        let is_same = |format| self.written(zone, format) == now.written(zone, format);
        let format = if is_same("%F") {
            "today at %R"
        } else if is_same("%Y") {
            "on %-d %b at %R"
        } else {
            "on %-d %b %Y at %R"
        };
        self.written(zone, format)
    }

    /// For a column: `today 14:02`, `28 Nov 09:12`, or only the date if it lies in another year.
    pub fn in_a_column(self, zone: &TimeZone, now: Time) -> String {
        let is_same = |format| self.written(zone, format) == now.written(zone, format);
        self.written(
            zone,
            if is_same("%F") {
                " today %R"
            } else if is_same("%Y") {
                "%e %b %R"
            } else {
                "%e %b  %Y"
            },
        )
    }

    /// In `zone`, as `strftime` takes `format`.
    pub fn written(self, zone: &TimeZone, format: &str) -> String {
        jiff::Timestamp::from_millisecond(self.0)
            .unwrap_or_default()
            .to_zoned_datetime(zone.clone())
            .strftime(format)
            .to_string()
    }
}

/// The end of the year 9999. RFC 3339 has no later time, so it stands for [`Time::NEVER`].
const LAST_WRITTEN: i64 = 253_402_300_799_999;

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let utc = DateTime::from_timestamp_millis(self.0.min(LAST_WRITTEN)).unwrap_or_default();
        f.write_str(&utc.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl FromStr for Time {
    type Err = chrono::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let millis =
            DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc2822(text))?.timestamp_millis();
        Ok(if millis >= LAST_WRITTEN { Time::NEVER } else { Time(millis) })
    }
}

crate::domain::stored_as_text!(Time);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(i64);

impl Span {
    pub const ZERO: Span = Span(0);
    pub const FOREVER: Span = Span(i64::MAX);
    const LONGEST: Span = Span::hours(24 * 365 * 100);

    pub const fn from_millis(millis: i64) -> Self {
        Span(millis)
    }

    pub const fn seconds(seconds: i64) -> Self {
        Span(seconds.saturating_mul(1000))
    }

    pub const fn minutes(minutes: i64) -> Self {
        Span::seconds(minutes * 60)
    }

    pub const fn hours(hours: i64) -> Self {
        Span::minutes(hours * 60)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    /// Rounded up, as `Retry-After` wants it.
    pub fn whole_seconds(self) -> u64 {
        self.0.max(0).unsigned_abs().div_ceil(1000)
    }

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0.max(0).unsigned_abs())
    }

    /// One unit, rounded down, as a queue shows an age: `41m`.
    pub fn brief(self) -> String {
        match self.0.max(0) / 1000 {
            s @ ..60 => format!("{s}s"),
            s @ ..3600 => format!("{}m", s / 60),
            s @ ..172_800 => format!("{}h", s / 3600),
            s => format!("{}d", s / 86_400),
        }
    }

    /// As a deadline is shown, where rounding an hour or a day away would mislead: `3h 59m`.
    pub fn in_two_units(self) -> String {
        let rest = match self.0 / 1000 {
            s @ 3600..172_800 => s % 3600 / 60 * 60,
            s @ 172_800.. => s % 86_400 / 3600 * 3600,
            _ => 0,
        };
        if rest > 0 { format!("{} {}", self.brief(), Span::seconds(rest).brief()) } else { self.brief() }
    }
}

/// As running text has it: `212 ms`, `10.0 s`, `15 minutes`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let count = |n: i64, unit| super::text::count(n.unsigned_abs() as usize, unit);
        match self.0.max(0) {
            ms @ ..1000 => write!(f, "{ms} ms"),
            ms @ ..60_000 => write!(f, "{}.{} s", ms / 1000, ms % 1000 / 100),
            ms @ ..3_600_000 => f.write_str(&count(ms / 60_000, "minute")),
            ms => f.write_str(&count(ms / 3_600_000, "hour")),
        }
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let days_as_hours = jiff::SpanRelativeTo::days_are_24_hours();
        let parsed = text.trim().parse::<jiff::Span>().and_then(|span| span.to_duration(days_as_hours));
        match parsed.map(|duration| i64::try_from(duration.as_millis()).map(Span)) {
            Ok(Ok(span)) if (Span::ZERO..=Span::LONGEST).contains(&span) => Ok(span),
            _ => Err(format!(
                "`{}` is not a duration of up to 100 years: write a number and a unit, such as 500ms, 30s, 10m, 24h or 7d",
                super::text::clip(text, 40)
            )),
        }
    }
}

impl Add<Span> for Time {
    type Output = Time;

    fn add(self, span: Span) -> Time {
        Time(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Time;

    fn sub(self, span: Span) -> Time {
        Time(self.0.saturating_sub(span.0))
    }
}

impl Add for Span {
    type Output = Span;

    fn add(self, more: Span) -> Span {
        Span(self.0.saturating_add(more.0))
    }
}

impl Sub for Span {
    type Output = Span;

    fn sub(self, less: Span) -> Span {
        Span(self.0.saturating_sub(less.0))
    }
}

impl Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Time) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_read_as_people_write_them() {
        for (text, millis) in [("500ms", 500), ("1.5s", 1500), ("1h30m", 5_400_000), ("7d", 604_800_000)] {
            assert_eq!(text.parse(), Ok(Span(millis)), "{text}");
        }
        for text in ["", "30", "-1s", "1 month", "soon"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
