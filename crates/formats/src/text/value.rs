//! Values on a terminal: nothing hidden, nothing that the terminal would obey, and nothing too long.

use rowproof_model::{Sides, Value};

/// The most characters that are shown of a value, and how many of them come before the first that differs.
const SHOWN: usize = 48;
const LEAD: usize = 16;

/// `text` with control, invisible and look-alike spacing characters written as escapes.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\0' => shown.extend(c.escape_default()),
            _ if is_hidden(c) => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown
}

fn is_hidden(c: char) -> bool {
    // After a letter, `escape_debug` leaves combining marks alone and escapes only what cannot be printed.
    let unprintable = || format!("a{c}").escape_debug().count() > 2;
    // A separate accent looks just like the letter that has it built in.
    let disguised = matches!(c, '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}' | '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}');
    c.is_control() || (!c.is_ascii() && (c.is_whitespace() || disguised || unprintable()))
}

pub fn one(value: Value<'_>, scale: usize) -> String {
    excerpt(value, &plain(value, scale), 0)
}

/// Excerpts of two values that differ, each of which includes the first difference.
pub fn contrast(values: Sides<Value<'_>>, scales: Sides<usize>) -> Sides<String> {
    let texts = Sides::from_fn(|side| plain(values[side], scales[side]));
    let is_long = texts.any(|text| text.chars().nth(SHOWN).is_some());
    let texts = is_long.then(|| super::json::tidied(values, &texts)).flatten().unwrap_or(texts);
    let shared = texts
        .source
        .chars()
        .zip(texts.target.chars())
        .take_while(|(source, target)| source == target)
        .count();
    let from = if shared + LEAD > SHOWN && texts.any(|text| text.chars().nth(SHOWN).is_some()) {
        shared - LEAD
    } else {
        0
    };
    Sides::from_fn(|side| excerpt(values[side], &texts[side], from))
}

pub fn plain(value: Value<'_>, scale: usize) -> String {
    match value {
        Value::Number(number) if number.scale() < scale => {
            let point = if number.scale() == 0 { "." } else { "" };
            format!("{number}{point}{}", "0".repeat(scale - number.scale()))
        }
        Value::Float64(float) if float.is_finite() => format!("{float:?}"),
        Value::Float32(float) if float.is_finite() => format!("{float:?}"),
        other => other.to_string(),
    }
}

fn excerpt(value: Value<'_>, text: &str, from: usize) -> String {
    let mut rest = text.chars().skip(from);
    let part: String = rest.by_ref().take(SHOWN).collect();
    let (before, after) = (if from > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" });
    match value {
        Value::Text(bytes) if str::from_utf8(bytes).is_ok() => {
            format!("{before}'{}'{after}", visible(&part.replace('\\', "\\\\").replace('\'', "''")))
        }
        _ => format!("{before}{}{after}", visible(&part)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_spelled_out() {
        let text = "a\u{a0}b\u{200b}\t\u{1b}[2J e\u{301} é 東 नमस्ते \u{202e}\\n";
        let shown = r"'a\u{a0}b\u{200b}\t\u{1b}[2J e\u{301} é 東 नमस्ते \u{202e}\\n'";
        assert_eq!(one(Value::text(text), 0), shown);
    }

    #[test]
    fn long_json_is_shown_where_it_differs_and_not_where_its_keys_are_reordered() {
        let filler = "-".repeat(99);
        let texts = Sides {
            source: format!(r#"{{"a":"{filler}","z":1}}"#),
            target: format!(r#"{{"z":2,"a":"{filler}"}}"#),
        };
        let shown = contrast(texts.as_ref().map(|text| Value::Json(text.as_bytes())), Sides::default());
        assert!(shown.source.ends_with(r#""z": 1}"#) && shown.target.ends_with(r#""z": 2}"#), "{shown:?}");
    }

    #[test]
    fn long_values_are_shown_where_they_differ() {
        let texts =
            Sides { source: "x", target: "y" }.map(|middle| format!("{0}{middle}{0}", "-".repeat(500)));
        let shown = contrast(texts.as_ref().map(|text| Value::text(text)), Sides::default());
        assert_eq!(shown.source, format!("…'{}x{}'…", "-".repeat(16), "-".repeat(31)));
        assert_eq!(shown.target, shown.source.replace('x', "y"));
    }
}
