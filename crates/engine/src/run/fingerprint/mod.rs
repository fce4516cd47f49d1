//! A plan's fingerprint: what must stay the same for a resumed run, or a shard, to be part of the same comparison.
//!
//! A fingerprint is stored in checkpoints and shard plans, so what is hashed has a defined form: compact JSON, of
//! the catalog's own words and of the options under their stored names. No name or layout of ours is in it.
//! Estimates and the method are left out, since they never change the answer. The addresses are for the caller
//! to check, which knows the ways to spell one.

mod version_1;

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Column, Error, Result, Side, Sides};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use super::seal::Sealed;
use crate::context::is_version;
use crate::plan::{Entry, Plan, TablePlan};
use crate::{Context, Request};

#[derive(Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    /// The checkpoint version, which says how the aspects were hashed.
    version: u8,
    mode: String,
    live: bool,
    max_differences: Option<u64>,
    /// A hash for each option that is set, whether or not an aspect shows it.
    options: BTreeMap<String, u128>,
    /// By `Subject::number`.
    tables: Vec<TablePrint>,
}

#[derive(Serialize, Deserialize)]
struct TablePrint {
    names: Sides<Option<String>>,
    /// Absent if the table's rows are not compared.
    aspects: Option<Aspects>,
    incarnations: Sides<BTreeSet<String>>,
}

type Aspects = [u128; ASPECTS.len()];

const ASPECTS: [&str; 6] = [
    "the source's columns",
    "the target's columns",
    "the key",
    "the compared columns",
    "the filters",
    "its files",
];

/// A table of the saved plan, with its number there and in today's plan.
pub(crate) struct Continued {
    pub saved_number: usize,
    pub number: usize,
    /// Why its saved ranges can no longer be trusted, if they cannot.
    pub why_stale: Option<String>,
}

fn hash(value: &Value) -> u128 {
    xxh3_128(value.to_string().as_bytes())
}

fn aspects(plan: &TablePlan) -> Aspects {
    let column = |column: &Column| {
        json!([column.name, column.declared, column.nullable, column.generated, column.expression])
    };
    let columns = |side: Side| plan.tables[side].columns.iter().map(column).collect();
    let files = |side: Side| {
        let table = &plan.tables[side];
        json!(table.storage.as_ref().filter(|_| table.is_file).map(|storage| &storage.generation))
    };
    [
        columns(Side::Source),
        columns(Side::Target),
        json!(Side::BOTH.map(|side| plan.key_columns(side))),
        json!([plan.columns.source, plan.columns.target]),
        json!([plan.filters.source, plan.filters.target]),
        json!(Side::BOTH.map(files)),
    ]
    .map(|aspect: Value| hash(&aspect))
}

fn options(request: &Request) -> BTreeMap<String, u128> {
    let mut all = json!(request.scope);
    all["per_table"] = json!(request.per_table);
    let Some(Value::Object(set)) = without_unset(all) else { return BTreeMap::new() };
    set.into_iter().map(|(name, value)| (name, hash(&value))).collect()
}

/// What must stay the same for a watch to keep what it knows of a table's keys. A file may be replaced.
pub(crate) fn table_print(request: &Request, plan: &TablePlan) -> u128 {
    let [aspects @ .., _files] = aspects(plan);
    let hashes =
        Vec::from_iter(aspects.into_iter().chain(options(request).into_values()).map(|it| it.to_string()));
    let names = Side::BOTH.map(|side| (&plan.tables[side].name, &plan.tables[side].inheritance));
    hash(&json!([hashes, names, Vec::from_iter(options(request).into_keys()), Sealed::VERSION]))
}

/// Leaves out unset fields, so that a new option changes no fingerprint, and sorts the others.
fn without_unset(value: Value) -> Option<Value> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::Array(items) => (!items.is_empty())
            .then(|| items.into_iter().map(without_unset).map(Option::unwrap_or_default).collect()),
        Value::Object(fields) => {
            let set: BTreeMap<_, _> =
                fields.into_iter().filter_map(|(name, field)| Some((name, without_unset(field)?))).collect();
            (!set.is_empty()).then(|| set.into_iter().collect())
        }
        other => Some(other),
    }
}

fn name(names: &Sides<Option<String>>) -> &str {
    names.source.as_deref().or(names.target.as_deref()).unwrap_or_default()
}

impl Fingerprint {
    pub(crate) fn of(request: &Request, plan: &Plan) -> Self {
        let table = |entry: &Entry| {
            let plan = if let Entry::Compare(plan) = entry { Some(&**plan) } else { None };
            TablePrint {
                names: entry.subject().names.clone(),
                aspects: plan.map(aspects),
                incarnations: Sides::from_fn(|side| {
                    plan.map(|plan| plan.tables[side].incarnation.clone()).unwrap_or_default()
                }),
            }
        };
        Fingerprint {
            version: Sealed::VERSION,
            mode: request.strategy.mode.to_string(),
            live: request.strategy.live.is_some(),
            max_differences: request.strategy.max_differences,
            options: options(request),
            tables: plan.entries.iter().map(table).collect(),
        }
    }

