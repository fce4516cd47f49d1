//! What the user asks for, as one value, and the rules that hold between its parts.

use std::path::{Path, PathBuf};

use rowproof_model::{Error, Mode, Result, Sides, Via};
use serde::{Deserialize, Serialize};

use crate::options::{Group, Spec};
use crate::{Action, Options, Source};

/// Each option, and those that cannot be given with it.
const CONFLICTS: [(&str, &[&str]); 4] = [
    ("resume", &["no_store", "redact", "from", "passes"]),
    ("from", &["mode", "structure"]),
    ("passes", &["mode", "max_differences", "from", "no_store", "structure"]),
    ("diff_table", &["redact", "passes"]),
];

/// Each option, and one that it needs.
const NEEDS: [(&str, &str); 3] =
    [("pass_delay", "passes"), ("diff_table", "diff_db"), ("diff_db", "diff_table")];

/// One action, between one target and its source or sources.
///
/// Through serde it has a job file's keys. Its addresses are serialized as they are, passwords included.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Job {
    /// The name under which its runs are stored.
    pub name: Option<String>,
    pub action: Action,
    /// A repair or a refresh writes to the target only with this.
    pub apply: bool,
    /// Make the checks and the choices, and neither compare nor write.
    pub plan: bool,
    /// For a repair: put back what this run overwrote. This writes, without `apply`.
    pub undo: Option<String>,
    /// For a comparison: compare one shard of a frozen plan, and write its result to `options.output`.
    pub shard: Option<Shard>,
    /// The truth. Where a stored run or a plan has the addresses, they are needed only for their passwords.
    pub source: Endpoint,
    /// In place of `source`: two or more, whose rows the target holds together. In a job file they are `[[source]]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    /// The copy.
    pub target: Endpoint,
    /// Names, globs, `source=target` pairs and `@FILE`. With neither these nor `table_options`, every table.
    pub tables: Vec<String>,
    /// Run only these of the selected tables, each with its own settings. The run is stored as a partial one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only_tables: Vec<String>,
    #[serde(rename = "defaults")]
    pub options: Options,
    /// Each selects one more name, glob or pair, and holds its own options.
    #[serde(rename = "table")]
    pub table_options: Vec<TableOptions>,
    /// Where the commands of agents and passwords are run. By default, the current folder.
    pub folder: Option<PathBuf>,
    /// The most rows that are fetched at a time. A fetch is bounded in bytes in any case.
    pub fetch_rows: Option<std::num::NonZeroUsize>,
    #[serde(skip)]
    #[doc(hidden)]
    pub origin: Option<Origin>,
}

/// A source or a target.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    /// Tells a job's targets apart in the store.
    pub name: Option<String>,
    /// In any form that the command line takes.
    pub address: String,
    /// A shell command that starts `rowproof agent` on the host where the address is to be opened.
    pub via: Option<String>,
    /// A shell command that prints the password, for each new connection.
    pub password_command: Option<String>,
}

/// Options for the tables that `name` selects. They lie over the job's.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TableOptions {
    pub name: String,
    #[serde(flatten)]
    pub options: Options,
}

/// One shard of a frozen plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shard {
    /// The plan's file.
    pub plan: PathBuf,
    /// From 0. By default, what `JOB_COMPLETION_INDEX` says.
    pub index: Option<usize>,
    /// Keep an earlier result until the new one is whole. A scheduler may start a shard that has succeeded again.
    pub keep_old_result: bool,
}

/// The file that a job was read from, for the commands that a report suggests. All is quoted for a shell.
#[derive(Clone)]
pub struct Origin {
    pub file: String,
    /// What runs the same job again.
    pub command: String,
    /// What to set in the file so that it writes, unless it is a TOML job.
    pub to_apply: Option<&'static str>,
}

impl Endpoint {
    pub fn new(address: impl Into<String>) -> Endpoint {
        Endpoint { address: address.into(), ..Endpoint::default() }
    }

    pub(crate) fn agent(&self, folder: Option<&Path>) -> Result<Option<Via>> {
        let Some(command) = self.via.clone() else { return Ok(None) };
        // An unset variable must not turn an agent's address into one on this host.
        if command.trim().is_empty() {
            let error = Error::new("the agent's command is empty");
            return Err(error.with_help("give a command that starts `rowproof agent`"));
        }
        let folder = folder.map_or_else(|| std::env::current_dir().unwrap_or_default(), Path::to_owned);
        Ok(Some(Via { command, folder: folder.to_string_lossy().into_owned() }))
    }
}

