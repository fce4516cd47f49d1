//! Well-known binary, with the flags for Z, M and an SRID by which PostGIS extends it.

use rowproof_model::{Axes, GeometryKind};

use super::geometry::{Geometry, Points, Shape, width};

const HAS_Z: u32 = 1 << 31;
const HAS_M: u32 = 1 << 30;
const HAS_SRID: u32 = 1 << 29;
const LITTLE_ENDIAN: u8 = 1;
/// Bounds the nesting of collections, which could otherwise overflow the stack.
const DEEPEST: u32 = 64;

/// `None` if it is malformed, or is a curve or a surface.
pub(super) fn read(bytes: &[u8]) -> Option<Geometry> {
    let mut input = Input { rest: bytes, is_little_endian: true };
    input.geometry(DEEPEST).filter(|_| input.rest.is_empty())
}

struct Input<'a> {
    rest: &'a [u8],
    is_little_endian: bool,
}

impl Input<'_> {
    fn geometry(&mut self, depth: u32) -> Option<Geometry> {
        let [order @ (0 | LITTLE_ENDIAN)] = self.take()? else { return None };
        self.is_little_endian = order == LITTLE_ENDIAN;
        let code = self.integer()?;
        let axes = Axes { z: code & HAS_Z != 0, m: code & HAS_M != 0 };
        let srid = if code & HAS_SRID == 0 { 0 } else { self.integer()? };
        let shape = match GeometryKind::numbered(code & !(HAS_Z | HAS_M | HAS_SRID))? {
            GeometryKind::Point => Shape::Point(self.point(axes)?),
            GeometryKind::LineString => Shape::Line(self.points(axes)?),
            GeometryKind::Polygon => Shape::Polygon(self.counted(|input| input.points(axes))?),
            kind => Shape::Many(kind, self.counted(|input| input.part(kind, axes, depth.checked_sub(1)?))?),
        };
        Some(Geometry { srid, axes, shape })
    }

    fn part(&mut self, whole: GeometryKind, axes: Axes, depth: u32) -> Option<Shape> {
        use GeometryKind::*;
        let part = self.geometry(depth)?;
        let belongs = matches!(
            (whole, part.shape.kind()),
            (GeometryCollection, _)
                | (MultiPoint, Point)
                | (MultiLineString, LineString)
                | (MultiPolygon, Polygon)
        );
        (belongs && part.axes == axes && part.srid == 0).then_some(part.shape)
    }

    fn points(&mut self, axes: Axes) -> Option<Points> {
        let count = u64::from(self.integer()?) * width(axes) as u64;
        (0..count).map(|_| self.take().map(f64::from_le_bytes)).collect()
    }

    fn point(&mut self, axes: Axes) -> Option<Points> {
        (0..width(axes)).map(|_| self.take().map(f64::from_le_bytes)).collect()
    }

    fn counted<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.integer()?).map(|_| item(self)).collect()
    }

    fn integer(&mut self) -> Option<u32> {
        self.take().map(u32::from_le_bytes)
    }

    /// The next number's bytes, the lowest first.
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (&(mut bytes), rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        if !self.is_little_endian {
            bytes.reverse();
        }
        Some(bytes)
    }
}

/// Plain WKB if there is no Z, no M and no `srid`.
pub(super) fn write(shape: &Shape, axes: Axes, srid: u32, out: &mut Vec<u8>) {
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    let number = shape.kind() as u32 + 1;
    let code = number | flag(axes.z, HAS_Z) | flag(axes.m, HAS_M) | flag(srid != 0, HAS_SRID);
    out.push(LITTLE_ENDIAN);
    out.extend(code.to_le_bytes());
    if srid != 0 {
        out.extend(srid.to_le_bytes());
    }
    let count = |count: usize, out: &mut Vec<u8>| out.extend((count as u32).to_le_bytes());
    match shape {
        Shape::Point(_) | Shape::Line(_) => {}
        Shape::Polygon(rings) => count(rings.len(), out),
        Shape::Many(_, parts) => {
            count(parts.len(), out);
            parts.iter().for_each(|part| write(part, axes, 0, out));
        }
    }
    for points in shape.runs() {
        if shape.kind() != GeometryKind::Point {
            count(points.len() / width(axes), out);
        }
        out.extend(points.iter().flat_map(|coordinate| coordinate.to_le_bytes()));
    }
}
