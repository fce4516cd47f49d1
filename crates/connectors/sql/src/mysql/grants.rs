//! What this user may do, by its own grants and its roles'. The catalog hides things according to that.

use rowproof_model::TableName;

use super::{qualified, quote};
use crate::topology::filters::is_like;

pub struct Grants(Vec<String>);

impl Grants {
    /// From the lines of SHOW GRANTS.
    pub fn new<'a>(lines: impl Iterator<Item = &'a str>) -> Grants {
        // What follows the scope names the account, and may hold the hash of its password.
        let lines = lines.filter_map(|line| {
            Some(line.split_once(if line.starts_with("GRANT") { " TO " } else { " FROM " })?.0.to_owned())
        });
        Grants(lines.collect())
    }

    pub fn show_every_table(&self) -> bool {
        super::hazards::shows_every_table(&self.0)
    }

    /// Whether the user has any of `privileges` on the whole table.
    pub fn allow(&self, privileges: &[&str], table: &TableName) -> bool {
        let covering = |verb: &str, scope: &dyn Fn(&str) -> bool| {
            let mut lines = self.0.iter().filter_map(|line| line.strip_prefix(verb)?.split_once(" ON "));
            lines.any(|(listed, on)| {
                scope(on)
                    && listed.split(", ").any(|one| one == "ALL PRIVILEGES" || privileges.contains(&one))
            })
        };
        let on_schema = |on: &str| {
            let pattern = on.strip_prefix('`').and_then(|on| on.strip_suffix("`.*"));
            on == format!("{}.*", quote(&table.schema))
                || pattern.is_some_and(|pattern| is_like(&table.schema, &pattern.replace("``", "`")))
        };
        covering("GRANT ", &|on| on == qualified(table) || on_schema(on))
            || covering("GRANT ", &|on| on == "*.*") && !covering("REVOKE ", &on_schema)
    }
}
