//! The routes that give the served watches and ask one for a proof, and a watch's part of its run.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use rowproof_formats::jsonl::StatusRecord;
use rowproof_model::Result;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::jobs::JobFilter;
use super::parameters::RunPath;
use super::schemas;
use crate::http::{Answer, Problem, Site};
use crate::proofs::Asker;
use crate::watch::{self, WatchState};

#[derive(Serialize, ToSchema)]
pub struct Watch {
    job: Option<String>,
    target_name: Option<String>,
    /// Null if it has stored none
    run: Option<String>,
    state: WatchState,
    /// Whether it is running, and has stored a status in the last minute
    up: bool,
    /// The last one, which is only history unless the watch is up
    #[schema(value_type = Option<schemas::WatchStatus>)]
    status: Option<Box<RawValue>>,
}

impl Watch {
    pub fn of(job: Option<String>, target_name: Option<String>, watch: watch::Watch) -> Result<Watch> {
        let status =
            watch.status.as_ref().map(|status| schemas::raw(&StatusRecord::of(status))).transpose()?;
        let run = watch.run.map(|run| run.start.id);
        Ok(Watch { job, target_name, run, state: watch.state, up: watch.is_up, status })
    }
}

#[derive(Serialize, ToSchema)]
pub struct Watches {
    watches: Vec<Watch>,
}

/// The watch of each target of each job that is one
#[utoipa::path(get, path = "/api/v1/watches", operation_id = "listWatches",
    params(JobFilter), responses((status = 200, body = Watches)))]
pub async fn list(State(site): State<Site>, filter: Query<JobFilter>) -> Answer<Json<Watches>> {
    let (store, jobs, mut watches) = (site.store()?, site.control.jobs(), Vec::new());
    for job in jobs.iter().filter(|job| job.watch && filter.job.as_ref().is_none_or(|name| *name == job.name))
    {
        for target in &job.targets {
            let watch = watch::Watch::of_target(&store, job, target)?;
            watches.push(Watch::of(Some(job.name.clone()), Some(target.clone()), watch)?);
        }
    }
    Ok(Json(Watches { watches }))
}

#[derive(Serialize, ToSchema)]
pub struct BegunProof {
    /// The proof's own run, which has its verdict and its report once it has ended
    run: String,
}

/// Has a running watch prove its tables as of now
#[utoipa::path(post, path = "/api/v1/runs/{run}/prove", operation_id = "prove",
    params(RunPath), responses((status = 202, body = BegunProof)))]
pub async fn prove(State(site): State<Site>, path: Path<RunPath>) -> Answer<(StatusCode, Json<BegunProof>)> {
    let (store, watch) = path.find(&site)?;
    let run = site.proofs.ask(store, &watch, Asker::Program).map_err(Problem::conflict)?;
    Ok((StatusCode::ACCEPTED, Json(BegunProof { run })))
}
