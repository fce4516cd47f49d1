//! `--format jsonl`: a record a line, as they are found. Fields may be added, and are never removed.

mod audit;
mod difference;
mod document;
mod history;
mod structure;
mod watch;

use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use rowproof_model::{
    Difference, Encoder, Error, Explanation, Failure, Heading, Kind, Mode, PlanSummary, RepairResult,
    Reporter, Result, Row, RunResult, RunStart, Sides, Subject, TableResult, Value, Verdict,
};
use serde::{Serialize, Serializer};

use self::difference::DifferenceRecords;
use crate::{count, output_error};
pub use audit::AuditRecord;
pub use document::Json;
pub(crate) use watch::{PastWatchJsonl, WatchJsonl};
pub use watch::{ProofRecord, StatusRecord};

const VERSION: u32 = 1;

/// A record that follows a pause this long is written at once; a burst is written in large pieces.
const PAUSE: Duration = Duration::from_millis(20);

pub struct Jsonl<W: Write> {
    out: BufWriter<W>,
    flushed: Instant,
    terminator: &'static [u8],
    differences: DifferenceRecords,
    mode: Mode,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Record<'a> {
    Start {
        version: u32,
        id: &'a str,
        rowproof: &'a str,
        started: Shown<'a>,
        source: &'a str,
        target: &'a str,
        mode: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        from: Option<&'a str>,
    },
    Table {
        table: &'a str,
        target_table: Option<&'a str>,
        presence: &'a str,
        key_columns: Vec<&'a str>,
        verdict: &'a str,
        source_rows: Option<u64>,
        target_rows: Option<u64>,
        missing: u64,
        extra: u64,
        changed: u64,
        /// Those of the three counts that may be too low, so that their 0 means "not counted".
        #[serde(skip_serializing_if = "Vec::is_empty")]
        at_least: Vec<Kind>,
        in_flight: u64,
        unsettled: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        lag_seconds: Option<f64>,
        /// How many `structure` records it has, if its structure was compared.
        #[serde(skip_serializing_if = "Option::is_none")]
        structure: Option<usize>,
        method: &'a str,
        notes: &'a [String],
        explanations: Vec<ExplanationRecord<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        errors: Vec<String>,
    },
    Plan {
        table: &'a str,
        target_table: Option<&'a str>,
        key_columns: Vec<&'a str>,
        columns: Vec<&'a str>,
        method: &'a str,
        reason: &'a str,
        spill_bytes: Option<u64>,
        source_query: &'a str,
        target_query: &'a str,
        notes: &'a [String],
    },
    Note {
        note: &'a str,
    },
    Scope {
        not_compared: &'a [String],
    },
    Failure {
        table: &'a str,
        kind: &'a str,
        key: Named<'a>,
        reason: String,
    },
    Repair {
        table: &'a str,
        target_table: Option<&'a str>,
        action: &'a str,
        verdict: &'a str,
        missing: Writes,
        extra: Writes,
        changed: Writes,
        skipped: u64,
        unsettled: u64,
        reloaded: Option<u64>,
        created: bool,
        sequences_moved: u64,
        notes: &'a [String],
        #[serde(skip_serializing_if = "Vec::is_empty")]
        errors: Vec<String>,
    },
    Run(Ending<'a>),
}

#[derive(Serialize)]
struct Ending<'a> {
    id: &'a str,
    verdict: Verdict,
    seconds: f64,
    not_compared: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    proof: Option<ProofRecord<'a>>,
    audit: AuditRecord<'a>,
}

/// The `run` record of a comparison's result or a repair's, which have these fields in common.
macro_rules! ending {
    ($run:ident, $proof:expr) => {
        Record::Run(Ending {
            id: &$run.id,
            verdict: $run.verdict,
            seconds: seconds($run.elapsed),
            not_compared: &$run.not_compared,
            notes: &$run.notes,
            errors: messages(&$run.errors),
            filter: $run.filter.as_deref(),
            proof: $proof,
            audit: AuditRecord::of(&$run.audit),
        })
    };
}

#[derive(Serialize)]
struct ExplanationRecord<'a> {
    kind: Kind,
    column: Option<&'a str>,
    cause: &'a str,
    rows: u64,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    option: Option<&'a str>,
}

impl<'a> ExplanationRecord<'a> {
    fn of(subject: &'a Subject, explanation: &'a Explanation) -> Self {
        let Explanation { kind, cause, rows, text, option, .. } = explanation;
        let (column, option) = (explanation.column_name(subject), option.as_deref());
        ExplanationRecord { kind: *kind, column, cause: cause.word(), rows: *rows, text, option }
    }
}

#[derive(Serialize)]
struct Writes {
    tried: u64,
    done: u64,
    failed: u64,
}

/// `null` or a string, so that no reader rounds it.
struct Shown<'a>(Value<'a>);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_null() { serializer.serialize_none() } else { serializer.collect_str(&self.0) }
    }
}

/// An object of column names and values, in the columns' order.
struct Named<'a>(&'a [Heading], Row<'a>);

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|heading| &heading.name).zip(self.1.values().map(Shown)))
    }
}

impl<W: Write> Jsonl<W> {
    pub fn new(out: W) -> Self {
        Jsonl {
            out: BufWriter::with_capacity(64 * 1024, out),
            flushed: Instant::now(),
            terminator: b"\n",
            differences: DifferenceRecords::default(),
            mode: Mode::default(),
        }
    }

