//! The records of `rowproof history`.

use std::io::Write;

use rowproof_model::{Action, Diagnosis, Mode, PastRun, Result, Trend, Value, Verdict};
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
    },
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
            })?;
        }
        self.pass_on()
    }
}
