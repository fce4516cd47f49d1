//! The TABLE argument: `[schema.]name[=[schema.]name]`, with quotes and globs.

use glob::Pattern;
use rowproof_model::{Error, Result, Side, Sides, TableName};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Selector {
    pub text: String,
    pub source: Qualified,
    pub target: Option<Qualified>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Qualified {
    pub schema: Option<Name>,
    pub table: Name,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Name {
    Plain(String),
    /// Matches whatever the case. `fixed` counts the characters before its first wildcard and after its last.
    Glob {
        pattern: Pattern,
        fixed: (usize, usize),
    },
}

impl Name {
    pub(super) fn is_glob(&self) -> bool {
        matches!(self, Name::Glob { .. })
    }

    pub(super) fn is_everything(&self) -> bool {
        matches!(self, Name::Glob { pattern, .. } if pattern.as_str().chars().all(|c| c == '*'))
    }

    /// Ignores case.
    pub(super) fn matches(&self, name: &str) -> bool {
        match self {
            Name::Plain(plain) => plain.to_lowercase() == name.to_lowercase(),
            Name::Glob { pattern, .. } => pattern.matches(&name.to_lowercase()),
        }
    }

    /// The part of a matching name that the wildcards stand for, by which `old_*=new_*` pairs.
    pub(super) fn stem<'a>(&self, name: &'a str) -> &'a str {
        let Name::Glob { fixed: (before, after), .. } = *self else { return name };
        let mut chars = name.chars();
        chars.by_ref().take(before).for_each(drop);
        chars.by_ref().rev().take(after).for_each(drop);
        chars.as_str()
    }

    /// The matching name whose stem is `stem`.
    pub(super) fn around(&self, stem: &str) -> String {
        match self {
            Name::Plain(name) => name.clone(),
            Name::Glob { pattern, fixed: (before, after) } => {
                let chars = pattern.as_str().chars();
                let suffix = chars.clone().skip(chars.clone().count().saturating_sub(*after));
                chars.take(*before).chain(stem.chars()).chain(suffix).collect()
            }
        }
    }
}

impl Selector {
    /// Selects what a run with no names does: the whole database.
    pub(super) const EVERYTHING: &str = "**";

    /// Whether it names one table.
    pub(super) fn is_plain(&self) -> bool {
        !self.source.table.is_glob() && !self.source.schema.as_ref().is_some_and(Name::is_glob)
    }

    pub(super) fn names_schema(&self) -> bool {
        self.source.schema.is_some() || self.target.as_ref().is_some_and(|target| target.schema.is_some())
    }

    /// The plain name of one side's table, if that may be in `schema`.
    pub(super) fn name_in(&self, side: Side, schema: &str, is_default: bool) -> Option<&str> {
        let own = if side == Side::Source { Some(&self.source) } else { self.target.as_ref() };
        let Qualified { schema: named, table: Name::Plain(name) } = own.unwrap_or(&self.source) else {
            return None;
        };
        // The source's schema may pair with the target's default one.
        let is_there =
            named.as_ref().map_or(is_default, |named| named.matches(schema) || (own.is_none() && is_default));
        is_there.then_some(name)
    }

    /// A side that is one file needs no name: it pairs with the table that is named, or else with the other
    /// side's file, or with the table of its own name.
    pub(super) fn with_files(&self, files: Sides<Option<TableName>>) -> Selector {
        let files = files.map(|file| Some(Qualified { schema: None, table: Name::Plain(file?.name) }));
        let other = match files.source.as_ref().or(files.target.as_ref()) {
            Some(file) if ["*", Self::EVERYTHING].contains(&self.text.as_str()) => file.clone(),
            Some(_) if self.target.is_none() && self.is_plain() => self.source.clone(),
            _ => return self.clone(),
        };
        let Sides { source, target } = files.map(|file| file.unwrap_or_else(|| other.clone()));
        Selector { text: self.text.clone(), source, target: Some(target) }
    }

    pub(super) fn parse(text: &str) -> Result<Selector> {
        let malformed = || {
            Error::new(format!("`{text}` is not a table name")).with_help(
                r#"write name, schema.name, a glob or source=target, with double quotes round an unusual name: '"a.b"'"#,
            )
        };
        let mut rest = text;
        let source = qualified(&mut rest).ok_or_else(malformed)?;
        let target = match rest.strip_prefix('=') {
            Some(after) => {
                rest = after;
                Some(qualified(&mut rest).ok_or_else(malformed)?)
            }
            None => None,
        };
        if !rest.is_empty() {
            return Err(malformed());
        }
        let globs =
            |name: &Qualified| (name.schema.as_ref().is_some_and(Name::is_glob), name.table.is_glob());
        if target.as_ref().is_some_and(|target| globs(target) != globs(&source)) {
            return Err(Error::new(format!("`{text}` pairs a glob with a plain name"))
                .with_help("put a glob in the same place on both sides, as in 'old_*=new_*'"));
        }
        Ok(Selector { text: text.to_owned(), source, target })
    }
}

fn qualified(rest: &mut &str) -> Option<Qualified> {
    let first = name(rest)?;
    let Some(after) = rest.strip_prefix('.') else { return Some(Qualified { schema: None, table: first }) };
    *rest = after;
    Some(Qualified { schema: Some(first), table: name(rest)? })
}

fn name(rest: &mut &str) -> Option<Name> {
    *rest = rest.trim_start();
    if let Some(mark) = rest.chars().next().filter(|mark| matches!(mark, '"' | '`')) {
        return in_quotes(rest, mark).map(Name::Plain);
    }
    let (word, after) = rest.split_at(rest.find(['.', '=']).unwrap_or(rest.len()));
    *rest = after;
    let word = word.trim_end();
    let (Some(first), Some(last)) = (word.find(['*', '?', '[']), word.rfind(['*', '?', ']'])) else {
        return (!word.is_empty()).then(|| Name::Plain(word.to_owned()));
    };
    let fixed = (word[..first].chars().count(), word[last + 1..].chars().count());
    Some(Name::Glob { pattern: Pattern::new(&word.to_lowercase()).ok()?, fixed })
}

/// A doubled mark stands for itself.
fn in_quotes(rest: &mut &str, mark: char) -> Option<String> {
    let mut name = String::new();
    while let Some(inside) = rest.strip_prefix(mark) {
        let (part, after) = inside.split_once(mark)?;
        name.push_str(part);
        name.extend(after.starts_with(mark).then_some(mark));
        *rest = after;
    }
    *rest = rest.trim_start();
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_dots_wildcards_and_quotes_in_a_name() {
        let plain = |name: &str| Name::Plain(name.to_owned());
        let selector = Selector::parse(r#"SYS."a.b=""c""*" = `x``y`"#).unwrap();
        assert_eq!(selector.source, Qualified { schema: Some(plain("SYS")), table: plain(r#"a.b="c"*"#) });
        assert_eq!(selector.target, Some(Qualified { schema: None, table: plain("x`y") }));
    }

    #[test]
    fn a_glob_pairs_by_what_its_wildcards_matched() {
        let glob = Selector::parse("Old_*_é").unwrap().source.table;
        assert!(glob.matches("old_Orders_É") && !glob.matches("old_orders"));
        assert_eq!(glob.stem("old_Orders_É"), "Orders");
    }

    #[test]
    fn malformed_names_are_refused() {
        for text in ["", "a.", "a.b.c", "a=", "a=b=c", "\"a", "\"a\"b", "a*=b", "a***"] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
