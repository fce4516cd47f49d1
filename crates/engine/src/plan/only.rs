//! `Request::only_tables`: narrowing a run to some of the tables that it selects.
//!
//! The whole selection is paired first. So each table has the partner, the settings and the rows that it has in the
//! whole run, and nothing that the run leaves out can get in.

use rowproof_model::{Error, Server, Side, Sides};

use super::names;
use super::pair::{Pair, matching};
use super::selector::{Name, Qualified, Selector};

/// Takes out of `pairs`, and returns, those that none of `wanted` names.
pub(super) fn take_others(
    pairs: &mut Vec<Pair>,
    (wanted, excluded): (&[Selector], &[Pair]),
    servers: &Sides<Server>,
    errors: &mut Vec<Error>,
) -> Vec<Pair> {
    let mut is_kept = vec![wanted.is_empty(); pairs.len()];
    for selector in wanted {
        let found = named(pairs, selector, servers);
        if !found.contains(&true) {
            errors.push(unknown(selector, pairs, excluded, servers));
        }
        is_kept.iter_mut().zip(found).for_each(|(is_kept, is_found)| *is_kept |= is_found);
    }
    let mut is_kept = is_kept.into_iter();
    pairs.extract_if(.., |_| is_kept.next() == Some(false)).collect()
}

/// By the source's name, or else by the target's.
fn named(pairs: &[Pair], selector: &Selector, servers: &Sides<Server>) -> Vec<bool> {
    let on = |side: Side, name: &Qualified| named_on(side, pairs, name, &servers[side]);
    let by_source = on(Side::Source, &selector.source);
    match &selector.target {
        Some(target) => {
            by_source.into_iter().zip(on(Side::Target, target)).map(|(one, other)| one && other).collect()
        }
        None if by_source.contains(&true) => by_source,
        None => on(Side::Target, &selector.source),
    }
}

/// A name without a schema means the default schema's table, if the run has one.
fn named_on(side: Side, pairs: &[Pair], name: &Qualified, server: &Server) -> Vec<bool> {
    let alone = |pair: &Pair| Pair::of(Sides { source: pair.names[side].clone(), target: None });
    let tables = Vec::from_iter(pairs.iter().map(alone));
    let schema = name.schema.clone().or(server.default_schema.clone().map(Name::Plain));
    let at_home = matching(&tables, &Qualified { schema, ..name.clone() });
    if at_home.contains(&true) { at_home } else { matching(&tables, name) }
}

fn unknown(selector: &Selector, pairs: &[Pair], excluded: &[Pair], servers: &Sides<Server>) -> Error {
    let wanted = &selector.text;
    if named(excluded, selector, servers).contains(&true) {
        return Error::new(format!("--table names `{wanted}`, which the job excludes"))
            .with_help("take it out of the job's `exclude_table`, or name another table");
    }
    let distance = |name: &str| strsim::damerau_levenshtein(&wanted.to_lowercase(), &name.to_lowercase());
    let mut known = Vec::from_iter(pairs.iter().map(|pair| pair.subject(0, servers).selector));
    known.sort_by_cached_key(|pair| pair.split('=').map(distance).min());
    let known = Vec::from_iter(known.iter().map(|name| format!("`{name}`")));
    Error::new(format!("--table names `{wanted}`, which is not one of the job's tables")).with_help(
        match known.len() {
            0 => "check the job's `tables`".to_owned(),
            _ => format!("its tables, with the nearest first, are {}", names::some_of(&known)),
        },
    )
}
