//! Turning the keys that differ into changes, by reading both sides again.

use parking_lot::Mutex;
use rowproof_model::{Error, Index, Kind, Result, Side, Sides};

use super::Session;
use super::change::{Change, Precondition, fault_ids, hash_of, restrict, write_for};
use super::order::{ChangeSorter, SortedChanges};
use super::target::Target;
use crate::context::threads;
use crate::lookup::{BATCH_BYTES, BatchBudget, Fetcher, KeyRows, RowLookup, scan_for_missed, take_batch};
use crate::merge::{Finding, compare_group};
use crate::queue::Queue;
use crate::run::{Keys, WrongKey};

impl Session<'_> {
    /// Returns the changes in order, and all the keys, to be compared again after the writes.
    pub(super) fn confirm(&self, wrong_keys: Queue<WrongKey>) -> Result<(SortedChanges, Keys)> {
        let again = Mutex::new(Keys::new(&self.strategy.temp_dir));
        let (wrong_keys, sorter) =
            (Mutex::new(wrong_keys), Mutex::new(ChangeSorter::new(self.targets, &self.strategy.temp_dir)));
        let budget = BatchBudget::of(self.strategy.batching.list_keys).with_scans(self.strategy);
        let measure = |one: &WrongKey| {
            let target = &self.targets.all[one.table];
            (target.plan, one.lookup.bytes + uncompared_bytes(target))
        };
        let worker = || loop {
            let mut queue = wrong_keys.lock();
            let mut batch = take_batch(&mut queue, budget, measure)?;
            if batch.is_empty() {
                return Ok(());
            }
            // Keep the lock while a row is larger than a whole batch, or every thread might hold such a row at once.
            let _turn = batch.iter().any(|one| measure(one).1 > BATCH_BYTES).then_some(queue);
            batch.sort_by_key(|wrong| wrong.table);
            for some in batch
                .chunk_by_mut(|one, other| one.table == other.table)
                .filter(|some| self.tally.is_complete(some[0].table))
            {
                self.queue(self.changes(some)?, &sorter)?;
                let mut again = again.lock();
                some.iter().try_for_each(|one| again.push(&(one.table, one.lookup.clone())))?;
            }
        };
        let halt = |error: Error| {
            let cause = self.context.stop.cause(error);
            self.context.stop.request();
            cause
        };
        let failures = threads::in_parallel(self.strategy.threads, || worker().map_err(halt))
            .into_iter()
            .filter_map(Result::err);
        failures
            .min_by_key(|error| error.kind() == rowproof_model::ErrorKind::Interrupted)
            .map_or(Ok(()), Err)?;
        Ok((self.order(sorter.into_inner())?, again.into_inner()))
    }

    /// Adds `changes`, all of one table, to the sorter, except those that an undo could not take back.
    pub(super) fn queue(&self, changes: Vec<Change>, sorter: &Mutex<ChangeSorter<'_>>) -> Result<()> {
        let changes = self.without_hazards(changes)?;
        let Some(table) = changes.first().map(|change| change.table) else { return Ok(()) };
        let children = self.targets.count_children(&self.readers[table], &changes)?;
        if self.targets.is_simple(table) {
            changes.iter().try_for_each(|change| self.tally.planned(change))?;
        }
        let mut sorter = sorter.lock();
        sorter.add_children(children);
        changes.into_iter().try_for_each(|change| sorter.add(change))
    }

    pub(super) fn order(&self, sorter: ChangeSorter<'_>) -> Result<SortedChanges> {
        sorter.finish(|change, blocked_by| match blocked_by {
            Some(fk) => self.tally.refused(change, &self.targets.fks[fk].refusal()),
            None => self.tally.planned(change),
        })
    }

    /// The target is read first: if the source then agrees with it, nothing is written.
    fn read_both(&self, wrong_keys: &[WrongKey], filtered: bool) -> Result<Sides<Vec<KeyRows>>> {
        let (table, lookups) =
            (wrong_keys[0].table, wrong_keys.iter().map(|one| &one.lookup).collect::<Vec<_>>());
        let read = |side: Side| {
            let fetcher = self.targets.all[table].fetcher(side);
            Fetcher { filtered: filtered || fetcher.filtered, ..fetcher }
                .fetch(&self.readers[table], &lookups)
        };
        let target = read(Side::Target)?;
        Ok(Sides { source: read(Side::Source)?, target })
    }

    /// Like `read_both`, without the filters. If a side seems to have lost a row that it was seen to hold, it is
    /// scanned to make sure. Otherwise the other side's row would be deleted, or inserted again.
    fn read_verified(&self, wrong_keys: &mut [WrongKey]) -> Result<Sides<Vec<KeyRows>>> {
        let (reader, groups) = (&self.readers[wrong_keys[0].table], self.read_both(wrong_keys, false)?);
        let needs_scan = |all: &[WrongKey]| Vec::from_iter(all.iter().map(|one| one.lookup.needs_scan));
        let before = needs_scan(wrong_keys);
        let mut unverified =
            Vec::from_iter(wrong_keys.iter_mut().enumerate().map(|(at, WrongKey { lookup, .. })| {
                let not_found = Sides::from_fn(|side| {
                    groups[side][at].rows.is_empty() && !lookup.spellings[side].is_empty()
                });
                (lookup, not_found)
            }));
        scan_for_missed(reader, &mut unverified)?;
        if needs_scan(wrong_keys) == before { Ok(groups) } else { self.read_both(wrong_keys, false) }
    }

    fn changes(&self, wrong_keys: &mut [WrongKey]) -> Result<Vec<Change>> {
        let target = &self.targets.all[wrong_keys[0].table];
        let whole = self.read_verified(wrong_keys)?;
        for (at, wrong) in wrong_keys.iter_mut().enumerate() {
            wrong.lookup.repeats |= whole.any(|groups| groups[at].rows.len() > 1);
        }
        let filtered =
            target.plan.filters.any(Option::is_some).then(|| self.read_both(wrong_keys, true)).transpose()?;
        let lookups: Vec<_> = wrong_keys.iter().map(|one| &one.lookup).collect();
        let (supplied, mut changes) = (self.read_supplied(wrong_keys[0].table, &lookups)?, Vec::new());
        for (at, WrongKey { table, lookup, faults }) in wrong_keys.iter().enumerate() {
            let groups = whole.as_ref().map(|groups| &groups[at]);
            if let Some((finding, reason)) =
                target.unclear_mark(groups.target).or_else(|| target.tie(groups.source))
            {
                self.tally.failed_finding(*table, &finding, &reason)?;
                continue;
            }
            let filtered = filtered.as_ref().map(|filtered| filtered.as_ref().map(|groups| &groups[at]));
            let (mut findings, faults) =
                self.remaining_findings(target, groups, filtered, faults.as_deref())?;
            target.complete(&mut findings, groups.target, supplied.get(at).map_or(&[], |group| &group.rows));
            if findings.is_empty() {
                self.explain_nothing_to_write((*table, lookup), groups, filtered)?;
            }
            let (mut rows, mut is_complete) = (Vec::new(), true);
            for finding in &findings {
                let row_change = || {
                    check_scope(target, finding, filtered)
                        .and_then(|()| write_for(target, self.script, finding))
                };
                match self.repair.only[finding.kind].then(row_change) {
                    Some(Ok(row)) => rows.push(row),
                    Some(Err(reason)) => {
                        self.tally.failed_finding(*table, finding, &reason)?;
                        is_complete = false;
                    }
                    None => self.tally.skipped(*table),
                }
            }
            // Under a repeated key, an extra row may be the only copy of one that cannot be written.
            rows.retain(|row| is_complete || row.kind != Kind::Extra);
            if !rows.is_empty() {
                let precondition =
                    faults.map_or_else(|| Precondition::Rows(groups.map(hash_of)), Precondition::Faults);
                let mut lookup = lookup.clone();
                groups.source.rows.iter().for_each(|row| lookup.saw(target.plan, Side::Source, row.as_row()));
                changes.push(Change::new(target, (*table, lookup), precondition, rows, &groups.target.rows));
            }
        }
        Ok(changes)
    }

    /// Accounts for a key that needs no write. Either the difference has gone; or the row has left the filter, outside
    /// which nothing is written; or the rows are equal, and only one side's filter passes them.
    fn explain_nothing_to_write(
        &self,
        (table, lookup): (usize, &RowLookup),
        groups: Sides<&KeyRows>,
        filtered: Option<Sides<&KeyRows>>,
    ) -> Result<()> {
        let target = &self.targets.all[table];
        let seen =
            filtered.map(|filtered| self.findings(target, filtered, None)).transpose()?.unwrap_or_default();
        let whole = self.findings(target, groups, None)?;
        let has_left = filtered.is_some_and(|filtered| filtered.all(|group| group.rows.is_empty()))
            && Side::BOTH.into_iter().any(|side| lookup.has_left_filter(target.plan, side, groups[side]));
        if has_left && !whole.is_empty() {
            let reason = Error::new("the row still differs, and has left the filter since it was compared")
                .with_help(
                    "repair it under a filter that takes it in, with a fixed time in place of the clock",
                );
            return whole.iter().try_for_each(|finding| self.tally.failed_finding(table, finding, &reason));
        }
        if seen.is_empty() || !whole.is_empty() {
            self.tally.resolved();
            return Ok(());
        }
        let reason = Error::new("both sides hold the row, and the filter lets it through on only one")
            .with_help("compare the columns that the filter reads");
        seen.iter().try_for_each(|finding| self.tally.failed_finding(table, finding, &reason))
    }

    /// The findings that remain of a difference, and their faults if it was rechecked. If the table has filters,
    /// `filtered` holds the key's rows that pass them.
    fn remaining_findings(
        &self,
        target: &Target<'_>,
        groups: Sides<&KeyRows>,
        filtered: Option<Sides<&KeyRows>>,
        known_faults: Option<&[u64]>,
    ) -> Result<(Vec<Finding>, Option<Vec<u64>>)> {
        let Some(filtered) = filtered.filter(|filtered| *filtered != groups) else {
            return Ok((self.findings(target, groups, known_faults)?, known_faults.map(<[_]>::to_vec)));
        };
        let mut findings = self.findings(target, groups, None)?;
        let all = fault_ids(target, &findings, groups);
        let still_wrong = !self.findings(target, filtered, known_faults)?.is_empty();
        let is_in_scope = |finding: &Finding| {
            Side::BOTH.iter().any(|&side| {
                finding.rows[side].as_ref().is_some_and(|row| filtered[side].rows.binary_search(row).is_ok())
            })
        };
        let faults =
            all.iter().filter(|fault| is_in_scope(&findings[fault.finding])).map(|fault| fault.id).collect();
        findings.retain(|finding| still_wrong && is_in_scope(finding));
        Ok((findings, known_faults.and(Some(faults))))
    }

    pub(super) fn findings(
        &self,
        target: &Target<'_>,
        groups: Sides<&KeyRows>,
        known_faults: Option<&[u64]>,
    ) -> Result<Vec<Finding>> {
        let living = || groups.target.rows.iter().filter(|row| !target.is_deleted(row)).cloned().collect();
        let living: Option<Vec<_>> = target.plan.markers.target.is_some().then(living);
        let rows = Sides {
            source: groups.source.rows.as_slice(),
            target: living.as_deref().unwrap_or(&groups.target.rows),
        };
        let findings = compare_group(target.plan, self.strategy, rows)?;
        Ok(match known_faults {
            Some(known_faults) => restrict(target, findings, groups, known_faults),
            None => findings,
        })
    }
}

