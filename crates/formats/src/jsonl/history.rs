//! The records of `rowproof history`.

use std::io::Write;

use rowproof_model::{Action, Diagnosis, Mode, PastRun, Result, Trend, TrendRepair, Value, Verdict};
use serde::Serialize;

use super::{Jsonl, Shown, VERSION};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Record<'a> {
    StoredRun {
        version: u32,
        id: &'a str,
        started: Shown<'a>,
        command: &'a str,
        action: Option<Action>,
        mode: Mode,
        from: Option<&'a str>,
        job: Option<&'a str>,
        target_name: Option<&'a str>,
        source: &'a str,
        target: &'a str,
        state: &'a str,
        verdict: Option<Verdict>,
        tables: u64,
        differences: Option<u64>,
        cancelled: bool,
        missing_tables: u64,
        extra_tables: u64,
        rows_written: Option<u64>,
    },
    Trend {
        table: &'a str,
        target_table: Option<&'a str>,
        source: &'a str,
        target: &'a str,
        runs: Vec<&'a str>,
        counts: Vec<u64>,
        stuck_keys: u64,
        reading: Diagnosis,
        reason: &'a str,
        outdated: bool,
        repairs: Vec<Repair<'a>>,
    },
}

#[derive(Serialize)]
struct Repair<'a> {
    run: &'a str,
    command: &'a str,
    runs_before: Vec<&'a str>,
    counts_before: Vec<u64>,
}

impl Repair<'_> {
    fn of(repair: &TrendRepair) -> Repair<'_> {
        let (runs_before, counts_before) =
            repair.before.iter().map(|(run, count)| (run.as_str(), *count)).unzip();
        Repair { run: &repair.run, command: repair.command.word(), runs_before, counts_before }
    }
}

impl<W: Write> Jsonl<W> {
    pub fn history(&mut self, runs: &[PastRun], trends: &[Trend]) -> Result<()> {
        for run in runs {
            self.write(&Record::StoredRun {
                version: VERSION,
                id: &run.start.id,
                started: Shown(Value::Instant(run.start.started)),
                command: run.command,
                action: run.action,
                mode: run.start.mode,
                from: run.start.from.as_deref(),
                job: run.job.as_deref(),
                target_name: run.target_name.as_deref(),
                source: &run.start.addresses.source,
                target: &run.start.addresses.target,
                state: run.state,
                verdict: run.verdict,
                tables: run.tables,
                differences: crate::history::differences(run),
                cancelled: run.is_cancelled,
                missing_tables: run.one_sided.source,
                extra_tables: run.one_sided.target,
                rows_written: run.written,
            })?;
        }
        for trend in trends {
            self.write(&Record::Trend {
                table: trend.subject.name(),
                target_table: trend.subject.names.target.as_deref(),
                source: &trend.addresses.source,
                target: &trend.addresses.target,
                runs: trend.counts.iter().map(|(run, _)| run.as_str()).collect(),
                counts: trend.counts.iter().map(|(_, count)| *count).collect(),
                stuck_keys: trend.stuck,
                reading: trend.reading,
                reason: &trend.reason,
                outdated: trend.is_outdated,
                repairs: trend.repairs.iter().map(Repair::of).collect(),
            })?;
        }
        self.pass_on()
    }
}
