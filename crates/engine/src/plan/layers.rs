//! Each table's scope: the request's, overridden by the per-table entries that match the table.

use std::collections::BTreeSet;

use rowproof_model::{Error, Side, Table};

use super::columns::{Mention, ParsedScope};
use super::pair::Pair;
use super::selector::Selector;
use crate::{Request, Scope};

pub(super) struct Layers<'a> {
    all: Vec<Layer<'a>>,
    /// For each pair, the positions of its layers.
    covering: Vec<BTreeSet<usize>>,
}

struct Layer<'a> {
    /// None for the request's own, which covers every table.
    selector: Option<Selector>,
    scope: ParsedScope<'a>,
    /// The column names of its options that some table has. `None` until a table has been seen.
    used: Option<BTreeSet<Mention<'a>>>,
}

impl<'a> Layers<'a> {
    pub(super) fn new(request: &'a Request) -> Result<Self, Vec<Error>> {
        let layer = |selector, scope| {
            Ok::<_, Vec<Error>>(Layer { selector, scope: ParsedScope::new(scope)?, used: None })
        };
        let mut layers = vec![layer(None, &request.scope)?];
        for entry in &request.per_table {
            layers.push(layer(Some(Selector::parse(&entry.table)?), &entry.scope)?);
        }
        Ok(Layers { all: layers, covering: Vec::new() })
    }

    /// Notes which layers apply to each pair. From now on, a pair's number is its position in `pairs`.
    pub(super) fn cover<'p>(&mut self, pairs: impl IntoIterator<Item = &'p Pair>) {
        let layers = |pair: &Pair| pair.entries.iter().map(|entry| entry + 1).chain([0]).collect();
        self.covering = pairs.into_iter().map(layers).collect();
    }

    pub(super) fn scope_of(&self, number: usize) -> Scope {
        let layers = self.covering[number].iter().map(|&at| &self.all[at]);
        layers.fold(Scope::default(), |beneath, layer| beneath.under(layer.scope.given.clone()))
    }

    pub(super) fn saw(&mut self, number: usize, source: &Table, target: &Table) {
        for &at in &self.covering[number] {
            let layer = &mut self.all[at];
            layer.used.get_or_insert_default().extend(layer.scope.names_in(source, target));
        }
    }

    /// Whether some column name in the options has not been found in any table yet.
    pub(super) fn has_unmet_names(&self) -> bool {
        let none = BTreeSet::new();
        self.all.iter().any(|layer| !layer.scope.unused(layer.used.as_ref().unwrap_or(&none)).is_empty())
    }

    /// The column names that none of their layer's tables has.
    pub(super) fn unused(&self) -> Vec<Error> {
        let of = |layer: &Layer<'a>| {
            let errors = layer.used.iter().flat_map(|used| layer.scope.unused(used));
            let locate = |error: Error| match &layer.selector {
                Some(selector) => error.in_settings_of(&selector.text),
                None => error,
            };
            errors.map(locate).collect::<Vec<_>>()
        };
        self.all.iter().flat_map(of).collect()
    }
}

impl Scope {
    /// Overrides it with `top`, as `TableScope` describes.
    pub fn under(self, top: Scope) -> Scope {
        let mut all = self;
        // Destructured in full, so that a new field cannot be forgotten.
        let Scope {
            key,
            columns,
            exclude,
            renamed,
            mut filters,
            tolerances,
            trim,
            empty_is_null,
            zero_date_is_null,
            time_zone,
            exact,
            allow_rounding,
            epochs,
            allow_row_security,
            mut expressions,
            write_expressions,
            insert_expressions,
            mut soft_deletes,
            mut latest,
            pipeline,
            mut queries,
            mut csv,
        } = top;
        all.key = if key.is_empty() { all.key } else { key };
        all.columns = if columns.is_empty() { all.columns } else { columns };
        all.time_zone = time_zone.or(all.time_zone);
        all.pipeline = pipeline.or(all.pipeline);
        all.exclude.extend(exclude);
        all.renamed.retain(|old| renamed.iter().all(|new| new.source != old.source));
        all.renamed.extend(renamed);
        all.tolerances.extend(tolerances);
        all.trim.extend(trim);
        all.empty_is_null |= empty_is_null;
        all.zero_date_is_null |= zero_date_is_null;
        all.exact |= exact;
        all.allow_rounding.extend(allow_rounding);
        all.epochs.extend(epochs);
        all.allow_row_security |= allow_row_security;
        replace_by_column(&mut all.write_expressions, write_expressions);
        replace_by_column(&mut all.insert_expressions, insert_expressions);
        for side in Side::BOTH {
            all.csv[side].append(&mut csv[side]);
            all.filters[side].append(&mut filters[side]);
            replace_by_column(&mut all.expressions[side], std::mem::take(&mut expressions[side]));
            all.soft_deletes[side] = soft_deletes[side].take().or(all.soft_deletes[side].take());
            if !latest[side].is_empty() {
                all.latest[side] = std::mem::take(&mut latest[side]);
            }
            all.queries[side] = queries[side].take().or(all.queries[side].take());
        }
        all
    }
}

fn replace_by_column(all: &mut Vec<(String, String)>, later: Vec<(String, String)>) {
    for (column, sql) in later {
        all.retain(|(earlier, _)| *earlier != column);
        all.push((column, sql));
    }
}

#[cfg(test)]
mod tests {
    use rowproof_model::Sides;

    use super::*;
    use crate::TableScope;

    #[test]
    fn later_entries_replace_keys_and_expressions_and_add_filters() {
        let scope = |word: &str| Scope {
            key: vec![word.to_owned()],
            filters: Sides { source: vec![word.to_owned()], target: Vec::new() },
            write_expressions: vec![("v".to_owned(), word.to_owned())],
            ..Scope::default()
        };
        let per_table = ["a*", "ab"].map(|table| TableScope { table: table.to_owned(), scope: scope(table) });
        let request = Request { scope: scope("all"), per_table: per_table.into(), ..Request::default() };
        let pair = |entries| Pair { entries, ..Pair::of(Sides::default()) };
        let mut layers = Layers::new(&request).unwrap();
        layers.cover(&[vec![], vec![0], vec![0, 1]].map(pair));
        let words = ["all", "a*", "ab"];
        for (number, word) in words.into_iter().enumerate() {
            let Scope { key, filters, write_expressions, .. } = layers.scope_of(number);
            assert_eq!((key, write_expressions), (scope(word).key, scope(word).write_expressions));
            assert_eq!(filters.source, words[..=number]);
        }
    }
}
