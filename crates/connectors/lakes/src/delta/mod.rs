//! Delta Lake, through its kernel, which replays the log and refuses the reader features that it does not know.

mod partition;
mod schema;
mod whole;

use std::sync::Arc;

use delta_kernel::history_manager::{HistoryCommitType, latest_version_as_of};
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel::object_store::path::Path;
use delta_kernel::scan::state::{DvInfo, ScanFile};
use delta_kernel::{Engine, KernelError, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use rowproof_model::{Error, Result};
use rowproof_objects::{Location, runtime, store_error, wait_for};

use crate::values::{ANOTHER_WAY, unsupported};
use crate::{Choice, DataFile, Format, Snapshot, Vector};
use partition::Partitioning;
use whole::Replayed;

/// How many of the log's files are fetched at once. The kernel's own number is more than a process may have open.
const FILES_AT_ONCE: std::num::NonZeroUsize = std::num::NonZeroUsize::MIN.saturating_add(15);

struct Log {
    root: Location,
    url: Url,
    engine: Box<dyn Engine>,
}

/// `None` if the version has the print that is `known`.
pub(crate) fn read(root: &Location, choice: &Choice, known: Option<&str>) -> Result<Option<Snapshot>> {
    let (log, choice, known) = (Arc::new(Log::of(root)?), choice.clone(), known.map(str::to_owned));
    let read = apart(move || {
        let found = log.find(&choice)?;
        let table_id = found.table_configuration().metadata().id().to_owned();
        let print = format!("{table_id} {}", found.version());
        if known.as_ref() == Some(&print) {
            return Ok(None);
        }
        let fields = schema::fields(&found.schema(), found.table_configuration().column_mapping_mode())?;
        let partitioning = Partitioning::of(&found, &fields, choice.partition_zone)?;
        let (number, replayed) = (found.version(), Replayed::of(&found));
        let snapshot = Snapshot {
            format: Format::Delta,
            root: log.root.clone(),
            table_id,
            version: format!("version {number}"),
            print,
            notes: Vec::new(),
            doubt: None,
            files: log.files(found, &partitioning)?,
            fields,
            delete_groups: Vec::new(),
        };
        Ok(Some((replayed, snapshot)))
    })?;
    let Some((replayed, snapshot)) = read else { return Ok(None) };
    replayed.check(root, snapshot.files.len())?;
    Ok(Some(snapshot))
}

/// The kernel blocks, and trusts a log in places. On another thread it can be left behind, and a panic is an error.
fn apart<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    wait_for(runtime()?.spawn_blocking(work))?.unwrap_or_else(|_| Err(damaged("the reader of logs failed")))
}

fn damaged(how: &str) -> Error {
    Error::new(format!("its Delta log cannot be read: {how}"))
        .with_help("check that _delta_log is whole, and that another reader opens the table")
}

impl Log {
    fn of(root: &Location) -> Result<Log> {
        let (store, url) = match root.store()? {
            Some((store, path)) => (store, url_in_store(root, &path)),
            None => {
                let url = root.canonical()?.as_local().and_then(|path| Url::from_directory_path(path).ok());
                (Arc::new(LocalFileSystem::new()) as _, url)
            }
        };
        let url = url.ok_or_else(|| damaged("its path cannot be spelled as a URL"))?;
        // The kernel decodes the paths that it has listed once more, and so would read another folder's log.
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        if percent_decode_str(&path).ne(path.bytes()) {
            return Err(Error::new(
                "its path has an escape such as %20, which the reader of Delta logs mistakes",
            )
            .with_help("move or copy the table to a folder without one"));
        }
        let executor = Arc::new(TokioMultiThreadExecutor::new(runtime()?.handle().clone()));
        let engine =
            DefaultEngineBuilder::new(store).with_buffer_size(FILES_AT_ONCE).with_task_executor(executor);
        Ok(Log { root: root.clone(), url, engine: Box::new(engine.build()) })
    }

