//! An `Edit` as one guarded statement.

use std::collections::BTreeMap;

use rowproof_model::{Column, Edit, Edited, Error, Fields, Reference, Result, Table, Value};

use super::{Dialect, column};

const CHILD: &str = "rowproof_child";

/// How one engine spells what it writes. Conditions name columns without their table.
pub trait WriteDialect: Dialect {
    /// A constant that stores exactly `value`, which may be NULL. It is an error if `column` cannot hold it.
    fn stored(&self, column: &Column, value: Value<'_>) -> Result<String>;

    /// The condition that `column` holds `value`, which is not NULL, byte for byte. It is safe to join with AND.
    fn holds(&self, column: &Column, value: Value<'_>) -> Result<String>;

    /// A condition, which an index can answer, that is true of at least the rows that hold `value`.
    fn finds(&self, column: &Column, value: Value<'_>) -> Option<String> {
        Some(format!("{} = {}", self.key_operand(column), self.literal(column, value)?))
    }

    /// An INSERT, as far as its VALUES or SELECT. `names` are quoted and joined.
    fn insert_into(&self, table: &Table, names: &str) -> String {
        format!("INSERT INTO {} ({names})", self.table(table))
    }

    /// A query that yields `values` if `condition` holds.
    fn row_if(&self, values: &str, condition: &str) -> String {
        format!("SELECT {values} WHERE {condition}")
    }

    /// What an UPDATE assigns to give `column` the value that `operand` stands for.
    fn assigned(&self, _column: &Column, operand: &str) -> String {
        operand.to_owned()
    }

    /// An UPDATE, as far as its WHERE. `assignments` are joined, and set the columns of `after`.
    fn update(&self, table: &Table, _after: &Fields, assignments: &str) -> String {
        format!("UPDATE {} SET {assignments}", self.table(table))
    }

    /// What follows WHERE in an UPDATE or DELETE of just one of the rows that meet `condition`.
    fn one_row(&self, table: &Table, condition: &str) -> String;

    /// How many rows meet `condition`, within a statement that writes the same table.
    fn count(&self, table: &Table, condition: &str) -> String {
        format!("(SELECT count(*) FROM {} WHERE {condition})", self.table(table))
    }

    /// What follows FROM to read the columns `names` (quoted), within a statement that writes the same table.
    fn own_rows(&self, table: &Table, _names: &[String]) -> String {
        self.table(table)
    }
}

/// The statement that `Script::edit` promises, without a semicolon. It also does nothing unless `only_if` holds.
pub fn guarded(
    dialect: &impl WriteDialect,
    edited: Edited<'_>,
    edit: &Edit,
    only_if: Option<&str>,
) -> Result<String> {
    let table = edited.table;
    let Some(before) = &edit.before else {
        return insert(dialect, edited, edit.after.as_ref().ok_or_else(empty_edit)?, edit.copies, only_if);
    };
    let held = holding(dialect, table, before)?;
    let mut terms = vec![held.clone()];
    if edited.key.is_none() {
        terms.push(format!("{} = {}", dialect.count(table, &held), edit.copies));
    }
    for reference in edited.constraints.referrers.iter().filter(|reference| acts(reference, edit)) {
        terms.push(unreferenced(dialect, edited, reference)?);
    }
    terms.extend(only_if.map(str::to_owned));
    let condition = terms.join(" AND ");
    let rows = if edited.key.is_some() { condition } else { dialect.one_row(table, &condition) };
    Ok(format!("{} WHERE {rows}", change(dialect, table, edit.after.as_ref())?))
}

/// An UPDATE to `after`, or else a DELETE, as far as its WHERE.
pub fn change(dialect: &impl WriteDialect, table: &Table, after: Option<&Fields>) -> Result<String> {
    let Some(after) = after else { return Ok(format!("DELETE FROM {}", dialect.table(table))) };
    set(dialect, table, after, &constants(dialect, table, after)?)
}

/// An UPDATE, as far as its WHERE. `operands` stand for the values of `after`.
pub fn set(
    dialect: &impl WriteDialect,
    table: &Table,
    after: &Fields,
    operands: &[impl AsRef<str>],
) -> Result<String> {
    let mut assignments = Vec::new();
    for ((name, &at), operand) in
        names(dialect, table, &after.columns)?.iter().zip(&after.columns).zip(operands)
    {
        assignments.push(format!("{name} = {}", dialect.assigned(column(table, at)?, operand.as_ref())));
    }
    Ok(dialect.update(table, after, &assignments.join(", ")))
}

/// The condition that a row holds `fields` byte for byte, which uses any index that there is.
pub fn holding(dialect: &impl WriteDialect, table: &Table, fields: &Fields) -> Result<String> {
    let mut terms = Vec::new();
    for (position, value) in fields.iter() {
        let column = column(table, position)?;
        if value.is_null() {
            terms.push(format!("{} IS NULL", dialect.key_operand(column)));
            continue;
        }
        let exact = dialect.holds(column, value)?;
        if table.indexes.iter().any(|index| index.columns.contains(&position)) {
            terms.extend(dialect.finds(column, value).filter(|rough| *rough != exact));
        }
        terms.push(exact);
    }
    Ok(all_of(&terms))
}

/// The quoted names of the columns at `positions`.
pub fn names(dialect: &impl Dialect, table: &Table, positions: &[usize]) -> Result<Vec<String>> {
    positions.iter().map(|&position| Ok(dialect.quote(&column(table, position)?.name))).collect()
}

/// What stores each of `fields`.
pub fn constants(dialect: &impl WriteDialect, table: &Table, fields: &Fields) -> Result<Vec<String>> {
    fields.iter().map(|(position, value)| dialect.stored(column(table, position)?, value)).collect()
}

/// For a value that `Script::objection` objects to.
pub fn unfit(column: &Column, objection: &str) -> Error {
    Error::new(format!("`{}` {objection}", column.name))
        .quoting(format!("`{}` cannot hold the value", column.name))
        .with_help("change the column's type")
        .or_exclude(&column.name)
}

/// The columns that find a row, unless it is inserted, and those that are written, unless it is deleted.
pub type Shape<'a> = (Option<&'a [usize]>, Option<&'a [usize]>);

/// The edits that can share a statement. Each group keeps its order.
pub fn by_shape<'a>(
    key: Option<&'a [usize]>,
    edits: impl IntoIterator<Item = &'a Edit>,
) -> BTreeMap<Shape<'a>, Vec<&'a Edit>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for edit in edits {
        let found_by = edit.before.as_ref().map(|before| key.unwrap_or(&before.columns));
        groups.entry((found_by, edit.after.as_ref().map(|after| &*after.columns))).or_default().push(edit);
    }
    groups
}

