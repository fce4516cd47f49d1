//! Dividing a comparison among processes, in a plan that each of them reads.

use std::io::Write;
use std::path::{Path, PathBuf};

use rowproof_engine::plan::Plan;
use rowproof_engine::shard::{ShardLoad, divide};
use rowproof_formats::text::visible;
use rowproof_model::{Error, Result, counted};

use super::compare::check_options;
use super::kubernetes::{self, Cluster};
use super::plan_file::PlanFile;
use crate::shell::quote;
use crate::{Attempt, Job, Listener, Resolved, dispatcher, plan, report_file};

const MOST_LISTED_SHARDS: usize = 20;
const MOST_LISTED_TABLES: usize = 4;

/// How a comparison is to be divided.
#[derive(Clone, Debug)]
pub struct Sharding {
    pub count: std::num::NonZeroU16,
    /// Where to write the plan, which holds no password.
    pub save: Option<PathBuf>,
    /// Present if Kubernetes objects are wanted.
    pub kubernetes: Option<Cluster>,
}

pub struct Frozen {
    /// Each shard's work, and the commands that run them, for people.
    pub description: String,
    /// The Kubernetes objects, as YAML.
    pub objects: Option<String>,
    /// Those that `keep_going` went past.
    pub problems: Vec<Error>,
}

/// The listener is shown the plan, unless Kubernetes objects take its place.
pub fn freeze(job: &Job, sharding: &Sharding, listener: &mut dyn Listener) -> Attempt<Frozen> {
    let resolved = Resolved::new(&Job { plan: true, ..job.clone() })?;
    check(job, sharding)?;
    resolved.refuse_pipes(crate::pipes::FOR_SHARDS)?;
    resolved.check_no_login("a frozen plan")?;
    let (request, context) = (&resolved.request, resolved.open(listener)?);
    let plan = Plan::make(&context, request)?;
    let mut summary = plan.summary(&context, &request.strategy)?;
    let problems = std::mem::take(&mut summary.problems);
    if !problems.is_empty() && !request.strategy.keep_going {
        return Err(problems);
    }
    let (division, loads) = divide(&context, request, &plan, sharding.count.get().into())?;
    let (id, header) = (rowproof_engine::start(&context, request).id, dispatcher::header(&resolved, None)?);
    let (file, text) = PlanFile::new(id, header, request.clone(), division)?;
    let objects = |cluster| kubernetes::objects(&file, &text, &resolved, cluster);
    let objects = sharding.kubernetes.as_ref().map(objects).transpose()?;
    sharding.save.as_deref().map_or(Ok(()), |path| save(path, &text))?;
    if objects.is_none() {
        plan::show(job, summary, None, listener)?;
    }
    let description = describe(&loads, sharding.save.as_deref().filter(|_| objects.is_none()));
    Ok(Frozen { description, objects, problems })
}

fn check(job: &Job, sharding: &Sharding) -> Result<()> {
    check_options(job)?;
    let Some(path) = &sharding.save else { return Ok(()) };
    if path.exists() && PlanFile::read(path).is_err() && path.metadata().is_ok_and(|file| file.len() > 0) {
        let message = format!("--save would overwrite {}, which is not a plan", path.display());
        return Err(Error::new(message).with_help("name another file"));
    }
    Ok(())
}

fn save(path: &Path, text: &str) -> Result<()> {
    report_file::write_whole(path, |file| {
        file.write_all(text.as_bytes()).map_err(|error| report_file::unwritable(path, &error))
    })
}

fn describe(loads: &[ShardLoad], saved: Option<&Path>) -> String {
    let line = |(shard, load): (usize, &ShardLoad)| {
        let name =
            |(name, how): &(String, Option<&str>)| how.map_or(name.clone(), |how| format!("{name} ({how})"));
        let mut names: Vec<_> = load.tables.iter().take(MOST_LISTED_TABLES).map(name).collect();
        names.extend(
            (load.tables.len() > names.len()).then(|| format!("{} more", load.tables.len() - names.len())),
        );
        let work = if names.is_empty() { "nothing to read".to_owned() } else { names.join(", ") };
        format!("shard {shard:<3} {:>20}   {}\n", counted(load.rows, "row"), visible(&work))
    };
    let mut words: String =
        "\n".to_owned() + &loads.iter().enumerate().take(MOST_LISTED_SHARDS).map(line).collect::<String>();
    if loads.len() > MOST_LISTED_SHARDS {
        words += &format!("and {} more\n", loads.len() - MOST_LISTED_SHARDS);
    }
    if let Some(path) = saved {
        let (file, last) = (quote(&path.to_string_lossy()), loads.len() - 1);
        words += &format!(
            "\nFor each I from 0 to {last}: rowproof compare --plan {file} --shard I --output I.shard\n\
             Then: rowproof merge *.shard\n"
        );
    }
    words
}
