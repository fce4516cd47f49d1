//! What the source's change log has shown of the keys that are being rechecked. No I/O, and no clock.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use rowproof_model::{LogPosition, LogProgress, RowBuf};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::ruling::Strikes;

/// Any further keys are rechecked without the log.
const MAX_KEYS: usize = 50_000;

/// Beyond either of these, a key's oldest versions are dropped.
const MAX_BYTES: usize = 16 << 20;
const MAX_VERSIONS_OF_KEY: usize = 4096;

const MAX_STRUCK_KEYS: usize = 10_000;

/// Stands for the order of a transaction whose commit has not been read yet.
const UNCOMMITTED: u128 = u128::MAX;

/// As in `Changes::version`.
pub(super) type Values = Option<Arc<[Option<RowBuf>]>>;

#[derive(Clone, Debug)]
pub(super) struct Version {
    pub order: u128,
    pub values: Values,
}

/// Where a window of versions begins. A read of the source that starts later sees every commit up to `visible`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    /// Orders can be compared only if this is the same.
    start: u64,
    visible: u128,
}

/// What the log shows of one key between a mark and a later position.
pub(super) enum Shown {
    /// The key is not followed.
    Nothing,
    /// Some of its versions may not have been recorded.
    Incomplete,
    Window(Window),
}

pub(super) struct Window {
    /// What the last transaction before the mark wrote to the key. Empty if that is not known.
    pub before: Vec<Version>,
    pub versions: Vec<Version>,
    /// Whether rows of its table were changed without their keys being named.
    pub is_doubtful: bool,
}

/// One thread feeds it the source's log, and any number of recheckers consult it.
#[derive(Clone, Default)]
pub(crate) struct LoggedVersions(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    /// `None` while the log is not being read.
    history: Option<String>,
    starts: u64,
    read: u128,
    visible: u128,
    last_commit: u128,
    is_in_transaction: bool,
    /// For each table in the log, the last commit that changed rows without naming them.
    doubts: HashMap<String, u128>,
    tracks: HashMap<u128, Track>,
    bytes: usize,
    /// The key that the next version belongs to.
    named: Option<u128>,
    /// The keys and the tables that wait to learn the current transaction's order.
    open_keys: HashSet<u128>,
    open_doubts: HashSet<String>,
    /// These outlast a recheck, since a key that is written all the time is soon suspected again.
    strikes: HashMap<u128, Strikes>,
}

struct Track {
    followers: u32,
    /// Every version of a later commit is in `versions`.
    complete_after: u128,
    versions: VecDeque<Version>,
}

pub(super) fn key_id(selector: &str, key: &[u8]) -> u128 {
    xxh3_128_with_seed(key, xxh3_64(selector.as_bytes()))
}

impl Version {
    fn bytes(&self) -> usize {
        let of_cell = |cell: &Option<RowBuf>| {
            size_of_val(cell) + cell.as_ref().map_or(0, |cell| cell.as_row().as_bytes().len())
        };
        size_of::<Self>() + self.values.iter().flat_map(|cells| cells.iter()).map(of_cell).sum::<usize>()
    }
}

impl LoggedVersions {
    /// The log is read from `position` on, and shows every change of the tables with these selectors.
    pub(crate) fn start(&self, selectors: impl IntoIterator<Item = String>, position: &LogPosition) {
        let mut record = self.0.lock();
        let Record { starts, mut tracks, .. } = std::mem::take(&mut *record);
        for track in tracks.values_mut() {
            (track.complete_after, track.versions) = (position.order, VecDeque::new());
        }
        *record = Record {
            history: Some(position.history.clone()),
            starts: starts + 1,
            read: position.order,
            last_commit: position.order,
            doubts: selectors.into_iter().map(|selector| (selector, 0)).collect(),
            tracks,
            ..Record::default()
        };
    }

    /// Until the next `start`, rechecks go without the log.
    pub(crate) fn stop(&self) {
        self.0.lock().history = None;
    }

    /// For each `Changes::row`, with the canonical key. Returns whether its version is wanted.
    pub(crate) fn row(&self, selector: &str, key: &[u8]) -> bool {
        let mut record = self.0.lock();
        record.is_in_transaction = true;
        record.named = Some(key_id(selector, key)).filter(|id| record.tracks.contains_key(id));
        record.named.is_some()
    }

