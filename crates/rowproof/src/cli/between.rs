//! The commands that take two addresses: `compare`, `structure`, `repair`, `refresh` and `plan`. Each builds a `Job`.

use std::io::IsTerminal;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgGroup, Args, value_parser};
use rowproof_app::options::{Group, Spec};
use rowproof_app::shard::{Cluster, Sharding};
use rowproof_app::{Action, Control, Endpoint, Format, Job, Options, Shard};
use rowproof_model::{Error, Mode, Result};

use super::flags::{Flags, Offered};
use super::screen::{print, tell};
use super::terminal::Terminal;
use super::{Outcome, Status, signals};

const WRITING: &str = "Writing";
const JOBS: &str = "Jobs and self-tests";
const SHARDS: &str = "Shards";

/// The options of one of `Action::ALL`.
struct Of<const ACTION: usize>;

impl<const ACTION: usize> Offered for Of<ACTION> {
    fn includes(spec: &Spec) -> bool {
        spec.actions.contains(&Action::ALL[ACTION])
    }
}

#[derive(Args)]
pub struct Addresses {
    /// The truth: postgres://…, mysql://…, odbc:…, adbc:…, jdbc:…, s3://…, a file or a folder, or - for a pipe
    #[arg(index = 1)]
    source: Option<String>,
    /// The copy, in any of the same forms
    #[arg(index = 2)]
    pub target: Option<String>,
    /// name, schema.name, a glob, source_name=target_name, or @FILE [default: every table]
    #[arg(index = 3, value_name = "TABLE")]
    tables: Vec<String>,
    /// Open SOURCE on the host where this starts an agent, as in 'ssh db1 rowproof agent'
    #[arg(long, value_name = "COMMAND", help_heading = "Agents")]
    source_via: Option<String>,
    /// The same for TARGET
    #[arg(long, value_name = "COMMAND", help_heading = "Agents")]
    target_via: Option<String>,
}

impl Addresses {
    pub fn job(self, action: Action, options: Options) -> Job {
        let endpoint =
            |address: Option<String>, via| Endpoint { via, ..Endpoint::new(address.unwrap_or_default()) };
        let (source, target) =
            (endpoint(self.source, self.source_via), endpoint(self.target, self.target_via));
        Job { action, source, target, tables: self.tables, options, ..Job::default() }
    }
}

pub fn run(job: &Job) -> Outcome {
    Ok(rowproof_app::run(job, &mut Terminal::new(&job.options))?.verdict.into())
}

#[derive(Args)]
#[command(
    mut_arg("source", |source| source.required_unless_present_any(["from", "resume", "plan"])),
    mut_arg("target", |target| target.required_unless_present_any(["from", "resume", "plan"]))
)]
pub struct CompareArguments {
    #[command(flatten)]
    addresses: Addresses,
    #[command(flatten)]
    flags: Flags<Of<{ Action::Compare as usize }>>,
    /// Run one shard of this frozen plan, and write its result to --output. Give SOURCE and TARGET only to supply
    /// passwords
    #[arg(long, value_name = "PLAN", requires = "output", conflicts_with = "format", help_heading = SHARDS)]
    plan: Option<PathBuf>,
    /// Which shard, from 0 [default: JOB_COMPLETION_INDEX]
    #[arg(long, value_name = "I", requires = "plan", help_heading = SHARDS)]
    shard: Option<usize>,
    /// Exit 0 once the shard's result is written, whatever it found, and keep an earlier result until then
    #[arg(long, requires = "plan", help_heading = SHARDS)]
    exit_zero: bool,
}

pub fn compare(CompareArguments { addresses, flags, plan, shard, exit_zero }: CompareArguments) -> Outcome {
    let shard = plan.map(|plan| Shard { plan, index: shard, keep_old_result: exit_zero });
    let status = run(&Job { shard, ..addresses.job(Action::Compare, flags.0) })?;
    Ok(if exit_zero { Status::Identical } else { status })
}

