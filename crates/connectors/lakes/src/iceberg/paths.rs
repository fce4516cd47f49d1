//! From the paths in a table's metadata, which are absolute, to its files.

use ::iceberg::spec::TableMetadata;
use rowproof_model::{Error, Result};
use rowproof_objects::Location;

use crate::folder_of_metadata;

pub(crate) struct Paths {
    /// The table's folder, with the settings by which its store is reached.
    pub(super) root: Location,
    /// Where the metadata says that it is, if it was found elsewhere.
    written_at: Option<String>,
}

impl Paths {
    pub(crate) fn as_written(root: Location) -> Paths {
        Paths { root, written_at: None }
    }

    /// A copy of a table's folder still names the original's files. Reading those would say nothing of the copy.
    pub(super) fn beside(file: &Location, metadata: &TableMetadata) -> Result<Paths> {
        let file = file.canonical()?;
        let leads_to = |path: &str, place: &Location| {
            // Only a path has links, and another bucket may not be open to this user.
            let resolved = |named: Location| if named.is_remote() { Ok(named) } else { named.canonical() };
            file.locate(path.trim_end_matches('/')).and_then(resolved).is_ok_and(|named| named == *place)
        };
        let own_folder = metadata.properties().get("write.metadata.path").zip(file.parent());
        let is_kept_apart = own_folder.is_some_and(|(path, folder)| leads_to(path, &folder));
        let written_at = metadata.location().trim_end_matches('/');
        Ok(match folder_of_metadata(&file).filter(|_| !is_kept_apart) {
            Some(root) if leads_to(written_at, &root) => Paths::as_written(root),
            Some(root) => Paths { root, written_at: Some(written_at.to_owned()) },
            None => Paths::as_written(file.locate(written_at)?),
        })
    }

    pub(super) fn locate(&self, path: &str) -> Result<Location> {
        let Some(written_at) = &self.written_at else { return self.root.locate(path) };
        let below = without_scheme(path).strip_prefix(without_scheme(written_at));
        below.and_then(|below| below.strip_prefix('/')).map(|below| self.root.join(below)).ok_or_else(|| {
            Error::new(format!("it was written at {written_at}, and has a file outside that folder: {path}"))
                .with_help("read the table where it was written, or rewrite its paths for this copy")
        })
    }

    pub(super) fn note(&self) -> Option<String> {
        let written_at = self.written_at.as_ref()?;
        Some(format!("the table was written at {written_at}, and its files are read from {}", self.root))
    }
}

/// The writers of one table may spell a place as `s3://` and `s3a://`, or as `file:///` and `/`.
fn without_scheme(path: &str) -> &str {
    let rest =
        path.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).map_or(path, |(_, rest)| rest);
    rest.trim_start_matches('/')
}
