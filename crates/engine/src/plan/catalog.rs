//! Finding the tables that a selector names, on both sides.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use rowproof_model::{Error, Outline, Result, Server, Side, Sides, TableEntry, TableKind, TableName};

use super::family::Family;
use super::names::{self, Limits};
use super::pair::{Pair, matching};
use super::selector::{Name, Qualified, Selector};
use crate::Context;

/// A message names a schema's tables if it has no more than this.
const MOST_LISTED: usize = 5;

/// Both sides' listings, each read once.
pub(super) struct Catalog<'a> {
    pub context: &'a Context,
    pub servers: &'a Sides<Server>,
    pub outlines: &'a Sides<Outline>,
    pub families: Sides<Family<'a>>,
    /// Why the listings that globs were matched against may be incomplete.
    pub listing_problems: Vec<Error>,
    /// The schemas that a selector has taken whole.
    pub whole_schemas: Vec<Schemas>,
    /// Whether a whole schema without tables is worth taking, for its views, routines and sequences.
    pub takes_other_objects: bool,
    /// The listings that have been checked for completeness.
    checked: Sides<HashSet<Option<String>>>,
    queries: &'a Sides<Vec<Selector>>,
    schemas: Sides<Option<Rc<[String]>>>,
    tables: Sides<BTreeMap<String, Rc<[TableEntry]>>>,
}

/// The positions of the pairs, by their source table.
pub(super) type BySource = HashMap<Option<TableName>, Vec<usize>>;

/// A schema of each side that has one.
pub(crate) type Schemas = Sides<Option<String>>;

/// The outer error ends the run; the inner one is a problem to list with the others.
pub(super) type Listed<T> = Result<Result<T>>;

impl<'a> Catalog<'a> {
    pub(super) fn new(
        context: &'a Context,
        servers: &'a Sides<Server>,
        outlines: &'a Sides<Outline>,
        queries: &'a Sides<Vec<Selector>>,
    ) -> Self {
        let (families, (listing_problems, whole_schemas, checked, schemas, tables)) =
            (outlines.as_ref().map(Family::of), Default::default());
        Catalog {
            context,
            servers,
            outlines,
            families,
            listing_problems,
            whole_schemas,
            takes_other_objects: false,
            checked,
            queries,
            schemas,
            tables,
        }
    }

    pub(super) fn limits(&self) -> Limits {
        self.outlines.as_ref().map(|outline| outline.name_limit)
    }

    /// The tables and views of every schema that has been listed so far.
    pub(super) fn listed(&self, side: Side) -> impl Iterator<Item = &TableEntry> {
        self.tables[side].values().flat_map(|listed| listed.iter())
    }

    pub(super) fn is_listed(&self, side: Side, schema: &str) -> bool {
        self.tables[side].contains_key(schema)
    }

    fn listing_problem(&self, side: Side, schema: Option<&String>) -> Result<Option<Error>> {
        let listing_problem = self.context.connect(side)?.check_listing(schema.map(String::as_str));
        listing_problem.map_err(|error| error.on(side))
    }

    /// Adds to `listing_problems` unless this user sees every table of `schema`, or of all schemas if that is `None`.
    pub(super) fn require_whole(&mut self, side: Side, schema: Option<&String>) -> Result<()> {
        if self.checked[side].insert(schema.cloned()) {
            self.listing_problems
                .extend(self.listing_problem(side, schema)?.map(|listing_problem| listing_problem.on(side)));
        }
        Ok(())
    }

    /// Whether this user may not see some tables. A run that names its tables goes on regardless.
    pub(super) fn may_hide_tables(&self, side: Side) -> Result<bool> {
        let unchecked = self.servers[side]
            .default_schema
            .clone()
            .filter(|it| !self.checked[side].contains(&Some(it.clone())));
        let listing_problem =
            unchecked.map(|schema| self.listing_problem(side, Some(&schema))).transpose()?.flatten();
        Ok(listing_problem.is_some())
    }

    pub(super) fn schemas(&mut self, side: Side) -> Result<Rc<[String]>> {
        if self.schemas[side].is_none() {
            self.schemas[side] =
                Some(self.context.connect(side)?.schemas().map_err(|error| error.on(side))?.into());
        }
        Ok(self.schemas[side].clone().unwrap_or_default())
    }

