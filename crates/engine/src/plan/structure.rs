//! What a comparison of structure covers: the run's tables with their columns paired, and any whole schemas.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Error, Result, Side, Sides, Subject, Table, TableName, TableResult, Verdict};

use super::catalog::Schemas;
use super::columns::{Pairing, find};
use super::derived::{self, Visible};
use super::names::Limits;
use super::pair::{Pair, matching};
use super::selector::Selector;
use super::{Planner, TablePlan};
use crate::Context;

#[derive(Clone, Default)]
pub(crate) struct StructurePlan {
    /// Those that both sides could describe, whether or not their rows can be compared.
    pub tables: Vec<PairedTable>,
    /// Under `Mode::Structure`, the tables that only the target has, each after its `Subject::number`.
    pub extra_tables: Vec<(usize, TableName)>,
    pub schemas: WholeSchemas,
    pub limits: Limits,
    pub query_times: Sides<Duration>,
}

/// The schemas that the run takes whole, and so with their views, routines and sequences.
#[derive(Clone, Default)]
pub(crate) struct WholeSchemas {
    pub pairs: Vec<Schemas>,
    /// What the source lists as views in them, which includes foreign and virtual tables.
    pub views: Vec<TableName>,
    pub(super) excluded: Vec<Selector>,
}

#[derive(Clone, Default)]
pub(crate) struct PairedTable {
    /// It has no columns, and serves to read a few values.
    pub plan: TablePlan,
    /// The names of the columns that are compared with each other.
    pub columns: Vec<Sides<String>>,
    /// Each side's columns that the options leave out, or read through an expression.
    pub left_out: Sides<Vec<String>>,
    /// The source's columns whose type the options say is meant to differ.
    pub converted: Vec<String>,
    /// As `--map` gives them, for the columns of tables outside the run.
    pub renamed: Vec<Sides<String>>,
    pub notes: Vec<String>,
    pub problems: Vec<Error>,
}

impl WholeSchemas {
    pub(super) fn has_view(&self, side: Side, name: &TableName) -> bool {
        self.pairs.iter().any(|pair| pair[side].as_ref() == Some(&name.schema)) && !self.is_excluded(name)
    }

    pub(crate) fn is_excluded(&self, name: &TableName) -> bool {
        let alone = [Pair::of(Sides { source: Some(name.clone()), target: None })];
        self.excluded.iter().any(|selector| matching(&alone, &selector.source) == [true])
    }
}

impl PairedTable {
    /// How it stands in a run that compares no rows. Only comparing its structure can give it a better verdict.
    pub(super) fn undecided(&self) -> TableResult {
        let subject = Arc::clone(&self.plan.subject);
        TableResult { errors: self.problems.clone(), ..TableResult::new(subject, Verdict::Failed) }
    }
}

impl Planner<'_> {
    pub(super) fn pair_structure(
        &self,
        context: &Context,
        subject: Subject,
        tables: Sides<Table>,
    ) -> Result<PairedTable> {
        let (scope, label) = (self.scope.given, subject.name().to_owned());
        let visible = tables.as_ref().map(|table| Visible::of(table, None).table);
        let mut pairing = Pairing::default();
        let partners = self.scope.partners(visible.as_ref(), &label, &mut pairing);
        let Pairing { mut notes, mut problems, .. } = pairing;
        if derived::share_a_table(context, &tables)? {
            problems.push(super::table::same_table(&label, &tables));
        }
        let absent = scope.columns.iter().filter(|name| find(&visible.source, name).is_none());
        problems.extend(absent.map(|name| {
            Error::new(format!("{label} has no column `{name}`, which --columns names"))
                .with_help("--columns applies to every table of the run")
                .on(Side::Source)
        }));
        let is_named = |side: Side, names: &[String], at| {
            names.iter().any(|name| find(&visible[side], name) == Some(at))
        };
        let is_chosen = |at: usize| {
            let is_primary = visible.source.indexes.iter().any(|it| it.primary && it.columns.contains(&at));
            scope.columns.is_empty()
                || is_named(Side::Source, &scope.columns, at)
                || (if scope.key.is_empty() { is_primary } else { is_named(Side::Source, &scope.key, at) })
        };
        let (mut columns, mut left_out) = (Vec::new(), Sides::<Vec<String>>::default());
        for (at, (source, partner)) in visible.source.columns.iter().zip(&partners).enumerate() {
            let target = partner.map(|at| &visible.target.columns[at]);
            let is_computed = source.expression.is_some() || target.is_some_and(|it| it.expression.is_some());
            if is_computed || is_named(Side::Source, &scope.exclude, at) || !is_chosen(at) {
                left_out.source.push(source.name.clone());
                left_out.target.extend(target.map(|target| target.name.clone()));
            } else if let Some(target) = target {
                columns.push(Sides { source: source.name.clone(), target: target.name.clone() });
            }
        }
        for (at, target) in visible.target.columns.iter().enumerate() {
            let is_unwanted = !scope.columns.is_empty() || is_named(Side::Target, &scope.exclude, at);
            if is_unwanted && !partners.contains(&Some(at)) {
                left_out.target.push(target.name.clone());
            }
        }
        for side in Side::BOTH {
            let own = super::picking::bookkeeping(scope, &tables, side).into_iter();
            let names = own.map(|at| tables[side].columns[at].name.clone());
            let names = Vec::from_iter(names.filter(|name| !left_out[side].contains(name)));
            if side == Side::Target && !names.is_empty() {
                notes.push(format!("left out of the target's structure: `{}`", names.join("`, `")));
            }
            left_out[side].extend(names);
        }
        if !left_out.source.is_empty() {
            let names: Vec<_> = left_out.source.iter().map(|name| format!("`{name}`")).collect();
            notes.push(format!("left out of the structure, with all that uses them: {}", names.join(", ")));
        }
        let converted = scope.epochs.iter().filter_map(|(name, _)| find(&visible.source, name));
        Ok(PairedTable {
            converted: converted.map(|at| visible.source.columns[at].name.clone()).collect(),
            plan: self.blank(subject, tables),
            renamed: scope.renamed.clone(),
            columns,
            left_out,
            notes,
            problems,
        })
    }
}
