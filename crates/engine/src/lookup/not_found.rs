//! Checking a key for which a query found no row. The row may still exist: the server may spell the key differently, or
//! the row may no longer pass the filter.

use std::collections::HashMap;

use rowproof_model::{Column, Output, Read, Result, Row, Side, Sides, Type, Value};

use super::{Fetcher, KeyRows, RowLookup};
use crate::plan::{Axis, Chunk, TablePlan};
use crate::scan::{Part, Reader, TablePass};

impl RowLookup {
    /// Whether `side` could hold the row although a query by key finds none. That cannot happen in a file, which is
    /// searched by key bytes, or with integers and UUIDs, which have one spelling. Any other key is in doubt if the
    /// side was seen to hold it, or may store a spelling that the query does not list.
    ///
    /// A change log names every key that is deleted, and a scan for each would never end. So in a logged table a side
    /// is trusted to find a plain value as it has itself spelled it.
    pub(crate) fn may_be_missed(&self, plan: &TablePlan, side: Side) -> bool {
        let Some(key) = self.spellings[side].iter().chain(&self.spellings[side.other()]).next() else {
            return false;
        };
        let is_doubtful = |(at, value)| match (&plan.column(side, at).kind, value) {
            (Type::Integer { .. }, Value::Number(_)) | (Type::Uuid, _) | (_, Value::Null) => false,
            (_, value) if plan.is_logged && is_plain(plan.column(side, at), value) => {
                self.spellings[side].is_empty()
                    && (self.needs_scan[side.other()] || plan.rules[at].converts(side))
            }
            _ => {
                !self.spellings[side].is_empty()
                    || self.needs_scan[side.other()]
                    || plan.rules[at].converts(side)
            }
        };
        !plan.tables[side].is_file
            && !self.needs_scan[side]
            && key.as_row().values().enumerate().any(is_doubtful)
    }

    /// Whether `held`, the rows of `side` without its filter, include one that passed the filter earlier.
    ///
    /// If only one side has a filter, the other should lack the rows that are updated out of it. So then only a row
    /// that is known to be unchanged counts, as when the filter depends on the time.
    pub(crate) fn has_left_filter(&self, plan: &TablePlan, side: Side, held: &KeyRows) -> bool {
        let shows_changes = plan.columns[side].len() == plan.tables[side].columns.len();
        plan.filters[side].is_some()
            && !plan.is_logged
            && (plan.filters[side.other()].is_some() || shows_changes)
            && !self.spellings[side].is_empty()
            && held.rows.iter().any(|row| self.is_same_row(plan, side, row.as_row()))
    }

    /// Whether `row` is the one that was compared. Outside the filter, the same key may be another tenant's.
    fn is_same_row(&self, plan: &TablePlan, side: Side, row: Row<'_>) -> bool {
        plan.filters[side].is_none()
            || plan.filters.source == plan.filters.target && !self.repeats
            || plan.has_unique_key(side) && plan.filters.all(Option::is_some)
            || self.row_hashes.contains(&plan.hash_rows(side, [row].into_iter()))
    }
}

/// Whether the value comes back to a server exactly as that sent it. Text may not if its encoding has two codes for a
/// character, or if it has a stand-in for one that could not be converted.
fn is_plain(column: &Column, value: Value<'_>) -> bool {
    let has_no_stand_in = |text| str::from_utf8(text).is_ok_and(|text| !text.contains(['?', '\u{fffd}']));
    match (&column.kind, value) {
        (Type::Text { .. }, Value::Text(text)) if column.spelling.is_none() => has_no_stand_in(text),
        (Type::Text { .. } | Type::Enum, Value::Text(text)) => text.is_ascii() && has_no_stand_in(text),
        (Type::Other, _) => false,
        (_, Value::Text(_)) => false,
        _ => true,
    }
}

