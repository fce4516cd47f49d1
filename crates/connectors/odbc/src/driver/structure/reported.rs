//! The structure of an engine that has no reader of its own, as far as ODBC's catalog and the engine's profile tell it.
//! It takes a few calls for each table.

use std::collections::BTreeMap;

use rowproof_model::structure::{
    Column, ColumnType, Definition, Expression, ForeignKey, Index, IndexRole, KeyPart, Object, OnChange,
    State, Structure, Table, Unread, Values, View,
};
use rowproof_model::{self as model, Result, TableKind, TableName};
use rowproof_sql::structure::{standard_default, values};

use crate::driver::catalog::unless_lost;
use crate::driver::extras::Family;
use crate::driver::session::{Record, Session};

const NOT_LISTED: &str = "ODBC's catalog does not list them";

/// Virtuoso's driver reads past the ends of the names that its catalog calls are given. The fields are in the places that
/// `SQLForeignKeys` has them in, with its numbers for the rules.
const VIRTUOSO_KEYS: &str = "SELECT '', name_part(PK_TABLE, 1), name_part(PK_TABLE, 2), PKCOLUMN_NAME, '', \
    name_part(FK_TABLE, 1), name_part(FK_TABLE, 2), FKCOLUMN_NAME, KEY_SEQ, \
    CASE UPDATE_RULE WHEN 1 THEN 0 WHEN 2 THEN 2 WHEN 3 THEN 4 ELSE 3 END, \
    CASE DELETE_RULE WHEN 1 THEN 0 WHEN 2 THEN 2 WHEN 3 THEN 4 ELSE 3 END, FK_NAME \
    FROM DB.DBA.SYS_FOREIGN_KEYS WHERE FK_TABLE = concat(dbname(), '.', {schema}, '.', {table})";

pub(super) fn read(session: &Session, schemas: &[String]) -> Result<Structure> {
    let mut structure = Structure { dialect: session.product.clone(), ..Structure::default() };
    let mut unlisted = vec![Object::Check, Object::Trigger, Object::Routine, Object::Sequence, Object::Index];
    unlisted.extend(session.extras.indexes.is_none().then_some(Object::Unique));
    unlisted.extend((session.extras.family == Family::Virtuoso).then_some(Object::Default));
    for schema in schemas {
        let unread = |&object: &Object| Unread {
            object,
            schema: schema.clone(),
            table: None,
            reason: NOT_LISTED.into(),
        };
        structure.unread.extend(unlisted.iter().map(unread));
        for entry in session.tables(schema)? {
            if entry.kind == TableKind::View {
                let definition = Definition::Hidden("ODBC's catalog does not have it".to_owned());
                let (name, state) = (entry.name, State::Active);
                structure.views.push(View {
                    name,
                    is_materialized: false,
                    definition,
                    state,
                    indexes: Vec::new(),
                });
            } else {
                let table = table(session, entry.name, &mut structure.unread)?;
                structure.tables.push(table);
            }
        }
    }
    Ok(structure)
}