    pub(super) fn tables(&mut self, side: Side, schema: Option<&String>) -> Result<Rc<[TableEntry]>> {
        let Some(schema) = schema else { return Ok(Rc::default()) };
        if !self.tables[side].contains_key(schema) {
            let mut tables = self.context.connect(side)?.tables(schema).map_err(|error| error.on(side))?;
            let is_default = self.servers[side].default_schema.as_ref() == Some(schema);
            for name in self.queries[side].iter().filter_map(|query| query.name_in(side, schema, is_default))
            {
                if names::find(name, tables.iter().map(|entry| entry.name.name.as_str())).is_none() {
                    let name = TableName { schema: schema.clone(), name: name.to_owned() };
                    tables.push(TableEntry { name, kind: TableKind::Table });
                }
            }
            tables.sort_by(|one, other| one.name.cmp(&other.name));
            self.tables[side].insert(schema.clone(), tables.into());
        }
        Ok(self.tables[side].get(schema).cloned().unwrap_or_default())
    }

    pub(super) fn select(&mut self, selector: &Selector) -> Listed<Vec<Pair>> {
        let servers = self.servers;
        if selector.text == Selector::EVERYTHING && !servers.any(|server| server.is_table) {
            return self.whole_database(&selector.source.table);
        }
        let files = Sides::try_from_fn(|side| {
            let schema = servers[side].default_schema.as_ref().filter(|_| servers[side].is_table);
            Ok::<_, Error>(self.tables(side, schema)?.first().map(|entry| entry.name.clone()))
        })?;
        self.select_named(&selector.with_files(files))
    }

    fn select_named(&mut self, selector: &Selector) -> Listed<Vec<Pair>> {
        let (schemas, lacking) = match self.pair_schemas(selector)? {
            Ok(schemas) => schemas,
            Err(problem) => return Ok(Err(problem)),
        };
        let wanted = Sides {
            source: &selector.source.table,
            target: &selector.target.as_ref().unwrap_or(&selector.source).table,
        };
        let lenient = selector.source.schema.as_ref().is_some_and(Name::is_glob);
        let mut pairs = Vec::new();
        for schema in &schemas {
            let listed = Sides::try_from_fn(|side| self.tables(side, schema[side].as_ref()))?;
            let listed = listed.as_ref().map(|listed| &**listed);
            match wanted {
                Sides { source: Name::Plain(source), target: Name::Plain(target) } if !lenient => {
                    match by_name(Sides { source, target }, schema, listed, self.limits()) {
                        Ok(pair) if pair.problem.is_some() && !selector.names_schema() => {
                            pairs.push(self.pointing_elsewhere(pair, Sides { source, target })?);
                        }
                        Ok(pair) => pairs.push(pair),
                        Err(problem) => return Ok(Err(lacking.unwrap_or(problem))),
                    }
                }
                _ => pairs.extend(self.by_glob(wanted, schema.target.as_ref(), listed)),
            }
            if wanted.all(|name| name.is_everything()) {
                self.whole_schemas.push(schema.clone());
            }
            for side in Side::BOTH.into_iter().filter(|_| !selector.is_plain()) {
                self.require_whole(side, schema[side].as_ref().filter(|_| !lenient))?;
            }
        }
        let Some(first) = pairs.first_mut() else {
            let is_whole = wanted.all(|name| name.is_everything()) && !schemas.is_empty();
            if self.takes_other_objects && is_whole && lacking.is_none() {
                return Ok(Ok(pairs));
            }
            let what =
                if selector.text == "*" { "neither side has any" } else { &format!("`{}`", selector.text) };
            return Ok(Err(lacking.unwrap_or_else(|| nothing_matched(what))));
        };
        // The problem goes on a table, not on the run, so that it does not keep a refresh from creating the tables.
        first.problem = lacking.or(first.problem.take());
        Ok(Ok(pairs))
    }

    /// If a side's default schema lacks a table that a run of the whole database would find, the problem says where.
    /// That table is not simply taken, since `refresh --create` is meant to make one in the default schema.
    fn pointing_elsewhere(&mut self, mut pair: Pair, wanted: Sides<&String>) -> Result<Pair> {
        let Ok(schemas) = self.main_schemas()? else { return Ok(pair) };
        let listed = Sides::try_from_fn(|side| self.tables(side, schemas[side].as_ref()))?;
        let found = by_name(wanted, &schemas, listed.as_ref().map(|listed| &**listed), self.limits());
        if let Some(found) = found.ok().filter(|found| found.problem.is_none()) {
            let selector = found.subject(0, self.servers).selector;
            let help = format!("it is in another schema, so name it as `{selector}`");
            pair.problem = pair.problem.map(|problem| problem.with_help(help));
        }
        Ok(pair)
    }

