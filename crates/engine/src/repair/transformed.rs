//! How soft deletes, expressions and uncompared columns change what is written for a finding.

use std::collections::HashMap;

use rowproof_model::{Error, ErrorKind, Fields, Kind, Result, Row, RowBuf, Script, Side, Sides, Value};

use super::Session;
use super::change::fit_into;
use super::dependencies::fold;
use super::target::Target;
use crate::lookup::{Fetcher, KeyRows, RowLookup};
use crate::merge::Finding;
use crate::rule::is_same_as_stored;

impl Session<'_> {
    /// The source's rows, each followed by its supplied values; empty if the plan has none. They are read separately
    /// from the rows of a change's precondition, since a value such as the present time differs in every read.
    pub(super) fn read_supplied(&self, table: usize, lookups: &[&RowLookup]) -> Result<Vec<KeyRows>> {
        let target = &self.targets.all[table];
        if target.plan.supplied.is_empty() {
            return Ok(Vec::new());
        }
        let (plan, fetcher) = (target.plan, target.fetcher(Side::Source));
        let only_inserts = plan.supplied.iter().all(|supplied| supplied.fixes.is_empty());
        let is_unique = target.plan.has_unique_key(Side::Source);
        let is_needed = |RowLookup { spellings, .. }: &RowLookup| match plan.key_origin {
            Some(_) => {
                !(only_inserts && is_unique) || spellings.target.is_empty() || !plan.spelled.is_empty()
            }
            None => !spellings.source.is_empty(),
        };
        let needed: Vec<&RowLookup> = lookups.iter().copied().filter(|lookup| is_needed(lookup)).collect();
        // Of rows that are alike in the compared columns, only those within the filter may be inserted.
        let filtered = fetcher.filtered || (only_inserts && !is_unique);
        let groups = Fetcher { columns: &target.supplying_columns(), filtered, ..fetcher }
            .fetch(&self.readers[table], &needed)
            .map_err(|error| match plan.supplied.iter().find(|supplied| supplied.is_copy) {
                Some(copy) if error.kind() == ErrorKind::Other => error
                    .context("an inserted row needs the columns that are not compared")
                    .with_help(format!("let them be read, {}", target.other_choices(copy.columns.target))),
                _ => error,
            });
        let mut groups = groups?.into_iter();
        Ok(lookups
            .iter()
            .map(|one| is_needed(one).then(|| groups.next()).flatten().unwrap_or_default())
            .collect())
    }
}

