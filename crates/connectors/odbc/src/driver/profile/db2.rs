//! Db2 11.1 and later. The mainframe's and IBM i's have the same SQL, and other catalogs.
//!
//! Found only in other projects' code: the four-byte `SQLLEN`, `DB2_MEMBER`, and the product names. IBM i's may be
//! a bare `AS`, which gets the standard profile. Not confirmed: keywords, formats, literals, the row limit,
//! security labels on z/OS, nicknames, `CREATE TABLE` types on z/OS and i, and the catalog queries other than
//! those of triggers, masks and row permissions.

use rowproof_model::Type;

use super::{
    Clause, Created, Escape, IdentitySql, Literals, Masks, Profile, RowLimit, STANDARD, ScriptWords, Sized,
    TypeRule,
};

/// A mask's own rule says whom it spares, so there is no privilege to ask about.
const MASKS: Masks = Masks {
    exempt: None,
    // On z/OS, and on i.
    columns: &[
        "SELECT TBSCHEMA, TBNAME, COLNAME FROM SYSIBM.SYSCONTROLS WHERE CONTROL_TYPE = 'M' AND ENABLE = 'Y'",
        "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM QSYS2.SYSCONTROLS \
         WHERE CONTROL_TYPE = 'M' AND ENABLE = 'Y'",
    ],
    to_list: "grant SELECT on SYSIBM.SYSCONTROLS, or on i QSYS2.SYSCONTROLS",
    to_unmask: "disable the mask",
};

pub(super) const DB2: Profile = Profile {
    products: &["db2/linux", "db2/nt", "db2/aix", "db2/6000", "db2/sun", "db2/hp"],
    variant: Some(("SELECT 1 FROM SYSIBM.SYSDUMMY1 WHERE CAST('' AS VARCHAR(1)) IS NULL", &DB2_AS_ORACLE)),
    ..LUW
};

/// A database that was created with `varchar2_compat`.
pub(super) const DB2_AS_ORACLE: Profile =
    Profile { name: "Db2 in Oracle compatibility mode", empty_is_null: true, ..LUW };

/// For Linux, Unix and Windows.
const LUW: Profile = Profile {
    name: "Db2",
    products: &[],
    incarnation: Some(
        "SELECT CHAR(CREATE_TIME) FROM SYSCAT.TABLES WHERE TABSCHEMA = {schema} AND TABNAME = {table} AND TYPE = 'T'",
    ),
    // A standby has its primary's name and catalog. All the members of a cluster give the same first host.
    server_identity: Some(
        "SELECT (SELECT MIN(HOME_HOST) FROM SYSIBMADM.DB2_MEMBER), SYSPROC.AUTH_GET_INSTANCE_AUTHID(), \
         CURRENT SERVER, CHAR(CREATE_TIME) FROM SYSCAT.SCHEMATA WHERE SCHEMANAME = 'SYSIBM'",
    ),
    script_identity: Some(IdentitySql::new(
        "(SELECT MIN(HOME_HOST) FROM SYSIBMADM.DB2_MEMBER) || '/' || RTRIM(SYSPROC.AUTH_GET_INSTANCE_AUTHID()) \
         || '/' || RTRIM(CURRENT SERVER)",
    )),
    row_estimate: Some(
        "SELECT CARD FROM SYSCAT.TABLES WHERE TABSCHEMA = {schema} AND TABNAME = {table} AND CARD >= 0",
    ),
    row_security: &["SELECT 1 FROM SYSCAT.TABLES WHERE TABSCHEMA = {schema} AND TABNAME = {table} \
         AND (CONTROL IN ('R', 'B') OR PROTECTIONGRANULARITY IN ('R', 'B'))"],
    any_row_security: &[
        "SELECT 1 FROM SYSCAT.TABLES WHERE CONTROL IN ('R', 'B') OR PROTECTIONGRANULARITY IN ('R', 'B')",
    ],
    unseen_tables: &["SELECT 1 FROM SYSCAT.TABLES WHERE TYPE = 'N'"],
    masks: Some(Masks {
        columns: &["SELECT C.TABSCHEMA, C.TABNAME, C.COLNAME FROM SYSCAT.CONTROLS C JOIN SYSCAT.TABLES T \
             ON T.TABSCHEMA = C.TABSCHEMA AND T.TABNAME = C.TABNAME \
             WHERE C.CONTROLTYPE = 'C' AND C.ENABLE = 'Y' AND T.CONTROL IN ('C', 'B')"],
        to_list: "grant SELECT on SYSCAT.CONTROLS and SYSCAT.TABLES",
        ..MASKS
    }),
    triggers: Some("SELECT TRIGNAME FROM SYSCAT.TRIGGERS WHERE TABSCHEMA = {schema} AND TABNAME = {table}"),
    generated_columns: Some(
        "SELECT COLNAME FROM SYSCAT.COLUMNS WHERE TABSCHEMA = {schema} AND TABNAME = {table} \
         AND GENERATED = 'A' AND IDENTITY = 'N'",
    ),
    lock_timeout: Some("SET CURRENT LOCK TIMEOUT {seconds}"),
    ..OTHER_DB2
};