    pub(crate) fn version(&self, values: Option<&[Option<RowBuf>]>) {
        let record = &mut *self.0.lock();
        let Some(id) = record.named.take() else { return };
        let Some(track) = record.tracks.get_mut(&id) else { return };
        let version = Version { order: UNCOMMITTED, values: values.map(Arc::from) };
        record.bytes += version.bytes();
        track.versions.push_back(version);
        record.open_keys.insert(id);
        while record.bytes > MAX_BYTES || track.versions.len() > MAX_VERSIONS_OF_KEY {
            let Some(oldest) = track.versions.pop_front() else { break };
            record.bytes -= oldest.bytes();
            track.complete_after = track.complete_after.max(oldest.order);
        }
    }

    /// For `Changes::rows` and `Changes::table`.
    pub(crate) fn doubt(&self, selector: &str) {
        let mut record = self.0.lock();
        if !record.open_doubts.contains(selector) {
            record.open_doubts.insert(selector.to_owned());
        }
    }

    pub(crate) fn commit(&self, order: u128) {
        let record = &mut *self.0.lock();
        (record.last_commit, record.is_in_transaction) = (order, false);
        for id in std::mem::take(&mut record.open_keys) {
            let Some(track) = record.tracks.get_mut(&id) else { continue };
            let open = track.versions.iter_mut().rev().take_while(|version| version.order == UNCOMMITTED);
            open.for_each(|version| version.order = order);
            track.complete_after = track.complete_after.min(order);
        }
        for selector in record.open_doubts.drain() {
            record.doubts.entry(selector).and_modify(|doubt| *doubt = order);
        }
    }

    pub(crate) fn progress(&self, progress: &LogProgress) {
        let mut record = self.0.lock();
        (record.read, record.visible) = (progress.read.order, progress.visible.order);
    }
}

/// The rechecks' use of the record. Its keys are followed until it releases them, or is dropped.
pub(crate) struct Follower {
    shared: LoggedVersions,
    ids: Mutex<HashSet<u128>>,
}

impl Follower {
    pub(crate) fn new(shared: &LoggedVersions) -> Self {
        Follower { shared: shared.clone(), ids: Mutex::default() }
    }

    /// Returns whether the key is followed now.
    pub(super) fn follow(&self, selector: &str, id: u128) -> bool {
        let (mut ids, mut record) = (self.ids.lock(), self.shared.0.lock());
        if record.history.is_none() || !record.doubts.contains_key(selector) {
            return false;
        }
        if record.tracks.len() < MAX_KEYS && ids.insert(id) {
            // The transaction that is being read may have named the key already.
            let complete_after = if record.is_in_transaction { UNCOMMITTED } else { record.last_commit };
            if record.is_in_transaction {
                record.open_keys.insert(id);
            }
            let new = Track { followers: 0, complete_after, versions: VecDeque::new() };
            record.tracks.entry(id).or_insert(new).followers += 1;
        }
        ids.contains(&id)
    }

    pub(crate) fn release(&self, selector: &str, key: &[u8]) {
        let id = key_id(selector, key);
        if self.ids.lock().remove(&id) {
            self.shared.0.lock().release(id);
        }
    }

    pub(super) fn mark(&self) -> Mark {
        let record = self.shared.0.lock();
        Mark { start: record.starts, visible: record.visible }
    }

    /// Whether a mark made now would come before a commit whose version of one of these keys may be unrecorded.
    pub(super) fn is_too_early(&self, ids: &[u128]) -> bool {
        let record = self.shared.0.lock();
        let mut tracks = ids.iter().filter_map(|id| record.tracks.get(id));
        record.history.is_some() && tracks.any(|track| track.complete_after > record.visible)
    }

    pub(super) fn is_behind(&self, end: &LogPosition) -> bool {
        let record = self.shared.0.lock();
        record.history.as_ref() == Some(&end.history) && record.read < end.order
    }

