//! Showing part of a stored run: the differences of some tables, columns, kinds, causes or keys.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_engine::explain::Claims;
use rowproof_model::{
    Difference, Error, Explanation, Failure, Grouped, Kind, Reason, RepairResult, Reporter, Result, Row,
    RunResult, RunStart, Subject, TableResult, counted,
};
use rowproof_store::{Store, StoredRun, StoredTable, TypedKey};

use crate::address::may_hold_password;
use crate::options::syntax::choices;
use crate::shell;

/// Which of a stored run's differences are shown. One must match some entry of each list that is not empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Either side's name for a table, with or without its schema.
    pub tables: Vec<String>,
    /// A column that is changed. With `causes`, the column of the explanation.
    pub columns: Vec<String>,
    pub kinds: Vec<Kind>,
    /// The rows that the explanations with this cause counted.
    pub causes: Vec<Reason>,
    /// A key's values or its first ones, with commas between them; or a key as reports show it: `region='EU' id=7`.
    pub keys: Vec<String>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        *self == Filter::default()
    }

    pub(crate) fn picks_rows(&self) -> bool {
        !Filter { tables: Vec::new(), ..self.clone() }.is_empty()
    }

    fn flags(&self) -> String {
        // What was given as a key may be a misplaced address.
        let shown = |key: &String| if may_hold_password(key) { "…".to_owned() } else { key.clone() };
        let lists = [
            ("--table", self.tables.clone()),
            ("--column", self.columns.clone()),
            ("--kind", self.kinds.iter().map(Kind::to_string).collect()),
            ("--cause", self.causes.iter().map(Reason::to_string).collect()),
            ("--key", self.keys.iter().map(shown).collect()),
        ];
        let words = lists
            .into_iter()
            .flat_map(|(flag, all)| all.into_iter().flat_map(move |one| [flag.to_owned(), one]));
        shell::line(&words.collect::<Vec<_>>())
    }
}

fn allows<T>(wanted: &[T], is_match: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(is_match)
}

/// A filter whose names have been found in a run.
pub(crate) struct Selection<'a> {
    filter: &'a Filter,
    /// The tables that are shown, by `Subject::number`.
    tables: BTreeMap<usize, Shown>,
}

struct Shown {
    /// The positions of the filter's columns.
    columns: Vec<usize>,
    keys: Vec<TypedKey>,
    /// Which differences each of the table's explanations counted, if the filter needs to know.
    claims: Option<Claims>,
    /// The positions of the explanations that the filter asks for, and of those that count a row that has passed.
    asked: BTreeSet<usize>,
    met: BTreeSet<usize>,
    reported: u64,
    passed: u64,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(filter: &'a Filter, store: &Store, run: &StoredRun) -> Result<Self> {
        let all = store.tables(run)?;
        let numbers = find_tables(&filter.tables, &all, run)?;
        let chosen = Vec::from_iter(all.iter().filter(|table| numbers.contains(&table.subject.number)));
        let columns = find_columns(&filter.columns, &chosen, run)?;
        let (mut tables, mut causes) = (BTreeMap::new(), BTreeSet::new());
        for table in chosen {
            let subject = &table.subject;
            let explanations =
                if run.header.action.is_none() { store.compared(table)?.explanations } else { Vec::new() };
            causes.extend(explanations.iter().map(|it| it.cause));
            let own = Vec::from_iter(
                (0..).zip(&subject.columns).filter(|(_, it)| columns.contains(&it.name)).map(|(at, _)| at),
            );
            let is_asked = |it: &Explanation| {
                let is_of_column = it.kind == Kind::Changed || !filter.causes.is_empty();
                (columns.is_empty() || (is_of_column && it.column.is_some_and(|at| own.contains(&at))))
                    && allows(&filter.kinds, |&kind| kind == it.kind)
                    && allows(&filter.causes, |&cause| cause == it.cause)
            };
            let shown = Shown {
                asked: (0..).zip(&explanations).filter(|(_, it)| is_asked(it)).map(|(at, _)| at).collect(),
                claims: (!filter.causes.is_empty() || !filter.keys.is_empty())
                    .then(|| Claims::of(&explanations)),
                keys: filter.keys.iter().map(|key| TypedKey::new(key, subject)).collect(),
                columns: own,
                met: BTreeSet::new(),
                reported: table.reported,
                passed: 0,
            };
            tables.insert(subject.number, shown);
        }
        check_causes(filter, &causes, run)?;
        Ok(Selection { filter, tables })
    }

