//! Reading the fingerprints of rowproof 0.1, which hashed the `Debug` text of its own types.
//!
//! That text is spelled out here, so that today's types are free to change.

use rowproof_model::{Column, Order, Side, Sides, Table, Type};
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_128;

use super::{ASPECTS, TablePrint};
use crate::plan::TablePlan;

#[derive(Deserialize)]
pub(super) struct Fingerprint {
    _addresses: Sides<String>,
    mode: String,
    live: bool,
    max_differences: Option<u64>,
    tables: Vec<Print>,
    _scopes: u128,
}

/// A table's names and aspects.
type Print = (Sides<Option<String>>, Option<[u128; 7]>);

impl From<Fingerprint> for super::Fingerprint {
    fn from(Fingerprint { mode, live, max_differences, tables, .. }: Fingerprint) -> Self {
        let without_rules = |[source, target, key, columns, _rules, filters, files]: [u128; 7]| {
            [source, target, key, columns, filters, files]
        };
        let table = |(names, aspects): (_, Option<_>)| TablePrint {
            names,
            aspects: aspects.map(without_rules),
            incarnations: Sides::default(),
        };
        let tables = tables.into_iter().map(table).collect();
        super::Fingerprint { version: 1, mode, live, max_differences, options: Default::default(), tables }
    }
}

/// The aspects as 0.1 would have hashed them. `None` for those about files, which it read in another way.
pub(super) fn aspects(plan: &TablePlan) -> [Option<u128>; ASPECTS.len()] {
    let sides =
        |[source, target]: [String; 2]| Some(format!("Sides {{ source: {source}, target: {target} }}"));
    [
        columns(&plan.tables.source),
        columns(&plan.tables.target),
        sides(Side::BOTH.map(|side| format!("{:?}", plan.key_columns(side)))),
        sides(Side::BOTH.map(|side| format!("{:?}", plan.columns[side])))
            .filter(|_| plan.tables.all(|table| !table.is_file && !table.inheritance.reads_descendants)),
        sides(Side::BOTH.map(|side| format!("{:?}", plan.filters[side]))),
        None,
    ]
    .map(|text| text.map(|text| xxh3_128(text.as_bytes())))
}

/// Whether 0.1 read the same rows, and judged their values as we do. It accepted rounded or respelled values wherever
/// the two sides' types differed, and it guessed the types in files.
pub(super) fn judged_as_today(plan: &TablePlan) -> bool {
    let is_exact = |column: &&Column| {
        !column.loose && matches!(column.kind, Type::Integer { .. } | Type::Decimal { .. } | Type::Boolean)
    };
    let is_text = |column: &&Column| !column.loose && matches!(column.kind, Type::Text { .. } | Type::Enum);
    let is_alike = |at: usize| {
        let pair @ Sides { source, target } = Sides::from_fn(|side| plan.column(side, at));
        let is_same = source.kind == target.kind && source.loose == target.loose;
        source.notation == target.notation && (is_same || pair.all(is_exact) || pair.all(is_text))
    };
    plan.tables.all(|table| !table.is_file) && (0..plan.rules.len()).all(is_alike)
}

fn columns(table: &Table) -> Option<String> {
    let all: Vec<_> = table.columns.iter().map(column).collect();
    (!table.is_file).then(|| format!("[{}]", all.join(", ")))
}

fn column(column: &Column) -> String {
    let Column { name, declared, loose, nullable, empty_is_null, generated, expression, .. } = column;
    let order = match column.order {
        Order::None => "None",
        Order::Own => "Own",
        Order::Canonical => "Canonical",
    };
    format!(
        "Column {{ name: {name:?}, declared: {declared:?}, kind: {}, loose: {loose}, nullable: {nullable}, \
         empty_is_null: {empty_is_null}, generated: {generated}, expression: {expression:?}, order: {order}, \
         digest_forms: [], native: \"\" }}",
        kind(&column.kind)
    )
}

fn kind(of: &Type) -> String {
    match of {
        Type::Boolean => "Boolean".into(),
        Type::Integer { min, max } => format!("Integer {{ min: {min}, max: {max} }}"),
        Type::Decimal { limits } => format!("Decimal {{ limits: {limits:?} }}"),
        Type::Float32 => "Float32".into(),
        Type::Float64 => "Float64".into(),
        Type::Text { padded, max_chars } => format!("Text {{ padded: {padded}, max_chars: {max_chars:?} }}"),
        Type::Bytes => "Bytes".into(),
        Type::Bits => "Bits".into(),
        Type::Date => "Date".into(),
        Type::Time { digits } => format!("Time {{ digits: {digits} }}"),
        Type::Timestamp { digits } => format!("Timestamp {{ digits: {digits} }}"),
        Type::Instant { digits } => format!("Instant {{ digits: {digits} }}"),
        Type::Interval => "Interval".into(),
        Type::Uuid => "Uuid".into(),
        Type::Json => "Json".into(),
        Type::Enum => "Enum".into(),
        Type::Array(element) => format!("Array({})", kind(element)),
        Type::Other => "Other".into(),
    }
}
