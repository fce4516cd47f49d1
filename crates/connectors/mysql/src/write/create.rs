//! The types for a new table's columns.

use std::collections::HashSet;

use rowproof_model::{Column, Error, Result, Table, TableName, Type};
use rowproof_sql::create::create_table;
use serde::{Deserialize, Serialize};

use super::dialect::MySqlWriteDialect;
use crate::session::{Facts, Flavour};
use crate::types::Native;

/// The most bytes in an index's entry, and what is set aside of them for each column that is not a string.
const KEY_BYTES: u64 = 3072;
const FIXED_KEY_BYTES: u64 = 36;
/// The VARCHARs of a row share 65,535 bytes, and short ones also share half a page. A TEXT takes few of either.
const VARCHAR_CHARS: u64 = 1800;

const EXACT_COLLATIONS: [&str; 2] = ["utf8mb4_nopad_bin", "utf8mb4_0900_bin"];

#[derive(Serialize, Deserialize)]
pub(super) struct Types {
    collations: HashSet<String>,
    /// Those that only some releases have, and this one lacks.
    lacking: HashSet<String>,
}

impl Types {
    pub fn new(facts: &Facts, collations: HashSet<String>) -> Types {
        let mariadb = |release| facts.is_at_least(Flavour::MariaDb, release);
        let has = [
            ("inet6", mariadb([10, 5, 0])),
            ("inet4", mariadb([10, 10, 0])),
            // Earlier releases refuse some patterns of bits.
            ("uuid", mariadb([10, 11, 5])),
            ("vector", mariadb([11, 7, 0]) || facts.is_at_least(Flavour::MySql, [9, 0, 0])),
        ];
        Types {
            collations,
            lacking: has.into_iter().filter(|(_, has)| !has).map(|(name, _)| name.to_owned()).collect(),
        }
    }

    pub fn create_table(
        &self,
        dialect: &MySqlWriteDialect,
        name: &TableName,
        like: &Table,
        key: &[usize],
    ) -> Result<String> {
        let is_own = like.identity.starts_with("mysql/");
        let room = key_room(like, key);
        let declared = like.columns.iter().filter_map(max_chars).filter(|&chars| chars <= VARCHAR_CHARS);
        let has_row_room = declared.sum::<u64>() <= VARCHAR_CHARS;
        let statement = create_table(dialect, name, like, key, |column, in_key| {
            let same = is_own.then(|| self.same(column, in_key)).flatten();
            let kind = same.map_or_else(|| self.closest(column, in_key.then_some(room), has_row_room), Ok)?;
            // Without it, older releases make a TIMESTAMP NOT NULL.
            Ok(if column.nullable && !in_key { kind + " NULL" } else { kind })
        })?;
        Ok(statement + " ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARACTER SET utf8mb4")
    }

    /// The type of a column of MySQL or MariaDB, if this server has it.
    fn same(&self, column: &Column, in_key: bool) -> Option<String> {
        let Native { data_type, charset, collation, .. } = Native::of(column);
        let is_large = data_type.ends_with("text") || data_type.ends_with("blob") || data_type == "json";
        // The catalog shows `?` for some characters of labels.
        let has_lost_labels = charset == "utf8mb4" && column.declared.contains('?');
        if self.lacking.contains(data_type) || in_key && is_large || has_lost_labels {
            return None;
        }
        // Without the comment by which MariaDB marks an old format, or compression.
        let declared = match data_type {
            "enum" | "set" => &column.declared,
            _ => column.declared.split(" /*").next()?,
        };
        match data_type {
            // With this, the first TIMESTAMP of older releases is not stamped at each update.
            "timestamp" if in_key || !column.nullable => {
                Some(format!("{declared} DEFAULT '2000-01-01 00:00:00'"))
            }
            _ if collation.is_empty() || column.kind == Type::Json => Some(declared.to_owned()),
            _ => self
                .collations
                .contains(collation)
                .then(|| format!("{declared} CHARACTER SET {charset} COLLATE {collation}")),
        }
    }

