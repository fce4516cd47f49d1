//! Microsoft SQL Server 2016 and later.
//!
//! Found only in other projects' code: the product name, the tests for VIEW DEFINITION and UNMASK, sqlcmd's
//! variables between quotes, triggers' row counts, and scans for `varchar` keys. Not confirmed: the keyword
//! `HostnameInCertificate`, literals, `@@ROWCOUNT` after a write, hints, the row limit, the server's identity, and
//! row estimates.

use rowproof_model::Type;

use super::{
    Binding, Case, Clause, Created, Escape, IdentityInsert, IdentitySql, Literals, Masks, Profile, RowLimit,
    STANDARD, ScriptWords, Sized, TypeRule,
};

const TO_UTC: &str = "CONVERT(varchar(27), CAST(SWITCHOFFSET({}, '+00:00') AS datetime2(7)), 121)";
const AS_TEXT: &str = "CONVERT(varchar(27), {}, 121)";

pub(super) const SQL_SERVER: Profile = Profile {
    products: &["microsoft sql server"],
    variant: Some((
        "SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND is_read_committed_snapshot_on = 1",
        &WITH_SNAPSHOTS,
    )),
    exact_count: Some(Clause { after_table: " WITH (SERIALIZABLE)", at_end: "" }),
    ..WITH_SNAPSHOTS
};

