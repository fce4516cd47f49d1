//! Choosing the column types of a CSV file, which has none, from the table that it is compared with.

use rowproof_model::{Advice, Column, Result, Side, Sides, Table, Type};

use super::columns::find;
use super::file_filters;
use crate::{Context, Scope};

/// Returns the tables with each file's columns typed.
pub(super) fn infer_both(
    context: &Context,
    scope: &Scope,
    tables: Sides<Result<Table>>,
    redact: bool,
) -> Sides<Result<Table>> {
    let Sides { source: Ok(source), target: Ok(target) } = &tables else { return tables };
    if ![source, target].into_iter().any(crate::union::has_files) {
        return tables;
    }
    let (mut known, mut typed) = (Sides { source: source.clone(), target: target.clone() }, tables);
    // With two files, each must be described once before the other can take its types.
    let rounds = if known.all(|table| table.is_file) { 2 } else { 1 };
    for side in Side::BOTH.repeat(rounds) {
        typed[side] = infer_types(context, scope, side, &known[side], Some(&known[side.other()]), redact);
        if let Ok(table) = &typed[side] {
            known[side].clone_from(table);
        }
    }
    typed
}

pub(super) fn infer_types(
    context: &Context,
    scope: &Scope,
    side: Side,
    table: &Table,
    other: Option<&Table>,
    redact: bool,
) -> Result<Table> {
    if !crate::union::has_files(table) {
        return Ok(table.clone());
    }
    let partners = other.map(|other| partners(scope, side, other)).unwrap_or_default();
    let renamed = scope.renamed.iter().map(|names| &names[side]);
    let advice = Advice {
        settings: scope.csv[side].clone(),
        partners,
        ignored: file_filters::ignored(scope, side),
        has_key: !scope.key.is_empty(),
        named: scope.key.iter().chain(&scope.columns).chain(&scope.exclude).chain(renamed).cloned().collect(),
        redact,
        planned_versions: context.planned_versions(side),
        shares_filter: file_filters::shared(scope).next().is_some(),
        faces_database: other.is_some_and(|other| !other.is_file),
    };
    let advised = context.connect(side)?.advise(&table.name, &advice)?.unwrap_or_else(|| table.clone());
    Ok(Table { inheritance: table.inheritance.clone(), ..advised })
}

fn partners(scope: &Scope, side: Side, other: &Table) -> Vec<Column> {
    let mut columns = super::derived::Visible::of(other, None).table;
    for (name, _) in &scope.epochs {
        let pair = scope.renamed.iter().find(|names| names.source == *name);
        if let Some(at) = find(&columns, pair.map_or(name, |names| &names[side.other()])) {
            swap_epoch_type(&mut columns.columns[at]);
        }
    }
    let renamed =
        scope.renamed.iter().filter_map(|names| Some((find(&columns, &names[side.other()])?, &names[side])));
    for (at, name) in renamed.collect::<Vec<_>>() {
        columns.columns[at].name.clone_from(name);
    }
    columns.columns
}

/// Under `--epoch` the file holds counts where its partner holds times, and the other way round. Read as a date, the
/// count 19700102 would be another day.
fn swap_epoch_type(partner: &mut Column) {
    partner.kind = match partner.kind {
        Type::Date | Type::Timestamp { .. } | Type::Instant { .. } => Type::Decimal { limits: None },
        Type::Integer { .. } | Type::Decimal { .. } | Type::Float64 if !partner.loose => {
            Type::Instant { digits: 9 }
        }
        _ => return,
    };
}
