//! What ODBC does not say about an engine, as data. In a template, `{}` stands for its one argument.
//!
//! The profiles of Oracle, Db2, SQL Server, Altibase, ASE and HANA have never met a server. Each is taken from its
//! vendor's documentation or source, except for what its file lists as found only in other projects' code, or as
//! not confirmed.

mod altibase;
mod ase;
mod db2;
mod hana;
mod mariadb;
mod oracle;
mod postgres;
#[cfg(test)]
mod server_tests;
mod sql_server;
mod standard;
#[cfg(test)]
mod tests;
mod virtuoso;
mod writing;

use rowproof_model::Type;
use rowproof_sql::guard::IdentitySql;

pub(crate) use standard::STANDARD;

pub(super) const KNOWN: &[&Profile] = &[
    &altibase::ALTIBASE,
    &ase::ASE,
    &db2::DB2,
    &db2::DB2_AS_ORACLE,
    &db2::OTHER_DB2,
    &hana::HANA,
    &oracle::ORACLE,
    &sql_server::SQL_SERVER,
    &mariadb::MARIADB,
    &postgres::POSTGRES,
    &virtuoso::VIRTUOSO,
];

#[derive(Debug)]
pub(crate) struct Profile {
    pub name: &'static str,
    /// How the name that the driver reports (`SQL_DBMS_NAME`) begins, in lower case.
    pub products: &'static [&'static str],
    /// A query that has a row if the database is in a mode of its own, and the profile for that mode.
    pub variant: Option<(&'static str, &'static Profile)>,

    /// What encloses a name. It is doubled within one.
    pub quote: char,
    /// What becomes of a name without quotes.
    pub case: Case,
    /// Whether what we call a schema is what the driver calls a catalog.
    pub catalogs_are_schemas: bool,
    /// A query for the schema in which a bare name is looked for. Without one, it is the user's name.
    pub default_schema: Option<&'static str>,
    /// Schemas that hold no users' tables.
    pub system_schemas: &'static [&'static str],
    /// A query for one row that differs between any two running servers, and between their databases.
    pub server_identity: Option<&'static str>,
    /// How a script tells which database it runs in.
    pub script_identity: Option<IdentitySql>,
    /// A query for a table's estimated rows. Here and below, `{schema}` and `{table}` are text literals.
    pub row_estimate: Option<&'static str>,
    /// A query whose rows are the ids of `Table::incarnation`.
    pub incarnation: Option<&'static str>,
    /// Queries that have a row if row-level security may hide some of a table from this user. Here and in the next
    /// two, the first that the server accepts decides, and if it accepts none, that counts as a row.
    pub row_security: &'static [&'static str],
    /// As `row_security`, for any table at all, since a view or a user's query may draw on any.
    pub any_row_security: &'static [&'static str],
    /// Queries that have a row if a view may draw on tables whose policies and masks this user cannot list, such
    /// as those of another database.
    pub unseen_tables: &'static [&'static str],
    /// `None` where the engine has no column masks, or they are not looked for.
    pub masks: Option<Masks>,
    /// A query for the names of a table's triggers. Without one, it is not known whether there are any.
    pub triggers: Option<&'static str>,
    /// A query for the names of a table's computed columns.
    pub generated_columns: Option<&'static str>,

    /// The types that are not what the driver's type code says, or are not read as they are.
    pub types: &'static [TypeRule],
    /// The driver's own type codes, each with the name of its rule in `types`. A query's columns have only codes.
    pub type_codes: &'static [(i16, &'static str)],
    /// The types that `=` does not take here, though it does in some other engines.
    pub large_objects: &'static [&'static str],
    pub empty_is_null: bool,
    pub literals: Literals,
    pub created: Created,

    /// Statements for each new connection, which must all succeed.
    pub session: &'static [&'static str],
    /// A statement that limits each later query to `{}` seconds, 0 for no limit, in place of ODBC's attribute.
    pub time_limit: Option<&'static str>,
    /// Whether a query must run with autocommit off, for its large objects to be readable.
    pub reads_in_transaction: bool,
    pub row_limit: RowLimit,
    /// How a query reads committed rows and keeps no lock on them.
    pub read: Clause,
    /// Where a row that moves during a `read` can be missed: how a count keeps the rows still while it runs.
    pub exact_count: Option<Clause>,
    /// How a query keeps others from changing its rows until the transaction ends.
    pub lock: Option<Clause>,
    /// The most keys in one `IN` list.
    pub max_in_list: usize,
    /// Whether `(a, b) IN ((1, 2), (3, 4))` is understood.
    pub row_in_list: bool,
    /// The function that counts rows beyond 2^31.
    pub count: &'static str,
    /// What follows a select list that needs no table, with a leading space.
    pub no_table: &'static str,

    /// A statement that limits the wait for a lock to `{seconds}` or `{milliseconds}`.
    pub lock_timeout: Option<&'static str>,
    pub identity_insert: IdentityInsert,
    /// A condition that text column `{column}` holds `{value}` exactly, whatever its collation and padding.
    pub same_text: Option<&'static str>,
    pub script: ScriptWords,
    pub binding: Binding,
    /// Where `Writing::foreign_keys` shows only the children that this user can access.
    pub hidden_keys: Option<HiddenKeys>,
    pub writing: writing::Writing,
}