pub(super) const OTHER_DB2: Profile = Profile {
    name: "Db2 for z/OS or i",
    products: &["db2", "dsn", "as/400"],
    default_schema: Some("SELECT RTRIM(CURRENT SCHEMA) FROM SYSIBM.SYSDUMMY1"),
    script_identity: Some(IdentitySql::new("RTRIM(CURRENT SERVER)")),
    system_schemas: &["QSYS2", "SYSCAT", "SYSIBM", "SYSIBMADM", "SYSPUBLIC", "SYSSTAT", "SYSTOOLS"],
    // Turning row access control on makes a permission that hides every row, to which the others are exceptions.
    row_security: &[
        "SELECT 1 FROM SYSIBM.SYSCONTROLS WHERE CONTROL_TYPE = 'R' AND ENABLE = 'Y' \
         AND TBSCHEMA = {schema} AND TBNAME = {table} \
         UNION ALL SELECT 1 FROM SYSIBM.SYSTABLES WHERE SECURITY_LABEL = 'R' AND CREATOR = {schema} AND NAME = {table}",
        "SELECT 1 FROM QSYS2.SYSCONTROLS WHERE CONTROL_TYPE = 'R' AND ENABLE = 'Y' \
         AND TABLE_SCHEMA = {schema} AND TABLE_NAME = {table}",
    ],
    any_row_security: &[
        "SELECT 1 FROM SYSIBM.SYSCONTROLS WHERE CONTROL_TYPE = 'R' AND ENABLE = 'Y' \
         UNION ALL SELECT 1 FROM SYSIBM.SYSTABLES WHERE SECURITY_LABEL = 'R'",
        "SELECT 1 FROM QSYS2.SYSCONTROLS WHERE CONTROL_TYPE = 'R' AND ENABLE = 'Y'",
    ],
    masks: Some(MASKS),
    types: &[
        TypeRule::read_as("decfloat", Type::Decimal { limits: None }, "VARCHAR({})"),
        TypeRule::is("boolean", Type::Boolean),
        TypeRule::is("blob", Type::Bytes),
        TypeRule::is("clob", Type::TEXT),
        TypeRule::is("dbclob", Type::TEXT),
    ],
    type_codes: &[(-98, "blob"), (-99, "clob"), (-350, "dbclob"), (-360, "decfloat")],
    large_objects: &["blob", "xml"],
    literals: Literals {
        escape: Some(Escape { template: "UX'{}'", unit: |unit| format!("{unit:04X}") }),
        bytes: "BX'{}'",
        date: "DATE('{}')",
        time: "TIME('{}')",
        timestamp: "CAST('{}' AS TIMESTAMP(9))",
        max_bytes: 16_000,
        ..STANDARD.literals
    },
    created: Created {
        text: Sized::up_to("VARCHAR({} CODEUNITS32)", 1000).or("CLOB(2147483647)"),
        bytes: Sized::up_to("VARBINARY({})", 4000).or("BLOB(2147483647)"),
        timestamp: Sized::up_to("TIMESTAMP({})", 9),
        ..STANDARD.created
    },
    row_limit: RowLimit::Tail(" OFFSET {skip} ROWS FETCH NEXT {take} ROWS ONLY"),
    read: Clause::at_end(" FOR READ ONLY WITH CS"),
    exact_count: Some(Clause::at_end(" FOR READ ONLY WITH RR")),
    lock: Some(Clause::at_end(" WITH RS USE AND KEEP EXCLUSIVE LOCKS")),
    count: "COUNT_BIG(*)",
    no_table: " FROM SYSIBM.SYSDUMMY1",
    // `=` pads the shorter text with spaces.
    same_text: Some("{column} || '.' = {value} || '.'"),
    script: ScriptWords {
        header: &["UPDATE COMMAND OPTIONS USING c OFF s ON;"],
        begin: None,
        ..STANDARD.script
    },
    ..STANDARD
};
