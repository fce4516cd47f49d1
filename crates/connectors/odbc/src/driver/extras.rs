//! What is known, beyond their profiles, of the engines whose drivers the tests run: how to get around their
//! drivers' faults, and the catalog facts for which ODBC's own calls are too coarse.

use super::profile::Profile;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Postgres,
    MariaDb,
    Virtuoso,
    Other,
}

/// In its queries, `{schema}` and `{table}` are text literals.
pub(super) struct Extras {
    pub family: Family,
    /// Attributes for the connection string, without which the driver holds a whole result in memory, or does
    /// not take large objects as ODBC's long types.
    pub driver_options: &'static [(&'static str, &'static str)],
    pub session: &'static [&'static str],
    /// Whether narrow text is UTF-8, whatever the locale. If not, text is fetched as UTF-16.
    pub speaks_utf8: bool,
    pub read_only: Option<&'static str>,
    /// Makes the queries of the next transaction see one snapshot.
    pub snapshot: Option<&'static str>,
    pub version: Option<&'static str>,
    /// A query for the session's number, and a statement that stops the query of session `{}`.
    pub cancel: Option<(&'static str, &'static str)>,
    /// A query whose result takes `{}` bytes.
    pub filler: Option<&'static str>,
    pub schemas: Option<&'static str>,
    /// Each table's name, and `TABLE`, `PARTITION` or `VIEW`.
    pub tables: Option<&'static str>,
    /// Each column's name, type name, size, scale, 1 if it is nullable, declared type, and on MariaDB its
    /// character set. An array's type name is its element's, and then `[]`.
    pub columns: Option<&'static str>,
    /// For each column of each whole index, in order: the index, 1 if primary, 1 if unique, and the column.
    pub indexes: Option<&'static str>,
}

pub(super) fn of(profile: &Profile) -> &'static Extras {
    match profile.name {
        "PostgreSQL" => &POSTGRES,
        "MariaDB" => &MARIADB,
        "Virtuoso" => &VIRTUOSO,
        "Altibase" => &ALTIBASE,
        name if name.starts_with("Db2") => &DB2,
        _ => &NONE,
    }
}

const REPEATABLE_READ: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";

const NONE: Extras = Extras {
    family: Family::Other,
    driver_options: &[],
    session: &[],
    speaks_utf8: false,
    read_only: None,
    snapshot: None,
    version: None,
    cancel: None,
    filler: None,
    schemas: None,
    tables: None,
    columns: None,
    indexes: None,
};

const ALTIBASE: Extras = Extras { driver_options: &[("LongDataCompat", "ON")], ..NONE };

const DB2: Extras = Extras { driver_options: &[("LongDataCompat", "1")], ..NONE };

const POSTGRES: Extras = Extras {
    family: Family::Postgres,
    driver_options: &[("UseDeclareFetch", "1"), ("Fetch", "4096"), ("LFConversion", "0")],
    session: &[
        "SET client_encoding = 'UTF8'; SET application_name = 'rowproof'; SET IntervalStyle = 'postgres'; \
                SET bytea_output = 'hex'",
    ],
    speaks_utf8: true,
    read_only: Some("SET default_transaction_read_only = on"),
    snapshot: Some(REPEATABLE_READ),
    version: Some("SELECT split_part(current_setting('server_version'), ' ', 1)"),
    // Behind a pooler, the process may by now serve someone else.
    cancel: Some((
        "SELECT pg_backend_pid()",
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = {} AND application_name = 'rowproof'",
    )),
    filler: Some("SELECT repeat('x', {})"),
    schemas: Some("SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_'"),
    tables: Some(
        "SELECT relname, CASE WHEN relkind IN ('v', 'm', 'f') THEN 'VIEW' WHEN relispartition THEN 'PARTITION' \
         ELSE 'TABLE' END FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace \
         WHERE nspname = {schema} AND relkind IN ('r', 'p', 'v', 'm', 'f')",
    ),
    // Domains and one level of array are unwrapped, down to the type that decides how a value is printed.
    columns: Some(
        "SELECT attname, name || suffix, CASE WHEN name = 'money' THEN 19 WHEN modifier < 4 THEN NULL \
           WHEN name = 'numeric' THEN (modifier - 4) >> 16 WHEN name IN ('varchar', 'bpchar') THEN modifier - 4 END, \
         CASE WHEN name = 'money' THEN scale(0::money::numeric) WHEN modifier < 0 THEN NULL \
           WHEN name = 'numeric' THEN (((modifier - 4) & 2047) # 1024) - 1024 ELSE modifier END, \
         (NOT attnotnull)::int, '' \
         FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace, \
         LATERAL (WITH RECURSIVE chain(type, modifier, suffix, depth) AS (SELECT atttypid, atttypmod, '', 0 \
           UNION ALL SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod), \
             CASE typtype WHEN 'd' THEN suffix ELSE suffix || '[]' END, depth + 1 \
           FROM chain JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typoutput = 'array_out'::regproc) \
           SELECT CASE WHEN typtype = 'e' THEN 'enum' WHEN typtype = 'b' THEN typname::text ELSE 'other' END AS name, \
             modifier, suffix FROM chain JOIN pg_type t ON t.oid = type ORDER BY depth DESC LIMIT 1) base \
         WHERE nspname = {schema} AND relname = {table} AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
    ),
    // An index does not cover the rows of a table's descendants, which are read with it.
    indexes: Some(
        "SELECT indexrelid, indisprimary::int, indisunique::int, attname \
         FROM pg_index JOIN pg_class c ON c.oid = indrelid JOIN pg_namespace n ON n.oid = relnamespace \
         JOIN pg_class i ON i.oid = indexrelid JOIN pg_am m ON m.oid = i.relam \
         CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY k(number, place) \
         LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = number \
         WHERE nspname = {schema} AND c.relname = {table} AND indisvalid AND indpred IS NULL AND amname = 'btree' \
         AND place <= indnkeyatts AND (c.relkind = 'p' OR NOT c.relhassubclass) ORDER BY 1, place",
    ),
};

