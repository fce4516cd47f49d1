//! Planning which rows of a side count, where it keeps old versions or marks deleted rows.

use std::borrow::Cow;

use rowproof_model::{Connection, Error, Index, Result, Side, Sides, Table};

use super::columns::find;
use super::pipeline::{self, Applied, read_as};
use super::soft_delete::{Sign, SoftDeleteColumn};
use super::transform::all_of;
use super::{Draft, Planner, TablePlan, names};
use crate::{Context, Scope};

/// What the engine itself needs to pick a side's rows. Columns are positions in that side's table.
#[derive(Clone, Default)]
pub(crate) struct Picking {
    /// The parts of a row's version, the weightiest first.
    pub versions: Vec<usize>,
    /// Those that no query applies: the side runs none, or the newest version must be found first.
    pub marks: Vec<Mark>,
}

/// A column that may show its row to be deleted.
#[derive(Clone)]
pub(crate) struct Mark {
    pub column: usize,
    pub sign: Sign,
}

impl Picking {
    pub(crate) fn is_needed(&self) -> bool {
        !self.versions.is_empty() || !self.marks.is_empty()
    }

    /// What is read to get `columns` of the rows that count.
    pub(crate) fn after<'a>(&self, columns: &'a [usize]) -> Cow<'a, [usize]> {
        if !self.is_needed() {
            return columns.into();
        }
        let marks = self.marks.iter().map(|mark| mark.column);
        columns.iter().chain(&self.versions).copied().chain(marks).collect()
    }
}

impl TablePlan {
    pub(crate) fn has_versions(&self, side: Side) -> bool {
        !self.picking[side].versions.is_empty()
    }

    pub(crate) fn has_any_versions(&self) -> bool {
        Side::BOTH.into_iter().any(|side| self.has_versions(side))
    }

    /// The key and the version, if they must also be read without the filter.
    pub(crate) fn bare_versions(&self, side: Side) -> Option<Vec<usize>> {
        (self.has_versions(side) && self.filters[side].is_some())
            .then(|| [self.key_columns(side), &self.picking[side].versions].concat())
    }

    /// The condition on the rows that can bear on the result. A newer version does, even outside the filter.
    pub(crate) fn filter_of_influence(&self, side: Side) -> Option<&str> {
        self.filter(side).filter(|_| !self.has_versions(side))
    }
}

/// Whether the other side has a column to pair with `side`'s column `name`.
pub(super) fn has_partner(scope: &Scope, tables: &Sides<Table>, side: Side, name: &str) -> bool {
    let other = &tables[side.other()];
    let is_mapped = |names: &Sides<String>| {
        names[side].to_lowercase() == name.to_lowercase() && read_as(other, &names[side.other()]).is_some()
    };
    read_as(other, name).is_some() || scope.renamed.iter().any(is_mapped)
}

/// The columns that only keep track of a side's rows, and that the other side need not have.
pub(super) fn bookkeeping(scope: &Scope, tables: &Sides<Table>, side: Side) -> Vec<usize> {
    let table = &tables[side];
    let versions = scope.latest[side].iter().filter_map(|name| read_as(table, name));
    let alone = versions.filter(|&at| !has_partner(scope, tables, side, &table.columns[at].name));
    // An expression is hidden under the position of the column that it replaces.
    alone
        .chain(applied(scope, tables, side).own)
        .filter_map(|at| find(table, &table.columns[at].name))
        .collect()
}

fn applied(scope: &Scope, tables: &Sides<Table>, side: Side) -> Applied {
    let named = scope.pipeline.filter(|_| side == Side::Target);
    named.map(|named| pipeline::apply(named, scope, tables)).unwrap_or_default()
}

