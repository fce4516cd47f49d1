//! Comparing the target's row with every version that it may rightly hold. No I/O.

use rowproof_model::{Kind, Result, RowBuf, Side, Sides, Value};

use super::versions::{Values, Version, Window};
use crate::merge::{Finding, compare_group};
use crate::scan::Reader;

/// What one round shows, given the log.
pub(super) enum Sighting {
    /// The log has nothing to add to the reads.
    Unknown,
    /// The source's rows may have been written, and the log cannot tell to what.
    Written,
    /// The source's rows held still throughout.
    Unwritten,
    /// The target holds one of the versions.
    Rightful,
    /// It holds none. This is how it differs from the closest.
    Outside(Finding),
}

/// The rows that were read within a window: the source's at its start and at its end, and the target's in between.
pub(super) struct Reads<'a> {
    pub first: &'a [RowBuf],
    pub target: &'a [RowBuf],
    pub last: &'a [RowBuf],
}

pub(super) fn sight(reader: &Reader<'_>, window: &Window, reads: &Reads<'_>) -> Result<Sighting> {
    Ok(match compare_versions(reader, window, reads)? {
        Sighting::Unwritten | Sighting::Outside(_) if window.is_doubtful => Sighting::Unknown,
        sighting => sighting,
    })
}

fn compare_versions(reader: &Reader<'_>, window: &Window, reads: &Reads<'_>) -> Result<Sighting> {
    let Reads { first, target, last } = *reads;
    if window.versions.is_empty() {
        return Ok(if first == last { Sighting::Unwritten } else { Sighting::Unknown });
    }
    // A version tells of one row, and not of the others that share its key.
    let is_whole_story = reader.plan.has_unique_key(Side::Source) && !reader.plan.picking.source.is_needed();
    if !is_whole_story || [first, target, last].iter().any(|rows| rows.len() > 1) {
        return Ok(Sighting::Written);
    }
    // The log does not tell whether a version passes a filter.
    let is_filtered = Side::BOTH.into_iter().any(|side| reader.plan.filter(side).is_some());
    let versions = if is_filtered && first.is_empty() { &window.versions } else { since_read(window, first) };
    let compare = |source: &[RowBuf]| compare_group(reader.plan, reader.strategy, Sides { source, target });
    let distance = |finding: &Finding| (finding.kind != Kind::Changed, finding.columns.len());
    let (mut findings, mut is_refuted) = (Vec::new(), !(is_filtered && target.is_empty()));
    let Some(finding) = compare(first)?.pop() else { return Ok(Sighting::Rightful) };
    findings.push((distance(&finding), finding));
    for Version { values, .. } in versions {
        let Some(mut finding) = compare(&filled(values, last.first().or(first.first())))?.pop() else {
            return Ok(Sighting::Rightful);
        };
        let is_told =
            |&column: &usize| values.as_ref().and_then(|cells| cells.get(column)?.as_ref()).is_some();
        // Every column counts here, or a version would seem closer than a read that is wrong only in an untold one.
        let how_far = distance(&finding);
        finding.columns.retain(is_told);
        is_refuted &= finding.kind != Kind::Changed || !finding.columns.is_empty();
        findings.push((how_far, finding));
    }
    let Some(finding) = compare(last)?.pop() else { return Ok(Sighting::Rightful) };
    findings.push((distance(&finding), finding));
    if !is_refuted {
        return Ok(Sighting::Unknown);
    }
    // Versions count against the target only if they account for what the source itself was seen to hold.
    if !window.before.iter().chain(&window.versions).any(|version| fits(&version.values, last)) {
        return Ok(Sighting::Written);
    }
    let closest = findings.into_iter().rev().min_by_key(|&(distance, _)| distance);
    Ok(closest.map_or(Sighting::Unknown, |(_, finding)| Sighting::Outside(finding)))
}

/// The versions from the earliest transaction that `read` may have seen. Older ones were gone before the fence.
fn since_read<'a>(window: &'a Window, read: &[RowBuf]) -> &'a [Version] {
    let was_read = |version: &&Version| fits(&version.values, read);
    let is_newer_than_mark = !window.before.is_empty() && !window.before.iter().any(|it| was_read(&it));
    match window.versions.iter().find(was_read).filter(|_| is_newer_than_mark) {
        Some(seen) => &window.versions[window.versions.partition_point(|it| it.order < seen.order)..],
        None => &window.versions,
    }
}

/// Whether `rows` agree with all that the log tells of a version.
fn fits(values: &Values, rows: &[RowBuf]) -> bool {
    match (values, rows.first()) {
        (Some(cells), Some(row)) => {
            let mut pairs = cells.iter().zip(row.as_row().split_each());
            pairs.all(|(told, read)| told.as_ref().is_none_or(|told| told.as_row() == read))
        }
        (values, row) => values.is_none() && row.is_none(),
    }
}

/// A version's row, if it has one, with what the log does not tell taken from `read`.
fn filled(values: &Values, read: Option<&RowBuf>) -> Vec<RowBuf> {
    let Some(cells) = values else { return Vec::new() };
    let (mut row, mut read) = (RowBuf::new(), read.map(RowBuf::as_row).unwrap_or_default().split_each());
    for told in cells.iter() {
        match told.as_ref().map(RowBuf::as_row).or(read.next()) {
            Some(cell) => row.push_row(cell),
            None => row.push(Value::Null),
        }
    }
    vec![row]
}
