//! Trends: each table's differences across runs, and whether they point to lag or to loss.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{
    Action, Diagnosis, Mode, PastRun, Persistence, Result, STOPPED, Sides, TableResult, Trend, Verdict,
    counted,
};

use crate::overlap::Overlap;
use crate::{Cursor, State, Store, StoredRun, StoredTable};

/// A trend goes back this many runs.
const MAX_RUNS: usize = 10;

/// How many recent runs `prepare_trends` looks at.
const RECENT_RUNS: u32 = 30;

/// The source's and the target's addresses, and then their names for a table.
type Pair<'a> = (&'a str, &'a str, Option<String>, Option<String>);
type Point<'a> = (&'a StoredRun, StoredTable);

impl Store {
    /// A run's summary. Its differences are those in rows and in structure. In a comparison that lists them, a table on
    /// one side only counts as one.
    pub fn brief(&self, run: &StoredRun) -> Result<PastRun> {
        let (tables, differences) = self.read(|connection| {
            let sql = "SELECT count(*),
                         coalesce(sum(max(heard + coalesce(json_array_length(result, '$.structure.mismatches'), 0),
                                          ?2 AND result ->> 'verdict' IS 'different')), 0)
                         + coalesce((SELECT json_array_length(result, '$.mismatches') FROM runs WHERE number = ?1), 0)
                       FROM tables WHERE run = ?1";
            let lists_all = matches!(run.start.mode, Mode::Rows | Mode::Keys | Mode::Structure);
            let of = (run.number, run.header.action.is_none() && lists_all);
            Ok(connection.prepare_cached(sql)?.query_row(of, |row| Ok((row.get(0)?, row.get(1)?)))?)
        })?;
        Ok(PastRun {
            start: run.start.clone(),
            command: if run.header.watch.is_some() { "prove" } else { run.header.command.word() },
            action: run.header.action,
            job: run.header.job.clone(),
            target_name: run.header.target_name.clone(),
            state: run.state.word(),
            verdict: (run.state == State::Ended).then_some(run.verdict),
            tables,
            differences,
        })
    }

    /// `runs` come newest first. A trend goes back no further than a repair of its table, and leaves out the runs
    /// that did not read the table to its end.
    pub fn trends(&self, runs: &[StoredRun]) -> Result<Vec<Trend>> {
        let (mut series, mut written) = (BTreeMap::<_, Vec<Point<'_>>>::new(), BTreeSet::new());
        let (mut order, mut uncounted) = (Vec::new(), BTreeSet::new());
        // A watch has no one count, and what is open in it may be older than the runs after its start.
        for run in runs.iter().filter(|run| !run.is_watch()) {
            for table in self.tables(run)? {
                // A repair may log in as another user, or start from another folder, so either form of the address may
                // match. Behind an agent, only the address that reports show names the host.
                let (shown, is_direct) = (&run.start.addresses.target, run.header.vias.target.is_none());
                let positions = [shown, if is_direct { &run.header.addresses.target } else { shown }]
                    .map(|address| (address, table.subject.names.target.clone()));
                if run.header.action == Some(Action::Apply) && self.wrote(&table)? {
                    written.extend(positions);
                } else if run.header.action.is_none()
                    && !positions.iter().any(|place| written.contains(place))
                {
                    let names = &table.subject.names;
                    let name = (&run.header.series, table.subject.name().to_owned(), names.target.clone());
                    if series.get(&name).is_some_and(|points| points.len() >= MAX_RUNS) {
                        continue;
                    }
                    let result = self.compared(&table)?;
                    if !is_counted(&table, &result) {
                        uncounted.extend((result.verdict == Verdict::Different).then(|| pair(run, names)));
                    } else if !run.header.series.is_empty() {
                        if !series.contains_key(&name) {
                            order.push((name.clone(), is_among(&uncounted, run, names)));
                        }
                        series.entry(name).or_default().push((run, table));
                    }
                }
            }
        }
        order
            .iter()
            .filter_map(|(name, is_outdated)| Some((series.get(name)?.split_first()?, *is_outdated)))
            .map(|((last, rest), is_outdated)| self.trend(last, rest, is_outdated))
            .collect()
    }

    /// Counts a job's overlaps when its run ends, so that no page has to wait for them.
    pub(crate) fn prepare_trends(&self, id: &str) -> Result<()> {
        let header = self.find(Some(id))?.header;
        let Some(job) = &header.job else { return Ok(()) };
        let mut runs = self.runs(Some(job), None, RECENT_RUNS)?;
        runs.retain(|run| run.header.target_name == header.target_name);
        self.trends(&runs).map(drop)
    }

    fn wrote(&self, table: &StoredTable) -> Result<bool> {
        let result = self.repaired(table)?;
        Ok(result.is_none_or(|result| result.done.total() > 0 || result.reloaded.is_some()))
    }

    /// Evidence from the last run alone that its differences are not lag, if there is any.
    fn why_not_lag(&self, (run, table): &Point<'_>, reading: Diagnosis) -> Result<Option<String>> {
        let TableResult { notes, rows, found, .. } = self.compared(table)?;
        let stoppage = notes.into_iter().find(|note| note.starts_with(STOPPED));
        if stoppage.is_some() || reading != Diagnosis::InFlight {
            return Ok(stoppage);
        }
        let mut was_rechecked = false;
        self.page((run, table), &mut Cursor::default(), 1, &mut |difference| {
            was_rechecked = difference.persistence != Persistence::Unknown;
            Ok(())
        })?;
        let reason = match () {
            () if was_rechecked && found.total() > 0 => "the last run's differences outlasted its rechecks",
            () if found.missing > 0 && rows.source == Some(found.missing) => "every row is missing",
            () => return Ok(None),
        };
        Ok(Some(format!("{reason}: compare again")))
    }

    /// `is_outdated` says that a later run found the table different, but has no count for it.
    fn trend(&self, last: &Point<'_>, earlier: &[Point<'_>], is_outdated: bool) -> Result<Trend> {
        let overlap = earlier.first().map(|(run, table)| self.overlap((last.0, &last.1), (run, table)));
        let overlap = overlap.transpose()?.unwrap_or_default();
        let points = earlier.iter().rev().chain([last]);
        let counts: Vec<_> = points.map(|(run, table)| (run.start.id.clone(), table.reported)).collect();
        let (reading, reason) = match read(&Vec::from_iter(counts.iter().map(|(_, count)| *count)), overlap) {
            _ if is_outdated && last.1.reported == 0 => {
                (Diagnosis::Undecided, "a later run found it different, and has no count".to_owned())
            }
            found @ (Diagnosis::InFlight | Diagnosis::Undecided, _) if last.1.reported > 0 => {
                self.why_not_lag(last, found.0)?.map_or(found, |reason| (Diagnosis::Undecided, reason))
            }
            found => found,
        };
        let (subject, addresses) = (last.1.subject.clone(), last.0.start.addresses.clone());
        Ok(Trend { subject, addresses, counts, stuck: overlap.stuck, reading, reason })
    }
}

