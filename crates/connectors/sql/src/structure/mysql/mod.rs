//! MySQL and MariaDB. Their catalog leaves out, without a word, whatever the user has no privilege for, so the user's
//! grants decide what is known to be whole.
//!
//! It may compare names without regard to case, so its rows are matched to their tables here.

mod code;
mod columns;
mod constraints;
mod mend;
mod queries;
mod sequences;

use rowproof_model::structure::{Object, Partitioning, Structure, Table, Unread, Volatility};
use rowproof_model::{Result, TableName};

use self::queries::Queries;
use super::expression::Scope;
use super::{AskAll, Groups, all_rows, respell_parents};
use crate::Record;
use crate::mysql::grants::Grants;
use crate::mysql::{is_possible_name, qualified};
use crate::tokens::Syntax;

pub(crate) use self::constraints::foreign_key;
pub use self::mend::mend;

/// What a table's definition holds.
const IN_TABLES: [Object; 7] = [
    Object::Column,
    Object::Default,
    Object::PrimaryKey,
    Object::Unique,
    Object::ForeignKey,
    Object::Check,
    Object::Index,
];

#[derive(Clone)]
struct Server {
    is_mariadb: bool,
    release: Vec<u32>,
}

impl Server {
    fn new(version: &str) -> Server {
        let numbers = version.split(['.', '-']).map_while(|part| part.parse().ok());
        Server { is_mariadb: version.contains("MariaDB"), release: numbers.collect() }
    }

    fn is_mysql_since(&self, release: [u32; 3]) -> bool {
        !self.is_mariadb && self.release[..] >= release[..]
    }

    fn is_mariadb_since(&self, release: [u32; 3]) -> bool {
        self.is_mariadb && self.release[..] >= release[..]
    }

    fn exact_collation(&self) -> Option<&'static str> {
        let of_mysql = self.is_mysql_since([8, 0, 17]).then_some("utf8mb4_0900_bin");
        of_mysql.or(self.is_mariadb_since([10, 2, 2]).then_some("utf8mb4_nopad_bin"))
    }

    /// MySQL 8 keeps an expression as if it were inside a string, and shows each of its bytes as a character.
    fn expression(&self, shown: &str) -> String {
        if !self.is_mysql_since([8, 0, 0]) {
            return shown.to_owned();
        }
        let text = crate::tokens::string(&format!("'{shown}'"), Syntax::MySql).unwrap_or_default();
        let bytes = text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<Vec<_>>>();
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(text)
    }
}

/// The reading of one schema.
struct Reader<'a> {
    server: &'a Server,
    grants: &'a Grants,
    schema: &'a str,
    structure: &'a mut Structure,
}

pub fn read(ask: &mut AskAll<'_>, schemas: &[String]) -> Result<Structure> {
    let [version, grants] = all_rows(ask, ["SELECT VERSION()", "SHOW GRANTS"].map(str::to_owned))?;
    let server = Server::new(version.first().map_or("", |record| record.text(0)));
    let grants = Grants::new(grants.iter().map(|record| record.text(0)));
    if server.is_mysql_since([8, 0, 3]) {
        // Otherwise the catalog shows a counter as it was up to a day ago.
        all_rows(ask, ["SET information_schema_stats_expiry = 0".to_owned()])?;
    }
    let dialect = if server.is_mariadb { "MariaDB" } else { "MySQL" };
    let mut structure = Structure {
        dialect: dialect.to_owned(),
        is_blurred: true,
        exact_collation: server.exact_collation().map(str::to_owned),
        ..Structure::default()
    };
    for schema in schemas.iter().filter(|schema| is_possible_name(schema)) {
        Reader { server: &server, grants: &grants, schema, structure: &mut structure }.read(ask)?;
    }
    respell_parents(&mut structure.tables, str::to_owned);
    Ok(structure)
}

