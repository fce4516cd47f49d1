//! What is remembered of one key from one recheck to the next. No I/O, and no clock.

use rowproof_model::Sides;
use serde::{Deserialize, Serialize};

use super::faults::{Fault, ValueHashes};
use super::fence::FenceOutcome;
use crate::plan::TablePlan;

/// How many of the source's recent row hashes are remembered.
const REMEMBERED: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    pub rounds: u32,
    /// The hashes of the source's rows as they changed, oldest first, and the hash of the target's latest rows.
    source_hashes: Vec<u64>,
    target_hash: u64,
    source_changes: u32,
    /// Which sides have changed since the previous recheck.
    changed: Sides<bool>,
    /// Whether the target has ever changed to values that the source was seen to hold.
    followed: bool,
    /// Each fault's id, and the number of consecutive rechecks in which it was steady. Sorted.
    streaks: Vec<(u64, u32)>,
    /// The faults that the scan saw. Sorted.
    first_faults: Vec<u64>,
    /// The source's row version, and the number of consecutive rechecks in which it stayed the same.
    version: Option<(u64, u32)>,
    /// Whether, since the first recheck, the source's version has changed, and whether its values have.
    rewritten: bool,
    values_changed: bool,
    /// The source's latest values; whether a number in them has ever changed; and whether ever nothing else did.
    values: Option<ValueHashes>,
    pub numbers_changed: bool,
    pub only_numbers_changed: bool,
}

impl History {
    pub(super) fn new(hashes: Sides<u64>, mut first_faults: Vec<u64>) -> Self {
        first_faults.sort_unstable();
        History {
            source_hashes: vec![hashes.source],
            target_hash: hashes.target,
            first_faults,
            ..History::default()
        }
    }

    /// Forgets the rechecks so far, whose lookups missed a row.
    pub(super) fn restart(&mut self) {
        *self = History { first_faults: std::mem::take(&mut self.first_faults), ..History::default() };
    }

    pub(super) fn saw_values(&mut self, values: Option<ValueHashes>) {
        if let Some((before, now)) = std::mem::replace(&mut self.values, values).zip(values) {
            self.numbers_changed |= before.numbers != now.numbers;
            self.only_numbers_changed |= before.numbers != now.numbers && before.others == now.others;
        }
    }

    pub(super) fn begin_round(&mut self) {
        self.rounds += 1;
        self.changed = Sides::default();
    }

    pub(super) fn saw_source(&mut self, hash: u64) {
        if self.source_hashes.last() != Some(&hash) {
            self.source_hashes.drain(..self.source_hashes.len().saturating_sub(REMEMBERED - 1));
            self.source_hashes.push(hash);
            (self.changed.source, self.source_changes) = (true, self.source_changes + 1);
        }
    }

    pub(super) fn saw_target(&mut self, hash: u64) {
        if std::mem::replace(&mut self.target_hash, hash) != hash {
            self.changed.target = true;
            self.followed |= self.source_hashes.contains(&hash);
        }
    }

    /// Ends a recheck. `steady` are the faults that both of its source reads showed. `version` is the source's row
    /// version, if both reads showed the same.
    pub(super) fn end_round(&mut self, fence: FenceOutcome, steady: &[u64], version: Option<u64>) {
        let counts = fence != FenceOutcome::TimedOut;
        self.streaks = steady.iter().filter(|_| counts).map(|&id| (id, self.streak(id) + 1)).collect();
        self.streaks.sort_unstable();
        self.rewritten |= self.version.is_some_and(|(last, _)| version != Some(last));
        self.values_changed |= self.changed.source && self.rounds > 1;
        let rounds =
            |version| self.version.filter(|&(last, _)| last == version).map_or(1, |(_, rounds)| rounds + 1);
        self.version = version.filter(|_| counts).map(|version| (version, rounds(version)));
    }

    /// The ids of the faults that have been steady for long enough, sorted. Behind a fence that takes two consecutive
    /// rechecks, since a target can show a commit before its source does. Otherwise it takes every recheck, and the
    /// scan too if there was only one.
    pub(super) fn persistent_faults(&self, fence: FenceOutcome, faults: &[Fault]) -> Vec<u64> {
        let needed = if fence == FenceOutcome::Reached { self.rounds.min(2) } else { self.rounds };
        let lasts = |fault: &&Fault| {
            self.streak(fault.id) >= needed
                && (needed > 1 || self.first_faults.binary_search(&fault.as_scanned).is_ok())
        };
        let mut ids: Vec<u64> = faults.iter().filter(lasts).map(|fault| fault.id).collect();
        ids.sort_unstable();
        ids
    }

    /// Whether any fault was steady in the last recheck.
    pub(super) fn had_steady_fault(&self) -> bool {
        !self.streaks.is_empty()
    }

    fn streak(&self, id: u64) -> u32 {
        self.streaks.binary_search_by_key(&id, |&(id, _)| id).map_or(0, |at| self.streaks[at].1)
    }

    /// Whether the source was written between rechecks, and yet showed the same values in each.
    pub(super) fn was_rewritten_unchanged(&self) -> bool {
        self.rewritten && !self.values_changed
    }

    /// Whether row versions prove that the source has not changed from A to B and back.
    pub(super) fn is_unchanged_by_version(&self) -> bool {
        self.version.is_some_and(|(_, rounds)| rounds >= self.rounds.min(2))
    }

    pub(super) fn has_target_changed(&self) -> bool {
        self.changed.target
    }

    pub(super) fn is_busy(&self) -> bool {
        self.changed.source
    }

    /// Whether the source is still changing, and the target is following it. One change proves nothing: an insert may
    /// have arrived, and the delete after it been lost. A deleted row is not still changing. Behind a fence, old values
    /// on the target are simply wrong.
    pub(super) fn is_following(&self, fence: FenceOutcome) -> bool {
        let may_trail = matches!(fence, FenceOutcome::NoFence | FenceOutcome::Heartbeat);
        let is_changing = self.source_changes >= 2 && self.source_hashes.last() != Some(&TablePlan::NO_ROWS);
        may_trail && self.followed && self.changed.all(|&changed| changed) && is_changing
    }
}
