//! A TOML job file: its sources, its targets, and their options. It gives one `Job` for each target.

mod document;
mod draft;
mod editing;
mod endpoint;
mod schema;
mod settings;
mod source;
mod variables;

use std::path::{Path, PathBuf};

use jiff::{Timestamp, ZonedDateTime};
use rowproof_formats::input;
use rowproof_model::{Error, Result};

use self::document::{Node, Value};
pub use self::draft::draft;
use self::endpoint::{Target, anchored_list, environment, plain_name};
pub use self::schema::schema;
use self::settings::Reader;
use self::source::FileSources;
use self::variables::{Variables, substitute};
use crate::address::may_hold_password;
use crate::options::syntax::choices;
use crate::options::{Content, Spec, Written};
use crate::pipes;
use crate::shell::quote;
use crate::{Action, Format, Job, Options, Origin, TableOptions};

const VERSION: u8 = 1;
/// In a file's name, stands for the target's.
const TARGET: &str = "${target}";

pub struct JobFile {
    pub name: String,
    pub path: PathBuf,
    /// As it was read, so that an edit can be noticed.
    pub content: Vec<u8>,
    pub applies: bool,
    /// When the job was due. A deadline that is a time of day counts from then. By default, now.
    pub due: Timestamp,
    /// All of its targets share one deadline, which counts from here.
    read_at: ZonedDateTime,
    root: Node,
    /// The `NAME=VALUE`s that it was read with.
    variables: Vec<String>,
    sources: FileSources,
    targets: Vec<Target>,
    /// All but the addresses.
    shared: Job,
}

/// What is to be done otherwise than the file says.
#[derive(Clone, Default)]
pub struct Overrides {
    /// Run only for the target of this name.
    pub target: Option<String>,
    /// Run only these of the job's tables.
    pub tables: Vec<String>,
    /// Do this in place of the file's action. It is never applied, even if it is the same.
    pub action: Option<Action>,
    /// Only plan.
    pub plan: bool,
    /// Each that is given replaces the file's.
    pub options: Options,
}

impl JobFile {
    /// `variables` holds `NAME=VALUE`s.
    pub fn read(path: &Path, variables: &[String]) -> Result<JobFile> {
        if !path.exists() && may_hold_password(&path.to_string_lossy()) {
            return Err(Error::new("an address stands where the job file belongs")
                .with_help("draft a job with `rowproof plan SOURCE TARGET --write-job FILE`"));
        }
        let job =
            input::JOB.read(path).map_err(unreadable).and_then(|bytes| JobFile::of(bytes, path, variables));
        job.map_err(|error| error.context(path.display()))
    }

    fn of(content: Vec<u8>, path: &Path, variables: &[String]) -> Result<JobFile> {
        let root = document::parse(&text(&content)?)?;
        check_keys(&root)?;
        let folder = std::path::absolute(path)
            .map_err(|error| unreadable(Error::new(error.to_string())))?
            .with_file_name("");
        let reader =
            Reader { folder: &folder, variables: &Variables::new(root.get("variables"), variables)? };
        let action = root.get("action").map_or(Ok(Action::Compare), action)?;
        // A comparison may hold the other actions' keys, for an override. A job that writes may not: a limit that
        // it names must be kept. Nor may a watch, which would seem to do what it does not.
        let options = reader.read(root.get("defaults").map_or(Ok(&[][..]), Node::entries)?, |spec| {
            action == Action::Compare || spec.actions.contains(&action)
        })?;
        let entries = root.get("table").map_or(&[][..], Node::items);
        check_distinct(entries)?;
        let table_options =
            entries.iter().map(|entry| table(entry, &reader, &options)).collect::<Result<_>>()?;
        let tables = root.get("tables").map_or(Ok(Vec::new()), |node| selection(node, &folder))?;
        let (stem, read_at) = (path.file_stem().unwrap_or_default().to_string_lossy(), ZonedDateTime::now());
        Ok(JobFile {
            name: root.get("name").map_or(Ok(&*stem), plain_name)?.to_owned(),
            applies: root.get("apply").map_or(Ok(false), |node| applies(node, action))?,
            sources: FileSources::read(root.require("source")?, reader.variables)?,
            targets: Target::read_all(root.require("target")?)?,
            shared: Job { action, tables, options, table_options, folder: Some(folder), ..Job::default() },
            path: path.to_owned(),
            variables: variables.to_vec(),
            due: read_at.timestamp(),
            read_at,
            content,
            root,
        })
    }

