//! Planning the values that repair writes to columns that are not compared.

use rowproof_model::{Error, Result, Side, Sides, Type};

use super::derived::{self, find_stored};
use super::{Draft, Planner, TablePlan};
use crate::Context;
use crate::rule::Rule;

/// A value that repair writes to a stored column of the target that is not compared as it is.
#[derive(Clone)]
pub(crate) struct SuppliedColumn {
    /// Positions in the source's table, and in the target's.
    pub columns: Sides<usize>,
    pub rule: Rule,
    /// The positions in `Subject::columns` whose differences writing it fixes. Every insert writes it too.
    pub fixes: Vec<usize>,
    /// Whether it is the source's own column of that name, and not an expression given for writing.
    pub is_copy: bool,
}

/// Stored columns of the target that are not compared, and for which the user has not said what to write.
#[derive(Clone, Default)]
pub(crate) struct LeftOut {
    /// One that the source has too, and whose values cannot be copied. No row is inserted without it.
    pub not_copyable: Option<usize>,
    /// One whose value would be lost if its row were deleted and inserted.
    pub to_keep: Option<usize>,
}

/// In place of an insert expression: the target's own default.
fn is_default(sql: &str) -> bool {
    sql.trim().eq_ignore_ascii_case("default")
}

impl Planner<'_> {
    /// Plans `--write-expression` and `--insert-expression`. The columns must be paired first.
    pub(super) fn supply_values(&self, context: &Context, Draft { plan, problems }: &mut Draft) {
        let given = self.scope.given;
        for (expressions, on_update) in [(&given.write_expressions, true), (&given.insert_expressions, false)]
        {
            for (name, sql) in expressions {
                let problem = self.supply(context, plan, (name, sql), on_update).err();
                problems.extend(problem.map(|error| error.context(plan.name(Side::Target))));
            }
        }
    }

    /// Makes an insert also copy the columns in `copies`, so that the row is complete. Call `supply_values` first.
    pub(super) fn complete_rows(&self, plan: &mut TablePlan, copies: Vec<SuppliedColumn>) {
        let (given, Sides { source, target }) = (self.scope.given, &plan.tables);
        let mut is_open: Vec<bool> = target.columns.iter().map(|column| !column.generated).collect();
        let written = given.insert_expressions.iter().chain(&given.write_expressions);
        let named = written.filter_map(|(name, _)| find_stored(target, name));
        let marker = plan.markers.target.as_ref().map(|marker| marker.column);
        plan.columns.target.iter().copied().chain(named).chain(marker).for_each(|at| is_open[at] = false);
        // A soft delete removes no row.
        plan.left_out.to_keep = is_open.iter().position(|&is_open| is_open).filter(|_| marker.is_none());
        for copy in copies {
            let columns = Sides {
                source: &source.columns[copy.columns.source],
                target: &target.columns[copy.columns.target],
            };
            let stored = match columns.target.expression {
                Some(_) => find_stored(target, &columns.target.name),
                None => Some(copy.columns.target),
            };
            let Some(stored) = stored.filter(|&at| std::mem::take(&mut is_open[at])) else { continue };
            // A file of text does not work out the type of an excluded column, or which words in it are NULL.
            let is_unexamined = source.is_file
                && columns.source.kind == Type::TEXT
                && given.exclude.iter().any(|name| name.to_lowercase() == columns.source.name.to_lowercase());
            if is_unexamined || stored != copy.columns.target {
                plan.left_out.not_copyable.get_or_insert(stored);
            } else {
                plan.supplied.push(copy);
            }
        }
    }

    fn supply(
        &self,
        context: &Context,
        plan: &mut TablePlan,
        (name, sql): (&str, &str),
        on_update: bool,
    ) -> Result<()> {
        let flag = if on_update { "--write-expression" } else { "--insert-expression" };
        let takes_default = !on_update && is_default(sql);
        // It goes with --exclude, which holds for those of the run's tables that have the column.
        let is_excluded = self.scope.given.exclude.iter().any(|other| other.eq_ignore_ascii_case(name));
        if takes_default && is_excluded && find_stored(&plan.tables.target, name).is_none() {
            return Ok(());
        }
        let target = suppliable(plan, name).map_err(|why| {
            Error::new(format!("{flag} names `{name}`, which {why}"))
                .with_help("name a column that is not compared, or that has a --target-expression")
        })?;
        if takes_default {
            plan.notes.push(format!("repair leaves `{name}` to its default"));
            return Ok(());
        }
        let source = context.connect(Side::Source)?.describe_expression(&plan.tables.source, name, sql);
        let source = source.map_err(|error| derived::refused(error, flag, name, sql).on(Side::Source))?;
        let sql = crate::shown_sql(sql, self.request.strategy.redact);
        let columns = Sides { source: &source, target: &plan.tables.target.columns[target] };
        let rule =
            Rule::choose(columns, &self.scope.for_writing(&plan.tables.target, target)).ok_or_else(|| {
                Error::new(format!(
                    "`{name}` is {}, and {sql} is {}",
                    columns.target.declared, source.declared
                ))
                .with_help(format!("convert it in {flag}"))
            })?;
        let fixes = if on_update { fixed_by(plan, target) } else { Vec::new() };
        plan.notes.push(format!("repair {} {sql} as `{name}`", if on_update { "writes" } else { "inserts" }));
        plan.supplied.push(SuppliedColumn {
            columns: Sides { source: plan.tables.source.columns.len(), target },
            rule,
            fixes,
            is_copy: false,
        });
        plan.tables.source.columns.push(source);
        Ok(())
    }
}

/// The position of the target's column, or why it can be given no value.
fn suppliable(plan: &TablePlan, name: &str) -> Result<usize, &'static str> {
    let at = find_stored(&plan.tables.target, name).ok_or("the target does not have")?;
    match () {
        () if plan.columns.target.contains(&at) => {
            Err("is compared as it is, and so gets the source's value")
        }
        () if plan.tables.target.columns[at].generated => Err("the target computes"),
        () if plan.markers.target.as_ref().is_some_and(|marker| marker.column == at) => {
            Err("marks deleted rows")
        }
        () if plan.supplied.iter().any(|other| other.columns.target == at) => Err("is given a value already"),
        () => Ok(at),
    }
}

/// The compared columns that a write to `stored` fixes: the expression that replaces it, or else every expression that
/// replaces no stored column.
fn fixed_by(plan: &TablePlan, stored: usize) -> Vec<usize> {
    let replacing = |stored: Option<usize>| -> Vec<usize> {
        let replaces = |&at: &usize| {
            let column = plan.column(Side::Target, at);
            column.expression.is_some() && find_stored(&plan.tables.target, &column.name) == stored
        };
        (0..plan.rules.len()).filter(replaces).collect()
    };
    Some(replacing(Some(stored))).filter(|own| !own.is_empty()).unwrap_or_else(|| replacing(None))
}

pub(super) fn all_of(filters: &[String]) -> Option<String> {
    match filters {
        [] => None,
        [filter] => Some(filter.clone()),
        // The line break ends a comment at the end of a filter.
        _ => Some(
            filters
                .iter()
                .map(|filter| format!("({filter}{})", if filter.contains(['-', '#']) { "\n" } else { "" }))
                .collect::<Vec<_>>()
                .join(" AND "),
        ),
    }
}
