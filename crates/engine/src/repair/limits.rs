//! Safety limits that are checked before anything is written.

use rowproof_model::{Cause, Error, Grouped, RepairedTable, Side, Triggers, counted};

use super::Session;
use super::tally::Counts;

/// A smaller table may lose any share of its rows.
const SMALL_TABLE: u64 = 100;

/// Starts each note in which a preview gives a reason not to write.
const WOULD_BE_REFUSED: &str = "--apply would be refused: ";

/// Records why the table may not be written: as an error if it `was_to_be`, and otherwise as a note.
pub(super) fn refuse(table: &mut RepairedTable, objection: Error, was_to_be: bool) {
    table.refuse(objection, was_to_be);
    if let Some(note) = table.notes.last_mut().filter(|_| !was_to_be) {
        note.insert_str(0, WOULD_BE_REFUSED);
    }
}

/// Whether a preview has found a reason not to write the table.
pub fn would_be_refused(table: &RepairedTable) -> bool {
    table.notes.iter().any(|note| note.starts_with(WOULD_BE_REFUSED))
}

impl Session<'_> {
    /// The reasons not to write, each with the position of its table. `sizes` are the target's row counts.
    pub(super) fn objections(&self, counts: &[Counts], sizes: &[u64]) -> Vec<(usize, Error)> {
        let mut all = Vec::new();
        let written: Vec<usize> =
            (0..counts.len()).filter(|&table| counts[table].planned.total() > 0).collect();
        let total: u64 = counts.iter().map(|counts| counts.done.total() + counts.planned.total()).sum();
        if let (Some(most), Some(&first)) =
            (self.repair.max_changes.filter(|&most| total > most), written.first())
        {
            let message = format!(
                "the repair needs {}, and --max-changes allows {}",
                counted(total, "change"),
                Grouped(most)
            );
            all.push((
                first,
                Error::new(message).with_help("raise it, or narrow the repair with --only or --where"),
            ));
        }
        for table in written {
            let deleted = counts[table].done.extra + counts[table].planned.extra;
            all.extend(
                self.table_objections(table, deleted, sizes[table]).map(|objection| (table, objection)),
            );
            let Counts { planned, failed, replaces_rows, .. } = counts[table];
            let is_keyless = self.targets.all[table].plan.key_origin.is_none();
            if replaces_rows || (is_keyless && deleted > 0 && planned.missing + failed.missing > 0) {
                let objection = self.key_left_out(table).or_else(|| self.values_left_out(table));
                all.extend(objection.map(|objection| (table, objection)));
            }
        }
        all
    }

    /// Objects if the primary key is not compared: a changed row would be deleted, and lose that key.
    fn key_left_out(&self, table: usize) -> Option<Error> {
        let plan = self.targets.all[table].plan;
        let target = &plan.tables.target;
        let primary = target.indexes.iter().find(|index| index.primary && plan.key_origin.is_none())?;
        let left_out = *primary.columns.iter().find(|column| !plan.columns.target.contains(column))?;
        let (column, name) = (&target.columns[left_out].name, plan.name(Side::Target));
        let error = Error::new(format!(
            "`{column}` is in the primary key of {name} and is not compared, so a changed row would be deleted"
        ));
        Some(
            error
                .with_help("compare it")
                .because(Cause::NoKey, "name the columns that identify a row with --key")
                .on(Side::Target),
        )
    }

    /// Objects if rows have no key: a changed row is deleted and inserted, and would lose its uncompared values.
    fn values_left_out(&self, table: usize) -> Option<Error> {
        let plan = self.targets.all[table].plan;
        let (column, name) =
            (&plan.tables.target.columns[plan.left_out.to_keep?].name, plan.name(Side::Target));
        let error = Error::new(format!(
            "no key tells the rows of {name} apart, so a changed row would be deleted and inserted, and lose its \
             `{column}`, which is not compared"
        ));
        let help = format!(
            "name the columns that identify a row with --key, so that it is updated in place; or say what an \
             inserted row gets, with --insert-expression {column}=SQL or {column}=DEFAULT"
        );
        Some(error.because(Cause::NoKey, &help).on(Side::Target))
    }

    pub(super) fn table_objections(
        &self,
        table: usize,
        deleted: u64,
        size: u64,
    ) -> impl Iterator<Item = Error> {
        let (target, repair) = (&self.targets.all[table], self.repair);
        let (name, constraints, replication) =
            (target.plan.name(Side::Target), &target.constraints, &target.plan.replication);
        let wholesale = (!repair.force && size > SMALL_TABLE && deleted > size / 2).then(|| {
            Error::new(format!(
                "this would delete {} of the {} of {name}",
                Grouped(deleted),
                counted(size, "row")
            ))
            .with_help("check that the source and the target are not swapped, and then add --force")
        });
        let cut_off = (repair.source_is_pipe && deleted > 0).then(|| {
            let rows = counted(deleted, "row");
            Error::new(format!("this would delete {rows} of {name}, and the source is a pipe, whose writer may have failed before its end"))
                .with_help("save the source's rows to a file first, or repair with --only missing,changed")
        });
        let triggers = match (repair.triggers, &constraints.cannot_skip_triggers) {
            _ if constraints.triggers.is_empty() => None,
            (None, unskippable) => Some(
                Error::new(format!("{name} has triggers ({})", constraints.triggers.join(", "))).with_help(
                    match unskippable {
                        Some(_) => "let them run with --triggers fire",
                        None => "choose --triggers fire or --triggers skip",
                    },
                ),
            ),
            (Some(Triggers::Skip), Some(why)) => Some(
                Error::new(format!("the triggers of {name} cannot be skipped: {why}"))
                    .with_help("let them run with --triggers fire"),
            ),
            _ => None,
        };
        let has_heartbeat = self.strategy.live.as_ref().is_some_and(|live| live.fence_query.is_some());
        let timers =
            replication.unfenced.as_ref().filter(|_| !repair.trust_timers && !has_heartbeat).map(|why| {
                Error::new(format!(
                    "{name} is replicated, and only timers say that its rows are lost, since {why}"
                ))
                .with_help(
                    "a write ahead of replication can halt it: give --fence-query, or add --trust-timers",
                )
            });
        [cut_off, wholesale, triggers, timers].into_iter().flatten().map(|error| error.on(Side::Target))
    }
}
