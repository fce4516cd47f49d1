//! The web pages for people. Handlers may block, since they run in a `Pool`.

mod differences;
mod downloads;
mod frame;
mod jobs;
mod outcome;
mod parts;
mod run;
mod runs;
mod search;
mod tables;
mod trends;
mod watch;

use axum::Router;
use axum::extract::Request;
use axum::http::header;
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use maud::html;
use rowproof_formats::report::html::STYLE;

use self::frame::{Refresh, frame};
use crate::http::pool::Pool;
use crate::http::{Problem, Site};

pub fn router() -> Router<Site> {
    Router::new()
        .route("/", get(jobs::all))
        .route("/jobs/{job}", get(jobs::one))
        .route("/jobs/{job}/{command}", post(jobs::command))
        .route("/runs", get(runs::all))
        .route("/trends", get(trends::page))
        .route("/runs/{run}", get(run::page))
        .route("/runs/{run}/tables/{table}", get(differences::page))
        .route_layer(from_fn_with_state(Pool::new(8), Pool::middleware))
        .route("/style.css", file("text/css", &[STYLE, include_str!("style.css")]))
        .route("/live.js", file("text/javascript", &[include_str!("live.js")]))
        .route("/icon.svg", file("image/svg+xml", &[include_str!("icon.svg")]))
        .method_not_allowed_fallback(Problem::missing("page"))
        .fallback(Problem::missing("page"))
        .layer(map_response(show_problem))
}

fn file(media_type: &str, parts: &[&str]) -> MethodRouter<Site> {
    get(([(header::CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], parts.concat()))
}

/// Replaces the JSON of a `Problem` with a page. Any other response stays as it is.
async fn show_problem(response: Response) -> Response {
    let Some(Problem { status, error }) = response.extensions().get() else { return response };
    let title = status.canonical_reason().unwrap_or("Error");
    let body = html! { h1 { (title) } (parts::error(error)) p { a href="/" { "Back to the jobs" } } };
    (*status, frame(title, Refresh::Never, &body)).into_response()
}

pub async fn show_problems_to_browsers(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT);
    let is_browser = accepted.is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html"));
    let response = next.run(request).await;
    if is_browser { show_problem(response).await } else { response }
}
