//! Queries, as a profile spells them.

use std::cell::Cell;

use rowproof_model::{Column, Deletion, Error, Only, Output, Read, Result, Table, Type, Value, Window};
use rowproof_sql::{self as sql, Dialect, Syntax, derived, enclose, tokens};

use super::extras::{self, Family};
use super::literal::{NoLiteral, literal, name};
use super::masks;
use super::profile::{Clause, Profile, RowLimit, fill};
use super::types::{Native, is_large_object};

pub(super) struct OdbcDialect {
    pub profile: &'static Profile,
    /// How its queries lock, or avoid locks.
    pub clause: Clause,
    /// Replaces `clause` in a count.
    count_clause: Option<Clause>,
    /// Set when `literal` meets a value that a row may hold, but that it cannot write.
    has_unspellable: Cell<bool>,
}

impl Dialect for OdbcDialect {
    const COMPARES_ROWS: bool = false;

    fn quote(&self, name: &str) -> String {
        enclose(name, self.profile.quote)
    }

    fn table(&self, table: &Table) -> String {
        let name = self.quote(&table.name.name);
        match &table.query {
            // Without AS, which Oracle refuses.
            Some(query) => format!("{} {name}", derived::bracketed(query)),
            // No other engine has inheritance.
            None if let Some(rows) = rowproof_sql::postgres::without_descendants(table) => rows,
            None if table.name.schema.is_empty() => name,
            None => format!("{}.{name}", self.quote(&table.name.schema)),
        }
    }

    fn output(&self, column: &Column) -> String {
        let (native, operand) = (Native::of(column), self.operand(column));
        let output = fill(native.select, &[("", &operand)]);
        match (self.family(), &column.kind) {
            (Family::MariaDb, Type::Bits) => format!("LPAD({output}, {}, '0')", native.width),
            _ => output,
        }
    }

    fn key_operand(&self, column: &Column) -> String {
        match (self.family(), &column.kind) {
            // Otherwise a label that the type lacks is an error.
            (Family::Postgres, Type::Enum) => format!("CAST({} AS text)", self.operand(column)),
            _ => self.operand(column),
        }
    }

    fn literal(&self, column: &Column, value: Value<'_>) -> Option<String> {
        let spelled = literal(self.profile, column, value);
        self.has_unspellable.set(self.has_unspellable.get() || spelled == Err(NoLiteral::Unspellable));
        spelled.ok()
    }

    fn bound(&self, column: &Column, value: Value<'_>) -> Option<String> {
        match value {
            Value::Number(number) => Some(number.to_string()),
            _ => literal(self.profile, column, value).ok(),
        }
    }

    /// Virtuoso first cuts a constant to its column's type, so that `1 < 1.5` is false, unless it meets a sum.
    fn bound_operand(&self, column: &Column, value: Value<'_>) -> String {
        let stored = if Native::of(column).type_name == "integer" { &Type::signed(32) } else { &column.kind };
        let is_cut = self.family() == Family::Virtuoso && !holds_number(stored, value);
        self.operand(column) + if is_cut { " + 0" } else { "" }
    }

    fn any_of_keys(&self, names: &[String], keys: &[Vec<String>]) -> String {
        if self.profile.row_in_list {
            let rows = Vec::from_iter(keys.iter().map(|key| format!("({})", key.join(", "))));
            return format!("({}) IN ({})", names.join(", "), rows.join(", "));
        }
        let equals = |key: &Vec<String>| {
            Vec::from_iter(names.iter().zip(key).map(|(name, value)| format!("{name} = {value}")))
                .join(" AND ")
        };
        format!("(({}))", Vec::from_iter(keys.iter().map(equals)).join(") OR ("))
    }
}

impl OdbcDialect {
    pub fn new(profile: &'static Profile) -> OdbcDialect {
        OdbcDialect { profile, clause: profile.read, count_clause: None, has_unspellable: Cell::new(false) }
    }

    /// For a session that is in no transaction, so that a count's locks end with it.
    pub fn with_exact_counts(self) -> OdbcDialect {
        OdbcDialect { count_clause: self.profile.exact_count, ..self }
    }

    fn family(&self) -> Family {
        extras::of(self.profile).family
    }

    /// On Virtuoso, a constant does not find every DATETIME that reads as that value. Nor does it where a
    /// `datetime` needs a constant of its own, and a query's column may be one.
    fn is_unsearchable(&self, column: &Column) -> bool {
        let is_moment = matches!(column.kind, Type::Timestamp { .. });
        let may_be_datetime =
            self.profile.created.datetime.is_some() && Native::of(column).type_name == "computed";
        is_large_object(self.profile, column)
            || super::types::is_vector(column)
            || (is_moment && (self.family() == Family::Virtuoso || may_be_datetime))
    }

    /// A catalog query's `template`, for one schema or table.
    pub fn about(&self, template: &str, schema: &str, table: &str) -> String {
        fill(template, &[("schema", &name(self.profile, schema)), ("table", &name(self.profile, table))])
    }