    /// Pairs the listed tables that match the globs. `schema` is the target's.
    pub(super) fn by_glob(
        &self,
        globs: Sides<&Name>,
        schema: Option<&String>,
        listed: Sides<&[TableEntry]>,
    ) -> Vec<Pair> {
        let tables = listed.map(|all| all.iter().filter(|entry| entry.kind == TableKind::Table).collect());
        let limits = self.limits();
        let new_name = |source: &str| {
            let all = listed.source.iter().map(|entry| entry.name.name.as_str());
            if globs.source == globs.target {
                limits.target.map_or(source, |limit| limit.fit(source, all)).to_owned()
            } else {
                let name = globs.target.around(globs.source.stem(source));
                let Some(limit) = limits.target.filter(|limit| limit.cut(&name) != name) else { return name };
                let all = Vec::from_iter(all.map(|other| globs.target.around(globs.source.stem(other))));
                limit.fit(&name, all.iter().map(String::as_str)).to_owned()
            }
        };
        let pair = |entries: Sides<Option<&TableEntry>>| {
            let names = entries.map(|entry| Some(entry?.name.clone()));
            let expected =
                || Some(TableName { schema: schema?.clone(), name: new_name(&names.source.as_ref()?.name) });
            let to_create = names.target.is_none().then(expected).flatten();
            let likeness = names.source.as_ref().zip(names.target.as_ref()).and_then(|(source, target)| {
                let names = Sides { source: source.name.as_str(), target: target.name.as_str() };
                likeness_note(Sides::from_fn(|side| stem(globs, side, names[side])), names.target)
            });
            let instead_of = likeness.as_ref().and_then(|_| expected());
            Pair { to_create, likeness, instead_of, ..Pair::of(names) }
        };
        // A glob takes no view or partition, but one with a like name may be what the other side's table copies.
        let mut rivals = HashSet::new();
        for side in Side::BOTH {
            let others = listed[side].iter().filter(|entry| entry.kind != TableKind::Table);
            let matched = others.map(|entry| entry.name.name.as_str()).filter(|it| globs[side].matches(it));
            rivals.extend(matched.map(|name| names::without_separators(stem(globs, side, name))));
        }
        let partners = |stems: Sides<&[&str]>| {
            let is_whole = globs.source == globs.target;
            let mut partners = names::pair_loosely(stems, limits.map(|it| it.filter(|_| is_whole)));
            for (&source, partner) in stems.source.iter().zip(&mut partners) {
                partner.take_if(|at| {
                    names::differ_in_separators(Sides { source, target: stems.target[*at] })
                        && rivals.contains(&names::without_separators(source))
                });
            }
            if let Some(limit) = limits.target.filter(|_| !is_whole) {
                // A prefix may make a name too long for the target.
                let cut = |stem: &str| limit.cut(&globs.target.around(stem)).to_lowercase();
                names::pair_rest(stems, &mut partners, cut);
            }
            partners
        };
        pair_matching(globs, tables, |entry| &entry.name.name, partners).into_iter().map(pair).collect()
    }

    /// The positions of the `pairs` that a per-table entry with `selector` applies to. One source may feed several
    /// targets, and other schemas may use its name, each with its own filter.
    pub(super) fn configured_by(
        &mut self,
        selector: &Selector,
        pairs: &[Pair],
        by_source: &BySource,
    ) -> Listed<Vec<usize>> {
        if !selector.is_plain() && selector.target.is_none() {
            let default =
                self.servers.source.default_schema.clone().filter(|_| selector.text != Selector::EVERYTHING);
            let schema = selector.source.schema.clone().or(default.map(Name::Plain));
            let matches = matching(pairs, &Qualified { schema, ..selector.source.clone() });
            return Ok(Ok((0..pairs.len()).filter(|&at| matches[at]).collect()));
        }
        let is_about = |own: &Pair, pair: &Pair| {
            let leaves_target_open = selector.target.is_none() && own.names.target.is_none();
            own.names_to_be() == pair.names_to_be()
                || (leaves_target_open && own.names.source == pair.names.source)
        };
        let covered = |own: Pair| {
            let alike = by_source.get(&own.names.source).into_iter().flatten().copied();
            alike.filter(move |&at| is_about(&own, &pairs[at]))
        };
        let covers = |own: Vec<Pair>| own.into_iter().flat_map(covered).collect();
        Ok(self.select(selector)?.map(covers))
    }

