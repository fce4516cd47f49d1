//! Turning keys into queries: lists of bounded length, or ranges where the keys are dense.

use std::collections::BTreeMap;

use rowproof_model::{KeyRange, Only, Order, RowBuf, Side, Type};

use super::budget::may_be_scanned;
use super::{Fetcher, RowLookup};
use crate::Batching;
use crate::rule::is_searchable;

/// The most spellings of one key that are listed. Columns that would add more are left out of the condition.
const MAX_SPELLINGS: usize = 16;

/// Without an index each query reads the whole table, so lists are this much longer, and name few columns.
const UNINDEXED_LIST_FACTOR: usize = 10;
const MAX_UNINDEXED_COLUMNS: usize = 4;

/// Where the key is a whole wide row, columns beyond these are searched only if an index has them.
const ENOUGH_COLUMNS: usize = 32;

/// A list's values, whatever their number, stay well below any server's limit on a statement.
const MAX_LIST_BYTES: usize = 256 * 1024;
const MAX_VALUE_BYTES: usize = 4096;

/// The limit on one list that replaces many. If a server refuses a statement so long, the list is halved.
const LONG_LIST_BYTES: usize = 4 << 20;

/// Fetching every row costs about as much as this many table scans inside the server.
const MAX_LISTS: usize = 3;

/// Scanning a table beats using its index once one row in this many is wanted.
const ROWS_FOR_EACH_KEY: u64 = 64;

/// How to fetch many keys with one table scan, where each ordinary list might cost a scan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FullScan {
    /// Fetch every row. For a read that discards unwanted rows as they arrive.
    EveryRow,
    /// Send one long list. For a read that locks its rows, or holds them all in memory.
    LongList,
    Never,
}

pub(super) struct Query {
    /// The positions of the keys that it fetches.
    pub members: Vec<usize>,
    selection: Selection,
}

enum Selection {
    Keys { columns: Vec<usize>, keys: Vec<RowBuf> },
    Range([KeyRange; 1]),
}

impl Query {
    /// `None` if no column can be searched, so that every row must be looked at.
    pub(super) fn only(&self) -> Option<Only<'_>> {
        match &self.selection {
            Selection::Keys { columns, .. } if columns.is_empty() => None,
            Selection::Keys { columns, keys } => Some(Only::Keys { columns, keys }),
            Selection::Range(range) => Some(Only::Ranges(range)),
        }
    }
}

pub(super) fn plan(
    fetcher: &Fetcher<'_>,
    lookups: &[&RowLookup],
    batching: Batching,
    full_scan: FullScan,
) -> Vec<Query> {
    let (plan, side) = (fetcher.plan, fetcher.side);
    let is_large_share = || (lookups.len() as u64) * ROWS_FOR_EACH_KEY >= plan.tables[side].rows.unwrap_or(0);
    let is_worth_a_scan = lookups.len() > batching.list_keys
        && may_be_scanned(plan, side)
        && (!is_indexed(fetcher, plan.key_columns(side)) || is_large_share());
    if is_worth_a_scan && full_scan == FullScan::LongList {
        return lists(fetcher, lookups, Batching { list_keys: usize::MAX, ..batching }, LONG_LIST_BYTES);
    }
    let queries = lists(fetcher, lookups, batching, MAX_LIST_BYTES);
    if is_worth_a_scan && full_scan == FullScan::EveryRow && queries.len() > MAX_LISTS {
        let selection = Selection::Keys { columns: Vec::new(), keys: Vec::new() };
        return vec![Query { members: (0..lookups.len()).collect(), selection }];
    }
    queries
}

fn is_indexed(fetcher: &Fetcher<'_>, columns: &[usize]) -> bool {
    let table = &fetcher.plan.tables[fetcher.side];
    let mut indexes = table.indexes.iter().filter(|index| super::budget::is_real(table, index));
    indexes.any(|index| index.columns.first().is_some_and(|first| columns.contains(first)))
}

fn lists(fetcher: &Fetcher<'_>, lookups: &[&RowLookup], batching: Batching, most_bytes: usize) -> Vec<Query> {
    let mut order: Vec<usize> = (0..lookups.len()).collect();
    order.sort_by_key(|&at| &lookups[at].key);
    let mut queries = dense_ranges(fetcher, lookups, &mut order, batching);
    let key = fetcher.plan.key_columns(fetcher.side);
    let is_indexed = |columns: &[usize]| is_indexed(fetcher, columns);
    let most_columns = if is_indexed(key) { key.len() } else { MAX_UNINDEXED_COLUMNS };
    // For each set of columns, the query that is being filled and its size.
    let mut open: BTreeMap<Vec<usize>, (usize, usize)> = BTreeMap::new();
    for at in order {
        let (columns, listed) = spellings(fetcher, lookups[at], most_columns);
        if listed.is_empty() {
            continue;
        }
        let most =
            batching.list_keys.saturating_mul(if is_indexed(&columns) { 1 } else { UNINDEXED_LIST_FACTOR });
        let has_room = |&(query, bytes): &(usize, usize)| {
            columns.is_empty() || (queries[query].members.len() < most && bytes < most_bytes)
        };
        let (query, mut bytes) = open.get(&columns).copied().filter(has_room).unwrap_or((queries.len(), 0));
        if query == queries.len() {
            queries.push(Query {
                members: Vec::new(),
                selection: Selection::Keys { columns: columns.clone(), keys: Vec::new() },
            });
        }
        bytes += listed.iter().map(|key| key.as_row().as_bytes().len()).sum::<usize>();
        queries[query].members.push(at);
        if let Selection::Keys { keys, .. } = &mut queries[query].selection {
            keys.extend(listed);
        }
        open.insert(columns, (query, bytes));
    }
    queries
}

