//! Internal to rowproof: which files and rows make up a version of a Delta Lake or Iceberg table.
//!
//! The formats' own crates read the logs and manifests, and what they find is handed on as a plain `Snapshot`. No row
//! is read here: their readers convert values, and ours must stay exact.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

#[cfg(feature = "lakes")]
mod catalog;
mod choice;
#[cfg(feature = "lakes")]
mod delta;
mod field;
#[cfg(feature = "lakes")]
mod iceberg;
mod lake;
mod login;
mod snapshot;
#[cfg(not(feature = "lakes"))]
mod unbuilt;
#[cfg(feature = "lakes")]
mod values;

#[cfg(not(feature = "lakes"))]
use unbuilt::{catalog, delta, iceberg};

pub use catalog::Catalog;
pub use choice::Choice;
pub use field::{Field, FieldType, StoredAs};
pub use lake::{Format, Lake, folder_of_metadata};
pub use login::{CatalogLogin, Secret};
pub use roaring::RoaringTreemap as RowNumbers;
pub use snapshot::{DataFile, DeleteFile, DeleteGroup, DeleteKind, Partition, Snapshot, Vector};
