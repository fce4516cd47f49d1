//! Works out how a file's fields are separated, quoted and escaped.

use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;

use rowproof_model::Column;

use super::input::Sample;
use super::records::{Dialect, Form, LineEnd, Records, escaped_byte};
use super::settings::Settings;

/// The likeliest first, where they fit equally well: a comma is also a decimal mark.
const SEPARATORS: [u8; 4] = *b"\t;|,";
pub(crate) const SAMPLED_RECORDS: usize = 200;

/// A record from the start of the file.
#[derive(Default)]
pub(crate) struct Line {
    pub number: u64,
    /// Without the spaces around them.
    pub fields: Vec<String>,
    pub untrimmed: Vec<String>,
    /// Whether a field that is not quoted holds a quote, which a writer that quotes would not leave.
    has_stray_quote: bool,
    forms: Vec<Form>,
    has_needed_quotes: bool,
    is_spaced: bool,
}

impl Line {
    pub fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    pub fn names_among<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> usize {
        // Columns pair whatever their case and separators.
        let plain = |name: &String| name.to_lowercase().replace(['_', '-', ' '], "");
        let fields: HashSet<String> = self.fields.iter().map(plain).filter(|it| !it.is_empty()).collect();
        names.into_iter().filter(|name| fields.contains(&plain(name))).count()
    }
}

pub(crate) struct Sniffed {
    pub dialect: Dialect,
    /// Those that are neither blank nor the footer.
    pub lines: Vec<Line>,
    /// The commonest number of fields.
    pub width: usize,
    /// Whether the first line is Excel's `sep=;`.
    pub names_separator: bool,
    /// Whether backslashes could as well be escapes as text.
    pub doubts_backslashes: bool,
    /// Whether some fields are in quotes, and others hold quotes as text.
    pub doubts_quotes: bool,
    /// Whether nothing shows a writer that quotes, so that needless quotes may be text, as `mysql --batch` leaves it.
    pub doubts_needless_quotes: bool,
    pub has_footer: bool,
    is_broken: bool,
}

pub(crate) fn sniff(sample: &Sample, settings: &Settings, partners: &[Column], is_tsv: bool) -> Sniffed {
    let named = named_separator(&sample.head);
    let attempt = |separator: u8| Sniffed::with(separator, sample, settings, named.is_some());
    if let Some(separator) = settings.separator.or(named) {
        return attempt(separator);
    }
    let usual = attempt(if is_tsv { b'\t' } else { b',' });
    let rank = |sniffed: &Sniffed| {
        let names = || partners.iter().map(|partner| &partner.name);
        let names = sniffed.lines.iter().take(30).map(|line| line.names_among(names())).max();
        let even = sniffed.lines.iter().filter(|line| line.fields.len() == sniffed.width).count();
        let is_even = even * 2 > sniffed.lines.len();
        let has_partners_width = is_even && sniffed.width == partners.len();
        (names, has_partners_width, is_even && sniffed.width > 1, !sniffed.is_broken, even)
    };
    let present = SEPARATORS.into_iter().rev().filter(|separator| sample.head.contains(separator));
    present.map(attempt).fold(usual, |best, next| {
        if next.width > 1 && rank(&next) >= rank(&best) || rank(&next) > rank(&best) { next } else { best }
    })
}

fn named_separator(head: &[u8]) -> Option<u8> {
    match head {
        [b's', b'e', b'p', b'=', mark, b'\r' | b'\n', ..]
        | [b'"', b's', b'e', b'p', b'=', mark, b'"', b'\r' | b'\n', ..] => Some(*mark).filter(u8::is_ascii),
        _ => None,
    }
}

/// The count in psql's `(12 rows)`, or sqlcmd's `(12 rows affected)`.
pub(crate) fn footer_count(line: &[u8]) -> Option<u64> {
    let (count, words) = str::from_utf8(line).ok()?.strip_prefix('(')?.strip_suffix(')')?.split_once(' ')?;
    count.parse().ok().filter(|_| matches!(words.trim_end_matches(" affected"), "row" | "rows" | "row(s)"))
}

impl Sniffed {
    /// For the first rows of a sheet, each with its number. They leave no doubt about any mark.
    pub fn of_cells(rows: Vec<(u64, Vec<String>)>, width: usize) -> Sniffed {
        let line = |(number, untrimmed): (u64, Vec<String>)| {
            let fields = untrimmed.iter().map(|cell| cell.trim().to_owned()).collect();
            Line { number, fields, untrimmed, ..Line::default() }
        };
        Sniffed {
            dialect: Dialect {
                separator: b',',
                quote: None,
                backslashes: false,
                line_end: LineEnd::Lf,
                spaced: false,
            },
            lines: rows.into_iter().map(line).filter(|line| line.filled() > 0).collect(),
            width,
            names_separator: false,
            doubts_backslashes: false,
            doubts_quotes: false,
            doubts_needless_quotes: false,
            has_footer: false,
            is_broken: false,
        }
    }