impl Reader<'_> {
    fn read(&mut self, ask: &mut AskAll<'_>) -> Result<()> {
        let queries = Queries { server: self.server, schema: self.schema };
        let [mut listed, partitions, columns, indexes, keys, rules, checks] =
            all_rows(ask, queries.of_tables())?;
        listed.sort_by(|one, other| one.text(0).cmp(other.text(0)));
        let [partitions, columns, indexes, keys, rules, checks] =
            [partitions, columns, indexes, keys, rules, checks].map(Groups::new);
        let stored = Vec::from_iter(
            listed.iter().filter(|it| ["BASE TABLE", "SYSTEM VERSIONED"].contains(&it.text(1))),
        );
        let names = Vec::from_iter(stored.iter().map(|record| self.name(record.text(0))));

        // MariaDB shows a key's actions only to a user who may do more than read, and checks only to one who may read
        // the whole schema. SHOW CREATE TABLE has both, and is refused to a user who may read only some columns.
        let sees_schema = self.may(&["SELECT"], "");
        let is_hidden = |name: &TableName| {
            !sees_schema
                || !queries.lists_checks()
                || (rules.of(&name.name).is_empty() && !keys.of(&name.name).is_empty())
        };
        let is_in_doubt = |name: &&TableName| {
            is_hidden(name)
                || (self.server.is_mariadb
                    && constraints::may_have_period(indexes.of(&name.name), columns.of(&name.name)))
        };
        let doubtful = Vec::from_iter(names.iter().filter(is_in_doubt));
        let shown =
            ask(&Vec::from_iter(doubtful.iter().map(|it| format!("SHOW CREATE TABLE {}", qualified(it)))))?;
        let mut definitions = doubtful.into_iter().zip(shown).peekable();

        let mut tables = Vec::new();
        for (name, listing) in names.iter().zip(&stored) {
            let own = name.name.as_str();
            let mut table =
                Table { name: name.clone(), volatility: volatility(listing.text(3)), ..Table::default() };
            table.columns = columns::read(self.server, self.schema, columns.of(own));
            let scope = Scope { syntax: Syntax::MySql, schema: self.schema, columns: &table.columns };
            let definition = definitions.next_if(|(doubted, _)| *doubted == name).map(|(_, answer)| answer);
            (table.foreign_keys, table.checks) = match definition.as_ref().map(Result::as_deref) {
                Some(Ok([record, ..])) if is_hidden(name) => constraints::defined(record.text(1), scope),
                _ => (
                    constraints::keys(keys.of(own), rules.of(own)),
                    constraints::checks(self.server, checks.of(own), scope),
                ),
            };
            if matches!(definition, Some(Err(_))) {
                let reason = "this user may read only some of the table's columns";
                IN_TABLES.into_iter().for_each(|object| self.unread(object, Some(own), reason));
            }
            table.indexes = constraints::indexes(self.server, indexes.of(own), &table.foreign_keys, scope);
            if let Some(Ok([record, ..])) = definition.as_ref().map(Result::as_deref) {
                constraints::mark_periods(record.text(1), &mut table.indexes);
            }
            table.partitioning = partitioning(partitions.of(own), self.schema);
            if self.server.is_mariadb {
                columns::recognise_json(&mut table);
            }
            columns::doubt_question_marks(&mut table);
            tables.push(table);
        }
        columns::correct_defaults(ask, &mut tables)?;
        self.read_sequences(ask, &listed, &mut tables)?;
        self.structure.tables.extend(tables);
        if !sees_schema {
            let reason = "this user may not read the whole database, and sees only what was granted";
            self.unread(Object::View, None, reason);
            if self.server.is_mariadb {
                self.unread(Object::Sequence, None, reason);
            }
        }
        self.read_code(ask, &queries, &names)
    }

    fn name(&self, name: &str) -> TableName {
        TableName { schema: self.schema.to_owned(), name: name.to_owned() }
    }

    /// Whether the user has one of `privileges` on `table`, or on the whole schema if that is empty.
    fn may(&self, privileges: &[&str], table: &str) -> bool {
        self.grants.allow(privileges, &self.name(table))
    }

    fn unread(&mut self, object: Object, table: Option<&str>, reason: &str) {
        let (schema, table) = (self.schema.to_owned(), table.map(str::to_owned));
        self.structure.unread.push(Unread { object, schema, table, reason: reason.to_owned() });
    }
}

fn volatility(engine: &str) -> Option<Volatility> {
    let name = engine.to_ascii_uppercase();
    let keeps_nothing = name == "BLACKHOLE";
    (keeps_nothing || name == "MEMORY").then_some(Volatility { name, keeps_nothing })
}

fn partitioning(partitions: &[Record], schema: &str) -> Option<Partitioning> {
    let (method, key) = partitions.first().map(|record| (record.text(1), record.text(2)))?;
    let mut bounds =
        Vec::from_iter(partitions.iter().map(|it| it.owned(3)).filter(|bound| !bound.is_empty()));
    bounds.sort();
    bounds.dedup();
    let takes_the_rest = |bound: &String| bound.starts_with("MAXVALUE") || bound == "DEFAULT";
    Some(Partitioning {
        key: format!("{method} ({})", super::definition::normal(key, Syntax::MySql, schema)),
        takes_every_row: method.contains("HASH")
            || method.contains("KEY")
            || method == "SYSTEM_TIME"
            || bounds.iter().any(takes_the_rest),
        bounds,
    })
}
