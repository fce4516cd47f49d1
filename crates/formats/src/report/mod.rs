//! Reports of a comparison for sharing: HTML, Markdown, JUnit and CSV.

mod csv;
pub mod html;
mod junit;
mod markdown;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use rowproof_model::{
    Difference, Error, Grouped, Kind, Mismatch, Mode, Reporter, Result, RunResult, RunStart, Side,
    TableResult, Value, Verdict, counted,
};

pub use self::csv::Csv;
use crate::count::{self, Count};
use crate::output_error;
use crate::text::explanations::Findings;
use crate::text::{self, Sample, Sampling, visible};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Html { is_redacted: bool },
    Junit,
    Markdown,
}

/// Keeps a bounded sample of each table's differences, and writes at the end, so that the verdict can come first.
pub struct Document<W> {
    out: W,
    layout: Layout,
    sampling: Sampling,
    start: Option<RunStart>,
    samples: BTreeMap<usize, Sample>,
    findings: BTreeMap<usize, html::Findings>,
}

/// A run that has ended.
#[derive(Clone, Copy)]
struct Run<'a> {
    start: &'a RunStart,
    result: &'a RunResult,
    sampling: Sampling,
}

impl<W> Document<W> {
    pub fn new(out: W, layout: Layout, sampling: Sampling) -> Self {
        Document { out, layout, sampling, start: None, samples: BTreeMap::new(), findings: BTreeMap::new() }
    }
}

impl<W: Write + Send> Reporter for Document<W> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.start = Some(start.clone());
        Ok(())
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        let (table, most) = (difference.subject.number, self.sampling.most);
        match self.layout {
            Layout::Html { .. } => self.findings.entry(table).or_default().add(difference, most),
            _ => self.samples.entry(table).or_default().offer(difference, most),
        }
        Ok(())
    }

    fn finish(&mut self, result: &RunResult) -> Result<()> {
        let Some(start) = &self.start else { return Ok(()) };
        let (run, mut out) = (Run { start, result, sampling: self.sampling }, BufWriter::new(&mut self.out));
        let written: io::Result<()> = match self.layout {
            Layout::Html { is_redacted } => html::write(&mut out, run, &self.findings, is_redacted),
            Layout::Junit => junit::write(&mut out, run, &self.samples),
            Layout::Markdown => markdown::write(&mut out, run, &self.samples),
        };
        written.and_then(|()| out.flush()).map_err(output_error)
    }
}

impl<'a> Run<'a> {
    /// Trouble first, and otherwise in the plan's order.
    fn tables(self) -> Vec<&'a TableResult> {
        let mut tables = Vec::from_iter(&self.result.tables);
        tables.sort_by_key(|table| count::urgency(&table.subject, table.verdict, !table.errors.is_empty()));
        tables
    }

    fn sentence(self) -> String {
        text::sentence(self.result, self.start.mode, self.start.from.as_deref())
    }

    fn not_compared(self) -> Option<String> {
        text::not_compared_line(&self.result.not_compared)
    }

    /// A pointer to the notes, since "identical" holds only under the filters and allowances that they list.
    fn caveat(self) -> Option<String> {
        let RunResult { verdict, tables, notes, .. } = self.result;
        let notes = notes.len() + tables.iter().map(|table| table.notes.len()).sum::<usize>();
        (*verdict == Verdict::Identical && notes > 0).then(|| {
            format!("Read this with the {} below on what was checked.", counted(notes as u64, "note"))
        })
    }

    /// A table's errors, causes, rows and notes.
    fn evidence_of(self, table: &TableResult, sample: Option<&Sample>) -> String {
        evidence(&table.errors, Some(Findings::new(table, sample, self.sampling)), &table.notes)
    }

    fn verdict_of(self, table: &TableResult) -> &'static str {
        text::table_words(table, self.start.mode)
    }

    /// The titles of the summary's numbers, and the numbers of each of `tables`.
    fn counts(self) -> (Vec<&'static str>, Vec<Vec<Count>>) {
        text::counts(self.result, self.start.mode, self.tables())
    }

    fn facts(self) -> [(&'static str, String); 6] {
        let RunStart { id, started, addresses, .. } = self.start;
        let version = self.result.audit.parts.last().map_or(env!("CARGO_PKG_VERSION"), |part| &part.rowproof);
        [
            ("Source", addresses.source.clone()),
            ("Target", addresses.target.clone()),
            ("Started", format!("{} UTC", crate::audit::to_the_second(*started))),
            (
                "Took",
                if self.result.elapsed.is_zero() {
                    "-".to_owned()
                } else {
                    text::duration(self.result.elapsed)
                },
            ),
            ("Run", id.clone()),
            ("Program", format!("rowproof {version}")),
        ]
    }

    fn mode(self) -> &'static str {
        match self.start.mode {
            Mode::Rows => "Mode rows: rows are paired by key, and their values are compared.",
            Mode::Keys => "Mode keys: only keys are compared. No other column is read.",
            Mode::Structure => "Mode structure: the catalogs are compared, and no rows.",
            Mode::Count => "Mode count: only the numbers of rows are compared. No value is read.",
            _ => {
                "Mode checksum: values are compared for a verdict on each table. Rows that differ are not listed."
            }
        }
    }
}

/// `1 missing, 2 changed, 3 in structure`, if anything differs.
fn tally(table: &TableResult) -> Option<String> {
    let kinds = Kind::ALL.iter().map(|&kind| (table.found[kind], kind.word()));
    let others = [(table.unsettled, "unsettled"), (table.mismatches().len() as u64, "in structure")];
    let counts = kinds.chain(others).filter(|(count, _)| *count > 0);
    let parts: Vec<_> = counts.map(|(count, word)| format!("{} {word}", Grouped(count))).collect();
    let hedge = if table.found.total() + table.unsettled > 0 { count::hedge(table) } else { "" };
    (!parts.is_empty()).then(|| format!("{hedge}{}", parts.join(", ")))
}

fn value_at(difference: &Difference, side: Side, at: usize) -> Option<Value<'_>> {
    difference.rows[side].as_ref()?.as_row().get(at)
}

/// Differences in structure as the terminal shows them. No line starts with a user's text.
fn structure_lines(mismatches: &[Mismatch]) -> String {
    anstream::adapter::strip_str(&text::structure::render(mismatches)).to_string()
}

/// Errors, findings and notes as the terminal shows them.
fn evidence(errors: &[Error], findings: Option<Findings<'_>>, notes: &[String]) -> String {
    let mut lines: String = errors.iter().map(text::error).collect();
    lines.extend(findings.map(|findings| findings.render("")));
    lines.extend(notes.iter().map(|note| format!("note: {}\n", visible(note))));
    anstream::adapter::strip_str(&lines).to_string()
}
