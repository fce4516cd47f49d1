//! Altibase 7.
//!
//! It is read with autocommit off, which its large objects need. Found only in other projects' code: that `LIMIT`
//! counts from 1. Not confirmed: the product name, the server's identity, braces, and a script's commands.

use rowproof_model::Type;

use super::{Created, IdentitySql, Literals, Profile, RowLimit, STANDARD, ScriptWords, Sized, TypeRule};

const MOMENT: &str = "TO_DATE('{}', 'YYYY-MM-DD HH24:MI:SS.FF6')";

pub(super) const ALTIBASE: Profile = Profile {
    name: "Altibase",
    products: &["altibase"],
    default_schema: Some("SELECT USER_NAME() FROM DUAL"),
    system_schemas: &["SYSTEM_"],
    incarnation: Some(
        "SELECT T.TABLE_ID FROM SYSTEM_.SYS_TABLES_ T, SYSTEM_.SYS_USERS_ U \
         WHERE T.USER_ID = U.USER_ID AND U.USER_NAME = {schema} AND T.TABLE_NAME = {table}",
    ),
    server_identity: Some("SELECT D.DB_SIGNATURE, I.STARTUP_TIME_SEC FROM V$DATABASE D, V$INSTANCE I"),
    script_identity: Some(
        IdentitySql::new("(SELECT DB_SIGNATURE FROM V$DATABASE)")
            .started("(SELECT TO_CHAR(STARTUP_TIME_SEC) FROM V$INSTANCE)"),
    ),
    triggers: Some(
        "SELECT R.TRIGGER_NAME FROM SYSTEM_.SYS_TRIGGERS_ R, SYSTEM_.SYS_TABLES_ T, SYSTEM_.SYS_USERS_ U \
         WHERE R.TABLE_ID = T.TABLE_ID AND T.USER_ID = U.USER_ID AND R.IS_ENABLE = 1 \
         AND U.USER_NAME = {schema} AND T.TABLE_NAME = {table}",
    ),
    types: &[
        // Decimal, of up to 38 digits. Only REAL and DOUBLE are binary.
        TypeRule::is("float", Type::Decimal { limits: None }),
        TypeRule::is("number", Type::Decimal { limits: None }),
        TypeRule::read_as("date", Type::Timestamp { digits: 6 }, "TO_CHAR({}, 'YYYY-MM-DD HH24:MI:SS.FF6')"),
        // These have type codes of Altibase's own.
        TypeRule::is("byte", Type::Bytes),
        TypeRule::is("varbyte", Type::Bytes),
        TypeRule::is("blob", Type::Bytes),
        TypeRule::is("clob", Type::TEXT),
        TypeRule::read_as("bit", Type::Bits, "TO_CHAR({})"),
        TypeRule::read_as("varbit", Type::Bits, "TO_CHAR({})"),
    ],
    type_codes: &[(30, "blob"), (40, "clob"), (20001, "byte"), (20003, "varbyte")],
    large_objects: &["blob"],
    empty_is_null: true,
    literals: Literals {
        bytes: "VARBYTE'{}'",
        date: "TO_DATE('{}', 'YYYY-MM-DD')",
        timestamp: MOMENT,
        instant: MOMENT,
        max_bytes: 16_000,
        ..STANDARD.literals
    },
    created: Created {
        decimal: Sized::up_to("NUMERIC({})", 38).or("FLOAT"),
        float64: "DOUBLE",
        text: Sized::up_to("NVARCHAR({})", 10_666).or("CLOB"),
        bytes: Sized::up_to("VARBYTE({})", 32_000).or("BLOB"),
        time: None,
        timestamp: Sized::up_to("DATE", 6),
        ..STANDARD.created
    },
    // By default the server drops a session that is still fetching after a minute.
    session: &["ALTER SESSION SET FETCH_TIMEOUT = 0"],
    time_limit: Some("ALTER SESSION SET QUERY_TIMEOUT = {}"),
    reads_in_transaction: true,
    row_limit: RowLimit::TailFromOne(" LIMIT {skip}, {take}"),
    row_in_list: true,
    no_table: " FROM DUAL",
    script: ScriptWords { header: &["AUTOCOMMIT OFF;", "SET DEFINE OFF;"], begin: None, ..STANDARD.script },
    ..STANDARD
};
