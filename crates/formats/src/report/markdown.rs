//! `--format markdown`. All of a user's text is set as code, where it cannot link, mention or format.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rowproof_model::Verdict;

use super::{Run, evidence, structure_lines};
use crate::text::grid::{self, Cell};
use crate::text::structure::OTHER_OBJECTS;
use crate::text::{self, Sample, visible};

pub(super) fn write(out: &mut dyn Write, run: Run<'_>, samples: &BTreeMap<usize, Sample>) -> io::Result<()> {
    // A filter is the user's text.
    let sentence = if run.result.filter.is_some() { code(&run.sentence()) } else { run.sentence() };
    writeln!(out, "## {sentence}\n")?;
    text::proof_lines(run.result).iter().try_for_each(|line| writeln!(out, "{}\n", code(line)))?;
    run.not_compared().map_or(Ok(()), |line| writeln!(out, "{}\n", code(&line)))?;
    run.caveat().map_or(Ok(()), |caveat| writeln!(out, "{caveat}\n"))?;
    for (name, value) in run.facts() {
        writeln!(out, "- {name}: {}", code(&value))?;
    }
    writeln!(out, "- {}", run.mode())?;
    block(out, "", &evidence(&run.result.errors, None, &run.result.notes))?;
    summary(out, run)?;
    run.tables().into_iter().try_for_each(|table| {
        let heading = format!("\n### {}\n", code(table.subject.name()));
        let rows = run.evidence_of(table, samples.get(&table.subject.number));
        block(out, &heading, &(structure_lines(table.mismatches()) + &rows))
    })?;
    block(out, &format!("\n### {OTHER_OBJECTS}\n"), &structure_lines(&run.result.mismatches))?;
    let fact = |(name, value): &(String, String)| vec![Cell::left(visible(name)), Cell::left(visible(value))];
    let facts: Vec<_> = crate::audit::facts(&run.result.audit).iter().map(fact).collect();
    block(out, "\n### Audit record\n", &grid::render(&facts, "", "  "))
}

fn summary(out: &mut dyn Write, run: Run<'_>) -> io::Result<()> {
    if run.result.tables.is_empty() {
        return Ok(());
    }
    let (titles, counts) = run.counts();
    writeln!(
        out,
        "\n| table | {} | verdict |\n|---|{}---|",
        titles.join(" | "),
        "--:|".repeat(titles.len())
    )?;
    for (table, counts) in run.tables().into_iter().zip(counts) {
        let counts = Vec::from_iter(counts.iter().map(ToString::to_string));
        // A bar ends a cell even in code, and renderers disagree about one that follows a backslash.
        let name = code(table.subject.name()).replace("\\|", "\\u{5c}|").replace('|', "\\|");
        let stress = if table.verdict == Verdict::Identical { "" } else { "**" };
        writeln!(out, "| {name} | {} | {stress}{}{stress} |", counts.join(" | "), run.verdict_of(table))?;
    }
    Ok(())
}

fn block(out: &mut dyn Write, heading: &str, lines: &str) -> io::Result<()> {
    let fence = fence(lines, 3);
    if lines.is_empty() { Ok(()) } else { writeln!(out, "{heading}\n{fence}text\n{lines}{fence}") }
}

fn code(text: &str) -> String {
    let (text, fence) = (visible(text), fence(text, 1));
    let is_padded = text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let pad = if is_padded { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
