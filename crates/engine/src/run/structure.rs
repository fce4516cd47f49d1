//! Running a plan that covers structure, alone or before the rows.

use std::sync::Arc;

use rowproof_model::{Checkpoints, Difference, Encoder, Error, Mode, Reporter, Result, TableResult, Verdict};

use super::{Compared, PlanRun};
use crate::Request;
use crate::plan::{Entry, Plan, phrase};
use crate::structure::{self, Outcome};

impl PlanRun<'_> {
    pub(super) fn run_with_structure(
        self,
        request: &Request,
        checkpoints: Option<&dyn Checkpoints>,
        reporter: &mut dyn Reporter,
    ) -> Compared {
        self.with_structure(request, reporter, &mut |reporter| self.run_with(None, checkpoints, reporter))
    }

    /// The structure comes before `rows`, so that each table's verdict is whole when it is reported.
    pub(crate) fn with_structure(
        self,
        request: &Request,
        reporter: &mut dyn Reporter,
        rows: &mut dyn FnMut(&mut dyn Reporter) -> Compared,
    ) -> Compared {
        let is_alone = self.strategy.mode == Mode::Structure;
        let (outcome, error) = match structure::compare(self.context, request, self.plan) {
            Ok(outcome) => (outcome, None),
            Err(error) if self.strategy.keep_going && !is_alone => {
                (Outcome::of_nothing("it could not be read"), Some(error))
            }
            Err(error) => {
                let errors = self.plan.problems().cloned().chain([error]).collect();
                return Compared { errors, ..Compared::default() };
            }
        };
        let mut reporter = WithStructure { outcome: &outcome, reporter };
        let (mut compared, unreported) = if is_alone || self.plan.entries.is_empty() {
            reporter.planned(&self.plan.choices());
            without_rows(self.plan, &outcome)
        } else {
            let compared = rows(&mut reporter);
            let unreported = unread(self.plan, &outcome, &compared);
            (compared, unreported)
        };
        compared.errors.extend(
            unreported.iter().try_for_each(|table| reporter.table(table)).err().into_iter().chain(error),
        );
        compared.tables.extend(unreported);
        compared.tables.sort_by_key(|table| table.subject.number);
        compared.tables.iter_mut().for_each(|table| outcome.apply(table));
        // A run that has tables must not pass on the strength of its views if it read none of them.
        let covers_others = outcome.covers_others && (is_alone || self.plan.entries.is_empty());
        compared.notes.extend(outcome.notes);
        compared.not_compared.extend(outcome.not_compared);
        Compared { mismatches: outcome.mismatches, covers_others, ..compared }
    }
}

/// A run that reads no rows, and each of its tables' results before the mismatches are counted.
fn without_rows(plan: &Plan, outcome: &Outcome) -> (Compared, Vec<TableResult>) {
    let mut compared = Compared {
        errors: plan.errors.clone(),
        notes: plan.notes.clone(),
        not_compared: [&["rows".to_owned()], &plan.not_compared[..]].concat(),
        ..Compared::default()
    };
    let (mut tables, mut extra, mut unjudged) = (Vec::new(), Vec::new(), Vec::new());
    for mut table in plan.decided().cloned() {
        let (number, name) = (table.subject.number, table.subject.name().to_owned());
        match () {
            () if !table.errors.is_empty() || table.subject.names.target.is_none() => {}
            // A table that only the target has takes nothing from the source's.
            () if table.subject.names.source.is_none() && !outcome.differs(number) => {
                extra.push(name);
                continue;
            }
            () if outcome.covers(number) => table.verdict = Verdict::Identical,
            () => {
                outcome.apply(&mut table);
                unjudged.extend(table.notes.iter().map(|note| format!("{name}: {note}")));
                continue;
            }
        }
        tables.push(table);
    }
    compared.not_compared.extend(phrase("extra table", extra));
    let has_judged = outcome.why_nothing.is_none()
        && (outcome.covers_others || !tables.is_empty() || !outcome.mismatches.is_empty());
    if !has_judged && plan.problems().next().is_none() {
        let why = outcome
            .why_nothing
            .or(unjudged.first().map(String::as_str))
            .unwrap_or("the source has no table, view, routine or sequence");
        compared.errors.push(Error::new(format!("no structure could be compared: {why}")).with_help(
            "name tables of two databases; `rowproof compare` compares the rows of anything else",
        ));
    }
    compared.notes.append(&mut unjudged);
    (compared, tables)
}

/// The tables that differ in structure, and whose rows were not read because other tables have problems.
fn unread(plan: &Plan, outcome: &Outcome, compared: &Compared) -> Vec<TableResult> {
    let is_reported =
        |number| compared.tables.binary_search_by_key(&number, |table| table.subject.number).is_ok();
    let subjects = plan.entries.iter().map(Entry::subject);
    let notes = vec!["its rows were not compared, since other tables have problems".to_owned()];
    subjects
        .filter(|subject| outcome.differs(subject.number) && !is_reported(subject.number))
        .map(|subject| TableResult {
            notes: notes.clone(),
            ..TableResult::new(Arc::clone(subject), Verdict::Failed)
        })
        .collect()
}

/// Adds each table's structure to its result.
struct WithStructure<'a> {
    outcome: &'a Outcome,
    reporter: &'a mut dyn Reporter,
}

impl Reporter for WithStructure<'_> {
    fn inner(&mut self) -> Option<&mut dyn Reporter> {
        Some(self.reporter)
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.reporter.difference(difference)
    }

    fn encoder(&mut self) -> Box<dyn Encoder> {
        self.reporter.encoder()
    }

    fn differences(&mut self, differences: &[Difference], encoder: &mut dyn Encoder) -> Result<()> {
        self.reporter.differences(differences, encoder)
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        let mut table = table.clone();
        self.outcome.apply(&mut table);
        self.reporter.table(&table)
    }
}
