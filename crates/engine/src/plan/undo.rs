//! A plan for an undo: each table against its own journal, on every column and without allowances.

use std::sync::Arc;

use rowproof_model::{Error, JournalTable, Result, Side, Sides, Table};

use super::columns::ParsedScope;
use super::pair::Pair;
use super::{Entry, Plan, Planner, query_time};
use crate::context::PlanningTimeout;
use crate::rule::{Allowances, Rule};
use crate::{Context, Request, Scope, Strategy};

impl Plan {
    pub(crate) fn for_undo(
        context: &Context,
        strategy: &Strategy,
        journalled: &[JournalTable],
    ) -> Result<Plan, Vec<Error>> {
        let on_target = |error: Error| vec![error.on(Side::Target)];
        let server = context.server(Side::Target).map_err(on_target)?;
        let servers = Sides::from_fn(|_| server.clone());
        let query_times = Sides::from_fn(|_| query_time(strategy, &server));
        let (timeout, names) = (
            PlanningTimeout::new(context, &servers, query_times),
            Vec::from_iter(journalled.iter().map(|table| table.name.clone())),
        );
        timeout.set_tables(names.len(), "the undo".to_owned());
        let tables = timeout.during(|| context.connect(Side::Target)?.describe(&names)).map_err(on_target)?;
        let request = Request { strategy: strategy.clone(), ..Request::default() };
        let scope = Scope::default();
        let planner = Planner { request: &request, scope: ParsedScope::new(&scope)?, query_times };
        let entry = |(number, (then, now)): (usize, (&JournalTable, Result<Table>))| {
            let failed = |error: Error| {
                vec![error.context(format!("cannot undo {}", then.name.name)).on(Side::Target)]
            };
            let mut table = now.map_err(failed)?;
            if then.has_descendants() {
                super::inheritance::include_descendants(&mut table);
            }
            let spelled = super::spellings::add_to_target(context, &mut table).map_err(failed)?;
            let columns = positions(then, &table).map_err(failed)?;
            let subject = Pair::of(Sides::from_fn(|_| Some(then.name.clone()))).subject(number, &servers);
            let mut plan = planner.blank(subject, Sides::from_fn(|_| table.clone()));
            plan.spelled = spelled;
            let exact = Allowances { exact: true, ..Allowances::default() };
            plan.rules = columns
                .iter()
                .map(|&at| Rule::choose(Sides::from_fn(|_| &table.columns[at]), &exact).unwrap_or_default())
                .collect();
            let subject = Arc::make_mut(&mut plan.subject);
            subject.columns = then
                .values()
                .iter()
                .map(|(name, _)| rowproof_model::Heading { name: name.clone(), ..Default::default() })
                .collect();
            subject.key_len = then.key_len.min(columns.len());
            (plan.columns, plan.notes) = (Sides::from_fn(|_| columns.clone()), Vec::new());
            Ok(Entry::Compare(Box::new(plan)))
        };
        let entries =
            journalled.iter().zip(tables).enumerate().map(entry).collect::<Result<_, Vec<Error>>>()?;
        Ok(Plan { servers, entries, ..Plan::default() })
    }
}

/// Where the journal's columns are now, if the table still has them all. It may have more.
fn positions(then: &JournalTable, now: &Table) -> Result<Vec<usize>> {
    let position = |(name, declared): &(String, String)| {
        now.columns.iter().position(|column| column.name == *name && column.declared == *declared)
    };
    let find = |column @ (name, declared): &(String, String)| {
        position(column).ok_or_else(|| {
            Error::new(format!(
                "its columns have changed since the repair: it has no `{name}` of type {declared}"
            ))
            .with_help("give it that column again, and run again")
        })
    };
    then.values().iter().map(find).collect()
}
