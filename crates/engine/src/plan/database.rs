//! Pairing all the tables of both databases, for a run that names none. Extensions' tables are left out.

use std::collections::HashMap;

use rowproof_model::{Result, Side, Sides, TableEntry, TableKind, TableName};

use super::catalog::{Catalog, Listed, Schemas, nothing_matched};
use super::names;
use super::pair::Pair;
use super::selector::Name;

impl Catalog<'_> {
    /// `all` matches every name.
    pub(super) fn whole_database(&mut self, all: &Name) -> Listed<Vec<Pair>> {
        let main_schemas = match self.main_schemas()? {
            Ok(main_schemas) => main_schemas,
            Err(problem) => return Ok(Err(problem)),
        };
        let others = self.other_schemas(&main_schemas)?;
        let mut listed = self.listings(&main_schemas)?;
        let mut rest = Vec::new();
        self.whole_schemas.push(main_schemas.clone());
        if self.servers.target.shows_default_schema {
            for schemas in self.pair_other_schemas(others) {
                let listed = self.listings(&schemas)?;
                self.whole_schemas.push(schemas.clone());
                // The target's schema of that name may hold the copy of another.
                let fresh = schemas.source.clone().filter(|name| Some(name) != main_schemas.target.as_ref());
                rest.extend(self.pair_all(all, schemas.target.or(fresh).as_ref(), &listed));
            }
        } else {
            let flattened = |schema: &String| Sides { source: Some(schema.clone()), ..main_schemas.clone() };
            self.whole_schemas.extend(others.source.iter().map(flattened));
            let namesakes = self.flatten(&others.source, &mut listed.source)?;
            let help =
                "another schema has a table of this name, so pair it yourself: 'schema.name=TARGET_NAME'";
            let alone = self.pair_all(all, None, &Sides { source: namesakes, target: Vec::new() });
            rest.extend(alone.into_iter().map(|pair| Pair { note: Some(help.to_owned()), ..pair }));
        }
        let mut pairs = self.pair_all(all, main_schemas.target.as_ref(), &listed);
        pairs.append(&mut rest);
        pairs.retain(|pair| pair.holder().is_none_or(|(side, name)| !self.families[side].is_extension(name)));
        pairs.extend(self.large_objects());
        let is_idle = pairs.is_empty() && !self.takes_other_objects;
        Ok(if is_idle { Err(nothing_matched("neither side has any")) } else { Ok(pairs) })
    }

    /// Each side's main schema. The two are paired whatever their names are.
    pub(super) fn main_schemas(&mut self) -> Listed<Schemas> {
        let mut main_schemas = self.servers.as_ref().map(|server| server.default_schema.clone());
        if self.servers.all(|server| server.shows_default_schema) {
            return Ok(Ok(if main_schemas.all(Option::is_some) { main_schemas } else { Schemas::default() }));
        }
        for flat in Side::BOTH.into_iter().filter(|&side| !self.servers[side].shows_default_schema) {
            let (database, side) = (self.schema(flat, None)?, flat.other());
            match database {
                Err(problem) => return Ok(Err(problem)),
                Ok(database) if self.servers[side].shows_default_schema => {
                    main_schemas[side] = self.main_schema(&database, side)?;
                }
                Ok(_) => {}
            }
        }
        Ok(Ok(main_schemas))
    }

    /// The schema of `side` that stands for the other side's `database`, which has no schemas. That is the default
    /// one, unless the tables are in one that is named after the database, where pgloader puts them.
    fn main_schema(&mut self, database: &String, side: Side) -> Result<Option<String>> {
        let (default, schemas) = (self.servers[side].default_schema.clone(), self.schemas(side)?);
        let wanted = self.limits()[side].map_or(database.as_str(), |limit| limit.cut(database));
        let Some(at) = names::find(wanted, schemas.iter().map(String::as_str)) else { return Ok(default) };
        let wanted = self.tables(side.other(), Some(database))?;
        let mut shares_a_table = |schema: Option<&String>| -> Result<bool> {
            let own = self.tables(side, schema)?;
            let [source, target] = [&wanted, &own].map(|listed| table_names(listed));
            Ok(names::pair(Sides { source: &source, target: &target }).iter().any(Option::is_some))
        };
        let has_moved = !shares_a_table(default.as_ref())? && shares_a_table(schemas.get(at))?;
        Ok(if has_moved { schemas.get(at).cloned() } else { default })
    }

    fn other_schemas(&mut self, main_schemas: &Schemas) -> Result<Sides<Vec<String>>> {
        let addresses = self.context.addresses();
        // Two addresses of one database stand for the two schemas that they select.
        let is_one_database =
            addresses.source == addresses.target && main_schemas.source != main_schemas.target;
        Sides::try_from_fn(|side| {
            if is_one_database || !self.servers[side].shows_default_schema {
                return Ok(Vec::new());
            }
            let is_other = |schema: &&String| Some(*schema) != main_schemas[side].as_ref();
            Ok(self.schemas(side)?.iter().filter(is_other).cloned().collect())
        })
    }

    fn pair_other_schemas(&self, others: Sides<Vec<String>>) -> Vec<Schemas> {
        let lists = others.as_ref().map(|all| all.iter().map(String::as_str).collect::<Vec<_>>());
        let pairs = names::line_up(lists.as_ref().map(Vec::as_slice), self.limits());
        pairs.into_iter().map(|at| Sides::from_fn(|side| Some(others[side][at[side]?].clone()))).collect()
    }

    fn listings(&mut self, schemas: &Schemas) -> Result<Sides<Vec<TableEntry>>> {
        Sides::try_from_fn(|side| {
            if let Some(schema) = &schemas[side] {
                self.require_whole(side, Some(schema))?;
            }
            Ok(self.tables(side, schemas[side].as_ref())?.to_vec())
        })
    }

    fn pair_all(&self, all: &Name, schema: Option<&String>, listed: &Sides<Vec<TableEntry>>) -> Vec<Pair> {
        self.by_glob(Sides::from_fn(|_| all), schema, listed.as_ref().map(Vec::as_slice))
    }

    /// For a target without schemas: adds the uniquely named tables of `schemas` to `home`, and returns the others.
    fn flatten(&mut self, schemas: &[String], home: &mut Vec<TableEntry>) -> Result<Vec<TableEntry>> {
        let mut away = Vec::new();
        for schema in schemas {
            away.extend(self.tables(Side::Source, Some(schema))?.iter().cloned());
        }
        away.retain(|entry| {
            entry.kind == TableKind::Table && !self.families.source.is_extension(&entry.name)
        });
        let mut counts: HashMap<String, usize> = HashMap::new();
        for entry in home.iter().chain(&away) {
            *counts.entry(entry.name.name.to_lowercase()).or_default() += 1;
        }
        home.extend(away.extract_if(.., |entry| counts.get(&entry.name.name.to_lowercase()) == Some(&1)));
        Ok(away)
    }

    fn large_objects(&self) -> Option<Pair> {
        let names: Sides<Option<TableName>> = self.outlines.as_ref().map(|all| all.large_objects.clone());
        let lone = "it stands for the large objects, which the other side's engine does not have";
        let note = names.any(Option::is_none).then(|| lone.to_owned());
        self.outlines.any(|outline| outline.has_large_objects).then(|| Pair { note, ..Pair::of(names) })
    }
}

fn table_names(listed: &[TableEntry]) -> Vec<&str> {
    listed
        .iter()
        .filter(|entry| entry.kind == TableKind::Table)
        .map(|entry| entry.name.name.as_str())
        .collect()
}
