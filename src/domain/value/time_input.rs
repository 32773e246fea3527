//! Reads a time as people type it.

use jiff::civil::{Date, DateTime, Time as Clock};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

use super::error::{Kind, Result};
use super::text::clip;
use super::time::{Span, Time};

const MORNING: &str = "09:00";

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

/// A time to come: `2h`, `14:00`, `tomorrow`, `tomorrow 14:00` or `2026-03-01`. A day alone means its working morning,
/// and a time of day that has passed means tomorrow's.
pub fn parse_ahead(typed: &str, zone: &TimeZone, now: Time) -> Result<Time> {
    let text = typed.trim().to_lowercase();
    let unfit = |why: &str| {
        Kind::Invalid
            .because(format!("`{}` {why}", clip(typed.trim(), 60)))
            .hint("Write 2h, 14:00, tomorrow, \"tomorrow 14:00\" or \"2026-03-01 14:30\".")
    };
    if let Some(span) = text.trim_start_matches("in ").parse::<Span>().ok().filter(|_| !text.contains(':')) {
        return Ok(now + span);
    }
    let read = |text: &str| on_the_wall(text, End::Start, zone, now);
    let morning = read(&format!("{} {MORNING}", typed.trim()));
    match morning.or_else(|| read(typed.trim())).ok_or_else(|| unfit("is not a time"))? {
        time if time > now => Ok(time),
        _ => read(&format!("tomorrow {}", typed.trim())).ok_or_else(|| unfit("has passed")),
    }
}

/// Takes a zone off the end: `Europe/Paris`, `UTC`, `Z`, `+02:00` or `UTC+2`. POSIX would read the last as minus two.
pub fn own_zone(text: &str) -> Option<(&str, TimeZone)> {
    let (rest, word) = text.rsplit_once(' ').unwrap_or(("", text));
    if let Some(zone) = TimeZone::get(word).ok().filter(|_| word.contains('/')) {
        return Some((rest.trim_end(), zone));
    }
    fn without_utc(text: &str) -> Option<&str> {
        ["UTC", "utc", "GMT", "gmt", "Z", "z"].iter().find_map(|name| text.strip_suffix(name)).map(str::trim_end)
    }
    if let Some(rest) = without_utc(text) {
        return Some((rest, TimeZone::UTC));
    }
    let sign = text.rfind(['+', '-']).filter(|at| text[..*at].contains([':', ' ']))?;
    let before = &text[..sign];
    let digits = text[sign + 1..].replace(':', "");
    let (hours, minutes) = digits.split_at_checked(if digits.len() > 2 { digits.len() - 2 } else { digits.len() })?;
    let number = |digits: &str| digits.parse::<u8>().ok().map(i32::from);
    let minutes = number(hours)? * 60 + if minutes.is_empty() { 0 } else { number(minutes)? };
    let offset = Offset::from_seconds(minutes * if text[sign..].starts_with('-') { -60 } else { 60 }).ok()?;
    Some((without_utc(before).unwrap_or(before.trim_end()), TimeZone::fixed(offset)))
}

fn on_the_wall(text: &str, end: End, zone: &TimeZone, now: Time) -> Option<Time> {
    let (text, zone) = own_zone(text).unwrap_or((text, zone.clone()));
    let today = zone.to_datetime(Timestamp::from_millisecond(now.millis()).ok()?).date();
    let date = |text: &str| match text.to_lowercase().as_str() {
        "today" => Some(today),
        "tomorrow" => today.tomorrow().ok(),
        "yesterday" => today.yesterday().ok(),
        // The year must come first: 01/02/2026 is another day in each country.
        text if text.find(['-', '/']) == Some(4) => Date::strptime("%Y-%m-%d", text.replace('/', "-")).ok(),
        _ => None,
    };
    let clock = |text: &str| ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|form| Clock::strptime(form, text).ok());
    let instant = |time: DateTime| zone.to_timestamp(time).ok().map(|time| time.as_millisecond());
    let millis = match (date(text), clock(text)) {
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
        let zone = TimeZone::fixed(jiff::tz::offset(1));
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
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
            ("10:30 UTC+2", "2026-03-10T08:30"),
            ("10:30+02:00", "2026-03-10T08:30"),
            ("10:30Z", "2026-03-10T10:30"),
            ("2026-03-01 GMT-0530", "2026-03-01T05:30"),
            ("9:15", "2026-03-10T08:15"),
            ("09:15:00", "2026-03-10T08:15"),
            ("Yesterday 9:15", "2026-03-09T08:15"),
        ] {
            assert_eq!(read(text, End::Start), Ok(utc.into()), "{text}");
        }
        assert_eq!(read("2026-03-01", End::Finish), Ok("2026-03-01T22:59:59.999Z".into()));
        for text in
            ["", "01/02/2026", "2026-02-30", "7", "10:30 FOO5", "2026-03-01 25:00", "2026-03-01 14:30 Mars/Olympus"]
        {
            assert!(read(text, End::Start).is_err(), "{text}");
        }
    }
}
