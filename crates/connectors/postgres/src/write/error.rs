//! The server's refusals of a write, with their remedies.

use rowproof_model::Error;

use crate::client::Failure;

pub fn explain(failure: Failure) -> Error {
    let Failure::Server(mut refusal) = failure else { return failure.into() };
    let help = match refusal.sqlstate.as_str() {
        _ if refusal.is_row_security() => {
            Some("connect as a user with BYPASSRLS, so that no row is passed over")
        }
        state => help(state),
    };
    // Only its context says which column a COPY stopped at.
    let place = refusal.context.take().filter(|context| context.starts_with("COPY"));
    for more in refusal.detail.take().into_iter().chain(place) {
        refusal.message += &format!(": {}", more.trim_end_matches('.').replace('\n', " "));
    }
    let (sqlstate, error) = (refusal.sqlstate.clone(), Error::from(*refusal));
    let Some(help) = help else { return error };
    match sqlstate.as_str() {
        "57014" | "53100" | "53200" => error.with_help(help).or_smaller_batches(),
        state if state.starts_with("22") => error.with_help(help).or_exclude(""),
        _ => error.with_help(help),
    }
}

fn help(sqlstate: &str) -> Option<&'static str> {
    Some(match sqlstate {
        "23502" => "allow NULL in the column, or give it a default if it is not compared",
        "23503" | "23001" => "repair the tables at both ends of the foreign key together, without filters",
        "23505" | "23P01" => "another row of the target holds the value: repair that row too, or remove it",
        "23514" => {
            "the source holds a row that the target does not allow: change the row, or the target's rule"
        }
        "22P05" | "22021" => "the database's encoding lacks a character: change the value",
        "25006" => {
            "the target is read-only: connect to its primary, or turn default_transaction_read_only off"
        }
        "42501" => {
            "grant this user INSERT, UPDATE and DELETE on a table, or UPDATE on a sequence, or connect as \
             its owner; or write the statements with --script, for someone who may run them"
        }
        "3F000" => "create the schema on the target first",
        "42P07" => "run again, now that the table exists",
        "42703" | "42804" => "run again when the table is no longer being altered",
        "55000" => "if the table is published, give it a primary key or a REPLICA IDENTITY",
        "55006" => "the table has deferred checks waiting, and cannot be altered: repair it by itself",
        "55P03" | "40P01" | "40001" => "run again when other transactions have let go of the rows",
        "57014" => "allow each statement more time",
        "53100" | "53200" => "the server ran out of room: free some",
        "P0001" => "a trigger refused the write: change the trigger, or use --triggers skip",
        _ if sqlstate.starts_with("22") => "change the column's type",
        _ => return None,
    })
}
