//! How a profile spells what is written, and what guards it.

use rowproof_model::{Column, Error, Fields, Result, Table, Type, Value};
use rowproof_sql::Dialect;
use rowproof_sql::edit::{WriteDialect, unfit};

use super::value::{float_text, objection, sent};
use crate::driver::dialect::OdbcDialect;
use crate::driver::extras::{self, Family};
use crate::driver::literal::{literal, name, stored_text};
use crate::driver::profile::{IdentityInsert, Profile, bare_type, fill};
use crate::driver::types::{Native, is_large_object};

#[derive(Clone, Copy)]
pub(super) struct OdbcWriteDialect(pub &'static Profile);

impl OdbcWriteDialect {
    /// What stands for a bound value of `column`.
    pub fn marker(self, column: &Column) -> &'static str {
        match (extras::of(self.0).family, &column.kind) {
            (Family::MariaDb, Type::Bits | Type::Boolean) => "CAST(CONV(?, 2, 10) AS UNSIGNED)",
            (Family::Virtuoso, _) if Native::of(column).type_name.ends_with("nvarchar") => {
                "charset_recode(CAST(? AS VARCHAR), 'UTF-8', '_WIDE_')"
            }
            // Without a cast, the server would store the bytes of the text as if they were of the column's type.
            (Family::Virtuoso, Type::Integer { .. }) => "CAST(CAST(? AS VARCHAR) AS BIGINT)",
            (Family::Virtuoso, Type::Decimal { .. }) => "CAST(CAST(? AS VARCHAR) AS DECIMAL)",
            (Family::Virtuoso, Type::Float32) => "CAST(CAST(? AS VARCHAR) AS REAL)",
            (Family::Virtuoso, Type::Float64) => "CAST(CAST(? AS VARCHAR) AS DOUBLE PRECISION)",
            (Family::Virtuoso, Type::Date) => "CAST(CAST(? AS VARCHAR) AS DATE)",
            (Family::Virtuoso, Type::Time { .. }) => "CAST(CAST(? AS VARCHAR) AS TIME)",
            (Family::Virtuoso, Type::Timestamp { .. }) => "CAST(CAST(? AS VARCHAR) AS DATETIME)",
            _ => for_type(self.0.binding.markers, column).unwrap_or("?"),
        }
    }

    /// As `marker`, for a value that is compared with `column`.
    pub fn compared_marker(self, column: &Column) -> &'static str {
        for_type(self.0.binding.compared_markers, column).unwrap_or_else(|| self.marker(column))
    }

    /// The condition that `column` holds exactly `value`, which `operand` stands for, if the engine has one.
    pub fn same(self, column: &Column, value: Value<'_>, operand: &str) -> Option<String> {
        let (template, scale) = match value {
            _ if is_large_object(self.0, column) => return None,
            Value::Number(number) => (self.0.writing.same_number, number.scale()),
            _ if matches!(column.kind, Type::Text { .. }) => (self.0.same_text?, 0),
            _ if is_spelled(column) => (self.0.writing.same_spelling?, 0),
            _ => ("{column} = {value}", 0),
        };
        let (name, scale) = (self.quote(&column.name), scale.to_string());
        Some(fill(template, &[("column", &name), ("value", operand), ("scale", &scale)]))
    }

    /// Virtuoso finds no stored time equal to a constant, though it does to a bound value.
    fn is_matched_as_text(self, column: &Column) -> bool {
        extras::of(self.0).family == Family::Virtuoso && matches!(column.kind, Type::Time { .. })
    }

    /// `Writing::one_row`, if it works on `table`. Virtuoso numbers only the rows of a table without a primary key.
    pub fn row_picker(self, table: &Table) -> Option<&'static str> {
        let is_unnumbered =
            extras::of(self.0).family == Family::Virtuoso && table.indexes.iter().any(|index| index.primary);
        self.0.writing.one_row.filter(|_| !is_unnumbered)
    }

    /// The statements before and after those that insert into `table`, where identity columns need them.
    pub fn around_inserts(self, table: &Table) -> Option<[String; 2]> {
        let IdentityInsert::Switch { on, off } = self.0.identity_insert else { return None };
        let (table, guard) = (self.table(table), self.0.writing.if_identity.unwrap_or("{statement}"));
        let guarded =
            |it| fill(guard, &[("name", &name(self.0, &table)), ("statement", &fill(it, &[("", &table)]))]);
        Some([on, off].map(guarded))
    }
}

