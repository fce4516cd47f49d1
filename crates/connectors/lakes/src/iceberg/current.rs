//! Which of the metadata files in a table's folder is the current one.
//!
//! A table without a catalog commits by creating `vN.metadata.json`, so the highest number is current. Any other is
//! current once its catalog says so, and the folder may also hold commits that failed and tables that were dropped.

use std::collections::{BTreeMap, HashSet};

use ::iceberg::spec::TableMetadata;
use rowproof_model::{Error, Result};
use rowproof_objects::Location;

use crate::lake::{METADATA, is_metadata_file};

const HINT: &str = "version-hint.text";
/// Of the files that the newest one's history does not account for.
const MOST_EXAMINED: usize = 50;

pub(super) struct Current {
    pub file: Location,
    pub metadata: TableMetadata,
    pub doubt: Option<String>,
}

pub(super) fn find(root: &Location) -> Result<Current> {
    // The hint is written after its file, so one that is read before the listing is never ahead of that.
    let (folder, mut numbered) = (root.join(METADATA), BTreeMap::<Option<u64>, Vec<Location>>::new());
    let hint = folder.join(HINT).exists()?.then(|| super::bytes(&folder.join(HINT))).transpose()?;
    for file in folder.entries()?.into_iter().filter(is_metadata_file) {
        numbered.entry(number(&file.name())).or_default().push(file);
    }
    let (highest, file) = match numbered.last_key_value().map(|(number, files)| (*number, files.as_slice())) {
        Some((number, [only])) => (number, only.clone()),
        Some((_, [one, other, ..])) => return Err(unclear(one, &format!("{} may be as new", other.name()))),
        _ => return Err(Error::new("it has no metadata file").with_help("check that the table still exists")),
    };
    let is_own_commit = file.name().starts_with('v');
    if let Some(hint) = &hint {
        let hinted = number(String::from_utf8_lossy(hint).trim());
        if hinted > highest || (hinted < highest && !is_own_commit) {
            return Err(unclear(&file, &format!("{HINT} names another")));
        }
    }
    let metadata = super::metadata(&file)?;
    let strays = strays(&numbered, &file, &metadata);
    if strays.len() > MOST_EXAMINED {
        return Err(unclear(&file, "many others are not in its history"));
    }
    for stray in strays {
        let other = super::metadata(stray)?;
        if other.uuid() != metadata.uuid() {
            return Err(unclear(&file, &format!("{} is of another table", stray.name())));
        } else if other.last_updated_ms() > metadata.last_updated_ms() {
            return Err(unclear(&file, &format!("{} was written later", stray.name())));
        }
    }
    let doubt = format!(
        "only its catalog knows whether the folder's newest metadata, {}, was committed",
        file.name()
    );
    Ok(Current { file, metadata, doubt: (!is_own_commit && hint.is_none()).then_some(doubt) })
}

/// The files that are not plainly its ancestors. Its log lists only the latest of those, and the earlier ones have a
/// number each, in a row.
fn strays<'a>(
    numbered: &'a BTreeMap<Option<u64>, Vec<Location>>,
    newest: &Location,
    metadata: &TableMetadata,
) -> Vec<&'a Location> {
    let logged = metadata.metadata_log().iter().filter_map(|entry| entry.metadata_file.rsplit('/').next());
    let known: HashSet<String> = logged.map(str::to_owned).chain([newest.name()]).collect();
    let first_known = known.iter().filter_map(|name| number(name)).min();
    let mut strays = Vec::new();
    for (&number, files) in numbered {
        let has_next = number.is_some_and(|number| numbered.contains_key(&number.checked_add(1)));
        if number >= first_known || files.len() > 1 || !has_next {
            strays.extend(files.iter().filter(|file| !known.contains(&file.name())));
        }
    }
    strays
}

/// Of `v12.metadata.json` or `00012-UUID.metadata.json`. A name that is a bare UUID has none.
fn number(name: &str) -> Option<u64> {
    let stem = name.split('.').next()?;
    let digits =
        stem.split_once('-').map_or(stem, |(digits, rest)| if rest.len() >= 36 { digits } else { "" });
    digits.strip_prefix('v').unwrap_or(digits).parse().ok()
}

fn unclear(file: &Location, why: &str) -> Error {
    Error::new(format!("its folder does not show that {} is the current metadata, since {why}", file.name()))
        .with_help("give the address of its catalog, or the path of the metadata file that the catalog names")
}