    /// A `plan` record for each table that would be compared, and a `table` record for each that would not.
    pub fn plan(&mut self, plan: &PlanSummary) -> Result<()>
    where
        W: Send,
    {
        for table in &plan.tables {
            self.write(&Record::Plan {
                table: table.subject.name(),
                target_table: table.subject.names.target.as_deref(),
                key_columns: names(table.subject.key().iter()),
                columns: names(table.subject.columns.iter()),
                method: table.method.word(),
                reason: &table.method_reason,
                spill_bytes: table.spill_bytes,
                source_query: &table.queries.source,
                target_query: &table.queries.target,
                notes: &table.notes,
            })?;
        }
        plan.decided.iter().try_for_each(|table| self.table(table))?;
        plan.notes.iter().try_for_each(|note| self.write(&Record::Note { note }))?;
        self.write(&Record::Scope { not_compared: &plan.not_compared })?;
        self.pass_on()
    }

    fn table_record(&mut self, table: &TableResult) -> Result<()> {
        let exact = if count::is_whole(table) { count::kinds(self.mode) } else { &[] };
        self.write(&Record::Table {
            table: table.subject.name(),
            target_table: table.subject.names.target.as_deref(),
            presence: match &table.subject.names {
                Sides { source: None, .. } => "target",
                Sides { target: None, .. } => "source",
                _ => "both",
            },
            key_columns: names(table.subject.key().iter()),
            verdict: table.verdict.word(),
            source_rows: table.rows.source,
            target_rows: table.rows.target,
            missing: table.found.missing,
            extra: table.found.extra,
            changed: table.found.changed,
            at_least: Kind::ALL.iter().copied().filter(|kind| !exact.contains(kind)).collect(),
            in_flight: table.in_flight,
            unsettled: table.unsettled,
            lag_seconds: table.lag.map(seconds),
            structure: table.structure.as_ref().map(|structure| structure.mismatches.len()),
            method: table.method.word(),
            notes: &table.notes,
            explanations: table
                .explanations
                .iter()
                .map(|it| ExplanationRecord::of(&table.subject, it))
                .collect(),
            errors: messages(&table.errors),
        })
    }

    fn run_record(&mut self, run: &RunResult) -> Result<()> {
        self.write(&ending!(run, run.proof.as_ref().map(ProofRecord::of)))?;
        self.pass_on()
    }

    fn write(&mut self, record: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.out, record).map_err(|error| output_error(error.into()))?;
        self.end_record()
    }

    fn end_record(&mut self) -> Result<()> {
        self.out.write_all(self.terminator).map_err(output_error)?;
        if self.flushed.elapsed() >= PAUSE { self.pass_on() } else { Ok(()) }
    }

    fn pass_on(&mut self) -> Result<()> {
        self.flushed = Instant::now();
        self.out.flush().map_err(output_error)
    }
}

impl<W: Write + Send> Reporter for Jsonl<W> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.mode = start.mode;
        self.write(&Record::Start {
            version: VERSION,
            id: &start.id,
            rowproof: env!("CARGO_PKG_VERSION"),
            started: Shown(Value::Instant(start.started)),
            source: &start.addresses.source,
            target: &start.addresses.target,
            mode: start.mode.word(),
            from: start.from.as_deref(),
        })?;
        self.pass_on()
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.differences.encode(std::slice::from_ref(difference));
        self.out.write_all(&self.differences.bytes).map_err(output_error)?;
        self.end_record()
    }

    fn encoder(&mut self) -> Box<dyn Encoder> {
        Box::new(DifferenceRecords::separated_by("\n"))
    }

    fn differences(&mut self, _differences: &[Difference], encoder: &mut dyn Encoder) -> Result<()> {
        self.out.write_all(&encoder.downcast::<DifferenceRecords>()?.bytes).map_err(output_error)?;
        self.end_record()
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        table.mismatches().iter().try_for_each(|it| self.mismatch(Some(table.subject.name()), it))?;
        self.table_record(table)
    }

    fn flush(&mut self) -> Result<()> {
        self.pass_on()
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        run.mismatches.iter().try_for_each(|mismatch| self.mismatch(None, mismatch))?;
        self.run_record(run)
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        self.write(&Record::Failure {
            table: failure.subject.name(),
            kind: failure.kind.word(),
            key: Named(failure.subject.key(), failure.key.as_row()),
            reason: failure.reason.to_string(),
        })
    }

    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        for table in &run.tables {
            let writes = |kind: Kind| Writes {
                tried: table.done[kind] + table.failed[kind],
                done: table.done[kind],
                failed: table.failed[kind],
            };
            self.write(&Record::Repair {
                table: table.subject.name(),
                target_table: table.subject.names.target.as_deref(),
                action: run.action.word(),
                verdict: table.verdict.word(),
                missing: writes(Kind::Missing),
                extra: writes(Kind::Extra),
                changed: writes(Kind::Changed),
                skipped: table.skipped,
                unsettled: table.unsettled,
                reloaded: table.reloaded,
                created: table.created,
                sequences_moved: table.sequences_moved,
                notes: &table.notes,
                errors: messages(&table.errors),
            })?;
        }
        self.write(&ending!(run, None))?;
        self.pass_on()
    }
}

fn names<'a>(headings: impl Iterator<Item = &'a Heading>) -> Vec<&'a str> {
    headings.map(|heading| heading.name.as_str()).collect()
}

fn messages(errors: &[Error]) -> Vec<String> {
    errors.iter().map(Error::to_string).collect()
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}
