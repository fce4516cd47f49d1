//! How SQLite spells what is written, and what guards it.

use rowproof_model::{Column, Fields, Number, Result, Table, Value};
use rowproof_sql::edit::WriteDialect;
use rowproof_sql::{Dialect, enclose, hex};
use rusqlite::types::ValueRef;

use super::facts::Facts;
use super::stored::{Affinity, Store, borrowed};
use crate::dialect::Sqlite;

/// Beyond this, joining the pieces of a text would come near the limit on an expression's depth.
const MOST_JOINED_CONTROLS: usize = 100;
/// The largest power of two that an integer constant holds.
const SHIFT: u32 = 62;

pub(super) struct Writing<'a>(pub &'a Facts);

impl Dialect for Writing<'_> {
    const COMPARES_ROWS: bool = true;

    fn table(&self, table: &Table) -> String {
        Sqlite.table(table)
    }

    fn literal(&self, column: &Column, value: Value<'_>) -> Option<String> {
        self.stored(column, value).ok()
    }
}

impl WriteDialect for Writing<'_> {
    fn stored(&self, column: &Column, value: Value<'_>) -> Result<String> {
        Ok(self.constant(borrowed(&Store::new(column).stored(value)?)))
    }

    fn holds(&self, column: &Column, value: Value<'_>) -> Result<String> {
        let (name, stored) = (self.quote(&column.name), Store::new(column).stored(value)?);
        let equal = format!("{name} = {}", self.constant(borrowed(&stored)));
        // Without an affinity, a column keeps 1 and 1.0 apart, although they are equal.
        Ok(match (borrowed(&stored), Affinity::of(column)) {
            (ValueRef::Text(_), _) => format!("{equal} COLLATE BINARY"),
            (ValueRef::Integer(_), Affinity::None) => format!("{equal} AND typeof({name}) = 'integer'"),
            (ValueRef::Real(_), Affinity::None) => format!("{equal} AND typeof({name}) = 'real'"),
            _ => equal,
        })
    }

    fn insert_into(&self, table: &Table, names: &str) -> String {
        format!("INSERT{} INTO {} ({names})", self.0.or_abort(table), self.table(table))
    }

    fn update(&self, table: &Table, _after: &Fields, assignments: &str) -> String {
        format!("UPDATE{} {} SET {assignments}", self.0.or_abort(table), self.table(table))
    }

    fn one_row(&self, table: &Table, condition: &str) -> String {
        let names = locator(table).unwrap_or_default().join(", ");
        let first =
            format!("({names}) IN (SELECT {names} FROM {} WHERE {condition} LIMIT 1)", self.table(table));
        // A primary key may tell apart what its columns' collations do not.
        if names.starts_with('"') { format!("{first} AND {condition}") } else { first }
    }
}

impl Writing<'_> {
    fn constant(&self, stored: ValueRef<'_>) -> String {
        match stored {
            ValueRef::Null => "NULL".to_owned(),
            ValueRef::Integer(integer) => integer.to_string(),
            ValueRef::Real(float) => real(float),
            ValueRef::Text(text) => self.text(text),
            ValueRef::Blob(bytes) => format!("x'{}'", hex(bytes)),
        }
    }

    /// The shell ends a line at NUL, and drops a CR before a line feed.
    fn text(&self, bytes: &[u8]) -> String {
        let controls = bytes.iter().filter(|byte| matches!(byte, 0 | b'\r')).count();
        match str::from_utf8(bytes) {
            Ok(text) if controls == 0 => enclose(text, '\''),
            Ok(text) if controls <= MOST_JOINED_CONTROLS => {
                format!(
                    "({})",
                    enclose(text, '\'')
                        .replace('\0', "' || char(0) || '")
                        .replace('\r', "' || char(13) || '")
                )
            }
            Ok(text) if !text.contains('\0') && !text.contains("\\r") => {
                format!("replace({}, '\\r', char(13))", enclose(&text.replace('\r', "\\r"), '\''))
            }
            _ => format!("CAST(x'{}' AS TEXT)", hex(self.encoded(bytes))),
        }
    }

    /// A cast reads bytes in the file's own encoding.
    fn encoded(&self, bytes: &[u8]) -> Vec<u8> {
        let text = String::from_utf8_lossy(bytes);
        match self.0.encoding.as_str() {
            "UTF-16le" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "UTF-16be" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => bytes.to_vec(),
        }
    }
}

/// What tells one row from every other: the columns of a NOT NULL primary key, or else a name for the rowid.
pub(super) fn locator(table: &Table) -> Option<Vec<String>> {
    let required =
        |&at: &usize| table.columns.get(at).filter(|it| !it.nullable).map(|it| Sqlite.quote(&it.name));
    let primary = table.indexes.iter().find(|index| index.primary);
    primary.and_then(|index| index.columns.iter().map(required).collect()).or_else(|| {
        let is_free =
            |name: &&str| !table.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        ["rowid", "_rowid_", "oid"].into_iter().find(is_free).map(|name| vec![name.to_owned()])
    })
}

/// SQLite does not always read decimal digits as the nearest float. Its arithmetic is exact: one division of
/// two exact numbers gives the nearest float, and a power of two changes only the exponent.
fn real(float: f64) -> String {
    if float.is_infinite() {
        return if float > 0.0 { "9e999" } else { "-9e999" }.to_owned();
    }
    match Number::parse(float.to_string().as_bytes(), &mut String::new()).and_then(Number::as_scaled) {
        Some((units, 0)) if units.unsigned_abs() < 1 << 49 => format!("{float:.1}"),
        Some((units, scale @ 1..=18)) if units.unsigned_abs() <= 1 << 53 => format!("({units} / 1e{scale})"),
        _ => by_powers_of_two(float),
    }
}

fn by_powers_of_two(float: f64) -> String {
    let (biased, fraction) = ((float.to_bits() >> 52 & 0x7ff) as i32, float.to_bits() & ((1 << 52) - 1));
    let (mantissa, exponent) =
        if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
    let (sign, operator) = (if float < 0.0 { "-" } else { "" }, if exponent < 0 { '/' } else { '*' });
    let shifts = std::iter::repeat_n(SHIFT, (exponent.unsigned_abs() / SHIFT) as usize)
        .chain([exponent.unsigned_abs() % SHIFT]);
    let steps: String = shifts.map(|shift| format!(" {operator} (1 << {shift})")).collect();
    format!("(/* {float:e} */ {sign}{mantissa} * 1.0{steps})")
}
