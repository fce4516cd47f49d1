//! Columns, from their rows in the catalog.

use rowproof_model::Result;
use rowproof_model::structure::{Collation, Column, ColumnType, Expression, Identity, Table, Term, Values};

use super::Server;
use crate::Record;
use crate::mysql::{kind, labels, qualified, quote, quoted};
use crate::structure::AskAll;
use crate::structure::expression::Scope;
use crate::structure::values::{limits, repertoire, size, values};
use crate::tokens::Syntax;

/// LONGTEXT and LONGBLOB hold more than this, which is as much as a server takes in one statement.
const UNLIMITED: u64 = 1 << 30;

pub(super) fn read(server: &Server, schema: &str, records: &[Record]) -> Vec<Column> {
    let plain = Vec::from_iter(records.iter().map(column));
    let scope = Scope { syntax: Syntax::MySql, schema, columns: &plain };
    let complete = |(column, record): (&Column, &Record)| {
        let extra = record.text(11).to_ascii_lowercase();
        let on_update = extra.split_once("on update ").and_then(|(_, rest)| rest.split([' ', ',']).next());
        let generated = Some(record.text(12)).filter(|text| !text.is_empty());
        let default = default(server, column, record).filter(|_| generated.is_none());
        Column {
            clock_digits: default.as_deref().and_then(|text| scope.clock_digits(text)),
            is_invisible: extra.contains("invisible"),
            default: default.and_then(|text| scope.default_of(column, &text)),
            identity: extra.contains("auto_increment").then_some(Identity::ByDefault),
            generated: generated.map(|text| scope.value(&server.expression(text))),
            on_update: on_update.and_then(|text| scope.default_of(column, text)),
            ..column.clone()
        }
    };
    plain.iter().zip(records).map(complete).collect()
}

fn column(record: &Record) -> Column {
    let values = held(record);
    Column {
        name: record.owned(1),
        nullable: record.flag(4),
        collation: match values {
            Values::Text { is_padded, .. } => collation(record.text(6), is_padded),
            _ => Collation::default(),
        },
        kind: ColumnType {
            declared: record.owned(3),
            values,
            is_parsed: record.text(2) == "json",
            ..ColumnType::default()
        },
        ..Column::default()
    }
}

fn held(record: &Record) -> Values {
    let (name, declared) = (record.text(2), record.text(3));
    let (digits, is_unsigned) = (size(declared).unwrap_or(0), declared.contains("unsigned"));
    let bytes = record.number(8).filter(|&bytes| bytes < UNLIMITED);
    match (name, values(&kind(name, declared, size(declared), limits(declared), digits), declared)) {
        ("enum", _) => Values::Enum(labels(declared)),
        ("set", _) => Values::Set(labels(declared)),
        ("bit", Values::Other(_)) => Values::Bits { max: size(declared), is_fixed: true },
        (_, Values::Integer { min, max, .. }) => {
            Values::Integer { min, max, is_flag: declared == "tinyint(1)" }
        }
        (_, Values::Decimal { limits, .. }) => Values::Decimal { limits, is_unsigned },
        (_, Values::Float { bits, .. }) => Values::Float { bits, limits: limits(declared), is_unsigned },
        (_, Values::Text { is_padded, .. }) => {
            let (max_chars, max_bytes) =
                if name.ends_with("char") { (record.number(7), None) } else { (None, bytes) };
            Values::Text { max_chars, max_bytes, repertoire: repertoire(record.text(5)), is_padded }
        }
        _ if crate::mysql::is_geometry(name) => {
            let shape = name.replace("geomcollection", "geometrycollection");
            Values::Other(
                record.number::<u32>(13).map_or(shape.clone(), |srid| format!("{shape} srid {srid}")),
            )
        }
        (_, Values::Bytes { .. }) => Values::Bytes { max: bytes, is_fixed: name == "binary" },
        (_, Values::Time { digits, .. }) => Values::Time { digits, has_zone: false, is_span: true },
        ("timestamp", _) => Values::Timestamp { digits, has_zone: true, years: Some((1970, 2038)) },
        (_, other) => other,
    }
}

/// The name says what it ignores. Two that ignore case still differ on such pairs as `ß` and `ss`.
fn collation(full_name: &str, is_padded: bool) -> Collation {
    let name = full_name.split_once('_').map_or(full_name, |(_, name)| name);
    let has = |part: &str| name.split('_').any(|each| each == part);
    // The general collations of Unicode ignore accents, and those of the older sets do not.
    let keeps_accents = has("as") || (name == "general_ci" && !full_name.starts_with('u'));
    Collation {
        name: name.to_owned(),
        ignores_case: has("ci"),
        ignores_accents: has("ai") || (has("ci") && !keeps_accents),
        ignores_trailing_spaces: !is_padded && !has("nopad") && !has("0900"),
        ignores_more: has("ci") || has("ai"),
    }
}