/// A database in which each statement reads one snapshot.
const WITH_SNAPSHOTS: Profile = Profile {
    name: "SQL Server",
    case: Case::Kept,
    default_schema: Some("SELECT SCHEMA_NAME()"),
    system_schemas: &["INFORMATION_SCHEMA", "sys"],
    incarnation: Some(
        "SELECT object_id, CONVERT(varchar(30), create_date, 126) FROM sys.tables \
         WHERE object_id = OBJECT_ID(QUOTENAME({schema}) + '.' + QUOTENAME({table}))",
    ),
    server_identity: Some(
        "SELECT @@SERVERNAME, DB_NAME(), \
         (SELECT CONVERT(varchar(27), create_date, 121) FROM sys.databases WHERE name = 'tempdb')",
    ),
    script_identity: Some(
        IdentitySql::new("CAST(SERVERPROPERTY('ServerName') AS nvarchar(128)) + '/' + DB_NAME()").started(
            "(SELECT CONVERT(varchar(27), create_date, 121) FROM sys.databases WHERE name = 'tempdb')",
        ),
    ),
    row_estimate: Some(
        "SELECT SUM(rows) FROM sys.partitions WHERE index_id < 2 \
         AND object_id = OBJECT_ID(QUOTENAME({schema}) + '.' + QUOTENAME({table}))",
    ),
    // Policies are hidden from a user without VIEW DEFINITION.
    row_security: &[
        "SELECT 1 FROM sys.security_predicates f JOIN sys.security_policies p ON p.object_id = f.object_id \
         WHERE p.is_enabled = 1 AND f.predicate_type = 0 \
         AND f.target_object_id = OBJECT_ID(QUOTENAME({schema}) + '.' + QUOTENAME({table})) \
         UNION ALL SELECT 1 WHERE HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 0",
    ],
    any_row_security: &[
        "SELECT 1 FROM sys.security_predicates f JOIN sys.security_policies p ON p.object_id = f.object_id \
         WHERE p.is_enabled = 1 AND f.predicate_type = 0 \
         UNION ALL SELECT 1 WHERE HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 0",
    ],
    unseen_tables: &[
        "SELECT 1 FROM sys.sql_expression_dependencies d JOIN sys.objects o ON o.object_id = d.referencing_id \
         WHERE o.type IN ('V', 'FN', 'IF', 'TF') \
         AND (d.referenced_server_name IS NOT NULL OR d.referenced_database_name <> DB_NAME()) \
         UNION ALL SELECT 1 FROM sys.synonyms \
         WHERE PARSENAME(base_object_name, 4) IS NOT NULL OR PARSENAME(base_object_name, 3) <> DB_NAME()",
    ],
    // From version 2022, UNMASK can be granted and denied column by column. Before it, that question has no answer.
    masks: Some(Masks {
        exempt: None,
        columns: &[
            "SELECT OBJECT_SCHEMA_NAME(object_id), OBJECT_NAME(object_id), name FROM sys.masked_columns \
             WHERE is_masked = 1 AND COALESCE(HAS_PERMS_BY_NAME(QUOTENAME(OBJECT_SCHEMA_NAME(object_id)) + '.' \
             + QUOTENAME(OBJECT_NAME(object_id)), 'OBJECT', 'UNMASK', QUOTENAME(name), 'COLUMN'), \
             HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'), 0) = 0 \
             UNION ALL SELECT NULL, NULL, NULL \
             WHERE HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 0 \
             AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK') = 0",
        ],
        to_list: "grant VIEW DEFINITION on the database, and SELECT on sys.sql_expression_dependencies",
        to_unmask: "grant UNMASK",
    }),
    triggers: Some(
        "SELECT name FROM sys.triggers WHERE is_disabled = 0 \
         AND parent_id = OBJECT_ID(QUOTENAME({schema}) + '.' + QUOTENAME({table}))",
    ),
    generated_columns: Some(
        "SELECT name FROM sys.columns WHERE (is_computed = 1 OR generated_always_type > 0 OR system_type_id = 189) \
         AND object_id = OBJECT_ID(QUOTENAME({schema}) + '.' + QUOTENAME({table}))",
    ),
    types: &[
        TypeRule::is("tinyint", Type::unsigned(8)),
        TypeRule::is("uniqueidentifier", Type::Uuid),
        // A row version, which is no time.
        TypeRule::is("timestamp", Type::Bytes),
        // It counts in 300ths of a second, so a datetime2 constant with the same digits does not equal it.
        TypeRule {
            literal: Some("CONVERT(datetime, '{}', 121)"),
            name: "datetime",
            kind: Some(Type::Timestamp { digits: 3 }),
            select: Some(AS_TEXT),
        },
        TypeRule::read_as("datetime2", Type::Timestamp { digits: 7 }, AS_TEXT),
        TypeRule::read_as("time", Type::Time { digits: 7 }, AS_TEXT),
        TypeRule::read_as("datetimeoffset", Type::Instant { digits: 7 }, TO_UTC),
        TypeRule::read_as("xml", Type::Other, "CAST({} AS nvarchar(max))"),
    ],
    type_codes: &[(-152, "xml"), (-154, "time"), (-155, "datetimeoffset")],
    large_objects: &["text", "xml"],
    literals: Literals {
        text: "N{}",
        // The server drops a backslash and the line end after it, and sqlcmd reads a script in its own code page.
        escape: Some(Escape {
            template: "CAST(0x{} AS nvarchar(max))",
            unit: |unit| format!("{:04x}", unit.swap_bytes()),
        }),
        variable: Some("$("),
        bytes: "0x{}",
        date: "CAST('{}' AS date)",
        time: "CAST('{}' AS time(7))",
        timestamp: "CAST('{}' AS datetime2(7))",
        instant: "CAST('{} +00:00' AS datetimeoffset(7))",
        max_bytes: 1 << 24,
        ..STANDARD.literals
    },
    created: Created {
        boolean: "bit",
        decimal: Sized::up_to("decimal({})", 38),
        text: Sized::up_to("nvarchar({}) COLLATE Latin1_General_100_BIN2", 4000).or("nvarchar(max)"),
        bytes: Sized::up_to("varbinary({})", 8000).or("varbinary(max)"),
        time: Some(Sized::up_to("time({})", 7)),
        timestamp: Sized::up_to("datetime2({})", 7),
        datetime: Some("datetime"),
        instant: Some(Sized::up_to("datetimeoffset({})", 7)),
        uuid: "uniqueidentifier",
        ..STANDARD.created
    },
    session: &[
        "SET QUOTED_IDENTIFIER ON",
        "SET ANSI_WARNINGS ON",
        "SET XACT_ABORT ON",
        "SET TEXTSIZE 2147483647",
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
        "SET DEADLOCK_PRIORITY LOW",
    ],
    row_limit: RowLimit::Tail(" OFFSET {skip} ROWS FETCH NEXT {take} ROWS ONLY"),
    lock: Some(Clause { after_table: " WITH (XLOCK, HOLDLOCK, ROWLOCK)", at_end: "" }),
    count: "COUNT_BIG(*)",
    no_table: "",
    lock_timeout: Some("SET LOCK_TIMEOUT {milliseconds}"),
    identity_insert: IdentityInsert::Switch {
        on: "SET IDENTITY_INSERT {} ON",
        off: "SET IDENTITY_INSERT {} OFF",
    },
    same_text: Some(
        "CAST({column} AS nvarchar(max)) + N'.' = ({value} + N'.') COLLATE Latin1_General_100_BIN2",
    ),
    script: ScriptWords { header: &[":on error exit"], begin: Some("BEGIN TRANSACTION"), ..STANDARD.script },
    binding: Binding {
        counted: Some("SET NOCOUNT ON; {}; SELECT @@ROWCOUNT"),
        // The driver sends a datetime2, which does not equal the column's 300ths of a second.
        markers: &[("datetime", "CAST(? AS datetime)")],
        ..STANDARD.binding
    },
    writing: super::writing::SQL_SERVER,
    ..STANDARD
};
