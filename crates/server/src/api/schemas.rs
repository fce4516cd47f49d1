//! OpenAPI schemas for what other crates define: their enums, and the JSONL records that the API passes on.
#![allow(dead_code, reason = "the types of the records only describe them, and are never built")]

use std::collections::BTreeMap;

use rowproof_formats::jsonl::Jsonl;
use rowproof_model::{Error, Result};
use serde_json::value::RawValue;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

/// Wraps each enum in a type of the same name that has a schema, so that its crate need not depend on utoipa.
macro_rules! with_schema {
    ($from:ident: $($name:ident),+) => {$(
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $from::$name);

        impl ToSchema for $name {}

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let words = $from::$name::ALL.iter().map(|variant| variant.word());
                ObjectBuilder::new().schema_type(Type::String).enum_values(Some(words)).into()
            }
        }
    )+};
}

/// utoipa takes any type that is called `Object` for a JSON object.
mod renamed {
    pub use rowproof_model::structure::Object as ObjectKind;
}

with_schema!(rowproof_model: Action, Basis, Evidence, Kind, Method, Mode, Persistence, Diagnosis, Reason, Verdict);
with_schema!(renamed: ObjectKind);
with_schema!(rowproof_formats: Format);
with_schema!(rowproof_store: Command, State);

/// The JSONL records that `write` makes. They stay text, because a `Value` would sort a row's columns by name.
pub fn records(write: impl FnOnce(&mut Jsonl<&mut Vec<u8>>) -> Result<()>) -> Result<Vec<Box<RawValue>>> {
    let mut lines = Vec::new();
    write(&mut Jsonl::new(&mut lines))?;
    let records = serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>();
    records.map_err(|error| Error::new(format!("cannot write the answer: {error}")))
}

pub fn raw(record: &impl serde::Serialize) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(record)
        .map_err(|error| Error::new(format!("cannot write the answer: {error}")))
}

#[derive(ToSchema)]
#[schema(rename_all = "lowercase")]
enum RecordType {
    Difference,
    Structure,
    Trend,
}

/// Column names with their values, which are text so that no reader rounds them
#[derive(ToSchema)]
struct Row(BTreeMap<String, Option<String>>);

#[derive(ToSchema)]
pub struct Difference {
    r#type: RecordType,
    table: String,
    kind: Kind,
    key: Row,
    /// Those that differ
    columns: Vec<String>,
    source: Option<Row>,
    target: Option<Row>,
    persistence: Persistence,
    /// Present only after a recheck
    evidence: Evidence,
    #[schema(format = DateTime)]
    checked: String,
}

#[derive(ToSchema)]
pub struct StructureDifference {
    r#type: RecordType,
    /// Null for a view, a routine, or a sequence that feeds no column
    table: Option<String>,
    object: ObjectKind,
    kind: Kind,
    name: String,
    source: Option<String>,
    target: Option<String>,
    /// Present where the two definitions leave the difference to be worked out
    reason: String,
    /// Present where the SQL that would mend it is plain. It has not been run
    statement: String,
}

#[derive(ToSchema)]
pub struct Trend {
    r#type: RecordType,
    table: String,
    target_table: Option<String>,
    source: String,
    target: String,
    /// Oldest first, since the table was last written. None if it has not been compared since
    runs: Vec<String>,
    counts: Vec<u64>,
    stuck_keys: u64,
    reading: Diagnosis,
    reason: String,
    /// Whether a later run failed or found the table different, and has no count for it
    outdated: bool,
    /// What came before `runs`, oldest first
    repairs: Vec<TrendRepair>,
}

/// A run that wrote to the table, and the counts that led up to it
#[derive(ToSchema)]
struct TrendRepair {
    run: String,
    command: Command,
    runs_before: Vec<String>,
    counts_before: Vec<u64>,
}

/// What an auditor asks of a run. Whatever is null is not known
#[derive(ToSchema)]
pub struct Audit {
    /// Those that bear on the verdict. One that is absent had its default
    options: Option<Options>,
    table_options: Vec<TableOptions>,
    /// One for each process that worked on the run: several if it was resumed, or merged from shards
    parts: Vec<AuditPart>,
}

/// Options with their values, as a job file has them
#[derive(ToSchema)]
struct Options(BTreeMap<String, serde_json::Value>);

#[derive(ToSchema)]
struct TableOptions {
    table: String,
    options: Options,
}

#[derive(ToSchema)]
struct AuditPart {
    rowproof: String,
    shard: Option<u64>,
    #[schema(format = DateTime)]
    started: String,
    #[schema(format = DateTime)]
    ended: Option<String>,
    source: AuditedServer,
    target: AuditedServer,
}

#[derive(ToSchema)]
struct AuditedServer {
    version: Option<String>,
    identity: Option<String>,
    user: Option<String>,
    start_position: Option<String>,
    end_position: Option<String>,
}

#[derive(ToSchema)]
pub struct WatchStatus {
    #[schema(format = DateTime)]
    at: String,
    /// It holds as of `proven_as_of`, however long ago that was
    verdict: Verdict,
    /// The time of the oldest proof. Null until every table has one
    #[schema(format = DateTime)]
    proven_as_of: Option<String>,
    waiting_for: Option<String>,
    source_log: ChangeLog,
    target_log: ChangeLog,
    tables: Vec<WatchedTable>,
}

#[derive(ToSchema)]
struct ChangeLog {
    /// Null unless it is being followed
    position: Option<String>,
    problem: Option<String>,
    changes: u64,
}

/// Its counts of differences are lower bounds until it is proven
#[derive(ToSchema)]
struct WatchedTable {
    table: String,
    presence: super::table::Presence,
    verdict: Verdict,
    basis: Basis,
    sweep_reason: Option<String>,
    #[schema(format = DateTime)]
    proven_as_of: Option<String>,
    /// Whether its proof is overdue
    stale: bool,
    source_position: Option<String>,
    target_position: Option<String>,
    /// When its last full comparison began
    #[schema(format = DateTime)]
    compared: Option<String>,
    source_rows: Option<u64>,
    target_rows: Option<u64>,
    /// Why it is being compared in full
    comparing: Option<String>,
    /// How many changed keys wait for a verdict
    backlog: u64,
    missing: u64,
    extra: u64,
    changed: u64,
    unsettled: u64,
    resolved: u64,
    errors: Vec<String>,
}

#[derive(ToSchema)]
pub struct Proof {
    /// The run of the watch that gave it
    watch: String,
    #[schema(format = DateTime)]
    as_of: String,
    source_position: Option<String>,
    target_position: Option<String>,
    /// Whether it was written after `as_of`. Null where that cannot be told
    source_written: Option<bool>,
    target_written: Option<bool>,
}
