//! How a watch stands: a line for each table, the reasons, and one sentence.

use std::cmp::Reverse;
use std::time::Duration;

use rowproof_model::{Basis, DateTime, Grouped, Side, TableStatus, Verdict, WatchStatus, counted};

use super::{grouped, listed, resting};
use crate::audit::to_the_second;
use crate::text::grid::{self, Cell};
use crate::text::{FAINT, error, styled, verdict_style, visible};
use crate::watch::{proven_as_of, verdict};

/// The whole status. Ages are counted up to its own time, which it gives.
pub fn watch_status(status: &WatchStatus) -> String {
    let logs = Side::BOTH.map(|side| {
        let log = &status.logs[side];
        let state = match (&log.position, &log.problem) {
            (Some(position), _) => format!("read to {position}, {}", counted(log.changes, "change")),
            (None, Some(problem)) => format!("not followed: {problem}"),
            (None, None) => "not followed".to_owned(),
        };
        vec![Cell::left(format!("{side} log")).style(FAINT), Cell::left(visible(&state))]
    });
    let at = vec![Cell::left("status at").style(FAINT), Cell::left(to_the_second(status.at) + " UTC")];
    let facts = grid::render(&Vec::from_iter(logs.into_iter().chain([at])), "", "  ");
    format!("{}{}\n{facts}{}\n", tables(status, usize::MAX, ""), reasons(status), headline(status))
}

/// If there are more than `most`, those that are worst off.
pub(super) fn tables(status: &WatchStatus, most: usize, indent: &str) -> String {
    let mut shown = Vec::from_iter(&status.tables);
    if shown.len() > most {
        shown.sort_by_key(|table| (Reverse(table.verdict()), table.proven.as_ref().map(|it| it.at)));
        shown.truncate(most);
    }
    let counts = ["backlog", "missing", "extra", "changed", "unsettled", "resolved"].map(Cell::right);
    let header = ["table", "rests on", "proven as of"].map(Cell::left).into_iter().chain(counts);
    let mut rows = vec![header.chain([Cell::left("state")]).map(|cell| cell.style(FAINT)).collect()];
    rows.extend(shown.iter().map(|table| line(table, status.at)));
    if let more @ 1.. = status.tables.len() - shown.len() {
        rows.push(vec![Cell::left(format!("and {}", counted(more as u64, "more table"))).style(FAINT)]);
    }
    if shown.is_empty() { String::new() } else { grid::render(&rows, indent, "   ") }
}

fn line(table: &TableStatus, now: DateTime) -> Vec<Cell> {
    let proven = table.proven.as_ref().map_or("-".to_owned(), |proven| as_of(proven.at, now));
    let open = table.open;
    let counts = [table.backlog, open.missing, open.extra, open.changed, table.unsettled, table.resolved];
    let verdict = table.verdict();
    let state = match (verdict, table.only_on) {
        (_, Some(side)) => format!("only in the {side}"),
        (Verdict::Identical, _) => "no differences".to_owned(),
        (Verdict::Inconclusive, _) if table.is_stale => "stale".to_owned(),
        (Verdict::Inconclusive, _) if table.proven.is_none() || table.has_gap => "not proven".to_owned(),
        _ => verdict.to_string(),
    };
    let basis = if table.only_on.is_some() { "-" } else { table.basis.word() };
    // Before its first proof, a zero would claim that nothing differs.
    let shown = |count| {
        if count == 0 && table.proven.is_none() { "-".to_owned() } else { Grouped(count).to_string() }
    };
    let mut cells = vec![Cell::left(visible(&table.name)), Cell::left(basis), Cell::left(proven)];
    cells.extend(counts.map(|count| Cell::right(shown(count))));
    cells.push(Cell::left(state).style(verdict_style(verdict)));
    cells
}

