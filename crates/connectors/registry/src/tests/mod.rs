//! What involves more than one connector.

mod addresses;
mod digests;
mod hashing;
mod structure;
