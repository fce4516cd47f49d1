//! SQLite. Its pragmas list columns, indexes and foreign keys, and the rest is only in the statements that made them.

mod statements;
mod types;

use rowproof_model::structure::{
    Change, Check, Column, Deferral, Expression, ForeignKey, Identity, Index, IndexRole, KeyPart, Mend,
    Sequence, State, Structure, Table,
};
use rowproof_model::{Result, TableName};

use self::statements::Declarations;
use self::types::{collation, column_type};
use super::expression::Scope;
use super::mend::Target;
use super::{AskAll, Groups, action, all_rows, counter, respell_parents};
use crate::Record;
use crate::enclose;
use crate::tokens::Syntax;

const SCHEMA: &str = "main";

/// A virtual table keeps its rows in shadow tables, which are ordinary ones. Its own module may be absent here.
const WITH: &str = r"WITH stored AS MATERIALIZED (SELECT name, sql FROM sqlite_schema
    WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND sql NOT LIKE 'CREATE VIRTUAL %')";

const QUERIES: [&str; 6] = [
    "SELECT name, sql FROM stored ORDER BY name",
    r#"SELECT t.name, c.name, c.type, c."notnull", c.dflt_value, c.pk FROM stored t, pragma_table_xinfo(t.name) c
        ORDER BY c.cid"#,
    r#"SELECT t.name, i.name, i."unique", i.origin, p.name, p."desc", p.coll
        FROM stored t, pragma_index_list(t.name) i, pragma_index_xinfo(i.name) p WHERE p.key ORDER BY i.name, p.seqno"#,
    // Keys are numbered from the last one declared. One that names no columns means the parent's primary key.
    r#"SELECT t.name, k.id, k."from", k."table",
            coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1)), k.on_delete, k.on_update
        FROM stored t, pragma_foreign_key_list(t.name) k ORDER BY k.id DESC, k.seq"#,
    "SELECT name, sql FROM sqlite_schema WHERE type = 'index'",
    // Triggers fire in an order that follows from the one in which they were made.
    "SELECT name, type, tbl_name, sql FROM sqlite_schema
        WHERE type IN ('view', 'trigger') OR sql LIKE 'CREATE VIRTUAL %' ORDER BY CASE type WHEN 'trigger' THEN rowid END, name",
];

/// Each group is by its table's name, but for the indexes' statements.
struct Catalog {
    columns: Groups,
    indexes: Groups,
    keys: Groups,
    index_statements: Groups,
}

pub fn read(ask: &mut AskAll<'_>, schemas: &[String]) -> Result<Structure> {
    let mut structure = Structure { dialect: "SQLite".to_owned(), ..Structure::default() };
    if !schemas.iter().any(|schema| schema == SCHEMA) {
        return Ok(structure);
    }
    let [stored, columns, indexes, keys, index_statements, code] =
        all_rows(ask, QUERIES.map(|query| format!("{WITH} {query}")))?;
    let [columns, indexes, keys, index_statements] =
        [columns, indexes, keys, index_statements].map(Groups::new);
    let catalog = Catalog { columns, indexes, keys, index_statements };
    let mut counted = Vec::new();
    for record in &stored {
        let declarations = Declarations::of(record.text(1));
        let table = catalog.table(record.text(0), &declarations);
        let row_id = table.columns.iter().find(|column| column.identity.is_some());
        counted.extend(
            row_id.map(|column| (table.name.clone(), column.name.clone(), declarations.remembers_ids)),
        );
        structure.triggers.extend(declarations.conflict_rules(&table.name));
        structure.tables.push(table);
    }
    respell_parents(&mut structure.tables, str::to_ascii_lowercase);

    let queries = counted.iter().map(|(table, column, remembers)| last_id(&table.name, column, *remembers));
    for ((table, column, remembers), answer) in counted.iter().zip(ask(&Vec::from_iter(queries))?) {
        let last: i64 = answer?.first().and_then(|record| record.number(0)).unwrap_or(0);
        let sequence = counter(table, column, i128::from(last) + 1, i64::MAX.into());
        structure.sequences.push(Sequence { reuses_values: !remembers, ..sequence });
    }
    let (triggers, views): (Vec<_>, Vec<_>) = code.iter().partition(|record| record.text(1) == "trigger");
    structure.views.extend(views.iter().map(|record| statements::view(name(record.text(0)), record.text(3))));
    for record in triggers {
        let mut holders = stored.iter().chain(views.iter().copied()).map(|holder| holder.text(0));
        let table =
            holders.find(|table| table.eq_ignore_ascii_case(record.text(2))).unwrap_or(record.text(2));
        structure.triggers.push(statements::trigger(name(table), record.text(0), record.text(3)));
    }
    Ok(structure)
}

/// Only a counter that is declared AUTOINCREMENT can be moved.
pub fn mend(ask: &mut AskAll<'_>, mends: &[Mend]) -> Result<Vec<Option<String>>> {
    let [stored] = all_rows(ask, [format!("{WITH} {}", QUERIES[0])])?;
    let stored = Groups::new(stored);
    let remembers = |table: &TableName| {
        stored.of(&table.name).iter().any(|it| Declarations::of(it.text(1)).remembers_ids)
    };
    let statement = |mend: &Mend| match &mend.change {
        Change::Advance { sequence, .. } if !sequence.feeds.iter().any(|(table, _)| remembers(table)) => None,
        _ => Target::Sqlite.statement(mend),
    };
    Ok(mends.iter().map(statement).collect())
}

