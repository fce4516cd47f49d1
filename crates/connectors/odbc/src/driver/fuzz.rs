use rowproof_model::{RowBuf, Type};
use rowproof_testkit::fuzz::{self, VALUE_WORDS, VALUES};

use crate::address::Attributes;

#[test]
fn values_as_text() {
    use Type::*;
    let (number, instant) = (Decimal { limits: None }, Instant { digits: 6 });
    let arrays = [number.clone(), instant.clone(), Bytes].map(|element| Array(Box::new(element)));
    let kinds = [&[Boolean, number, Float32, Date, Time { digits: 6 }, instant, Interval, Uuid][..], &arrays]
        .concat();
    let pushed = |kind: &Type, text: &[u8]| {
        let mut row = RowBuf::new();
        rowproof_sql::printed::push(kind, text, &mut row).map(|()| row.as_row().get(0).unwrap().to_string())
    };
    let is_known = |text: &&&str| kinds.iter().any(|kind| pushed(kind, text.as_bytes()).is_some());
    fuzz::bytes(4000, &Vec::from_iter(VALUES.iter().filter(is_known)), VALUE_WORDS, |text| {
        let comes_back = |kind: &&Type| {
            let Some(shown) = pushed(kind, text) else { return false };
            // A driver's year -1 is the one before 1, and ours the one before 0.
            let is_bc = !matches!(kind, Decimal { .. } | Time { .. })
                && shown.split(['{', ',']).any(|it| it.starts_with('-'));
            assert!(is_bc || pushed(kind, shown.as_bytes()).is_none_or(|again| again == shown), "{kind:?}");
            true
        };
        kinds.iter().filter(comes_back).count() > 0
    });
}

#[test]
fn connection_strings() {
    let samples = ["odbc:Driver={A B};Server=h;UID=u;PWD={a}};b};LoginTimeout=5", "odbc:DSN=x; DBQ=u/p@h;"];
    fuzz::text(2000, &samples, "}} PWD= DSN= ;;", |text| {
        let Ok(attributes) = Attributes::parse(text) else { return false };
        let written = attributes.connection_string(&[]);
        let again = Attributes::parse(&format!("odbc:{written}")).map(|again| again.connection_string(&[]));
        assert_eq!(again, Ok(written));
        let (password, secrets) = (text.replace('\0', ""), attributes.secrets());
        let with_password = format!("odbc:{}", attributes.with_password(&password).connection_string(&[]));
        assert!(Attributes::parse(&with_password).ok().is_none_or(|it| it.get(&["pwd"]) == Some(password)));
        secrets.iter().all(|secret| !secret.is_empty())
    });
}
