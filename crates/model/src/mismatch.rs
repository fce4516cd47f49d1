//! What a comparison of structure finds.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::structure::Object;
use crate::{Kind, Sides, Verdict};

/// One difference in structure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatch {
    pub object: Object,
    pub kind: Kind,
    /// The source's name for the object, or the target's if it is extra. A default goes by its column's name.
    pub name: String,
    /// What each side has, for people. Absent on a side that lacks the object.
    pub definitions: Sides<Option<String>>,
    /// What the difference means, where the definitions leave that to be worked out.
    pub reason: Option<String>,
    /// What would mend it, in the target's SQL. It is only ever shown.
    pub statement: Option<String>,
}

/// The result for a table whose structure was compared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableStructure {
    pub mismatches: Vec<Mismatch>,
    /// The table's verdict before the mismatches were counted.
    pub rows_verdict: Verdict,
}

/// Differences in structure that the user accepts: all of one kind of object, or those of one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ignore {
    /// The kind of object.
    pub object: Object,
    /// As reports give it, alone or after its table's name and a dot. `*` stands for any characters.
    pub name: Option<String>,
}

/// `KIND[:NAME]`.
impl fmt::Display for Ignore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.object)?;
        self.name.iter().try_for_each(|name| write!(f, ":{name}"))
    }
}