/// Splits `items` into runs, each of which ends with the item that brings its total `size` up to `budget`.
pub fn by_size<T>(items: &[T], budget: usize, size: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    let mut total = 0;
    items.split_inclusive(move |item| {
        total += size(item);
        let is_full = total >= budget;
        total = if is_full { 0 } else { total };
        is_full
    })
}

/// Whether one pass over `table` finds the rows of so many edits sooner than a search for each.
pub fn is_worth_a_pass(table: &Table, edits: usize) -> bool {
    const ROWS_FOR_EACH_EDIT: u64 = 64;
    table.indexes.is_empty() || edits as u64 * ROWS_FOR_EACH_EDIT >= table.rows.unwrap_or(0)
}

/// Fails unless `Writer::apply` touched as many rows as it had edits.
pub fn check_touched(touched: u64, edits: usize) -> Result<()> {
    if touched == edits as u64 {
        return Ok(());
    }
    Err(Error::new(format!("a write that was meant for {edits} of the table's rows touched {touched}"))
        .with_help("check whether a trigger or rule of the table cancels or redirects writes, and run again"))
}

pub fn empty_edit() -> Error {
    Error::new("an edit has no values for its row")
}

fn insert(
    dialect: &impl WriteDialect,
    edited: Edited<'_>,
    after: &Fields,
    copies: u64,
    only_if: Option<&str>,
) -> Result<String> {
    let table = edited.table;
    let condition = match edited.key {
        Some(key) => format!("{} = 0", dialect.count(table, &same_key(dialect, table, key, after)?)),
        None => format!("{} = {copies}", dialect.count(table, &holding(dialect, table, after)?)),
    };
    let condition = Vec::from_iter([condition.as_str()].into_iter().chain(only_if)).join(" AND ");
    let head = dialect.insert_into(table, &names(dialect, table, &after.columns)?.join(", "));
    Ok(format!("{head} {}", dialect.row_if(&constants(dialect, table, after)?.join(", "), &condition)))
}

