//! Guarding a script, so that it writes nothing if it is run on the source or on any database but its target.

use rowproof_model::{ErrorKind, Logging, Result, Script, Side, TableName, WriteOptions};

use super::target::Targets;
use crate::Context;
use crate::context::in_source;

pub(super) fn to_target(
    script: &mut dyn Script,
    context: &Context,
    targets: &Targets<'_>,
    options: &WriteOptions,
) -> Result<()> {
    let is_twin = |context: &Context| {
        source_is_twin(script, context, targets, options).map_err(|it| it.on(Side::Source))
    };
    let mut has_twin = !context.has_several_sources() && is_twin(context)?;
    for (name, own) in context.each_source() {
        has_twin |= is_twin(&own).map_err(|error| in_source(name, error))?;
    }
    script.confine(has_twin).map(drop).map_err(|error| error.on(Side::Target))
}

/// Whether the source gives the same `Script::identity`, and has other tables by the names that the script writes.
fn source_is_twin(
    script: &dyn Script,
    context: &Context,
    targets: &Targets<'_>,
    options: &WriteOptions,
) -> Result<bool> {
    let mut source = context.connect(Side::Source)?;
    let is_alike = match source.script(&WriteOptions { logging: Logging::Usual, ..*options }) {
        Ok(theirs) => theirs.identity() == script.identity(),
        // No script runs on a source that cannot be written, such as a CSV file.
        Err(error) if error.kind() == ErrorKind::Other => false,
        Err(error) => return Err(error),
    };
    if !is_alike {
        return Ok(false);
    }
    let names: Vec<TableName> = targets.all.iter().map(|target| target.stored.name.clone()).collect();
    let mut namesakes = source.describe(&names)?.into_iter().zip(&targets.all);
    Ok(namesakes.any(|(theirs, target)| theirs.is_ok_and(|it| it.identity != target.stored.identity)))
}
