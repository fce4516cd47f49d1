//! SQLite.

use rowproof_testkit as testkit;

use super::{Engine, KeySyntax, Scratch};
use crate::samples::listed;

pub const SQLITE: Engine = Engine {
    name: "SQLite",
    create: |sql| Scratch::of(testkit::Engine::Sqlite, testkit::Scratch::url, sql),
    respell: str::to_owned,
    inserts_many_rows: true,
    samples: || listed(TYPES, ANYWHERE),
    before_samples: "",
    keys: Some(KeySyntax {
        charset: "",
        text_holds_nul: true,
        text: |text| {
            format!(
                "char(97, {})",
                Vec::from_iter(text.chars().map(|it| u32::from(it).to_string())).join(", ")
            )
        },
        bytes_type: "blob",
        bytes_prefix: "x'",
        timestamp_type: "datetime(6)",
    }),
    allow_writes_beside_reads: "PRAGMA journal_mode = wal;",
    limit_lock_waits: "",
    endless_filter: "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n) = 0",
};

/// Any of them may hold anything, so each also gets values of the other storage classes.
const TYPES: &[(&str, &[(&str, &str)])] = &[
    ("INTEGER", &[("-9223372036854775808", ""), ("0.5", ""), ("'7'", "7"), ("9223372036854775807", "")]),
    (
        "REAL",
        &[
            ("-9e999", "-Infinity"),
            ("0.1", ""),
            ("0.10000000000000002", ""),
            ("7", ""),
            ("9e999", "Infinity"),
        ],
    ),
    ("NUMERIC", &[("-1.50", "-1.5"), ("9007199254740992", ""), ("9007199254740993", "")]),
    (
        "TEXT",
        &[
            ("007", "7"),
            ("'A'", "A"),
            ("'a'", "a"),
            ("'a' || char(0) || 'b'", "a\0b"),
            ("'a '", "a "),
            ("'it''s'", "it's"),
        ],
    ),
    ("TEXT COLLATE NOCASE", &[("'a'", "a"), ("'B'", "B")]),
    ("BLOB", &[("1", ""), ("'1'", "1")]),
    ("BOOLEAN", &[("false", "0"), ("true", "1"), ("'true'", "true")]),
    ("DATETIME", &[("1704067200", ""), ("'2024-01-01 00:00:00'", "2024-01-01 00:00:00")]),
    ("", &[("-1", ""), ("1.5", ""), ("''", "''"), ("'1.5'", "1.5")]),
];
const ANYWHERE: &[(&str, &str)] =
    &[("'🌲'", "🌲"), ("CAST(x'ff' AS TEXT)", "0xff"), ("x''", "0x"), ("x'ff00'", "0xff00")];
