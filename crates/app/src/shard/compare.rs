//! Comparing one shard of a frozen plan.

use std::fs::File;
use std::path::Path;

use rowproof_engine::Context;
use rowproof_model::{Difference, Error, Mode, Reporter, Result, Side, TableResult, Verdict, counted};
use rowproof_store::{ShardFile, ShardWriter};

use super::Label;
use super::plan_file::PlanFile;
use crate::audit::Auditor;
use crate::{
    Action, Attempt, Job, Listener, Outcome, Resolved, Shard, deadline, report_file, resume, stored,
};

pub const INDEX: &str = "JOB_COMPLETION_INDEX";

/// The options that need a whole run in one process.
const WHOLE_RUN: [&str; 7] =
    ["max_differences", "from", "passes", "resume", "redact", "diff_dir", "diff_table"];

pub fn password_variable(side: Side) -> String {
    format!("ROWPROOF_{}_PASSWORD", side.to_string().to_uppercase())
}

pub fn compare(job: &Job, shard: &Shard, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let no_file = || Error::new("a shard needs a file for its result").with_help("name one with --output");
    let output = job.options.output.as_deref().ok_or_else(no_file)?;
    job.check()?;
    if !shard.keep_old_result {
        withdraw(output)?;
    }
    let plan = PlanFile::read(&shard.plan)?;
    let index = index(shard.index, plan.division.count())?;
    let mut resolved = Resolved::new(job)?;
    take_up(&mut resolved, &plan)?;
    check_output(output, &resolved)?;
    resolved.allow_reconnecting();
    let context = resolved.open(listener)?;
    let work = || write(&plan, index, (&resolved, &context), output);
    let (tables, was_late) = deadline::watch(resolved.job.options.deadline, &context.stop, work);
    let tables = tables.map_err(|errors| if was_late { vec![deadline::passed()] } else { errors })?;
    let verdict = tables.iter().map(|table| table.verdict).max().unwrap_or(Verdict::Identical);
    let rows = tables.iter().filter_map(|table| table.rows.source).sum();
    tracing::info!(
        "shard {index} is {verdict}, in {}. Wrote {}; `rowproof merge` gives the result of all {}",
        counted(rows, "source row"),
        output.display(),
        counted(plan.division.count() as u64, "shard"),
    );
    Ok(Outcome { compared: tables, ..Outcome::new(verdict) })
}

/// If this run failed or were killed, a merge would take the earlier result for its own.
fn withdraw(path: &Path) -> Result<()> {
    if ShardFile::is_one(path) { report_file::make_way(path, Default::default()) } else { Ok(()) }
}

fn index(given: Option<usize>, count: usize) -> Result<usize> {
    let index = given.or_else(|| std::env::var(INDEX).ok()?.trim().parse().ok());
    index.filter(|&index| index < count).ok_or_else(|| {
        let message =
            index.map_or("no shard is named".to_owned(), |index| format!("the plan has no shard {index}"));
        Error::new(message)
            .with_help(format!("give --shard, or {INDEX}, a number from 0 to {}", count.saturating_sub(1)))
    })
}

pub fn check_options(job: &Job) -> Result<()> {
    if job.action != Action::Compare {
        return Err(
            Error::new("only a comparison has shards").with_help("repair with --from RUN after the merge")
        );
    }
    if !job.sources.is_empty() {
        return Err(Error::new("shards take one source, and the job has several")
            .with_help("divide its tables among several jobs"));
    }
    if job.options.structure || job.options.mode == Some(Mode::Structure) {
        return Err(Error::new("shards compare only rows, and take no --structure")
            .with_help("leave it out, and run `rowproof structure` once beside them"));
    }
    job.options.given().find(|(spec, _)| WHOLE_RUN.contains(&spec.key())).map_or(Ok(()), |(spec, _)| {
        Err(Error::new(format!("shards take no {}", spec.flag())).with_help(
            "leave it out; after `rowproof merge`, `rowproof compare --from RUN` takes the output options",
        ))
    })
}

fn take_up(resolved: &mut Resolved, plan: &PlanFile) -> Result<()> {
    check_options(&resolved.job)?;
    resolved.request = resolved.laid_over(&plan.request);
    if resume::question(&resolved.request) != resume::question(&plan.request) {
        return Err(Error::new(
            "a shard compares as its plan says, and these options differ from the plan's",
        )
        .with_help(
            "leave out the tables, and the options that say what is compared and what counts as equal",
        ));
    }
    for side in Side::BOTH {
        let variable = password_variable(side);
        if std::env::var_os(&variable).is_some_and(|password| !password.is_empty()) {
            resolved.password_commands[side] = Some(format!("printf '%s\\n' \"${variable}\""));
        }
    }
    stored::take_addresses(resolved, &plan.header, "the plan")
}

fn check_output(path: &Path, resolved: &Resolved) -> Result<()> {
    report_file::check_writable(path, resolved.addresses())?;
    if path.metadata().is_ok_and(|file| file.len() > 0) && !ShardFile::is_one(path) {
        let message = format!("--output would overwrite {}, which is not a shard's result", path.display());
        return Err(Error::new(message).with_help("name another file"));
    }
    Ok(())
}

/// Only a whole result takes the name, so that two runs of the shard at once can do no harm.
fn write(
    plan: &PlanFile,
    shard: usize,
    (resolved, context): (&Resolved, &Context),
    path: &Path,
) -> Result<Vec<TableResult>, Vec<Error>> {
    let (mut errors, failed) = (Vec::new(), |error| report_file::unwritable(path, &error));
    let written = report_file::write_whole(path, |file| {
        let start = rowproof_engine::start(context, &resolved.request);
        let mut auditor = Auditor::new(resolved, context)?;
        auditor.run_started(start.started);
        let mut out = Out { writer: ShardWriter::new(file).map_err(failed)?, path };
        let compared = plan.division.compare(shard, context, &resolved.request, &mut out);
        let (account, tables) = compared.map_err(|all| errors = all).map_err(|()| Error::interrupted())?;
        let label = Label {
            plan: plan.id.clone(),
            shard,
            shards: plan.division.count(),
            rowproof: env!("CARGO_PKG_VERSION").to_owned(),
            header: plan.header.clone(),
            request: plan.request.clone(),
            start,
            audit: auditor.end(false),
            ended: context.clock.now(),
        };
        out.writer.finish(&label, &account).map(|()| tables).map_err(failed)
    });
    written.map_err(|error| if errors.is_empty() { vec![error] } else { errors })
}

struct Out<'a> {
    writer: ShardWriter<&'a mut File>,
    path: &'a Path,
}

impl Reporter for Out<'_> {
    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.writer.difference(difference).map_err(|error| report_file::unwritable(self.path, &error))
    }
}
