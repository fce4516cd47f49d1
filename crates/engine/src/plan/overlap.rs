//! Refusing to write a target whose rows are also read as a source: the same table, or its partition, parent or child.
//!
//! A write to it would change the source, and emptying it would leave the source's read waiting for our own lock.

use std::collections::HashMap;

use rowproof_model::{Error, Result, Side, Sides, Table, TableName};

use super::family::Family;
use super::{Plan, TablePlan};
use crate::Context;

impl Plan {
    /// Fails if writing any target could change any source.
    pub(crate) fn check_apart(&self, context: &Context) -> Result<()> {
        self.check_unrelated(context)?;
        self.check_source_is_independent(context)?;
        self.check_targets_are_local(context)
    }

    fn check_unrelated(&self, context: &Context) -> Result<()> {
        let ask = || {
            let mut connection = context.connect(Side::Target)?;
            let outline = connection.outline()?;
            let related = self.related(&Family::of(&outline));
            // The names are related on the target's server. It remains to see whether the source is there too.
            let names: Vec<TableName> =
                related.iter().map(|it| it.source.tables.source.name.clone()).collect();
            let twins = if names.is_empty() { Vec::new() } else { connection.describe(&names)? };
            Ok(related.into_iter().zip(twins).find(|(plans, twin)| {
                twin.as_ref().is_ok_and(|twin| twin.identity == plans.source.tables.source.identity)
            }))
        };
        let Some((plans, _)) = ask().map_err(|error: Error| error.on(Side::Target))? else { return Ok(()) };
        let Sides { source, target } = Sides::from_fn(|side| plans[side].name(side));
        Err(Error::new(format!("cannot write {target}: it shares its rows with {source}, which is a source"))
            .with_help("copy the source's rows to a table of their own, and use that as the source")
            .on(Side::Target))
    }

    /// The sources and targets of which one would hold the other's rows, if both were on the target's server.
    fn related(&self, family: &Family<'_>) -> Vec<Sides<&TablePlan>> {
        let stored = |side: Side| self.tables().filter(move |plan| plan.tables[side].query.is_none());
        let mut related = Vec::new();
        for side in Side::BOTH {
            let others: HashMap<&TableName, &TablePlan> =
                stored(side.other()).map(|plan| (&plan.tables[side.other()].name, plan)).collect();
            for plan in stored(side) {
                let own = &plan.tables[side];
                let holds_own = |other: &&TablePlan| holds(family, &other.tables[side.other()], own);
                let names = family.ancestors(&own.name).into_iter().chain([&own.name]);
                let holders = names.filter_map(|name| others.get(name).copied()).filter(holds_own);
                related
                    .extend(holders.map(|other| Sides::from_fn(|at| if at == side { plan } else { other })));
            }
        }
        related
    }
}

/// Whether the rows of `lower` are read and written through `upper`, which has its name or an ancestor's.
fn holds(family: &Family<'_>, upper: &Table, lower: &Table) -> bool {
    if upper.name == lower.name {
        return !upper.identity.is_empty() && upper.identity == lower.identity;
    }
    let descendants = &upper.inheritance;
    family.is_partition(&lower.name)
        || (descendants.reads_descendants && !descendants.left_out.contains(&lower.name))
}
