//! The variables that configure a cloud's client, and the settings that come of them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

/// An empty variable counts as unset.
pub(super) struct Environment(BTreeMap<String, String>);

impl Environment {
    pub(super) fn of_process() -> Environment {
        let texts = std::env::vars_os()
            .map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Environment::of(texts.flatten())
    }

    pub(super) fn of(variables: impl IntoIterator<Item = (String, String)>) -> Environment {
        let trimmed = variables.into_iter().map(|(name, value)| (name, value.trim().to_owned()));
        Environment(trimmed.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(super) fn is_true(&self, name: &str) -> bool {
        is_true(self.get(name))
    }

    /// What the variable `name` gives, or else `usual` in the home folder.
    pub(super) fn path(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let home = self.get("HOME").or(self.get("USERPROFILE")).map(PathBuf::from);
        match self.get(name) {
            Some(given) => given.strip_prefix("~/").map_or(Some(given.into()), |rest| Some(home?.join(rest))),
            None => Some(home?.join(usual)),
        }
    }

    pub(super) fn starting_with(&self, prefix: &str) -> Vec<(String, String)> {
        let named = self.0.iter().filter(|(name, _)| name.starts_with(prefix));
        named.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

fn is_true(value: Option<&str>) -> bool {
    value.is_some_and(|value| ["true", "1", "yes", "on"].iter().any(|it| it.eq_ignore_ascii_case(value)))
}

/// By the `object_store` crate's main name for each.
#[derive(Default)]
pub(super) struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Those of `pairs` that are known as a `Key`, by any of their names.
    pub(super) fn of<Key: FromStr + AsRef<str>>(pairs: &[(String, String)]) -> Settings {
        let known = |(name, value): &(String, String)| {
            Some((name.to_lowercase().parse::<Key>().ok()?.as_ref().to_owned(), value.clone()))
        };
        Settings(pairs.iter().filter_map(known).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(super) fn is_true(&self, name: &str) -> bool {
        is_true(self.get(name))
    }

    pub(super) fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.0.contains_key(*name))
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    /// Unless it is set already.
    pub(super) fn fall_back(&mut self, name: &str, value: Option<&str>) {
        if let Some(value) = value.filter(|_| !self.0.contains_key(name)) {
            self.set(name, value);
        }
    }

    pub(super) fn remove(&mut self, names: &[&str]) {
        self.0.retain(|name, _| !names.contains(&name.as_str()));
    }

    /// Each of `groups` comes whole from one or the other, so that no key is used with another's token.
    pub(super) fn overlay(&mut self, over: Settings, groups: &[&[&str]]) {
        groups.iter().filter(|group| over.has_any(group)).for_each(|group| self.remove(group));
        self.0.extend(over.0);
    }

    pub(super) fn apply<Key: FromStr, B>(&self, builder: B, with_config: fn(B, Key, String) -> B) -> B {
        let keyed = self.0.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.clone())));
        keyed.fold(builder, |builder, (key, value)| with_config(builder, key, value))
    }
}
