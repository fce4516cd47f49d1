//! What the user has said about a file with `--csv KEY=VALUE`. The file must show whatever is left out.

use encoding_rs::Encoding;
use rowproof_model::{Error, Result};

use super::moments::DateOrder;
use super::numbers::Decimal;

const KEYS: &str = "the settings are separator, encoding, quote, escape, header, columns, footer, null, \
                    decimal, dates, years, bytes and types";

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub separator: Option<u8>,
    pub encoding: Option<&'static Encoding>,
    pub quote: Option<Option<u8>>,
    pub backslashes: Option<bool>,
    /// The header's line, or that there is none.
    pub header: Option<Option<u64>>,
    pub columns: Option<Vec<String>>,
    pub footer: Option<bool>,
    pub nulls: Option<Vec<String>>,
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    /// The first of the hundred years that two digits stand for.
    pub years: Option<i32>,
    pub hex: Option<bool>,
    pub is_base64: bool,
    pub inferred: Option<bool>,
}

/// Checks one `KEY=VALUE`.
pub fn check_csv_setting(setting: &str) -> Result<()> {
    Settings::default().set(setting)
}

impl Settings {
    /// A later setting replaces an earlier one, except that NULL markers add up.
    pub fn parse(given: &[String]) -> Result<Settings> {
        let mut settings = Settings::default();
        given.iter().try_for_each(|setting| settings.set(setting))?;
        Ok(settings)
    }

    fn set(&mut self, setting: &str) -> Result<()> {
        let unknown = || Error::new(format!("`{setting}` is not a CSV setting")).with_help(KEYS);
        let (key, value) = setting.split_once('=').ok_or_else(unknown)?;
        let wrong = |takes: &str| {
            Error::new(format!("`{key}` cannot be `{value}`")).with_help(format!("it takes {takes}"))
        };
        let either = |yes: &str, no: &str| match value {
            _ if value == yes || value == no => Ok(Some(value == yes)),
            _ => Err(wrong(&format!("{yes} or {no}"))),
        };
        match key {
            "separator" => {
                self.separator = Some(separator(value).ok_or_else(|| wrong("tab, or one ASCII mark"))?);
            }
            "encoding" => {
                let encoding = Encoding::for_label_no_replacement(value.as_bytes());
                self.encoding = Some(encoding.ok_or_else(|| wrong("a name such as utf-8 or windows-1252"))?);
            }
            "quote" => {
                self.quote = Some(match value {
                    "double" => Some(b'"'),
                    "single" => Some(b'\''),
                    "none" => None,
                    _ => return Err(wrong("double, single or none")),
                });
            }
            "escape" => self.backslashes = either("backslash", "none")?,
            "header" if value == "none" => self.header = Some(None),
            "header" => {
                let line = value.parse().ok().filter(|&line| line > 0);
                self.header = Some(Some(line.ok_or_else(|| wrong("a line number, or none"))?));
            }
            "columns" => self.columns = Some(value.split(',').map(|name| name.trim().to_owned()).collect()),
            "footer" => self.footer = either("count", "none")?,
            "null" => self.nulls.get_or_insert_default().extend((value != "none").then(|| value.to_owned())),
            "decimal" => {
                let is_point = either("point", "comma")? == Some(true);
                self.decimal = Some(if is_point { Decimal::Point } else { Decimal::Comma });
            }
            "dates" => self.dates = Some(DateOrder::named(value).ok_or_else(|| wrong("dmy, mdy or ymd"))?),
            "years" => {
                let year = value.parse().ok().filter(|year| (100..=9900).contains(year));
                self.years = Some(year.ok_or_else(|| wrong("the first of a hundred years, such as 1950"))?);
            }
            "bytes" => {
                (self.hex, self.is_base64) = match value {
                    "hex" | "raw" => (Some(value == "hex"), false),
                    "base64" => (None, true),
                    _ => return Err(wrong("hex, base64 or raw")),
                };
            }
            "types" => self.inferred = either("inferred", "text")?,
            _ => return Err(unknown()),
        }
        Ok(())
    }
}

fn separator(value: &str) -> Option<u8> {
    match value.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        &[mark] if !mark.is_ascii_alphanumeric() && !b"\"\\\r\n".contains(&mark) => Some(mark),
        _ => None,
    }
}
