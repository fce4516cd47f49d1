//! Iceberg, whose crate parses the metadata and the manifests from bytes that are fetched here.

mod current;
mod deletes;
mod manifests;
mod paths;
mod schema;

use std::fmt::Display;
use std::io::{BufReader, Read};

use ::iceberg::spec::{SchemaRef, SnapshotRef, TableMetadata};
use rowproof_model::{Error, Result};
use rowproof_objects::{Location, caught, unreadable};

use crate::values::unsupported;
use crate::{Choice, Format, Snapshot};
pub(crate) use paths::Paths;
use schema::Schemas;

const NO_SNAPSHOT: i64 = -1;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// Each of these gives `None` if the version has the print that is `known`.
pub(crate) fn read_folder(root: &Location, choice: &Choice, known: Option<&str>) -> Result<Option<Snapshot>> {
    let current = current::find(root)?;
    // A snapshot that is asked for by its id is the same whichever file lists it.
    let is_by_id = choice.version.as_ref().is_some_and(|version| version.parse::<i64>().is_ok());
    if let Some(doubt) = current.doubt.as_ref().filter(|_| !choice.takes_newest_metadata && !is_by_id) {
        return Err(Error::new(doubt).with_help(
            "give the address of its catalog, or the path of the metadata file that the catalog names; \
             or, if no commit has failed or is under way, put ?metadata=newest after the folder",
        ));
    }
    let mut snapshot =
        read(&current.metadata, &Paths::beside(&current.file, &current.metadata)?, choice, known)?;
    snapshot.iter_mut().for_each(|snapshot| snapshot.doubt.clone_from(&current.doubt));
    Ok(snapshot)
}

pub(crate) fn read_file(file: &Location, choice: &Choice, known: Option<&str>) -> Result<Option<Snapshot>> {
    let metadata = metadata(file)?;
    read(&metadata, &Paths::beside(file, &metadata)?, choice, known)
}

pub(crate) fn read(
    metadata: &TableMetadata,
    paths: &Paths,
    choice: &Choice,
    known: Option<&str>,
) -> Result<Option<Snapshot>> {
    let (chosen, schema) = choose(metadata, choice)?;
    let (table_id, number) = (metadata.uuid().to_string(), chosen.map(|chosen| chosen.snapshot_id()));
    let version = number.map_or_else(|| "with no snapshot".to_owned(), |id| format!("snapshot {id}"));
    let print = format!("{table_id} {} {}", number.unwrap_or(NO_SNAPSHOT), schema.schema_id());
    if known == Some(&print) {
        return Ok(None);
    }
    if chosen.is_some_and(|chosen| chosen.encryption_key_id().is_some()) {
        return Err(encrypted());
    }
    let schemas = Schemas::of(metadata, &schema)?;
    let fields = schemas.fields()?;
    let entries = chosen.map(|chosen| manifests::entries(metadata, chosen, paths, &schemas)).transpose()?;
    let (files, delete_groups) = deletes::assign(entries.unwrap_or_default(), &schemas)?;
    let (format, root, notes) = (Format::Iceberg, paths.root.clone(), Vec::from_iter(paths.note()));
    Ok(Some(Snapshot {
        format,
        root,
        table_id,
        version,
        print,
        notes,
        doubt: None,
        fields,
        files,
        delete_groups,
    }))
}

