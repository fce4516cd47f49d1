//! The words and colours for a run's outcome. They never claim more than the run has proved.

use maud::Markup;
use rowproof_formats::history;
pub(super) use rowproof_formats::history::written;
use rowproof_formats::text::verdict_words;
use rowproof_model::{Action, Mode, Result, Verdict, counted};
use rowproof_store::{Command, State, Store, StoredRun};

use super::parts;

/// The CSS class: the verdict of a run that has ended, and otherwise its state.
pub(super) fn css_class(run: &StoredRun) -> &'static str {
    match run.state {
        _ if is_stopped_watch(run) || run.is_cancelled => "idle",
        State::Ended => run.verdict.word(),
        state => state.word(),
    }
}

pub(super) fn badge(run: &StoredRun) -> Markup {
    let words = match run.state {
        _ if is_stopped_watch(run) => "stopped",
        State::Ended => words(run, run.verdict),
        state => state.word(),
    };
    parts::badge(css_class(run), words)
}

/// It says nothing of what has happened since.
fn is_stopped_watch(run: &StoredRun) -> bool {
    run.is_watch() && run.state == State::Ended && (run.verdict < Verdict::Different || run.is_cancelled)
}

/// What `verdict` means for `run`, or for one of its tables.
pub(super) fn words(run: &StoredRun, verdict: Verdict) -> &'static str {
    let has_written = run.header.action == Some(Action::Apply);
    match (run.header.command, verdict) {
        (_, Verdict::Failed) if run.is_cancelled => "cancelled",
        (_, Verdict::Failed | Verdict::Inconclusive) => verdict.word(),
        (Command::Undo, _) if !has_written => "not written",
        (Command::Undo, Verdict::Identical) => "undone",
        (Command::Undo, _) => "partly undone",
        (Command::Refresh, Verdict::Different) if !has_written => "not written",
        (_, Verdict::Identical) if run.start.from.is_some() => "those keys agree",
        (_, Verdict::Identical) if has_written && run.start.mode == Mode::Rows => "now identical",
        (_, Verdict::Different) if has_written => "still different",
        _ => verdict_words(verdict, run.start.mode),
    }
}

/// What the run was asked to do.
pub(super) fn command(run: &StoredRun) -> String {
    let (command, mode) = (run.header.command, run.start.mode);
    match run.header.action {
        Some(Action::Apply) => format!("{command}, applied"),
        Some(action) => format!("{command} {action}"),
        None if run.header.watch.is_some() => "proof".to_owned(),
        None if run.start.from.is_some() => "recheck".to_owned(),
        None if !run.header.only_tables.is_empty() => format!("{command} (some tables)"),
        None if mode == Mode::Rows => command.to_string(),
        None => format!("{command} ({mode})"),
    }
}

/// What the run found or wrote, or nothing where that is not known.
pub(super) fn found(store: &Store, run: &StoredRun) -> Result<String> {
    let brief = store.brief(run)?;
    let mut parts = Vec::from_iter(history::one_sided(&brief));
    if let Some(rows) = brief.written {
        parts.push(written(rows, brief.unwritable));
    } else {
        let reported = history::differences_in_shared_tables(&brief).unwrap_or(0);
        parts.push(count_phrase(run, reported, store.is_capped(run)?));
    }
    parts.retain(|part| !part.is_empty());
    Ok(parts.join(", "))
}

/// A zero would read as agreement, so it is never given.
fn count_phrase(run: &StoredRun, reported: u64, is_capped: bool) -> String {
    let count = counted(reported, history::noun(run.header.action));
    match run.verdict {
        _ if reported == 0 || !matches!(run.start.mode, Mode::Rows | Mode::Keys | Mode::Structure) => {
            String::new()
        }
        _ if run.is_watch() => format!("{count} open"),
        Verdict::Failed if run.state == State::Running => format!("{count} so far"),
        verdict if verdict == Verdict::Failed || is_capped => format!("at least {count}"),
        _ => count,
    }
}
