//! Several sources as one database, whose tables hold the rows of them all.
//!
//! The rest of the engine reads it like any other. Where one source's own indexes or pages would serve better, it
//! reads the table of that source alone, which `by_source` gives.

mod capabilities;
mod catalog;
mod column;
mod connection;
mod read;
mod scan;
mod table;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::thread;

use rowproof_model::{Connection, Database, Error, Instance, OneServer, Result, WriteOptions, Writer};

use crate::context::threads::join;
use connection::{Member, UnionConnection};
pub(crate) use table::{by_source, has_files, has_foreign_types, is_merged, own_table};

/// Stands between the sources' parts of a text that only rowproof reads, such as a `Table::identity`.
const SEPARATOR: &str = "\u{1f}";

/// One of several sources, and what it contributes.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub database: Arc<dyn Database>,
    /// The only schema that is read. It takes the place of the default one.
    pub schema: Option<String>,
    /// The table that its rows belong to, if it is a single file.
    pub table: Option<String>,
    /// A condition on the rows of all its tables.
    pub filter: Option<String>,
    /// A column's name, and the SQL that gives its value in all its tables.
    pub expressions: Vec<(String, String)>,
    /// Names and globs of the tables to which it contributes nothing.
    pub excluded_tables: Vec<String>,
}

pub struct Union {
    pub sources: Vec<Source>,
    /// Whether notes must not quote SQL.
    pub redact: bool,
}

impl Source {
    fn blame(&self, error: Error) -> Error {
        crate::context::in_source(&self.name, error)
    }

    /// Two addresses that are spelled differently are caught later, by their tables' identities.
    fn is_same_as(&self, other: &Source) -> bool {
        self.database.address() == other.database.address() && self.schema == other.schema
    }
}

impl Database for Union {
    fn address(&self) -> String {
        let shown = |source: &Source| format!("{} ({})", source.name, source.database.address());
        Vec::from_iter(self.sources.iter().map(shown)).join(" + ")
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        let members = thread::scope(|scope| {
            let sources = self.sources.iter().enumerate();
            let threads =
                sources.map(|(number, source)| scope.spawn(move || Member::connect(number, source)));
            Vec::from_iter(threads).into_iter().map(join).collect::<Result<Vec<_>>>()
        })?;
        Ok(Box::new(UnionConnection::new(members, self.redact)?))
    }

    /// Each source keeps to its own server.
    fn one_server(&self) -> Option<&OneServer> {
        None
    }

    fn instance(&self) -> Option<Instance> {
        let all = Vec::from_iter(self.sources.iter().filter_map(|source| source.database.instance()));
        let joined = |field: fn(&Instance) -> &str| Vec::from_iter(all.iter().map(field)).join(" + ");
        let (process, place) = (joined(|it| &it.process), joined(|it| &it.place));
        (!all.is_empty()).then(|| Instance { process, place, ..Instance::default() })
    }

    fn writer(&self, _options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Err(never_written())
    }
}

fn never_written() -> Error {
    Error::new("sources are never written")
}

fn same_twice(one: &str, other: &str) -> Error {
    Error::new(format!("`{one}` and `{other}` are the same source, whose rows would count twice"))
        .with_help("correct the address of one of them, or give each its own `schema`")
}

/// Each source's part of an identity or a protocol. One that is not a union's has a single part.
pub(crate) fn parts_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(SEPARATOR)
}

/// "`a`, `b` and `c`".
pub(crate) fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names = Vec::from_iter(names.into_iter().map(|name| format!("`{}`", name.as_ref())));
    match names.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// For each distinct name in `lists`, its position in each list. Case counts only for names that it tells apart within
/// one list.
fn line_up(lists: &[Vec<&str>]) -> Vec<Vec<Option<usize>>> {
    let mut ambiguous = HashSet::new();
    for list in lists {
        let mut seen = HashSet::new();
        ambiguous.extend(list.iter().map(|name| name.to_lowercase()).filter(|it| !seen.insert(it.clone())));
    }
    let (mut lines, mut line_of) = (Vec::new(), HashMap::new());
    for (number, list) in lists.iter().enumerate() {
        for (at, &name) in list.iter().enumerate() {
            let folded = name.to_lowercase();
            let key = if ambiguous.contains(&folded) { name.to_owned() } else { folded };
            let line = *line_of.entry(key).or_insert(lines.len());
            if line == lines.len() {
                lines.push(vec![None; lists.len()]);
            }
            lines[line][number] = Some(at);
        }
    }
    lines
}