/// The key's columns that can be searched, and every combination of values that they might hold.
fn spellings(fetcher: &Fetcher<'_>, lookup: &RowLookup, most_columns: usize) -> (Vec<usize>, Vec<RowBuf>) {
    let (mut columns, mut keys) = (Vec::new(), vec![RowBuf::new()]);
    // A locking read must not take rows that were not asked for.
    let most_columns = if lookup.needs_scan[fetcher.side] && !fetcher.as_seen { 0 } else { most_columns };
    for (at, &position) in fetcher.plan.key_columns(fetcher.side).iter().enumerate() {
        if columns.len() == most_columns {
            break;
        }
        let indexes = &fetcher.plan.tables[fetcher.side].indexes;
        if columns.len() >= ENOUGH_COLUMNS && !indexes.iter().any(|index| index.columns.contains(&position)) {
            continue;
        }
        let Some(values) = candidates(fetcher, lookup, at) else { continue };
        let count = values.as_row().cells().count();
        if columns.is_empty() || count <= 1 || keys.len() * count <= MAX_SPELLINGS {
            let extend = |key: &RowBuf| {
                let key = key.clone();
                values.as_row().values().map(move |value| key.as_row().values().chain([value]).collect())
            };
            keys = keys.iter().flat_map(extend).collect();
            columns.push(position);
        }
    }
    (columns, keys)
}

/// The values that one key column might hold, or `None` if they cannot be listed.
fn candidates(fetcher: &Fetcher<'_>, lookup: &RowLookup, at: usize) -> Option<RowBuf> {
    let (plan, side) = (fetcher.plan, fetcher.side);
    let column = plan.column(side, at);
    let seen =
        |side: Side| lookup.spellings[side].iter().filter_map(move |key| Some((side, key.as_row().get(at)?)));
    let mut values = match fetcher.as_seen {
        true => RowBuf::new(),
        false => plan.rules[at].probes(side, column, seen(side).chain(seen(side.other())).next()?)?,
    };
    for (_, value) in seen(side) {
        if !is_searchable(column, value) {
            return None;
        }
        if !values.as_row().values().any(|listed| listed == value) {
            values.push(value);
        }
    }
    (values.as_row().as_bytes().len() <= MAX_VALUE_BYTES).then_some(values)
}

/// Removes from `order` each run of keys that differ only a little in their last integer. Returns a query for each run.
fn dense_ranges(
    fetcher: &Fetcher<'_>,
    lookups: &[&RowLookup],
    order: &mut Vec<usize>,
    batching: Batching,
) -> Vec<Query> {
    let (plan, key_len) = (fetcher.plan, fetcher.plan.subject.key_len);
    let integer = |at: usize| {
        let column = plan.column(fetcher.side, at);
        matches!(column.kind, Type::Integer { .. })
            && column.order == Order::Canonical
            && !column.nullable
            && plan.rules[at].is_verbatim()
    };
    // A locking read must not take rows that were not asked for.
    if fetcher.as_seen || order.len() < batching.range_keys || !(0..key_len).all(integer) {
        return Vec::new();
    }
    let split = |at: usize| {
        let key = lookups[at].spellings.source.iter().chain(&lookups[at].spellings.target).next()?.as_row();
        let (prefix, last) = key.split_at(key_len - 1);
        prefix.values().all(|value| value.as_i128().is_some()).then_some((prefix, last.get(0)?.as_i128()?))
    };
    let keys: Vec<_> = order.iter().map(|&at| (at, split(at))).collect();
    let widest_gap = 100 / i128::from(batching.range_fill.max(1));
    let runs = keys.chunk_by(|(_, one), (_, next)| {
        one.zip(*next)
            .is_some_and(|(one, next)| one.0 == next.0 && next.1.saturating_sub(one.1) <= widest_gap)
    });
    let mut queries = Vec::new();
    order.clear();
    for run in runs {
        let members = run.iter().map(|&(at, _)| at);
        match (run[0].1, run[run.len() - 1].1) {
            (Some((prefix, first)), Some((_, last))) if run.len() >= batching.range_keys => {
                let bound = |integer: i128| {
                    let mut bound = prefix.to_buf();
                    bound.push_decimal(integer, 0);
                    Some(bound)
                };
                let range = KeyRange {
                    columns: plan.key_columns(fetcher.side).to_vec(),
                    from: bound(first),
                    to: bound(last.saturating_add(1)),
                };
                queries.push(Query { members: members.collect(), selection: Selection::Range([range]) });
            }
            _ => order.extend(members),
        }
    }
    queries
}