#[derive(Args)]
#[command(mut_arg("source", |source| source.required(true)), mut_arg("target", |target| target.required(true)))]
pub struct StructureArguments {
    #[command(flatten)]
    addresses: Addresses,
    #[command(flatten)]
    flags: Flags<Self>,
}

/// Those of a comparison's options that are not about rows.
impl Offered for StructureArguments {
    fn includes(spec: &Spec) -> bool {
        let keys = "exclude_table columns exclude map ignore format output no_progress max_query_time \
                    no_store redact source_latest target_latest target_pipeline";
        keys.split(' ').any(|key| key == spec.key())
    }
}

pub fn structure(StructureArguments { addresses, flags }: StructureArguments) -> Outcome {
    run(&addresses.job(Action::Compare, Options { mode: Some(Mode::Structure), ..flags.0 }))
}

#[derive(Args)]
#[command(
    mut_arg("source", |source| source.required_unless_present_any(["undo", "from"])),
    mut_arg("target", |target| target.required_unless_present_any(["undo", "from"]))
)]
pub struct RepairArguments {
    /// Write to the target. Without this, the changes are only shown
    #[arg(long, help_heading = WRITING)]
    apply: bool,
    /// Put back what an earlier run overwrote. This writes. Give addresses only to supply their passwords
    #[arg(long, value_name = "RUN", help_heading = WRITING)]
    undo: Option<String>,
    #[command(flatten)]
    addresses: Addresses,
    #[command(flatten)]
    flags: Flags<Of<{ Action::Repair as usize }>>,
}

pub fn repair(RepairArguments { apply, undo, addresses, flags }: RepairArguments) -> Outcome {
    run(&Job { apply, undo, ..addresses.job(Action::Repair, flags.0) })
}

#[derive(Args)]
#[command(mut_arg("source", |source| source.required(true)), mut_arg("target", |target| target.required(true)))]
pub struct RefreshArguments {
    /// Write to the target. Without this, the changes are only shown
    #[arg(long, help_heading = WRITING)]
    apply: bool,
    #[command(flatten)]
    addresses: Addresses,
    #[command(flatten)]
    flags: Flags<Of<{ Action::Refresh as usize }>>,
}

pub fn refresh(RefreshArguments { apply, addresses, flags }: RefreshArguments) -> Outcome {
    run(&Job { apply, ..addresses.job(Action::Refresh, flags.0) })
}

#[derive(Args)]
#[command(
    mut_arg("source", |source| source.required_unless_present("self_test")),
    mut_arg("target", |target| target.required_unless_present("self_test"))
)]
pub struct PlanArguments {
    /// Prove rowproof on this database: send edge values through a scratch table, and drop it
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["source", "write_job", "from", "resume"], help_heading = JOBS)]
    self_test: Option<String>,
    /// Let the self-test create its table without asking
    #[arg(long, requires = "self_test", conflicts_with_all = ["source", "from", "resume"], help_heading = JOBS)]
    apply: bool,
    /// Draft a job file for `rowproof run`, without passwords. It must not exist yet
    #[arg(long, value_name = "FILE", help_heading = JOBS)]
    write_job: Option<PathBuf>,
    /// Also check what a watch needs, and say how to mend each lack
    #[arg(long, conflicts_with_all = ["self_test", "write_job", "shards"], help_heading = Group::Watching.word())]
    watch: bool,
    #[command(flatten)]
    addresses: Addresses,
    #[command(flatten)]
    flags: Flags<Self>,
    #[command(flatten)]
    shards: ShardArguments,
}

impl Offered for PlanArguments {
    fn includes(spec: &Spec) -> bool {
        spec.actions.contains(&Action::Compare) || spec.actions.contains(&Action::Watch)
    }
}

