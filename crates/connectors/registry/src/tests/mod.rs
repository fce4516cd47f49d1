//! What involves more than one connector.

mod addresses;
mod digests;
mod files;
mod hashing;
mod structure;
