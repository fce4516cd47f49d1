//! What was checked, and what was not.

use rowproof_model::{Heading, Sides, TableResult};

use super::escaped;
use crate::report::Run;

pub(super) fn section(run: Run<'_>, is_redacted: bool) -> String {
    if run.result.tables.is_empty() {
        return "<section><h2>What was and was not checked</h2><p>No table was compared.</p></section>"
            .to_owned();
    }
    let left_out = match run.result.tables.iter().any(|table| table.structure.is_some()) {
        true => "Privileges are not compared.",
        false => "Indexes, constraints and privileges are not compared.",
    };
    let general = [
        Some(run.mode().to_owned()),
        run.start
            .from
            .as_ref()
            .map(|from| format!("Only the keys that differed in run {from} were looked at.")),
        Some(format!("No table was compared but those listed here. {left_out}")),
        is_redacted.then(|| "Keys and values are redacted: a hash or # stands for each.".to_owned()),
    ];
    let general: String =
        general.iter().flatten().map(|line| format!("<li>{}</li>", escaped(line))).collect();
    let tables: String = run.tables().into_iter().map(table).collect();
    format!(
        r#"<section><h2>What was and was not checked</h2><ul>{general}{}</ul><dl class="scope">{tables}</dl></section>"#,
        notes(&run.result.notes)
    )
}

fn table(table: &TableResult) -> String {
    let subject = &table.subject;
    let (key, rest) = subject.columns.split_at(subject.key().len());
    let lists = [("Key", key), ("Columns", rest)].into_iter().filter(|(_, headings)| !headings.is_empty());
    let mut items: String =
        lists.map(|(title, headings)| format!("<li>{title}: {}</li>", names(headings))).collect();
    if let Sides { source: Some(source), target: Some(target) } = &subject.names
        && source != target
    {
        items += &format!("<li>In the target: <code>{}</code></li>", escaped(target));
    }
    items += &notes(&table.notes);
    items.extend(table.errors.iter().map(|error| note(&format!("failed: {error}"))));
    format!("<div><dt>{}</dt><dd><ul>{items}</ul></dd></div>\n", escaped(subject.name()))
}

fn names(headings: &[Heading]) -> String {
    let names = headings.iter().map(|heading| format!("<code>{}</code>", escaped(&heading.name)));
    names.collect::<Vec<_>>().join(", ")
}

fn notes(notes: &[String]) -> String {
    notes.iter().map(|text| note(text)).collect()
}

/// Backticks stay as they are, since a quoted filter may have its own.
fn note(text: &str) -> String {
    format!(r#"<li class="note">{}</li>"#, escaped(text))
}
