//! The OpenAPI document: what utoipa collects from the handlers, and what holds for all of them.

use std::sync::Arc;

use axum::{Extension, Json};
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::http::ProblemBody;

#[derive(OpenApi)]
#[openapi(
    info(title = "rowproof", description = "Fields may be added, and are never removed. A count of differences is 0 \
        only where that is proven: otherwise it is null, or a lower bound."),
    security(("bearer" = []), ("basic" = [])),
    components(schemas(ProblemBody)),
)]
struct Header;

pub fn complete(routes: utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(Header::openapi().merge_from(routes));
    document["components"]["securitySchemes"] = json!({
        "bearer": { "type": "http", "scheme": "bearer", "description": "The server's token" },
        "basic": { "type": "http", "scheme": "basic", "description": "The token as any user's password" },
    });
    for operation in members(&mut document["paths"]).flat_map(members) {
        operation["responses"]["default"] = json!({
            "description": "400: a bad parameter. 401: no token. 403: another host or origin. 404: no such job, \
                run or table. 409: the job or run does not allow it. 413: a large body. 429: too many downloads. \
                500: the server failed.",
            "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Problem" } } },
        });
    }
    // utoipa takes an `Option` for a field that may be left out. Ours are null instead, except for these.
    let optional = [
        ("Difference", "evidence"),
        ("Explanation", "option"),
        ("StructureDifference", "reason"),
        ("StructureDifference", "statement"),
    ];
    for (name, schema) in document["components"]["schemas"].as_object_mut().into_iter().flatten() {
        if let Some(fields) = schema["properties"].as_object() {
            let is_required = |field: &&String| !optional.contains(&(name.as_str(), field.as_str()));
            schema["required"] = fields.keys().filter(is_required).cloned().collect();
        }
    }
    document
}

fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(|object| object.values_mut())
}

/// This document
#[utoipa::path(get, path = "/api/v1/openapi.json", operation_id = "getOpenApi",
    responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
pub async fn get(Extension(document): Extension<Arc<Value>>) -> Json<Value> {
    Json(Value::clone(&document))
}
