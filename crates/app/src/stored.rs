//! Stored runs: showing them again, and taking their addresses.

use rowproof_connectors::agent;
use rowproof_formats::watch::PastWatch;
use rowproof_model::{Error, PastRun, Reporter, Result, Side, Trend, Verdict, Via};
use rowproof_store::{Command, RunHeader, State, Store, StoredRun, WatchEvent};

use crate::address::{self, location};
use crate::filter::Selection;
use crate::job::check_only;
use crate::options::Spec;
use crate::suggestion::Suggestions;
use crate::{
    Attempt, Filter, Format, Listener, Options, Outcome, ReportOptions, Resolved, report_file, shell,
    sources, tee,
};

/// Whoever filters a run wants its rows, so a report lists this many of each table's unless `sample` is given.
const FILTERED_SAMPLE: usize = 1000;

pub fn store() -> Result<Store> {
    let home = rowproof_store::home()?;
    Store::existing(&home)?.ok_or_else(|| {
        Error::new(format!("no run is stored in {}", home.display()))
            .with_help("run `rowproof compare` first, or check ROWPROOF_HOME")
    })
}

/// Whether `show` takes this option.
pub fn is_for_show(spec: &Spec) -> bool {
    ["format", "output", "sample", "summary"].contains(&spec.key())
}

/// Reports the run `id`, or else the last, as `options` say. It ends as the run did, whatever `filter` passes.
pub fn show(
    id: Option<&str>,
    filter: &Filter,
    options: &Options,
    listener: &mut dyn Listener,
) -> Attempt<Outcome> {
    check_only(options, "a stored run's report", is_for_show)?;
    let store = store()?;
    let run = store.find(id)?;
    let (command, file, printed) = (run.header.command, options.report_file()?, options.printed_format());
    if !matches!(command, Command::Compare | Command::Watch) {
        file.map_or(printed, |(_, format)| format).check_lines(&format!("this run, a {command},"))?;
    }
    let selection = (!filter.is_empty()).then(|| Selection::new(filter, &store, &run)).transpose()?;
    if let Some((path, _)) = file {
        report_file::make_way(path, run.header.addresses.as_ref().map(String::as_str))?;
    }
    let sample = options.sample.or((filter.picks_rows() && !options.summary).then_some(FILTERED_SAMPLE));
    let mut report = report(&store, &run, &Options { sample, ..options.clone() })?;
    report.watch = (run.is_watch() && filter.is_empty()).then(|| past_watch(&store, &run)).transpose()?;
    let mut reporters = tee::reporters(options, report, listener)?;
    let (id, addresses) = (&run.start.id, &run.start.addresses);
    if printed == Format::Text {
        tracing::info!("run {id}: {command} {} → {}", addresses.source, addresses.target);
    }
    let mut filtered = None;
    let out: &mut dyn Reporter = match selection {
        Some(selection) => filtered.insert(selection.reporting_to(&mut reporters)),
        None => &mut reporters,
    };
    let (verdict, errors) = match run.is_watch() {
        true => {
            store.replay_watch(&run, out).map(|now| (now.verdict, now.all_errors().cloned().collect()))?
        }
        false => (run.verdict, store.replay(&run, out)?),
    };
    match verdict {
        Verdict::Failed => Err(errors),
        verdict => Ok(Outcome { id: Some(id.clone()), ..Outcome::new(verdict) }),
    }
}

/// How `run` is to be reported. What is open in a watch is reported as a comparison's differences are.
pub(crate) fn report(store: &Store, run: &StoredRun, options: &Options) -> Result<ReportOptions> {
    let mut report = options.report(if run.is_watch() { Command::Compare } else { run.header.command });
    (report.is_redacted, report.keeps_values) = (run.header.redacted, !run.header.redacted);
    if (run.is_watch() || run.header.watch.is_some()) && can_fix_by_keys(store, run)? {
        // Its keys are at hand, where any other repair would read the tables whole.
        // The addresses are given so that there is a place for their passwords.
        let addresses =
            shell::line(&[run.header.addresses.source.clone(), run.header.addresses.target.clone()]);
        report.after_comparison = Box::new(move |run| {
            let differs = run.tables.iter().any(|table| table.found.total() > 0);
            differs.then(|| format!("To see the fix: rowproof repair {addresses} --from {}", run.id))
        });
    }
    Ok(report)
}

