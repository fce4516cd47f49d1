//! Asking each side what its log would show of the tables.

use rowproof_model::{
    Basis, Error, Lack, LogCheck, LogOptions, Logged, Result, Side, Sides, TableWatchPlan, WatchPlan, Watched,
};

use super::{WatchOptions, check_request, for_watching};
use crate::context::threads::both;
use crate::plan::{Plan, TablePlan};
use crate::{Context, Request};

pub(super) const NO_LOG: &str = "it has no change log that rowproof can read";

pub(super) fn watched(plan: &TablePlan, side: Side) -> Watched {
    Watched {
        table: plan.tables[side].clone(),
        key: plan.key_columns(side).to_vec(),
        columns: plan.columns[side].clone(),
        filter: plan.filter(side).map(str::to_owned),
    }
}

/// `None` if that side has no log.
pub(super) fn check_log(
    context: &Context,
    side: Side,
    tables: &[Watched],
    options: &LogOptions,
) -> Result<Option<LogCheck>> {
    context.ask(side, |it| it.as_change_logs().map(|logs| logs.check_log(tables, options)).transpose())
}

/// What would keep each table's proof current. It reads no row, and creates nothing.
pub fn plan_watch(
    context: &Context,
    request: &Request,
    options: &WatchOptions,
) -> Result<WatchPlan, Vec<Error>> {
    check_request(request)?;
    let plan = Plan::make(context, &for_watching(request).0)?;
    let checks = both(|side| {
        let tables = Vec::from_iter(plan.tables().map(|table| watched(table, side)));
        check_log(context, side, &tables, &options.logs[side])
    })
    .transpose()?;
    let table = |(at, table): (usize, &TablePlan)| {
        let logged = checks.as_ref().map(|check| check.as_ref()?.tables.get(at).cloned());
        let is_logged = checks.all(|check| check.as_ref().is_some_and(|check| check.lacks.is_empty()))
            && logged.all(|logged| matches!(logged, Some(Logged::Rows | Logged::Coarsely(_))));
        let basis = if is_logged { Basis::Logs } else { Basis::Sweep };
        TableWatchPlan { name: table.subject.name().to_owned(), basis, logged }
    };
    let no_log = || vec![Lack { problem: NO_LOG.to_owned(), statement: None, then: None }];
    Ok(WatchPlan {
        lacks: Sides::from_fn(|side| checks[side].as_ref().map_or_else(no_log, |check| check.lacks.clone())),
        unlogged: checks.as_ref().map(|check| check.as_ref()?.unlogged.clone()),
        tables: plan.tables().enumerate().map(table).collect(),
    })
}
