//! Views and routines: by definition within a dialect, and by presence across dialects.

use std::collections::{BTreeMap, HashSet};

use rowproof_model::structure::{Definition, Object, Routine, State, Table, View};
use rowproof_model::{Side, Sides, TableName};

use super::findings::{Finding, Findings, OTHER_DIALECT};
use super::table::TablePair;
use super::{Catalogs, blurred, matching, triggers};
use crate::plan::{PairedTable, names};

/// The one kind of routine that runs unasked, and so could alter rows.
const EVENT: &str = "event";

pub(super) fn text_of(definition: &Definition) -> String {
    match definition {
        Definition::Known { text, .. } => text.clone(),
        Definition::Hidden(_) => "(its definition cannot be read)".to_owned(),
    }
}

/// Why two definitions cannot be set side by side, if either is hidden.
pub(super) fn unreadable(definitions: Sides<&Definition>) -> Option<String> {
    Side::BOTH.into_iter().find_map(|side| match definitions[side] {
        Definition::Hidden(why) => Some(format!("on the {side}, {why}")),
        Definition::Known { .. } => None,
    })
}

/// The objects outside the run's tables that are compared, and where their copies would be.
pub(super) struct Reach<'a> {
    catalogs: &'a Catalogs<'a>,
    /// For each source schema, the target's, and whether all that it holds is compared.
    schemas: BTreeMap<&'a str, (Option<&'a str>, bool)>,
    /// The words of the compared tables' triggers, defaults, checks and indexes, in lower case.
    mentioned: HashSet<String>,
}

impl<'a> Reach<'a> {
    pub(super) fn new(catalogs: &'a Catalogs<'a>) -> Self {
        let (mut schemas, mut mentioned) = (BTreeMap::new(), HashSet::new());
        for paired in &catalogs.plan.tables {
            let names = paired.plan.tables.as_ref().map(|table| &table.name);
            schemas
                .entry(names.source.schema.as_str())
                .or_insert((Some(names.target.schema.as_str()), false));
            let triggers =
                catalogs.triggers(Side::Source, names.source).iter().map(|it| text_of(&it.definition));
            let texts =
                triggers.chain(catalogs.table(Side::Source, names.source).into_iter().flat_map(expressions));
            mentioned.extend(texts.flat_map(|text| words(&text)));
        }
        for pair in &catalogs.plan.schemas.pairs {
            schemas.extend(pair.source.as_deref().map(|source| (source, (pair.target.as_deref(), true))));
        }
        Reach { catalogs, schemas, mentioned }
    }

    /// Whether the source's object is compared: with its whole schema, or because a compared table `may_use` it.
    pub(super) fn covers(&self, name: &TableName, may_use: bool) -> bool {
        let is_used = || may_use && words(&name.name).iter().all(|word| self.mentioned.contains(word));
        self.schemas.get(name.schema.as_str()).is_some_and(|&(_, is_whole)| is_whole || is_used())
    }

    /// Where the copy of the source's object would be.
    pub(super) fn place(&self, name: &TableName) -> TableName {
        let schema = self.schemas.get(name.schema.as_str()).and_then(|(target, _)| *target);
        TableName { schema: schema.unwrap_or_default().to_owned(), name: name.name.clone() }
    }

    /// Those of the target's objects that have the name of the source's: exactly, or else apart from case and length.
    pub(super) fn namesakes<T>(
        &self,
        name: &TableName,
        all: &'a [T],
        name_of: fn(&T) -> Option<&TableName>,
    ) -> Vec<&'a T> {
        let place = self.place(name);
        let alike = |object: &&T| {
            name_of(object).is_some_and(|own| {
                own.schema == place.schema
                    && self.catalogs.names_alike(Sides { source: &name.name, target: &own.name })
            })
        };
        let (exact, others): (Vec<&T>, _) =
            all.iter().filter(alike).partition(|it| name_of(it) == Some(&place));
        if exact.is_empty() { others } else { exact }
    }

    /// Adds a finding about the source's object `name`.
    pub(super) fn add(&self, findings: &mut Findings, finding: Finding, name: &TableName) {
        findings.add(finding, self.catalogs.structures, Sides { source: name, target: &self.place(name) });
    }

    pub(super) fn compare_views(&self, findings: &mut Findings) {
        let (catalogs, all) = (self.catalogs, self.catalogs.structures);
        let is_compared = |name: &TableName| {
            self.covers(name, false)
                && catalogs.pairs_of(name).is_empty()
                && !catalogs.plan.schemas.is_excluded(name)
        };
        for source in all.source.views.iter().filter(|view| is_compared(&view.name)) {
            match self.namesakes(&source.name, &all.target.views, |view| Some(&view.name)).first() {
                Some(&target) => compare_view(catalogs, Sides { source, target }, findings),
                None => {
                    let name = catalogs.label(Side::Source, &source.name);
                    let finding = Finding::missing(Object::View, &name, text_of(&source.definition));
                    self.add(findings, finding, &source.name);
                }
            }
        }
        let sequences = all.source.sequences.iter().flat_map(|sequence| &sequence.name);
        let described: HashSet<&TableName> =
            all.source.views.iter().map(|view| &view.name).chain(sequences).collect();
        for name in catalogs.plan.schemas.views.iter().filter(|it| is_compared(it) && !described.contains(it))
        {
            let why = "only stored tables and views are described";
            findings.pass_over("foreign or virtual table", &catalogs.label(Side::Source, name), why);
        }
    }

    pub(super) fn compare_routines(&self, findings: &mut Findings) {
        let (catalogs, all) = (self.catalogs, self.catalogs.structures);
        let is_same_dialect = catalogs.is_same_dialect();
        let mut copies = HashSet::new();
        for source in &all.source.routines {
            if !self.covers(&source.name, true) || (source.is_for_triggers && !is_same_dialect) {
                continue;
            }
            let is_copy = |target: &&Routine| match is_same_dialect {
                true => (&source.kind, &source.arguments) == (&target.kind, &target.arguments),
                false => !target.is_for_triggers,
            };
            let name = routine_name(catalogs, Side::Source, source);
            match self
                .namesakes(&source.name, &all.target.routines, |it| Some(&it.name))
                .into_iter()
                .find(is_copy)
            {
                Some(target) => {
                    copies.insert((&target.name, &target.kind));
                    let definitions = Sides { source: &source.definition, target: &target.definition };
                    compare_definitions(catalogs, (Object::Routine, &name), definitions, findings);
                }
                None => {
                    let finding = Finding::missing(Object::Routine, &name, text_of(&source.definition));
                    self.add(findings, finding, &source.name);
                }
            }
        }
        for target in all
            .target
            .routines
            .iter()
            .filter(|it| it.kind == EVENT && !copies.contains(&(&it.name, &it.kind)))
        {
            let whole = self.schemas.iter().find(|(_, it)| **it == (Some(target.name.schema.as_str()), true));
            let Some((&schema, _)) = whole else { continue };
            let name = routine_name(catalogs, Side::Target, target);
            let finding = Finding::extra(Object::Routine, &name, text_of(&target.definition));
            let on_source = TableName { schema: schema.to_owned(), name: target.name.name.clone() };
            self.add(findings, finding.because("it runs on a schedule, and could alter rows"), &on_source);
        }
    }
}