    /// The schemas that `selector` names. Also returns the problem if the target lacks the one that is named.
    fn pair_schemas(&mut self, selector: &Selector) -> Listed<(Vec<Schemas>, Option<Error>)> {
        let wanted = Sides {
            source: selector.source.schema.as_ref(),
            target: selector.target.as_ref().and_then(|target| target.schema.as_ref()),
        };
        if let Some(glob @ Name::Glob { .. }) = wanted.source {
            let globs = Sides { source: glob, target: wanted.target.unwrap_or(glob) };
            let all = Sides::try_from_fn(|side| self.schemas(side))?;
            let all = all.as_ref().map(|all| all.iter().collect());
            let limits = self.limits().map(|it| it.filter(|_| globs.source == globs.target));
            let pairs = pair_matching(globs, all, |schema| schema, |stems| names::pair_within(stems, limits));
            return Ok(Ok((
                pairs.into_iter().map(|pair| pair.map(Option::<&String>::cloned)).collect(),
                None,
            )));
        }
        let source = self.schema(Side::Source, wanted.source)?;
        let target = match (&source, wanted.source, wanted.target) {
            (Ok(source), Some(_), None) => self.counterpart(source)?,
            _ => self.schema(Side::Target, wanted.target)?,
        };
        Ok(source.and_then(|source| {
            let (target, lacking) = match (target, wanted.target.or(wanted.source)) {
                (Ok(target), _) => (target, None),
                (Err(problem), Some(Name::Plain(name))) if self.servers.target.shows_default_schema => {
                    (if wanted.target.is_some() { name } else { &source }.clone(), Some(problem))
                }
                (Err(problem), _) => return Err(problem),
            };
            Ok((vec![Sides { source: Some(source), target: Some(target) }], lacking))
        }))
    }

    /// The named schema, or the default one.
    pub(super) fn schema(&mut self, side: Side, wanted: Option<&Name>) -> Listed<String> {
        let Some(Name::Plain(wanted)) = wanted else {
            let none = || {
                Error::new("the address selects no database or schema")
                    .with_help("add one to it, or name tables as schema.name")
                    .on(side)
            };
            return Ok(self.servers[side].default_schema.clone().ok_or_else(none));
        };
        let of_large_objects = self.outlines[side].large_objects.as_ref().map(|name| &name.schema);
        if of_large_objects == Some(wanted) {
            return Ok(Ok(wanted.clone()));
        }
        let all = self.schemas(side)?;
        let known = || all.iter().map(String::as_str);
        Ok(names::find(wanted, known()).map(|at| all[at].clone()).ok_or_else(|| {
            let hint = names::suggestion(wanted, known());
            let help =
                format!("{hint}schemas with different names pair as 'source_schema.*=target_schema.*'");
            Error::new(format!("there is no schema `{wanted}`")).with_help(help).on(side)
        }))
    }

    /// The target's schema for a source schema that was named without one. On an engine without schemas that is the
    /// address's database, unless another database has exactly that name.
    fn counterpart(&mut self, source: &str) -> Listed<String> {
        let is_default = self.servers.source.default_schema.as_deref() == Some(source);
        let flat = self.servers.as_ref().map(|server| !server.shows_default_schema);
        if is_default && flat.any(|&flat| flat) && self.servers.target.default_schema.is_some() {
            return self.schema(Side::Target, None);
        }
        match self.schema(Side::Target, Some(&Name::Plain(source.to_owned())))? {
            Err(_) if is_default || flat.target => self.schema(Side::Target, None),
            named => Ok(named),
        }
    }
}

pub(super) fn nothing_matched(what: &str) -> Error {
    Error::new(format!("no table matched: {what}")).with_help(
        "check the database in each address, and name a schema other than the default as 'schema.*'",
    )
}

