//! Whether two collations let the same texts into a unique key, or past a check.

use rowproof_model::structure::{Collation, IndexRole, KeyPart, Object, State, Term, Values};
use rowproof_model::{Side, Sides};

use super::findings::{Findings, OTHER_DIALECT};
use super::matching::{Likeness, Matchable};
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

/// Lists the checks, generated columns and partial indexes that read alike on both sides, but work on text under
/// collations that may not agree.
pub(super) fn list_expressions(pair: TablePair<'_>, findings: &mut Findings) {
    let table = pair.tables.source;
    let checks = table.checks.iter().filter(|check| check.state != State::Disabled);
    let checks = checks.map(|check| ("check", Object::Check, check.name(), &check.condition));
    let generated = table.columns.iter().filter_map(|column| {
        Some(("generated column", Object::Column, column.name.clone(), column.generated.as_ref()?))
    });
    let partial = table.indexes.iter().filter_map(|index| {
        Some(("index condition", index.object(), index.name(), index.predicate.as_ref()?))
    });
    for (noun, object, name, expression) in checks.chain(generated).chain(partial) {
        let terms = &expression.terms;
        let is_said = findings.has(object, &name)
            || findings.unjudged.iter().any(|it| it.noun == noun && it.name == name);
        if !is_said && (0..terms.len()).any(|at| may_disagree(pair, terms, at)) {
            findings.pass_over(noun, &name, "it compares text under another collation on each side");
        }
    }
}

/// Whether the term `at` is a column of the source whose collation matters there, and is not the target's.
fn may_disagree(pair: TablePair<'_>, terms: &[Term], at: usize) -> bool {
    let Some(Term::Column(name)) = terms.get(at) else { return false };
    let target = pair.partner(Side::Source, name).and_then(|name| pair.column(Side::Target, name));
    let (Some(source), Some(target)) = (pair.column(Side::Source, name), target) else { return false };
    let columns = Sides { source, target };
    let is = |at: Option<usize>, words: &[&str]| matches!(at.and_then(|at| terms.get(at)), Some(Term::Word(word)) if words.contains(&word.as_str()));
    let is_only_measured = is(Some(at + 1), &["IS NULL", "IS NOT NULL"])
        || is(at.checked_sub(2), &["CHAR_LENGTH", "OCTET_LENGTH"]);
    if is_only_measured || !columns.all(|it| matches!(it.kind.values, Values::Text { .. } | Values::Any)) {
        return false;
    }
    if pair.is_same_dialect() {
        return source.collation != target.collation;
    }
    // Collations that take the same texts for equal may still sort them in another order.
    is(Some(at + 1), &["<", "<=", ">", ">="])
        || likeness(pair, columns.map(|it| &it.collation)) != Likeness::Same
}
