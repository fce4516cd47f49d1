//! Answering a client's calls from a `Connection`.

use std::sync::Arc;

use rowproof_model::{Cancel, Connection, Read, Result, Row, RowBuf, Table};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::host::Marker;
use crate::line::{Channel, Fault};
use crate::message::{Call, OwnedRead, Reply, encode};
use crate::{rows, valid};

const MOST_FILLER: u32 = 16 << 20;

pub(super) fn serve(
    channel: &Channel,
    canceller: &Arc<dyn Cancel>,
    mut connection: Box<dyn Connection>,
    marker: &Marker,
) -> Result<(), Fault> {
    loop {
        let Some(call) = channel.hear().map(|call| Some(call).filter(valid::call))? else {
            return channel.reply::<()>(Err(super::malformed()), false);
        };
        // Sent once the work is over, or a client that then closed the channel would set off a cancel.
        let reply = channel.during(canceller, || answer(channel, &mut *connection, call, marker))?;
        channel.send(&reply)?;
    }
}

fn answer(channel: &Channel, it: &mut dyn Connection, call: Call, marker: &Marker) -> Result<Vec<u8>, Fault> {
    let mark = |table: Table| marker.mark(table);
    let mark_all = |all: Vec<Result<Table>>| Vec::from_iter(all.into_iter().map(|table| table.map(mark)));
    match call {
        Call::Server => done(it.server(), it),
        Call::Schemas => done(it.schemas(), it),
        Call::Tables(schema) => done(it.tables(&schema), it),
        Call::Outline => done(it.outline(), it),
        Call::CheckListing(schema) => done(it.check_listing(schema.as_deref()), it),
        Call::Describe(names) => done(it.describe(&names).map(mark_all), it),
        Call::Advise(name, advice) => done(it.advise(&name, &advice).map(|table| table.map(mark)), it),
        Call::DescribeQuery(name, query) => done(it.describe_query(&name, &query), it),
        Call::DescribeExpression(table, name, sql) => done(it.describe_expression(&table, &name, &sql), it),
        Call::Undeleted(table, column, deletion) => done(it.undeleted(&table, &column, &deletion), it),
        Call::Check(reads) => done(it.check(&Vec::from_iter(reads.iter().map(OwnedRead::borrowed))), it),
        Call::Explain(read) => done(it.explain(&read.borrowed()), it),
        Call::Scan(read) => done(read.lend(|read| scan(channel, it, read))?, it),
        Call::Download(bytes) => done(download(it, bytes.min(MOST_FILLER)), it),
        Call::Role(tables) => done(it.role(&each(&tables)), it),
        Call::Feeds(inflow, tables) => done(it.feeds(&inflow, &each(&tables)), it),
        Call::Origins(reads) => done(it.origins(&Vec::from_iter(reads.iter().map(OwnedRead::borrowed))), it),
        Call::Upstreams(tables) => done(it.upstreams(&each(&tables)), it),
        Call::Fences(upstream, tables) => done(it.fences(&upstream, &each(&tables)), it),
        Call::Position(fence) => done(it.position(&fence), it),
        Call::HasApplied(fence, position) => done(it.has_applied(&fence, &position), it),
        Call::WriteMark(table) => done(it.write_mark(&table), it),
        Call::Lag => done(it.lag(), it),
        Call::Ask(sql) => done(it.ask(&sql), it),
        Call::Constraints(tables) => done(it.constraints(&each(&tables)), it),
        Call::Sequences(tables) => done(it.sequences(&each(&tables)), it),
        Call::SequenceObjects => done(it.sequence_objects(), it),
        Call::Structure(schemas) => done(it.structure(&schemas), it),
        Call::Mend(mends) => done(it.mend(&mends), it),
        Call::Script(options) => done(it.script(&options).and_then(|script| script.packed()), it),
    }
}

fn done<T: Serialize>(result: Result<T>, connection: &dyn Connection) -> Result<Vec<u8>, Fault> {
    encode(&Reply::Done { result, is_usable: connection.is_usable() }).map_err(|_| Fault::Garbled)
}

fn each(tables: &[Table]) -> Vec<&Table> {
    tables.iter().collect()
}

fn scan(channel: &Channel, connection: &mut dyn Connection, read: &Read<'_>) -> Result<Result<()>, Fault> {
    match connection.scan(read) {
        Ok(mut scan) => Ok(rows::send_all(channel, |batch| scan.fill(batch), || true)?.map(drop)),
        Err(error) => Ok(Err(error)),
    }
}

/// The filler must not compress, or the link would seem faster than it is.
fn download(connection: &mut dyn Connection, bytes: u32) -> Result<RowBuf> {
    connection.download(bytes)?;
    let words = (0..bytes.div_ceil(8)).map(|at| xxh3_64(&at.to_le_bytes()).to_le_bytes());
    Ok(Row::from_bytes(Vec::from_iter(words).as_flattened()).to_buf())
}
