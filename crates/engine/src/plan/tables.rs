//! From TABLE arguments to pairs of tables.

use std::collections::HashSet;

use rowproof_model::{Error, Outline, Result, Server, Side, Sides, TableKind};

use super::catalog::{BySource, Catalog};
use super::only;
use super::pair::{Pair, matching};
use super::selector::Selector;
use super::structure::WholeSchemas;
use crate::{Context, Request, Scope, placeholders};

pub(super) struct Selection {
    included: Vec<Selector>,
    excluded: Vec<Selector>,
    only: Vec<Selector>,
    /// The selectors of `Request::per_table`.
    configured: Vec<Selector>,
    /// The names that the user's queries stand for. No such tables need exist.
    queries: Sides<Vec<Selector>>,
    has_structure: bool,
}

pub(super) struct Resolved {
    /// Without duplicates.
    pub pairs: Vec<Pair>,
    pub excluded: Vec<Pair>,
    /// Those that are selected, and that `Request::only_tables` does not name.
    pub others: Vec<Pair>,
    /// The problems that belong to no pair.
    pub errors: Vec<Error>,
    /// Phrases for what else the databases hold.
    pub left_over: Vec<String>,
    pub schemas: WholeSchemas,
}

impl Selection {
    pub(super) fn parse(request: &Request) -> Result<Selection, Vec<Error>> {
        let mut errors = Vec::new();
        let mut parse = |texts: &[String]| -> Vec<Selector> {
            texts
                .iter()
                .filter_map(|text| Selector::parse(text).map_err(|error| errors.push(error)).ok())
                .collect()
        };
        let everything = [Selector::EVERYTHING.to_owned()];
        let included = parse(if request.tables.is_empty() { &everything } else { &request.tables });
        let entries = |keep: &dyn Fn(&Scope) -> bool| -> Vec<String> {
            request
                .per_table
                .iter()
                .filter(|entry| keep(&entry.scope))
                .map(|entry| entry.table.clone())
                .collect()
        };
        let (excluded, configured) = (parse(&request.excluded_tables), parse(&entries(&|_| true)));
        let only = parse(&request.only_tables);
        let mut with_query = |side: Side, is_kind: fn(&str) -> bool| {
            let has_query = |scope: &Scope| scope.queries[side].as_deref().is_some_and(is_kind);
            let all = has_query(&request.scope).then(|| included.clone());
            [all.unwrap_or_default(), parse(&entries(&has_query))].concat()
        };
        let is_for_one: fn(&str) -> bool = |query| !placeholders::names_table(query);
        let has_glob =
            Side::BOTH.into_iter().any(|side| !with_query(side, is_for_one).iter().all(Selector::is_plain));
        let queries = Sides::from_fn(|side| {
            with_query(side, |_| true).into_iter().filter(Selector::is_plain).collect()
        });
        let is_shared =
            request.scope.queries.any(|query| query.as_deref().is_some_and(is_for_one)) && included.len() > 1;
        if is_shared || has_glob {
            errors.push(
                Error::new("a query stands for one table, which must be named")
                    .with_help("give one TABLE, without a glob; it need not exist on the query's side. For several, write {table} in the query"),
            );
        }
        let selection = Selection {
            included,
            excluded,
            only,
            configured,
            queries,
            has_structure: request.compares_structure(),
        };
        if errors.is_empty() { Ok(selection) } else { Err(errors) }
    }

    fn take_excluded(&self, pairs: &mut Vec<Pair>) -> Vec<Pair> {
        let mut excluded = Vec::new();
        for selector in &self.excluded {
            let mut is_excluded = matching(pairs, &selector.source).into_iter();
            excluded.extend(pairs.extract_if(.., |_| is_excluded.next() == Some(true)));
        }
        excluded
    }

