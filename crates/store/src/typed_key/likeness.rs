//! Whether a value may be the one that was typed. A value too many costs a glance, and one too few hides a row.

use rowproof_model::Value;
use unicode_normalization::UnicodeNormalization;

use super::terms::{Term, moment, unescaped};

/// One typed value, read as each type.
#[derive(Default)]
pub(super) struct Pattern {
    column: Option<usize>,
    integer: Option<i128>,
    float: Option<f64>,
    truth: Option<bool>,
    moment: Option<String>,
    /// Text must contain one of these. If there are none, it must have no letter or digit either.
    letters: Vec<String>,
}

impl Pattern {
    /// Never none. Punctuation that stands alone counts only if there is nothing else.
    pub(super) fn all(terms: &[Term]) -> Vec<Pattern> {
        let all = Vec::from_iter(terms.iter().map(Pattern::of).filter(|it| !it.letters.is_empty()));
        if all.is_empty() { vec![Pattern::default()] } else { all }
    }

    pub(super) fn of(Term { column, text }: &Term) -> Pattern {
        let truth = match text.to_lowercase().as_str() {
            "true" | "t" | "yes" | "1" => Some(true),
            "false" | "f" | "no" | "0" => Some(false),
            _ => None,
        };
        let spellings = [text.trim_start_matches("0x"), &unescaped(text)].map(letters);
        Pattern {
            column: *column,
            integer: text.parse().ok(),
            float: text.parse().ok(),
            truth,
            moment: moment(text),
            letters: spellings.into_iter().filter(|letters| !letters.is_empty()).collect(),
        }
    }

    /// `at` is the value's position in its key.
    pub(super) fn fits(&self, at: usize, value: Value<'_>) -> bool {
        match value {
            _ if self.column.is_some_and(|column| column != at) => false,
            _ if let Some((own, typed)) = value.as_i128().zip(self.integer) => own == typed,
            Value::Number(_) | Value::Float32(_) | Value::Float64(_) => {
                self.float.is_some_and(|typed| value.to_string().parse() == Ok(typed))
            }
            Value::Bool(own) => self.truth == Some(own),
            _ => {
                let own = letters(&value.to_string());
                let is_moment =
                    |typed: &String| value.as_date_time().is_some_and(|own| own.to_string() == *typed);
                (own.is_empty() && self.letters.is_empty())
                    || self.letters.iter().any(|typed| own.contains(typed))
                    || self.moment.as_ref().is_some_and(is_moment)
            }
        }
    }
}

/// Its letters and digits, in lower case and without accents. The `T` between a date and its time is none.
fn letters(text: &str) -> String {
    let is_time = text.get(4..5) == Some("-") && text.get(10..11) == Some("T");
    let is_kept = |c: &char| c.is_alphanumeric() && !(is_time && *c == 'T');
    if text.is_ascii() {
        return text.chars().filter(is_kept).map(|c| c.to_ascii_lowercase()).collect();
    }
    text.nfkd().filter(is_kept).flat_map(char::to_lowercase).collect()
}
