//! A key in a bucket, seen as a file or a folder. It remembers what it first was, so that nothing is asked twice and
//! every read is of the same version.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rowproof_model::{Error, ErrorKind, Result};

use crate::bucket::{Bucket, Cloud};
use crate::stamp::changed;
use crate::store::{self, Fetch, Listed, Meta, Store};
use crate::supervision::in_parallel;

/// Hadoop's older connectors mark a folder with an empty object whose name ends so.
const FOLDER_MARK: &str = "_$folder$";

#[derive(Clone)]
pub(crate) struct Object {
    pub bucket: Arc<Bucket>,
    /// Without a slash at either end. It is empty for the whole bucket.
    pub key: String,
    /// Whether an object of this very name is to be passed over.
    only_folder: bool,
    seen: Arc<OnceLock<Seen>>,
}

pub(crate) enum Seen {
    Absent,
    /// If `Meta` has no tag, the first answer gives the one that all others must have.
    File(Meta, OnceLock<Option<String>>),
    /// With its entries, if it is part of a tree.
    Folder(Option<Vec<Object>>),
}

impl Seen {
    fn file(meta: Meta) -> Seen {
        Seen::File(meta, OnceLock::new())
    }
}

impl Object {
    pub(crate) fn new(bucket: Arc<Bucket>, key: &str) -> Object {
        let only_folder = key.ends_with('/');
        Object { bucket, key: key.trim_end_matches('/').to_owned(), only_folder, seen: Arc::default() }
    }

    /// The same however the URL is spelled, and whoever logs in.
    pub(crate) fn place(&self) -> (Cloud, Option<&str>, &str, &str) {
        let Bucket { cloud, name, account, .. } = &*self.bucket;
        (*cloud, account.as_ref().map(|(name, _)| name.as_str()), name, &self.key)
    }

    pub(crate) fn name(&self) -> &str {
        if self.key.is_empty() { &self.bucket.name } else { last_name(&self.key) }
    }

    /// How the keys inside it start.
    pub(crate) fn prefix(&self) -> String {
        if self.key.is_empty() { String::new() } else { format!("{}/", self.key) }
    }

    pub(crate) fn identity(&self) -> Result<String> {
        self.ask(|store| Ok(format!("{}/{}", store.identity(), self.key)))
    }

    pub(crate) fn join(&self, relative: &str) -> Object {
        let joined = Object::new(Arc::clone(&self.bucket), &(self.prefix() + relative));
        let Some(Seen::Folder(Some(entries))) = self.seen.get().filter(|_| !relative.is_empty()) else {
            return joined;
        };
        let (name, rest) =
            relative.split_once('/').map_or((relative, None), |(name, rest)| (name, Some(rest)));
        let from = entries.partition_point(|entry| entry.name() < name);
        let mut named = entries.iter().skip(from).take_while(|entry| entry.name() == name);
        match (named.find(|entry| entry.only_folder || rest.is_none()), rest) {
            (Some(entry), None | Some("")) => entry.clone(),
            (Some(entry), Some(rest)) => entry.join(rest),
            (None, _) => joined.known_as(Seen::Absent),
        }
    }

    pub(crate) fn parent(&self) -> Option<Object> {
        let above = self.key.rsplit_once('/').map_or("", |(above, _)| above);
        (!self.key.is_empty()).then(|| Object::new(Arc::clone(&self.bucket), &format!("{above}/")))
    }

    pub(crate) fn afresh(&self) -> Object {
        match self.seen.get() {
            // A listing shows if it has gone.
            Some(Seen::Folder(_)) => self.known_as(Seen::Folder(None)),
            _ => Object { seen: Arc::default(), ..self.clone() },
        }
    }

    pub(crate) fn with_size(&self, bytes: u64) -> Object {
        self.known_as(Seen::file(Meta { bytes, modified: None, tag: None }))
    }

    pub(crate) fn with_bucket(&self, bucket: Bucket) -> Object {
        Object { bucket: Arc::new(bucket), seen: Arc::default(), ..self.clone() }
    }

    fn known_as(&self, seen: Seen) -> Object {
        let (bucket, only_folder) = (Arc::clone(&self.bucket), matches!(seen, Seen::Folder(_)));
        Object { bucket, key: self.key.clone(), only_folder, seen: Arc::new(seen.into()) }
    }

    pub(crate) fn seen(&self) -> Result<&Seen> {
        if let Some(seen) = self.seen.get() {
            return Ok(seen);
        }
        let found = self.ask(|store| self.look(store))?;
        Ok(self.seen.get_or_init(|| found))
    }

    fn look(&self, store: &dyn Store) -> Result<Seen> {
        if self.key.is_empty() {
            return Ok(Seen::Folder(None));
        }
        let head = match if self.only_folder { Ok(None) } else { store.head(&self.key) } {
            Ok(Some(meta)) if meta.bytes > 0 => return Ok(Seen::file(meta)),
            Err(error) if error.kind() != ErrorKind::Other => return Err(error),
            head => head,
        };
        // A refused HEAD gives no reason, and may only mean that the key is a folder's. An empty object may mark one.
        match (store.has_any(&self.prefix())?, head) {
            (Ok(true), _) => Ok(Seen::Folder(None)),
            (_, Ok(Some(meta))) => Ok(Seen::file(meta)),
            (Err(refusal), _) | (_, Err(refusal)) => Err(refusal),
            (Ok(false), Ok(None)) => Ok(Seen::Absent),
        }
    }

    /// It is none if the store refuses to say.
    pub(crate) fn is_visible_folder(&self) -> Result<bool> {
        match self.seen.get() {
            Some(seen) => Ok(matches!(seen, Seen::Folder(_))),
            None => Ok(self.ask(|store| store.has_any(&self.prefix()))?.unwrap_or(false)),
        }
    }

