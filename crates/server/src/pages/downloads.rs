//! The links and buttons for a run's downloads.

use maud::{Markup, html};
use rowproof_model::{Action, Mode};
use rowproof_store::{Command, State, StoredRun, StoredTable};

use super::parts::run_path;

const OF_ANY_RUN: [(&str, &str); 2] = [("text", "Text"), ("jsonl", "JSON Lines")];
const OF_COMPARISONS: [(&str, &str); 5] =
    [("html", "HTML"), ("markdown", "Markdown"), ("junit", "JUnit"), ("csv", "CSV"), ("json", "JSON")];

/// Whether the databases can be read again for the keys of this table.
fn has_keys(run: &StoredRun, table: &StoredTable) -> bool {
    run.header.command == Command::Compare
        && run.state == State::Ended
        && matches!(run.start.mode, Mode::Rows | Mode::Keys)
        && !run.header.redacted
        && run.start.from.is_none()
        && table.stored > 0
}

fn button(run: &StoredRun, path: &str, label: &str) -> Markup {
    html! { form method="post" action={ "/api/v1" (run_path(run)) (path) } { button { (label) } } }
}

pub(super) fn diff_file(run: &StoredRun, table: &StoredTable) -> Markup {
    let path = format!("/tables/{}/diff-file", table.subject.number);
    html! { @if has_keys(run, table) { (button(run, &path, "Download the diff file")) } }
}

pub(super) fn section(run: &StoredRun, tables: &[StoredTable]) -> Markup {
    let formats = OF_COMPARISONS.iter().filter(|_| run.header.action.is_none()).chain(&OF_ANY_RUN);
    html! {
        section id="downloads" {
            h2 { "Downloads" }
            div.actions {
                span.faint { "The report, as" }
                @for (format, label) in formats {
                    a.button href={ "/api/v1" (run_path(run)) "/report?format=" (format) } { (label) }
                }
            }
            @if tables.iter().any(|table| has_keys(run, table)) {
                div.actions { (button(run, "/repair-script", "Download the repair script")) }
                p.faint {
                    "The script comes with its undo. To make it, the differing keys are read again on both sides, "
                    "and nothing is written. Each table's diff file is on the table's page."
                }
            }
            @if run.header.command == Command::Repair && run.header.action == Some(Action::Apply) && tables.iter().any(|table| table.reported > 0) {
                p.faint { "To take back what was written: " code { "rowproof repair --undo " (run.start.id) } }
            }
        }
    }
}
