//! What PostgreSQL's types hold, through domains and into arrays, and what its collations make equal.

use std::collections::HashMap;

use rowproof_model::Type;
use rowproof_model::structure::{Collation, ColumnType, Values};

use crate::Record;
use crate::structure::Groups;
use crate::structure::values::{limits, repertoire, size, values};
use crate::tokens::{Syntax, tokens};

const MICROSECONDS: u8 = 6;

pub(super) struct Types {
    types: Groups,
    collations: HashMap<String, Collation>,
    encoding: String,
}

/// A column's type, and what its domains add.
#[derive(Default)]
pub(super) struct Resolved<'a> {
    pub kind: ColumnType,
    pub is_citext: bool,
    pub refuses_null: bool,
    pub default: &'a str,
    /// Each one's name, its condition on `VALUE`, whether it is validated, and whether it is about an array's elements.
    pub checks: Vec<(&'a str, &'a str, bool, bool)>,
}

impl Types {
    pub fn new(types: Vec<Record>, collations: &[Record], encoding: &str) -> Types {
        let collations = collations.iter().map(|record| (record.owned(0), collation(record))).collect();
        Types { types: Groups::new(types), collations, encoding: encoding.to_owned() }
    }

    pub fn collation(&self, oid: &str, is_citext: bool) -> Collation {
        let own = self.collations.get(oid).cloned().unwrap_or_default();
        if is_citext {
            Collation { name: "citext".to_owned(), ignores_case: true, ..Collation::default() }
        } else {
            own
        }
    }

    pub fn resolve<'a>(&'a self, mut oid: &'a str, declared: &'a str) -> Resolved<'a> {
        let mut resolved = Resolved::default();
        resolved.kind.declared = declared.to_owned();
        let mut spelled = declared;
        // Only a damaged catalog has a cycle.
        for _ in 0..=self.types.0.len() {
            let records = self.types.of(oid);
            let Some(record) = records.first() else { break };
            let in_array = resolved.kind.is_array;
            if record.text(1) == "d" {
                let checks = records.iter().filter(|check| !check.text(11).is_empty());
                resolved.checks.extend(checks.map(|it| (it.text(10), it.text(11), it.flag(12), in_array)));
                resolved.refuses_null |= record.flag(6) && !in_array;
                if resolved.default.is_empty() && !in_array {
                    resolved.default = record.text(7);
                }
                (oid, spelled) = (record.text(3), record.text(4));
            } else if !record.text(5).is_empty() {
                (oid, spelled, resolved.kind.is_array) =
                    (record.text(5), spelled.trim_end_matches("[]"), true);
            } else {
                resolved.is_citext = record.text(2) == "citext";
                resolved.kind.is_parsed = record.text(2) == "jsonb";
                resolved.kind.values = self.values(record, spelled);
                break;
            }
        }
        resolved
    }

    /// `spelled` has the type's modifiers.
    fn values(&self, record: &Record, spelled: &str) -> Values {
        let digits = size(spelled).unwrap_or(MICROSECONDS);
        let plain = |kind: Type| values(&kind, spelled);
        match (record.text(1), record.text(2)) {
            ("e", _) => Values::Enum(record.list(8)),
            ("c", _) => Values::Other(format!("({})", without_schemas(record.text(9)))),
            ("b", "bool") => Values::Boolean,
            ("b", "int2") => plain(Type::signed(16)),
            ("b", "int4") => plain(Type::signed(32)),
            ("b", "int8") => plain(Type::signed(64)),
            ("b", "numeric") => plain(Type::Decimal { limits: limits(spelled) }),
            ("b", "float4") => plain(Type::Float32),
            ("b", "float8") => plain(Type::Float64),
            ("b", name @ ("text" | "varchar" | "bpchar" | "citext")) => {
                self.text(size(spelled), name == "bpchar")
            }
            ("b", "bytea") => plain(Type::Bytes),
            ("b", name @ ("bit" | "varbit")) => Values::Bits { max: size(spelled), is_fixed: name == "bit" },
            ("b", "date") => Values::Date,
            ("b", name @ ("time" | "timetz")) => {
                Values::Time { digits, has_zone: name == "timetz", is_span: false }
            }
            ("b", "timestamp") => plain(Type::Timestamp { digits }),
            ("b", "timestamptz") => plain(Type::Instant { digits }),
            // One that is kept to some fields, such as `interval year`, holds less.
            ("b", "interval") if !spelled.contains(' ') => Values::Interval { digits },
            ("b", "uuid") => Values::Uuid,
            ("b", "json" | "jsonb") => Values::Json,
            _ => Values::Other(without_schemas(spelled)),
        }
    }

    fn text(&self, length: Option<u64>, is_padded: bool) -> Values {
        // A database without an encoding takes each byte for a character.
        let (max_chars, max_bytes) =
            if self.encoding == "SQL_ASCII" { (None, length) } else { (length, None) };
        let repertoire = repertoire(&self.encoding);
        Values::Text { max_chars, max_bytes, repertoire, is_padded }
    }
}

fn without_schemas(spelled: &str) -> String {
    let tokens = tokens(spelled, Syntax::Postgres);
    let is_kept = |&at: &usize| tokens[at] != "." && tokens.get(at + 1) != Some(&".");
    (0..tokens.len()).filter(is_kept).map(|at| tokens[at]).collect::<String>().to_lowercase()
}

/// A deterministic collation tells apart any two texts. The others are ICU's, and their locale gives their strength.
fn collation(record: &Record) -> Collation {
    if record.flag(2) {
        return Collation { name: record.owned(1), ..Collation::default() };
    }
    let locale = record.text(3).to_lowercase();
    let has = |settings: &[&str]| settings.iter().any(|setting| locale.contains(setting));
    let ignores_accents = has(&["ks-level1", "colstrength=primary"]);
    let is_weak = ignores_accents || has(&["ks-level2", "colstrength=secondary"]);
    let ignores_case = is_weak && !has(&["kc-true", "-kc-ks", "colcaselevel=yes"]);
    Collation {
        name: locale,
        ignores_case,
        ignores_accents,
        ignores_trailing_spaces: false,
        ignores_more: true,
    }
}
