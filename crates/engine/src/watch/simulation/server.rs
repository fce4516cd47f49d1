//! One side's tables, as they were after each of its commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

/// An id, a parent's id, a value, and any columns that were added later.
pub type Values = Vec<i64>;

/// The id, or in a table without a key the whole row.
pub type Key = Vec<i64>;

pub const PARENT: usize = 1;
pub const VALUE: usize = 2;

pub type Tables = BTreeMap<String, Arc<Contents>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub is_keyless: bool,
    pub width: usize,
    /// Changes with whatever the log does not show.
    pub stamp: usize,
    pub rows: BTreeMap<Key, Vec<Values>>,
}

/// How the log shows a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Logging {
    Keys,
    /// By the parents of its rows, as with a cascade.
    Parents,
    /// By its tables alone, as with a truncation.
    Tables,
    /// Not at all, as with a rewrite. The tables' stamps change.
    Stamps,
}

/// One key's rows before and after a commit.
#[derive(Clone, Debug)]
pub struct Change {
    pub table: String,
    pub key: Key,
    pub old: Vec<Values>,
    pub new: Vec<Values>,
}

pub struct Commit {
    pub time: Duration,
    pub visible_at: Duration,
    pub logging: Logging,
    pub changes: Vec<Change>,
    pub after: Tables,
    /// On the target, the source's last commit that has been applied.
    pub applied: usize,
}

pub struct Server {
    /// A commit's position is its place here. The first holds the tables as they were at the start.
    pub commits: Vec<Commit>,
    /// The last commit that wrote each key, and that made, dropped or widened each table.
    written: BTreeMap<(String, Key), usize>,
    reshaped: BTreeMap<String, usize>,
    /// Rises with each failover.
    pub history: usize,
    /// Rises whenever the log's readers are cut off.
    pub cuts: usize,
    /// The log up to here is gone, and up to here a reader has let it go.
    pub purged: usize,
    pub released: usize,
    pub down_until: Duration,
    /// Since when the log's current reader has followed each table.
    pub followed: BTreeMap<String, Duration>,
}

impl Contents {
    pub fn key_of(&self, row: &[i64]) -> Key {
        row[..if self.is_keyless { row.len() } else { 1 }].to_vec()
    }

    pub fn of(&self, key: &Key) -> &[Values] {
        self.rows.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn all(&self) -> impl Iterator<Item = &Values> {
        self.rows.values().flatten()
    }

    /// Replaces any row with the same id, if that is the key.
    pub fn put(&mut self, mut row: Values) {
        row.resize(self.width, 0);
        let rows = self.rows.entry(self.key_of(&row)).or_default();
        rows.retain(|_| self.is_keyless);
        rows.push(row);
    }

    pub fn remove(&mut self, row: &[i64]) {
        let key = self.key_of(row);
        if self.rows.get_mut(&key).is_some_and(|rows| rows.pop().is_some() && rows.is_empty()) {
            self.rows.remove(&key);
        }
    }

    /// Replaces each row by what `edit` makes of it.
    pub fn rewrite(&mut self, edit: impl FnMut(Values) -> Option<Values>) {
        let rows = std::mem::take(&mut self.rows);
        rows.into_values().flatten().filter_map(edit).for_each(|row| self.put(row));
    }

    pub fn differing_keys<'a>(&'a self, other: &'a Contents) -> BTreeSet<&'a Key> {
        self.rows.keys().chain(other.rows.keys()).filter(|key| self.of(key) != other.of(key)).collect()
    }
}

impl Server {
    pub fn new(after: Tables) -> Server {
        let (time, logging) = (Duration::ZERO, Logging::Stamps);
        Server {
            commits: vec![Commit { time, visible_at: time, logging, changes: Vec::new(), after, applied: 0 }],
            written: BTreeMap::new(),
            reshaped: BTreeMap::new(),
            history: 0,
            cuts: 0,
            purged: 0,
            released: 0,
            down_until: time,
            followed: BTreeMap::new(),
        }
    }

    pub fn cut_off_readers(&mut self) {
        self.cuts += 1;
        self.followed.clear();
    }

    pub fn end(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn head(&self) -> &Commit {
        &self.commits[self.end()]
    }

    /// The last commit that a query sees at `time`.
    pub fn visible(&self, time: Duration) -> usize {
        self.commits.partition_point(|commit| commit.visible_at <= time) - 1
    }

    pub fn seen(&self, time: Duration) -> &Commit {
        &self.commits[self.visible(time)]
    }

    /// Makes `after` the tables' contents.
    pub fn commit(&mut self, time: Duration, hidden_for: Duration, logging: Logging, mut after: Tables) {
        let (position, before, mut changes) = (self.commits.len(), self.head().after.clone(), Vec::new());
        let width = |tables: &Tables, name: &String| tables.get(name).map(|contents| contents.width);
        for name in
            before.keys().chain(after.keys()).filter(|name| width(&before, name) != width(&after, name))
        {
            self.reshaped.insert(name.clone(), position);
        }
        for (name, new) in &mut after {
            let Some(old) = before.get(name).filter(|&old| !Arc::ptr_eq(old, new)) else { continue };
            for key in old.differing_keys(new).into_iter().filter(|_| old.width == new.width) {
                self.written.insert((name.clone(), key.clone()), position);
                let (old, new) = (old.of(key).to_vec(), new.of(key).to_vec());
                changes.push(Change { table: name.clone(), key: key.clone(), old, new });
            }
            if logging == Logging::Stamps {
                Arc::make_mut(new).stamp = position;
            }
        }
        let (visible_at, applied) = ((time + hidden_for).max(self.head().visible_at), self.head().applied);
        self.commits.push(Commit { time, visible_at, logging, changes, after, applied });
    }

    pub fn is_reshaped_after(&self, position: usize, table: &str) -> bool {
        self.reshaped.get(table).is_some_and(|&last| last > position)
    }

    pub fn is_written_after(&self, position: usize, table: &str, key: &Key) -> bool {
        self.written.get(&(table.to_owned(), key.clone())).is_some_and(|&last| last > position)
    }
}
