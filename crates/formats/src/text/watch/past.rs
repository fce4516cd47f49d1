//! `rowproof show` of a watch: its status, what is open, and the latest of what has happened.

use std::collections::BTreeMap;
use std::io::Write;

use rowproof_model::{Difference, Grouped, Reporter, Result, RunResult, TableResult, counted};

use super::{listed, watch_status};
use crate::audit::to_the_second;
use crate::output_error;
use crate::text::grid::{self, Cell};
use crate::text::sample::{self, Sample};
use crate::text::{DOUBTFUL, FAINT, HEADING, NextStep, styled, visible};
use crate::watch::PastWatch;

pub(crate) struct PastWatchText<W> {
    out: W,
    watch: PastWatch,
    /// How many lines each list has.
    most: usize,
    next_step: NextStep<RunResult>,
    samples: BTreeMap<usize, Sample>,
}

impl<W> PastWatchText<W> {
    pub(crate) fn new(out: W, watch: PastWatch, most: usize, next_step: NextStep<RunResult>) -> Self {
        PastWatchText { out, watch, most, next_step, samples: BTreeMap::new() }
    }

    fn open(&self, table: &TableResult) -> String {
        let sample = self.samples.get(&table.subject.number);
        let (stored, unshown) = sample.map_or((0, 0), |sample| (sample.seen, sample.unshown()));
        let mut body = sample.map(Sample::render).unwrap_or_default();
        let mut remark = |words: String| body += &format!("  {}\n", styled(FAINT, words));
        if unshown > 0 {
            remark(format!(
                "and {} more: raise --sample, or list them all with --format jsonl",
                Grouped(unshown)
            ));
        }
        if let unstored @ 1.. = table.found.total().saturating_sub(stored) {
            remark(format!("the run store does not hold {}", counted(unstored, "open difference")));
        }
        section(&format!("open in {}", visible(table.subject.name())), &body)
    }

    /// The last of `events`, oldest first.
    fn latest<T>(&self, title: &str, events: &[T], line: impl Fn(&T) -> Vec<String>) -> String {
        let earlier = events.len().saturating_sub(self.most);
        let cells = |event| line(event).into_iter().map(Cell::left).collect();
        let body = grid::render(&Vec::from_iter(events.iter().skip(earlier).map(cells)), "  ", "  ");
        section(
            &if earlier > 0 { format!("{title}, the last {}", self.most) } else { title.to_owned() },
            &body,
        )
    }
}

fn section(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("\n{}\n{body}", styled(HEADING, title)) }
}

impl<W: Write + Send> Reporter for PastWatchText<W> {
    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.samples.entry(difference.subject.number).or_default().offer(difference, self.most);
        Ok(())
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        let PastWatch { is_running, status, resolved, gaps } = &self.watch;
        let mut report = status.as_ref().map(watch_status).unwrap_or_default();
        report.extend(run.tables.iter().map(|table| self.open(table)));
        report += &self.latest("resolved", resolved, |(at, difference)| {
            let (table, was) = (visible(difference.subject.name()), format!("was {}", difference.kind));
            vec![to_the_second(*at), table, sample::key(difference), was]
        });
        report += &self.latest("compared again", gaps, |(at, tables, reason)| {
            let names = listed(&Vec::from_iter(tables.iter().map(|table| table.name())));
            vec![to_the_second(*at), format!("{names}, because {}", visible(reason))]
        });
        let state = match (is_running, status) {
            (true, _) => {
                format!("The watch is running. For a proof as of now: rowproof prove {}", visible(&run.id))
            }
            (false, None) => styled(DOUBTFUL, "The watch no longer runs, and gave no status."),
            (false, Some(status)) => {
                let words = format!(
                    "The watch no longer runs, and knows nothing after {} UTC.",
                    to_the_second(status.at)
                );
                styled(DOUBTFUL, words)
            }
        };
        report += &format!("\n{state}\n");
        report.extend((self.next_step)(run).map(|step| visible(&step) + "\n"));
        self.out.write_all(report.as_bytes()).and_then(|()| self.out.flush()).map_err(output_error)
    }
}
