//! OpenLink Virtuoso.

use super::{Created, IdentitySql, Literals, Profile, RowLimit, STANDARD, ScriptWords, Sized};

pub(super) const VIRTUOSO: Profile = Profile {
    name: "Virtuoso",
    products: &["openlink virtuoso", "virtuoso"],
    default_schema: Some("SELECT USER"),
    script_identity: Some(IdentitySql::new(
        "concat(sys_stat('st_host_name'), '/', server_root(), '/', dbname())",
    )),
    literals: Literals { text: "N{}", doubles_backslash: true, bytes: "0x{}", ..STANDARD.literals },
    created: Created {
        // Its INTEGER refuses -2147483648.
        integers: ["SMALLINT", "BIGINT", "BIGINT"],
        decimal: Sized::up_to("DECIMAL({})", 40),
        text: Sized::up_to("NVARCHAR({})", 1000).or("LONG NVARCHAR"),
        bytes: Sized::up_to("VARBINARY({})", 2000).or("LONG VARBINARY"),
        timestamp: Sized::up_to("DATETIME", 6),
        ..STANDARD.created
    },
    row_limit: RowLimit::Head("TOP {}"),
    // The server drops the condition of a query that reads no real table.
    no_table: " FROM (SELECT TOP 1 1 AS one FROM DB.DBA.SYS_KEYS) one",
    generated_columns: Some(
        "SELECT \"COLUMN\" FROM DB.DBA.SYS_COLS WHERE \"TABLE\" = concat(dbname(), '.', {schema}, '.', {table}) \
         AND dv_type_title(COL_DTP) = 'TIMESTAMP'",
    ),
    // Its foreign keys are triggers too.
    triggers: Some(
        "SELECT T_NAME FROM DB.DBA.SYS_TRIGGERS WHERE T_TABLE = concat(dbname(), '.', {schema}, '.', {table}) \
         AND regexp_match('_([FP]K_CHECK|FK)_(INSERT|UPDATE|DELETE)$', T_NAME) IS NULL",
    ),
    same_text: Some("{column} = {value}"),
    script: ScriptWords {
        header: &["SET AUTOCOMMIT MANUAL;"],
        begin: None,
        commit: "COMMIT WORK",
        terminator: ";",
    },
    writing: super::writing::VIRTUOSO,
    ..STANDARD
};