    /// Likeness is a guess, which gives way to what the user said: that one of the two tables has another partner, or
    /// that the target's is excluded.
    fn part_overruled(&self, pairs: Vec<Pair>) -> Vec<Pair> {
        let certain = pairs.iter().filter(|pair| pair.instead_of.is_none()).filter_map(Pair::both);
        let taken: HashSet<_> =
            certain.flat_map(|names| Side::BOTH.map(|side| (side, names[side].clone()))).collect();
        let mut kept = Vec::with_capacity(pairs.len());
        for pair in pairs {
            if pair.instead_of.is_none() {
                kept.push(pair);
                continue;
            }
            let target = [Pair::of(Sides { source: None, target: pair.names.target.clone() })];
            let is_taken =
                |side: Side| pair.names[side].clone().is_some_and(|name| taken.contains(&(side, name)));
            let is_excluded = self.excluded.iter().any(|it| matching(&target, &it.source) == [true]);
            if is_excluded || Side::BOTH.into_iter().any(is_taken) {
                let source = Pair::of(Sides { source: pair.names.source, target: None });
                kept.push(Pair { to_create: pair.instead_of, problem: pair.problem, ..source });
                kept.extend(target);
            } else {
                kept.push(pair);
            }
        }
        kept
    }

    pub(super) fn resolve(
        &self,
        context: &Context,
        servers: &Sides<Server>,
        outlines: &Sides<Outline>,
    ) -> Result<Resolved> {
        let mut catalog = Catalog::new(context, servers, outlines, &self.queries);
        catalog.takes_other_objects = self.has_structure;
        let (mut pairs, mut errors, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for selector in &self.included {
            match catalog.select(selector)? {
                Ok(found) => {
                    // A guess must not take the place of the same pair that the user named.
                    let is_new = |pair: &Pair| seen.insert((pair.names_to_be(), pair.instead_of.is_some()));
                    pairs.extend(found.into_iter().filter(is_new));
                }
                Err(problem) => errors.push(problem),
            }
        }
        errors.splice(..0, std::mem::take(&mut catalog.listing_problems));
        // Per-table entries are looked up in the same way, and select nothing.
        let mut whole_schemas = std::mem::take(&mut catalog.whole_schemas);
        let mut pairs = self.part_overruled(pairs);
        catalog.drop_partitions(&mut pairs);
        // With `'*' a=b`, neither `a` nor `b` is also listed as a table on one side only.
        let both = pairs.iter().filter_map(Pair::both);
        let paired: HashSet<_> =
            both.flat_map(|names| Side::BOTH.map(|side| (side, names[side].clone()))).collect();
        let is_paired = |pair: &Pair, side: Side| {
            pair.names[side].clone().is_some_and(|name| paired.contains(&(side, name)))
        };
        pairs.retain(|pair| {
            pair.both().is_some()
                || pair.problem.is_some()
                || !Side::BOTH.iter().any(|&side| is_paired(pair, side))
        });
        let mut by_source = BySource::new();
        for (at, pair) in pairs.iter().enumerate() {
            by_source.entry(pair.names.source.clone()).or_default().push(at);
        }
        for (entry, selector) in self.configured.iter().enumerate() {
            match catalog.configured_by(selector, &pairs, &by_source)? {
                Ok(covered) => covered.into_iter().for_each(|at| pairs[at].entries.push(entry)),
                Err(problem) => errors.extend((!self.included.contains(selector)).then_some(problem)),
            }
        }
        let excluded = self.take_excluded(&mut pairs);
        if pairs.is_empty() && !excluded.is_empty() {
            errors.push(
                Error::new("no table matched: every one is excluded").with_help("check --exclude-table"),
            );
        }
        let mut shared = catalog.shared_descendants(&pairs);
        let left_out = self.take_excluded(&mut shared);
        pairs.append(&mut shared);
        catalog.assign_descendants(&mut pairs, &left_out);
        let unlisted = catalog.list_everything()?;
        catalog.guard_descendants(&mut pairs, &self.excluded);
        let others = only::take_others(&mut pairs, (&self.only, &excluded), servers, &mut errors);
        if !self.only.is_empty() {
            whole_schemas.clear();
        }
        let is_whole =
            |schema: &String| whole_schemas.iter().any(|pair| pair.source.as_ref() == Some(schema));
        let views = catalog.listed(Side::Source).filter(|entry| {
            entry.kind == TableKind::View
                && is_whole(&entry.name.schema)
                && !catalog.families.source.is_extension(&entry.name)
        });
        let views = views.map(|entry| entry.name.clone()).collect();
        let schemas = WholeSchemas { pairs: whole_schemas, views, excluded: self.excluded.clone() };
        let left_over = catalog.left_over(&pairs, unlisted, self.has_structure.then_some(&schemas))?;
        Ok(Resolved { pairs, excluded, others, errors, left_over, schemas })
    }
}
