//! Asks the server whether it would accept reads, without running them.

use rowproof_model::{Output, Range, Read, Result};

use super::client::{CONFLICT_TRIES, Client, Failure, Pipeline, Reply, garbled};
use super::dialect::Dialect;
use super::scan::probe;
use super::transaction::{BEGIN, COMMIT, settings};

/// One transaction locks every table that it checks, and the server has room for only so many locks.
pub const READS_AT_ONCE: usize = 50;
pub const BYTES_AT_ONCE: usize = 64 * 1024;

/// Whether the server accepts each of `reads`, and its refusal if not.
pub fn check(client: &mut Client, reads: &[Read<'_>]) -> Result<Vec<Result<(), Failure>>> {
    // Planning a query makes the server load all that it knows of the table, which takes longer than reading a small one.
    let is_sure = |read: &Read<'_>| {
        matches!((read.output, read.range), (Output::Rows { order: [], .. } | Output::Count, Range::All))
            && Dialect::new(client.announced(), read.table).is_plain(read)
    };
    let are_sure: Vec<bool> = reads.iter().map(is_sure).collect();
    let doubtful =
        reads.iter().zip(&are_sure).filter(|(_, is_sure)| !**is_sure).map(|(read, _)| read.clone());
    let mut verdicts = ask(client, &Vec::from_iter(doubtful))?.into_iter();
    let verdict = |is_sure| if is_sure { Ok(Ok(())) } else { verdicts.next().ok_or_else(garbled) };
    are_sure.into_iter().map(verdict).collect()
}

fn ask(client: &mut Client, reads: &[Read<'_>]) -> Result<Vec<Result<(), Failure>>> {
    let (mut verdicts, mut tries) = (Vec::with_capacity(reads.len()), 1);
    while let Some(rest @ [_, ..]) = reads.get(verdicts.len()..) {
        match pipeline(client, rest) {
            Ok(pipeline) => run(client, pipeline, &mut verdicts)?,
            Err(error) => verdicts.push(Err(error.into())),
        }
        let is_conflict =
            matches!(verdicts.last(), Some(Err(Failure::Server(refusal))) if refusal.is_conflict());
        tries = if is_conflict && tries < CONFLICT_TRIES { tries + 1 } else { 1 };
        if tries > 1 {
            verdicts.pop();
        }
    }
    Ok(verdicts)
}

/// For as many of `reads` as fit. An error is that of the first.
fn pipeline(client: &Client, reads: &[Read<'_>]) -> Result<Pipeline> {
    let (mut pipeline, mut in_force) = (Pipeline::default(), String::new());
    pipeline.execute(BEGIN)?;
    for (at, read) in reads.iter().take(READS_AT_ONCE).enumerate() {
        let wanted = settings(client.announced(), read);
        match steps(client, read, Some(wanted.as_str()).filter(|wanted| *wanted != in_force)) {
            Ok(steps) => pipeline.append(steps),
            Err(error) if at == 0 => return Err(error),
            Err(_) => break,
        }
        in_force = wanted;
        if pipeline.size() > BYTES_AT_ONCE {
            break;
        }
    }
    pipeline.execute(COMMIT)?;
    Ok(pipeline)
}

fn steps(client: &Client, read: &Read<'_>, settings: Option<&str>) -> Result<Pipeline> {
    let dialect = Dialect::new(client.announced(), read.table).with_keys_by_text();
    let mut steps = Pipeline::default();
    settings.map(|settings| steps.execute(settings)).transpose()?;
    if read.filter.is_some() {
        steps.describe(&probe(&dialect, read, &[]))?;
    }
    steps.plan(&dialect.select(read)?)?;
    Ok(steps)
}

/// Adds at least one verdict. After a refusal the server skips the rest, which go in the next pipeline.
fn run(client: &mut Client, pipeline: Pipeline, verdicts: &mut Vec<Result<(), Failure>>) -> Result<()> {
    let before = verdicts.len();
    client.send(pipeline)?;
    loop {
        match client.reply() {
            Ok(Reply::Planned) => verdicts.push(Ok(())),
            Ok(Reply::Ready) if verdicts.len() == before => return Err(garbled()),
            Ok(Reply::Ready) => return Ok(()),
            Ok(_) => {}
            Err(Failure::Other(error)) => return Err(error),
            Err(refusal) => {
                verdicts.push(Err(refusal));
                return Ok(());
            }
        }
    }
}
