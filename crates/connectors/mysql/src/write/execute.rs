//! Statements that write: how many rows each touched, and its warnings as errors.

use rowproof_model::{Error, Result};
use rowproof_sql::{Syntax, tokens};

use crate::connection::MySqlConnection;
use crate::error::{Answer, Refusal, malformed};
use crate::fields::Fields;
use crate::query::read_records;
use crate::wire::{Command, Wire};

const SHOW_WARNINGS: &str = "SHOW WARNINGS LIMIT 64";

/// Warnings that say nothing about the data: deprecations, what a trigger's SELECT INTO or SIGNAL raises, a
/// statement that is unsafe to log as text, and the optimizer's memory.
const HARMLESS: [u16; 6] = [1287, 1329, 1592, 1642, 1681, 3170];

/// Statements grow to about this size. Larger ones are no quicker.
const STATEMENT_BYTES: u64 = 1 << 20;

/// The size at which a statement is sent.
pub(super) fn budget(connection: &MySqlConnection) -> usize {
    STATEMENT_BYTES.min(connection.facts.max_packet / 2) as usize
}

/// The rows that `statements` matched in all. Those after one that fails may still run.
pub(super) fn write(connection: &mut MySqlConnection, statements: Vec<String>) -> Result<u64> {
    let mut texts = Vec::new();
    for statement in statements {
        texts.extend([connection.within_packet(statement)?, SHOW_WARNINGS.to_owned()]);
    }
    let mut touched = 0u64;
    // In groups, so that few statements wait for locks after one has failed.
    for texts in texts.chunks(2 * 64) {
        let mut is_write = false;
        let answers = connection.wire.pipeline(Command::Query, texts, |wire| {
            is_write = !is_write;
            if is_write { read_touched(wire) } else { read_warnings(wire) }
        })?;
        for answer in answers {
            touched = touched.saturating_add(answer.map_err(explain)?);
        }
    }
    Ok(touched)
}

/// Sends `statement`, and calls `meanwhile` while the server works on it.
pub(super) fn write_during<T>(
    connection: &mut MySqlConnection,
    statement: String,
    meanwhile: impl FnOnce() -> T,
) -> Result<(u64, T)> {
    let (statement, wire) = (connection.within_packet(statement)?, &mut connection.wire);
    wire.queue(Command::Query, statement.as_bytes());
    wire.queue_second(Command::Query, SHOW_WARNINGS.as_bytes());
    wire.send()?;
    wire.log(&statement);
    let other = meanwhile();
    let touched = read_touched(wire)?;
    wire.send_held()?;
    let warned = read_warnings(wire)?;
    wire.finish();
    Ok((touched.and_then(|touched| warned.map(|_| touched)).map_err(explain)?, other))
}

fn read_touched(wire: &mut Wire) -> Result<Answer<u64>> {
    let packet = wire.read()?;
    if let Some(refusal) = Refusal::parse(packet) {
        return refusal.answer();
    }
    let rows = packet.strip_prefix(&[0]).and_then(|rest| Fields(rest).length());
    let rows = rows.ok_or_else(|| malformed("the result of a write"))? as u64;
    wire.logged.done(Some(rows));
    Ok(Ok(rows))
}

fn read_warnings(wire: &mut Wire) -> Result<Answer<u64>> {
    Ok(read_records(wire)?.and_then(|warnings| {
        let mut coded = warnings.iter().map(|warning| (warning.number(1).unwrap_or(0), warning.text(2)));
        let harmful = coded.find(|(code, _)| !HARMLESS.contains(code));
        harmful.map_or(Ok(0), |(code, message)| Err(Refusal { code, message: message.to_owned() }))
    }))
}

/// With the remedy that suits a write.
pub(super) fn explain(refusal: Refusal) -> Error {
    let code = refusal.code;
    let help = match code {
        1022 | 1062 | 1586 | 1761 | 1762 => {
            "another row of the target holds that unique value: repair or remove it, or check that the index's \
             collation tells apart the values that the source's does"
        }
        1216 | 1452 => "repair the table that the foreign key points to as well, in the same run",
        1217 | 1451 => "repair the table that refers to this row as well, in the same run",
        3819 | 4025 => "change the target's constraint, or the source's row",
        1048 | 1263 => "let the column hold NULL",
        1364 => "give the column a default, or have the source supply it",
        1264 | 1265 | 1292 | 1406 | 1416 | 3140 | 3157 | 3643 => "change the column's type",
        1300 | 1366 | 1977 | 3854 | 3988 => {
            "give the column a character set that holds the text, such as utf8mb4"
        }
        1044 | 1142 | 1143 => "GRANT the privilege that the message names to this user",
        1290 | 1792 | 1836 => READ_ONLY_HELP,
        1442 | 1644 => "a trigger of the table refused the write: change or drop the trigger",
        1526 | 1591 => "add a partition that holds the row",
        1665 => "set the server's binlog_format to ROW or MIXED",
        1114 | 1197 | 1206 => "raise the server's limit",
        1050 => "drop the table, or leave out --create",
        1059 | 1071 | 1117 | 1118 | 1166 | 1170 => "create the table by hand, and run again",
        _ => return refusal.into(),
    };
    let error = Error::from(refusal).with_help(help);
    match code {
        1048 | 1263..=1265 | 1292 | 1300 | 1366 | 1406 | 1416 | 1977 | 3140 | 3157 | 3643 | 3854 | 3988 => {
            error.or_exclude("")
        }
        1114 | 1197 | 1206 => error.or_smaller_batches(),
        _ => error,
    }
}

const READ_ONLY_HELP: &str = "the server is read-only: turn super_read_only off, and either turn read_only off \
    or use an account that is exempt from it (READ_ONLY ADMIN on MariaDB, CONNECTION_ADMIN on MySQL)";

/// The statements of a script that rowproof wrote, without their semicolons.
pub(super) fn statements(script: &str) -> Vec<String> {
    let tokens = tokens(script, Syntax::MySql);
    let each = tokens.split(|token| *token == ";").map(|statement| statement.concat().trim().to_owned());
    each.filter(|statement| !statement.is_empty()).collect()
}
