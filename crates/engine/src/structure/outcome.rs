//! From findings to results: what is ignored, what is said beside the verdict, and each table's verdict.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::structure::Structure;
use rowproof_model::{Ignore, Mismatch, Side, Sides, TableResult, TableStructure, Verdict, counted};

use super::findings::{Findings, Unjudged, noun};
use super::{ignore, secrets};
use crate::plan::phrase;

/// What no comparison of structure looks at.
const NEVER_COMPARED: &str = "privileges, policies, comments and storage options";

/// What a comparison of structure found.
#[derive(Default)]
pub(crate) struct Outcome {
    /// By `Subject::number`.
    tables: BTreeMap<usize, TableOutcome>,
    /// Those of no table.
    pub mismatches: Vec<Mismatch>,
    /// Whether the source has any view, routine or sequence that is covered with its whole schema.
    pub covers_others: bool,
    pub notes: Vec<String>,
    pub not_compared: Vec<String>,
    /// Present if no structure could be read at all.
    pub why_nothing: Option<&'static str>,
    /// The names of what could not be judged, by noun.
    unjudged: BTreeMap<&'static str, Vec<String>>,
    /// How many mismatches each `--ignore` accepted, by its position.
    accepted: BTreeMap<usize, u64>,
    redact: bool,
}

struct TableOutcome {
    /// `None` if its structure could not be compared.
    mismatches: Option<Vec<Mismatch>>,
    notes: Vec<String>,
}

impl Outcome {
    pub(super) fn new(redact: bool) -> Outcome {
        Outcome { redact, ..Outcome::default() }
    }

    /// For sides of which nothing can be compared. `why` follows "because".
    pub(crate) fn of_nothing(why: &'static str) -> Outcome {
        Outcome {
            not_compared: vec![format!("structure ({why})")],
            why_nothing: Some(why),
            ..Outcome::default()
        }
    }

    pub(super) fn add_table(
        &mut self,
        (number, name): (usize, &str),
        findings: Findings,
        notes: &[String],
        ignored: &[Ignore],
    ) {
        let (mismatches, own) = self.sift(Some(name), findings, ignored);
        self.tables
            .insert(number, TableOutcome { mismatches: Some(mismatches), notes: [notes, &own].concat() });
    }

    pub(super) fn pass_over_table(&mut self, (number, name): (usize, &str), why: &str) {
        self.unjudged.entry("table structure").or_default().push(name.to_owned());
        let notes = vec![format!("its structure is not compared, because {why}")];
        self.tables.insert(number, TableOutcome { mismatches: None, notes });
    }

    pub(super) fn add_others(&mut self, findings: Findings, ignored: &[Ignore]) {
        (self.mismatches, self.notes) = self.sift(None, findings, ignored);
    }

    /// Returns the mismatches that count, and notes on the rest.
    fn sift(
        &mut self,
        table: Option<&str>,
        mut findings: Findings,
        ignored: &[Ignore],
    ) -> (Vec<Mismatch>, Vec<String>) {
        let (mut mismatches, mut accepted) = (Vec::new(), Vec::new());
        for mut mismatch in findings.found.into_iter().map(|finding| finding.mismatch) {
            let by: Vec<usize> =
                (0..ignored.len()).filter(|&at| ignore::accepts(&ignored[at], table, &mismatch)).collect();
            by.iter()
                .enumerate()
                .for_each(|(nth, &at)| *self.accepted.entry(at).or_default() += u64::from(nth == 0));
            secrets::hide(&mut mismatch, self.redact);
            if by.is_empty() {
                mismatches.push(mismatch);
            } else {
                accepted.push(format!(
                    "{} {} `{}`",
                    mismatch.kind,
                    mismatch.object.word().replace('_', " "),
                    mismatch.name
                ));
            }
        }
        mismatches.sort_by_key(|mismatch| mismatch.object);
        let mut by_reason: BTreeMap<String, Vec<String>> = BTreeMap::new();
        if self.redact {
            findings.unjudged.iter_mut().for_each(secrets::hide_unjudged);
        }
        for Unjudged { noun, name, why } in findings.unjudged {
            by_reason.entry(why).or_default().push(format!("{noun} `{name}`"));
            self.unjudged.entry(noun).or_default().push(name);
        }
        let notes =
            by_reason.iter().map(|(why, all)| format!("not compared, because {why}: {}", all.join(", ")));
        let ignored = (!accepted.is_empty()).then(|| format!("ignored: {}", accepted.join(", ")));
        (mismatches, notes.chain(ignored).collect())
    }

    /// Says what the verdict does not cover, `omitted` among it.
    pub(super) fn close(
        &mut self,
        structures: Sides<&Structure>,
        omitted: impl Iterator<Item = &'static str>,
        ignored: &[Ignore],
    ) {
        let (mut unread, mut reasons) = (BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for side in Side::BOTH {
            for one in &structures[side].unread {
                unread.insert(one.object);
                reasons.entry((side, &one.reason)).or_default().insert(one.object);
            }
        }
        let plurals =
            |all: &BTreeSet<_>| all.iter().map(|&it| format!("{}s", noun(it))).collect::<Vec<_>>().join(", ");
        for ((side, reason), objects) in &reasons {
            self.notes.push(format!(
                "the {side} may have more {} than were read, because {reason}",
                plurals(objects)
            ));
        }
        let idle = (0..ignored.len()).filter(|at| !self.accepted.contains_key(at));
        self.notes.extend(idle.map(|at| format!("--ignore {} matches no difference", ignored[at])));
        let used: Vec<String> = self.accepted.keys().map(|&at| ignored[at].to_string()).collect();
        let count = counted(self.accepted.values().sum(), "ignored difference");
        let unjudged =
            std::mem::take(&mut self.unjudged).into_iter().filter_map(|(noun, names)| phrase(noun, names));
        self.not_compared = (!used.is_empty())
            .then(|| format!("{count} ({})", used.join(", ")))
            .into_iter()
            .chain(unjudged)
            .chain((!unread.is_empty()).then(|| format!("what could not be read ({})", plurals(&unread))))
            .chain(omitted.map(str::to_owned))
            .chain([NEVER_COMPARED.to_owned()])
            .collect();
    }

    /// Whether the structure of the table with this `Subject::number` was compared.
    pub(crate) fn covers(&self, number: usize) -> bool {
        self.tables.get(&number).is_some_and(|table| table.mismatches.is_some())
    }

    pub(crate) fn differs(&self, number: usize) -> bool {
        self.tables
            .get(&number)
            .and_then(|table| table.mismatches.as_ref())
            .is_some_and(|all| !all.is_empty())
    }

    /// Adds the table's structure to the result for its rows.
    pub(crate) fn apply(&self, result: &mut TableResult) {
        let Some(TableOutcome { mismatches, notes }) = self.tables.get(&result.subject.number) else {
            return;
        };
        let new: Vec<String> = notes.iter().filter(|note| !result.notes.contains(note)).cloned().collect();
        result.notes.extend(new);
        if let Some(mismatches) = mismatches {
            result.structure =
                Some(TableStructure { mismatches: mismatches.clone(), rows_verdict: result.verdict });
            result.verdict = result.verdict.max(if mismatches.is_empty() {
                Verdict::Identical
            } else {
                Verdict::Different
            });
        }
    }
}
