use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use plangate_resolver::window::{Window, WindowError, next_opening, parse_duration};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const DAY_MINUTES: usize = 24 * 60;

fn window(
    days: &str,
    start: &str,
    duration: &str,
    zone: Option<&str>,
) -> Result<Window, WindowError> {
    Window::new(
        &days
            .split_whitespace()
            .map(str::to_owned)
            .collect::<Vec<_>>(),
        start,
        duration,
        zone,
    )
}

fn at(minute: &str) -> Timestamp {
    format!("{minute}:00Z").parse().unwrap()
}

#[test]
fn a_closed_window_says_when_it_opens() {
    let berlin = Some("Europe/Berlin");
    for (why, days, start, duration, zone, now, opening) in [
        (
            "before",
            "Sat",
            "22:00",
            "4h",
            None,
            "2026-01-03T21:59",
            Some("2026-01-03T22:00"),
        ),
        (
            "at the start",
            "Sat",
            "22:00",
            "4h",
            None,
            "2026-01-03T22:00",
            None,
        ),
        (
            "past midnight",
            "Sat",
            "22:00",
            "4h",
            None,
            "2026-01-04T01:59",
            None,
        ),
        (
            "at the end",
            "Sat",
            "22:00",
            "4h",
            None,
            "2026-01-04T02:00",
            Some("2026-01-10T22:00"),
        ),
        (
            "every day",
            "",
            "3:00",
            "1h",
            None,
            "2026-01-04T04:00",
            Some("2026-01-05T03:00"),
        ),
        (
            "any spelling",
            "SATURDAY tues",
            "22:00",
            "1h",
            berlin,
            "2026-01-04T00:00",
            Some("2026-01-06T21:00"),
        ),
        (
            "the zone's day",
            "Mon",
            "08:00",
            "1h",
            Some("Asia/Tokyo"),
            "2026-01-04T00:00",
            Some("2026-01-04T23:00"),
        ),
        (
            "a skipped start",
            "Sun",
            "02:30",
            "1h",
            berlin,
            "2026-03-29T00:00",
            Some("2026-03-29T01:30"),
        ),
        (
            "a repeated start",
            "Sun",
            "02:30",
            "30m",
            berlin,
            "2026-10-25T01:00",
            Some("2026-11-01T01:30"),
        ),
        (
            "a whole week",
            "Mon",
            "00:00",
            "1w",
            None,
            "2026-01-04T23:59",
            None,
        ),
    ] {
        let windows = [window(days, start, duration, zone).unwrap()];
        assert_eq!(next_opening(&windows, at(now)), opening.map(at), "{why}");
    }
}

#[test]
fn one_open_window_is_enough_and_none_means_any_time() {
    let windows = ["Sun", "Sat"].map(|day| window(day, "10:00", "1h", None).unwrap());
    assert_eq!(
        next_opening(&windows, at("2026-01-03T09:00")),
        Some(at("2026-01-03T10:00"))
    );
    assert_eq!(next_opening(&windows, at("2026-01-03T10:30")), None);
    assert_eq!(next_opening(&[], at("2026-01-03T09:00")), None);
}

#[test]
fn a_window_stays_closed_at_the_ends_of_time() {
    let windows = [window("Wed", "10:00", "1m", Some("Pacific/Kiritimati")).unwrap()];
    assert!(next_opening(&windows, Timestamp::MIN).is_some());
    assert!(next_opening(&windows, Timestamp::MAX - MINUTE).is_some());
}

#[test]
fn a_bad_window_names_its_field() {
    for (days, start, duration, zone, field) in [
        ("Mon-Fri", "22:00", "4h", None, "days"),
        ("S", "22:00", "4h", None, "days"),
        ("", "24:00", "4h", None, "start"),
        ("", "10pm", "4h", None, "start"),
        ("", "22:5", "4h", None, "start"),
        ("", "22:00", "0h", None, "duration"),
        ("", "22:00", "8d", None, "duration"),
        ("", "22:00", "4h", Some("Europe/Berlim"), "timeZone"),
        ("", "22:00", "4h", Some("Etc/Unknown"), "timeZone"),
        ("", "22:00", "4h", Some(""), "timeZone"),
    ] {
        assert_eq!(
            window(days, start, duration, zone).unwrap_err().field,
            field,
            "{days} {start} {duration} {zone:?}"
        );
    }
}

