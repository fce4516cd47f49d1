//! One page of a table's differences, and the ways to its neighbours.

use std::collections::BTreeMap;

use rowproof_formats::report::html::linked_row;
use rowproof_store::{Cursor, Store};

use super::invalid;
use crate::http::{Answer, cursor};
use crate::pages::parts::table_path;
use crate::pages::summary::TableSummary;
use crate::selection::{Selection, Stop};

const PAGE: usize = 50;

pub(super) struct Page {
    /// As HTML.
    pub rows: Vec<String>,
    /// How many matches precede them.
    pub passed: u64,
    /// Parts of the query of each neighbour, if there may be one.
    pub previous: Option<String>,
    pub next: Option<String>,
    /// Whether the search ran out of time before the page was full.
    pub is_unfinished: bool,
    pub is_reversed: bool,
}

impl Page {
    /// The query's `passed` counts the matches on the near side of its `after` or `before`. `most` bounds all matches.
    pub fn read(
        store: &Store,
        summary: &TableSummary<'_>,
        selection: &Selection<'_>,
        query: &BTreeMap<String, String>,
        most: Option<u64>,
    ) -> Answer<Page> {
        let (place, is_reversed) = (query.get("before").or(query.get("after")), query.contains_key("before"));
        let from = cursor::decode(store, (summary.run, summary.table), place.map(String::as_str))?
            .ok_or_else(invalid)?;
        let passed = query.get("passed").map_or(Ok(0), |text| text.parse::<u32>().map(u64::from));
        let mut passed = passed.map_err(|_| invalid())?;
        let left = most.map(|most| if is_reversed { passed } else { most.saturating_sub(passed) });
        let path = table_path(summary.run, &summary.table.subject);
        let (mut rows, mut places, mut has_more) = (Vec::new(), Vec::new(), false);
        let stop = selection.read(Cursor { is_reversed, ..from }, |one, number| {
            has_more = rows.len() == PAGE;
            if !has_more {
                let place = cursor::encode(&one.order, number);
                rows.push(linked_row(one, &format!("{path}/rows/{place}")));
                places.push(place);
            }
            Ok(!has_more && left != Some(rows.len() as u64))
        })?;
        let reached = match stop {
            Stop::OutOfTime(at) => Some(cursor::encode(&at.key, at.number)),
            Stop::End | Stop::Asked(_) => None,
        };
        // Where this page ends, away from `from` and toward it.
        let far = reached.as_ref().or(places.last().filter(|_| has_more));
        let near = places.first().or(reached.as_ref()).filter(|_| place.is_some());
        let (first, last) = if is_reversed { (far, near) } else { (near, far) };
        if is_reversed {
            rows.reverse();
            passed = if first.is_some() { passed.saturating_sub(rows.len() as u64) } else { 0 };
        }
        Ok(Page {
            previous: first.filter(|_| passed > 0).map(|place| format!("before={place}&passed={passed}")),
            next: last.map(|place| format!("after={place}&passed={}", passed + rows.len() as u64)),
            is_unfinished: reached.is_some() && rows.len() < PAGE,
            is_reversed,
            rows,
            passed,
        })
    }
}
