//! Commands to suggest, which can be pasted into a shell as they are.

use rowproof_engine::Request;
use rowproof_model::{Mode, RunResult, Side, Sides, TableResult, Verdict, Via};
use rowproof_store::RunHeader;

use crate::{Action, Options, Origin, ReportOptions, Resolved, address, shell};

/// Beyond this many tables, a suggestion repeats the user's own selection instead of naming them.
const MOST_NAMED_TABLES: usize = 5;

/// A run's addresses without their passwords, and what it compared.
pub struct Suggestions {
    addresses: Sides<String>,
    vias: Sides<Option<Via>>,
    request: Request,
    /// Flags cannot say all that a job file does, and a repair that lacked one table's filter would do harm.
    origin: Option<Origin>,
    /// The run whose keys alone were read.
    from: Option<String>,
    /// No command line can name several sources.
    has_several_sources: bool,
}

impl Suggestions {
    fn new(addresses: &Sides<String>, vias: &Sides<Option<Via>>, request: &Request) -> Self {
        let has_several_sources = crate::sources::is_several(&addresses.source);
        let addresses = addresses.as_ref().map(|address| rowproof_connectors::without_password(address));
        let (vias, request) = (vias.clone(), request.clone());
        Suggestions { addresses, vias, request, origin: None, from: None, has_several_sources }
    }

    pub fn stored(header: &RunHeader, request: &Request) -> Self {
        Suggestions::new(&header.addresses, &header.vias, request)
    }

    pub fn of(resolved: &Resolved) -> Self {
        let (origin, from) = (resolved.job.origin.clone(), resolved.id_of_keys());
        Suggestions {
            origin,
            from,
            ..Suggestions::new(&resolved.addresses, &resolved.vias, &resolved.request)
        }
    }

    /// Whether a repair or a refresh could write to the target.
    pub fn can_fix(&self) -> bool {
        let scope = &self.request.scope;
        if scope.pipeline.is_some() || !scope.latest.target.is_empty() {
            return false;
        }
        match self.vias.target {
            _ if rowproof_connectors::is_adbc(&self.addresses.target) => false,
            Some(_) => !rowproof_connectors::agent::is_files(&self.addresses.target),
            None => !rowproof_connectors::is_files(&self.addresses.target),
        }
    }

    /// Whether a command would lack a password, or what feeds a pipe.
    fn is_unrepeatable(&self) -> bool {
        self.request.has_secrets() || self.addresses.any(|address| rowproof_connectors::is_pipe(address))
    }

    /// A comparison's report, which ends with one of these.
    pub fn in_report(self, options: &Options) -> ReportOptions {
        let after_comparison = Box::new(move |run: &RunResult| self.after_comparison(run));
        ReportOptions { after_comparison, ..options.report(rowproof_model::Command::Compare) }
    }

    pub fn after_comparison(&self, run: &RunResult) -> Option<String> {
        let differs = |table: &&TableResult| {
            table.rows_verdict() == Verdict::Different && table.subject.names.all(Option::is_some)
        };
        let tables: Vec<_> = run.tables.iter().filter(differs).collect();
        let (purpose, action) = match self.request.strategy.mode {
            _ if tables.is_empty() => return None,
            _ if run.may_be_in_flight => ("To tell lag from loss", Action::Compare),
            Mode::Rows if self.can_fix() => ("To see the fix", Action::Repair),
            Mode::Rows => return None,
            _ => ("To see the rows", Action::Compare),
        };
        let extra = Options { live: run.may_be_in_flight, ..Options::default() };
        Some(format!("{purpose}: {}", self.command(action, &tables, &extra)))
    }