    pub(crate) fn reporting_to<'r>(self, out: &'r mut dyn Reporter) -> Filtered<'a, 'r> {
        Filtered { selection: self, out }
    }

    fn passes(&mut self, difference: &Difference) -> bool {
        let (filter, subject) = (self.filter, &difference.subject);
        let Some(shown) = self.tables.get_mut(&subject.number) else { return false };
        if !shown.has_row(filter, subject, difference.kind, difference.row()) {
            return false;
        }
        let counting = shown.claims.iter().flat_map(|claims| claims.counting(difference));
        let counting = Vec::from_iter(counting.filter(|at| shown.asked.contains(at)));
        let passes = match filter.causes.as_slice() {
            [] => filter.columns.is_empty() || difference.columns.iter().any(|at| shown.columns.contains(at)),
            _ => !counting.is_empty(),
        };
        if passes {
            shown.met.extend(counting);
            shown.passed += 1;
        }
        passes
    }

    /// Its verdict and its counts stay those of the whole table.
    fn narrowed(&self, table: &TableResult) -> Option<TableResult> {
        let (shown, mut table) = (self.tables.get(&table.subject.number)?, table.clone());
        if !self.filter.picks_rows() {
            return Some(table);
        }
        let kept = if self.filter.keys.is_empty() { &shown.asked } else { &shown.met };
        // An explanation's sample may be a row that the filter leaves out.
        let kept = kept.iter().filter_map(|&at| table.explanations.get(at));
        table.explanations = kept.map(|it| Explanation { sample: None, ..it.clone() }).collect();
        table.structure = None;
        let note = || {
            format!(
                "the filter passes {} of {}",
                Grouped(shown.passed),
                counted(shown.reported, "difference")
            )
        };
        table.notes.extend((shown.reported > 0).then(note));
        Some(table)
    }

    fn sentence(&self) -> String {
        let passed = self.tables.values().map(|shown| shown.passed).sum();
        format!("Filtered by {}, which passes {}", self.filter.flags(), counted(passed, "differing row"))
    }
}

impl Shown {
    fn has_row(&self, filter: &Filter, subject: &Subject, kind: Kind, row: Row<'_>) -> bool {
        allows(&filter.kinds, |&wanted| wanted == kind)
            && allows(&self.keys, |typed| typed.gives(row.split_at(subject.key_len).0))
    }
}

/// Those whose name is `wanted`; or else, those whose name is but for its case.
fn named<'t, T>(wanted: &str, all: &'t [T], names: impl Fn(&T) -> Vec<String>) -> Vec<&'t T> {
    let find = |fold: fn(&str) -> String| {
        Vec::from_iter(all.iter().filter(|it| names(it).iter().any(|name| fold(name) == fold(wanted))))
    };
    Some(find(str::to_owned)).filter(|found| !found.is_empty()).unwrap_or_else(|| find(str::to_lowercase))
}

fn find_tables(wanted: &[String], all: &[StoredTable], run: &StoredRun) -> Result<BTreeSet<usize>> {
    if wanted.is_empty() {
        return Ok(all.iter().map(|table| table.subject.number).collect());
    }
    let own = |table: &StoredTable| vec![table.subject.name().to_owned()];
    let others = |table: &StoredTable| {
        let names = [&table.subject.names.source, &table.subject.names.target].into_iter().flatten();
        let parts = names.clone().filter_map(|name| crate::options::syntax::table_name(name).ok());
        names.cloned().chain(parts.map(|name| name.table.text)).collect()
    };
    let mut numbers = BTreeSet::new();
    for name in wanted {
        let found = Some(named(name, all, own))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| named(name, all, others));
        if found.is_empty() {
            return Err(unknown(
                run,
                "table",
                name,
                Vec::from_iter(all.iter().map(|table| table.subject.name())),
            ));
        }
        numbers.extend(found.iter().map(|table| table.subject.number));
    }
    Ok(numbers)
}

