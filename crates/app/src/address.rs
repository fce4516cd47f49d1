//! A side's address, as it is meant with or without an agent.

use std::sync::Arc;

use rowproof_connectors::agent::{self, via};
use rowproof_model::{Database, Error, Result, Side, Sides, Via};

use crate::shell::quote_for_sh;
use crate::sources;

/// Contacts nothing.
pub(crate) fn open(
    address: &str,
    via: Option<&Via>,
    password_command: Option<&str>,
) -> Result<Arc<dyn Database>> {
    if let Some(several) = sources::in_address(address)? {
        return Ok(sources::open(&several, false, false)?);
    }
    match via {
        Some(via) => agent::open(address, via, password_command),
        None => rowproof_connectors::open_with(address, password_command),
    }
}

/// Without its password, and fit to be used from another folder. A path behind an agent stays as it is.
pub(crate) fn for_later(address: &str, via: Option<&Via>) -> String {
    match via {
        _ if sources::is_several(address) => address.to_owned(),
        Some(_) => rowproof_connectors::without_password(address),
        None => rowproof_connectors::for_later(address),
    }
}

/// The options that name the agents, without secrets.
pub(crate) fn agent_flags(vias: &Sides<Option<Via>>) -> Vec<String> {
    let option = |side: Side| Some([format!("--{side}-via"), via::for_later(vias[side].as_ref()?).command]);
    Side::BOTH.into_iter().filter_map(option).flatten().collect()
}

/// The same agent, for a command that is run in another folder, where a relative path might be another file.
pub(crate) fn from_anywhere(via: &Via, address: &str) -> Via {
    if !agent::is_relative(address) {
        return via.clone();
    }
    Via { command: format!("cd {} || exit; {}", quote_for_sh(&via.folder), via.command), ..via.clone() }
}

/// The same agent, for a new command in the current folder.
pub(crate) fn from_here(via: &Via, address: &str) -> Via {
    let is_here = std::env::current_dir().is_ok_and(|here| here.as_os_str() == via.folder.as_str());
    if is_here { via.clone() } else { from_anywhere(via, address) }
}

/// The agent through which to go on with what was stored: the same one, whether or not it is `given` again.
pub(crate) fn stored_agent(
    side: Side,
    given: Option<&Via>,
    (address, stored): (&str, Option<&Via>),
) -> Result<Option<Via>> {
    let Some(stored) = stored else {
        let error = Error::new(format!("its {side} was not behind an agent"));
        return given.map_or(Ok(None), |_| Err(error.with_help(format!("leave out --{side}-via"))));
    };
    if given.is_some_and(|given| via::normalised(given) != via::normalised(stored)) {
        return Err(Error::new(format!(
            "its {side} was {}, and not behind the agent given",
            agent::shown(address, stored)?
        ))
        .with_help(format!(
            "give --{side}-via the same command, with or without --read-only, or leave it out"
        )));
    }
    if agent::is_relative(address) && !std::path::Path::new(&stored.folder).is_dir() {
        return Err(Error::new(format!(
            "its {side} is a relative path, and its agent was started in {}, which is gone",
            stored.folder
        ))
        .with_help("restore that folder, or start a new run with the whole path"));
    }
    Ok(Some(Via { command: given.unwrap_or(stored).command.clone(), folder: stored.folder.clone() }))
}

/// Where an address leads, however it is spelt, whoever logs in and from whichever folder.
pub(crate) fn location(address: &str, via: Option<&Via>) -> Result<String> {
    if let Some(several) = sources::in_address(address)? {
        return sources::location(several);
    }
    if let Some(via) = via {
        return Ok(format!("{} via {}", agent::location(address)?, via::normalised(via)));
    }
    rowproof_connectors::open(address)?;
    let shown = rowproof_connectors::open(&rowproof_connectors::for_later(address))?.address();
    // Of all the ways to spell an address, a connector keeps only this one, for reports.
    Ok(shown.strip_prefix("mariadb://").map(|rest| format!("mysql://{rest}")).unwrap_or(shown))
}

/// As `location`, and also apart for one relative path behind agents that start in different folders.
pub(crate) fn place(address: &str, via: Option<&Via>) -> Result<String> {
    let folder = via.filter(|_| agent::is_relative(address)).map(|via| via.folder.as_str());
    location(address, via).map(|location| location + folder.unwrap_or_default())
}

pub fn may_hold_password(text: &str) -> bool {
    // libpq allows spaces around the =.
    let lower = text.to_lowercase().replace(char::is_whitespace, "");
    text.contains("://")
        || lower.starts_with("jdbc:")
        || lower.starts_with("adbc:")
        || (text.contains(':') && text.contains('@'))
        || ["password=", "passwd=", "pwd=", "client_secret=", "scram_client_key=", "scram_server_key="]
            .iter()
            .any(|name| lower.contains(name))
}

#[cfg(test)]
mod tests {
    use super::location;

    #[test]
    fn spellings_of_one_address_are_one_location() {
        let same = |one, other| location(one, None).unwrap() == location(other, None).unwrap();
        assert!(same("mysql://a@db/shop", "MariaDB://b:secret@db:3306/shop"));
        assert!(same("postgres://a@db/shop", "postgresql://b:secret@db:5432/shop"));
        assert!(!same("mysql://a@db/shop", "mariadb://a@db:3307/shop"));
        assert!(!same("mysql://a@db:1/shop", "postgres://a@db:1/shop"));
    }
}
