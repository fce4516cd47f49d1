//! Picking the rows of a side that count: each key's newest version, unless it is marked as deleted or fails the filter.
//!
//! Scans, counts and lookups all pick through one `Picker`, which asks a side for nothing but its rows.
//!
//! A filter must not make an old version pass for the newest. So a filtered side is first read without its filter, for
//! its *bare* versions, which can only outrank others. Reading those first keeps the answer one that was true at some
//! moment, if a version arrives between the two reads.
//!
//! A key gives several rows only if its newest versions tie and disagree. The merge lets at most one of them pair, so
//! a tie is always a difference.

mod order;
mod supply;

use std::cmp::Ordering;

use rowproof_model::{Error, Result, Row, RowBuf, Side};

use crate::plan::{Picking, TablePlan};
use crate::rule::RowRules;
pub(crate) use supply::Picked;

/// The most live rows of one tie that are kept and reported.
const MAX_TIED: usize = 8;

pub(crate) struct Picker<'a> {
    plan: &'a TablePlan,
    side: Side,
    picking: &'a Picking,
    /// How many values of a row come before its versions and its marks.
    width: usize,
    /// Whether marks are ignored.
    pub with_deleted: bool,
    rules: RowRules<'a>,
}

/// What counts of one key's rows so far. It does not depend on the order in which they came.
#[derive(Clone, Default)]
pub(crate) struct Newest {
    version: RowBuf,
    /// Whether the key is nothing but NULL, and whether its rows have more than one version.
    is_keyless: bool,
    has_older: bool,
    /// The rest is about the rows that have that version. The live ones are unequal.
    live: Vec<RowBuf>,
    deleted: Option<RowBuf>,
    whole_rows: u64,
    bare_versions: u64,
}

impl Newest {
    fn clear(&mut self) {
        (self.is_keyless, self.has_older) = (false, false);
        self.drop_version();
    }

    fn drop_version(&mut self) {
        self.version.clear();
        self.live.clear();
        (self.deleted, self.whole_rows, self.bare_versions) = (None, 0, 0);
    }

    /// A tie with a deleted row adds that row. One with a row outside the filter, which was not read, adds a copy.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &RowBuf> {
        let is_split_by_filter = self.bare_versions > self.whole_rows && self.live.len() == 1;
        let rival = self.deleted.as_ref().or(self.live.first().filter(|_| is_split_by_filter));
        self.live.iter().chain(rival.filter(|_| !self.live.is_empty()))
    }
}

impl<'a> Picker<'a> {
    /// For rows of `Picking::after` some columns, which are `width` in number and start with the key.
    pub(crate) fn new(plan: &'a TablePlan, side: Side, width: usize) -> Self {
        Picker {
            plan,
            side,
            picking: &plan.picking[side],
            width,
            with_deleted: false,
            rules: plan.row_rules(),
        }
    }

    /// `row` is a whole row, or a bare version.
    pub(crate) fn see(&mut self, newest: &mut Newest, row: Row<'_>) -> Result<()> {
        self.weigh(newest, row).map_err(|error| {
            error.context(format!("cannot read {}", self.plan.name(self.side))).on(self.side)
        })
    }

    fn weigh(&mut self, newest: &mut Newest, row: Row<'_>) -> Result<()> {
        let count = self.picking.versions.len();
        let is_bare = row.cells().nth(count).is_none();
        let (values, rest) = row.split_at(if is_bare { 0 } else { self.width });
        let (version, marks) = rest.split_at(count);
        if count == 0 {
            newest.live.extend((!self.is_deleted(marks)?).then(|| values.to_buf()));
            return Ok(());
        }
        let is_first = newest.whole_rows == 0 && newest.bare_versions == 0;
        let order =
            if is_first { Ordering::Greater } else { self.compare(version, newest.version.as_row())? };
        newest.has_older |= !is_first && order.is_ne();
        newest.is_keyless |=
            !is_bare && values.values().take(self.plan.subject.key_len).all(|it| it.is_null());
        if newest.is_keyless && newest.has_older {
            return Err(Error::new("several rows have NULL for a key, and may not be versions of one row")
                .with_help("leave them out with --where, or give another --key"));
        }
        match order {
            Ordering::Less => return Ok(()),
            Ordering::Equal => {}
            Ordering::Greater => {
                newest.drop_version();
                newest.version.push_row(version);
            }
        }
        if is_bare {
            newest.bare_versions += 1;
            return Ok(());
        }
        newest.whole_rows += 1;
        if self.is_deleted(marks)? {
            newest.deleted = newest.deleted.take().into_iter().chain([values.to_buf()]).min();
        } else if !newest.live.iter().any(|live| live.as_row() == values) {
            newest.live.push(values.to_buf());
            self.drop_equal(&mut newest.live);
        }
        Ok(())
    }

    fn compare(&self, one: Row<'_>, other: Row<'_>) -> Result<Ordering> {
        for ((one, other), &column) in one.cells().zip(other.cells()).zip(&self.picking.versions) {
            if one == other {
                continue;
            }
            let (one, other) = (one.value(), other.value());
            let order = order::compare(one, other).ok_or_else(|| {
                let (side, name) = (self.side, &self.plan.tables[self.side].columns[column].name);
                Error::new(format!("`{name}` does not show which is newer: {one} or {other}"))
                    .quoting(format!("`{name}` does not show which of two versions is newer"))
                    .with_help(format!(
                        "give --{side}-latest a column of numbers, ISO times or log positions in hex; \
                         --{side}-expression can convert one"
                    ))
            })?;
            if order.is_ne() {
                return Ok(order);
            }
        }
        Ok(Ordering::Equal)
    }

    fn is_deleted(&self, marks: Row<'_>) -> Result<bool> {
        for (mark, value) in self.picking.marks.iter().zip(marks.values()).filter(|_| !self.with_deleted) {
            let shows_deletion = mark.sign.is_shown_by(value).ok_or_else(|| {
                let name = &self.plan.tables[self.side].columns[mark.column].name;
                Error::new(format!("`{name}` holds {value}, which is neither true nor false"))
                    .quoting(format!("`{name}` holds a value that is neither true nor false"))
                    .with_help(format!(
                        "say what it holds, with --{}-soft-delete {name}=LIVE,DELETED",
                        self.side
                    ))
            })?;
            if shows_deletion {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A change that was delivered twice is no tie, even if it is spelled in two ways.
    fn drop_equal(&mut self, rows: &mut Vec<RowBuf>) {
        if rows.len() < 2 {
            return;
        }
        let mut keyed = Vec::from_iter(rows.drain(..).map(|row| {
            let mut bytes = Vec::new();
            self.rules.write_columns(self.side, row.as_row(), 0..self.plan.rules.len(), |_| true, &mut bytes);
            (bytes, row)
        }));
        keyed.sort_unstable();
        keyed.dedup_by(|one, other| one.0 == other.0);
        rows.extend(keyed.into_iter().take(MAX_TIED).map(|(_, row)| row));
    }
}