    /// `schedule`, which only the server acts on, as `parse` reads it.
    pub fn schedule<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let read = |node: &Node| parse(node.text()?).map_err(|error| node.locate(error));
        self.root.get("schedule").map(read).transpose().map_err(|error| self.in_file(error))
    }

    /// The same for `webhook`. Only this needs the environment variables that it names.
    pub fn webhook<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let read = |node: &Node| {
            let address = substitute(node.filled_text()?, |name, _, _| environment(name));
            address.and_then(|address| parse(&address)).map_err(|error| node.locate(error))
        };
        self.root.get("webhook").map(read).transpose().map_err(|error| self.in_file(error))
    }

    pub fn action(&self) -> Action {
        self.shared.action
    }

    /// Its `[defaults]`.
    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    pub fn target_names(&self) -> Vec<String> {
        self.targets.iter().map(|target| target.name.clone()).collect()
    }

    /// One for each target. A mistake in the last is found before the first can be written to.
    pub fn jobs(&self, overrides: &Overrides) -> Result<Vec<Job>> {
        let names = overrides.target.clone().map_or_else(|| self.target_names(), |name| vec![name]);
        if names.len() > 1 && !overrides.plan && overrides.action.unwrap_or(self.action()) == Action::Watch {
            let file = quote(&self.path.to_string_lossy());
            return Err(Error::new("a watch never ends, so it is of one target, and the job has several")
                .with_help(format!(
                    "start one for each: rowproof run {file} --action watch --target {}",
                    quote(&names[0])
                )));
        }
        names.iter().map(|name| self.job(name, overrides, names.len() > 1)).collect()
    }

    /// The job for the target `name`. The environment is read for that target alone.
    pub fn job(&self, name: &str, overrides: &Overrides, is_one_of_several: bool) -> Result<Job> {
        let mut job = self.unchecked_job(name, overrides.action)?;
        (job.plan, job.only_tables) = (overrides.plan, overrides.tables.clone());
        let options = &mut job.options;
        // The report that a file asks for is of its comparison, and not of a plan, a preview or a watch.
        if job.plan || (job.action != self.shared.action && job.action != Action::Compare) {
            let had_file = options.output.take().is_some();
            options.format = options.format.filter(|format| !had_file && !format.is_document());
        }
        options.replace(&overrides.options);
        let due = self.due.to_zoned_datetime(self.read_at.time_zone().clone());
        options.deadline = options.deadline.map(|deadline| deadline.fixed(&self.read_at, &due));
        name_files(options, name, is_one_of_several)?;
        if is_one_of_several && job.source.is_pipe() {
            return Err(self.in_file(pipes::read_only_once("each of the job's targets would read it again")));
        }
        job.check().map_err(|error| self.in_file(error))?;
        if is_one_of_several && Format::is_document(job.options.printed_format()) {
            return Err(Error::new("this format holds one comparison, and the job has several targets")
                .with_help("give --output a name with ${target} in it, or pick one target with --target"));
        }
        Ok(Job { origin: Some(self.origin(name, &overrides.tables)), ..job })
    }

    /// With the file's options for `action` as they stand, for the caller to choose among.
    pub fn unchecked_job(&self, name: &str, action: Option<Action>) -> Result<Job> {
        let target = self.targets.iter().find(|target| target.name == name).ok_or_else(|| {
            Error::new(format!("{} has no target of that name", self.path.display()))
                .with_help(choices(name, &self.target_names()))
        })?;
        let folder = self.shared.folder.as_deref().unwrap_or(Path::new(""));
        let chosen = action.unwrap_or(self.shared.action);
        let (source, sources) = self.sources.for_job(folder).map_err(|error| self.in_file(error))?;
        Ok(Job {
            name: Some(self.name.clone()),
            action: chosen,
            apply: self.applies && action.is_none(),
            source,
            sources,
            target: target.endpoint.endpoint(Some(name), folder).map_err(|error| self.in_file(error))?,
            options: self.shared.options.keeping(|spec| spec.actions.contains(&chosen)),
            ..self.shared.clone()
        })
    }

    /// For a caller that runs the job more than once. A target that is faulty in another way fails when it is run.
    pub fn refuse_pipes(&self) -> Result<()> {
        let mut jobs = self.targets.iter().filter_map(|target| self.unchecked_job(&target.name, None).ok());
        if jobs.any(|job| job.source.is_pipe() || job.target.is_pipe()) {
            return Err(self.in_file(pipes::read_only_once("a server runs a job again and again")));
        }
        Ok(())
    }

    fn origin(&self, target: &str, tables: &[String]) -> Origin {
        let file = quote(&self.path.to_string_lossy());
        let target = (self.targets.len() > 1).then(|| format!(" --target {}", quote(target)));
        let variables: String = self.variables.iter().map(|pair| format!(" --var {}", quote(pair))).collect();
        let tables: String =
            tables.iter().map(|name| format!(" {}", quote(&format!("--table={name}")))).collect();
        Origin {
            command: format!("rowproof run {file}{}{variables}{tables}", target.unwrap_or_default()),
            file,
            to_apply: None,
        }
    }

    fn in_file(&self, error: Error) -> Error {
        error.context(self.path.display())
    }
}

