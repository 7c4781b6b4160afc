//! Instants in whatever form an export or a service writes them.

use jiff::civil::DateTime;

use crate::names::named_enum;

named_enum! {
    /// How to read `04/03/2026`.
    DateOrder as "date order" { DayFirst = "day-first", MonthFirst = "month-first" }
}

const DAY_MS: f64 = 86_400_000.0;
/// Excel counts days from the end of 1899.
const EXCEL_DAYS_TO_1970: f64 = 25_569.0;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// From 1995 to 2100. Anything else is a placeholder or a mistake.
const PLAUSIBLE_MS: std::ops::Range<i64> = 788_918_400_000..4_102_444_800_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    /// Nothing, or one of the ways in which exports say so.
    Empty,
    /// Milliseconds since 1970 if the day comes first, and if the month does. Neither, if it cannot be read.
    Time([Option<i64>; 2]),
}

pub fn read(cell: &[u8]) -> Cell {
    // Exports made for Excel wrap cells as ="…" or start them with a quote, to keep them as text.
    let is_padding = |letter: char| letter.is_whitespace() || ['"', '\'', '=', '`'].contains(&letter);
    let Ok(text) = str::from_utf8(cell).map(|text| text.trim_matches(is_padding)) else {
        return Cell::Time([None; 2]);
    };
    let nothing = [
        "",
        "null",
        "(null)",
        "\\n",
        "none",
        "nil",
        "nan",
        "nat",
        "n/a",
        "na",
        "-",
        "--",
        "0",
        "未付款",
        "未支付",
    ];
    if nothing.iter().any(|word| word.eq_ignore_ascii_case(text))
        || text.starts_with("00") && text.contains("1900")
        || text.starts_with("0000-00-00")
    {
        return Cell::Empty;
    }
    let times = match text.parse::<f64>() {
        Ok(..=0.0) => return Cell::Empty,
        Ok(_) if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => {
            [number(text).filter(|time| PLAUSIBLE_MS.contains(time)); 2]
        }
        _ => written(text).unwrap_or_default(),
    };
    // A date at the start or end of time stands for never.
    if times.iter().flatten().any(|time| !(2 * DAY_MS as i64..PLAUSIBLE_MS.end).contains(time)) {
        return Cell::Empty;
    }
    Cell::Time(times.map(|time| time.filter(|time| PLAUSIBLE_MS.contains(time))))
}

fn number(text: &str) -> Option<i64> {
    if text.len() == 14 && !text.contains('.') {
        let part = |range: std::ops::Range<usize>| text[range].parse().ok();
        return civil([part(0..4)?, part(4..6)?, part(6..8)?], [part(8..10)?, part(10..12)?, part(12..14)?]);
    }
    let number: f64 = text.parse().ok()?;
    let milliseconds = match number {
        // A whole number this small is more likely an amount than a midnight.
        ..1e5 if !text.contains('.') => return None,
        ..1e5 => (number - EXCEL_DAYS_TO_1970) * DAY_MS,
        ..1e11 => number * 1e3,
        ..1e14 => number,
        ..1e17 => number / 1e3,
        _ => number / 1e6,
    };
    Some(milliseconds.round() as i64)
}

fn civil([year, month, day]: [i16; 3], [hour, minute, second]: [i16; 3]) -> Option<i64> {
    let small = |number: i16| i8::try_from(number).ok();
    let time =
        DateTime::new(year, small(month)?, small(day)?, small(hour)?, small(minute)?, small(second)?, 0)
            .ok()?;
    Some(time.duration_since(EPOCH).as_secs() * 1000)
}

fn take_digits<'a>(text: &mut &'a str) -> &'a str {
    let digits;
    (digits, *text) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    digits
}

/// The number after one or more of these marks.
fn take_after(text: &mut &str, marks: &[char]) -> Option<i16> {
    *text = text.strip_prefix(marks)?.trim_start_matches(marks);
    take_digits(text).parse().ok()
}

