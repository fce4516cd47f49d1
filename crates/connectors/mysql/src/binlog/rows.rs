//! Naming the rows that one event changes.

use rowproof_model::{Changes, Result, RowBuf, Value};

use super::cascade::{Cascade, Effect};
use super::event::{Action, RowsFormat, inflate};
use super::image::{Cell, Present, Storage, skip_partial_options};
use super::relation::{Followed, Relation};
use crate::fields::Fields;

const UNFIT: &str = "the binary log holds a change that does not fit its columns as they are now";
const NO_KEY: &str = "the binary log holds a change without a key that can be read";
const CASCADED: &str = "a foreign key may have cascaded to it";

type Image<'a> = &'a [Cell<'a>];

pub struct RowEvent<'a> {
    pub relation: &'a Relation,
    /// `None` if the table map does not fit the relation.
    pub logged: Option<&'a [Storage]>,
    /// Whether the log also holds what foreign keys did.
    pub shows_cascades: bool,
}

impl RowEvent<'_> {
    /// `fields` follow the table's number and the flags.
    pub fn report(&self, format: RowsFormat, fields: Fields<'_>, changes: &mut dyn Changes) -> Result<()> {
        match self.each_row(format, fields, changes) {
            Some(outcome) => outcome,
            None => self.relation.reach.iter().try_for_each(|&table| changes.table(table, UNFIT)),
        }
    }

    /// `None` if the rows cannot be read.
    fn each_row(
        &self,
        format: RowsFormat,
        mut fields: Fields<'_>,
        changes: &mut dyn Changes,
    ) -> Option<Result<()>> {
        let columns = self.logged?;
        if format.has_extra_header {
            let length = fields.u16()?.checked_sub(2)?;
            fields.bytes(length.into())?;
        }
        let width = fields.length().filter(|&width| width == columns.len())?;
        let first = Present::take(&mut fields, width)?;
        let second = if format.action == Action::Update { Present::take(&mut fields, width)? } else { first };
        let inflated = if format.is_compressed { Some(inflate(fields.0)?) } else { None };
        let mut rows = Fields(inflated.as_deref().unwrap_or(fields.0));
        let (mut before, mut after, mut keys) = (Vec::new(), Vec::new(), [RowBuf::new(), RowBuf::new()]);
        // An insert that takes every default has an empty image under MINIMAL, so there is always one row.
        loop {
            let left = rows.0.len();
            if format.action != Action::Insert {
                first.read(columns, &mut rows, &mut before)?;
            }
            if format.is_partial {
                skip_partial_options(columns, &mut rows)?;
            }
            if format.action != Action::Delete {
                second.read(columns, &mut rows, &mut after)?;
            }
            // An update leaves out what it did not set, and perhaps what the server computes from that.
            for ((new, old), known) in after.iter_mut().zip(&before).zip(&self.relation.columns) {
                if *new == Cell::Absent && !known.column.generated {
                    *new = *old;
                }
            }
            let [old, new] = [&before, &after].map(|image| (!image.is_empty()).then_some(&image[..]));
            let outcome = self.row(old, new, &mut keys, changes);
            if outcome.is_err() || rows.0.is_empty() {
                return Some(outcome);
            }
            if rows.0.len() == left {
                return None;
            }
        }
    }

    fn row(
        &self,
        before: Option<Image<'_>>,
        after: Option<Image<'_>>,
        keys: &mut [RowBuf; 2],
        changes: &mut dyn Changes,
    ) -> Result<()> {
        for followed in &self.relation.followed {
            self.name(followed, [before, after], keys, changes)?;
        }
        let Some(before) = before.filter(|_| !self.shows_cascades) else { return Ok(()) };
        self.relation.cascades.iter().try_for_each(|cascade| self.cascade(cascade, before, after, changes))
    }

    fn name(
        &self,
        followed: &Followed,
        [before, after]: [Option<Image<'_>>; 2],
        [old, new]: &mut [RowBuf; 2],
        changes: &mut dyn Changes,
    ) -> Result<()> {
        let mut read_key = |image: Option<Image<'_>>, key: &mut RowBuf| match (image, &followed.key) {
            (None, _) => Ok(false),
            (Some(image), Some(columns)) if self.values(columns, image, key).is_some() => Ok(true),
            (Some(image), _) => self.name_by_index(followed, image, changes).map(|()| false),
        };
        let (has_old, has_new) = (read_key(before, old)?, read_key(after, new)?);
        let untold = || vec![None; followed.columns.len()];
        if has_old && !(has_new && old == new) && changes.row(followed.table, old.as_row())? {
            let is_gone = followed.has_versions && (has_new || after.is_none());
            changes.version((!is_gone).then(untold).as_deref())?;
        }
        if has_new && changes.row(followed.table, new.as_row())? {
            let value = |at: &Option<usize>| {
                let mut value = RowBuf::new();
                self.values(&[(*at)?], after.filter(|_| followed.has_versions)?, &mut value).map(|()| value)
            };
            changes.version(Some(&Vec::from_iter(followed.columns.iter().map(value))))?;
        }
        Ok(())
    }

    fn name_by_index(&self, followed: &Followed, image: Image<'_>, changes: &mut dyn Changes) -> Result<()> {
        let mut values = RowBuf::new();
        match followed.indexes.iter().find(|(_, here)| self.values(here, image, &mut values).is_some()) {
            Some((columns, _)) => changes.rows(followed.table, columns, values.as_row()),
            None => changes.table(followed.table, NO_KEY),
        }
    }

    fn cascade(
        &self,
        cascade: &Cascade,
        before: Image<'_>,
        after: Option<Image<'_>>,
        changes: &mut dyn Changes,
    ) -> Result<()> {
        let columns = cascade.referenced.as_deref();
        // A system-versioned row is deleted by an update that ends its life.
        if after.is_none() || self.relation.is_versioned {
            self.affect(&cascade.on_delete, columns, &[before], changes)?;
        }
        let Some(after) = after else { return Ok(()) };
        let is_kept = |&at: &usize| {
            let is_computed = self.relation.columns.get(at).is_some_and(|known| known.column.generated);
            before.get(at) == after.get(at) && !(is_computed && after.get(at) == Some(&Cell::Absent))
        };
        if columns.is_some_and(|columns| columns.iter().all(is_kept)) {
            return Ok(());
        }
        let images = if cascade.on_update.sets_null { &[before][..] } else { &[before, after] };
        self.affect(&cascade.on_update, columns, images, changes)
    }

    fn affect(
        &self,
        effect: &Effect,
        referenced: Option<&[usize]>,
        images: &[Image<'_>],
        changes: &mut dyn Changes,
    ) -> Result<()> {
        effect.tables.iter().try_for_each(|&table| changes.table(table, CASCADED))?;
        let mut values = RowBuf::new();
        for (table, columns) in &effect.children {
            for image in images {
                match referenced.and_then(|referenced| self.values(referenced, image, &mut values)) {
                    Some(()) => changes.rows(*table, columns, values.as_row())?,
                    None => changes.table(*table, CASCADED)?,
                }
            }
            // If the other side deleted these rows, neither side has them under the old values.
            if effect.sets_null {
                changes.rows(
                    *table,
                    columns,
                    RowBuf::from_iter(columns.iter().map(|_| Value::Null)).as_row(),
                )?;
            }
        }
        Ok(())
    }

    #[inline]
    fn values(&self, columns: &[usize], image: Image<'_>, out: &mut RowBuf) -> Option<()> {
        out.clear();
        let logged = self.logged?;
        columns
            .iter()
            .try_for_each(|&at| self.relation.columns.get(at)?.push(*logged.get(at)?, *image.get(at)?, out))
    }
}
