//! Finding a value, or a window of time, that many unpaired rows share and no matching row does.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rowproof_model::{Date, DateTime, NANOS_PER_DAY, Result, Row};

use super::FEWEST_ROWS;
use super::chance::{Chance, all_lost, among, is_remote};
use super::entry::{EntryBuf, can_be_shared, time_of};
use super::pattern::{Pattern, holding};
use super::ranges::Stretch;
use super::spool::Spool;
use super::survey::{Surveyor, Witnesses};

/// Fewer anchors than this are never beyond chance.
const FEWEST_ANCHORS: u64 = 4;

/// The most candidates that are tried, each in one pass over the rows.
const MOST_TRIED: usize = 24;

/// How many times at either end of a window are looked at, and how many of them may be strays.
const EDGE_TIMES: usize = 64;
const MOST_STRAYS: usize = 4;

#[derive(Default)]
pub(super) struct Shared {
    /// A row belongs to the first that it fits.
    pub patterns: Vec<Pattern>,
    /// How many matching rows were seen not to fit them, unless all were.
    pub sampled: Option<u64>,
    /// The rows that fit one, those in the stretches that are left aside.
    pub rows: u64,
}

/// Also removes from `stretches` those that lie wholly within a pattern. `unpaired` is sorted.
pub(super) fn find(
    unpaired: &Spool,
    stretches: &mut Vec<Stretch>,
    surveyor: &mut Surveyor<'_>,
    columns: usize,
) -> Result<Shared> {
    let mut shared = Shared::default();
    let is_open = |witnesses: &Witnesses| {
        let anchors = witnesses.anchors.iter().map(|(anchor, _)| (anchor, 0.0));
        let fewest = if anchors.len() as u64 == unpaired.len { FEWEST_ROWS } else { FEWEST_ANCHORS };
        witnesses.are_all || !candidates(anchors, witnesses, columns, fewest).is_empty()
    };
    let Some(witnesses) = surveyor.witnesses(unpaired, is_open)? else { return Ok(shared) };
    let (patterns, are_all) = (beyond_chance(unpaired, &witnesses, columns)?, witnesses.are_all);
    if patterns.is_empty() {
        return Ok(shared);
    }
    let Some(matching) = surveyor.widen(witnesses, unpaired)? else { return Ok(shared) };
    shared.sampled = (!are_all).then_some(matching.len() as u64);
    for pattern in patterns.into_iter().take(MOST_TRIED) {
        let pattern = without_strays(pattern, unpaired)?;
        // A window falls as a whole: its pieces between such rows would be free of them only by chance.
        if matching.iter().any(|seen| pattern.fits(&seen.place, seen.row.as_row())) {
            continue;
        }
        let spans: Vec<_> = stretches.iter().map(Stretch::span).collect();
        let (mut within, mut outside) = (vec![0; spans.len()], 0);
        unpaired.each(|entry| {
            let fits = |pattern: &Pattern| pattern.fits(entry.place, entry.row);
            if !entry.is_rekeyed && fits(&pattern) && !shared.patterns.iter().any(fits) {
                *holding(&spans, entry.place).map_or(&mut outside, |at| &mut within[at]) += 1;
            }
        })?;
        let is_covered: Vec<_> = stretches.iter().zip(within).map(|(it, within)| it.rows == within).collect();
        // Times and batch numbers rise with the key, so they would only say of one stretch what its keys say.
        if outside >= FEWEST_ROWS || is_covered.iter().filter(|&&is_covered| is_covered).count() > 1 {
            let mut is_covered = is_covered.into_iter();
            let covered = stretches.extract_if(.., |_| is_covered.next() == Some(true));
            shared.rows += outside + covered.map(|stretch| stretch.rows).sum::<u64>();
            shared.patterns.push(pattern);
        }
    }
    Ok(shared)
}

struct Candidate {
    pattern: Pattern,
    rows: u64,
    /// The sum of its rows' chances.
    chance: Chance,
}

/// The commonest first.
fn beyond_chance(unpaired: &Spool, witnesses: &Witnesses, columns: usize) -> Result<Vec<Pattern>> {
    let mut found;
    if witnesses.are_all {
        let mut all = Vec::new();
        unpaired.each(|entry| all.push(EntryBuf::from(entry)))?;
        let (lost, matching) = (unpaired.len, witnesses.rows.len() as u64);
        found = candidates(all.iter().map(|entry| (entry, 0.0)), witnesses, columns, FEWEST_ROWS);
        found.retain(|Candidate { pattern, rows, .. }| {
            let is_window = matches!(pattern, Pattern::Window { .. });
            let choices = if is_window { matching + 1 } else { (lost + matching) / rows };
            is_remote(among(columns as u64 * choices) + all_lost(*rows, lost, lost + matching))
        });
    } else {
        // If rows are lost at random, a value that one row of a neighbourhood has is as likely to be any other's as the
        // anchor's. That holds however the values are clustered, which a test of the sample as a whole would not.
        let anchors = witnesses.anchors.iter().map(|(anchor, near)| (anchor, -among(*near as u64 + 1)));
        found = candidates(anchors, witnesses, columns, FEWEST_ANCHORS);
        let anchors = witnesses.anchors.len() as u64;
        found.retain(|it| is_remote(among(columns as u64 * anchors / it.rows) + it.chance));
    }
    found.sort_by_key(|candidate| std::cmp::Reverse(candidate.rows));
    Ok(found.into_iter().map(|candidate| candidate.pattern).collect())
}

