//! The routes that give stored runs and their trends. Fields have the names that they have in the JSONL records.

use axum::Json;
use axum::extract::{Path, Query, State};
use rowproof_formats::jsonl::{AuditRecord, ProofRecord};
use rowproof_model::{Error, Result, Value};
use rowproof_store::{Store, StoredRun};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::jobs::JobFilter;
use super::parameters::{PAGE_SIZE, RunPath};
use super::schemas::{self, Action, Command, Mode, StructureDifference, Trend, Verdict, records};
use super::table::{Table, seconds};
use super::watches::Watch;
use crate::http::{Answer, Problem, Site};

const TREND_RUNS: u32 = 20;

#[derive(Serialize, ToSchema)]
struct Run {
    id: String,
    #[schema(format = DateTime)]
    started: String,
    seconds: Option<f64>,
    command: Command,
    action: Option<Action>,
    mode: Mode,
    /// With `--from`, the run whose differing keys were compared again
    from: Option<String>,
    job: Option<String>,
    target_name: Option<String>,
    source: String,
    target: String,
    redacted: bool,
    state: schemas::State,
    /// Null unless the run has ended
    verdict: Option<Verdict>,
    tables: u64,
    /// A table that only one side has counts as one. In a repair, they are the changes that it planned
    differences: Option<u64>,
    /// Whether its verdict is `failed` only because it was told to stop
    cancelled: bool,
    /// How many tables only the source has
    missing_tables: u64,
    /// How many tables only the target has
    extra_tables: u64,
    /// Null unless it is an applied repair, refresh or undo that has ended
    rows_written: Option<u64>,
}

impl Run {
    fn read(store: &Store, run: &StoredRun) -> Result<Run> {
        let summary = store.brief(run)?;
        Ok(Run {
            differences: rowproof_formats::history::differences(&summary),
            id: summary.start.id,
            started: Value::Instant(summary.start.started).to_string(),
            seconds: store.time_taken(run)?.map(seconds),
            command: Command(run.header.command),
            action: summary.action.map(Action),
            mode: Mode(summary.start.mode),
            from: summary.start.from,
            job: summary.job,
            target_name: summary.target_name,
            source: summary.start.addresses.source,
            target: summary.start.addresses.target,
            redacted: run.header.redacted,
            state: schemas::State(run.state),
            verdict: summary.verdict.map(Verdict),
            tables: summary.tables,
            cancelled: summary.is_cancelled,
            missing_tables: summary.one_sided.source,
            extra_tables: summary.one_sided.target,
            rows_written: summary.written,
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(minimum = 1, maximum = 1000, default = json!(PAGE_SIZE))]
    limit: Option<u32>,
    /// The `next` of the page before
    before: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Runs {
    runs: Vec<Run>,
    /// Null on the last page
    next: Option<String>,
}

/// Stored runs, newest first
#[utoipa::path(get, path = "/api/v1/runs", operation_id = "listRuns",
    params(JobFilter, Paging), responses((status = 200, body = Runs)))]
pub async fn list(
    State(site): State<Site>,
    filter: Query<JobFilter>,
    page: Query<Paging>,
) -> Answer<Json<Runs>> {
    let (store, limit) = (site.store()?, page.limit.unwrap_or(PAGE_SIZE));
    let before = page.before.as_ref().map(|id| store.find(Some(id))).transpose();
    let before = before.map_err(|_| Problem::invalid("`before` must be the id of a stored run"))?;
    let mut runs = store.runs(filter.job.as_deref(), before.as_ref(), limit + 1)?;
    let has_more = runs.len() > limit as usize;
    runs.truncate(limit as usize);
    let next = runs.last().filter(|_| has_more).map(|run| run.start.id.clone());
    Ok(Json(Runs { runs: runs.iter().map(|run| Run::read(&store, run)).collect::<Result<_>>()?, next }))
}

#[derive(Serialize, ToSchema)]
pub struct RunInFull {
    run: Run,
    tables: Vec<Table>,
    /// The differences in structure, if it was compared
    #[schema(value_type = Vec<StructureDifference>)]
    structure: Vec<Box<RawValue>>,
    notes: Vec<String>,
    errors: Vec<String>,
    /// What the verdict does not cover, in a few words each
    not_compared: Vec<String>,
    #[schema(value_type = schemas::Audit)]
    audit: Box<RawValue>,
    /// Null unless the run is still going
    progress: Option<Progress>,
    /// Null unless the run is a watch
    watch: Option<Watch>,
    /// Null unless a watch proved the run
    #[schema(value_type = Option<schemas::Proof>)]
    proof: Option<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
struct Progress {
    rows: u64,
    expected_rows: u64,
    activity: String,
}

/// A run with its tables
#[utoipa::path(get, path = "/api/v1/runs/{run}", operation_id = "getRun",
    params(RunPath), responses((status = 200, body = RunInFull)))]
pub async fn one(State(site): State<Site>, path: Path<RunPath>) -> Answer<Json<RunInFull>> {
    let (store, run) = path.find(&site)?;
    let is_running = run.state == rowproof_store::State::Running;
    let remarks = if is_running { Default::default() } else { store.remarks(&run)? };
    let progress = store.progress(&run)?.filter(|_| is_running);
    let tables = store.tables(&run)?;
    let tables = tables.iter().map(|table| Table::read(&store, &run, table)).collect::<Result<Vec<_>>>()?;
    let of_tables =
        tables.iter().flat_map(|it| it.mismatches.iter().map(|one| (Some(it.table.as_str()), one)));
    let mut all = of_tables.chain(remarks.mismatches.iter().map(|one| (None, one)));
    let watch = run.is_watch().then(|| {
        let watch = crate::watch::Watch::of_run(&store, run.clone())?;
        Watch::of(run.header.job.clone(), run.header.target_name.clone(), watch)
    });
    Ok(Json(RunInFull {
        audit: schemas::raw(&AuditRecord::of(&store.audit(&run)?))?,
        watch: watch.transpose()?,
        proof: remarks.proof.as_ref().map(|proof| schemas::raw(&ProofRecord::of(proof))).transpose()?,
        run: Run::read(&store, &run)?,
        structure: records(|out| all.try_for_each(|(table, one)| out.mismatch(table, one)))?,
        tables,
        notes: remarks.notes,
        errors: remarks.errors.iter().map(Error::to_string).collect(),
        not_compared: remarks.not_compared,
        progress: progress.map(|it| Progress {
            rows: it.rows,
            expected_rows: it.expected_rows,
            activity: it.activity,
        }),
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// How many runs to go back for tables. Each trend has its own last 10 counts, of any job
    #[param(minimum = 1, maximum = 100, default = json!(TREND_RUNS))]
    last: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Trends {
    #[schema(value_type = Vec<Trend>)]
    trends: Vec<Box<RawValue>>,
}

/// Each table's counts over the last runs, read as lag or loss
#[utoipa::path(get, path = "/api/v1/trends", operation_id = "listTrends",
    params(JobFilter, Period), responses((status = 200, body = Trends)))]
pub async fn trends(
    State(site): State<Site>,
    filter: Query<JobFilter>,
    of: Query<Period>,
) -> Answer<Json<Trends>> {
    let store = site.store()?;
    let trends = store.trends(&store.runs(filter.job.as_deref(), None, of.last.unwrap_or(TREND_RUNS))?)?;
    Ok(Json(Trends { trends: records(|out| out.history(&[], &trends))? }))
}
