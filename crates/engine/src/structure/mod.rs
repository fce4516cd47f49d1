//! Comparing structure: everything about the tables and their schemas but the rows.
//!
//! Objects are matched by what they do. What the target lacks is a difference, and what it has in addition is one only
//! if it could refuse or alter a row. What cannot be judged is neither passed nor failed, but listed.

mod blurred;
mod catalogs;
mod checks;
mod collations;
mod columns;
mod counters;
mod durability;
mod findings;
mod foreign_keys;
mod ignore;
mod indexes;
mod inheritance;
mod matching;
mod objects;
mod outcome;
mod partitions;
mod secrets;
mod strictness;
mod table;
mod triggers;
mod types;

use std::collections::{BTreeSet, HashSet};

use rowproof_model::structure::{Mend, Object, OnChange, State, Structure};
use rowproof_model::{Result, Side, Sides, TableName};

use crate::context::PlanningTimeout;
use crate::context::threads::try_both;
use crate::plan::{PairedTable, Plan, StructurePlan};
use crate::throttle::Throttle;
use crate::{Context, Request};
use catalogs::Catalogs;
use counters::Counter;
use findings::{Finding, Findings};
use matching::Matchable;
use objects::Reach;
pub(crate) use outcome::Outcome;
use table::TablePair;

/// Reads both catalogs, and of the rows only the few values that a sequence could collide with.
pub(crate) fn compare(context: &Context, request: &Request, plan: &Plan) -> Result<Outcome> {
    let has_structure = try_both(|side| Ok(context.connect(side)?.as_structures().is_some()))?;
    let has_files = plan.structure.tables.iter().any(|paired| paired.plan.tables.any(|table| table.is_file));
    if has_files || !has_structure.all(|&has| has) {
        return Ok(Outcome::of_nothing("a file has none"));
    }
    let stage = Stage { context, request, plan };
    context.progress.set_activity("comparing structure".to_owned());
    let structures = stage.in_time(|| try_both(|side| stage.read(side)))?;
    let catalogs = Catalogs::new(structures.as_ref(), &plan.servers, &plan.structure);
    let outcome = stage.compare(&catalogs);
    context.progress.set_activity(String::new());
    outcome
}

#[derive(Clone, Copy)]
struct Stage<'a> {
    context: &'a Context,
    request: &'a Request,
    plan: &'a Plan,
}

impl Stage<'_> {
    /// Catalog queries have no limit of their own, and can wait behind another session's lock.
    fn in_time<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let timeout = PlanningTimeout::new(self.context, &self.plan.servers, self.plan.structure.query_times);
        timeout.set_tables(self.plan.entries.len(), "the comparison of structure".to_owned());
        timeout.during(work)
    }

    fn read(self, side: Side) -> Result<Structure> {
        let StructurePlan { tables, extra_tables, schemas, .. } = &self.plan.structure;
        let of_tables = tables.iter().map(|paired| &paired.plan.tables[side].name.schema);
        let of_extra = extra_tables.iter().filter(|_| side == Side::Target).map(|(_, name)| &name.schema);
        let whole = schemas.pairs.iter().filter(|pair| pair.source.is_some()).flat_map(|pair| &pair[side]);
        let all: BTreeSet<&String> = of_tables.chain(of_extra).chain(whole).collect();
        let structure = self.context.connect(side)?.structure(&Vec::from_iter(all.into_iter().cloned()));
        structure.map_err(|error| error.context("cannot read the structure"))
    }

    fn compare<'a>(self, catalogs: &'a Catalogs<'a>) -> Result<Outcome> {
        let (plan, ignored) = (catalogs.plan, &self.request.ignored);
        let mut tables: Vec<_> = plan.tables.iter().map(|paired| compare_table(catalogs, paired)).collect();
        let (reach, mut others) = (Reach::new(catalogs), Findings::default());
        reach.compare_views(&mut others);
        reach.compare_routines(&mut others);
        let mut counters = counters::gather(catalogs, &reach, &mut others);
        let later = self.settle(&mut counters)?;
        for counter in &counters {
            let findings = counter.table.and_then(|at| tables[at].as_mut().ok()).unwrap_or(&mut others);
            counter.judge(
                later.as_ref(),
                (catalogs.is_same_dialect(), self.request.strategy.redact),
                findings,
            );
        }
        self.write_statements(tables.iter_mut().flatten().chain([&mut others]))?;
        let mut outcome = Outcome::new(self.request.strategy.redact);
        outcome.add_others(others, ignored);
        for (paired, findings) in plan.tables.iter().zip(tables) {
            let subject = (paired.plan.subject.number, paired.plan.subject.name());
            match findings {
                Ok(findings) => outcome.add_table(subject, findings, &paired.notes, ignored),
                Err(why) => outcome.pass_over_table(subject, why),
            }
        }
        let compared = plan.tables.iter().map(|paired| &paired.plan.tables.target.name).collect();
        for (number, name) in &plan.extra_tables {
            let (label, findings) =
                (catalogs.label(Side::Target, name), holds_back(catalogs, name, &compared));
            outcome.add_table((*number, &label), findings, &[], ignored);
        }
        let all = catalogs.structures.source;
        let free = all.sequences.iter().filter(|it| it.feeds.is_empty()).flat_map(|it| &it.name);
        let unowned = all.routines.iter().map(|it| &it.name).chain(free);
        let is_partial = unowned.clone().any(|name| !reach.covers(name, true));
        let views = all.views.iter().map(|it| &it.name).filter(|name| !plan.schemas.is_excluded(name));
        outcome.covers_others = unowned.chain(views).any(|name| reach.covers(name, false));
        // Such a column takes any value, so only the rows can show that the target's type holds them all.
        let is_loose = |paired: &PairedTable| {
            let loose =
                paired.plan.tables.as_ref().map(|table| table.columns.iter().any(|column| column.loose));
            loose.source && !loose.target
        };
        let omitted = [
            (is_partial, "other routines and sequences"),
            (plan.tables.iter().any(is_loose), "values beyond the source's declared types"),
        ];
        outcome.close(catalogs.structures, omitted.iter().filter(|it| it.0).map(|it| it.1), ignored);
        Ok(outcome)
    }

    /// Reads the rows that each counter could collide with. If one seems to be behind, it may only have moved on since
    /// its catalog was read, so this returns the target's structure as it is afterwards.
    fn settle(self, counters: &mut [Counter<'_>]) -> Result<Option<Structure>> {
        let (strategy, mut later) = (&self.request.strategy, None);
        let throttle = Throttle::new(strategy);
        counters.iter_mut().try_for_each(|counter| counter.read_rows(self.context, strategy, &throttle))?;
        for recheck in 0..=strategy.live.as_ref().map_or(0, |live| live.retry_max) {
            if counters.iter().all(|counter| counter.collision(later.as_ref()).is_none()) {
                break;
            }
            if let Some(live) = strategy.live.as_ref().filter(|_| recheck > 0) {
                self.context.sleep(live.retry_delay)?;
            }
            later = Some(self.in_time(|| self.read(Side::Target).map_err(|error| error.on(Side::Target)))?);
        }
        Ok(later)
    }

    fn write_statements<'f>(self, all: impl Iterator<Item = &'f mut Findings>) -> Result<()> {
        let findings = all.flat_map(|findings| &mut findings.found);
        let (mends, places): (Vec<Mend>, Vec<_>) =
            findings.filter_map(|it| Some((it.mend.take()?, &mut it.mismatch.statement))).unzip();
        if mends.is_empty() {
            return Ok(());
        }
        let write =
            || self.context.connect(Side::Target)?.mend(&mends).map_err(|error| error.on(Side::Target));
        places.into_iter().zip(self.in_time(write)?).for_each(|(place, statement)| *place = statement);
        Ok(())
    }
}

