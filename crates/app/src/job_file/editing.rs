//! What a server needs to know of a job file that may be in the middle of an edit.

use std::path::{Path, PathBuf};

use rowproof_formats::input;

use super::JobFile;
use super::document::{self, Node, Value};
use super::endpoint::environment;
use super::variables::substitute;
use crate::address::may_hold_password;

impl JobFile {
    /// The name of the setting on each line that has one, in the file's order: `defaults.where`. It has no values.
    pub fn outline(&self) -> Vec<String> {
        let mut settings = Vec::new();
        self.root.entries().unwrap_or_default().iter().for_each(|node| list(node, &node.key, &mut settings));
        settings.sort_by_key(|(line, _)| *line);
        settings.dedup_by_key(|(line, _)| *line);
        settings.into_iter().map(|(_, name)| name).collect()
    }

    /// Its last line that is not blank.
    pub fn last_line(&self) -> String {
        let text = super::text(&self.content).unwrap_or_default();
        text.trim_end().lines().last().unwrap_or_default().trim().to_owned()
    }

    /// The files that it names with `@FILE`.
    pub fn table_lists(&self) -> Vec<PathBuf> {
        let names = self.shared.tables.iter().chain(&self.shared.options.exclude_table);
        names.filter_map(|name| name.strip_prefix('@')).map(PathBuf::from).collect()
    }

    /// The `webhook` of a file that cannot be read as a whole, if that one line is sound.
    pub fn webhook_of_broken(path: &Path) -> Option<String> {
        let text = super::text(&input::JOB.read(path).ok()?).ok()?;
        let node = text.lines().find_map(|line| document::parse(line).ok()?.get("webhook").cloned())?;
        substitute(node.filled_text().ok()?, |name, _, _| environment(name)).ok()
    }
}

fn list(node: &Node, name: &str, settings: &mut Vec<(usize, String)>) {
    match &node.value {
        Value::Section(entries) => {
            entries.iter().for_each(|entry| list(entry, &format!("{name}.{}", entry.key), settings));
        }
        // An entry goes by its own name, so that removing an earlier one does not look like losing the last.
        Value::List(items) if items.iter().any(|item| item.entries().is_ok()) => {
            for item in items {
                let own = item.get("name").and_then(|own| own.text().ok());
                let own = own.filter(|own| !may_hold_password(own)).unwrap_or_default();
                list(item, &format!("{name}.{own}"), settings);
            }
        }
        _ => settings.push((node.line, name.to_owned())),
    }
}
