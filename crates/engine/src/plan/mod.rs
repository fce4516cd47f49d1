//! Planning: pairing the tables and their columns, and choosing each key, rule and method, before any row is read.

mod alike;
mod axis;
mod catalog;
mod choices;
mod columns;
mod database;
mod derived;
mod digest;
mod family;
mod file_filters;
mod file_types;
#[cfg(test)]
mod fuzz;
mod inheritance;
mod layers;
mod likely_key;
mod link;
mod missing;
pub(crate) mod names;
mod omissions;
mod only;
mod origins;
mod overlap;
mod pair;
mod picking;
mod pipeline;
mod replication;
mod selector;
mod slice;
mod soft_delete;
mod sources;
mod spellings;
mod structure;
mod summary;
mod table;
mod tables;
mod topology;
mod transform;
mod undo;

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Cause, Error, Method, Mode, Output, Result, Server, Side, Sides, Subject, Table, TableResult, Verdict,
    counted,
};

use crate::context::PlanningTimeout;
use crate::context::threads::{both, try_both};
use crate::{Context, Request, Scope, Strategy};
pub(crate) use axis::{Axis, COSTLY_SPLIT_ROWS, Chunk, FIRST_ROWS, first_integer};
use columns::ParsedScope;
use derived::describe;
pub(crate) use digest::DigestPlan;
use layers::Layers;
pub use link::Link;
pub(crate) use missing::MissingTable;
pub(crate) use omissions::phrase;
use pair::Pair;
pub(crate) use pair::label;
pub(crate) use picking::Picking;
pub(crate) use replication::{ReplicationInfo, read_heartbeat};
pub(crate) use slice::Slice;
pub(crate) use soft_delete::SoftDeleteColumn;
pub(crate) use spellings::SpellingColumn;
pub(crate) use structure::{PairedTable, StructurePlan};
pub use table::TablePlan;
use tables::Resolved;
pub use topology::Topology;
pub(crate) use transform::SuppliedColumn;

/// The longest that a query runs unless the user says otherwise, and the share of the server's own limit.
const QUERY_TIME: Duration = Duration::from_secs(60);
const SHARE_OF_SERVER_LIMIT: f64 = 0.8;

#[derive(Clone, Default)]
pub struct Plan {
    pub servers: Sides<Server>,
    /// Measured only where it could change a choice.
    pub link: Option<Link>,
    pub entries: Vec<Entry>,
    pub(crate) absent: Vec<MissingTable>,
    /// It has tables only if the request asks for structure.
    pub(crate) structure: StructurePlan,
    /// Notes that belong to no one table.
    pub notes: Vec<String>,
    /// What is not compared, as a short phrase for each kind of thing.
    pub not_compared: Vec<String>,
    /// Problems that belong to no one table.
    pub errors: Vec<Error>,
}

#[derive(Clone)]
pub enum Entry {
    Compare(Box<TablePlan>),
    /// The table is on one side only, or has problems.
    Decided(TableResult),
}

impl Entry {
    pub fn subject(&self) -> &Arc<Subject> {
        match self {
            Entry::Compare(table) => &table.subject,
            Entry::Decided(result) => &result.subject,
        }
    }
}

/// The settings that planning one table needs.
struct Planner<'a> {
    request: &'a Request,
    scope: ParsedScope<'a>,
    query_times: Sides<Duration>,
}

