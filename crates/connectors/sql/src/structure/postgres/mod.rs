//! PostgreSQL, whose catalog shows everything to every user but where a sequence stands.

mod code;
mod queries;
mod sequences;
mod tables;
mod types;

use rowproof_model::Result;
use rowproof_model::structure::{Mend, State, Structure, View};

use self::queries::Queries;
use self::tables::Catalog;
use self::types::Types;
use super::mend::Target;
use super::{AskAll, Groups, all_rows};
use crate::Record;

pub use self::queries::FEEDS;

/// Has to run before the queries of each call, in their transaction. It makes the text of a definition depend on nothing
/// in the session.
pub const SETTINGS: &str =
    "SELECT set_config('search_path', 'pg_catalog', true), set_config('TimeZone', 'UTC', true),
    set_config('DateStyle', 'ISO', true), set_config('IntervalStyle', 'postgres', true),
    set_config('extra_float_digits', '3', true), set_config('bytea_output', 'hex', true),
    set_config('standard_conforming_strings', 'on', true), set_config('quote_all_identifiers', 'off', true),
    CASE WHEN current_setting('jit', true) = 'on' THEN set_config('jit', 'off', true) END";

pub fn read(ask: &mut AskAll<'_>, schemas: &[String]) -> Result<Structure> {
    let facts =
        "SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')";
    let [facts] = all_rows(ask, [facts.to_owned()])?;
    let facts = facts.into_iter().next().unwrap_or_default();
    let queries = Queries::new(schemas, facts.number(0).unwrap_or(0));
    let [
        relations,
        bounds,
        columns,
        types,
        collations,
        indexes,
        constraints,
        triggers,
        rules,
        routines,
        sequences,
    ] = all_rows(ask, queries.all())?;
    let catalog = Catalog {
        types: Types::new(types, &collations, facts.text(1)),
        bounds: Groups::new(bounds),
        columns: Groups::new(columns),
        indexes: Groups::new(indexes),
        constraints: Groups::new(constraints),
    };
    let mut structure = Structure { dialect: "PostgreSQL".to_owned(), ..Structure::default() };
    for relation in &relations {
        let table = catalog.table(relation);
        if matches!(relation.text(3), "r" | "p") {
            structure.tables.push(table);
            continue;
        }
        structure.views.push(View {
            is_materialized: relation.text(3) == "m",
            definition: code::view(relation, &table),
            state: if relation.flag(7) { State::Active } else { State::Disabled },
            name: table.name,
            indexes: table.indexes,
        });
    }
    structure.triggers.extend(triggers.iter().chain(&rules).map(code::trigger));
    structure.routines.extend(routines.iter().map(code::routine));
    sequences::read(ask, &sequences, &mut structure)?;
    Ok(structure)
}

pub fn mend(mends: &[Mend]) -> Vec<Option<String>> {
    mends.iter().map(|mend| Target::Postgres.statement(mend)).collect()
}

impl Record {
    /// From a JSON array of strings.
    fn list(&self, at: usize) -> Vec<String> {
        serde_json::from_str(self.text(at)).unwrap_or_default()
    }
}