#[test]
fn durations_are_read_as_people_write_them() {
    for (text, minutes) in [
        ("72h", 4320),
        ("1.5h", 90),
        ("1h30m", 90),
        ("1h30m0s", 90),
        ("3d", 4320),
        ("1w", 10080),
    ] {
        assert_eq!(
            parse_duration(text),
            Ok(SignedDuration::from_mins(minutes)),
            "{text}"
        );
    }
    assert_eq!(parse_duration("0s"), Ok(SignedDuration::ZERO));
    for text in [
        "", "0", "72", "1h 30m", "-1h", "+1h", "1.h", "h", "1M", "1ms", "3 days", "1h30", "１h",
    ] {
        assert!(
            parse_duration(text)
                .unwrap_err()
                .contains("is not a duration"),
            "{text}"
        );
    }
    for text in ["366d", "9223372036854775807w1s", "99999999999999999999s"] {
        assert!(
            parse_duration(text)
                .unwrap_err()
                .contains("longer than 365 days"),
            "{text}"
        );
    }
}

/// Whether the window is open in each minute from `first` on, found by watching the zone's clock
/// tick.
fn open_minutes(
    zone: &TimeZone,
    first: Timestamp,
    days: &[i8],
    start: (i8, i8),
    length: usize,
) -> Vec<bool> {
    let mut open = vec![false; 30 * DAY_MINUTES];
    let mut unseen = zone.to_datetime(first);
    for minute in 0..open.len() {
        let shown = zone.to_datetime(first + MINUTE * minute as i32);
        // No turn while the clock repeats itself, and one for each minute that it has skipped.
        let mut delay = 0;
        while unseen <= shown {
            let due = if unseen == shown {
                minute
            } else {
                minute + delay
            };
            if (unseen.hour(), unseen.minute()) == start
                && days.contains(&unseen.weekday().to_monday_zero_offset())
            {
                open.iter_mut()
                    .skip(due)
                    .take(length)
                    .for_each(|open| *open = true);
            }
            unseen += MINUTE;
            delay += 1;
        }
    }
    open
}

#[test]
fn the_next_opening_agrees_with_a_minute_by_minute_search_across_clock_changes() {
    let mut random = fastrand::Rng::with_seed(4);
    // Changes at 02:00, at midnight, by half an hour, by two hours, and by a whole day.
    for (name, since) in [
        ("Europe/Berlin", "2026"),
        ("America/New_York", "2026"),
        ("America/Santiago", "2026"),
        ("Australia/Lord_Howe", "2026"),
        ("Antarctica/Troll", "2026"),
        ("Pacific/Apia", "2011"),
    ] {
        let zone = TimeZone::get(name).unwrap();
        let changes: Vec<_> = zone
            .following(at(&format!("{since}-01-01T00:00")))
            .take(3)
            .collect();
        for change in changes.iter().flat_map(|change| [change.timestamp(); 3]) {
            let first = change - MINUTE * 15 * DAY_MINUTES as i32;
            // Most starts are near the change, on its day.
            let near = zone.to_datetime(change - MINUTE) + MINUTE * random.i32(-70..130);
            let mut days = vec![near.weekday().to_monday_zero_offset()];
            days.extend((0..7).filter(|_| random.u8(..4) == 0));
            let longest = [90, 600, 3 * DAY_MINUTES][random.usize(..3)];
            let length = random.usize(1..longest);
            let names = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
            let typed: Vec<_> = days.iter().map(|day| names[*day as usize]).collect();
            let start = near.strftime("%H:%M").to_string();
            let windows =
                [window(&typed.join(" "), &start, &format!("{length}m"), Some(name)).unwrap()];

            let open = open_minutes(&zone, first, &days, (near.hour(), near.minute()), length);
            let mut opening = None;
            for minute in (8 * DAY_MINUTES..open.len()).rev() {
                let now = first + MINUTE * minute as i32;
                opening = if open[minute] { Some(now) } else { opening };
                if minute.abs_diff(15 * DAY_MINUTES) < 300
                    || (minute < 20 * DAY_MINUTES && minute % 97 == 0)
                {
                    let expected = opening.filter(|_| !open[minute]);
                    assert_eq!(
                        next_opening(&windows, now),
                        expected,
                        "{windows:?} at {now}"
                    );
                }
            }
        }
    }
}
