//! Internal to rowproof: Arrow's arrays as the model's columns and values, for every connector that reads them.
//!
//! A `Form` says what a column's values stand for, and `Values` holds a batch of them however Arrow lays them out.
//! They are apart because a format may know more than Arrow's types can say, as Parquet does of its INT96.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod conversion;
mod extension;
mod form;
mod hash;
mod json;
mod meaning;
#[cfg(test)]
mod tests;
mod values;

pub use conversion::{Conversion, Spare, is_nested};
pub use extension::Encoding;
pub use form::{Form, MOST_DEPTH, Member};
pub use meaning::{Meaning, ONLY_NULLS, Unit};
pub use values::Values;
