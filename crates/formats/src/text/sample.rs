//! The first few of a table's differences, in key order.

use std::collections::BTreeMap;

use rowproof_model::{Difference, Kind, Persistence, RowBuf, Sides, Value};

use super::grid::{self, Cell};
use super::{DOUBTFUL, FAINT, value, visible};

/// The most columns that are shown of one changed row.
const MAX_COLUMNS: usize = 8;

#[derive(Default)]
pub(crate) struct Sample<T = Vec<Vec<Cell>>> {
    /// What is shown of each difference, by its key and then its arrival.
    kept: BTreeMap<(Vec<u8>, u64), T>,
    pub seen: u64,
}

impl<T> Sample<T> {
    pub(crate) fn offer_as(&mut self, difference: &Difference, most: usize, show: fn(&Difference) -> T) {
        self.seen += 1;
        let precedes_last =
            || self.kept.last_key_value().is_some_and(|((last, _), _)| difference.order < *last);
        if self.kept.len() < most || precedes_last() {
            self.kept.insert((difference.order.clone(), self.seen), show(difference));
        }
        if self.kept.len() > most {
            self.kept.pop_last();
        }
    }

    pub(crate) fn unshown(&self) -> u64 {
        self.seen - self.kept.len() as u64
    }

    pub(crate) fn kept(&self) -> impl Iterator<Item = &T> {
        self.kept.values()
    }
}

impl Sample {
    pub(crate) fn offer(&mut self, difference: &Difference, most: usize) {
        self.offer_as(difference, most, lines);
    }

    pub(crate) fn render(&self) -> String {
        grid::render(&self.kept.values().flatten().cloned().collect::<Vec<_>>(), "  ", "  ")
    }
}

/// `region='EU' id=7`.
pub(super) fn key(difference: &Difference) -> String {
    let side = if difference.kind == Kind::Extra {
        rowproof_model::Side::Target
    } else {
        rowproof_model::Side::Source
    };
    let key = difference.key().map(|(heading, value)| {
        format!("{}={}", visible(&heading.name), value::one(value, heading.scales[side]))
    });
    key.collect::<Vec<_>>().join(" ")
}

pub(super) fn lines(difference: &Difference) -> Vec<Vec<Cell>> {
    let kind = match difference.persistence {
        Persistence::Unsettled => Cell::left(format!("{}, unsettled", difference.kind)).style(FAINT),
        _ => Cell::left(difference.kind.word()).style(DOUBTFUL),
    };
    let mut lead = vec![kind, Cell::left(key(difference))];
    let mut lines = Vec::new();
    for &at in difference.columns.iter().take(MAX_COLUMNS) {
        let Some(heading) = difference.subject.columns.get(at) else { continue };
        let values = difference
            .rows
            .as_ref()
            .map(|row| row.as_ref().map(RowBuf::as_row).and_then(|row| row.get(at)).unwrap_or(Value::Null));
        let Sides { source, target } = value::contrast(values, heading.scales);
        let mut line = std::mem::replace(&mut lead, vec![Cell::default(); 2]);
        line.extend(
            [visible(&heading.name), format!("source {source}"), format!("target {target}")].map(Cell::left),
        );
        lines.push(line);
    }
    match difference.columns.len() {
        0 => lines.push(lead),
        count if count > MAX_COLUMNS => {
            lead.push(Cell::left(format!("and {} more", count - MAX_COLUMNS)).style(FAINT));
            lines.push(lead);
        }
        _ => {}
    }
    lines
}