/// As SQL. MariaDB gives that, and MySQL gives a constant bare.
fn default(server: &Server, column: &Column, record: &Record) -> Option<String> {
    let shown = record.flag(9).then(|| record.text(10))?;
    Some(match &column.kind.values {
        _ if server.is_mariadb => shown.to_owned(),
        _ if record.text(11).contains("DEFAULT_GENERATED") => server.expression(shown),
        Values::Timestamp { .. } if shown.starts_with("CURRENT_TIMESTAMP") => shown.to_owned(),
        Values::Boolean | Values::Bits { .. } | Values::Integer { .. } | Values::Decimal { .. } => {
            shown.to_owned()
        }
        // The catalog stops at the first zero.
        Values::Bytes { max, is_fixed } if shown.starts_with("0x") && server.is_mysql_since([8, 0, 0]) => {
            let digits = max.filter(|_| *is_fixed).map_or(0, |max| max.min(255) as usize * 2);
            format!("x'{:0<digits$}'", shown.trim_start_matches("0x"))
        }
        _ => quoted(shown),
    })
}

/// MariaDB's JSON is a LONGTEXT with a certain check.
pub(super) fn recognise_json(table: &mut Table) {
    for column in table.columns.iter_mut().filter(|column| column.kind.declared == "longtext") {
        let clause = format!("json_valid({})", quote(&column.name));
        let Some(at) = table.checks.iter().position(|check| check.condition.text == clause) else { continue };
        table.checks.remove(at);
        column.kind =
            ColumnType { declared: "json".to_owned(), values: Values::Json, ..ColumnType::default() };
        column.collation = Collation::default();
        if let Some(default) = column.default.take_if(|default| default.columns().next().is_none()) {
            column.default =
                Scope { syntax: Syntax::MySql, schema: "", columns: &[] }.default_of(column, &default.text);
        }
    }
}

/// A string with a `?` may have had any character beyond U+FFFF there, and so is only this engine's word for it. A default
/// that is just a string is left to `correct_defaults`.
pub(super) fn doubt_question_marks(table: &mut Table) {
    let of_columns = table.columns.iter_mut().flat_map(|column| {
        column.default.iter_mut().filter(|default| default.terms.len() > 1).chain(&mut column.generated)
    });
    let of_indexes = table.indexes.iter_mut().flat_map(|index| &mut index.parts).map(|part| &mut part.value);
    let all = of_columns.chain(of_indexes).chain(table.checks.iter_mut().map(|check| &mut check.condition));
    for term in all.flat_map(|expression| &mut expression.terms) {
        if let Term::Text(text) = term
            && text.contains('?')
        {
            *term = Term::Native(quoted(text));
        }
    }
}

/// The catalog has `?` for each character beyond U+FFFF, and spoils bytes that are no text. DEFAULT() gives the true
/// value, on a row of NULLs, if the column is nullable. Otherwise a default with a `?` is only this engine's word for it.
pub(super) fn correct_defaults(ask: &mut AskAll<'_>, tables: &mut [Table]) -> Result<()> {
    let (mut queries, mut defaults) = (Vec::new(), Vec::new());
    for Table { name, columns, .. } in tables {
        for Column { name: column, default, kind, .. } in columns {
            let Some(default) = default.as_mut() else { continue };
            let value = format!("DEFAULT(t.{})", quote(column));
            let value = match (&default.terms[..], &kind.values) {
                ([Term::Text(text)], Values::Text { .. }) if text.contains('?') => {
                    format!("CONVERT({value} USING utf8mb4)")
                }
                ([Term::Bytes(_)], _) => value,
                _ => continue,
            };
            let from = format!("(SELECT 1) one LEFT JOIN {} t ON FALSE", qualified(name));
            queries.push(format!("SELECT CONCAT('x', HEX({value})) FROM {from}"));
            defaults.push(default);
        }
    }
    for (default, answer) in defaults.into_iter().zip(ask(&queries)?) {
        let bytes = answer.ok().and_then(|rows| hex::decode(rows.first()?.text(0).strip_prefix('x')?).ok());
        match (bytes, &default.terms[..]) {
            (Some(bytes), [Term::Bytes(_)]) => {
                let hex = hex::encode(bytes);
                *default = Expression { text: format!("x'{hex}'"), terms: vec![Term::Bytes(hex)] };
            }
            (Some(bytes), _) => {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                *default = Expression { text: quoted(&text), terms: vec![Term::Text(text)] };
            }
            (None, _) if default.text.contains('?') => {
                default.terms = vec![Term::Native(default.text.clone())]
            }
            (None, _) => {}
        }
    }
    Ok(())
}
