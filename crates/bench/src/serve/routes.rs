//! The time of each page, with a small store and with a large one.

use std::time::Instant;

use rowproof_model::Grouped;
use rowproof_store::Store;

use super::judged;
use super::server::Server;
use super::site::Site;
use crate::Result;
use crate::measure::median;

const MOST_RATIO: f64 = 3.0;
const REQUESTS_A_ROUND: u32 = 15;

struct Route {
    name: &'static str,
    path: String,
    /// What the answer must hold.
    wanted: String,
    /// And what a filter must have kept out of it.
    unwanted: Option<String>,
}

fn routes(site: &Site) -> Result<Vec<Route>> {
    let store = Store::open(&site.home())?;
    let last = |job| -> Result<String> {
        Ok(store.runs(Some(job), None, 1)?.pop().ok_or("a job has no stored run")?.start.id)
    };
    let (id, old, frequent) = (last("drifted")?, last("old")?, last("frequent")?);
    let (table, count, rare) = (format!("/runs/{id}/tables/0"), site.differences, site.rare_key());
    let (stuck, note) = (format!("{} keys stayed wrong", Grouped(count)), |key| format!("order-{key}-note"));
    let route = |name, path: &str, wanted: &str| Route {
        name,
        path: path.to_owned(),
        wanted: wanted.to_owned(),
        unwanted: None,
    };
    let filtered = |name, (path, filter): (&str, &str), key| Route {
        unwanted: Some(note(1)),
        ..route(name, &format!("{path}?{filter}"), &note(key))
    };
    let (records, key) = (format!("/api/v1{table}/differences"), format!("key={rare}"));
    Ok(vec![
        route("all jobs", "/", &id),
        route("the job that differs, with its trend", "/jobs/drifted", &stuck),
        route("the job with most runs", "/jobs/frequent", &frequent),
        route("the job with the oldest run", "/jobs/old", &old),
        route("all runs, with their trends", "/runs", &stuck),
        route("a run", &format!("/runs/{id}"), &Grouped(count).to_string()),
        route("differences", &table, &note(1)),
        route("differences of a common kind", &format!("{table}?kind=changed"), &note(1)),
        filtered("differences of a rare kind", (&table, "kind=extra"), count),
        filtered("differences in a rare column", (&table, "column=2"), rare),
        filtered("the difference with one key", (&table, &key), rare),
        route("`/api/v1/jobs`", "/api/v1/jobs", "drifted"),
        route("`/api/v1/runs`", "/api/v1/runs", &id),
        route("`/api/v1/runs?limit=5`", "/api/v1/runs?limit=5", &id),
        route("`/api/v1/runs/ID`", &format!("/api/v1/runs/{id}"), &format!("\"differences\":{count}")),
        route("`/api/v1/trends`", "/api/v1/trends", &stuck),
        route("the API's differences", &records, &note(1)),
        filtered("those of a rare kind", (&records, "kind=extra"), count),
        filtered("those in a rare column", (&records, "column=note"), rare),
        filtered("that with one key", (&records, &key), rare),
        route("`/metrics`", "/metrics", &format!("}} {count}\n")),
        route("`/healthz`", "/healthz", "ok"),
    ])
}

/// Prints a table, and returns whether every answer was right.
pub fn compare(small: &Site, large: &Site, rounds: u32) -> Result<bool> {
    let servers = [Server::start(small, "jobs")?, Server::start(large, "jobs")?];
    let title = |site: &Site| {
        format!("ms with {} runs, {} differences", Grouped(site.runs), Grouped(site.differences))
    };
    println!(
        "| page | {} | {} | its first request | ratio | at most {MOST_RATIO} |",
        title(small),
        title(large)
    );
    println!("|---|--:|--:|--:|--:|---|");
    let mut all_right = true;
    for (in_small, in_large) in routes(small)?.iter().zip(&routes(large)?) {
        let turn = |_| Ok((time(&servers[0], in_small)?, time(&servers[1], in_large)?));
        match (0..rounds * REQUESTS_A_ROUND).map(turn).collect::<Result<(Vec<_>, Vec<_>)>>() {
            Ok((small, large)) => {
                let (first, small, large) = (large[0], median(small), median(large));
                let (name, ratio) = (in_small.name, large / small);
                let verdict = judged(ratio <= MOST_RATIO);
                println!("| {name} | {small:.2} | {large:.2} | {first:.2} | {ratio:.2} | {verdict} |");
            }
            Err(problem) => {
                all_right = false;
                println!("| {} | | | | | **wrong**: {problem} |", in_small.name);
            }
        }
    }
    Ok(all_right)
}

/// In milliseconds.
fn time(server: &Server, route: &Route) -> Result<f64> {
    let start = Instant::now();
    let answer = server.get(&route.path)?;
    let elapsed = start.elapsed().as_secs_f64() * 1e3;
    if !answer.contains(&route.wanted) {
        return Err(format!("{} lacks `{}`", route.path, route.wanted).into());
    }
    match route.unwanted.as_ref().filter(|unwanted| answer.contains(*unwanted)) {
        Some(unwanted) => Err(format!("{} has `{unwanted}`", route.path).into()),
        None => Ok(elapsed),
    }
}