impl Target<'_> {
    /// The source's compared columns, and then those that supply values.
    pub(super) fn supplying_columns(&self) -> Vec<usize> {
        let supplied = self.plan.supplied.iter().map(|supplied| supplied.columns.source);
        self.plan.columns.source.iter().copied().chain(supplied).collect()
    }

    /// A remedy for a column that is not compared, and cannot be given the source's value.
    fn other_choices(&self, column: usize) -> String {
        let name = &self.table().columns[column].name;
        format!("or say what an inserted row gets, with --insert-expression {name}=SQL or {name}=DEFAULT")
    }

    /// Whether its rows are written other than as the source has them.
    pub(super) fn is_transformed(&self) -> bool {
        self.plan.markers.target.is_some()
            || self.plan.supplied.iter().any(|supplied| !supplied.is_copy)
            || self.expressions().next().is_some()
    }

    /// The positions in `Subject::columns` of the target's columns that are expressions.
    pub(super) fn expressions(&self) -> impl Iterator<Item = usize> {
        let plan = self.plan;
        let is_spelling = move |at: usize| plan.spelled_by(plan.columns.target[at]).is_some();
        (0..plan.rules.len())
            .filter(move |&at| plan.column(Side::Target, at).expression.is_some() && !is_spelling(at))
    }

    pub(super) fn is_deleted(&self, row: &RowBuf) -> bool {
        let marker = self.plan.markers.target.as_ref();
        marker.is_some_and(|marker| {
            self.value(row.as_row(), marker.column).is_some_and(|held| marker.marks(held))
        })
    }

    /// A row whose soft-delete value the server's collation may judge differently from `is_deleted`, with the reason to
    /// write nothing under its key.
    pub(super) fn unclear_mark(&self, held: &KeyRows) -> Option<(Finding, Error)> {
        let marker = self.plan.markers.target.as_ref()?;
        let decisive @ Value::Text(wanted) = marker.decisive()? else { return None };
        let is_unclear = |row: &&RowBuf| match self.value(row.as_row(), marker.column) {
            Some(mark @ Value::Text(text)) => {
                !is_same_as_stored(decisive, mark) && fold(text) == fold(wanted)
            }
            _ => false,
        };
        let rows = Sides { source: None, target: Some(held.rows.iter().find(is_unclear)?.clone()) };
        let name = &self.stored.columns[marker.column].name;
        let reason = Error::new(format!("`{name}` differs from {decisive} only in case, accents or spaces"))
            .with_help("spell the row's mark as --target-soft-delete does, and run again");
        Some((
            Finding { kind: Kind::Changed, rows, columns: Vec::new(), key_repeats: false, is_copy: false },
            reason,
        ))
    }

    /// One of the source's rows if several compete for their key, with the reason to write nothing under it.
    pub(super) fn tie(&self, source: &KeyRows) -> Option<(Finding, Error)> {
        let reason = if source.is_shared() && self.plan.may_share_keys() {
            Error::new(format!("the sources {} share this key", crate::union::listed(&source.sources)))
                .with_help("keep the row in one of them, or leave it out of the others with their `where`")
        } else if self.plan.has_versions(Side::Source) {
            Error::new("the source's newest versions of it tie, and disagree")
                .with_help("add a column that tells them apart to --source-latest")
        } else {
            return None;
        };
        let rows = Sides { source: Some(source.rows.get(1)?.clone()), target: None };
        Some((
            Finding { kind: Kind::Missing, rows, columns: Vec::new(), key_repeats: true, is_copy: false },
            reason,
        ))
    }

    /// Extends each finding's source row with its `supplied` values. If `held` has one soft-deleted row, a missing row
    /// revives it. Several deleted rows under one key are a history, which is left alone.
    pub(super) fn complete(&self, findings: &mut [Finding], held: &KeyRows, supplied: &[RowBuf]) {
        let mut candidates: HashMap<&[u8], Vec<&RowBuf>> = HashMap::new();
        for longer in self.lacking_last(supplied, held) {
            let (compared, _) = longer.as_row().split_at(self.plan.rules.len());
            candidates.entry(compared.as_bytes()).or_default().push(longer);
        }
        for Finding { kind, rows, .. } in findings.iter_mut() {
            let alike = rows.source.as_ref().and_then(|row| candidates.get_mut(row.as_row().as_bytes()));
            let longer = alike
                .and_then(|alike| if *kind == Kind::Missing { alike.pop() } else { alike.last().copied() });
            rows.source = longer.cloned().or(rows.source.take());
        }
        let deleted: Vec<&RowBuf> = held.rows.iter().filter(|row| self.is_deleted(row)).collect();
        let missing = findings.iter_mut().find(|finding| finding.kind == Kind::Missing);
        if let (&[deleted], Some(Finding { rows: Sides { source: Some(source), target }, columns, .. })) =
            (deleted.as_slice(), missing)
        {
            let mut rules = self.plan.row_rules();
            rules.judge(Sides { source: source.as_row(), target: deleted.as_row() });
            (*target, *columns) = (Some(deleted.clone()), rules.different.clone());
        }
    }

    /// Sorts `supplied` so that the rows which `held` lacks come last. They may differ only in uncompared columns.
    fn lacking_last<'r>(&self, supplied: &'r [RowBuf], held: &KeyRows) -> Vec<&'r RowBuf> {
        let plan = self.plan;
        if supplied.len() < 2 {
            return supplied.iter().collect();
        }
        let copies = (plan.rules.len()..).zip(&plan.supplied).filter(|(_, supplied)| supplied.is_copy);
        let compared = plan.rules.iter().enumerate().map(|(at, rule)| (at, plan.columns.target[at], rule));
        let parts: Vec<_> =
            compared.chain(copies.map(|(at, it)| (at, it.columns.target, &it.rule))).collect();
        let identify = |side: Side, row: &RowBuf| {
            let (mut bytes, mut spare) = (Vec::new(), RowBuf::new());
            for &(at, column, rule) in &parts {
                let value = if side == Side::Source {
                    row.as_row().get(at)
                } else {
                    self.value(row.as_row(), column)
                };
                rule.write_key(side, value.unwrap_or(Value::Null), &mut spare, &mut bytes);
            }
            bytes
        };
        let mut counts: HashMap<Vec<u8>, usize> = HashMap::new();
        for row in held.rows.iter().filter(|row| !self.is_deleted(row)) {
            *counts.entry(identify(Side::Target, row)).or_default() += 1;
        }
        let (present, lacking): (Vec<_>, Vec<_>) = supplied.iter().partition(|row| {
            let count = counts.get_mut(&identify(Side::Source, row)).filter(|count| **count > 0);
            count.map(|count| *count -= 1).is_some()
        });
        [present, lacking].concat()
    }

    /// Under a soft delete, what is written to an extra row instead of deleting it.
    pub(super) fn deletion(&self) -> Result<Option<Fields>> {
        let Some(marker) = &self.plan.markers.target else { return Ok(None) };
        let values = marker.deleted.fit(&self.plan.tables.target.columns[marker.column])?;
        Ok(Some(Fields { columns: vec![marker.column], values }))
    }

    /// As `supply`, for a row that is inserted.
    pub(super) fn supply_insert(
        &self,
        script: &dyn Script,
        source: Row<'_>,
        fields: &mut Fields,
    ) -> Result<()> {
        let missing = Finding {
            kind: Kind::Missing,
            rows: Sides::default(),
            columns: Vec::new(),
            key_repeats: false,
            is_copy: false,
        };
        self.supply(script, &missing, source, fields)
    }

    /// Adds the values that are written besides the compared values of `source`, the finding's row.
    pub(super) fn supply(
        &self,
        script: &dyn Script,
        finding: &Finding,
        source: Row<'_>,
        fields: &mut Fields,
    ) -> Result<()> {
        let (plan, is_insert) = (self.plan, finding.rows.target.is_none());
        let is_wanted = |at: &usize| is_insert || finding.columns.contains(at);
        let is_fixed = |at: &usize| plan.supplied.iter().any(|supplied| supplied.fixes.contains(at));
        if let Some(at) = self.expressions().find(|at| is_wanted(at) && !is_fixed(at)) {
            let name = &plan.column(Side::Target, at).name;
            return Err(Error::new(format!(
                "`{name}` is read through an expression, which does not say what to write"
            ))
            .with_help("give each column that it reads a value with --write-expression COLUMN=SQL"));
        }
        if let Some(column) = plan.left_out.not_copyable.filter(|_| is_insert) {
            let name = &self.table().columns[column].name;
            return Err(Error::new(format!("`{name}` is not compared, so it is not known how to copy it"))
                .with_help(format!("compare it, {}", self.other_choices(column))));
        }
        for (at, supplied) in (plan.rules.len()..).zip(&plan.supplied) {
            if let Some(column) = plan.spelled_by(supplied.columns.target) {
                if let Some(spelling) = source.get(at).filter(|_| fields.columns.contains(&column)) {
                    fields.columns.push(supplied.columns.target);
                    fields.values.push(spelling);
                }
            } else if is_insert || supplied.fixes.iter().any(is_wanted) {
                let changed =
                    || Error::new("the source's row changed while it was read").with_help("run again");
                fit_into(
                    fields,
                    plan,
                    script,
                    (supplied.columns, &supplied.rule, false),
                    source.get(at).ok_or_else(changed)?,
                )
                .map_err(|error| match supplied.is_copy {
                    true => error.with_help(format!(
                        "change the column, {}",
                        self.other_choices(supplied.columns.target)
                    )),
                    false => error,
                })?;
            }
        }
        if let Some(marker) = plan.markers.target.as_ref().filter(|_| finding.kind == Kind::Missing) {
            fields.columns.push(marker.column);
            fields.values.push_row(marker.live.as_row());
        }
        Ok(())
    }
}
