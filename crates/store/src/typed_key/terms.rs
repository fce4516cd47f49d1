//! Cutting a typed key into its values.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use rowproof_model::Heading;

/// What comes along when a key is copied from a report or a statement.
const FILLERS: [&str; 6] = ["missing", "extra", "changed", "unsettled", "where", "and"];
const QUOTES: [char; 3] = ['\'', '"', '`'];

pub(super) struct Term {
    /// Its position in the key, if its column was named.
    pub column: Option<usize>,
    /// Without its quotes.
    pub text: String,
}

pub(super) fn terms(typed: &str, key: &[Heading]) -> Vec<Term> {
    let (mut terms, mut rest) = (Vec::new(), typed.trim_start_matches(is_separator));
    while !rest.is_empty() {
        let named = key.iter().enumerate().find_map(|(at, it)| Some((at, after_name(rest, &it.name)?)));
        let (column, value) = named.map_or((None, rest), |(at, value)| (Some(at), value));
        let (text, tail) = quoted(value).unwrap_or_else(|| bare(value));
        terms.push(Term { column, text });
        rest = tail.trim_start_matches(is_separator);
    }
    if terms.iter().any(|term| term.column.is_some()) {
        terms.retain(|term| term.column.is_some() || !FILLERS.contains(&term.text.to_lowercase().as_str()));
    }
    terms
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;|(){}[]".contains(c)
}

/// What follows `name =`, `table.name =` or `name:`.
fn after_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let word = text.split(|c| is_separator(c) || "=:".contains(c)).next()?;
    let unqualified = word.rfind('.').map(|dot| &text[dot + 1..]);
    [text].into_iter().chain(unqualified).find_map(|text| {
        let (start, rest) = text.trim_start_matches(QUOTES).split_at_checked(name.len())?;
        let value = rest.trim_start_matches(QUOTES).trim_start().strip_prefix(['=', ':'])?;
        start.eq_ignore_ascii_case(name).then(|| value.trim_start())
    })
}

/// Each number in `typed`, whatever stands around it.
pub(super) fn numbers(typed: &str) -> impl Iterator<Item = Term> {
    let words = typed
        .split(|c: char| !c.is_alphanumeric() && !"+-.".contains(c))
        .map(|word| word.trim_end_matches('.'));
    words.filter(|word| word.parse::<f64>().is_ok()).map(|word| Term { column: None, text: word.to_owned() })
}

/// A quote inside is doubled by some reports and not by others, so the closing one is told by what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|c| QUOTES.contains(c))?;
    let (mut value, mut rest) = (String::new(), &text[1..]);
    loop {
        let (part, tail) = rest.split_once(quote)?;
        value += part;
        if tail.chars().next().is_none_or(|next| is_separator(next) || next == '…') {
            return Some((value, tail));
        }
        value.push(quote);
        rest = tail.strip_prefix(quote).unwrap_or(tail);
    }
}

/// One word, or a date and its time.
fn bare(text: &str) -> (String, &str) {
    let word_end = |from: usize| text[from..].find(is_separator).map_or(text.len(), |end| from + end);
    let end = word_end(0);
    let next = text[end..].starts_with(' ').then(|| word_end(end + 1));
    match next.filter(|&next| text[end..next].contains(':') && moment(&text[..next]).is_some()) {
        Some(end) => (text[..end].to_owned(), text[end..].trim_start_matches(" UTC")),
        None => (text[..end].to_owned(), &text[end..]),
    }
}

/// A date or a time as a timestamp is shown: in UTC if it has an offset.
pub(super) fn moment(text: &str) -> Option<String> {
    // Digits alone would pass for a date.
    let text = Some(text).filter(|text| text.get(4..5) == Some("-"))?;
    let utc = text.parse::<Timestamp>().map(|instant| TimeZone::UTC.to_datetime(instant));
    Some(utc.or_else(|_| text.parse::<civil::DateTime>()).ok()?.to_string())
}

/// Undoes the signs by which reports show what cannot be seen.
pub(super) fn unescaped(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text.trim_matches('·'));
    while let Some((before, after)) = rest.split_once('\\') {
        let (c, tail) = escape(after).unwrap_or(('\\', after));
        plain += before;
        plain.push(c);
        rest = tail;
    }
    plain + rest
}

/// The character that `text` stands for after a backslash, and the rest.
fn escape(text: &str) -> Option<(char, &str)> {
    if let Some((digits, rest)) = text.strip_prefix("u{").and_then(|text| text.split_once('}')) {
        return Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest));
    }
    let known = [('n', '\n'), ('r', '\r'), ('t', '\t'), ('0', '\0'), ('\\', '\\')];
    known.into_iter().find_map(|(sign, c)| Some((c, text.strip_prefix(sign)?)))
}
