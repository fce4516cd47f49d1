//! SAP HANA 2 and HANA Cloud.
//!
//! Found only in other projects' code: the product name, the catalog of triggers, and the flag for structured
//! privileges. Not confirmed: keywords, formats, literals, the row limit, a script's commands, and the other
//! catalog queries, that of masks among them.

use rowproof_model::Type;

use super::{
    Created, IdentitySql, Literals, Masks, Profile, RowLimit, STANDARD, ScriptWords, Sized, TypeRule,
};

pub(super) const HANA: Profile = Profile {
    name: "SAP HANA",
    products: &["hdb", "sap hana"],
    default_schema: Some("SELECT CURRENT_SCHEMA FROM SYS.DUMMY"),
    system_schemas: &["SYS", "_SYS_BI", "_SYS_BIC", "_SYS_REPO", "_SYS_STATISTICS"],
    incarnation: Some(
        "SELECT TABLE_OID FROM SYS.TABLES WHERE SCHEMA_NAME = {schema} AND TABLE_NAME = {table}",
    ),
    server_identity: Some("SELECT HOST, DATABASE_NAME, TO_VARCHAR(START_TIME) FROM SYS.M_DATABASE"),
    script_identity: Some(
        IdentitySql::new("(SELECT HOST || '/' || SYSTEM_ID || '/' || DATABASE_NAME FROM SYS.M_DATABASE)")
            .started("(SELECT TO_VARCHAR(START_TIME, 'YYYY-MM-DD HH24:MI:SS.FF3') FROM SYS.M_DATABASE)"),
    ),
    row_estimate: Some(
        "SELECT RECORD_COUNT FROM SYS.M_TABLES WHERE SCHEMA_NAME = {schema} AND TABLE_NAME = {table}",
    ),
    row_security: &["SELECT 1 FROM SYS.TABLES WHERE HAS_STRUCTURED_PRIVILEGE_CHECK = 'TRUE' \
         AND SCHEMA_NAME = {schema} AND TABLE_NAME = {table}"],
    any_row_security: &[
        "SELECT 1 FROM (SELECT SCHEMA_NAME FROM SYS.TABLES WHERE HAS_STRUCTURED_PRIVILEGE_CHECK = 'TRUE' \
         UNION ALL SELECT SCHEMA_NAME FROM SYS.VIEWS WHERE HAS_STRUCTURED_PRIVILEGE_CHECK = 'TRUE') \
         WHERE SCHEMA_NAME <> 'SYS'",
    ],
    // Without one of these privileges, the catalog shows only the tables that the user has a right to.
    unseen_tables: &["SELECT 1 FROM SYS.VIRTUAL_TABLES UNION ALL SELECT 1 FROM SYS.DUMMY WHERE NOT EXISTS \
         (SELECT 1 FROM SYS.EFFECTIVE_PRIVILEGES WHERE USER_NAME = CURRENT_USER \
         AND PRIVILEGE IN ('CATALOG READ', 'DATA ADMIN'))"],
    masks: Some(Masks {
        exempt: None,
        columns: &[
            "SELECT SCHEMA_NAME, TABLE_NAME, COLUMN_NAME FROM SYS.TABLE_COLUMNS WHERE IS_MASKED = 'TRUE' \
             UNION ALL SELECT SCHEMA_NAME, VIEW_NAME, COLUMN_NAME FROM SYS.VIEW_COLUMNS WHERE IS_MASKED = 'TRUE'",
        ],
        to_list: "grant CATALOG READ",
        to_unmask: "remove the mask",
    }),
    triggers: Some(
        "SELECT TRIGGER_NAME FROM SYS.TRIGGERS WHERE SUBJECT_TABLE_SCHEMA = {schema} \
         AND SUBJECT_TABLE_NAME = {table} AND IS_ENABLED = 'TRUE'",
    ),
    generated_columns: Some(
        "SELECT COLUMN_NAME FROM SYS.TABLE_COLUMNS WHERE SCHEMA_NAME = {schema} AND TABLE_NAME = {table} \
         AND GENERATION_TYPE IN ('ALWAYS AS', 'ALWAYS CALCULATED AS')",
    ),
    types: &[
        TypeRule::is("boolean", Type::Boolean),
        TypeRule::is("tinyint", Type::unsigned(8)),
        TypeRule::is("smalldecimal", Type::Decimal { limits: None }),
        TypeRule::is("seconddate", Type::Timestamp { digits: 0 }),
        TypeRule::read_as(
            "timestamp",
            Type::Timestamp { digits: 7 },
            "TO_VARCHAR({}, 'YYYY-MM-DD HH24:MI:SS.FF7')",
        ),
    ],
    large_objects: &["blob", "text"],
    literals: Literals {
        text: "N{}",
        booleans: ["FALSE", "TRUE"],
        date: "DATE '{}'",
        time: "TIME '{}'",
        timestamp: "TIMESTAMP '{}'",
        max_bytes: 1 << 22,
        ..STANDARD.literals
    },
    created: Created {
        boolean: "BOOLEAN",
        decimal: Sized::up_to("DECIMAL({})", 38),
        float64: "DOUBLE",
        text: Sized::up_to("NVARCHAR({})", 5000).or("NCLOB"),
        bytes: Sized::up_to("VARBINARY({})", 5000).or("BLOB"),
        timestamp: Sized::up_to("TIMESTAMP", 7),
        ..STANDARD.created
    },
    row_limit: RowLimit::Tail(" LIMIT {take} OFFSET {skip}"),
    row_in_list: true,
    no_table: " FROM SYS.DUMMY",
    lock_timeout: Some("SET TRANSACTION LOCK WAIT TIMEOUT {milliseconds}"),
    script: ScriptWords { header: &["\\autocommit OFF"], begin: None, ..STANDARD.script },
    ..STANDARD
};
