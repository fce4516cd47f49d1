use rowproof_model::{Axes, Column, GeometryEncoding, GeometryKind, Notation, Spatial, Type, Value};
use rowproof_testkit::fuzz;

use super::geometry::Shape;
use super::spatial::{self, Srids};
use super::{map, set, wkb};

/// A geometry that is read, and that another column takes, is read back from that column as it was.
#[test]
fn geometries() {
    use GeometryEncoding::*;
    let ring = Shape::Polygon(vec![vec![0.0, 0.0, 4.0, 0.0, 4.0, 4.5, 0.0, 0.0]]);
    let parts = vec![Shape::Point(vec![1.0, 2.0]), Shape::Line(vec![1.0, 2.0, 3.0, 4.0]), ring.clone()];
    let binary = [ring, Shape::Many(GeometryKind::GeometryCollection, parts)].map(|shape| {
        let mut bytes = vec![0; 4];
        wkb::write(&shape, Axes::default(), 0, &mut bytes);
        bytes
    });
    let texts = [
        "(1,2.5)",
        "[(1,2),(3,4e1)]",
        "((1,2),(3,4),(5,-6))",
        "0101000020E6100000000000000000F03F0000000000000040",
    ];
    let samples = [&binary[..], &texts.map(Vec::from)].concat();
    let any = [SridAndWkb, HexEwkb, HexEwkbDegrees].map(|encoding| Spatial {
        encoding,
        kind: None,
        axes: None,
        srid: None,
    });
    let kinds = [GeometryKind::Point, GeometryKind::LineString, GeometryKind::Polygon];
    let columns = [any, kinds.map(|kind| Spatial::flat(Pairs, Some(kind)))].concat();
    fuzz::bytes(1500, &samples, "( ) [ ] , NaN Infinity -0 1e999 FF 80 C0", |input| {
        let read = |column| {
            [Value::Bytes(input), Value::Text(input)].map(|it| spatial::read(column, Srids::Dropped, it))
        };
        let geometries = Vec::from_iter(columns.iter().flat_map(read).flatten());
        for (geometry, column) in
            geometries.iter().flat_map(|it| columns.iter().map(move |column| (it, column)))
        {
            let Ok(row) = spatial::write(geometry.clone(), column) else { continue };
            let again = spatial::read(column, Srids::Dropped, row.as_row().get(0).unwrap());
            assert_eq!(again.map(|it| it.to_string()), Some(geometry.to_string()), "{column:?}");
        }
        !geometries.is_empty()
    });
}

/// The same for maps and sets.
#[test]
fn maps_and_sets() {
    let samples = [
        r#""a"=>"b \"c\\", "é"=>NULL"#,
        r#"{"a": "b", "\u00e9": null}"#,
        "a,b",
        r#"{b,"a"}"#,
        r#"["a", "b"]"#,
    ];
    let json = Column { kind: Type::Json, ..Column::default() };
    let text_in = |notation| Column { kind: Type::TEXT, notation: Some(notation), ..Column::default() };
    let (of_maps, of_sets) =
        (text_in(Notation::Map), text_in(Notation::Set { members: vec!["a".into(), "b".into()] }));
    fuzz::text(2000, &samples, r#"=> NULL null " \ , { } [ ] : \u0000 \ud800"#, |text| {
        let (pairs, members) = (map::pairs(Value::text(text)), set::members(Value::text(text), true));
        for (pairs, column) in pairs.iter().flat_map(|pairs| [(pairs, &json), (pairs, &of_maps)]) {
            assert_eq!(map::pairs(map::write(pairs, column).as_row().get(0).unwrap()).as_ref(), Some(pairs));
        }
        if let Some(Ok(row)) = members.clone().map(|members| set::write(members, &of_sets)) {
            let again = set::members(row.as_row().get(0).unwrap(), false);
            assert_eq!(again.map(set::canonical), members.clone().map(set::canonical));
        }
        pairs.is_some() || members.is_some()
    });
}
