//! How each engine spells names and queries.

use rowproof_model::{
    Column, Direction, Error, ErrorKind, Only, Output, Range, Read, Result, Table, Type, Value, Window,
};
use rowproof_sql::postgres::{qualified, without_descendants};
use rowproof_sql::topology::origins::users_sql;
use rowproof_sql::{self as sql, Dialect, Syntax, derived, enclose};

use super::column;

/// In `Table::native` on PostgreSQL: other tables inherit from this one. Elsewhere that holds the table's catalog.
pub(crate) const HAS_DESCENDANTS: &str = "only";
/// BigQuery's limit, which Snowflake also advises.
const LONGEST_IN_A_WAREHOUSE: usize = 1_000_000;
/// Planning more ORs than this can take longer than fetching the surplus rows that they would leave out.
const MOST_ALTERNATIVES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    DuckDb,
    Postgres,
    Snowflake,
    BigQuery,
    /// Any engine that speaks Spark's SQL.
    Spark,
    /// Standard SQL is assumed.
    Other,
}

impl Engine {
    /// Whether the tests show that its driver reports every failure, and that every value has a literal. The other
    /// engines are taken for warehouses, which have no indexes and may bill for a scan.
    pub fn is_known_well(self) -> bool {
        matches!(self, Engine::DuckDb | Engine::Postgres)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sql {
    pub engine: Engine,
    /// What stands around a name.
    pub quote: char,
    /// Whether a backslash escapes within a string.
    pub has_escapes: bool,
}

impl Sql {
    pub fn of(engine: Engine) -> Sql {
        let quote = if matches!(engine, Engine::BigQuery | Engine::Spark) { '`' } else { '"' };
        Sql {
            engine,
            quote,
            has_escapes: matches!(engine, Engine::Snowflake | Engine::BigQuery | Engine::Spark),
        }
    }

    /// Drivers run whatever follows a semicolon, and few sessions can be made to only read.
    pub fn check_users_sql(&self, text: &str) -> Result<()> {
        let tokens = sql::tokens(text, if self.has_escapes { Syntax::MySql } else { Syntax::Postgres });
        if tokens.contains(&";") {
            return Err(Error::new("the SQL holds a semicolon, which would end the statement")
                .with_help("give one condition, expression or query"));
        }
        if tokens.contains(&"?") && !self.engine.is_known_well() {
            return Err(Error::new("the SQL holds a `?`, which the driver takes for a parameter")
                .with_help("write the value itself, and put text in single quotes"));
        }
        Ok(())
    }

    /// A query that has the columns of `from`, and costs no scan.
    pub fn no_rows(&self, outputs: &str, from: &str) -> String {
        format!("SELECT {outputs} FROM {from} WHERE 1 = 0{}", self.no_bill())
    }

    fn no_bill(&self) -> &'static str {
        if self.engine == Engine::BigQuery { " LIMIT 0" } else { "" }
    }

    /// The query for `read`, made to select no rows.
    pub fn probe(&self, read: &Read<'_>) -> Result<String> {
        Ok(format!("{}{}", self.unordered(read, &["1 = 0"])?, self.no_bill()))
    }

    pub fn select(&self, read: &Read<'_>) -> Result<String> {
        let mut query = self.unordered(read, &[])?;
        if let Output::Rows { order, window, .. } = read.output {
            let is_descending = window.is_some_and(|window| window.direction == Direction::Descending);
            for (at, &position) in order.iter().enumerate() {
                query += if at == 0 { " ORDER BY " } else { ", " };
                query += &self.operand(sql::column(read.table, position)?);
                query += if is_descending { " DESC" } else { "" };
            }
            query += &match window {
                Some(Window { skip: 0, take, .. }) => format!(" LIMIT {take}"),
                Some(Window { skip, take, .. }) => format!(" LIMIT {take} OFFSET {skip}"),
                None => String::new(),
            };
        }
        if query.len() > LONGEST_IN_A_WAREHOUSE && read.only.is_some() && !self.engine.is_known_well() {
            // The caller then sends fewer keys.
            return Err(
                Error::new("the list of keys is too long for one query").with_kind(ErrorKind::Cancelled)
            );
        }
        Ok(query)
    }

    fn unordered(&self, read: &Read<'_>, more: &[&str]) -> Result<String> {
        users_sql(std::slice::from_ref(read)).iter().try_for_each(|text| self.check_users_sql(text))?;
        let outputs = match read.output {
            Output::Count => "count(*)".to_owned(),
            Output::Digests { .. } => return Err(Error::new("this engine cannot hash rows")),
            Output::Rows { columns: [], .. } | Output::Versioned { columns: [] } => "1".to_owned(),
            Output::Rows { columns, .. } | Output::Versioned { columns } => {
                // BigQuery refuses two outputs of one name, and ORDER BY must not take an output for its column.
                let output = |(at, &position): (usize, &usize)| {
                    let column = sql::column(read.table, position)?;
                    Ok(format!("{} AS rowproof_{at}", column::output(column, &self.operand(column))?))
                };
                columns.iter().enumerate().map(output).collect::<Result<Vec<_>>>()?.join(", ")
            }
        };
        let only = read.only.filter(|only| self.can_select(read.table, only));
        let mut conditions = self.first_column_bounds(read);
        conditions.extend(sql::conditions(self, &Read { only, ..read.clone() })?);
        conditions.extend(more.iter().map(|&condition| condition.to_owned()));
        let keyword = if conditions.is_empty() { "" } else { " WHERE " };
        Ok(format!("SELECT {outputs} FROM {}{keyword}{}", self.table(read.table), conditions.join(" AND ")))
    }

    /// A key without a literal would match nothing, though the column may hold it. Then every row is read.
    fn can_select(&self, table: &Table, only: &Only<'_>) -> bool {
        let Only::Keys { columns, keys } = only else { return true };
        let is_settled = |(&at, value): (&usize, Value<'_>)| {
            matches!(value, Value::Null | Value::Number(_))
                || table.columns.get(at).is_some_and(|column| self.literal(column, value).is_some())
        };
        self.engine.is_known_well()
            || keys.iter().all(|key| columns.iter().zip(key.as_row().values()).all(is_settled))
    }

    /// A range of several columns is spelled with OR, which no index serves. These add nothing to it, but one does.
    fn first_column_bounds(&self, read: &Read<'_>) -> Vec<String> {
        let Range::Keys(range) = read.range else { return Vec::new() };
        let bound = |(end, operator): (&Option<rowproof_model::RowBuf>, &str)| {
            let column =
                read.table.columns.get(*range.columns.first().filter(|_| range.columns.len() > 1)?)?;
            let value = self.bound(column, end.as_ref()?.as_row().get(0)?)?;
            Some(format!("{} {operator} {value}", self.operand(column)))
        };
        [(&range.from, ">="), (&range.to, "<=")].into_iter().filter_map(bound).collect()
    }
}

impl Dialect for Sql {
    const COMPARES_ROWS: bool = false;

