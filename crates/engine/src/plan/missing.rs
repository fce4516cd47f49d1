//! The columns and key of a table that a refresh is to create on the target.

use rowproof_model::{Column, Error, Result, Side, Sides, Table, TableName};

use super::columns::find;
use super::derived::{Visible, describe, find_stored};
use crate::{Context, Scope};

/// A table that only the source has.
#[derive(Clone)]
pub(crate) struct MissingTable {
    /// Its `Subject::number`.
    pub number: usize,
    /// Its name on the source, and the name that it will have on the target.
    pub names: Sides<TableName>,
    pub scope: Scope,
    /// Whether row values must stay out of the output.
    pub redact: bool,
}

impl MissingTable {
    pub(crate) fn sources(context: &Context, all: &[MissingTable]) -> Result<Vec<Result<Table>>> {
        let wanted: Vec<_> = all.iter().map(|absent| (&absent.names.source, &absent.scope)).collect();
        let tables = describe(context, Side::Source, &wanted).map_err(|error| error.on(Side::Source))?;
        let settle = |(table, absent): (Result<Table>, &MissingTable)| {
            super::file_types::infer_types(context, &absent.scope, Side::Source, &table?, None, absent.redact)
        };
        Ok(tables.into_iter().zip(all).map(settle).collect())
    }

    /// The table to create for `source`, and the positions of its key.
    pub(crate) fn shape(&self, mut source: Table) -> Result<(Table, Vec<usize>)> {
        // By its identity an engine knows a table of its own, whose types it copies as they are declared.
        if crate::union::has_foreign_types(&source) {
            source.identity.clear();
        }
        let scope = &self.scope;
        let expressions = [&scope.expressions.target, &scope.write_expressions, &scope.insert_expressions];
        let keeps_old_rows = scope.soft_deletes.target.is_some()
            || !scope.latest.target.is_empty()
            || scope.pipeline.is_some();
        if keeps_old_rows || expressions.iter().any(|given| !given.is_empty()) {
            return Err(Error::new("its transformations need columns whose types only the target can know")
                .with_help("create the table yourself, and run again"));
        }
        let marked = scope.soft_deletes.source.as_ref().and_then(|given| find_stored(&source, &given.column));
        let shown = Visible::of(&source, marked).table;
        let versions = Vec::from_iter(scope.latest.source.iter().filter_map(|name| find(&shown, name)));
        let Table { mut columns, mut indexes, .. } = shown;
        // The new table holds one version of each row, so its key has none.
        indexes.iter_mut().for_each(|index| index.columns.retain(|at| !versions.contains(at)));
        indexes.retain(|index| !index.columns.is_empty());
        let is_key = |at: usize| indexes.iter().any(|index| index.primary && index.columns.contains(&at));
        for (at, column) in columns.iter_mut().enumerate().filter(|(_, column)| column.expression.is_some()) {
            (column.expression, column.generated, column.nullable) = (None, false, !is_key(at));
        }
        Ok(shape_to_create(scope, Table { columns, indexes, ..source }))
    }
}

/// The columns of `source` that `scope` compares, under the names that it maps them to, and the positions of
/// their key: the primary key, or else a NOT NULL unique index.
fn shape_to_create(scope: &Scope, source: Table) -> (Table, Vec<usize>) {
    let named = |names: &[String]| names.iter().filter_map(|name| find(&source, name)).collect::<Vec<_>>();
    let (excluded, chosen, given_key) = (named(&scope.exclude), named(&scope.columns), named(&scope.key));
    let is_wanted = |at: &usize| {
        !excluded.contains(at) && (chosen.is_empty() || chosen.contains(at) || given_key.contains(at))
    };
    // Without --key, the table's own key is compared although --columns leaves it out.
    let can_be_key = |at: &usize| if given_key.is_empty() { !excluded.contains(at) } else { is_wanted(at) };
    let keys =
        source.indexes.iter().filter(|index| index.is_key(&source) && index.columns.iter().all(can_be_key));
    let key = keys
        .min_by_key(|index| (!index.primary, index.columns.len()))
        .map_or(&[][..], |index| &index.columns);
    let kept: Vec<usize> = (0..source.columns.len()).filter(|at| is_wanted(at) || key.contains(at)).collect();
    let column = |&at: &usize| {
        let renamed = scope.renamed.iter().rfind(|names| find(&source, &names.source) == Some(at));
        let column = source.columns[at].clone();
        Column { name: renamed.map_or(column.name, |names| names.target.clone()), ..column }
    };
    let columns = kept.iter().map(column).collect();
    let key = key.iter().filter_map(|at| kept.binary_search(at).ok()).collect();
    (Table { columns, indexes: Vec::new(), ..source }, key)
}
