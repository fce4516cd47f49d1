//! Which sources hold each table, and under what names.

use std::collections::{BTreeMap, BTreeSet};

use glob::{MatchOptions, Pattern};
use rowproof_model::{Advice, Error, Result, Table, TableEntry, TableKind, TableName};

use super::connection::{Member, UnionConnection};
use super::table::{Part, id_suffix, merge};
use super::{line_up, listed};
use crate::{placeholders, shown_sql};

/// A table of the union.
#[derive(Clone)]
pub(super) struct Listed {
    pub entry: TableEntry,
    /// Its name in each source that contributes to it.
    pub names: Vec<Option<TableName>>,
}

impl Member {
    /// Its name for a schema of the union, whose default one is `home`.
    pub(super) fn own_schema<'a>(&'a self, schema: &'a str, home: &str) -> Option<&'a str> {
        if schema == home { Some(&self.home) } else { self.has_other_schemas.then_some(schema) }
    }

    /// The union's name for one of its tables.
    pub(super) fn shared_name(&self, TableName { schema, name }: TableName, home: &str) -> TableName {
        TableName { schema: if schema == self.home { home.to_owned() } else { schema }, name }
    }

    /// Whether its settings leave out its table `name` of its own `schema`.
    pub(super) fn excludes(&self, schema: &str, name: &str) -> bool {
        let (options, qualified) =
            (MatchOptions { case_sensitive: false, ..MatchOptions::new() }, format!("{schema}.{name}"));
        self.source.excluded_tables.iter().any(|wanted| {
            let matches = |name: &str| {
                wanted == name || Pattern::new(wanted).is_ok_and(|glob| glob.matches_with(name, options))
            };
            matches(&qualified) || (schema == self.home && matches(name))
        })
    }

    /// Its name for the union's table, if it should have rows of it. A single file has those of only one.
    pub(super) fn expected(&self, table: &TableName, home: &str) -> Option<TableName> {
        let schema = self.own_schema(&table.schema, home).filter(|_| !self.is_table)?;
        let name = TableName { schema: schema.to_owned(), name: table.name.clone() };
        (!self.excludes(schema, &table.name)).then_some(name)
    }

    fn own_advice(&self, advice: &Advice) -> Advice {
        let own = |id: &String| id.strip_suffix(&id_suffix(&self.source.name)).map(str::to_owned);
        Advice {
            planned_versions: advice.planned_versions.iter().filter_map(own).collect(),
            ..advice.clone()
        }
    }

    /// Adds its own settings to the description of one of its tables.
    pub(super) fn part(&mut self, mut table: Table, redact: bool) -> Result<Part> {
        let (own_name, name_quote) = (table.name.clone(), self.name_quote);
        let filled = |sql: &String| placeholders::fill(sql, &own_name, name_quote);
        let filter = self.source.filter.as_ref().map(filled).transpose()?;
        table.notes.extend(filter.iter().map(|sql| format!("only rows where {}", shown_sql(sql, redact))));
        for (name, sql) in &self.source.expressions {
            let sql = &filled(sql)?;
            let column = self.connection.describe_expression(&table, name, sql).map_err(|error| {
                error
                    .context(format!("`{name}` cannot be {}", shown_sql(sql, redact)))
                    .or_help("check this source's `expression`: it is added to each of its tables")
            })?;
            table.columns.push(column);
            table.notes.push(format!("`{name}` is read as {}", shown_sql(sql, redact)));
        }
        let (source, name) = (self.number, self.source.name.clone());
        Ok(Part { source, name, table, filter, name_quote, positions: Vec::new() })
    }
}

