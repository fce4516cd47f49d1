//! `${name}` in a job's SQL. A value becomes one literal, and never SQL of its own.

use rowproof_engine::outside_quotes;
use rowproof_model::{Error, Result};

use super::document::{Node, Value};
use crate::options::syntax::choices;

/// Replaces each `${name}` with what `fill(name, before, after)` gives. `$${` stands for `${`.
pub fn substitute(text: &str, mut fill: impl FnMut(&str, &str, &str) -> Result<String>) -> Result<String> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        done.push_str(before);
        if before.ends_with('$') {
            done.push('{');
            rest = after;
            continue;
        }
        let (name, after) = after.split_once('}').filter(|(name, _)| is_name(name)).ok_or_else(|| {
            Error::new("a `${` is not followed by a name and `}`")
                .with_help("write ${NAME}, or $${ for those two characters themselves")
        })?;
        let value = fill(name, &done, after)?;
        done.push_str(&value);
        rest = after;
    }
    Ok(done + rest)
}

/// Names, each with its value as SQL.
pub struct Variables(Vec<(String, String)>);

impl Variables {
    /// The default in `section` says whether a variable is text or a number. `given` holds `NAME=VALUE`s.
    pub fn new(section: Option<&Node>, given: &[String]) -> Result<Variables> {
        let declared = section.map_or(Ok(&[][..]), Node::entries)?;
        let names: Vec<_> = declared.iter().map(|node| node.key.as_str()).collect();
        let given = given.iter().map(|pair| match pair.split_once('=') {
            Some((name, value)) if names.contains(&name) => Ok((name, value)),
            Some((name, _)) => Err(undeclared(name, &names)),
            None => Err(Error::new("--var has no value").with_help("write --var NAME=VALUE")),
        });
        let given = given.collect::<Result<Vec<_>>>()?;
        let variable = |node: &Node| {
            let default = node.text()?;
            let value = given.iter().rfind(|(name, _)| *name == node.key).map_or(default, |(_, value)| value);
            let literal = if matches!(node.value, Value::Number(_)) { number(value) } else { text(value) };
            let literal =
                literal.map_err(|error| node.locate(error.context(format_args!("`{}`", node.key))))?;
            Ok((node.key.clone(), literal))
        };
        declared.iter().map(variable).collect::<Result<_>>().map(Variables)
    }

    pub fn sql(&self, node: &Node) -> Result<String> {
        let fill = |name: &str, before: &str, _: &str| {
            if outside_quotes(before).is_none() {
                return Err(Error::new(format!("${{{name}}} may be inside quotes or a comment")).with_help(
                    "leave out the quotes, which a text value brings with it, and write \\' as ''",
                ));
            }
            let found = self.0.iter().find(|(known, _)| known == name).map(|(_, literal)| literal.clone());
            found.ok_or_else(|| {
                undeclared(name, &self.0.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())
            })
        };
        substitute(node.filled_text()?, fill).map_err(|error| node.locate(error))
    }
}

fn undeclared(name: &str, names: &[&str]) -> Error {
    Error::new(format!("[variables] has no `{name}`")).with_help(match name {
        "table" | "table_name" => format!("for the current table, write {{{name}}} without the $"),
        _ => choices(name, names),
    })
}

/// A negative one is bracketed, since after a minus sign it would start a comment.
fn number(value: &str) -> Result<String> {
    match value.parse::<f64>() {
        Ok(number) if number.is_finite() && value.starts_with('-') => Ok(format!("({value})")),
        Ok(number) if number.is_finite() => Ok(value.to_owned()),
        _ => Err(Error::new("the value is not a number")
            .with_help("give a number, or make the variable text by putting its default in quotes")),
    }
}

/// What a backslash means depends on the engine and its settings, so no spelling of one is safe everywhere.
fn text(value: &str) -> Result<String> {
    if value.contains(|c: char| c == '\\' || c.is_control()) {
        return Err(Error::new("the value holds a backslash or a control character")
            .with_help("write such a value in the SQL itself, in that engine's spelling"));
    }
    Ok(format!("'{}'", value.replace('\'', "''")))
}
