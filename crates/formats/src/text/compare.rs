//! A comparison's report.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use rowproof_model::{Difference, Mode, Reporter, Result, RunResult, RunStart, TableResult, Verdict};

use super::NextStep;
use super::explanations::{self, Findings, Sampling};
use super::grid::{self, Cell};
use super::sample::Sample;
use super::structure;
use super::{
    FAINT, HEADING, counts, duration, rounded, sentence, styled, table_words, verdict_style, visible,
};
use crate::output_error;

/// Writes everything at the end, so that the summary can come first.
pub struct Text<W> {
    out: W,
    sampling: Sampling,
    /// Whether `show` could pick out the rows of a cause.
    keeps_values: bool,
    next_step: NextStep<RunResult>,
    mode: Mode,
    /// The run whose keys alone are compared.
    from: Option<String>,
    samples: BTreeMap<usize, Sample>,
}

impl<W: Write> Text<W> {
    pub fn new(out: W, sampling: Sampling, keeps_values: bool, next_step: NextStep<RunResult>) -> Self {
        Text {
            out,
            sampling,
            keeps_values,
            next_step,
            mode: Mode::default(),
            from: None,
            samples: BTreeMap::new(),
        }
    }

    fn summary(&self, run: &RunResult) -> String {
        let (titles, counts) = counts(run, self.mode, &run.tables);
        let titles = titles.into_iter().map(Cell::right);
        let header = [Cell::left("table")].into_iter().chain(titles).chain([Cell::left("verdict")]);
        let mut rows = vec![header.map(|cell| cell.style(FAINT)).collect()];
        for (table, counts) in run.tables.iter().zip(counts) {
            let mut row = vec![Cell::left(visible(table.subject.name()))];
            row.extend(counts.iter().map(|count| Cell::right(count.to_string())));
            row.push(Cell::left(table_words(table, self.mode)).style(verdict_style(table.verdict)));
            rows.push(row);
        }
        grid::render(&rows, "", "   ")
    }

    fn details(&self, table: &TableResult, shared_notes: &[&String]) -> String {
        let mut body = self.findings(table).render(": raise --sample, or list them all with --format jsonl");
        body += &structure::render(table.mismatches());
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
            let tally = explanations::tally(table).map(|tally| format!(": {tally}")).unwrap_or_default();
            format!("\n{}{tally}\n{body}", styled(HEADING, visible(table.subject.name())))
        }
    }

    fn findings<'a>(&'a self, table: &'a TableResult) -> Findings<'a> {
        Findings::new(table, self.samples.get(&table.subject.number), self.sampling)
    }

    /// How to see the rows for which a cause's one row stands, if there are any.
    fn way_to_rows(&self, run: &RunResult) -> Option<String> {
        let is_summed_up = |table: &&TableResult| {
            let findings = self.findings(table);
            findings.has_examples && !findings.lists_rows()
        };
        let causes =
            run.tables.iter().filter(is_summed_up).flat_map(|table| &table.explanations).map(|it| it.cause);
        let causes = Vec::from_iter(BTreeSet::from_iter(causes).into_iter().map(|cause| cause.word()));
        let (first, others) = causes.split_first()?;
        let others = if others.is_empty() { String::new() } else { format!(" (or {})", others.join(", ")) };
        let way = match self.keeps_values {
            true => format!("run: rowproof show {} --cause {first}{others}", visible(&run.id)),
            false => "--format jsonl".to_owned(),
        };
        Some(format!("\n{}\n", styled(FAINT, format!("For more rows, give --sample N, or {way}"))))
    }

    fn conclusion(&self, run: &RunResult) -> String {
        let sentence = sentence(run, self.mode, self.from.as_deref());
        let rows: u64 =
            run.tables.iter().flat_map(|table| [table.rows.source, table.rows.target]).flatten().sum();
        let work = if rows > 0 && run.proof.is_none() {
            format!("{} row{} in {}", rounded(rows), if rows == 1 { "" } else { "s" }, duration(run.elapsed))
        } else {
            duration(run.elapsed)
        };
        let next = (self.next_step)(run).map(|step| format!(" {}", visible(&step))).unwrap_or_default();
        let (audit, omitted) = (super::audit::lines(&run.id, &run.audit), omissions(&run.not_compared));
        let proof: String = super::proof_lines(run).into_iter().map(|line| line + "\n").collect();
        format!(
            "\n{audit}{omitted}{proof}{} ({work}).{next}\n",
            styled(verdict_style(run.verdict), visible(&sentence))
        )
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
        self.samples.entry(difference.subject.number).or_default().offer(difference, self.sampling.most);
        Ok(())
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        // With nothing compared, the errors say all that there is to say.
        let has_findings = !self.samples.is_empty() || run.all_mismatches().next().is_some();
        if !has_findings && run.tables.iter().all(|table| table.verdict == Verdict::Failed) {
            return Ok(());
        }
        let shared = shared_notes(&run.tables);
        let mut report = self.summary(run);
        report.extend(run.tables.iter().map(|table| self.details(table, &shared)));
        if !run.mismatches.is_empty() {
            let title = styled(HEADING, structure::OTHER_OBJECTS);
            report += &format!("\n{title}\n{}", structure::render(&run.mismatches));
        }
        if !shared.is_empty() {
            report += &format!("\n{}\n", styled(HEADING, "every table"));
            report.extend(shared.iter().map(|note| format!("  {}", note_line(note))));
        }
        report += &run_notes(&run.notes);
        report.extend(self.way_to_rows(run));
        report += &self.conclusion(run);
        self.out.write_all(report.as_bytes()).and_then(|()| self.out.flush()).map_err(output_error)
    }
}
