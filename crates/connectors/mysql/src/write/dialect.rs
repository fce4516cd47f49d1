//! How values are written, and how a row is recognised byte for byte.

use rowproof_model::{Column, Fields, Result, Table, Type, Value};
use rowproof_sql::edit::{WriteDialect, unfit};
use rowproof_sql::mysql::is_geometry;
use rowproof_sql::{Dialect, hex};
use serde::{Deserialize, Serialize};

use super::objection::{objection, vector};
use crate::charset::{self, Charset, UNCONVERTED, as_bytes, quoted};
use crate::dialect::{qualified, quote};
use crate::literal::literal;
use crate::session::{Facts, Flavour};
use crate::types::Native;

/// No character set that needs a check has this character, so storing it is an error that names the column.
const UNSTORABLE: &str = "_utf8mb4 x'f48fbfbd'";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct MySqlWriteDialect {
    /// Whether a subquery may read the table that its statement writes.
    reads_own_table: bool,
    /// The last second since 1970 that a TIMESTAMP holds.
    pub last_instant: i64,
}

impl MySqlWriteDialect {
    pub fn of(facts: &Facts) -> MySqlWriteDialect {
        let is_unsigned = facts.is_at_least(Flavour::MariaDb, [11, 5, 1]);
        MySqlWriteDialect {
            reads_own_table: facts.is_at_least(Flavour::MariaDb, [10, 3, 2]),
            last_instant: if is_unsigned { u32::MAX.into() } else { i32::MAX.into() },
        }
    }
}

/// Assignments, each after a comma, that keep the server from stamping the time on columns that are not `written`.
pub(super) fn unstamped(table: &Table, written: &[usize], prefix: &str) -> String {
    let others = table.columns.iter().enumerate().filter(|(position, _)| !written.contains(position));
    let stamped = others.filter(|(_, column)| Native::of(column).stamped);
    stamped.map(|(_, column)| format!(", {prefix}{0} = {prefix}{0}", quote(&column.name))).collect()
}

fn bytes(bytes: &[u8]) -> String {
    format!("x'{}'", hex(bytes))
}

/// `text` as it was read, in UTF-8 unless it has codes that Unicode lacks.
fn text_constant(text: &[u8]) -> String {
    match (str::from_utf8(text), text) {
        (Ok(text), _) => quoted(text),
        (Err(_), [UNCONVERTED, own @ ..]) => bytes(own),
        (Err(_), _) => format!("CONVERT({} USING utf8mb4)", bytes(text)),
    }
}

/// Whether the server might store a character that only looks like one of `text`, as it does a backslash for
/// the yen sign in sjis.
fn may_be_replaced(text: &[u8], native: Native<'_>) -> bool {
    !Charset::named(native.charset).converts_exactly()
        && !charset::is_plain(text, native.charset)
        && str::from_utf8(text).is_ok()
}

/// Whether the constant for `value` can share a column of a derived table with those of other values.
pub(super) fn is_simple(column: &Column, value: Value<'_>) -> bool {
    match value {
        Value::Text(text) | Value::Json(text) => {
            str::from_utf8(text).is_ok() && !may_be_replaced(text, Native::of(column))
        }
        Value::Bytes(_) => column.spelling.is_none(),
        _ => true,
    }
}

/// The commonest values that plainly fit, without the cost of the general checks.
fn ordinary(column: &Column, value: Value<'_>) -> Option<String> {
    match (&column.kind, value) {
        (Type::Integer { .. }, Value::Number(_)) | (Type::Date | Type::Timestamp { .. }, _) => {
            literal(column, value)
        }
        (_, Value::Bytes(stored)) if column.spelling.is_some() => Some(bytes(stored)),
        (&Type::Decimal { limits: Some((precision, scale)) }, Value::Number(number)) => {
            let (units, places) = number.as_scaled()?;
            let digits = u64::try_from(units).ok()?.checked_ilog10().map_or(0, |log| log + 1);
            let spare_places = u32::try_from(scale.checked_sub(places.into())?).ok()?;
            (digits.saturating_add(spare_places) <= precision).then(|| number.to_string())
        }
        _ => None,
    }
}

fn spelled(column: &Column, value: Value<'_>) -> Result<String> {
    let native = Native::of(column);
    let constant = match (&column.kind, value) {
        // With an exponent it is a double, and every float is one of those.
        (_, Value::Float32(float)) => float.is_finite().then(|| format!("{:e}", f64::from(float))),
        (_, Value::Float64(float)) => float.is_finite().then(|| format!("{float:e}")),
        (Type::Other, Value::Text(text)) if native.data_type == "vector" => {
            vector(text).as_deref().map(bytes)
        }
        (
            Type::Text { .. } | Type::Enum | Type::Json | Type::Other,
            Value::Text(text) | Value::Json(text),
        ) => Some(text_constant(text)),
        _ => literal(column, value),
    };
    constant.ok_or_else(|| unfit(column, &format!("cannot hold {value}: it is {}", column.declared)))
}

