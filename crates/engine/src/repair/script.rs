//! Writing a repair as an SQL script, and a second script that undoes it.

use std::collections::BTreeMap;
use std::io::Write;

use rowproof_model::{Edit, Error, Fields, Result, Row, RowBuf};

use super::Session;
use super::change::overlay;
use super::cycle::{self, Step};
use super::order::{SortedChanges, Unit, by_table};
use crate::lookup::BatchBudget;
use crate::sort::Sorter;

const SORT_BYTES: usize = 8 << 20;

impl Session<'_> {
    pub(super) fn write_script(
        &self,
        mut ordered: SortedChanges,
        forward: &mut dyn Write,
        undo: &mut dyn Write,
    ) -> Result<()> {
        put(forward, &[&self.script.header()])?;
        put(undo, &[&self.script.header()])?;
        let mut backwards = Sorter::new(&self.strategy.temp_dir, SORT_BYTES);
        for number in (0..u64::MAX).rev() {
            self.context.stop.check()?;
            let budget = BatchBudget::of(self.repair.batch_size);
            let Some(units) = ordered.batch(self.targets, budget)? else { break };
            let tables: Vec<_> = by_table(units.iter().flatten())
                .into_keys()
                .map(|table| self.targets.all[table].edited())
                .collect();
            let (begin, commit) = (self.script.begin(&tables), self.script.commit(&tables));
            let steps: Vec<Step> = units.iter().flat_map(|unit| cycle::steps(self.targets, unit)).collect();
            let transaction = |out: &mut dyn Write, steps: &mut dyn Iterator<Item = (usize, Edit)>| {
                put(out, &[&begin])?;
                for Step { table, edit } in
                    steps.flat_map(|(table, edit)| Step { table, edit }.released(self.targets))
                {
                    let edit = self.targets.all[table].for_writer(edit);
                    put(out, &[&self.script.edit(self.targets.all[table].edited(), &edit)?])?;
                }
                put(out, &[&commit])
            };
            transaction(forward, &mut steps.iter().map(|step| (step.table, step.edit.clone())))?;
            let (mut text, alike) = (Vec::new(), self.alike_after(&units));
            let inverse = |Step { table, edit }: &Step| {
                inverse(edit, alike.get(&identify(*table, edit)).copied().unwrap_or(1))
            };
            transaction(&mut text, &mut steps.iter().rev().map(|step| (step.table, inverse(step))))?;
            backwards.push(&number.to_be_bytes(), Row::from_bytes(&text))?;
        }
        let mut backwards = backwards.finish()?;
        while backwards.next(|record| undo.write_all(record.row.as_bytes()).map_err(unwritable))? {}
        Ok(())
    }

    /// `RowChange::alike_after`, for the edits where it is more than one.
    fn alike_after(&self, units: &[Unit]) -> BTreeMap<EditId, u64> {
        let rows =
            units.iter().flatten().flat_map(|change| change.rows.iter().map(|row| (change.table, row)));
        rows.filter(|(_, row)| row.alike_after > 1)
            .map(|(table, row)| (identify(table, &row.edit(&self.targets.all[table])), row.alike_after))
            .collect()
    }
}

type EditId = (usize, [Option<RowBuf>; 2], u64);

fn identify(table: usize, edit: &Edit) -> EditId {
    (table, [&edit.before, &edit.after].map(|fields| Some(fields.as_ref()?.values.clone())), edit.copies)
}

fn inverse(edit: &Edit, alike_after: u64) -> Edit {
    match (&edit.before, &edit.after) {
        (Some(before), Some(after)) => {
            let original: Fields =
                before.iter().filter(|(column, _)| after.columns.contains(column)).collect();
            Edit { before: Some(overlay(before, after)), after: Some(original), copies: alike_after }
        }
        (Some(_), None) => {
            Edit { before: None, after: edit.before.clone(), copies: edit.copies.saturating_sub(1) }
        }
        (None, _) => Edit { before: edit.after.clone(), after: None, copies: edit.copies + 1 },
    }
}

/// Writes each part as whole statements, ending in a line break.
pub(super) fn put(out: &mut dyn Write, parts: &[&str]) -> Result<()> {
    let mut parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
    // Some clients end a statement with a word on a line of its own.
    let is_ended = |part: &str| part.ends_with(';') || part.ends_with("\ngo");
    parts
        .try_for_each(|part| writeln!(out, "{part}{}", if is_ended(part) { "" } else { ";" }))
        .map_err(unwritable)
}

fn unwritable(error: std::io::Error) -> Error {
    Error::new(format!("cannot write the script: {error}"))
        .with_help("free some space, or name another place with --script")
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_statement_is_ended_once() {
        let mut out = Vec::new();
        super::put(&mut out, &["one", "two;\n", "", "three\ngo\n"]).unwrap();
        assert_eq!(out, b"one;\ntwo;\nthree\ngo\n");
    }
}
