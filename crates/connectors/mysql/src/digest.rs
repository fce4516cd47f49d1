//! Row hashes in SQL, over the tokens of the model's portable schemes.

use rowproof_model::{Column, DigestForm, Error, Hashing, Portable, Result, Table, Type};
use rowproof_sql as sql;
use rowproof_sql::mysql::is_geometry;

use super::charset::{as_bytes, as_utf8};
use super::dialect::quote;
use super::types::Native;

/// Raises an error, and is not a constant that the server might work out ahead. CONCAT is NULL beyond
/// `max_allowed_packet` or where a column has begun to hold NULLs, and SUM would pass over that row.
const FAIL: &str = "~0 + (RAND() < 2)";

/// Of a row's input, what is set aside for each column beside its text: enough for any other token.
const TOKEN_BYTES: u64 = 80;

fn hex_of(scheme: Portable, input: &str) -> String {
    match scheme {
        Portable::Sha256 => format!("SHA2({input}, 256)"),
        Portable::Md5 => format!("MD5({input})"),
    }
}

/// Selects 1 where the scheme's function works.
pub(super) fn probe(scheme: Portable) -> String {
    let expected = if scheme == Portable::Md5 { "d41d8cd98f00b204" } else { "e3b0c44298fc1c14" };
    format!("SELECT LEFT({}, 16) = '{expected}'", hex_of(scheme, "''"))
}

/// Fills in each column's `digest_forms`.
pub(super) fn offer_forms(table: &mut Table, schemes: &[Portable], max_packet: u64) {
    let room = (max_packet / table.columns.len().max(1) as u64).saturating_sub(TOKEN_BYTES);
    // An expression's text need not have the scale or the precision that the catalog gives it.
    for column in table.columns.iter_mut().filter(|column| !Native::of(column).in_view) {
        let mut tokens = tokens(column);
        tokens.retain(|token| token.max_bytes <= room);
        let forms = schemes.iter().flat_map(|scheme| {
            tokens
                .iter()
                .map(|token| DigestForm { scheme: scheme.word().to_owned(), form: token.form.clone() })
        });
        column.digest_forms = forms.collect();
    }
}

/// The first `digits` hex digits of a row's hash, as an unsigned integer.
pub(super) fn hash(table: &Table, hashing: &Hashing, digits: u8) -> Result<String> {
    let scheme =
        Portable::from_word(&hashing.scheme).ok_or_else(|| unknown("this server", &hashing.scheme))?;
    // A binary part with a COLLATE of its own has every other part taken as its bytes, unconverted.
    let mut parts = vec![format!("_binary'{:016x}' COLLATE `binary`", hashing.salt)];
    for hashed in &hashing.columns {
        let column = sql::column(table, hashed.column)?;
        let token = tokens(column).into_iter().find(|token| token.form == hashed.form);
        let token = token.ok_or_else(|| unknown(&quote(&column.name), &hashed.form))?;
        parts.extend(["','".to_owned(), token.or_null_token(column)]);
    }
    // One flat CONCAT costs less than CONCAT_WS around smaller ones, and never skips a NULL.
    let hex = hex_of(scheme, &format!("CONCAT({})", parts.join(", ")));
    // CONV gives text, which arithmetic would read as a float.
    Ok(format!("IFNULL(CAST(CONV(LEFT({hex}, {digits}), 16, 10) AS UNSIGNED), {FAIL})"))
}

fn unknown(subject: &str, way: &str) -> Error {
    Error::new(format!("{subject} has no digest called {way}")).with_help("use --method stream")
}

/// A column in one form.
struct Token {
    form: String,
    /// Expressions whose values, joined, are the token of a value that is not NULL.
    parts: Vec<String>,
    /// The most bytes that it adds to `TOKEN_BYTES`.
    max_bytes: u64,
}

impl Token {
    fn short(form: impl Into<String>, expression: String) -> Token {
        Token { form: form.into(), parts: vec![expression], max_bytes: 0 }
    }

    fn counted(form: &str, bytes: &str, max_bytes: u64) -> Token {
        let parts = vec![format!("LENGTH({bytes})"), "':'".to_owned(), bytes.to_owned()];
        Token { form: form.to_owned(), parts, max_bytes }
    }

    fn hashed(form: &str, bytes: &str) -> Token {
        Token::short(form, hex_of(Portable::Sha256, bytes))
    }

    /// As arguments of CONCAT. The column is tested, because a token can be NULL for other reasons.
    fn or_null_token(&self, column: &Column) -> String {
        let (name, parts) = (quote(&column.name), self.parts.join(", "));
        match self.parts.len() {
            _ if !column.nullable => parts,
            1 => format!("IF({name} IS NULL, 'N', {parts})"),
            _ => format!("IF({name} IS NULL, 'N', CONCAT({parts}))"),
        }
    }
}

/// Cheapest first.
fn tokens(column: &Column) -> Vec<Token> {
    let (name, native) = (quote(&column.name), Native::of(column));
    let is_padded = column.declared.ends_with("zerofill") || matches!(native.data_type, "year" | "bit");
    let number = if is_padded { format!("{name} + 0") } else { name.clone() };
    // A character takes up to four bytes, in UTF-8 or unconverted.
    let text = |utf8: &str| {
        vec![
            Token::counted("text", utf8, native.length.saturating_mul(4)),
            Token::hashed("text-sha256", utf8),
        ]
    };
    let trimmed = |form, expression: &str, digits: i32| {
        let trimmed = format!("TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {expression}))");
        Token::short(form, if digits > 0 { trimmed } else { expression.to_owned() })
    };
    let exact = |scale| {
        vec![Token::short(format!("decimal({scale})"), number.clone()), trimmed("number", &number, scale)]
    };
    match column.kind {
        Type::Boolean | Type::Integer { .. } => exact(0),
        Type::Decimal { limits: Some((_, scale)) } => exact(scale),
        // The server's text for a float drops digits, even for a DOUBLE. A point holds its eight bytes, and
        // is always as long, so a comma among them is not ambiguous.
        Type::Float32 | Type::Float64 => {
            vec![Token::short(
                format!("mysql:{}", native.data_type),
                format!("ST_AsBinary(POINT({name}, 0))"),
            )]
        }
        Type::Bits => text(&format!("LPAD(BIN({number}), {}, '0')", native.length)),
        Type::Text { .. } | Type::Enum => text(&as_utf8(&name, native.charset)),
        Type::Uuid | Type::Other if matches!(native.data_type, "uuid" | "inet4" | "inet6") => {
            text(&format!("CAST({name} AS CHAR)"))
        }
        Type::Other if native.data_type == "vector" => vec![Token::hashed("mysql:vector", &as_bytes(&name))],
        Type::Bytes if is_geometry(native.data_type) => vec![Token::hashed("bytes-sha256", &as_bytes(&name))],
        Type::Bytes => {
            vec![Token::counted("mysql:bytes", &name, native.length), Token::hashed("bytes-sha256", &name)]
        }
        Type::Json => vec![Token::hashed("mysql:json", &as_utf8(&name, native.charset))],
        Type::Date => vec![Token::short("date", name)],
        Type::Time { digits } => vec![trimmed("time", &name, digits.into())],
        Type::Timestamp { digits } | Type::Instant { digits } => {
            vec![trimmed("datetime", &name, digits.into())]
        }
        _ => Vec::new(),
    }
}
