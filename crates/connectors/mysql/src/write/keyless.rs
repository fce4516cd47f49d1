//! Many edits of a table without a key, in one pass over it. A statement for each row would make a pass for each.
//!
//! A statement can name the rows that hold some values, but not some of their copies, nor give each new values of
//! its own. So all the copies are deleted, and those that are to stay, or to change, are inserted again.

use std::collections::BTreeMap;

use rowproof_model::{Edit, Edited, Fields, Result, RowBuf};
use rowproof_sql::edit::{WriteDialect, all_of, by_size, constants, is_worth_a_pass};

use super::apply::Listing;
use super::dialect::MySqlWriteDialect;
use crate::charset::as_bytes;
use crate::dialect::{qualified, quote};
use crate::types::Native;

/// With fewer edits than this, each has its own statement. So a batch that is refused ends up that way.
const FEWEST_EDITS: usize = 16;

/// The columns that are NULL, and the operands that stand for the others.
type Pattern = (Vec<String>, Vec<String>);

pub(super) struct Pass<'a> {
    pub statements: Vec<String>,
    /// How many rows they must touch in all.
    pub rows: usize,
    /// The edits that they do not make.
    pub others: Vec<&'a Edit>,
}

/// No statement is much over `budget` bytes, unless it is for one row.
pub(super) fn pass<'a>(
    dialect: &MySqlWriteDialect,
    edited: Edited<'_>,
    edits: &'a [Edit],
    budget: usize,
) -> Result<Pass<'a>> {
    let (table, mut pass) = (edited.table, Pass { statements: Vec::new(), rows: 0, others: Vec::new() });
    let is_suited =
        edited.key.is_none() && edits.len() >= FEWEST_EDITS && is_worth_a_pass(table, edits.len());
    let mut by_row: BTreeMap<&RowBuf, (&Fields, Vec<&Edit>)> = BTreeMap::new();
    for edit in edits {
        match edit.before.as_ref().filter(|_| is_suited) {
            Some(before) => by_row.entry(&before.values).or_insert((before, Vec::new())).1.push(edit),
            None => pass.others.push(edit),
        }
    }
    let (mut deleted, mut inserted) = (Vec::new(), BTreeMap::<&[usize], Vec<String>>::new());
    for (before, edits) in by_row.into_values() {
        let copies = edits.iter().map(|edit| edit.copies as usize).max().unwrap_or(0);
        match matching(dialect, edited, before).zip(survivors(dialect, edited, before, &edits, copies)) {
            Some((row, survivors)) => {
                pass.rows += copies + survivors.len();
                deleted.push(row);
                inserted.entry(&before.columns).or_default().extend(survivors);
            }
            None => pass.others.extend(edits),
        }
    }
    for rows in by_size(&deleted, budget, |(_, constants)| constants.len() + 1) {
        pass.statements.push(format!("DELETE FROM {} WHERE {}", qualified(&table.name), any_of(rows)));
    }
    for (columns, rows) in inserted {
        pass.statements.extend(Listing::insert(dialect, table, columns)?.statements(&rows, budget));
    }
    Ok(pass)
}

/// What recognises the row byte for byte within an IN list, if all its values can be.
fn matching(dialect: &MySqlWriteDialect, edited: Edited<'_>, row: &Fields) -> Option<(Pattern, String)> {
    let (mut nulls, mut operands, mut constants) = (Vec::new(), Vec::new(), Vec::new());
    for (position, value) in row.iter() {
        let column = edited.table.columns.get(position)?;
        let name = quote(&column.name);
        if value.is_null() {
            nulls.push(format!("{name} IS NULL"));
            continue;
        }
        let holds = dialect.holds(column, value).ok()?;
        let (operand, constant) = [as_bytes(&name), name].into_iter().find_map(|operand| {
            let constant = holds.strip_prefix(&operand)?.strip_prefix(" = ")?;
            Some((operand, constant.to_owned()))
        })?;
        operands.push(operand);
        constants.push(constant);
    }
    Some(((nulls, operands), format!("({})", constants.join(","))))
}

/// What is inserted in place of the `copies` rows that hold `before`. `None` if a row that is deleted and inserted
/// might differ from one that is left alone, or if something would notice.
fn survivors(
    dialect: &MySqlWriteDialect,
    Edited { table, constraints, .. }: Edited<'_>,
    before: &Fields,
    edits: &[&Edit],
    copies: usize,
) -> Option<Vec<String>> {
    let untouched = std::iter::repeat_n(before.clone(), copies.checked_sub(edits.len())?);
    let updated = edits.iter().filter_map(|edit| edit.after.as_ref()).map(|after| -> Fields {
        before.iter().map(|(at, value)| (at, after.get(at).unwrap_or(value))).collect()
    });
    // The text of MySQL's JSON does not show the types within it.
    let is_harmless = constraints.triggers.is_empty()
        && constraints.referrers.is_empty()
        && before.columns.len() == table.columns.iter().filter(|column| !column.generated).count()
        && table.columns.iter().all(|column| Native::of(column).data_type != "json");
    let listed = |row: Fields| {
        let constants = constants(dialect, table, &row).ok().filter(|_| is_harmless)?;
        Some(format!("({})", constants.join(",")))
    };
    untouched.chain(updated).map(listed).collect()
}

/// The server sorts each list once, and searches it by halves.
fn any_of(rows: &[(Pattern, String)]) -> String {
    let mut lists: BTreeMap<&Pattern, Vec<&str>> = BTreeMap::new();
    rows.iter().for_each(|(pattern, constants)| lists.entry(pattern).or_default().push(constants));
    let each = lists.into_iter().map(|((nulls, operands), list)| {
        let mut terms = nulls.clone();
        terms.extend(
            (!operands.is_empty()).then(|| format!("({}) IN ({})", operands.join(","), list.join(","))),
        );
        format!("({})", all_of(&terms))
    });
    each.collect::<Vec<_>>().join(" OR ")
}