/// Fetches the rows to compare: those that pass the filter, or for a key that has `left_filter`, those outside it.
pub(crate) fn fetch_compared(
    reader: &Reader<'_>,
    (side, versioned): (Side, bool),
    lookups: &[&RowLookup],
) -> Result<Vec<KeyRows>> {
    let mut all = vec![KeyRows::default(); lookups.len()];
    for filtered in [true, false] {
        let (places, some): (Vec<usize>, Vec<&RowLookup>) =
            lookups.iter().enumerate().filter(|(_, lookup)| lookup.left_filter != filtered).unzip();
        let groups =
            Fetcher { filtered, versioned, ..Fetcher::new(reader.plan, side) }.fetch(reader, &some)?;
        for (at, mut group) in places.into_iter().zip(groups) {
            group.rows.retain(|row| filtered || lookups[at].is_same_row(reader.plan, side, row.as_row()));
            all[at] = group;
        }
    }
    Ok(all)
}

/// For keys that neither side returned: sets `left_filter` on those whose rows still exist outside the filter.
pub(crate) fn look_outside_filter(reader: &Reader<'_>, lookups: &mut [&mut RowLookup]) -> Result<()> {
    for side in Side::BOTH.into_iter().filter(|&side| reader.plan.filters[side].is_some()) {
        let groups =
            Fetcher::new(reader.plan, side).fetch(reader, &Vec::from_iter(lookups.iter().map(|it| &**it)))?;
        for (lookup, group) in lookups.iter_mut().zip(groups) {
            lookup.left_filter |= lookup.has_left_filter(reader.plan, side, &group);
        }
    }
    Ok(())
}

/// For keys that `side` did not return: reads all of its keys, and sets `needs_scan` on those that turn up.
fn scan_for_keys(reader: &Reader<'_>, side: Side, lookups: &mut [&mut RowLookup]) -> Result<()> {
    let (plan, columns) = (reader.plan, reader.plan.key_columns(side));
    // A row that is only outside the filter, or marked as deleted, is quicker to find.
    let fetcher = Fetcher { columns, with_deleted: true, ..Fetcher::new(plan, side) };
    let groups = fetcher.fetch(reader, &Vec::from_iter(lookups.iter().map(|it| &**it)))?;
    let unfound = groups.iter().enumerate().filter(|(_, group)| group.rows.is_empty());
    let wanted: HashMap<&[u8], usize> = unfound.map(|(at, _)| (lookups[at].key.as_slice(), at)).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let read_range = |axis: &Axis, found: &mut Vec<usize>, chunk: &Chunk| {
        let (range, mut rules, mut key) = (axis.range(plan, side, chunk), plan.row_rules(), Vec::new());
        let part = Part { side, range: &range, only: None, indivisible: chunk.indivisible };
        let read = Read { filter: None, ..reader.read(part, Output::unordered(columns)) };
        reader.each_batch_of(side, &mut *reader.connect(side)?, &read, |batch| {
            for row in batch.rows() {
                key.clear();
                rules.write_key(side, row, &mut key);
                found.extend(wanted.get(key.as_slice()));
            }
            reader.throttle.count(reader.context, side, batch.len() as u64)
        })
    };
    let found = if plan.ordered {
        let axis = Axis::shared(plan);
        TablePass::new(reader, &axis, 1)?.run(Vec::new, |found, chunk| read_range(&axis, found, chunk), Ok)?
    } else {
        reader.along_own_axis((side, None, 1), Vec::new, read_range, Ok)?
    };
    found.into_iter().flatten().for_each(|at| lookups[at].needs_scan[side] = true);
    Ok(())
}

/// Scans each side for the keys that it did not return and may have missed. Each lookup says which sides those are.
pub(crate) fn scan_for_missed(
    reader: &Reader<'_>,
    lookups: &mut [(&mut RowLookup, Sides<bool>)],
) -> Result<()> {
    // The source comes twice, since a key that a query missed on one side may have been missed on the other.
    let mut scanned = vec![Sides::<bool>::default(); lookups.len()];
    for side in [Side::Source, Side::Target, Side::Source] {
        let mut some = Vec::new();
        for ((lookup, not_found), scanned) in lookups.iter_mut().zip(&mut scanned) {
            if not_found[side] && !scanned[side] && lookup.may_be_missed(reader.plan, side) {
                scanned[side] = true;
                some.push(&mut **lookup);
            }
        }
        scan_for_keys(reader, side, &mut some)?;
    }
    Ok(())
}
