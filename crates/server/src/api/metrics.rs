//! `/metrics`: gauges for each job, target and table, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Display;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use jiff::Timestamp;
use rowproof_model::{Basis, Kind, Mode, Result, Side, Verdict};
use rowproof_store::{Store, StoredRun};

use super::table::{Table, seconds};
use crate::control::{JobState, JobStatus};
use crate::http::{Answer, Site};
use crate::standing::{JobStanding, Standing, TargetStanding};
use crate::watch::{Watch, WatchState, timestamp};

/// A gauge's name after `rowproof_`, and its help.
type Gauge = (&'static str, &'static str);

const STATE: Gauge = ("job_state", "1 for the state that the job is in.");
const STANDING: Gauge =
    ("job_standing", "1 for what is known of the job's targets. Only `identical` proves them.");
const SUSPENDED: Gauge = ("job_suspended", "1 if the job is suspended.");
const FAILURES: Gauge = ("job_failures", "The job's failures in a row.");
const NEXT: Gauge = ("job_next_run_timestamp_seconds", "When the job is due.");
const VERDICT: Gauge = ("last_run_verdict", "1 for the verdict of the last run.");
const DIFFERENCES: Gauge = ("last_run_differences", "The differences that the last run found, where known.");
const DURATION: Gauge = ("last_run_duration_seconds", "How long the last run took.");
const LAST: Gauge = ("last_run_timestamp_seconds", "When the last run started, or 0.");
const SUCCESS: Gauge =
    ("last_success_timestamp_seconds", "When the last run that did not fail started, or 0.");
const IDENTICAL: Gauge = ("last_identical_timestamp_seconds", "When the last identical run started, or 0.");
const TABLE_VERDICT: Gauge = ("table_verdict", "1 for the table's verdict in the last run.");
const TABLE_DIFFERENCES: Gauge =
    ("table_differences", "The table's differences in the last run, where known.");
const TABLE_ROWS: Gauge = ("table_rows", "The rows of each side that the last run read to its end.");
const WATCH_UP: Gauge =
    ("watch_up", "1 if the watch is running, and has stored a status in the last minute.");
const WATCH_STATE: Gauge = ("watch_state", "1 for the state that the watch is in.");
const WATCH_PROVEN: Gauge =
    ("watch_proven_timestamp_seconds", "The time of the oldest proof, or 0 unless every table has one.");
const WATCH_LOG: Gauge = ("watch_log_followed", "1 if the watch is following that side's change log.");
const WATCH_DIFFERENCES: Gauge = ("watch_table_differences", "The table's open differences, where known.");
const WATCH_BACKLOG: Gauge = ("watch_table_backlog", "The table's changed keys that wait for a verdict.");
const WATCH_UNSETTLED: Gauge = ("watch_table_unsettled", "The table's keys that could not be judged.");
const WATCH_TABLE_PROVEN: Gauge =
    ("watch_table_proven_timestamp_seconds", "The time of the table's proof, or 0.");
const WATCH_BASIS: Gauge = ("watch_table_basis", "1 for what keeps the table's proof current.");

/// Each gauge's values, by their labels.
#[derive(Default)]
struct Samples(BTreeMap<Gauge, BTreeMap<String, String>>);

/// Metrics in Prometheus's text format
#[utoipa::path(get, path = "/metrics", operation_id = "getMetrics", responses((status = 200, body = String)))]
pub async fn all(State(site): State<Site>) -> Answer {
    let (store, mut samples) = (site.store()?, Samples::default());
    for JobStanding { job, standing, targets } in JobStanding::of_all(&store, site.control.jobs())? {
        samples.add_job(&job, standing);
        for target in &targets {
            let labels = [label("job_name", &job.name), label("target_name", &target.name)].join(",");
            match &target.watch {
                Some(watch) => samples.add_watch(&store, watch, &labels)?,
                None => samples.add_target(&store, target, &labels)?,
            }
        }
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], samples.text()).into_response())
}

impl Samples {
    fn add_job(&mut self, job: &JobStatus, standing: Standing) {
        let labels = label("job_name", &job.name);
        self.set_one_of(STATE, &labels, ("state", JobState::ALL), job.state);
        self.set_one_of(STANDING, &labels, ("standing", Standing::ALL), standing);
        self.set(SUSPENDED, &labels, Some(u8::from(job.suspended)));
        self.set(FAILURES, &labels, Some(job.failures));
        self.set(NEXT, &labels, job.next_run.map(Timestamp::as_second));
    }

