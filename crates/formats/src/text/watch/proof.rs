//! What a report says beside its verdict when a watch gave it.

use rowproof_model::{Proof, RunResult, Side, Sides, Verdict};

use crate::audit::to_the_second;
use crate::text::visible;

/// To follow the verdict, since a cutover must not rest on the proof of a database that has moved on.
pub(crate) fn still_written(run: &RunResult) -> Option<&'static str> {
    match run.proof.as_ref()?.written {
        Sides { source: Some(true), target: Some(true) } => Some("both sides were still being written"),
        Sides { source: Some(true), .. } => Some("the source was still being written"),
        Sides { target: Some(true), .. } => Some("the target was still being written"),
        _ => None,
    }
}

/// Whole sentences. None for a run that no watch proved.
pub fn proof_lines(run: &RunResult) -> Vec<String> {
    let Some(proof) = &run.proof else { return Vec::new() };
    let is_proven = matches!(run.verdict, Verdict::Identical | Verdict::Different);
    let positions = Side::BOTH
        .into_iter()
        .filter_map(|side| Some(format!("{side} at {}", proof.as_of.positions[side].as_ref()?)));
    let positions = positions.reduce(|all, one| format!("{all}, {one}"));
    let as_of = format!(
        "{} as of {} UTC by watch {}{}.",
        if is_proven { "Proven" } else { "Not proven" },
        to_the_second(proof.as_of.at),
        proof.watch,
        positions.map(|positions| format!(": {positions}")).unwrap_or_default()
    );
    vec![visible(&as_of), writes(proof)]
}

fn writes(proof: &Proof) -> String {
    let of = |side: Side| match proof.written[side] {
        Some(true) => format!("The {side} was written after that, and those writes are not covered."),
        Some(false) => format!("The {side} was not being written."),
        None => format!("It is not known whether the {side} was still being written."),
    };
    match proof.written {
        Sides { source: Some(false), target: Some(false) } => "Neither side was being written.".to_owned(),
        Sides { source: None, target: None } => {
            "It is not known whether either side was still being written.".to_owned()
        }
        Sides { source: Some(true), target: Some(true) } => {
            "Both sides were written after that, and those writes are not covered.".to_owned()
        }
        _ => Side::BOTH.map(of).join(" "),
    }
}
