//! The judge reads marked keys on both sides. It clears those that agree, and makes suspects of the others.
//!
//! One agreeing read is enough, fence or no fence: a later change on either side is marked, and so read again.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use rowproof_model::{Kind, Result, RowBuf, Side, Sides};

use super::board::{Board, TableId, Tick};
use super::by_value::keys_of;
use super::marks::{Front, Origin};
use super::records::Record;
use super::steps::Steps;
use super::table::{Rereading, Table};
use crate::context::threads::try_both;
use crate::live::{Suspect, faults};
use crate::lookup::{BATCH_BYTES, RowLookup, fetch_compared, may_be_scanned};
use crate::merge::{Finding, compare_group};
use crate::plan::TablePlan;
use crate::scan::Reader;

/// The most keys that are read at once, and about how many marks of each origin one turn takes.
const MAX_KEYS: usize = 10_000;

/// Until rows have been seen, a batch is as small as for rows of this size.
const UNKNOWN_ROW_BYTES: usize = 16 << 10;

/// A table is compared whole once a log has marked one row in this many, and at least so many.
const ROWS_FOR_EACH_MARK: u64 = 4;
const MANY_MARKS: u64 = 200_000;

/// A queue, and the first and the last tick to take from it.
type Span = (Origin, (Tick, Tick));

/// One table's turn.
struct Turn {
    id: TableId,
    plan: Arc<TablePlan>,
    spans: Vec<Span>,
    /// Whether those marks are only dropped, since a comparison covers them.
    is_covered: bool,
    /// No change that it judges arose before this.
    since: Tick,
    rereading: Rereading,
    has_records: bool,
    row_bytes: Option<usize>,
}

/// A key to read, and whether a log has named it, and whether only a log has.
struct Marked {
    lookup: RowLookup,
    by_log: bool,
    by_watch: bool,
}

#[derive(Default)]
struct MarkedKeys(BTreeMap<Vec<u8>, Marked>);

