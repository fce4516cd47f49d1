//! How PostgreSQL spells what is written, and what guards it.
//!
//! Constants have no type and no cast. They take the column's on assignment, which fails where a cast would cut.

use rowproof_model::{Column, Edit, Fields, Order, Result, Table, Value};
use rowproof_sql::edit::{WriteDialect, unfit};
use rowproof_sql::{Dialect, column};

use super::facts::{Facts, Traits};
use super::input::Input;
use crate::dialect::{self, as_text, qualified, quote};
use crate::types::{Base, Native};

pub struct Postgres<'a>(pub &'a Facts);

impl Dialect for Postgres<'_> {
    const COMPARES_ROWS: bool = true;

    fn table(&self, table: &Table) -> String {
        dialect::Dialect::new(&self.0.server, table).table(table)
    }

    fn key_operand(&self, column: &Column) -> String {
        let Native { base, array, .. } = Native::of(column);
        if base == Base::Other && !array { as_text(column) } else { quote(&column.name) }
    }

    fn literal(&self, column: &Column, value: Value<'_>) -> Option<String> {
        self.stored(column, value).ok()
    }
}

impl WriteDialect for Postgres<'_> {
    fn stored(&self, column: &Column, value: Value<'_>) -> Result<String> {
        let mut sql = String::new();
        constant(&Input::new(self.0, column), value, &mut Vec::new(), &mut sql)?;
        Ok(sql)
    }

    fn holds(&self, column: &Column, value: Value<'_>) -> Result<String> {
        let (name, constant) = (quote(&column.name), self.stored(column, value)?);
        let Native { base, array, .. } = Native::of(column);
        let is_normalised = array
            || column.spelling.is_some()
            || !matches!(base, Base::Text | Base::Padded | Base::Json | Base::Enum);
        // COALESCE lends the constant the column's type, without its length or its domain's checks.
        let expected = match exact(column, &format!("COALESCE({constant}, {name})")) {
            Some(expected) if is_normalised => expected,
            _ => constant,
        };
        Ok(format!("{} = {expected}", exact(column, &name).unwrap_or(name)))
    }

    fn finds(&self, column: &Column, value: Value<'_>) -> Option<String> {
        let constant = self.literal(column, value).filter(|_| has_equality(column))?;
        Some(format!("{} = {constant}", quote(&column.name)))
    }

    fn insert_into(&self, table: &Table, names: &str) -> String {
        let is_needed = table.columns.iter().any(|column| Traits::of(column).always_identity);
        let overriding = if is_needed { " OVERRIDING SYSTEM VALUE" } else { "" };
        format!("INSERT INTO {} ({names}){overriding}", qualified(&table.name))
    }

    fn one_row(&self, table: &Table, condition: &str) -> String {
        format!(
            "(tableoid, ctid) = (SELECT tableoid, ctid FROM {} WHERE {condition} LIMIT 1)",
            self.table(table)
        )
    }
}

/// Whether a column that is in an index has an `=` that can be found.
pub fn has_equality(column: &Column) -> bool {
    let Native { base, array, .. } = Native::of(column);
    column.order != Order::None || array || base == Base::Jsonb
}

/// `operand`, which has the column's type, in a form that is equal only for the same value. `None` if it is so
/// already. The scale of a number, like the padding of a `char`, is not part of its value.
pub fn exact(column: &Column, operand: &str) -> Option<String> {
    let Native { base, array, .. } = Native::of(column);
    Some(match (base, array) {
        (Base::Bool | Base::Int2 | Base::Int4 | Base::Int8 | Base::Oid | Base::Numeric | Base::Money, _)
        | (Base::Date | Base::Time | Base::Timestamp | Base::Timestamptz, _)
        | (Base::Bytea | Base::Bits | Base::Uuid, _) => return None,
        (Base::Padded, true) => format!("{operand}::text[] COLLATE \"C\""),
        // A cast would add a mask, or may be the user's own.
        (Base::Inet | Base::Other | Base::Enum, false) => {
            format!("CASE num_nulls({operand}) WHEN 0 THEN concat({operand}) END COLLATE \"C\"")
        }
        _ => format!("{operand}::text COLLATE \"C\""),
    })
}

/// Appends `value` to `sql`, on one line, and meaning the same whatever `standard_conforming_strings` is.
pub fn constant(input: &Input<'_>, value: Value<'_>, spare: &mut Vec<u8>, sql: &mut String) -> Result<()> {
    if value.is_null() {
        sql.push_str("NULL");
        return Ok(());
    }
    spare.clear();
    input.spell(value, spare).map_err(|objection| unfit(input.column, &objection))?;
    match str::from_utf8(spare) {
        Ok(text) if !text.bytes().any(|byte| matches!(byte, ..b' ' | b'\\' | b'\'')) => {
            sql.extend(["'", text, "'"])
        }
        _ => escaped(spare, sql),
    }
    Ok(())
}

fn escaped(text: &[u8], sql: &mut String) {
    let has_escapes = str::from_utf8(text).is_err() || text.iter().any(|byte| matches!(byte, ..b' ' | b'\\'));
    sql.push_str(if has_escapes { "E'" } else { "'" });
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\'' | '\\' => sql.extend([character, character]),
                '\n' | '\r' | '\t' => sql.extend(character.escape_default()),
                ..' ' => sql.push_str(&format!("\\x{:02x}", u32::from(character))),
                _ => sql.push(character),
            }
        }
        sql.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    sql.push('\'');
}

/// An update without the identity columns that it would not change, because even that would be refused.
pub fn without_kept_identities(table: &Table, edit: &Edit) -> Option<Edit> {
    let (before, after) = (edit.before.as_ref()?, edit.after.as_ref()?);
    let is_kept = |&(position, value): &(usize, Value<'_>)| {
        is_always_identity(table, position) && before.get(position) == Some(value)
    };
    after.iter().find(is_kept)?;
    let after: Fields = after.iter().filter(|field| !is_kept(field)).collect();
    (!after.columns.is_empty()).then(|| Edit { after: Some(after), ..edit.clone() })
}

/// The statements to put before and after an UPDATE of `columns`, which has no OVERRIDING SYSTEM VALUE.
pub fn around_update(table: &Table, columns: &[usize]) -> Option<[String; 2]> {
    let identities = columns.iter().filter(|&&position| is_always_identity(table, position));
    let names: Vec<String> = identities.flat_map(|&at| column(table, at)).map(|it| quote(&it.name)).collect();
    (!names.is_empty()).then(|| {
        ["BY DEFAULT", "ALWAYS"].map(|when| {
            let changes: Vec<String> =
                names.iter().map(|name| format!("ALTER {name} SET GENERATED {when}")).collect();
            format!("ALTER TABLE {} {}", qualified(&table.name), changes.join(", "))
        })
    })
}

fn is_always_identity(table: &Table, position: usize) -> bool {
    column(table, position).is_ok_and(|column| Traits::of(column).always_identity)
}
