//! The schemes that other engines share: SHA-256 or MD5 over the tokens that the model defines.

use rowproof_model::{Column, Portable, Type};

use super::{family_and_text, without_trailing_zeros};
use crate::client::Announced;
use crate::dialect::{as_text, operand};
use crate::types::{Base, Native};

const FIRST_VERSION_WITH_SHA256: u32 = 11;
const FIRST_VERSION_WITH_TRIM_SCALE: u32 = 13;
/// A function takes at most 100 arguments.
const TOKENS_IN_CALL: usize = 90;

pub fn schemes(server: &Announced) -> impl Iterator<Item = Portable> {
    let has_sha256 = server.major_version() >= FIRST_VERSION_WITH_SHA256;
    Portable::ALL.iter().copied().filter(move |&scheme| has_sha256 || scheme != Portable::Sha256)
}

/// The hash's first `bits`, as a `bigint`. At 64 bits it may wrap, which leaves a sum's remainder as it is.
pub fn hash(server: &Announced, scheme: Portable, salt: u64, tokens: Vec<String>, bits: u32) -> String {
    let mut parts = vec![format!("'{salt:016x}'")];
    parts.extend(tokens.iter().map(|token| format!("coalesce({token}, 'N')")));
    let join = |parts: &[String]| format!("concat_ws(',', {})", parts.join(", "));
    while parts.len() > TOKENS_IN_CALL {
        parts = parts.chunks(TOKENS_IN_CALL).map(join).collect();
    }
    let hex = match scheme {
        Portable::Sha256 => {
            format!("encode(substr(pg_catalog.sha256(textsend({})), 1, {}), 'hex')", join(&parts), bits / 8)
        }
        Portable::Md5 => format!("pg_catalog.md5({})", utf8(server, &join(&parts))),
    };
    format!("('x' || {hex})::bit({bits})::int8")
}

/// The column's forms, cheapest first, each with its token: a `text` that is NULL for NULL.
pub fn forms(server: &Announced, column: &Column) -> Vec<(String, String)> {
    let (name, Native { base, array, .. }) = (operand(column), Native::of(column));
    let one = |form: &str, token| vec![(form.to_owned(), token)];
    let own = || {
        let (family, text) = family_and_text(column);
        one(&format!("postgres:{family}"), counted(server, &text))
    };
    let sha256 = |form: &str, bytes: &str| {
        let token = format!("encode(pg_catalog.sha256({bytes}), 'hex')");
        (server.major_version() >= FIRST_VERSION_WITH_SHA256).then(|| (form.to_owned(), token))
    };
    match base {
        _ if array => own(),
        Base::Bool => integer_forms(&format!("{name}::int4::text")),
        Base::Int2 | Base::Int4 | Base::Int8 | Base::Oid => integer_forms(&format!("{name}::text")),
        Base::Numeric | Base::Money => decimal_forms(server, column, &format!("{name}::numeric")),
        Base::Text
        | Base::Padded
        | Base::Textual
        | Base::Enum
        | Base::Uuid
        | Base::Inet
        | Base::Bits
        | Base::Other => {
            let text = as_text(column);
            let mut forms = one("text", counted(server, &text));
            forms.extend(sha256("text-sha256", &format!("textsend({text})")));
            forms
        }
        Base::Bytea => sha256("bytes-sha256", &name).into_iter().collect(),
        Base::Date => one("date", format!("{name}::text")),
        Base::Time => one("time", format!("{name}::text")),
        Base::Timestamp => one("datetime", format!("{name}::text")),
        Base::Timestamptz => one("datetime", format!("({name} AT TIME ZONE 'UTC')::text")),
        Base::Float4 | Base::Float8 | Base::Interval | Base::Json | Base::Jsonb => own(),
    }
}

fn integer_forms(token: &str) -> Vec<(String, String)> {
    ["decimal(0)", "number"].map(|form| (form.to_owned(), token.to_owned())).into()
}

fn decimal_forms(server: &Announced, column: &Column, number: &str) -> Vec<(String, String)> {
    let mut forms = Vec::new();
    if let Type::Decimal { limits: Some((_, scale)) } = column.kind {
        forms.push((format!("decimal({})", scale.max(0)), format!("{number}::text")));
    }
    let trimmed = if server.major_version() >= FIRST_VERSION_WITH_TRIM_SCALE {
        format!("trim_scale({number})::text")
    } else {
        without_trailing_zeros(&format!("{number}::text"))
    };
    forms.push(("number".to_owned(), trimmed));
    forms
}

fn counted(server: &Announced, text: &str) -> String {
    format!("octet_length({})::text || ':' || {text}", utf8(server, text))
}

/// Something whose bytes are `text` in UTF-8.
fn utf8(server: &Announced, text: &str) -> String {
    if server.stores_utf8() { text.to_owned() } else { format!("textsend({text})") }
}
