//! Finding, creating and appending to the DIFF table.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rowproof_app::{Identifier, Name};
use rowproof_engine::Topology;
use rowproof_model::{
    Batch, Connection, Constraints, Database, Edited, Error, Fill, Logging, Result, Script, Table, TableKind,
    TableName, Triggers, WriteOptions,
};

pub const OPTIONS: WriteOptions =
    WriteOptions { triggers: Triggers::Fire, lock_timeout: Duration::from_secs(30), logging: Logging::Usual };

fn resolve(name: &Name, connection: &mut dyn Connection, script: &dyn Script) -> Result<TableName> {
    let spelled =
        |part: &Identifier| if part.is_quoted { part.text.clone() } else { script.folded(&part.text) };
    let schema = match &name.schema {
        Some(schema) => closest(&spelled(schema), connection.schemas()?).ok_or_else(|| {
            Error::new(format!("there is no schema `{}`", schema.text))
                .with_help("create it, or give --diff-table the table's name alone")
        })?,
        None => connection.server()?.default_schema.ok_or_else(|| {
            Error::new("the address selects no database or schema")
                .with_help("add one to --diff-db, or write --diff-table as schema.name")
        })?,
    };
    Ok(TableName { schema, name: spelled(&name.table) })
}

pub struct Destination {
    database: Arc<dyn Database>,
    options: WriteOptions,
    table: Table,
    constraints: Constraints,
    positions: Vec<usize>,
}

impl Destination {
    /// A table that has to be created is dropped again unless it can be written, and `admit` then agrees to it.
    pub fn open(address: &str, name: &Name, admit: impl FnOnce() -> Result<()>) -> Result<Destination> {
        let context = |error: Error| error.context(format!("cannot use the DIFF table {}", name.table.text));
        let database = rowproof_connectors::open(address).map_err(context)?;
        create_file(address).map_err(context)?;
        let (found, options, undo) = find_or_create(&*database, name).map_err(context)?;
        let opened =
            Destination::describe(Arc::clone(&database), options, found).map_err(context).and_then(|it| {
                // A database that cannot be written should show it before the comparison, and not after.
                it.append(&mut |_| Ok(Fill::End)).map(|()| it)
            });
        let Some(undo) = undo else { return opened };
        opened.and_then(|it| admit().map(|()| it)).inspect_err(|_| {
            if let Err(error) = database.writer(&options).and_then(|mut writer| writer.execute(&undo)) {
                rowproof_app::warn("the new, empty DIFF table is left behind", &error);
            }
        })
    }

    fn describe(database: Arc<dyn Database>, options: WriteOptions, name: TableName) -> Result<Destination> {
        let mut connection = database.connect()?;
        let table = connection.describe(&[name])?.pop();
        let table = table.ok_or_else(|| Error::new("it is gone").with_help("run again"))??;
        let positions = super::positions(&table)?;
        let refusal = |why: &str| Error::new(why).with_help("give --diff-table another name");
        if table.kind == TableKind::View {
            return Err(refusal("it is a view"));
        }
        let constraints = connection.constraints(&[&table])?.pop().unwrap_or_default();
        if let Some(why) = &constraints.unwritable {
            return Err(refusal(why));
        }
        Ok(Destination { database, options, table, constraints, positions })
    }

    /// All of the rows, or none.
    pub fn append(&self, rows: &mut dyn FnMut(&mut Batch) -> Result<Fill>) -> Result<()> {
        let edited = Edited { table: &self.table, constraints: &self.constraints, key: None };
        let written = self.database.writer(&self.options).and_then(|mut writer| {
            writer.begin(&[edited])?;
            writer.load(edited, &self.positions, rows)?;
            writer.commit()
        });
        written.map_err(|error| {
            error
                .context(format!("cannot write the DIFF table {}", self.table.name.name))
                .with_help("check that the user in --diff-db may insert into it, and that it takes every row")
        })
    }
}

/// With a new table's name comes the statement that drops it.
fn find_or_create(database: &dyn Database, name: &Name) -> Result<(TableName, WriteOptions, Option<String>)> {
    let mut connection = database.connect()?;
    let script = connection.script(&OPTIONS)?;
    let wanted = resolve(name, &mut *connection, &*script)?;
    let table = Table { name: wanted.clone(), ..Table::default() };
    let logging = Topology::of_target(&mut *connection, &[&table])?.permit()?;
    let options = WriteOptions { logging, ..OPTIONS };
    let listed = connection.tables(&wanted.schema)?.into_iter().map(|entry| entry.name.name);
    if let Some(name) = closest(&wanted.name, listed) {
        return Ok((TableName { name, ..wanted }, options, None));
    }
    let statement = script.create_table(&wanted, &super::template(|name| script.folded(name)), &[])?;
    database.writer(&options)?.execute(&statement)?;
    let undo = script.drop_table(&wanted);
    Ok((wanted, options, Some(undo)))
}

/// `wanted` itself, or else a name that differs only in case.
fn closest(wanted: &str, names: impl IntoIterator<Item = String>) -> Option<String> {
    names.into_iter().filter(|name| name.eq_ignore_ascii_case(wanted)).max_by_key(|name| name == wanted)
}

fn create_file(address: &str) -> Result<()> {
    match rowproof_connectors::for_later(address).strip_prefix("sqlite:").map(Path::new) {
        // Without a write, the file would stay empty.
        Some(path) if !path.exists() => rowproof_connectors::create_sqlite(path, "PRAGMA user_version = 0;"),
        _ => Ok(()),
    }
}
