//! `--format csv`: a line for each value that differs, as it is found; then the tables; then the run.

use std::io::{BufWriter, Write};

use rowproof_model::{
    Difference, Error, Mismatch, Mode, Persistence, Reporter, Result, RunResult, RunStart, Sides,
    TableResult, Value,
};

use super::tally;
use crate::text::{not_compared_line, proof_lines, sentence, verdict_words};
use crate::{output_error, spreadsheet};

/// Without the byte order mark, Excel misreads UTF-8 and shows differences that are not there.
const MARK: &str = "\u{feff}";
const TITLES: [&str; 10] = [
    "record",
    "table",
    "status",
    "key",
    "column",
    "source",
    "target",
    "source_state",
    "target_state",
    "note",
];

pub struct Csv<W: Write> {
    out: BufWriter<W>,
    mode: Mode,
    from: Option<String>,
}

impl<W: Write> Csv<W> {
    pub fn new(mut out: W) -> Result<Self> {
        out.write_all(MARK.as_bytes()).map_err(output_error)?;
        let out = BufWriter::new(out);
        Ok(Csv { out, mode: Mode::default(), from: None })
    }

    fn line(&mut self, cells: [&str; TITLES.len()]) -> Result<()> {
        let cells = cells.map(spreadsheet::cell);
        let cells = cells.each_ref().map(|cell| cell.as_bytes());
        spreadsheet::write_line(&mut self.out, &cells, true).map_err(output_error)
    }

    /// The kind of object goes where a row has its key, and its name where a row has a column.
    fn mismatch_line(&mut self, table: Option<&str>, mismatch: &Mismatch) -> Result<()> {
        let Mismatch { object, kind, name, definitions, reason, statement } = mismatch;
        let mend = statement.as_ref().map(|statement| format!("to mend: {statement}"));
        let (table, note) = (table.unwrap_or_default(), remarks(reason.clone(), mend.as_slice(), &[]));
        let Sides { source, target } = definitions.as_ref().map(|text| text.as_deref().unwrap_or_default());
        self.line(["structure", table, kind.word(), object.word(), name, source, target, "", "", &note])
    }

    /// The cause goes where a row has its key, and the count where it has the source's value.
    fn explanation_lines(&mut self, table: &TableResult) -> Result<()> {
        let subject = &table.subject;
        table.explanations.iter().try_for_each(|it| {
            let (column, rows) = (it.column_name(subject).unwrap_or_default(), it.rows.to_string());
            let option = it.option.as_ref().map(|option| format!("if that is meant: {option}"));
            let note = remarks(Some(it.text.clone()), option.as_slice(), &[]);
            let (kind, cause) = (it.kind.word(), it.cause.word());
            self.line(["explanation", subject.name(), kind, cause, column, &rows, "", "", "", &note])
        })
    }

    fn table_line(&mut self, table: &TableResult) -> Result<()> {
        let rows = table.rows.map(|rows| rows.map(|rows| rows.to_string()).unwrap_or_default());
        let note = remarks(tally(table), &table.notes, &table.errors);
        let (name, status) = (table.subject.name(), verdict_words(table.verdict, self.mode));
        self.line(["table", name, status, "", "", &rows.source, &rows.target, "", "", &note])
    }
}

fn remarks(first: Option<String>, notes: &[String], errors: &[Error]) -> String {
    let all = first.into_iter().chain(notes.iter().cloned()).chain(errors.iter().map(Error::to_string));
    all.collect::<Vec<_>>().join("; ")
}

/// `region='EU' id=7`, uncut.
fn key(difference: &Difference) -> String {
    let parts = difference.key().map(|(heading, value)| match value {
        Value::Text(_) => format!("{}='{}'", heading.name, value.to_string().replace('\'', "''")),
        _ => format!("{}={value}", heading.name),
    });
    parts.collect::<Vec<_>>().join(" ")
}

impl<W: Write + Send> Reporter for Csv<W> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        (self.mode, self.from) = (start.mode, start.from.clone());
        self.line(TITLES)
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        let (table, kind, key) = (difference.subject.name(), difference.kind.word(), key(difference));
        let note = if difference.persistence == Persistence::Unsettled { "unsettled" } else { "" };
        if difference.columns.is_empty() {
            return self.line(["difference", table, kind, &key, "", "", "", "", "", note]);
        }
        let values: Sides<Vec<_>> =
            difference.rows.as_ref().map(|row| row.iter().flat_map(|row| row.as_row().values()).collect());
        for &at in &difference.columns {
            let column = difference.subject.columns.get(at).map_or("", |heading| &heading.name);
            // A spreadsheet shows an empty cell alike whether it was quoted or not, so NULL needs a cell of its own.
            let Sides { source, target } = Sides::from_fn(|side| match values[side].get(at) {
                None | Some(Value::Null) => (String::new(), "null"),
                Some(value) => (value.to_string(), "value"),
            });
            self.line([
                "difference",
                table,
                kind,
                &key,
                column,
                &source.0,
                &target.0,
                source.1,
                target.1,
                note,
            ])?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.out.flush().map_err(output_error)
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        run.all_mismatches().try_for_each(|(table, mismatch)| self.mismatch_line(table, mismatch))?;
        run.tables.iter().try_for_each(|table| self.explanation_lines(table))?;
        run.tables.iter().try_for_each(|table| self.table_line(table))?;
        for (name, value) in crate::audit::facts(&run.audit) {
            self.line(["audit", "", "", &name, "", "", "", "", "", &value])?;
        }
        let caveats = proof_lines(run).into_iter().chain(not_compared_line(&run.not_compared));
        let notes = Vec::from_iter(caveats.chain(run.notes.clone()));
        let note = remarks(Some(sentence(run, self.mode, self.from.as_deref())), &notes, &run.errors);
        self.line(["run", "", verdict_words(run.verdict, self.mode), &run.id, "", "", "", "", "", &note])?;
        self.flush()
    }
}
