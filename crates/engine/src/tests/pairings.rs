//! Pairs of column types. Each side has its own way to store a small integer, called an ordinal, and two
//! stored values are equal under the rules exactly when their ordinals are. So the right answer can be worked
//! out from ordinals alone.

use rowproof_model::{Column, Date, DateTime, DigestForm, Order, Portable, RowBuf, Sides, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storing {
    Integer,
    LooseInteger,
    WholeDecimal,
    /// Spread over all 64 bits.
    WideInteger,
    Quarters,
    Double,
    Single,
    Text,
    CollatedText,
    Bytes,
    Uuid,
    UuidAsText,
    Date,
    LooseDate,
    Timestamp,
    Instant,
    WholeSeconds,
    Json,
    JsonReordered,
}

const PAIRINGS: &[[Storing; 2]] = {
    use Storing::*;
    &[
        [Integer, LooseInteger],
        [Integer, WholeDecimal],
        [WideInteger, WideInteger],
        [Quarters, Quarters],
        [Double, Single],
        [Text, Text],
        [Text, CollatedText],
        [Bytes, Bytes],
        [Uuid, Uuid],
        [Uuid, UuidAsText],
        [Date, Date],
        [Date, LooseDate],
        [Timestamp, Instant],
        [Timestamp, WholeSeconds],
        [Json, JsonReordered],
    ]
};

pub const INTEGERS: Sides<Storing> = Sides { source: Storing::Integer, target: Storing::Integer };

pub fn any(random: &mut fastrand::Rng) -> Sides<Storing> {
    let mut pair =
        PAIRINGS.get(random.usize(..PAIRINGS.len() * 3 / 2)).copied().unwrap_or([Storing::Integer; 2]);
    random.shuffle(&mut pair);
    Sides { source: pair[0], target: pair[1] }
}

impl Storing {
    pub fn column(self, name: String, nullable: bool) -> Column {
        let (kind, order, form) = match self {
            Storing::Integer | Storing::WideInteger => (Type::signed(64), Order::Canonical, "number"),
            Storing::LooseInteger => (Type::signed(64), Order::Canonical, ""),
            Storing::WholeDecimal | Storing::Quarters => {
                (Type::Decimal { limits: None }, Order::Canonical, "number")
            }
            Storing::Double => (Type::Float64, Order::None, "double"),
            Storing::Single => (Type::Float32, Order::None, "single"),
            Storing::Text | Storing::UuidAsText => (Type::TEXT, Order::Canonical, "text"),
            Storing::CollatedText => (Type::TEXT, Order::Own, "text"),
            Storing::Bytes => (Type::Bytes, Order::Canonical, "bytes"),
            Storing::Uuid => (Type::Uuid, Order::Canonical, "text"),
            Storing::Date => (Type::Date, Order::Canonical, "date"),
            Storing::LooseDate => (Type::Date, Order::Canonical, ""),
            Storing::Timestamp => (Type::Timestamp { digits: 6 }, Order::Canonical, "datetime"),
            Storing::Instant => (Type::Instant { digits: 6 }, Order::Canonical, "datetime"),
            Storing::WholeSeconds => (Type::Timestamp { digits: 0 }, Order::Canonical, "datetime"),
            Storing::Json | Storing::JsonReordered => (Type::Json, Order::None, "json"),
        };
        let loose = form.is_empty();
        let form = DigestForm { scheme: Portable::Sha256.word().to_owned(), form: form.to_owned() };
        let digest_forms = (!loose).then_some(form).into_iter().collect();
        Column {
            name,
            declared: format!("{self:?}"),
            kind,
            loose,
            nullable,
            order,
            digest_forms,
            ..Column::default()
        }
    }

    /// `ordinal` lies within a million of zero.
    pub fn push(self, ordinal: Option<i64>, row: &mut RowBuf) {
        let Some(n) = ordinal else { return row.push(Value::Null) };
        let date = Date::from_days(n);
        let moment = DateTime { date, nanos: 1_250_000_000 };
        let uuid =
            Value::Uuid((n as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).to_be_bytes());
        match self {
            Storing::Integer | Storing::LooseInteger | Storing::WholeDecimal => row.push(Value::integer(n)),
            Storing::WideInteger => row.push(Value::integer(n.wrapping_mul(i64::MAX / 7 * 2 + 1))),
            Storing::Quarters => row.push_decimal(i128::from(n) * 25, 2),
            Storing::Double => row.push(Value::Float64(n as f64 + 0.1)),
            Storing::Single => row.push(Value::Float32((n as f64 + 0.1) as f32)),
            Storing::Text | Storing::CollatedText => row.push(Value::text(&word(n))),
            Storing::Bytes => row.push(Value::Bytes(word(n).as_bytes())),
            Storing::Uuid => row.push(uuid),
            Storing::UuidAsText => row.push(Value::text(&uuid.to_string().to_uppercase())),
            Storing::Date => row.push(Value::Date(date)),
            Storing::LooseDate => row.push(Value::text(&date.to_string())),
            Storing::Timestamp => row.push(Value::Timestamp(moment)),
            Storing::Instant => row.push(Value::Instant(moment)),
            Storing::WholeSeconds => row.push(Value::Timestamp(DateTime { date, nanos: 1_000_000_000 })),
            Storing::Json => row.push(Value::Json(format!(r#"{{"a":{n},"b":[]}}"#).as_bytes())),
            Storing::JsonReordered => row.push(Value::Json(format!(r#"{{"b": [], "a": {n}.0}}"#).as_bytes())),
        }
    }
}

/// Words that begin each other, or differ only in case, accents, trailing spaces or zero bytes. Zero's is empty.
fn word(ordinal: i64) -> String {
    const LETTERS: [char; 6] = ['a', 'A', ' ', 'b', 'á', '\0'];
    let (mut rest, mut word) =
        (ordinal.unsigned_abs() as usize * 2 - usize::from(ordinal < 0), String::new());
    while rest > 0 {
        word.push(LETTERS[(rest - 1) % LETTERS.len()]);
        rest = (rest - 1) / LETTERS.len();
    }
    word
}
