//! The licences and notices of the crates that are compiled into the program.
//!
//! This is not left to cargo-about, which gathers licences but not the NOTICE files that Apache-2.0 says to pass on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::cargo;
use crate::metadata::{Metadata, Package};
use crate::system::{output_of, read};

pub const FILE: &str = "THIRD-PARTY-NOTICES";

const PREFACE: &str = "\
rowproof holds Rust's standard library (MIT OR Apache-2.0), SQLite (public domain) and the crates below, unchanged.
Each crate's source is in its repository, and in Cargo's registry under its name and version. The licence files
that the crates ship follow the list. A build with ODBC links the system's unixODBC (LGPL-2.1-or-later) dynamically.
Where a choice is offered, as of BSD or GPL for zstd, rowproof takes the permissive licence.

";

/// `selection` holds the arguments with which cargo built the program.
pub fn text(metadata: &Metadata, selection: &[&str]) -> Result<String, String> {
    let (mut notices, mut holders) = (PREFACE.to_owned(), BTreeMap::<_, BTreeSet<_>>::new());
    for package in shipped(metadata, selection)? {
        let files: Vec<_> = package.files()?.into_iter().filter(|file| is_notice(file)).collect();
        notices += &entry(package, !files.is_empty());
        for file in files {
            holders.entry(read(&package.folder().join(file))?).or_default().insert(package.name.as_str());
        }
    }
    let mut texts: Vec<_> = holders.into_iter().map(|(text, names)| (Vec::from_iter(names), text)).collect();
    texts.sort();
    let rule = "=".repeat(80);
    notices
        .extend(texts.iter().map(|(names, text)| format!("\n{rule}\n{}\n{rule}\n{text}", names.join(", "))));
    Ok(notices)
}

/// The metadata alone would add what only the tests and the benchmark need.
fn shipped<'a>(metadata: &'a Metadata, selection: &[&str]) -> Result<Vec<&'a Package>, String> {
    let tree = output_of(cargo().args(["tree", "--edges", "normal", "--prefix", "none"]).args(selection))?;
    let listed: BTreeSet<_> = tree.lines().filter_map(|line| line.split(" (").next()).collect();
    let is_listed = |package: &&Package| listed.contains(&*format!("{} v{}", package.name, package.version));
    Ok(metadata.packages.iter().filter(|package| !package.is_ours()).filter(is_listed).collect())
}

/// At any depth, since some crates bundle others' code.
fn is_notice(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let starts = ["licen", "unlicen", "copying", "copyright", "notice"];
    starts.iter().any(|start| name.starts_with(start)) && !name.ends_with(".rs")
}

fn entry(package: &Package, has_files: bool) -> String {
    let [licence, repository] =
        [&package.license, &package.repository].map(|text| text.as_deref().unwrap_or("-"));
    let line = format!("{} {}: {licence}; {repository}\n", package.name, package.version);
    if has_files {
        line
    } else {
        format!("{line}  It ships no licence file. By {}\n", package.authors.join(", "))
    }
}
