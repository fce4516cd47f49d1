//! Internal to rowproof: digests for any connector, computed in this process from the rows that it reads.
//!
//! The scheme is `LOCAL_SCHEME`. Reads under any other scheme go to the inner connection as they are.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod connection;
mod forms;
mod hasher;
mod index;
mod request;
mod scan;
mod sums;

use std::sync::Arc;

use rowproof_model::{Connection, Database, Instance, OneServer, Result, WriteOptions, Writer, pass_on};

use connection::HashingConnection;
pub use index::{KeyIndex, find_by_scan};

/// `inner`, with connections that also hash rows.
pub fn around(inner: Arc<dyn Database>) -> Arc<dyn Database> {
    Arc::new(HashingDatabase(inner))
}

struct HashingDatabase(Arc<dyn Database>);

#[deny(clippy::missing_trait_methods)]
impl Database for HashingDatabase {
    pass_on! { to self.0;
        fn address(self: &Self) -> String;
        fn one_server(self: &Self) -> Option<&OneServer>;
        fn writer(self: &Self, options: &WriteOptions) -> Result<Box<dyn Writer>>;
        fn instance(self: &Self) -> Option<Instance>;
        fn move_on(self: &Self) -> bool;
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(HashingConnection(self.0.connect()?)))
    }
}