fn by_name(
    wanted: Sides<&String>,
    schemas: &Sides<Option<String>>,
    listed: Sides<&[TableEntry]>,
    limits: Limits,
) -> Result<Pair> {
    let known = |side: Side| listed[side].iter().map(|entry| entry.name.name.as_str());
    let find = |side: Side, name: &str| {
        let exact = listed[side].binary_search_by(|entry| entry.name.name.as_str().cmp(name)).ok();
        exact.or_else(|| names::find(name, known(side)))
    };
    // A typed name is cut to the length limit, as it would be in that side's own SQL.
    let find_typed =
        |side: Side| find(side, wanted[side]).or_else(|| find(side, limits[side]?.cut(wanted[side])));
    let partners = || {
        let all = Sides::from_fn(|side| known(side).collect::<Vec<_>>());
        names::pair_loosely(all.as_ref().map(Vec::as_slice), limits)
    };
    // One name may be typed as the target spells it.
    let source = find_typed(Side::Source).or_else(|| {
        let target = find_typed(Side::Target).filter(|_| wanted.source == wanted.target)?;
        partners().into_iter().position(|partner| partner == Some(target))
    });
    // Unless the target's name is given, it is the source's own spelling that pairs.
    let own = source.filter(|_| wanted.source == wanted.target);
    let spelling = own.map_or(wanted.target, |at| &listed.source[at].name.name);
    let target = match own {
        Some(at) => find(Side::Target, spelling).or_else(|| partners()[at]),
        None => find_typed(Side::Target),
    };
    let names = Sides::from_fn(|side| Some(listed[side][Sides { source, target }[side]?].name.clone()));
    let Some(side) = Side::BOTH.into_iter().find(|&side| names[side].is_none()) else {
        let target = names.target.as_ref().filter(|_| own.is_some()).map(|target| target.name.as_str());
        let likeness =
            target.and_then(|target| likeness_note(Sides { source: spelling.as_str(), target }, target));
        return Ok(Pair { is_named: true, likeness, ..Pair::of(names) });
    };
    let (name, schema) = (wanted[side], schemas[side].as_deref().unwrap_or_default());
    let hint = names::suggestion(name, known(side));
    if names.all(Option::is_none) {
        return Err(Error::new(format!("neither the source nor the target has a table `{name}`"))
            .with_help(format!("{hint}check its name and schema, and this user's privileges")));
    }
    // A workbook's sheets, or the table that a pipe is meant for, seldom have a name that is near.
    let hint = match listed[side].len() {
        1..=MOST_LISTED if hint.is_empty() => {
            format!("it has {}; ", Vec::from_iter(known(side).map(|name| format!("`{name}`"))).join(", "))
        }
        _ => hint,
    };
    let help = format!(
        "{hint}check this user's privileges; tables with different names pair as source_name=target_name"
    );
    let fitted =
        limits.target.map_or(&**spelling, |limit| limit.fit(spelling, known(Side::Source))).to_owned();
    Ok(Pair {
        to_create: names.source.as_ref().map(|_| TableName { schema: schema.to_owned(), name: fitted }),
        problem: Some(Error::new(format!("there is no table `{name}` in {schema}")).with_help(help).on(side)),
        is_named: true,
        ..Pair::of(names)
    })
}

fn likeness_note(names: Sides<&str>, target: &str) -> Option<String> {
    names::differ_in_separators(names).then(|| {
        format!("it is compared with the target's `{target}`, since the names differ only in separators")
    })
}

/// The part of a name by which it pairs.
fn stem<'a>(globs: Sides<&Name>, side: Side, name: &'a str) -> &'a str {
    if globs.source == globs.target { name } else { globs[side].stem(name) }
}

/// The items that match each side's glob: in pairs, or alone. `partners` pairs their stems.
fn pair_matching<'a, T>(
    globs: Sides<&Name>,
    mut items: Sides<Vec<&'a T>>,
    name: impl Fn(&'a T) -> &'a str,
    partners: impl FnOnce(Sides<&[&str]>) -> Vec<Option<usize>>,
) -> Vec<Sides<Option<&'a T>>> {
    Side::BOTH.into_iter().for_each(|side| items[side].retain(|item| globs[side].matches(name(item))));
    let stems =
        Sides::from_fn(|side| Vec::from_iter(items[side].iter().map(|&it| stem(globs, side, name(it)))));
    let pairs = names::line_up_with(partners(stems.as_ref().map(Vec::as_slice)), stems.target.len());
    pairs.into_iter().map(|at| Sides::from_fn(|side| Some(items[side][at[side]?]))).collect()
}
