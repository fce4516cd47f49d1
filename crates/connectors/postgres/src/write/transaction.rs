//! The statements around a transaction that writes, which a session and a script share.

use rowproof_model::{Edited, Table, Triggers, WriteOptions};

use super::constraints::{FAMILY, HOOKS};
use crate::dialect::{qualified, with_descendants};
use crate::literal::string;
use crate::transaction::FIXED_SETTINGS;

/// Holds the statements that enable the triggers again, until the transaction ends.
const RESTORE: &str = "'rowproof.enable_triggers'";

/// Those that decide how constants are read and compared. With `row_security` off, a policy is an error, and
/// cannot make a write pass over rows.
pub fn settings(options: &WriteOptions) -> Vec<(&'static str, String)> {
    let own = [("array_nulls", "on"), ("xmloption", "content"), ("row_security", "off")];
    let fixed = FIXED_SETTINGS.into_iter().chain(own).map(|(name, value)| (name, value.to_owned()));
    // Zero would mean no limit.
    let millis = options.lock_timeout.as_millis().clamp(1, i32::MAX as u128);
    fixed.chain([("lock_timeout", format!("{millis}ms"))]).collect()
}

pub const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// What follows `BEGIN` and the settings.
///
/// `session_replication_role` would switch foreign keys off along with the triggers, so each is disabled. No one
/// else sees that: other writers wait for the lock, and by the commit all is as it was.
pub fn opening(options: &WriteOptions, tables: &[Edited<'_>]) -> Vec<String> {
    let mut all = vec!["SET CONSTRAINTS ALL DEFERRED".to_owned()];
    let silenced = silenced(options, tables);
    let names: Vec<String> = silenced.iter().map(|table| qualified(&table.name)).collect();
    if names.is_empty() {
        return all;
    }
    let oids: Vec<String> = names.iter().map(|name| string(name)).collect();
    let body = format!(
        "DECLARE hook record; restore text := ''; BEGIN FOR hook IN
    WITH RECURSIVE wanted (oid, with_descendants, at) AS (
        SELECT * FROM unnest(ARRAY[{}]::regclass[]::oid[], {}) WITH ORDINALITY
    ), {FAMILY}
    SELECT DISTINCT holder, kind, name, state FROM ({}) h ORDER BY holder
LOOP
    EXECUTE format($$ALTER TABLE ONLY %s DISABLE %s %I$$, hook.holder::regclass, hook.kind, hook.name);
    restore := restore || format($$ALTER TABLE ONLY %s ENABLE %s %s %I;$$, hook.holder::regclass,
        CASE hook.state WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, hook.kind, hook.name);
END LOOP; PERFORM set_config({RESTORE}, restore, true); END",
        oids.join(", "),
        with_descendants(silenced.into_iter()),
        HOOKS
    );
    all.push(format!("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", names.join(", ")));
    all.push(block(&body));
    all
}

/// Ends with `COMMIT`. A table with checks waiting cannot be altered, so they come first.
pub fn closing(options: &WriteOptions, tables: &[Edited<'_>]) -> Vec<String> {
    let restore = block(&format!("BEGIN EXECUTE current_setting({RESTORE}); END"));
    let restore = (!silenced(options, tables).is_empty()).then_some(restore);
    ["SET CONSTRAINTS ALL IMMEDIATE".to_owned()]
        .into_iter()
        .chain(restore)
        .chain(["COMMIT".to_owned()])
        .collect()
}

fn silenced<'a>(options: &WriteOptions, tables: &[Edited<'a>]) -> Vec<&'a Table> {
    let is_silenced =
        |edited: &&Edited<'_>| options.triggers == Triggers::Skip && !edited.constraints.triggers.is_empty();
    tables.iter().filter(is_silenced).map(|edited| edited.table).collect()
}

/// Between dollar quotes that no name in it can end.
fn block(body: &str) -> String {
    let mut tag = "$rowproof".to_owned();
    while body.contains(&tag) {
        tag.push('_');
    }
    format!("DO {tag}$ {body} {tag}$")
}
