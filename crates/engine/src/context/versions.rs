//! Tables that keep several versions, of which a plan pins one.

use std::sync::OnceLock;

use rowproof_model::{Result, Side, Table};

use super::Context;

/// Of one side.
#[derive(Default)]
pub(super) struct Versions {
    planned: OnceLock<Vec<String>>,
    /// The side's `Server::position` once its versions were pinned, which its first answer came before.
    pub position: OnceLock<Option<String>>,
}

pub(crate) fn is_version(id: &str) -> bool {
    id.starts_with(Table::VERSION_ID)
}

impl Context {
    /// Has each plan from now on read the versions that these ids name.
    pub(crate) fn keep_versions(&self, side: Side, ids: Vec<String>) {
        self.versions[side].planned.get_or_init(|| ids);
    }

    pub(crate) fn planned_versions(&self, side: Side) -> Vec<String> {
        self.versions[side].planned.get().cloned().unwrap_or_default()
    }

    /// Records which versions the first plan has pinned, if any of its `tables` on that side keeps them.
    pub(crate) fn note_versions<'a>(
        &self,
        side: Side,
        tables: impl Iterator<Item = &'a Table>,
    ) -> Result<()> {
        let noted = &self.versions[side].position;
        if noted.get().is_none() && tables.flat_map(|table| &table.incarnation).any(|id| is_version(id)) {
            let position = self.server(side)?.position;
            noted.get_or_init(|| position);
        }
        Ok(())
    }
}
