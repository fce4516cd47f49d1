//! A comparison's report.

use std::collections::BTreeMap;
use std::io::Write;

use rowproof_model::{
    Difference, Grouped, Mode, Reporter, Result, RunResult, RunStart, TableResult, Verdict,
};

use super::grid::{self, Cell};
use super::sample::Sample;
use super::{
    FAINT, HEADING, counts, duration, rounded, sentence, styled, verdict_style, verdict_words, visible,
};
use crate::format::NextStep;
use crate::output_error;

/// Writes everything at the end, so that the summary can come first.
pub struct Text<W> {
    out: W,
    sample_size: usize,
    next_step: NextStep<RunResult>,
    mode: Mode,
    /// The run whose keys alone are compared.
    from: Option<String>,
    samples: BTreeMap<usize, Sample>,
}

impl<W: Write> Text<W> {
    pub fn new(out: W, sample_size: usize, next_step: NextStep<RunResult>) -> Self {
        Text { out, sample_size, next_step, mode: Mode::default(), from: None, samples: BTreeMap::new() }
    }

    fn summary(&self, tables: &[TableResult]) -> String {
        let (titles, counts) = counts(tables, self.mode, self.from.is_some());
        let titles = titles.into_iter().map(Cell::right);
        let header = [Cell::left("table")].into_iter().chain(titles).chain([Cell::left("verdict")]);
        let mut rows = vec![header.map(|cell| cell.style(FAINT)).collect()];
        for (table, counts) in tables.iter().zip(counts) {
            let mut row = vec![Cell::left(visible(table.subject.name()))];
            row.extend(counts.into_iter().map(Cell::right));
            row.push(Cell::left(verdict_words(table.verdict, self.mode)).style(verdict_style(table.verdict)));
            rows.push(row);
        }
        grid::render(&rows, "", "   ")
    }

    fn details(&self, table: &TableResult, shared_notes: &[&String]) -> String {
        let mut body = String::new();
        if let Some(sample) = self.samples.get(&table.subject.number) {
            body += &sample.render();
            if sample.unshown() > 0 {
                let more = format!(
                    "and {} more: raise --sample, or list them all with --format jsonl",
                    Grouped(sample.unshown())
                );
                body += &format!("  {}\n", styled(FAINT, more));
            }
        }
        body.extend(
            table
                .notes
                .iter()
                .filter(|note| !shared_notes.contains(note))
                .map(|note| format!("  {}", note_line(note))),
        );
        if body.is_empty() {
            body
        } else {
            format!("\n{}\n{body}", styled(HEADING, visible(table.subject.name())))
        }
    }

    fn conclusion(&self, run: &RunResult) -> String {
        let sentence = sentence(run, self.mode, self.from.as_deref());
        let rows: u64 =
            run.tables.iter().flat_map(|table| [table.rows.source, table.rows.target]).flatten().sum();
        let work = if rows > 0 {
            format!("{} rows in {}", rounded(rows), duration(run.elapsed))
        } else {
            duration(run.elapsed)
        };
        let next = (self.next_step)(run).map(|step| format!(" {}", visible(&step))).unwrap_or_default();
        let omitted = omissions(&run.not_compared);
        format!("\n{omitted}{} ({work}).{next}\n", styled(verdict_style(run.verdict), sentence))
    }
}

pub(super) fn note_line(note: &str) -> String {
    format!("{} {}\n", styled(FAINT, "note:"), visible(note))
}

/// The line that says what was not compared, or nothing.
pub(super) fn omissions(omitted: &[String]) -> String {
    super::not_compared_line(omitted).map(|line| line + "\n").unwrap_or_default()
}

/// The notes that belong to no table.
pub(super) fn run_notes(notes: &[String]) -> String {
    notes.iter().map(|note| format!("\n{}", note_line(note))).collect()
}

/// The notes that every one of several tables has, which are said once.
fn shared_notes(tables: &[TableResult]) -> Vec<&String> {
    let [first, rest @ ..] = tables else { return Vec::new() };
    first
        .notes
        .iter()
        .filter(|note| !rest.is_empty() && rest.iter().all(|table| table.notes.contains(note)))
        .collect()
}

impl<W: Write + Send> Reporter for Text<W> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        (self.mode, self.from) = (start.mode, start.from.clone());
        Ok(())
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.samples.entry(difference.subject.number).or_default().offer(difference, self.sample_size);
        Ok(())
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        // With nothing compared, the errors say all that there is to say.
        if self.samples.is_empty() && run.tables.iter().all(|table| table.verdict == Verdict::Failed) {
            return Ok(());
        }
        let shared = shared_notes(&run.tables);
        let mut report = self.summary(&run.tables);
        report.extend(run.tables.iter().map(|table| self.details(table, &shared)));
        if !shared.is_empty() {
            report += &format!("\n{}\n", styled(HEADING, "every table"));
            report.extend(shared.iter().map(|note| format!("  {}", note_line(note))));
        }
        report += &run_notes(&run.notes);
        report += &self.conclusion(run);
        self.out.write_all(report.as_bytes()).and_then(|()| self.out.flush()).map_err(output_error)
    }
}