impl Planner<'_> {
    /// What the user gives for a side replaces what a pipeline's preset says.
    pub(super) fn plan_picking(&self, context: &Context, draft: &mut Draft) -> Result<()> {
        let (Draft { plan, problems }, scope) = (draft, self.scope.given);
        plan.notes.extend(pipeline::suggestions(scope, &plan.tables));
        for side in Side::BOTH {
            let Applied { mut marks, mut versions, notes, .. } = applied(scope, &plan.tables, side);
            plan.notes.extend(notes);
            if !scope.latest[side].is_empty() {
                let found = scope.latest[side].iter().map(|name| find_version(plan, side, name));
                versions =
                    found.filter_map(|found| found.map_err(|error| problems.push(error)).ok()).collect();
            }
            let (table, given) = (&plan.tables[side], scope.soft_deletes[side].as_ref());
            let label = plan.name(side).to_owned();
            let refusal = |name: &str, error: Error| {
                error.context(format!("{label}: `{name}` cannot mark deleted rows")).on(side)
            };
            if let Some(given) = given {
                let epoch = |column| self.scope.for_writing(table, column).epoch;
                let marker = SoftDeleteColumn::new(table, given, context.clock.now(), epoch);
                plan.markers[side] =
                    marker.map_err(|error| problems.push(refusal(&given.column, error))).ok();
                marks = plan.markers[side].iter().map(SoftDeleteColumn::mark).collect();
            }
            let is_secret = self.request.strategy.redact && given.is_some_and(|given| given.live.is_some());
            let mut conditions = Vec::new();
            for mark in marks {
                let name = &table.columns[mark.column].name;
                let sign = if is_secret { "says so".to_owned() } else { mark.sign.description() };
                plan.notes.push(format!("{side} rows count as deleted where `{name}` {sign}"));
                let mut connection = context.connect(side)?;
                match versions.is_empty().then(|| undeleted(&mut *connection, table, &mark)).flatten() {
                    Some(Ok(condition)) => conditions.push(condition),
                    Some(Err(error)) => problems.push(refusal(name, error)),
                    None => plan.picking[side].marks.push(mark),
                }
            }
            plan.picking[side].versions = versions;
            plan.undeleted[side] = all_of(&conditions);
            plan.conditions[side] =
                all_of(&Vec::from_iter(plan.filters[side].iter().cloned().chain(conditions)));
        }
        let reason = match scope.pipeline {
            Some(pipeline) => Some(format!("--target-pipeline {pipeline} says that a pipeline writes it")),
            None if plan.has_versions(Side::Target) => Some("it keeps versions of its rows".to_owned()),
            None => (plan.picking.target.is_needed())
                .then(|| "no query can leave out its deleted rows".to_owned()),
        };
        plan.tables.target.unwritable = plan.tables.target.unwritable.take().or(reason);
        Ok(())
    }

    /// Checks that the key says which rows are versions of one another. The columns must be paired first.
    pub(super) fn check_versions(&self, Draft { plan, problems }: &mut Draft) {
        for side in Side::BOTH {
            let is_preset = self.scope.given.latest[side].is_empty();
            // Every row then counts, so an old version shows as an extra row.
            if plan.key_origin.is_none() && is_preset && plan.picking[side].marks.is_empty() {
                plan.picking[side].versions.clear();
            }
            if !plan.has_versions(side) {
                continue;
            }
            let name = |&at: &usize| format!("`{}`", plan.tables[side].columns[at].name);
            let names = Vec::from_iter(plan.picking[side].versions.iter().map(name)).join(", then ");
            let unfit = self.unfit_key(plan, side).or_else(|| self.disputed_key(plan, side));
            problems.extend(unfit.map(|error| error.context(plan.name(side)).on(side)));
            plan.notes.push(format!(
                "of each key's {side} rows only the newest counts, by {names}; a tie shows as a repeated key"
            ));
        }
    }

    /// What is left of a key without its version need not identify a row: in a log with the key (tenant, number), all of
    /// a tenant's rows would pass for versions of one. So the other side's keys must not speak against it.
    fn disputed_key(&self, plan: &TablePlan, side: Side) -> Option<Error> {
        let (scope, other) = (self.scope.given, side.other());
        let is_in_key = |side: Side, at: usize| {
            let columns = &plan.tables[side].columns;
            plan.key_columns(side).iter().any(|&part| columns[part].name == columns[at].name)
        };
        let keys = |side: Side| plan.tables[side].indexes.iter().filter(|it| it.unique || it.primary);
        if !scope.key.is_empty() || keys(side).any(|it| it.columns.iter().all(|&at| is_in_key(side, at))) {
            return None;
        }
        let name = |at: usize| plan.tables[other].columns[at].name.as_str();
        let own = [bookkeeping(scope, &plan.tables, other), plan.picking[other].versions.clone()].concat();
        let shared = keys(other)
            .map(|index| Vec::from_iter(index.columns.iter().copied().filter(|at| !own.contains(at))))
            .filter(|key| !key.is_empty())
            .filter(|key| key.iter().all(|&at| has_partner(scope, &plan.tables, other, name(at))));
        let further = shared.map(|key| key.into_iter().find(|&at| !is_in_key(other, at)));
        let name = name(*further.collect::<Option<Vec<_>>>()?.first()?);
        Some(
            Error::new(format!(
                "its key lacks the {other}'s `{name}`, so rows with one key may not be versions of one row"
            ))
            .with_help("name the columns that identify a row, with --key"),
        )
    }

    fn unfit_key(&self, plan: &TablePlan, side: Side) -> Option<Error> {
        let (table, key, picking) = (&plan.tables[side], plan.key_columns(side), &plan.picking[side]);
        if plan.key_origin.is_none() {
            return Some(
                Error::new("it has no key, so nothing says which rows are versions of one another")
                    .with_help("name the columns that identify a row, with --key"),
            );
        }
        if let Some(&at) = picking.versions.iter().find(|at| key.contains(at)) {
            let name = &table.columns[at].name;
            return Some(
                Error::new(format!("`{name}` is both the version and a part of the key"))
                    .with_help("give --key without it"),
            );
        }
        // Under a wider key of the table's own, one tenant's row could hide another's.
        let (known, own) = (picking.after(key), bookkeeping(self.scope.given, &plan.tables, side));
        let is_same = |one: usize, other: usize| table.columns[one].name == table.columns[other].name;
        let is_in = |all: &[usize], at: usize| all.iter().any(|&other| is_same(at, other));
        let further =
            |index: &Index| index.columns.iter().copied().find(|&at| !is_in(&known, at) && !is_in(&own, at));
        let keys = table.indexes.iter().filter(|index| {
            (index.unique || index.primary) && key.iter().any(|&at| is_in(&index.columns, at))
        });
        if keys.clone().any(|index| further(index).is_none()) {
            return None;
        }
        let wider = keys.filter(|index| key.iter().all(|&at| is_in(&index.columns, at))).find_map(further)?;
        let name = &table.columns[wider].name;
        Some(
            Error::new(format!(
                "its own key also has `{name}`, so rows with one key may not be versions of one row"
            ))
            .with_help(format!("add `{name}` to --key, or to --{side}-latest if it orders the versions")),
        )
    }
}

fn find_version(plan: &TablePlan, side: Side, name: &str) -> Result<usize> {
    let table = &plan.tables[side];
    read_as(table, name).ok_or_else(|| {
        let hint = names::suggestion(name, table.columns.iter().map(|column| column.name.as_str()));
        Error::new(format!("{} has no column `{name}`, which --{side}-latest names", plan.name(side)))
            .with_help(format!("{hint}it applies to every table of the run; a job can give each its own"))
            .on(side)
    })
}

/// A filter for the rows that `mark` leaves, if the side can run one that is sure to agree with `Sign::is_shown_by`.
fn undeleted(connection: &mut dyn Connection, table: &Table, mark: &Mark) -> Option<Result<String>> {
    let column = &table.columns[mark.column];
    let deletion = mark.sign.as_deletion(column).filter(|_| !crate::union::has_files(table))?;
    Some(connection.as_queries()?.undeleted(table, column, &deletion))
}
