//! A table's numbers as people are shown them. A 0 claims that nothing differs, so it stands only where that is proven.

use std::fmt;

use rowproof_model::{Grouped, Kind, Mode, Sides, Subject, TableResult, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exact(u64),
    AtLeast(u64),
    NotCounted,
    /// There was nothing to count, or no need to.
    Blank,
}

impl Count {
    pub fn of(found: u64, is_whole: bool) -> Count {
        match (found, is_whole) {
            (_, true) => Count::Exact(found),
            (0, false) => Count::NotCounted,
            (_, false) => Count::AtLeast(found),
        }
    }

    /// Whether a narrow screen can do without it under this title. That a side has no rows is worth its room.
    pub fn is_idle(self, title: &str) -> bool {
        self == Count::Blank || (self == Count::Exact(0) && !title.ends_with("rows"))
    }

    /// The least that it can be.
    pub fn least(self) -> u64 {
        match self {
            Count::Exact(count) | Count::AtLeast(count) => count,
            Count::NotCounted | Count::Blank => 0,
        }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Count::Exact(count) => Grouped(count).fmt(f),
            Count::AtLeast(count) => write!(f, "at least {}", Grouped(count)),
            Count::NotCounted => f.write_str("not counted"),
            Count::Blank => f.write_str("-"),
        }
    }
}

/// The kinds of difference that a mode counts.
pub fn kinds(mode: Mode) -> &'static [Kind] {
    match mode {
        Mode::Rows => Kind::ALL,
        Mode::Keys => &[Kind::Missing, Kind::Extra],
        _ => &[],
    }
}

/// Whether every differing row of those `kinds` was counted.
pub fn is_whole(table: &TableResult) -> bool {
    let has_listed = table.found.total() > 0 || table.unsettled > 0;
    table.rows_verdict() == Verdict::Identical
        || (table.verdict != Verdict::Failed && has_listed && !table.is_cut_short())
}

/// What goes before counts that may be too low.
pub(crate) fn hedge(table: &TableResult) -> &'static str {
    if is_whole(table) { "" } else { "at least " }
}

/// Every number that `mode` gives of a table, with its title.
pub fn numbers(table: &TableResult, mode: Mode) -> Vec<(&'static str, Count)> {
    let (is_whole, is_paired) = (is_whole(table), table.subject.names.all(Option::is_some));
    let count = |found| if is_paired { Count::of(found, is_whole) } else { Count::Blank };
    let unknown = if is_paired && !is_whole { Count::NotCounted } else { Count::Blank };
    let sizes = [("source rows", table.rows.source), ("target rows", table.rows.target)];
    let sizes = sizes.map(|(title, rows)| (title, rows.map_or(unknown, Count::Exact)));
    let structure = table.structure.as_ref().map(|it| Count::Exact(it.mismatches.len() as u64));
    (sizes.into_iter().filter(|_| mode != Mode::Structure))
        .chain(kinds(mode).iter().map(|&kind| (kind.word(), count(table.found[kind]))))
        .chain([("in flight", count(table.in_flight)), ("unsettled", count(table.unsettled))])
        .chain([("structure", structure.unwrap_or(unknown))])
        .collect()
}

/// The words that stand for the verdict of a table that differs because one side lacks it.
pub fn absence(subject: &Subject, verdict: Verdict) -> Option<&'static str> {
    match subject.names {
        _ if verdict != Verdict::Different => None,
        Sides { target: None, .. } => Some("missing from the target"),
        Sides { source: None, .. } => Some("only in the target"),
        _ => None,
    }
}

/// Tables sort by this, trouble first. Those that a run merely did not reach must not bury those that differ.
pub fn urgency(subject: &Subject, verdict: Verdict, has_errors: bool) -> u8 {
    match verdict {
        Verdict::Failed if has_errors => 0,
        Verdict::Different if subject.names.target.is_none() => 1,
        Verdict::Different => 2,
        Verdict::Inconclusive => 3,
        Verdict::Failed => 4,
        Verdict::Identical => 5,
    }
}
