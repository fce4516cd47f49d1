//! `--format json`: the same records, in one document. One that was cut short does not parse.

use std::io::Write;

use rowproof_model::{Difference, Encoder, Reporter, Result, RunResult, RunStart};

use super::{DifferenceRecords, Jsonl};
use crate::output_error;

const BETWEEN_ELEMENTS: &str = ",\n";

pub struct Json<W: Write> {
    records: Jsonl<W>,
    /// What comes before the next element of the open array.
    separator: &'static str,
    has_differences: bool,
}

impl<W: Write> Json<W> {
    pub fn new(out: W) -> Self {
        Json { records: Jsonl { terminator: b"", ..Jsonl::new(out) }, separator: "", has_differences: true }
    }

    /// For a caller that gives it none. It has no such array, since an empty one would say that nothing differs.
    pub(crate) fn without_differences(out: W) -> Self {
        Json { has_differences: false, ..Json::new(out) }
    }

    fn put(&mut self, text: &str) -> Result<()> {
        self.records.out.write_all(text.as_bytes()).map_err(output_error)
    }

    fn open_array(&mut self, name: &str) -> Result<()> {
        self.separator = "\n";
        self.put(&format!(",\n\"{name}\":["))
    }

    fn next_element(&mut self) -> Result<&mut Jsonl<W>> {
        let separator = std::mem::replace(&mut self.separator, BETWEEN_ELEMENTS);
        self.put(separator).map(|()| &mut self.records)
    }
}

impl<W: Write + Send> Reporter for Json<W> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.put("{\"start\":")?;
        self.records.start(start)?;
        if self.has_differences { self.open_array("differences") } else { Ok(()) }
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.next_element()?.difference(difference)
    }

    fn encoder(&mut self) -> Box<dyn Encoder> {
        Box::new(DifferenceRecords::separated_by(BETWEEN_ELEMENTS))
    }

    fn differences(&mut self, differences: &[Difference], encoder: &mut dyn Encoder) -> Result<()> {
        self.next_element()?.differences(differences, encoder)
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        self.put(if self.has_differences { "]" } else { "" })?;
        if run.tables.iter().any(|table| table.structure.is_some()) || !run.mismatches.is_empty() {
            self.open_array("structure")?;
            run.all_mismatches().try_for_each(|(table, it)| self.next_element()?.mismatch(table, it))?;
            self.put("]")?;
        }
        self.open_array("tables")?;
        run.tables.iter().try_for_each(|table| self.next_element()?.table_record(table))?;
        self.put("],\n\"run\":")?;
        self.records.run_record(run)?;
        self.put("}\n")?;
        self.records.pass_on()
    }
}
