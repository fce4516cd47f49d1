//! Explaining missing and extra rows.
//!
//! They are set aside as they are found, in any order. When the table is finished they are sorted and searched. The
//! result depends only on the differences and on a `Survey` of the matching rows, so a merge of shards, which has both,
//! finds what one run would.

mod anchors;
mod chance;
mod entry;
mod group;
mod pattern;
mod ranges;
mod reads;
mod rekeyed;
mod search;
mod shared;
mod spool;
mod survey;
mod wording;

use std::sync::Arc;

use rowproof_model::{Difference, Error, Explanation, Kind, Mode, Reason, Result, Side, Sides, Subject};

use crate::scan::Reader;
use crate::{Stop, Strategy};
use entry::{Entry, EntryMaker};
use group::Group;
use pattern::Claim;
pub(crate) use pattern::Picker;
use reads::Reads;
use rekeyed::Rekeying;
use search::Search;
use spool::{Scratch, Spool};
pub(crate) use survey::Survey;
use survey::Surveyor;
use wording::{Wording, Words};

/// Fewer rows than this make no range, and share no value or window.
const FEWEST_ROWS: u64 = 8;

/// The most that is set aside of one side's rows, or of the changed ones. The comparison's own sorts need the disk more.
const MOST_BYTES: u64 = 1 << 30;

const NO_CAUSE: &str = "no common cause";

/// Where the search learns of the matching rows.
pub(crate) enum Matching<'a> {
    Read(&'a Reader<'a>),
    Surveyed(Survey),
}

/// A table that was compared to its end: each side's count of rows, and what can be known of those that match.
pub(crate) type Whole<'a> = (Sides<u64>, Matching<'a>);

/// What is kept of some differences. Each thread makes its own, before it takes its turn to add them.
#[derive(Default)]
pub(super) struct Entries {
    /// Of missing and extra rows. Each entry follows a byte that is 1 for a further copy of a row.
    unpaired: Vec<u8>,
    /// Of changed rows, and how many.
    changed: (Vec<u8>, u64),
    changed_rows: u64,
}

impl Entries {
    pub(super) fn of<'a>(differences: impl Iterator<Item = &'a Difference>) -> Self {
        let (mut entries, mut maker) = (Entries::default(), EntryMaker::default());
        for difference in differences {
            entries.changed_rows += u64::from(difference.kind == Kind::Changed);
            maker.each(difference, |entry| {
                if entry.is_changed {
                    entry.write(&mut entries.changed.0);
                    entries.changed.1 += 1;
                } else {
                    entries.unpaired.push(difference.is_copy.into());
                    entry.write(&mut entries.unpaired);
                }
            });
        }
        entries
    }
}

/// One table's missing rows, which the source has, and its extra rows, which the target has.
pub(super) struct UnpairedRows {
    subject: Arc<Subject>,
    mode: Mode,
    /// Further copies of rows that both sides have. They need no search.
    copies: Sides<Group>,
    others: Sides<Group>,
    /// The rows of `others`, or why they could not all be kept.
    kept: Sides<Result<Spool>>,
    /// Both sides of the changed rows, either of which may be an unpaired row under a new key.
    changed: Result<Spool>,
    changed_rows: u64,
    /// What the search found.
    rekeying: Rekeying,
    scratch: Scratch,
}

impl UnpairedRows {
    pub(super) fn new(subject: &Arc<Subject>, strategy: &Strategy, stop: Arc<Stop>) -> Self {
        // Other tables' sorts may be running, and each thread may be searching a table.
        let memory = (strategy.sort_memory() / 8 / strategy.threads.max(1)).max(1 << 20);
        let scratch = Scratch { folder: strategy.temp_dir.clone(), memory, stop };
        UnpairedRows {
            subject: Arc::clone(subject),
            mode: strategy.mode,
            copies: Sides::default(),
            others: Sides::default(),
            kept: Sides::from_fn(|_| Ok(Spool::new(&scratch))),
            changed: Ok(Spool::new(&scratch)),
            changed_rows: 0,
            rekeying: Rekeying::default(),
            scratch,
        }
    }

    pub(super) fn add(&mut self, entries: &Entries) {
        self.changed_rows += entries.changed_rows;
        keep(&mut self.changed, |spool| spool.extend(&entries.changed.0, entries.changed.1));
        let mut rest = entries.unpaired.as_slice();
        while let Some((&is_copy, entry)) = rest.split_off_first().zip(Entry::take(&mut rest)) {
            if is_copy == 1 {
                self.copies[entry.side].add(entry);
            } else {
                self.others[entry.side].add(entry);
                keep(&mut self.kept[entry.side], |spool| spool.push(entry));
            }
        }
    }

