//! Chooses each column's type, from its values and its partner.

use rowproof_arrow::ONLY_NULLS;
use rowproof_model::{Advice, Column, Error, Result, Type};

use super::reading::{Reading, field};
use super::{Family, Records, Seen};
use crate::csv::cells::Parser;
use crate::csv::columns::{Draft, Survey, written_style};
use crate::csv::evidence::{Content, Style};
use crate::csv::reading::drafts;
use crate::csv::settings::Settings;

/// A column, as a look at all of the table's rows has found it.
pub(crate) struct Found {
    pub name: String,
    /// Its cell in a sheet's header, letter for letter.
    pub heading: Option<String>,
    pub seen: Seen,
}

/// The columns, and how their cells are read.
pub(crate) struct Typed {
    pub columns: Vec<Column>,
    pub notes: Vec<String>,
    pub(super) readings: Vec<Reading>,
}

impl Typed {
    /// The first of `records` show how dates and numbers are spelled within strings.
    pub fn settle(
        family: Family,
        found: &[Found],
        advice: &Advice,
        records: &mut dyn Records,
    ) -> Result<Typed> {
        let settings = Settings::parse(&advice.settings)?;
        let names = Vec::from_iter(found.iter().map(|found| found.name.clone()));
        let mut drafts = drafts(&names, advice);
        for (draft, found) in drafts.iter_mut().zip(found) {
            draft.own_kind = own_kind(found.seen, draft.partner);
        }
        let mut survey = Survey {
            drafts,
            settings: &settings,
            has_tabs: false,
            has_points: family == Family::Json,
            is_padded: false,
            is_dump: false,
            may_be_dump: false,
            overall: Default::default(),
        };
        let mut spare = Vec::new();
        survey.read(&mut |drafts, watched| {
            let has_row = records.advance()?;
            for &at in watched.iter().filter(|_| has_row) {
                // A faulty cell is an error once its column is compared.
                if let Some(field) = records.cell(at, &mut spare).ok().and_then(|cell| field(family, cell)) {
                    drafts[at].evidence.see(field, records.line());
                }
            }
            Ok(has_row)
        })?;
        let mut typed = Typed { columns: Vec::new(), notes: Vec::new(), readings: Vec::new() };
        for (draft, found) in survey.drafts.iter().zip(found) {
            let (cells, column) = (survey.cells(draft, &mut typed.notes)?, column(family, draft, found)?);
            let (kind, is_loose, content) = (column.kind.clone(), column.loose, found.seen.content());
            typed.readings.push(Reading { family, kind, is_loose, content, cells });
            typed.columns.push(column);
        }
        let given = || format!("its settings are {}", advice.settings.join(" "));
        typed.notes.extend((!advice.settings.is_empty()).then(given));
        Ok(typed)
    }
}

/// `None` if the column takes its type as a CSV file's does, which is usually its partner's.
fn own_kind(seen: Seen, partner: Option<&Column>) -> Option<Type> {
    let theirs = partner.and_then(written_style).map(|style| style.content);
    if let Some((own, _)) = seen.one_type() {
        let declared = partner.filter(|_| theirs.is_none());
        return declared.is_none_or(|partner| !is_read_as(&own, &partner.kind)).then_some(own);
    }
    match (partner, theirs) {
        _ if seen.content() == Content::Text => None,
        (None, _) if seen.has_nested() => Some(Type::Json),
        (None, _) | (_, Some(Content::Text)) => Some(Type::TEXT),
        // Where both sides mix types, each value is compared as it is stored.
        (_, Some(Content::Mixed)) | (Some(Column { kind: Type::Other, loose: true, .. }), _) => {
            Some(Type::Other)
        }
        _ => None,
    }
}

/// Whether the partner's type only says more about values of the `own` one, such as that numbers are printed floats.
fn is_read_as(own: &Type, partner: &Type) -> bool {
    match (Parser::of(own), Parser::of(partner)) {
        (Parser::Json, _) => matches!(partner, Type::Array(_)),
        (own, partner) => own == partner || (own.is_number() && partner.is_number()),
    }
}

fn column(family: Family, draft: &Draft<'_>, found: &Found) -> Result<Column> {
    let (one_type, content) = (found.seen.one_type(), found.seen.content());
    let declared = match &one_type {
        Some((_, name)) => name,
        None if found.seen.is_nothing() => ONLY_NULLS,
        None if content == Content::Text => "strings",
        None => "mixed values",
    };
    let (heading, is_named) = (found.heading.clone(), family == Family::Json);
    let style = Style { heading, is_named, content, ..draft.style.clone() };
    Ok(Column {
        name: found.name.clone(),
        declared: declared.to_owned(),
        kind: draft.kind.clone(),
        loose: one_type.is_none() || draft.own_kind.is_none(),
        nullable: true,
        native: serde_json::to_string(&style).map_err(|error| Error::new(error.to_string()))?,
        ..Column::default()
    })
}
