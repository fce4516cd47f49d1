//! Checking each changed value against the accepted claims, and making explanations of the counts.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Explanation, Kind, Reason, Row, Sample, Subject};

use super::change::Change;
use super::claim::{Accepted, Claim, Place};
use super::column::Columns;
use super::options::{self, Proposal};
use super::picker::StoredClaim;
use super::record::{Cell, Record};
use super::{times, words};

pub(super) struct Counts {
    accepted: Accepted,
    /// By column.
    counts: BTreeMap<(usize, Place), Count>,
}

pub(super) struct Count {
    pub claim: Claim,
    rows: u64,
    /// The row with the least key, and that key as `Difference::order`.
    pub sample: Sample,
    order: Vec<u8>,
    /// The options that have accepted every row so far.
    proposals: Vec<Proposal>,
    /// For a shift or a zone: the shifts that were seen, and whether any row lost a fraction of a second too.
    pub shifts: BTreeSet<i128>,
    pub is_inexact: bool,
}

impl Counts {
    pub(super) fn new(accepted: Accepted) -> Self {
        Counts { accepted, counts: BTreeMap::new() }
    }

    /// No counts, under the same claims.
    pub(super) fn blank(&self) -> Self {
        Counts::new(self.accepted.clone())
    }

    pub(super) fn add(&mut self, record: &Record<'_>, columns: &Columns, subject: &Subject) {
        for (cell, place) in self.accepted.places(record) {
            let first = || {
                let claim = self.accepted.claim(cell.column, place);
                let column = columns.facts(cell.column).zip(subject.columns.get(cell.column));
                let proposals = column.map(|(facts, heading)| options::propose(&claim, facts, &heading.name));
                let (sample, order) = (sample(record, cell), record.order.to_vec());
                let (proposals, shifts) = (proposals.unwrap_or_default(), BTreeSet::new());
                Count { claim, rows: 0, sample, order, proposals, shifts, is_inexact: false }
            };
            self.counts.entry((cell.column, place)).or_insert_with(first).add(record, cell);
        }
    }

    /// Adds the counts of later records, under the same claims.
    pub(super) fn absorb(&mut self, later: Counts) {
        for (place, count) in later.counts {
            match self.counts.entry(place) {
                Entry::Occupied(mut own) => own.get_mut().absorb(count),
                Entry::Vacant(none) => {
                    none.insert(count);
                }
            }
        }
    }

    pub(super) fn explanations(self, columns: &Columns, subject: &Subject, paired: u64) -> Vec<Explanation> {
        let explain = |((column, place), count): ((usize, Place), Count)| {
            let facts = columns.facts(column)?;
            let (text, redacted_text) = words::describe(&count, facts, subject);
            let option = count.proposals.into_iter().next().map(|proposal| proposal.option);
            let is_of_most = 2 * count.rows > paired;
            let exchange =
                || options::exchange(&count.claim, column, columns, subject).filter(|_| is_of_most);
            Some(Explanation {
                kind: Kind::Changed,
                column: Some(column),
                cause: count.claim.reason(),
                rows: count.rows,
                text,
                redacted_text,
                option: option.or_else(exchange),
                sample: Some(count.sample),
                claim: StoredClaim { place, claim: count.claim, facts: facts.clone() }.to_json(),
            })
        };
        let mut all: Vec<_> = self.counts.into_iter().filter_map(explain).collect();
        all.sort_by_key(|one| (one.column, one.cause == Reason::Unexplained, Reverse(one.rows)));
        all
    }
}

impl Count {
    fn absorb(&mut self, later: Count) {
        self.rows += later.rows;
        if later.order < self.order {
            (self.sample, self.order) = (later.sample, later.order);
        }
        self.proposals.retain(|own| later.proposals.iter().any(|other| other.option == own.option));
        self.shifts.extend(later.shifts);
        self.is_inexact |= later.is_inexact;
    }

    fn add(&mut self, record: &Record<'_>, cell: &Cell<'_>) {
        self.rows += 1;
        if record.order < self.order.as_slice() {
            (self.sample, self.order) = (sample(record, cell), record.order.to_vec());
        }
        // An excerpt cannot be judged, but these two claims say just what their options accept.
        let is_accepted = matches!(self.claim, Claim::Change(Change::TrailingSpaces | Change::Narrowed));
        self.proposals
            .retain(|it| if cell.is_whole { it.rule.accepts_shown(cell.values()) } else { is_accepted });
        if matches!(self.claim.reason(), Reason::TimeShift | Reason::TimeZone)
            && let Some(shift) = cell.clues.shift()
        {
            self.shifts.insert(shift);
            self.is_inexact = self.is_inexact || times::is_inexact(cell.values(), shift);
        }
    }
}

fn sample(record: &Record<'_>, cell: &Cell<'_>) -> Sample {
    Sample {
        key: Row::from_bytes(record.key).to_buf(),
        values: cell.rows().map(|value| Some(value.to_buf())),
    }
}
