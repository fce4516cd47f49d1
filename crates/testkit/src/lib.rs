//! Internal to rowproof: real databases for its tests and benchmarks.
//!
//! - [`Scratch`] is a fresh database on a shared server. Most tests need nothing else.
//! - [`Server`] is a private server, for a test that needs its own settings, TLS or a pooler.
//! - [`Virtuoso`] is a fresh database on an engine that only ODBC reaches.
//! - [`Replica`] is a pair of servers that replicate, and [`Load`] keeps writing to one. A [`Cluster`] has two peers.
//! - [`Replicator`] copies changes from MariaDB to PostgreSQL, and can lose some.
//! - [`Authority`] issues certificates, and [`Proxy`] counts, slows, stalls or cuts a connection.
//! - [`Seaweed`] is an S3 store and an Iceberg catalog, and [`HttpProxy`] spoils its answers.
//! - [`fuzz`] mutates samples for a parser.
//!
//! The servers are driven through their vendors' own clients, so that a fault in a connector cannot
//! hide itself by also being in the test's set-up.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]
// A broken set-up is a failed test, so everything here panics with a message rather than returning errors.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod authority;
mod command;
mod endpoint;
pub mod fuzz;
mod load;
pub mod programs;
mod proxy;
mod replica;
mod replicator;
mod scratch;
mod server;
pub mod sqlite;
#[cfg(test)]
mod tests;

pub use authority::{Authority, Identity};
pub use endpoint::{Endpoint, Engine, Flavor};
pub use load::Load;
pub use proxy::{Answer, Effect, HttpProxy, Link, Proxy, Way};
pub use replica::{Replica, Replication, wait_until};
pub use replicator::Replicator;
pub use scratch::{Scratch, User};
pub use server::cluster::Cluster;
pub use server::seaweed::Seaweed;
pub use server::virtuoso::Virtuoso;
pub use server::{Server, ServerBuilder};
