//! Pairing the columns whose names differ only in case and separators, as `shipNote` and `ship_note` do.

use rowproof_model::{Side, Sides, Table};

use super::names::{self, Limits};
use crate::Scope;

/// Adds such pairs to `scope` as `--map` would. An option may then name the column as either side does.
pub(super) fn pair_columns(scope: &mut Scope, tables: Sides<&Table>) {
    let is_same = |one: &str, other: &str| one.to_lowercase() == other.to_lowercase();
    let free = Sides::from_fn(|side| {
        let marker = scope.soft_deletes.target.iter().filter(|_| side == Side::Target).map(|it| &it.column);
        let taken = Vec::from_iter(scope.renamed.iter().map(|names| &names[side]).chain(marker));
        let columns = &tables[side].columns;
        let is_replacement = |at: usize| {
            columns[at].expression.is_some() && columns[..at].iter().any(|it| it.name == columns[at].name)
        };
        let all = (0..columns.len()).filter(|&at| !is_replacement(at)).map(|at| columns[at].name.as_str());
        Vec::from_iter(all.filter(|name| !taken.iter().any(|taken| is_same(taken, name))))
    });
    let partners = names::pair_loosely(free.as_ref().map(Vec::as_slice), Limits::default());
    let pairs = free.source.iter().zip(partners);
    let pairs = pairs.filter_map(|(&source, at)| Some(Sides { source, target: free.target[at?] }));
    for pair in pairs.filter(|&pair| names::differ_in_separators(pair)) {
        for side in Side::BOTH {
            let misnamed =
                names_of_columns(scope, side).into_iter().filter(|it| is_same(it, pair[side.other()]));
            misnamed.for_each(|name| pair[side].clone_into(name));
        }
        scope.renamed.push(pair.map(str::to_owned));
    }
}

/// The names in the options that stand for columns of `side`.
fn names_of_columns(scope: &mut Scope, side: Side) -> Vec<&mut String> {
    let Scope {
        key, columns, exclude, trim, allow_rounding, tolerances, epochs, latest, soft_deletes, ..
    } = scope;
    let mut names = Vec::from_iter(&mut latest[side]);
    if side == Side::Source {
        names.extend([key, columns, exclude, trim, allow_rounding].into_iter().flatten());
        names.extend(tolerances.iter_mut().filter_map(|(name, _)| name.as_mut()));
        names.extend(epochs.iter_mut().map(|(name, _)| name));
        names.extend(soft_deletes.source.iter_mut().map(|marker| &mut marker.column));
    }
    names
}