fn written(mut text: &str) -> Option<[Option<i64>; 2]> {
    const DATE_MARKS: &[char] = &['-', '/', '.', '年', '月'];
    let first = take_digits(&mut text);
    let dotted = text.starts_with('.');
    let (second, third) = (take_after(&mut text, DATE_MARKS)?, take_after(&mut text, DATE_MARKS)?);
    let (mut hour, minute) = (take_after(&mut text, &[' ', 'T', ',', '日'])?, take_after(&mut text, &[':'])?);
    let seconds = if text.starts_with(':') { take_after(&mut text, &[':'])? } else { 0 };
    let mut shift_ms = 0;
    if let Some(rest) = text.strip_prefix(['.', ',']) {
        text = rest;
        shift_ms = take_digits(&mut text)
            .bytes()
            .zip([100, 10, 1])
            .map(|(digit, worth)| i64::from(digit - b'0') * worth)
            .sum();
    }
    text = text.trim_start();
    if let Some(half) = ["am", "pm"]
        .iter()
        .position(|half| text.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(half)))
    {
        (hour, text) = (hour % 12 + 12 * half as i16, text[2..].trim_start());
    }
    text = ["Z", "UTC", "GMT"].iter().find_map(|zone| text.strip_prefix(zone)).unwrap_or(text);
    if let Some(rest) = text.strip_prefix(['+', '-']) {
        let (hours, minutes) = rest.split_once(':').or_else(|| rest.split_at_checked(2))?;
        let minutes = 60 * i64::from(hours.parse::<u8>().ok()?)
            + if minutes.is_empty() { 0 } else { i64::from(minutes.parse::<u8>().ok()?) };
        shift_ms += if text.starts_with('-') { 60_000 * minutes } else { -60_000 * minutes };
    } else if !text.is_empty() {
        return None;
    }

    let at = |date| civil(date, [hour, minute, seconds]).map(|time| time + shift_ms);
    let (leading, year) = (
        first.parse().ok()?,
        if third < 70 {
            2000 + third
        } else if third < 100 {
            1900 + third
        } else {
            third
        },
    );
    Some(match first.len() {
        4 => [at([leading, second, third]); 2],
        // Wherever dates are written with dots, the day comes first.
        _ if dotted => [at([year, second, leading]); 2],
        _ => [at([year, second, leading]), at([year, leading, second])],
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn one_instant_reads_the_same_in_every_form() {
        for text in [
            "2026-03-13 21:00:10",
            "2026-03-13T21:00:10.000Z",
            "2026-03-14T05:00:10+08:00",
            "2026-03-13 16:00:10.0004 -0500",
            "2026-03-13 22:00:10+01",
            "2026/3/13 21:00:10",
            "2026年3月13日 21:00:10",
            "13.03.2026 21:00:10",
            "=\"2026-03-13 21:00:10\"",
            "20260313210010",
            "1773435610",
            "1773435610000",
            "1773435610000000",
            "46094.87511574074",
        ] {
            assert_eq!(read(text.as_bytes()), Cell::Time([Some(1_773_435_610_000); 2]), "{text}");
        }
        assert_eq!(read(b"3/13/26, 9:00:10 PM"), Cell::Time([None, Some(1_773_435_610_000)]));
    }

    #[test]
    fn placeholders_mean_never() {
        for text in [
            "NULL",
            "0.0",
            "-1",
            "1970/01/01 08:00:00",
            "1/1/70 0:00",
            "00.01.1900 00:00:00",
            "0000-00-00 00:00:00",
            "0001-01-01T00:00:00Z",
            "9999-12-31 23:59:59",
        ] {
            assert_eq!(read(text.as_bytes()), Cell::Empty, "{text}");
        }
    }

    #[test]
    fn what_is_not_a_whole_time_is_not_guessed_at() {
        for text in [
            "2026-03-13",
            "2026-02-30 10:00:00",
            "soon",
            "1001",
            "49900",
            "499.00",
            "1.77E+12",
            "2026-03-13 10:00:00 PST",
        ] {
            assert_eq!(read(text.as_bytes()), Cell::Time([None; 2]), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(3000))]
        #[test]
        fn no_cell_panics(text in "[0-9]{1,5}[-/.年][0-9]{1,5}[-/.][0-9]{1,5}[ T][0-9]{1,5}:[0-9:.+ apmZ日-]{0,14}") {
            prop_assert!(matches!(read(text.as_bytes()), Cell::Empty | Cell::Time(_)));
        }
    }
}
