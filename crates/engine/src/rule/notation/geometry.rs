//! A geometry, whatever spelled it, and its canonical text.

use std::fmt;

use rowproof_model::{Axes, GeometryKind};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Geometry {
    /// 0 if it has none.
    pub srid: u32,
    pub axes: Axes,
    pub shape: Shape,
}

/// The coordinates of some points, one point after another.
pub(super) type Points = Vec<f64>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    /// Every coordinate of an empty point is NaN.
    Point(Points),
    Line(Points),
    /// The outer ring, and then the holes. A ring ends with its first point.
    Polygon(Vec<Points>),
    /// One of the four kinds of collection.
    Many(GeometryKind, Vec<Shape>),
}

/// How many coordinates a point has.
pub(super) fn width(axes: Axes) -> usize {
    2 + usize::from(axes.z) + usize::from(axes.m)
}

impl Shape {
    pub fn kind(&self) -> GeometryKind {
        match self {
            Shape::Point(_) => GeometryKind::Point,
            Shape::Line(_) => GeometryKind::LineString,
            Shape::Polygon(_) => GeometryKind::Polygon,
            Shape::Many(kind, _) => *kind,
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Shape::Point(point) => point.iter().all(|coordinate| coordinate.is_nan()),
            Shape::Line(points) => points.is_empty(),
            Shape::Polygon(rings) => rings.is_empty(),
            Shape::Many(_, parts) => parts.is_empty(),
        }
    }

    /// Whether `test` holds for this shape, or for any within it.
    pub fn any(&self, test: &dyn Fn(&Shape) -> bool) -> bool {
        test(self) || matches!(self, Shape::Many(_, parts) if parts.iter().any(|part| part.any(test)))
    }

    /// Its own points, and not those of its parts.
    pub fn runs(&self) -> &[Points] {
        match self {
            Shape::Point(points) | Shape::Line(points) => std::slice::from_ref(points),
            Shape::Polygon(rings) => rings,
            Shape::Many(..) => &[],
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, axes: Axes, is_named: bool) -> fmt::Result {
        if is_named {
            let suffix = ["", " Z ", " M ", " ZM "][usize::from(axes.z) + 2 * usize::from(axes.m)];
            let space = if suffix.is_empty() && self.is_empty() { " " } else { "" };
            write!(f, "{}{suffix}{space}", self.kind())?;
        }
        match self {
            _ if self.is_empty() => f.write_str("EMPTY"),
            Shape::Point(points) | Shape::Line(points) => write_points(f, points, axes),
            Shape::Polygon(rings) => write_list(f, rings, |f, ring| write_points(f, ring, axes)),
            Shape::Many(kind, parts) => {
                write_list(f, parts, |f, part| part.write(f, axes, *kind == GeometryKind::GeometryCollection))
            }
        }
    }
}

/// Extended well-known text, with every digit that tells one float from the next: `SRID=4326;POINT(1.5 2)`.
impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.srid != 0 {
            write!(f, "SRID={};", self.srid)?;
        }
        self.shape.write(f, self.axes, true)
    }
}

/// What follows the SRID in a geometry's text, if it has one.
pub(super) fn without_srid(text: &[u8]) -> Option<&[u8]> {
    text.strip_prefix(b"SRID=")?.splitn(2, |&byte| byte == b';').nth(1)
}

fn write_points(f: &mut fmt::Formatter<'_>, points: &[f64], axes: Axes) -> fmt::Result {
    write_list(f, points.chunks(width(axes)), |f, point| {
        point.iter().enumerate().try_for_each(|(at, coordinate)| {
            // Adding zero turns -0 into 0.
            let digits = format!("{:?}", coordinate + 0.0);
            write!(f, "{}{}", if at == 0 { "" } else { " " }, digits.strip_suffix(".0").unwrap_or(&digits))
        })
    })
}

fn write_list<T>(
    f: &mut fmt::Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut fmt::Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    f.write_str("(")?;
    for (at, item) in items.into_iter().enumerate() {
        f.write_str(if at == 0 { "" } else { "," })?;
        write(f, item)?;
    }
    f.write_str(")")
}
