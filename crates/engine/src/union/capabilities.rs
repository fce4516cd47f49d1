//! What the union can do besides reading. Each answer errs as the most cautious source's does.

use std::collections::BTreeSet;
use std::time::Duration;

use rowproof_model::{
    Advice, Advisable, Column, Constraints, Deletion, Descent, Error, Feed, Fence, Inflow, Origin, Outline,
    Outlines, Output, Positions, Queries, Read, Repairable, Replication, Result, Role, Script, Sequence,
    SequenceObject, Table, TableName, Upstream, WriteMark, WriteMarks, WriteOptions,
};

use super::connection::{Member, UnionConnection};
use super::read::condition_for_each;
use super::table::{Layout, Part, encode, merge};
use super::{SEPARATOR, column, never_written};
use crate::placeholders::fill;

impl UnionConnection {
    /// Asks each source that contributes to `table`, and gives each answer with its part.
    fn each_part<T>(
        &mut self,
        table: &Table,
        mut ask: impl FnMut(&mut Member, &Part) -> Result<T>,
    ) -> Result<Vec<(Part, T)>> {
        let mut parts = Layout::of(table)?.parts.into_iter().peekable();
        let answers = self.each(|member| {
            let part = parts.next_if(|part| part.source == member.number);
            part.map(|part| ask(member, &part).map(|answer| (part, answer))).transpose()
        })?;
        Ok(answers.into_iter().flatten().collect())
    }

    /// For each source, its own of `tables`. Some may be known only by name.
    fn own_tables(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Table>>> {
        let (mut own, mut named) = (vec![Vec::new(); self.members.len()], Vec::new());
        for table in tables {
            match Layout::of(table) {
                Ok(layout) => layout.parts.into_iter().for_each(|part| own[part.source].push(part.table)),
                Err(_) => named.push(table.name.clone()),
            }
        }
        for listed in self.find(&named)? {
            for (own, name) in own.iter_mut().zip(listed.names) {
                own.extend(name.map(|name| Table { name, kind: listed.entry.kind, ..Table::default() }));
            }
        }
        Ok(own)
    }
}

impl Outlines for UnionConnection {
    fn outline(&mut self) -> Result<Outline> {
        let outlines = self.each(|member| member.connection.outline())?;
        let name_limit = outlines.first().and_then(|first| first.name_limit);
        let name_limit = name_limit.filter(|_| outlines.iter().all(|it| it.name_limit == name_limit));
        let (mut all, mut unlisted) = (Outline { name_limit, ..Outline::default() }, BTreeSet::new());
        for (member, own) in self.members.iter().zip(outlines) {
            let shared = |name| member.shared_name(name, &self.home);
            let counts = |it: &Descent| !member.excludes(&it.child.schema, &it.child.name);
            let descent = |it: Descent| Descent { child: shared(it.child), parent: shared(it.parent), ..it };
            all.lineage.extend(own.lineage.into_iter().filter(counts).map(descent));
            all.extension_tables.extend(own.extension_tables.into_iter().map(shared));
            if member.has_other_schemas {
                all.large_objects = all.large_objects.or(own.large_objects);
                all.has_large_objects |= own.has_large_objects;
            }
            unlisted.extend(own.unlisted);
            if !member.source.excluded_tables.is_empty() {
                unlisted.insert("the tables that a source excludes".to_owned());
            }
        }
        Ok(Outline { unlisted: unlisted.into_iter().reduce(|all, one| format!("{all}; {one}")), ..all })
    }

