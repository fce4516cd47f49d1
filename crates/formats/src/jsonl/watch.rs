//! The records of `rowproof watch`, of `plan --watch`, and of a proof.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Basis, Choices, DateTime, Difference, Error, Kind, Lack, Logged, PlanSummary, Proof, Reporter, Result,
    RunStart, Side, Sides, Subject, TableStatus, Value, Verdict, WatchPlan, WatchReporter, WatchStatus,
};
use serde::Serialize;

use super::{Jsonl, Named, Shown, messages, names};
use crate::watch::{PastWatch, WatchOutput, proven_as_of, verdict};

/// How often a status is written while only its times, positions and backlog change.
const STATUS_EVERY: Duration = Duration::from_secs(10);

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Record<'a> {
    Watching { tables: Vec<Watched<'a>> },
    Resolved { table: &'a str, kind: Kind, key: Named<'a>, at: Shown<'a> },
    Gap { tables: Vec<&'a str>, reason: &'a str, at: Shown<'a> },
    Status(StatusRecord<'a>),
    WatchEnd { id: &'a str, errors: Vec<String> },
    LogPlan { side: &'a str, lacks: &'a [Lack], unlogged: Option<&'a str> },
    WatchPlan { table: &'a str, basis: Basis, source: Option<Coverage<'a>>, target: Option<Coverage<'a>> },
}

#[derive(Serialize)]
struct Watched<'a> {
    table: &'a str,
    target_table: Option<&'a str>,
    key_columns: Vec<&'a str>,
    columns: Vec<&'a str>,
}

#[derive(Serialize)]
struct Coverage<'a> {
    logged: &'a str,
    lack: Option<&'a Lack>,
}

/// A watch's status, as JSONL and the server's API give it.
#[derive(Serialize)]
pub struct StatusRecord<'a> {
    at: Shown<'a>,
    verdict: Verdict,
    proven_as_of: Option<Shown<'a>>,
    waiting_for: Option<&'a str>,
    source_log: &'a rowproof_model::LogStatus,
    target_log: &'a rowproof_model::LogStatus,
    tables: Vec<TableRecord<'a>>,
}

#[derive(Serialize)]
struct TableRecord<'a> {
    table: &'a str,
    presence: &'a str,
    verdict: Verdict,
    basis: Basis,
    sweep_reason: Option<&'a str>,
    proven_as_of: Option<Shown<'a>>,
    stale: bool,
    source_position: Option<&'a str>,
    target_position: Option<&'a str>,
    compared: Option<Shown<'a>>,
    source_rows: Option<u64>,
    target_rows: Option<u64>,
    comparing: Option<&'a str>,
    backlog: u64,
    missing: u64,
    extra: u64,
    changed: u64,
    unsettled: u64,
    resolved: u64,
    errors: Vec<String>,
}

#[derive(Serialize)]
pub struct ProofRecord<'a> {
    watch: &'a str,
    as_of: Shown<'a>,
    source_position: Option<&'a str>,
    target_position: Option<&'a str>,
    source_written: Option<bool>,
    target_written: Option<bool>,
}

fn instant(at: DateTime) -> Shown<'static> {
    Shown(Value::Instant(at))
}

impl<'a> ProofRecord<'a> {
    pub fn of(Proof { watch, as_of, written }: &'a Proof) -> Self {
        ProofRecord {
            watch,
            as_of: instant(as_of.at),
            source_position: as_of.positions.source.as_deref(),
            target_position: as_of.positions.target.as_deref(),
            source_written: written.source,
            target_written: written.target,
        }
    }
}

impl<'a> StatusRecord<'a> {
    pub fn of(status: &'a WatchStatus) -> Self {
        StatusRecord {
            at: instant(status.at),
            verdict: verdict(status),
            proven_as_of: proven_as_of(status).map(instant),
            waiting_for: status.waiting_for.as_deref(),
            source_log: &status.logs.source,
            target_log: &status.logs.target,
            tables: status.tables.iter().map(TableRecord::of).collect(),
        }
    }
}

impl<'a> TableRecord<'a> {
    fn of(table: &'a TableStatus) -> Self {
        let position = |side: Side| table.proven.as_ref()?.positions[side].as_deref();
        TableRecord {
            table: &table.name,
            presence: table.only_on.map_or("both", Side::word),
            verdict: table.verdict(),
            basis: table.basis,
            sweep_reason: table.sweep_reason.as_deref(),
            proven_as_of: table.proven.as_ref().map(|proven| instant(proven.at)),
            stale: table.is_stale,
            source_position: position(Side::Source),
            target_position: position(Side::Target),
            compared: table.compared.map(instant),
            source_rows: table.rows.source,
            target_rows: table.rows.target,
            comparing: table.comparing.as_deref(),
            backlog: table.backlog,
            missing: table.open.missing,
            extra: table.open.extra,
            changed: table.open.changed,
            unsettled: table.unsettled,
            resolved: table.resolved,
            errors: messages(&table.errors),
        }
    }
}

impl<W: Write + Send> Jsonl<W> {
    fn resolved(&mut self, difference: &Difference, at: DateTime) -> Result<()> {
        let Difference { subject, kind, .. } = difference;
        let key = Named(subject.key(), difference.row());
        self.write(&Record::Resolved { table: subject.name(), kind: *kind, key, at: instant(at) })
    }

