//! Reads many small tables in one transaction and one round trip.

use rowproof_model::{Batch, Error, Fetched, Output, Pipelines, Read, Result};
use rowproof_sql::postgres::IDENTITY;

use super::catalog::relations::{STAMP, stamp_of};
use super::check::{BYTES_AT_ONCE, READS_AT_ONCE};
use super::client::{Client, Failure, Pipeline, Reply, garbled};
use super::connection::Session;
use super::decode::Decoder;
use super::dialect::{Dialect, output, qualified, quote};
use super::literal::string;
use super::scan::{COPY_HEADER, COPY_TRAILER, check_types, expected_types, inputs, probe};
use super::transaction::{BEGIN, COMMIT, settings};
use super::types::Native;

/// Well below the second after which a server looks for a deadlock, so that it is never another session that gives way.
const SHORT_WAITS: &str = "SET LOCAL lock_timeout = '100ms'";

impl Pipelines for Session {
    fn read_together(&mut self, reads: &[Read<'_>], mut max_bytes: usize) -> Result<Vec<Fetched>> {
        let mut all = Vec::with_capacity(reads.len());
        while let Some(rest @ [_, ..]) = reads.get(all.len()..) {
            let (pipeline, sent) = pipeline(&self.client, rest)?;
            self.client.send(pipeline)?;
            let fetched = receive(&mut self.client, sent, &mut max_bytes);
            self.client.abandon();
            all.extend(fetched?);
        }
        Ok(all)
    }
}

/// For as many of `reads` as fit, which it also returns.
fn pipeline<'r, 'a>(client: &Client, reads: &'r [Read<'a>]) -> Result<(Pipeline, &'r [Read<'a>])> {
    let (mut pipeline, mut in_force, mut names) = (Pipeline::default(), String::new(), Vec::new());
    pipeline.execute(BEGIN)?;
    pipeline.execute(SHORT_WAITS)?;
    for read in reads.iter().take(READS_AT_ONCE) {
        let (wanted, dialect) =
            (settings(client.announced(), read), Dialect::new(client.announced(), read.table));
        if wanted != in_force {
            pipeline.execute(&wanted)?;
            in_force = wanted;
        }
        pipeline.describe(&probe(&dialect, read, &inputs(read)?))?;
        pipeline.execute(&format!("COPY {} TO STDOUT (FORMAT binary)", copied(&dialect, read)?))?;
        names.push(if dialect.is_plain(read) { string(&qualified(&read.table.name)) } else { "NULL".into() });
        if pipeline.size() > BYTES_AT_ONCE {
            break;
        }
    }
    // Every table is still locked, so this shows each as it was when it was read.
    pipeline.execute(&format!(
        "SELECT {IDENTITY}, {STAMP} FROM unnest(ARRAY[{}]::regclass[]) WITH ORDINALITY wanted (id, at) \
         LEFT JOIN LATERAL (SELECT oid, xmin, relfilenode FROM pg_class WHERE oid = wanted.id OFFSET 0) c ON true \
         ORDER BY wanted.at",
        names.join(", ")
    ))?;
    pipeline.execute(COMMIT)?;
    Ok((pipeline, &reads[..names.len()]))
}

/// What COPY is to send. Naming the table and its columns spares the planner, which takes as long as 100 rows do.
fn copied(dialect: &Dialect<'_>, read: &Read<'_>) -> Result<String> {
    let columns = inputs(read)?;
    let mut names: Vec<String> = columns.iter().map(|column| quote(&column.name)).collect();
    let are_stored =
        columns.iter().zip(&names).all(|(column, name)| !column.generated && output(column) == *name);
    let list = names.join(", ");
    names.sort_unstable();
    names.dedup();
    let is_unordered = matches!(read.output, Output::Rows { columns: [_, ..], order: [], window: None });
    Ok(match dialect.is_plain(read) && is_unordered && are_stored && names.len() == columns.len() {
        true => format!("{} ({list})", qualified(&read.table.name)),
        false => format!("({})", dialect.select(read)?),
    })
}

fn receive(client: &mut Client, reads: &[Read<'_>], room: &mut usize) -> Result<Vec<Fetched>, Failure> {
    let mut all = Vec::new();
    for read in reads {
        let rows = rows(client, read, *room)?;
        *room -= rows.bytes();
        all.push(Fetched { rows, is_as_described: false });
    }
    let mut unconfirmed = reads.iter().zip(&mut all);
    loop {
        match client.reply()? {
            Reply::Record(now) => {
                let (read, fetched) = unconfirmed.next().ok_or_else(garbled)?;
                let [identity, stamp] = now.as_slice() else { return Err(garbled().into()) };
                fetched.is_as_described = identity.as_ref() == Some(&read.table.identity)
                    && stamp_of(read.table).is_some_and(|then| stamp.as_deref() == Some(then));
            }
            Reply::Complete(_) => {}
            Reply::Ready => return Ok(all),
            _ => return Err(garbled().into()),
        }
    }
}

/// Takes the answers up to the end of one COPY.
fn rows(client: &mut Client, read: &Read<'_>, room: usize) -> Result<Batch, Failure> {
    let columns = inputs(read)?;
    loop {
        match client.reply()? {
            Reply::Columns(types) => break check_types(&expected_types(&columns), &types)?,
            Reply::Record(_) | Reply::Complete(_) => {}
            _ => return Err(garbled().into()),
        }
    }
    let mut decoder = Decoder::new(columns.iter().map(|column| Native::of(column)).collect());
    let (mut rows, mut header) = (Batch::default(), COPY_HEADER);
    loop {
        let Reply::Copied(row) = client.reply()? else { return Err(garbled().into()) };
        let row = row.strip_prefix(std::mem::take(&mut header)).ok_or_else(garbled)?;
        if row == COPY_TRAILER {
            break;
        }
        decoder.row(row, rows.cells()).ok_or_else(garbled)?;
        rows.end_row();
        if rows.bytes() > room {
            return Err(Error::new("the tables are too large to be read together").into());
        }
    }
    match client.reply()? {
        Reply::Complete(count) if count == Some(rows.len() as u64) => Ok(rows),
        _ => Err(garbled().into()),
    }
}