    fn check_listing(&mut self, schema: Option<&str>) -> Result<Option<Error>> {
        let home = self.home.clone();
        let problems = self.each(|member| {
            let own = match schema {
                Some(schema) => member.own_schema(schema, &home).map(|own| Some(own.to_owned())),
                None => Some((!member.has_other_schemas).then(|| member.home.clone())),
            };
            let Some(own) = own else { return Ok(None) };
            Ok(member.connection.check_listing(own.as_deref())?.map(|error| member.source.blame(error)))
        })?;
        Ok(problems.into_iter().flatten().next())
    }
}

impl Advisable for UnionConnection {
    fn advise(&mut self, name: &TableName, advice: &Advice) -> Result<Option<Table>> {
        self.describe_all(std::slice::from_ref(name), Some(advice))?.pop().transpose()
    }
}

impl Queries for UnionConnection {
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        let (home, redact) = (self.home.clone(), self.redact);
        let listed = self.find(std::slice::from_ref(name))?;
        let parts = self.each(|member| {
            // A file that holds rows of the table is asked too, since its rows must not be left out in silence.
            let held = listed.first().and_then(|listed| listed.names[member.number].clone());
            let Some(own) = member.expected(name, &home).or(held) else { return Ok(None) };
            let table = member.connection.describe_query(&own, &fill(query, &own, member.name_quote)?)?;
            member.part(table, redact).map(Some)
        })?;
        merge(name, parts.into_iter().flatten().collect(), self.members.len())
    }

    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        let own = self.each_part(table, |it, part| {
            let expression = fill(expression, &part.table.name, part.name_quote)?;
            it.connection.describe_expression(&part.table, name, &expression)
        })?;
        let merged = column::merge(&Vec::from_iter(own.iter().map(|(part, it)| (part.name.as_str(), it))))?;
        let native = encode(&Vec::from_iter(own.iter().map(|(part, column)| (part.source, column))))?;
        Ok(Column { native, ..merged })
    }

    fn undeleted(&mut self, table: &Table, column: &Column, deletion: &Deletion) -> Result<String> {
        let at = table.columns.iter().position(|it| it == column);
        let conditions = self.each_part(table, |member, part| {
            let own = at.and_then(|at| part.table.columns.get((*part.positions.get(at)?)?));
            let own =
                own.ok_or_else(|| Error::new("there is no such column").with_help("add it to this source"))?;
            if own.loose != column.loose
                || std::mem::discriminant(&own.kind) != std::mem::discriminant(&column.kind)
            {
                return Err(Error::new(format!("the sources have it as {}", column.declared))
                    .with_help("give each source a `where` for its live rows"));
            }
            member.connection.undeleted(&part.table, own, deletion)
        })?;
        condition_for_each(&Vec::from_iter(conditions.into_iter().map(|(part, sql)| (part.source, sql))))
    }

    /// Includes the sources' own tables and their relatives, which the union's identities and names do not show.
    fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        let mut parts = Vec::new();
        for read in reads {
            for part in Layout::of(read.table)?.parts {
                let columns = Vec::from_iter(0..part.table.columns.len());
                parts.push((part.filter_with(read.filter)?, columns, part));
            }
        }
        let origins = self.each(|member| {
            let own = parts.iter().filter(|(_, _, part)| part.source == member.number);
            let reads = Vec::from_iter(own.map(|(filter, columns, part)| Read {
                filter: filter.as_deref(),
                ..Read::new(&part.table, Output::unordered(columns))
            }));
            let stored = Vec::from_iter(reads.iter().map(|read| read.table).filter(|it| it.query.is_none()));
            let relatives = relatives(&member.connection.outline()?.lineage, &stored);
            let relatives = member.connection.describe(&relatives)?;
            let identities = stored.iter().copied().chain(relatives.iter().flatten());
            let mut origins = Vec::from_iter(identities.map(|table| Origin::Table(table.identity.clone())));
            origins.extend(member.connection.origins(&reads)?);
            Ok(origins)
        })?;
        Ok(origins.concat())
    }

    fn ask(&mut self, _sql: &str) -> Result<Option<String>> {
        Err(Error::new("one heartbeat cannot speak for several sources").with_help("leave out --fence-query"))
    }
}

/// The tables above and below `tables`, at any depth.
fn relatives(lineage: &[Descent], tables: &[&Table]) -> Vec<TableName> {
    let mut all = BTreeSet::new();
    for goes_up in [true, false] {
        let (mut found, mut waiting) = (BTreeSet::new(), Vec::from_iter(tables.iter().map(|it| &it.name)));
        let steps =
            lineage.iter().map(|it| if goes_up { (&it.child, &it.parent) } else { (&it.parent, &it.child) });
        let steps = BTreeSet::from_iter(steps);
        let least = TableName::default();
        while let Some(next) = waiting.pop() {
            let onward = steps.range((next, &least)..).take_while(|(from, _)| *from == next);
            waiting.extend(onward.map(|&(_, to)| to).filter(|&to| found.insert(to.clone())));
        }
        all.extend(found);
    }
    all.into_iter().collect()
}

