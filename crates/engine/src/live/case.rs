//! One suspect during a recheck: what the reads have shown, and the state that follows. No I/O.

use rowproof_model::{Evidence, Kind, Result, RowBuf, Side, Sides};

use super::faults::{Fault, faults, value_hashes};
use super::fence::FenceOutcome;
use super::ruling::{Anchor, Ruling, Strikes};
use super::sighting::{Reads, Sighting};
use super::versions::Mark;
use super::{JudgedFinding, RecheckResult, Suspect};
use crate::lookup::KeyRows;
use crate::merge::{Finding, compare_group};
use crate::scan::Reader;

/// Where a case stands. Without a log, only a suspect's last recheck reaches the states after `Waiting`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// The two sides were seen to hold the same rows.
    Agreed,
    /// It has rechecks left.
    Waiting,
    /// It has persistent faults, and row versions or the log prove that no change of the source explains them.
    Proven,
    /// It has persistent faults, but the source may have changed and changed back between the reads.
    Confirming,
    /// It has no persistent fault, and the source is still changing.
    Chasing,
    /// It has no persistent fault, and the source is idle or the fence timed out.
    Undecided,
}

pub(super) struct Case<'a> {
    pub suspect: Suspect,
    pub reader: &'a Reader<'a>,
    most_rounds: u32,
    /// The outcome of the latest wait.
    pub fence: FenceOutcome,
    latest: Sides<KeyRows>,
    was_read: Sides<bool>,
    /// The hashes of the source's rows during this recheck. The target may rightly hold any of them.
    source_hashes: Vec<u64>,
    findings: Vec<Finding>,
    faults: Vec<Fault>,
    /// The ids of the faults that both source reads of the last round showed, sorted.
    steady: Vec<u64>,
    /// The source's row version, if both of those reads showed the same.
    version: Option<u64>,
    /// The ids of the faults that count as persistent unless a later round clears them, sorted.
    persistent: Vec<u64>,
    /// Whether the target held values that the source held at some moment of this recheck.
    pub matched: bool,
    pub agreed: bool,
    /// Whether the previous recheck had a steady fault, and this one reached its fence.
    pub was_wrong: bool,
    /// Where a new window of logged versions opens, until this round's first read makes it the suspect's anchor.
    pub mark: Option<Mark>,
    pub strikes: Strikes,
    pub ruling: Ruling,
}

impl<'a> Case<'a> {
    pub(super) fn new(reader: &'a Reader<'a>, mut suspect: Suspect, most_rounds: u32) -> Self {
        suspect.history.begin_round();
        Case {
            suspect,
            reader,
            most_rounds,
            fence: FenceOutcome::NoFence,
            latest: Sides::default(),
            was_read: Sides::default(),
            source_hashes: Vec::new(),
            findings: Vec::new(),
            faults: Vec::new(),
            steady: Vec::new(),
            version: None,
            persistent: Vec::new(),
            matched: false,
            agreed: false,
            was_wrong: false,
            mark: None,
            strikes: Strikes::default(),
            ruling: Ruling::None,
        }
    }

    pub(super) fn state(&self) -> State {
        let history = &self.suspect.history;
        // A row that was inserted and deleted between two reads leaves no version, so versions cannot confirm an
        // extra row.
        let is_proven =
            || history.is_unchanged_by_version() && self.findings.iter().all(|it| it.kind != Kind::Extra);
        match self.persistent.is_empty() {
            _ if self.agreed => State::Agreed,
            _ if self.ruling == Ruling::Persistent => State::Proven,
            _ if history.rounds < self.most_rounds => State::Waiting,
            false if is_proven() => State::Proven,
            false => State::Confirming,
            true if history.is_busy() && self.fence != FenceOutcome::TimedOut => State::Chasing,
            true => State::Undecided,
        }
    }

    /// Which sides returned no row when they were last read.
    pub(super) fn not_found(&self) -> Sides<bool> {
        self.latest.as_ref().map(|group| group.rows.is_empty())
    }

    pub(super) fn is_gone(&self) -> bool {
        self.agreed && self.not_found().all(|&not_found| not_found)
    }

