//! The commands.

use clap::{Parser, Subcommand};

use super::between::{
    CompareArguments, PlanArguments, RefreshArguments, RepairArguments, StructureArguments,
};
use super::demo::DemoArguments;
use super::run::RunArguments;

const EXIT_STATUS: &str =
    "Exit status: 0 identical, 1 differences, 2 an error or an unfinished run, 3 only unsettled rows.";

/// Proves that two copies of a table hold the same rows, and shows exactly where they don't.
#[derive(Parser)]
#[command(name = "rowproof", version, after_help = EXIT_STATUS, max_term_width = 110)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub verbosity: super::log::Verbosity,
}

#[derive(Subcommand)]
pub enum Command {
    /// Find the rows that are missing, extra or changed
    #[command(after_help = EXIT_STATUS)]
    Compare(CompareArguments),
    /// Find what the target lost besides rows: keys, defaults, indexes, views, sequences and more
    #[command(after_help = EXIT_STATUS)]
    Structure(StructureArguments),
    /// Compare once, and then keep the proof current from both sides' change logs, until stopped
    Watch(super::watch::WatchArguments),
    /// Ask a running watch whether the copy is identical, as of now
    #[command(after_help = EXIT_STATUS)]
    Prove(super::watch::ProveArguments),
    /// Show the fix; --script FILE writes it as SQL, and --apply runs it
    Repair(RepairArguments),
    /// Make whole tables equal, all or nothing; writes only with --apply
    Refresh(RefreshArguments),
    /// Make the checks and show the choices, without comparing
    Plan(PlanArguments),
    /// Run a job file, or a dataCompJ.xml: a source, its targets, and settings for each table
    Run(RunArguments),
    /// Print a stored run again, or a diff file
    Show(super::stored::ShowArguments),
    /// List the stored runs, and tell lag from loss in each table
    History(super::stored::HistoryArguments),
    /// Prove that shards' results cover their plan, and make one run of them
    Merge(super::stored::MergeArguments),
    /// Run a folder of jobs on their schedules, with web pages, an API, metrics and alerts
    Serve(super::serve::ServeArguments),
    /// Read and hash rows beside the data, for a rowproof that names this in --source-via or --target-via
    Agent(super::agent::AgentArguments),
    #[command(subcommand, hide = true)]
    Worker(super::serve::Work),
    #[command(hide = true)]
    Python(super::python::PythonArguments),
    /// Create two small SQLite databases that have drifted apart, and compare them
    Demo(DemoArguments),
    /// Print the JSON Schema of a job file, for an editor
    Schema,
    /// Print the script with which a shell completes rowproof's commands and options
    Completions(super::completions::CompletionsArguments),
    /// Write a man page for each command
    Manpages(super::manpages::ManpagesArguments),
}
