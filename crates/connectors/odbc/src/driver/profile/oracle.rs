//! Oracle Database 12c and later.
//!
//! Found only in other projects' code: the product name, the columns of `REDACTION_COLUMNS`, the DBID, and that
//! `NUMBER` is reported as a double. Not confirmed: braces around a password, date formats, literals, the row
//! limit, session settings, the test for an edition without redaction, and the catalog queries other than those of
//! triggers, constraints, policies and redaction.

use rowproof_model::Type;

use super::writing::{self, Writing};
use super::{
    Binding, Clause, Created, Escape, HiddenKeys, IdentitySql, Literals, Masks, Profile, RowLimit, STANDARD,
    ScriptWords, Sized, TypeRule,
};

const NUMBER: Type = Type::Decimal { limits: None };
const IN_UTC: &str = "LTRIM(TO_CHAR(SYS_EXTRACT_UTC({}), 'SYYYY-MM-DD HH24:MI:SS.FF9'))";
/// The session's own format for a time with a zone depends on its territory.
const FROM_UTC: &str = "FROM_TZ(TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF'), '+00:00')";

pub(super) const ORACLE: Profile = Profile {
    name: "Oracle",
    products: &["oracle"],
    default_schema: Some("SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM DUAL"),
    system_schemas: &["SYS", "SYSTEM", "AUDSYS", "CTXSYS", "DBSNMP", "MDSYS", "OUTLN", "WMSYS", "XDB"],
    incarnation: Some(
        "SELECT OBJECT_ID, DATA_OBJECT_ID FROM ALL_OBJECTS WHERE OWNER = {schema} AND OBJECT_NAME = {table} \
         AND OBJECT_TYPE LIKE 'TABLE%'",
    ),
    // Copies of one image share all but their host. The instances of a cluster, which are one database on many
    // hosts, are named with a number after the database's name.
    server_identity: Some(
        "SELECT SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME'), SYS_CONTEXT('USERENV', 'CON_NAME'), \
         SYS_CONTEXT('USERENV', 'DBID'), \
         CASE WHEN UPPER(SYS_CONTEXT('USERENV', 'INSTANCE_NAME')) = UPPER(SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME')) \
         THEN SYS_CONTEXT('USERENV', 'SERVER_HOST') END, \
         (SELECT TO_CHAR(MIN(CREATED), 'YYYYMMDDHH24MISS') FROM ALL_USERS) FROM DUAL",
    ),
    script_identity: Some(IdentitySql::new(
        "SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME') || '/' || SYS_CONTEXT('USERENV', 'DB_NAME') || '/' || \
         SYS_CONTEXT('USERENV', 'DBID') || '/' || \
         CASE WHEN UPPER(SYS_CONTEXT('USERENV', 'INSTANCE_NAME')) = UPPER(SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME')) \
         THEN SYS_CONTEXT('USERENV', 'SERVER_HOST') END || '/' || SYS_CONTEXT('USERENV', 'CON_NAME')",
    )),
    row_estimate: Some("SELECT NUM_ROWS FROM ALL_TABLES WHERE OWNER = {schema} AND TABLE_NAME = {table}"),
    row_security: &["SELECT 1 FROM ALL_POLICIES WHERE OBJECT_OWNER = {schema} AND OBJECT_NAME = {table} \
         AND ENABLE = 'YES' AND SEL = 'YES'"],
    // ALL_POLICIES leaves out the tables that this user reaches only through someone else's view.
    any_row_security: &[
        "SELECT 1 FROM DBA_POLICIES WHERE ENABLE = 'YES' AND SEL = 'YES' \
         AND OBJECT_OWNER IN (SELECT USERNAME FROM ALL_USERS WHERE ORACLE_MAINTAINED = 'N')",
        "SELECT 1 FROM ALL_USERS WHERE ORACLE_MAINTAINED = 'N' AND USERNAME IN \
         (SELECT OBJECT_OWNER FROM ALL_POLICIES WHERE ENABLE = 'YES' AND SEL = 'YES' \
         UNION ALL SELECT OWNER FROM ALL_VIEWS WHERE OWNER <> USER)",
    ],
    unseen_tables: &[
        "SELECT 1 FROM ALL_DEPENDENCIES WHERE TYPE = 'VIEW' AND REFERENCED_LINK_NAME IS NOT NULL \
         UNION ALL SELECT 1 FROM ALL_SYNONYMS WHERE DB_LINK IS NOT NULL",
    ],
    masks: Some(Masks {
        exempt: Some(
            "SELECT 1 FROM SESSION_PRIVS WHERE PRIVILEGE = 'EXEMPT REDACTION POLICY' \
             UNION ALL SELECT 1 FROM V$OPTION WHERE PARAMETER = 'Data Redaction' AND VALUE = 'FALSE'",
        ),
        columns: &["SELECT OBJECT_OWNER, OBJECT_NAME, COLUMN_NAME FROM SYS.REDACTION_COLUMNS"],
        to_list: "grant SELECT on SYS.REDACTION_COLUMNS",
        to_unmask: "grant EXEMPT REDACTION POLICY",
    }),
    triggers: Some(
        "SELECT TRIGGER_NAME FROM ALL_TRIGGERS WHERE TABLE_OWNER = {schema} AND TABLE_NAME = {table} \
         AND STATUS = 'ENABLED'",
    ),
    generated_columns: Some(
        "SELECT COLUMN_NAME FROM ALL_TAB_COLS WHERE OWNER = {schema} AND TABLE_NAME = {table} \
         AND VIRTUAL_COLUMN = 'YES'",
    ),
    types: &[
        // The driver calls these floats where no precision is declared, but they are decimal.
        TypeRule::read_as("number", NUMBER, "TO_CHAR({}, 'TM9')"),
        TypeRule::read_as("float", NUMBER, "TO_CHAR({}, 'TM9')"),
        TypeRule::is("binary_float", Type::Float32),
        TypeRule::is("binary_double", Type::Float64),
        // Against a TIMESTAMP constant, the column would be converted, and its index go unused.
        TypeRule {
            literal: Some("CAST(TIMESTAMP '{}' AS DATE)"),
            name: "date",
            kind: Some(Type::Timestamp { digits: 0 }),
            select: Some("LTRIM(TO_CHAR({}, 'SYYYY-MM-DD HH24:MI:SS'))"),
        },
        TypeRule::read_as(
            "timestamp",
            Type::Timestamp { digits: 9 },
            "LTRIM(TO_CHAR({}, 'SYYYY-MM-DD HH24:MI:SS.FF9'))",
        ),
        TypeRule::read_as("timestamp with time zone", Type::Instant { digits: 9 }, IN_UTC),
        TypeRule::read_as("timestamp with local time zone", Type::Instant { digits: 9 }, IN_UTC),
    ],
    large_objects: &["blob", "bfile", "xmltype"],
    empty_is_null: true,
    literals: Literals {
        escape: Some(Escape { template: "UNISTR('{}')", unit: in_unistr }),
        bytes: "HEXTORAW('{}')",
        date: "DATE '{}'",
        timestamp: "TIMESTAMP '{}'",
        instant: "TIMESTAMP '{} +00:00'",
        ..STANDARD.literals
    },
    created: Created {
        boolean: "NUMBER(1)",
        integers: ["NUMBER(5)", "NUMBER(10)", "NUMBER(19)"],
        decimal: Sized::up_to("NUMBER({})", 38).or("NUMBER"),
        float32: "BINARY_FLOAT",
        float64: "BINARY_DOUBLE",
        // 4,000 bytes at the most, and a character may take four.
        text: Sized::up_to("VARCHAR2({} CHAR)", 1000).or("CLOB"),
        padded: Some(Sized::up_to("CHAR({} CHAR)", 500)),
        bytes: Sized::up_to("RAW({})", 2000).or("BLOB"),
        time: None,
        timestamp: Sized::up_to("TIMESTAMP({})", 9),
        instant: Some(Sized::up_to("TIMESTAMP({}) WITH LOCAL TIME ZONE", 9)),
        ..STANDARD.created
    },
    session: &[
        "ALTER SESSION SET TIME_ZONE = '+00:00'",
        "ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' NLS_CALENDAR = 'GREGORIAN' NLS_SORT = 'BINARY' \
         NLS_COMP = 'BINARY'",
    ],
    row_limit: RowLimit::Tail(" OFFSET {skip} ROWS FETCH NEXT {take} ROWS ONLY"),
    lock: Some(Clause::at_end(" FOR UPDATE WAIT 5")),
    max_in_list: 1000,
    row_in_list: true,
    no_table: " FROM DUAL",
    script: ScriptWords {
        header: &["WHENEVER SQLERROR EXIT FAILURE ROLLBACK", "SET DEFINE OFF", "SET SQLBLANKLINES ON"],
        begin: None,
        ..STANDARD.script
    },
    binding: Binding {
        counted: None,
        markers: &[("timestamp with time zone", FROM_UTC), ("timestamp with local time zone", FROM_UTC)],
        // Padding is ignored only if both sides are of a fixed length.
        compared_markers: &[("char", "CAST(? AS CHAR(2000 BYTE))"), ("nchar", "CAST(? AS NCHAR(1000))")],
    },
    // An owner sees its own tables and its own grants, and no other schema can point to one without REFERENCES.
    hidden_keys: Some(HiddenKeys {
        views: (" all_cons", " dba_cons"),
        doubt: "SELECT 'a delete may cascade into a table that is hidden from this user: grant SELECT on \
                DBA_CONSTRAINTS and DBA_CONS_COLUMNS' FROM DUAL \
                WHERE NOT EXISTS (SELECT 1 FROM SESSION_PRIVS WHERE PRIVILEGE = 'SELECT ANY TABLE') \
                AND (USER <> {schema} \
                OR EXISTS (SELECT 1 FROM USER_TAB_PRIVS_MADE WHERE TABLE_NAME = {table} AND PRIVILEGE = 'REFERENCES') \
                OR EXISTS (SELECT 1 FROM USER_COL_PRIVS_MADE WHERE TABLE_NAME = {table} AND PRIVILEGE = 'REFERENCES'))",
    }),
    // `FROM_UTC` names the zone.
    writing: Writing { utc: "", ..writing::ORACLE },
    ..STANDARD
};

fn in_unistr(unit: u16) -> String {
    match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') if !b"\\'".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{unit:04X}"),
    }
}
