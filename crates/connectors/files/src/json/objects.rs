//! Cuts text into objects and their members, in place. The objects may stand on lines of their own, be spread over
//! many, or be the elements of an array.
//!
//! serde_json checks each name and value. The walk over them is ours, since that crate would take a number for a
//! float, cannot stream an array's elements, and refuses the `NaN` that Python and DuckDB write.

use std::io::Read;
use std::ops::Range;

use rowproof_model::{Error, Result, Value};
use serde_json::value::RawValue;

use crate::binary::Input;
use crate::csv::input::unreadable;
use crate::csv::records::Position;
use crate::mixed::Cell;

const FIRST_BUFFER: usize = if cfg!(test) { 7 } else { 256 << 10 };
const LONGEST_OBJECT: usize = 256 << 20;
/// Files that were joined have one before each part.
pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const WITHOUT_DIGITS: [(&str, f64); 3] =
    [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

/// What came last between the objects.
#[derive(Clone, Copy, PartialEq)]
enum After {
    /// Nothing that is within an array.
    Top,
    Bracket,
    Element,
    Comma,
}

#[derive(PartialEq)]
enum Fault {
    /// The text ends within the object.
    Cut,
    /// Where, and why.
    Broken(usize, String),
}

pub(super) struct Objects {
    input: Input,
    buffer: Vec<u8>,
    /// The offset of the buffer's first byte.
    passed: u64,
    /// Where the current object starts in the buffer, and where it ends.
    start: usize,
    next: usize,
    ended: bool,
    /// Each name and its value, counted from `start`.
    members: Vec<(Range<usize>, Range<usize>)>,
    /// `None` for a piece of a file that has been checked, which may start or end within an array.
    after: Option<After>,
    pub has_array: bool,
    /// The line on which the current object starts.
    pub line: u64,
    pub next_line: u64,
}

impl Objects {
    /// For `input` that starts at `start` of a file. If it `is_known` to be sound, brackets need not pair.
    pub fn new(input: Input, start: Position, is_known: bool) -> Objects {
        Objects {
            input,
            buffer: Vec::new(),
            passed: start.offset,
            start: 0,
            next: 0,
            ended: false,
            members: Vec::new(),
            after: (!is_known).then_some(After::Top),
            has_array: false,
            line: start.line,
            next_line: start.line,
        }
    }

    /// Of the current object.
    pub fn position(&self) -> Position {
        Position { offset: self.passed + self.start as u64, line: self.line }
    }

    /// Its name and its value, as they are written.
    #[inline]
    pub fn member(&self, at: usize) -> Option<(&[u8], &[u8])> {
        let ((name, value), object) = (self.members.get(at)?, self.buffer.get(self.start..)?);
        Some((object.get(name.clone())?, object.get(value.clone())?))
    }

    pub fn members(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        (0..).map_while(|at| self.member(at))
    }

    /// Moves to the next object, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if !self.find_object()? {
            return Ok(false);
        }
        self.line = self.next_line;
        // What looks broken may only be cut by the buffer's end. A true fault stays where it is when more is read.
        let mut last = Fault::Cut;
        let length = loop {
            match split(&self.buffer[self.next..], &mut self.members) {
                Ok(length) => break length,
                Err(fault) if self.ended || (fault != Fault::Cut && fault == last) => {
                    return Err(self.error(fault));
                }
                Err(fault) => last = fault,
            }
            self.refill()?;
        };
        (self.start, self.next) = (self.next, self.next + length);
        self.next_line += line_ends(&self.buffer[self.start..self.next]);
        Ok(true)
    }

    fn find_object(&mut self) -> Result<bool> {
        loop {
            if self.buffer.len() - self.next < BYTE_ORDER_MARK.len() && !self.ended {
                self.refill()?;
            }
            let rest = &self.buffer[self.next..];
            let Some(&byte) = rest.first() else {
                return if matches!(self.after, None | Some(After::Top)) {
                    Ok(false)
                } else {
                    Err(cut_off("its array is never closed".to_owned()))
                };
            };
            if rest.starts_with(BYTE_ORDER_MARK) {
                self.next += BYTE_ORDER_MARK.len();
                continue;
            }
            self.after = match (byte, self.after) {
                (b' ' | b'\t' | b'\r' | b'\n', after) | (b'{' | b'[' | b',' | b']', after @ None) => after,
                (b'{', Some(After::Top)) | (b']', Some(After::Bracket | After::Element)) => Some(After::Top),
                (b'{', Some(After::Bracket | After::Comma)) => Some(After::Element),
                (b'[', Some(After::Top)) => Some(After::Bracket),
                (b',', Some(After::Element)) => Some(After::Comma),
                _ => {
                    return Err(Error::new(format!(
                        "line {} has something other than a JSON object",
                        self.next_line
                    ))
                    .with_help("write each row as an object: one to a line, or all in one array"));
                }
            };
            if byte == b'{' {
                return Ok(true);
            }
            self.has_array |= byte == b'[';
            self.next_line += u64::from(byte == b'\n');
            self.next += 1;
        }
    }

    fn refill(&mut self) -> Result<()> {
        self.passed += self.next as u64;
        self.buffer.drain(..self.next);
        (self.start, self.next) = (0, 0);
        if self.buffer.len() >= LONGEST_OBJECT {
            return Err(Error::new(format!("line {} starts an object of over 256 MB", self.line))
                .with_help("if the rows are within it, write each of them on a line of its own"));
        }
        let wanted = self.buffer.len().max(FIRST_BUFFER);
        let read = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        self.ended = read.map_err(unreadable)? < wanted;
        Ok(())
    }

    fn error(&self, fault: Fault) -> Error {
        let Fault::Broken(at, cause) = fault else {
            return cut_off(format!("it ends within the object that starts on line {}", self.line));
        };
        let line = self.line + line_ends(self.buffer.get(self.next..self.next + at).unwrap_or_default());
        let start = if line == self.line {
            String::new()
        } else {
            format!(", in the object from line {}", self.line)
        };
        Error::new(format!("line {line} is not JSON{start}: {cause}"))
            .with_help("mend that row, or export the file again in UTF-8")
    }
}

