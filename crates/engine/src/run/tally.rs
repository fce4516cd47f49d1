//! One table's counts, and the `TableResult` that follows from them.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    ByKind, Error, ErrorKind, Explanation, Kind, Method, Mode, STOPPED, Side, Sides, Subject, TableResult,
    Verdict, WriteMark, counted,
};
use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use super::coverage::FinishedRange;
use crate::Strategy;
use crate::explain::Survey;
use crate::merge::{Causes, Leniencies};
use crate::rule::{Cause, Leniency};

/// Shards' result files hold it, so the names of its fields are a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub rows: Sides<u64>,
    pub found: ByKind<u64>,
    pub leniencies: Leniencies,
    #[serde(default)]
    pub causes: Causes,
    /// Made when the table is closed. Those of its parts do not add up, so `absorb` leaves them out.
    #[serde(default)]
    pub explanations: Vec<Explanation>,
    /// For the merge, if this is a shard's part of a table.
    #[serde(default)]
    pub survey: Survey,
    /// Whether any rows were cleared by digests, and whether digests were given up for any.
    pub digested: bool,
    pub streamed: bool,
    pub notes: Vec<String>,
    pub in_flight: u64,
    pub unsettled: u64,
    pub lag: Option<Duration>,
    pub late: bool,
    /// The sides' counts, if they stayed unequal although no row was found to differ.
    #[serde(default)]
    pub miscounted: Option<Sides<u64>>,
    /// Whether two sources hold one key. Shards have one source.
    #[serde(skip)]
    pub(super) has_shared_keys: bool,
    /// Suspects that have no verdict yet.
    #[serde(skip)]
    pub pending: u64,
    #[serde(skip)]
    pub(super) blocks: Blocks,
    /// Whether `--max-differences` ended the table.
    #[serde(skip)]
    pub capped: bool,
    /// Under `--live`, each side's write mark from before the first row was read. A resumed table has none.
    #[serde(skip)]
    pub(super) write_marks: Sides<Option<WriteMark>>,
    /// Whether neither side was written from then until the rechecks were over.
    #[serde(skip)]
    pub(super) was_unwritten: bool,
    #[serde(skip)]
    pub scanned: bool,
    #[serde(skip)]
    pub closed: bool,
}

impl Tally {
    pub(super) fn add(&mut self, finished: &FinishedRange) {
        self.count(finished.rows, &finished.leniencies);
        self.digested |= finished.digested;
        self.streamed |= finished.streamed;
    }

    fn count(&mut self, rows: Sides<u64>, leniencies: &Leniencies) {
        Side::BOTH.into_iter().for_each(|side| raise(&mut self.rows[side], rows[side]));
        leniencies.iter().for_each(|(&why, &rows)| raise(self.leniencies.entry(why).or_default(), rows));
    }

    pub(super) fn add_causes(&mut self, causes: &Causes) {
        causes.iter().for_each(|(&cause, &rows)| raise(self.causes.entry(cause).or_default(), rows));
    }

    /// Adds the tally of another part of the table.
    pub(crate) fn absorb(&mut self, other: &Tally) {
        self.count(other.rows, &other.leniencies);
        Kind::ALL.iter().for_each(|&kind| raise(&mut self.found[kind], other.found[kind]));
        self.add_causes(&other.causes);
        raise(&mut self.in_flight, other.in_flight);
        raise(&mut self.unsettled, other.unsettled);
        (self.digested, self.streamed) = (self.digested || other.digested, self.streamed || other.streamed);
        (self.lag, self.late) = (self.lag.max(other.lag), self.late || other.late);
        self.miscounted = self.miscounted.or(other.miscounted);
        other.notes.iter().for_each(|note| super::add_once(&mut self.notes, note.clone()));
    }

    /// About how many rows both sides have.
    pub(crate) fn paired(&self) -> u64 {
        self.rows.source.saturating_sub(self.found.missing)
    }

    pub(crate) fn block_count(&self) -> u32 {
        self.blocks.count()
    }

