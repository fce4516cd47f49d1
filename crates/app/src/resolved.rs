//! A job that has been checked, with its table lists read and its options turned into the engine's request.

use std::time::Duration;

use rowproof_engine::{Live, Request, Scope, TableScope};
use rowproof_model::{Result, Side, Sides, Via};
use rowproof_store::{Question, StoredRun};

use crate::shell::quote_for_sh;
use crate::sources::{self, Located};
use crate::stored_keys::StoredKeys;
use crate::{Action, Job, TableOptions, table_list};

/// A watch runs for months and may sort two tables at once, so by default its sorts spill early.
const WATCH_MEMORY: usize = 48_000_000;

const USUAL_RECONNECT_FOR: Duration = Duration::from_secs(120);

/// A stored run or a frozen plan may then supply the addresses and the request.
pub struct Resolved {
    pub job: Job,
    /// As given, so perhaps with passwords. Several sources have one that stands for them all.
    pub addresses: Sides<String>,
    /// The agents on whose hosts the addresses are opened.
    pub vias: Sides<Option<Via>>,
    pub request: Request,
    pub(crate) password_commands: Sides<Option<String>>,
    /// The job's several sources, with their passwords.
    pub(crate) sources: Vec<Located>,
    /// The run that `from` names, once it has been found.
    pub(crate) from: Option<StoredKeys>,
    /// The same for `resume`.
    pub(crate) resumed: Option<StoredRun>,
    /// The watch that proves this comparison.
    pub(crate) watch: Option<String>,
    /// What its runs are stored with. It is taken before any pass narrows the request.
    pub(crate) question: Option<Question>,
}

impl Resolved {
    pub fn new(job: &Job) -> Result<Resolved> {
        job.check()?;
        let mut job = job.clone();
        let now = jiff::ZonedDateTime::now();
        job.options.deadline = job.options.deadline.map(|deadline| deadline.fixed(&now, &now));
        let names = job.table_options.iter().map(|table| table.name.clone());
        let mut request = Request {
            tables: table_list::expand(&job.tables.iter().cloned().chain(names).collect::<Vec<_>>(), true)?,
            excluded_tables: table_list::expand(&job.options.exclude_table, false)?,
            only_tables: table_list::expand(&job.only_tables, true)?,
            per_table: job.table_options.iter().map(table_scope).collect(),
            ..Request::default()
        };
        if job.action == Action::Watch {
            (request.strategy.live, request.strategy.memory) = (Some(Live::for_watch()), WATCH_MEMORY);
        }
        job.options.apply_to(&mut request);
        if job.options.redact || request.has_login() {
            rowproof_connectors::redact_log();
        }
        request.strategy.batch_rows = job.fetch_rows.map_or(request.strategy.batch_rows, Into::into);
        let (endpoints, folder) = (job.endpoints(), job.folder.as_deref());
        let in_folder = |command: &String| match folder {
            Some(folder) => format!("cd {} || exit; {command}", quote_for_sh(&folder.to_string_lossy())),
            None => command.clone(),
        };
        let sources = job.sources.iter().map(|source| Located::new(source, folder, in_folder));
        let sources = sources.collect::<Result<Vec<_>>>().map_err(|error| error.on(Side::Source))?;
        let mut addresses = endpoints.map(|endpoint| endpoint.address.clone());
        if !sources.is_empty() {
            addresses.source = sources::as_address(&sources)?;
        }
        Ok(Resolved {
            addresses,
            sources,
            vias: Sides::try_from_fn(|side| endpoints[side].agent(folder))?,
            password_commands: endpoints.map(|endpoint| endpoint.password_command.as_ref().map(in_folder)),
            request,
            job,
            from: None,
            resumed: None,
            watch: None,
            question: None,
        })
    }

    /// For a `file` that must hold the job's SQL whole, and holds no password.
    pub(crate) fn check_no_login(&self, file: &str) -> Result<()> {
        if !self.request.has_login() {
            return Ok(());
        }
        Err(rowproof_model::Error::new(format!("there is a password in the SQL, which {file} would keep"))
            .with_help("keep that login on the server, as in a view"))
    }

    /// The job's own, or else those of the stored run that supplied the addresses. Empty if there is one source.
    pub(crate) fn several_sources(&self) -> Result<Vec<Located>> {
        let stored = sources::in_address(&self.addresses.source)?;
        Ok(stored
            .map(|stored| if self.sources.is_empty() { stored } else { self.sources.clone() })
            .unwrap_or_default())
    }

    pub(crate) fn addresses(&self) -> Sides<&str> {
        self.addresses.as_ref().map(String::as_str)
    }

    /// The id of the run whose keys alone are read.
    pub fn id_of_keys(&self) -> Option<String> {
        self.from.as_ref().map(|from| from.run.start.id.clone())
    }

    /// `stored`, with whatever this job says in place of its own.
    pub(crate) fn laid_over(&self, stored: &Request) -> Request {
        fn either<T: Clone>(given: &[T], stored: &[T]) -> Vec<T> {
            if given.is_empty() { stored } else { given }.to_vec()
        }
        let mut request = Request {
            tables: either(&self.request.tables, &stored.tables),
            excluded_tables: either(&self.request.excluded_tables, &stored.excluded_tables),
            only_tables: either(&self.request.only_tables, &stored.only_tables),
            per_table: either(&self.request.per_table, &stored.per_table),
            ..stored.clone()
        };
        self.job.options.apply_to(&mut request);
        request
    }

    /// Only a comparison or a watch tries a lost connection again, and for how long is not stored.
    pub(crate) fn allow_reconnecting(&mut self) {
        self.request.strategy.reconnect_for = self.job.options.reconnect_for.unwrap_or(USUAL_RECONNECT_FOR);
    }
}

fn table_scope(table: &TableOptions) -> TableScope {
    let mut scope = Scope::default();
    table.options.apply_to_scope(&mut scope);
    TableScope { table: table.name.clone(), scope }
}