#[derive(Args)]
#[command(next_help_heading = SHARDS, group = ArgGroup::new("frozen").args(["save", "kubernetes"]).multiple(true))]
struct ShardArguments {
    /// Divide the work among this many processes, each a `rowproof compare --plan`
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=10_000), requires = "frozen",
          conflicts_with_all = ["self_test", "write_job"])]
    shards: Option<u16>,
    /// Write the frozen plan to this file, without passwords
    #[arg(long, value_name = "PLAN", requires = "shards")]
    save: Option<PathBuf>,
    /// Print the Kubernetes objects that run the shards and merge them
    #[arg(long, requires = "shards")]
    kubernetes: bool,
    /// The container image, built from the Containerfile
    #[arg(long, value_name = "IMAGE", default_value = concat!("rowproof:", env!("CARGO_PKG_VERSION")),
          value_parser = image, requires = "kubernetes")]
    image: String,
    /// The Secret that holds source-password and target-password
    #[arg(long, value_name = "NAME", default_value = "rowproof", value_parser = name, requires = "kubernetes")]
    secret: String,
    /// The class of the results' volume. It must offer ReadWriteMany [default: the cluster's]
    #[arg(long, value_name = "NAME", value_parser = name, requires = "kubernetes")]
    storage_class: Option<String>,
    /// How many shards run at once. Each opens --threads connections to each side, by default 2
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..), requires = "kubernetes")]
    parallelism: u16,
}

pub fn plan(arguments: PlanArguments) -> Outcome {
    let action = if arguments.watch { Action::Watch } else { Action::Compare };
    let job = Job { plan: true, ..arguments.addresses.job(action, arguments.flags.0) };
    let ShardArguments { shards, save, kubernetes, image, secret, storage_class, parallelism } =
        arguments.shards;
    if let Some(address) = arguments.self_test {
        let endpoint = Endpoint { via: job.target.via.or(job.source.via), ..Endpoint::new(address) };
        return self_test(&endpoint, arguments.apply);
    }
    if let Some(count) = shards.and_then(NonZeroU16::new) {
        let kubernetes = kubernetes.then_some(Cluster { image, secret, storage_class, parallelism });
        return freeze(&job, &Sharding { count, save, kubernetes });
    }
    match arguments.write_job {
        Some(path) => {
            Ok(rowproof_app::job_file::draft(&job, &path, &mut Terminal::new(&job.options))?.verdict.into())
        }
        None => run(&job),
    }
}

fn freeze(job: &Job, sharding: &Sharding) -> Outcome {
    let frozen = rowproof_app::shard::freeze(job, sharding, &mut Terminal::new(&job.options))?;
    match frozen.objects {
        None if job.options.printed_format() == Format::Text => print(&frozen.description)?,
        objects => {
            print(&objects.unwrap_or_default())?;
            frozen.description.lines().for_each(|line| tracing::info!("{line}"));
        }
    }
    if frozen.problems.is_empty() { Ok(Status::Identical) } else { Err(frozen.problems) }
}

fn self_test(endpoint: &Endpoint, has_consent: bool) -> Outcome {
    let (verdict, report) = rowproof_app::self_test::run(endpoint, |table| {
        tell(&format!("The self-test creates the table {table}, writes to it, and drops it.\n"));
        if !has_consent {
            ask()?;
        }
        let control = Control::default();
        signals::stop_on_signal(Arc::clone(&control.stop)).map(|()| control)
    })?;
    print(&report)?;
    Ok(verdict.into())
}

fn ask() -> Result<()> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        tell("Go ahead? [y/N] ");
        std::io::stdin()
            .read_line(&mut answer)
            .map_err(|error| Error::new(format!("cannot read the answer: {error}")))?;
    }
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => {
            Err(Error::new("the self-test needs your consent, and nothing was written")
                .with_help("add --apply"))
        }
    }
}

fn image(text: &str) -> Result<String, &'static str> {
    let is_fit = !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic());
    is_fit.then(|| text.to_owned()).ok_or("give an image's name, in ASCII and without spaces")
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    };
    let is_fit = text.len() <= 253 && text.split('.').all(is_label);
    is_fit
        .then(|| text.to_owned())
        .ok_or("Kubernetes takes lower-case letters and digits, with - or . between")
}
