//! `--format html`: one page that needs no script and no other file. It is also well-formed XML.

mod audit;
mod changes;
mod explanations;
mod rows;
mod scope;
mod spread;
mod structure;
mod values;

use std::collections::BTreeMap;
use std::io::{self, Write};

use rowproof_model::{Difference, Error, Grouped, Persistence, TableResult, counted};

pub use self::audit::audit_section;
pub use self::explanations::explanations_table;
use self::rows::row;
pub use self::rows::{linked_row, rows_table, whole_row};
pub use self::spread::Spread;
pub use self::structure::structure_section;
use super::{Run, tally};
use crate::count::{self, Count};
use crate::text::{Sample, proof_lines, visible};

/// What `rows_table` and `Spread::picture` need around them.
pub const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// What is kept of one table's differences.
#[derive(Default)]
pub(super) struct Findings {
    rows: Sample<String>,
    /// In how many settled rows each column differs, by its position.
    columns: BTreeMap<usize, u64>,
    spread: Spread,
}

impl Findings {
    pub(super) fn add(&mut self, difference: &Difference, most: usize) {
        self.rows.offer_as(difference, most, row);
        if difference.persistence != Persistence::Unsettled {
            self.spread.add(difference);
            difference.columns.iter().for_each(|&at| *self.columns.entry(at).or_default() += 1);
        }
    }
}

/// Escapes text for HTML. All text from users and databases must go through this.
fn escaped(text: &str) -> String {
    quick_xml::escape::escape(visible(text)).into_owned()
}

pub(super) fn write(
    out: &mut dyn Write,
    run: Run<'_>,
    findings: &BTreeMap<usize, Findings>,
    is_redacted: bool,
) -> io::Result<()> {
    let (sentence, verdict) = (escaped(&run.sentence()), run.result.verdict);
    let facts =
        run.facts().map(|(name, value)| format!("<div><dt>{name}</dt><dd>{}</dd></div>", escaped(&value)));
    let caveats = proof_lines(run.result).into_iter().chain(run.not_compared()).chain(run.caveat());
    let caveat: String = caveats.map(|caveat| format!("<p>{}</p>", escaped(&caveat))).collect();
    let (facts, errors) = (facts.concat(), errors(run.result.all_errors()));
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<meta http-equiv="Content-Security-Policy" content="{POLICY}"/>
<title>rowproof: {sentence}</title>
<style>{STYLE}</style></head><body>
<header class="{verdict}"><p>Comparison report</p><h1>{sentence}</h1>{caveat}</header>
{errors}<dl class="facts">{facts}</dl>"#
    )?;
    let structure = structure_section(run.result.mismatches_by_table());
    writeln!(out, "{}{structure}", summary(run, findings))?;
    for table in run.tables() {
        if has_details(table, findings) {
            let (none, own) = (Findings::default(), findings.get(&table.subject.number));
            writeln!(out, "{}", details(run, table, own.unwrap_or(&none), is_redacted))?;
        }
    }
    writeln!(out, "{}{}", scope::section(run, is_redacted), audit_section(&run.result.audit))?;
    writeln!(out, "<footer>End of the report of run {}.</footer></body></html>", escaped(&run.start.id))
}

fn has_details(table: &TableResult, findings: &BTreeMap<usize, Findings>) -> bool {
    findings.contains_key(&table.subject.number) || !table.explanations.is_empty()
}