impl Dialect for MySqlWriteDialect {
    const COMPARES_ROWS: bool = false;

    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    /// Also `None` where the column may hold the value under other codes than the constant's.
    fn literal(&self, column: &Column, value: Value<'_>) -> Option<String> {
        let native = Native::of(column);
        match (&column.kind, value) {
            (_, Value::Text([UNCONVERTED, ..])) => None,
            (_, Value::Bytes(_)) if column.spelling.is_some() => None,
            (_, Value::Text(text)) if charset::is_ambiguous(text, native) => None,
            (Type::Text { .. } | Type::Enum, Value::Text(text)) if native.charset != "binary" => {
                let constant = text_constant(text);
                let is_own = native.charset == "utf8mb4" || charset::is_plain(text, native.charset);
                Some(if is_own && str::from_utf8(text).is_ok() {
                    constant
                } else {
                    format!("CONVERT({constant} USING {}) COLLATE {}", native.charset, native.collation)
                })
            }
            _ => literal(column, value),
        }
    }
}

impl WriteDialect for MySqlWriteDialect {
    fn stored(&self, column: &Column, value: Value<'_>) -> Result<String> {
        // The server may put the time or the next number in place of a NULL.
        if value.is_null() {
            return column.nullable.then(|| "NULL".to_owned()).ok_or_else(|| unfit(column, "cannot be NULL"));
        }
        if let Some(constant) = ordinary(column, value) {
            return Ok(constant);
        }
        if let Some(objection) = objection(column, value, self.last_instant) {
            return Err(unfit(column, &objection));
        }
        let (constant, native) = (spelled(column, value)?, Native::of(column));
        Ok(match value {
            Value::Text(text) | Value::Json(text) if may_be_replaced(text, native) => {
                let back = format!("CONVERT(CONVERT({constant} USING {}) USING utf8mb4)", native.charset);
                format!("IF({} = {}, {constant}, {UNSTORABLE})", as_bytes(&back), as_bytes(&constant))
            }
            _ => constant,
        })
    }

    fn holds(&self, column: &Column, value: Value<'_>) -> Result<String> {
        if let (Value::Bytes(stored), Some(_)) = (value, &column.spelling) {
            // Any codes of the same characters count, as they do for text.
            let own = format!("CONVERT({} USING {})", bytes(stored), Native::of(column).charset);
            let [held, wanted] =
                [quote(&column.name), own].map(|text| as_bytes(&format!("CONVERT({text} USING utf8mb4)")));
            return Ok(format!("{held} = {wanted}"));
        }
        let (name, constant, native) = (quote(&column.name), spelled(column, value)?, Native::of(column));
        let in_charset =
            |expression: &str, charset| as_bytes(&format!("CONVERT({expression} USING {charset})"));
        Ok(match (&column.kind, value) {
            // The document was read from here, or else MySQL will lay it out in its own way.
            (Type::Json, _) if native.data_type == "json" => {
                let laid_out = in_charset(&format!("CAST({constant} AS JSON)"), "utf8mb4");
                format!("{} IN ({}, {laid_out})", in_charset(&name, "utf8mb4"), as_bytes(&constant))
            }
            (_, Value::Text([UNCONVERTED, ..])) => format!("{} = {constant}", as_bytes(&name)),
            (Type::Text { .. } | Type::Enum | Type::Json, Value::Text(text) | Value::Json(text)) => {
                if native.charset == "utf8mb4" {
                    format!("{} = {}", as_bytes(&name), as_bytes(&constant))
                } else if charset::is_ambiguous(text, native) && str::from_utf8(text).is_ok() {
                    format!("{} = {}", in_charset(&name, "utf8mb4"), as_bytes(&constant))
                } else {
                    format!("{} = {}", as_bytes(&name), in_charset(&constant, native.charset))
                }
            }
            _ if is_geometry(native.data_type) || native.data_type == "vector" => {
                format!("{} = {constant}", as_bytes(&name))
            }
            _ => format!("{name} = {constant}"),
        })
    }

    fn finds(&self, column: &Column, value: Value<'_>) -> Option<String> {
        let constant = self.literal(column, value).filter(|_| !is_geometry(Native::of(column).data_type))?;
        Some(format!("{} = {constant}", quote(&column.name)))
    }

    fn row_if(&self, values: &str, condition: &str) -> String {
        format!("SELECT {values} FROM DUAL WHERE {condition}")
    }

    fn update(&self, table: &Table, after: &Fields, assignments: &str) -> String {
        format!("UPDATE {} SET {assignments}{}", qualified(&table.name), unstamped(table, &after.columns, ""))
    }

    fn one_row(&self, _table: &Table, condition: &str) -> String {
        format!("{condition} LIMIT 1")
    }

    // The derived table is filled before any row is written.
    fn count(&self, table: &Table, condition: &str) -> String {
        format!("(SELECT n FROM (SELECT count(*) n FROM {} WHERE {condition}) held)", qualified(&table.name))
    }

    fn own_rows(&self, table: &Table, names: &[String]) -> String {
        if self.reads_own_table {
            return qualified(&table.name);
        }
        // The limit keeps the derived table from being merged into the statement.
        format!("(SELECT {} FROM {} LIMIT {})", names.join(", "), qualified(&table.name), u64::MAX)
    }
}