fn cut_off(sign: String) -> Error {
    Error::new(format!("the file is cut off: {sign}")).with_help("copy or export it again")
}

fn line_ends(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// Finds the members of the object that starts `text`, and gives its length.
fn split(text: &[u8], members: &mut Vec<(Range<usize>, Range<usize>)>) -> Result<usize, Fault> {
    members.clear();
    let next = |from: usize| {
        let is_token = |(_, byte): &(usize, u8)| !matches!(byte, b' ' | b'\t' | b'\r' | b'\n');
        (from..).zip(text[from..].iter().copied()).find(is_token).ok_or(Fault::Cut)
    };
    let expected = |at: usize, what: &str| Err(Fault::Broken(at, format!("expected {what}")));
    let mut at = 1;
    loop {
        let name = match next(at)? {
            (end, b'}') if members.is_empty() => return Ok(end + 1),
            (start, b'"') => value_at(text, start)?,
            (other, _) => return expected(other, "a name in double quotes"),
        };
        let value = match next(name.end)? {
            (colon, b':') => value_at(text, next(colon + 1)?.0)?,
            (other, _) => return expected(other, "`:`"),
        };
        let after = next(value.end)?;
        members.push((name, value));
        match after {
            (comma, b',') => at = comma + 1,
            (end, b'}') => return Ok(end + 1),
            (other, _) => return expected(other, "`,` or `}`"),
        }
    }
}

#[inline]
fn value_at(text: &[u8], start: usize) -> Result<Range<usize>, Fault> {
    let rest = &text[start..];
    match serde_json::Deserializer::from_slice(rest).into_iter::<&RawValue>().next() {
        Some(Ok(value)) => Ok(start..start + value.get().len()),
        Some(Err(error)) if !error.is_eof() => {
            for word in WITHOUT_DIGITS.map(|(word, _)| word.as_bytes()) {
                if rest.starts_with(word) {
                    return Ok(start..start + word.len());
                } else if word.starts_with(rest) {
                    return Err(Fault::Cut);
                }
            }
            let cause = error.to_string();
            Err(Fault::Broken(start, cause.split(" at line ").next().unwrap_or_default().to_owned()))
        }
        _ => Err(Fault::Cut),
    }
}

/// What a member's `value` is. A string is left as it is written, in its quotes.
#[inline]
pub(super) fn written(value: &[u8]) -> Cell<'_> {
    match value {
        [b'"', ..] => Cell::Text(value),
        [b'{' | b'[', ..] => Cell::Nested(value),
        [b'n', ..] => Cell::Null,
        [first @ (b't' | b'f'), ..] => Cell::Other(Value::Bool(*first == b't')),
        [.., b'0'..=b'9'] => Cell::Number(value),
        _ => (WITHOUT_DIGITS.iter().find(|(word, _)| word.as_bytes() == value))
            .map_or(Cell::Number(value), |&(_, float)| Cell::Other(Value::Float64(float))),
    }
}

/// The characters of a name or a string.
#[inline]
pub(super) fn unquoted<'a>(string: &'a [u8], spare: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    if let [b'"', inner @ .., b'"'] = string
        && !inner.contains(&b'\\')
    {
        return Ok(inner);
    }
    let half_a_pair = |_| {
        Error::new("a string has half of a surrogate pair, which is no character")
            .with_help("mend the value, or export the file again")
    };
    *spare = serde_json::from_slice::<String>(string).map_err(half_a_pair)?.into_bytes();
    Ok(spare)
}
