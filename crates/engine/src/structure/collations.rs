//! Whether two collations let the same texts into a unique key.

use rowproof_model::structure::{Collation, IndexRole, KeyPart, State};
use rowproof_model::{Side, Sides};

use super::findings::OTHER_DIALECT;
use super::matching::Likeness;
use super::table::TablePair;

pub(super) fn likeness(pair: TablePair<'_>, collations: Sides<&Collation>) -> Likeness {
    let aspects = [
        (collations.map(|it| it.ignores_case), "case"),
        (collations.map(|it| it.ignores_accents), "accents"),
        (collations.map(|it| it.ignores_trailing_spaces), "trailing spaces"),
    ];
    let only_on = |side: Side| {
        let ignored = aspects.iter().filter(|(ignores, _)| ignores[side] && !ignores[side.other()]);
        let words: Vec<&str> = ignored.map(|(_, words)| *words).collect();
        let verb = if side == Side::Target { "refuses" } else { "takes" };
        (!words.is_empty())
            .then(|| format!("{verb} a key that differs from another only in {}", words.join(", ")))
    };
    let faults: Vec<String> = [Side::Target, Side::Source].into_iter().filter_map(only_on).collect();
    let is_exact = !collations.source.ignores_more && !aspects.iter().any(|(ignores, _)| ignores.source);
    let exact = pair.structures().target.exact_collation.as_ref().filter(|_| is_exact);
    let remedy = exact.map(|name| format!("; give it the collation {name}")).unwrap_or_default();
    match () {
        () if !faults.is_empty() => {
            Likeness::Altered(format!("the target {}{remedy}", faults.join(", and ")))
        }
        () if !collations.any(|it| it.ignores_more) => Likeness::Same,
        () if !pair.is_same_dialect() => Likeness::Unknown(OTHER_DIALECT.to_owned()),
        () if collations.source.name == collations.target.name => Likeness::Same,
        () => Likeness::Altered("the two collations take different texts for equal".to_owned()),
    }
}

/// Whether each part is a plain column under that column's collation.
pub(super) fn is_columns_own(pair: TablePair<'_>, parts: Sides<&KeyPart>) -> bool {
    Side::BOTH.into_iter().all(|side| {
        let column = parts[side].value.as_column().and_then(|name| pair.column(side, name));
        column.is_some_and(|column| column.collation == parts[side].collation)
    })
}

/// Whether a key of `side` tells rows apart by the column `name`, under the column's own collation.
pub(super) fn decides_a_key(pair: TablePair<'_>, side: Side, name: &str) -> bool {
    let own = pair.column(side, name).map(|column| &column.collation);
    let keys = pair.tables[side]
        .indexes
        .iter()
        .filter(|it| it.role != IndexRole::Plain && it.state != State::Disabled);
    keys.flat_map(|key| &key.parts)
        .any(|part| part.value.as_column() == Some(name) && Some(&part.collation) == own)
}
