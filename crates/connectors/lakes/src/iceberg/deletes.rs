//! Which deletes apply to which data files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rowproof_arrow::Meaning;
use rowproof_model::Result;
use rowproof_objects::Location;
use xxhash_rust::xxh3::xxh3_128;

use super::manifests::{Content, Entry, FILE_PATH, POSITION, Scope};
use super::{Schemas, damaged, lost};
use crate::values::unsupported;
use crate::{DataFile, DeleteFile, DeleteGroup, DeleteKind, Field, FieldType, RowNumbers, StoredAs, Vector};

const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];

/// The data files that a delete file is for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Reach {
    Table,
    Partition(Scope),
    File(String),
}

#[derive(Default)]
struct Deletes {
    groups: Vec<DeleteGroup>,
    /// Positions in `groups`, by the ids of their equality fields. Position deletes have none.
    by_reach: HashMap<Reach, BTreeMap<Vec<i32>, usize>>,
    /// The highest sequence number in each of `groups`.
    latest: Vec<i64>,
    /// By the path of the data file.
    vectors: HashMap<String, (i64, Vector)>,
}

pub(super) fn assign(
    entries: Vec<Entry>,
    schemas: &Schemas<'_>,
) -> Result<(Vec<DataFile>, Vec<DeleteGroup>)> {
    let (mut deletes, mut data) = (Deletes::default(), Vec::new());
    let has_unknown_scopes = entries.iter().any(|entry| entry.scope == Scope::Unknown);
    for Entry { path, location, rows, sequence, scope, content } in entries {
        let (reach, ids) = match content {
            Content::Data(partition) => {
                let (rows, vector, delete_groups) = (Some(rows), None, Vec::new());
                data.push((
                    scope,
                    DataFile { location, path, rows, partition, sequence, vector, delete_groups },
                ));
                continue;
            }
            Content::Vector { data_file, offset, bytes } => {
                let id = format!("{path} {offset}");
                let read = Arc::new(move || read_vector(&location, offset, bytes));
                if deletes.vectors.insert(data_file, (sequence, Vector { id, rows, read })).is_some() {
                    return Err(damaged("its snapshot", "a data file has two deletion vectors"));
                }
                continue;
            }
            Content::Positions(Some(data_file)) => (Reach::File(data_file), Vec::new()),
            // Each of their rows names its data file, so looking at too many does no harm.
            Content::Positions(None) if has_unknown_scopes || scope == Scope::Unpartitioned => {
                (Reach::Table, Vec::new())
            }
            Content::Positions(None) => (Reach::Partition(scope), Vec::new()),
            Content::Equalities(ids) if scope == Scope::Unpartitioned => (Reach::Table, ids),
            Content::Equalities(_) if has_unknown_scopes => {
                return Err(unsupported(
                    "it has equality deletes in partitions whose names need escaping in Avro",
                ));
            }
            Content::Equalities(ids) => (Reach::Partition(scope), ids),
        };
        deletes.add(reach, ids, DeleteFile { location, rows, sequence }, schemas)?;
    }
    let files = data.into_iter().map(|(scope, file)| deletes.applied_to(scope, file)).collect();
    Ok((files, deletes.groups))
}

impl Deletes {
    fn add(
        &mut self,
        reach: Reach,
        mut ids: Vec<i32>,
        file: DeleteFile,
        schemas: &Schemas<'_>,
    ) -> Result<()> {
        ids.sort_unstable();
        let next = self.groups.len();
        let at = *self.by_reach.entry(reach).or_default().entry(ids.clone()).or_insert(next);
        if at == next {
            let (kind, fields) = match ids.is_empty() {
                true => (DeleteKind::Positions, position_fields()),
                false => {
                    let fields = ids.iter().map(|&id| schemas.equality_field(id));
                    (DeleteKind::Equalities, fields.collect::<Result<_>>()?)
                }
            };
            self.groups.push(DeleteGroup { kind, fields, files: Vec::new(), print: 0 });
            self.latest.push(i64::MIN);
        }
        self.latest[at] = self.latest[at].max(file.sequence);
        let (group, print) = (&mut self.groups[at], format!("{} {}", file.sequence, file.location));
        group.print = group.print.wrapping_add(xxh3_128(print.as_bytes()));
        group.files.push(file);
        Ok(())
    }

    fn applied_to(&self, scope: Scope, file: DataFile) -> DataFile {
        let vector =
            self.vectors.get(&file.path).filter(|(at, _)| DeleteKind::Positions.applies(*at, file.sequence));
        let applies = |&at: &usize| {
            let kind = self.groups[at].kind;
            // A vector holds all the positions that were deleted before it.
            kind.applies(self.latest[at], file.sequence)
                && (vector.is_none() || kind == DeleteKind::Equalities)
        };
        let reaches = [Reach::Table, Reach::Partition(scope), Reach::File(file.path.clone())];
        let groups = reaches.iter().filter_map(|reach| self.by_reach.get(reach)).flat_map(BTreeMap::values);
        let delete_groups = groups.copied().filter(applies).collect();
        DataFile { vector: vector.map(|(_, vector)| vector.clone()), delete_groups, ..file }
    }
}

fn position_fields() -> Vec<Field> {
    let field = |(id, name, meaning): (i32, &str, Meaning)| Field {
        id,
        name: name.to_owned(),
        kind: FieldType::Plain(meaning),
        nullable: false,
        stored_as: StoredAs::Id { names: Some(vec![name.to_owned()]) },
        default: None,
    };
    [(FILE_PATH, "file_path", Meaning::Text), (POSITION, "pos", Meaning::Signed(64))].map(field).into()
}

fn read_vector(file: &Location, offset: u64, bytes: u64) -> Result<RowNumbers> {
    let reader = file.open().map_err(|error| lost(file, &error))?;
    let broken = || damaged(file, "a deletion vector is damaged");
    let end = offset.checked_add(bytes).filter(|&end| end <= reader.size()).ok_or_else(broken)?;
    parse_vector(&reader.read_range(offset..end).map_err(|error| lost(file, &error))?).ok_or_else(broken)
}

/// A length, a magic number, a bitmap, and a checksum of those two.
fn parse_vector(blob: &[u8]) -> Option<RowNumbers> {
    let (length, rest) = blob.split_first_chunk()?;
    let (body, checksum) = rest.split_last_chunk()?;
    let is_whole = u32::from_be_bytes(*length) as usize == body.len()
        && u32::from_be_bytes(*checksum) == crc32fast::hash(body);
    RowNumbers::deserialize_from(body.strip_prefix(&VECTOR_MAGIC).filter(|_| is_whole)?).ok()
}