fn find_columns(wanted: &[String], tables: &[&StoredTable], run: &StoredRun) -> Result<BTreeSet<String>> {
    let all = tables.iter().flat_map(|table| &table.subject.columns).map(|heading| heading.name.as_str());
    let (all, mut names) = (Vec::from_iter(BTreeSet::from_iter(all)), BTreeSet::new());
    for name in wanted {
        match named(name, &all, |name| vec![(*name).to_owned()]).as_slice() {
            [] => return Err(unknown(run, "compared column", name, all)),
            found => names.extend(found.iter().map(|name| (**name).to_owned())),
        }
    }
    Ok(names)
}

fn unknown(run: &StoredRun, what: &str, name: &str, all: Vec<&str>) -> Error {
    const MOST_NAMED: usize = 20;
    let name = if crate::address::may_hold_password(name) { "…" } else { name };
    let help = Some(choices(name, &all))
        .filter(|help| !all.is_empty() && (all.len() <= MOST_NAMED || help.ends_with('?')));
    let listing = || format!("`rowproof show {} --format html` lists its tables and columns", run.start.id);
    Error::new(format!("run {} has no {what} `{name}`", run.start.id)).with_help(help.unwrap_or_else(listing))
}

fn check_causes(filter: &Filter, known: &BTreeSet<Reason>, run: &StoredRun) -> Result<()> {
    let id = &run.start.id;
    if let Some(cause) = filter.causes.iter().find(|cause| !known.contains(cause)) {
        let place = if filter.tables.is_empty() { "" } else { " in those tables" };
        let help = match Vec::from_iter(known.iter().map(|cause| cause.word())).join(", ").as_str() {
            "" => "it has no explanations: leave out --cause".to_owned(),
            words => format!("use one of {words}"),
        };
        return Err(Error::new(format!("run {id} found no cause `{cause}`{place}")).with_help(help));
    }
    if run.header.redacted && !filter.causes.is_empty() {
        return Err(Error::new(format!(
            "run {id} was redacted, and kept no values by which to tell a cause's rows"
        ))
        .with_help("give --column or --kind, or compare again without --redact"));
    }
    Ok(())
}

/// Passes on what the selection lets through, and says so at the end.
pub(crate) struct Filtered<'a, 'r> {
    selection: Selection<'a>,
    out: &'r mut dyn Reporter,
}

impl Reporter for Filtered<'_, '_> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.out.start(start)
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        if self.selection.passes(difference) { self.out.difference(difference) } else { Ok(()) }
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        self.selection.narrowed(table).map_or(Ok(()), |table| self.out.table(&table))
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        let tables = run.tables.iter().filter_map(|table| self.selection.narrowed(table)).collect();
        let filter = Some(self.selection.sentence());
        self.out.finish(&RunResult { tables, mismatches: Vec::new(), filter, ..run.clone() })
    }

    /// A failure does not say which columns differ.
    fn failure(&mut self, failure: &Failure) -> Result<()> {
        let (Selection { filter, tables }, Failure { subject, kind, key, .. }) = (&self.selection, failure);
        let is_shown =
            tables.get(&subject.number).is_some_and(|it| it.has_row(filter, subject, *kind, key.as_row()));
        if is_shown && (filter.columns.is_empty() || *kind == Kind::Changed) {
            self.out.failure(failure)
        } else {
            Ok(())
        }
    }

    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        let mut run = RepairResult { filter: Some(self.selection.sentence()), ..run.clone() };
        run.tables.retain(|table| self.selection.tables.contains_key(&table.subject.number));
        self.out.repaired(&run)
    }
}
