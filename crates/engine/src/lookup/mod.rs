//! Fetching rows again by their keys, many at a time. Any surplus rows that a server sends are dropped here.

mod budget;
mod not_found;
mod queries;

use std::collections::HashMap;

use parking_lot::Mutex;
use rowproof_model::{Keying, Only, Output, Range, Read, Result, Row, RowBuf, Side, Sides};
use serde::{Deserialize, Serialize};

use crate::Batching;
use crate::latest::{Newest, Picker};
use crate::merge::FindingRef;
use crate::plan::TablePlan;
use crate::scan::Reader;
pub(crate) use budget::{BATCH_BYTES, BatchBudget, may_be_scanned, take_batch};
pub(crate) use not_found::{fetch_compared, look_outside_filter, scan_for_missed};
use queries::FullScan;

const MAX_ROW_HASHES: usize = 8;

/// A key to fetch, with what is known about how to find it. `key` is the canonical form, and `spellings` are the key's
/// values as each side was seen to store them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RowLookup {
    pub key: Vec<u8>,
    pub spellings: Sides<Vec<RowBuf>>,
    /// The approximate size of its rows, for bounding a batch.
    pub bytes: usize,
    /// The sides on which a query by key has missed its row, so that only a scan can find it.
    pub needs_scan: Sides<bool>,
    /// Whether its rows passed the filter earlier, and no longer do.
    pub left_filter: bool,
    /// Whether a side was seen to hold several rows with this key. Some may never have passed the filter.
    pub repeats: bool,
    /// Hashes of its latest rows, by which to recognise them outside the filter.
    pub row_hashes: Vec<u64>,
}

impl RowLookup {
    pub(crate) fn new(plan: &TablePlan, found: &FindingRef<'_>) -> Self {
        let mut lookup = RowLookup { key: found.key.to_vec(), ..RowLookup::default() };
        for side in Side::BOTH {
            found.rows[side].into_iter().for_each(|row| lookup.saw(plan, side, row));
        }
        lookup
    }

    /// For a key of which only one side's spelling is known.
    pub(crate) fn of_key(plan: &TablePlan, side: Side, key: Row<'_>) -> Self {
        let mut lookup = RowLookup { key: plan.key_of(side, key), ..RowLookup::default() };
        lookup.spellings[side].push(key.to_buf());
        lookup
    }

    /// Adds what another lookup of the same key knows.
    pub(crate) fn absorb(&mut self, other: &RowLookup) {
        fn add_new<T: PartialEq + Clone>(all: &mut Vec<T>, more: &[T]) {
            all.extend(Vec::from_iter(more.iter().filter(|one| !all.contains(one)).cloned()));
        }
        for side in Side::BOTH {
            add_new(&mut self.spellings[side], &other.spellings[side]);
            self.needs_scan[side] |= other.needs_scan[side];
        }
        add_new(&mut self.row_hashes, &other.row_hashes);
        self.row_hashes.truncate(MAX_ROW_HASHES);
        self.bytes = self.bytes.max(other.bytes);
        self.left_filter |= other.left_filter;
        self.repeats |= other.repeats;
    }

    pub(crate) fn saw(&mut self, plan: &TablePlan, side: Side, row: Row<'_>) {
        let (key, _) = row.split_at(plan.subject.key_len);
        if !self.spellings[side].iter().any(|seen| seen.as_row() == key) {
            self.spellings[side].push(key.to_buf());
        }
        self.bytes = self.bytes.max(row.as_bytes().len());
        let hash = plan.filters[side].as_ref().map(|_| plan.hash_rows(side, [row].into_iter()));
        if let Some(hash) = hash.filter(|hash| !self.row_hashes.contains(hash)) {
            self.row_hashes.insert(0, hash);
            self.row_hashes.truncate(MAX_ROW_HASHES);
        }
    }
}

/// One side's rows with one key.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct KeyRows {
    /// Sorted, so that equal groups are `==`.
    pub rows: Vec<RowBuf>,
    /// Each row's version, if versions were asked for and the engine has them.
    pub versions: Vec<i128>,
    /// Those of several sources that hold any of the rows.
    pub sources: Vec<String>,
}

