//! Finds a file's header, or that it has none, and names its columns.

use std::collections::HashSet;

use rowproof_model::{Advice, Column, Error, Result};

use super::cells::is_marker;
use super::columns::written_style;
use super::dialect::{Line, Sniffed};
use super::evidence::Family;
use super::settings::Settings;

const MOST_TITLE_LINES: usize = 30;
const MOST_SHOWN_NAMES: usize = 12;

#[derive(Default)]
pub(crate) struct Heading {
    pub names: Vec<String>,
    /// The header's fields as they are written. Empty if there is no header.
    pub written: Vec<String>,
    /// The last line that is not data.
    pub last_line: u64,
    /// The fields that a row may have, counting empty ones after trailing separators.
    pub most_fields: usize,
    /// Whether spaces fill each field to its column's width, as sqlcmd writes without `-W`.
    pub is_padded: bool,
    pub notes: Vec<String>,
}

/// `typed` says that the partners have types of their own, as a file of text has not.
pub(crate) fn find(sniffed: &Sniffed, settings: &Settings, advice: &Advice, typed: bool) -> Result<Heading> {
    let lines = &sniffed.lines;
    let at = match settings.header {
        Some(None) => None,
        Some(Some(number)) => Some(lines.iter().position(|line| line.number == number).ok_or_else(|| {
            Error::new(format!("no header starts on line {number}")).with_help("check --csv header=LINE")
        })?),
        None => detect(sniffed, settings, advice, typed)?,
    };
    let (titles, rest) = lines.split_at(at.unwrap_or(0));
    let mut heading = match at.and(rest.split_first()) {
        Some((header, [dashes, rows @ ..])) if is_underline(header, dashes, sniffed, settings)? => {
            let is_padded = header.untrimmed.iter().any(|name| name.ends_with(' '));
            Heading { last_line: dashes.number, is_padded, ..headed(header, rows, titles) }
        }
        Some((header, rows)) => headed(header, rows, titles),
        None => headless(sniffed, settings, &advice.partners)?,
    };
    if let Some(names) = &settings.columns {
        heading.names.clone_from(names);
        heading.notes.push("its columns are named by --csv columns".to_owned());
    }
    let mut seen = HashSet::new();
    match heading.names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::new(format!("its header has the name `{name}` twice"))
            .quoting("its header has a name twice")
            .with_help(
                "name the columns with --csv columns=NAME,NAME, or give --csv header=none if it is a row",
            )),
        None => Ok(heading),
    }
}

fn is_dashes(line: &Line) -> bool {
    line.fields.iter().all(|field| !field.is_empty() && field.bytes().all(|byte| byte == b'-'))
}

/// sqlcmd puts as many dashes under each name as it is long. A footer's count shows if they were a row after all.
fn is_underline(header: &Line, line: &Line, sniffed: &Sniffed, settings: &Settings) -> Result<bool> {
    let lengths = header.untrimmed.iter().map(|name| name.chars().count());
    let fits = lengths.eq(line.fields.iter().map(String::len));
    let is_long = line.fields.iter().any(|field| field.len() > 1);
    if is_dashes(line) && is_long && !fits && !sniffed.has_footer && settings.header.is_none() {
        return Err(Error::new(format!("line {} may underline the header, or be a row", line.number))
            .with_help(format!("delete it, or give --csv header={} if it is a row", header.number)));
    }
    Ok(is_dashes(line) && if sniffed.has_footer { is_long || fits } else { is_long && fits })
}

