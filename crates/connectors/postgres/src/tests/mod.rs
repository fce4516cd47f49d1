//! The PostgreSQL connector, against real servers.

mod catalog;
mod change_log;
mod digests;
mod login;
mod reads;
mod values;

use std::sync::Arc;

use rowproof_conformance::engines::POSTGRES;
use rowproof_conformance::engines::postgres::{samples, scratch_in};
use rowproof_model::{Connection, Database, Output, Read, Result, Table, TableName, read_all};
use rowproof_testkit::{Engine, Scratch};

use crate::config::{Config, Environment};

rowproof_conformance::suite!(conformance, crate::CONNECTOR, POSTGRES);

fn scratch(sql: &str) -> Scratch {
    let scratch = Scratch::new(Engine::Postgres);
    scratch.execute(sql);
    scratch
}

/// With only these variables, whatever the process has.
fn connect_in(url: &str, variables: &[(&str, &str)]) -> Result<Box<dyn Connection>> {
    let environment =
        |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    open_in(url, &environment)?.connect()
}

fn connect(url: &str) -> Box<dyn Connection> {
    connect_in(url, &[]).unwrap()
}

fn public(name: &str) -> TableName {
    TableName { schema: "public".into(), name: name.into() }
}

fn describe(connection: &mut dyn Connection, name: &str) -> Table {
    connection.describe(&[public(name)]).unwrap().remove(0).unwrap()
}

/// Each row, with `|` between its values.
fn try_lines(connection: &mut dyn Connection, read: &Read<'_>) -> Result<Vec<String>> {
    let rows = read_all(connection, read)?;
    let values =
        rows.iter().map(|row| row.as_row().values().map(|value| value.to_string()).collect::<Vec<_>>());
    Ok(values.map(|values| values.join("|")).collect())
}

#[track_caller]
fn lines(connection: &mut dyn Connection, read: &Read<'_>) -> Vec<String> {
    try_lines(connection, read).unwrap_or_else(|error| panic!("{error}: {:?}", connection.explain(read)))
}

/// The first column, in its order.
fn first_column(table: &Table) -> Read<'_> {
    Read::new(table, Output::Rows { columns: &[0], order: &[0], window: None })
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) -> rowproof_model::Error {
    let Err(error) = result else { panic!("expected a failure with `{words}`") };
    let shown = format!("{error}\n{}", error.help().expect("every error has a remedy"));
    assert!(shown.contains(words), "expected `{words}` in: {shown}");
    error
}

pub(crate) fn open_in(address: &str, environment: Environment<'_>) -> Result<Arc<dyn Database>> {
    Config::resolve(address, environment).map(crate::database)
}
