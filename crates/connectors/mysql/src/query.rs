//! Statements with small results, by the text protocol: settings and the catalog.

use std::sync::Arc;

use rowproof_model::{Error, Result};
pub(super) use rowproof_sql::Record;

use super::error::{Answer, Refusal, malformed};
use super::fields::Fields;
use super::wire::{Command, Wire};

/// Holds a place among pipelined statements, and gives no rows.
pub(super) const NOTHING: &str = "DO 0";

const NULL: u8 = 0xFB;

fn parse_record(mut fields: Fields<'_>, width: usize, names: &Arc<Vec<String>>) -> Option<Record> {
    let values = (0..width).map(|_| match fields.0 {
        [NULL, ..] => fields.u8().map(|_| None),
        _ => fields.sized().map(|text| Some(String::from_utf8_lossy(text).into_owned())),
    });
    Some(Record { values: values.collect::<Option<_>>()?, names: Arc::clone(names) })
}

/// One answer for each statement, in few round trips.
pub(super) fn ask_each(wire: &mut Wire, statements: &[impl AsRef<str>]) -> Result<Vec<Answer<Vec<Record>>>> {
    wire.pipeline(Command::Query, statements, read_records)
}

pub(super) fn ask_all<const N: usize>(
    wire: &mut Wire,
    statements: [&str; N],
) -> Result<[Answer<Vec<Record>>; N]> {
    ask_each(wire, &statements)?.try_into().map_err(|_| malformed("a result"))
}

pub(super) fn attempt(wire: &mut Wire, statement: &str) -> Result<Answer<Vec<Record>>> {
    ask_all(wire, [statement]).map(|[answer]| answer)
}

pub(super) fn ask(wire: &mut Wire, statement: &str) -> Result<Vec<Record>> {
    Ok(attempt(wire, statement)??)
}

pub(super) fn ask_one(wire: &mut Wire, statement: &str) -> Result<Record> {
    only_record(attempt(wire, statement)?)
}

pub(super) fn only_record(answer: Answer<Vec<Record>>) -> Result<Record> {
    answer?.pop().ok_or_else(|| malformed("a result"))
}

/// The first packet of a result: how many columns it has.
pub(super) fn read_width(wire: &mut Wire) -> Result<Answer<usize>> {
    let packet = wire.read()?;
    if let Some(refusal) = Refusal::parse(packet) {
        return refusal.answer();
    }
    if packet.first() == Some(&NULL) {
        return Err(Error::new("the server asked for a file from this machine, and was refused")
            .with_help("check that the address leads to the right server: an honest one does not ask"));
    }
    Fields(packet).length().map(Ok).ok_or_else(|| malformed("a result"))
}

/// The count of warnings, if this is the packet that ends a list of columns or rows.
#[inline]
pub(super) fn end_of_list(packet: &[u8]) -> Option<u16> {
    match *packet {
        [0xFE, low, high, _, _] => Some(u16::from_le_bytes([low, high])),
        _ => None,
    }
}

pub(super) fn read_records(wire: &mut Wire) -> Result<Answer<Vec<Record>>> {
    Ok(read_result(wire)?.inspect(|records| wire.logged.done(Some(records.len() as u64))))
}

fn read_result(wire: &mut Wire) -> Result<Answer<Vec<Record>>> {
    let width = match read_width(wire)? {
        Ok(0) => return Ok(Ok(Vec::new())),
        Ok(width) => width,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let (mut records, mut past_columns, mut names) = (Vec::new(), false, Arc::default());
    loop {
        let packet = wire.read()?;
        if let Some(refusal) = Refusal::parse(packet) {
            return refusal.answer();
        }
        match (end_of_list(packet).is_some(), past_columns) {
            (true, true) => return Ok(Ok(records)),
            (true, false) => past_columns = true,
            (false, true) => {
                records.push(parse_record(Fields(packet), width, &names).ok_or_else(|| malformed("a row"))?)
            }
            (false, false) => Arc::make_mut(&mut names).push(column_name(Fields(packet))),
        }
    }
}

/// It follows the catalog, the schema and two names of the table.
pub(super) fn column_name(mut definition: Fields<'_>) -> String {
    let name = std::iter::from_fn(|| definition.sized()).nth(4);
    String::from_utf8_lossy(name.unwrap_or_default()).into_owned()
}
