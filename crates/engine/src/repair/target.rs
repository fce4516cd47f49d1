//! A table that may be written, and what a write to it must respect.

use std::collections::{BTreeSet, HashMap};

use rowproof_model::{
    Constraints, Edited, Error, Fields, Reference, Result, Row, Side, Sides, Table, TableKind, TableName,
};

use crate::Context;
use crate::lookup::Fetcher;
use crate::plan::TablePlan;

pub(super) struct Target<'a> {
    pub plan: &'a TablePlan,
    /// The table without the columns that are expressions.
    pub stored: Table,
    pub constraints: Constraints,
    /// The compared columns, then all the others and the spellings, so that a row can be restored whole.
    pub columns: Vec<usize>,
    /// A NOT NULL unique index that every write can name.
    identity: Option<Vec<usize>>,
    /// The foreign keys that point to it, and those that it has, as positions in `Targets::fks`.
    pub inbound: Vec<usize>,
    pub outbound: Vec<usize>,
}

/// A foreign key that points to a table of the run.
pub(super) struct ForeignKey {
    pub reference: Reference,
    /// The child and the positions of its columns, unless this user cannot see all its rows.
    pub child: Option<(Table, Vec<usize>)>,
    /// The child's position, if it is in the run too.
    pub child_target: Option<usize>,
}

pub(super) struct Targets<'a> {
    pub all: Vec<Target<'a>>,
    pub fks: Vec<ForeignKey>,
}

impl<'a> Targets<'a> {
    pub(super) fn read(context: &Context, plans: &[&'a TablePlan]) -> Result<Self> {
        let mut connection = context.connect(Side::Target)?;
        let tables: Vec<Table> = plans.iter().map(|plan| stored(&plan.tables.target)).collect();
        let written: Vec<&Table> = tables.iter().filter(|table| table.query.is_none()).collect();
        let mut found = connection.constraints(&written).map_err(|error| error.on(Side::Target))?.into_iter();
        let of = |table: &Table| table.query.is_none().then(|| found.next()).flatten().unwrap_or_default();
        let constraints: Vec<Constraints> = tables.iter().map(of).collect();
        let names: BTreeSet<&TableName> =
            constraints.iter().flat_map(|one| &one.referrers).map(|reference| &reference.child).collect();
        let names: Vec<TableName> = names.into_iter().cloned().collect();
        let described = connection.describe(&names).map_err(|error| error.on(Side::Target))?;
        let children: HashMap<_, _> =
            names.into_iter().zip(described).filter_map(|(name, table)| Some((name, table.ok()?))).collect();
        let all =
            plans.iter().zip(constraints).map(|(plan, constraints)| Target::new(plan, constraints)).collect();
        let mut targets = Targets { all, fks: Vec::new() };
        for parent in 0..plans.len() {
            for reference in targets.all[parent].constraints.referrers.clone() {
                let child =
                    children.get(&reference.child).filter(|child| !child.row_security).and_then(|child| {
                        let position =
                            |name: &String| child.columns.iter().position(|column| column.name == *name);
                        Some((
                            child.clone(),
                            reference.child_columns.iter().map(position).collect::<Option<_>>()?,
                        ))
                    });
                let child_target =
                    tables.iter().position(|table| table.name == reference.child).filter(|_| child.is_some());
                targets.all[parent].inbound.push(targets.fks.len());
                child_target
                    .into_iter()
                    .for_each(|child| targets.all[child].outbound.push(targets.fks.len()));
                targets.fks.push(ForeignKey { reference, child, child_target });
            }
        }
        Ok(targets)
    }

    /// Refuses two sources for one target, since each would undo the other's repair.
    pub(super) fn check_distinct(&self) -> Result<()> {
        let mut seen = BTreeSet::new();
        let Some(twice) = self.all.iter().find(|target| !seen.insert(&target.table().name)) else {
            return Ok(());
        };
        Err(Error::new(format!("two source tables pair with {}", twice.plan.name(Side::Target)))
            .with_help("name one of them")
            .on(Side::Target))
    }
}

fn stored(table: &Table) -> Table {
    let mut table = table.clone();
    table.columns.retain(|column| column.expression.is_none());
    table
}

impl<'a> Target<'a> {
    fn new(plan: &'a TablePlan, constraints: Constraints) -> Self {
        let (table, compared) = (&plan.tables.target, &plan.columns.target);
        let stored = stored(table);
        let spellings = plan.spelled.iter().map(|it| it.spelling);
        let others = (0..stored.columns.len()).chain(spellings).filter(|column| !compared.contains(column));
        let is_written = |&at: &usize| {
            compared.contains(&at) && !table.columns[at].nullable && !table.columns[at].generated
        };
        let identities =
            table.indexes.iter().filter(|index| index.unique && index.columns.iter().all(is_written));
        let identity = identities.max_by_key(|index| index.primary).map(|index| index.columns.clone());
        Target {
            plan,
            constraints,
            columns: compared.iter().copied().chain(others).collect(),
            stored,
            identity,
            inbound: Vec::new(),
            outbound: Vec::new(),
        }
    }