    /// What writes the changes that `action` has shown with the `extra` options.
    pub fn to_apply(&self, action: Action, extra: &Options) -> String {
        match &self.origin {
            Some(Origin { file, command, to_apply }) => {
                let usual = format!("action = \"{action}\" and apply = true");
                format!("set {} in {file}, then {command}", to_apply.unwrap_or(&usual))
            }
            None if self.is_unrepeatable() || self.has_several_sources => {
                "give the same command with --apply".to_owned()
            }
            None => self.flags(action, &[], extra).map_or_else(|advice| advice, |line| line + " --apply"),
        }
    }

    /// `action` for the same rows, columns and rules, on `tables`, with `extra` options.
    pub fn command(&self, action: Action, tables: &[&TableResult], extra: &Options) -> String {
        let Some(Origin { command, .. }) = &self.origin else {
            return self.flags(action, tables, extra).unwrap_or_else(|advice| advice);
        };
        match shell::line(&extra.flags()).as_str() {
            "" if action == Action::Compare => format!("{command} --action compare --mode rows"),
            flags => format!("{command} --action {action} {flags}").trim_end().to_owned(),
        }
    }

    /// The whole command, or else advice if flags cannot say it.
    fn flags(&self, action: Action, tables: &[&TableResult], extra: &Options) -> Result<String, String> {
        let Request { scope, strategy, per_table, only_tables, .. } = &self.request;
        let has_settings = !per_table.is_empty() || !only_tables.is_empty();
        if self.has_several_sources {
            return Err(format!("run this run's job with --action {action}, since it has several sources"));
        }
        if self.is_unrepeatable() {
            let flags = extra.flags();
            let words = Vec::from_iter(["rowproof".to_owned(), action.to_string()].into_iter().chain(flags));
            let mode = if strategy.mode == Mode::Rows { "" } else { ", but without --mode" };
            return Err(format!("run `{}` with this run's addresses and options{mode}", shell::line(&words)));
        }
        let mut options = match &self.from {
            _ if !has_settings => Options::of_scope(scope),
            Some(run) if action != Action::Refresh => {
                Options { from: Some(run.clone()), ..Options::default() }
            }
            _ if !only_tables.is_empty() => {
                return Err(format!("run this run's job with --action {action} and the same --table"));
            }
            _ => {
                return Err(format!(
                    "run this run's job with --action {action}, since its tables have their own settings"
                ));
            }
        };
        options.redact = strategy.redact;
        strategy.live.iter().for_each(|live| options.replace(&Options::of_live(live)));
        let Sides { source, target } = self.addresses.clone();
        let mut words = vec!["rowproof".to_owned(), action.to_string(), source, target];
        if tables.is_empty()
            || tables.len() > MOST_NAMED_TABLES
            || has_settings
            || names_columns(&self.request)
        {
            words.extend(self.request.tables.iter().cloned());
            options.exclude_table.clone_from(&self.request.excluded_tables);
        } else {
            let mut seen = std::collections::HashSet::new();
            words.extend(
                tables.iter().flat_map(|it| it.subject.selectors()).filter(|it| seen.insert(it.clone())),
            );
        }
        words.extend(self.agents(options.from.is_some() || extra.from.is_some()));
        words.extend(options.keeping(|spec| !extra.has(spec.key())).flags());
        words.extend(extra.flags());
        Ok(shell::line(&words))
    }

    /// A stored run knows its agents' folders, and takes only the same commands.
    fn agents(&self, names_run: bool) -> Vec<String> {
        let via = |side: Side| {
            let via = self.vias[side].as_ref()?;
            Some(if names_run { via.clone() } else { address::from_here(via, &self.addresses[side]) })
        };
        address::agent_flags(&Sides::from_fn(via))
    }
}

/// An option may name a column that only one of the tables has, and would be refused without that table.
pub fn names_columns(Request { scope, .. }: &Request) -> bool {
    !(scope.exclude.is_empty()
        && scope.trim.is_empty()
        && scope.allow_rounding.iter().all(|name| name == "*")
        && scope.epochs.is_empty()
        && scope.renamed.is_empty()
        && scope.tolerances.is_empty())
}
