//! Files and lakes keep those promises of the conformance suite that need no order, key or view, which they lack.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use rowproof_conformance::engines::SQLITE;
use rowproof_conformance::{Engine, Scratch, Suite};
use rowproof_testkit::programs;

/// One process serves every test, since its imports take a second. It ends with its input.
static WRITER: LazyLock<Mutex<Child>> = LazyLock::new(|| {
    let mut python = Command::new(programs::python());
    python.args(["-c", include_str!("files.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    Mutex::new(python.spawn().unwrap())
});

fn create(format: &str, sql: &str) -> Scratch {
    let (folder, mut answer) = (tempfile::tempdir().unwrap(), String::new());
    let (address, mut writer) = (folder.path().display().to_string(), WRITER.lock().unwrap());
    writeln!(writer.stdin.as_mut().unwrap(), "{address}\t{format}\t{sql}").unwrap();
    BufReader::new(writer.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
    assert_eq!(answer, "written\n");
    Scratch::new(address, move |_| panic!("{} cannot be changed by SQL", folder.path().display()))
}

macro_rules! formats {
    ($($(#[$feature:meta])? $format:ident)*) => {$(
        $(#[$feature])?
        mod $format {
            use super::*;
            const NAME: &str = stringify!($format);
            const SUITE: Suite = Suite {
                engine: Engine { name: NAME, create: |sql| create(NAME, sql), ..SQLITE },
                direct: |address| crate::open(address).unwrap(),
                through_agent: None,
            };
            rowproof_conformance::suite! { @tests
                catalog::a_table_has_one_identity_and_its_namesake_another
                reads::each_read_is_checked_on_its_own_and_no_filter_is_more_than_a_condition
                scans::a_fill_appends_at_least_one_row_and_then_stops_when_the_batch_is_full
                scans::a_connection_that_calls_itself_usable_is_so_after_an_error_or_an_unfinished_scan
            }
        }
    )*};
}

formats!(csv parquet jsonl xlsx arrow #[cfg(feature = "lakes")] delta #[cfg(feature = "lakes")] iceberg);
