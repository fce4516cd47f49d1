//! Internal to rowproof: files on a disk or in an object store. No other crate knows which of the two it reads.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod blocks;
mod bucket;
#[cfg(feature = "cloud")]
mod cloud;
mod guard;
mod location;
mod object;
mod reader;
mod stamp;
mod store;
mod supervision;
#[cfg(test)]
mod tests;

pub use bucket::is_url;
#[cfg(feature = "cloud")]
pub use cloud::{aws_login, runtime, store_error, wait_for};
pub use guard::caught;
pub use location::Location;
pub use reader::Reader;
pub use stamp::{Stamp, changed, unreadable};
pub use supervision::{check_cancelled, contained, in_parallel, supervised};
