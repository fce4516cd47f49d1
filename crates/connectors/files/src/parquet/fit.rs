//! Reading a file under its table's schema, whose fields may since have been renamed, moved, added, dropped or widened.

use rowproof_arrow::{Conversion, Form, Meaning, Member, Unit};
use rowproof_lakes::{Field, FieldType};
use rowproof_model::{Advice, Error, Result, RowBuf, Value};

use super::ParquetFile;

/// What is left of `FileColumn::ids`.
type Ids<'a> = std::slice::Iter<'a, Option<i32>>;

impl ParquetFile {
    /// Has each column that stores one of `fields` give values of that field's type. Returns each field's column.
    pub(crate) fn fit(&mut self, fields: &[&Field], advice: Option<&Advice>) -> Result<Vec<Option<usize>>> {
        let mut places = vec![None; fields.len()];
        for (at, column) in self.columns.iter_mut().enumerate() {
            let ids = &mut column.ids.iter();
            if let Some(form) =
                member(fields, &mut places, (at, &column.name, column.conversion.form()), ids)?
            {
                column.conversion = Conversion::new(form, advice);
            }
        }
        Ok(places)
    }

    pub(crate) fn is_from_spark(&self) -> bool {
        let mut pairs = self.metadata.file_metadata().key_value_metadata().into_iter().flatten();
        pairs.any(|pair| pair.key.starts_with("org.apache.spark."))
    }
}

/// The one value of a field that a file lacks.
pub(crate) fn value_if_absent(field: &Field) -> Result<RowBuf> {
    let name = &field.name;
    match &field.default {
        Some(default) if field.nullable || default.as_row().get(0) != Some(Value::Null) => {
            Ok(default.clone())
        }
        Some(_) => Err(misfit(format!("it lacks `{name}`, which the table requires"))),
        None => Err(misfit(format!("it lacks `{name}`, which has no default that rowproof can read"))),
    }
}

/// How to read the stored member at a position, if it is one of `fields`. That one's place is then set.
fn member(
    fields: &[&Field],
    places: &mut [Option<usize>],
    (at, name, stored): (usize, &str, &Form),
    ids: &mut Ids<'_>,
) -> Result<Option<Form>> {
    let id = ids.next().copied().flatten();
    for (field, place) in fields.iter().zip(places) {
        let unnamed = || misfit(format!("`{name}` has no field id, and the table does not map names to ids"));
        if field.is_stored_as(id, name).ok_or_else(unnamed)? {
            if place.replace(at).is_some() {
                return Err(misfit(format!("it holds `{}` twice", field.name)));
            }
            return fitted(&field.name, &field.kind, stored, ids).map(Some);
        }
    }
    skip(stored, ids);
    Ok(None)
}

fn skip(stored: &Form, ids: &mut Ids<'_>) {
    match stored {
        Form::Plain(_) => {}
        Form::List(inner) | Form::Map(inner) => skip(inner, ids),
        Form::Struct(members) | Form::Union(members) | Form::Evolved { stored: members, .. } => {
            for (_, member) in members {
                ids.next();
                skip(member, ids);
            }
        }
    }
}

fn fitted(name: &str, kind: &FieldType, stored: &Form, ids: &mut Ids<'_>) -> Result<Form> {
    let another_type = || {
        let declared = |form: &Form| Conversion::new(form.clone(), None).column(name, true).declared;
        misfit(format!("`{name}` is {} in it, and {} in the table", declared(stored), declared(&kind.form())))
    };
    Ok(match (kind, stored) {
        (&FieldType::Plain(wanted), &Form::Plain(held)) => {
            Form::Plain(read_as(held, wanted).ok_or_else(another_type)?)
        }
        (FieldType::List(element), Form::List(inner)) => {
            Form::List(Box::new(fitted(name, element, inner, ids)?))
        }
        (FieldType::Map(kinds), Form::Map(entry)) => {
            let Form::Struct(halves) = &**entry else { return Err(another_type()) };
            let half = |(kind, (own, inner)): (&FieldType, &(String, Form))| {
                ids.next();
                Ok((own.clone(), fitted(name, kind, inner, ids)?))
            };
            Form::Map(Box::new(Form::Struct(kinds.iter().zip(halves).map(half).collect::<Result<_>>()?)))
        }
        (FieldType::Struct(fields), Form::Struct(members)) => evolved(&Vec::from_iter(fields), members, ids)?,
        _ => return Err(another_type()),
    })
}

fn evolved(fields: &[&Field], members: &[(String, Form)], ids: &mut Ids<'_>) -> Result<Form> {
    let (mut places, mut stored) = (vec![None; fields.len()], Vec::new());
    for (at, (name, form)) in members.iter().enumerate() {
        let fitted = member(fields, &mut places, (at, name, form), ids)?;
        stored.push((name.clone(), fitted.unwrap_or_else(|| form.clone())));
    }
    let shown = |(field, place): (&&Field, Option<usize>)| {
        let member =
            place.map_or_else(|| value_if_absent(field).map(Member::Fixed), |at| Ok(Member::Stored(at)));
        Ok((field.name.clone(), member?))
    };
    Ok(Form::Evolved { stored, shown: fields.iter().zip(places).map(shown).collect::<Result<_>>()? })
}

/// The meaning under which values that are `held` are those of a `wanted` column. None of these loses anything.
fn read_as(held: Meaning, wanted: Meaning) -> Option<Meaning> {
    use Meaning::*;
    Some(match (held, wanted) {
        (Unknown, _)
        | (Boolean, Boolean)
        | (Signed(_) | Unsigned(_), Signed(_) | Decimal { .. })
        | (Decimal { .. }, Decimal { .. })
        | (Float32, Float32)
        | (Date | JulianDate, Date)
        | (Time(_), Time(_))
        | (Int96 | JulianInt96, Timestamp(_))
        | (JulianInstant(_), Instant(_)) => held,
        (Signed(..=32) | Float32 | Float64, Float64)
        | (Text | Enum | Json | Bytes, Text | Bytes)
        | (Uuid | Bytes, Uuid | Bytes) => wanted,
        (Date, Timestamp(_)) => Midnight,
        // Whether a time is in UTC is the table's to say. Old writers mark every one as such, and INT96 marks none.
        (Timestamp(unit) | Instant(unit), Timestamp(_)) => Timestamp(unit),
        (Timestamp(unit) | Instant(unit), Instant(_)) => Instant(unit),
        (Int96, Instant(_)) => Instant(Unit::Nanos),
        (JulianInt96, Instant(_)) => JulianInstant(Unit::Nanos),
        _ => return None,
    })
}

fn misfit(how: String) -> Error {
    Error::new(how).with_help("have the table's writer rewrite this file, as a compaction does")
}
