//! The parquet crate's errors and panics, as ours.

use std::fmt::Display;

use rowproof_model::{Error, Result};
use rowproof_objects::caught;

pub(super) fn broken(cause: impl Display) -> Error {
    let cause = cause.to_string();
    Error::new(format!("it cannot be read as Parquet: {}", cause.trim_start_matches("Parquet error: ")))
        .with_help("check that it is not encrypted, and that it was written and copied to its end")
}

pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(work).unwrap_or_else(|| Err(broken("its data is damaged")))
}