impl Plan {
    /// Fails only if no table could be looked at. Other problems are in the plan.
    pub fn make(context: &Context, request: &Request) -> Result<Plan, Vec<Error>> {
        let scope = ParsedScope::new(&request.scope)?;
        let layers = Layers::new(request)?;
        let selection = tables::Selection::parse(request)?;
        let servers = both(|side| context.server(side)).transpose()?;
        let query_times = servers.as_ref().map(|server| query_time(&request.strategy, server));
        let (planner, timeout) =
            (Planner { request, scope, query_times }, PlanningTimeout::new(context, &servers, query_times));
        let plan = || timeout.during(|| planner.plan((context, &timeout), servers, &selection, layers));
        let (took, plan) = context.timed(plan)?;
        for side in Side::BOTH {
            context.note_versions(side, plan.tables().map(|table| &table.tables[side]))?;
        }
        tracing::debug!("planned {} in {took:.1?}", counted(plan.entries.len() as u64, "table"));
        plan.tables().for_each(|table| tracing::debug!("{}: {}", table.subject.name(), table.in_brief()));
        Ok(plan)
    }

    pub fn tables(&self) -> impl Iterator<Item = &TablePlan> {
        self.entries
            .iter()
            .filter_map(|entry| if let Entry::Compare(table) = entry { Some(&**table) } else { None })
    }

    pub(crate) fn decided(&self) -> impl Iterator<Item = &TableResult> {
        self.entries.iter().filter_map(|it| if let Entry::Decided(result) = it { Some(result) } else { None })
    }

    pub(crate) fn tables_mut(&mut self) -> impl Iterator<Item = &mut TablePlan> {
        self.entries
            .iter_mut()
            .filter_map(|entry| if let Entry::Compare(table) = entry { Some(&mut **table) } else { None })
    }

    fn find_sequences(&mut self, context: &Context) -> Result<()> {
        let is_stored = |table: &TablePlan| table.tables.target.query.is_none();
        let tables: Vec<&Table> =
            self.tables().filter(|table| is_stored(table)).map(|table| &table.tables.target).collect();
        let sequences =
            context.connect(Side::Target)?.sequences(&tables).map_err(|error| error.on(Side::Target))?;
        self.tables_mut()
            .filter(|table| is_stored(table))
            .zip(sequences)
            .for_each(|(table, sequences)| table.sequences = sequences);
        Ok(())
    }

    pub(crate) fn is_absent(&self, subject: &Subject) -> bool {
        self.absent.iter().any(|absent| absent.number == subject.number)
    }

    /// Whether any rows are to be read: there are no problems, or the run is to keep going despite them.
    pub(crate) fn can_run(&self, strategy: &Strategy) -> bool {
        strategy.keep_going || self.problems().next().is_none()
    }

    pub fn problems(&self) -> impl Iterator<Item = &Error> {
        self.decided().flat_map(|result| &result.errors).chain(&self.errors)
    }
}

