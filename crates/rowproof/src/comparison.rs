//! The short form of a job that only compares.

use std::time::Duration;

use crate::{Action, Difference, Error, Ignore, Job, Method, Mode, Object, Report, Sides};

/// What to compare, and how. It only ever reads, and stores nothing. For any other option, turn it into a [`Job`].
#[derive(Clone, derive_more::Into)]
#[must_use]
pub struct Comparison(Job);

impl Comparison {
    /// Compares every table, until [`table`](Self::table) picks some.
    pub fn new(source: impl Into<String>, target: impl Into<String>) -> Self {
        let mut job = Job::new(Action::Compare, source, target);
        (job.options.no_store, job.options.reconnect_for) = (true, Some(Duration::ZERO));
        Comparison(job)
    }

    /// Adds a table: `name`, `schema.name`, a glob, or `source_name=target_name`.
    pub fn table(mut self, table: impl Into<String>) -> Self {
        self.0.tables.push(table.into());
        self
    }

    /// Pairs rows by these columns, instead of by the primary key.
    pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.options.key = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Leaves these columns out.
    pub fn exclude(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.options.exclude.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Pairs a source column with a target column of another name.
    pub fn map(mut self, source_column: impl Into<String>, target_column: impl Into<String>) -> Self {
        self.0.options.map.push(Sides { source: source_column.into(), target: target_column.into() });
        self
    }

    /// Accepts values that were cut or rounded to fit a narrower float, time or date, in these columns or in `*`.
    pub fn allow_rounding(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.options.allow_rounding.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Compares only the rows that meet a condition, which is SQL that both sides run as it is.
    pub fn filter(mut self, condition: impl Into<String>) -> Self {
        self.0.options.r#where.push(condition.into());
        self
    }

    /// Sets what is asked: by default, every difference.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.0.options.mode = Some(mode);
        self
    }

    /// Compares the structure beside the rows. [`Mode::Structure`] compares it alone.
    pub fn structure(mut self) -> Self {
        self.0.options.structure = true;
        self
    }

    /// Accepts the differences in structure of one kind of object, or only those of `name`.
    pub fn ignore(mut self, object: Object, name: Option<&str>) -> Self {
        self.0.options.ignore.push(Ignore { object, name: name.map(str::to_owned) });
        self
    }

    /// Sets how differences are found, which never changes the answer.
    pub fn method(mut self, method: Method) -> Self {
        self.0.options.method = Some(method);
        self
    }

    /// Stops each table after this many differences.
    pub fn max_differences(mut self, most: u64) -> Self {
        self.0.options.max_differences = Some(most);
        self
    }

    /// Runs the comparison, calling `found` for each difference, from one thread at a time.
    ///
    /// # Errors
    ///
    /// If the comparison could not be finished. So a report is never [`Verdict::Failed`](crate::Verdict::Failed).
    pub fn run(&self, mut found: impl FnMut(Difference<'_>) + Send) -> Result<Report, Error> {
        crate::run(&self.0, &mut found)
    }
}
