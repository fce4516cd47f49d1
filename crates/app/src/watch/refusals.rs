//! The options of a comparison that make no sense for a watch, and what to do instead.

use rowproof_model::{Error, Mode, Result};

use crate::options::Spec;
use crate::{Action, Job};

const REMEDIES: [(&[&str], &str); 9] = [
    (&["structure"], "give it to each proof: `rowproof prove --structure`"),
    (&["output"], "send its output to a file with >, or write a report with `rowproof prove --output FILE`"),
    (&["deadline"], "it runs until it is stopped; `rowproof prove --deadline TIME` limits a proof"),
    (
        &["resume", "reconnect_for"],
        "leave it out: a watch goes on by itself, after a kill or a lost connection",
    ),
    (&["from"], "leave it out: a watch covers whole tables"),
    (&["passes", "pass_delay"], "leave it out: a watch tells lag from loss by itself"),
    (&["max_differences"], "leave it out; --max-stored limits how many are kept"),
    (&["diff_dir", "diff_table", "diff_db"], "give it to `rowproof compare --from RUN`, with the watch's id"),
    (
        &["no_store"],
        "`rowproof prove` finds it in the store; --redact or --max-stored 0 keeps row values out of that",
    ),
];

fn remedy(spec: &Spec) -> Option<&'static str> {
    REMEDIES.iter().find(|(keys, _)| keys.contains(&spec.key())).map(|(_, remedy)| *remedy)
}

/// Whether a comparison takes this option, and a watch does not.
pub fn is_refused(spec: &Spec) -> bool {
    remedy(spec).is_some()
}

pub(crate) fn check(Job { action, options, only_tables, .. }: &Job) -> Result<()> {
    if *action != Action::Watch {
        return options.given().find(|(spec, _)| spec.actions == [Action::Watch]).map_or(
            Ok(()),
            |(spec, _)| {
                Err(Error::new(format!("{} is for a watch", spec.flag()))
                    .with_help("leave it out, or use `rowproof watch` or `rowproof plan --watch`"))
            },
        );
    }
    if let Some((spec, remedy)) = options.given().find_map(|(spec, _)| Some((spec, remedy(spec)?))) {
        return Err(Error::new(format!("a watch takes no {}", spec.flag())).with_help(remedy));
    }
    if !only_tables.is_empty() {
        return Err(Error::new("a watch takes no --table, since its proofs stand for the whole job")
            .with_help("watch those tables in a job of their own"));
    }
    match options.mode.unwrap_or_default() {
        Mode::Rows | Mode::Keys => Ok(()),
        mode => Err(Error::new(format!("a watch rechecks rows by their keys, and --mode {mode} finds none"))
            .with_help("use --mode rows or --mode keys")),
    }
}
