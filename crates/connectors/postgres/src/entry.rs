//! The connector's entry in the registry.

use rowproof_entry::Connector;
use rowproof_model::Result;

use super::config::url::parse;

pub const CONNECTOR: Connector = Connector {
    schemes: &["postgres", "postgresql"],
    form: "postgres://USER@HOST/DATABASE",
    open: super::open,
    without_password: |address| Ok(parse(address)?.without_password()),
    for_later: |address| Ok(parse(address)?.without_password()),
    location,
    local_identity: |_| None,
    unpack_script: rowproof_entry::unpack_script::<super::write::PostgresScript>,
};

fn location(address: &str) -> Result<String> {
    let mut url = parse(address)?;
    // Without a database, the server takes the one of the user's name.
    url.user = url.user.take().filter(|_| url.database.is_none());
    Ok(url.spelled_as("postgres", 5432))
}