fn reasons(status: &WatchStatus) -> String {
    let swept =
        status.tables.iter().filter(|table| table.basis == Basis::Sweep && table.sweep_reason.is_some());
    let swept = grouped(swept.map(|table| (table.sweep_reason.as_deref(), table.name.as_str())));
    // For a table on the sweep, being compared is nothing new.
    let logged = status.tables.iter().filter(|table| table.basis == Basis::Logs || table.proven.is_none());
    let compared = logged.filter_map(|table| Some((table.comparing.as_deref()?, &*table.name)));
    let compared = grouped(compared)
        .into_iter()
        .map(|(reason, names)| format!("comparing {} in full, because {}", listed(&names), visible(reason)));
    let notes = swept.iter().map(|(reason, names)| resting(names, *reason)).chain(compared);
    let mut text: String = notes.map(|note| format!("{} {note}\n", styled(FAINT, "note:"))).collect();
    for table in &status.tables {
        text.extend(table.errors.iter().map(|it| format!("{}: {}", visible(&table.name), error(it))));
    }
    if text.is_empty() { text } else { format!("\n{text}") }
}

/// The sentence in its colour, and what the watch has yet to do.
pub(super) fn headline(status: &WatchStatus) -> String {
    let mut text = styled(verdict_style(verdict(status)), watch_sentence(status)) + ".";
    if let backlog @ 1.. = sum(status, |table| table.backlog) {
        text += &format!(" Backlog: {}.", counted(backlog, "key"));
    }
    text.extend(status.waiting_for.as_ref().map(|what| format!(" Waiting for {}.", visible(what))));
    text
}

/// It never says "identical", which only a proof at both sides' current positions can.
pub fn watch_sentence(status: &WatchStatus) -> String {
    let all = counted(status.tables.len() as u64, "table");
    let of_all = |test: fn(&TableStatus) -> bool| match status.tables.iter().filter(|it| test(it)).count() {
        count if count == status.tables.len() => all.clone(),
        count => format!("{} of {all}", Grouped(count as u64)),
    };
    let (open, unsettled) = (sum(status, |table| table.open.total()), sum(status, |table| table.unsettled));
    let proven = proven_as_of(status);
    let mut parts = Vec::new();
    if open > 0 {
        parts.push(format!("{} in {}", counted(open, "open difference"), of_all(|it| it.open.total() > 0)));
    }
    if status.tables.iter().any(|table| table.only_on.is_some()) {
        parts.push(format!("{} on one side only", of_all(|table| table.only_on.is_some())));
    }
    if status.tables.iter().any(|table| !table.errors.is_empty()) {
        parts.push(format!("{} cannot be compared", of_all(|table| !table.errors.is_empty())));
    }
    if unsettled > 0 {
        parts.push(counted(unsettled, "unsettled key"));
    }
    if status.tables.iter().any(|table| table.is_stale) {
        parts.push(format!("{} overdue for a proof", of_all(|table| table.is_stale)));
    }
    let was_cut_off = |table: &TableStatus| table.has_gap && table.proven.is_some();
    if status.tables.iter().any(was_cut_off) {
        parts.push(format!("{} to be proven again", of_all(was_cut_off)));
    }
    match proven {
        _ if status.tables.is_empty() => parts.push("No table is watched yet".to_owned()),
        None if status.tables.iter().all(|table| table.only_on.is_some()) => {}
        None => {
            parts.push(format!("{} not proven yet", of_all(|it| it.proven.is_none() && it.only_on.is_none())))
        }
        Some(_) if parts.is_empty() => parts.push(format!("No differences in {all}")),
        Some(_) => {}
    }
    parts.extend(proven.map(|at| format!("as of {}", as_of(at, status.at))));
    parts.join(", ")
}

fn sum(status: &WatchStatus, count: fn(&TableStatus) -> u64) -> u64 {
    status.tables.iter().map(count).fold(0, u64::saturating_add)
}

/// `02:00:05 (3 s ago)`, with the date if it is not today's.
fn as_of(at: DateTime, now: DateTime) -> String {
    let (time, today) = (to_the_second(at), format!("{} ", now.date));
    format!("{} ({} ago)", time.strip_prefix(&today).unwrap_or(&time), age(now.since(at)))
}

/// `3 s`, `12 min`, `5 h`, `3 days`.
pub fn age(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