impl Planner<'_> {
    fn plan(
        &self,
        (context, timeout): (&Context, &PlanningTimeout<'_>),
        servers: Sides<Server>,
        selection: &tables::Selection,
        mut layers: Layers<'_>,
    ) -> Result<Plan> {
        let outlines = try_both(|side| context.connect(side)?.outline())?;
        let limits = outlines.as_ref().map(|outline| outline.name_limit);
        let Resolved { pairs, excluded, others, mut errors, left_over, schemas } =
            selection.resolve(context, &servers, &outlines)?;
        let notes = Vec::from_iter(exclusion_note(&excluded, &servers));
        let named = pairs.iter().map(|pair| format!("`{}`", pair.subject(0, &servers).name()));
        timeout.set_tables(pairs.len(), names::some_of(&named.collect::<Vec<_>>()));
        layers.cover(pairs.iter().chain(&others));
        let mut scopes: Vec<Scope> = (0..pairs.len()).map(|number| layers.scope_of(number)).collect();
        let naming =
            pairs.iter().zip(&mut scopes).map(|(pair, scope)| name_tables(context, &servers, pair, scope));
        let naming = Vec::from_iter(naming);
        let mut described = try_both(|side| {
            let wanted =
                pairs.iter().zip(&scopes).filter_map(|(pair, scope)| Some((pair.both()?[side], scope)));
            Ok(describe(context, side, &wanted.collect::<Vec<_>>())?.into_iter())
        })?;
        // Tools that copy a database into one with schemas often give it a new schema, which is not the default.
        let may_be_elsewhere =
            servers.target.shows_default_schema && pairs.iter().all(|pair| pair.both().is_none());
        let (mut drafts, mut all_seen) = (Vec::new(), true);
        let mode = self.request.strategy.mode;
        let mut structure =
            StructurePlan { schemas, limits, query_times: self.query_times, ..StructurePlan::default() };
        for (number, pair) in pairs.iter().enumerate() {
            let mut subject = pair.subject(number, &servers);
            subject.descendants =
                pair.descendants_among(&pairs).map(|child| child.subject(0, &servers).selector).collect();
            let tables = pair.both().map(|_| {
                described.as_mut().map(|all| all.next().unwrap_or_else(|| Err(Error::interrupted())))
            });
            let redact = self.request.strategy.redact;
            let tables = tables
                .map(|tables| adjust_tables(context, &mut scopes[number], pair, tables, limits, redact));
            let scope =
                naming[number].clone().map_err(Vec::from).and_then(|()| ParsedScope::new(&scopes[number]));
            drafts.push(match (tables, scope) {
                (_, Err(errors)) => {
                    all_seen = false;
                    Err(TableResult::failed(Arc::new(subject), errors))
                }
                (Some(Sides { source: Ok(source), target: Ok(target) }), Ok(scope)) => {
                    layers.saw(number, &source, &target);
                    let (planner, tables) = (Planner { scope, ..*self }, Sides { source, target });
                    if self.request.compares_structure() {
                        let mut paired = planner.pair_structure(context, subject.clone(), tables.clone())?;
                        paired.notes.extend(pair.likeness.clone().filter(|_| mode == Mode::Structure));
                        structure.tables.push(paired);
                    }
                    match structure.tables.last().filter(|_| mode == Mode::Structure) {
                        Some(paired) => Err(paired.undecided()),
                        None => {
                            let mut draft = planner.draft(context, subject, tables)?;
                            draft.plan.notes.extend(pair.likeness.clone());
                            Ok(draft)
                        }
                    }
                }
                (Some(tables), _) => {
                    all_seen = false;
                    Err(undescribed(subject, tables))
                }
                (None, _) => {
                    let is_extra = mode == Mode::Structure && pair.problem.is_none();
                    structure
                        .extra_tables
                        .extend(pair.names.target.clone().filter(|_| is_extra).map(|it| (number, it)));
                    Err(one_sided(subject, pair, may_be_elsewhere))
                }
            });
        }
        let absent: Vec<_> = (pairs.iter().zip(scopes).enumerate())
            .filter(|(number, _)| naming[*number].is_ok())
            .filter_map(|(number, (pair, scope))| {
                let names = Sides { source: pair.names.source.clone()?, target: pair.to_create.clone()? };
                Some(MissingTable { redact: self.request.strategy.redact, number, names, scope })
            })
            .collect();
        if !absent.is_empty() && layers.has_unmet_names() {
            for (absent, source) in absent.iter().zip(MissingTable::sources(context, &absent)?) {
                all_seen &= source.map(|source| layers.saw(absent.number, &source, &source)).is_ok();
            }
        }
        if all_seen {
            // An option may name a column that only the tables outside this run have, or be misspelt.
            if !layers.unused().is_empty() {
                see_others(context, &servers, (&others, pairs.len()), &mut layers)?;
            }
            errors.extend(layers.unused());
        }
        self.check_reads(context, drafts.iter_mut().flatten().collect())?;
        let entries =
            drafts.into_iter().map(|draft| draft.map_or_else(Entry::Decided, Draft::into_entry)).collect();
        let mut plan =
            Plan { servers, link: None, entries, absent, structure, notes, not_compared: left_over, errors };
        if mode == Mode::Structure {
            plan.not_compared.extend(omissions::within_structure(&plan.structure.tables));
            return Ok(plan);
        }
        plan.link = self.choose_methods(context, &mut plan)?;
        let within = omissions::within(&plan.tables().collect::<Vec<_>>(), &pairs, self.request);
        plan.not_compared.extend(within);
        let has_views = self.request.structure && !plan.structure.schemas.views.is_empty();
        plan.not_compared.extend(has_views.then(|| "the rows of views".to_owned()));
        plan.find_sequences(context)?;
        if let Some(live) = &self.request.strategy.live {
            plan.find_fences(context, live)?;
        }
        Ok(plan)
    }

    /// Asks each server whether it would accept the reads: the privileges, and the filters.
    fn check_reads(&self, context: &Context, mut drafts: Vec<&mut Draft>) -> Result<()> {
        let verdicts = try_both(|side| {
            let columns =
                Vec::from_iter(drafts.iter().map(|it| it.plan.picking[side].after(&it.plan.columns[side])));
            let reads = drafts.iter().zip(&columns).map(|(draft, columns)| match &**columns {
                [] => draft.plan.read(side, Output::Count),
                columns => draft.plan.read(side, Output::unordered(columns)),
            });
            context.connect(side)?.check(&reads.collect::<Vec<_>>())
        })?;
        for side in Side::BOTH {
            for (draft, verdict) in drafts.iter_mut().zip(&verdicts[side]) {
                let Err(error) = verdict.clone() else { continue };
                let name = draft.plan.name(side);
                draft.problems.push(match &draft.plan.filters[side] {
                    Some(filter) => {
                        let filter = crate::shown_sql(filter, self.request.strategy.redact);
                        let error = error.context(format!("cannot read {name} where {filter}")).on(side);
                        let help = "check the filter; --source-where and --target-where give each side one \
                                    in its own SQL";
                        if error.help().is_some() { error } else { error.because(Cause::RefusedFilter, help) }
                    }
                    None => error.context(format!("cannot read {name}")).on(side),
                });
            }
        }
        Ok(())
    }

    fn choose_methods(&self, context: &Context, plan: &mut Plan) -> Result<Option<Link>> {
        let (strategy, has_agent) = (&self.request.strategy, plan.servers.any(|server| server.has_agent));
        let salt = fastrand::u64(..);
        let hashable = plan.tables_mut().filter(|_| strategy.mode != Mode::Count);
        let mut tables =
            Vec::from_iter(hashable.map(|table| (digest::negotiate(table, salt, has_agent), table)));
        let matters = strategy.method != Method::Stream
            && tables.iter().any(|(digest, table)| {
                digest.as_ref().is_ok_and(|digest| digest::is_worth_timing(table, digest))
            });
        let link = matters.then(|| Link::measure(context)).transpose()?;
        for (digest, table) in tables.drain(..) {
            digest::choose(table, digest, strategy, link, has_agent);
        }
        Ok(link)
    }
}