    /// For a shard: makes the reads that the merge may need. `rows` are those that the shard compared.
    pub(super) fn survey(&mut self, reader: &Reader<'_>, rows: Sides<u64>) -> Survey {
        Survey(Sides::from_fn(|side| {
            let mut surveyor =
                Surveyor::new(Some(Reads { reader, side, rows: rows[side] }), Default::default());
            // Without the survey, the merge claims only what the keys themselves show.
            let _ = self.take_sorted(side).and_then(|unpaired| surveyor.read_ahead(&unpaired));
            surveyor.answers
        }))
    }

    fn take_sorted(&mut self, side: Side) -> Result<Spool> {
        std::mem::replace(&mut self.kept[side], Err(Error::interrupted()))?.sorted()
    }

    /// The missing rows' explanations and then the extra rows'.
    pub(super) fn finish(&mut self, whole: Option<Whole<'_>>) -> Vec<Explanation> {
        let subject = &*Arc::clone(&self.subject);
        let searched = match whole {
            _ if self.others.all(|others| others.rows == 0) => Ok(Sides::default()),
            Some((rows, matching)) => self.search(subject, rows, matching),
            None => Err(Error::new("only some of the table's rows were compared")),
        };
        let things = if self.mode == Mode::Keys { "keys" } else { "rows" };
        let of_side = |side: Side| {
            let mut found = searched.as_ref().map_or(Vec::new(), |found| found[side].clone());
            if let Err(why) = &searched {
                let words = Words::plain(format!("no cause was looked for: {why}"));
                let about = (Reason::Unexplained, None);
                found.extend(self.others[side].explanation(
                    about,
                    words,
                    Claim::Rest.written(),
                    subject.key_len,
                ));
            }
            let words = Words::plain(format!("further copies of {things} that both sides have"));
            found.extend(self.copies[side].explanation(
                (Reason::Duplicates, None),
                words,
                Claim::Copies.written(),
                subject.key_len,
            ));
            found.sort_by_key(|found| (found.cause == Reason::Unexplained, std::cmp::Reverse(found.rows)));
            found
        };
        Side::BOTH.into_iter().flat_map(of_side).collect()
    }

    /// After `finish`: whether the target has every changed row's values under another key.
    pub(super) fn are_changed_rows_rekeyed(&self) -> bool {
        self.rekeying.changed.source == self.changed_rows
    }

    fn search(
        &mut self,
        subject: &Subject,
        rows: Sides<u64>,
        matching: Matching<'_>,
    ) -> Result<Sides<Vec<Explanation>>> {
        let every_row = |side: Side, others: &Group| {
            let words = Wording { subject, side }.every_row();
            let claim = Claim::Rest.written();
            Vec::from_iter(others.explanation((Reason::KeyRange, Some(0)), words, claim, subject.key_len))
        };
        if rows.any(|&rows| rows == 0) && Side::BOTH.iter().all(|&side| self.others[side].rows == rows[side])
        {
            return Ok(Sides::from_fn(|side| every_row(side, &self.others[side])));
        }
        let mut surveyors = match matching {
            Matching::Read(reader) => Sides::from_fn(|side| {
                Surveyor::new(Some(Reads { reader, side, rows: rows[side] }), Default::default())
            }),
            Matching::Surveyed(survey) => survey.0.map(|answers| Surveyor::new(None, answers)),
        };
        let mut unpaired = Sides::try_from_fn(|side| self.take_sorted(side))?;
        if subject.key_len < subject.columns.len() {
            let none = Spool::new(&self.scratch);
            let changed = self.changed.as_ref().unwrap_or(&none);
            self.rekeying = rekeyed::mark(&mut unpaired, changed, &mut surveyors, subject.key_len)?;
        }
        let rekeying = self.rekeying;
        Sides::try_from_fn(|side| {
            let matching = rows[side].saturating_sub(unpaired[side].len + self.copies[side].rows);
            let search =
                Search { wording: Wording { subject, side }, unpaired: &unpaired[side], matching, rekeying };
            search.explain(&mut surveyors[side])
        })
    }
}

fn keep(kept: &mut Result<Spool>, add: impl FnOnce(&mut Spool) -> Result<()>) {
    let Ok(spool) = kept else { return };
    match add(spool) {
        Ok(()) if spool.bytes <= MOST_BYTES => {}
        Ok(()) => *kept = Err(Error::new("the rows are too many")),
        Err(error) => *kept = Err(error),
    }
}
