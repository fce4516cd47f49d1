//! Writing changes in batches. Each is a transaction: lock the target's rows, read the source's, write, read back,
//! journal what was overwritten, and commit.

use rowproof_model::{
    Edited, Error, ErrorKind, Journal, JournalEntry, Kind, Result, RowBuf, Side, Sides, Writer,
};

use super::Session;
use super::calls::calls;
use super::change::{Change, Precondition, RowChange, hash_of, holds, write_for};
use super::cycle::{self, Step};
use super::order::{SortedChanges, Unit, by_table};
use crate::live::{FenceOutcome, Fences};
use crate::lookup::{BatchBudget, Fetcher, KeyRows};

/// This many lock timeouts in a row mean a locked table: halving a batch down to one locked row takes fewer.
const MAX_LOCK_WAITS: u32 = 18;

pub(super) struct Applier<'a, 'r> {
    pub session: &'a Session<'r>,
    pub writer: &'a mut dyn Writer,
    pub journal: &'a mut dyn Journal,
    pub fences: Option<&'a Fences<'a>>,
    pub lock_waits: u32,
}

#[derive(derive_more::From)]
enum BatchError {
    /// The target refused the batch, and might accept a part of it.
    Refused(Error),
    #[from]
    Fatal(Error),
}

fn refused(error: Error) -> BatchError {
    match error.kind() {
        ErrorKind::Other | ErrorKind::Cancelled => BatchError::Refused(error),
        _ => BatchError::Fatal(error.on(Side::Target)),
    }
}

/// A server may commit and then lose the connection before it can say so.
pub(super) fn commit(writer: &mut dyn Writer) -> Result<()> {
    writer.commit().map_err(|error| match error.kind() {
        ErrorKind::Disconnected => {
            error.context("the last commit may have taken effect, though its rows are not counted")
        }
        _ => error,
    })
}

/// A unit's edits, with its level unless it is a cycle.
type LevelledSteps = (Option<u32>, Vec<Step>);

/// A hash of a key's rows, and their versions.
type SourceState = (u64, Vec<i128>);

fn state_of(group: &KeyRows) -> SourceState {
    (hash_of(group), group.versions.clone())
}

/// A batch that is written and not yet committed.
#[derive(Default)]
struct Written {
    done: Vec<Change>,
    /// The changes that were skipped, because their rows have changed since they were planned.
    stale: Vec<Change>,
}

impl Applier<'_, '_> {
    pub(super) fn apply(&mut self, mut ordered: SortedChanges) -> Result<()> {
        while let Some(units) = self.next_batch(&mut ordered)? {
            self.apply_some(&units)?;
        }
        Ok(())
    }

    /// Writes everything in one transaction, which any failure ends.
    pub(super) fn apply_at_once(&mut self, mut ordered: SortedChanges) -> Result<()> {
        let all: Vec<_> = self.session.targets.all.iter().map(|target| target.edited()).collect();
        self.writer.begin(&all).map_err(|error| error.on(Side::Target))?;
        while let Some(units) = self.next_batch(&mut ordered)? {
            let written = self
                .write(&units, &[])
                .map_err(|(BatchError::Refused(error) | BatchError::Fatal(error))| error.on(Side::Target))?;
            if !written.stale.is_empty() {
                return Err(Error::new("rows changed during the transaction, so it was rolled back")
                    .with_help("run again; a refresh of tables that are being written needs --live"));
            }
            written.done.iter().for_each(|change| self.session.tally.done(change));
        }
        commit(self.writer).map_err(|error| error.on(Side::Target))
    }

    fn next_batch(&self, ordered: &mut SortedChanges) -> Result<Option<Vec<Unit>>> {
        let Session { repair, strategy, targets, .. } = self.session;
        let budget = BatchBudget::of(repair.batch_size);
        ordered.batch(targets, if repair.long_batches { budget.with_scans(strategy) } else { budget })
    }

