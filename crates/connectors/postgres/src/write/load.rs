//! Rows into COPY FROM: in its binary format where every column has one that we write, and otherwise as text.

use rowproof_model::{Batch, Edit, Edited, Fill, Result, RowSource};
use rowproof_sql::column;
use rowproof_sql::edit::{check_touched, names, unfit};

use super::binary;
use super::dialect::Postgres;
use super::error::explain;
use super::facts::Facts;
use super::input::{Input, escape};
use crate::client::Client;
use crate::dialect::qualified;
use crate::scan::{COPY_HEADER, COPY_TRAILER};

/// The server's refusal of a row is read only when a COPY ends, so one ends after this many bytes.
const COPY_BYTES: usize = 64 << 20;

pub fn load(
    client: &mut Client,
    facts: &Facts,
    edited: Edited<'_>,
    columns: &[usize],
    rows: &mut RowSource<'_>,
) -> Result<u64> {
    let table = edited.table;
    let inputs = columns.iter().map(|&position| Ok(Input::new(facts, column(table, position)?)));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let sql = format!(
        "COPY {} ({}) FROM STDIN (FORMAT {})",
        qualified(&table.name),
        names(&Postgres(facts), table, columns)?.join(", "),
        if is_binary(&inputs) { "binary" } else { "text" }
    );
    // Foreign keys are checked at the end of a statement, and a row may refer to a later one.
    let refers_to_itself = edited.constraints.referrers.iter().any(|reference| reference.child == table.name);
    let limit = if refers_to_itself { usize::MAX } else { COPY_BYTES };
    let (mut stored, mut fill) = (0u64, Fill::More);
    while fill == Fill::More {
        client.start_copy(&sql).map_err(explain)?;
        let sent = send(client, &inputs, rows, limit);
        let ended = client.end_copy(sent.is_ok()).map_err(explain);
        fill = sent?;
        stored = stored.saturating_add(ended?);
    }
    Ok(stored)
}

/// The columns of `edits`, if they all insert the same ones. COPY costs the server far less than INSERT, but
/// passes over rules.
pub fn copyable<'a>(edited: Edited<'_>, edits: &'a [Edit]) -> Option<&'a [usize]> {
    let columns = &edits.first()?.after.as_ref()?.columns;
    let is_alike = |edit: &Edit| {
        edit.before.is_none() && edit.after.as_ref().is_some_and(|after| after.columns == *columns)
    };
    (edited.constraints.triggers.is_empty() && edits.iter().all(is_alike)).then_some(columns)
}

pub fn insert(
    client: &mut Client,
    facts: &Facts,
    edited: Edited<'_>,
    columns: &[usize],
    edits: &[Edit],
) -> Result<()> {
    let mut rows = edits.iter().flat_map(|edit| &edit.after);
    let mut fill = |batch: &mut Batch| {
        for row in rows.by_ref() {
            batch.push_row(row.values.as_row());
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        Ok(Fill::End)
    };
    check_touched(load(client, facts, edited, columns, &mut fill)?, edits.len())
}

fn send(client: &mut Client, inputs: &[Input<'_>], rows: &mut RowSource<'_>, limit: usize) -> Result<Fill> {
    let (mut batch, mut data, mut sent) = (Batch::default(), Vec::new(), 0usize);
    let binary = is_binary(inputs);
    data.extend(if binary { COPY_HEADER } else { b"" });
    loop {
        let fill = rows(&mut batch)?;
        if binary { encode_binary(inputs, &batch, &mut data) } else { encode(inputs, &batch, &mut data) }?;
        sent = sent.saturating_add(data.len());
        let is_last = fill == Fill::End || sent >= limit;
        data.extend(if binary && is_last { COPY_TRAILER } else { b"" });
        client.copy(&data)?;
        if is_last {
            return Ok(fill);
        }
        batch.clear();
        data.clear();
    }
}

fn is_binary(inputs: &[Input<'_>]) -> bool {
    inputs.iter().all(|input| binary::is_known(input.native))
}

fn encode_binary(inputs: &[Input<'_>], batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
    let mut text = Vec::new();
    for row in batch.rows() {
        out.extend((inputs.len() as u16).to_be_bytes());
        for (input, value) in inputs.iter().zip(row.values()) {
            if value.is_null() {
                out.extend((-1i32).to_be_bytes());
                continue;
            }
            text.clear();
            let written = input.spell(value, &mut text).and_then(|()| {
                binary::field(input.native.base, value, &text, out).ok_or_else(|| input.cannot_hold(value))
            });
            written.map_err(|objection| unfit(input.column, &objection))?;
        }
    }
    Ok(())
}

fn encode(inputs: &[Input<'_>], batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
    for row in batch.rows() {
        for (at, (input, value)) in inputs.iter().zip(row.values()).enumerate() {
            if at > 0 {
                out.push(b'\t');
            }
            if value.is_null() {
                out.extend(b"\\N");
                continue;
            }
            let start = out.len();
            input.spell(value, out).map_err(|objection| unfit(input.column, &objection))?;
            escape(out, start, |byte| match byte {
                b'\\' => Some(b'\\'),
                b'\t' => Some(b't'),
                b'\n' => Some(b'n'),
                b'\r' => Some(b'r'),
                _ => None,
            });
        }
        out.push(b'\n');
    }
    Ok(())
}
