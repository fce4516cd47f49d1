//! The few requests that are made of an object store. Each blocks, has been retried when it fails, and ends early if
//! its `supervised` work is cancelled. The caller adds the URL to errors.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use rowproof_model::{Error, Result};

#[cfg(feature = "cloud")]
pub(crate) use crate::cloud::open;

pub(crate) trait Store: Send + Sync {
    /// Tells its bucket from one of the same name on another server.
    fn identity(&self) -> &str;

    /// `None` if there is no such object.
    fn head(&self, key: &str) -> Result<Option<Meta>>;

    /// Whether any key starts with `prefix`. The inner error is a refusal to say.
    fn has_any(&self, prefix: &str) -> Result<Result<bool, Error>>;

    /// All pages of the keys that start with `prefix`, or `None` if they are more than `most`. Unless it `is_deep`,
    /// those with a further slash are summed up as folders.
    fn list(&self, prefix: &str, is_deep: bool, most: usize) -> Result<Option<Listed>>;

    /// Starts to fetch `range`, which is not empty, provided that the object still has `tag`.
    fn fetch(&self, key: &str, range: Range<u64>, tag: Option<&str>) -> Result<Arc<dyn Fetch>>;
}

/// A request under way, which is abandoned when it is dropped.
pub(crate) trait Fetch: Send + Sync {
    /// `None` if the object has changed or gone.
    fn wait(&self) -> Result<Option<(Meta, Bytes)>>;
}

#[derive(Clone)]
pub(crate) struct Meta {
    pub bytes: u64,
    pub modified: Option<SystemTime>,
    /// The ETag, without quotes.
    pub tag: Option<String>,
}

/// By whole keys, without any slash at their end.
#[derive(Default)]
pub(crate) struct Listed {
    pub objects: Vec<(String, Meta)>,
    pub folders: Vec<String>,
}

#[cfg(not(feature = "cloud"))]
pub(crate) fn open(_bucket: &crate::bucket::Bucket) -> Result<Arc<dyn Store>> {
    Err(Error::new("this build of rowproof cannot read object stores")
        .with_help("use a packaged rowproof, or build it with `--features cloud`"))
}
