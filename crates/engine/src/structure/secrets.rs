//! Keeping passwords out of differences in structure, and under `--redact` the values that definitions quote.

use rowproof_model::Mismatch;
use rowproof_model::structure::Object;

use super::findings::{Unjudged, noun};
use crate::{HIDDEN, shown_sql};

/// The words in a reason after which it quotes values.
pub(super) const NO_LABEL: &str = "has no label";
pub(super) const NO_PARTITION: &str = "has no partition";

/// One of these that has no name goes by its definition.
const MAY_BE_UNNAMED: [Object; 3] = [Object::Check, Object::Index, Object::Unique];

pub(super) fn hide(mismatch: &mut Mismatch, redact: bool) {
    // Every field is listed, so that a new one cannot pass unredacted.
    let Mismatch { object, kind: _, name, definitions, reason, statement } = mismatch;
    // Keys hold only names, and a sequence's position is left out where it is judged.
    let redact = redact && !matches!(object, Object::PrimaryKey | Object::ForeignKey | Object::Sequence);
    for text in definitions.source.iter_mut().chain(&mut definitions.target) {
        let is_bare_type = *object == Object::Column && !text.contains('\'');
        *text = shown_sql(text, redact && !is_bare_type).to_owned();
    }
    statement.take_if(|sql| shown_sql(sql, redact) == HIDDEN);
    if !redact {
        return;
    }
    if MAY_BE_UNNAMED.contains(object) {
        hide_name(name);
    }
    for words in [NO_LABEL, NO_PARTITION] {
        if let Some((before, _)) = reason.as_ref().and_then(|reason| reason.split_once(words)) {
            *reason = Some(format!("{before}{words} {HIDDEN}"));
        }
    }
}

pub(super) fn hide_unjudged(unjudged: &mut Unjudged) {
    if MAY_BE_UNNAMED.map(noun).contains(&unjudged.noun) {
        hide_name(&mut unjudged.name);
    }
}

/// A name or a list of columns stays.
fn hide_name(name: &mut String) {
    if !name.replace(", ", "").chars().all(|c| c.is_alphanumeric() || "_.$".contains(c)) {
        *name = HIDDEN.to_owned();
    }
}
