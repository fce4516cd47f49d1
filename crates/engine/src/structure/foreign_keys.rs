//! Foreign keys.

use std::collections::BTreeSet;

use rowproof_model::structure::{Change, ForeignKey, Object, OnChange, State};
use rowproof_model::{Side, Sides, TableName};

use super::indexes::deferral_words;
use super::matching::{Likeness, Matchable};
use super::table::TablePair;
use crate::plan::PairedTable;

impl Matchable for ForeignKey {
    fn object(&self) -> Object {
        Object::ForeignKey
    }

    fn name(&self) -> String {
        if self.name.is_empty() { format!("({})", self.columns.join(", ")) } else { self.name.clone() }
    }

    fn describe(&self) -> String {
        let action = |event: &str, action| match action {
            OnChange::Refuse => None,
            OnChange::Cascade => Some(format!("on {event} cascade")),
            OnChange::SetNull => Some(format!("on {event} set null")),
            OnChange::SetDefault => Some(format!("on {event} set default")),
        };
        let details = [
            action("delete", self.on_delete),
            (!self.set_on_delete.is_empty()).then(|| format!("only in {}", self.set_on_delete.join(", "))),
            action("update", self.on_update),
            self.matches_fully.then(|| "match full".to_owned()),
            deferral_words(self.deferral).map(str::to_owned),
        ];
        let details: String = details.iter().flatten().map(|detail| format!(", {detail}")).collect();
        let (own, theirs) = (self.columns.join(", "), self.parent_columns.join(", "));
        format!("({own}) references {} ({theirs}){details}", self.parent.name)
    }

    fn state(&self) -> State {
        self.state
    }

    fn columns(&self) -> Vec<&str> {
        self.columns.iter().map(String::as_str).collect()
    }

    fn likeness(pair: TablePair<'_>, keys: Sides<&ForeignKey>) -> Likeness {
        let Sides { source, target } = keys;
        let on_target =
            |names: &[String]| names.iter().map(|name| pair.on_target(name)).collect::<BTreeSet<_>>();
        if on_target(&source.columns) != target.columns.iter().cloned().collect() {
            return Likeness::Unrelated;
        }
        let parent = Parent::of(pair, source).into_iter().find(|parent| *parent.name == target.parent);
        let links = |parent: &Parent<'_>| {
            source.columns.iter().zip(&source.parent_columns).all(|(own, theirs)| {
                let at = target.columns.iter().position(|name| *name == pair.on_target(own));
                at.and_then(|at| target.parent_columns.get(at))
                    .is_some_and(|name| parent.pairs(pair, theirs, name))
            })
        };
        let outside = || {
            let is_alike = pair.catalogs.names_alike(keys.map(|key| key.parent.name.as_str()));
            (is_alike && Parent::in_run(pair, &source.parent).is_empty() && is_in_like_schema(pair, keys))
                .then_some(Parent { name: &target.parent, paired: None })
        };
        let how = match parent.or_else(outside) {
            None => "it refers to another table; if that is the parent's copy, name the two as SOURCE=TARGET",
            Some(parent) if !links(&parent) => "it refers to other columns",
            _ if source.on_delete != target.on_delete
                || on_target(&source.set_on_delete) != target.set_on_delete.iter().cloned().collect() =>
            {
                "deleting a parent has another effect"
            }
            _ if source.on_update != target.on_update => "changing a parent's key has another effect",
            _ if source.matches_fully != target.matches_fully => {
                "one side alone refuses a key that is partly NULL"
            }
            _ if source.deferral != target.deferral => "it is checked at another time",
            _ => return Likeness::Same,
        };
        Likeness::Altered(how.to_owned())
    }

    fn is_needless(&self, _: TablePair<'_>) -> bool {
        false
    }

    fn is_harmful(&self, pair: TablePair<'_>) -> bool {
        self.matches_fully || !self.columns.iter().any(|name| pair.stays_null(name))
    }

    fn addition(&self, pair: TablePair<'_>) -> Option<Change> {
        let [parent] = <[Parent<'_>; 1]>::try_from(Parent::of(pair, self)).ok()?;
        let columns = &pair.catalogs.table(Side::Target, parent.name)?.columns;
        let theirs = |name: &String| columns.iter().find(|it| parent.pairs(pair, name, &it.name));
        let on_target = |names: &[String]| names.iter().map(|name| pair.on_target(name)).collect();
        Some(Change::AddForeignKey(ForeignKey {
            name: pair.new_name(&self.name),
            columns: on_target(&self.columns),
            parent: parent.name.clone(),
            parent_columns: self
                .parent_columns
                .iter()
                .map(|it| Some(theirs(it)?.name.clone()))
                .collect::<Option<_>>()?,
            set_on_delete: on_target(&self.set_on_delete),
            ..self.clone()
        }))
    }

    fn activation(&self) -> Change {
        Change::ActivateForeignKey(self.clone())
    }
}

/// The target's copy of the table that a source's key refers to.
struct Parent<'a> {
    name: &'a TableName,
    /// Absent if it is not in the run.
    paired: Option<&'a PairedTable>,
}

impl<'a> Parent<'a> {
    /// Those in the run. Without any, the table of the same name, if the key and its parent share a schema.
    fn of(pair: TablePair<'a>, key: &ForeignKey) -> Vec<Parent<'a>> {
        let in_run = Parent::in_run(pair, &key.parent);
        if !in_run.is_empty() || key.parent.schema != pair.tables.source.name.schema {
            return in_run;
        }
        let is_namesake = |name: &&TableName| {
            name.schema == pair.tables.target.name.schema
                && pair.catalogs.names_alike(Sides { source: &key.parent.name, target: &name.name })
        };
        let names = pair.structures().target.tables.iter().map(|table| &table.name).filter(is_namesake);
        names.map(|name| Parent { name, paired: None }).collect()
    }

    fn in_run(pair: TablePair<'a>, source: &TableName) -> Vec<Parent<'a>> {
        let pairs = pair.catalogs.pairs_of(source).iter();
        pairs.map(|&paired| Parent { name: &paired.plan.tables.target.name, paired: Some(paired) }).collect()
    }

    fn pairs(&self, pair: TablePair<'_>, source: &str, target: &str) -> bool {
        let known = self.paired.and_then(|paired| paired.columns.iter().find(|names| names.source == source));
        let is_renamed = |names: &Sides<String>| {
            names.source.eq_ignore_ascii_case(source) && names.target.eq_ignore_ascii_case(target)
        };
        match known {
            Some(names) => names.target == target,
            None => {
                pair.catalogs.names_alike(Sides { source, target })
                    || pair.paired.renamed.iter().any(is_renamed)
            }
        }
    }
}

/// For a parent outside the run: whether the target's lies where the copy of the source's would.
fn is_in_like_schema(pair: TablePair<'_>, keys: Sides<&ForeignKey>) -> bool {
    let schemas = keys.map(|key| key.parent.schema.as_str());
    let is_near = Sides::from_fn(|side| schemas[side] == pair.tables[side].name.schema);
    // An engine without schemas keeps the tables of several in one database.
    let is_flattened = is_near.target && !pair.catalogs.servers.target.shows_default_schema;
    if is_near.source { is_near.target } else { is_flattened || pair.catalogs.names_alike(schemas) }
}