    /// It leaves out the NULL of `Output::Versioned`, and its result may hold rows before and after a window.
    pub fn select(&self, read: &Read<'_>) -> Result<String> {
        let (columns, order, window) = match read.output {
            Output::Rows { columns, order, window } => (columns, order, window),
            Output::Versioned { columns } => (columns, &[][..], None),
            Output::Count => return Ok(format!("SELECT {} {}", self.profile.count, self.rows(read, "")?)),
            Output::Digests { .. } => return Err(Error::new("rows cannot be hashed through ODBC")),
        };
        let outputs = columns.iter().map(|&at| {
            let column = sql::column(read.table, at)?;
            masks::check(self.profile, read.table, column).map(|()| self.output(column))
        });
        let outputs = outputs.collect::<Result<Vec<_>>>()?.join(", ");
        let (head, tail) = window.map(|window| self.limit(window)).unwrap_or_default();
        let tail = sql::order_by(self, read.table, order, window)? + &tail;
        Ok(format!("SELECT {head}{outputs} {}", self.rows(read, &tail)?))
    }

    /// How many rows at the start of a window's result the reader must pass over.
    pub fn unskipped(&self, window: Window) -> u64 {
        if matches!(self.profile.row_limit, RowLimit::Head(_) | RowLimit::None) { window.skip } else { 0 }
    }

    fn limit(&self, Window { skip, take, .. }: Window) -> (String, String) {
        let tail =
            |template, skip: u64| fill(template, &[("skip", &skip.to_string()), ("take", &take.to_string())]);
        match self.profile.row_limit {
            RowLimit::Tail(template) => (String::new(), tail(template, skip)),
            RowLimit::TailFromOne(template) => (String::new(), tail(template, skip.saturating_add(1))),
            RowLimit::Head(template) => {
                (fill(template, &[("", &skip.saturating_add(take).to_string())]) + " ", String::new())
            }
            RowLimit::None => Default::default(),
        }
    }

    /// From FROM to the end.
    fn rows(&self, read: &Read<'_>, tail: &str) -> Result<String> {
        let own = self.count_clause.filter(|_| matches!(read.output, Output::Count));
        let (conditions, clause) = (self.conditions(read)?, own.unwrap_or(self.clause));
        let keyword = if conditions.is_empty() { "" } else { " WHERE " };
        let hint = if read.table.query.is_none() { clause.after_table } else { "" };
        let (table, conditions) = (self.table(read.table), conditions.join(" AND "));
        one_statement(format!("FROM {table}{hint}{keyword}{conditions}{tail}{}", clause.at_end), self.profile)
    }

    pub fn conditions(&self, read: &Read<'_>) -> Result<Vec<String>> {
        if self.profile.session.iter().any(|setting| setting.contains("PIPES_AS_CONCAT")) {
            sql::check_pipes(read)?;
        }
        let Some(Only::Keys { columns, keys: keys @ [_, ..] }) = read.only else {
            return sql::conditions(self, read);
        };
        let mut conditions = sql::conditions(self, &Read { only: None, ..read.clone() })?;
        let list = |keys| {
            let read =
                Read { only: Some(Only::Keys { columns, keys }), ..Read::new(read.table, read.output) };
            Ok(sql::conditions(self, &read)?.concat())
        };
        let is_unsearchable =
            |&at: &usize| read.table.columns.get(at).is_some_and(|column| self.is_unsearchable(column));
        self.has_unspellable.set(columns.iter().any(is_unsearchable));
        let lists = keys.chunks(self.profile.max_in_list.max(1)).map(list).collect::<Result<Vec<_>>>()?;
        // A lookup may give too many rows, and never too few.
        if !self.has_unspellable.get() {
            conditions.push(format!("({})", lists.join(" OR ")));
        }
        Ok(conditions)
    }

    /// Without `IS NOT TRUE`, which few engines have.
    pub fn undeleted(&self, column: &Column, deletion: &Deletion) -> Result<String> {
        let (operator, value) = match deletion {
            Deletion::Is(value) => ("<>", value),
            Deletion::IsNot(value) => ("=", value),
        };
        let operand = self.key_operand(column);
        let Some(value) = value.as_row().get(0).filter(|value| !value.is_null()) else {
            return Ok(format!("{operand} IS NULL"));
        };
        let unfit = || Error::new(format!("`{}` cannot be compared with {value}", column.name));
        Ok(format!(
            "{operand} IS NULL OR {operand} {operator} {}",
            self.literal(column, value).ok_or_else(unfit)?
        ))
    }
}

/// True also if `value` is no number.
fn holds_number(kind: &Type, value: Value<'_>) -> bool {
    let Value::Number(number) = value else { return true };
    let digits = number.to_string();
    let (whole, fraction) = digits.trim_start_matches(['-', '0']).split_once('.').unwrap_or((&digits, ""));
    match *kind {
        Type::Integer { min, max } => number.as_i128().is_some_and(|number| (min..=max).contains(&number)),
        Type::Decimal { limits: Some((precision, scale)) } => {
            let (whole, fraction, scale) = (whole.len() as i64, fraction.len() as i64, i64::from(scale));
            fraction <= scale && whole + scale <= i64::from(precision)
        }
        _ => false,
    }
}

/// Drivers run whatever follows a semicolon, and most sessions cannot be made to only read.
pub(super) fn one_statement(sql: String, profile: &Profile) -> Result<String> {
    let syntax = if profile.literals.doubles_backslash { Syntax::MySql } else { Syntax::Postgres };
    if tokens(&sql, syntax).contains(&";") {
        return Err(Error::new("the SQL holds a semicolon, which would end the statement")
            .with_help("give one condition, expression or query"));
    }
    Ok(sql)
}