/// The past is read under the schema that it had, and a branch under today's.
fn choose<'a>(metadata: &'a TableMetadata, choice: &Choice) -> Result<(Option<&'a SnapshotRef>, SchemaRef)> {
    let absent = |which: String| {
        Error::new(format!("it has no snapshot {which}"))
            .with_help("ask for a snapshot, branch or tag that the table lists, and that has not expired")
    };
    if let [snapshot, schema, ..] = choice.planned.as_slice() {
        let chosen = snapshot.parse().ok().and_then(|id| metadata.snapshot_by_id(id));
        let schema = schema.parse().ok().and_then(|id| metadata.schema_by_id(id));
        let schema = schema.filter(|_| chosen.is_some() || *snapshot == NO_SNAPSHOT.to_string());
        return Ok((chosen, schema.ok_or_else(|| absent(snapshot.clone()))?.clone()));
    }
    let chosen = match (choice.version.as_deref(), choice.as_of) {
        (None | Some("main"), None) => {
            return Ok((metadata.current_snapshot(), metadata.current_schema().clone()));
        }
        (Some(name), _) => match name.parse().ok().and_then(|id| metadata.snapshot_by_id(id)) {
            Some(snapshot) => snapshot,
            None => {
                let named = metadata.snapshot_for_ref(name).ok_or_else(|| absent(format!("`{name}`")))?;
                if is_branch(metadata, name) {
                    return Ok((Some(named), metadata.current_schema().clone()));
                }
                named
            }
        },
        (None, Some(time)) => {
            current_at(metadata, time.as_millisecond()).ok_or_else(|| absent(format!("as of {time}")))?
        }
    };
    Ok((Some(chosen), chosen.schema(metadata).map_err(|error| damaged("its metadata", error))?))
}

/// The log says which was current, as a snapshot's own time does not after a rollback. `None` if it may have expired.
fn current_at(metadata: &TableMetadata, millis: i64) -> Option<&SnapshotRef> {
    let log = metadata.history();
    let at = log.iter().rposition(|entry| entry.timestamp_ms <= millis)?;
    let then = metadata.snapshot_by_id(log[at].snapshot_id)?;
    // Some writers take an expired snapshot out of the log, and keep the entries before it.
    let follows_gap = |next: &SnapshotRef| {
        next.timestamp_ms() > then.timestamp_ms()
            && next.sequence_number().abs_diff(then.sequence_number()) != 1
            && next.parent_snapshot_id().and_then(|id| metadata.snapshot_by_id(id)).is_none()
    };
    let next = log.get(at + 1).and_then(|entry| metadata.snapshot_by_id(entry.snapshot_id));
    (!next.is_some_and(follows_gap)).then_some(then)
}

/// The crate shows the kind of a reference only in its JSON.
fn is_branch(metadata: &TableMetadata, name: &str) -> bool {
    serde_json::to_value(metadata).is_ok_and(|json| json["refs"][name]["type"] == "branch")
}

fn metadata(file: &Location) -> Result<TableMetadata> {
    parsed(file, |bytes| match bytes.starts_with(&GZIP) {
        true => serde_json::from_reader(BufReader::new(flate2::read::MultiGzDecoder::new(bytes))),
        false => serde_json::from_slice(bytes),
    })
}

fn bytes(file: &Location) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = file.open().and_then(|mut reader| reader.read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| lost(file, &error))
}

fn lost(file: &Location, error: &std::io::Error) -> Error {
    match error.kind() {
        std::io::ErrorKind::NotFound => Error::new(format!("its file {file} is gone"))
            .with_help("if the snapshot has expired, read a later one"),
        _ => unreadable(file, error),
    }
}

/// The parsers trust a file in places. Here their panics become errors.
fn parsed<T, E: Display>(file: &Location, parse: impl FnOnce(&[u8]) -> Result<T, E>) -> Result<T> {
    let bytes = bytes(file)?;
    match caught(|| parse(&bytes)) {
        Some(outcome) => outcome.map_err(|error| damaged(file, error)),
        None => Err(damaged(file, "its parser failed")),
    }
}

fn damaged(what: impl Display, how: impl Display) -> Error {
    let how = how.to_string();
    Error::new(format!("{what} cannot be read as Iceberg: {how:.300}")).with_help(
        "check that it is whole, and that the table's format is 1 to 3, without the types unknown, geometry or geography",
    )
}

fn encrypted() -> Error {
    unsupported("it has encrypted files")
}
