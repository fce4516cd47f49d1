//! The file that `--output` names. It holds this run's whole report, or is not there.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rowproof_engine::{Clock, SystemClock};
use rowproof_formats::text;
use rowproof_model::audit::Part;
use rowproof_model::{
    Audit, Difference, Encoder, Error, Failure, Mode, RepairResult, Reporter, Result, RunResult, RunStart,
    Sides, TableResult, Verdict, Via,
};
use rowproof_store::Command;
use tempfile::NamedTempFile;

use crate::{Format, ReportOptions, address, sources};

const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";
const SQLITE_SUFFIXES: [&str; 4] = ["", "-wal", "-shm", "-journal"];

pub struct ReportFile {
    path: PathBuf,
    format: Format,
    /// Until it takes its name.
    draft: Option<NamedTempFile>,
    report: Box<dyn Reporter>,
}

impl ReportFile {
    pub fn create(path: &Path, options: ReportOptions) -> Result<ReportFile> {
        let (draft, format) = (draft(path)?, options.format);
        let file = draft.as_file().try_clone().map_err(|error| unwritable(path, &error))?;
        let report = options.writing_to_file(file)?;
        Ok(ReportFile { path: path.to_owned(), format, draft: Some(draft), report })
    }

    /// After a failed write the draft may have a gap, so it is thrown away.
    fn pass_on(&mut self, tell: impl FnOnce(&mut dyn Reporter) -> Result<()>) -> Result<()> {
        tell(&mut *self.report).inspect_err(|_| self.draft = None)
    }

    /// Text leaves errors to standard error, which a file's reader does not see.
    fn keep<'a>(&mut self, errors: impl Iterator<Item = &'a Error>) -> Result<()> {
        let Some(mut draft) = self.draft.take() else { return Ok(()) };
        let errors: String = errors.filter(|_| self.format == Format::Text).map(text::error).collect();
        let written = write!(draft, "{}", anstream::adapter::strip_str(&errors));
        written.and_then(|()| persist(draft, &self.path)).map_err(|error| unwritable(&self.path, &error))
    }
}

/// Also removes an earlier report, which would pass for that of a killed run.
pub fn make_way(path: &Path, addresses: Sides<&str>) -> Result<()> {
    check_writable(path, addresses)?;
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(path, &error)),
        _ => Ok(()),
    }
}

pub fn check_writable(path: &Path, addresses: Sides<&str>) -> Result<()> {
    let refusal = |what: &str| {
        Err(Error::new(format!("--output {} {what}", path.display())).with_help("name another file"))
    };
    if belongs_to_database(path, addresses) {
        return refusal("would overwrite a SQLite database's file");
    }
    if rowproof_connectors::belongs_to_duckdb(path) {
        return refusal("would overwrite a DuckDB database's file");
    }
    if is_compared(path, addresses) {
        return refusal("would overwrite a file that is compared");
    }
    if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
        return refusal("is a folder, a link or a device");
    }
    draft(path).map(drop)
}

/// Whether `path` is one of the files whose rows are read.
pub(crate) fn is_compared(path: &Path, addresses: Sides<&str>) -> bool {
    each_address(addresses).any(|address| rowproof_connectors::reads_file(&address, path))
}

fn each_address(addresses: Sides<&str>) -> impl Iterator<Item = String> {
    [addresses.source, addresses.target].into_iter().flat_map(sources::addresses)
}

/// Has `write` fill a draft, which then takes the name `path`.
pub fn write_whole<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    let mut draft = draft(path)?;
    let written = write(draft.as_file_mut())?;
    persist(draft, path).map(|()| written).map_err(|error| unwritable(path, &error))
}

fn persist(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

/// An empty database has no header, so the compared ones are also known by name.
fn belongs_to_database(path: &Path, addresses: Sides<&str>) -> bool {
    let name = path.to_string_lossy();
    let compared = Vec::from_iter(each_address(addresses).map(|it| rowproof_connectors::for_later(&it)));
    SQLITE_SUFFIXES.iter().filter_map(|suffix| name.strip_suffix(suffix)).any(|database| {
        let (address, mut header) = (rowproof_connectors::for_later(&format!("sqlite:{database}")), [0; 16]);
        let is_read = Path::new(database).is_file()
            && File::open(database).and_then(|mut file| file.read_exact(&mut header)).is_ok();
        (is_read && header == *SQLITE_HEADER) || compared.contains(&address)
    })
}

/// The report of a comparison that failed before it could begin one. A report that is there already stays.
pub fn of_failure(
    (path, format): (&Path, Format),
    (addresses, vias): (Sides<&str>, &Sides<Option<Via>>),
    mode: Mode,
    errors: &[Error],
) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    // An address that cannot be parsed may hold a password anywhere.
    let addresses = Sides::from_fn(|side| {
        address::open(addresses[side], vias[side].as_ref(), None)
            .map_or("-".to_owned(), |found| found.address())
    });
    let (id, started) = ("-".to_owned(), SystemClock::default().now());
    let mut report = ReportFile::create(path, ReportOptions::new(Command::Compare, format))?;
    report.start(&RunStart { id: id.clone(), started, addresses, mode, from: None })?;
    let (verdict, errors) = (Verdict::Failed, errors.to_vec());
    let part = Part { ended: Some(started), ..Part::new(env!("CARGO_PKG_VERSION"), started) };
    let audit = Audit { options: Vec::new(), parts: vec![part] };
    report.finish(&RunResult { id, verdict, errors, audit, ..RunResult::default() })
}

fn draft(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Made like any other file, so that the umask decides who may read it.
    let create = |path: &Path| File::create_new(path);
    let draft = tempfile::Builder::new().prefix(".rowproof-").suffix(".partial").make_in(folder, create);
    draft.map_err(|error| unwritable(path, &error))
}

pub fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", path.display()))
        .with_help("check that its folder exists, can be written to and has room")
}

impl Reporter for ReportFile {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.pass_on(|report| report.start(start))
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.pass_on(|report| report.difference(difference))
    }

    fn encoder(&mut self) -> Box<dyn Encoder> {
        self.report.encoder()
    }

    fn differences(&mut self, differences: &[Difference], encoder: &mut dyn Encoder) -> Result<()> {
        self.pass_on(|report| report.differences(differences, encoder))
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        self.pass_on(|report| report.table(table))
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        self.pass_on(|report| report.finish(run))?;
        self.keep(run.all_errors())
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        self.pass_on(|report| report.failure(failure))
    }

    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        self.pass_on(|report| report.repaired(run))?;
        self.keep(run.all_errors())
    }
}