    pub(super) fn shown(&self, (selector, id): (&str, u128), mark: Mark, end: &LogPosition) -> Shown {
        let record = self.shared.0.lock();
        let (Some(track), Some(&doubt)) = (record.tracks.get(&id), record.doubts.get(selector)) else {
            return Shown::Nothing;
        };
        if record.history.as_ref() != Some(&end.history) {
            return Shown::Nothing;
        }
        if record.starts != mark.start || record.read < end.order || track.complete_after > mark.visible {
            return Shown::Incomplete;
        }
        let within = |order: u128| track.versions.partition_point(|version| version.order <= order);
        let (from, to) = (within(mark.visible), within(end.order.max(mark.visible)));
        let last = track.versions.range(..from).next_back().map(|version| version.order);
        let last = last.filter(|&order| order > track.complete_after);
        let before = track.versions.range(..from).rev().take_while(|version| Some(version.order) == last);
        Shown::Window(Window {
            before: before.cloned().collect(),
            versions: track.versions.range(from..to).cloned().collect(),
            is_doubtful: doubt > mark.visible,
        })
    }

    pub(super) fn take_strikes(&self, id: u128) -> Strikes {
        self.shared.0.lock().strikes.remove(&id).unwrap_or_default()
    }

    pub(super) fn keep_strikes(&self, id: u128, strikes: Strikes) {
        let mut record = self.shared.0.lock();
        if record.strikes.len() >= MAX_STRUCK_KEYS {
            record.strikes.clear();
        }
        record.strikes.insert(id, strikes);
    }
}

impl Record {
    fn release(&mut self, id: u128) {
        let Some(track) = self.tracks.get_mut(&id) else { return };
        track.followers -= 1;
        if track.followers == 0 {
            self.bytes -= track.versions.iter().map(Version::bytes).sum::<usize>();
            self.tracks.remove(&id);
            self.open_keys.remove(&id);
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let mut record = self.shared.0.lock();
        self.ids.get_mut().drain().for_each(|id| record.release(id));
    }
}

#[cfg(test)]
mod tests {
    use rowproof_model::Value;

    use super::*;

    fn at(order: u128) -> LogPosition {
        LogPosition { order, ..LogPosition::default() }
    }

    fn started() -> (LoggedVersions, Follower, u128) {
        let log = LoggedVersions::default();
        log.start(["t".to_owned()], &at(0));
        (log.clone(), Follower::new(&log), key_id("t", b"k"))
    }

    fn write(log: &LoggedVersions, text: &str) {
        if log.row("t", b"k") {
            log.version(Some(&[Some(RowBuf::from_iter([Value::Bytes(text.as_bytes())]))]));
        }
    }

    fn commit(log: &LoggedVersions, order: u128) {
        log.commit(order);
        log.progress(&LogProgress { read: at(order), visible: at(order) });
    }

    #[test]
    fn a_key_that_is_followed_from_the_middle_of_a_transaction_is_known_only_after_it() {
        let (log, follower, id) = started();
        write(&log, "missed");
        assert!(follower.follow("t", id) && follower.is_too_early(&[id]));
        let early = follower.mark();
        commit(&log, 1);
        assert!(matches!(follower.shown(("t", id), early, &at(1)), Shown::Incomplete));
        assert!(matches!(follower.shown(("t", id), follower.mark(), &at(1)), Shown::Window(_)));
    }

    #[test]
    fn unnamed_changes_and_a_lost_log_prove_nothing() {
        let (log, follower, id) = started();
        follower.follow("t", id);
        let early = follower.mark();
        log.doubt("t");
        commit(&log, 1);
        let shown = |mark| follower.shown(("t", id), mark, &at(1));
        assert!(matches!(shown(early), Shown::Window(Window { is_doubtful: true, .. })));
        assert!(matches!(shown(follower.mark()), Shown::Window(Window { is_doubtful: false, .. })));
        log.stop();
        assert!(matches!(shown(follower.mark()), Shown::Nothing));
    }

    #[test]
    fn versions_are_bounded_and_their_loss_is_known() {
        let (log, follower, id) = started();
        follower.follow("t", id);
        let (mark, large) = (follower.mark(), "x".repeat(MAX_BYTES / 4));
        for order in 1..=6 {
            write(&log, &large);
            commit(&log, order);
        }
        assert!(log.0.lock().bytes <= MAX_BYTES);
        assert!(matches!(follower.shown(("t", id), mark, &at(6)), Shown::Incomplete));
        drop(follower);
        assert!(!log.row("t", b"k") && log.0.lock().bytes == 0);
    }
}