    pub(crate) fn result(
        &self,
        subject: &Arc<Subject>,
        planned_notes: &[String],
        strategy: &Strategy,
        halted: Option<&Error>,
    ) -> TableResult {
        // Rows that come and go during a live scan leave the counts unequal.
        let is_miscounted = self.rows.source != self.rows.target && strategy.live.is_none();
        let verdict = match () {
            () if self.found.total() > 0 || is_miscounted || self.has_shared_keys => Verdict::Different,
            () if self.unsettled > 0 || self.miscounted.is_some() => Verdict::Inconclusive,
            () => Verdict::Identical,
        };
        let mut table = TableResult {
            found: if strategy.mode == Mode::Checksum { ByKind::default() } else { self.found },
            in_flight: self.in_flight,
            unsettled: self.unsettled,
            lag: self.lag,
            method: if self.digested { Method::Digest } else { Method::Stream },
            notes: planned_notes.iter().cloned().chain(self.notes(subject, strategy.mode)).collect(),
            explanations: self.explanations.clone(),
            ..TableResult::new(Arc::clone(subject), verdict)
        };
        match halted {
            None => table.rows = self.rows.map(Some),
            Some(error) if error.kind() != ErrorKind::Interrupted => {
                (table.verdict, table.errors) = (Verdict::Failed, vec![error.clone()])
            }
            Some(_) if self.capped => table.notes.push(format!(
                "{}{}, so there may be more",
                TableResult::CAPPED,
                counted(self.found.total(), "difference")
            )),
            Some(_) => {
                table.verdict = Verdict::Failed;
                table.notes.push("the run stopped before this table was finished".to_owned());
            }
        }
        table
    }

    fn notes(&self, subject: &Subject, mode: Mode) -> impl Iterator<Item = String> {
        let leniencies = self.leniencies.iter().filter_map(|(&(column, why), &rows)| {
            let how = match why {
                Leniency::NarrowerFloat => "only at the narrower float's width, as --allow-rounding permits",
                Leniency::CoarserTime => "only at the coarser time's precision, as --allow-rounding permits",
                Leniency::Tolerance => "only within the tolerance",
            };
            Some(format!(
                "`{}` is equal in {} {how}",
                subject.columns.get(column)?.name,
                counted(rows, "row")
            ))
        });
        // A rounded key leaves a row without a partner on each side.
        let has_unpaired = self.found.missing > 0 && self.found.extra > 0;
        let causes =
            self.causes.iter().filter(move |((_, cause), _)| *cause != Cause::KeyTooPrecise || has_unpaired);
        let causes = causes.filter_map(move |(&(column, cause), &rows)| {
            Some(cause.note(&subject.columns.get(column)?.name, (mode != Mode::Checksum).then_some(rows)))
        });
        let streamed =
            self.streamed.then(|| "so many blocks differed that their rows were streamed".to_owned());
        let has_stopped = self.notes.iter().any(|note| note.starts_with(STOPPED));
        let miscounted = self.miscounted.filter(|_| self.found.total() == 0).map(|Sides { source, target }| {
            format!(
                "the source kept {} and the target {}, so a wrong row may keep changing its key: compare again",
                counted(source, "row"),
                counted(target, "row")
            )
        });
        let lag = self.lag.filter(|_| self.late || !has_stopped).map(|lag| match self.late {
            true if has_stopped => "the fence did not arrive".to_owned(),
            true => format!(
                "the fence did not arrive within --fence-wait: the target's lag is at least {lag:.1?}"
            ),
            false => format!("the target's lag was at most {lag:.1?} during the rechecks"),
        });
        causes
            .chain(leniencies)
            .chain(streamed)
            .chain(lag)
            .chain(miscounted)
            .chain(self.notes.iter().cloned())
    }
}

/// Saturates, because counts also come from shards' files, and one that wrapped round to zero would read as identical.
fn raise(count: &mut u64, by: u64) {
    *count = count.saturating_add(by);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_never_wrap_round_to_identical() {
        let half =
            Tally { found: ByKind { missing: 1 << 63, extra: 1 << 63, changed: 0 }, ..Tally::default() };
        let mut whole = Tally::default();
        (0..2).for_each(|_| whole.absorb(&half));
        assert_eq!(
            whole.result(&Arc::default(), &[], &Strategy::default(), None).verdict,
            Verdict::Different
        );
    }
}