    fn find(&self, choice: &Choice) -> Result<SnapshotRef> {
        let (engine, builder) = (&*self.engine, || delta_kernel::Snapshot::builder_for(&self.url));
        let newest = || builder().build(engine).map_err(|error| self.failure(error));
        let version = match (choice.planned.first().or(choice.version.as_ref()), choice.as_of) {
            (Some(version), _) => version.parse().map_err(|_| {
                Error::new(format!("it has no version `{version}`")).with_help("a Delta version is a number")
            })?,
            (None, Some(time)) => {
                let (newest, millis) = (newest()?, time.as_millisecond());
                let commit = latest_version_as_of(&newest, engine, millis, HistoryCommitType::Recreatable);
                commit.map_err(|error| self.absent(&format!("version as of {time}"), error))?.version
            }
            (None, None) => return newest(),
        };
        builder()
            .at_version(version)
            .build(engine)
            .map_err(|error| self.absent(&format!("version {version}"), error))
    }

    fn files(self: &Arc<Self>, found: SnapshotRef, partitioning: &Partitioning) -> Result<Vec<DataFile>> {
        let failure = |error| self.failure(error);
        let scan = found.scan_builder().without_row_transforms().build().map_err(failure)?;
        let mut files = Vec::new();
        for some in scan.scan_metadata(&*self.engine).map_err(failure)? {
            let some = some.and_then(|some| some.visit_scan_files(Vec::new(), Vec::push));
            for file in some.map_err(failure)? {
                files.push(self.file(file, partitioning)?);
            }
        }
        Ok(files)
    }

    fn file(self: &Arc<Self>, file: ScanFile, partitioning: &Partitioning) -> Result<DataFile> {
        let path =
            percent_decode_str(&file.path).decode_utf8().map_err(|_| damaged("a path is not UTF-8"))?;
        let is_absolute = path.starts_with("file:") || path.starts_with('/') || path.contains("://");
        let location = if is_absolute { self.root.locate(&path)? } else { self.root.join(&path) };
        let deleted = file.dv_info.cardinality().map_err(|error| self.failure(error))?;
        Ok(DataFile {
            location: location.with_size(file.size.try_into().map_err(|_| damaged("a size is negative"))?),
            rows: file.stats.map(|stats| stats.num_records),
            partition: partitioning.values(&file.partition_values),
            sequence: 0,
            vector: deleted.map(|rows| self.vector(file.dv_info, rows)),
            delete_groups: Vec::new(),
            path: file.path,
        })
    }

    fn vector(self: &Arc<Self>, info: DvInfo, rows: u64) -> Vector {
        let (id, log) = (format!("{info:?}"), Arc::clone(self));
        let read = move || {
            let (log, info) = (Arc::clone(&log), info.clone());
            apart(move || {
                let numbers =
                    info.get_row_indexes(&*log.engine, &log.url).map_err(|error| log.failure(error))?;
                Ok(numbers.into_iter().flatten().collect())
            })
        };
        Vector { id, rows, read: Arc::new(read) }
    }

    fn absent(&self, version: &str, error: KernelError) -> Error {
        match bare(error) {
            error @ (KernelError::ObjectStore(_) | KernelError::Unsupported(_)) => self.failure(error),
            error => Error::new(format!("its log holds no {version}: {error}"))
                .with_help("ask for one that the table's history lists, and that has not been cleaned up"),
        }
    }

    fn failure(&self, error: KernelError) -> Error {
        match bare(error) {
            KernelError::ObjectStore(error) => store_error(&self.root, &error),
            KernelError::MaxCatalogVersion(_) => unsupported("its commits are managed by a catalog"),
            KernelError::Unsupported(what) => {
                Error::new(format!("it uses a feature of Delta Lake that rowproof cannot read: {what}"))
                    .with_help(ANOTHER_WAY)
            }
            KernelError::FileNotFound(path) => Error::new(format!("its file {path} is gone"))
                .with_help("if VACUUM has removed it, read a later version"),
            error => damaged(&error.to_string()),
        }
    }
}

fn bare(error: KernelError) -> KernelError {
    match error {
        KernelError::Backtraced { source, .. } => bare(*source),
        error => error,
    }
}

/// The kernel takes the key from the URL's path. The bucket's name tells it whether listings come sorted.
fn url_in_store(root: &Location, key: &Path) -> Option<Url> {
    let bucket: Vec<String> = root.to_string().splitn(4, '/').take(3).map(str::to_owned).collect();
    let mut url = Url::parse(&bucket.join("/")).ok()?;
    url.path_segments_mut().ok()?.clear().extend(key.parts()).push("");
    Some(url)
}