    pub(super) fn record_read(&mut self, side: Side, group: KeyRows) {
        let is_first = !std::mem::replace(&mut self.was_read[side], true);
        let previous = std::mem::replace(&mut self.latest[side], group);
        if !is_first && previous.rows == self.latest[side].rows {
            return;
        }
        let (plan, rows) = (self.reader.plan, self.latest[side].rows.iter().map(RowBuf::as_row));
        rows.clone().for_each(|row| self.suspect.lookup.saw(plan, side, row));
        let hash = plan.hash_rows(side, rows.clone());
        match side {
            Side::Source => {
                self.suspect.history.saw_source(hash);
                self.suspect.history.saw_values(value_hashes(rows));
                self.source_hashes.push(hash);
            }
            Side::Target => {
                self.suspect.history.saw_target(hash);
                // The source's latest rows are left to `compare`, whose rules are more exact than a hash.
                self.matched |=
                    self.source_hashes.last() != Some(&hash) && self.source_hashes.contains(&hash);
            }
        }
    }

    /// Compares the latest rows, and returns their faults' ids, sorted. If they match, the findings stay as they were.
    pub(super) fn compare(&mut self) -> Result<Vec<u64>> {
        let rows = self.latest.as_ref().map(|group| group.rows.as_slice());
        let findings = compare_group(self.reader.plan, self.reader.strategy, rows)?;
        self.faults = faults(&findings, rows.map(<[_]>::len));
        match findings.is_empty() {
            true => self.matched = true,
            false => self.findings = findings,
        }
        let mut ids: Vec<u64> = self.faults.iter().map(|fault| fault.id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    /// Compares the target with a round's first source read, and returns that read.
    pub(super) fn compare_first_read(&mut self) -> Result<KeyRows> {
        self.steady = self.compare()?;
        if let Some(mark) = self.mark.take() {
            self.suspect.anchor = Some(Anchor { mark, rows: self.latest.source.rows.clone() });
        }
        Ok(self.latest.source.clone())
    }

    /// Keeps as steady only the faults that the second source read shows too.
    pub(super) fn compare_second_read(&mut self, first: &KeyRows) -> Result<()> {
        let combine = |all: u64, &version: &i128| all.rotate_left(21) ^ version as u64;
        let has_one_version = *first == self.latest.source && !first.versions.is_empty();
        self.version = has_one_version.then(|| first.versions.iter().fold(0, combine));
        let was_equal = self.steady.is_empty();
        if first.rows != self.latest.source.rows {
            let second = self.compare()?;
            self.steady.retain(|id| second.binary_search(id).is_ok());
        }
        self.agreed |= was_equal && self.faults.is_empty();
        self.accept_match();
        Ok(())
    }

    /// A match is agreement, unless the row has a number that changes: a copy of a counter that is always a little
    /// short matches too. Such a row agrees only if both source reads of a round equal the target.
    pub(super) fn accept_match(&mut self) {
        self.agreed |= self.matched && !self.suspect.history.numbers_changed;
    }

    /// After the first round: adds it to the history, and finds the faults that have become persistent.
    pub(super) fn update_history(&mut self) {
        let (plan, history) = (self.reader.plan, &mut self.suspect.history);
        self.was_wrong = self.fence == FenceOutcome::Reached && history.had_steady_fault();
        history.end_round(self.fence, &self.steady, self.version);
        // New versions with the same values suggest that the source went from A to B and back, unless a column is not
        // compared. Without a fence, a lagging target may then have been read at B every time.
        let sees_every_column = plan.columns.source.len() == plan.tables.source.columns.len();
        if self.fence == FenceOutcome::Reached || !sees_every_column || !history.was_rewritten_unchanged() {
            self.persistent = history.persistent_faults(self.fence, &self.faults);
        }
    }

    /// After a quick round: keeps as persistent only the faults that were steady in it.
    pub(super) fn drop_unconfirmed_faults(&mut self) {
        self.persistent
            .retain(|id| self.fence != FenceOutcome::TimedOut && self.steady.binary_search(id).is_ok());
    }

    /// Whether its window closes with this round.
    pub(super) fn is_for_the_log(&self) -> bool {
        let is_due = match self.fence {
            FenceOutcome::Reached => true,
            FenceOutcome::TimedOut => false,
            FenceOutcome::NoFence | FenceOutcome::Heartbeat => {
                self.suspect.history.rounds >= self.most_rounds.max(2)
            }
        };
        is_due && !self.agreed && self.suspect.anchor.is_some()
    }

    pub(super) fn reads_since<'r>(&'r self, anchor: &'r Anchor) -> Reads<'r> {
        Reads { first: &anchor.rows, target: &self.latest.target.rows, last: &self.latest.source.rows }
    }

    pub(super) fn record_sighting(&mut self, sighting: Sighting) {
        let (is_fenced, history) = (self.fence == FenceOutcome::Reached, &self.suspect.history);
        self.strikes.is_busy |= matches!(sighting, Sighting::Rightful | Sighting::Outside(_));
        self.ruling = match sighting {
            Sighting::Unknown => Ruling::None,
            Sighting::Written if is_fenced => Ruling::Pending,
            Sighting::Written => Ruling::Withheld,
            Sighting::Rightful if is_fenced => {
                self.agreed = self.strikes.clear(history.only_numbers_changed);
                if self.agreed { Ruling::None } else { Ruling::Pending }
            }
            // A target that stands still may hold the window's first version for good.
            Sighting::Rightful => {
                self.agreed = history.has_target_changed();
                Ruling::Withheld
            }
            Sighting::Unwritten if is_fenced => self.strike(),
            Sighting::Unwritten if self.persistent.is_empty() => Ruling::None,
            Sighting::Unwritten => Ruling::Persistent,
            Sighting::Outside(finding) => {
                let counts = finding.rows.as_ref().map(|row| usize::from(row.is_some()));
                self.findings = vec![finding];
                self.faults = faults(&self.findings, counts);
                self.faults.iter_mut().for_each(|fault| fault.id = fault.shape());
                self.strike()
            }
        };
        if self.ruling == Ruling::Withheld {
            self.persistent.clear();
        }
    }

    /// For faults that no change of the source explains. Those that are seen a second time are persistent.
    fn strike(&mut self) -> Ruling {
        let repeated = self.strikes.strike(self.faults.iter().map(Fault::shape).collect());
        if repeated.is_empty() {
            return Ruling::Pending;
        }
        // Where the row held still, every one of its faults is certain.
        let is_certain = |fault: &&Fault| fault.id != fault.shape() || repeated.contains(&fault.id);
        self.persistent = self.faults.iter().filter(is_certain).map(|fault| fault.id).collect();
        self.persistent.sort_unstable();
        Ruling::Persistent
    }

    /// No more quick rounds will consult the log.
    pub(super) fn end_quick_rounds(&mut self) {
        if self.ruling == Ruling::Pending {
            (self.agreed, self.ruling) = (self.strikes.is_blameless(), Ruling::Withheld);
            self.persistent.clear();
        }
    }

    /// The suspect, and its verdict unless it is `Waiting`.
    pub(super) fn conclude(self) -> (Suspect, Option<RecheckResult>) {
        let history = &self.suspect.history;
        // If a time or a text changes with every number, a match was no accident.
        let is_following =
            !history.only_numbers_changed && (self.matched || history.is_following(self.fence));
        match self.state() {
            State::Waiting => return (self.suspect, None),
            State::Agreed => return (self.suspect, Some(RecheckResult::InFlight)),
            State::Chasing | State::Undecided if is_following => {
                return (self.suspect, Some(RecheckResult::InFlight));
            }
            State::Chasing | State::Undecided | State::Proven | State::Confirming => {}
        }
        let mut judged: Vec<_> =
            self.findings.into_iter().map(|finding| JudgedFinding { finding, faults: Vec::new() }).collect();
        for fault in self.faults.iter().filter(|fault| self.persistent.binary_search(&fault.id).is_ok()) {
            let JudgedFinding { finding, faults } = &mut judged[fault.finding];
            // In a changing row, only the columns with persistent faults are known to be wrong.
            finding.columns.truncate(faults.len());
            finding.columns.extend(fault.column);
            faults.push(fault.id);
        }
        let evidence = if self.fence == FenceOutcome::NoFence { Evidence::Timer } else { Evidence::Fence };
        let late = self.fence == FenceOutcome::TimedOut;
        (self.suspect, Some(RecheckResult::Wrong { judged, evidence, late }))
    }
}
