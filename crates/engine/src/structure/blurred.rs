//! What a catalog does not show exactly, because it has `?` for each character beyond U+FFFF. Two things that it shows
//! alike may still differ, so they are listed as not compared.

use rowproof_model::structure::{Definition, Expression, Object, Structure, Term, Values};
use rowproof_model::{Side, Sides};

use super::findings::{Findings, noun};
use super::matching::Matchable;
use super::table::TablePair;

pub(super) const WHY: &str = "the catalog shows `?` for an emoji or any other character beyond U+FFFF";

pub(super) fn has_definition(structure: &Structure, definition: &Definition) -> bool {
    structure.is_blurred && matches!(definition, Definition::Known { normal, .. } if normal.contains('?'))
}

pub(super) fn has_expression(structure: &Structure, expression: &Expression) -> bool {
    structure.is_blurred
        && expression.terms.iter().any(|it| matches!(it, Term::Native(word) if word.contains('?')))
}

pub(super) fn has_label(structure: &Structure, values: &Values) -> bool {
    structure.is_blurred
        && matches!(values, Values::Enum(all) | Values::Set(all) if all.iter().any(|it| it.contains('?')))
}

/// Writes the labels as such a catalog would show them.
pub(super) fn blur_labels(values: &mut Values) {
    if let Values::Enum(labels) | Values::Set(labels) = values {
        labels.iter_mut().for_each(|label| *label = label.replace(|c| c > '\u{ffff}', "?"));
    }
}

/// Lists those of a table's expressions in which no difference was found. Across dialects they are listed in any case.
pub(super) fn list_expressions(pair: TablePair<'_>, findings: &mut Findings) {
    let Sides { source: table, .. } = pair.tables;
    let mut all: Vec<(Object, String, &Expression)> = Vec::new();
    for column in table.columns.iter().filter(|it| pair.partner(Side::Source, &it.name).is_some()) {
        all.extend(column.default.iter().map(|it| (Object::Default, column.name.clone(), it)));
        all.extend(column.generated.iter().map(|it| (Object::Column, column.name.clone(), it)));
    }
    for index in &table.indexes {
        all.extend(index.parts.iter().map(|part| (index.object(), index.name(), &part.value)));
    }
    all.extend(table.checks.iter().map(|check| (Object::Check, check.name(), &check.condition)));
    for (object, name, expression) in all {
        if pair.is_same_dialect()
            && has_expression(pair.structures().source, expression)
            && !findings.has(object, &name)
        {
            findings.pass_over(noun(object), &name, WHY);
        }
    }
}