    /// `key_room` is the bytes that the column may take in the primary key, if it is part of that.
    fn closest(&self, column: &Column, key_room: Option<u64>, has_row_room: bool) -> Result<String> {
        let text = |chars| self.text(column, chars, key_room, has_row_room);
        let digits = |digits: &u8| (*digits).min(6);
        Ok(match &column.kind {
            Type::Boolean => "boolean".to_owned(),
            Type::Integer { min, max } => integer(*min, *max),
            Type::Decimal { limits } => decimal(*limits),
            Type::Float32 => "float".to_owned(),
            Type::Float64 => "double".to_owned(),
            Type::Bytes => key_room.map_or("longblob".to_owned(), |room| format!("varbinary({room})")),
            Type::Date => "date".to_owned(),
            Type::Time { digits: kept } => format!("time({})", digits(kept)),
            // A TIMESTAMP holds only the years from 1970 to 2038. An instant is kept in UTC.
            Type::Timestamp { digits: kept } | Type::Instant { digits: kept } => {
                format!("datetime({})", digits(kept))
            }
            Type::Uuid if !self.lacking.contains("uuid") => "uuid".to_owned(),
            Type::Uuid => "char(36) CHARACTER SET ascii".to_owned(),
            Type::Json if key_room.is_none() => "json".to_owned(),
            _ => text(max_chars(column))?,
        })
    }

    fn text(
        &self,
        column: &Column,
        chars: Option<u64>,
        key_room: Option<u64>,
        has_row_room: bool,
    ) -> Result<String> {
        let kind = match (key_room, chars) {
            (Some(room), _) => format!("varchar({})", chars.unwrap_or(u64::MAX).min(room / 4)),
            (None, Some(chars)) if has_row_room && chars <= VARCHAR_CHARS => format!("varchar({chars})"),
            (None, _) => "longtext".to_owned(),
        };
        match EXACT_COLLATIONS.iter().find(|name| self.collations.contains(**name)) {
            Some(collation) => Ok(format!("{kind} COLLATE {collation}")),
            None if key_room.is_none() => Ok(format!("{kind} COLLATE utf8mb4_bin")),
            None => Err(Error::new(format!(
                "this server has no collation that tells apart every value of the key's column `{}`",
                column.name
            ))
            .with_help("create the table by hand, and run again")),
        }
    }
}

/// A loose column's declared length limits nothing.
fn max_chars(column: &Column) -> Option<u64> {
    match column.kind {
        Type::Text { max_chars, .. } if !column.loose => max_chars,
        _ => None,
    }
}

/// The most bytes that any string in the key may take, so that short ones are whole and long ones share the rest.
fn key_room(table: &Table, key: &[usize]) -> u64 {
    let need = |column: &Column| match column.kind {
        Type::Text { .. }
        | Type::Bytes
        | Type::Bits
        | Type::Enum
        | Type::Json
        | Type::Interval
        | Type::Array(_)
        | Type::Other => max_chars(column).map_or(u64::MAX, |chars| chars.saturating_mul(4)),
        _ => FIXED_KEY_BYTES,
    };
    let mut needs: Vec<u64> =
        key.iter().filter_map(|&position| table.columns.get(position)).map(need).collect();
    needs.sort_unstable();
    let mut left = KEY_BYTES;
    for (need, sharing) in needs.iter().zip((1..=needs.len() as u64).rev()) {
        if *need > left / sharing {
            return left / sharing;
        }
        left -= need;
    }
    KEY_BYTES
}

fn integer(min: i128, max: i128) -> String {
    for (name, bits) in [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32), ("bigint", 64)] {
        if min >= -(1 << (bits - 1)) && max < 1 << (bits - 1) {
            return name.to_owned();
        }
        if min >= 0 && max < 1 << bits {
            return format!("{name} unsigned");
        }
    }
    "decimal(39,0)".to_owned()
}

/// A DECIMAL has at most 65 digits, of which 30 may follow the point. A value beyond that is refused when written.
fn decimal(limits: Option<(u32, i32)>) -> String {
    let (precision, scale) =
        limits.map_or((65, 30), |(precision, scale)| (i64::from(precision), i64::from(scale)));
    let (whole, places) = ((precision - scale).max(0), scale.clamp(0, 30));
    format!("decimal({},{places})", (whole + places).clamp(1, 65))
}
