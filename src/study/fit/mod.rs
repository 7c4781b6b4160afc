//! Reads a shop's own order export into the traffic of a scenario.

mod columns;
mod tally;

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use csv::ByteRecord;

pub use tally::Fit;

use crate::names::printable;
use crate::timestamps::{self, Cell, DateOrder};
use tally::Tally;

/// The header must be within this much of the start, and no row may be longer.
const LONGEST_ROW: u64 = 1 << 20;

pub struct Request<'a> {
    pub created: Option<&'a str>,
    pub paid: Option<&'a str>,
    pub dates: Option<DateOrder>,
}

pub fn fit(file: impl Read, request: &Request<'_>) -> Result<Fit> {
    let mut text =
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file);
    let mut start = Vec::new();
    text.by_ref().take(LONGEST_ROW).read_to_end(&mut start)?;
    ensure!(!start.starts_with(b"PK\x03\x04"), "it is a workbook or an archive: save the sheet as CSV");
    ensure!(!start.is_empty(), "it is empty");
    let columns = columns::find(&String::from_utf8_lossy(&start), request.created, request.paid)?;
    let mut rows = BufReader::new(start.as_slice().chain(text));
    for _ in 1..columns.header_line {
        rows.skip_until(b'\n')?;
    }
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(columns.separator)
        .flexible(true)
        .has_headers(false)
        .terminator(csv::Terminator::Any(b'\n'))
        .from_reader(rows.chain(&b"\n"[..]).take(2 * LONGEST_ROW));

    // One for each way of reading a date, from the first row on which they differ.
    let (mut tallies, mut record) = (vec![Tally::new()], ByteRecord::new());
    let (mut width, mut first_in_doubt) = (None, None);
    let (mut last_order, mut has_seconds) = ((Vec::new(), Cell::Empty), false);
    while reader.read_byte_record(&mut record)? {
        let line = columns.header_line - 1 + first_line(&record, &reader);
        let is_open = reader.get_ref().limit() == 0 || swallowed_rows(&record, columns.separator);
        let start = columns.header_line - 1 + record.position().map_or(0, csv::Position::line);
        ensure!(!is_open, "a quote on line {start} is left open, and takes in the rows after it");
        reader.get_mut().set_limit(2 * LONGEST_ROW);
        let cell = |index: usize| record.get(index).map_or(Cell::Empty, timestamps::read);
        let (created, paid) = (cell(columns.created), cell(columns.paid));
        let is_first = width.is_none();
        let width = *width.get_or_insert(record.len());
        // With columns given by number, the first row may be an order.
        if (is_first && created == Cell::Time([None; 2]))
            || record.iter().all(|cell| cell.trim_ascii().is_empty())
        {
            continue;
        }
        // Some exports have a row for each item of an order.
        if let Some(id) = columns.id.and_then(|index| record.get(index)).filter(|id| !id.is_empty()) {
            if last_order.0 == id && (created == last_order.1 || created == Cell::Empty) {
                continue;
            }
            id.clone_into(&mut last_order.0);
            last_order.1 = created;
        }
        has_seconds = has_seconds
            || record.get(columns.created).is_some_and(|text| {
                text.iter().filter(|&&byte| byte == b':').count() != 1 && created != Cell::Time([None; 2])
            });
        if tallies.len() == 1
            && request.dates.is_none()
            && [created, paid].iter().any(|cell| matches!(cell, Cell::Time([day, month]) if day != month))
        {
            tallies.push(tallies[0].clone());
            first_in_doubt = Some(line);
        }
        for (tally, reading) in tallies.iter_mut().zip(request.dates.map_or(0, |order| order as usize)..) {
            let unreadable = |what: &str, index: usize| {
                let text: String = printable(&String::from_utf8_lossy(record.get(index).unwrap_or_default()))
                    .chars()
                    .take(40)
                    .collect();
                format!("the {what} time `{text}` is not a date with a time")
            };
            let time = |cell| if let Cell::Time(times) = cell { times[reading] } else { None };
            match (time(created), time(paid)) {
                _ if record.len() > width
                    && record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()) =>
                {
                    tally.refuse(line, || "it has more cells than the header".into())
                }
                (None, _) => tally.refuse(line, || unreadable("created", columns.created)),
                (_, None) if paid != Cell::Empty => {
                    tally.unreadable_paid += 1;
                    tally.refuse(line, || unreadable("paid", columns.paid));
                }
                (Some(created), paid) => tally.add(line, created, paid),
            }
        }
    }

    let fitted = choose(&tallies, first_in_doubt)?;
    let too_coarse = !has_seconds && fitted.delay_s.p50.is_some_and(|median| median < 600.0);
    ensure!(
        !too_coarse,
        "its times have no seconds, which is too coarse for these delays. A spreadsheet drops them when it saves: export it again"
    );
    Ok(fitted)
}

/// Takes a tally for each way of reading the dates.
fn choose(tallies: &[Tally], first_in_doubt: Option<u64>) -> Result<Fit> {
    let [day_first, month_first] = tallies else { return tallies[0].fit() };
    if day_first.unreadable() != month_first.unreadable() {
        return (if day_first.unreadable() < month_first.unreadable() { day_first } else { month_first })
            .fit();
    }
    match (day_first.fit(), month_first.fit()) {
        (Ok(one), Ok(other)) if one == other => Ok(one),
        (Err(error), Err(_)) => Err(error),
        _ => bail!(
            "its dates, from line {} on, are ambiguous: the answer depends on whether the day or the month comes first. \
             Pass --dates day-first or --dates month-first",
            first_in_doubt.unwrap_or_default()
        ),
    }
}

/// A record's own position is before any blank lines, so this counts back from its end.
fn first_line(record: &ByteRecord, reader: &csv::Reader<impl Read>) -> u64 {
    reader.position().line() - 1 - record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64
}

/// A quoted cell may hold line breaks, but not lines that look like orders.
fn swallowed_rows(record: &ByteRecord, separator: u8) -> bool {
    let is_row = |line: &[u8]| {
        line.split(|&byte| byte == separator)
            .any(|cell| matches!(timestamps::read(cell), Cell::Time([Some(_), _])))
    };
    record.as_slice().contains(&b'\n')
        && record.iter().any(|cell| cell.split(|&byte| byte == b'\n').skip(1).any(is_row))
}