/// How a write with bound values is spelled.
#[derive(Debug)]
pub(crate) struct Binding {
    /// Makes a query for the rows that statement `{}` touches, where the driver's own count may be a trigger's.
    pub counted: Option<&'static str>,
    /// By a type's name, what stands for a value in place of `?`.
    pub markers: &'static [(&'static str, &'static str)],
    /// As `markers`, and before them, for a value that is compared with its column.
    pub compared_markers: &'static [(&'static str, &'static str)],
}

#[derive(Debug)]
pub(crate) struct HiddenKeys {
    /// Replaced in `Writing::foreign_keys`, the first by the second, to show every key. That takes a privilege.
    pub views: (&'static str, &'static str),
    /// For a user without that privilege: a query for the reason, if there is one, why a key may be hidden.
    pub doubt: &'static str,
}

/// How to learn which columns give this user a stand-in for their values.
#[derive(Debug)]
pub(crate) struct Masks {
    /// A query that has a row if no mask can apply to this user.
    pub exempt: Option<&'static str>,
    /// Queries for each masked column's schema, table and name. The first that the server accepts decides. A row
    /// of NULLs says that there may be more, in tables that this user reaches only through views.
    pub columns: &'static [&'static str],
    /// What a DBA can do if `columns` cannot be read, and if a column is masked.
    pub to_list: &'static str,
    pub to_unmask: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    Upper,
    Lower,
    Kept,
}

#[derive(Debug)]
pub(crate) struct TypeRule {
    /// The type's name in lower case, without anything in brackets: `timestamp with time zone`.
    pub name: &'static str,
    /// `None` where the driver's type code is right. A time's `digits` is the most that the type can keep.
    pub kind: Option<Type>,
    /// The select-list expression that yields column `{}` as text: plain or scientific numbers, ISO 8601 times,
    /// and instants in UTC without a zone.
    pub select: Option<&'static str>,
    /// Replaces the template in `Literals`, and takes the same argument.
    pub literal: Option<&'static str>,
}

/// Templates for constants.
#[derive(Debug)]
pub(crate) struct Literals {
    /// Takes the text with its quotes.
    pub text: &'static str,
    /// Whether a backslash within quotes must be doubled, once `Profile::session` has run.
    pub doubles_backslash: bool,
    /// For text that the server or its client would alter between quotes.
    pub escape: Option<Escape>,
    /// How a reference to a variable begins, which the engine's client replaces even between quotes.
    pub variable: Option<&'static str>,
    /// Takes hex digits.
    pub bytes: &'static str,
    /// False, then true.
    pub booleans: [&'static str; 2],
    /// These take `2026-03-01`, `02:00:00.5`, and both with a space between them. An instant is in UTC.
    pub date: &'static str,
    pub time: &'static str,
    pub timestamp: &'static str,
    pub instant: &'static str,
    /// The most bytes that one text or binary constant may stand for.
    pub max_bytes: usize,
}

/// Any text as one line of ASCII.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Escape {
    /// Takes what `unit` makes of each of the text's UTF-16 units.
    pub template: &'static str,
    pub unit: fn(u16) -> String,
}

