//! Reading marked keys on both sides, and bringing their records up to date.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rowproof_model::{Kind, Result, RowBuf, Side, Sides};

use super::records::Record;
use super::steps::Steps;
use super::turn::Turn;
use crate::context::threads::try_both;
use crate::live::{Suspect, faults};
use crate::lookup::{BATCH_BYTES, RowLookup, fetch_compared};
use crate::merge::{Finding, compare_group};
use crate::scan::Reader;

/// The most keys that are read at once.
pub(super) const MAX_KEYS: usize = 4000;

/// Until rows have been seen, a batch is as small as for rows of this size.
const UNKNOWN_ROW_BYTES: usize = 16 << 10;

/// A key to read, and who has marked it.
struct Marked {
    lookup: RowLookup,
    by_log: bool,
    by_watch: bool,
}

#[derive(Default)]
pub(super) struct MarkedKeys(BTreeMap<Vec<u8>, Marked>);

impl MarkedKeys {
    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn add(&mut self, lookup: RowLookup, by_log: bool) {
        match self.0.entry(lookup.key.clone()) {
            Entry::Vacant(entry) => drop(entry.insert(Marked { lookup, by_log, by_watch: !by_log })),
            Entry::Occupied(mut entry) => {
                let marked = entry.get_mut();
                marked.lookup.absorb(&lookup);
                (marked.by_log, marked.by_watch) = (marked.by_log || by_log, marked.by_watch || !by_log);
            }
        }
    }
}

impl Turn {
    pub(super) fn batch_keys(&self) -> usize {
        (2 * BATCH_BYTES / self.row_bytes.unwrap_or(UNKNOWN_ROW_BYTES).max(1)).clamp(1, MAX_KEYS)
    }
}

impl Steps<'_> {
    pub(super) fn judge_keys(&self, turn: &mut Turn, reader: &Reader<'_>, marked: MarkedKeys) -> Result<()> {
        let mut rest = marked.0.into_values().peekable();
        while rest.peek().is_some() {
            let readings = self.read(turn, reader, rest.by_ref().take(turn.batch_keys()).collect())?;
            self.keep(turn, readings)?;
        }
        Ok(())
    }

    /// Leaves out the keys that agree and have no record, which is nearly all.
    fn read(&self, turn: &mut Turn, reader: &Reader<'_>, batch: Vec<Marked>) -> Result<Vec<Reading>> {
        let (plan, mut known) = (reader.plan, Vec::new());
        for mut marked in batch {
            let record =
                if turn.has_records { self.watch.record(turn.id, &marked.lookup.key)? } else { None };
            record.iter().for_each(|record| marked.lookup.absorb(&record.lookup));
            marked.lookup.left_filter &= !plan.is_logged;
            known.push((marked, record.map(|record| record.is_absence_checked)));
        }
        let lookups = Vec::from_iter(known.iter().map(|(marked, _)| &marked.lookup));
        let groups = try_both(|side| fetch_compared(reader, (side, false), &lookups))?;
        let sizes = groups.source.iter().chain(&groups.target).flat_map(|group| &group.rows);
        let (rows, bytes) =
            sizes.fold((0, 0), |(rows, bytes), row| (rows + 1, bytes + row.as_row().as_bytes().len()));
        turn.row_bytes = usize::checked_div(bytes, rows).or(turn.row_bytes);

        let mut readings = Vec::new();
        for (at, (Marked { mut lookup, by_log, by_watch }, record)) in known.into_iter().enumerate() {
            let rows: Sides<&[RowBuf]> = groups.as_ref().map(|groups| groups[at].rows.as_slice());
            let findings = compare_group(plan, reader.strategy, rows)?;
            let may_be_hidden = || {
                let may_leave_filter = !plan.is_logged && plan.filters.any(Option::is_some);
                may_leave_filter || Side::BOTH.into_iter().any(|side| lookup.may_be_missed(plan, side))
            };
            // Where the table rests on the sweep, that finds any row which only a log has named.
            let is_unverified = rows.all(|rows| rows.is_empty())
                && (plan.is_logged || by_watch || record.is_some())
                && (by_log || record != Some(true))
                && may_be_hidden();
            if findings.is_empty() && !is_unverified && record.is_none() {
                continue;
            }
            for side in Side::BOTH {
                rows[side].iter().for_each(|row| lookup.saw(plan, side, row.as_row()));
            }
            let mut ids =
                Vec::from_iter(faults(&findings, rows.map(<[_]>::len)).iter().map(|fault| fault.id));
            ids.sort_unstable();
            let finding = findings.into_iter().next().or_else(|| is_unverified.then(nothing_found));
            readings.push(Reading { lookup, finding, faults: ids, has_record: record.is_some() });
        }
        Ok(readings)
    }

    /// Brings the records up to date, and queues the new suspects.
    fn keep(&self, turn: &mut Turn, readings: Vec<Reading>) -> Result<()> {
        if readings.is_empty() {
            return Ok(());
        }
        let (watch, mut reporter) = (self.watch, self.reporter.lock());
        let Some(mut update) = watch.begin_update(turn.id) else { return Ok(()) };
        let (ticket, restored) = {
            let mut board = watch.board.lock();
            (board.next_tick(), board.restored)
        };
        let mut suspects = Vec::new();
        for Reading { lookup, finding, faults, has_record } in readings {
            // A recheck may have changed the record during the reads.
            let old = if has_record { watch.record(turn.id, &lookup.key)? } else { None };
            let Some(finding) = finding else {
                watch.replace_record(&mut update, old.as_ref(), None)?;
                continue;
            };
            let mut new = Record { lookup, is_absence_checked: false, ..old.clone().unwrap_or_default() };
            old.iter().for_each(|old| new.lookup.absorb(&old.lookup));
            if !new.open.is_empty() && new.faults == faults {
                (new.doubted_since, new.ticket) = (None, None);
            } else if new.ticket.is_none_or(|ticket| ticket <= restored) {
                (new.doubted_since, new.ticket) = (new.doubted_since.or(Some(turn.since)), Some(ticket));
                suspects.push(Suspect::new(0, &turn.plan, &finding.with_key(&new.lookup.key)));
            }
            watch.replace_record(&mut update, old.as_ref(), Some(&new))?;
        }
        turn.has_records = update.counts.records > 0;
        watch.finish_update(update, &mut **reporter)?;
        watch.queue_suspects(turn.id, suspects.into_iter().map(|suspect| (ticket, suspect)))
    }
}

/// What the judge saw of one key.
struct Reading {
    lookup: RowLookup,
    /// The first thing that is wrong with it, or `None` if it is cleared.
    finding: Option<Finding>,
    /// The ids of all its faults, sorted.
    faults: Vec<u64>,
    has_record: bool,
}

/// Stands for a key that neither side returned, although one may have its row. A recheck finds out.
pub(super) fn nothing_found() -> Finding {
    Finding {
        kind: Kind::Missing,
        rows: Sides::default(),
        columns: Vec::new(),
        key_repeats: false,
        is_copy: false,
    }
}
