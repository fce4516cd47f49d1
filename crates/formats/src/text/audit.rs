//! The audit record in three lines, and one more if options were given. Several parts are summed up.

use rowproof_model::audit::{Part, Settings};
use rowproof_model::{Audit, Side, counted};

use super::{FAINT, styled, visible};
use crate::audit::{Seen, UNKNOWN, flags, period};

/// Nothing for a run that has no record.
pub(super) fn lines(id: &str, audit: &Audit) -> String {
    let parts = &audit.parts;
    // A part that was killed has no end, and is the last only if none began after it.
    let last = parts.iter().max_by_key(|part| part.ended.unwrap_or(part.started));
    let Some((first, last)) = parts.iter().min_by_key(|part| part.started).zip(last) else {
        return String::new();
    };
    let versions = distinct(parts.iter().map(|part| Some(part.rowproof.as_str()))).unwrap_or_default();
    let pieces = match (first.shard, parts.len()) {
        (Some(_), count) => format!(", in {}", counted(count as u64, "shard")),
        (None, 1) => String::new(),
        (None, count) => format!(", in {count} parts"),
    };
    let run = format!("{id}, rowproof {versions}, {}{pieces}", period(first.started, last.ended));
    let sides = Side::BOTH.map(|side| (side.word(), server(parts, (first, last), side)));
    let all =
        [("run", run)].into_iter().chain(sides).chain(options(audit).map(|options| ("options", options)));
    all.map(|(label, text)| styled(FAINT, format!("{label:7}  {}", visible(&text))) + "\n").collect()
}

fn server(parts: &[Part], (first, last): (&Part, &Part), side: Side) -> String {
    let seen: Vec<_> = parts.iter().map(|part| Seen::of(part, side)).collect();
    let Some(version) = distinct(seen.iter().map(|seen| seen.version)) else {
        return "not reached".to_owned();
    };
    let identity = distinct(seen.iter().map(|seen| seen.identity)).unwrap_or(format!("identity {UNKNOWN}"));
    let (start, end) = (Seen::of(first, side).start_position, Seen::of(last, side).end_position);
    let is_file = seen.iter().any(Seen::is_file);
    let user = distinct(seen.iter().map(|seen| seen.user)).or((!is_file).then(|| UNKNOWN.to_owned()));
    let user = user.map(|user| format!(", user {user}")).unwrap_or_default();
    let positions = match (start, end) {
        (None, None) => format!("log position {UNKNOWN}"),
        (Some(start), Some(end)) if start == end => format!("{start} throughout"),
        _ => format!("{} → {}", start.unwrap_or(UNKNOWN), end.unwrap_or(UNKNOWN)),
    };
    format!("{version}, {identity}{user}; {positions}")
}

/// Without what the report shows anyway: its tables, and the usual mode.
fn options(audit: &Audit) -> Option<String> {
    if audit.options.is_empty() {
        return Some(UNKNOWN.to_owned());
    }
    let of = |settings: &Settings| {
        let is_shown = |(key, values): &&(String, Vec<String>)| {
            key != "tables" && (key != "mode" || values != &["rows"])
        };
        let flags = Some(flags(settings.given.iter().filter(is_shown))).filter(|flags| !flags.is_empty())?;
        Some(settings.table.as_ref().map(|table| format!("for {table}: ")).unwrap_or_default() + &flags)
    };
    audit.options.iter().filter_map(of).reduce(|all, one| format!("{all}; {one}"))
}

/// Each value that is known, once.
fn distinct<'a>(values: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    let mut all = Vec::new();
    for value in values.flatten() {
        all.extend((!all.contains(&value)).then_some(value));
    }
    (!all.is_empty()).then(|| all.join(" and "))
}