impl WriteMarks for UnionConnection {
    fn write_mark(&mut self, table: &Table) -> Result<Option<WriteMark>> {
        let marks = self.each_part(table, |member, Part { table, .. }| {
            // A file's scans fail if it changes, unless it keeps versions.
            let holds_still =
                table.is_file && !table.incarnation.iter().any(|id| id.starts_with(Table::VERSION_ID));
            if holds_still { Ok(Some(WriteMark::default())) } else { member.connection.write_mark(table) }
        })?;
        let marks: Option<Vec<_>> =
            marks.into_iter().map(|(part, mark)| Some((part.source, mark?))).collect();
        let Some(marks) = marks else { return Ok(None) };
        let newer: Option<Vec<_>> =
            marks.iter().map(|(source, it)| Some((*source, it.newer_rows.clone()?))).collect();
        let state = Vec::from_iter(marks.into_iter().map(|(_, mark)| mark.state)).join(SEPARATOR);
        Ok(Some(WriteMark { state, newer_rows: newer.as_deref().map(condition_for_each).transpose()? }))
    }
}

/// Only for the sequences, which a repair moves the target's past.
impl Repairable for UnionConnection {
    fn constraints(&mut self, _tables: &[&Table]) -> Result<Vec<Constraints>> {
        Err(never_written())
    }

    fn script(&mut self, _options: &WriteOptions) -> Result<Box<dyn Script>> {
        Err(never_written())
    }

    fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
        let of_table = |table: &&Table| {
            let found = self.each_part(table, |member, part| {
                let own = member.connection.sequences(&[&part.table])?.concat().into_iter();
                let shared = |it: Sequence| {
                    let name = format!("{} of `{}`", it.name, part.name);
                    Some(Sequence { column: part.shared_position(it.column)?, name, ..it })
                };
                Ok(Vec::from_iter(own.filter_map(shared)))
            })?;
            Ok(found.into_iter().flat_map(|(_, sequences)| sequences).collect())
        };
        tables.iter().map(of_table).collect()
    }

    /// Of those that share a name: one that cannot be read, or else the one that has come furthest.
    fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>> {
        let home = self.home.clone();
        let all = self.each(|member| {
            let own = member.connection.sequence_objects()?.into_iter();
            let own = own.filter(|it| member.has_other_schemas || it.name.schema == member.home);
            Ok(Vec::from_iter(
                own.map(|it| SequenceObject { name: member.shared_name(it.name, &home), ..it }),
            ))
        })?;
        let mut all = Vec::from_iter(all.into_iter().flatten());
        all.sort_by_key(|SequenceObject { name, state, .. }| {
            (
                name.clone(),
                !state.is_hidden,
                if state.ascending { state.next.saturating_neg() } else { state.next },
            )
        });
        all.dedup_by(|later, first| later.name == first.name);
        Ok(all)
    }
}

impl Replication for UnionConnection {
    fn role(&mut self, tables: &[&Table]) -> Result<Role> {
        let own = self.own_tables(tables)?;
        let roles = self.each(|member| member.connection.role(&Vec::from_iter(&own[member.number])))?;
        let (mut all, mut protocols) = (Role::default(), Vec::new());
        for (member, Role { inflows, followers, .. }) in self.members.iter().zip(roles) {
            let named = |it: Inflow| Inflow {
                description: format!("{} (`{}`)", it.description, member.source.name),
                ..it
            };
            all.inflows.extend(inflows.into_iter().map(named));
            all.followers.seen.extend(followers.seen);
            all.followers.may_be_more |= followers.may_be_more;
            protocols.push(followers.protocol);
        }
        all.followers.protocol = protocols.join(SEPARATOR);
        Ok(all)
    }

    fn feeds(&mut self, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
        let own = self.own_tables(tables)?;
        let feeds =
            self.each(|member| member.connection.feeds(inflow, &Vec::from_iter(&own[member.number])))?;
        Ok(feeds.into_iter().max().unwrap_or(Feed::No))
    }

    fn upstreams(&mut self, _tables: &[&Table]) -> Result<Vec<Upstream>> {
        Err(one_at_a_time())
    }
}

impl Positions for UnionConnection {
    fn fences(&mut self, _upstream: &Upstream, _tables: &[&Table]) -> Result<Vec<Result<Fence, String>>> {
        Err(one_at_a_time())
    }

    fn position(&mut self, _fence: &Fence) -> Result<String> {
        Err(one_at_a_time())
    }

    fn has_applied(&mut self, _fence: &Fence, _position: &str) -> Result<bool> {
        Err(one_at_a_time())
    }

    fn lag(&mut self) -> Result<Option<Duration>> {
        Ok(self.each(|member| member.connection.lag())?.into_iter().flatten().max())
    }
}

/// Fences are found and passed through `Context::each_source`.
fn one_at_a_time() -> Error {
    Error::new("each source has a replication position of its own")
}