/// The values, and the spans between the witnesses' times, that at least `fewest` of `entries` have and no witness has.
fn candidates<'a>(
    entries: impl Iterator<Item = (&'a EntryBuf, Chance)>,
    witnesses: &Witnesses,
    columns: usize,
    fewest: u64,
) -> Vec<Candidate> {
    let entries = entries.map(|(entry, chance)| (entry.get(), chance)).filter(|(entry, _)| !entry.is_rekeyed);
    let (mut lost, chances): (Vec<_>, Vec<_>) = entries.map(|(entry, chance)| (entry.row, chance)).unzip();
    let mut matching: Vec<_> = witnesses.rows.iter().map(|seen| seen.row.as_row()).collect();
    let mut found = Vec::new();
    for column in 0..columns {
        let values: HashSet<Row<'_>> = matching.iter_mut().map(take_cell).collect();
        let mut times: Vec<_> = values.iter().filter_map(|cell| time_of(cell.get(0)?)).collect();
        times.sort_unstable();
        // A window goes by the number of witnesses' times before it.
        let mut counts = BTreeMap::<Result<usize, &[u8]>, (u64, Chance)>::new();
        for (cell, chance) in lost.iter_mut().map(take_cell).zip(&chances) {
            let group = match cell.get(0).and_then(time_of) {
                Some(time) => times.binary_search(&time).err().map(Ok),
                None => (can_be_shared(cell) && !values.contains(&cell)).then_some(Err(cell.as_bytes())),
            };
            if let Some((rows, sum)) = group.map(|group| counts.entry(group).or_default()) {
                (*rows, *sum) = (*rows + 1, *sum + chance);
            }
        }
        for (group, (rows, chance)) in counts.into_iter().filter(|(_, (rows, _))| *rows >= fewest) {
            let pattern = match group {
                Ok(at) => window_between(column, times[..at].last(), times.get(at)),
                Err(cell) => Pattern::Value { column, value: Row::from_bytes(cell).to_buf() },
            };
            found.push(Candidate { pattern, rows, chance });
        }
    }
    found
}

fn take_cell<'a>(row: &mut Row<'a>) -> Row<'a> {
    let (cell, rest) = row.split_at(1);
    *row = rest;
    cell
}

/// Without the two times themselves. The ends are only compared, so they need not be on the clock.
fn window_between(column: usize, below: Option<&DateTime>, above: Option<&DateTime>) -> Pattern {
    let moved = |time: &DateTime, by: i64| DateTime { nanos: time.nanos.saturating_add(by), ..*time };
    Pattern::Window {
        column,
        from: below.map_or(Date::NEGATIVE_INFINITY.midnight(), |time| moved(time, 1)),
        to: above.map_or(Date::INFINITY.midnight(), |time| moved(time, -1)),
    }
}

/// Narrows a window to its rows' times. The witnesses may be far apart, so a row that was lost for another reason can lie
/// between the true edge and the nearest of them. Such a stray is far from the rest, and is left out.
fn without_strays(pattern: Pattern, unpaired: &Spool) -> Result<Pattern> {
    let Pattern::Window { column, from, to } = pattern else { return Ok(pattern) };
    let (mut earliest, mut latest) = (BTreeSet::new(), BTreeSet::new());
    unpaired.each(|entry| {
        let time = entry.row.get(column).and_then(time_of);
        if let Some(time) = time.filter(|time| !entry.is_rekeyed && (from..=to).contains(time)) {
            earliest.insert(time);
            latest.insert(time);
            if earliest.len() > EDGE_TIMES {
                earliest.pop_last();
            }
            if latest.len() > EDGE_TIMES {
                latest.pop_first();
            }
        }
    })?;
    let (first, last) = (edge(earliest.into_iter().collect()), edge(latest.into_iter().rev().collect()));
    Ok(Pattern::Window { column, from: first.unwrap_or(from), to: last.unwrap_or(to) })
}

/// The first of `times`, which run from outside inwards, that is no stray.
fn edge(times: Vec<DateTime>) -> Option<DateTime> {
    let nanos = |time: &DateTime| {
        i128::from(time.date.days().unwrap_or(0)) * i128::from(NANOS_PER_DAY) + i128::from(time.nanos)
    };
    let steps: Vec<_> = times.windows(2).map(|pair| nanos(&pair[0]).abs_diff(nanos(&pair[1]))).collect();
    if steps.len() < EDGE_TIMES / 2 {
        return times.first().copied();
    }
    let usual = steps[MOST_STRAYS..steps.len() - MOST_STRAYS].iter().max()?;
    let strays = steps[..MOST_STRAYS].iter().rposition(|&step| step > 3 * usual).map_or(0, |at| at + 1);
    times.get(strays).copied()
}
