//! Cuts text into records and fields, in place.
//!
//! The CSV crates do not say whether a field was quoted, which is all that tells `""` from NULL, and they read
//! past a misplaced or unclosed quote.

use std::io::Read;

use rowproof_model::{Error, Result};

use super::input::unreadable;
use super::marks::Marks;
use crate::binary::Input;

const FIRST_BUFFER: usize = 256 << 10;
const LONGEST_RECORD: usize = 256 << 20;
const MOST_FIELDS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineEnd {
    /// A carriage return before it is data.
    Lf,
    LfOrCrLf,
    Cr,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub separator: u8,
    pub quote: Option<u8>,
    pub backslashes: bool,
    pub line_end: LineEnd,
    /// Whether a space after each separator belongs to it.
    pub spaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Bare,
    Quoted,
    /// `\N`, where backslashes escape.
    Null,
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    form: Form,
    escaped: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub text: &'a [u8],
    pub form: Form,
}

impl Field<'_> {
    pub fn is_blank(self) -> bool {
        self.text.trim_ascii().is_empty()
    }
}

/// Where a record starts.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub offset: u64,
    pub line: u64,
}

pub(crate) struct Records {
    input: Input,
    dialect: Dialect,
    /// The bytes that end a run of plain text outside quotes.
    stops: [bool; 256],
    buffer: Vec<u8>,
    /// The stops and the quote.
    marks: Marks,
    is_all_ascii: bool,
    /// The offset of the buffer's first byte.
    passed: u64,
    /// Where the current record starts, and the next.
    start: usize,
    next: usize,
    ended: bool,
    /// Set with the error that says so.
    pub ends_in_quotes: bool,
    /// The fields of the records that are kept, and then those of the current one.
    spans: Vec<Span>,
    kept_spans: usize,
    /// Where the first of those records starts.
    kept_from: Option<usize>,
    /// The line on which the current record starts.
    pub line: u64,
    next_line: u64,
    /// Whether each byte may follow a backslash.
    escapes: [bool; 256],
}

impl Records {
    pub fn new(input: Input, dialect: Dialect) -> Records {
        let mut stops = [false; 256];
        stops[usize::from(dialect.separator)] = true;
        stops[usize::from(b'\n')] = true;
        stops[usize::from(b'\r')] = dialect.line_end != LineEnd::Lf;
        stops[usize::from(b'\\')] = dialect.backslashes;
        let Dialect { separator, quote, .. } = dialect;
        let stop = |byte: u8| if stops[usize::from(byte)] { byte } else { separator };
        let marks = Marks([separator, b'\n', stop(b'\r'), stop(b'\\'), quote.unwrap_or(separator)]);
        let (buffer, spans) = Default::default();
        Records {
            input,
            dialect,
            stops,
            buffer,
            marks,
            is_all_ascii: true,
            passed: 0,
            start: 0,
            next: 0,
            ended: false,
            ends_in_quotes: false,
            spans,
            kept_spans: 0,
            kept_from: None,
            line: 0,
            next_line: 1,
            escapes: [true; 256],
        }
    }

    /// For input that starts at `start` of a file.
    pub fn starting_at(self, start: Position) -> Records {
        Records { passed: start.offset, next_line: start.line, ..self }
    }

    /// Refuses a backslash before anything but one of `letters` or a mark that needs it.
    pub fn allow_only_escapes(&mut self, letters: &[u8]) {
        self.escapes = [false; 256];
        let marks = [b'\\', b'\n', b'\r', b'"', self.dialect.quote.unwrap_or(b'"'), self.dialect.separator];
        letters.iter().chain(&marks).for_each(|&byte| self.escapes[usize::from(byte)] = true);
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.spans.len() - self.kept_spans
    }

