//! Internal to rowproof: what the network connectors share, which is URLs, sockets and TLS. All of it blocks.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod certificate;
#[cfg(test)]
mod fuzz;
mod link;
mod password_command;
mod route;
mod socket;
mod stall;
mod tls;
mod url;

pub use link::{Address, Closer};
pub use password_command::PasswordCommand;
pub use route::{Reached, Route};
pub use socket::Socket;
pub use stall::{Inquiry, stall_limit};
pub use tls::{Tls, TlsOptions, TlsVersion, Verify};
pub use url::{Host, Password, Url};
