//! HTML for values: nothing hidden, each change marked, and a long one cut only where it is equal or all marked.

use std::ops::Range;
use std::time::Instant;

use rowproof_model::{Sides, Value, counted};

use super::changes::changes;
use super::escaped;
use crate::text::{json, plain, visible};

/// How much is shown of a value, in characters.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// A value that is no longer is not cut.
    pub whole: usize,
    /// What a longer one keeps on each side of a change, and at each end of a long change.
    pub context: usize,
    /// How many of its changes it shows.
    pub changes: usize,
}

pub(super) fn one(value: Value<'_>, scale: usize, room: Room) -> String {
    marked(value, &plain(value, scale), &[], room)
}

/// Two values that differ, and whether they are JSON in another spelling than their own.
pub(super) fn contrast(
    values: Sides<Value<'_>>,
    scales: Sides<usize>,
    room: Room,
    deadline: Instant,
) -> (Sides<String>, bool) {
    // At one scale, since a further zero is no change.
    let own = values.map(|value| plain(value, scales.source.max(scales.target)));
    let tidied = json::tidied(values, &own);
    let texts = tidied.as_ref().unwrap_or(&own).as_ref().map(String::as_str);
    // The digits that two numbers of different sizes share stand for different amounts.
    let digits = texts.map(|text| text.trim_start_matches('-').split('.').next().map(str::len));
    let is_rescaled = values
        .all(|value| matches!(value, Value::Number(_) | Value::Float32(_) | Value::Float64(_)))
        && digits.source != digits.target;
    let changes = match is_rescaled || values.any(|value| value.is_null()) || texts.source == texts.target {
        true => vec![texts.map(|text| 0..text.len())],
        false => changes(texts, deadline),
    };
    let marks = |side| Vec::from_iter(changes.iter().map(|change| change[side].clone()));
    let shown = Sides::from_fn(|side| marked(values[side], texts[side], &marks(side), room));
    (shown, tidied.is_some_and(|tidied| tidied != own))
}

fn marked(value: Value<'_>, text: &str, marks: &[Range<usize>], room: Room) -> String {
    if value.is_null() {
        return r#"<span class="sign">NULL</span>"#.to_owned();
    }
    let is_cut = text.chars().nth(room.whole).is_some();
    let (context, most) = if is_cut { (room.context, room.changes) } else { (room.whole, marks.len()) };
    let (marks, unshown) = marks.split_at(most.min(marks.len()));
    let (mut html, mut start) = (String::new(), 0);
    for (at, mark) in marks.iter().enumerate() {
        html += &abridged(text, start..mark.start, (if at == 0 { 0 } else { context }, context), false);
        let changed = &text[mark.clone()];
        let inside = abridged(text, mark.clone(), (2 * context, context), changed.trim().is_empty());
        html += &format!("<mark{}>{inside}</mark>", code_points(changed));
        start = mark.end;
    }
    let end = unshown.first().map_or(text.len(), |next| next.start);
    html += &abridged(text, start..end, (if marks.is_empty() { room.whole } else { context }, 0), false);
    if !unshown.is_empty() {
        html += &format!("<i> and {}</i>", counted(unshown.len() as u64, "more change"));
    }
    let is_text = matches!(value, Value::Text(bytes) if str::from_utf8(bytes).is_ok());
    let quote = if is_text { r#"<span class="faint">'</span>"# } else { "" };
    format!("<bdi>{quote}{html}{quote}</bdi>")
}

/// A tooltip that tells letters apart which look alike, as a Latin and a Cyrillic `a` do.
fn code_points(changed: &str) -> String {
    if changed.is_ascii() || changed.chars().nth(4).is_some() {
        return String::new();
    }
    let points = changed.chars().map(|c| format!("U+{:04X}", u32::from(c)));
    format!(r#" title="{}""#, Vec::from_iter(points).join(" "))
}

/// The first `head` and the last `tail` characters of a part of `text`.
fn abridged(text: &str, part: Range<usize>, (head, tail): (usize, usize), shows_spaces: bool) -> String {
    let bytes = |sum: usize, c: char| sum + c.len_utf8();
    let head_end = text[part.clone()].chars().take(head).fold(part.start, bytes);
    let tail_start = part.end - text[head_end..part.end].chars().rev().take(tail).fold(0, bytes);
    let spelled = |range: Range<usize>| -> String {
        let is_edge = |at: usize| at == 0 || at + 1 == text.len();
        let characters = text[range.clone()].char_indices();
        characters.map(|(at, c)| character(c, shows_spaces || is_edge(range.start + at))).collect()
    };
    let gap = if head_end < tail_start { "<i>…</i>" } else { "" };
    format!("{}{gap}{}", spelled(part.start..head_end), spelled(tail_start..part.end))
}

fn character(c: char, shows_space: bool) -> String {
    let text = c.to_string();
    match c {
        ' ' if shows_space => r#"<span class="sign" title="space">·</span>"#.to_owned(),
        _ if c.is_ascii_alphanumeric() => text,
        _ if visible(&text) != text => format!(r#"<span class="sign">{}</span>"#, escaped(&text)),
        _ => escaped(&text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With brackets for marks, and no other tags.
    fn shown(source: Value<'_>, target: Value<'_>) -> [String; 2] {
        let room = Room { whole: 60, context: 4, changes: 3 };
        let (html, _) = contrast(Sides { source, target }, Sides::default(), room, Instant::now());
        [html.source, html.target].map(|html| {
            let html = html.replace("<mark", "[<").replace("</mark>", "]").replace("&quot;", "\"");
            html.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)).collect()
        })
    }

    #[test]
    fn a_cut_hides_no_change() {
        let text = |ends: &[&str]| -> String { ends.iter().map(|end| "same ".repeat(20) + end).collect() };
        let [source, target] = [text(&["1.", "x.", "\u{200b}"]), text(&["2.", ".", ""])];
        let wanted = [r"'…ame [1].sam…ame [x].sam…ame [\u{200b}]'", "'…ame [2].sam…ame [].sam…ame·[]'"];
        assert_eq!(shown(Value::text(&source), Value::text(&target)), wanted);
        let [source, target] = [text(&["1."; 5]), text(&["2."; 5])];
        assert!(
            shown(Value::text(&source), Value::text(&target))[0].ends_with("[1].sam… and 2 more changes'")
        );
    }

    #[test]
    fn json_is_marked_only_where_it_means_something_else() {
        let source = Value::Json(br#"{"b":[1.50,"\u00e9"],"a":12345678901234567890}"#);
        let target = Value::Json(r#"{"a": 12345678901234567891, "b": [1.5, "é"]}"#.as_bytes());
        assert_eq!(shown(source, target)[0], r#"{"a": 1234567890123456789[0], "b": [1.5, "é"]}"#);
    }

    #[test]
    fn numbers_of_different_sizes_are_marked_whole() {
        assert_eq!(shown(Value::Float64(6.25), Value::Float64(625.0)), ["[6.25]", "[625.0]"]);
        assert_eq!(shown(Value::integer(1234), Value::integer(1934)), ["1[2]34", "1[9]34"]);
    }

    #[test]
    fn values_that_are_spelled_alike_are_still_marked() {
        assert_eq!(shown(Value::text("7"), Value::integer(7)), ["'[7]'", "[7]"]);
        assert_eq!(shown(Value::Null, Value::text("NULL")), ["NULL", "'[NULL]'"]);
        assert_eq!(shown(Value::Json(b"[1, 2]"), Value::Json(b"[1,2]"))[0], "[1,[·]2]");
    }
}
