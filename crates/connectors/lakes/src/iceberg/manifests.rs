//! The files that a snapshot's manifests list as present.

use ::iceberg::spec::{
    DataContentType, DataFile, DataFileFormat, Literal, Manifest, ManifestEntry, ManifestFile, ManifestList,
    ManifestStatus, PartitionSpec, PrimitiveLiteral, Snapshot, TableMetadata, Transform,
};
use rowproof_model::Result;
use rowproof_objects::{Location, in_parallel};

use super::{Paths, Schemas, damaged, encrypted, parsed};
use crate::Partition;
use crate::values::unsupported;

/// The reserved ids of a position delete file's columns.
pub(super) const FILE_PATH: i32 = 2_147_483_546;
pub(super) const POSITION: i32 = 2_147_483_545;

/// A manifest's entry, without the statistics that make up most of it.
pub(super) struct Entry {
    pub path: String,
    pub location: Location,
    pub rows: u64,
    pub sequence: i64,
    pub scope: Scope,
    pub content: Content,
}

/// The partition that a file is in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Unpartitioned,
    /// With the id of its spec.
    Partition(i32, Vec<Option<Literal>>),
    /// The crate has not read the partition's values.
    Unknown,
}

pub(super) enum Content {
    Data(Vec<Partition>),
    /// With the one data file that it is for, if it says.
    Positions(Option<String>),
    Vector {
        data_file: String,
        offset: u64,
        bytes: u64,
    },
    /// With the ids of its fields.
    Equalities(Vec<i32>),
}

pub(super) fn entries(
    metadata: &TableMetadata,
    snapshot: &Snapshot,
    paths: &Paths,
    schemas: &Schemas<'_>,
) -> Result<Vec<Entry>> {
    let file = paths.locate(snapshot.manifest_list())?;
    let list = parsed(&file, |bytes| ManifestList::parse_with_version(bytes, metadata.format_version()))?;
    let read = |listed: &ManifestFile| of_manifest(listed, paths, schemas);
    let entries = Vec::from_iter(in_parallel(list.entries(), file.is_remote(), read)?.into_iter().flatten());
    // Avro has no mark at its end, so a list that was cut between two blocks parses. Only the totals show that.
    let data = entries.iter().filter(|entry| matches!(entry.content, Content::Data(_))).count();
    for (kind, listed) in [("data", data), ("delete", entries.len() - data)] {
        let total = snapshot.summary().additional_properties.get(&format!("total-{kind}-files"));
        if let Some(total) =
            total.and_then(|total| total.parse().ok()).filter(|&total: &usize| listed < total)
        {
            return Err(damaged(
                &file,
                format!("it lists {listed} of the {total} {kind} files of its snapshot"),
            ));
        }
    }
    Ok(entries)
}

fn of_manifest(listed: &ManifestFile, paths: &Paths, schemas: &Schemas<'_>) -> Result<Vec<Entry>> {
    if listed.key_metadata.as_ref().is_some_and(|key| !key.is_empty()) {
        return Err(encrypted());
    }
    let file = paths.locate(&listed.manifest_path)?;
    let manifest = parsed(&file, Manifest::parse_avro)?;
    let spec = manifest.metadata().partition_spec();
    let entry = |entry: &ManifestEntry| {
        let data = entry.data_file();
        // Only a file that the manifest's own commit added may leave its number to the manifest.
        let inherits = entry.status() == ManifestStatus::Added || listed.sequence_number == 0;
        let sequence = entry.sequence_number().or(inherits.then_some(listed.sequence_number));
        Ok(Entry {
            path: data.file_path().to_owned(),
            location: paths.locate(data.file_path())?.with_size(data.file_size_in_bytes()),
            rows: data.record_count(),
            sequence: sequence.ok_or_else(|| damaged(&file, "an entry has no sequence number"))?,
            scope: scope(listed.partition_spec_id, spec, data),
            content: content(data, spec, schemas)?.ok_or_else(|| damaged(&file, "an entry is incomplete"))?,
        })
    };
    let present = manifest.entries().iter().filter(|entry| entry.is_alive());
    let entries = present.map(|present| entry(present)).collect::<Result<Vec<_>>>()?;
    // A manifest that was cut between two blocks parses too.
    let counts = listed.added_files_count.zip(listed.existing_files_count);
    match counts.is_some_and(|(added, kept)| (entries.len() as u64) < u64::from(added) + u64::from(kept)) {
        true => Err(damaged(&file, "it has fewer files than the manifest list says")),
        false => Ok(entries),
    }
}

fn content(data: &DataFile, spec: &PartitionSpec, schemas: &Schemas<'_>) -> Result<Option<Content>> {
    if data.key_metadata().is_some_and(|key| !key.is_empty()) {
        return Err(encrypted());
    }
    Ok(match (data.content_type(), data.file_format()) {
        (DataContentType::Data, DataFileFormat::Parquet) => {
            Some(Content::Data(partition(data, spec, schemas)))
        }
        (DataContentType::PositionDeletes, DataFileFormat::Parquet) => {
            Some(Content::Positions(data.referenced_data_file().or_else(|| only_path(data))))
        }
        (DataContentType::PositionDeletes, DataFileFormat::Puffin) => vector(data),
        (DataContentType::EqualityDeletes, DataFileFormat::Parquet) => {
            data.equality_ids().filter(|ids| !ids.is_empty()).map(Content::Equalities)
        }
        (_, format) => {
            return Err(unsupported(&format!(
                "it has files in the format {}",
                format.to_string().to_uppercase()
            )));
        }
    })
}

fn vector(data: &DataFile) -> Option<Content> {
    Some(Content::Vector {
        data_file: data.referenced_data_file()?,
        offset: data.content_offset()?.try_into().ok()?,
        bytes: data.content_size_in_bytes()?.try_into().ok()?,
    })
}

fn only_path(data: &DataFile) -> Option<String> {
    let (least, greatest) = (data.lower_bounds().get(&FILE_PATH)?, data.upper_bounds().get(&FILE_PATH)?);
    match least.literal() {
        PrimitiveLiteral::String(path) if least == greatest => Some(path.clone()),
        _ => None,
    }
}

fn partition(data: &DataFile, spec: &PartitionSpec, schemas: &Schemas<'_>) -> Vec<Partition> {
    let fields = spec.fields().iter().zip(data.partition().iter());
    let plain = fields.filter(|(field, _)| field.transform == Transform::Identity);
    let values = plain.map(|(field, literal)| {
        let value =
            schemas.value(field.source_id, literal).filter(|_| literal.is_some() || is_read(&field.name));
        Partition { field: field.source_id, value, is_zoneless: false }
    });
    values.collect()
}

fn scope(spec_id: i32, spec: &PartitionSpec, data: &DataFile) -> Scope {
    let values = || data.partition().iter();
    if spec.is_unpartitioned() {
        return Scope::Unpartitioned;
    } else if spec
        .fields()
        .iter()
        .zip(values())
        .any(|(field, value)| value.is_none() && !is_read(&field.name))
    {
        return Scope::Unknown;
    }
    // A partition stays the same when its column is widened.
    let widest = |literal: &Literal| match literal {
        &Literal::Primitive(PrimitiveLiteral::Int(number)) => Literal::long(number),
        Literal::Primitive(PrimitiveLiteral::Float(float)) => Literal::double(float.0),
        other => other.clone(),
    };
    Scope::Partition(spec_id, values().map(|value| value.map(widest)).collect())
}

/// Writers respell a name that Avro does not allow. The crate then finds no such field, and gives NULL for it.
fn is_read(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
