//! Internal to rowproof: what the model promises of every connector, as tests that [`suite!`] adds to its crate. What
//! only one engine can get wrong is tested beside its connector.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]
// A broken promise is a failed test, so everything here panics.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

pub mod catalog;
pub mod engines;
pub mod fuzz;
pub mod lookups;
pub mod reads;
pub mod samples;
pub mod scans;
pub mod structure;
pub mod values;

use std::sync::Arc;

use rowproof_agent::{Agent, Peer, Registry, with_launch};
use rowproof_entry::Connector;
use rowproof_model::{
    Advice, Column, Connection, Database, Output, Read, RowBuf, Table, TableName, Type, read_all,
};

pub use engines::{Engine, Scratch};

/// Declares the module `$name`, with a test for each promise: `suite!(conformance, crate::CONNECTOR, ENGINE);`.
/// Each test reaches the `Engine` both directly and through an agent, unless `direct_only` follows.
#[macro_export]
macro_rules! suite {
    ($name:ident, $connector:expr, $engine:expr) => {
        $crate::suite!(@routes $name, $connector, $engine, true);
    };
    ($name:ident, $connector:expr, $engine:expr, direct_only) => {
        $crate::suite!(@routes $name, $connector, $engine, false);
    };
    (@routes $name:ident, $connector:expr, $engine:expr, $with_agent:expr) => {
        mod $name {
            use super::*;
            const SUITE: $crate::Suite = $crate::Suite {
                engine: $engine,
                direct: |url| ($connector.open)(url, None).unwrap(),
                through_agent: if $with_agent { Some(|url| $crate::open_through_agent(&$connector, url)) } else { None },
            };
            $crate::suite! { @tests
                catalog::every_table_and_view_is_listed_and_can_be_read_under_its_name
                catalog::each_name_gets_its_own_description_or_error_in_order
                catalog::a_table_has_one_identity_and_its_namesake_another
                lookups::whatever_a_scan_returns_a_lookup_finds
                reads::a_range_holds_its_start_and_not_its_end_by_whole_keys_or_their_first_columns
                reads::a_window_is_taken_from_either_end_and_columns_may_repeat
                reads::a_filter_a_range_and_a_selection_all_apply
                reads::each_read_is_checked_on_its_own_and_no_filter_is_more_than_a_condition
                scans::a_fill_appends_at_least_one_row_and_then_stops_when_the_batch_is_full
                scans::a_scan_sees_one_snapshot_and_nothing_is_held_after_it
                scans::a_connection_that_calls_itself_usable_is_so_after_an_error_or_an_unfinished_scan
                scans::a_cancel_from_another_thread_ends_an_endless_scan_with_an_error
                scans::a_column_that_has_gone_or_changed_its_type_is_an_error
                structure::what_every_engine_has_is_described_alike_or_said_to_be_unread
                structure::each_mend_that_is_offered_gives_the_table_what_it_lacked
                values::every_type_keeps_the_promises_of_its_description_at_its_edge_values
            }
        }
    };
    (@tests $($module:ident::$test:ident)*) => {
        $(#[test]
        fn $test() {
            $crate::$module::$test(SUITE);
        })*
    };
}

pub type Open = fn(&str) -> Arc<dyn Database>;

