//! A source table and the target table that it is compared with. Either may be missing.

use std::collections::BTreeSet;

use rowproof_model::{Error, Server, Side, Sides, Subject, TableName};

use super::names::quoted;
use super::selector::{Name, Qualified};

#[derive(Default)]
pub(super) struct Pair {
    pub names: Sides<Option<TableName>>,
    /// Set if a table that was asked for by name is absent.
    pub problem: Option<Error>,
    /// The name that the target's table would have, if only the source has one.
    pub to_create: Option<TableName>,
    /// The positions in `Request::per_table` of the entries that are about it.
    pub entries: Vec<usize>,
    /// Whether it was asked for by its own name, and not by a glob.
    pub is_named: bool,
    /// A note for the report, if only one side has it.
    pub note: Option<String>,
    /// A note for the report, if its names pair only without their separators.
    pub likeness: Option<String>,
    /// Set if a glob paired it only by that likeness: the name that the target's table would have otherwise.
    pub instead_of: Option<TableName>,
    pub children: Sides<Children>,
}

/// The tables that inherit from one side of a pair, and how they are read.
#[derive(Clone, Default)]
pub(super) struct Children {
    /// Those that are read through the parent.
    pub read: Vec<TableName>,
    /// Those that are left to other tables of the run, sorted.
    pub apart: Vec<TableName>,
    /// The columns of `read` that the parent lacks.
    pub further_columns: BTreeSet<String>,
    /// The estimated rows of `read`.
    pub rows: u64,
    pub has_foreign_rows: bool,
    /// Why the parent cannot be written.
    pub objection: Option<String>,
}

impl Pair {
    pub(super) fn of(names: Sides<Option<TableName>>) -> Pair {
        Pair { names, ..Pair::default() }
    }

    /// The source's table, or the target's if only the target has one.
    pub(super) fn holder(&self) -> Option<(Side, &TableName)> {
        Side::BOTH.into_iter().find_map(|side| Some((side, self.names[side].as_ref()?)))
    }

    /// The names, including the one that a missing target table would be given.
    pub(super) fn names_to_be(&self) -> Sides<Option<TableName>> {
        Sides {
            source: self.names.source.clone(),
            target: self.names.target.clone().or(self.to_create.clone()),
        }
    }

    pub(super) fn both(&self) -> Option<Sides<&TableName>> {
        Sides::try_from_fn(|side| self.names[side].as_ref().ok_or(())).ok()
    }

    pub(super) fn subject(&self, number: usize, servers: &Sides<Server>) -> Subject {
        let label =
            |side: Side, with_default| Some(label(self.names[side].as_ref()?, &servers[side], with_default));
        let selector = match Sides::from_fn(|side| label(side, false)) {
            Sides { source: Some(source), target: Some(target) } if source != target => {
                format!("{source}={target}")
            }
            Sides { source, target } => source.or(target).unwrap_or_default(),
        };
        let names = Sides::from_fn(|side| label(side, servers[side].shows_default_schema));
        Subject { number, names, selector, ..Subject::default() }
    }
}

/// The table's name as a TABLE argument would spell it.
pub(crate) fn label(TableName { schema, name }: &TableName, server: &Server, with_default: bool) -> String {
    let bare = server.default_schema.as_ref() == Some(schema) && !with_default;
    if bare { quoted(name) } else { format!("{}.{}", quoted(schema), quoted(name)) }
}

/// Whether each pair matches, by the source's name, or by the target's if only the target has the table. If some table
/// matches exactly, names that differ only in case do not.
pub(super) fn matching(pairs: &[Pair], Qualified { schema, table }: &Qualified) -> Vec<bool> {
    let fits = |pair: &Pair, test: fn(&Name, &str) -> bool| {
        pair.holder().is_some_and(|(_, name)| {
            test(table, &name.name) && schema.as_ref().is_none_or(|schema| test(schema, &name.schema))
        })
    };
    let exactly = |wanted: &Name, name: &str| match wanted {
        Name::Plain(plain) => plain == name,
        glob => glob.matches(name),
    };
    let test = if pairs.iter().any(|pair| fits(pair, exactly)) { exactly } else { Name::matches };
    pairs.iter().map(|pair| fits(pair, test)).collect()
}
