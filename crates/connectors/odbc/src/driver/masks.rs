//! Columns for whose values the server gives this user a stand-in, and says nothing. They are never read: two
//! masks would look identical, and a repair or an undo would store them.

use rowproof_model::{Column, Error, ErrorKind, Result, Table, TableKind};

use super::profile::{Masks, Profile};
use super::session::{Record, Session};
use super::types::Native;

const TRUST: &str = "add TrustMasks=yes to the connection string, or trustMasks=true to a JDBC URL";

/// The rows of `Masks::columns`, for the whole database.
pub(super) struct Masked(Vec<Record>);

impl Session {
    /// `is_elsewhere` says that a user's SQL may name a table of another database.
    pub fn masked_columns(&self, is_elsewhere: bool) -> Result<Masked> {
        let Some(masks) = self.profile.masks.as_ref().filter(|_| !self.trusts_masks) else {
            return Ok(Masked(Vec::new()));
        };
        let mut rows = self.listed_masks(masks)?;
        rows.extend((is_elsewhere || self.has_unseen_tables()?).then(Record::default));
        Ok(Masked(rows))
    }

    fn listed_masks(&self, masks: &Masks) -> Result<Vec<Record>> {
        if let Some(exempt) = masks.exempt
            && self.if_accepted(exempt)?.is_some_and(|rows| !rows.is_empty())
        {
            return Ok(Vec::new());
        }
        self.first_accepted(masks.columns)?.ok_or_else(|| {
            Error::new("this user may not see which columns are masked, so masks could pass for values")
                .with_help(format!("{}; or, if no mask applies to this user, {TRUST}", masks.to_list))
        })
    }

    /// The rows of the first of `queries` that the server accepts.
    pub fn first_accepted(&self, queries: &[impl AsRef<str>]) -> Result<Option<Vec<Record>>> {
        queries.iter().find_map(|sql| self.if_accepted(sql.as_ref()).transpose()).transpose()
    }

    /// `None` if the server refuses the query, as it does for a view that this user cannot read.
    pub fn if_accepted(&self, sql: &str) -> Result<Option<Vec<Record>>> {
        match self.query(sql) {
            Err(error) if error.kind() == ErrorKind::Other => Ok(None),
            other => other.map(Some),
        }
    }
}

impl Masked {
    /// A view or a query may draw on any table, and a generated column on any other of its own.
    pub fn mark(&self, mut table: Table) -> Table {
        // Db2 pads a short schema's name.
        let is_own = |row: &&Record| {
            row.text(0).trim_end() == table.name.schema.trim_end() && row.text(1) == table.name.name
        };
        let own = Vec::from_iter(self.0.iter().filter(is_own).map(|row| row.text(2)));
        let is_all = table.kind == TableKind::View && !self.0.is_empty();
        for column in &mut table.columns {
            if is_all || own.contains(&&*column.name) || (column.generated && !own.is_empty()) {
                mask(column);
            }
        }
        table
    }

    /// `column` is an expression on `table`, which has been marked. A subquery in it may draw on any table.
    pub fn mark_expression(&self, table: &Table, mut column: Column) -> Column {
        let sql = column.expression.as_deref().unwrap_or_default().to_lowercase();
        let is_named =
            |other: &Column| Native::of(other).is_masked && sql.contains(&other.name.to_lowercase());
        if table.columns.iter().any(is_named) || (sql.contains("select") && !self.0.is_empty()) {
            mask(&mut column);
        }
        column
    }
}

fn mask(column: &mut Column) {
    column.native = Native { is_masked: true, ..Native::of(column) }.written();
}

/// Fails if `column` must not be read.
pub(super) fn check(profile: &Profile, table: &Table, column: &Column) -> Result<()> {
    let Some(masks) = profile.masks.as_ref().filter(|_| Native::of(column).is_masked) else { return Ok(()) };
    let (name, unmask) = (&column.name, masks.to_unmask);
    let error = |what| Error::new(format!("`{name}` {what}, and a mask would pass for its values"));
    let trust = format!("or, if this user sees the real values, {TRUST}");
    Err(if table.kind == TableKind::View || column.expression.is_some() {
        error("may draw on a column that is masked")
            .with_help(format!("{unmask}; or, if there is no mask, {}; {trust}", masks.to_list))
    } else {
        error("is masked").with_help(format!("{unmask}; {trust}")).or_exclude(name)
    })
}
