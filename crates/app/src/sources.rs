//! Several sources. Wherever an address is kept, one text stands for them all, and holds no password.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rowproof_connectors::agent::via;
use rowproof_engine::{HIDDEN, Union, shown_sql};
use rowproof_model::{Error, Mode, Result, Via};
use serde::{Deserialize, Serialize};

use crate::{Action, Endpoint, Job, address};

/// What that text starts with. No argument or environment variable can hold it.
const MARK: char = '\0';

/// One of several sources, whose rows the target holds together.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// What reports call it.
    pub name: String,
    /// This and the next two are as in an [`Endpoint`].
    pub address: String,
    pub via: Option<String>,
    pub password_command: Option<String>,
    /// The only schema that is read. It takes the place of the default one.
    pub schema: Option<String>,
    /// The table that its rows belong to, if it is a single file. By default, the file's name.
    pub table: Option<String>,
    /// A condition on the rows of all its tables, in its own SQL.
    pub r#where: Option<String>,
    /// Columns that all its tables get, or have replaced, each with its SQL.
    pub expression: BTreeMap<String, String>,
    /// Names and globs of the tables to which it contributes nothing.
    pub exclude_table: Vec<String>,
}

/// A source whose commands know their folder.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Located {
    pub source: Source,
    pub agent: Option<Via>,
}

impl Source {
    /// With all its tables and rows.
    pub fn new(name: impl Into<String>, address: impl Into<String>) -> Source {
        Source { name: name.into(), address: address.into(), ..Source::default() }
    }

    fn sql(&mut self) -> impl Iterator<Item = &mut String> {
        self.r#where.iter_mut().chain(self.expression.values_mut())
    }

    fn blame(&self, error: Error) -> Error {
        error.context(format!("`{}`", self.name))
    }

    /// What it contributes, as `NAME.KEY=VALUE`s for an audit record.
    pub(crate) fn settings(&self, is_redacted: bool) -> Vec<String> {
        let shown = |sql| shown_sql(sql, is_redacted);
        let schema = self.schema.iter().map(|schema| format!("schema={schema}"));
        let table = self.table.iter().map(|table| format!("table={table}"));
        let filter = self.r#where.iter().map(|sql| format!("where={}", shown(sql)));
        let columns = self.expression.iter().map(|(name, sql)| format!("expression.{name}={}", shown(sql)));
        let excluded = self.exclude_table.iter().map(|table| format!("exclude_table={table}"));
        let all = schema.chain(table).chain(filter).chain(columns).chain(excluded);
        all.map(|setting| format!("{}.{setting}", self.name)).collect()
    }
}

impl Located {
    pub(crate) fn new(
        source: &Source,
        folder: Option<&std::path::Path>,
        in_folder: impl Fn(&String) -> String,
    ) -> Result<Located> {
        let endpoint = Endpoint { via: source.via.clone(), ..Endpoint::default() };
        let agent = endpoint.agent(folder).map_err(|error| source.blame(error))?;
        let password_command = source.password_command.as_ref().map(in_folder);
        Ok(Located { source: Source { via: None, password_command, ..source.clone() }, agent })
    }
}

/// Whatever can be found wrong with the job's several sources without contacting them.
pub(crate) fn check(job: &Job) -> Result<()> {
    let refusal = |message: &str, help: &str| Err(Error::new(message).with_help(help));
    let mut names = HashSet::new();
    for source in &job.sources {
        if source.name.is_empty() || !names.insert(&source.name) {
            return refusal("each source needs a name of its own", "rename one");
        }
        if source.clone().sql().any(|sql| shown_sql(sql, false) != sql.as_str()) {
            let error = Error::new("there is a password in its SQL, which the stored run would keep");
            return Err(source.blame(error).with_help("keep that login on the server, as in a view"));
        }
    }
    match job.sources.len() {
        0 => Ok(()),
        _ if !job.source.address.is_empty() => refusal("the job has both `source` and `sources`", "keep one"),
        1 => refusal("`sources` has only one", "give it as `source`"),
        _ if job.action == Action::Watch => refusal(
            "a watch follows one source, and the job has several",
            "compare them with --live, on a schedule; or watch each against its own rows, with `target_where`",
        ),
        _ if job.options.structure || job.options.mode == Some(Mode::Structure) => refusal(
            "several sources have no one structure to compare",
            "run `rowproof structure` for each source",
        ),
        _ => Ok(()),
    }
}

pub(crate) fn is_several(address: &str) -> bool {
    address.starts_with(MARK)
}

/// The text that stands for `sources`. It is fit to be used from another folder.
pub(crate) fn as_address(sources: &[Located]) -> Result<String> {
    let bare = |Located { source, agent }: &Located| {
        let address = address::for_later(&source.address, agent.as_ref());
        let source = Source { address, password_command: None, ..source.clone() };
        Located { source, agent: agent.as_ref().map(via::for_later) }
    };
    encode(&Vec::from_iter(sources.iter().map(bare)))
}

fn encode(sources: &[Located]) -> Result<String> {
    let text = serde_json::to_string(sources).map_err(|error| Error::new(error.to_string()))?;
    Ok(format!("{MARK}{text}"))
}

/// `None` for the address of one database.
pub(crate) fn in_address(address: &str) -> Result<Option<Vec<Located>>> {
    let unreadable = |_| Error::new("its list of sources cannot be read").with_help("start a new run");
    address.strip_prefix(MARK).map(|text| serde_json::from_str(text).map_err(unreadable)).transpose()
}

/// The address of each source, or `address` itself.
pub(crate) fn addresses(address: &str) -> Vec<String> {
    match in_address(address) {
        Ok(Some(sources)) => sources.into_iter().map(|it| it.source.address).collect(),
        _ => vec![address.to_owned()],
    }
}

/// For a run that must store no row's value, which SQL may quote.
pub(crate) fn without_sql(address: &str) -> Result<String> {
    let Some(mut sources) = in_address(address)? else { return Ok(address.to_owned()) };
    sources.iter_mut().flat_map(|it| it.source.sql()).for_each(|sql| HIDDEN.clone_into(sql));
    encode(&sources)
}

/// As `address::location`. It differs too if any source contributes other rows.
pub(crate) fn location(sources: Vec<Located>) -> Result<String> {
    let located = |Located { source, agent }: Located| {
        let address = address::place(&source.address, agent.as_ref())?;
        Ok(Located { source: Source { address, ..source }, agent: None })
    };
    encode(&sources.into_iter().map(located).collect::<Result<Vec<_>>>()?)
}

/// Contacts nothing. With `hashes`, every source can hash its rows as an agent does.
pub(crate) fn open(sources: &[Located], hashes: bool, redact: bool) -> Result<Arc<Union>> {
    let open = |Located { source, agent }: &Located| {
        let password_command = source.password_command.as_deref();
        let database = match agent {
            None if hashes => rowproof_connectors::open_hashing(&source.address, password_command),
            agent => address::open(&source.address, agent.as_ref(), password_command),
        };
        Ok(rowproof_engine::Source {
            name: source.name.clone(),
            database: database.map_err(|error| source.blame(error))?,
            schema: source.schema.clone(),
            table: source.table.clone(),
            filter: source.r#where.clone(),
            expressions: source.expression.clone().into_iter().collect(),
            excluded_tables: source.exclude_table.clone(),
        })
    };
    Ok(Arc::new(Union { sources: sources.iter().map(open).collect::<Result<_>>()?, redact }))
}
