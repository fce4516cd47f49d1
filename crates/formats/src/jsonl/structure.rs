//! The `structure` record.

use std::io::Write;

use rowproof_model::structure::Object;
use rowproof_model::{Kind, Mismatch, Result};
use serde::Serialize;

use super::Jsonl;

#[derive(Serialize)]
#[serde(tag = "type", rename = "structure")]
struct Record<'a> {
    table: Option<&'a str>,
    object: Object,
    kind: Kind,
    name: &'a str,
    source: Option<&'a str>,
    target: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    statement: Option<&'a str>,
}

impl<W: Write> Jsonl<W> {
    /// A view, a routine and a sequence that feeds no column have no `table`.
    pub fn mismatch(&mut self, table: Option<&str>, mismatch: &Mismatch) -> Result<()> {
        self.write(&Record {
            table,
            object: mismatch.object,
            kind: mismatch.kind,
            name: &mismatch.name,
            source: mismatch.definitions.source.as_deref(),
            target: mismatch.definitions.target.as_deref(),
            reason: mismatch.reason.as_deref(),
            statement: mismatch.statement.as_deref(),
        })
    }
}
