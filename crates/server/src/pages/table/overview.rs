//! What a table's page opens with: its causes, and a count for each kind and column. Each is a link to its rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use maud::{Markup, PreEscaped, html};
use rowproof_formats::count::{self, Count};
use rowproof_formats::report::html::explanations_table;
use rowproof_formats::text::visible;
use rowproof_model::{ByKind, Kind, Result};
use rowproof_store::{Cursor, Store};

use super::filter::Filter;
use crate::pages::parts::table_path;
use crate::pages::summary::TableSummary;

const MAX_COUNTING_TIME: Duration = Duration::from_millis(300);

#[derive(Default)]
struct Tally {
    kinds: ByKind<u64>,
    /// The changed rows, by each column's position.
    columns: BTreeMap<usize, u64>,
    is_whole: bool,
}

impl Tally {
    /// Explanations count every row, stored or not. A repair, a watch and an unfinished table have none.
    fn of(store: &Store, summary: &TableSummary<'_>) -> Result<Tally> {
        let mut tally = Tally { is_whole: summary.is_whole, ..Tally::default() };
        for it in summary.explanations.iter().filter(|it| it.kind == Kind::Changed) {
            it.column.into_iter().for_each(|at| *tally.columns.entry(at).or_default() += it.rows);
        }
        let is_explained = summary.count(Kind::Changed.word()).least() == 0 || !tally.columns.is_empty();
        if is_explained && !summary.explanations.is_empty() {
            return Ok(tally);
        }
        let deadline = Instant::now() + MAX_COUNTING_TIME;
        store.walk((summary.run, summary.table), &mut Cursor::default(), &mut |one, _| {
            tally.kinds[one.kind] += 1;
            one.columns.iter().for_each(|&at| *tally.columns.entry(at).or_default() += 1);
            Ok(Instant::now() < deadline)
        })?;
        tally.is_whole &= tally.kinds.total() >= summary.table.reported;
        Ok(tally)
    }

    fn of_kind(&self, summary: &TableSummary<'_>, kind: Kind) -> Count {
        match summary.count(kind.word()) {
            own @ (Count::Exact(_) | Count::AtLeast(_)) => own,
            _ => Count::of(self.kinds[kind], self.is_whole),
        }
    }
}

pub(super) fn section(store: &Store, summary: &TableSummary<'_>, current: &Filter) -> Result<Markup> {
    let kinds = count::kinds(summary.run.start.mode);
    if summary.table.reported == 0 || kinds.is_empty() {
        return Ok(Markup::default());
    }
    let tally = Tally::of(store, summary)?;
    let mut columns = Vec::from_iter(&tally.columns);
    columns.sort_by_key(|(_, rows)| Reverse(**rows));
    let link = |filter: Filter, name: Markup, count: Count| {
        html! { a href=(filter.address(None)) aria-current=[(filter == *current).then_some("true")] { (name) " " b { (count) } } }
    };
    Ok(html! {
        dl.tally {
            dt { "Rows" }
            dd id="kinds" {
                @for &kind in kinds {
                    @let (name, count) = (html! { span class=(kind) { (kind) } }, tally.of_kind(summary, kind));
                    @if count == Count::Exact(0) && summary.count("unsettled").least() == 0 { span.faint { (kind) " 0" } }
                    @else { (link(Filter { kind: Some(kind), ..Filter::default() }, name, count)) }
                }
            }
            @if !columns.is_empty() {
                dt { "Changed in" }
                dd id="columns" {
                    @for (&at, &rows) in columns {
                        @let name = summary.table.subject.columns.get(at).map_or("", |heading| &heading.name);
                        @let filter = Filter { column: Some(at), ..Filter::default() };
                        (link(filter, html! { code { (visible(name)) } }, Count::of(rows, tally.is_whole)))
                    }
                }
            }
        }
        @if !summary.explanations.is_empty() { section id="causes" { h2 { "Causes" } (causes(summary, current.explanation)) } }
    })
}

/// `current` is the position of the one whose rows the page lists.
pub(in crate::pages) fn causes(summary: &TableSummary<'_>, current: Option<usize>) -> Markup {
    let (subject, path) = (&summary.table.subject, table_path(summary.run, &summary.table.subject));
    let link = |at: usize, words: String| {
        if summary.run.header.redacted || summary.table.stored == 0 {
            return words;
        }
        let address = Filter { explanation: Some(at), ..Filter::default() }.address(None);
        let is_current = (current == Some(at)).then_some("true");
        html! { a href={ (path) (address) } aria-current=[is_current] { (PreEscaped(words)) } }.into_string()
    };
    html! {
        (PreEscaped(explanations_table(subject, &summary.explanations, true, &link)))
        @if !summary.is_whole { p.faint { "The table was not read to its end, so each cause has at least these rows." } }
    }
}
