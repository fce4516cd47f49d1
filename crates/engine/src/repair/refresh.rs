//! `rowproof refresh`: replacing whole tables' rows. Tables that foreign keys connect share one transaction.

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;
use rowproof_model::{Error, RepairResult, RepairedTable, Result, Sides};

use super::rounds::Commit;
use super::{Destination, Prepared, RepairTask, Session};
use crate::Request;
use crate::plan::{Entry, Plan};

/// Never fails: what went wrong is in the result, whose verdict is then `Failed`.
pub fn refresh(task: RepairTask<'_>, request: &Request) -> RepairResult {
    task.run(|task, result| {
        let plan = task.plan(request, result)?;
        let absent = plan.entries.iter().map(Entry::subject).filter(|subject| plan.is_absent(subject));
        let names = Vec::from_iter(absent.filter_map(|subject| subject.names.source.clone()));
        let plan = task.with_created_tables(plan, request, &mut result.tables)?;
        // Filters and columns are planned only for tables that exist.
        result.not_compared.clone_from(&plan.not_compared);
        let outcome = task.prepare(plan, &request.strategy, &mut result.tables).and_then(|prepared| {
            task.refresh_all(&prepared, request, &mut result.tables)?;
            if !request.strategy.keep_going && result.tables.iter().any(|table| !table.errors.is_empty()) {
                return Ok(());
            }
            task.move_other_sequences(request, &prepared, result)
        });
        for table in result.tables.iter_mut().filter(|_| task.repair.create) {
            table.created = table.subject.names.source.as_ref().is_some_and(|name| names.contains(name));
        }
        outcome
    })
}

impl RepairTask<'_> {
    fn refresh_all(
        &mut self,
        prepared: &Prepared,
        request: &Request,
        tables: &mut Vec<RepairedTable>,
    ) -> Result<(), Vec<Error>> {
        if prepared.strategy.live.is_some() {
            return self
                .in_session(prepared, |session, to| session.repair_tables(to, Commit::EachBatch, tables));
        }
        let (groups, mut errors) = (self.connected_groups(prepared)?, Vec::new());
        if groups.len() > 1 && matches!(self.destination, Destination::Apply(_)) {
            self.check_ahead(&groups)?;
        }
        for group in groups {
            errors.extend(self.refresh_group(&group, tables).err().into_iter().flatten());
            let has_failed = !errors.is_empty() || tables.iter().any(|table| !table.errors.is_empty());
            if self.context.stop.is_requested() || (has_failed && !request.strategy.keep_going) {
                errors.extend((!has_failed).then(Error::interrupted));
                break;
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// Checks every group's limits before any is emptied, since only the last may show that the sides are swapped.
    fn check_ahead(&mut self, groups: &[Prepared]) -> Result<(), Vec<Error>> {
        let mut objections = Vec::new();
        for group in groups {
            self.in_session(group, |session, _| {
                for (at, reader) in session.readers.iter().enumerate() {
                    let rows = if session.repair.force {
                        Sides::default()
                    } else {
                        reader.count(session.strategy.threads)?
                    };
                    objections.extend(session.table_objections(
                        at,
                        rows.target.saturating_sub(rows.source),
                        rows.target,
                    ));
                }
                Ok(())
            })?;
        }
        if objections.is_empty() { Ok(()) } else { Err(objections) }
    }

    fn connected_groups(&mut self, prepared: &Prepared) -> Result<Vec<Prepared>, Vec<Error>> {
        let leaders = self.in_session(prepared, |session, _| {
            let mut sets = UnionFind::<usize>::new(session.targets.all.len());
            for (parent, target) in session.targets.all.iter().enumerate() {
                let children = target.inbound.iter().filter_map(|&fk| session.targets.fks[fk].child_target);
                children.for_each(|child| _ = sets.union(parent, child));
            }
            // A trigger may write any other table, which must not have had its verdict already.
            if session.targets.all.iter().any(|target| session.fires_triggers(target)) {
                (1..session.targets.all.len()).for_each(|table| _ = sets.union(0, table));
            }
            Ok(sets.into_labeling())
        })?;
        let Prepared { plan, strategy, options } = prepared;
        let mut groups: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        leaders
            .into_iter()
            .zip(plan.entries.iter().cloned())
            .for_each(|(leader, entry)| groups.entry(leader).or_default().push(entry));
        let group = |entries| {
            let plan = Plan { servers: plan.servers.clone(), entries, ..Plan::default() };
            Prepared { plan, strategy: strategy.clone(), options: *options }
        };
        Ok(groups.into_values().map(group).collect())
    }

    /// Reloads the tables in bulk if they are empty, or if `--no-undo` allows it and nothing else is lost. Otherwise
    /// writes their differences, in one transaction.
    fn refresh_group(&mut self, group: &Prepared, tables: &mut Vec<RepairedTable>) -> Result<(), Vec<Error>> {
        let has_descendants =
            group.plan.tables().any(|table| table.tables.target.inheritance.reads_descendants);
        let plan_reload = |session: &Session<'_>, destination: &Destination<'_>| match has_descendants {
            true => Ok(Err("a reload would move the rows of children into their parent".to_owned())),
            false => session.plan_reload(destination),
        };
        self.in_session(group, |session, destination| match plan_reload(session, destination)? {
            Ok(reload) => session.reload(&reload, destination, tables),
            Err(why) => {
                let first = tables.len();
                let outcome = session.repair_tables(destination, Commit::Once, tables);
                tables[first..].iter_mut().for_each(|table| {
                    table.notes.push(format!("only its differences are written, because {why}"))
                });
                outcome
            }
        })
    }
}
