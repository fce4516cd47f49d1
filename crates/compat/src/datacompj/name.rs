//! `[schema.]table` and lists of columns, where double quotes make a name exact.

use std::path::Path;

use rowproof_app::options::syntax::unquoted;
use rowproof_app::{Identifier, Name};
use rowproof_formats::input;
use rowproof_model::{Error, Result};

pub(super) fn parse(text: &str) -> Result<Name> {
    let mut parts = list(text, '.')?;
    let table = parts.pop().filter(|_| parts.len() <= 1).ok_or_else(|| malformed(text))?;
    Ok(Name { schema: parts.pop(), table })
}

pub(super) fn list(text: &str, separator: char) -> Result<Vec<Identifier>> {
    let parts = text.split(unquoted(separator)).map(str::trim);
    let parts = parts.filter(|part| separator != ',' || !part.is_empty());
    parts.map(identifier).collect::<Option<_>>().ok_or_else(|| malformed(text))
}

fn identifier(part: &str) -> Option<Identifier> {
    let inner = part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let has_stray_quote = inner.map_or(part.contains('"'), |inner| inner.replace("\"\"", "").contains('"'));
    let text = inner.unwrap_or(part).replace("\"\"", "\"");
    (!has_stray_quote && !text.is_empty()).then_some(Identifier { text, is_quoted: inner.is_some() })
}

fn malformed(text: &str) -> Error {
    Error::new(format!("`{text}` is not a name")).with_help(
        r#"write TABLE or SCHEMA.TABLE, with double quotes round an unusual name: SYS."Employee 01""#,
    )
}

/// The names in a `<TableNameFilePath>`.
pub fn table_list(path: &Path) -> Result<Vec<Name>> {
    let unreadable = |error: Error| error.context(format!("cannot read the table list {}", path.display()));
    let text = input::JOB.read(path).and_then(|bytes| input::text(&bytes)).map_err(|error| {
        unreadable(error).or_help("check <TableNameFilePath>, which is relative to the current folder")
    })?;
    let lines =
        text.split(['\n', '\r']).map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{1a}'));
    let names = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(parse);
    let names = names.collect::<Result<Vec<_>>>().map_err(|error| error.context(path.display()))?;
    if names.is_empty() {
        return Err(unreadable(Error::new("it names no table").with_help("put one table on each line")));
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_dots_and_quotes_in_a_name() {
        let name = parse(r#"SYS . "a.""b""""#).unwrap();
        assert_eq!((name.table.text.as_str(), name.to_string().as_str()), (r#"a."b""#, r#"SYS."a.""b""""#));
        for text in ["a.", "a.b.c", "\"a", "\"a\"b", "\"\"", "\""] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
