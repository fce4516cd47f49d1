//! Where a file or a folder is: at a path, or at an object's URL.

use std::cmp::Ordering;
use std::fmt;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rowproof_model::{Error, Result};

use crate::bucket::{Bucket, Cloud};
use crate::object::{Object, Seen};
use crate::reader::Reader;
use crate::stamp::unreadable;
use crate::supervision::failed;

const FIRST_BYTES: u64 = 16;

/// A path is looked at anew for each question. An object's location, with its clones, remembers what it first saw, and
/// reads nothing but that version. It never shows a secret.
#[derive(Clone)]
pub struct Location(pub(crate) Place);

#[derive(Clone)]
pub(crate) enum Place {
    Local(PathBuf),
    Remote(Object),
    Open(Arc<OpenFile>),
}

/// A file that no path leads to.
pub(crate) struct OpenFile {
    pub file: Arc<File>,
    shown: String,
    name: String,
}

impl Location {
    /// Contacts nothing. A URL's key is taken as it stands, with any `%`.
    pub fn parse(address: &str) -> Result<Location> {
        Ok(match Bucket::parse(address)? {
            Some((bucket, key)) => Object::new(Arc::new(bucket), key).into(),
            None => Path::new(address).into(),
        })
    }

    /// For a file that no path leads to, such as a temporary one. It is in no folder.
    pub fn of_open_file(file: File, shown: &str, name: &str) -> Location {
        let (file, shown, name) = (Arc::new(file), shown.to_owned(), name.to_owned());
        Location(Place::Open(Arc::new(OpenFile { file, shown, name })))
    }

    /// As `parse`, for an address that a file at this location holds. It may be a `file:` URL, and an object in the same
    /// cloud is reached with the same settings.
    pub fn locate(&self, address: &str) -> Result<Location> {
        let Some((mut bucket, key)) = Bucket::parse(address)? else {
            let path =
                ["file://localhost", "file://", "file:"].iter().find_map(|it| address.strip_prefix(it));
            return match (path, address.split_once("://")) {
                (None, Some((scheme, _))) if !scheme.contains('/') => {
                    Err(Error::new(format!("rowproof cannot read {scheme}:// URLs"))
                        .with_help("copy the table to a disk, or to s3://, gs:// or az://"))
                }
                _ => Ok(Path::new(path.unwrap_or(address)).into()),
            };
        };
        if let Place::Remote(Object { bucket: own, .. }) = &self.0
            && own.cloud == bucket.cloud
        {
            (bucket.profile, bucket.settings) = (own.profile.clone(), own.settings.clone());
            bucket.account = bucket.account.or_else(|| own.account.clone());
        }
        Ok(Object::new(Arc::new(bucket), key).into())
    }

    /// Lays `settings`, by the names that the `object_store` crate gives them, over the environment's. Every location
    /// that is derived from this one has them too.
    pub fn with_settings(&self, settings: &[(String, String)]) -> Location {
        self.map(Path::to_owned, |object| {
            let settings = [&object.bucket.settings, settings].concat();
            object.with_bucket(Bucket { settings, ..Bucket::clone(&object.bucket) })
        })
    }

    /// For a file whose size is on record, which spares a request. An object of another size is an error when it is read.
    pub fn with_size(&self, bytes: u64) -> Location {
        self.map(Path::to_owned, |object| object.with_size(bytes))
    }

    /// Without what it remembers.
    pub fn afresh(&self) -> Location {
        self.map(Path::to_owned, Object::afresh)
    }

    pub fn join(&self, relative: &str) -> Location {
        self.map(|path| path.join(relative), |object| object.join(relative))
    }

    fn map(&self, local: impl FnOnce(&Path) -> PathBuf, remote: impl FnOnce(&Object) -> Object) -> Location {
        match &self.0 {
            Place::Local(path) => local(path).into(),
            Place::Remote(object) => remote(object).into(),
            Place::Open(_) => self.clone(),
        }
    }

    pub fn as_local(&self) -> Option<&Path> {
        if let Place::Local(path) = &self.0 { Some(path) } else { None }
    }