impl Job {
    /// With every table, and every option at its default.
    pub fn new(action: Action, source: impl Into<String>, target: impl Into<String>) -> Job {
        Job { action, source: Endpoint::new(source), target: Endpoint::new(target), ..Job::default() }
    }

    pub(crate) fn endpoints(&self) -> Sides<&Endpoint> {
        Sides { source: &self.source, target: &self.target }
    }

    /// Whatever can be found wrong without reading a file or contacting a database.
    pub(crate) fn check(&self) -> Result<()> {
        let Job { options, action, .. } = self;
        let kind = format!("a {}", if *action == Action::Compare { "comparison" } else { action.word() });
        crate::sources::check(self)?;
        crate::watch::check(self)?;
        check_only(options, &kind, |spec| spec.actions.contains(action))?;
        for table in &self.table_options {
            check_only(&table.options, "one table", Spec::is_for_tables)?;
        }
        options.check_local_paths()?;
        self.check_combinations(&kind)?;
        if options.mode == Some(Mode::Count) && options.is_live() {
            return Err(Error::new("--live cannot recheck --mode count, which finds no rows")
                .with_help("use --mode keys, which reads little more"));
        }
        self.check_structure()?;
        match action {
            _ if self.plan => options.check_printed_lines("a plan"),
            Action::Compare if options.passes.is_some() => {
                options.check_printed_lines("a comparison with --passes")
            }
            Action::Compare if self.shard.is_some() => Ok(()),
            Action::Compare => options.report_file().map(drop),
            _ => options.check_printed_lines(&kind),
        }
    }

    fn check_structure(&self) -> Result<()> {
        let (options, is_alone) = (&self.options, self.options.mode == Some(Mode::Structure));
        if is_alone && self.plan {
            return Err(Error::new("a comparison of structure alone reads no rows, and so has no plan")
                .with_help("run it as it is: it only reads the catalogs"));
        }
        // A resumed run may have asked for the structure when it began, and a watch's proofs may ask for it.
        let may_ask = options.resume.is_some() || self.action == Action::Watch;
        if !(options.ignore.is_empty() || options.structure || is_alone || may_ask) {
            return Err(Error::new("--ignore is about structure, which this run does not compare")
                .with_help("add --structure; --exclude and --exclude-table leave out columns and tables"));
        }
        Ok(())
    }

    fn check_combinations(&self, kind: &str) -> Result<()> {
        let (options, is_undo) = (&self.options, self.undo.is_some());
        let flag = |key: &str| Spec::named(key).map(Spec::flag).unwrap_or_default();
        let conflict = |one: &str, other: &str| {
            Err(Error::new(format!("{one} cannot be used with {other}")).with_help("leave one of them out"))
        };
        for (key, others) in CONFLICTS.iter().filter(|(key, _)| options.has(key)) {
            if let Some(other) = others.iter().find(|other| options.has(other)) {
                return conflict(&flag(key), &flag(other));
            }
        }
        if let Some((key, other)) = NEEDS.iter().find(|(key, other)| options.has(key) && !options.has(other))
        {
            return Err(
                Error::new(format!("{} needs {}", flag(key), flag(other))).with_help("give both, or neither")
            );
        }
        // An undo takes back all that its run wrote, whatever these would select.
        let narrows = |spec: &&Spec| {
            (matches!(spec.group, Group::Selection | Group::Transformations)
                && spec.key() != "allow_row_security")
                || ["script", "only"].contains(&spec.key())
        };
        match options.given().map(|(spec, _)| spec).find(narrows) {
            Some(spec) if is_undo => conflict("--undo", &spec.flag()),
            _ if is_undo && !(self.tables.is_empty() && self.table_options.is_empty()) => {
                conflict("--undo", "tables")
            }
            _ if is_undo && !self.only_tables.is_empty() => conflict("--undo", "--table"),
            _ if is_undo && self.action != Action::Repair => conflict("--undo", kind),
            _ if self.shard.is_some() && self.action != Action::Compare => conflict("a shard", kind),
            _ if self.apply && !self.action.can_write() => conflict("--apply", kind),
            _ if self.apply && options.script.is_some() => conflict("--script", "--apply"),
            _ => Ok(()),
        }
    }
}

pub(crate) fn check_only(options: &Options, what: &str, is_allowed: impl Fn(&Spec) -> bool) -> Result<()> {
    match options.given().find(|(spec, _)| !is_allowed(spec)) {
        Some((spec, _)) => {
            Err(Error::new(format!("{what} takes no {}", spec.flag())).with_help("leave it out"))
        }
        None => options.check_values(),
    }
}
