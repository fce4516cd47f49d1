//! The option `resume`: which run goes on, with what request, and the command that an unfinished run suggests.

use rowproof_connectors::agent::via;
use rowproof_engine::{Context, Request, Resumption};
use rowproof_model::{Checkpoints, Error, ErrorKind, Result, RunResult, Side};
use rowproof_store::{RunCheckpoints, StoredRun};

use crate::best_effort::{self, BestEffort};
use crate::dispatcher::{self, Dispatcher};
use crate::{Attempt, Resolved, Resume, address, shell, stored};

/// Finds the run, and fills in from it what is left out. A job with a name says everything itself.
pub fn take_up(resolved: &mut Resolved, wanted: &Resume) -> Result<()> {
    let store = stored::store()?;
    let (job, target) = (resolved.job.name.as_deref(), resolved.job.target.name.as_deref());
    let found = match wanted {
        Resume::Run(id) => Some(store.find(Some(id))?),
        Resume::Last => {
            let mut runs = store.unfinished(job, target)?;
            // A run of some of a job's tables does not stand for the job, nor the other way round.
            runs.retain(|run| job.is_none() || run.header.only_tables == resolved.request.only_tables);
            likeliest(resolved, runs)
        }
    };
    let Some(run) = found else {
        let none = || {
            Error::new("there is no unfinished run to resume").with_help("`rowproof history` lists the runs")
        };
        // The job may have stopped before it got to this target.
        let target = target.ok_or_else(none)?;
        tracing::info!("target {target} has no unfinished run, so a new one starts");
        return Ok(());
    };
    run.check_resumable()?;
    let stored = stored::request(&store, &run)?;
    // A command that is repeated says everything itself too, so what it leaves out has changed. One that only names
    // the run, or says nothing at all, means the run's options.
    let says_nothing = question(&resolved.request) == question(&Request::default());
    let is_repeat = !says_nothing || (*wanted == Resume::Last && !resolved.addresses.source.is_empty());
    let is_changed = is_repeat && question(&resolved.request) != question(&stored);
    if job.is_none() {
        resolved.request = resolved.laid_over(&stored);
    }
    stored::take_addresses(resolved, &run.header, &format!("run {}", run.start.id))
        .map_err(|error| error.context("cannot resume the run").with_kind(ErrorKind::NotResumable))?;
    if is_changed || question(&resolved.request) != question(&stored) {
        return Err(Error::new(format!(
            "cannot resume run {}: its tables, key, rules, filters or mode have changed",
            run.start.id
        ))
        .with_kind(ErrorKind::NotResumable)
        .with_help("give the same options as it had, or start a new run without --resume"));
    }
    tracing::info!("resuming run {}", run.start.id);
    resolved.resumed = Some(run);
    Ok(())
}

/// The first of `runs` that has the given addresses and keeps checkpoints; or else one whose refusal says why not.
fn likeliest(resolved: &Resolved, runs: Vec<StoredRun>) -> Option<StoredRun> {
    runs.into_iter().min_by_key(|run| {
        let is_elsewhere =
            Side::BOTH.into_iter().any(|side| stored::same_address(resolved, side, &run.header, "").is_err());
        // An address that is given without an agent more likely means this host.
        let adds_agent = Side::BOTH.into_iter().any(|side| {
            !resolved.addresses[side].is_empty()
                && resolved.vias[side].is_none()
                && run.header.vias[side].is_some()
        });
        (is_elsewhere, run.header.redacted || run.header.from.is_some(), adds_agent)
    })
}

/// What the stored request must go on saying truly, even of a run that ended before it had a plan.
pub fn question(request: &Request) -> String {
    let Request { tables, excluded_tables, only_tables, scope, per_table, strategy, structure, ignored } =
        request;
    let asked = (strategy.mode, strategy.live.is_some(), structure, ignored);
    format!("{:?}", (tables, excluded_tables, only_tables, scope, per_table, asked))
}

/// Compares every row, with checkpoints where the store may hold them. Also says whether any were kept.
pub fn compare(
    resolved: &Resolved,
    context: &Context,
    dispatcher: &mut Dispatcher<'_>,
) -> Attempt<(RunResult, bool)> {
    let (request, options) = (&resolved.request, &resolved.job.options);
    let has_pipe = resolved.pipes().any(|&is_pipe| is_pipe);
    if options.no_store || options.redact || has_pipe || (request.has_secrets() && resolved.resumed.is_none())
    {
        return Ok((rowproof_engine::compare(context, request, dispatcher), false));
    }
    let most = dispatcher::most_stored(resolved);
    let open = |id: &str| RunCheckpoints::open(&rowproof_store::home()?, id, most).map(BestEffort::new);
    let Some(run) = &resolved.resumed else {
        let start = rowproof_engine::start(context, request);
        dispatcher.enter(&start)?;
        let warn = |error: &Error| best_effort::warn("this run keeps no checkpoints", error);
        let opened = dispatcher.is_recording().then(|| open(&start.id).inspect_err(warn).ok()).flatten();
        let checkpoints = opened.as_ref().map(|opened| opened as &dyn Checkpoints);
        let result = rowproof_engine::compare_resumably(context, request, checkpoints, start, dispatcher);
        return Ok((result, checkpoints.is_some_and(|kept| matches!(kept.plan(), Ok(Some(_))))));
    };
    let checkpoints = open(&run.start.id)?;
    let resumption = Resumption::check(context, request, &checkpoints, run.start.clone())?;
    dispatcher.enter_again(run, || resumption.copy_differences())?;
    Ok((resumption.run(dispatcher), true))
}

/// The remedy for a run that did not finish.
pub fn hint(resolved: &Resolved, id: &str) -> String {
    if resolved.job.name.is_some() {
        let same = if resolved.request.only_tables.is_empty() { "" } else { " and the same --table" };
        return format!("to go on, run the job again with --resume{same}");
    }
    let options = &resolved.job.options;
    if crate::sources::is_several(&resolved.addresses.source) {
        return format!("to go on, run the same again with --resume {id}");
    }
    let bare = resolved.addresses().map(rowproof_connectors::without_password);
    let has_secret = resolved.vias.any(|via| via.as_ref().is_some_and(via::holds_secret));
    let again = if options.diff_table.is_some() { "with --diff-table and --diff-db as before, " } else { "" };
    let (how, mut words) = if bare == resolved.addresses && !has_secret {
        ("to go on", Vec::new())
    } else {
        let addresses = vec![bare.source, bare.target];
        ("to go on, with the passwords put back", [addresses, address::agent_flags(&resolved.vias)].concat())
    };
    words.extend(["--resume".to_owned(), id.to_owned()]);
    words.extend(options.keeping(|spec| ["format", "output", "summary"].contains(&spec.key())).flags());
    format!("{again}{how}: rowproof compare {}", shell::line(&words))
}