    #[inline]
    pub fn field(&self, at: usize) -> Field<'_> {
        self.spans
            .get(self.kept_spans + at)
            .map_or(Field { text: &[], form: Form::Bare }, |span| self.text(span))
    }

    #[inline]
    fn text(&self, span: &Span) -> Field<'_> {
        Field { text: &self.buffer[span.start..span.end], form: span.form }
    }

    /// Keeps the first `width` fields of the current record, which has so many. Returns the bytes that are kept.
    #[inline]
    pub fn keep(&mut self, width: usize) -> usize {
        self.kept_spans += width;
        self.next - *self.kept_from.get_or_insert(self.start)
    }

    /// One field of each record that was kept with this `width`.
    #[inline]
    pub fn kept(&self, at: usize, width: usize) -> impl Iterator<Item = Field<'_>> {
        self.spans[..self.kept_spans].chunks_exact(width.max(1)).map(move |spans| self.text(&spans[at]))
    }

    pub fn release(&mut self) {
        (self.kept_spans, self.kept_from) = (0, None);
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        (0..self.width()).map(|at| self.field(at))
    }

    /// The bytes that the fields lie in, and what is between them.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.next]
    }

    #[inline]
    pub fn is_ascii(&self) -> bool {
        self.is_all_ascii || self.bytes().is_ascii()
    }

    /// Whether a field could not have done without its quotes. Excel, which writes CRLF, also quotes a comma.
    pub fn has_needed_quotes(&self) -> bool {
        let comma = if self.bytes().ends_with(b"\r\n") { b',' } else { b'\n' };
        let needs = |byte: &u8| [self.dialect.separator, b'\n', b'\r', b'"', comma].contains(byte);
        self.fields().any(|field| field.form == Form::Quoted && field.text.iter().any(needs))
    }

    /// Moves to the next record, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.line = self.next_line;
        let (end, is_plain) = loop {
            if self.next == self.buffer.len() && self.ended {
                return Ok(false);
            }
            match self.split()? {
                Some(found) => break found,
                None => self.refill()?,
            }
        };
        (self.start, self.next) = (self.next, end);
        self.next_line += 1;
        if !is_plain {
            let mark = if self.dialect.line_end == LineEnd::Cr { b'\r' } else { b'\n' };
            let inside = &self.buffer[self.start..end - 1];
            // There is seldom one, and looking costs less than counting.
            if let Some(first) = memchr::memchr(mark, inside) {
                self.next_line += memchr::memchr_iter(mark, &inside[first..]).count() as u64;
            }
            for span in self.spans[self.kept_spans..].iter_mut().filter(|span| span.escaped) {
                let quote = self.dialect.quote.filter(|_| span.form == Form::Quoted);
                let text = &mut self.buffer[span.start..span.end];
                if text == b"\\N" && span.form == Form::Bare {
                    span.form = Form::Null;
                } else if self.dialect.backslashes && !has_only(text, &self.escapes) {
                    return Err(doubtful_backslash(self.line));
                } else {
                    span.end = span.start + unescape(text, quote, self.dialect.backslashes);
                }
            }
        }
        Ok(true)
    }

    /// Passes the records that start before `offset`, and says where the next one starts, or the input ends.
    pub fn skip_to(&mut self, offset: u64) -> Result<Position> {
        let next = |records: &Records| records.passed + records.next as u64;
        while next(self) < offset {
            self.skip_plain_lines(usize::try_from(offset - next(self)).unwrap_or(usize::MAX));
            if next(self) < offset && !self.advance()? {
                break;
            }
        }
        Ok(Position { offset: next(self), line: self.next_line })
    }

    /// Passes records for as long as `rejects` does, which sees only their first `fields` fields. It stops at a record
    /// that has a quote, an escape or no more fields, and at the end of what has been read.
    #[inline]
    pub fn skip_rejected(&mut self, fields: usize, mut rejects: impl FnMut(&Records) -> bool) {
        let Dialect { quote, backslashes, line_end, .. } = self.dialect;
        let (quote, escape) = (quote.unwrap_or(b'\n'), if backslashes { b'\\' } else { b'\n' });
        if line_end == LineEnd::Cr {
            return;
        }
        self.release();
        loop {
            self.spans.clear();
            let (start, _) = self.split_plain(self.next, fields);
            let end =
                memchr::memchr3(b'\n', quote, escape, &self.buffer[start..]).map(|length| start + length);
            match end.filter(|&end| self.buffer[end] == b'\n') {
                Some(end) if self.spans.len() == fields && rejects(self) => {
                    (self.next, self.next_line) = (end + 1, self.next_line + 1);
                }
                _ => break,
            }
        }
    }

    /// Up to the first quote or escape, each line feed ends a record. It looks at `most` bytes.
    fn skip_plain_lines(&mut self, most: usize) {
        let Dialect { quote, backslashes, line_end, .. } = self.dialect;
        let rest = &self.buffer[self.next..];
        let rest = &rest[..if line_end == LineEnd::Cr { 0 } else { rest.len().min(most) }];
        let doubt = match (quote, backslashes.then_some(b'\\')) {
            (Some(quote), Some(escape)) => memchr::memchr2(quote, escape, rest),
            (quote, escape) => quote.or(escape).and_then(|mark| memchr::memchr(mark, rest)),
        };
        if let Some(last) = memchr::memrchr(b'\n', &rest[..doubt.unwrap_or(rest.len())]) {
            self.next_line += memchr::memchr_iter(b'\n', &rest[..=last]).count() as u64;
            self.next += last + 1;
        }
    }

    fn refill(&mut self) -> Result<()> {
        let gone = self.kept_from.unwrap_or(self.next);
        self.passed += gone as u64;
        self.buffer.drain(..gone);
        (self.start, self.next, self.kept_from) = (0, self.next - gone, self.kept_from.map(|_| 0));
        for span in &mut self.spans[..self.kept_spans] {
            (span.start, span.end) = (span.start - gone, span.end - gone);
        }
        let unfinished = self.buffer.len() - self.next;
        if unfinished >= LONGEST_RECORD {
            return Err(self.broken("starts a row of over 256 MB, as a quote that is never closed would"));
        }
        let wanted = unfinished.max(FIRST_BUFFER);
        let read = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        self.ended = read.map_err(unreadable)? < wanted;
        self.is_all_ascii = self.buffer.is_ascii();
        Ok(())
    }

    /// Where the record ends, and whether it is free of quotes and escapes. `None` if more must be read first.
    fn split(&mut self) -> Result<Option<(usize, bool)>> {
        self.spans.truncate(self.kept_spans);
        let (mut at, mut is_plain, dialect) = (self.next, true, self.dialect);
        loop {
            let mark;
            (at, mark) = self.split_plain(at, MOST_FIELDS);
            if self.width() >= MOST_FIELDS {
                return Err(self.broken("has over 100,000 fields"));
            }
            if let Some(end) = mark
                && let [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] = &self.buffer[end..]
            {
                self.spans.push(Span { start: at, end, form: Form::Bare, escaped: false });
                return Ok(Some((self.buffer.len() - rest.len(), is_plain)));
            }
            let (span, after) = if dialect.quote.is_some() && self.buffer.get(at).copied() == dialect.quote {
                match self.quoted(at) {
                    Some(span) => (span, self.after_spaces(span.end + 1)),
                    None if self.ended => {
                        self.ends_in_quotes = true;
                        return Err(self.broken("has a quote that is never closed"));
                    }
                    None => return Ok(None),
                }
            } else {
                let span = self.bare(at);
                (span, span.end)
            };
            is_plain &= span.form == Form::Bare && !span.escaped;
            self.spans.push(span);
            match self.buffer[after..] {
                [] | [_] if !self.ended => return Ok(None),
                [mark, b' ', ..] if dialect.spaced && mark == dialect.separator => at = after + 2,
                [mark, ..] if mark == dialect.separator => at = after + 1,
                [] => return Ok(Some((after, is_plain))),
                [b'\r', b'\n', ..] => return Ok(Some((after + 2, is_plain))),
                [b'\n' | b'\r', ..] => return Ok(Some((after + 1, is_plain))),
                _ => return Err(self.broken("has text after a closing quote")),
            }
        }
    }

    /// Takes the fields from `start` on that have no mark but the separator after them, until the record has `most`.
    /// Says where the next starts, and where its first mark is if that was seen.
    #[inline(always)]
    fn split_plain(&mut self, mut start: usize, most: usize) -> (usize, Option<usize>) {
        let Dialect { separator, quote, spaced, .. } = self.dialect;
        if spaced || Some(separator) == quote || matches!(separator, b'\\' | b'\r') {
            return (start, None);
        }
        let (text, spans) = (self.buffer.as_slice(), &mut self.spans);
        for end in self.marks.find(text, start).take((self.kept_spans + most).saturating_sub(spans.len())) {
            if text[end] != separator {
                return (start, Some(end));
            }
            spans.push(Span { start, end, form: Form::Bare, escaped: false });
            start = end + 1;
        }
        (start, None)
    }

    fn after_spaces(&self, at: usize) -> usize {
        let is_padding = |&&byte: &&u8| byte == b' ' && self.dialect.separator != b' ';
        at + self.buffer[at..].iter().take_while(is_padding).count()
    }

    #[inline]
    fn bare(&self, start: usize) -> Span {
        let (mut end, mut escaped) = (start, false);
        loop {
            let is_stop =
                |&at: &usize| self.buffer.get(at).is_some_and(|&byte| self.stops[usize::from(byte)]);
            end = self.marks.find(&self.buffer, end).find(is_stop).unwrap_or(self.buffer.len());
            match self.buffer[end..] {
                [b'\\', ..] => (end, escaped) = ((end + 2).min(self.buffer.len()), true),
                [b'\r', next, ..] if next != b'\n' && self.dialect.line_end != LineEnd::Cr => end += 1,
                _ => return Span { start, end, form: Form::Bare, escaped },
            }
        }
    }

    fn quoted(&self, opening: usize) -> Option<Span> {
        let quote = self.dialect.quote?;
        let escape = if self.dialect.backslashes { b'\\' } else { quote };
        let (mut end, mut escaped) = (opening + 1, false);
        loop {
            end += memchr::memchr2(quote, escape, self.buffer.get(end..)?)?;
            if self.buffer[end] == quote && self.buffer.get(end + 1) != Some(&quote) {
                return Some(Span { start: opening + 1, end, form: Form::Quoted, escaped });
            }
            (end, escaped) = (end + 2, true);
        }
    }

    fn broken(&self, fault: &str) -> Error {
        Error::new(format!("line {} {fault}", self.line)).with_help(
            "mend that row; or give --csv quote=none if quotes are plain text in this file, or \
             --csv escape=backslash if it writes them as \\\"",
        )
    }
}

