//! What a job gives back.

use std::fmt;

use rowproof_model::{
    ErrorKind, Heading, Kind, Reason, RepairedTable, RowBuf, Subject, TableResult, Value, Verdict,
};

/// One row that differs.
#[derive(Clone, Copy, Debug)]
pub struct Difference<'a>(pub(crate) &'a rowproof_model::Difference);

/// A column's name and its value: `None` for NULL, and otherwise exact text, as in `--format jsonl`.
pub type Field<'a> = (&'a str, Option<String>);

impl<'a> Difference<'a> {
    /// The source's name for the table.
    pub fn table(&self) -> &'a str {
        self.0.subject.name()
    }

    /// Whether the row is missing, extra or changed.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The row's key, in key order.
    pub fn key(&self) -> Vec<Field<'a>> {
        self.0.key().map(field).collect()
    }

    /// The columns that differ, in a changed row.
    pub fn columns(&self) -> Vec<&'a str> {
        let headings = &self.0.subject.columns;
        self.0.columns.iter().filter_map(|&at| Some(headings.get(at)?.name.as_str())).collect()
    }

    /// The source's row, unless the row is extra.
    pub fn source(&self) -> Option<Vec<Field<'a>>> {
        self.0.rows.source.as_ref().map(|row| self.fields(row))
    }

    /// The target's row, unless the row is missing.
    pub fn target(&self) -> Option<Vec<Field<'a>>> {
        self.0.rows.target.as_ref().map(|row| self.fields(row))
    }

    fn fields(&self, row: &'a RowBuf) -> Vec<Field<'a>> {
        self.0.subject.columns.iter().zip(row.as_row().values()).map(field).collect()
    }
}

pub(crate) fn field<'a>((heading, value): (&'a Heading, Value<'_>)) -> Field<'a> {
    (&heading.name, (!value.is_null()).then(|| value.to_string()))
}

/// A finished job.
#[derive(Clone, Debug)]
pub struct Report(pub(crate) rowproof_app::Outcome);

impl Report {
    /// The worst of the tables' verdicts. A job that only plans has read no row, and is never `Identical`.
    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// What the verdict does not cover, in a few words for each kind of thing: other tables, views, columns,
    /// filtered rows and structure.
    pub fn not_compared(&self) -> &[String] {
        &self.0.not_compared
    }

    /// The run's id, by which it can be shown, rechecked or undone. A plan and a shard have none.
    pub fn id(&self) -> Option<&str> {
        self.0.id.as_deref()
    }

    /// What an auditor asks of the run, as names and values for people: the options that bear on its verdict, and the
    /// versions, times, servers, users and log positions. A plan and a shard have none.
    pub fn audit(&self) -> Vec<(String, String)> {
        if self.0.audit.parts.is_empty() { Vec::new() } else { rowproof_formats::audit::facts(&self.0.audit) }
    }

    /// Each table's result, in a comparison.
    pub fn tables(&self) -> impl Iterator<Item = TableReport<'_>> {
        self.0.compared.iter().map(TableReport)
    }

    /// Each table's result, in a repair, a refresh or an undo.
    pub fn repairs(&self) -> impl Iterator<Item = RepairReport<'_>> {
        self.0.repaired.iter().map(RepairReport)
    }
}

/// What was done to one table, or without `apply`, what would be.
#[derive(Clone, Copy, Debug)]
pub struct RepairReport<'a>(&'a RepairedTable);

impl<'a> RepairReport<'a> {
    /// The source's name for the table.
    pub fn table(&self) -> &'a str {
        self.0.subject.name()
    }

    /// How the table stands afterwards.
    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// How many differences of one kind were mended row by row.
    pub fn written(&self, kind: Kind) -> u64 {
        self.0.done[kind]
    }

    /// How many could not be.
    pub fn failed(&self, kind: Kind) -> u64 {
        self.0.failed[kind]
    }

    /// The rows of a bulk load, if there was one.
    pub fn loaded(&self) -> Option<u64> {
        self.0.reloaded
    }

    /// What shaped the result, in sentences for people.
    pub fn notes(&self) -> &'a [String] {
        &self.0.notes
    }
}

