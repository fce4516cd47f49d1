//! One table on the board: the work that it is owed, and how far it is proven.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{DateTime, Error, Fence, Logged, Proven, Sides, Subject};
use serde::{Deserialize, Serialize};

use super::board::Tick;
use super::marks::{Backlogs, Origin};
use super::records::Counts;
use super::suspects::Suspects;
use crate::lookup::RowLookup;
use crate::plan::TablePlan;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

pub(super) struct Table {
    pub subject: Arc<Subject>,
    /// Its marks and records hold only while this stays the same. `None` if it has never had a plan.
    pub print: Option<u128>,
    /// `None` while it cannot be compared, for the reasons in `problems`.
    pub plan: Option<Arc<TablePlan>>,
    pub problems: Vec<Error>,
    pub logged: Sides<Option<Logged>>,
    /// Each is present while that side's log has followed the table without a break.
    pub stamps: Sides<Option<String>>,

    /// A whole comparison goes through these three in turn.
    pub need: Option<Need>,
    pub comparing: Option<Need>,
    pub concluding: Option<Concluding>,
    pub compared: Option<LastComparison>,
    /// When the last comparison or sweep ended, on this process's clock, and what each side showed of itself before.
    pub swept: Option<Duration>,
    pub write_marks: Sides<Option<String>>,
    pub compare_after: Duration,
    pub comparing_failure: Failure,
    /// The keys that the running comparison has found, until they are written as marks.
    pub found: Vec<RowLookup>,
    pub found_bytes: usize,

    pub backlogs: Backlogs,
    /// Each log's marks up to here were visible when a comparison began, which makes them needless.
    pub covered: Sides<Tick>,
    /// The target has applied what the source had committed by this tick. Without a fence it has had time to.
    pub passed: Tick,
    /// Whether its fence has been awaited for long enough to say so, and for longer than a recheck would wait.
    pub is_behind: bool,
    pub is_stalled: bool,
    pub is_being_judged: bool,
    pub judge_after: Duration,
    pub judging_failure: Failure,
    /// About how large its rows are, once some have been read.
    pub row_bytes: Option<usize>,
    pub rereading: Rereading,

    pub counts: Counts,
    pub suspects: Suspects,
    pub proven: Option<Proven>,
    /// What becomes `proven` once the work up to that tick is done.
    pub next_proven: Option<(Tick, Proven)>,
}

/// Why a table is compared in full.
#[derive(Clone, Debug)]
pub(super) struct Need {
    pub reason: String,
    /// When the earliest change arose that only this comparison will find. `None` for a sweep.
    pub since: Option<Tick>,
    /// The comparison waits for a plan, a fence and both logs, each from after this.
    pub raised: Tick,
}

/// A comparison has ended at `ended`, and the keys that it found are being judged.
#[derive(Clone, Copy)]
pub(super) struct Concluding {
    pub since: Option<Tick>,
    pub ended: Tick,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct LastComparison {
    pub began: DateTime,
    pub rows: Sides<Option<u64>>,
}

/// Reading again every key that has a record.
#[derive(Clone, Default)]
pub(super) struct Rereading {
    pub wanted: Tick,
    /// The `wanted` that the last finished reading began with.
    pub done: Tick,
    /// The same for the reading under way, and its next key.
    pub next: Option<(Tick, Vec<u8>)>,
}

/// The errors of some work that is tried again and again.
#[derive(Default)]
pub(super) struct Failure {
    pub errors: Vec<Error>,
    pub in_a_row: u32,
}

impl Failure {
    /// Returns how long to wait before the next try.
    pub(super) fn add(&mut self, errors: Vec<Error>) -> Duration {
        (self.errors, self.in_a_row) = (errors, self.in_a_row.saturating_add(1));
        back_off(self.in_a_row)
    }

    /// A first failure is usually mended by a newer plan or a new connection.
    pub(super) fn lasting(&self) -> &[Error] {
        if self.in_a_row > 1 { &self.errors } else { &[] }
    }
}

pub(super) fn back_off(failures: u32) -> Duration {
    FIRST_RETRY.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(SLOWEST_RETRY)
}

impl Table {
    pub(super) fn new(subject: Arc<Subject>, print: Option<u128>, temp_dir: &Path) -> Table {
        Table {
            subject,
            print,
            plan: None,
            problems: Vec::new(),
            logged: Sides::default(),
            stamps: Sides::default(),
            need: None,
            comparing: None,
            concluding: None,
            compared: None,
            swept: None,
            write_marks: Sides::default(),
            compare_after: Duration::ZERO,
            comparing_failure: Failure::default(),
            found: Vec::new(),
            found_bytes: 0,
            backlogs: Backlogs::default(),
            covered: Sides::default(),
            passed: 0,
            is_behind: false,
            is_stalled: false,
            is_being_judged: false,
            judge_after: Duration::ZERO,
            judging_failure: Failure::default(),
            row_bytes: None,
            rereading: Rereading::default(),
            counts: Counts::default(),
            suspects: Suspects::new(temp_dir),
            proven: None,
            next_proven: None,
        }
    }

    pub(super) fn fences(&self) -> &[Fence] {
        self.plan.as_ref().map_or(&[], |plan| &plan.replication.fences)
    }

    /// Whether a comparison that must be made has yet to begin.
    pub(super) fn awaits_comparison(&self) -> bool {
        self.need.as_ref().is_some_and(|need| need.since.is_some())
    }

    /// When the oldest work arose that may still give the table a record. It errs towards earlier.
    pub(super) fn owed_since(&self) -> Option<Tick> {
        let needs = self.need.iter().chain(&self.comparing).map(|need| need.since);
        let comparisons = needs.chain(self.concluding.map(|concluding| concluding.since)).flatten();
        comparisons.chain(Origin::ALL.into_iter().filter_map(|origin| self.backlogs[origin].first())).min()
    }

    pub(super) fn is_judged_to(&self, barrier: Tick) -> bool {
        self.owed_since().is_none_or(|since| since > barrier)
    }

    /// Ends `concluding` if its work is done.
    pub(super) fn conclude(&mut self) {
        let (first, reread) = (self.backlogs[Origin::Watch].first(), self.rereading.done);
        self.concluding.take_if(|it| first.is_none_or(|first| first > it.ended) && reread >= it.ended);
    }
}
