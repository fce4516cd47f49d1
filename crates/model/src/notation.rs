//! Sets, maps and geometries that a column stores as text or bytes.

use serde::{Deserialize, Serialize};

/// The format of such a column. A connector passes the values as they are stored, so two columns with the same notation
/// need no parsing. The engine parses them only when the notations differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notation {
    /// Text: some of `members`, in that order, with commas between them. In `members`, a `?` may stand for a
    /// character beyond the Basic Multilingual Plane. They are not known for a query's column.
    Set {
        members: Vec<String>,
    },
    /// Text: `"size"=>"L", "colour"=>NULL`, with the shorter keys first.
    Map,
    Geometry(Spatial),
}

/// How a column spells geometries, and which ones it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spatial {
    pub encoding: GeometryEncoding,
    /// `None` if it takes every kind.
    pub kind: Option<GeometryKind>,
    /// `None` if it takes any.
    pub axes: Option<Axes>,
    /// The SRID that every value must have, if the column declares one. 0 is the lack of an SRID.
    pub srid: Option<u32>,
}

/// In each of these a longitude comes before its latitude, whatever order the SRID gives the axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GeometryEncoding {
    /// Bytes: the SRID in four, the lowest first, and then well-known binary (WKB).
    SridAndWkb,
    /// Text: PostGIS's extended WKB, in upper-case hex.
    HexEwkb,
    /// As `HexEwkb`, for longitudes and latitudes. A value without an SRID is stored with 4326.
    HexEwkbDegrees,
    /// Text without an SRID: the point `(1,2)`, the open line `[(1,2),(3,4)]`, or `((1,2),(3,4),(5,6))`, which
    /// returns to its start and is a line or a polygon as `Spatial::kind` says.
    Pairs,
}

crate::worded! {
    /// Named as in well-known text, and in the order in which WKB numbers them from 1.
    pub enum GeometryKind {
        Point = "POINT",
        LineString = "LINESTRING",
        Polygon = "POLYGON",
        MultiPoint = "MULTIPOINT",
        MultiLineString = "MULTILINESTRING",
        MultiPolygon = "MULTIPOLYGON",
        GeometryCollection = "GEOMETRYCOLLECTION",
    }
}

/// Which coordinates a point has beyond X and Y.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axes {
    pub z: bool,
    pub m: bool,
}

impl Spatial {
    /// For an encoding that has only X and Y.
    pub fn flat(encoding: GeometryEncoding, kind: Option<GeometryKind>) -> Spatial {
        Spatial { encoding, kind, axes: Some(Axes::default()), srid: None }
    }
}

impl GeometryKind {
    pub fn numbered(number: u32) -> Option<GeometryKind> {
        Self::ALL.get(number.checked_sub(1)? as usize).copied()
    }
}