/// The types for CREATE TABLE. `None` where the engine has none that holds every value.
#[derive(Debug)]
pub(crate) struct Created {
    pub boolean: &'static str,
    /// Signed, of 16, 32 and 64 bits.
    pub integers: [&'static str; 3],
    /// Takes `precision, scale`.
    pub decimal: Sized,
    pub float32: &'static str,
    pub float64: &'static str,
    /// Takes a length in characters.
    pub text: Sized,
    /// For text that is padded with spaces, where `text` would compare it differently.
    pub padded: Option<Sized>,
    pub bytes: Sized,
    pub date: &'static str,
    /// These take the decimal places of a second.
    pub time: Option<Sized>,
    pub timestamp: Sized,
    /// The engine's own `datetime`, where that counts in 300ths of a second.
    pub datetime: Option<&'static str>,
    pub instant: Option<Sized>,
    pub uuid: &'static str,
}

#[derive(Debug)]
pub(crate) struct Sized {
    pub template: &'static str,
    /// The largest length, precision or number of places that `template` takes.
    pub max: u32,
    /// The type for more than that, or for no declared limit.
    pub unlimited: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowLimit {
    /// Follows ORDER BY, and takes `{skip}` and `{take}`.
    Tail(&'static str),
    /// As `Tail`, but `{skip}` is the number of the first row, counted from 1.
    TailFromOne(&'static str),
    /// Follows SELECT, and takes the sum of both. The reader passes over the first rows.
    Head(&'static str),
    /// The reader passes over the first rows, and stops after the last.
    None,
}

/// Words for two places in a SELECT. Each is empty or has a leading space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Clause {
    pub after_table: &'static str,
    pub at_end: &'static str,
}

/// What lets an INSERT give an identity column its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IdentityInsert {
    /// Nothing is needed, or else nothing helps and the server refuses the row.
    Plain,
    /// Words between the columns and VALUES.
    Words(&'static str),
    /// Statements around the inserts, which take the table. They fail on a table without such a column.
    Switch { on: &'static str, off: &'static str },
}

/// For the engine's own client.
#[derive(Debug)]
pub(crate) struct ScriptWords {
    /// Whole lines, which come before the statements of `Profile::session`.
    pub header: &'static [&'static str],
    /// `None` where the first write opens a transaction.
    pub begin: Option<&'static str>,
    pub commit: &'static str,
    /// What ends a statement, before the line's end.
    pub terminator: &'static str,
}

impl Profile {
    /// The profile for the name that a driver reports, or else the standard one.
    pub fn for_product(name: &str) -> &'static Profile {
        let name = name.trim().to_lowercase();
        let fits = |profile: &&Profile| profile.products.iter().any(|product| name.starts_with(product));
        KNOWN.iter().copied().find(fits).unwrap_or(&STANDARD)
    }

    pub fn named(name: &str) -> Option<&'static Profile> {
        KNOWN.iter().copied().chain([&STANDARD]).find(|profile| profile.name == name)
    }

    /// The name of the engine, which all its modes share.
    pub fn engine(&self) -> &'static str {
        let has_this_mode = |it: &&&Profile| it.variant.is_some_and(|(_, mode)| mode.name == self.name);
        KNOWN.iter().find(has_this_mode).map_or(self.name, |it| it.name)
    }

    /// The rule for a type as the catalog spells it, such as `TIMESTAMP(6) WITH TIME ZONE`.
    pub fn type_rule(&self, declared: &str) -> Option<&'static TypeRule> {
        let name = bare_type(declared);
        self.types.iter().find(|rule| rule.name == name)
    }

    pub fn coded_rule(&self, code: i16) -> Option<&'static TypeRule> {
        self.type_rule(self.type_codes.iter().find(|(known, _)| *known == code)?.1)
    }
}

/// A type's name in lower case, without anything in brackets.
pub(crate) fn bare_type(declared: &str) -> String {
    let outside: Vec<&str> = declared.split(['(', ')']).step_by(2).flat_map(str::split_whitespace).collect();
    outside.join(" ").to_lowercase()
}

impl Case {
    pub fn fold(self, name: &str) -> String {
        match self {
            Case::Upper => name.to_uppercase(),
            Case::Lower => name.to_lowercase(),
            Case::Kept => name.to_owned(),
        }
    }
}

impl TypeRule {
    const fn is(name: &'static str, kind: Type) -> TypeRule {
        TypeRule { name, kind: Some(kind), select: None, literal: None }
    }

    const fn read_as(name: &'static str, kind: Type, select: &'static str) -> TypeRule {
        TypeRule { name, kind: Some(kind), select: Some(select), literal: None }
    }
}

impl Sized {
    const fn up_to(template: &'static str, max: u32) -> Sized {
        Sized { template, max, unlimited: None }
    }

    const fn or(self, unlimited: &'static str) -> Sized {
        Sized { unlimited: Some(unlimited), ..self }
    }
}

impl Clause {
    const NONE: Clause = Clause::at_end("");

    const fn at_end(at_end: &'static str) -> Clause {
        Clause { after_table: "", at_end }
    }
}

/// `template` with each `{name}` replaced. Replacements are not searched again, so they may hold anything.
pub(crate) fn fill(template: &str, arguments: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let found = piece.split_once('}').and_then(|(name, rest)| {
            arguments.iter().find(|(known, _)| *known == name).map(|(_, value)| [*value, rest])
        });
        text.extend(found.unwrap_or(["{", piece]));
    }
    text
}
