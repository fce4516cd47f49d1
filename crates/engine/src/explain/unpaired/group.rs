//! The rows that one explanation counts.

use rowproof_model::{Date, DateTime, Explanation, Kind, Reason, Row, RowBuf, Sample, Side, Sides};

use super::entry::{Entry, EntryBuf, time_of};
use super::wording::Words;

#[derive(Clone, Default)]
pub(super) struct Group {
    pub rows: u64,
    /// The rows with the least and the greatest place.
    pub first: EntryBuf,
    pub last: EntryBuf,
    /// The columns whose times all fall on one day so far: each with its first time, and whether any other differs.
    days: Vec<(usize, DateTime, bool)>,
}

impl Group {
    pub(super) fn add(&mut self, entry: Entry<'_>) {
        if self.rows == 0 {
            let times = entry.row.values().enumerate();
            self.days = times.filter_map(|(column, value)| Some((column, time_of(value)?, false))).collect();
        }
        self.days.retain_mut(|(column, first, varies)| {
            let time = entry.row.get(*column).and_then(time_of);
            *varies |= time != Some(*first);
            time.is_some_and(|time| time.date == first.date)
        });
        if self.rows == 0 || entry.place < self.first.get().place {
            self.first.set(entry);
        }
        if self.rows == 0 || entry.place > self.last.get().place {
            self.last.set(entry);
        }
        self.rows += 1;
    }

    /// A column from `from` on whose times all fall on one day. One that holds a single time is likely to be when the
    /// table was loaded, which says nothing of these rows.
    pub(super) fn one_day(&self, from: usize) -> Option<(usize, Date)> {
        let days = self
            .days
            .iter()
            .filter(|(column, first, varies)| *column >= from && (*varies || first.nanos == 0));
        days.min_by_key(|(_, _, varies)| !varies).map(|(column, first, _)| (*column, first.date))
    }

    /// `None` if it has no rows.
    pub(super) fn explanation(
        &self,
        (cause, column): (Reason, Option<usize>),
        Words { text, redacted }: Words,
        claim: String,
        key_len: usize,
    ) -> Option<Explanation> {
        let first = self.first.get();
        let value = |side| -> Option<RowBuf> {
            first.row.split_each().nth(column.filter(|_| side == first.side)?).map(Row::to_buf)
        };
        (self.rows > 0).then(|| Explanation {
            kind: if first.side == Side::Source { Kind::Missing } else { Kind::Extra },
            column,
            cause,
            rows: self.rows,
            text,
            redacted_text: redacted,
            option: None,
            sample: Some(Sample { key: first.key(key_len).to_buf(), values: Sides::from_fn(value) }),
            claim,
        })
    }
}