/// The condition that a row's key collides with that of `fields`.
fn same_key(dialect: &impl WriteDialect, table: &Table, key: &[usize], fields: &Fields) -> Result<String> {
    let term = |&position: &usize| {
        let (column, value) = (column(table, position)?, fields.get(position).ok_or_else(empty_edit)?);
        match value {
            Value::Null => Err(unfit(column, "cannot be NULL")),
            _ => dialect.finds(column, value).map_or_else(|| dialect.holds(column, value), Ok),
        }
    };
    Ok(all_of(&key.iter().map(term).collect::<Result<Vec<_>>>()?))
}

/// Whether `edit` would set off the foreign key's action.
fn acts(reference: &Reference, edit: &Edit) -> bool {
    let (Some(before), Some(after)) = (&edit.before, &edit.after) else { return reference.acts_on_delete };
    let changes =
        |&position: &usize| after.get(position).is_some_and(|new| before.get(position) != Some(new));
    reference.acts_on_update && reference.columns.iter().any(changes)
}

/// The condition that no other row refers to the one that is being written.
fn unreferenced(dialect: &impl WriteDialect, edited: Edited<'_>, reference: &Reference) -> Result<String> {
    let (table, parent) = (edited.table, dialect.quote(&edited.table.name.name));
    // The parent comes first, because SQLite compares by the collation of the left side.
    let equal = |(own, child): (&String, &String)| format!("{parent}.{own} = {CHILD}.{child}");
    let mut read: Vec<String> = reference.child_columns.iter().map(|name| dialect.quote(name)).collect();
    let mut terms: Vec<String> =
        names(dialect, table, &reference.columns)?.iter().zip(&read).map(equal).collect();
    let rows = if reference.child == table.name {
        let identity = names(dialect, table, edited.key.unwrap_or(&reference.columns))?;
        let same: Vec<String> = identity.iter().zip(&identity).map(equal).collect();
        terms.push(format!("CASE WHEN {} THEN 1 ELSE 0 END = 0", same.join(" AND ")));
        read.extend(identity);
        read.sort_unstable();
        read.dedup();
        dialect.own_rows(table, &read)
    } else {
        dialect.table_named(&reference.child)
    };
    Ok(format!("NOT EXISTS (SELECT 1 FROM {rows} {CHILD} WHERE {})", terms.join(" AND ")))
}

/// In groups, because engines limit an expression's depth.
pub fn all_of(terms: &[String]) -> String {
    const GROUP: usize = 100;
    match terms.len() {
        0 => "1 = 1".to_owned(),
        1..=GROUP => terms.join(" AND "),
        _ => {
            terms.chunks(GROUP).map(|group| format!("({})", all_of(group))).collect::<Vec<_>>().join(" AND ")
        }
    }
}

/// Statements as a script has them: each ends with a semicolon and a line feed.
pub fn terminated(statements: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    statements.into_iter().map(|statement| format!("{};\n", statement.as_ref())).collect()
}

pub fn no_transaction() -> Error {
    Error::new("no transaction is open, or an earlier write in it failed").with_help("run again")
}

pub fn not_cleared(table: &Table) -> Error {
    Error::new(format!("{} still has rows after all of them were deleted", table.name.name))
        .with_help("a trigger keeps or adds rows: use --triggers skip")
}

pub fn altered() -> Error {
    Error::new("a table's columns changed during the run")
        .with_help("run again when it is no longer being altered")
}
