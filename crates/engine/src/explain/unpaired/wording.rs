//! The words of the explanations. Each says only what was established.

use rowproof_model::{DateTime, Grouped, Row, Side, Subject, Value, counted};

use super::group::Group;
use super::ranges::Stretch;
use super::rekeyed::Rekeying;

/// Keys are cut down to this many columns, and text to this many characters.
const MOST_COLUMNS: usize = 3;
const MOST_CHARS: usize = 40;

pub(super) struct Words {
    pub text: String,
    pub redacted: String,
}

impl Words {
    /// For words that quote no value.
    pub(super) fn plain(text: impl Into<String>) -> Words {
        let text = text.into();
        Words { redacted: text.clone(), text }
    }

    fn and(self, more: Words) -> Words {
        Words { text: self.text + &more.text, redacted: self.redacted + &more.redacted }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Wording<'a> {
    pub subject: &'a Subject,
    /// The side that has the rows.
    pub side: Side,
}

impl<'a> Wording<'a> {
    fn name(self, column: usize) -> &'a str {
        self.subject.columns.get(column).map_or("", |heading| &heading.name)
    }

    pub(super) fn every_row(self) -> Words {
        Words::plain(format!("every row, since the {} has none", self.side.other()))
    }

    pub(super) fn rekeyed(self, Rekeying { shift, changed }: Rekeying) -> Words {
        let (other, key) = (self.side.other(), self.name(0));
        let mut words = Words::plain(format!("the {other} has the same values under another key"));
        if let Some(shift) = shift {
            let way = if (shift > 0) == (other == Side::Target) { "higher" } else { "lower" };
            let by = grouped(shift.saturating_abs());
            words.text = format!("the {other} has the same values, with {key} {by} {way}");
        }
        match changed[self.side] {
            0 => words,
            rows => words.and(Words::plain(format!(", as it has for {}", counted(rows, "changed row")))),
        }
    }

    pub(super) fn range(self, stretch: &Stretch, group: &Group) -> Words {
        let key_len = self.subject.key_len;
        let columns = if stretch.is_bounded_by_first_column() { 1 } else { key_len };
        let (keys, ends) = (self.keys(columns), self.ends(group, columns));
        let mut words = Words { text: format!("{keys} {ends}"), redacted: format!("one range of {keys}") };
        if let Some((column, day)) = group.one_day(1) {
            let start = format!(", all with {} on", self.name(column));
            words = words.and(Words { text: format!("{start} {day}"), redacted: format!("{start} one day") });
        }
        let is_last = stretch.gap.as_ref().is_some_and(|gap| gap.below.is_some() && gap.above.is_none());
        words.and(Words::plain(if is_last { ", after the last key that both sides have" } else { "" }))
    }

    pub(super) fn other_ranges(self, ranges: usize, group: &Group) -> Words {
        let key_len = self.subject.key_len;
        let redacted = format!("{} of {}", counted(ranges as u64, "more range"), self.keys(key_len));
        Words { text: format!("{redacted}, within {}", self.ends(group, key_len)), redacted }
    }

    /// `sampled` is how many matching rows were looked at, unless all were.
    pub(super) fn value(self, column: usize, value: Row<'_>, sampled: Option<u64>) -> Words {
        let name = self.name(column);
        let text = match value.get(0).unwrap_or(Value::Null) {
            Value::Null => format!("all with {name} NULL"),
            value => format!("all with {name} = {}", shown(value)),
        };
        Words { text, redacted: format!("all with one value of {name}") }.and(unlike(sampled))
    }

    pub(super) fn window(self, column: usize, [from, to]: [DateTime; 2], sampled: Option<u64>) -> Words {
        let name = self.name(column);
        let [first, last] = [from, to].map(|time| match from.nanos == 0 && to.nanos == 0 {
            true => time.date.to_string(),
            false => time.to_string().replace('T', " "),
        });
        let when = match () {
            () if from != to => format!("from {first} to {last}"),
            () if from.nanos == 0 => format!("on {first}"),
            () => format!("at {first}"),
        };
        let redacted = format!("all with {name} in one span of time");
        Words { text: format!("all with {name} {when}"), redacted }.and(unlike(sampled))
    }

    /// `ids`, `code`, or `(shop, id)`.
    fn keys(self, columns: usize) -> String {
        match self.name(0) {
            name if columns == 1 && (name == "id" || name.ends_with("_id")) => format!("{name}s"),
            _ => listed((0..columns).map(|column| self.name(column).to_owned())),
        }
    }

    fn ends(self, group: &Group, columns: usize) -> String {
        let [first, last] = [&group.first, &group.last].map(|end| {
            // Marked thousands could not be told from the commas of a list.
            let part = |value: Value<'_>| {
                value.as_i128().filter(|_| columns == 1).map_or_else(|| shown(value), grouped)
            };
            listed(end.get().key(columns).values().map(part))
        });
        format!("{first} to {last}")
    }
}

fn unlike(sampled: Option<u64>) -> Words {
    Words::plain(match sampled {
        Some(rows) => format!(", unlike the {} sampled", counted(rows, "matching row")),
        None => ", unlike every matching row".to_owned(),
    })
}

fn listed(parts: impl Iterator<Item = String>) -> String {
    let mut parts: Vec<_> = parts.take(MOST_COLUMNS + 1).collect();
    parts.get_mut(MOST_COLUMNS).into_iter().for_each(|more| *more = "…".to_owned());
    if parts.len() == 1 { parts.concat() } else { format!("({})", parts.join(", ")) }
}

fn grouped(number: i128) -> String {
    match u64::try_from(number.unsigned_abs()) {
        Ok(size) => format!("{}{}", if number < 0 { "-" } else { "" }, Grouped(size)),
        Err(_) => number.to_string(),
    }
}

fn shown(value: Value<'_>) -> String {
    let whole = value.to_string();
    let mut text = String::new();
    for c in whole.chars().take(MOST_CHARS) {
        if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) }
    }
    text.extend(whole.chars().nth(MOST_CHARS).map(|_| '…'));
    if matches!(value, Value::Text(_)) { format!("'{text}'") } else { text }
}
