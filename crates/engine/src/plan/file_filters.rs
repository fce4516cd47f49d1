//! What a filter on files needs of the plan. A file reads a filter by its own columns, and knows none of the rules.

use rowproof_model::{Column, Error, Side, Sides, Table, Type};

use super::columns::{ParsedScope, find};
use super::derived::mentions;
use crate::Scope;
use crate::rule::Rule;

/// The filters that both sides have.
pub(super) fn shared(scope: &Scope) -> impl Iterator<Item = &String> {
    scope.filters.source.iter().filter(|filter| scope.filters.target.contains(filter))
}

/// The excluded columns whose values do not matter. One that chooses the rows must be read with the usual care.
pub(super) fn ignored(scope: &Scope, side: Side) -> Vec<String> {
    let is_tested =
        |name: &str| scope.filters[side].iter().any(|filter| mentions(&filter.to_lowercase(), name));
    scope.exclude.iter().filter(|name| !is_tested(name)).cloned().collect()
}

/// Refuses a shared filter on a column whose sides spell one time differently, since it would select other rows on each.
pub(super) fn refusal(scope: &ParsedScope<'_>, tables: &Sides<Table>) -> Option<Error> {
    let filters = Vec::from_iter(shared(scope.given).map(|filter| bare(filter)));
    if filters.is_empty() || !Side::BOTH.into_iter().any(|side| crate::union::has_files(&tables[side])) {
        return None;
    }
    tables.source.columns.iter().enumerate().find_map(|(at, source)| {
        let name = &source.name;
        let tested_for_null = format!("{} is ", name.to_lowercase());
        filters.iter().find(|filter| mentions(&filter.replace(&tested_for_null, " "), name))?;
        let target = &tables.target.columns[find(&tables.target, name)?];
        let rule = Rule::choose(Sides { source, target }, &scope.for_writing(&tables.source, at))?;
        let is_instant = |column: &Column| matches!(column.kind, Type::Instant { .. });
        let flag = match () {
            () if rule.has_epoch() => "--epoch",
            () if rule.shifts_times() && (is_instant(source) || is_instant(target)) => "--time-zone",
            () => return None,
        };
        Some(
            Error::new(format!(
                "{flag} does not apply within a filter, so `{name}` would select other rows on each side"
            ))
            .with_help("give each side a filter in its own terms, with --source-where and --target-where"),
        )
    })
}

/// In lower case, without its strings or the quotes around its names.
fn bare(filter: &str) -> String {
    Vec::from_iter(filter.split('\'').step_by(2)).join(" ").replace(['"', '`', '[', ']'], "").to_lowercase()
}