fn for_type(markers: &[(&str, &'static str)], column: &Column) -> Option<&'static str> {
    let is_its = |(known, _): &&(&str, &str)| *known == bare_type(Native::of(column).type_name);
    markers.iter().find(is_its).map(|(_, marker)| *marker)
}

/// Whether its values are read as their text, though it is no text type.
fn is_spelled(column: &Column) -> bool {
    matches!(column.kind, Type::Json | Type::Enum | Type::Other | Type::Array(_) | Type::Interval)
}

impl Dialect for OdbcWriteDialect {
    const COMPARES_ROWS: bool = false;

    fn quote(&self, name: &str) -> String {
        OdbcDialect::new(self.0).quote(name)
    }

    fn table(&self, table: &Table) -> String {
        OdbcDialect::new(self.0).table(table)
    }

    fn literal(&self, column: &Column, value: Value<'_>) -> Option<String> {
        self.stored(column, value).ok()
    }
}

impl WriteDialect for OdbcWriteDialect {
    fn stored(&self, column: &Column, value: Value<'_>) -> Result<String> {
        if let Some(objection) = objection(self.0, column, value) {
            return Err(unfit(column, &objection));
        }
        let literal = match value {
            Value::Null => Some("NULL".to_owned()),
            Value::Float32(float) => return self.stored(column, Value::Float64(float.into())),
            Value::Float64(float) if float.is_finite() => Some(float_text(float)),
            Value::Float64(_) | Value::Json(_) => None,
            _ => literal(self.0, column, value).ok(),
        };
        let spelled = || {
            let text = sent(self.0, column, value).ok()??;
            let is_short = text.len() <= self.0.literals.max_bytes;
            let is_read = self.0.writing.parses_text || matches!(value, Value::Json(_) | Value::Text(_));
            (is_short && is_read && column.kind != Type::Bytes)
                .then(|| stored_text(self.0, &String::from_utf8_lossy(&text)))?
        };
        literal.or_else(spelled).ok_or_else(|| {
            Error::new(format!(
                "a value of `{}` cannot be written as a constant of {}",
                column.name, self.0.name
            ))
            .with_help("use --apply, which binds its values")
        })
    }

    fn holds(&self, column: &Column, value: Value<'_>) -> Result<String> {
        let constant = self.stored(column, value)?;
        if self.is_matched_as_text(column) {
            return Ok(format!(
                "CAST({} AS VARCHAR) = CAST({constant} AS VARCHAR)",
                self.quote(&column.name)
            ));
        }
        self.same(column, value, &constant).ok_or_else(|| {
            Error::new(format!(
                "a statement cannot check exactly what `{}` holds in {}",
                column.name, self.0.name
            ))
            .with_help("use --apply, which locks each row and reads it first")
        })
    }

    fn finds(&self, column: &Column, value: Value<'_>) -> Option<String> {
        (!matches!(column.kind, Type::Json | Type::Float32)
            && !is_large_object(self.0, column)
            && !self.is_matched_as_text(column))
        .then_some(())?;
        Some(format!("{} = {}", self.quote(&column.name), self.literal(column, value)?))
    }

    fn insert_into(&self, table: &Table, names: &str) -> String {
        match self.0.identity_insert {
            IdentityInsert::Words(words) => format!("INSERT INTO {} ({names}) {words}", self.table(table)),
            _ => format!("INSERT INTO {} ({names})", self.table(table)),
        }
    }

    fn row_if(&self, values: &str, condition: &str) -> String {
        format!("SELECT {values}{} WHERE {condition}", self.0.no_table)
    }

    /// Virtuoso would store each UTF-8 byte of a wide constant as a character, unless a query gives it its type.
    fn assigned(&self, column: &Column, operand: &str) -> String {
        if extras::of(self.0).family == Family::Virtuoso
            && Native::of(column).type_name == "nvarchar"
            && operand != "NULL"
        {
            return format!("(SELECT TOP 1 {operand} AS wide NVARCHAR FROM DB.DBA.SYS_KEYS)");
        }
        operand.to_owned()
    }

    fn update(&self, table: &Table, after: &Fields, assignments: &str) -> String {
        let is_stamped = |(at, column): &(usize, &Column)| {
            matches!(column.kind, Type::Timestamp { .. } | Type::Instant { .. })
                && self.0.writing.stamps_times
                && !column.generated
                && !after.columns.contains(at)
        };
        let stamped = table.columns.iter().enumerate().filter(is_stamped);
        let kept: String =
            stamped.map(|(_, column)| format!(", {0} = {0}", self.quote(&column.name))).collect();
        format!("UPDATE {} SET {assignments}{kept}", self.table(table))
    }

    /// Where the engine cannot pick one row, the caller sees to it that only one meets `condition`.
    fn one_row(&self, table: &Table, condition: &str) -> String {
        let template = self.row_picker(table).unwrap_or("{condition}");
        fill(template, &[("table", &self.table(table)), ("condition", condition)])
    }

    fn count(&self, table: &Table, condition: &str) -> String {
        fill(self.0.writing.count, &[("table", &self.table(table)), ("condition", condition)])
    }

    fn own_rows(&self, table: &Table, names: &[String]) -> String {
        fill(self.0.writing.own_rows, &[("table", &self.table(table)), ("columns", &names.join(", "))])
    }
}