    /// Writes one batch. If it is refused, it is halved until the rows at fault are found.
    fn apply_some(&mut self, units: &[Unit]) -> Result<()> {
        self.session.throttle.wait_for_replicas(self.session.context)?;
        self.session.context.stop.check()?;
        let error = match self.transact(units) {
            Ok(Written { done, stale }) => {
                self.lock_waits = 0;
                done.iter().for_each(|change| self.session.tally.done(change));
                return stale.iter().try_for_each(|change| self.session.tally.stale(change));
            }
            Err(BatchError::Fatal(error)) => return Err(error),
            Err(BatchError::Refused(error)) => error,
        };
        self.writer.rollback().map_err(|error| error.on(Side::Target))?;
        self.lock_waits += u32::from(error.kind() == ErrorKind::Cancelled);
        if self.lock_waits > MAX_LOCK_WAITS {
            return Err(error
                .with_help("something else keeps the target locked: run again when it has finished")
                .on(Side::Target));
        }
        if let [unit] = units {
            return unit.iter().try_for_each(|change| self.session.tally.refused(change, &error));
        }
        let (first, second) = units.split_at(units.len() / 2);
        self.apply_some(first).and_then(|()| self.apply_some(second))
    }

    fn transact(&mut self, units: &[Unit]) -> Result<Written, BatchError> {
        let (session, changes) = (self.session, || units.iter().flatten());
        let tables: Vec<usize> = by_table(changes()).into_keys().collect();
        // Wait for the fence before the transaction begins, since its locks could block replication.
        let mut before_fence = Vec::new();
        if let Some(fences) = self.fences {
            before_fence = self.read(changes(), Side::Source, false)?;
            let plans: Vec<_> = tables.iter().map(|&table| session.targets.all[table].plan).collect();
            if fences.pass(&plans, 0)?.iter().any(|(fence, _)| *fence == FenceOutcome::TimedOut) {
                return Ok(Written { stale: changes().cloned().collect(), ..Written::default() });
            }
        }
        let edited: Vec<Edited<'_>> =
            tables.iter().map(|&table| session.targets.all[table].edited()).collect();
        self.writer.begin(&edited).map_err(|error| {
            if error.kind() == ErrorKind::Cancelled { refused(error) } else { error.on(Side::Target).into() }
        })?;
        let written = self.write(units, &before_fence)?;
        commit(self.writer).map_err(refused)?;
        Ok(written)
    }

    /// `before_fence` holds the source's rows from before the fence, if there was one.
    fn write(&mut self, units: &[Unit], before_fence: &[KeyRows]) -> Result<Written, BatchError> {
        let changes = || units.iter().flatten();
        let held = self.read(changes(), Side::Target, true)?;
        let is_undo = changes().all(|change| matches!(change.precondition, Precondition::Undo(_)));
        let source = if is_undo {
            vec![KeyRows::default(); held.len()]
        } else {
            self.read(changes(), Side::Source, false)?
        };
        let (mut written, mut steps, mut before, mut next) = (Written::default(), Vec::new(), Vec::new(), 0);
        let mut inserts = Vec::new();
        for unit in units {
            let places = next..next + unit.len();
            next = places.end;
            let revalidate = |(change, at): (&Change, usize)| {
                self.revalidate(
                    change,
                    Sides { source: &source[at], target: &held[at] },
                    before_fence.get(at),
                )
            };
            match unit.iter().zip(places.clone()).map(revalidate).collect::<Result<Option<Unit>>>()? {
                Some(current) => {
                    let level = (current.len() == 1).then(|| current[0].level);
                    let restores_invalid = current.iter().any(|change| change.restores_invalid);
                    steps.push((restores_invalid, (level, cycle::steps(self.session.targets, &current))));
                    for ((change, current), at) in unit.iter().zip(&current).zip(places.clone()) {
                        if self.fences.is_some() && current.rows.iter().any(|row| row.before.is_none()) {
                            inserts.push((change, state_of(&source[at])));
                        }
                    }
                    before.extend(&held[places]);
                    written.done.extend(current);
                }
                None => written.stale.extend(unit.iter().cloned()),
            }
        }
        drop(source);
        self.edit(steps, &written.done).map_err(refused)?;
        let after = self.read(written.done.iter(), Side::Target, false)?;
        self.check_inserts(&inserts)?;
        let mut entries = Vec::new();
        for ((change, before), after) in written.done.iter().zip(before).zip(after) {
            self.check(change, before, &after).map_err(BatchError::Refused)?;
            let target = &self.session.targets.all[change.table];
            entries.push(JournalEntry {
                table: change.table,
                before: target.journalled(before.rows.clone()),
                after: target.journalled(after.rows),
                was_invalid: change.overwrites_invalid,
            });
        }
        drop(held);
        if !entries.is_empty() {
            self.journal.record(&entries)?;
        }
        Ok(written)
    }

