//! Which rows of a data file are deleted. Every kind of delete ends as a bitmap of row numbers, which is worked out when
//! the file is first read.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use rowproof_lakes::{DataFile, DeleteFile, DeleteGroup, DeleteKind, RowNumbers, Snapshot, Vector};
use rowproof_model::{Error, Fill, Hashers, Hashes, Result, RowHasher, Value, try_each_batch};
use rowproof_objects::check_cancelled;
use xxhash_rust::xxh3::Xxh3;

use super::part::{StoredFile, open_listed};
use crate::file::TableFile;
use crate::parquet::ParquetFile;
use crate::table::Origin;

/// Each takes up to about 50 bytes, until all the data files that it is for have been read.
const MOST_EQUALITIES: u64 = 10_000_000;

/// Two hashes of 64 bits under different salts, so that no two keys are ever taken for each other.
type Key = (u64, u64);

/// One for each of a snapshot's groups of delete files.
pub(super) struct Groups(Vec<Arc<Group>>);

struct Group {
    snapshot: Arc<Snapshot>,
    at: usize,
    content: Mutex<Option<Arc<Content>>>,
}

#[derive(Default)]
struct Content {
    /// By the data file's path, with the sequence number of each delete file.
    positions: HashMap<Vec<u8>, Vec<(i64, RowNumbers)>>,
    /// With the highest sequence number that deletes each.
    keys: HashMap<Key, i64>,
}

pub(super) struct Deleted {
    /// The same only for the same deletes.
    pub print: u128,
    state: Mutex<State>,
}

enum State {
    /// Once no file is in this state for a group, its content is freed.
    Unread {
        path: String,
        sequence: i64,
        vector: Option<Vector>,
        groups: Vec<Arc<Group>>,
    },
    Read(Option<Arc<RowNumbers>>),
}

impl Groups {
    pub(super) fn of(snapshot: &Arc<Snapshot>) -> Result<Groups> {
        let used: BTreeSet<usize> =
            snapshot.files.iter().flat_map(|file| file.delete_groups.clone()).collect();
        let used = used.into_iter().filter_map(|at| snapshot.delete_groups.get(at));
        let files = used.filter(|group| group.kind == DeleteKind::Equalities).flat_map(|group| &group.files);
        let keys = files.fold(0, |keys: u64, file| keys.saturating_add(file.rows));
        if keys > MOST_EQUALITIES {
            return Err(Error::new(format!(
                "it has {keys} equality deletes, and rowproof holds at most {MOST_EQUALITIES}"
            ))
            .with_help("compact the table, as rewrite_data_files does"));
        }
        let group = |at| Arc::new(Group { snapshot: Arc::clone(snapshot), at, content: Mutex::default() });
        Ok(Groups((0..snapshot.delete_groups.len()).map(group).collect()))
    }

    pub(super) fn deleted_from(&self, file: &DataFile) -> Deleted {
        let groups = Vec::from_iter(file.delete_groups.iter().filter_map(|&at| self.0.get(at).cloned()));
        let mut print = Xxh3::new();
        print.update(
            format!("{} {:?}", file.sequence, file.vector.as_ref().map(|vector| &vector.id)).as_bytes(),
        );
        groups.iter().for_each(|group| print.update(&group.files().print.to_le_bytes()));
        let (path, sequence, vector) = (file.path.clone(), file.sequence, file.vector.clone());
        Deleted {
            print: print.digest128(),
            state: Mutex::new(State::Unread { path, sequence, vector, groups }),
        }
    }
}

impl Deleted {
    /// `None` if there are none.
    pub(super) fn rows(&self, file: &StoredFile) -> Result<Option<Arc<RowNumbers>>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let (path, sequence, vector, groups) = match &*state {
            State::Read(rows) => return Ok(rows.clone()),
            State::Unread { path, sequence, vector, groups } => (path, *sequence, vector, groups),
        };
        let mut rows = vector.as_ref().map(read_vector).transpose()?.unwrap_or_default();
        for group in groups {
            let (content, kind) = (group.content()?, group.files().kind);
            let applies = |delete: i64| kind.applies(delete, sequence);
            for (_, some) in
                content.positions.get(path.as_bytes()).into_iter().flatten().filter(|it| applies(it.0))
            {
                rows |= some;
            }
            if !content.keys.is_empty() {
                let origins: Option<Vec<_>> =
                    group.files().fields.iter().map(|field| file.origin(field)).collect();
                let origins =
                    origins.ok_or_else(|| damaged("its deletes are by a column that was not opened"))?;
                each_key(&file.parquet, &origins, |number, key| {
                    if content.keys.get(&key).is_some_and(|&delete| applies(delete)) {
                        rows.insert(number);
                    }
                })?;
            }
        }
        if rows.max().is_some_and(|last| last >= file.parquet.shape().rows) {
            return Err(damaged("its table deletes a row beyond its end"));
        }
        let rows = (!rows.is_empty()).then(|| Arc::new(rows));
        *state = State::Read(rows.clone());
        Ok(rows)
    }
}

