//! Differences in structure, for the report and for the server's pages.

use rowproof_model::{Mismatch, Side};

use super::escaped;
use crate::text::structure::{OTHER_OBJECTS, title};
use crate::text::visible;

const TO_MEND: &str = "to mend";
const CAUTION: &str =
    r#"<p class="faint">No statement has been run. Read each before you run it on the target.</p>"#;

/// A section with each table's mismatches, and those of no table. Nothing if there are none.
pub fn structure_section<'a>(all: impl Iterator<Item = (Option<&'a str>, &'a [Mismatch])>) -> String {
    let group = |(table, mismatches): (Option<&str>, &[Mismatch])| {
        let bodies: String = mismatches.iter().map(body).collect();
        format!(
            "<h3>{}</h3><table class=\"rows\">{bodies}</table>\n",
            escaped(table.unwrap_or(OTHER_OBJECTS))
        )
    };
    let all = Vec::from_iter(all.filter(|(_, mismatches)| !mismatches.is_empty()));
    if all.is_empty() {
        return String::new();
    }
    let has_statements = all.iter().flat_map(|(_, mismatches)| *mismatches).any(|it| it.statement.is_some());
    let (caution, groups) =
        (if has_statements { CAUTION } else { "" }, String::from_iter(all.into_iter().map(group)));
    format!(r#"<section id="structure"><h2>Structure</h2>{caution}{groups}</section>"#)
}

fn body(mismatch: &Mismatch) -> String {
    let line = |label: &str, text: &String| {
        let shown = text.split('\n').map(|line| Vec::from_iter(line.split('\t').map(escaped)).join("\t"));
        // An escape would change what a statement does.
        let is_altered = label == TO_MEND && text.split(['\n', '\t']).any(|part| visible(part) != part);
        let shown = match is_altered {
            true => "<i>the statement cannot be shown exactly here: the JSON report has it</i>".to_owned(),
            false => Vec::from_iter(shown).join("\n"),
        };
        format!(r#"<tr><th>{label}</th><td colspan="5"><bdi>{shown}</bdi></td></tr>"#)
    };
    let definitions = Side::BOTH.map(|side| (side.word(), &mismatch.definitions[side]));
    let parts =
        [("why", &mismatch.reason)].into_iter().chain(definitions).chain([(TO_MEND, &mismatch.statement)]);
    let lines: String = parts.filter_map(|(label, text)| Some(line(label, text.as_ref()?))).collect();
    let (kind, title) = (mismatch.kind, escaped(&title(mismatch)));
    format!(
        r#"<tbody><tr class="key"><th colspan="6"><span class="badge {kind}">{kind}</span> {title}</th></tr>{lines}</tbody>"#
    )
}
