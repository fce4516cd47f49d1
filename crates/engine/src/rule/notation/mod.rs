//! Sets, maps and geometries, which each engine spells in its own way.
//!
//! Where two spellings meet, both sides are read into one canonical text, and the rest of the rule treats that
//! as it treats any text. A value that spells nothing of the kind stays as it is, and so differs.

#[cfg(test)]
mod fuzz;
mod geometry;
mod map;
mod pairs;
mod set;
mod spatial;
#[cfg(test)]
mod tests;
mod wkb;

use rowproof_model::{Column, Notation, RowBuf, Side, Sides, Spatial, Type, Value};

use super::convert::Conversion;
use super::fit::cannot_hold;
use super::{Allowances, Rule};
use spatial::Srids;

/// How one side's values are read.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reader {
    /// `lists` says whether text may also spell an array.
    Set {
        lists: bool,
    },
    Map,
    Geometry(Spatial, Srids),
}

impl Rule {
    /// `None` if the two columns are compared by their types alone.
    pub(super) fn for_notations(columns: Sides<&Column>, allow: &Allowances) -> Option<Rule> {
        let readers = Reader::choose(columns)?;
        Some(Rule {
            description: readers.source.description(),
            conversions: readers.map(|reader| Some(Conversion::Notation(reader))),
            trims: Sides::from_fn(|_| allow.trim),
            empty_is_null: allow.empty_is_null || columns.any(|column| column.empty_is_null),
            ticks: Sides::from_fn(|_| 1),
            ..Rule::default()
        })
    }

    /// A row of the source's `value` in the `target` column's own form, or why there is none, to follow the
    /// column's name. `None` if the value is to be fitted by its type, as any other is.
    pub(super) fn respell(&self, target: &Column, value: Value<'_>) -> Option<Result<RowBuf, String>> {
        let Some(Conversion::Notation(reader)) = &self.conversions.source else { return None };
        let respelled = match (reader, &target.notation) {
            _ if value.is_null() => return None,
            (Reader::Set { lists }, _) => {
                set::members(value, *lists).map(|members| set::write(members, target))
            }
            (Reader::Map, _) => map::pairs(value).map(|pairs| Ok(map::write(&pairs, target))),
            (Reader::Geometry(held, srids), Some(Notation::Geometry(wanted))) => {
                match spatial::read(held, *srids, value) {
                    // A curve or a surface needs no respelling between two such columns.
                    None if spatial::is_ewkb(held) && spatial::is_ewkb(wanted) => return None,
                    geometry => geometry.map(|geometry| spatial::write(geometry, wanted)),
                }
            }
            (Reader::Geometry(..), _) => None,
        };
        Some(match respelled {
            Some(row) => row.map_err(|why| format!("is {}, which {why}", target.declared)),
            None => Err(cannot_hold(target, value)),
        })
    }

    /// Whether two texts, as read, differ only in that the target's geometry has an SRID. That loses nothing.
    pub(super) fn adds_srid(&self, texts: Sides<&[u8]>) -> bool {
        matches!(self.conversions.source, Some(Conversion::Notation(Reader::Geometry(..))))
            && geometry::without_srid(texts.target) == Some(texts.source)
    }
}

impl Reader {
    fn choose(columns: Sides<&Column>) -> Option<Sides<Reader>> {
        use Notation::{Geometry, Set};
        match (&columns.source.notation, &columns.target.notation) {
            (Some(Geometry(source)), Some(Geometry(target))) => {
                let spatials = Sides { source: *source, target: *target };
                let srids = Srids::choose(spatials)?;
                Some(Sides::from_fn(|side| Reader::Geometry(spatials[side], srids[side])))
            }
            (Some(Set { members: source }), Some(Set { members: target })) => {
                (source != target).then(|| Sides::from_fn(|_| Reader::Set { lists: false }))
            }
            (Some(notation), None) => Reader::against_plain(notation, columns, Side::Target),
            (None, Some(notation)) => Reader::against_plain(notation, columns, Side::Source),
            _ => None,
        }
    }

    /// `plain` is the side that has no notation.
    fn against_plain(notation: &Notation, columns: Sides<&Column>, plain: Side) -> Option<Sides<Reader>> {
        let Column { kind, loose, .. } = columns[plain];
        match notation {
            Notation::Set { members } => {
                // The same text must stay equal, even if a set's own text looks like an array's.
                let is_clear = !members.iter().any(|member| member.trim_start().starts_with(['[', '{']));
                let holds_arrays =
                    if *loose { is_clear } else { matches!(kind, Type::Array(_) | Type::Json) };
                holds_arrays.then(|| Sides::from_fn(|side| Reader::Set { lists: side == plain }))
            }
            Notation::Map => (*loose || matches!(kind, Type::Json | Type::Text { .. }))
                .then(|| Sides::from_fn(|_| Reader::Map)),
            Notation::Geometry(_) => None,
        }
    }

    fn description(&self) -> &'static str {
        match self {
            Reader::Set { .. } => "as sets",
            Reader::Map => "as maps",
            Reader::Geometry(..) => "as geometries",
        }
    }

    /// Pushes the canonical text and returns true, or pushes nothing if `value` has none.
    pub(super) fn apply(&self, value: Value<'_>, out: &mut RowBuf) -> bool {
        let canonical = match self {
            Reader::Set { lists } => set::members(value, *lists).map(set::canonical),
            Reader::Map => map::pairs(value).map(|pairs| map::spell(&pairs)),
            Reader::Geometry(spatial, srids) => {
                spatial::read(spatial, *srids, value).map(|geometry| geometry.to_string())
            }
        };
        canonical.map(|text| out.push(Value::text(&text))).is_some()
    }
}

/// A loose column may hold text as bytes, or as the number that it spells.
fn with_text<T>(value: Value<'_>, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let mut spare = RowBuf::new();
    let is_converted = Conversion::To(Type::TEXT).apply(value, &mut spare);
    match if is_converted { spare.as_row().get(0)? } else { value } {
        Value::Text(text) => read(str::from_utf8(text).ok()?),
        _ => None,
    }
}
