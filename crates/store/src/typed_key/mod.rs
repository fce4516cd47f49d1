//! A key as a person gives it: typed from memory, or copied from a report, a page or a database's own client.

mod likeness;
mod terms;

use rowproof_model::{Difference, Row, Subject, Value};

use self::likeness::Pattern;
use self::terms::{Term, moment, numbers, terms, unescaped};
use crate::label;

pub struct TypedKey {
    spellings: Vec<String>,
    /// The ways to read it. A key resembles it if it fits every pattern of one of them.
    readings: Vec<Vec<Pattern>>,
    /// A key that is one number also resembles it if it is any of these, as in `#97` or `id IN (97, 194)`.
    numbers: Vec<Pattern>,
}

impl TypedKey {
    pub fn new(typed: &str, subject: &Subject) -> TypedKey {
        let terms = terms(typed, subject.key());
        let ungrouped = ungrouped(&terms);
        let readings = Vec::from_iter([terms].into_iter().chain(ungrouped));
        let mut spellings = vec![typed.to_owned()];
        for spelling in readings.iter().flat_map(|terms| spell(terms, subject.key_len)) {
            if !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
        TypedKey {
            spellings,
            readings: readings.iter().map(|terms| Pattern::all(terms)).collect(),
            numbers: numbers(typed).filter(|_| subject.key_len == 1).map(|term| Pattern::of(&term)).collect(),
        }
    }

    /// What it may be as a `Cursor::key_prefix`, the most literal first.
    pub fn spellings(&self) -> &[String] {
        &self.spellings
    }

    /// Whether it gives the values of `key`, or its first ones.
    pub fn gives(&self, key: Row<'_>) -> bool {
        let label = label::of_values(key.values());
        self.spellings.iter().any(|spelling| label.starts_with(&label::range(spelling).0))
    }

    /// Whether each of its values is in the key, in any column, case or punctuation. No index serves this.
    pub fn resembles(&self, difference: &Difference) -> bool {
        let held = [&difference.held_keys.source, &difference.held_keys.target].into_iter().flatten();
        let mut keys = [difference.row()].into_iter().chain(held.map(|key| key.as_row()));
        keys.any(|key| {
            let is_found = |pattern: &Pattern| {
                key.values()
                    .take(difference.subject.key_len)
                    .enumerate()
                    .any(|(at, value)| pattern.fits(at, value))
            };
            let is_number =
                matches!(key.get(0), Some(Value::Number(_) | Value::Float32(_) | Value::Float64(_)));
            self.readings.iter().any(|patterns| patterns.iter().all(is_found))
                || (is_number && self.numbers.iter().any(is_found))
        })
    }
}

/// `1,203,115` as one number.
fn ungrouped(terms: &[Term]) -> Option<Vec<Term>> {
    let (first, groups) = terms.split_first().filter(|(_, groups)| !groups.is_empty())?;
    let text: String = terms.iter().map(|term| term.text.as_str()).collect();
    let is_group = |term: &Term| term.column.is_none() && term.text.len() == 3;
    (groups.iter().all(is_group) && text.parse::<i128>().is_ok())
        .then(|| vec![Term { column: first.column, text }])
}

/// Nothing unless the terms are the key's first values.
fn spell(terms: &[Term], key_len: usize) -> Vec<String> {
    let mut terms = Vec::from_iter(terms);
    if terms.iter().all(|term| term.column.is_some()) {
        terms.sort_by_key(|term| term.column);
    }
    let is_in_place =
        terms.iter().enumerate().all(|(at, term)| term.column.is_none_or(|column| column == at));
    if !is_in_place || !(1..=key_len).contains(&terms.len()) {
        return Vec::new();
    }
    let ways: [fn(&str) -> Option<String>; 4] =
        [|_| None, |text| Some(unescaped(text)), moment, |text| Some(moment(text)? + "Z")];
    let spelled = |way: fn(&str) -> Option<String>| {
        Vec::from_iter(terms.iter().map(|term| way(&term.text).unwrap_or_else(|| term.text.clone())))
            .join(",")
    };
    ways.map(spelled).into()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rowproof_model::{Date, Heading, RowBuf, Sides, Value};

    use super::*;
    use crate::tests::difference;

    fn keyed(key: &[Value<'_>]) -> Difference {
        let heading = |name: &&str| Heading { name: (*name).to_owned(), ..Heading::default() };
        let columns = ["id", "my part"][..key.len()].iter().map(heading).collect();
        Difference {
            subject: Arc::new(Subject { columns, key_len: key.len(), ..Subject::default() }),
            rows: Sides { source: Some(RowBuf::from_iter(key.iter().copied())), target: None },
            ..difference(1)
        }
    }

    /// The three lists hold what gives the key, what only resembles it, and what does neither.
    #[track_caller]
    fn check(key: &[Value<'_>], exact: &[&str], alike: &[&str], other: &[&str]) {
        let difference = keyed(key);
        for (all, wanted) in [(exact, (true, true)), (alike, (false, true)), (other, (false, false))] {
            for text in all {
                let typed = TypedKey::new(text, &difference.subject);
                assert_eq!((typed.gives(difference.row()), typed.resembles(&difference)), wanted, "{text}");
            }
        }
    }

    #[test]
    fn numbers_are_found_in_any_spelling_but_never_by_a_part() {
        let exact = ["1203", " 1203.0 ", "1,203", "id = 1203", "ID=1203", "'1203'", "missing id = 1203"];
        check(&[Value::integer(1203)], &exact, &["01203", "+1203", "1.203e3"], &["120", "12030", "-1203"]);
        let exact = ["id: 1203", "orders.id=1203", r#"{"id":1203}"#, "[1203]"];
        let alike = ["#1203", "7, 1203", "id IN (1203, 7)", "id=7 or id=1203", "order 1203."];
        check(&[Value::integer(1203)], &exact, &alike, &["#120", "7, 12030"]);
        check(&[Value::Bool(true)], &["true"], &["t", "1", "TRUE"], &["false"]);
    }

    #[test]
    fn text_is_found_as_any_report_shows_it() {
        let exact = ["O'Brien, Zoë", "'O''Brien, Zoë'", "id = 'O'Brien, Zoë'", "\"O'Brien, Zoë\""];
        let alike = ["o'brien, zoe", "O'Brien, Zoe\u{308}", "id='O''Bri'…", "brien"];
        check(&[Value::text("O'Brien, Zoë")], &exact, &alike, &["O'Brian"]);
        check(&[Value::text("a\u{200b}\nb ")], &[r"id = 'a\u{200b}\nb·'"], &["ab"], &["ba"]);
        check(&[Value::text("")], &["''", "id = ''"], &[], &["a"]);
    }

    #[test]
    fn a_key_of_several_columns_is_found_by_any_of_them() {
        let exact = ["E U,7", "E U", "('E U', 7)", "id='E U' my part=7", "my part = 7 AND \"id\" = 'E U'"];
        let alike = ["7", "my part = 7", "7, e u", "E U 7"];
        check(
            &[Value::text("E U"), Value::integer(7)],
            &[r#"{"id":"E U","my part":7}"#, r#"["E U",7]"#],
            &[],
            &[],
        );
        check(&[Value::text("E U"), Value::integer(7)], &exact, &alike, &["E U,8", "id = 7"]);
    }

    #[test]
    fn times_and_bytes_are_found_as_the_engines_print_them() {
        let midnight = Date::from_days(19_783).midnight();
        let exact = ["2024-03-01 00:00", "2024-03-01 02:00:00.000+02", "2024-03-01 00:00:00 UTC"];
        check(&[Value::Instant(midnight)], &exact, &["2024-03"], &["2024-03-01 00:01"]);
        check(&[Value::Timestamp(midnight)], &["2024-03-01 00:00:00"], &[], &["2024-03-02"]);
        check(&[Value::Date(midnight.date)], &["2024-03-01"], &["2024-03-01 00:00:00"], &[]);
        check(&[Value::Bytes(b"\xde\xad")], &["0xdead"], &[r"\xDEAD", "X'DEAD'", "DEAD"], &["0xbeef"]);
        let hex = "AB".repeat(16);
        check(&[Value::Uuid([0xab; 16])], &[], &[&hex, &format!("0x{hex}")], &["ac"]);
    }
}