fn query_time(strategy: &Strategy, server: &Server) -> Duration {
    let below_server = server.statement_timeout.map(|limit| limit.mul_f64(SHARE_OF_SERVER_LIMIT));
    strategy.max_query_time.unwrap_or(below_server.unwrap_or(QUERY_TIME).min(QUERY_TIME))
}

/// A table's plan so far, and its problems.
struct Draft {
    plan: TablePlan,
    problems: Vec<Error>,
}

impl Draft {
    fn into_entry(self) -> Entry {
        if self.problems.is_empty() {
            return Entry::Compare(Box::new(self.plan));
        }
        Entry::Decided(TableResult::failed(self.plan.subject, self.problems))
    }
}

/// Puts the pair's names into its scope's SQL. Several sources each put in their own, when they run it.
fn name_tables(context: &Context, servers: &Sides<Server>, pair: &Pair, scope: &mut Scope) -> Result<()> {
    for side in Side::BOTH.into_iter().filter(|&side| side == Side::Target || !context.has_several_sources())
    {
        let Some(name) = &pair.names[side] else { continue };
        let blame = |error: Error| error.context(label(name, &servers[side], false)).on(side);
        scope.name_table(side, name, servers[side].name_quote).map_err(blame)?;
    }
    Ok(())
}

/// Shows `layers` the columns of the `others`, which are numbered from `first`.
fn see_others(
    context: &Context,
    servers: &Sides<Server>,
    (others, first): (&[Pair], usize),
    layers: &mut Layers<'_>,
) -> Result<()> {
    let mut scopes = Vec::from_iter((first..).take(others.len()).map(|number| layers.scope_of(number)));
    others
        .iter()
        .zip(&mut scopes)
        .try_for_each(|(pair, scope)| name_tables(context, servers, pair, scope))?;
    let mut described = try_both(|side| {
        let wanted =
            others.iter().zip(&scopes).filter_map(|(pair, scope)| Some((pair.names[side].as_ref()?, scope)));
        Ok(describe(context, side, &Vec::from_iter(wanted))?.into_iter())
    })?;
    for (number, pair) in (first..).zip(others) {
        let tables =
            Sides::from_fn(|side| pair.names[side].as_ref().and_then(|_| described[side].next()?.ok()));
        if let Some(source) = &tables.source {
            layers.saw(number, source, tables.target.as_ref().unwrap_or(source));
        }
    }
    Ok(())
}

