//! Checking that tables are still the ones that were planned.
//!
//! A table is read by many queries, each of which finds it by name. If another table takes the name meanwhile,
//! the ranges are of two tables; and a column that is added is in none of them.

use std::sync::atomic::Ordering;

use rowproof_model::{Column, Error, Result, Side, Sides, Table};

use super::Reader;
use crate::context::threads::try_both;

/// Describes each reader's table again. `None` for a query, which is in no catalog; for a file, whose scans fail if it
/// changes; and for a table that was confirmed as it was read. The readers share a context.
pub(super) fn describe(readers: &[&Reader<'_>], side: Side) -> Result<Vec<Option<Result<Table>>>> {
    let is_in_doubt = |reader: &&Reader<'_>| {
        let table = &reader.plan.tables[side];
        table.query.is_none() && !table.is_file && !reader.is_confirmed[side].load(Ordering::Relaxed)
    };
    let in_doubt: Vec<bool> = readers.iter().map(is_in_doubt).collect();
    let asked = readers.iter().zip(&in_doubt).filter(|(_, is_asked)| **is_asked);
    let names: Vec<_> = asked.map(|(reader, _)| reader.plan.tables[side].name.clone()).collect();
    let mut described = match readers.first().filter(|_| !names.is_empty()) {
        Some(reader) => reader.context.connect(side)?.describe(&names)?.into_iter(),
        None => Vec::new().into_iter(),
    };
    let mut next = || described.next().unwrap_or_else(|| Err(Error::interrupted()));
    Ok(in_doubt.into_iter().map(|is_asked| is_asked.then(&mut next)).collect())
}

/// How `now` differs from the table that was planned, if it does.
pub(super) fn change(planned: &Table, now: &Table) -> Option<&'static str> {
    let stored = |table: &Table| -> Vec<Column> {
        let plain = |column: &Column| Column {
            digest_forms: Default::default(),
            native: String::new(),
            ..column.clone()
        };
        table.columns.iter().filter(|column| column.expression.is_none()).map(plain).collect()
    };
    let changes = [
        (stored(planned) != stored(now), "the table has changed, in its columns"),
        (planned.row_security != now.row_security, "the table has changed, in its row-level security"),
        (!planned.incarnation.is_subset(&now.incarnation), "the table was replaced, truncated or altered"),
    ];
    changes.into_iter().find_map(|(is_so, change)| is_so.then_some(change))
}

/// Halts each of `readers` whose table has changed on either side, in a few queries however many there are.
pub(crate) fn halt_changed(readers: &[&Reader<'_>]) {
    let Some(first) = readers.first() else { return };
    let described = match first.reconnecting(|| try_both(|side| describe(readers, side))) {
        Ok(described) => described,
        Err(error) => return readers.iter().for_each(|reader| drop(reader.halt(error.clone()))),
    };
    let pairs = described.source.into_iter().zip(described.target);
    for (reader, (source, target)) in readers.iter().zip(pairs) {
        let now = Sides { source, target };
        for side in Side::BOTH {
            let problem = match &now[side] {
                Some(Ok(now)) => change(&reader.plan.tables[side], now).map(Error::new),
                Some(Err(error)) => Some(error.clone()),
                None => None,
            };
            if let Some(problem) = problem {
                let problem = problem.context(format!("{} changed during the run", reader.plan.name(side)));
                reader.halt(problem.with_help("compare it again").on(side));
            }
        }
    }
}