/// The agent runs on threads of this process.
pub fn open_through_agent(connector: &'static Connector, url: &str) -> Arc<dyn Database> {
    let registry = Registry { connectors: std::slice::from_ref(connector), open: connector.open };
    let launch = move || {
        let ((input, agent_output), (agent_input, output)) =
            (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let start = move || Agent::start(registry, Box::new(agent_input), Box::new(agent_output), false);
        std::thread::spawn(move || start()?.wait());
        Peer::over((Box::new(input), Box::new(output)), std::time::Duration::from_secs(60))
    };
    with_launch(registry, url.to_owned(), "agent".to_owned(), None, Box::new(launch))
}

/// An engine, and the ways to reach it.
#[derive(Clone, Copy)]
pub struct Suite {
    pub engine: Engine,
    pub direct: Open,
    pub through_agent: Option<Open>,
}

impl Suite {
    /// Runs `test` by each way at once, on threads whose names then head any failure.
    fn run(self, sql: impl Fn(Engine) -> String + Sync, test: impl Fn(&mut Subject) + Sync) {
        let ways = [("direct", Some(self.direct)), ("through an agent", self.through_agent)];
        std::thread::scope(|scope| {
            for (way, open) in ways.into_iter().filter_map(|(way, open)| Some((way, open?))) {
                let (sql, test, engine) = (&sql, &test, self.engine);
                let thread = std::thread::Builder::new().name(format!("{}, {way}", engine.name));
                thread
                    .spawn_scoped(scope, move || test(&mut Subject::new(engine, open, &sql(engine))))
                    .unwrap();
            }
        });
    }
}

/// A scratch database, and a connection to it.
pub struct Subject {
    pub engine: Engine,
    open: Open,
    connection: Box<dyn Connection>,
    schema: String,
    scratch: Scratch,
}

impl Subject {
    pub fn new(engine: Engine, open: Open, sql: &str) -> Subject {
        let scratch = (engine.create)(sql);
        let mut connection = open(&scratch.url).connect().unwrap();
        let schema = connection.server().unwrap().default_schema.unwrap();
        Subject { engine, open, connection, schema, scratch }
    }

    fn connect(&self) -> Box<dyn Connection> {
        (self.open)(&self.scratch.url).connect().unwrap()
    }

    fn name(&self, table: &str) -> TableName {
        TableName { schema: self.schema.clone(), name: table.to_owned() }
    }

    pub fn table(&mut self, name: &str) -> Table {
        let name = self.name(name);
        let table = self.connection.describe(std::slice::from_ref(&name)).unwrap().remove(0).unwrap();
        if !table.is_file {
            return table;
        }
        // A file of text takes its types from the other side, which here is `hundred`.
        let integer =
            |name: &str| Column { name: name.to_owned(), kind: Type::signed(32), ..Column::default() };
        let advice = Advice { partners: ["id", "tens", "units"].map(integer).into(), ..Advice::default() };
        self.connection.advise(&name, &advice).unwrap().unwrap_or(table)
    }

    #[track_caller]
    pub fn read(&mut self, read: &Read<'_>) -> Vec<RowBuf> {
        let query = self.connection.explain(read).unwrap();
        read_all(&mut *self.connection, read).unwrap_or_else(|error| panic!("{error}\n{query:.2000}"))
    }

    /// The first value of each row. A file cannot sort, so its are sorted here.
    #[track_caller]
    pub fn numbers(&mut self, read: &Read<'_>) -> Vec<i128> {
        let mut numbers = Vec::from_iter(self.read(read).iter().map(|row| number(row, 0)));
        if read.table.is_file {
            numbers.sort_unstable();
        }
        numbers
    }
}

/// Creates `t`, whose `id` runs from 0 to 99 and is also split into its `tens` and `units`.
pub fn hundred(engine: Engine) -> String {
    let rows: Vec<_> = (0..100).rev().map(|id| format!("({id}, {}, {})", id / 10, id % 10)).collect();
    let columns = "id int NOT NULL, tens int NOT NULL, units int NOT NULL, PRIMARY KEY (tens, units)";
    let between = if engine.inserts_many_rows { ", " } else { "; INSERT INTO t VALUES " };
    format!("CREATE TABLE t ({columns}); INSERT INTO t VALUES {};", rows.join(between))
}

/// The first column, in its order unless the table is in files.
pub fn ids(table: &Table) -> Read<'_> {
    Read::new(
        table,
        Output::Rows { columns: &[0], order: if table.is_file { &[] } else { &[0] }, window: None },
    )
}

pub fn number(row: &RowBuf, position: usize) -> i128 {
    row.as_row().get(position).unwrap().as_i128().unwrap()
}