fn read_vector(vector: &Vector) -> Result<RowNumbers> {
    let rows = (vector.read)()?;
    if rows.len() == vector.rows {
        Ok(rows)
    } else {
        Err(damaged("its deletion vector has another size than is on record"))
    }
}

impl Group {
    fn files(&self) -> &DeleteGroup {
        &self.snapshot.delete_groups[self.at]
    }

    fn content(&self) -> Result<Arc<Content>> {
        let mut known = self.content.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(content) = &*known {
            return Ok(Arc::clone(content));
        }
        let (group, mut content) = (self.files(), Content::default());
        for file in group.files.iter().filter(|file| file.rows > 0) {
            let (parquet, _) = open_listed(&file.location, Some(file.rows))?;
            content.add(group, file, parquet).map_err(|error| error.context(&file.location))?;
        }
        Ok(Arc::clone(known.insert(Arc::new(content))))
    }
}

impl Content {
    fn add(&mut self, group: &DeleteGroup, file: &DeleteFile, mut parquet: ParquetFile) -> Result<()> {
        let columns: Option<Vec<usize>> =
            parquet.fit(&Vec::from_iter(&group.fields), None)?.into_iter().collect();
        let columns = columns.ok_or_else(|| damaged("it lacks a column that it deletes rows by"))?;
        if group.kind == DeleteKind::Positions {
            return self.add_positions(&parquet, &columns, file.sequence);
        }
        let origins = Vec::from_iter(columns.into_iter().map(Origin::Stored));
        each_key(&parquet, &Vec::from_iter(&origins), |_, key| {
            let latest = self.keys.entry(key).or_insert(file.sequence);
            *latest = file.sequence.max(*latest);
        })
    }

    fn add_positions(&mut self, parquet: &ParquetFile, columns: &[usize], sequence: i64) -> Result<()> {
        let (mut scan, mut found) =
            (parquet.scan(columns, 0..parquet.shape().pieces)?, Vec::<(Vec<u8>, RowNumbers)>::new());
        try_each_batch(&mut |batch| check_cancelled().and_then(|()| scan.fill(batch)), |batch| {
            for row in batch.rows() {
                let number =
                    row.get(1).and_then(Value::as_i128).and_then(|number| u64::try_from(number).ok());
                let (Some(Value::Text(path)), Some(number)) = (row.get(0), number) else {
                    return Err(damaged("it has a row without a path or a position"));
                };
                // Writers sort the rows by path.
                match found.last_mut().filter(|(last, _)| last == path) {
                    Some((_, numbers)) => numbers.extend([number]),
                    None => found.push((path.to_vec(), RowNumbers::from_iter([number]))),
                }
            }
            Ok(())
        })?;
        found
            .into_iter()
            .for_each(|(path, rows)| self.positions.entry(path).or_default().push((sequence, rows)));
        Ok(())
    }
}

/// Gives `take` the number of each row, and the key that its values from `origins` make.
fn each_key(parquet: &ParquetFile, origins: &[&Origin], mut take: impl FnMut(u64, Key)) -> Result<()> {
    let (mut columns, mut constants) = (Vec::new(), Vec::new());
    for origin in origins {
        constants.push(match origin {
            Origin::Stored(at) => {
                columns.push(*at);
                None
            }
            Origin::Folder(value) => value.as_row().get(0),
        });
    }
    let inputs = Vec::from_iter((0..origins.len()).map(|at| (at, false)));
    let [row, key] = [1, 2].map(|salt| RowHasher::new(salt, &inputs).without(&constants));
    let (mut scan, hashers) = (parquet.scan(&columns, 0..parquet.shape().pieces)?, Hashers { row, key });
    let (mut hashes, mut fill, mut numbers) = (Hashes::default(), Fill::More, 0..);
    while fill == Fill::More {
        check_cancelled()?;
        fill = scan.fill_hashes(&hashers, &mut hashes)?;
        let keys = hashes.rows.iter().copied().zip(hashes.keys.iter().copied());
        keys.zip(&mut numbers).for_each(|(key, number)| take(number, key));
    }
    Ok(())
}

fn damaged(how: &str) -> Error {
    Error::new(how).with_help("check that another reader opens the table")
}