impl MarkedKeys {
    fn add(&mut self, lookup: RowLookup, by_log: bool) {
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

impl Board {
    /// The queues whose fronts can be taken now, and whether a comparison covers them.
    fn spans(&self, table: &Table) -> (Vec<Span>, bool) {
        let span = |origin: Origin, last: Tick| {
            table.backlogs[origin].first().filter(|&first| first <= last).map(|first| (origin, (first, last)))
        };
        let covered = Side::BOTH.into_iter().filter_map(|side| {
            span(
                Origin::Log(side),
                if table.awaits_comparison() { self.logs[side].ready } else { table.covered[side] },
            )
        });
        let passed = table.passed.max(self.urgent);
        // A proof that waits for a comparison also waits for its findings, which are marked later.
        let is_awaited = self.proofs > 0 && !table.is_judged_to(self.urgent);
        let own = span(Origin::Watch, if is_awaited { self.tick } else { passed });
        match Vec::from_iter(covered) {
            covered if covered.is_empty() => {
                let logs = Side::BOTH.map(|side| span(Origin::Log(side), passed.min(self.logs[side].ready)));
                (logs.into_iter().chain([own]).flatten().collect(), false)
            }
            // A comparison that is awaited again and again must not keep the last one's findings from being judged.
            covered if own.is_some_and(|(_, own)| covered.iter().all(|(_, span)| own.0 < span.0)) => {
                (Vec::from_iter(own), false)
            }
            covered => (covered, true),
        }
    }

    /// The table whose work is the oldest.
    fn next_to_judge(&self, now: std::time::Duration) -> Option<TableId> {
        let oldest = |table: &Table| {
            let reread = (table.rereading.wanted > table.rereading.done).then_some(self.tick);
            let oldest = self.spans(table).0.iter().map(|(_, (first, _))| *first).chain(reread).min()?;
            let is_urgent = oldest <= self.urgent && table.judging_failure.in_a_row == 0;
            (is_urgent || now >= table.judge_after).then_some(oldest)
        };
        let free = self.tables.iter().filter(|(_, table)| table.plan.is_some() && !table.is_being_judged);
        free.filter_map(|(&id, table)| Some((oldest(table)?, id))).min().map(|(_, id)| id)
    }
}

fn is_crowded(table: &Table, plan: &TablePlan) -> bool {
    let counted = table.compared.and_then(|compared| compared.rows.source).unwrap_or(0);
    let many = MANY_MARKS.max(plan.estimated_rows().max(counted) / ROWS_FOR_EACH_MARK);
    Side::BOTH.into_iter().any(|side| table.backlogs[Origin::Log(side)].count > many)
}

impl Steps<'_> {
    pub(super) fn judge(&self) -> Result<bool> {
        let (watch, start) = (self.watch, self.watch.now());
        let Some(mut turn) = self.take_turn()? else { return Ok(false) };
        let outcome = self.work(&mut turn);
        watch.context.stop.check()?;
        let (mut board, now) = (watch.board.lock(), watch.now());
        let tick = board.next_tick();
        match &outcome {
            Ok(fronts) => watch.remove_fronts(&mut board, turn.id, fronts)?,
            Err(_) => drop(board.want_plan()),
        }
        let Some(table) = board.tables.get_mut(&turn.id) else { return Ok(true) };
        (table.is_being_judged, table.row_bytes) = (false, turn.row_bytes);
        match outcome {
            Ok(_) if turn.is_covered => {}
            Ok(fronts) => {
                table.judging_failure = Default::default();
                table.rereading = Rereading { wanted: table.rereading.wanted, ..turn.rereading };
                let has_values =
                    fronts.iter().flat_map(|it| &it.entries).any(|marks| !marks.values.is_empty());
                if has_values && table.counts.records > 0 {
                    table.rereading.wanted = tick;
                }
                // Without an index each batch costs a scan of the table, so the server gets as long a rest.
                let is_costly = Side::BOTH.into_iter().any(|side| may_be_scanned(&turn.plan, side));
                table.judge_after = if is_costly { now + now.saturating_sub(start) } else { now };
            }
            Err(error) => table.judge_after = now + table.judging_failure.add(vec![error]),
        }
        table.conclude();
        Ok(true)
    }

    fn take_turn(&self) -> Result<Option<Turn>> {
        let mut board = self.watch.board.lock();
        let Some(id) = board.next_to_judge(self.watch.now()) else { return Ok(None) };
        let Some(plan) = board.plan_of(id) else { return Ok(None) };
        let Some(table) = board.tables.get(&id) else { return Ok(None) };
        let since = table.owed_since().unwrap_or(board.tick);
        if !board.spans(table).1 && !table.awaits_comparison() && is_crowded(table, &plan) {
            board.require_comparison(id, "so many of its rows have changed", since);
            self.watch.save_tables(&board, [id])?;
        }
        let Some((spans, is_covered)) = board.tables.get(&id).map(|table| board.spans(table)) else {
            return Ok(None);
        };
        let Some(table) = board.tables.get_mut(&id) else { return Ok(None) };
        table.is_being_judged = true;
        // The comparison takes over what the dropped marks were owed.
        if let Some(owed) = table.need.as_mut().and_then(|need| need.since.as_mut()).filter(|_| is_covered) {
            *owed = spans.iter().map(|(_, (first, _))| *first).fold(*owed, Tick::min);
        }
        let (rereading, has_records) = (table.rereading.clone(), table.counts.records > 0);
        Ok(Some(Turn {
            id,
            plan,
            spans,
            is_covered,
            since,
            rereading,
            has_records,
            row_bytes: table.row_bytes,
        }))
    }

    /// Returns the marks that are done with.
    fn work(&self, turn: &mut Turn) -> Result<Vec<Front>> {
        let (watch, plan, id) = (self.watch, Arc::clone(&turn.plan), turn.id);
        let front = |&(origin, span): &(Origin, _)| watch.front(id, origin, span, MAX_KEYS as u64);
        let fronts = turn.spans.iter().map(front).collect::<Result<Vec<_>>>()?;
        if turn.is_covered {
            return Ok(fronts);
        }
        let reader = Reader::new(&watch.context, &watch.request.strategy, &plan, &watch.throttle);
        let mut marked = MarkedKeys::default();
        for Front { origin, entries, .. } in &fronts {
            entries
                .iter()
                .flat_map(|marks| &marks.lookups)
                .for_each(|lookup| marked.add(lookup.clone(), false));
            let Origin::Log(side) = *origin else { continue };
            for key in entries.iter().flat_map(|marks| &marks.keys) {
                marked.add(RowLookup::of_key(&plan, side, key.as_row()), true);
            }
            let named = Vec::from_iter(entries.iter().flat_map(|marks| &marks.values));
            let mut keys = watch.context.retrying(|_| keys_of(&reader, side, &named))?;
            while let Some(lookup) = keys.pop()? {
                marked.add(lookup, true);
                if marked.0.len() >= 4 * MAX_KEYS {
                    self.judge_keys(turn, &reader, std::mem::take(&mut marked))?;
                }
            }
        }
        if turn.rereading.wanted > turn.rereading.done {
            let (wanted, from) = turn.rereading.next.take().unwrap_or((turn.rereading.wanted, Vec::new()));
            let next = watch.records_from(id, (&from, MAX_KEYS), |record| {
                marked.add(record.lookup, false);
                Ok(())
            })?;
            turn.rereading.done = if next.is_none() { wanted } else { turn.rereading.done };
            turn.rereading.next = next.map(|next| (wanted, next));
        }
        self.judge_keys(turn, &reader, marked).map(|()| fronts)
    }

    fn judge_keys(&self, turn: &mut Turn, reader: &Reader<'_>, marked: MarkedKeys) -> Result<()> {
        let mut rest = marked.0.into_values().peekable();
        while rest.peek().is_some() {
            let most =
                (2 * BATCH_BYTES / turn.row_bytes.unwrap_or(UNKNOWN_ROW_BYTES).max(1)).clamp(1, MAX_KEYS);
            let readings = self.read(turn, reader, rest.by_ref().take(most).collect())?;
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
