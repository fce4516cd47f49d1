//! The connector's entry in the registry.

use rowproof_entry::{Connector, plain_path};

use super::address::{absolute, open, path_in};

pub const CONNECTOR: Connector = Connector {
    schemes: &["sqlite"],
    form: "sqlite:PATH",
    open: |address, _| open(address),
    without_password: |address| Ok(address.to_owned()),
    for_later: |address| Ok(absolute(address)),
    location: |address| Ok(format!("sqlite:{}", plain_path(path_in(address))?)),
    local_identity: |_| Some("sqlite/".to_owned()),
    unpack_script: rowproof_entry::unpack_script::<super::write::SqliteScript>,
};
