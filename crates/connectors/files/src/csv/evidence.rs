//! What a column's values show about its type and its spelling.

use rowproof_model::Type;
use serde::{Deserialize, Serialize};

use super::cells::{boolean, is_marker};
use super::moments::{self, DateOrder, Spelled};
use super::numbers::{Decimal, has_mark, is_code};
use super::records::{Field, Form};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Family {
    #[default]
    Text,
    Number,
    Moment,
    Time,
    Boolean,
}

impl Family {
    const ALL: [Family; 5] = [Family::Text, Family::Number, Family::Moment, Family::Time, Family::Boolean];

    pub fn of(text: &[u8]) -> Family {
        let is_date =
            |spelled: Spelled| DateOrder::ALL.iter().any(|&order| spelled.read(order, 2000).is_some());
        match () {
            () if Decimal::BOTH.iter().any(|mark| mark.respell(text, &mut Vec::new())) => Family::Number,
            () if Spelled::parse(text).is_some_and(is_date) => Family::Moment,
            () if moments::time(text).is_some() => Family::Time,
            () if boolean(text).is_some() => Family::Boolean,
            () => Family::Text,
        }
    }
}

/// A value, for a message.
#[derive(Clone, Debug)]
pub(crate) struct Example {
    pub line: u64,
    pub text: String,
}

/// The conventions that a column's values allow.
#[derive(Clone, Debug)]
pub(crate) struct Votes<T> {
    /// Those that every value so far can be read under. A value that none of them reads is not counted.
    pub left: Vec<T>,
    /// The first value that needs a convention.
    pub first: Option<Example>,
}

impl<T> Default for Votes<T> {
    fn default() -> Self {
        Votes { left: Vec::new(), first: None }
    }
}

impl<T: Copy> Votes<T> {
    fn cast(&mut self, line: u64, text: &[u8], mut reads: impl FnMut(T) -> bool) {
        if self.left.iter().any(|&convention| reads(convention)) {
            self.left.retain(|&convention| reads(convention));
            self.first
                .get_or_insert_with(|| Example { line, text: String::from_utf8_lossy(text).into_owned() });
        }
    }

    pub fn winner(&self) -> Option<T> {
        if let [only] = self.left[..] { Some(only) } else { None }
    }

    /// A value that is still ambiguous.
    pub fn doubt(&self) -> Option<&Example> {
        self.first.as_ref().filter(|_| self.left.len() > 1)
    }
}

/// How a column is written, for another file to hold its own against.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Style {
    pub family: Family,
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    /// What else is particular: a date's punctuation, a number's grouping, a boolean's length.
    pub marks: String,
    /// Whether NULL is `\N`, so that an empty field is empty text.
    pub is_dump: bool,
    /// Its field in the header, letter for letter.
    pub heading: Option<String>,
    /// The words in it that may stand for NULL, and an empty one if it has NULLs.
    pub markers: Vec<String>,
    /// Whether its name is surely one, as a JSON key is, and not a field of a first row.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_named: bool,
    #[serde(default, skip_serializing_if = "Content::is_text")]
    pub content: Content,
}

/// What a column holds besides NULLs. In a CSV file that is always text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    #[default]
    Text,
    OneType,
    Mixed,
}

impl Content {
    pub fn is_text(&self) -> bool {
        *self == Content::Text
    }
}

