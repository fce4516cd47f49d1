//! Internal to rowproof: a database behind `rowproof agent`, a process beside the data that is spoken to over its
//! standard input and output.
//!
//! `client` is a connector that forwards each call, and `server` answers it with any other connector, with
//! `hashing` around that. After the `greeting`, one `line` carries a channel for each connection.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod client;
#[cfg(test)]
mod fuzz;
mod greeting;
mod host;
mod line;
mod message;
mod rows;
mod secrets;
mod server;
#[cfg(test)]
mod tests;
mod valid;
pub mod via;

use std::sync::{Mutex, MutexGuard, PoisonError};

use rowproof_entry::{Connector, Open};

pub use client::{Peer, open, with_launch};
pub use greeting::abandon_starts;
pub use server::Agent;

/// The connectors of this build.
#[derive(Clone, Copy)]
pub struct Registry {
    pub connectors: &'static [Connector],
    /// Picks the connector for any address, files included, and opens it.
    pub open: Open,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
