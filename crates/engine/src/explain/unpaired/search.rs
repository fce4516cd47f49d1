//! Sharing out one side's unpaired rows among the patterns, and counting each row once.
//!
//! A row belongs to the first of these that it fits: the rekeyed rows, a range, a shared value or window, and the rest.

use rowproof_model::{Explanation, Reason, Result};

use super::group::Group;
use super::pattern::{Claim, Pattern, Span, holding};
use super::ranges::{self, Stretch};
use super::rekeyed::Rekeying;
use super::shared::{self, Shared};
use super::spool::Spool;
use super::survey::Surveyor;
use super::wording::{Wording, Words};
use super::{FEWEST_ROWS, NO_CAUSE};

/// Beyond this many ranges, the shorter ones share an explanation.
const MOST_LISTED: usize = 5;

/// Rekeyed rows that alternate with others more often than this are still counted, but then no row can be picked out later.
const MOST_SPANS: usize = 20_000;

pub(super) struct Search<'a> {
    pub wording: Wording<'a>,
    /// Sorted, with the rekeyed rows marked.
    pub unpaired: &'a Spool,
    /// How many of the side's rows have a partner under their own key.
    pub matching: u64,
    pub rekeying: Rekeying,
}

impl Search<'_> {
    pub(super) fn explain(&self, surveyor: &mut Surveyor<'_>) -> Result<Vec<Explanation>> {
        let (rekeyed, spans) = self.rekeyed()?;
        let (stretches, shared) = self.patterns(surveyor, self.unpaired.len - rekeyed.rows)?;
        let listed = if stretches.len() > MOST_LISTED { MOST_LISTED - 1 } else { stretches.len() };
        let mut ranges: Vec<(Span, usize)> =
            stretches.iter().enumerate().map(|(at, stretch)| (stretch.span(), at.min(listed))).collect();
        ranges.sort();
        let (range_spans, lines): (Vec<_>, Vec<_>) = ranges.into_iter().unzip();

        let mut in_ranges = vec![Group::default(); listed + 1];
        let (mut in_shared, mut rest) = (vec![Group::default(); shared.patterns.len()], Group::default());
        self.unpaired.each(|entry| {
            let pattern = || shared.patterns.iter().position(|pattern| pattern.fits(entry.place, entry.row));
            match holding(&range_spans, entry.place) {
                _ if entry.is_rekeyed => {}
                Some(at) => in_ranges[lines[at]].add(entry),
                None => pattern().map_or(&mut rest, |at| &mut in_shared[at]).add(entry),
            }
        })?;

        let (wording, key_len) = (self.wording, self.wording.subject.key_len);
        let mut found = Vec::new();
        for (line, group) in in_ranges.iter().enumerate() {
            let own = range_spans.iter().zip(&lines).filter(|(_, own)| **own == line);
            let own = Pattern::Places(own.map(|(span, _)| span.clone()).collect());
            let (cause, words) = match line < listed {
                true => self.describe(&stretches[line], group),
                false => (Reason::KeyRange, wording.other_ranges(stretches.len() - listed, group)),
            };
            found.extend(group.explanation((cause, Some(0)), words, Claim::Fits(0, own).written(), key_len));
        }
        let own = spans.map(|spans| Claim::Fits(0, Pattern::Places(spans)).written());
        let words = wording.rekeyed(self.rekeying);
        found.extend(rekeyed.explanation(
            (Reason::Rekeyed, Some(0)),
            words,
            own.unwrap_or_default(),
            key_len,
        ));
        for (at, (pattern, group)) in shared.patterns.iter().zip(&in_shared).enumerate() {
            let (about, words) = match pattern {
                Pattern::Value { column, value } => (
                    (Reason::OneValue, Some(*column)),
                    wording.value(*column, value.as_row(), shared.sampled),
                ),
                Pattern::Window { column, from, to } => (
                    (Reason::TimeWindow, Some(*column)),
                    wording.window(*column, [*from, *to], shared.sampled),
                ),
                Pattern::Places(_) => continue,
            };
            let claim = Claim::Fits(1 + at, pattern.clone()).written();
            found.extend(group.explanation(about, words, claim, key_len));
        }
        let claim = Claim::Rest.written();
        found.extend(rest.explanation((Reason::Unexplained, None), Words::plain(NO_CAUSE), claim, key_len));
        Ok(found)
    }

    /// With the spans that hold them and no other rows, unless those are too many.
    fn rekeyed(&self) -> Result<(Group, Option<Vec<Span>>)> {
        let (mut group, mut spans, mut is_open) = (Group::default(), Vec::<Span>::new(), false);
        self.unpaired.each(|entry| {
            if entry.is_rekeyed {
                group.add(entry);
                if let Some([_, last]) = spans.last_mut().filter(|_| is_open) {
                    entry.place.clone_into(last);
                } else if spans.len() <= MOST_SPANS {
                    spans.push([entry.place.to_vec(), entry.place.to_vec()]);
                }
            }
            is_open = entry.is_rekeyed;
        })?;
        Ok((group, Some(spans).filter(|spans| spans.len() <= MOST_SPANS)))
    }

    /// The ranges, longest first, and what rows outside them share. `lost` rows are not rekeyed.
    fn patterns(&self, surveyor: &mut Surveyor<'_>, lost: u64) -> Result<(Vec<Stretch>, Shared)> {
        let (subject, mut shared) = (self.wording.subject, Shared::default());
        if lost < FEWEST_ROWS {
            return Ok((Vec::new(), shared));
        }
        let (mut stretches, short) =
            ranges::stretches(self.unpaired, &surveyor.gaps(self.unpaired)?, subject.key_len)?;
        let outside = lost - stretches.iter().map(|stretch| stretch.rows).sum::<u64>();
        if outside >= FEWEST_ROWS || stretches.len() > 1 {
            shared = shared::find(self.unpaired, &mut stretches, surveyor, subject.columns.len())?;
        }
        stretches.retain(|stretch| !short.could_reach(stretch.rows));
        // Rekeyed rows were not lost, so for this purpose they match.
        let matching = self.matching + (self.unpaired.len - lost);
        Ok((ranges::beyond_chance(stretches, lost - shared.rows, matching), shared))
    }

    /// All the rows under one value of the key's first column are one tenant's, and not just a range.
    fn describe(&self, stretch: &Stretch, group: &Group) -> (Reason, Words) {
        let [first, last] = [&stretch.first, &stretch.last].map(|end| end.get().key(1));
        if first == last && (self.wording.subject.key_len == 1 || stretch.is_bounded_by_first_column()) {
            (Reason::OneValue, self.wording.value(0, first, None))
        } else {
            (Reason::KeyRange, self.wording.range(stretch, group))
        }
    }
}