fn is_counted(table: &StoredTable, result: &TableResult) -> bool {
    result.rows.all(Option::is_some) && (result.verdict == Verdict::Identical || table.reported > 0)
}

fn pair<'a>(run: &'a StoredRun, names: &Sides<Option<String>>) -> Pair<'a> {
    let Sides { source, target } = &run.start.addresses;
    (source, target, names.source.clone(), names.target.clone())
}

/// Whether `pairs` has these tables, or has one of them alone because the other side has lost it.
fn is_among<'a>(pairs: &BTreeSet<Pair<'a>>, run: &'a StoredRun, names: &Sides<Option<String>>) -> bool {
    let alone = [Sides { source: None, ..names.clone() }, Sides { target: None, ..names.clone() }];
    alone.iter().chain([names]).any(|names| pairs.contains(&pair(run, names)))
}

/// Judges a trend: by the keys that differ in both of the last two runs, or else by `counts`, oldest first.
pub(crate) fn read(counts: &[u64], overlap: Overlap) -> (Diagnosis, String) {
    let (least, most) = (counts.iter().min().unwrap_or(&0), counts.iter().max().unwrap_or(&0));
    let (reading, reason) = match *counts {
        _ if *most == 0 => (Diagnosis::Clean, "no run found a difference"),
        [.., 0] => (Diagnosis::InFlight, "the differences went away"),
        [_] => (Diagnosis::Undecided, "one run cannot tell: compare again"),
        _ if overlap.stuck > 0 => {
            return (
                Diagnosis::Lost,
                format!("{} stayed wrong in the same way", counted(overlap.stuck, "key")),
            );
        }
        _ if overlap.keys > 0 => {
            (Diagnosis::Undecided, "the same keys differ, but are not settled: use --live")
        }
        // The old differences went away, but that says nothing about so many new ones.
        [.., before, last] if last > before.saturating_mul(2) => {
            (Diagnosis::Undecided, "the differences are new: compare again")
        }
        _ if overlap.is_whole => (Diagnosis::InFlight, "no key differed in both of the last two runs"),
        _ if least * 2 >= *most => (Diagnosis::Lost, "the count stays high"),
        [.., before, last] if last * 10 <= before => (Diagnosis::InFlight, "the count is falling fast"),
        _ => (Diagnosis::Undecided, "the count varies, and the keys are not all stored: use --live"),
    };
    (reading, reason.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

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
