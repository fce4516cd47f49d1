//! What an address asks of a lake, as in `PATH?version=3`.

use jiff::tz::TimeZone;
use percent_encoding::percent_decode_str;
use rowproof_model::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choice {
    /// A number, or the name of an Iceberg branch or tag.
    pub version: Option<String>,
    pub as_of: Option<jiff::Timestamp>,
    /// For those timestamps in a Delta table's partition values that state none.
    pub partition_zone: Option<TimeZone>,
    /// Whether an Iceberg folder's newest metadata file may be taken as committed, where the folder does not show it.
    pub(crate) takes_newest_metadata: bool,
    /// The words of a `Snapshot::print` after its first. They overrule `version` and `as_of`.
    pub(crate) planned: Vec<String>,
}

impl Choice {
    pub const NAMES: [&str; 4] = ["version", "as-of", "partition-zone", "metadata"];

    /// The path, and the parameters that follow it. A `?` that none of `NAMES` follows is part of the path.
    pub fn split(address: &str) -> (&str, &str) {
        let is_ours = |(_, query): &(&str, &str)| {
            query.split_once('=').is_some_and(|(name, _)| Choice::NAMES.contains(&name))
        };
        address.rsplit_once('?').filter(is_ours).unwrap_or((address, ""))
    }

    /// From the second half of `split`.
    pub fn parse(query: &str) -> Result<Choice> {
        let mut choice = Choice::default();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            choice.set(name, &percent_decode_str(value).decode_utf8_lossy())?;
        }
        Ok(choice)
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let wrong = |wanted: &str| Error::new(format!("the address's `{name}` is not {wanted}"));
        match name {
            "version" | "as-of" if self.version.is_some() || self.as_of.is_some() => {
                return Err(Error::new("the address asks for two versions")
                    .with_help("give `version` or `as-of`, once"));
            }
            "version" if value.is_empty() => return Err(wrong("given").with_help("write it as ?version=3")),
            "version" => self.version = Some(value.to_owned()),
            "as-of" => {
                let help = "write it as ?as-of=2026-03-01T02:00:00Z";
                self.as_of = Some(value.parse().map_err(|_| wrong("a time with an offset").with_help(help))?);
            }
            "partition-zone" => {
                let zone = if value == "UTC" { Ok(TimeZone::UTC) } else { TimeZone::get(value) };
                let help = "give a name such as UTC or Europe/Berlin";
                self.partition_zone = Some(zone.map_err(|_| wrong("a known time zone").with_help(help))?);
            }
            "metadata" if value == "newest" => self.takes_newest_metadata = true,
            "metadata" => return Err(wrong("`newest`").with_help("write it as ?metadata=newest")),
            _ => {
                return Err(Error::new("the address has a parameter that a lake does not take")
                    .with_help(format!("they are {}", Choice::NAMES.join(", "))));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_parameters_end_a_path() {
        assert_eq!(Choice::split("a?b/t?version=3"), ("a?b/t", "version=3"));
        assert_eq!(Choice::split("what?.csv"), ("what?.csv", ""));
        assert_eq!(Choice::split("t?v=3"), ("t?v=3", ""));
    }

    #[test]
    fn a_doubtful_choice_is_an_error() {
        let at = Choice::parse("as-of=2026-03-01T03:00:00+01:00").unwrap().as_of.unwrap();
        assert_eq!(at.to_string(), "2026-03-01T02:00:00Z");
        let two = ["version=1&version=2", "version=1&as-of=2026-03-01T02:00:00Z"];
        for query in
            ["as-of=2026-03-01", "as-of=2026-03-01T02:00:00", "version=", "version=1&x=2"].iter().chain(&two)
        {
            assert!(Choice::parse(query).is_err(), "{query}");
        }
    }
}
