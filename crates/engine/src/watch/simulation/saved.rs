//! A watch's state, in memory.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rowproof_model::{Error, Result, StateEdit, WatchState};

type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

pub struct Saved {
    /// Whether it only pretends that a write is durable.
    lies: bool,
    versions: Mutex<Versions>,
}

#[derive(Default)]
struct Versions {
    /// How many more writes the process makes, if it is being killed.
    writes_left: Option<u32>,
    current: Entries,
    durable: Entries,
    /// The writes that have made `current` out of `durable`.
    since: Vec<Vec<StateEdit>>,
}

fn apply(entries: &mut Entries, edits: &[StateEdit]) {
    for edit in edits {
        match edit {
            StateEdit::Put { key, value } => drop(entries.insert(key.clone(), value.clone())),
            StateEdit::Delete { key } => drop(entries.remove(key)),
            StateEdit::DeleteRange { from, to } => entries.retain(|key, _| key < from || key >= to),
        }
    }
}

impl Versions {
    /// Makes the first `count` of the other writes durable.
    fn flush(&mut self, count: usize) {
        self.since.drain(..count).for_each(|edits| apply(&mut self.durable, &edits));
    }
}

impl Saved {
    pub fn new(lies: bool) -> Saved {
        Saved { lies, versions: Mutex::default() }
    }

    /// Ends the watch between two of its writes.
    pub fn fail_after(&self, writes: u32) {
        self.versions.lock().writes_left.get_or_insert(writes);
    }

    /// For the next process. A loss of power takes some or all of the writes since the last durable one.
    pub fn reopen(&self, lost_power: bool, random: &mut fastrand::Rng) {
        let versions = &mut *self.versions.lock();
        versions.writes_left = None;
        if lost_power {
            versions.flush(if random.bool() { 0 } else { random.usize(..=versions.since.len()) });
            versions.since.clear();
            versions.current = versions.durable.clone();
        }
    }
}

impl WatchState for Saved {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.versions.lock().current.get(key).cloned())
    }

    fn range(&self, from: &[u8], to: &[u8], most: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let versions = self.versions.lock();
        let entries = versions.current.range(from.to_vec()..).take_while(|(key, _)| key.as_slice() < to);
        Ok(entries.take(most).map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    fn write(&self, edits: &[StateEdit], is_durable: bool) -> Result<()> {
        let versions = &mut *self.versions.lock();
        if let Some(left) = &mut versions.writes_left {
            *left = left.checked_sub(1).ok_or_else(|| Error::new("the process was killed"))?;
        }
        apply(&mut versions.current, edits);
        versions.since.push(edits.to_vec());
        if is_durable && !self.lies {
            versions.flush(versions.since.len());
        }
        Ok(())
    }
}
