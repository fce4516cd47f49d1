//! The route that gives a table's stored differences, a page at a time.

use axum::Json;
use axum::extract::{Path, Query, State};
use rowproof_model::{Difference, Reporter, Subject};
use rowproof_store::Cursor;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::parameters::{PAGE_SIZE, RunPath, TablePath};
use super::schemas::{self, Kind, records};
use super::table::Table;
use crate::http::{Answer, Problem, Site, cursor};

/// A page ends early once its rows reach this size.
const MAX_BYTES: usize = 4 << 20;
/// How many differences are read between two checks of that limit.
const STEP: u32 = 25;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only differences of this kind
    #[param(inline)]
    kind: Option<Kind>,
    /// Only changed rows in which this column differs
    column: Option<String>,
    /// The key's values, or its first ones, separated by commas
    key: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = json!(PAGE_SIZE))]
    limit: Option<u32>,
    /// The `next` of the page before
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Differences {
    #[schema(value_type = Vec<schemas::Difference>)]
    differences: Vec<Box<RawValue>>,
    /// Null on the last page
    next: Option<String>,
    /// Whether the store holds every difference that the run's mode can show
    complete: bool,
}

/// A table's stored differences, in key order
#[utoipa::path(get, path = "/api/v1/runs/{run}/tables/{table}/differences", operation_id = "listDifferences",
    params(RunPath, TablePath, Filter), responses((status = 200, body = Differences)))]
pub async fn page(
    State(site): State<Site>,
    (run_path, table_path): (Path<RunPath>, Path<TablePath>),
    Query(filter): Query<Filter>,
) -> Answer<Json<Differences>> {
    let (store, run) = run_path.find(&site)?;
    let table = table_path.find(&store, &run)?;
    let (mut remaining, mut bytes, mut has_more) = (filter.limit.unwrap_or(PAGE_SIZE), 0, true);
    let mut cursor = filter.into_cursor(&table.subject)?;
    let differences = records(|out| {
        while has_more && remaining > 0 && bytes < MAX_BYTES {
            let wanted = remaining.min(STEP);
            let count = store.page((&run, &table), &mut cursor, wanted, &mut |difference| {
                bytes += size(difference);
                out.difference(difference)
            })?;
            (remaining, has_more) = (remaining - count, count == wanted);
        }
        out.flush()
    })?;
    // The table is read again, because retention may have deleted its differences meanwhile.
    let is_stored = table_path.find(&store, &run)?.stored == table.reported;
    let complete = is_stored && Table::read(&store, &run, &table)?.is_complete;
    Ok(Json(Differences { differences, next: has_more.then(|| cursor::encode(&cursor)), complete }))
}

fn size(difference: &Difference) -> usize {
    let rows = [&difference.rows.source, &difference.rows.target].into_iter().flatten();
    rows.map(|row| row.as_row().as_bytes().len()).sum()
}

impl Filter {
    fn into_cursor(self, subject: &Subject) -> Answer<Cursor> {
        let column = self.column.map(|name| {
            let at = subject.columns.iter().position(|heading| heading.name == name);
            at.ok_or_else(|| Problem::invalid("`column` must be one of the table's `columns`"))
        });
        let start = cursor::decode(self.after.as_deref())
            .ok_or_else(|| Problem::invalid("`after` must be the `next` of an earlier page"))?;
        Ok(Cursor {
            kind: self.kind.map(|kind| kind.0),
            column: column.transpose()?,
            key_prefix: self.key,
            ..start
        })
    }
}
