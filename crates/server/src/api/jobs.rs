//! The routes that list jobs, give them commands and read their logs.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::control::{JobCommand, JobState, JobStatus};
use crate::http::{Answer, Problem, Site};
use crate::standing::{JobStanding, Standing};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct JobPath {
    /// A job's name
    job: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    /// Only of the job with this name
    pub job: Option<String>,
}

/// A job's state. It holds no password
#[derive(Serialize, ToSchema)]
pub struct Job {
    /// The name that its stored runs have. For a broken job it is the file's name
    name: String,
    /// What the scheduler is doing with it
    state: JobState,
    /// What is known of its targets. Only `identical` says that they hold the source's rows
    standing: Standing,
    /// A job that is suspended in mid-run is still `running`
    suspended: bool,
    /// As the job's file spells it, with its zone
    schedule: Option<String>,
    /// The names of its targets, each of which has runs of its own
    targets: Vec<String>,
    standings: Vec<TargetStanding>,
    /// Whether it writes to its targets
    writes: bool,
    /// Whether it is a watch, which runs all the time
    watch: bool,
    /// It changes when the job's file does, when a path in it leads elsewhere, and when the server is restarted
    version: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    next_run: Option<Timestamp>,
    /// When its run last made progress. Null unless it is stuck
    #[schema(value_type = Option<String>, format = DateTime)]
    stuck_since: Option<Timestamp>,
    /// How many tries in a row have failed
    failures: u32,
    /// What is wrong with its file, or why its last try failed, perhaps before any run was stored
    problem: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TargetStanding {
    target_name: String,
    standing: Standing,
    /// When the run that gave it started, or the time of a watch's oldest proof
    #[schema(value_type = Option<String>, format = DateTime)]
    as_of: Option<Timestamp>,
    /// Null unless that run is stored
    run: Option<String>,
}

impl From<JobStanding> for Job {
    fn from(JobStanding { job, standing, targets }: JobStanding) -> Job {
        let standings = targets.iter().map(|target| TargetStanding {
            target_name: target.name.clone(),
            standing: target.standing,
            as_of: target.as_of(),
            run: target.run().map(|run| run.start.id.clone()),
        });
        Job {
            name: job.name,
            state: job.state,
            standing,
            suspended: job.suspended,
            schedule: job.schedule,
            targets: job.targets,
            standings: standings.collect(),
            writes: job.writes,
            watch: job.watch,
            version: job.version,
            next_run: job.next_run,
            stuck_since: job.stuck.map(|stuck| stuck.since),
            failures: job.failures,
            problem: job.mistake.or(job.problem),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Expected {
    /// Refuse unless the job still has this `version`
    version: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Jobs {
    jobs: Vec<Job>,
}

/// All jobs, by name
#[utoipa::path(get, path = "/api/v1/jobs", operation_id = "listJobs", responses((status = 200, body = Jobs)))]
pub async fn list(State(site): State<Site>) -> Answer<Json<Jobs>> {
    let all = JobStanding::of_all(&site.store()?, site.control.jobs())?;
    Ok(Json(Jobs { jobs: all.into_iter().map(Job::from).collect() }))
}

/// One job
#[utoipa::path(get, path = "/api/v1/jobs/{job}", operation_id = "getJob",
    params(JobPath), responses((status = 200, body = Job)))]
pub async fn one(State(site): State<Site>, path: Path<JobPath>) -> Answer<Json<Job>> {
    Ok(Json(JobStanding::of(&site.store()?, find(&site, &path.job)?)?.into()))
}

/// Run the job now
#[utoipa::path(post, path = "/api/v1/jobs/{job}/run", operation_id = "runJob",
    params(JobPath, Expected), responses((status = 202)))]
pub async fn run(
    State(site): State<Site>,
    path: Path<JobPath>,
    expected: Query<Expected>,
) -> Answer<StatusCode> {
    send(&site, &path.job, JobCommand::Run, expected.version.as_deref())
}

/// Stop the job's run
#[utoipa::path(post, path = "/api/v1/jobs/{job}/cancel", operation_id = "cancelJob",
    params(JobPath), responses((status = 202)))]
pub async fn cancel(State(site): State<Site>, path: Path<JobPath>) -> Answer<StatusCode> {
    send(&site, &path.job, JobCommand::Cancel, None)
}

/// Take the job off its schedule
#[utoipa::path(post, path = "/api/v1/jobs/{job}/suspend", operation_id = "suspendJob",
    params(JobPath), responses((status = 202)))]
pub async fn suspend(State(site): State<Site>, path: Path<JobPath>) -> Answer<StatusCode> {
    send(&site, &path.job, JobCommand::Suspend, None)
}

/// Put the job back on its schedule
#[utoipa::path(post, path = "/api/v1/jobs/{job}/unsuspend", operation_id = "unsuspendJob",
    params(JobPath), responses((status = 202)))]
pub async fn unsuspend(State(site): State<Site>, path: Path<JobPath>) -> Answer<StatusCode> {
    send(&site, &path.job, JobCommand::Unsuspend, None)
}

/// The end of a job's log, or of the combined one
#[utoipa::path(get, path = "/api/v1/log", operation_id = "getLog",
    params(JobFilter), responses((status = 200, body = String)))]
pub async fn log(State(site): State<Site>, filter: Query<JobFilter>) -> Answer<String> {
    let job = filter.job.as_ref().map(|name| find(&site, name)).transpose()?;
    Ok(site.control.log(job.as_ref())?)
}

fn find(site: &Site, name: &str) -> Answer<JobStatus> {
    site.job(name).ok_or_else(|| Problem::missing("job").with_help("/api/v1/jobs lists them"))
}

fn send(site: &Site, name: &str, command: JobCommand, version: Option<&str>) -> Answer<StatusCode> {
    site.control.reload();
    site.control.command(&find(site, name)?.name, command, version).map_err(Problem::conflict)?;
    Ok(StatusCode::ACCEPTED)
}
