//! The links and buttons for a run's downloads, and the page that warns of a partial repair script.

use axum::extract::{self, Path, RawQuery};
use maud::{Markup, html};
use rowproof_model::{Action, Mode};
use rowproof_store::{Command, State, StoredRun, StoredTable};

use super::frame::{Refresh, frame};
use super::parts::{breadcrumb, run_path};
use crate::control::Download;
use crate::http::attachment::Fetched;
use crate::http::{Answer, Problem, Site};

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

fn button(path: &str, label: &str) -> Markup {
    html! { form method="post" action=(path) { button { (label) } } }
}

pub(super) fn diff_file(run: &StoredRun, table: &StoredTable) -> Markup {
    let path = format!("/api/v1{}/tables/{}/diff-file", run_path(run), table.subject.number);
    html! { @if has_keys(run, table) { (button(&path, "Download the diff file")) } }
}

pub(super) fn section(run: &StoredRun, tables: &[StoredTable]) -> Markup {
    let formats = OF_COMPARISONS.iter().filter(|_| run.header.action.is_none()).chain(&OF_ANY_RUN);
    html! {
        section id="downloads" {
            h2 { "Downloads" }
            div.actions {
                span.faint { @if run.header.watch.is_some() { "The report for an auditor, as" } @else { "The report, as" } }
                @for (format, label) in formats {
                    a.button href={ "/api/v1" (run_path(run)) "/report?format=" (format) } { (label) }
                }
            }
            @if tables.iter().any(|table| has_keys(run, table)) {
                div.actions { (button(&script_path(run), "Download the repair script")) }
                p.faint {
                    "The script mends rows, never structure, and comes with its undo. To make it, the differing keys are read again on "
                    "both sides, and nothing is written. If it cannot mend every row, you are told first. Each table's diff file is on the table's page."
                }
            }
            @if run.header.command == Command::Repair && run.header.action == Some(Action::Apply) && tables.iter().any(|table| table.reported > 0) {
                p.faint { "These pages never undo. To take back what was written, on the server: " code { "rowproof repair --undo " (run.start.id) } }
            }
        }
    }
}

fn script_path(run: &StoredRun) -> String {
    format!("{}/repair-script", run_path(run))
}

/// The script, unless it leaves something out and the person has not yet been shown what.
pub(super) async fn repair_script(
    site: extract::State<Site>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> Answer {
    let run = site.store()?.find(Some(&id)).map_err(|_| Problem::missing("run"))?;
    let mut script = Fetched::from_databases(&site, &run, Download::RepairScript)?;
    let Some(omissions) = script.omissions.take().filter(|_| query.as_deref() != Some("partial")) else {
        return script.send();
    };
    let title = "The script cannot mend everything";
    let body = html! {
        (breadcrumb(&run, true))
        header.inconclusive {
            h1 { (title) }
            p { "The target will still differ from the source after it has run." }
        }
        pre.omissions { (omissions) }
        div.actions {
            (button(&(script_path(&run) + "?partial"), "Download the partial script"))
            a href=(run_path(&run)) { "Back to the run" }
        }
        p.faint { "The keys are read again for it. Its name starts with “partial”, and its first lines say what it leaves out." }
    };
    Ok(frame(title, Refresh::Never, &body))
}