    fn with(separator: u8, sample: &Sample, settings: &Settings, names_separator: bool) -> Sniffed {
        let last_line = sample.tail.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
        let has_footer = settings.footer.unwrap_or(last_line.and_then(footer_count).is_some());
        let read = |quote: Option<u8>, backslashes: bool, spaced: bool| {
            let dialect =
                Dialect { separator, quote, backslashes, line_end: line_end(sample, quote), spaced };
            let (mut lines, is_broken) = first_lines(sample, dialect);
            lines.retain(|line| line.filled() > 0 && !(names_separator && line.number == 1));
            lines.pop_if(|last| has_footer && footer_count(last.fields.concat().as_bytes()).is_some());
            let width = commonest_width(&lines);
            Sniffed {
                dialect,
                lines,
                width,
                names_separator,
                doubts_backslashes: false,
                doubts_quotes: false,
                doubts_needless_quotes: false,
                has_footer,
                is_broken,
            }
        };
        let escapes = if has_footer { Some(false) } else { uses_backslashes(&sample.escapes, separator) };
        let backslashes = settings.backslashes.or(escapes).unwrap_or(separator == b'\t');
        let quote = settings.quote.unwrap_or(Some(b'"'));
        let mut best = read(quote, backslashes, false);
        if best.is_broken
            && settings.backslashes.is_none()
            && memchr::memmem::find(&sample.head, b"\\\"").is_some()
        {
            best = Some(read(quote, !backslashes, false)).filter(|other| !other.is_broken).unwrap_or(best);
        }
        let may_lack_quoting = settings.quote.is_none() && (b"\t|".contains(&separator) || has_footer);
        let quoted = best.lines.iter().filter(|line| line.forms.contains(&Form::Quoted)).count();
        let has_strays = best.is_broken || best.lines.iter().any(|line| line.has_stray_quote);
        // `INTO OUTFILE` with `ENCLOSED BY` quotes every value of a column.
        let has = |at: usize, form| best.lines.iter().any(|line| line.forms.get(at) == Some(&form));
        let encloses = !has_strays && (0..best.width).any(|at| has(at, Form::Quoted) && !has(at, Form::Bare));
        let is_unquoted = !encloses && quoted * 2 <= best.lines.len();
        let is_dump = has_footer || (escapes == Some(true) && separator == b'\t' && is_unquoted);
        let second = best.lines.iter().find_map(|line| line.untrimmed.get(1));
        let starts_spaced = second.is_some_and(|field| field.starts_with(' '));
        if may_lack_quoting && (is_dump || (has_strays && quoted == 0)) {
            best = read(None, backslashes, false);
        } else if best.lines.len() > 1
            && best.width > 1
            && starts_spaced
            && best.lines.iter().all(|line| line.is_spaced)
        {
            best = read(quote, backslashes, true);
        }
        let quotes_all = best.lines.first().is_some_and(|line| line.forms.contains(&Form::Quoted));
        let shows_quoting = quotes_all || best.lines.iter().any(|line| line.has_needed_quotes);
        best.doubts_needless_quotes = may_lack_quoting && separator == b'\t' && !shows_quoting;
        best.doubts_quotes = may_lack_quoting && has_strays;
        best.doubts_backslashes = settings.backslashes.or(escapes).is_none() && separator == b'\t';
        best
    }
}

fn line_end(sample: &Sample, quote: Option<u8>) -> LineEnd {
    let first = memchr::memchr2(b'\r', b'\n', &sample.head).map(|at| &sample.head[at..]);
    match first {
        Some([b'\r', b'\n', ..]) => LineEnd::LfOrCrLf,
        Some([b'\r', ..]) if !sample.tail.ends_with(b"\n") => LineEnd::Cr,
        _ if quote.is_none() => LineEnd::Lf,
        _ => LineEnd::LfOrCrLf,
    }
}

/// `None` if there is no backslash, or each could be an escape as well as part of a Windows path.
fn uses_backslashes(text: &[u8], separator: u8) -> Option<bool> {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|&byte| [separator, b'\n', b'\r'].contains(&byte));
    let is_outside = |byte: Option<&u8>| is_edge(byte) || byte == Some(&b'"');
    let (mut at, mut has_whole_field, mut has_double) = (0, false, false);
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        match text.get(at + 1).copied() {
            Some(b'N') if is_edge(text[..at].last()) && is_edge(text.get(at + 2)) => has_whole_field = true,
            // MySQL writes a BIT that is off as an escaped zero byte.
            Some(b'0') => has_whole_field |= is_outside(text[..at].last()) && is_outside(text.get(at + 2)),
            Some(b'\\') => has_double = true,
            Some(b'\n' | b'"') | None => {}
            Some(next) if next == separator || escaped_byte(next).is_some() => {}
            Some(_) => return Some(false),
        }
        at += 2;
    }
    (has_whole_field || (has_double && separator == b'\t')).then_some(true)
}

/// Also whether they end at a fault.
fn first_lines(sample: &Sample, dialect: Dialect) -> (Vec<Line>, bool) {
    let mut records = Records::new(Box::new(Cursor::new(sample.head.clone())), dialect);
    let mut lines = Vec::new();
    while lines.len() < SAMPLED_RECORDS {
        match records.advance() {
            Ok(true) => lines.push(line_of(&records)),
            // The sample may well end within quotes.
            Err(_) if sample.is_whole || !records.ends_in_quotes => {
                return (lines, true);
            }
            _ => {
                lines.truncate(lines.len() - usize::from(!sample.is_whole && lines.len() > 1));
                break;
            }
        }
    }
    (lines, false)
}

fn line_of(records: &Records) -> Line {
    let untrimmed =
        Vec::from_iter(records.fields().map(|field| String::from_utf8_lossy(field.text).into_owned()));
    Line {
        number: records.line,
        fields: untrimmed.iter().map(|field| field.trim().to_owned()).collect(),
        untrimmed,
        has_stray_quote: records.fields().any(|field| field.form == Form::Bare && field.text.contains(&b'"')),
        forms: records.fields().map(|field| field.form).collect(),
        has_needed_quotes: records.has_needed_quotes(),
        is_spaced: records
            .fields()
            .skip(1)
            .all(|field| field.form == Form::Quoted || field.text.starts_with(b" ")),
    }
}

fn commonest_width(lines: &[Line]) -> usize {
    let mut counts = BTreeMap::new();
    for line in lines {
        *counts.entry(line.fields.len()).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(1, |(width, _)| width)
}
