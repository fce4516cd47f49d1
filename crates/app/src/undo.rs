//! Taking a run back, from its journal.

use std::sync::Arc;

use rowproof_engine::Strategy;
use rowproof_engine::repair::OpenSource;
use rowproof_model::{Database, Error, Result, Side, Sides, Triggers};
use rowproof_store::{JournalHeader, StoredJournal};

use crate::address::{self, location};
use crate::repair::{Writing, journal_home, undo_command};
use crate::shell::quote;
use crate::{Attempt, Listener, Outcome, Resolved, sources, stored};

pub fn undo(mut resolved: Resolved, run: &str, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let journal = StoredJournal::open(&journal_home(&resolved.job.options)?, run)?;
    let JournalHeader { source, target, triggers, .. } = &journal.header;
    let given_source =
        Some(resolved.addresses.source.clone()).filter(|_| resolved.addresses.all(|it| !it.is_empty()));
    let (source_via, source_password) =
        (resolved.vias.source.clone(), resolved.password_commands.source.clone());
    let several = resolved.several_sources()?;
    if !several.is_empty() {
        resolved.addresses.source.clear();
    }
    let open_source = || -> Result<Arc<dyn Database>> {
        if !several.is_empty() {
            return Ok(sources::open(&several, false, false)?);
        }
        let (address, via) = source.as_ref().ok_or_else(|| Error::new("the journal does not name it"))?;
        let via = address::stored_agent(Side::Source, source_via.as_ref(), (address, via.as_ref()))?;
        address::open(given_source.as_ref().unwrap_or(address), via.as_ref(), source_password.as_deref())
    };
    take_target(&mut resolved, &journal.header, run)?;
    let options = &mut resolved.job.options;
    options.triggers = options.triggers.or(triggers.as_deref().and_then(Triggers::from_word));
    let help = match source.as_ref().map_or("SOURCE", |(address, _)| address) {
        all if sources::is_several(all) => {
            "put each source's password in its engine's usual place; or, if the \
            sources are gone or do not follow the target, add --force"
                .to_owned()
        }
        one => format!(
            "run `{} {}`, with each password in its address; or, if the source is gone or does not follow \
             the target, add --force",
            undo_command(options, run),
            [one, target].map(quote).join(" ")
        ),
    };
    let mut writing = Writing::new(&resolved, listener)?;
    if !journal.has_sites() && !resolved.job.options.force {
        check_same_server(run, &writing.start.addresses.target)?;
    }
    let strategy = Strategy { live: None, ..resolved.request.strategy.clone() };
    let open_source = OpenSource { open: &open_source, help: &help };
    writing.apply(source.clone(), &|errand| {
        rowproof_engine::repair::undo(errand, &strategy, &|take| journal.replay(take), &open_source)
    })
}

/// Puts the journal's target on both sides, behind the agent that its run wrote through. The journal has no
/// password, so that address may be given again, alone or after the source's.
fn take_target(resolved: &mut Resolved, header: &JournalHeader, run: &str) -> Result<()> {
    let recorded = &header.target;
    let via =
        address::stored_agent(Side::Target, resolved.vias.target.as_ref(), (recorded, header.via.as_ref()))
            .map_err(|error| error.context(format!("cannot undo run {run}")))?;
    let given =
        [&resolved.addresses.target, &resolved.addresses.source].into_iter().find(|it| !it.is_empty());
    let target = given.unwrap_or(recorded).clone();
    if Ok(location(&target, via.as_ref())?) != location(recorded, via.as_ref()) {
        return Err(Error::new(format!("that run wrote to {recorded}, and not to the target given"))
            .with_help("give that address, or none"));
    }
    resolved.addresses = Sides::from_fn(|_| target.clone());
    resolved.vias = Sides::from_fn(|_| via.clone());
    resolved.password_commands.source = resolved.password_commands.target.clone();
    Ok(())
}

/// A journal of rowproof 0.1 has only the address as it was typed. Its stored run has the server that this named.
fn check_same_server(run: &str, now: &str) -> Result<()> {
    let stored = stored::store().and_then(|store| store.find(Some(run)));
    let server = |address: &str| address.split_once("://").map(|(_, server)| server.to_owned());
    match stored.map(|run| run.start.addresses.target) {
        Ok(then) if server(&then) != server(now) => {
            Err(Error::new(format!("that run wrote to {then}, and this is {now}"))
                .with_help("check what the address leaves to the environment, such as PGHOST and PGPORT"))
        }
        _ => Ok(()),
    }
}
