//! The connector's entry in the registry.

use rowproof_entry::Connector;
use rowproof_net::Url;

use super::address::open;
use super::url::parse;

pub const CONNECTOR: Connector = Connector {
    schemes: &["mysql", "mariadb"],
    form: "mysql://USER@HOST/DATABASE",
    open,
    without_password: |address| Ok(parse(address)?.without_password()),
    for_later: |address| Ok(parse(address)?.without_password()),
    location: |address| Ok(Url { user: None, ..parse(address)? }.spelled_as("mysql", 3306)),
    local_identity: |_| None,
    unpack_script: rowproof_entry::unpack_script::<super::write::MySqlScript>,
};
