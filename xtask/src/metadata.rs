//! What cargo knows of the workspace and of its dependencies on this platform.

use std::path::PathBuf;

use serde::Deserialize;

use crate::cargo;
use crate::system::{files_under, output_of};

#[derive(Deserialize)]
pub struct Metadata {
    pub packages: Vec<Package>,
    pub target_directory: PathBuf,
    pub workspace_root: PathBuf,
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub version: String,
    pub description: Option<String>,
    pub authors: Vec<String>,
    pub repository: Option<String>,
    pub license: Option<String>,
    /// Absent for our own.
    source: Option<String>,
    manifest_path: PathBuf,
}

impl Metadata {
    pub fn read() -> Result<Metadata, String> {
        let arguments = "metadata --format-version 1 --locked --all-features --filter-platform host-tuple";
        serde_json::from_str(&output_of(cargo().args(arguments.split(' ')))?)
            .map_err(|error| format!("cannot read cargo's metadata: {error}"))
    }

    pub fn program(&self) -> Result<&Package, String> {
        let package = self.packages.iter().find(|package| package.name == "rowproof");
        Ok(package.ok_or("the workspace has no package called rowproof")?)
    }
}

impl Package {
    pub fn is_ours(&self) -> bool {
        self.source.is_none()
    }

    pub fn folder(&self) -> PathBuf {
        self.manifest_path.with_file_name("")
    }

    pub fn files(&self) -> Result<Vec<PathBuf>, String> {
        files_under(&self.folder())
    }
}
