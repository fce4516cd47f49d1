//! Hashing rows inside a server.
//!
//! A **scheme** is a way to hash a row to 64 bits: salted, non-linear, over unambiguous input. A **form** is a
//! way to feed one column to a scheme. Two servers that offer the same scheme, and the same form for a pair of
//! columns, must give those columns the same input when they hold the same `Value` (a timestamp and an instant
//! with the same digits count as the same, as do `true` and 1), and different inputs when they do not. Only
//! floats, JSON and arrays of them may differ in input while their values are equal. Whether a column is
//! declared nullable may choose among forms, but never changes what a form means.
//!
//! # The portable schemes
//!
//! The row's input is the salt as 16 lower-case hex digits and then, for each column, a comma and a token.
//! NULL's token is `N`. The row's hash is the first 16 hex digits of the input's SHA-256 (the scheme `sha256`)
//! or MD5 (`md5`), as an unsigned number. For `Blocks::Hash`, it is the first 8.
//!
//! | form | token |
//! |---|---|
//! | `decimal(S)` | plain digits with exactly S places: `-0.50`. Integers and booleans are `decimal(0)` |
//! | `number` | plain digits without trailing zeros: `-0.5`, `40` |
//! | `text` | the length in bytes, a colon, and the UTF-8 bytes, without CHAR padding. Also enum labels, and UUIDs in lower case with hyphens |
//! | `text-sha256` | the SHA-256 of those UTF-8 bytes in lower-case hex, for values too long to concatenate |
//! | `bytes-sha256` | the same, of a binary value |
//! | `date` | `2024-02-29` |
//! | `time` | `23:59:01`, then any fraction without trailing zeros |
//! | `datetime` | a `date`, a space and a `time`; an instant in UTC |
//!
//! A value that only one engine has (NaN, BC, a zero date) may have any token without a comma that no other
//! value has on any engine. A connector may add forms of its own, named with its prefix: `mysql:double`.

use serde::{Deserialize, Serialize};

/// The scheme that rowproof computes itself, from the rows of any connector, with a `RowHasher`. The number at its end
/// changes whenever a hash does.
pub const LOCAL_SCHEME: &str = "rowproof-xxh3-2";

crate::worded! {
    /// A scheme that any engine can offer. Each costs a server more than sending the rows does. The cheapest comes
    /// first, on processors that have instructions for SHA-256.
    pub enum Portable {
        Sha256 = "sha256",
        /// MySQL 9.6 has no MD5, and nor has a server in FIPS mode. PostgreSQL 10 has nothing else.
        Md5 = "md5",
    }
}

/// One way in which a server can hash a column.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DigestForm {
    /// Names everything that the hash depends on, such as the server's byte order.
    pub scheme: String,
    pub form: String,
}

/// A hash over some columns of a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashing {
    pub scheme: String,
    pub salt: u64,
    pub columns: Vec<Hashed>,
}

/// A position in `Table::columns`, and one of that column's forms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashed {
    pub column: usize,
    pub form: String,
}

/// How rows fall into numbered blocks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blocks {
    /// A NOT NULL `Type::Integer` column divided by `width` (at least 2), cut towards zero.
    Stride { column: usize, width: i64 },
    /// The low bits of a hash of `key`: a number from 0 to `count - 1`. `count` is a power of two, at most
    /// 2^30, and does not enter the hash, so a larger one splits the same blocks further.
    Hash { key: Hashing, count: u32 },
}
