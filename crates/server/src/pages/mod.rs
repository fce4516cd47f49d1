//! The web pages for people. Handlers may block, since they run in a `Pool`.

mod downloads;
mod frame;
mod jobs;
mod listing;
mod outcome;
mod parts;
mod problem;
mod proof;
mod run;
mod runs;
mod summary;
mod table;
mod tables;
mod trends;
mod watch;
mod watch_charts;
mod watch_tables;

use axum::Router;
use axum::http::header;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{MethodRouter, get, post};
use rowproof_formats::report::html::STYLE;

use self::problem::show_problem;
pub use self::problem::show_problems_to_browsers;
use crate::http::pool::Pool;
use crate::http::{Problem, Site};

pub fn router() -> Router<Site> {
    Router::new()
        .route("/", get(jobs::all))
        .route("/jobs/{job}", get(jobs::one))
        .route("/jobs/{job}/confirm", get(jobs::confirm))
        .route("/jobs/{job}/{command}", post(jobs::command))
        .route("/runs", get(runs::all))
        .route("/trends", get(trends::page))
        .route("/runs/{run}", get(run::page))
        .route("/runs/{run}/tables/{table}", get(table::page))
        .route("/runs/{run}/tables/{table}/rows/{place}", get(table::row::page))
        .route("/runs/{run}/proof", get(proof::page))
        .route_layer(from_fn_with_state(Pool::new(8), Pool::middleware))
        .route("/runs/{run}/prove", in_pool(post(proof::ask), Pool::new(2)))
        .route("/runs/{run}/repair-script", in_pool(post(downloads::repair_script), Pool::for_downloads(2)))
        .route(
            "/style.css",
            file(
                "text/css",
                &[
                    STYLE,
                    include_str!("style.css"),
                    include_str!("jobs/style.css"),
                    include_str!("charts.css"),
                    include_str!("tables.css"),
                ],
            ),
        )
        .route("/live.js", file("text/javascript", &[include_str!("live.js")]))
        .route("/icon.svg", file("image/svg+xml", &[include_str!("icon.svg")]))
        .method_not_allowed_fallback(Problem::missing("page"))
        .fallback(Problem::missing("page"))
        .layer(map_response(show_problem))
}

/// For a route that may wait for another process, and must not hold up the other pages.
fn in_pool(route: MethodRouter<Site>, pool: Pool) -> MethodRouter<Site> {
    route.route_layer(from_fn_with_state(pool, Pool::middleware))
}

fn file(media_type: &str, parts: &[&str]) -> MethodRouter<Site> {
    get(([(header::CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], parts.concat()))
}
