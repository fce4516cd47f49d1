//! What a page takes for granted: the data behind its addresses, and what happens between its commands.
//!
//! Each page has a file in `scenes`, named after it.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    /// The start of each command or block that is not run, with the reason.
    #[serde(default)]
    not_run: BTreeMap<String, String>,
    /// Text in the page's commands and files, with what stands in for it.
    #[serde(default)]
    stand_ins: BTreeMap<String, String>,
    #[serde(default, rename = "step")]
    steps: VecDeque<Step>,
}

/// Its parts are done in the order of these fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Holds this step and those after it back, until the page comes to a command or a block that holds this text.
    before: Option<String>,
    /// Ends the commands that the page has left running.
    #[serde(default)]
    pub stop: bool,
    /// The address of the server to work on. By default, each of the page's servers.
    pub on: Option<String>,
    /// The address of the MariaDB server whose replica it becomes.
    pub follow: Option<String>,
    /// A file of SQL in `scenes`.
    pub include: Option<String>,
    pub sql: Option<String>,
    /// A query that is repeated until it gives a row.
    pub until: Option<String>,
    /// A script for the page's own shell.
    pub sh: Option<String>,
}

pub fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/suite/manual/guides/scenes")
}

impl Scene {
    pub fn of(page: &str) -> Scene {
        let path = folder().join(format!("{page}.toml"));
        let text =
            fs::read_to_string(&path).unwrap_or_else(|_| panic!("write a scene in {}", path.display()));
        toml::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn leaves_out(&self, text: &str) -> bool {
        self.not_run.keys().any(|start| text.starts_with(start))
    }

    pub fn real(&self, text: &str) -> String {
        self.stand_ins.iter().fold(text.to_owned(), |text, (shown, real)| text.replace(shown, real))
    }

    /// Takes the steps that are due when the page comes to `text`.
    pub fn steps_before(&mut self, text: &str) -> Vec<Step> {
        let is_due = |step: &&Step| step.before.as_ref().is_none_or(|cue| text.contains(cue));
        let due = self.steps.iter().take_while(is_due).count();
        self.steps.drain(..due).collect()
    }

    pub fn assert_played_out(&self) {
        let cue = self.steps.front().and_then(|step| step.before.as_ref());
        assert!(cue.is_none(), "the page never came to {cue:?}");
    }
}
