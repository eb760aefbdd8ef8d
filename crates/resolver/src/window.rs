//! Weekly upgrade windows, and durations as people write them.
//!
//! The spellings are exactly those that the CRD's patterns admit, so what passes `plangate check`
//! can be applied.

use jiff::{
    SignedDuration, Timestamp, ToSpan,
    civil::{Date, Time, Weekday},
    tz::TimeZone,
};

const DAY_SECONDS: i64 = 24 * 60 * 60;
const UNITS: [(char, i64); 5] = [
    ('w', 7 * DAY_SECONDS),
    ('d', DAY_SECONDS),
    ('h', 60 * 60),
    ('m', 60),
    ('s', 1),
];
const LONGEST_DURATION_DAYS: i64 = 365;
const LONGEST_WINDOW_DAYS: i64 = 7;
const DAYS: [(&str, Weekday); 7] = [
    ("mon monday", Weekday::Monday),
    ("tue tues tuesday", Weekday::Tuesday),
    ("wed wednesday", Weekday::Wednesday),
    ("thu thur thurs thursday", Weekday::Thursday),
    ("fri friday", Weekday::Friday),
    ("sat saturday", Weekday::Saturday),
    ("sun sunday", Weekday::Sunday),
];

/// A stretch of time that opens at the same time of day on some days of each week.
///
/// The duration is elapsed time, whatever the clocks do meanwhile. A start that a clock change
/// skips is moved on by the length of the gap (02:30 becomes 03:30); one that it repeats opens the
/// first time only.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// Empty for every day.
    days: Vec<Weekday>,
    start: Time,
    duration: SignedDuration,
    zone: TimeZone,
}

/// What is wrong with one field of a window.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct WindowError {
    /// The field's name in the API: `days`, `start`, `duration` or `timeZone`.
    pub field: &'static str,
    pub problem: String,
}

impl Window {
    /// Reads a window. No days means every day, and no zone means UTC.
    pub fn new(
        days: &[String],
        start: &str,
        duration: &str,
        time_zone: Option<&str>,
    ) -> Result<Self, WindowError> {
        let in_field = |field| move |problem| WindowError { field, problem };
        Ok(Self {
            days: days
                .iter()
                .map(|day| parse_day(day))
                .collect::<Result<_, _>>()
                .map_err(in_field("days"))?,
            start: parse_start(start).map_err(in_field("start"))?,
            duration: parse_length(duration).map_err(in_field("duration"))?,
            zone: time_zone
                .map_or(Ok(TimeZone::UTC), parse_zone)
                .map_err(in_field("timeZone"))?,
        })
    }

    fn opening_on(&self, date: Date) -> Option<Timestamp> {
        let opens = self.days.is_empty() || self.days.contains(&date.weekday());
        opens.then(|| self.zone.to_timestamp(date.to_datetime(self.start)).ok())?
    }

    /// The first opening that has not closed by `now`.
    fn current_or_next(&self, now: Timestamp) -> Timestamp {
        let earliest = self
            .zone
            .to_datetime(now)
            .date()
            .saturating_sub((LONGEST_WINDOW_DAYS + 1).days());
        let mut openings = earliest
            .series(1.day())
            .filter_map(|date| self.opening_on(date));
        openings
            .find(|opening| now.duration_since(*opening) < self.duration)
            .unwrap_or(Timestamp::MAX)
    }
}

/// When the wait for a window ends: `None` if one is open at `now`, or if there are none to wait
/// for.
pub fn next_opening(windows: &[Window], now: Timestamp) -> Option<Timestamp> {
    windows
        .iter()
        .map(|window| window.current_or_next(now))
        .min()
        .filter(|opening| *opening > now)
}

/// Reads weeks, days, hours, minutes and seconds, such as `72h`, `1h30m` or `3d`, up to 365 days.
/// A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    let unreadable = || {
        format!(
            "{} is not a duration; write numbers of w, d, h, m or s, as in 72h or 1h30m",
            quoted(text)
        )
    };
    if text.is_empty() {
        return Err(unreadable());
    }
    let mut seconds = 0.0;
    for term in text.split_inclusive(char::is_alphabetic) {
        let (digits, unit) = UNITS
            .iter()
            .find_map(|(letter, unit)| Some((term.strip_suffix(*letter)?, *unit)))
            .filter(|(digits, _)| digits.splitn(2, '.').all(is_number))
            .ok_or_else(unreadable)?;
        seconds += digits.parse::<f64>().map_err(|_| unreadable())? * unit as f64;
    }
    if seconds > (LONGEST_DURATION_DAYS * DAY_SECONDS) as f64 {
        return Err(format!(
            "{} is longer than {LONGEST_DURATION_DAYS} days",
            quoted(text)
        ));
    }
    Ok(SignedDuration::from_secs(seconds.round() as i64))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The user's text for a message: escaped, and cut to a length that status can hold.
fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(64).collect::<String>())
}

fn parse_day(text: &str) -> Result<Weekday, String> {
    let day = DAYS
        .iter()
        .find(|(names, _)| names.split(' ').any(|name| name.eq_ignore_ascii_case(text)));
    day.map(|(_, day)| *day).ok_or_else(|| {
        format!(
            "{} is not a day; list each one by itself, as in [Sat, Sunday]",
            quoted(text)
        )
    })
}

fn parse_start(text: &str) -> Result<Time, String> {
    text.split_once(':')
        .filter(|(hour, minute)| {
            is_number(hour) && hour.len() <= 2 && is_number(minute) && minute.len() == 2
        })
        .and_then(|(hour, minute)| Time::new(hour.parse().ok()?, minute.parse().ok()?, 0, 0).ok())
        .ok_or_else(|| {
            format!(
                "{} is not a time of day from \"00:00\" to \"23:59\"",
                quoted(text)
            )
        })
}

fn parse_length(text: &str) -> Result<SignedDuration, String> {
    match parse_duration(text)? {
        length if length.is_zero() => Err("a window of no length never opens".to_owned()),
        length if length.as_secs() > LONGEST_WINDOW_DAYS * DAY_SECONDS => Err(format!(
            "{} is longer than the week after which the window opens again",
            quoted(text)
        )),
        length => Ok(length),
    }
}

fn parse_zone(name: &str) -> Result<TimeZone, String> {
    let zone = TimeZone::get(name.trim())
        .ok()
        .filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| {
        format!(
            "{} is not an IANA time zone such as Europe/Berlin or UTC",
            quoted(name)
        )
    })
}
