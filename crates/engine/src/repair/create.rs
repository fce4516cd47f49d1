//! `refresh --create`: making the tables that the target lacks.

use std::collections::BTreeSet;

use rowproof_model::{Error, NameLimit, RepairedTable, Result, Script, Side, Table, Verdict};

use super::{Destination, RepairTask};
use crate::plan::{Entry, MissingTable, Plan};
use crate::{Request, Topology};

impl RepairTask<'_> {
    /// The plan once the tables exist. A preview only says how each would be made.
    pub(super) fn with_created_tables(
        &self,
        mut plan: Plan,
        request: &Request,
        tables: &mut Vec<RepairedTable>,
    ) -> Result<Plan, Vec<Error>> {
        if !self.repair.create || plan.absent.is_empty() {
            return Ok(plan);
        }
        let is_absent = |entry: &mut Entry| plan.absent.iter().any(|it| it.number == entry.subject().number);
        let absent: Vec<Entry> = plan.entries.extract_if(.., is_absent).collect();
        if !plan.errors.is_empty() || !plan.can_run(&request.strategy) {
            return Err(plan.problems().cloned().collect());
        }
        let statements = self.create(&plan)?;
        if let Destination::Apply(_) = self.destination {
            return Plan::make(self.context, request);
        }
        for (entry, statement) in absent.into_iter().zip(statements) {
            let sql = Vec::from_iter(statement.split_whitespace()).join(" ");
            let table = RepairedTable::new(entry.subject().clone(), Verdict::Different);
            tables.push(RepairedTable {
                notes: vec![format!("it would be created and loaded: {sql}")],
                ..table
            });
        }
        Ok(plan)
    }

    /// Returns the statements, and runs them under `--apply`. All are generated before the first is run.
    fn create(&self, plan: &Plan) -> Result<Vec<String>> {
        let options = self.write_options(&Topology::of(self.context, plan)?)?;
        let sources = MissingTable::sources(self.context, &plan.absent)?;
        sources.iter().flatten().try_for_each(super::unwritable::check_source)?;
        let script =
            self.context.connect(Side::Target)?.script(&options).map_err(|error| error.on(Side::Target))?;
        let failed = |at: usize, error: Error| {
            error.context(format!("cannot create {}", plan.absent[at].names.target.name)).on(Side::Target)
        };
        let limit =
            self.context.connect(Side::Target)?.outline().map_err(|error| error.on(Side::Target))?.name_limit;
        let statement = |(at, source): (usize, Result<Table>)| {
            let source = source.map_err(|error| error.on(Side::Source));
            source
                .and_then(|source| plan.absent[at].shape(source))
                .map(|(like, key)| (with_names_cut(like, &plan.absent[at], limit), key))
                .and_then(|(like, key)| script.create_table(&plan.absent[at].names.target, &like, &key))
                .map_err(|error| failed(at, error))
        };
        let schemas = self.create_schemas(plan, &*script).map_err(|error| error.on(Side::Target))?;
        let statements = sources.into_iter().enumerate().map(statement).collect::<Result<Vec<_>>>()?;
        if let Destination::Apply(_) = self.destination {
            let (mut writer, _guard) = self.context.writer(&options)?;
            schemas.iter().try_for_each(|sql| writer.execute(sql)).map_err(|error| error.on(Side::Target))?;
            statements
                .iter()
                .enumerate()
                .try_for_each(|(at, sql)| writer.execute(sql).map_err(|error| failed(at, error)))?;
        }
        Ok(statements)
    }

    /// A statement for each schema that is to get a table, and that the target lacks.
    fn create_schemas(&self, plan: &Plan, script: &dyn Script) -> Result<Vec<String>> {
        let target = &plan.servers.target;
        let mut wanted: BTreeSet<&String> = plan.absent.iter().map(|it| &it.names.target.schema).collect();
        wanted
            .retain(|&schema| target.shows_default_schema && target.default_schema.as_ref() != Some(schema));
        let present =
            if wanted.is_empty() { Vec::new() } else { self.context.connect(Side::Target)?.schemas()? };
        wanted
            .into_iter()
            .filter(|schema| !present.contains(schema))
            .map(|it| script.create_schema(it))
            .collect()
    }
}

/// Cuts the column names to the target's limit. A name from `--map` stays whole, or it would no longer be found.
fn with_names_cut(mut table: Table, absent: &MissingTable, limit: Option<NameLimit>) -> Table {
    let Some(limit) = limit else { return table };
    let all: Vec<String> = table.columns.iter().map(|column| column.name.clone()).collect();
    for (column, name) in table.columns.iter_mut().zip(&all) {
        if absent.scope.renamed.iter().all(|names| names.target != *name) {
            column.name = limit.fit(name, all.iter().map(String::as_str)).to_owned();
        }
    }
    table
}
