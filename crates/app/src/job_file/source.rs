//! A job's `[[source]]` entries.

use std::collections::BTreeMap;
use std::path::Path;

use rowproof_model::Result;

use super::document::Node;
use super::endpoint::{FileEndpoint, plain_name};
use super::schema::{endpoint_keys, source_keys};
use super::variables::Variables;
use crate::{Endpoint, Source};

/// Each source's endpoint, and the rest of its settings.
pub struct FileSources(Vec<(FileEndpoint, Source)>);

impl FileSources {
    pub fn read(node: &Node, variables: &Variables) -> Result<FileSources> {
        let mut all: Vec<(FileEndpoint, Source)> = Vec::new();
        match node.items() {
            [] => return Err(node.error("the job has no source", "add source = \"ADDRESS\"")),
            [only] => return Ok(FileSources(vec![(alone(only)?, Source::default())])),
            several => {
                for item in several {
                    let (endpoint, source) =
                        (FileEndpoint::with_keys(item, &source_keys())?, settings(item, variables)?);
                    if all.iter().any(|(_, other)| other.name == source.name) {
                        return Err(
                            item.error(format_args!("two sources are named `{}`", source.name), "rename one")
                        );
                    }
                    all.push((endpoint, source));
                }
            }
        }
        Ok(FileSources(all))
    }

    /// A job's `source` and `sources`, one of which is empty.
    pub fn for_job(&self, folder: &Path) -> Result<(Endpoint, Vec<Source>)> {
        if let [(only, _)] = self.0.as_slice() {
            return Ok((only.endpoint(None, folder)?, Vec::new()));
        }
        let source = |(endpoint, source): &(FileEndpoint, Source)| {
            let Endpoint { address, via, password_command, .. } = endpoint.endpoint(None, folder)?;
            Ok(Source { address, via, password_command, ..source.clone() })
        };
        Ok((Endpoint::default(), self.0.iter().map(source).collect::<Result<_>>()?))
    }
}

fn alone(node: &Node) -> Result<FileEndpoint> {
    let (of_several, of_any) = (source_keys(), endpoint_keys());
    let is_of_several =
        |entry: &&Node| of_several.get(&entry.key).is_some() && of_any.get(&entry.key).is_none();
    match node.entries().unwrap_or_default().iter().find(is_of_several) {
        Some(entry) => Err(entry.error(
            format_args!("`{}` is for one of several sources", entry.key),
            "say it in `tables`, or under [defaults]",
        )),
        None => FileEndpoint::read(node),
    }
}

fn settings(node: &Node, variables: &Variables) -> Result<Source> {
    let text = |node: &Node| node.filled_text().map(str::to_owned);
    let sql = |node: &Node| node.filled_text().and_then(|_| variables.sql(node));
    let columns = node.get("expression").map_or(Ok(&[][..]), Node::entries)?.iter();
    Ok(Source {
        name: plain_name(node.require("name")?)?.to_owned(),
        schema: node.get("schema").map(text).transpose()?,
        table: node.get("table").map(text).transpose()?,
        r#where: node.get("where").map(sql).transpose()?,
        expression: columns.map(|it| Ok((it.key.clone(), sql(it)?))).collect::<Result<BTreeMap<_, _>>>()?,
        exclude_table: node
            .get("exclude_table")
            .map_or(&[][..], Node::items)
            .iter()
            .map(text)
            .collect::<Result<_>>()?,
        ..Source::default()
    })
}
