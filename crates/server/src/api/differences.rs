//! The route that gives a table's stored differences, a page at a time.

use axum::Json;
use axum::extract::{Path, Query, State};
use rowproof_model::{Difference, Error, Explanation, Reporter};
use rowproof_store::{Store, StoredRun, StoredTable};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::parameters::{PAGE_SIZE, RunPath, TablePath};
use super::schemas::{self, Kind, Reason, records};
use super::table::Table;
use crate::http::{Answer, Problem, Site, cursor};
use crate::selection::{Claims, Selection, Stop};

/// A page ends early once its rows reach this size.
const MAX_BYTES: usize = 4 << 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only differences of this kind
    #[param(inline)]
    kind: Option<Kind>,
    /// Only changed rows in which this column differs. With `cause`, the column of the explanation
    column: Option<String>,
    /// Only the rows that the table's explanations with this cause counted
    #[param(inline)]
    cause: Option<Reason>,
    /// The key's values, or its first ones, separated by commas; or a key as reports show it
    key: Option<String>,
    /// Only keys that resemble this one: its values may be in any of their columns, in any case or punctuation
    like: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = json!(PAGE_SIZE))]
    limit: Option<u32>,
    /// The `next` of the page before
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Differences {
    #[schema(value_type = Vec<schemas::Difference>)]
    differences: Vec<Box<RawValue>>,
    /// Null on the last page. Under `cause` or `like`, an earlier page may be short or empty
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
    let from = cursor::decode(&store, (&run, &table), filter.after.as_deref())?
        .ok_or_else(|| Problem::invalid("`after` must be the `next` of an earlier page"))?;
    let selection = filter.select(&store, (&run, &table), site.claims)?;
    let (mut remaining, mut bytes, mut next) = (filter.limit.unwrap_or(PAGE_SIZE), 0, None);
    let differences = records(|out| {
        let Some(selection) = selection else { return Ok(()) };
        let stop = selection.read(from, |difference, _| {
            (remaining, bytes) = (remaining.saturating_sub(1), bytes + size(difference));
            out.difference(difference).map(|()| remaining > 0 && bytes < MAX_BYTES)
        })?;
        if let Stop::Asked(at) | Stop::OutOfTime(at) = stop {
            next = Some(cursor::encode(&at.key, at.number));
        }
        out.flush()
    })?;
    // The table is read again, because retention may have deleted its differences meanwhile.
    let is_stored = table_path.find(&store, &run)?.stored == table.reported;
    let complete = is_stored && Table::read(&store, &run, &table)?.is_complete;
    Ok(Json(Differences { differences, next, complete }))
}

fn size(difference: &Difference) -> usize {
    let rows = [&difference.rows.source, &difference.rows.target].into_iter().flatten();
    rows.map(|row| row.as_row().as_bytes().len()).sum()
}

impl Filter {
    /// `None` if no stored difference has the key.
    fn select<'a>(
        &self,
        store: &'a Store,
        (run, table): (&'a StoredRun, &'a StoredTable),
        claims: Claims,
    ) -> Answer<Option<Selection<'a>>> {
        let column = self.column.as_ref().map(|name| {
            let at = table.subject.columns.iter().position(|heading| heading.name == *name);
            at.ok_or_else(|| Problem::invalid("`column` must be one of the table's `columns`"))
        });
        let (kind, column) = (self.kind.as_ref().map(|kind| kind.0), column.transpose()?);
        let mut selection = Selection::new(store, (run, table), kind, column);
        if let Some(Reason(cause)) = self.cause {
            if run.header.redacted {
                let error =
                    Error::new("the run was redacted, and kept no values by which to tell a cause's rows");
                return Err(Problem::conflict(error.with_help("filter by `column` or `kind`")));
            }
            let all =
                if run.header.action.is_none() { store.compared(table)?.explanations } else { Vec::new() };
            let is_asked = |it: &Explanation| {
                it.cause == cause
                    && kind.is_none_or(|kind| kind == it.kind)
                    && (column.is_none() || column == it.column)
            };
            let asked = (0..).zip(&all).filter(|(_, it)| is_asked(it)).map(|(at, _)| at);
            selection.with_causes(claims, &all, asked.collect())?;
        }
        if let Some(typed) = &self.like {
            selection.with_likeness(typed);
        }
        let has_key = self.key.as_ref().map_or(Ok(true), |typed| selection.with_key(typed))?;
        Ok(has_key.then_some(selection))
    }
}