    pub(crate) fn meta(&self) -> Result<&Meta> {
        match self.seen()? {
            Seen::File(meta, _) => Ok(meta),
            Seen::Folder(_) => Err(Error::new(format!("cannot read {self}: it is a folder"))),
            Seen::Absent => Err(self.absent()),
        }
    }

    pub(crate) fn absent(&self) -> Error {
        Error::new(format!("cannot read {self}: there is no such object or folder"))
            .with_help("check the URL: its case matters, and the only wildcard is a `/*` at its end")
    }

    pub(crate) fn entries(&self) -> Result<Vec<Object>> {
        if let Some(Seen::Folder(Some(entries))) = self.seen.get() {
            return Ok(entries.clone());
        }
        let listed = self.ask(|store| store.list(&self.prefix(), false, usize::MAX))?;
        Ok(self.children(listed.unwrap_or_default(), false))
    }

    /// The same, knowing all that is below it. `None` if that is more than `most` objects.
    pub(crate) fn tree(&self, most: usize) -> Result<Option<Object>> {
        let Seen::Folder(None) = self.seen()? else { return Ok(Some(self.clone())) };
        let listed = self.ask(|store| {
            let listed = store.list(&self.prefix(), true, most)?;
            listed.map(|listed| with_empty_folders(store, &self.key, listed)).transpose()
        })?;
        Ok(listed.map(|listed| self.known_as(Seen::Folder(Some(self.children(listed, true))))))
    }

    /// In the order of their names. If the listing `is_deep`, each knows its own.
    fn children(&self, listed: Listed, is_deep: bool) -> Vec<Object> {
        let prefix = self.prefix();
        // The name of the entry that holds a key, and whether the key is that entry's own.
        let entry_of = |key: &str| {
            let rest = key.strip_prefix(&prefix).filter(|rest| !rest.is_empty())?;
            Some(rest.split_once('/').map_or((rest.to_owned(), true), |(name, _)| (name.to_owned(), false)))
        };
        let mut named = BTreeMap::<String, (Option<Meta>, Option<Listed>)>::new();
        for (key, meta) in listed.objects {
            match entry_of(&key) {
                _ if meta.bytes == 0 && key.ends_with(FOLDER_MARK) => {}
                Some((name, true)) => named.entry(name).or_default().0 = Some(meta),
                Some((name, false)) => {
                    named.entry(name).or_default().1.get_or_insert_default().objects.push((key, meta));
                }
                None => {}
            }
        }
        for key in listed.folders {
            if let Some((name, _)) = entry_of(&key) {
                named.entry(name).or_default().1.get_or_insert_default().folders.push(key);
            }
        }
        let mut children = Vec::new();
        for (name, (meta, below)) in named {
            let child = Object::new(Arc::clone(&self.bucket), &format!("{prefix}{name}"));
            let meta = meta.filter(|meta| meta.bytes > 0 || below.is_none());
            children.extend(meta.map(|meta| child.known_as(Seen::file(meta))));
            let folder = |below| child.known_as(Seen::Folder(is_deep.then(|| child.children(below, true))));
            children.extend(below.map(folder));
        }
        children
    }

    /// Starts to fetch `range`, which is not empty and lies within the object.
    pub(crate) fn fetch(&self, range: Range<u64>) -> Result<Arc<dyn Fetch>> {
        let Seen::File(meta, learnt) = self.seen()? else { return Err(self.absent()) };
        let tag = meta.tag.as_deref().or(learnt.get().and_then(Option::as_deref));
        self.ask(|store| store.fetch(&self.key, range, tag))
    }

    /// The answer is checked too, since a store may ignore the condition.
    pub(crate) fn receive(&self, fetch: &dyn Fetch) -> Result<Bytes> {
        let Seen::File(meta, learnt) = self.seen()? else { return Err(self.absent()) };
        let (now, bytes) = fetch.wait().map_err(|error| self.blame(error))?.ok_or_else(|| changed(self))?;
        let tag = meta.tag.as_ref().or_else(|| learnt.get_or_init(|| now.tag.clone()).as_ref());
        if now.bytes == meta.bytes && now.tag.as_ref() == tag { Ok(bytes) } else { Err(changed(self)) }
    }

    fn ask<T>(&self, request: impl FnOnce(&dyn Store) -> Result<T>) -> Result<T> {
        store::open(&self.bucket).and_then(|store| request(&*store)).map_err(|error| self.blame(error))
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Interrupted {
            error
        } else {
            error.context(format!("cannot read {self}"))
        }
    }
}

/// A listing shows the marker `name/` of an empty folder as an empty object `name`, so each such is asked for. Hidden
/// names are not, since nothing reads them and every folder may have a `_SUCCESS`.
fn with_empty_folders(store: &dyn Store, root: &str, mut listed: Listed) -> Result<Listed> {
    let mut filled = HashSet::from([root]);
    for (key, _) in &listed.objects {
        filled.extend(key.match_indices('/').map(|(at, _)| &key[..at]));
    }
    let is_doubtful = |(key, meta): &&(String, Meta)| {
        let is_hidden = last_name(key).starts_with(['_', '.']) || key.ends_with(FOLDER_MARK);
        meta.bytes == 0 && !is_hidden && !filled.contains(key.as_str())
    };
    let doubtful: Vec<&String> = listed.objects.iter().filter(is_doubtful).map(|(key, _)| key).collect();
    let markers = in_parallel(&doubtful, true, |&key| Ok(store.head(key)?.is_none().then(|| key.clone())))?;
    listed.folders.extend(markers.into_iter().flatten());
    Ok(listed)
}

fn last_name(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or_default()
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.key.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.bucket.shown, self.key)
    }
}