/// An estimate of a row's bytes in the columns that a repair reads and a comparison does not.
fn uncompared_bytes(target: &Target<'_>) -> usize {
    let (table, has_others) = (target.table(), target.has_uncompared_columns());
    let mean = table.bytes.zip(table.rows).and_then(|(bytes, rows)| bytes.checked_div(rows));
    mean.filter(|_| has_others).map_or(0, |mean| mean as usize)
}

/// Refuses to write a row outside the target's filter that may be another tenant's. It may be if that filter can read a
/// column that is not compared, or if the table's unique index has more columns than the key.
fn check_scope(target: &Target<'_>, finding: &Finding, filtered: Option<Sides<&KeyRows>>) -> Result<()> {
    let (plan, outside) = (target.plan, finding.rows.target.as_ref().zip(filtered));
    let key = plan.key_columns(Side::Target);
    let is_wider = |index: &Index| index.unique && key.iter().all(|column| index.columns.contains(column));
    let may_be_foreign = (plan.filters.source != plan.filters.target && target.has_uncompared_columns())
        || (!target.plan.has_unique_key(Side::Target) && target.table().indexes.iter().any(is_wider));
    if may_be_foreign
        && outside.is_some_and(|(row, filtered)| filtered.target.rows.binary_search(row).is_err())
    {
        return Err(Error::new(
            "the target's row with this key is outside its filter, and may be another row",
        )
        .with_help("if it is the same row, repair it under a filter that takes it in"));
    }
    Ok(())
}
