//! A source table and its copy, and the target's names for what the source's objects refer to.

use rowproof_model::structure::{Change, Column, Expression, Structure, Table};
use rowproof_model::{Side, Sides};

use super::Catalogs;
use super::findings::{Finding, Findings};
use crate::plan::PairedTable;

#[derive(Clone, Copy)]
pub(super) struct TablePair<'a> {
    pub catalogs: &'a Catalogs<'a>,
    pub paired: &'a PairedTable,
    /// The paired tables, or partitions of them.
    pub tables: Sides<&'a Table>,
}

/// How two expressions compare.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Same,
    Unknown,
    Different,
}

impl<'a> TablePair<'a> {
    pub(super) fn is_same_dialect(&self) -> bool {
        self.catalogs.is_same_dialect()
    }

    pub(super) fn structures(&self) -> Sides<&'a Structure> {
        self.catalogs.structures
    }

    pub(super) fn column(&self, side: Side, name: &str) -> Option<&'a Column> {
        self.tables[side].columns.iter().find(|column| column.name == name)
    }

    /// The other side's name for the column that `side` calls `name`.
    pub(super) fn partner(&self, side: Side, name: &str) -> Option<&'a str> {
        let names = self.paired.columns.iter().find(|names| names[side] == name)?;
        Some(&names[side.other()])
    }

    pub(super) fn is_left_out<'n>(&self, side: Side, mut columns: impl Iterator<Item = &'n str>) -> bool {
        columns.any(|name| self.paired.left_out[side].iter().any(|left_out| left_out == name))
    }

    /// A column that the target lacks gets a name that no column can have.
    pub(super) fn on_target(&self, name: &str) -> String {
        self.partner(Side::Source, name).map_or_else(|| format!("\0{name}"), str::to_owned)
    }

    pub(super) fn translate(&self, source: &Expression) -> Expression {
        source.renamed(|name| self.on_target(name))
    }

    pub(super) fn has_partners<'n>(&self, mut columns: impl Iterator<Item = &'n str>) -> bool {
        columns.all(|name| self.partner(Side::Source, name).is_some())
    }

    pub(super) fn meaning(&self, expressions: Sides<&Expression>) -> Meaning {
        let can_be_judged = self.is_same_dialect() || expressions.all(|it| it.is_portable());
        match self.translate(expressions.source).terms == expressions.target.terms {
            _ if !can_be_judged => Meaning::Unknown,
            true => Meaning::Same,
            false => Meaning::Different,
        }
    }

    /// Whether only the target has the column, and leaves it NULL in every row that the source could hold.
    pub(super) fn stays_null(&self, name: &str) -> bool {
        self.partner(Side::Target, name).is_none()
            && self.column(Side::Target, name).is_some_and(|column| column.nullable && !is_filled(column))
    }

    pub(super) fn add(&self, findings: &mut Findings, finding: Finding, change: Option<Change>) {
        // The statement would write `?` where the source may have another character.
        let is_inexact = self.structures().source.is_blurred
            && finding.mismatch.definitions.source.as_ref().is_some_and(|text| text.contains('?'));
        let finding =
            finding.mended_by(change.filter(|_| !is_inexact), self.tables.target, self.is_same_dialect());
        findings.add(finding, self.structures(), self.tables.map(|table| &table.name));
    }

    /// The source's `name` for a constraint that is to be added, or none if it may be taken on the target.
    pub(super) fn new_name(&self, name: &str) -> String {
        let is_free =
            self.is_same_dialect() && !self.catalogs.is_taken(&self.tables.target.name.schema, name);
        if is_free { name.to_owned() } else { String::new() }
    }
}

/// Whether the server gives it a value in a new row that has none for it.
pub(super) fn is_filled(column: &Column) -> bool {
    column.default.is_some() || column.identity.is_some() || column.generated.is_some()
}
