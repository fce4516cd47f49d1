//! A profile in AWS's `config` and `credentials` files.

use std::collections::HashMap;
use std::path::PathBuf;

use rowproof_model::{Error, Result};

use super::environment::Environment;

/// An indented setting under `s3 =` is named `s3.NAME`.
type Section = HashMap<String, String>;

pub(super) struct Profile {
    pub name: String,
    settings: Section,
}

impl Profile {
    /// Only the default profile may be absent.
    pub(super) fn read(name: &str, environment: &Environment) -> Result<Profile> {
        let mut config = sections(environment.path("AWS_CONFIG_FILE", ".aws/config"))?;
        let mut credentials = sections(environment.path("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"))?;
        let plain = config.remove("default").filter(|_| name == "default");
        let found = [plain, config.remove(&format!("profile {name}")), credentials.remove(name)];
        if name != "default" && found.iter().all(Option::is_none) {
            return Err(Error::new(format!("AWS's config and credentials files have no profile `{name}`"))
                .with_help("check the name against `aws configure list-profiles`"));
        }
        let mut settings: Section = found.into_iter().flatten().flatten().collect();
        let services = settings.get("services").and_then(|name| config.remove(&format!("services {name}")));
        settings.extend(services.unwrap_or_default());
        Ok(Profile { name: name.to_owned(), settings })
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }
}

fn sections(path: Option<PathBuf>) -> Result<HashMap<String, Section>> {
    let Some(path) = path.filter(|path| path.exists()) else { return Ok(HashMap::new()) };
    let bytes = std::fs::read(&path).map_err(|error| crate::unreadable(&path.as_path().into(), &error))?;
    Ok(parse(&String::from_utf8_lossy(&bytes)))
}

fn parse(text: &str) -> HashMap<String, Section> {
    let (mut sections, mut section) = (HashMap::<String, Section>::new(), String::new());
    // The setting without a value that the lines below belong to, and its indentation.
    let mut group: Option<(String, usize)> = None;
    for whole in text.lines() {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = heading.replace(['"', '\''], "").split_whitespace().collect::<Vec<_>>().join(" ");
            sections.entry(section.clone()).or_default();
            group = None;
        } else if let Some((name, value)) = line.split_once('=').filter(|_| !line.starts_with(['#', ';'])) {
            let (name, value) = (name.trim().to_lowercase(), value.trim());
            group = group.filter(|(_, outer)| indent > *outer);
            let name = group.as_ref().map_or(name.clone(), |(group, _)| format!("{group}.{name}"));
            if !value.is_empty() {
                sections.entry(section.clone()).or_default().insert(name, value.to_owned());
            } else if group.is_none() {
                group = Some((name, indent));
            }
        }
    }
    sections
}
