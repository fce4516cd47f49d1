//! The page of one difference, with all that the store has of its row.

use axum::extract::{self, Path};
use maud::{PreEscaped, html};
use rowproof_formats::audit::to_the_second;
use rowproof_formats::report::html::{rows_table, whole_row};
use rowproof_formats::text::visible;
use rowproof_model::{Difference, Mode, Result};
use rowproof_store::{Cursor, Store, StoredRun, StoredTable};

use super::filter::Filter;
use crate::http::{Answer, Problem, Site, cursor};
use crate::pages::frame::{Refresh, frame};
use crate::pages::parts::{self, breadcrumb, table_path};
use crate::pages::summary::TableSummary;

pub(in crate::pages) async fn page(
    site: extract::State<Site>,
    Path((id, number, place)): Path<(String, String, String)>,
) -> Answer {
    let (store, run, table) = super::find(&site, &id, &number)?;
    let gone = || {
        Problem::missing("difference")
            .with_help("a watch has seen it resolved, or the run's rows are no longer kept")
    };
    let place = cursor::decode(&store, (&run, &table), Some(&place))?.ok_or_else(gone)?;
    let before = Cursor { number: place.number.saturating_sub(1), ..place.clone() };
    let difference = at(&store, (&run, &table), before.clone(), place.number)?.ok_or_else(gone)?;
    let summary = TableSummary::of(&store, &run, &table)?;
    let (path, name) = (table_path(&run, &table.subject), table.subject.name());
    let counting =
        if run.header.redacted { Vec::new() } else { (site.claims)(&summary.explanations)(&difference) };
    let body = html! {
        (breadcrumb(&run, true))
        h1 { "A row of " a href={ (path) "#rows" } { (visible(name)) } }
        @for (at, it) in summary.explanations.iter().enumerate().filter(|(at, _)| counting.contains(at)) {
            p.cause {
                "Cause" @if let Some(column) = it.column_name(&table.subject) { " in " code { (visible(column)) } } ": "
                a href={ (path) (Filter { explanation: Some(at), ..Filter::default() }.address(None)) } { (visible(&it.text)) }
            }
        }
        (PreEscaped(rows_table([whole_row(&difference).as_str()].into_iter())))
        @if run.header.redacted { p.note { "The run was redacted, so it kept no values: a hash or # stands for each." } }
        @if run.start.mode == Mode::Keys { p.note { "The run compared only keys, so it read no other column. A run in mode rows keeps them." } }
        p.faint {
            "These are all the columns that were compared, as they were at " (to_the_second(difference.checked)) " UTC. "
            "A column that was left out is not kept. "
            // Among copies, the first record after that place may be another one.
            @if before.number != 0 || !(difference.key_repeats || difference.is_copy) {
                a href={ "/api/v1" (path) "/differences?limit=1&after=" (cursor::encode(&before.key, before.number)) } { "The exact values, as JSON" }
            }
        }
        (parts::notes(&summary.notes))
    };
    Ok(frame(&format!("A row of {name}"), Refresh::Never, &body))
}

/// The difference with this number among those that have the key of `from`, and come after it.
fn at(
    store: &Store,
    of: (&StoredRun, &StoredTable),
    mut from: Cursor,
    wanted: i64,
) -> Result<Option<Difference>> {
    let (key, mut found) = (from.key.clone(), None);
    store.walk(of, &mut from, &mut |one, number| {
        found = (one.order == key && number == wanted).then(|| one.clone());
        Ok(one.order == key && number < wanted)
    })?;
    Ok(found)
}
