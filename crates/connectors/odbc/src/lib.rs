//! Internal to rowproof: any database that has an ODBC driver. Without the feature `odbc` it only reads addresses,
//! which may be meant for an agent that has the feature.

#![cfg_attr(all(feature = "odbc", not(test)), warn(unused_crate_dependencies))]

#[cfg(not(feature = "odbc"))]
mod absent;
#[cfg_attr(not(feature = "odbc"), allow(dead_code))]
mod address;
#[cfg(feature = "odbc")]
mod driver;

use rowproof_entry::Connector;

#[cfg(not(feature = "odbc"))]
use absent as driver;
pub use address::{Attribute, attributes, in_braces};
use address::{identity_on_this_host, location, without_password};
pub use driver::installed_drivers;

pub const CONNECTOR: Connector = Connector {
    schemes: &["odbc"],
    form: "odbc:CONNECTION-STRING",
    open: driver::open,
    without_password,
    for_later: without_password,
    location,
    local_identity: identity_on_this_host,
    unpack_script: driver::unpack_script,
};