/// The error says why it cannot be compared, and follows "because".
fn compare_table<'a>(catalogs: &'a Catalogs<'a>, paired: &'a PairedTable) -> Result<Findings, &'static str> {
    let (described, mut findings) = (&paired.plan.tables, Findings::default());
    if described.any(|table| table.query.is_some()) {
        return Err("one side is a query");
    }
    let view =
        |side: Side| catalogs.structures[side].views.iter().find(|view| view.name == described[side].name);
    match Sides::from_fn(|side| catalogs.table(side, &described[side].name)) {
        Sides { source: Some(source), target: Some(target) } => {
            let pair = TablePair { catalogs, paired, tables: Sides { source, target } };
            columns::compare(pair, &mut findings);
            compare_constraints(pair, &mut findings);
            blurred::list_expressions(pair, &mut findings);
            collations::list_expressions(pair, &mut findings);
            durability::compare(pair, &mut findings);
            partitions::compare(pair, &mut findings);
            inheritance::compare(pair, &mut findings);
        }
        _ => match Sides::from_fn(view) {
            Sides { source: Some(source), target: Some(target) } => {
                objects::compare_view(catalogs, Sides { source, target }, &mut findings);
            }
            _ => return Err("the two are not both stored tables, or both views"),
        },
    }
    Ok(findings)
}

fn compare_constraints(pair: TablePair<'_>, findings: &mut Findings) {
    matching::compare(pair, pair.tables.map(|table| table.indexes.iter().collect()), findings);
    matching::compare(pair, pair.tables.map(|table| table.foreign_keys.iter().collect()), findings);
    matching::compare(pair, pair.tables.map(|table| table.checks.iter().collect()), findings);
    triggers::compare(pair, findings);
}

/// The foreign keys by which a table that only the target has could refuse a change to one of the `compared`.
fn holds_back(catalogs: &Catalogs<'_>, table: &TableName, compared: &HashSet<&TableName>) -> Findings {
    let keys = catalogs.table(Side::Target, table).into_iter().flat_map(|table| &table.foreign_keys);
    let found = keys
        .filter(|key| compared.contains(&key.parent) && key.state != State::Disabled)
        .filter(|key| key.on_delete == OnChange::Refuse || key.on_update == OnChange::Refuse)
        .map(|key| {
            let reason = format!("it could refuse a change to a row of {}", key.parent.name);
            Finding::extra(Object::ForeignKey, &Matchable::name(key), key.describe()).because(reason)
        });
    Findings { found: found.collect(), ..Findings::default() }
}