    /// Checks that the source still has the rows that were inserted. If it deleted one between our read and our insert,
    /// replication found nothing to delete, and would halt on our row when the key is next inserted. After our insert,
    /// replication waits for our commit instead.
    fn check_inserts(&mut self, inserts: &[(&Change, SourceState)]) -> Result<(), BatchError> {
        let now = self.read(inserts.iter().map(|(change, _)| *change), Side::Source, false)?;
        if now.iter().zip(inserts).all(|(now, (_, then))| state_of(now) == *then) {
            return Ok(());
        }
        Err(BatchError::Refused(Error::new("it changed while it was being repaired").with_help("run again")))
    }

    /// Reads the changes' rows on one side. The target is read within the transaction.
    fn read<'c>(
        &mut self,
        changes: impl Iterator<Item = &'c Change>,
        side: Side,
        lock: bool,
    ) -> Result<Vec<KeyRows>, BatchError> {
        let (session, mut all) = (self.session, Vec::new());
        for (table, some) in by_table(changes) {
            let (fetcher, lookups) = (
                session.targets.all[table].fetcher(side),
                some.iter().map(|(_, change)| &change.lookup).collect::<Vec<_>>(),
            );
            let groups = match side {
                Side::Source => Fetcher { versioned: self.fences.is_some(), ..fetcher }
                    .fetch(&session.readers[table], &lookups)?,
                Side::Target => Fetcher { as_seen: true, ..fetcher }
                    .run(&lookups, session.strategy.batching, &mut |read, take| {
                        self.writer.read(read, lock).map(|batch| batch.rows().for_each(take))
                    })
                    .map_err(refused)?,
            };
            all.extend(some.iter().map(|&(at, _)| at).zip(groups));
        }
        all.sort_by_key(|&(at, _)| at);
        Ok(all.into_iter().map(|(_, group)| group).collect())
    }

    /// The change as it is to be written now, or `None` if its precondition no longer holds.
    fn revalidate(
        &self,
        change: &Change,
        now: Sides<&KeyRows>,
        before_fence: Option<&KeyRows>,
    ) -> Result<Option<Change>> {
        let known_faults = match &change.precondition {
            Precondition::Rows(hashes) => return Ok((*hashes == now.map(hash_of)).then(|| change.clone())),
            Precondition::Undo(hash) => return Ok((*hash == hash_of(now.target)).then(|| change.clone())),
            Precondition::Faults(known_faults) => Some(known_faults.as_slice()),
        };
        let (session, before_fence) = (self.session, before_fence.unwrap_or(now.source));
        let target = &session.targets.all[change.table];
        if target.tie(now.source).is_some() {
            return Ok(None);
        }
        let mut findings = session.findings(target, now, known_faults)?;
        let columns: Vec<_> = findings.iter().map(|finding| finding.columns.clone()).collect();
        let supplied: Vec<_> = change.rows.iter().filter_map(|row| row.source.clone()).collect();
        target.complete(&mut findings, now.target, &supplied);
        let wanted = findings.iter().filter(|finding| session.repair.only[finding.kind]);
        let Ok(rows) =
            wanted.map(|finding| write_for(target, session.script, finding)).collect::<Result<Vec<_>>>()
        else {
            return Ok(None);
        };
        // If the source has deleted and inserted the row since the fence, that insert would collide with ours.
        let is_steady = before_fence == now.source || {
            let before = session.findings(target, Sides { source: before_fence, ..now }, known_faults)?;
            rows.iter().all(|row| row.kind != Kind::Missing)
                && before.iter().map(|one| &one.columns).eq(&columns)
        };
        let current = |rows| Change {
            level: change.level,
            overwrites_invalid: change.overwrites_invalid,
            ..Change::new(
                target,
                (change.table, change.lookup.clone()),
                change.precondition.clone(),
                rows,
                &now.target.rows,
            )
        };
        Ok((is_steady && !rows.is_empty()).then(|| current(rows)))
    }

    /// Sends the edits. Units that restore invalid rows are flagged, and share no call with the others.
    fn edit(&mut self, units: Vec<(bool, LevelledSteps)>, changes: &[Change]) -> Result<()> {
        let (targets, mut units) = (self.session.targets, units.into_iter().peekable());
        while let Some(&(restores_invalid, _)) = units.peek() {
            let alike = std::iter::from_fn(|| Some(units.next_if(|unit| unit.0 == restores_invalid)?.1));
            for (table, edits) in calls(targets, alike.collect()) {
                targets.check_children(self.writer, table, &edits, changes)?;
                let target = &targets.all[table];
                let edits = Vec::from_iter(edits.into_iter().map(|edit| target.for_writer(edit)));
                if restores_invalid {
                    targets.restore_invalid(self.writer, table, &edits)?;
                } else {
                    self.writer.apply(target.edited(), &edits)?;
                }
            }
        }
        Ok(())
    }

    /// Checks that the target stored what it was given, since triggers, rules and types can change it.
    fn check(&self, change: &Change, before: &KeyRows, after: &KeyRows) -> Result<()> {
        let target = &self.session.targets.all[change.table];
        let count = |has: fn(&RowChange) -> bool| change.rows.iter().filter(|row| has(row)).count();
        if before.rows.len() + count(|row| row.before.is_none())
            != after.rows.len() + count(|row| row.after.is_none())
        {
            return Err(Error::new("the target did not keep the row as it was written")
                .with_help("look at its triggers and rules, its filter, and the key's type"));
        }
        let mut rules = target.plan.row_rules();
        for row in change.rows.chunk_by(|one, other| one.after == other.after).map(|copies| &copies[0]) {
            let Some(written) = &row.after else { continue };
            let mut wrong = written.columns.first().copied();
            let mut is_right = |stored: &RowBuf| {
                let source =
                    row.source.as_ref().filter(|_| !matches!(change.precondition, Precondition::Undo(_)));
                let Some(source) = source else { return holds(target, stored.as_row(), written) };
                rules.judge(Sides { source: source.as_row(), target: stored.as_row() });
                wrong = rules.different.iter().map(|&at| target.columns[at]).find(|&column| {
                    written.columns.contains(&column) || column >= target.stored.columns.len()
                });
                wrong.is_none()
            };
            if !after.rows.iter().any(&mut is_right) {
                let column = wrong.map(|column| &target.table().columns[column]);
                let name = column.map_or("", |column| &column.name);
                if column.is_some_and(|column| column.expression.is_some()) {
                    return Err(Error::new(format!("`{name}` would still differ after the write"))
                        .with_help("make --write-expression give what --target-expression turns into the source's value"));
                }
                return Err(Error::new(format!("the target changed `{name}` as it stored it"))
                    .with_help("look at the column's type and the table's triggers")
                    .or_exclude(name));
            }
        }
        Ok(())
    }
}