pub(super) fn compare_view(catalogs: &Catalogs<'_>, views: Sides<&View>, findings: &mut Findings) {
    let name = catalogs.label(Side::Source, &views.source.name);
    let fault = match (views.map(|view| view.is_materialized), views.map(|view| view.state == State::Active))
    {
        (_, Sides { source: true, target: false }) => Some("the target's cannot be read as it stands"),
        _ if !catalogs.is_same_dialect() => None,
        (Sides { source: true, target: false }, _) => Some("the target's is not materialized"),
        (Sides { source: false, target: true }, _) => Some("the target's is materialized"),
        _ => None,
    };
    let definitions = views.map(|view| &view.definition);
    match fault {
        Some(fault) => findings
            .found
            .push(Finding::changed(Object::View, &name, definitions.map(text_of)).because(fault)),
        None => compare_definitions(catalogs, (Object::View, &name), definitions, findings),
    }
    // Its indexes and triggers are compared as a table's are.
    let tables = views.map(|view| Table {
        name: view.name.clone(),
        indexes: view.indexes.clone(),
        ..Table::default()
    });
    let mut paired = PairedTable::default();
    let used = tables.as_ref().map(|table| {
        let mut names: Vec<&str> = table.indexes.iter().flat_map(matching::Matchable::columns).collect();
        names.sort_unstable();
        names.dedup();
        names
    });
    for (source, partner) in used.source.iter().zip(names::pair(used.as_ref().map(Vec::as_slice))) {
        let target = partner.map_or(*source, |at| used.target[at]);
        paired.columns.push(Sides { source: *source, target }.map(str::to_owned));
    }
    let (pair, mut own) =
        (TablePair { catalogs, paired: &paired, tables: tables.as_ref() }, Findings::default());
    matching::compare(pair, tables.as_ref().map(|table| table.indexes.iter().collect()), &mut own);
    triggers::compare(pair, &mut own);
    for mut finding in own.found {
        finding.mismatch.name = format!("{name}.{}", finding.mismatch.name);
        findings.found.push(finding);
    }
    own.unjudged
        .into_iter()
        .for_each(|it| findings.pass_over(it.noun, &format!("{name}.{}", it.name), it.why));
}

fn compare_definitions(
    catalogs: &Catalogs<'_>,
    (object, name): (Object, &str),
    definitions: Sides<&Definition>,
    findings: &mut Findings,
) {
    let noun = if object == Object::View { "view definition" } else { "routine definition" };
    match (definitions.source, definitions.target) {
        _ if !catalogs.is_same_dialect() => findings.pass_over(noun, name, OTHER_DIALECT),
        (Definition::Known { normal: source, .. }, Definition::Known { normal: target, .. }) => {
            if source != target {
                findings.found.push(Finding::changed(object, name, definitions.map(text_of)));
            } else if blurred::has_definition(catalogs.structures.source, definitions.source) {
                findings.pass_over(noun, name, blurred::WHY);
            }
        }
        _ => findings.pass_over(noun, name, unreadable(definitions).unwrap_or_default()),
    }
}

fn routine_name(catalogs: &Catalogs<'_>, side: Side, routine: &Routine) -> String {
    let name = catalogs.label(side, &routine.name);
    if routine.arguments.is_empty() { name } else { format!("{name}({})", routine.arguments) }
}

/// All of a table's expressions that could call a routine or draw on a sequence.
fn expressions(table: &Table) -> Vec<String> {
    let of_columns = table.columns.iter().flat_map(|it| it.default.iter().chain(&it.generated));
    let of_indexes =
        table.indexes.iter().flat_map(|it| it.parts.iter().map(|part| &part.value).chain(&it.predicate));
    let all = of_columns.chain(of_indexes).chain(table.checks.iter().map(|check| &check.condition));
    all.filter(|it| !it.is_portable()).map(|expression| expression.text.clone()).collect()
}

fn words(text: &str) -> Vec<String> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