fn can_fix_by_keys(store: &Store, run: &StoredRun) -> Result<bool> {
    let request: rowproof_engine::Request = store.request(run)?;
    let has_keys = !run.header.redacted && run.header.max_stored != Some(0);
    Ok(has_keys && !request.has_lost_sql() && Suggestions::stored(&run.header, &request).can_fix())
}

fn past_watch(store: &Store, run: &StoredRun) -> Result<PastWatch> {
    let (status, is_running) = (store.watch_status(run)?, run.state == State::Running);
    let mut watch = PastWatch { is_running, status, ..PastWatch::default() };
    for event in store.watch_events(run)? {
        match event {
            WatchEvent::Resolved { difference, at } => watch.resolved.push((at, difference)),
            WatchEvent::Gap { tables, reason, at } => watch.gaps.push((at, tables, reason)),
        }
    }
    Ok(watch)
}

/// What `run` was asked, so that it can be asked again.
pub(crate) fn request(store: &Store, run: &StoredRun) -> Result<rowproof_engine::Request> {
    let request: rowproof_engine::Request = store.request(run)?;
    if request.has_lost_sql() {
        let message = format!("run {} had a password in its SQL, so that SQL was not stored", run.start.id);
        return Err(rowproof_model::Error::new(message)
            .with_kind(rowproof_model::ErrorKind::NotResumable)
            .with_help(
                "start a new run; to use --from or --resume, keep that login on the server, as in a view",
            ));
    }
    Ok(request)
}

/// The `last` runs, of one job or of all, oldest first; and what they mean for each table.
pub fn history(job: Option<&str>, last: u32) -> Result<(Vec<PastRun>, Vec<Trend>)> {
    let Some(store) = Store::existing(&rowproof_store::home()?)? else { return Ok(Default::default()) };
    let runs = store.runs(job, None, last)?;
    Ok((runs.iter().rev().map(|run| store.brief(run)).collect::<Result<_>>()?, store.trends(&runs)?))
}

/// Fills in the addresses and agents that were left out. The store has no secret, so they may be given again.
pub(crate) fn take_addresses(resolved: &mut Resolved, header: &RunHeader, what: &str) -> Result<()> {
    for side in Side::BOTH {
        (resolved.addresses[side], resolved.vias[side]) = same_address(resolved, side, header, what)?;
    }
    Ok(())
}

/// The address and the agent with which to go on. It is an error if those given lead elsewhere than the stored ones.
pub(crate) fn same_address(
    resolved: &Resolved,
    side: Side,
    header: &RunHeader,
    what: &str,
) -> Result<(String, Option<Via>)> {
    let (given, given_via) = (&resolved.addresses[side], resolved.vias[side].as_ref());
    let (stored, stored_via) = (&header.addresses[side], header.vias[side].as_ref());
    let via = address::stored_agent(side, given_via, (stored, stored_via))
        .map_err(|error| error.context(format!("cannot use {what}")))?;
    if given.is_empty() {
        return Ok((stored.clone(), via));
    }
    // A job says everything itself, so one without a `via` means this host.
    let meant = if resolved.job.name.is_some() { given_via } else { via.as_ref() };
    if location(given, meant).map_err(|error| error.on(side))? != location(stored, stored_via)? {
        if sources::is_several(stored) {
            let stored = address::open(stored, None, None)?.address();
            return Err(Error::new(format!(
                "the sources of {what} were {stored}, and these or their settings differ"
            ))
            .with_help("run its job with the [[source]] entries that it had, or start a new run"));
        }
        let stored = stored_via.map_or(Ok(stored.clone()), |via| agent::shown(stored, via))?;
        return Err(Error::new(format!("the {side} of {what} was {stored}, and not the one given"))
            .with_help("give that address, with its password if it needs one, or give none"));
    }
    Ok((given.clone(), via))
}
