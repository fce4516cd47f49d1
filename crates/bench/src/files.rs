//! Workloads on two files, whose rows are shuffled, each file's in its own way.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use rowproof_testkit::{Engine, programs};

use crate::Result;
use crate::answer::Answer;
use crate::contender::{Contender, Tools, duckdb, rowproof, run};
use crate::contest::{Outcome, take_turn, take_turns};
use crate::dataset::{Dataset, Drift};
use crate::options::Options;
use crate::rows::Rows;
use crate::servers::Side;
use crate::workload::Workload;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    Parquet,
    Delta,
    Iceberg,
}

impl Format {
    fn is_lake(self) -> bool {
        matches!(self, Format::Delta | Format::Iceberg)
    }

    pub fn name(self) -> &'static str {
        match self {
            Format::Csv => "csv",
            Format::Parquet => "parquet",
            Format::Delta => "delta",
            Format::Iceberg => "iceberg",
        }
    }
}

pub struct Files {
    pub workload: &'static Workload,
    pub format: Format,
    pub dataset: Dataset,
    pub source: PathBuf,
    pub target: PathBuf,
    pub answer: Answer,
}

impl Files {
    /// Writes the files, once. DuckDB does that, so that rowproof reads what another program has written.
    pub fn ensure(workload: &'static Workload, format: Format, data: &Path, scale: f64) -> Result<Files> {
        let dataset = Dataset { shape: workload.shape, drift: workload.drift, scale };
        let source = ensure(Dataset { drift: Drift::None, ..dataset }, Side::Source, format, data)?;
        let target = ensure(dataset, Side::Target, format, data)?;
        Ok(Files { workload, format, dataset, answer: Answer::read(&answer_file(&target))?, source, target })
    }

    pub fn run(&self, tools: &Tools, options: &Options) -> Vec<(Contender, Outcome)> {
        let contenders = [Contender::Rowproof].into_iter().chain(self.workload.against.iter().copied());
        take_turns(self.workload.name, contenders, &self.answer, options, |contender| {
            let turn = match contender {
                Contender::DuckDb => duckdb::turn_on_files(self, tools)?,
                Contender::PlainParquet => {
                    let (source, target) = (plain_file(&self.source), plain_file(&self.target));
                    rowproof::turn_on_files(self, [&source, &target], tools)
                }
                Contender::OneCore => {
                    rowproof::turn_on_files(self, [&self.source, &self.target], tools).on_one_core()
                }
                _ => rowproof::turn_on_files(self, [&self.source, &self.target], tools),
            };
            let check = |output: &Path| contender.check(output, &self.answer, self.dataset);
            Ok(take_turn(&turn, &tools.work, &[], || Ok(0), check))
        })
    }
}

/// Written last, so it also marks a file that is complete.
fn answer_file(file: &Path) -> PathBuf {
    file.with_added_extension("answer")
}

/// The one that a lake's table is made of.
fn plain_file(table: &Path) -> PathBuf {
    table.with_extension(Format::Parquet.name())
}

fn write_lake(format: Format, plain: &Path, table: &Path) -> Result<()> {
    if !programs::has_python() {
        return Err("`cargo xtask test` installs the Python packages that write lakes".into());
    }
    if table.exists() {
        fs::remove_dir_all(table)?;
    }
    run(Command::new(programs::python())
        .args(["-c", include_str!("lake.py"), format.name()])
        .args([plain, table]))?;
    fs::copy(answer_file(plain), answer_file(table))?;
    Ok(())
}

fn ensure(dataset: Dataset, side: Side, format: Format, data: &Path) -> Result<PathBuf> {
    let folder = data.join(format!("files-{side:?}").to_lowercase()).join(dataset.database());
    let file = folder.join("lineitem").with_extension(format.name());
    if answer_file(&file).exists() {
        return Ok(file);
    }
    eprintln!("writing {}", file.display());
    if format.is_lake() {
        return write_lake(format, &ensure(dataset, side, Format::Parquet, data)?, &file).map(|()| file);
    }
    let writer = duckdb::FileWriter::new(data)?;
    fs::create_dir_all(&folder)?;
    let (sorted, mut rows) = (folder.join("sorted"), Rows::new(dataset));
    let mut output = BufWriter::new(File::create(&sorted)?);
    rows.write_table("lineitem", &mut output)?;
    output.flush()?;
    writer.shuffle(&sorted, &dataset.definitions(Engine::Postgres, side), side as u8, &file)?;
    fs::remove_file(sorted)?;
    Answer::save(&answer_file(&file), rows.bytes, rows.differences)?;
    Ok(file)
}
