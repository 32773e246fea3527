//! Reads a time as people type it.

use jiff::civil::{Date, DateTime, Time as Clock};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::error::{Kind, Result};
use super::text::clip;
use super::time::{Span, Time};

/// Which end of a whole day is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Start,
    Finish,
}

/// `2h`, `yesterday`, `14:30`, `2026-03-01` or `2026-03-01 14:30`. It is in `zone` unless it names its own.
pub fn parse(typed: &str, end: End, zone: &TimeZone, now: Time) -> Result<Time> {
    let text = typed.trim();
    let ago = text.strip_suffix("ago").unwrap_or(text).trim_start_matches('-').parse::<Span>().ok();
    let weeks = text.strip_suffix('w').and_then(|weeks| weeks.parse::<u16>().ok());
    let ago = ago.filter(|_| !text.contains(':')).or(weeks.map(|weeks| Span::hours(i64::from(weeks) * 24 * 7)));
    let exact = text.parse::<ZonedDateTime>().map(|time| time.timestamp()).or_else(|_| text.parse::<Timestamp>());
    match (ago, exact) {
        _ if text.eq_ignore_ascii_case("now") => Ok(now),
        (Some(ago), _) => Ok(Time::from_millis(now.millis() - ago.millis())),
        (_, Ok(exact)) if text.contains(':') => Ok(Time::from_millis(exact.as_millisecond())),
        _ => on_the_wall(text, end, zone, now).ok_or_else(|| {
            Kind::Invalid.because(format!("`{}` is not a time", clip(text, 60))).hint(
                "Write 2026-03-01, \"2026-03-01 14:30\", 14:30, yesterday or 2h, \
                 with a zone such as UTC, +02:00 or Europe/Paris if it is not your own.",
            )
        }),
    }
}

fn on_the_wall(text: &str, end: End, zone: &TimeZone, now: Time) -> Option<Time> {
    let named = |(rest, name): (&str, &str)| {
        let name = if ["z", "utc", "gmt"].contains(&name.to_lowercase().as_str()) { "UTC" } else { name };
        Some((rest.trim().to_owned(), DateTimeParser::new().parse_time_zone(name).ok()?))
    };
    let (text, zone) = text.rsplit_once(' ').and_then(named).unwrap_or_else(|| (text.to_owned(), zone.clone()));
    let today = zone.to_datetime(Timestamp::from_millisecond(now.millis()).ok()?).date();
    let date = |text: &str| match text.to_lowercase().as_str() {
        "today" => Some(today),
        "yesterday" => today.yesterday().ok(),
        // The year must come first: 01/02/2026 is another day in each country.
        text if text.find(['-', '/']) == Some(4) => Date::strptime("%Y-%m-%d", text.replace('/', "-")).ok(),
        _ => None,
    };
    let clock = |text: &str| ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|form| Clock::strptime(form, text).ok());
    let instant = |time: DateTime| zone.to_timestamp(time).ok().map(|time| time.as_millisecond());
    let millis = match (date(&text), clock(&text)) {
        (Some(day), _) if end == End::Finish => instant(day.tomorrow().ok()?.into())? - 1,
        (Some(day), _) => instant(day.into())?,
        (_, Some(clock)) => instant(today.to_datetime(clock))?,
        _ => {
            let (day, time) = text.rsplit_once([' ', 'T'])?;
            instant(date(day.trim())?.to_datetime(clock(time)?))?
        }
    };
    Some(Time::from_millis(millis))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        let (zone, now) = (TimeZone::fixed(jiff::tz::offset(1)), "2026-03-10T12:00:00Z".parse().unwrap());
        let read = |text, end| parse(text, end, &zone, now).map(|time| time.to_string().replace(":00.000Z", ""));
        for (text, utc) in [
            ("2h", "2026-03-10T10:00"),
            ("90 minutes ago", "2026-03-10T10:30"),
            ("1w", "2026-03-03T12:00"),
            ("2026-03-01", "2026-02-28T23:00"),
            ("2026/3/1", "2026-02-28T23:00"),
            ("2026-03-01 UTC", "2026-03-01T00:00"),
            ("2026-03-01 14:30", "2026-03-01T13:30"),
            ("2026-03-01T14:30:00Z", "2026-03-01T14:30"),
            ("2026-03-01 14:30-05:00", "2026-03-01T19:30"),
            ("2026-03-01 14:30 -05:00", "2026-03-01T19:30"),
            ("9:15", "2026-03-10T08:15"),
            ("09:15:00", "2026-03-10T08:15"),
            ("Yesterday 9:15", "2026-03-09T08:15"),
        ] {
            assert_eq!(read(text, End::Start), Ok(utc.into()), "{text}");
        }
        assert_eq!(read("2026-03-01", End::Finish), Ok("2026-03-01T22:59:59.999Z".into()));
        for text in ["", "01/02/2026", "2026-02-30", "7", "2026-03-01 25:00", "2026-03-01 14:30 Mars/Olympus"] {
            assert!(read(text, End::Start).is_err(), "{text}");
        }
    }
}
