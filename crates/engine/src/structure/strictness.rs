//! What a type does besides holding values: what it refuses, how it sorts them, and whether it keeps them as written.
//! Another engine may have no type that does the same, so this counts only within a dialect.

use rowproof_model::structure::{Column, Values};
use rowproof_model::{Side, Sides};

use super::checks::Limit;
use super::table::TablePair;

/// For a target's type that holds all the source's values. The words follow "the target's type".
pub(super) fn fault(pair: TablePair<'_>, columns: Sides<&Column>) -> Option<&'static str> {
    if !pair.is_same_dialect() || columns.any(|column| column.is_partly_known) {
        return None;
    }
    let (source, target) = (&columns.source.kind, &columns.target.kind);
    match &source.values {
        // A row id takes only integers in any table.
        _ if source.affinity.is_none() && target.affinity.is_some() && columns.target.identity.is_none() => {
            Some("is not enforced, because its table is not STRICT")
        }
        Values::Json if target.is_parsed && !source.is_parsed => {
            Some("refuses \\u0000, and keeps neither repeated keys nor their order")
        }
        Values::Json if source.affinity.is_none() && matches!(target.values, Values::Text { .. }) => {
            Some("takes text that is not JSON")
        }
        Values::Enum(own) | Values::Set(own) if source.affinity.is_none() => of_labels(pair, columns, own),
        _ => None,
    }
}

fn of_labels(pair: TablePair<'_>, columns: Sides<&Column>, own: &[String]) -> Option<&'static str> {
    let is_own = |label: &String| own.contains(label);
    let is_checked = Limit::on(pair, Side::Target, &columns.target.name)
        .iter()
        .any(|limit| matches!(limit, Limit::OneOf(all) if all.iter().all(is_own)));
    let labels = match (&columns.source.kind.values, &columns.target.kind.values) {
        (Values::Enum(_), Values::Enum(labels))
        | (Values::Set(_), Values::Set(labels) | Values::Enum(labels)) => labels,
        _ => return (!is_checked).then_some("takes values that are not among the source's labels"),
    };
    if !is_checked && !labels.iter().all(is_own) {
        return Some("has more labels, and so takes values that the source refuses");
    }
    let is_in_order =
        labels.iter().filter(|label| is_own(label)).eq(own.iter().filter(|it| labels.contains(it)));
    (!is_in_order).then_some("has its labels in another order, and so sorts in another way")
}
