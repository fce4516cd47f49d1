//! Making one run of all the shards' results. It contacts no database.

use std::path::PathBuf;
use std::time::Duration;

use rowproof_engine::Strategy;
use rowproof_engine::shard::MergedShards;
use rowproof_model::audit::Part;
use rowproof_model::{Audit, DateTime, Error, Reporter, Result, RunResult, RunStart, Verdict, counted};
use rowproof_store::{RunHeader, ShardFile, State};

use super::Label;
use super::gather::{Shard, gather};
use crate::dispatcher::{Dispatcher, USUAL_MOST_STORED};
use crate::job::check_only;
use crate::options::Spec;
use crate::suggestion::Suggestions;
use crate::{Attempt, Listener, Options, Outcome, report_file, stored, tee};

/// Whether `merge` takes this option.
pub fn is_for_merge(spec: &Spec) -> bool {
    stored::is_for_show(spec) || ["no_progress", "no_store", "max_stored", "temp_dir"].contains(&spec.key())
}

/// A folder among `files` stands for its `*.shard`. `options` say how the run is reported and stored.
pub fn merge(
    files: &[PathBuf],
    wait: Duration,
    options: &Options,
    listener: &mut dyn Listener,
) -> Attempt<Outcome> {
    check_only(options, "a merge", is_for_merge)?;
    make_way(options)?;
    Outcome::of_comparison(report(gather(files, wait)?, options, listener)?)
}

fn make_way(options: &Options) -> Result<()> {
    let Some((path, _)) = options.report_file()? else { return Ok(()) };
    if ShardFile::is_one(path) {
        let message = format!("--output would overwrite {}, which is a shard's result", path.display());
        return Err(Error::new(message).with_help("name another file"));
    }
    report_file::make_way(path, Default::default())
}

fn report(shards: Vec<Shard>, options: &Options, listener: &mut dyn Listener) -> Result<RunResult> {
    let (parts, accounts): (Vec<_>, Vec<_>) =
        shards.into_iter().map(|Shard { file, label, account }| ((file, label), account)).unzip();
    let labels = || parts.iter().map(|(_, label)| label);
    let first = labels().min_by_key(|label| label.start.started).ok_or_else(Error::interrupted)?;
    let (request, ended) = (&first.request, labels().map(|label| label.ended).max().unwrap_or(first.ended));
    // The shards' own folder may be on another machine.
    let temp_dir = options.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
    let mut sum = MergedShards::of(&accounts, &Strategy { temp_dir, ..request.strategy.clone() })?;
    let start = RunStart { id: id(first, labels()), ..first.start.clone() };
    let report = Suggestions::stored(&first.header, request).in_report(options);
    let out = Box::new(tee::reporters(options, report, listener)?);
    // A second copy would pass for a second look, and make rows in flight read as lost.
    let stored = (!options.no_store).then(|| stored::store().ok()?.find(Some(&start.id)).ok()).flatten();
    let is_stored =
        stored.as_ref().is_some_and(|run| run.state != State::Interrupted && run.verdict != Verdict::Failed);
    if is_stored {
        tracing::info!("these results were merged before, and are stored as run {}", start.id);
    }
    let most = (!options.no_store && !is_stored).then_some(options.max_stored.unwrap_or(USUAL_MOST_STORED));
    let audit = Audit { options: first.audit.options.clone(), parts: labels().map(part).collect() };
    let mut dispatcher = Dispatcher::of_merge(first.header.clone(), request, audit, most, out)?;
    match &stored {
        Some(run) => dispatcher.enter_again(run, || Ok(()))?,
        None => dispatcher.enter(&start)?,
    }
    dispatcher.start(&start)?;
    accounts.first().into_iter().for_each(|account| dispatcher.planned(&account.choices));
    for (shard, (file, _)) in parts.iter().enumerate() {
        file.differences(|table, mut difference| {
            sum.adopt(shard, table, &mut difference)?;
            dispatcher.difference(&difference)
        })?;
    }
    sum.tables().iter().try_for_each(|table| dispatcher.table(table))?;
    let [from, to] = [start.started, ended].map(DateTime::cut_to_second);
    let note =
        format!("merged from {}, read between {from}Z and {to}Z", counted(parts.len() as u64, "shard"));
    let mut run = sum.into_result(start.id, ended.since(start.started), note);
    dispatcher.complete(&mut run);
    dispatcher.finish(&run).map(|()| run)
}

fn part(label: &Label) -> Part {
    let known = || Part { ended: Some(label.ended), ..Part::new(&label.rowproof, label.start.started) };
    Part { shard: Some(label.shard), ..label.audit.parts.first().cloned().unwrap_or_else(known) }
}

/// The same results always make the same run.
fn id<'a>(first: &Label, all: impl Iterator<Item = &'a Label>) -> String {
    let hash = RunHeader::series_of(&all.map(|label| &label.start.id).collect::<Vec<_>>());
    let time = first.start.id.rsplit_once('-').map_or("", |(time, _)| time);
    let time = time.chars().filter(|c| c.is_ascii_digit() || *c == '-');
    time.chain(['-']).chain(hash.chars().take(6)).collect()
}
