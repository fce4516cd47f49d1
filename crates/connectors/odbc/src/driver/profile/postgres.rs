//! PostgreSQL, through psqlODBC.

use rowproof_model::Type;
use rowproof_sql::guard;

use super::{
    Case, Created, IdentityInsert, Literals, Profile, RowLimit, STANDARD, ScriptWords, Sized, TypeRule,
};

const AS_TEXT: &str = "CAST({} AS text)";

pub(super) const POSTGRES: Profile = Profile {
    name: "PostgreSQL",
    products: &["postgresql"],
    case: Case::Lower,
    default_schema: Some("SELECT current_schema()"),
    system_schemas: &["information_schema", "pg_catalog", "pg_toast"],
    incarnation: Some(
        "SELECT oid, relfilenode FROM pg_class WHERE oid = format('%I.%I', {schema}, {table})::regclass \
         AND relkind IN ('r', 'p', 'm')",
    ),
    server_identity: Some("SELECT extract(epoch FROM pg_postmaster_start_time())::text, current_database()"),
    script_identity: Some(guard::POSTGRES),
    row_estimate: Some(
        "SELECT reltuples::bigint FROM pg_class WHERE oid = format('%I.%I', {schema}, {table})::regclass \
         AND reltuples >= 0",
    ),
    row_security: &["SELECT 1 WHERE row_security_active(format('%I.%I', {schema}, {table}))"],
    // A view reads as its owner, so a policy counts even if it spares this user.
    any_row_security: &["SELECT 1 FROM pg_class WHERE relrowsecurity"],
    triggers: Some(
        "SELECT DISTINCT tgname FROM pg_trigger, CAST(format('%I.%I', {schema}, {table}) AS regclass) own (id) \
         WHERE (tgrelid = id OR tgrelid IN (SELECT relid FROM pg_partition_tree(id))) \
         AND (NOT tgisinternal OR tgconstraint = 0) AND tgenabled::text IN \
         ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)",
    ),
    generated_columns: Some(
        "SELECT column_name FROM information_schema.columns WHERE table_schema = {schema} \
         AND table_name = {table} AND is_generated = 'ALWAYS'",
    ),
    types: &[
        // The driver turns infinities and years BC into ordinary dates.
        TypeRule::read_as("date", Type::Date, AS_TEXT),
        TypeRule::read_as("time", Type::Time { digits: 6 }, AS_TEXT),
        TypeRule::read_as("timestamp", Type::Timestamp { digits: 6 }, AS_TEXT),
        TypeRule::read_as("timestamptz", Type::Instant { digits: 6 }, "CAST({} AT TIME ZONE 'UTC' AS text)"),
    ],
    literals: Literals {
        bytes: "decode('{}', 'hex')",
        booleans: ["FALSE", "TRUE"],
        date: "DATE '{}'",
        time: "TIME '{}'",
        timestamp: "TIMESTAMP '{}'",
        instant: "(TIMESTAMP '{}' AT TIME ZONE 'UTC')",
        max_bytes: 1 << 28,
        ..STANDARD.literals
    },
    created: Created {
        boolean: "boolean",
        decimal: Sized::up_to("numeric({})", 1000).or("numeric"),
        text: Sized::up_to("varchar({})", 10_485_760).or("text"),
        bytes: Sized::up_to("bytea", u32::MAX).or("bytea"),
        time: Some(Sized::up_to("time({})", 6)),
        instant: Some(Sized::up_to("timestamptz({})", 6)),
        uuid: "uuid",
        ..STANDARD.created
    },
    session: &[
        "SET TimeZone = 'UTC'",
        "SET DateStyle = 'ISO'",
        "SET extra_float_digits = 3",
        "SET standard_conforming_strings = on",
    ],
    row_limit: RowLimit::Tail(" LIMIT {take} OFFSET {skip}"),
    max_in_list: 1000,
    row_in_list: true,
    no_table: "",
    lock_timeout: Some("SET lock_timeout = {milliseconds}"),
    identity_insert: IdentityInsert::Words("OVERRIDING SYSTEM VALUE"),
    same_text: Some("CAST({column} AS text) COLLATE \"C\" = {value}"),
    script: ScriptWords { header: &["\\set ON_ERROR_STOP on", "\\encoding UTF8"], ..STANDARD.script },
    writing: super::writing::POSTGRES,
    ..STANDARD
};