impl KeyRows {
    pub(crate) fn is_shared(&self) -> bool {
        self.sources.len() > 1
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Fetcher<'a> {
    pub plan: &'a TablePlan,
    pub side: Side,
    /// The plan's columns, and then any others.
    pub columns: &'a [usize],
    pub filtered: bool,
    /// Also the rows that are marked as deleted.
    pub with_deleted: bool,
    pub versioned: bool,
    /// Ask only for the spellings that this side was seen to store, which an index can always find.
    pub as_seen: bool,
}

/// Runs a read, and passes each row to the callback.
pub(crate) type Execute<'a> = dyn FnMut(&Read<'_>, &mut dyn FnMut(Row<'_>)) -> Result<()> + 'a;

impl<'a> Fetcher<'a> {
    /// Fetches the compared columns, and ignores the filters.
    pub(crate) fn new(plan: &'a TablePlan, side: Side) -> Self {
        Fetcher {
            plan,
            side,
            columns: &plan.columns[side],
            filtered: false,
            with_deleted: false,
            versioned: false,
            as_seen: false,
        }
    }

    /// Returns the rows of each of `lookups`, which holds no key twice. No query reads many more rows than those.
    pub(crate) fn run(
        &self,
        lookups: &[&RowLookup],
        batching: Batching,
        execute: &mut Execute<'_>,
    ) -> Result<Vec<KeyRows>> {
        self.run_by(lookups, (batching, FullScan::LongList), execute)
    }

    fn run_by(
        &self,
        lookups: &[&RowLookup],
        (batching, full_scan): (Batching, FullScan),
        execute: &mut Execute<'_>,
    ) -> Result<Vec<KeyRows>> {
        if self.plan.is_merged(self.side) {
            return self.run_on_each_source(lookups, (batching, full_scan), execute);
        }
        let mut groups = vec![KeyRows::default(); lookups.len()];
        let mut each_row = |fetcher: Fetcher<'_>, take: &mut dyn FnMut(usize, Row<'_>) -> Result<()>| {
            fetcher.each_row(lookups, (batching, full_scan), execute, take)
        };
        let picking = &self.plan.picking[self.side];
        if picking.is_needed() {
            let mut picker = Picker::new(self.plan, self.side, self.columns.len());
            picker.with_deleted = self.with_deleted;
            let (mut newest, plain) =
                (vec![Newest::default(); lookups.len()], Fetcher { versioned: false, ..*self });
            if let Some(bare) = self.plan.bare_versions(self.side).filter(|_| self.filtered) {
                each_row(Fetcher { columns: &bare, filtered: false, ..plain }, &mut |at, row| {
                    picker.see(&mut newest[at], row.split_at(self.plan.subject.key_len).1)
                })?;
            }
            each_row(Fetcher { columns: &picking.after(self.columns), ..plain }, &mut |at, row| {
                picker.see(&mut newest[at], row)
            })?;
            groups
                .iter_mut()
                .zip(newest)
                .for_each(|(group, newest)| group.rows.extend(newest.rows().cloned()));
        } else {
            each_row(*self, &mut |at, row| {
                let (row, version) =
                    if self.versioned { row.split_at(self.columns.len()) } else { (row, Row::default()) };
                groups[at].rows.push(row.to_buf());
                groups[at].versions.extend(version.get(0).and_then(|version| version.as_i128()));
                Ok(())
            })?;
        }
        for group in &mut groups {
            group.rows.sort_unstable();
            group.versions.sort_unstable();
        }
        Ok(groups)
    }

    /// Each source is asked in the way that suits its own types and indexes.
    fn run_on_each_source(
        &self,
        lookups: &[&RowLookup],
        how: (Batching, FullScan),
        execute: &mut Execute<'_>,
    ) -> Result<Vec<KeyRows>> {
        let mut groups = vec![KeyRows::default(); lookups.len()];
        let sources = if lookups.is_empty() { Vec::new() } else { self.plan.by_source()? };
        for (name, plan) in &sources {
            for (group, own) in
                groups.iter_mut().zip(Fetcher { plan, ..*self }.run_by(lookups, how, execute)?)
            {
                group.sources.extend((!own.rows.is_empty()).then(|| name.clone()));
                group.rows.extend(own.rows);
                group.versions.extend(own.versions);
            }
        }
        for group in &mut groups {
            group.rows.sort_unstable();
            group.versions.sort_unstable();
        }
        Ok(groups)
    }

    /// Passes each stored row of `lookups` to `take`, after the position of its key.
    fn each_row(
        &self,
        lookups: &[&RowLookup],
        (batching, full_scan): (Batching, FullScan),
        execute: &mut Execute<'_>,
        take: &mut dyn FnMut(usize, Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut rules, mut key) = (self.plan.row_rules(), Vec::new());
        let mut ask = |members: &[usize], only: Option<Only<'_>>| {
            let members: HashMap<&[u8], usize> =
                members.iter().map(|&at| (lookups[at].key.as_slice(), at)).collect();
            let mut taken = Ok(());
            execute(&self.read(only), &mut |row| {
                key.clear();
                rules.write_key(self.side, row, &mut key);
                if let Some(&at) = members.get(key.as_slice()).filter(|_| taken.is_ok()) {
                    taken = take(at, row);
                }
            })?;
            taken
        };
        if self.plan.tables[self.side].is_file {
            return self.ask_file(lookups, &mut ask);
        }
        queries::plan(self, lookups, batching, full_scan)
            .iter()
            .try_for_each(|query| ask(&query.members, query.only()))
    }

