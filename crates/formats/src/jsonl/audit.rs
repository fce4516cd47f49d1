//! The `audit` field of a `run` record.

use rowproof_model::{Audit, Side, Value};
use serde::{Serialize, Serializer};

use super::Shown;
use crate::audit::Seen;

#[derive(Serialize)]
pub struct AuditRecord<'a> {
    options: Option<Given<'a>>,
    table_options: Vec<TableOptions<'a>>,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
struct TableOptions<'a> {
    table: &'a str,
    options: Given<'a>,
}

#[derive(Serialize)]
struct Part<'a> {
    rowproof: &'a str,
    shard: Option<usize>,
    started: Shown<'a>,
    ended: Shown<'a>,
    source: Seen<'a>,
    target: Seen<'a>,
}

/// Options as a job file has them.
struct Given<'a>(&'a [(String, Vec<String>)]);

#[derive(Serialize)]
#[serde(untagged)]
enum Written<'a> {
    Switch(bool),
    One(&'a str),
    List(&'a [String]),
}

impl Serialize for Given<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, values)| match values.as_slice() {
            [] => (key, Written::Switch(true)),
            [one] => (key, Written::One(one)),
            all => (key, Written::List(all)),
        }))
    }
}

impl<'a> AuditRecord<'a> {
    pub fn of(audit: &'a Audit) -> Self {
        let of_run = audit.options.iter().find(|settings| settings.table.is_none());
        let of_tables = audit.options.iter().filter_map(|settings| {
            Some(TableOptions { table: settings.table.as_deref()?, options: Given(&settings.given) })
        });
        let parts = audit.parts.iter().map(|part| Part {
            rowproof: &part.rowproof,
            shard: part.shard,
            started: Shown(Value::Instant(part.started)),
            ended: Shown(part.ended.map_or(Value::Null, Value::Instant)),
            source: Seen::of(part, Side::Source),
            target: Seen::of(part, Side::Target),
        });
        AuditRecord {
            options: of_run.map(|settings| Given(&settings.given)),
            table_options: of_tables.collect(),
            parts: parts.collect(),
        }
    }
}
