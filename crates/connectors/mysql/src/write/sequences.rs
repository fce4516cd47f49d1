//! AUTO_INCREMENT counters, and MariaDB's SEQUENCE objects.

use rowproof_model::{Result, Sequence, SequenceObject, Table, TableName};
use rowproof_sql::mysql::{cached_values, drawn_from};

use super::constraints::{OWN, catalog_rows};
use super::script::COMMIT;
use crate::charset::quoted;
use crate::connection::MySqlConnection;
use crate::dialect::qualified;
use crate::error::{NO_SUCH_TABLE, TABLE_DENIED};
use crate::query::{ask, ask_each};
use crate::session::{Facts, Flavour};
use crate::types::Native;

/// MySQL's catalog otherwise shows a counter as it was up to a day ago.
pub(super) fn fresh_statistics(facts: &Facts) -> Option<&'static str> {
    facts.is_at_least(Flavour::MySql, [8, 0, 3]).then_some("SET information_schema_stats_expiry = 0")
}

pub(super) fn read(connection: &mut MySqlConnection, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
    let mut all = counters(connection, tables)?;
    if connection.facts.is_at_least(Flavour::MariaDb, [10, 3, 0]) {
        add_objects(connection, tables, &mut all)?;
    }
    Ok(all)
}

fn counters(connection: &mut MySqlConnection, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
    let counted = |table: &Table| table.columns.iter().position(|column| Native::of(column).counted);
    let asked: Vec<&Table> = tables.iter().copied().filter(|table| counted(table).is_some()).collect();
    if let Some(setting) = fresh_statistics(&connection.facts).filter(|_| !asked.is_empty()) {
        ask(&mut connection.wire, setting)?;
    }
    let rows = catalog_rows(connection, &asked, "auto_increment", "tables", OWN)?;
    let sequence = |table: &Table| {
        // MySQL shows NULL for a counter that was never used.
        let next = rows.of(&table.name).first()?.number(0).unwrap_or(1);
        let column = counted(table)?;
        let name = format!("of column `{}`", table.columns[column].name);
        Some(Sequence { name, column, next, ascending: true, ..Sequence::default() })
    };
    Ok(tables.iter().map(|table| Vec::from_iter(sequence(table))).collect())
}

/// Adds the sequences whose next value is a column's default.
fn add_objects(connection: &mut MySqlConnection, tables: &[&Table], all: &mut [Vec<Sequence>]) -> Result<()> {
    let fields = "column_name, IF(column_default LIKE 'nextval(%', column_default, '')";
    let defaults = catalog_rows(connection, tables, fields, "columns", OWN)?;
    let mut found = Vec::new();
    for (at, table) in tables.iter().enumerate() {
        found.extend(defaults.of(&table.name).iter().filter_map(|record| {
            let name = qualified(&drawn_from(record.text(1), &table.name.schema)?);
            Some((at, table.columns.iter().position(|column| column.name == record.text(0))?, name))
        }));
    }
    let states = states(connection, found.iter().map(|(.., name)| name.clone()).collect())?;
    for ((at, column, _), state) in found.into_iter().zip(states) {
        all[at].push(Sequence { column, ..state });
    }
    Ok(())
}

/// Those of the session's database.
pub(super) fn objects(connection: &mut MySqlConnection) -> Result<Vec<SequenceObject>> {
    const LISTED: &str = "SELECT table_schema, table_name FROM information_schema.tables \
        WHERE table_schema = DATABASE() AND table_type = 'SEQUENCE' ORDER BY 2";
    const DEFAULTS: &str = "SELECT column_default, table_schema FROM information_schema.columns \
        WHERE table_schema = DATABASE() AND column_default LIKE 'nextval(%'";
    let names = Vec::from_iter(ask(&mut connection.wire, LISTED)?.iter().map(|record| record.name_at(0)));
    let defaults = ask(&mut connection.wire, DEFAULTS)?;
    let feeding =
        Vec::from_iter(defaults.iter().filter_map(|record| drawn_from(record.text(0), record.text(1))));
    let states = states(connection, names.iter().map(qualified).collect())?;
    let object = |(name, state): (TableName, Sequence)| SequenceObject {
        feeds_column: feeding.contains(&name),
        name,
        state,
    };
    Ok(names.into_iter().zip(states).map(object).collect())
}

/// `names` are quoted. `Sequence::native` is the step.
fn states(connection: &mut MySqlConnection, names: Vec<String>) -> Result<Vec<Sequence>> {
    let query =
        |name| format!("SELECT next_not_cached_value, increment, cache_size, start_value FROM {name}");
    let queries: Vec<String> = names.iter().map(query).collect();
    let mut all = Vec::new();
    for (name, answer) in names.into_iter().zip(ask_each(&mut connection.wire, &queries)?) {
        let state = match answer {
            Err(refusal) if [TABLE_DENIED, NO_SUCH_TABLE].contains(&refusal.code) => None,
            answer => answer?.pop(),
        };
        let [next, step, cache, start] = [0, 1, 2, 3]
            .map(|field| state.as_ref().and_then(|state| state.number::<i128>(field)).unwrap_or(0));
        let cached = cached_values(next, step, cache, start);
        let (ascending, is_hidden, native) = (step >= 0, state.is_none(), step.to_string());
        all.push(Sequence { name, column: 0, next, ascending, cached, is_hidden, native });
    }
    Ok(all)
}

/// The statements do nothing unless `only_if` holds.
pub(super) fn advance(
    table: &TableName,
    sequence: &Sequence,
    last: i128,
    only_if: Option<&str>,
) -> Vec<String> {
    let only_if = only_if.unwrap_or("TRUE");
    let Ok(step) = sequence.native.parse::<i128>() else {
        return advance_counter(table, last, only_if).into();
    };
    // SETVAL never moves back. It goes by whole steps here, as servers that share a table may each own one
    // remainder. With a step of 0, the server sees to that itself.
    let short = (step.signum() * (last - sequence.next)).checked_rem_euclid(step.abs()).unwrap_or(0);
    vec![
        format!("DO IF({only_if}, SETVAL({}, {}), 0)", sequence.name, last - step.signum() * short),
        COMMIT.to_owned(),
    ]
}

/// ALTER TABLE by itself would also move the counter back, as far as the highest value in the table.
fn advance_counter(name: &TableName, last: i128, only_if: &str) -> [String; 4] {
    let next = last.saturating_add(1).clamp(1, u64::MAX.into());
    let alter = quoted(&format!("ALTER TABLE {} AUTO_INCREMENT = {next}", qualified(name)));
    let (schema, table) = (quoted(&name.schema), quoted(&name.name));
    let now = format!(
        "SELECT MAX(auto_increment) FROM information_schema.tables WHERE table_schema = {schema} AND table_name = {table}"
    );
    [
        format!("SET @rowproof_advance = IF(({now}) >= {next} OR {only_if} IS NOT TRUE, 'DO 0', {alter})"),
        "PREPARE rowproof_advance FROM @rowproof_advance".to_owned(),
        "EXECUTE rowproof_advance".to_owned(),
        "DEALLOCATE PREPARE rowproof_advance".to_owned(),
    ]
}