/// One table's result.
#[derive(Clone, Copy, Debug)]
pub struct TableReport<'a>(pub(crate) &'a TableResult);

impl<'a> TableReport<'a> {
    /// The source's name for the table, or the target's if only the target has it.
    pub fn table(&self) -> &'a str {
        self.0.subject.name()
    }

    /// Whether the table is identical.
    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// The source's rows, if the table was read to its end.
    pub fn source_rows(&self) -> Option<u64> {
        self.0.rows.source
    }

    /// The target's rows, if the table was read to its end.
    pub fn target_rows(&self) -> Option<u64> {
        self.0.rows.target
    }

    /// How many differences of one kind were reported.
    pub fn count(&self, kind: Kind) -> u64 {
        self.0.found[kind]
    }

    /// Why its rows differ. A changed row is counted once for each column in which it differs.
    pub fn explanations(&self) -> impl Iterator<Item = Explanation<'a>> + use<'a> {
        let TableResult { subject, explanations, .. } = self.0;
        explanations.iter().map(|explanation| Explanation(subject, explanation))
    }

    /// Every filter, exclusion and allowance that shaped the result, in sentences for people.
    pub fn notes(&self) -> &'a [String] {
        &self.0.notes
    }
}

/// One cause of some of a table's differences.
#[derive(Clone, Copy, Debug)]
pub struct Explanation<'a>(&'a Subject, &'a rowproof_model::Explanation);

impl<'a> Explanation<'a> {
    /// Whether the rows are missing, extra or changed.
    pub fn kind(&self) -> Kind {
        self.1.kind
    }

    /// The column that is changed, or in which missing or extra rows show their pattern.
    pub fn column(&self) -> Option<&'a str> {
        self.1.column_name(self.0)
    }

    /// The cause.
    pub fn cause(&self) -> Reason {
        self.1.cause
    }

    /// How many rows were checked against the cause, and have it.
    pub fn rows(&self) -> u64 {
        self.1.rows
    }

    /// The cause in words for people: `cut to 40 characters`.
    pub fn text(&self) -> &'a str {
        &self.1.text
    }

    /// The option under which these rows would be equal, as it is typed in a shell.
    pub fn option(&self) -> Option<&'a str> {
        self.1.option.as_deref()
    }

    /// The key of one of the rows.
    pub fn sample_key(&self) -> Option<Vec<Field<'a>>> {
        Some(self.0.key().iter().zip(self.1.sample.as_ref()?.key.as_row().values()).map(field).collect())
    }
}

/// Why a job could not be finished. It displays every cause and its remedy, and never a password.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) causes: Vec<rowproof_model::Error>,
    pub(crate) run: Option<String>,
}

impl Error {
    /// The run's id, if it had started. A repair may have written rows before it failed, and this id undoes them.
    pub fn run_id(&self) -> Option<&str> {
        self.run.as_deref()
    }

    /// Whether any of its causes is of this kind.
    pub fn is(&self, kind: ErrorKind) -> bool {
        self.causes.iter().any(|error| error.kind() == kind)
    }
}

#[doc(hidden)]
impl From<Vec<rowproof_model::Error>> for Error {
    fn from(errors: Vec<rowproof_model::Error>) -> Error {
        Error { causes: errors, run: None }
    }
}

#[doc(hidden)]
impl From<rowproof_model::Error> for Error {
    fn from(error: rowproof_model::Error) -> Error {
        vec![error].into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, error) in self.causes.iter().enumerate() {
            write!(f, "{}{error}", if at == 0 { "" } else { "\n" })?;
            error.help().map(|help| write!(f, " ({help})")).transpose()?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
