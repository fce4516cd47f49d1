//! HTML for one difference: the source's row and the target's, side by side.

use std::time::{Duration, Instant};

use rowproof_model::{Difference, Kind, Persistence, Side, Sides, Value, counted};

use super::escaped;
use super::values::{self, Room};
use crate::report::value_at;

/// How much is shown of a difference.
struct Detail {
    /// The most differing columns. Equal ones are added until it has `usual_columns`.
    max_columns: usize,
    usual_columns: usize,
    room: Room,
    /// For the equal values of a changed row, which must not crowd out its changes.
    equal_room: Room,
    /// For an excerpt above a long value that differs, in which a mark would be hard to find.
    excerpt_room: Option<Room>,
    /// For finding the changes in all of its values.
    time: Duration,
}

const WHOLE: Room = Room { whole: 100_000, context: 200, changes: 500 };
/// A longer value, in bytes, gets an excerpt.
const LONG: usize = 1000;

const IN_A_LIST: Detail = Detail {
    max_columns: 40,
    usual_columns: 6,
    room: Room { whole: 200, context: 32, changes: 8 },
    equal_room: Room { whole: 60, context: 0, changes: 0 },
    excerpt_room: None,
    time: Duration::from_millis(50),
};
const ALONE: Detail = Detail {
    max_columns: usize::MAX,
    usual_columns: usize::MAX,
    room: WHOLE,
    equal_room: WHOLE,
    excerpt_room: Some(Room { whole: 200, context: 32, changes: 20 }),
    time: Duration::from_secs(2),
};

/// The table around what `row`, `linked_row` and `whole_row` make.
pub fn rows_table<'a>(rows: impl Iterator<Item = &'a str>) -> String {
    let titles = "<thead><tr><th>column</th><th>source</th><th>target</th></tr></thead>";
    format!(r#"<table class="rows">{titles}{}</table>"#, rows.collect::<String>())
}

/// One difference, as a `<tbody>` of bounded size.
pub(super) fn row(difference: &Difference) -> String {
    body(difference, &key(difference, IN_A_LIST.room), &IN_A_LIST)
}

/// The same, with its key as a link.
pub fn linked_row(difference: &Difference, address: &str) -> String {
    let link = format!(r#"<a href="{}">{}</a>"#, escaped(address), key(difference, IN_A_LIST.room));
    body(difference, &link, &IN_A_LIST)
}

/// With every column. Only huge values are cut.
pub fn whole_row(difference: &Difference) -> String {
    body(difference, &key(difference, ALONE.room), &ALONE)
}

fn key(difference: &Difference, room: Room) -> String {
    let side = if difference.kind == Kind::Extra { Side::Target } else { Side::Source };
    let parts = difference.key().map(|(heading, value)| {
        format!("{} = {}", escaped(&heading.name), values::one(value, heading.scales[side], room))
    });
    Vec::from_iter(parts).join(", ")
}

fn body(difference: &Difference, key: &str, detail: &Detail) -> String {
    let (subject, kind, deadline) = (&difference.subject, difference.kind, Instant::now() + detail.time);
    let doubt = if difference.persistence == Persistence::Unsettled { ", unsettled" } else { "" };
    let mut html = format!(
        r#"<tbody><tr class="key"><th colspan="3"><span class="badge {kind}">{kind}{doubt}</span> {key}</th></tr>"#
    );
    let others = (subject.key_len..subject.columns.len()).filter(|at| !difference.columns.contains(at));
    let mut columns: Vec<usize> = difference.columns.iter().copied().take(detail.max_columns).collect();
    columns.extend(others.take(detail.usual_columns.saturating_sub(difference.columns.len())));
    columns.sort_unstable();
    for &at in &columns {
        let (is_first, differs) = (columns.first() == Some(&at), difference.columns.contains(&at));
        let is_long = |side| matches!(value_at(difference, side, at), Some(Value::Text(bytes) | Value::Json(bytes) | Value::Bytes(bytes)) if bytes.len() > LONG);
        if let Some(room) = detail.excerpt_room.filter(|_| differs && Side::BOTH.into_iter().any(is_long)) {
            html.extend(line(difference, at, is_first, (room, "<small>its changes alone</small>"), deadline));
        }
        let room = if kind == Kind::Changed && !differs { detail.equal_room } else { detail.room };
        html.extend(line(difference, at, is_first, (room, ""), deadline));
    }
    let unshown = subject.columns.len().saturating_sub(subject.key_len + columns.len());
    if unshown > 0 {
        let differing = difference.columns.len().saturating_sub(detail.max_columns);
        let differing = if differing > 0 { format!(", {differing} of them changed") } else { String::new() };
        let more = counted(unshown as u64, "more column");
        html += &format!(r#"<tr><td colspan="3" class="faint">and {more}{differing}</td></tr>"#);
    }
    html + "</tbody>\n"
}

fn line(
    difference: &Difference,
    at: usize,
    is_first: bool,
    (room, caption): (Room, &str),
    deadline: Instant,
) -> Option<String> {
    let (heading, differs) = (difference.subject.columns.get(at)?, difference.columns.contains(&at));
    let held = Sides::from_fn(|side| value_at(difference, side, at));
    let unmarked = |side: Side| match held[side] {
        Some(value) => values::one(value, heading.scales[side], room),
        None if is_first => "<i>no such row</i>".to_owned(),
        None => String::new(),
    };
    let (Sides { source, target }, is_tidied) = match held {
        Sides { source: Some(source), target: Some(target) } if differs => {
            values::contrast(Sides { source, target }, heading.scales, room, deadline)
        }
        _ => (Sides::from_fn(unmarked), false),
    };
    let class = match difference.kind {
        Kind::Changed if differs => "differs",
        Kind::Changed => "faint",
        _ => "alone",
    };
    let (name, remark) =
        (escaped(&heading.name), if is_tidied { "<small>JSON, tidied and sorted</small>" } else { "" });
    Some(format!(
        r#"<tr class="{class}"><th>{name}{caption}{remark}</th><td>{source}</td><td>{target}</td></tr>"#
    ))
}
