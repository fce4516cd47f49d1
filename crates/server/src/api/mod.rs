//! The routes for programs: `/api/v1`, `/metrics` and `/healthz`.
//!
//! A handler's `#[utoipa::path]` gives its route, its entry in the OpenAPI document and the checks of its query.
//! Handlers may block, since each runs in a `Pool`.

mod differences;
mod downloads;
mod jobs;
mod metrics;
mod openapi;
mod parameters;
mod runs;
mod schemas;
mod table;
mod watches;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::any;
use axum::{Extension, Router};
use serde_json::json;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::http::pool::Pool;
use crate::http::{Problem, Site};

pub fn router() -> Router<Site> {
    let quick = OpenApiRouter::default()
        .routes(routes!(metrics::all))
        .routes(routes!(openapi::get))
        .routes(routes!(jobs::list))
        .routes(routes!(jobs::one))
        .routes(routes!(jobs::run))
        .routes(routes!(jobs::cancel))
        .routes(routes!(jobs::suspend))
        .routes(routes!(jobs::unsuspend))
        .routes(routes!(jobs::log))
        .routes(routes!(watches::list))
        .routes(routes!(runs::list))
        .routes(routes!(runs::one))
        .routes(routes!(runs::trends))
        .routes(routes!(differences::page));
    let reports = OpenApiRouter::default().routes(routes!(downloads::report));
    let from_databases = OpenApiRouter::default()
        .routes(routes!(downloads::diff_file))
        .routes(routes!(downloads::repair_script));
    let (router, document) = in_pool(reports, Pool::for_downloads(4))
        .merge(in_pool(from_databases, Pool::for_downloads(2)))
        .merge(in_pool(OpenApiRouter::default().routes(routes!(watches::prove)), Pool::new(2)))
        .merge(in_pool(quick, Pool::new(8)))
        .merge(in_pool(OpenApiRouter::default().routes(routes!(health)), Pool::new(1)))
        .split_for_parts();
    let help = "/api/v1/openapi.json lists the routes";
    let wrong_method = Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method");
    router
        .layer(Extension(Arc::new(openapi::complete(document))))
        .method_not_allowed_fallback(wrong_method.with_help(help))
        .route("/api/{*unknown}", any(Problem::missing("route").with_help(help)))
}

fn in_pool(routes: OpenApiRouter<Site>, pool: Pool) -> OpenApiRouter<Site> {
    let paths = Arc::new(json!(routes.get_openapi().paths));
    routes
        .route_layer(from_fn_with_state(pool, Pool::middleware))
        .route_layer(from_fn_with_state(paths, parameters::check_query))
}

/// Whether the server answers and can open its run store
#[utoipa::path(get, path = "/healthz", operation_id = "getHealth", security(()), responses(
    (status = 200, description = "ok", body = String), (status = 503, description = "unavailable", body = String)))]
async fn health(State(site): State<Site>) -> impl IntoResponse {
    // This route needs no token, so it gives no reason.
    let (status, word) = match site.store() {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable\n"),
    };
    (status, word)
}