    fn gap(&mut self, tables: &[Arc<Subject>], reason: &str, at: DateTime) -> Result<()> {
        let tables = tables.iter().map(|table| table.name()).collect();
        self.write(&Record::Gap { tables, reason, at: instant(at) })
    }

    pub fn watch_status(&mut self, status: &WatchStatus) -> Result<()> {
        self.write(&Record::Status(StatusRecord::of(status)))?;
        self.pass_on()
    }

    /// The watch's records come first, so that the plan still ends with its `scope`.
    pub fn watch_plan(&mut self, plan: &PlanSummary, watch: &WatchPlan) -> Result<()> {
        for side in Side::BOTH {
            let (lacks, unlogged) = (&watch.lacks[side], watch.unlogged[side].as_deref());
            self.write(&Record::LogPlan { side: side.word(), lacks, unlogged })?;
        }
        for table in &watch.tables {
            let Sides { source, target } = table.logged.as_ref().map(|logged| {
                logged.as_ref().map(|logged| match logged {
                    Logged::Rows => Coverage { logged: "rows", lack: None },
                    Logged::Coarsely(lack) => Coverage { logged: "coarsely", lack: Some(lack) },
                    Logged::No(lack) => Coverage { logged: "no", lack: Some(lack) },
                })
            });
            self.write(&Record::WatchPlan { table: &table.name, basis: table.basis, source, target })?;
        }
        self.plan(plan)
    }
}

pub(crate) struct WatchJsonl<W: Write> {
    records: Jsonl<W>,
    id: String,
    written: Option<WatchStatus>,
    /// The latest status, if it was not written.
    held: Option<WatchStatus>,
}

impl<W: Write + Send> WatchJsonl<W> {
    pub(crate) fn new(out: W, start: &RunStart) -> Result<Self> {
        let mut records = Jsonl::new(out);
        records.start(start)?;
        Ok(WatchJsonl { records, id: start.id.clone(), written: None, held: None })
    }
}

/// The part of a status that does not change merely because the databases are busy.
fn substance(status: &WatchStatus) -> impl PartialEq {
    let logs = status.logs.as_ref().map(|log| (log.position.is_some(), &log.problem));
    let tables = status.tables.iter().map(|table| {
        let TableStatus { selector, basis, sweep_reason, comparing, open, unsettled, errors, .. } = table;
        let comparing = comparing.as_ref().filter(|_| *basis == Basis::Logs);
        let standing = (table.proven.is_some(), table.is_stale, table.verdict());
        (selector, basis, sweep_reason, standing, comparing, open, unsettled, errors)
    });
    (logs, &status.waiting_for, Vec::from_iter(tables))
}

impl<W: Write + Send> WatchReporter for WatchJsonl<W> {
    fn planned(&mut self, tables: &[Arc<Subject>], _: &Choices) -> Result<()> {
        let tables = tables.iter().map(|table| Watched {
            table: table.name(),
            target_table: table.names.target.as_deref(),
            key_columns: names(table.key().iter()),
            columns: names(table.columns.iter()),
        });
        self.records.write(&Record::Watching { tables: tables.collect() })
    }

    fn differs(&mut self, differences: &[Difference]) -> Result<()> {
        differences.iter().try_for_each(|difference| self.records.difference(difference))
    }

    fn resolved(&mut self, differences: &[Difference], at: DateTime) -> Result<()> {
        differences.iter().try_for_each(|difference| self.records.resolved(difference, at))
    }

    fn gap(&mut self, tables: &[Arc<Subject>], reason: &str, at: DateTime) -> Result<()> {
        self.records.gap(tables, reason, at)
    }

    fn status(&mut self, status: &WatchStatus) -> Result<()> {
        let is_known = self.written.as_ref().is_some_and(|last| {
            last.at <= status.at
                && status.at.since(last.at) < STATUS_EVERY
                && substance(last) == substance(status)
        });
        if is_known {
            self.held = Some(status.clone());
            return self.records.pass_on();
        }
        (self.written, self.held) = (Some(status.clone()), None);
        self.records.watch_status(status)
    }
}

impl<W: Write + Send> WatchOutput for WatchJsonl<W> {
    fn ended(&mut self, errors: &[Error]) -> Result<()> {
        self.held.take().map_or(Ok(()), |status| self.records.watch_status(&status))?;
        self.records.write(&Record::WatchEnd { id: &self.id, errors: messages(errors) })?;
        self.records.pass_on()
    }
}

/// A stored watch: its past and its status come before what is open, so that no `resolved` follows an open difference.
pub(crate) struct PastWatchJsonl<W: Write>(pub Jsonl<W>, pub PastWatch);

impl<W: Write + Send> Reporter for PastWatchJsonl<W> {
    fn inner(&mut self) -> Option<&mut dyn Reporter> {
        Some(&mut self.0)
    }

    fn start(&mut self, start: &RunStart) -> Result<()> {
        let PastWatchJsonl(records, watch) = self;
        records.start(start)?;
        watch.resolved.iter().try_for_each(|(at, difference)| records.resolved(difference, *at))?;
        watch.gaps.iter().try_for_each(|(at, tables, reason)| records.gap(tables, reason, *at))?;
        watch.status.iter().try_for_each(|status| records.watch_status(status))
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.0.difference(difference)
    }
}
