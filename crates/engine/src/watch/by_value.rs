//! Finding the keys of rows that a log names by other values, as for a cascaded delete.
//!
//! A row that has left one side is still on the other, with the same values if it agreed. If it did not agree it has a
//! record, and the judge reads those again too. So the values are looked up on both sides.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Only, Order, Output, Read, Result, Row, RowBuf, Side, Type, Value};

use crate::lookup::RowLookup;
use crate::plan::TablePlan;
use crate::queue::Queue;
use crate::scan::Reader;

/// The positions in `Subject::columns` of `side`'s `columns`, if a search for `values` is sure to find every such row
/// on both sides.
pub(super) fn searchable_columns(
    plan: &TablePlan,
    side: Side,
    columns: &[usize],
    values: Row<'_>,
) -> Option<Vec<usize>> {
    let compared = |column: &usize| plan.columns[side].iter().position(|compared| compared == column);
    let positions: Vec<usize> = columns.iter().map(compared).collect::<Option<_>>()?;
    let is_exact = |&at: &usize| {
        let (own, other) = (plan.column(side, at), plan.column(side.other(), at));
        // A cascade follows its own side's collation, which may call more values equal than the other side's does.
        let collates_alike = !matches!(own.kind, Type::Text { .. } | Type::Other)
            || own.order == Order::Canonical
            || (&own.declared, &own.native) == (&other.declared, &other.native);
        plan.rules[at].is_as_stored() && !plan.rules[at].has_tolerance() && collates_alike
    };
    let is_listed =
        || Side::BOTH.into_iter().all(|on| as_held(plan, on, &positions, (side, values)).is_some());
    (!positions.is_empty() && positions.iter().all(is_exact) && is_listed()).then_some(positions)
}

/// The values as side `on` would hold them, or `None` if there is not exactly one way.
fn as_held(
    plan: &TablePlan,
    on: Side,
    positions: &[usize],
    (side, values): (Side, Row<'_>),
) -> Option<RowBuf> {
    let mut held = RowBuf::new();
    for (&at, value) in positions.iter().zip(values.values()) {
        let probes = plan.rules[at].probes(on, plan.column(on, at), (side, value))?;
        let [probe]: [Value<'_>; 1] = Vec::from_iter(probes.as_row().values()).try_into().ok()?;
        held.push(probe);
    }
    Some(held)
}

/// The keys of the rows that hold any of `named`, which `side`'s log gave. A key may come more than once.
pub(super) fn keys_of(
    reader: &Reader<'_>,
    side: Side,
    named: &[&(Vec<usize>, RowBuf)],
) -> Result<Queue<RowLookup>> {
    let (plan, mut keys) = (reader.plan, Queue::new(&reader.strategy.temp_dir));
    // A file's table rests on the sweep, which finds these rows too.
    for on in Side::BOTH.into_iter().filter(|&on| !plan.tables[on].is_file) {
        let mut lists = BTreeMap::<&[usize], BTreeSet<RowBuf>>::new();
        for (positions, values) in named {
            lists.entry(positions).or_default().extend(as_held(plan, on, positions, (side, values.as_row())));
        }
        for (positions, values) in lists {
            let columns = Vec::from_iter(positions.iter().map(|&at| plan.columns[on][at]));
            for some in Vec::from_iter(values).chunks(reader.strategy.batching.list_keys.max(1)) {
                let only = Some(Only::Keys { columns: &columns, keys: some });
                let read = Read { only, ..plan.read(on, Output::unordered(plan.key_columns(on))) };
                let mut pushed = Ok(());
                reader.each_row(on, &read, &mut |key| {
                    if pushed.is_ok() {
                        pushed = keys.push(&RowLookup::of_key(plan, on, key));
                    }
                })?;
                pushed?;
            }
        }
    }
    Ok(keys)
}
