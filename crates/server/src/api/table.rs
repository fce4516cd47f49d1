//! One table of a stored run, as the API and the metrics give it.
//!
//! A count of 0 claims that nothing differs. So where the run has not listed every difference, a count is `None` in
//! place of 0, and otherwise a lower bound.

use std::time::Duration;

use rowproof_formats::count;
use rowproof_model::{ByKind, Error, Heading, Kind, Mismatch, Mode, RepairedTable, Result, Sides, Verdict};
use rowproof_store::{State, Store, StoredRun, StoredTable};
use serde::Serialize;
use utoipa::ToSchema;

use super::schemas;

#[derive(Default, Serialize, ToSchema)]
pub struct Table {
    number: usize,
    pub table: String,
    pub target_table: Option<String>,
    presence: Presence,
    key_columns: Vec<String>,
    columns: Vec<String>,
    /// Null while the run has yet to finish the table
    pub verdict: Option<schemas::Verdict>,
    pub source_rows: Option<u64>,
    pub target_rows: Option<u64>,
    /// Of every kind, and unsettled. This and the counts after it are null where 0 is not proven
    differences: Option<u64>,
    pub missing: Option<u64>,
    pub extra: Option<u64>,
    pub changed: Option<u64>,
    pub unsettled: Option<u64>,
    in_flight: Option<u64>,
    /// How many differences its structure has. Null unless that was compared
    pub structure: Option<usize>,
    lag_seconds: Option<f64>,
    method: Option<schemas::Method>,
    /// Null in a comparison
    repair: Option<Repair>,
    /// Why the rows differ. A changed row is counted once for each column in which it differs
    explanations: Vec<Explanation>,
    notes: Vec<String>,
    errors: Vec<String>,
    /// Whether the run listed every difference.
    #[serde(skip)]
    pub is_complete: bool,
    #[serde(skip)]
    pub mismatches: Vec<Mismatch>,
}

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    #[default]
    Both,
    Source,
    Target,
}

#[derive(Serialize, ToSchema)]
struct Explanation {
    kind: schemas::Kind,
    column: Option<String>,
    cause: schemas::Reason,
    rows: u64,
    text: String,
    /// The option under which these rows would be equal, if there is one
    #[serde(skip_serializing_if = "Option::is_none")]
    option: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Repair {
    missing: Writes,
    extra: Writes,
    changed: Writes,
    skipped: u64,
    reloaded: Option<u64>,
    created: bool,
    sequences_moved: u64,
}

#[derive(Serialize, ToSchema)]
struct Writes {
    tried: u64,
    done: u64,
    failed: u64,
}

impl Table {
    pub fn read(store: &Store, run: &StoredRun, stored: &StoredTable) -> Result<Table> {
        let subject = &stored.subject;
        let names = |headings: &[Heading]| headings.iter().map(|heading| heading.name.clone()).collect();
        let mut table = Table {
            number: subject.number,
            table: subject.name().to_owned(),
            target_table: subject.names.target.clone(),
            presence: match subject.names {
                Sides { source: None, .. } => Presence::Target,
                Sides { target: None, .. } => Presence::Source,
                _ => Presence::Both,
            },
            key_columns: names(subject.key()),
            columns: names(&subject.columns),
            ..Table::default()
        };
        let (mut found, mut unsettled, mut in_flight) = (ByKind::default(), 0, None);
        if !stored.has_result() {
            table.verdict = (run.state != State::Running).then_some(schemas::Verdict(Verdict::Failed));
        } else if run.header.action.is_none() {
            let result = store.compared(stored)?;
            table.explanations = Vec::from_iter(result.explanations.iter().map(|it| Explanation {
                kind: schemas::Kind(it.kind),
                column: it.column_name(subject).map(str::to_owned),
                cause: schemas::Reason(it.cause),
                rows: it.rows,
                text: it.text.clone(),
                option: it.option.clone(),
            }));
            // A run from earlier keys that found some has not looked for others.
            let is_of_some_keys = run.start.from.is_some() && result.rows_verdict() != Verdict::Identical;
            table.is_complete = count::is_whole(&result) && !is_of_some_keys;
            table.mismatches = result.mismatches().to_vec();
            table.structure = result.structure.as_ref().map(|structure| structure.mismatches.len());
            (table.lag_seconds, table.method) =
                (result.lag.map(seconds), Some(schemas::Method(result.method)));
            (found, unsettled, in_flight) = (result.found, result.unsettled, Some(result.in_flight));
            table.set_result(result.verdict, result.rows, result.notes, &result.errors);
        } else if let Some(result) = store.repaired(stored)? {
            // A repair lists only the rows that it would write, and a reload lists none.
            table.is_complete = result.verdict == Verdict::Identical && result.reloaded.is_none();
            Kind::ALL.iter().for_each(|&kind| found[kind] = result.done[kind] + result.failed[kind]);
            (unsettled, table.repair) = (result.unsettled, Some(Repair::new(&result)));
            table.set_result(result.verdict, result.rows, result.notes, &result.errors);
        }
        let lists_rows = matches!(run.start.mode, Mode::Rows | Mode::Keys);
        table.is_complete &= lists_rows;
        let proven = |count: u64| (lists_rows && (count > 0 || table.is_complete)).then_some(count);
        (table.differences, table.unsettled) = (proven(stored.reported), proven(unsettled));
        (table.missing, table.extra) = (proven(found.missing), proven(found.extra));
        table.changed = proven(found.changed).filter(|&count| count > 0 || run.start.mode == Mode::Rows);
        table.in_flight = in_flight.filter(|&count| count > 0 || table.is_complete);
        Ok(table)
    }

    fn set_result(
        &mut self,
        verdict: Verdict,
        rows: Sides<Option<u64>>,
        notes: Vec<String>,
        errors: &[Error],
    ) {
        self.verdict = Some(schemas::Verdict(verdict));
        (self.source_rows, self.target_rows) = (rows.source, rows.target);
        (self.notes, self.errors) = (notes, errors.iter().map(Error::to_string).collect());
    }
}

impl Repair {
    fn new(table: &RepairedTable) -> Repair {
        let RepairedTable { done, failed, skipped, reloaded, created, sequences_moved, .. } = *table;
        let [missing, extra, changed] = [Kind::Missing, Kind::Extra, Kind::Changed].map(|kind| Writes {
            tried: done[kind] + failed[kind],
            done: done[kind],
            failed: failed[kind],
        });
        Repair { missing, extra, changed, skipped, reloaded, created, sequences_moved }
    }
}

pub fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}