const MARIADB: Extras = Extras {
    family: Family::MariaDb,
    // These ask the driver to stream. Version 3.1.15 still holds each result whole.
    driver_options: &[("NO_CACHE", "1"), ("FORWARDONLY", "1")],
    session: &["SET sql_select_limit = 18446744073709551615, character_set_results = utf8mb4"],
    speaks_utf8: true,
    read_only: Some("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY"),
    snapshot: Some(REPEATABLE_READ),
    version: Some("SELECT SUBSTRING_INDEX(VERSION(), '-', 1)"),
    cancel: Some(("SELECT CONNECTION_ID()", "KILL QUERY {}")),
    filler: Some("SELECT REPEAT('x', {})"),
    schemas: Some("SELECT schema_name FROM information_schema.schemata"),
    tables: Some(
        "SELECT table_name, IF(table_type LIKE '%VIEW', 'VIEW', 'TABLE') FROM information_schema.tables \
         WHERE table_schema = {schema} AND table_type NOT IN ('SEQUENCE', 'TEMPORARY')",
    ),
    columns: Some(
        "SELECT column_name, data_type, \
         COALESCE(character_maximum_length, numeric_precision), \
         COALESCE(numeric_scale, datetime_precision /*!80003 , srs_id */), \
         is_nullable = 'YES', column_type, character_set_name FROM information_schema.columns \
         WHERE table_schema = {schema} AND table_name = {table} ORDER BY ordinal_position",
    ),
    indexes: Some(
        "SELECT index_name, index_name = 'PRIMARY', non_unique = 0, \
         IF(sub_part IS NULL OR index_name = 'PRIMARY', column_name, NULL) FROM information_schema.statistics \
         WHERE table_schema = {schema} AND table_name = {table} AND index_type = 'BTREE' ORDER BY 1, seq_in_index",
    ),
};

const VIRTUOSO: Extras = Extras {
    family: Family::Virtuoso,
    // By default, a read locks its rows.
    driver_options: &[("IsolationLevel", "Read Committed")],
    // Its wide characters are of four bytes, which the driver manager does not expect.
    speaks_utf8: true,
    version: Some("SELECT sys_stat('st_dbms_ver')"),
    filler: Some("SELECT repeat('x', {})"),
    // The driver's catalog calls read past the ends of the names that they are given.
    schemas: Some(
        "SELECT name_part(KEY_TABLE, 1) FROM DB.DBA.SYS_KEYS WHERE name_part(KEY_TABLE, 0) = dbname() \
         UNION SELECT U_NAME FROM (SELECT TOP 1 either(equ(USER, 'dba'), 'DBA', USER) AS U_NAME FROM DB.DBA.SYS_KEYS) own",
    ),
    tables: Some(
        "SELECT subseq(KEY_TABLE, length(concat(dbname(), '.', {schema}, '.'))), table_type(KEY_TABLE) \
         FROM DB.DBA.SYS_KEYS WHERE name_part(KEY_TABLE, 0) = dbname() AND name_part(KEY_TABLE, 1) = {schema} \
         AND KEY_IS_MAIN = 1 AND KEY_MIGRATE_TO IS NULL AND __any_grants(KEY_TABLE) \
         AND table_type(KEY_TABLE) <> 'SYSTEM TABLE'",
    ),
    // `_IDN` is the hidden key of a table that declares none.
    columns: Some(
        "SELECT c.\"COLUMN\", dv_type_title(c.COL_DTP), c.COL_PREC, c.COL_SCALE, \
         CASE WHEN c.COL_NULLABLE = 1 AND table_type(k.KEY_TABLE) <> 'VIEW' THEN 0 ELSE 1 END, '' \
         FROM DB.DBA.SYS_KEYS k, DB.DBA.SYS_KEY_PARTS p, DB.DBA.SYS_COLS c \
         WHERE k.KEY_TABLE = concat(dbname(), '.', {schema}, '.', {table}) AND k.KEY_IS_MAIN = 1 \
         AND k.KEY_MIGRATE_TO IS NULL AND p.KP_KEY_ID = k.KEY_ID AND c.COL_ID = p.KP_COL \
         AND c.\"COLUMN\" <> '_IDN' ORDER BY c.COL_ID",
    ),
    indexes: Some(
        "SELECT k.KEY_NAME, k.KEY_IS_MAIN, k.KEY_IS_UNIQUE, c.\"COLUMN\" \
         FROM DB.DBA.SYS_KEYS k, DB.DBA.SYS_KEY_PARTS p, DB.DBA.SYS_COLS c \
         WHERE k.KEY_TABLE = concat(dbname(), '.', {schema}, '.', {table}) AND k.KEY_MIGRATE_TO IS NULL \
         AND p.KP_KEY_ID = k.KEY_ID AND p.KP_NTH < k.KEY_DECL_PARTS AND c.COL_ID = p.KP_COL ORDER BY 1, p.KP_NTH",
    ),
    ..NONE
};
