//! Emptying tables and filling them by the target's bulk path, in one transaction.

use petgraph::graph::DiGraph;
use rowproof_model::{
    Batch, Direction, Error, Fields, Fill, Journal, Output, Read, RepairedTable, Result, Side, Sides,
    Verdict, Window, Writer, counted,
};

use super::change::fit_row;
use super::target::Target;
use super::{Destination, Session};
use crate::plan::Plan;
use crate::run::{PlanRun, Silent};
use crate::scan::Reader;
use crate::scan::check_row_size;

pub(super) struct Reload {
    /// Positions in `Targets::all`, parents first.
    order: Vec<usize>,
    rows: Vec<Sides<u64>>,
    is_empty: bool,
}

impl Session<'_> {
    /// The inner error says why the tables cannot simply be emptied and filled.
    pub(super) fn plan_reload(&self, destination: &Destination<'_>) -> Result<Result<Reload, String>> {
        let targets = self.targets;
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<_> = targets.all.iter().map(|_| graph.add_node(())).collect();
        for (parent, target) in targets.all.iter().enumerate() {
            let children = target.inbound.iter().filter_map(|&fk| targets.fks[fk].child_target);
            children.for_each(|child| _ = graph.add_edge(nodes[parent], nodes[child], ()));
        }
        let Ok(order) = petgraph::algo::toposort(&graph, None) else {
            return Ok(Err("foreign keys lead from it back to itself".to_owned()));
        };
        if targets.all.iter().any(Target::is_transformed) {
            return Ok(Err("the target's rows are transformed as they are written".to_owned()));
        }
        if targets.all.iter().any(|target| target.plan.picking.source.is_needed()) {
            return Ok(Err("the source's rows that count are picked here".to_owned()));
        }
        if targets.all.iter().any(|target| target.plan.may_share_keys()) {
            return Ok(Err("a load would not notice a key that two sources hold".to_owned()));
        }
        let mut is_empty = true;
        for (reader, target) in self.readers.iter().zip(&targets.all) {
            is_empty &= reader.probe(Side::Target, one_row(target), &rowproof_model::Range::All)?.is_empty();
        }
        if let Some(why) =
            targets.all.iter().find_map(|target| self.loss_by_emptying(target)).filter(|_| !is_empty)
        {
            return Ok(Err(why));
        }
        if !is_empty && !self.repair.no_undo {
            return Ok(Err("that can be undone; --no-undo reloads it in bulk".to_owned()));
        }
        // The counts serve a preview, and the check that not too much is deleted.
        let counts = !is_empty || !matches!(destination, Destination::Apply(_));
        let count = |reader: &Reader<'_>| {
            if counts { reader.count(self.strategy.threads) } else { Ok(Sides::default()) }
        };
        let rows = self.readers.iter().map(count).collect::<Result<_>>()?;
        Ok(Ok(Reload { order: order.into_iter().map(|node| node.index()).collect(), rows, is_empty }))
    }

    fn loss_by_emptying(&self, target: &Target<'_>) -> Option<String> {
        let (plan, name) = (target.plan, target.plan.name(Side::Target));
        let outsider =
            target.inbound.iter().map(|&fk| &self.targets.fks[fk]).find(|fk| fk.child_target.is_none());
        let kept = target.columns[plan.rules.len()..]
            .iter()
            .map(|&at| &target.table().columns[at])
            .find(|column| !column.generated);
        match (outsider, kept) {
            _ if self.repair.source_is_pipe => Some("a pipe may have been cut off".to_owned()),
            _ if plan.filters.any(Option::is_some) => Some("rows outside the filter must be kept".to_owned()),
            _ if target.table().row_security => Some(format!("{name} may have rows that cannot be seen")),
            _ if target.constraints.hazards.iter().any(|hazard| hazard.reaches_other_tables) => {
                Some(format!("tables that cannot be seen may point to {name}"))
            }
            (Some(fk), _) => {
                Some(format!("`{}` points to {name} and is not being refreshed", fk.reference.child.name))
            }
            (_, Some(column)) => Some(format!("`{}` of {name} must keep its values", column.name)),
            (None, None) => None,
        }
    }

    pub(super) fn reload(
        &self,
        reload: &Reload,
        destination: &mut Destination<'_>,
        all: &mut Vec<RepairedTable>,
    ) -> Result<()> {
        let (mut tables, is_applied) = (self.blank_results(), matches!(destination, Destination::Apply(_)));
        for (at, (table, rows)) in tables.iter_mut().zip(&reload.rows).enumerate() {
            for objection in self.table_objections(at, rows.target.saturating_sub(rows.source), rows.target) {
                super::limits::refuse(table, objection, is_applied);
            }
            if !is_applied {
                (table.verdict, table.reloaded) = (Verdict::Different, Some(rows.source));
            }
        }
        let may_write = is_applied && tables.iter().all(|table| table.errors.is_empty());
        let outcome = match destination {
            Destination::Apply(journal) if may_write => self.replace(reload, &mut **journal, &mut tables),
            _ => Ok(()),
        };
        let outcome =
            outcome.and_then(|()| if may_write { self.sequences(destination, &mut tables) } else { Ok(()) });
        for (table, rows) in tables.iter_mut().zip(&reload.rows).filter(|(table, _)| table.reloaded.is_some())
        {
            let verb = if is_applied { "replaced" } else { "would replace" };
            let note = format!("the reload {verb} {}, with no undo", counted(rows.target, "row"));
            table.notes.extend((rows.target > 0).then_some(note));
        }
        all.append(&mut tables);
        outcome
    }

    fn replace(
        &self,
        reload: &Reload,
        journal: &mut dyn Journal,
        tables: &mut [RepairedTable],
    ) -> Result<()> {
        let on_target = |error: Error| error.on(Side::Target);
        let (mut writer, _guard) = self.context.writer(&self.options)?;
        let children_first: Vec<_> =
            reload.order.iter().rev().map(|&table| self.targets.all[table].edited()).collect();
        writer.begin(&children_first).map_err(on_target)?;
        if reload.is_empty {
            self.check_still_empty(&mut *writer).map_err(on_target)?;
        } else {
            writer
                .clear(&children_first)
                .map_err(|error| on_target(error.context("cannot empty the table")))?;
        }
        let mut loaded = Vec::new();
        for &table in &reload.order {
            let failed = |error: Error| {
                error.context(format!(
                    "cannot refresh {}, which is left as it was",
                    self.targets.all[table].plan.name(Side::Target)
                ))
            };
            let rows =
                self.load(&mut *writer, table).and_then(|rows| self.check_not_shrunk(reload, table, rows));
            let cause = |error| self.context.stop.cause(on_target(failed(error)));
            loaded.push((table, rows.map_err(cause)?));
        }
        let stopped = |error| self.context.stop.cause(error);
        if !self.repair.no_undo {
            self.journal_loads(&mut *writer, &loaded, journal).map_err(stopped)?;
        }
        self.check_loaded_alone(&mut *writer, &loaded).map_err(stopped)?;
        super::apply::commit(&mut *writer).map_err(on_target)?;
        loaded.into_iter().for_each(|(table, rows)| {
            (tables[table].reloaded, tables[table].verdict) = (Some(rows), Verdict::Identical)
        });
        if self
            .targets
            .all
            .iter()
            .all(|target| is_copied_as_it_is(target) && target.constraints.triggers.is_empty())
        {
            return Ok(());
        }
        // Conversions, triggers and computed columns can all change a row, so the tables are compared.
        tables.iter_mut().for_each(|table| table.verdict = Verdict::Failed);
        let plan = self.plan_after_reload().map_err(on_target)?;
        let compared = PlanRun { plan: &plan, ..self.plan_run(false) }.run(None, &mut Silent);
        for (table, result) in tables.iter_mut().zip(compared.tables) {
            (table.verdict, table.notes, table.errors) = (result.verdict, result.notes, result.errors);
            table.notes.extend(
                (result.verdict == Verdict::Different)
                    .then(|| "it was reloaded, and still differs: `rowproof compare` shows how".to_owned()),
            );
        }
        compared.errors.into_iter().next().map_or(Ok(()), Err)
    }

    /// Fails early, to avoid a load that `check_loaded_alone` would roll back.
    fn check_still_empty(&self, writer: &mut dyn Writer) -> Result<()> {
        for target in &self.targets.all {
            if !writer.read(&Read::new(target.table(), one_row(target)), false)?.is_empty() {
                let name = target.plan.name(Side::Target);
                return Err(Error::new(format!("{name} was empty, and has been written during the refresh"))
                    .with_help("use --live on tables that are being written"));
            }
        }
        Ok(())
    }

    /// Checks the limit on deletes against the rows that were loaded, since the source may have been emptied meanwhile.
    fn check_not_shrunk(&self, reload: &Reload, table: usize, loaded: u64) -> Result<u64> {
        let held = reload.rows[table].target;
        self.table_objections(table, held.saturating_sub(loaded), held).next().map_or(Ok(loaded), Err)
    }

    /// Updates the plan, since emptying a table may have given it new pages.
    fn plan_after_reload(&self) -> Result<Plan> {
        let mut plan = self.plan.clone();
        let names: Vec<_> = plan.tables().map(|table| table.tables.target.name.clone()).collect();
        let described = self.context.connect(Side::Target)?.describe(&names)?;
        for (table, now) in plan.tables_mut().zip(described) {
            let (now, target) = (now?, &mut table.tables.target);
            (target.storage, target.incarnation) = (now.storage, now.incarnation);
        }
        Ok(plan)
    }

    /// Copies one table. The source is read by one query, so that the copy is of one snapshot.
    fn load(&self, writer: &mut dyn Writer, table: usize) -> Result<u64> {
        let (target, reader) = (&self.targets.all[table], &self.readers[table]);
        let (plan, as_it_is) = (target.plan, is_copied_as_it_is(target));
        self.context.progress.set_activity(format!("reloading {}", plan.name(Side::Target)));
        let mut columns = Vec::new();
        for &column in plan.columns.target.iter().filter(|&&column| !target.table().columns[column].generated)
        {
            columns.extend((!columns.contains(&column)).then_some(column));
        }
        columns.extend(plan.supplied.iter().map(|supplied| supplied.columns.target));
        let (positions, is_verbatim) = (columns.clone(), as_it_is && plan.supplied.is_empty());
        columns.retain(|&column| plan.spelled_by(column).is_none());
        let (mut connection, sources) = (reader.connect(Side::Source)?, target.supplying_columns());
        let read = plan.read(Side::Source, Output::unordered(&sources));
        let mut scan = connection.scan(&read).map_err(|error| reader.failed(Side::Source, error))?;
        let (mut unconverted, mut sent) = (Batch::default(), 0);
        let stored = writer.load(target.edited(), &columns, &mut |batch| {
            let before = batch.len();
            unconverted.clear();
            let filled = if is_verbatim { &mut *batch } else { &mut unconverted };
            let fill: Fill = scan
                .fill(filled)
                .and_then(|fill| check_row_size(filled, read.table, &sources).map(|()| fill))
                .map_err(|error| reader.failed(Side::Source, error))?;
            for row in unconverted.rows() {
                let key = || {
                    plan.subject
                        .key()
                        .iter()
                        .zip(row.values())
                        .map(|(heading, value)| format!("{}={value}", heading.name))
                        .collect::<Vec<_>>()
                };
                let fields = match as_it_is {
                    true => Fields { columns: positions.clone(), values: row.to_buf() },
                    false => fit_row(target, self.script, row, |_| true)
                        .and_then(|mut fields| {
                            target.supply_insert(self.script, row, &mut fields).map(|()| fields)
                        })
                        .map_err(|error| error.quoting_context(key().join(" ")))?,
                };
                batch.push_row(target.as_spelled(fields).values.as_row());
            }
            sent += (batch.len() - before) as u64;
            reader.record_rows(Side::Source, (batch.len() - before) as u64).map(|()| fill)
        })?;
        if stored == sent {
            Ok(stored)
        } else {
            Err(Error::new(format!("it kept {stored} of {}", counted(sent, "row")))
                .with_help("look at its triggers and rules"))
        }
    }
}

fn one_row<'a>(target: &'a Target<'_>) -> Output<'a> {
    let window = Some(Window { direction: Direction::Ascending, skip: 0, take: 1 });
    Output::Rows { columns: &target.columns[..1], order: &[], window }
}

/// Whether each value goes into a column of exactly the type that it came from.
fn is_copied_as_it_is(target: &Target<'_>) -> bool {
    let plan = target.plan;
    let is_same = |at: usize| {
        let Sides { source, target } = Sides::from_fn(|side| plan.column(side, at));
        (&source.kind, &source.declared, source.loose) == (&target.kind, &target.declared, target.loose)
            && !target.generated
            && !plan.rules[at].respells_times()
    };
    let is_first = |at: usize| !plan.columns.target[..at].contains(&plan.columns.target[at]);
    plan.supplied.iter().all(|supplied| plan.spelled_by(supplied.columns.target).is_some())
        && plan.left_out.not_copyable.is_none()
        && (0..plan.rules.len()).all(|at| is_same(at) && is_first(at))
}
