//! What each engine's structure is read as, and that a faithful copy reads the same.

mod across;
mod mysql;
mod postgres;
mod sqlite;

use rowproof_conformance::structure::{assert_has, facts, lacking, lines, read};
use rowproof_model::Connection;
use rowproof_model::structure::{Change, Definition, Mend, Structure, Table};
use rowproof_testkit::{Engine, Scratch};

fn connect(url: &str) -> Box<dyn Connection> {
    crate::open(url).unwrap().connect().unwrap()
}

fn structure(url: &str) -> Structure {
    read(&mut *connect(url))
}

fn scratch(engine: Engine, sql: &str) -> Scratch {
    let scratch = Scratch::new(engine);
    scratch.execute(sql);
    scratch
}

fn table<'a>(structure: &'a Structure, name: &str) -> &'a Table {
    structure.tables.iter().find(|table| table.name.name == name).unwrap()
}

/// The normal form of each view, trigger and routine.
fn definitions(structure: &Structure) -> Vec<&str> {
    let all = (structure.views.iter().map(|it| &it.definition))
        .chain(structure.triggers.iter().map(|it| &it.definition))
        .chain(structure.routines.iter().map(|it| &it.definition));
    all.map(|definition| match definition {
        Definition::Known { normal, .. } => normal.as_str(),
        Definition::Hidden(reason) => panic!("a definition is hidden because {reason}"),
    })
    .collect()
}

fn change(table: &Table, change: Change) -> Mend {
    Mend { table: table.name.clone(), columns: table.columns.clone(), is_same_dialect: true, change }
}

/// Each must have a statement.
#[track_caller]
fn apply(scratch: &Scratch, mends: &[Mend]) {
    let statements = connect(&scratch.url()).mend(mends).unwrap();
    let each =
        statements.into_iter().zip(mends).map(|(it, mend)| it.unwrap_or_else(|| panic!("{:?}", mend.change)));
    scratch.execute(&Vec::from_iter(each).join("\n"));
}
