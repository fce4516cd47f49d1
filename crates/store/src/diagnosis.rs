//! Whether a table's differences over several runs point to lag or to loss.

use rowproof_model::{Diagnosis, Persistence, Result, STOPPED, TableResult, counted};

use crate::overlap::Overlap;
use crate::{Cursor, Store, StoredRun, StoredTable};

/// A run that counted a table's differences.
pub(crate) type Point<'a> = (&'a StoredRun, StoredTable);

pub(crate) struct Reading {
    pub diagnosis: Diagnosis,
    pub reason: String,
    /// The keys that are wrong in the same way in the last two runs.
    pub stuck: u64,
}

impl Reading {
    pub fn undecided(reason: &str) -> Reading {
        Reading { diagnosis: Diagnosis::Undecided, reason: reason.to_owned(), stuck: 0 }
    }
}

impl Store {
    /// `points` come newest first, and no repair lies between them.
    pub(crate) fn diagnose(&self, points: &[Point<'_>]) -> Result<Reading> {
        let Some((last, earlier)) = points.split_first() else {
            return Ok(Reading::undecided("it was not compared since it was written: compare again"));
        };
        let overlap = earlier.first().map(|(run, table)| self.overlap((last.0, &last.1), (run, table)));
        let overlap = overlap.transpose()?.unwrap_or_default();
        let counts: Vec<_> = points.iter().rev().map(|(_, table)| table.reported).collect();
        let (diagnosis, reason) = read(&counts, overlap);
        let doubt = match diagnosis {
            Diagnosis::InFlight if last.1.reported == 0 => self.why_not_caught_up(earlier)?,
            Diagnosis::InFlight | Diagnosis::Undecided if last.1.reported > 0 => {
                self.why_not_lag(last, diagnosis)?
            }
            _ => None,
        };
        let (diagnosis, reason) = doubt.map_or((diagnosis, reason), |doubt| (Diagnosis::Undecided, doubt));
        Ok(Reading { diagnosis, reason, stuck: overlap.stuck })
    }

    /// Differences that had lasted, and are gone, may have been mended by a script or by hand.
    fn why_not_caught_up(&self, earlier: &[Point<'_>]) -> Result<Option<String>> {
        let differing = &earlier[earlier.iter().take_while(|(_, table)| table.reported == 0).count()..];
        let Some(last) = differing.first() else { return Ok(None) };
        let had_lasted =
            self.outlasted_rechecks(last)? || self.diagnose(differing)?.diagnosis == Diagnosis::Lost;
        Ok(had_lasted
            .then(|| "rows that had stayed wrong are right now, and no stored run wrote them".to_owned()))
    }

    /// Evidence from the last run alone that its differences are not lag, if there is any.
    fn why_not_lag(&self, last: &Point<'_>, diagnosis: Diagnosis) -> Result<Option<String>> {
        let TableResult { notes, rows, found, .. } = self.compared(&last.1)?;
        let stoppage = notes.into_iter().find(|note| note.starts_with(STOPPED));
        if stoppage.is_some() || diagnosis != Diagnosis::InFlight {
            return Ok(stoppage);
        }
        let reason = match () {
            () if self.outlasted_rechecks(last)? => "the last run's differences outlasted its rechecks",
            () if found.missing > 0 && rows.source == Some(found.missing) => "every row is missing",
            () => return Ok(None),
        };
        Ok(Some(format!("{reason}: compare again")))
    }

    fn outlasted_rechecks(&self, (run, table): &Point<'_>) -> Result<bool> {
        let mut was_rechecked = false;
        self.page((run, table), &mut Cursor::default(), 1, &mut |difference| {
            was_rechecked = difference.persistence != Persistence::Unknown;
            Ok(())
        })?;
        Ok(was_rechecked && self.compared(table)?.found.total() > 0)
    }
}

/// Judges a trend: by the keys that differ in both of the last two runs, or else by `counts`, oldest first.
pub(crate) fn read(counts: &[u64], overlap: Overlap) -> (Diagnosis, String) {
    let (least, most) = (counts.iter().min().unwrap_or(&0), counts.iter().max().unwrap_or(&0));
    let (reading, reason) = match *counts {
        _ if *most == 0 => (Diagnosis::Clean, "no run found a difference"),
        [.., 0] => (
            Diagnosis::InFlight,
            "the differences went away: lag, unless they were mended by hand or by a script",
        ),
        [_] => (Diagnosis::Undecided, "one run cannot tell: compare again"),
        _ if overlap.stuck > 0 => {
            let (hedge, keys) =
                (if overlap.is_whole { "" } else { "at least " }, counted(overlap.stuck, "key"));
            return (Diagnosis::Lost, format!("{hedge}{keys} stayed wrong in the same way"));
        }
        _ if overlap.keys > 0 => {
            (Diagnosis::Undecided, "the same keys differ, but are not settled: the option `live` would tell")
        }
        // The old differences went away, but that says nothing about so many new ones.
        [.., before, last] if last > before.saturating_mul(2) => {
            (Diagnosis::Undecided, "the differences are new: compare again")
        }
        _ if overlap.is_whole => (Diagnosis::InFlight, "no key differed in both of the last two runs"),
        _ if least * 2 >= *most => (Diagnosis::Lost, "the count stays high"),
        [.., before, last] if last * 10 <= before => (Diagnosis::InFlight, "the count is falling fast"),
        _ => (
            Diagnosis::Undecided,
            "the count varies, and the keys are not all stored: the option `live` would tell",
        ),
    };
    (reading, reason.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_are_not_all_stored_give_only_a_lower_bound() {
        let (_, reason) = read(&[900, 900], Overlap { keys: 5, stuck: 5, is_whole: false });
        assert_eq!(reason, "at least 5 keys stayed wrong in the same way");
    }

    #[test]
    fn a_count_that_leaps_or_stays_is_not_traffic() {
        for (counts, is_whole) in
            [(&[0, 500][..], true), (&[3, 500], true), (&[0, 2_000_000], false), (&[99_000, 500, 500], false)]
        {
            let (reading, _) = read(counts, Overlap { is_whole, ..Overlap::default() });
            assert_eq!(reading, Diagnosis::Undecided, "{counts:?}");
        }
    }
}
