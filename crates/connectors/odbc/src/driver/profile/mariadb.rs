//! MariaDB and MySQL, through MariaDB Connector/ODBC.

use rowproof_model::Type;
use rowproof_sql::guard;

use super::{Case, Created, Literals, Profile, RowLimit, STANDARD, ScriptWords, Sized, TypeRule};

const AS_TEXT: &str = "CAST({} AS CHAR)";

pub(super) const MARIADB: Profile = Profile {
    name: "MariaDB",
    products: &["mariadb", "mysql"],
    quote: '`',
    case: Case::Kept,
    catalogs_are_schemas: true,
    default_schema: Some("SELECT DATABASE()"),
    system_schemas: &["information_schema", "mysql", "performance_schema", "sys"],
    incarnation: Some(
        "SELECT CAST(create_time AS char) FROM information_schema.tables \
         WHERE table_schema = {schema} AND table_name = {table}",
    ),
    server_identity: Some("SELECT @@hostname, @@port, @@datadir"),
    script_identity: Some(guard::MARIADB),
    row_estimate: Some(
        "SELECT table_rows FROM information_schema.tables WHERE table_schema = {schema} AND table_name = {table}",
    ),
    triggers: Some(
        "SELECT trigger_name FROM information_schema.triggers WHERE event_object_schema = {schema} \
         AND event_object_table = {table}",
    ),
    generated_columns: Some(
        "SELECT column_name FROM information_schema.columns WHERE table_schema = {schema} \
         AND table_name = {table} AND generation_expression <> ''",
    ),
    types: &[
        // As a FLOAT it is sent with only six digits. MySQL 5.7 has no cast to DOUBLE.
        TypeRule::read_as("float", Type::Float32, "({} * 1e0)"),
        // The driver turns zero dates into NULL.
        TypeRule::read_as("date", Type::Date, AS_TEXT),
        TypeRule::read_as("time", Type::Time { digits: 6 }, AS_TEXT),
        TypeRule::read_as("datetime", Type::Timestamp { digits: 6 }, AS_TEXT),
        TypeRule::read_as("timestamp", Type::Instant { digits: 6 }, AS_TEXT),
        TypeRule::read_as("uuid", Type::Uuid, AS_TEXT),
    ],
    literals: Literals {
        date: "'{}'",
        time: "'{}'",
        timestamp: "'{}'",
        instant: "'{}'",
        doubles_backslash: true,
        max_bytes: 1 << 22,
        ..STANDARD.literals
    },
    created: Created {
        boolean: "BOOLEAN",
        decimal: Sized::up_to("DECIMAL({})", 65),
        float32: "FLOAT",
        text: Sized::up_to("VARCHAR({}) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", 768)
            .or("LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"),
        bytes: Sized::up_to("VARBINARY({})", 3072).or("LONGBLOB"),
        time: Some(Sized::up_to("TIME({})", 6)),
        timestamp: Sized::up_to("DATETIME({})", 6),
        ..STANDARD.created
    },
    // Without ALLOW_INVALID_DATES, MySQL finds no row by a key such as 2019-02-31, which a table can hold.
    session: &[
        "SET time_zone = '+00:00'",
        "SET sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,PIPES_AS_CONCAT'",
    ],
    row_limit: RowLimit::Tail(" LIMIT {take} OFFSET {skip}"),
    max_in_list: 900,
    row_in_list: true,
    no_table: " FROM DUAL",
    lock_timeout: Some("SET innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"),
    same_text: Some(
        "CAST(CONVERT({column} USING utf8mb4) AS BINARY) = CAST(CONVERT({value} USING utf8mb4) AS BINARY)",
    ),
    script: ScriptWords { header: &["SET NAMES utf8mb4;"], ..STANDARD.script },
    writing: super::writing::MARIADB,
    ..STANDARD
};
