//! The option `from`: reading again only the keys that a stored comparison found.

use rowproof_engine::Request;
use rowproof_model::{Error, Mode, Result, Verdict, counted};
use rowproof_store::{Command, Store, StoredRun};

use crate::stored_keys::StoredKeys;
use crate::{Action, Resolved, stored};

/// Turns `resolved` to the keys of the run `id`.
pub fn take_up(resolved: &mut Resolved, id: &str) -> Result<()> {
    let store = stored::store()?;
    let run = store.find(Some(id))?;
    let objection = match (run.header.command, run.start.mode) {
        _ if run.header.redacted => Some("was redacted, and kept no keys".to_owned()),
        (Command::Watch, _) => None,
        (Command::Compare, Mode::Rows | Mode::Keys) => {
            run.start.from.as_ref().map(|first| format!("only rechecked the keys of run {first}"))
        }
        (Command::Compare, Mode::Structure) => Some("compared only structure, and found no keys".to_owned()),
        (Command::Compare, mode) => Some(format!("had --mode {mode}, which finds no keys")),
        _ => Some("is not a comparison".to_owned()),
    };
    if let Some(objection) = objection {
        return Err(Error::new(format!("run {} {objection}", run.start.id))
            .with_help("name another of the runs that `rowproof history` lists, or leave out --from"));
    }
    check_structure(&store, &run, resolved.job.options.sequences)?;
    warn_of_unjudged_keys(&store, &run)?;
    stored::take_addresses(resolved, &run.header, &format!("run {}", run.start.id))?;
    take_request(resolved, stored::request(&store, &run)?)?;
    resolved.from = Some(StoredKeys::read(store, run)?);
    Ok(())
}

/// Keys say nothing of structure, so a run that goes by them can neither recheck nor mend it. It can still
/// move sequences, which is what a cutover's proof most often finds behind.
fn check_structure(store: &Store, run: &StoredRun, moves_sequences: bool) -> Result<()> {
    let tables = store.tables(run)?.iter().map(|table| store.compared(table)).collect::<Result<Vec<_>>>()?;
    let in_tables: usize = tables.iter().map(|table| table.mismatches().len()).sum();
    let (id, count) = (&run.start.id, in_tables + store.remarks(run)?.mismatches.len());
    if count == 0 {
        return Ok(());
    }
    let help = format!(
        "`rowproof show {id}` prints the differences, with any statements that would mend them; `rowproof structure` checks again"
    );
    if !moves_sequences && tables.iter().all(|table| table.rows_verdict() == Verdict::Identical) {
        let message = format!("run {id} differs only in structure, which --from cannot recheck or mend");
        return Err(Error::new(message).with_help(help));
    }
    let found = counted(count as u64, "difference");
    tracing::warn!(help, "run {id} also found {found} in structure, which --from does not recheck or mend");
    Ok(())
}

/// A watch stores a difference only once it is persistent, and a busy one always has keys that are not that far.
fn warn_of_unjudged_keys(store: &Store, run: &StoredRun) -> Result<()> {
    let (id, tables) =
        (&run.start.id, store.watch_status(run)?.map(|status| status.tables).unwrap_or_default());
    let waiting: u64 = tables.iter().map(|table| table.backlog + table.unsettled).sum();
    if waiting > 0 {
        let help = "`rowproof prove` has a running watch judge them, and --from takes that proof's id too";
        tracing::warn!(
            help,
            "watch {id} has yet to judge {}, which --from leaves out",
            counted(waiting, "key")
        );
    }
    Ok(())
}

/// Other filters or columns would give the keys another meaning, and let a repair write what was left out.
fn take_request(resolved: &mut Resolved, stored: Request) -> Result<()> {
    let request = &mut resolved.request;
    let rules = |request: &Request| format!("{:?}", (&request.scope, &request.per_table));
    if ![rules(&stored), rules(&Request::default())].contains(&rules(request)) {
        return Err(Error::new("--from compares as that run did, and these options differ from its own")
            .with_help("leave out the options that say what is compared and what counts as equal"));
    }
    (request.scope, request.per_table) = (stored.scope, stored.per_table);
    if request.only_tables.is_empty() && (request.tables.is_empty() || request.tables == stored.tables) {
        request.only_tables = stored.only_tables;
    }
    if request.tables.is_empty() {
        request.tables = stored.tables;
        request.excluded_tables.extend(stored.excluded_tables);
    }
    request.strategy.live = request.strategy.live.take().or(stored.strategy.live);
    if resolved.job.action == Action::Compare {
        request.strategy.mode = stored.strategy.mode;
    }
    Ok(())
}
