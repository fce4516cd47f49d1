//! How a table is divided, and what its partitions have of their own.

use rowproof_model::structure::{Object, Partitioning, Table};
use rowproof_model::{Side, Sides};

use super::findings::{Finding, Findings, OTHER_DIALECT};
use super::table::TablePair;
use crate::plan::names;

/// Partitions decide which rows a table takes, and so are reported as a check of this name.
const NAME: &str = "partitions";

pub(super) fn compare(pair: TablePair<'_>, findings: &mut Findings) {
    compare_bounds(pair, findings);
    let all = Sides::from_fn(|side| pair.catalogs.partitions(side, &pair.tables[side].name));
    let listed = all.map(|tables| tables.iter().map(|table| table.name.name.as_str()).collect::<Vec<_>>());
    for at in names::line_up(listed.as_ref().map(Vec::as_slice), pair.catalogs.plan.limits) {
        // A partition without a namesake is held to what the other side's whole table has.
        let tables: Sides<&Table> =
            Sides::from_fn(|side| at[side].map_or(pair.tables[side], |at| all[side][at]));
        let (part, mut own) = (TablePair { tables, ..pair }, Findings::default());
        super::compare_constraints(part, &mut own);
        super::durability::compare(part, &mut own);
        if at.all(Option::is_some) {
            compare(part, &mut own);
        }
        let name = &tables[if at.source.is_some() { Side::Source } else { Side::Target }].name.name;
        // What a partition has from its table has been reported for the table.
        let is_new = |new: &Finding| {
            let key = |it: &Finding| (it.mismatch.object, it.mismatch.kind, it.mismatch.definitions.clone());
            let is_trigger_of_table = |old: &Finding| {
                old.mismatch.object == Object::Trigger && old.mismatch.name == new.mismatch.name
            };
            !findings
                .found
                .iter()
                .any(|old| !old.is_of_partition && (key(old) == key(new) || is_trigger_of_table(old)))
        };
        own.found.retain(is_new);
        for mut finding in own.found {
            (finding.mismatch.name, finding.is_of_partition) =
                (format!("{name}.{}", finding.mismatch.name), true);
            findings.found.push(finding);
        }
        own.unjudged.into_iter().for_each(|it| findings.pass_over(it.noun, &it.name, it.why));
    }
}

fn compare_bounds(pair: TablePair<'_>, findings: &mut Findings) {
    let describe = |it: &Partitioning| format!("{}: {}", it.key, it.bounds.join("; "));
    let finding = match pair.tables.map(|table| table.partitioning.as_ref()) {
        Sides { source: None, target: None } => return,
        Sides { source: None, target: Some(target) } if target.takes_every_row => return,
        Sides { source: None, target: Some(target) } => Finding::extra(Object::Check, NAME, describe(target))
            .because("the target refuses a row that no partition takes"),
        _ if !pair.is_same_dialect() => {
            return findings.pass_over("partitioning scheme", NAME, OTHER_DIALECT);
        }
        Sides { source: Some(source), target: None } => {
            Finding::missing(Object::Check, NAME, describe(source))
        }
        Sides { source: Some(source), target: Some(target) } => {
            let lost = source.bounds.iter().find(|bounds| !target.bounds.contains(bounds));
            let reason = match lost {
                _ if source.key != target.key => "the target is divided in another way".to_owned(),
                Some(bounds) => format!("the target {} {bounds}", super::secrets::NO_PARTITION),
                None => return,
            };
            Finding::changed(Object::Check, NAME, Sides { source, target }.map(describe)).because(reason)
        }
    };
    pair.add(findings, finding, None);
}
