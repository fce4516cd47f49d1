//! The report of a repair, an undo or a refresh.

use std::collections::BTreeMap;
use std::io::Write;

use rowproof_model::{
    Action, Difference, Failure, Grouped, Kind, RepairResult, RepairedTable, Reporter, Result, Verdict,
    counted,
};

use super::NextStep;
use super::compare::{note_line, omissions, run_notes};
use super::grid::{self, Cell};
use super::sample::Sample;
use super::{BAD, FAINT, HEADING, duration, styled, value, verdict_style, visible};
use crate::output_error;

const VERBS: [(Kind, &str); 3] =
    [(Kind::Missing, "insert"), (Kind::Changed, "update"), (Kind::Extra, "delete")];

/// Shows at least this many of a table's failures, since each needs the user's attention.
const MIN_FAILURES: usize = 50;

pub struct RepairText<W> {
    out: W,
    sample_size: usize,
    /// Whether the run puts an earlier one back, and so does not make the sides alike.
    is_undo: bool,
    /// The run whose keys alone are repaired.
    from: Option<String>,
    next_step: NextStep<RepairResult>,
    samples: BTreeMap<usize, Sample>,
    failures: BTreeMap<usize, Vec<Failure>>,
}

impl<W: Write> RepairText<W> {
    pub fn new(out: W, sample_size: usize, is_undo: bool, next_step: NextStep<RepairResult>) -> Self {
        RepairText {
            out,
            sample_size,
            is_undo,
            from: None,
            next_step,
            samples: BTreeMap::new(),
            failures: BTreeMap::new(),
        }
    }

    /// A line for each kind of write that a table has had, or one if it has had none.
    fn summary(&self, run: &RepairResult) -> String {
        let titles = if run.action == Action::Apply {
            ["tried", "done", "failed"]
        } else {
            ["rows", "can be written", "cannot"]
        };
        let header = [Cell::left("table"), Cell::left("write")]
            .into_iter()
            .chain(titles.map(Cell::right))
            .chain([Cell::left("verdict")]);
        let mut rows = vec![header.map(|cell| cell.style(FAINT)).collect::<Vec<_>>()];
        for table in &run.tables {
            let kinds = VERBS
                .iter()
                .map(|&(kind, verb)| (verb, table.done[kind], table.failed[kind]))
                .filter(|(_, done, failed)| done + failed > 0);
            let mut writes: Vec<_> =
                table.reloaded.map(|rows| ("reload", rows, 0)).into_iter().chain(kinds).collect();
            writes.extend(writes.is_empty().then_some((if table.created { "create" } else { "none" }, 0, 0)));
            let verdict = match table.verdict {
                Verdict::Identical if self.is_undo => "undone",
                Verdict::Different if self.is_undo => "partly undone",
                Verdict::Different if run.action != Action::Apply && table.reloaded.is_some() => {
                    "not compared"
                }
                verdict => verdict.word(),
            };
            let mut first = Some((visible(table.subject.name()), verdict));
            for (verb, done, failed) in writes {
                let (name, verdict) = first.take().unwrap_or_default();
                let numbers =
                    [done + failed, done, failed].map(|number| Cell::right(Grouped(number).to_string()));
                let verdict =
                    (!verdict.is_empty()).then(|| Cell::left(verdict).style(verdict_style(table.verdict)));
                rows.push(
                    [Cell::left(name), Cell::left(verb)].into_iter().chain(numbers).chain(verdict).collect(),
                );
            }
        }
        grid::render(&rows, "", "   ")
    }