fn table(session: &Session, name: TableName, unread: &mut Vec<Unread>) -> Result<Table> {
    let described = model::Table { columns: session.columns(&name)?, name, ..model::Table::default() };
    let name = &described.name;
    let is_virtuoso = session.extras.family == Family::Virtuoso;
    let reported = if is_virtuoso { Vec::new() } else { session.reported_columns(name)? };
    let column = |column: &model::Column| {
        let values = match values(&column.kind, &column.declared) {
            // Its length is lost in `kind`.
            Values::Bytes { .. } => {
                let size =
                    reported.iter().find(|record| record.text(3) == column.name).and_then(|it| it.number(6));
                Values::Bytes { max: size.filter(|size| (1..1 << 30).contains(size)), is_fixed: false }
            }
            other => other,
        };
        let mut column = Column {
            name: column.name.clone(),
            kind: ColumnType { declared: column.declared.clone(), values, ..ColumnType::default() },
            nullable: column.nullable,
            is_partly_known: true,
            ..Column::default()
        };
        let default =
            reported.iter().find(|record| record.text(3) == column.name).map(|record| record.text(12));
        column.default = default.and_then(|text| standard_default(&column, text));
        column
    };
    let mut columns = Vec::from_iter(described.columns.iter().map(column));
    let indexes = session.indexes(&described)?;
    for &at in indexes.iter().filter(|index| index.primary).flat_map(|index| &index.columns) {
        columns[at].nullable = false;
    }
    let index = |index: &model::Index| Index {
        role: match (index.primary, index.unique) {
            (true, _) => IndexRole::PrimaryKey,
            (_, true) => IndexRole::Unique,
            _ => IndexRole::Plain,
        },
        parts: (index.columns.iter())
            .map(|&at| KeyPart {
                value: Expression::of_column(&described.columns[at].name),
                ..KeyPart::default()
            })
            .collect(),
        ..Index::default()
    };
    let keys = match is_virtuoso {
        true => session.about(Some(VIRTUOSO_KEYS), name),
        false => session.reported_foreign_keys(&TableName::default(), name),
    };
    let keys = unless_lost(keys)?.unwrap_or_else(|error| {
        let reason = format!("the driver does not list them ({error})");
        unread.push(Unread {
            object: Object::ForeignKey,
            schema: name.schema.clone(),
            table: Some(name.name.clone()),
            reason,
        });
        Vec::new()
    });
    let (indexes, foreign_keys) = (indexes.iter().map(index).collect(), foreign_keys(keys, name));
    Ok(Table { name: name.clone(), columns, indexes, foreign_keys, ..Table::default() })
}

/// From the rows of `SQLForeignKeys`. Some drivers take the name that they are given as a pattern.
fn foreign_keys(mut records: Vec<Record>, table: &TableName) -> Vec<ForeignKey> {
    records.retain(|record| record.text(5) == table.schema && record.text(6) == table.name);
    records.sort_by_key(|record| record.number::<u32>(8));
    let mut keys = BTreeMap::new();
    for record in &records {
        let action = |at| match record.text(at) {
            "0" => OnChange::Cascade,
            "2" => OnChange::SetNull,
            "4" => OnChange::SetDefault,
            _ => OnChange::Refuse,
        };
        let parent = TableName { schema: record.text(1).to_owned(), name: record.text(2).to_owned() };
        let key = keys.entry((record.text(11), parent.clone())).or_insert(ForeignKey {
            name: record.text(11).to_owned(),
            parent,
            on_update: action(9),
            on_delete: action(10),
            ..ForeignKey::default()
        });
        key.columns.push(record.text(7).to_owned());
        key.parent_columns.push(record.text(3).to_owned());
    }
    keys.into_values().collect()
}

#[cfg(test)]
mod tests {
    use rowproof_conformance::structure::lines;
    use rowproof_testkit::{Engine, Scratch};

    use super::*;
    use crate::driver::Odbc;

    /// Through PostgreSQL's driver, since the engines that need this have none here.
    #[test]
    fn a_drivers_own_catalog_gives_defaults_and_foreign_keys() {
        let scratch = Scratch::new(Engine::Postgres);
        scratch.execute(
            "CREATE TABLE p (a int, b int, PRIMARY KEY (a, b));
             CREATE TABLE c (x int DEFAULT 7, y int, FOREIGN KEY (y, x) REFERENCES p ON DELETE SET NULL ON UPDATE CASCADE)",
        );
        let session = Session::open(&Odbc::new(&scratch.odbc_url(), None).unwrap()).unwrap();
        let found = lines(&read(&session, &["public".to_owned()]).unwrap());
        for line in
            ["c.x default 7", "c foreign key (y, x) p (a, b) delete SetNull update Cascade", "unread check"]
        {
            assert!(found.iter().any(|it| it == line), "{line} is not in {found:#?}");
        }
    }
}