    /// A file is searched by the key bytes themselves, which finds a key however it is spelled.
    fn ask_file(
        &self,
        lookups: &[&RowLookup],
        ask: impl FnOnce(&[usize], Option<Only<'_>>) -> Result<()>,
    ) -> Result<()> {
        if lookups.is_empty() {
            return Ok(());
        }
        let rules = Mutex::new(self.plan.row_rules());
        let write = |row: Row<'_>, key: &mut Vec<u8>| {
            rules.lock().write_key(self.side, row, key);
        };
        let name = format!("{:?}", (self.side, self.plan.subject.key_len, &self.plan.rules));
        let keys: Vec<&[u8]> = lookups.iter().map(|lookup| lookup.key.as_slice()).collect();
        let keying = Keying { name: &name, leading: self.plan.subject.key_len, write: &write };
        let only = Only::Keyed { keying, keys: &keys };
        ask(&Vec::from_iter(0..lookups.len()), Some(only))
    }

    fn read<'r>(&'r self, only: Option<Only<'r>>) -> Read<'r> {
        let output = if self.versioned {
            Output::Versioned { columns: self.columns }
        } else {
            Output::unordered(self.columns)
        };
        let read = self.plan.read(self.side, output);
        let filter = match (self.filtered, self.with_deleted) {
            (true, false) => read.filter,
            (true, true) => self.plan.filters[self.side].as_deref(),
            (false, false) => self.plan.undeleted[self.side].as_deref(),
            (false, true) => None,
        };
        Read { only, range: &Range::All, filter, newest: self.plan.live, ..read }
    }

    /// Like `run`, on a connection from the pool. If the server cancels a query, the lists are halved and tried again.
    pub(crate) fn fetch(&self, reader: &Reader<'_>, lookups: &[&RowLookup]) -> Result<Vec<KeyRows>> {
        let mut execute =
            |read: &Read<'_>, take: &mut dyn FnMut(Row<'_>)| reader.each_row(self.side, read, take);
        let mut batching = reader.strategy.batching;
        reader.context.retrying(|tries| {
            if tries > 1 {
                batching.list_keys = batching.list_keys.div_ceil(2);
            }
            let full_scan = if tries == 1 { FullScan::EveryRow } else { FullScan::Never };
            reader.reconnecting(|| self.run_by(lookups, (batching, full_scan), &mut execute))
        })
    }
}