    /// Reads a fingerprint of any version, and the value that was sealed after it.
    pub(crate) fn read<T: DeserializeOwned>(sealed: &[u8]) -> Result<(Fingerprint, T)> {
        let sealed = Sealed::open(sealed)?;
        match sealed.version {
            1 => sealed.read().map(|(old, rest): (version_1::Fingerprint, T)| (old.into(), rest)),
            _ => sealed.read(),
        }
    }

    /// Before planning again: has the tables that keep versions go back to those of the saved plan.
    pub(crate) fn keep_versions(&self, context: &Context) {
        for side in Side::BOTH {
            let ids = self.tables.iter().flat_map(|table| &table.incarnations[side]);
            context.keep_versions(side, ids.filter(|id| is_version(id)).cloned().collect());
        }
    }

    /// Finds the saved plan's tables in `plan`, or fails with the first thing that has changed.
    pub(crate) fn continue_in(&self, request: &Request, plan: &Plan) -> Result<Vec<Continued>> {
        let checked = || {
            self.check_flags(request)?;
            let tables = self.find_tables(plan)?;
            self.check_options(request).map(|()| tables)
        };
        checked().map_err(|change: String| {
            Error::new(change).with_help("put that back as it was, or start a new run without --resume")
        })
    }

    fn check_flags(&self, Request { strategy, .. }: &Request) -> Result<(), String> {
        let flags = [
            ("--mode", self.mode != strategy.mode.word()),
            ("--live", self.live != strategy.live.is_some()),
            ("--max-differences", self.max_differences != strategy.max_differences),
        ];
        flags
            .iter()
            .find(|(_, changed)| *changed)
            .map_or(Ok(()), |(flag, _)| Err(format!("{flag} has changed")))
    }

    /// Version 1's hash of the options cannot be reproduced, so there the caller checks the stored request.
    fn check_options(&self, request: &Request) -> Result<(), String> {
        let now = options(request);
        let changed =
            now.keys().chain(self.options.keys()).find(|&name| now.get(name) != self.options.get(name));
        changed
            .filter(|_| self.version > 1)
            .map_or(Ok(()), |name| Err(format!("the rules have changed, in `{name}`")))
    }

    fn find_tables(&self, plan: &Plan) -> Result<Vec<Continued>, String> {
        let key = |names: &Sides<Option<String>>| (names.source.clone(), names.target.clone());
        let mut unmet: BTreeMap<_, _> =
            plan.entries.iter().map(|entry| (key(&entry.subject().names), entry)).collect();
        // Version 1 passed over tables that are compared today, and left others unpaired.
        let may_add = self.version == 1;
        let mut continued = Vec::new();
        for (saved_number, then) in self.tables.iter().enumerate() {
            let name = name(&then.names);
            match (&then.aspects, unmet.remove(&key(&then.names))) {
                (Some(aspects), Some(Entry::Compare(now))) => continued.push(Continued {
                    saved_number,
                    number: now.subject.number,
                    why_stale: self
                        .why_stale(aspects, &then.incarnations, now)
                        .map_err(|aspect| format!("{name} has changed, in {aspect}"))?,
                }),
                (Some(_), Some(_)) => {
                    return Err(format!("{name} has changed, and can no longer be compared"));
                }
                (None, Some(Entry::Decided(_))) => {}
                (None, _) if may_add => {}
                (None, Some(_)) => return Err(format!("{name} has changed, and can now be compared")),
                (_, None) => {
                    return Err(format!("{name} is no longer among the tables, or has another partner"));
                }
            }
        }
        match unmet.into_values().next().filter(|_| !may_add) {
            Some(added) => Err(format!("{} was not among its tables", added.subject().name())),
            None => Ok(continued),
        }
    }

    /// Why the table must be read again, if it must. Fails with the name of an aspect that has changed.
    fn why_stale(
        &self,
        then: &Aspects,
        incarnations: &Sides<BTreeSet<String>>,
        now: &TablePlan,
    ) -> Result<Option<String>, &'static str> {
        let aspects = if self.version == 1 { version_1::aspects(now) } else { aspects(now).map(Some) };
        if let Some(at) = (0..ASPECTS.len()).find(|&at| aspects[at].is_some_and(|now| now != then[at])) {
            return Err(ASPECTS[at]);
        }
        if self.version == 1 && !version_1::judged_as_today(now) {
            return Ok(Some("its ranges were judged by the looser rules of rowproof 0.1".to_owned()));
        }
        let replaced = |&side: &Side| !incarnations[side].is_subset(&now.tables[side].incarnation);
        Ok(Side::BOTH
            .into_iter()
            .find(replaced)
            .map(|side| format!("the {side}'s table may have been replaced")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_hash_as_their_defined_form() {
        let mut request = Request::default();
        assert!(options(&request).is_empty());
        request.scope.filters.target = vec!["n > 1".to_owned()];
        request.scope.tolerances = vec![(None, "0.5".to_owned())];
        let form = |name: &str, json: &str| (name.to_owned(), xxh3_128(json.as_bytes()));
        let wanted = [form("filters", r#"{"target":["n > 1"]}"#), form("tolerances", r#"[[null,"0.5"]]"#)];
        assert_eq!(options(&request), wanted.into());
    }
}