    /// Whether it was made by `of_open_file`.
    pub fn is_open_file(&self) -> bool {
        matches!(self.0, Place::Open(_))
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.0, Place::Remote(_))
    }

    /// Its last part, which is empty for a path such as `..`.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.name_bytes()).into_owned()
    }

    /// A file's name need not be UTF-8.
    pub fn name_bytes(&self) -> &[u8] {
        match &self.0 {
            Place::Local(path) => path.file_name().unwrap_or_default().as_encoded_bytes(),
            Place::Remote(object) => object.name().as_bytes(),
            Place::Open(open) => open.name.as_bytes(),
        }
    }

    pub fn parent(&self) -> Option<Location> {
        match &self.0 {
            Place::Local(path) => path.parent().map(Location::from),
            Place::Remote(object) => object.parent().map(Location::from),
            Place::Open(_) => None,
        }
    }

    /// What follows `folder` in it, or all of it if it is elsewhere.
    pub fn below(&self, folder: &Location) -> String {
        let rest = match (&self.0, &folder.0) {
            (Place::Local(path), Place::Local(folder)) => {
                path.strip_prefix(folder).ok().map(|rest| rest.display().to_string())
            }
            (Place::Remote(object), Place::Remote(folder)) if object.bucket.name == folder.bucket.name => {
                object.key.strip_prefix(&folder.prefix()).map(str::to_owned)
            }
            _ => None,
        };
        rest.unwrap_or_else(|| self.to_string())
    }

    /// Without links or `..`. It fails if there is nothing there.
    pub fn canonical(&self) -> Result<Location> {
        match &self.0 {
            Place::Local(path) => path.canonicalize().map(Location::from).map_err(|it| unreadable(self, &it)),
            Place::Remote(object) if self.exists()? => Ok(object.clone().into()),
            Place::Remote(object) => Err(object.absent()),
            Place::Open(_) => Ok(self.clone()),
        }
    }

    /// The same however it is reached.
    pub fn identity(&self) -> Result<String> {
        match &self.0 {
            Place::Local(_) => Ok(self.canonical()?.to_string()),
            Place::Remote(object) => object.identity(),
            Place::Open(open) => Ok(open.shown.clone()),
        }
    }

    pub fn exists(&self) -> Result<bool> {
        match &self.0 {
            Place::Local(path) => Ok(path.exists()),
            Place::Remote(object) => Ok(!matches!(object.seen()?, Seen::Absent)),
            Place::Open(_) => Ok(true),
        }
    }

    /// False if that cannot be told, which fails the `supervised` work.
    pub fn is_dir(&self) -> bool {
        match &self.0 {
            Place::Local(path) => path.is_dir(),
            Place::Remote(object) => matches!(object.seen().map_err(failed), Ok(Seen::Folder(_))),
            Place::Open(_) => false,
        }
    }

    /// False for a pipe, and otherwise as `is_dir`.
    pub fn is_file(&self) -> bool {
        match &self.0 {
            Place::Local(path) => path.is_file(),
            Place::Remote(object) => matches!(object.seen().map_err(failed), Ok(Seen::File(..))),
            Place::Open(_) => true,
        }
    }

    /// Whether it holds a folder called `name`, as far as the user may see. It takes at most one request.
    pub fn has_folder(&self, name: &str) -> Result<bool> {
        match &self.0 {
            Place::Local(path) => Ok(path.join(name).is_dir()),
            Place::Remote(object) => object.join(&format!("{name}/")).is_visible_folder(),
            Place::Open(_) => Ok(false),
        }
    }

    /// Sorted. Each object remembers what the listing said of it.
    pub fn entries(&self) -> Result<Vec<Location>> {
        match &self.0 {
            Place::Local(path) => {
                let listed = path.read_dir().and_then(|all| all.map(|it| Ok(it?.path().into())).collect());
                let mut entries: Vec<Location> = listed.map_err(|error| unreadable(self, &error))?;
                entries.sort();
                Ok(entries)
            }
            Place::Remote(object) => Ok(object.entries()?.into_iter().map(Location::from).collect()),
            Place::Open(_) => Err(unreadable(self, &io::ErrorKind::NotADirectory.into())),
        }
    }

    /// For a folder that is to be walked: one listing answers all questions about it and what is below it.
    pub fn tree(&self) -> Result<Location> {
        Ok(self.tree_of_at_most(usize::MAX)?.unwrap_or_else(|| self.clone()))
    }

    /// As `tree`, but gives up on a folder of more than `most` objects.
    pub fn tree_of_at_most(&self, most: usize) -> Result<Option<Location>> {
        match &self.0 {
            Place::Local(_) => Ok(Some(self.clone())),
            Place::Remote(object) => Ok(object.tree(most)?.map(Location::from)),
            Place::Open(_) => Ok(Some(self.clone())),
        }
    }

    pub fn size(&self) -> io::Result<u64> {
        match &self.0 {
            Place::Local(path) => Ok(path.metadata()?.len()),
            Place::Remote(object) => Ok(object.meta().map_err(failed)?.bytes),
            Place::Open(open) => Ok(open.file.metadata()?.len()),
        }
    }

    /// Up to 16. There are none for a pipe, which opening would wait for, or for a file that cannot be read.
    pub fn first_bytes(&self) -> Vec<u8> {
        let mut start = Vec::new();
        if self.is_file() {
            let _ = self.open().and_then(|file| file.take(FIRST_BYTES).read_to_end(&mut start));
        }
        start
    }

    pub fn open(&self) -> io::Result<Reader> {
        match &self.0 {
            Place::Local(path) => Reader::of_file(path),
            Place::Remote(object) => Reader::of_object(object),
            Place::Open(open) => Reader::of_open_file(Arc::clone(&open.file)),
        }
    }

    fn compared(&self) -> Compared<'_> {
        match &self.0 {
            Place::Local(path) => Compared::Local(path),
            Place::Remote(object) => Compared::Remote(object.place()),
            Place::Open(open) => Compared::Open(Arc::as_ptr(open).addr()),
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Compared<'a> {
    Local(&'a Path),
    Remote((Cloud, Option<&'a str>, &'a str, &'a str)),
    Open(usize),
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.compared() == other.compared()
    }
}

impl Eq for Location {}

impl PartialOrd for Location {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Location {
    fn cmp(&self, other: &Self) -> Ordering {
        self.compared().cmp(&other.compared())
    }
}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.compared().hash(state);
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Local(path) => write!(f, "{}", path.display()),
            Place::Remote(object) => write!(f, "{object}"),
            Place::Open(open) => f.write_str(&open.shown),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Location(Place::Local(path))
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl From<Object> for Location {
    fn from(object: Object) -> Self {
        Location(Place::Remote(object))
    }
}
