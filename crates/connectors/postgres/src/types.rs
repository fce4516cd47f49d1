//! What a column's description keeps of its type.

use rowproof_model::Column;
pub use rowproof_sql::postgres::Base;

/// What is kept in `Column::native`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::Display)]
#[display("{} {array} {} {}", *base as u8, described.0, described.1)]
pub struct Native {
    pub base: Base,
    pub array: bool,
    /// The type's OID and modifier as a query's description gives them, to notice a change.
    pub described: (u32, i32),
}

impl Native {
    /// One that cannot be read has no type that the server could describe, so reading it is an error.
    pub fn of(column: &Column) -> Native {
        Native::parse(&column.native).unwrap_or_default()
    }

    fn parse(text: &str) -> Option<Native> {
        let mut words = text.split([' ']);
        Some(Native {
            base: Base::numbered(words.next()?.parse().ok()?),
            array: words.next()?.parse().ok()?,
            described: (words.next()?.parse().ok()?, words.next()?.parse().ok()?),
        })
    }
}