fn has_only(text: &[u8], escapes: &[bool; 256]) -> bool {
    let mut bytes = text.iter();
    while bytes.any(|&byte| byte == b'\\') {
        if !bytes.next().is_some_and(|&next| escapes[usize::from(next)]) {
            return false;
        }
    }
    true
}

pub(crate) fn doubtful_backslash(line: u64) -> Error {
    Error::new(format!("line {line} has a backslash, which may be an escape or plain text"))
        .with_help("give --csv escape=backslash for an export by psql or mysql, or else --csv escape=none")
}

/// Returns the new length.
fn unescape(text: &mut [u8], quote: Option<u8>, backslashes: bool) -> usize {
    let (mut from, mut to) = (0, 0);
    while let Some(&byte) = text.get(from) {
        let (byte, length) = match text.get(from + 1) {
            Some(&next) if backslashes && byte == b'\\' => (escaped_byte(next).unwrap_or(next), 2),
            Some(_) if Some(byte) == quote => (byte, 2),
            _ => (byte, 1),
        };
        text[to] = byte;
        (from, to) = (from + length, to + 1);
    }
    to
}

/// What PostgreSQL or MySQL means by a backslash and this letter.
pub(crate) fn escaped_byte(letter: u8) -> Option<u8> {
    let at = b"0bfnrtvZ".iter().position(|&known| known == letter)?;
    b"\0\x08\x0c\n\r\t\x0b\x1a".get(at).copied()
}