/// Keeps one target's script or report from replacing another's.
fn name_files(options: &mut Options, target: &str, is_one_of_several: bool) -> Result<()> {
    for (spec, paths) in options.clone().given() {
        let (content, path) = (spec.form.content, paths.concat());
        if matches!(content, Content::File | Content::Folder) && path.contains(TARGET) {
            spec.set(options, Written::One(path.replace(TARGET, target)))?;
        } else if content == Content::File && is_one_of_several {
            return Err(Error::new(format!(
                "every target would write the one file that `{}` names",
                spec.key()
            ))
            .with_help(format!("put {TARGET} in its name, or pick one target with --target")));
        }
    }
    Ok(())
}

fn unreadable(error: Error) -> Error {
    error.context("cannot read the job").or_help("check the path")
}

fn text(bytes: &[u8]) -> Result<String> {
    let text = input::text(bytes).map_err(|error| error.context("cannot read the job"))?;
    // Else SQL of several lines would differ with the line ends.
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The version goes first, since a newer file may have keys that are unknown here.
fn check_keys(root: &Node) -> Result<()> {
    if let Some(version) = root.get("version")
        && version.text()? != VERSION.to_string()
    {
        let help = format!("this rowproof reads version {VERSION}: upgrade it, or correct the line");
        return Err(version.error("the job has an unknown version", help));
    }
    match root.entries()?.iter().find(|entry| Spec::named(&entry.key).is_some()) {
        Some(node) => {
            Err(node.error(format_args!("`{}` is not a key here", node.key), "put it under [defaults]"))
        }
        None => root.allow_only(&schema::top_keys()),
    }
}

fn action(node: &Node) -> Result<Action> {
    let (word, words) = (node.text()?, Vec::from_iter(Action::ALL.iter().map(|action| action.word())));
    Action::from_word(word).ok_or_else(|| node.error("the action is unknown", choices(word, &words)))
}

fn applies(node: &Node, action: Action) -> Result<bool> {
    match node.switch()? {
        true if !action.can_write() => {
            let what = if action == Action::Watch { "watch" } else { "comparison" };
            Err(node.error(
                format_args!("a {what} has nothing to apply"),
                "add action = \"repair\", or leave `apply` out",
            ))
        }
        applies => Ok(applies),
    }
}

fn selection(node: &Node, folder: &Path) -> Result<Vec<String>> {
    if node.items().is_empty() {
        return Err(node.error("`tables` is empty", "name some, or write tables = [\"*\"] for all"));
    }
    node.items().iter().map(|item| Ok(anchored_list(item.filled_text()?, folder))).collect()
}

/// Two entries for one table read as two comparisons, and would be one, of the rows that pass both filters.
fn check_distinct(entries: &[Node]) -> Result<()> {
    let mut lines = std::collections::HashMap::new();
    for name in entries.iter().filter_map(|entry| entry.get("name")) {
        if let Some(first) = lines.insert(name.text()?.trim(), name.line) {
            let message = format!("the [[table]] on line {first} has the same name");
            return Err(name.error(message, "put the table's settings in one entry"));
        }
    }
    Ok(())
}

fn table(node: &Node, reader: &Reader<'_>, defaults: &Options) -> Result<TableOptions> {
    let entries = node.entries()?.iter().filter(|entry| entry.key != "name");
    if let Some(entry) =
        entries.clone().find(|entry| matches!(entry.value, Value::Switch(false)) && defaults.has(&entry.key))
    {
        let help = "take it out of [defaults], and turn it on for each table that needs it";
        return Err(entry.error(format_args!("a table cannot turn `{}` off", entry.key), help));
    }
    let options = reader.read(entries, Spec::is_for_tables)?;
    let name = node.require("name")?;
    if name.filled_text()?.starts_with('@') {
        return Err(name.error("a [[table]] cannot name a list", "put the @FILE in `tables`"));
    }
    Ok(TableOptions { name: name.text()?.to_owned(), options })
}
