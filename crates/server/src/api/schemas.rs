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

with_schema!(rowproof_model: Action, Evidence, Kind, Method, Mode, Persistence, Diagnosis, Verdict);
with_schema!(rowproof_formats: Format);
with_schema!(rowproof_store: Command, State);

/// The JSONL records that `write` makes. They stay text, because a `Value` would sort a row's columns by name.
pub fn records(write: impl FnOnce(&mut Jsonl<&mut Vec<u8>>) -> Result<()>) -> Result<Vec<Box<RawValue>>> {
    let mut lines = Vec::new();
    write(&mut Jsonl::new(&mut lines))?;
    let records = serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>();
    records.map_err(|error| Error::new(format!("cannot write the answer: {error}")))
}

#[derive(ToSchema)]
#[schema(rename_all = "lowercase")]
enum RecordType {
    Difference,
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
pub struct Trend {
    r#type: RecordType,
    table: String,
    target_table: Option<String>,
    source: String,
    target: String,
    /// Oldest first
    runs: Vec<String>,
    counts: Vec<u64>,
    stuck_keys: u64,
    reading: Diagnosis,
    reason: String,
}
