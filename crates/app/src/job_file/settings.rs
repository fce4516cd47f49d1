//! The keys of `[defaults]` and of a `[[table]]`, as options.

use std::path::Path;

use rowproof_model::{Error, Result};

use super::document::{Node, Value};
use super::endpoint::{FileEndpoint, anchored_list};
use super::variables::Variables;
use crate::Options;
use crate::options::{self, Content, Spec, Written};

pub struct Reader<'a> {
    pub folder: &'a Path,
    pub variables: &'a Variables,
}

impl Reader<'_> {
    pub fn read<'n>(
        &self,
        entries: impl IntoIterator<Item = &'n Node>,
        is_allowed: impl Fn(&Spec) -> bool,
    ) -> Result<Options> {
        let mut options = Options::default();
        for entry in entries {
            let spec = Spec::named(&entry.key).filter(|spec| is_allowed(spec));
            let spec = spec.ok_or_else(|| stray(entry, &is_allowed))?;
            spec.set(&mut options, self.written(spec, entry)?).map_err(|error| entry.locate(error))?;
        }
        Ok(options)
    }

    fn written(&self, spec: &Spec, node: &Node) -> Result<Written> {
        let text = |node: &Node| self.text(spec.form.content, node);
        Ok(match &node.value {
            Value::Switch(is_on) => Written::Switch(*is_on),
            Value::List(items) => Written::List(items.iter().map(text).collect::<Result<_>>()?),
            Value::Section(pairs) => {
                let value = |pair: &Node| match spec.form.content {
                    Content::ColumnSql => text(pair),
                    _ => pair.text().map(str::to_owned),
                };
                Written::Pairs(
                    pairs.iter().map(|pair| Ok((pair.key.clone(), value(pair)?))).collect::<Result<_>>()?,
                )
            }
            _ => Written::One(text(node)?),
        })
    }

    /// With its variables put in, and its paths starting at the job's folder.
    fn text(&self, content: Content, node: &Node) -> Result<String> {
        let text = node.filled_text()?;
        match content {
            Content::Sql | Content::ColumnSql => self.variables.sql(node),
            Content::Table => Ok(anchored_list(text, self.folder)),
            Content::Address => FileEndpoint::read(node)?.address(self.folder),
            // It is refused, as it is on the command line.
            Content::File | Content::Folder if rowproof_connectors::is_object_url(text) => {
                Ok(text.to_owned())
            }
            Content::File | Content::Folder => Ok(self.folder.join(text).display().to_string()),
            Content::Nothing | Content::Text | Content::Number => Ok(text.to_owned()),
        }
    }
}

fn stray(entry: &Node, is_allowed: impl Fn(&Spec) -> bool) -> Error {
    let help = match Spec::named(&entry.key) {
        Some(spec) => {
            let owners: Vec<_> = spec.actions.iter().map(|action| action.word()).collect();
            format!("it belongs under [defaults], in a job whose action is {}", owners.join(" or "))
        }
        None if ["apply", "action", "tables"].contains(&&*entry.key) => {
            "move it to the top of the file, before any section".to_owned()
        }
        None => {
            let keys: Vec<_> = options::ALL.iter().filter(|spec| is_allowed(spec)).map(Spec::key).collect();
            return entry.unknown(&keys);
        }
    };
    entry.error(format_args!("`{}` is not a key here", entry.key), help)
}
