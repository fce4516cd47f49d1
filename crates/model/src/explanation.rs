//! Why a table's rows differ: each cause, with the exact number of rows that were checked against it.
//!
//! Explanations are stored under the names of their fields, so a new field needs `#[serde(default)]`.

use serde::{Deserialize, Serialize};

use crate::{Kind, RowBuf, Sides, Subject};

crate::worded! {
    /// The cause that an explanation names.
    #[non_exhaustive]
    pub enum Reason {
        /// Times that are all off by the same amount.
        TimeShift = "time_shift",
        /// Times that are off by a zone's offset, which follows daylight saving.
        TimeZone = "time_zone",
        /// Numbers or times that lost their last digits.
        Rounded = "rounded",
        /// Text or bytes that lost their end.
        Truncated = "truncated",
        /// Text that was written in one encoding and read in another.
        Mojibake = "mojibake",
        /// Characters that became `?` or U+FFFD, or were dropped.
        ReplacedCharacters = "replaced_characters",
        /// Text that differs only in white space.
        Whitespace = "whitespace",
        /// Text that differs only in the case of its letters.
        Case = "case",
        /// The same text in another Unicode form.
        Normalization = "normalization",
        /// An empty value or a zero date in the source, and NULL in the target.
        EmptyAsNull = "empty_as_null",
        /// NULL in the source, and a stand-in such as 0 in the target.
        NullAsValue = "null_as_value",
        /// One value in the target, whatever the source has.
        Constant = "constant",
        /// Numbers that are all off by the same factor.
        Scaled = "scaled",
        /// Values beyond a type's range, which were clamped to it or wrapped round.
        Overflow = "overflow",
        /// A column that holds another column's values.
        SwappedColumns = "swapped_columns",
        /// An older version of the row, by a column that records the last update.
        Stale = "stale",
        /// Missing or extra rows that fill a range of the key.
        KeyRange = "key_range",
        /// Missing or extra rows that fill a span of time.
        TimeWindow = "time_window",
        /// Missing or extra rows that share one value, such as a tenant.
        OneValue = "one_value",
        /// Further copies of rows that both sides have.
        Duplicates = "duplicates",
        /// The same row under another key.
        Rekeyed = "rekeyed",
        /// The rest.
        Unexplained = "unexplained",
    }
}

/// One cause of some of a table's differences.
///
/// A changed row is counted once for each column in which it differs, so a column's explanations add up to the number
/// of rows in which it differs. Unsettled rows are never counted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explanation {
    pub kind: Kind,
    /// A position in `Subject::columns`. Changed rows always have one.
    pub column: Option<usize>,
    pub cause: Reason,
    pub rows: u64,
    /// The claim in words: `cut to 40 characters`. It may quote values.
    pub text: String,
    /// The same without any row's values, for `--redact`.
    pub redacted_text: String,
    /// The option under which these rows would be equal, as it is typed in a shell: `--time-zone America/Denver`.
    /// It holds no row's values.
    pub option: Option<String>,
    pub sample: Option<Sample>,
    /// The claim as data, which only the engine's `explain::Claims` reads, to pick out the differences that were
    /// counted here. It may hold values. If it is empty, it picks none.
    pub claim: String,
}

impl Explanation {
    pub fn column_name<'a>(&self, subject: &'a Subject) -> Option<&'a str> {
        Some(&subject.columns.get(self.column?)?.name)
    }
}

/// The row with the least key of those that an explanation counted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// The values of `Subject::key`.
    pub key: RowBuf,
    /// The one value of `Explanation::column`, on each side that has the row. Very long values are cut down to the part
    /// around their first difference, as text with `…` for what is left out.
    pub values: Sides<Option<RowBuf>>,
}