fn name(table: &str) -> TableName {
    TableName { schema: SCHEMA.to_owned(), name: table.to_owned() }
}

/// A query for the number after which the next row's comes.
fn last_id(table: &str, column: &str, remembers: bool) -> String {
    let held = format!("coalesce((SELECT max({}) FROM {}), 0)", enclose(column, '"'), enclose(table, '"'));
    let issued =
        format!("(SELECT CAST(seq AS INTEGER) FROM sqlite_sequence WHERE name = {})", enclose(table, '\''));
    if remembers { format!("SELECT max({held}, coalesce({issued}, 0))") } else { format!("SELECT {held}") }
}

impl Catalog {
    fn table(&self, own: &str, declarations: &Declarations) -> Table {
        let (records, indexes) = (self.columns.of(own), self.indexes.of(own));
        // A primary key without an index of its own is the row id.
        let has_key_index = indexes.iter().any(|part| part.text(3) == "pk");
        let column = |record: &Record| {
            let (kind, is_key) = (column_type(record.text(2), declarations.is_strict), record.text(5) != "0");
            Column {
                name: record.owned(1),
                // By an old mistake SQLite lets NULL into most primary keys, which no one means.
                nullable: !record.flag(3) && !is_key,
                identity: (is_key && !has_key_index).then_some(Identity::ByDefault),
                collation: collation(declarations.collations.get(record.text(1)).map_or("", String::as_str)),
                kind,
                ..Column::default()
            }
        };
        let plain = Vec::from_iter(records.iter().map(column));
        let scope = Scope { syntax: Syntax::Sqlite, schema: SCHEMA, columns: &plain };
        let complete = |(column, record): (&Column, &Record)| Column {
            default: super::standard_default(column, &statements::default(record.text(4)))
                .filter(|_| column.identity.is_none()),
            generated: declarations.generated.get(&column.name).map(|text| scope.value(text)),
            ..column.clone()
        };
        let row_id = plain.iter().filter(|column| column.identity.is_some()).map(|column| Index {
            role: IndexRole::PrimaryKey,
            parts: vec![KeyPart { value: Expression::of_column(&column.name), ..KeyPart::default() }],
            ..Index::default()
        });
        let indexes = indexes.chunk_by(|one, next| one.text(1) == next.text(1));
        let keys = self.keys.of(own).chunk_by(|one, next| one.text(1) == next.text(1)).enumerate();
        let check = |(name, text): &(String, String)| Check {
            name: name.clone(),
            condition: scope.condition(text),
            state: State::Active,
        };
        Table {
            name: name(own),
            columns: plain.iter().zip(records).map(complete).collect(),
            indexes: row_id.chain(indexes.filter_map(|parts| self.index(parts, scope))).collect(),
            foreign_keys: keys
                .filter_map(|(at, pairs)| foreign_key(pairs, declarations.keys.get(at)))
                .collect(),
            checks: declarations.checks.iter().map(check).collect(),
            ..Table::default()
        }
    }

    fn index(&self, parts: &[Record], scope: Scope<'_>) -> Option<Index> {
        let record = parts.first()?;
        let statement = self.index_statements.of(record.text(1)).first().map_or("", |it| it.text(1));
        let (values, predicate) = statements::index(statement);
        let part = |(at, part): (usize, &Record)| KeyPart {
            value: match part.text(4) {
                "" => scope.value(values.get(at).map_or("", String::as_str)),
                column => Expression::of_column(column),
            },
            is_descending: part.flag(5),
            collation: collation(part.text(6)),
            ..KeyPart::default()
        };
        Some(Index {
            // SQLite makes up the names of the indexes behind constraints.
            name: if record.text(3) == "c" { record.owned(1) } else { String::new() },
            role: match (record.text(3), record.flag(2)) {
                ("pk", _) => IndexRole::PrimaryKey,
                (_, true) => IndexRole::Unique,
                _ => IndexRole::Plain,
            },
            parts: parts.iter().enumerate().map(part).collect(),
            predicate: predicate.map(|text| scope.condition(&text)),
            ..Index::default()
        })
    }
}

/// `declared` is its name, and whether it is deferred.
fn foreign_key(pairs: &[Record], declared: Option<&(String, bool)>) -> Option<ForeignKey> {
    let (record, (own_name, is_deferred)) = (pairs.first()?, declared.cloned().unwrap_or_default());
    Some(ForeignKey {
        name: own_name,
        columns: pairs.iter().map(|pair| pair.owned(2)).collect(),
        parent: name(record.text(3)),
        parent_columns: pairs.iter().map(|pair| pair.owned(4)).collect(),
        on_delete: action(record.text(5)),
        on_update: action(record.text(6)),
        deferral: if is_deferred { Deferral::Deferred } else { Deferral::Immediate },
        ..ForeignKey::default()
    })
}