/// Applies inheritance and file types to the descriptions. Adds to `scope` the columns whose names one side has cut,
/// or spells with other separators.
fn adjust_tables(
    context: &Context,
    scope: &mut Scope,
    pair: &Pair,
    mut tables: Sides<Result<Table>>,
    limits: names::Limits,
    redact: bool,
) -> Sides<Result<Table>> {
    for side in Side::BOTH {
        tables[side].iter_mut().for_each(|table| pair.children[side].apply(table));
    }
    let tables = file_types::infer_both(context, scope, tables, redact);
    let Sides { source: Ok(source), target: Ok(target) } = &tables else { return tables };
    let cut = names::cut_columns(Sides { source, target }, &scope.renamed, limits);
    let given = scope.renamed.len();
    scope.renamed.extend(cut);
    alike::pair_columns(scope, Sides { source, target });
    if scope.renamed.len() == given {
        return tables;
    }
    // A file's column takes its type from its partner, which is known only now.
    file_types::infer_both(context, scope, tables, redact)
}

fn exclusion_note(excluded: &[Pair], servers: &Sides<Server>) -> Option<String> {
    let names: Vec<_> =
        excluded.iter().map(|pair| format!("`{}`", pair.subject(0, servers).name())).collect();
    (!names.is_empty()).then(|| format!("excluded tables: {}", names.join(", ")))
}

fn undescribed(subject: Subject, tables: Sides<Result<Table>>) -> TableResult {
    let error = |side: Side| {
        let name = subject.names[side].as_deref().unwrap_or_default();
        tables[side].as_ref().err().map(|error| error.clone().context(format!("cannot read {name}")).on(side))
    };
    let errors = Side::BOTH.into_iter().filter_map(error).collect();
    TableResult::failed(Arc::new(subject), errors)
}

fn one_sided(subject: Subject, pair: &Pair, may_be_elsewhere: bool) -> TableResult {
    let holder = if subject.names.source.is_some() { Side::Source } else { Side::Target };
    let mut result = TableResult::new(Arc::new(subject), Verdict::Different);
    match &pair.problem {
        Some(problem) => (result.verdict, result.errors) = (Verdict::Failed, vec![problem.clone()]),
        None => result.notes.push(format!("only the {holder} has this table")),
    }
    result.notes.extend(pair.note.clone());
    if let Some(wanted) = pair.to_create.as_ref().filter(|_| may_be_elsewhere && pair.problem.is_none()) {
        let schema = &wanted.schema;
        result
            .notes
            .push(format!("if the target's tables are not in {schema}, name their schema: '*=SCHEMA.*'"));
    }
    result
}
