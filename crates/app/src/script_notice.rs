//! The notice at the top of a repair script that leaves differences out. A script is passed on without its report, and
//! whoever runs it must not take it for the whole repair.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use rowproof_engine::PriorRun;
use rowproof_formats::text::{value, visible};
use rowproof_model::{Difference, Failure, Grouped, RepairedTable, Reporter, Result, Verdict, counted};

const HEADING: &str = "PARTIAL REPAIR: the target will still differ from the source after this script.";
const COMMENT: &str = "-- ";
/// How many of each table's rows are named.
const MAX_NAMED: usize = 20;

/// Hears which rows cannot be written. Its clones share them, by `Subject::number`.
#[derive(Clone, Default)]
pub(crate) struct UnwritableRows(Arc<Mutex<BTreeMap<usize, Vec<String>>>>);

impl Reporter for UnwritableRows {
    fn difference(&mut self, _: &Difference) -> Result<()> {
        Ok(())
    }

    fn failure(&mut self, Failure { subject, kind, key, reason }: &Failure) -> Result<()> {
        let mut tables = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let named = tables.entry(subject.number).or_default();
        if named.len() < MAX_NAMED {
            let key = subject.key().iter().zip(key.as_row().values());
            let key: Vec<_> =
                key.map(|(column, it)| format!("{}={}", column.name, value::one(it, 0))).collect();
            named.push(format!("  {kind} {}: {reason}", key.join(" ")));
        }
        Ok(())
    }
}

/// Whole lines of SQL comments, or nothing if the script mends everything. `prior` is the run whose keys it repairs.
pub(crate) fn notice(
    tables: &[RepairedTable],
    rows: &UnwritableRows,
    prior: Option<&dyn PriorRun>,
) -> String {
    let (rows, mut lines) = (rows.0.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
    for table in tables {
        let name = table.subject.name();
        lines.extend(omissions(table, prior).iter().map(|omission| format!("{name}: {omission}")));
        let named = rows.get(&table.subject.number).map_or(&[][..], Vec::as_slice);
        let unnamed = table.failed.total().saturating_sub(named.len() as u64);
        lines.extend(
            named.iter().cloned().chain((unnamed > 0).then(|| format!("  and {} more", Grouped(unnamed)))),
        );
    }
    if lines.is_empty() {
        return String::new();
    }
    // `visible` leaves no line break, which would end the comment and make SQL of a row's value.
    let comments = [HEADING.to_owned()]
        .into_iter()
        .chain(lines)
        .map(|line| format!("{COMMENT}{}.\n", visible(line.trim_end_matches('.'))));
    comments.collect::<String>() + "\n"
}

/// What the notice of a script with these lines says is left out. Empty if it has none.
pub fn read(mut lines: impl Iterator<Item = String>) -> Vec<String> {
    if lines.next() != Some(format!("{COMMENT}{HEADING}")) {
        return Vec::new();
    }
    lines.map_while(|line| line.strip_prefix(COMMENT).map(String::from)).collect()
}

/// The rows that cannot be written come last, since their names follow.
fn omissions(table: &RepairedTable, prior: Option<&dyn PriorRun>) -> Vec<String> {
    let mut all: Vec<_> = table.errors.iter().map(|error| format!("it failed: {error}")).collect();
    // A table that only one side has was given no columns.
    let is_compared = !table.subject.columns.is_empty();
    if let Some(prior) =
        prior.filter(|prior| is_compared && all.is_empty() && !prior.table(&table.subject).is_whole)
    {
        all.push(format!(
            "run {} did not finish it or did not keep all its differences, so other rows may differ",
            prior.id()
        ));
    }
    let counts = [
        (table.skipped, "of kinds that were not to be repaired"),
        (table.unsettled, "that kept changing"),
        (table.failed.total(), "that cannot be written"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    all.extend(counts.map(|(count, which)| format!("left out: {} {which}", counted(*count, "row"))));
    let is_untouched = table.done.total() == 0 && table.reloaded.is_none() && !table.created;
    if all.is_empty() && is_untouched && table.verdict != Verdict::Identical {
        all.push(match (&table.subject.names.source, &table.subject.names.target) {
            (_, None) => "the target has no such table, and the script does not create it".to_owned(),
            (None, _) => "only the target has this table, and the script does not drop it".to_owned(),
            _ => ["it differs, and the script writes nothing to it".to_owned()]
                .iter()
                .chain(&table.notes)
                .cloned()
                .collect::<Vec<_>>()
                .join("; "),
        });
    }
    all
}