impl UnionConnection {
    pub(super) fn listing(&mut self, schema: &str) -> Result<Vec<Listed>> {
        let home = self.home.clone();
        let entries = self.each(|member| {
            let Some(own) = member.own_schema(schema, &home).map(str::to_owned) else {
                return Ok(Vec::new());
            };
            let mut entries = member.connection.tables(&own)?;
            entries.retain(|entry| !member.excludes(&own, &entry.name.name));
            Ok(entries)
        })?;
        // Files that are all the sources are one table, whatever their names are.
        let given = self.members.iter().find_map(|member| member.source.table.as_ref());
        let only =
            given.or(entries.iter().flatten().next().map(|it| &it.name.name)).filter(|_| self.is_table());
        let names = Vec::from_iter(self.members.iter().zip(&entries).map(|(member, entries)| {
            let given = member.source.table.as_ref().or(only);
            Vec::from_iter(entries.iter().map(|entry| given.unwrap_or(&entry.name.name).as_str()))
        }));
        let join = |line: Vec<Option<usize>>| {
            let held =
                Vec::from_iter(line.iter().enumerate().filter_map(|(number, at)| Some((number, (*at)?))));
            let name = held.first().map_or("", |&(number, at)| names[number][at]);
            let has = |kind| held.iter().any(|&(number, at)| entries[number][at].kind == kind);
            let kind = [TableKind::Table, TableKind::Partition].into_iter().find(|&kind| has(kind));
            let own = line.iter().zip(&entries).map(|(at, entries)| Some(entries[(*at)?].name.clone()));
            let name = TableName { schema: schema.to_owned(), name: name.to_owned() };
            let entry = TableEntry { name, kind: kind.unwrap_or(TableKind::View) };
            let table = Listed { entry, names: own.collect() };
            // Both of these would go unnoticed in a run that does not select the table, and would hide rows from it.
            if has(TableKind::Table) && has(TableKind::Partition) {
                let message = format!("`{}` is a partition in only some sources", table.entry.name.name);
                return Err(Error::new(message).with_help("put it in the `exclude_table` of those"));
            }
            let file = held.iter().map(|&(number, _)| &self.members[number]).find(|member| member.is_table);
            match file.zip(self.check_held(&table).err()) {
                Some((file, error)) => Err(file
                    .source
                    .blame(error.context(format!("it is read as the table `{}`", table.entry.name.name)))
                    .with_help("name the table that the file belongs to, with `table` in its [[source]]")),
                None => Ok(table),
            }
        };
        line_up(&names).into_iter().map(join).collect()
    }

    /// A source may lack a table by mistake, or hide it from this user. Its rows would then pass for extra ones.
    fn check_held(&self, table: &Listed) -> Result<()> {
        let name = &table.entry.name;
        let lacks =
            |it: &&Member| table.names[it.number].is_none() && it.expected(name, &self.home).is_some();
        let lacking = Vec::from_iter(self.members.iter().filter(lacks).map(|member| &member.source.name));
        if lacking.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("there is no such table in {}", listed(lacking))).with_help(format!(
            "check the address and this user's privileges; a source that has no rows of it needs exclude_table = [\"{}\"]",
            if name.schema == self.home { name.name.clone() } else { format!("{}.{}", name.schema, name.name) }
        )))
    }

    /// One for each of `names`. A name that no listing has, like that of the large objects, is tried as it is.
    pub(super) fn find(&mut self, names: &[TableName]) -> Result<Vec<Listed>> {
        let mut known = BTreeMap::new();
        for schema in BTreeSet::from_iter(names.iter().map(|name| &name.schema)) {
            known.extend(self.listing(schema)?.into_iter().map(|it| (it.entry.name.clone(), it)));
        }
        let unlisted = |name: &TableName| Listed {
            entry: TableEntry { name: name.clone(), kind: TableKind::Table },
            names: self.members.iter().map(|member| member.expected(name, &self.home)).collect(),
        };
        Ok(names.iter().map(|name| known.get(name).cloned().unwrap_or_else(|| unlisted(name))).collect())
    }

    /// `advice` is for the sources that are files.
    pub(super) fn describe_all(
        &mut self,
        names: &[TableName],
        advice: Option<&Advice>,
    ) -> Result<Vec<Result<Table>>> {
        let (tables, redact) = (self.find(names)?, self.redact);
        let mut parts = Vec::from_iter(tables.iter().map(|it| self.check_held(it).map(|()| Vec::new())));
        self.each(|member| {
            let own = |at: usize| Some((at, tables[at].names[member.number].clone()?));
            let (places, own): (Vec<_>, Vec<_>) = (0..tables.len()).filter_map(own).unzip();
            for (at, table) in places.into_iter().zip(member.connection.describe(&own)?) {
                let Ok(found) = &mut parts[at] else { continue };
                let part = table.and_then(|table| {
                    let advised = match advice.filter(|_| table.is_file) {
                        Some(advice) => member.connection.advise(&table.name, &member.own_advice(advice))?,
                        None => None,
                    };
                    member.part(advised.unwrap_or(table), redact)
                });
                match part {
                    Ok(part) => found.push(part),
                    Err(error) => parts[at] = Err(member.source.blame(error)),
                }
            }
            Ok(())
        })?;
        let count = self.members.len();
        Ok(names.iter().zip(parts).map(|(name, parts)| merge(name, parts?, count)).collect())
    }
}