fn is_value(field: &String) -> bool {
    ["\\N", "\0", "\u{1}"].contains(&field.as_str())
        // A UUID.
        || (field.len() == 36 && field.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'))
        || !matches!(Family::of(field.as_bytes()), Family::Text | Family::Boolean)
}

/// Which line is the header. It is one that holds the other side's names or a name that the user gave, or a line
/// of words above a column of values. Short lines above it are a title. A first line with a number, a date or a
/// UUID is a row. Any other may be either, so it takes further evidence, such as both files starting with it.
fn detect(sniffed: &Sniffed, settings: &Settings, advice: &Advice, typed: bool) -> Result<Option<usize>> {
    let (lines, width, partners) = (&sniffed.lines, sniffed.width, &advice.partners);
    let could_be_title = |line: &&Line| {
        let is_short = line.fields.len() < width || line.filled() <= (width / 2).max(1);
        let is_comment = line.fields.first().is_some_and(|first| first.starts_with('#'));
        (is_short && !line.fields.first().is_some_and(|first| is_value(first) && line.fields.len() == width))
            || is_comment
    };
    let titles = lines.iter().take(MOST_TITLE_LINES).take_while(could_be_title).count();
    // Another file's names prove nothing, since they may be its first row.
    let known = partners.iter().filter(|_| typed).map(|partner| &partner.name);
    let known: HashSet<_> = known.chain(settings.columns.iter().flatten()).collect();
    let is_named = |line: &Line| {
        line.names_among(known.iter().copied()) * 2 > line.filled()
            || (line.filled() * 2 > width && line.names_among(&advice.named) > 0)
    };
    // One name is too little to give up the rows above it for.
    if let Some(at) = lines.iter().take(titles + 1).position(is_named).filter(|&at| at == 0 || width > 1) {
        return Ok(Some(at));
    }
    let is_wordy = |line: &&Line| !line.fields.iter().any(is_value);
    let has_title = width > 1 && titles > 0 && lines.get(titles).filter(is_wordy).is_some();
    // Below a line that may be a row with NULLs, only rows with values show that a line of words is a header.
    let are_short = lines.iter().take(titles).all(|line| line.fields.len() < width);
    let is_plain_title = are_short || lines.iter().skip(titles + 1).any(|line| !is_wordy(&line));
    let at = if has_title && is_plain_title { titles } else { 0 };
    let Some(line) = lines.get(at).filter(is_wordy) else { return Ok(None) };
    let stands_over_values = |(column, name): (usize, &String)| {
        let rows = lines.iter().skip(at + 1).filter(|row| !is_dashes(row));
        let cells = rows.filter_map(|row| row.fields.get(column));
        let below = Vec::from_iter(cells.filter(|cell| !is_marker(cell.as_bytes())));
        !is_marker(name.as_bytes()) && below.len() > 1 && below.into_iter().all(is_value)
    };
    // A line that starts both files, letter for letter, hides no difference even if it is a row.
    let theirs = partners.iter().filter_map(|partner| written_style(partner)?.heading);
    let is_shared = partners.is_empty() || theirs.eq(headed(line, &lines[at + 1..], &[]).written);
    let is_harmless = is_shared && (at == 0 || are_short) && settings.columns.is_none() && !advice.redact;
    if is_harmless || (line.fields.iter().enumerate().any(stands_over_values) && !(typed && advice.redact)) {
        return Ok(Some(at));
    }
    Err(Error::new(format!("line {} may be a header or a row", line.number))
        .with_help(format!("say which, with --csv header={} or --csv header=none", line.number)))
}

fn headed(header: &Line, rows: &[Line], titles: &[Line]) -> Heading {
    let is_used = |at: &usize| {
        let is_filled = |line: &Line| line.fields.get(*at).is_some_and(|field| !field.is_empty());
        is_filled(header) || rows.iter().any(is_filled)
    };
    let count = (0..header.fields.len()).rfind(is_used).map_or(0, |last| last + 1);
    let name = |(at, name): (usize, &String)| if name.is_empty() { numbered(at) } else { name.clone() };
    let shown = header.fields[..count.min(MOST_SHOWN_NAMES)].join(", ");
    let more = if count > MOST_SHOWN_NAMES { ", …" } else { "" };
    let mut notes = vec![format!("line {} is its header ({shown}{more})", header.number)];
    notes.extend(titles.first().zip(titles.last()).map(|(first, last)| match titles.len() {
        1 => format!("line {} is skipped as a title", first.number),
        _ => format!("lines {} to {} are skipped as a title", first.number, last.number),
    }));
    Heading {
        names: header.fields.iter().take(count).enumerate().map(name).collect(),
        last_line: header.number,
        written: header.untrimmed[..count].to_vec(),
        is_padded: false,
        most_fields: header.fields.len().max(trailing(rows).unwrap_or(0)),
        notes,
    }
}

/// The number of fields, if every row ends in a separator.
fn trailing(rows: &[Line]) -> Option<usize> {
    let width = rows.first()?.fields.len();
    let trails = |row: &Line| row.fields.len() == width && row.fields.last().is_some_and(String::is_empty);
    rows.iter().all(trails).then_some(width)
}

fn headless(sniffed: &Sniffed, settings: &Settings, partners: &[Column]) -> Result<Heading> {
    let (width, is_empty) = (sniffed.width, sniffed.lines.is_empty());
    if is_empty && settings.header.is_none() {
        return Err(Error::new("the file is empty, as a failed export would leave it")
            .with_help("export it again, or give --csv header=none if the table has no rows"));
    }
    let trails = trailing(&sniffed.lines).is_some();
    let fits = |names: &Vec<String>| is_empty || names.len() == width || (trails && names.len() + 1 == width);
    let names = |all: bool| {
        let columns = partners.iter().filter(|column| all || !column.generated);
        Some(columns.map(|column| column.name.clone()).collect()).filter(fits)
    };
    let (names, note) = match (&settings.columns, names(true).or_else(|| names(false))) {
        (Some(given), _) => (given.clone(), "it has no header"),
        (None, Some(names)) if !names.is_empty() => {
            (names, "it has no header, so its columns are paired by position")
        }
        (None, _) if is_empty => return Err(Error::new("the file is empty").with_help("export it again")),
        (None, _) if partners.is_empty() => ((0..width).map(numbered).collect(), "it has no header"),
        (None, _) => {
            let count = partners.len();
            let message =
                format!("it has no header, and {width} fields for the other side's {count} columns");
            return Err(Error::new(message).with_help(
                "name them with --csv columns=NAME,NAME; or check the file with --csv separator=MARK or --csv header=LINE",
            ));
        }
    };
    let most_fields = names.len() + usize::from(trails);
    let (last_line, notes) = (sniffed.names_separator.into(), vec![note.to_owned()]);
    Ok(Heading { names, last_line, most_fields, notes, ..Heading::default() })
}

pub(crate) fn numbered(at: usize) -> String {
    format!("column{}", at + 1)
}
