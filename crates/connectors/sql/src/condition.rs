//! The WHERE clause of a `Read`.

use std::collections::BTreeMap;

use rowproof_model::{Column, Error, KeyRange, Only, Range, Read, Result, RowBuf, Table};

use super::derived::bracketed;
use super::edit::all_of;
use super::{Dialect, column};

const NO_ROW: &str = "1 = 0";
const EVERY_ROW: &str = "1 = 1";

/// Conditions that are safe to join with AND.
pub fn conditions(dialect: &impl Dialect, read: &Read<'_>) -> Result<Vec<String>> {
    let table = read.table;
    let mut all = Vec::new();
    match read.range {
        Range::All | Range::Storage { from: None, to: None } => {}
        Range::Keys(range) => all.extend(key_range(dialect, table, range)?),
        Range::Storage { from, to } => all.push(dialect.pages(table, *from, *to)?),
    }
    all.extend(read.only.map(|only| selection(dialect, table, only)).transpose()?);
    all.extend(read.filter.map(bracketed));
    Ok(all)
}

fn selection(dialect: &impl Dialect, table: &Table, only: Only<'_>) -> Result<String> {
    Ok(match only {
        Only::Keys { columns, keys } => {
            let columns = columns.iter().map(|&position| column(table, position));
            key_list(dialect, &columns.collect::<Result<Vec<_>>>()?, keys)
        }
        Only::Ranges(ranges) => {
            let each = ranges.iter().map(|range| Ok(all_of(&key_range(dialect, table, range)?)));
            any_of(&each.collect::<Result<Vec<_>>>()?)
        }
        Only::Keyed { .. } => EVERY_ROW.to_owned(),
        Only::Blocks { blocks: [], .. } => NO_ROW.to_owned(),
        Only::Blocks { key, count, blocks } => {
            let numbers: Vec<String> = blocks.iter().map(i64::to_string).collect();
            format!("({}) IN ({})", dialect.hash_block(table, key, count)?, numbers.join(", "))
        }
    })
}

fn key_range(dialect: &impl Dialect, table: &Table, range: &KeyRange) -> Result<Vec<String>> {
    let ends = [(&range.from, ">", ">="), (&range.to, "<", "<")];
    let mut conditions = Vec::new();
    for (bound, beyond, last) in ends {
        let Some(bound) = bound else { continue };
        let mut pairs = Vec::new();
        for (&position, value) in range.columns.iter().zip(bound.as_row().values()) {
            let column = column(table, position)?;
            let unusable = || Error::new(format!("cannot split the table at a value of `{}`", column.name));
            pairs.push((
                dialect.bound_operand(column, value),
                dialect.bound(column, value).ok_or_else(unusable)?,
            ));
        }
        conditions.extend(compare_with_bound(dialect, pairs, beyond, last));
    }
    Ok(conditions)
}

/// Compares columns with values as words are in a dictionary: by `beyond` until the last, and that by `last`.
fn compare_with_bound<D: Dialect>(
    _dialect: &D,
    mut pairs: Vec<(String, String)>,
    beyond: &str,
    last: &str,
) -> Option<String> {
    if D::COMPARES_ROWS && pairs.len() > 1 {
        let (names, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        return Some(format!("({}) {last} ({})", names.join(", "), values.join(", ")));
    }
    let (name, value) = pairs.pop()?;
    Some(pairs.iter().rev().fold(format!("{name} {last} {value}"), |rest, (name, value)| {
        format!("({name} {beyond} {value} OR ({name} = {value} AND {rest}))")
    }))
}

/// One IN list for each pattern of NULLs among the keys.
fn key_list(dialect: &impl Dialect, columns: &[&Column], keys: &[RowBuf]) -> String {
    let mut by_nulls: BTreeMap<Vec<bool>, Vec<Vec<String>>> = BTreeMap::new();
    for key in keys.iter().map(RowBuf::as_row) {
        let present = columns.iter().zip(key.values()).filter(|(_, value)| !value.is_null());
        if let Some(literals) = present.map(|(column, value)| dialect.literal(column, value)).collect() {
            by_nulls.entry(key.values().map(|value| value.is_null()).collect()).or_default().push(literals);
        }
    }
    let lists = by_nulls.iter().map(|(nulls, keys)| {
        let names = |null: bool| {
            let chosen = columns.iter().zip(nulls).filter(move |(_, is_null)| **is_null == null);
            chosen.map(|(column, _)| dialect.key_operand(column))
        };
        let mut terms: Vec<String> = names(true).map(|name| format!("{name} IS NULL")).collect();
        match names(false).collect::<Vec<_>>().as_slice() {
            [] => {}
            [name] => terms.push(format!("{name} IN ({})", keys.concat().join(", "))),
            names => terms.push(dialect.any_of_keys(names, keys)),
        }
        all_of(&terms)
    });
    any_of(&lists.collect::<Vec<_>>())
}

/// Nested as a balanced tree, because engines limit an expression's depth.
pub fn any_of(terms: &[String]) -> String {
    match terms {
        [] => NO_ROW.to_owned(),
        [term] => format!("({term})"),
        _ => {
            let (left, right) = terms.split_at(terms.len() / 2);
            format!("({} OR {})", any_of(left), any_of(right))
        }
    }
}
