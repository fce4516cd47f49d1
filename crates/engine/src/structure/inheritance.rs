//! Which tables inherit from a table. A query of the parent returns their rows, and its checks hold for them.

use rowproof_model::structure::Object;
use rowproof_model::{Side, Sides, TableName};

use super::findings::{Finding, Findings};
use super::table::TablePair;

/// Like partitions, children are reported as a check of this name.
const NAME: &str = "children";

pub(super) fn compare(pair: TablePair<'_>, findings: &mut Findings) {
    let (catalogs, described) = (pair.catalogs, &pair.paired.plan.tables);
    if described.any(|table| table.inheritance.reads_descendants) {
        let why = "some tables that inherit from it are not in the run";
        findings.pass_over("inheritance tree", pair.paired.plan.subject.name(), why);
    }
    // These are the children that the run compares as tables of their own.
    let children = described.as_ref().map(|table| &table.inheritance.left_out);
    let is_detached = |child: &&TableName| {
        catalogs
            .pairs_of(child)
            .iter()
            .any(|paired| !children.target.contains(&paired.plan.tables.target.name))
    };
    let Some(child) = children.source.iter().find(is_detached) else { return };
    let listed = Sides::from_fn(|side| match children[side].as_slice() {
        [] => "none".to_owned(),
        all => all.iter().map(|child| catalogs.label(side, child)).collect::<Vec<_>>().join(", "),
    });
    let reason = format!("the copy of {} does not inherit from it", catalogs.label(Side::Source, child));
    pair.add(findings, Finding::changed(Object::Check, NAME, listed).because(reason), None);
}