    fn add_watch(&mut self, store: &Store, watch: &Watch, of_watch: &str) -> Result<()> {
        self.set(WATCH_UP, of_watch, Some(u8::from(watch.is_up)));
        self.set_one_of(WATCH_STATE, of_watch, ("state", WatchState::ALL), watch.state);
        self.set(WATCH_PROVEN, of_watch, Some(watch.proven_as_of().map_or(0, Timestamp::as_second)));
        let status = watch.status.as_ref().filter(|_| watch.is_up);
        for side in Side::BOTH {
            let is_followed = status.is_some_and(|status| status.logs[side].position.is_some());
            self.set(
                WATCH_LOG,
                &format!("{of_watch},{}", label("side", side.word())),
                Some(u8::from(is_followed)),
            );
        }
        for (subject, table) in watch.tables(store)? {
            let target_table = label("target_table", subject.names.target.as_deref().unwrap_or_default());
            let labels = format!("{of_watch},{},{target_table}", label("table", subject.name()));
            let proven = table.proven.as_ref().and_then(|proven| timestamp(proven.at));
            self.set(WATCH_TABLE_PROVEN, &labels, Some(proven.map_or(0, Timestamp::as_second)));
            for &kind in Kind::ALL {
                let is_sought = kind != Kind::Changed || watch.mode() == Mode::Rows;
                let is_whole = is_sought && watch.is_up && proven.is_some();
                let count = Some(table.open[kind]).filter(|&count| count > 0 || is_whole);
                self.set(WATCH_DIFFERENCES, &format!("{labels},{}", label("kind", kind.word())), count);
            }
            if watch.is_up {
                self.set(WATCH_BACKLOG, &labels, Some(table.backlog));
                self.set(WATCH_UNSETTLED, &labels, Some(table.unsettled));
                self.set_one_of(WATCH_BASIS, &labels, ("basis", Basis::ALL), table.basis);
            }
        }
        Ok(())
    }

    fn add_target(&mut self, store: &Store, target: &TargetStanding, labels: &str) -> Result<()> {
        // A job that has no such run gets 0, so that an alert on the age of that run still fires.
        for (gauge, worst) in
            [(LAST, Verdict::Failed), (SUCCESS, Verdict::Different), (IDENTICAL, Verdict::Identical)]
        {
            let started = target.findings.iter().find(|it| it.verdict <= worst).and_then(|it| it.started);
            self.set(gauge, labels, Some(started.map_or(0, Timestamp::as_second)));
        }
        let Some(finding) = target.finding() else { return Ok(()) };
        self.set_one_of(VERDICT, labels, ("verdict", Verdict::ALL), finding.verdict);
        let Some(run) = &finding.run else { return Ok(()) };
        self.set(DIFFERENCES, labels, rowproof_formats::history::differences(&store.brief(run)?));
        self.set(DURATION, labels, store.time_taken(run)?.map(seconds));
        self.add_tables(store, run, labels)
    }

    fn add_tables(&mut self, store: &Store, run: &StoredRun, of_run: &str) -> Result<()> {
        for table in store.tables(run)? {
            let table = Table::read(store, run, &table)?;
            let target_table = label("target_table", &table.target_table.unwrap_or_default());
            let labels = format!("{of_run},{},{target_table}", label("table", &table.table));
            let verdict = table.verdict.map_or(Verdict::Failed, |verdict| verdict.0);
            self.set_one_of(TABLE_VERDICT, &labels, ("verdict", Verdict::ALL), verdict);
            let kinds = [("missing", table.missing), ("extra", table.extra), ("changed", table.changed)];
            let others = [("unsettled", table.unsettled), ("structure", table.structure.map(|it| it as u64))];
            for (kind, count) in kinds.into_iter().chain(others) {
                self.set(TABLE_DIFFERENCES, &format!("{labels},{}", label("kind", kind)), count);
            }
            for (side, rows) in [("source", table.source_rows), ("target", table.target_rows)] {
                self.set(TABLE_ROWS, &format!("{labels},{}", label("side", side)), rows);
            }
        }
        Ok(())
    }

    fn set(&mut self, gauge: Gauge, labels: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.0.entry(gauge).or_default().insert(labels.to_owned(), value.to_string());
        }
    }

    /// Sets a sample for each of `all`: 1 for `chosen`, and 0 for the others.
    fn set_one_of<T: Display + PartialEq>(
        &mut self,
        gauge: Gauge,
        labels: &str,
        (name, all): (&str, &[T]),
        chosen: T,
    ) {
        for each in all {
            let labels = format!("{labels},{}", label(name, &each.to_string()));
            self.set(gauge, &labels, Some(u8::from(*each == chosen)));
        }
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for ((name, help), values) in &self.0 {
            text += &format!("# HELP rowproof_{name} {help}\n# TYPE rowproof_{name} gauge\n");
            text.extend(
                values.iter().map(|(labels, value)| format!("rowproof_{name}{{{labels}}} {value}\n")),
            );
        }
        text
    }
}

fn label(name: &str, text: &str) -> String {
    format!("{name}=\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