    fn quote(&self, name: &str) -> String {
        match self.engine {
            Engine::BigQuery => format!("`{}`", name.replace('\\', r"\\").replace('`', r"\`")),
            _ => enclose(name, self.quote),
        }
    }

    fn table(&self, table: &Table) -> String {
        // To BigQuery, a name that both a table and its column have means the whole row.
        let is_hidden = self.engine == Engine::BigQuery
            && table.columns.iter().any(|column| column.name.eq_ignore_ascii_case(&table.name.name));
        let from = match &table.query {
            Some(query) => derived::bracketed(query),
            None if self.engine == Engine::Postgres => {
                let is_alone = table.native == HAS_DESCENDANTS && !table.inheritance.reads_descendants;
                let whole = || format!("{}{}", if is_alone { "ONLY " } else { "" }, qualified(&table.name));
                without_descendants(table).unwrap_or_else(whole)
            }
            None => {
                let parts = [&table.native, &table.name.schema, &table.name.name].into_iter();
                Vec::from_iter(parts.filter(|part| !part.is_empty()).map(|part| self.quote(part))).join(".")
            }
        };
        match table.query {
            _ if is_hidden => format!("{from} AS rowproof_table"),
            Some(_) => format!("{from} AS {}", self.quote(&table.name.name)),
            None => from,
        }
    }

    /// By its text, where a key that is no value of the column's type would be an error.
    fn key_operand(&self, column: &Column) -> String {
        let operand = self.operand(column);
        match (self.engine, &column.kind) {
            (Engine::DuckDb, Type::Enum | Type::Bits | Type::Other) => format!("CAST({operand} AS VARCHAR)"),
            (Engine::Postgres, Type::Enum | Type::Bits | Type::Other) => {
                column::output(column, &operand).unwrap_or(operand)
            }
            // It may be money.
            (Engine::Postgres, Type::Decimal { .. }) => format!("{operand}::numeric"),
            _ => operand,
        }
    }

    fn literal(&self, column: &Column, value: Value<'_>) -> Option<String> {
        self.constant(column, value)
    }

    fn bound(&self, column: &Column, value: Value<'_>) -> Option<String> {
        match value {
            Value::Number(number) => Some(number.to_string()),
            _ => self.constant(column, value),
        }
    }

    fn any_of_keys(&self, names: &[String], keys: &[Vec<String>]) -> String {
        if matches!(self.engine, Engine::DuckDb | Engine::Snowflake | Engine::BigQuery) {
            let keyword = if self.engine == Engine::DuckDb { "VALUES " } else { "" };
            let rows = Vec::from_iter(keys.iter().map(|key| format!("({})", key.join(", "))));
            return format!("({}) IN ({keyword}{})", names.join(", "), rows.join(", "));
        }
        // Not every engine compares rows. The list for each column spares most rows the long chain of ORs.
        let list = |(at, name): (usize, &String)| {
            let values =
                std::collections::BTreeSet::from_iter(keys.iter().filter_map(|key| Some(&**key.get(at)?)));
            format!("{name} IN ({})", Vec::from_iter(values).join(", "))
        };
        let equal = |key: &Vec<String>| {
            Vec::from_iter(names.iter().zip(key).map(|(name, value)| format!("{name} = {value}")))
                .join(" AND ")
        };
        let exact =
            (keys.len() <= MOST_ALTERNATIVES).then(|| sql::any_of(&Vec::from_iter(keys.iter().map(equal))));
        Vec::from_iter(names.iter().enumerate().map(list).chain(exact)).join(" AND ")
    }
}