fn errors<'a>(errors: impl Iterator<Item = &'a Error>) -> String {
    let paragraph = |error: &Error| {
        let help = error.help().map(|help| format!("<br/><small>{}</small>", escaped(help)));
        format!(r#"<p class="error">{}{}</p>"#, escaped(&error.to_string()), help.unwrap_or_default())
    };
    errors.map(paragraph).collect()
}

fn badge(run: Run<'_>, table: &TableResult) -> String {
    format!(r#"<span class="badge {}">{}</span>"#, table.verdict, run.verdict_of(table))
}

fn summary(run: Run<'_>, findings: &BTreeMap<usize, Findings>) -> String {
    if run.result.tables.is_empty() {
        return String::new();
    }
    let (titles, counts) = run.counts();
    let line = |(table, counts): (&TableResult, Vec<Count>)| {
        let (number, mut name) = (table.subject.number, escaped(table.subject.name()));
        if has_details(table, findings) {
            name = format!(r##"<a href="#table-{number}">{name}</a>"##);
        }
        let cell = |(title, count): (&&str, &Count)| {
            let class = match count {
                _ if count.is_idle(title) => "n faint blank",
                _ if count.least() == 0 => "n faint",
                _ => "n",
            };
            format!(r#"<td class="{class}" data-title="{title}">{count}</td>"#)
        };
        let cells: String = titles.iter().zip(&counts).map(cell).collect();
        format!("<tr><th>{name}</th><td>{}</td>{cells}</tr>\n", badge(run, table))
    };
    let lines: String = run.tables().into_iter().zip(counts).map(line).collect();
    let titles: String = titles.iter().map(|title| format!(r#"<th class="n">{title}</th>"#)).collect();
    format!(
        r#"<section><h2>Tables</h2><table class="summary counts"><thead><tr><th>table</th><th>verdict</th>{titles}</tr></thead>
<tbody>{lines}</tbody></table><p class="faint">A missing row is only in the source, and an extra row only in the target.</p></section>"#
    )
}

fn details(run: Run<'_>, table: &TableResult, findings: &Findings, is_redacted: bool) -> String {
    let (subject, heard) = (&table.subject, findings.rows.seen);
    let mut html = format!(
        r#"<section id="table-{}"><h2>{} {}</h2><p>{}</p>"#,
        subject.number,
        escaped(subject.name()),
        badge(run, table),
        tally(table).unwrap_or_default()
    );
    if !count::is_whole(table) {
        html += r#"<p class="note">The table was not read to its end, so there may be more.</p>"#;
    }
    if !table.explanations.is_empty() {
        html += &format!(
            "<h3>Causes</h3>{}",
            explanations_table(subject, &table.explanations, run.sampling.most > 0, &|_, words| words)
        );
    }
    if heard < table.found.total() + table.unsettled {
        let which = if run.result.filter.is_some() { "the filter passed" } else { "the store kept" };
        html +=
            &format!("<p>What follows covers only the {} that {which}.</p>", counted(heard, "difference"));
    }
    // A redacted key is a hash, whose place means nothing.
    let picture =
        subject.key().first().filter(|_| !is_redacted).and_then(|key| findings.spread.picture(&key.name));
    html.extend(picture.map(|picture| format!("<h3>Where the differences lie</h3>{picture}")));
    html += &columns(table, findings);
    let shown = heard - findings.rows.unshown();
    if shown > 0 {
        let which = if is_redacted { "" } else { "the first " };
        let part = format!(": {which}{} of {}", Grouped(shown), Grouped(heard));
        html += &format!("<h3>Rows{}</h3>", if shown < heard { &part } else { "" });
        html += &rows_table(findings.rows.kept().map(String::as_str));
    }
    html + "</section>"
}

fn columns(table: &TableResult, findings: &Findings) -> String {
    let Some(&most) = findings.columns.values().max() else { return String::new() };
    let line = |(&at, &count): (&usize, &u64)| {
        let name = escaped(table.subject.columns.get(at).map_or("", |heading| &heading.name));
        let (width, count) = (100.0 * count as f64 / most as f64, Grouped(count));
        format!(
            r#"<tr><th>{name}</th><td class="n">{count}</td><td><div style="width:{width:.1}%"></div></td></tr>"#
        )
    };
    let lines: String = findings.columns.iter().map(line).collect();
    format!(r#"<h3>Changed rows, by column</h3><table class="columns"><tbody>{lines}</tbody></table>"#)
}