    fn details(&self, table: &RepairedTable, run: &RepairResult) -> String {
        let mut body = self
            .samples
            .get(&table.subject.number)
            .filter(|_| run.action != Action::Apply || run.filter.is_some())
            .map(Sample::render)
            .unwrap_or_default();
        let failures = self.failures.get(&table.subject.number).map_or(&[][..], Vec::as_slice);
        for (at, failure) in failures.iter().enumerate() {
            let key = table.subject.key().iter().zip(failure.key.as_row().values());
            let key: Vec<_> = key
                .map(|(heading, value)| format!("{}={}", visible(&heading.name), value::one(value, 0)))
                .collect();
            let verb = VERBS.iter().find(|(kind, _)| *kind == failure.kind).map_or("write", |(_, verb)| verb);
            body += &format!(
                "  {} {}: {}\n",
                styled(BAD, format!("cannot {verb}")),
                key.join(" "),
                visible(&failure.reason.to_string())
            );
            let help = failure
                .reason
                .help()
                .filter(|&help| failures.get(at + 1).is_none_or(|next| next.reason.help() != Some(help)));
            body.extend(help.map(|help| format!("    help: {}\n", visible(help))));
        }
        let counts = [
            (
                table.failed.total().saturating_sub(failures.len() as u64),
                "more failure",
                "; --format jsonl lists them all",
            ),
            (table.skipped, "difference", " of kinds that were not to be repaired"),
            (table.unsettled, "unsettled row", ", which a repair leaves alone"),
        ];
        let counts = counts
            .iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, noun, rest)| counted(*count, noun) + rest);
        body.extend(counts.chain(table.notes.iter().cloned()).map(|note| format!("  {}", note_line(&note))));
        if body.is_empty() {
            body
        } else {
            format!("\n{}\n{body}", styled(HEADING, visible(table.subject.name())))
        }
    }

    fn conclusion(&self, run: &RepairResult) -> String {
        let rows: u64 = run.tables.iter().map(|table| table.done.total() + table.reloaded.unwrap_or(0)).sum();
        let failed: u64 = run.tables.iter().map(|table| table.failed.total()).sum();
        let (written, but) = (
            counted(rows, "row"),
            if failed > 0 { format!(", and {} cannot be", Grouped(failed)) } else { String::new() },
        );
        let besides = besides_rows(run);
        let sentence = match (run.action, run.verdict) {
            (_, verdict) if let Some(filter) = &run.filter => {
                format!("{}. The whole run's verdict: {verdict}", visible(filter))
            }
            (Action::Apply, Verdict::Failed) => format!("The run failed, with {written} written"),
            (Action::Script, Verdict::Failed) if run.finished => {
                format!("Some tables failed. For the others, the script writes {written}{but}")
            }
            (_, Verdict::Failed) => "The run failed, and nothing was written".to_owned(),
            _ if self.is_undo => format!("{written} put back{but}"),
            (_, Verdict::Identical) if let Some(from) = &self.from => {
                format!("{written} written, and no key of run {from} differs now")
            }
            (_, Verdict::Identical) if rows == 0 && besides.is_empty() => {
                "The tables are identical, and nothing was written".to_owned()
            }
            (_, Verdict::Identical) if rows == 0 => "The rows are identical".to_owned(),
            (Action::Apply, Verdict::Identical) => {
                format!("{written} written, and the tables are now identical")
            }
            (Action::Apply, Verdict::Inconclusive) => {
                format!("{written} written, and only unsettled rows remain")
            }
            (Action::Apply, _) => format!("{written} written{but}; differences remain"),
            (Action::Script, _) => format!("The script writes {written}{but}; the target is untouched"),
            (Action::Preview, _) if rows + failed == 0 && !besides.is_empty() => {
                "The target is untouched".to_owned()
            }
            (Action::Preview, _) => format!("{written} would be written{but}; the target is untouched"),
        };
        let next = (self.next_step)(run).map(|step| format!(" {}", visible(&step))).unwrap_or_default();
        format!(
            "\n{}{}{} ({}).{besides}{next}\n",
            super::audit::lines(&run.id, &run.audit),
            omissions(&run.not_compared),
            styled(verdict_style(run.verdict), sentence),
            duration(run.elapsed)
        )
    }
}

/// A sentence for the created tables, and one for the moved sequences, each with a leading space.
fn besides_rows(run: &RepairResult) -> String {
    let created = run.tables.iter().filter(|table| table.created).count() as u64;
    let moved = run.sequences_moved();
    let is_applied = run.action == Action::Apply;
    let deeds = [
        (created, "table", if is_applied { "created" } else { "would be created and loaded" }),
        (moved, "sequence", if is_applied { "moved" } else { "would be moved" }),
    ];
    let done = deeds.into_iter().filter(|(count, ..)| *count > 0);
    done.map(|(count, noun, deed)| format!(" {} {deed}.", counted(count, noun))).collect()
}

impl<W: Write + Send> Reporter for RepairText<W> {
    fn start(&mut self, start: &rowproof_model::RunStart) -> Result<()> {
        self.from.clone_from(&start.from);
        Ok(())
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.samples.entry(difference.subject.number).or_default().offer(difference, self.sample_size);
        Ok(())
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        let kept = self.failures.entry(failure.subject.number).or_default();
        kept.extend((kept.len() < self.sample_size.max(MIN_FAILURES)).then(|| failure.clone()));
        Ok(())
    }

    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        // With no table reached, the errors say all that there is to say.
        if run.tables.is_empty() && run.verdict == Verdict::Failed {
            return Ok(());
        }
        let mut report = self.summary(run);
        report.extend(run.tables.iter().map(|table| self.details(table, run)));
        report += &run_notes(&run.notes);
        report += &self.conclusion(run);
        self.out.write_all(report.as_bytes()).and_then(|()| self.out.flush()).map_err(output_error)
    }
}