impl Style {
    /// The family to read both columns as, if their texts cannot be compared.
    pub fn common_family(&self, other: &Style) -> Option<Family> {
        let differ = self.marks != other.marks
            || self.decimal.zip(other.decimal).is_some_and(|(own, other)| own != other)
            || self.dates.zip(other.dates).is_some_and(|(own, other)| own != other);
        match (self.family, other.family) {
            (Family::Boolean, Family::Number) | (Family::Number, Family::Boolean) => Some(Family::Boolean),
            (own, other) => (own == other && own != Family::Text && differ).then_some(own),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    counts: [u64; 5],
    marks: [Option<String>; 5],
    pub decimal: Votes<Decimal>,
    pub dates: Votes<DateOrder>,
    /// The words that may stand for NULL, each where it was first seen.
    pub markers: Vec<Example>,
    /// The line of each family's first value.
    first_lines: [Option<u64>; 5],
    /// The line of the first value with spaces around it.
    pub padded: Option<u64>,
    pub has_comma: bool,
    pub has_empty: bool,
    pub has_quoted_empty: bool,
    pub has_escaped_null: bool,
    has_fraction: bool,
    has_time: bool,
    has_zone: bool,
    plain: Vec<u8>,
}

impl Evidence {
    pub fn new() -> Evidence {
        let mut evidence = Evidence::default();
        (evidence.decimal.left, evidence.dates.left) = (Decimal::BOTH.to_vec(), DateOrder::ALL.to_vec());
        evidence
    }

    pub fn see(&mut self, field: Field<'_>, line: u64) {
        let text = field.text.trim_ascii();
        self.has_empty |= field.text.is_empty() && field.form == Form::Bare;
        self.has_quoted_empty |= field.text.is_empty() && field.form == Form::Quoted;
        self.has_escaped_null |= field.form == Form::Null;
        if field.text.starts_with(b" ") || field.text.ends_with(b" ") {
            self.padded.get_or_insert(line);
        }
        if text.is_empty() || (is_marker(text) && field.form != Form::Quoted) {
            let is_new = !text.is_empty() && self.markers.iter().all(|seen| seen.text.as_bytes() != text);
            if is_new && field.form == Form::Bare {
                self.markers.push(Example { line, text: String::from_utf8_lossy(text).into_owned() });
            }
            return;
        }
        let family = Family::of(text);
        let is_code = family == Family::Number && is_code(text);
        let family = if is_code { Family::Text } else { family };
        self.counts[family as usize] += 1;
        if !is_code && !is_special(text) {
            self.first_lines[family as usize].get_or_insert(line);
        }
        match family {
            Family::Number => self.see_number(text, line),
            Family::Moment => self.see_moment(text, line),
            Family::Time | Family::Boolean | Family::Text => {}
        }
        self.marks[family as usize].get_or_insert_with(|| marks(family, text));
    }

    fn see_number(&mut self, text: &[u8], line: u64) {
        if has_mark(text) {
            self.decimal.cast(line, text, |mark| mark.respell(text, &mut self.plain));
        }
        self.has_comma |= text.contains(&b',');
        self.has_fraction |= text.len() > 18 || text.iter().any(|byte| b".,eE".contains(byte));
        if text.ends_with(b"-") || text.iter().any(|byte| !b"0123456789+-.eE".contains(byte)) {
            self.marks[Family::Number as usize] = Some("marked".to_owned());
        }
    }

    fn see_moment(&mut self, text: &[u8], line: u64) {
        let Some(spelled) = Spelled::parse(text) else { return };
        self.has_time |= spelled.has_time();
        self.has_zone |= spelled.has_zone();
        if spelled.own_order().is_none() {
            self.dates.cast(line, text, |order| spelled.read(order, 2000).is_some());
        }
    }

    pub fn first_line(&self, family: Family) -> Option<u64> {
        self.first_lines[family as usize]
    }

    /// That of most values, so that a few wrong ones show as differences.
    pub fn style(&self) -> Style {
        let all: u64 = self.counts.iter().sum();
        let family = Family::ALL.into_iter().find(|&family| self.counts[family as usize] * 2 > all);
        let family = family.unwrap_or_default();
        let marks = self.marks[family as usize].clone().unwrap_or_default();
        let null = (self.has_empty || self.has_escaped_null).then(String::new);
        let markers = self.markers.iter().map(|marker| marker.text.clone()).chain(null).collect();
        let (decimal, dates) = (self.decimal.winner(), self.dates.winner());
        Style { family, decimal, dates, marks, markers, ..Style::default() }
    }

    /// The narrowest type that holds every value.
    pub fn inferred(&self) -> Type {
        let family = self.style().family;
        match family {
            _ if self.has_quoted_empty || self.counts[family as usize] < self.counts.iter().sum() => {
                Type::TEXT
            }
            Family::Number if !self.has_fraction => Type::signed(64),
            Family::Moment if !self.has_time => Type::Date,
            Family::Moment if self.has_zone => Type::Instant { digits: 6 },
            family => widest(family),
        }
    }
}

/// What databases print for numbers and dates that have no digits or no day.
fn is_special(text: &[u8]) -> bool {
    matches!(text, b"NaN" | b"Infinity" | b"-Infinity" | b"infinity" | b"-infinity")
        || text.starts_with(b"0000-00-00")
        || text.ends_with(b" BC")
}

pub(crate) fn widest(family: Family) -> Type {
    match family {
        Family::Text => Type::TEXT,
        Family::Number => Type::Decimal { limits: None },
        Family::Moment => Type::Timestamp { digits: 6 },
        Family::Time => Type::Time { digits: 6 },
        Family::Boolean => Type::Boolean,
    }
}

fn marks(family: Family, text: &[u8]) -> String {
    match family {
        Family::Text | Family::Number => String::new(),
        Family::Boolean => {
            let is_yes_or_no = matches!(text.first(), Some(b'y' | b'Y' | b'n' | b'N'));
            let capitals = text.iter().take(2).filter(|byte| byte.is_ascii_uppercase()).count();
            format!("{is_yes_or_no} {} {capitals}", text.len() > 1)
        }
        Family::Moment | Family::Time => {
            let shape = |&byte: &u8| match byte {
                b'0'..=b'9' => '9',
                _ if byte.is_ascii_alphabetic() => 'a',
                _ => char::from(byte),
            };
            let mut shape: Vec<char> = text.iter().map(shape).collect();
            let starts_with_year = shape.starts_with(&['9'; 4]);
            shape.dedup();
            format!("{starts_with_year} {}", String::from_iter(shape).replace(":9.9", ":9"))
        }
    }
}
