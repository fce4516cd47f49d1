//! The user's own SQL. The columns of a query or an expression are as the server describes them.

use rowproof_model::{
    Column, Deletion, Error, Origin, Output, Queries, Read, Result, Table, TableName, Type,
};
use rowproof_sql::mysql::notation;
use rowproof_sql::topology::origins;
use rowproof_sql::{Dialect, derived, only_reads};

use super::connection::MySqlConnection;
use super::dialect::{MySql, operand};
use super::error::malformed;
use super::query::ask;
use super::replication::rows;
use super::statement::Layout;
use super::types::Native;

/// The most decimal places of a second. An expression whose own are not known claims more.
const MOST_DIGITS: u8 = 6;

impl Queries for MySqlConnection {
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        let table = derived::query_table(name, query);
        let mut columns = outputs(self, &format!("SELECT * FROM {}", dialect(&table).table(&table)))?;
        add_character_sets(self, &table, &mut columns)?;
        Ok(Table { columns, ..table })
    }

    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        let described = outputs(self, &derived::expression_probe(&dialect(table), table, expression))?;
        let mut column = derived::expression_column(described, name, expression)?;
        add_character_sets(self, table, std::slice::from_mut(&mut column))?;
        Ok(column)
    }

    fn undeleted(&mut self, table: &Table, column: &Column, deletion: &Deletion) -> Result<String> {
        derived::undeleted(&dialect(table), column, deletion)
    }

    fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        origins::mysql::origins(
            &mut |sql| rows(self, sql),
            &origins::named(reads),
            &origins::users_sql(reads),
        )
    }

    fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        only_reads(sql)?;
        Ok(ask(&mut self.wire, sql)?.first().and_then(|record| record.values.first()?.clone()))
    }
}

fn dialect(table: &Table) -> MySql<'_> {
    MySql::for_read(&Read::new(table, Output::Count))
}

fn outputs(connection: &mut MySqlConnection, select: &str) -> Result<Vec<Column>> {
    let select = connection.within_packet(select.to_owned())?;
    let prepared =
        connection.prepare_each(&[select])?.pop().ok_or_else(|| malformed("a prepared statement"))??;
    if prepared.parameters > 0 {
        return Err(Error::new("it holds a `?`, which the server takes as a parameter")
            .with_help("write the value itself, and put text in single quotes"));
    }
    prepared.names.into_iter().zip(prepared.columns).map(column).collect()
}

/// The types are the widest of their kinds, because the server gives an expression's only roughly.
fn column((name, layout): (String, Layout)) -> Result<Column> {
    let text = |padded| ("longtext", String::new(), Type::Text { padded, max_chars: None });
    let timed = |data_type, digits: u8, kind: fn(u8) -> Type| {
        let digits = digits.min(MOST_DIGITS);
        (data_type, format!("({digits})"), kind(digits))
    };
    let plain = |data_type, kind| (data_type, String::new(), kind);
    let (data_type, suffix, kind) = match layout {
        Layout::Integer { unsigned: true, .. } => ("bigint", " unsigned".to_owned(), Type::unsigned(64)),
        Layout::Integer { .. } | Layout::Year => plain("bigint", Type::signed(64)),
        Layout::Decimal { scale, .. } => {
            ("decimal", format!("(65,{scale})"), Type::Decimal { limits: Some((65, scale.into())) })
        }
        Layout::Float => plain("float", Type::Float32),
        Layout::Double => plain("double", Type::Float64),
        Layout::Bit { width } => {
            ("bit", format!("({width})"), if width == 1 { Type::Boolean } else { Type::Bits })
        }
        Layout::Date => plain("date", Type::Date),
        Layout::Time { digits } => timed("time", digits, |digits| Type::Time { digits }),
        Layout::DateTime { digits } => timed("datetime", digits, |digits| Type::Timestamp { digits }),
        Layout::Timestamp { digits } => timed("timestamp", digits, |digits| Type::Instant { digits }),
        Layout::Char => text(true),
        Layout::Text | Layout::Enum | Layout::Set | Layout::Null => text(false),
        Layout::Bytes | Layout::Geometry => plain("longblob", Type::Bytes),
        Layout::Json => plain("json", Type::Json),
        Layout::Vector => plain("vector", Type::Other),
        Layout::Unknown => {
            return Err(Error::new(format!("`{name}` has a type that cannot be read")).with_help("cast it"));
        }
    };
    let length = if let Layout::Bit { width } = layout { width.into() } else { u32::MAX.into() };
    let native = Native { data_type, length, in_view: true, ..Native::default() };
    let (declared, native) = (format!("{data_type}{suffix}"), native.written());
    let notation = match layout {
        Layout::Geometry => notation("geometry", "", None),
        Layout::Set => notation("set", "", None),
        _ => None,
    };
    Ok(Column { name, declared, kind, notation, nullable: true, native, ..Column::default() })
}

/// A description gives only the connection's, and some character sets do not convert to that exactly.
fn add_character_sets(connection: &mut MySqlConnection, table: &Table, columns: &mut [Column]) -> Result<()> {
    let mut texts: Vec<_> = columns.iter_mut().filter(|one| matches!(one.kind, Type::Text { .. })).collect();
    if texts.is_empty() {
        return Ok(());
    }
    let ask_of = |column: &&mut Column| format!("CHARSET(MAX({0})), COLLATION(MAX({0}))", operand(column));
    let outputs = texts.iter().map(ask_of).collect::<Vec<_>>().join(", ");
    let select = format!("SELECT {outputs} FROM {} WHERE 1 = 0", dialect(table).table(table));
    let record = ask(&mut connection.wire, &select)?.pop().ok_or_else(|| malformed("a result"))?;
    for (at, column) in texts.iter_mut().enumerate() {
        let (charset, collation) = (record.text(2 * at), record.text(2 * at + 1));
        column.native = Native { charset, collation, ..Native::of(column) }.written();
    }
    Ok(())
}
