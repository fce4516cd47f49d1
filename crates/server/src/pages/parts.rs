//! The small pieces that several pages share.

use jiff::Timestamp;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowproof_formats::text::visible;
use rowproof_model::{Error, Subject, counted};
use rowproof_store::StoredRun;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub(super) fn encoded(segment: &str) -> String {
    utf8_percent_encode(segment, RESERVED).to_string()
}

pub(super) fn job_path(name: &str) -> String {
    format!("/jobs/{}", encoded(name))
}

pub(super) fn run_path(run: &StoredRun) -> String {
    format!("/runs/{}", encoded(&run.start.id))
}

pub(super) fn table_path(run: &StoredRun, subject: &Subject) -> String {
    format!("{}/tables/{}", run_path(run), subject.number)
}

/// A job's only target needs no name in its file, and is then just called "target".
pub(super) fn target_name(run: &StoredRun) -> Option<&str> {
    run.header.target_name.as_deref().filter(|name| *name != "target")
}

/// The target's name, or else its address.
pub(super) fn target_of(run: &StoredRun) -> &str {
    target_name(run).unwrap_or(&run.start.addresses.target)
}

pub(super) fn badge(css_class: &str, words: &str) -> Markup {
    html! { span class={ "badge " (css_class) } { (words) } }
}

pub(super) fn error(error: &Error) -> Markup {
    html! {
        p.error {
            (visible(&error.to_string()))
            @if let Some(help) = error.help() { br; small { (visible(help)) } }
        }
    }
}

pub(super) fn notes(notes: &[String]) -> Markup {
    html! { @for note in notes { p.note { (visible(note)) } } }
}

/// With `is_linked`, the run's own id is a link too.
pub(super) fn breadcrumb(run: &StoredRun, is_linked: bool) -> Markup {
    html! {
        nav.breadcrumb aria-label="Breadcrumb" {
            @match &run.header.job {
                Some(job) => { a href="/" { "Jobs" } " / " a href=(job_path(job)) { (visible(job)) } }
                None => { a href="/runs" { "Runs" } }
            }
            " / "
            @if is_linked { a href=(run_path(run)) { (run.start.id) } } @else { (run.start.id) }
        }
    }
}

/// In UTC, to the second.
pub(super) fn started(run: &StoredRun) -> String {
    run.started().map(|at| at.strftime("%F %T").to_string()).unwrap_or_default()
}

pub(super) fn age(run: &StoredRun) -> Markup {
    run.started().map(relative).unwrap_or_default()
}

pub(super) fn relative(at: Timestamp) -> Markup {
    let words = distance(at.as_second() - Timestamp::now().as_second());
    html! { time datetime=(at.strftime("%FT%TZ")) title=(at.strftime("%F %T UTC")) { (words) } }
}

fn distance(seconds_ahead: i64) -> String {
    let length = match seconds_ahead.unsigned_abs() {
        0 => return "now".to_owned(),
        seconds @ 1..60 => format!("{seconds} s"),
        seconds @ 60..7_200 => format!("{} min", seconds / 60),
        seconds @ 7_200..172_800 => format!("{} h", seconds / 3_600),
        seconds => counted(seconds / 86_400, "day"),
    };
    if seconds_ahead > 0 { format!("in {length}") } else { format!("{length} ago") }
}
