//! Whether the target's table keeps its rows as long as the source's does.

use rowproof_model::structure::{Object, Table};

use super::findings::{Finding, Findings};
use super::table::TablePair;

/// Like partitions, it is reported as a check of this name.
const NAME: &str = "durability";

pub(super) fn compare(pair: TablePair<'_>, findings: &mut Findings) {
    let keeps_nothing = pair.tables.map(|table| table.volatility.as_ref().map(|it| it.keeps_nothing));
    let reason = match (keeps_nothing.source, keeps_nothing.target) {
        (None | Some(false), Some(true)) => "the target keeps no row that is written to it",
        (None, Some(false)) => "the target loses its rows at a crash or a restart",
        _ => return,
    };
    let describe =
        |table: &Table| table.volatility.as_ref().map_or("durable", |it| it.name.as_str()).to_owned();
    pair.add(
        findings,
        Finding::changed(Object::Check, NAME, pair.tables.map(describe)).because(reason),
        None,
    );
}
