//! A geometry in a column: how it is read from one, and whether another can hold it.

use rowproof_model::{Axes, GeometryEncoding, GeometryKind, RowBuf, Sides, Spatial, Value};

use super::geometry::{Geometry, Shape, width};
use super::{pairs, wkb};
use crate::rule::convert::parse_hex;
use crate::rule::fit::one;

/// Longitude and latitude on WGS 84.
const DEFAULT_FOR_DEGREES: u32 = 4326;
/// PostGIS would store another in place of a larger one.
const LARGEST_EWKB_SRID: u32 = 999_999;

/// What becomes of a side's SRIDs as they are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::rule) enum Srids {
    /// The other column cannot hold one.
    Dropped,
    /// A geometry that has none gets this one, as it would on being stored in the target.
    OrElse(u32),
}

impl Srids {
    /// `None` if the columns spell a geometry in the same way, and so are compared as they are stored.
    pub(super) fn choose(columns: Sides<Spatial>) -> Option<Sides<Srids>> {
        let Sides { source, target } = columns;
        if source.encoding == target.encoding && (target.srid.is_none() || source.srid == target.srid) {
            return None;
        }
        if columns.any(|column| column.encoding == GeometryEncoding::Pairs) {
            return Some(Sides::from_fn(|_| Srids::Dropped));
        }
        Some(Sides { source: Srids::OrElse(default_srid(&target)), target: Srids::OrElse(0) })
    }
}

/// The SRID with which `column` stores a geometry that has none.
fn default_srid(column: &Spatial) -> u32 {
    let in_degrees = column.encoding == GeometryEncoding::HexEwkbDegrees;
    column.srid.unwrap_or(if in_degrees { DEFAULT_FOR_DEGREES } else { 0 })
}

pub(super) fn is_ewkb(column: &Spatial) -> bool {
    matches!(column.encoding, GeometryEncoding::HexEwkb | GeometryEncoding::HexEwkbDegrees)
}

pub(super) fn read(column: &Spatial, srids: Srids, value: Value<'_>) -> Option<Geometry> {
    let geometry = match (column.encoding, value) {
        (GeometryEncoding::SridAndWkb, Value::Bytes(bytes)) => {
            let (&srid, rest) = bytes.split_first_chunk()?;
            Geometry { srid: u32::from_le_bytes(srid), ..wkb::read(rest)? }
        }
        (_, Value::Text(hex)) if is_ewkb(column) => wkb::read(&parse_hex(&[b"\\x", hex].concat())?)?,
        (GeometryEncoding::Pairs, Value::Text(text)) => {
            let shape = pairs::read(str::from_utf8(text).ok()?, column.kind?)?;
            Geometry { srid: 0, axes: Axes::default(), shape }
        }
        _ => return None,
    };
    let srid = match srids {
        Srids::Dropped => 0,
        Srids::OrElse(given) if geometry.srid == 0 => given,
        Srids::OrElse(_) => geometry.srid,
    };
    Some(Geometry { srid, ..geometry })
}

pub(super) fn write(mut geometry: Geometry, column: &Spatial) -> Result<RowBuf, String> {
    if geometry.srid == 0 {
        geometry.srid = default_srid(column);
    }
    if let Some(what) = misfit(&geometry, column) {
        return Err(format!("cannot hold {what}"));
    }
    let (Geometry { srid, axes, shape }, mut bytes) = (geometry, Vec::new());
    Ok(match column.encoding {
        GeometryEncoding::SridAndWkb => {
            bytes.extend(srid.to_le_bytes());
            wkb::write(&shape, axes, 0, &mut bytes);
            one(Value::Bytes(&bytes))
        }
        GeometryEncoding::HexEwkb | GeometryEncoding::HexEwkbDegrees => {
            wkb::write(&shape, axes, srid, &mut bytes);
            let hex = Value::Bytes(&bytes).to_string().to_ascii_uppercase();
            one(Value::text(hex.strip_prefix("0X").unwrap_or(&hex)))
        }
        GeometryEncoding::Pairs => one(Value::text(&pairs::write(&shape))),
    })
}

/// What it is about the geometry that the column would refuse, or would change without an error.
fn misfit(Geometry { srid, axes, shape }: &Geometry, column: &Spatial) -> Option<String> {
    use GeometryEncoding::*;
    let is_collection = matches!(shape, Shape::Many(..));
    let takes_kind = column.kind.is_none_or(|kind| {
        kind == shape.kind()
            || (kind == GeometryKind::GeometryCollection && is_collection && column.encoding == SridAndWkb)
    });
    if !takes_kind {
        return Some(format!("a {}", shape.kind()));
    }
    if column.axes.is_some_and(|held| held != *axes) {
        let names = ["only X and Y", "X, Y and Z", "X, Y and M", "X, Y, Z and M"];
        return Some(format!("a geometry with {}", names[usize::from(axes.z) + 2 * usize::from(axes.m)]));
    }
    let is_too_large = is_ewkb(column) && *srid > LARGEST_EWKB_SRID;
    if is_too_large || column.srid.is_some_and(|held| held != *srid) {
        return Some(format!("a geometry with the SRID {srid}"));
    }
    let has_point = |is_bad: &dyn Fn(&[f64]) -> bool| {
        shape.any(&|part| {
            !part.is_empty() && part.runs().iter().any(|run| run.chunks(width(*axes)).any(is_bad))
        })
    };
    let is_off_the_globe = |point: &[f64]| !matches!(point, [-180.0..=180.0, -90.0..=90.0, ..]);
    let is_open = |ring: &Vec<f64>| ring.first_chunk::<2>() != ring.last_chunk();
    let what = match column.encoding {
        Pairs if shape.is_empty() => "an empty geometry",
        Pairs if shape.runs().len() > 1 => "a polygon with holes",
        // The column would close it.
        Pairs if matches!(shape, Shape::Polygon(rings) if rings.iter().any(is_open)) => {
            "a ring that is not closed"
        }
        HexEwkbDegrees if has_point(&is_off_the_globe) => "a longitude beyond 180 or a latitude beyond 90",
        SridAndWkb
            if shape.any(&|part| part.is_empty() && part.kind() != GeometryKind::GeometryCollection) =>
        {
            "an empty geometry, unless it is a GEOMETRYCOLLECTION"
        }
        SridAndWkb if has_point(&|point| point.iter().any(|coordinate| !coordinate.is_finite())) => {
            "a coordinate that is NaN or infinite"
        }
        SridAndWkb | HexEwkb | HexEwkbDegrees if shape.any(&|part| lacks_points(part, *axes)) => {
            "a line of fewer than 2 points, or a ring of fewer than 4"
        }
        _ => return None,
    };
    Some(what.to_owned())
}

fn lacks_points(shape: &Shape, axes: Axes) -> bool {
    let least = match shape {
        Shape::Line(_) => 2,
        Shape::Polygon(_) => 4,
        Shape::Point(_) | Shape::Many(..) => 1,
    };
    !shape.is_empty() && shape.runs().iter().any(|run| run.len() < least * width(axes))
}
