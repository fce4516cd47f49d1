//! Testing a connector that never writes: the server is asked to select each edge value, and to find it as a key.

use rowproof_model::{
    Column, Connection, Database, Error, ErrorKind, Only, Output, Read, Result, RowBuf, Sides, Table,
    TableName, Type, Value, read_all,
};

use super::Trial;
use super::round_trip::{ANOTHER_KIND, exact_rule, shown};
use super::samples::{Sample, samples};
use crate::rule::Judgement;

/// The name of a type of that kind, and a query whose one row and column is the value. `None` if there is no such type.
pub type ConstantQuery<'a> = &'a dyn Fn(&Type, Value<'_>) -> Option<(String, String)>;

pub fn try_constants(database: &dyn Database, query: ConstantQuery<'_>) -> Result<Vec<Trial>> {
    let mut connection = database.connect()?;
    // A sample that names its type is about how that type stores values.
    let plain = samples().into_iter().filter(|sample| sample.declared.is_empty());
    plain.map(|sample| try_type(database, &mut connection, &sample, query)).collect()
}

fn try_type(
    database: &dyn Database,
    connection: &mut Box<dyn Connection>,
    sample: &Sample,
    query: ConstantQuery<'_>,
) -> Result<Trial> {
    let mut trial = Trial { name: sample.name, ..Trial::default() };
    let name = TableName { schema: String::new(), name: "rowproof_test".to_owned() };
    for (place, value) in sample.values.as_row().values().enumerate() {
        let Some((declared, query)) = query(&sample.kind, value) else { continue };
        trial.declared = Some(declared);
        let described = connection.describe_query(&name, &query);
        // Refusing an edge value is safe. Refusing the first, plain value is a failure.
        let is_refused = described.is_err() && place > 0;
        match described.and_then(|table| exercise(&mut **connection, &table, sample, value)) {
            Ok(()) => trial.passed += 1,
            Err(error) if error.kind() != ErrorKind::Other => return Err(error),
            Err(error) => {
                let list = if is_refused { &mut trial.refused } else { &mut trial.failed };
                list.push(format!("{}: {error}", shown(value)));
            }
        }
        if !connection.is_usable() {
            *connection = database.connect()?;
        }
    }
    Ok(trial)
}

fn exercise(connection: &mut dyn Connection, table: &Table, sample: &Sample, value: Value<'_>) -> Result<()> {
    let source = Column { kind: sample.kind.clone(), nullable: true, ..Column::default() };
    let rule = table.columns.first().and_then(|target| exact_rule(Sides { source: &source, target }));
    let rule = rule.ok_or_else(|| Error::new(ANOTHER_KIND))?;
    let read = Read::new(table, Output::unordered(&[0]));
    let rows = read_all(connection, &read).map_err(|error| error.context("read"))?;
    let held = rows.first().and_then(|row| row.as_row().get(0));
    let held = held.ok_or_else(|| Error::new("read: its row was not found"))?;
    if rule.judge(Sides { source: value, target: held }, &mut Sides::default()) == Judgement::Different {
        return Err(Error::new(format!("read: it came back as {}", shown(held))));
    }
    let keys = [RowBuf::from_iter([held])];
    let lookup = Read { only: Some(Only::Keys { columns: &[0], keys: &keys }), ..read };
    if sample.is_key && read_all(connection, &lookup).map_err(|error| error.context("lookup"))?.is_empty() {
        return Err(Error::new("lookup: its row was not found"));
    }
    Ok(())
}
