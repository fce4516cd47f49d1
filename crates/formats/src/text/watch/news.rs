//! What a log says of a change in a watch's status, apart from its counts and times.

use std::collections::BTreeMap;

use rowproof_model::{Basis, Side, TableStatus, WatchStatus};

use super::{grouped, listed, resting};
use crate::text::{BAD, styled, visible};

/// A line for each thing that `now` has and `before` had not.
pub(super) fn news(before: Option<&WatchStatus>, now: &WatchStatus) -> Vec<String> {
    let mut lines = Vec::from_iter(Side::BOTH.into_iter().filter_map(|side| of_log(before, now, side)));
    let earlier = before.iter().flat_map(|status| &status.tables);
    let earlier: BTreeMap<&str, &TableStatus> = earlier.map(|table| (&*table.selector, table)).collect();
    let pairs = || now.tables.iter().map(|table| (earlier.get(&*table.selector).copied(), table));

    let alone = pairs().filter(|(old, new)| old.and_then(|old| old.only_on) != new.only_on);
    let alone = grouped(alone.filter_map(|(_, table)| Some((table.only_on?, &*table.name))));
    lines.extend(
        alone.iter().map(|(side, names)| {
            format!("{}: {}", styled(BAD, format!("only in the {side}")), listed(names))
        }),
    );

    // Until it has a reason, a table's basis is not decided.
    let swept = pairs().filter(|(old, new)| {
        new.basis == Basis::Sweep
            && new.sweep_reason.is_some()
            && old.is_none_or(|old| (old.basis, &old.sweep_reason) != (new.basis, &new.sweep_reason))
    });
    let swept = grouped(swept.map(|(_, table)| (table.sweep_reason.as_deref(), &*table.name)));
    lines.extend(swept.iter().map(|(reason, names)| resting(names, *reason)));

    let names_of = |test: fn(&TableStatus, &TableStatus) -> bool| {
        let names = pairs().filter(|(old, new)| old.is_some_and(|old| test(old, new)));
        Some(Vec::from_iter(names.map(|(_, table)| &*table.name))).filter(|names| !names.is_empty())
    };
    let logged =
        names_of(|old, new| old.sweep_reason.is_some() && old.basis != new.basis && old.proven.is_some());
    lines.extend(logged.map(|names| format!("the logs now keep the proof of {} current", listed(&names))));

    let problem = |table: &TableStatus| {
        let error = table.errors.first()?;
        Some(error.to_string() + &error.help().map(|help| format!("; help: {help}")).unwrap_or_default())
    };
    let failing = pairs().filter(|(old, new)| old.and_then(problem) != problem(new));
    let failing = grouped(failing.filter_map(|(_, table)| Some((problem(table)?, &*table.name))));
    lines.extend(failing.iter().map(|(problem, names)| {
        format!("{} {}: {}", styled(BAD, "cannot compare"), listed(names), visible(problem))
    }));
    let mended = names_of(|old, new| !old.errors.is_empty() && new.errors.is_empty());
    lines.extend(mended.map(|names| format!("{} can be compared again", listed(&names))));
    lines
}

fn of_log(before: Option<&WatchStatus>, now: &WatchStatus, side: Side) -> Option<String> {
    let (old, new) = (before.map(|status| &status.logs[side]), &now.logs[side]);
    match (&new.position, &new.problem) {
        (Some(position), _) if old.is_none_or(|old| old.position.is_none()) => {
            Some(format!("following the {side}'s log, at {}", visible(position)))
        }
        (None, Some(problem)) if old.is_none_or(|old| old.problem != new.problem) => {
            Some(format!("not following the {side}'s log: {}", visible(problem)))
        }
        _ => None,
    }
}
