//! The trials' two tables: their rows, what is done to them, and what the vendors' clients find there.

use std::collections::BTreeMap;

use fastrand::Rng;
use rowproof_testkit::{Engine, Scratch};

const ROWS: u32 = 400;
pub const NAMES: [&str; 2] = ["keyed", "keyless"];

pub const CREATE: &str = "DROP TABLE IF EXISTS keyed, keyless;
    CREATE TABLE keyed (id integer PRIMARY KEY, u integer NOT NULL UNIQUE, v integer, filler varchar(250), spare integer);
    CREATE TABLE keyless (id integer, v integer);";

/// What only the source has. It changes no row.
pub const STRUCTURE: &str =
    "ALTER TABLE keyless ALTER v SET DEFAULT 7; CREATE OR REPLACE VIEW lone AS SELECT 1 AS n;";

/// The target's `keyed`, with an older version of every third row.
pub const VERSIONS: &str = "SELECT id, u, v, filler, spare FROM keyed \
    UNION ALL SELECT id, u, v, lower('OLD'), spare - 1 FROM keyed WHERE u % 3 = 0";

/// How the target differs from the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drift {
    None,
    One { kind: u8, id: u32 },
    Many,
}

impl Drift {
    /// Often in the last row, which is the one that a reply cut short would hide.
    pub fn one(random: &mut Rng) -> Drift {
        Drift::One { kind: random.u8(..4), id: random.u32(..ROWS * 3 / 2).min(ROWS - 1) }
    }

    /// SQL that gives the tables these rows, and no others.
    pub fn rows(self) -> String {
        let list = |rows: Vec<String>| rows.join(", ");
        let keyed = (0..ROWS).map(|n| format!("({}, {n}, {n}, repeat('{n:04} ', 48), 0)", 2 * n));
        let keyless = (0..60).map(|n| format!("({}, 0)", n % 25));
        format!(
            "DELETE FROM keyed; DELETE FROM keyless; INSERT INTO keyed VALUES {}; INSERT INTO keyless VALUES {}; {}",
            list(keyed.collect()),
            list(keyless.collect()),
            self.edits()
        )
    }

    pub fn edits(self) -> String {
        match self {
            Drift::None => String::new(),
            Drift::One { kind: 0, id } => format!("DELETE FROM keyed WHERE u = {id};"),
            Drift::One { kind: 1, id } => format!("UPDATE keyed SET v = -1 WHERE u = {id};"),
            Drift::One { kind: 2, id } => format!("INSERT INTO keyed VALUES ({}, -1, 0, '', 0);", 2 * id + 1),
            Drift::One { id, .. } => format!("INSERT INTO keyless VALUES ({}, 0);", id % 25),
            // Some neighbours trade their unique values, and some keyless rows have a copy too many.
            Drift::Many => "DELETE FROM keyed WHERE u % 20 = 1; UPDATE keyed SET v = -v WHERE u % 10 = 4;
                INSERT INTO keyed SELECT id + 1, u + 1000, v, filler, 0 FROM keyed WHERE u % 20 = 19;
                UPDATE keyed SET u = -u WHERE u % 100 IN (7, 8);
                UPDATE keyed SET u = CASE WHEN -u % 100 = 7 THEN 1 - u ELSE -1 - u END WHERE u < 0;
                DELETE FROM keyless WHERE id % 8 = 1; INSERT INTO keyless VALUES (2, 0), (3, 0), (3, 0), (99, 0);"
                .to_owned(),
        }
    }
}

/// What someone does to `keyed` in mid-run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Drop,
    Truncate,
    AddColumn,
    DropColumn,
    Retype,
}

impl Change {
    pub fn sql(self, engine: Engine, seed: u64) -> String {
        // The first is as wide as the integer that it replaces, so its bytes would pass for one.
        let types = ["float4", "bigint", "varchar(20)", "decimal(12)"];
        let retype = if engine == Engine::Postgres { "ALTER v TYPE" } else { "MODIFY v" };
        match self {
            Change::Drop => "DROP TABLE keyed".to_owned(),
            Change::Truncate => "TRUNCATE keyed".to_owned(),
            Change::AddColumn => "ALTER TABLE keyed ADD COLUMN added integer DEFAULT 1".to_owned(),
            Change::DropColumn => "ALTER TABLE keyed DROP COLUMN spare".to_owned(),
            Change::Retype => {
                format!("ALTER TABLE keyed {retype} {}", Rng::with_seed(seed).choice(types).unwrap())
            }
        }
    }
}

/// A table, and a key in it.
pub type Key = (String, Vec<String>);

/// Under each key, its rows. The columns that a `Change` adds or drops are left out.
pub type Rows = BTreeMap<Key, Vec<String>>;

pub fn read(database: &Scratch, tables: &[&str]) -> Rows {
    let query = |table: &&str| match *table {
        "keyed" => "SELECT 'keyed', id, concat_ws(' ', u, v, filler) FROM keyed;",
        _ => "SELECT 'keyless', id, v, '' FROM keyless;",
    };
    let mut rows = Rows::new();
    for line in database.select(&tables.iter().map(query).collect::<String>()) {
        let mut fields: Vec<String> = line.split('|').map(str::to_owned).collect();
        let (table, row) = (fields.remove(0), fields.pop().unwrap());
        rows.entry((table, fields)).or_default().push(row);
    }
    rows
}