    pub(super) fn table(&self) -> &'a Table {
        &self.plan.tables.target
    }

    pub(super) fn edited(&self) -> Edited<'_> {
        Edited { table: &self.stored, constraints: &self.constraints, key: self.identity.as_deref() }
    }

    /// Why it can never be written.
    pub(super) fn objection(&self) -> Option<Error> {
        // The connector's reason comes before "it is a view", since it also reads other things as views.
        let query = self.table().query.as_ref().map(|_| "it is a query");
        let view = (self.table().kind == TableKind::View).then_some("it is a view");
        let keyless = (self.constraints.needs_key.as_ref().filter(|_| self.identity.is_none()))
            .map(|why| format!("{why}, and it has no unique index of compared NOT NULL columns"));
        let why = query.or(self.constraints.unwritable.as_deref()).or(view).or(keyless.as_deref())?;
        let error = Error::new(format!("cannot write {}: {why}", self.plan.name(Side::Target)));
        Some(error.or_exclude_table().on(Side::Target))
    }

    /// Whether a row can be deleted and inserted again with no trace.
    pub(super) fn can_be_inserted_again(&self) -> bool {
        self.inbound.is_empty() && self.constraints.triggers.is_empty() && self.constraints.hazards.is_empty()
    }

    pub(super) fn has_uncompared_columns(&self) -> bool {
        self.columns.len() > self.plan.rules.len() + self.plan.spelled.len()
    }

    /// How to fetch a side's rows by key. Filters are dropped, so that a row which has left one is still found. They
    /// stay if the sides' filters differ and the key is not unique, since other rows may then be another tenant's.
    pub(super) fn fetcher(&self, side: Side) -> Fetcher<'_> {
        let plan = self.plan;
        let columns = Sides { source: &plan.columns.source, target: &self.columns }[side];
        Fetcher {
            columns,
            filtered: plan.filters.source != plan.filters.target
                && !plan.has_unique_key(side)
                && !plan.has_versions(side),
            with_deleted: side == Side::Target,
            ..Fetcher::new(plan, side)
        }
    }

    /// The writable fields of a row that has `columns`.
    pub(super) fn fields(&self, row: Row<'_>) -> Fields {
        let mut seen = BTreeSet::new();
        let pairs = self.columns.iter().copied().zip(row.values());
        let is_written =
            |at: usize| !self.table().columns[at].generated || self.plan.spelled_by(at).is_some();
        pairs.filter(|&(column, _)| is_written(column) && seen.insert(column)).collect()
    }

    /// The value of `column` in a row of `columns`.
    pub(super) fn value<'r>(&self, row: Row<'r>, column: usize) -> Option<rowproof_model::Value<'r>> {
        row.get(self.columns.iter().position(|&at| at == column)?)
    }
}
