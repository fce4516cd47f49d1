//! A read of the union's table, as a read for each of its sources.

use std::time::Duration;

use rowproof_model::{
    Blocks, Error, Hashed, Hashing, KeyRange, Only, Output, Range, Read, Result, Table, Window,
};

use super::SEPARATOR;
use super::table::{Layout, Part, decode, encode};

/// All that one source's `Read` borrows, except a list of keys or blocks.
pub(super) struct OwnRead {
    /// The source's place among the sources.
    pub source: usize,
    table: Table,
    output: OwnOutput,
    filter: Option<String>,
    range: Range,
    only: OwnOnly,
    time_limit: Option<Duration>,
    newest: bool,
}

enum OwnOutput {
    Rows { columns: Vec<usize>, order: Vec<usize>, window: Option<Window> },
    Versioned(Vec<usize>),
    Count,
    Digests(Hashing, Blocks),
}

enum OwnOnly {
    /// It names no column.
    Same,
    Keys(Vec<usize>),
    Ranges(Vec<KeyRange>),
    Blocks(Hashing),
}

/// Finds the union's columns in one source's table.
struct Positions<'a> {
    part: &'a Part,
    problems: &'a [(usize, Error)],
}

impl OwnRead {
    /// In the sources' order.
    pub(super) fn all(read: &Read<'_>) -> Result<Vec<OwnRead>> {
        if read.table.inheritance.reads_descendants {
            return Err(Error::new(
                "with several sources, a table is not read with those that inherit from it",
            )
            .with_help("put all of those in the run, or read it with --source-query"));
        }
        let Layout { parts, problems } = Layout::of(read.table)?;
        let is_shared = parts.len() > 1;
        parts.into_iter().map(|part| OwnRead::new(part, &problems, read, is_shared)).collect()
    }

    fn new(part: Part, problems: &[(usize, Error)], read: &Read<'_>, is_shared: bool) -> Result<OwnRead> {
        let own = Positions { part: &part, problems };
        let output = match read.output {
            Output::Rows { columns, order, window } => {
                // Any of the rows up to the window's end may be this source's.
                let from_start = |it: Window| Window { skip: 0, take: it.skip.saturating_add(it.take), ..it };
                let window =
                    if is_shared { window.map(from_start).filter(|_| !part.table.is_file) } else { window };
                OwnOutput::Rows { columns: own.all(columns)?, order: own.all(order)?, window }
            }
            Output::Versioned { columns } => OwnOutput::Versioned(own.all(columns)?),
            Output::Count => OwnOutput::Count,
            Output::Digests { rows, blocks } => OwnOutput::Digests(own.hashing(rows)?, own.blocks(blocks)?),
        };
        let range = match read.range {
            Range::Keys(keys) => Range::Keys(own.range(keys)?),
            other => other.clone(),
        };
        let only = match read.only {
            Some(Only::Keys { columns, .. }) => OwnOnly::Keys(own.all(columns)?),
            Some(Only::Ranges(all)) => {
                OwnOnly::Ranges(all.iter().map(|it| own.range(it)).collect::<Result<_>>()?)
            }
            Some(Only::Blocks { key, .. }) => OwnOnly::Blocks(own.hashing(key)?),
            Some(Only::Keyed { .. }) | None => OwnOnly::Same,
        };
        let (filter, Read { time_limit, newest, .. }) = (part.filter_with(read.filter)?, read.clone());
        Ok(OwnRead {
            source: part.source,
            table: part.table,
            output,
            filter,
            range,
            only,
            time_limit,
            newest,
        })
    }

    /// `only` is that of the union's read.
    pub(super) fn read<'r>(&'r self, only: Option<Only<'r>>) -> Read<'r> {
        let output = match &self.output {
            OwnOutput::Rows { columns, order, window } => Output::Rows { columns, order, window: *window },
            OwnOutput::Versioned(columns) => Output::Versioned { columns },
            OwnOutput::Count => Output::Count,
            OwnOutput::Digests(rows, blocks) => Output::Digests { rows, blocks },
        };
        let only = only.map(|only| match (only, &self.only) {
            (Only::Keys { keys, .. }, OwnOnly::Keys(columns)) => Only::Keys { columns, keys },
            (Only::Ranges(_), OwnOnly::Ranges(ranges)) => Only::Ranges(ranges),
            (Only::Blocks { count, blocks, .. }, OwnOnly::Blocks(key)) => Only::Blocks { key, count, blocks },
            (same, _) => same,
        });
        let (filter, time_limit, newest) = (self.filter.as_deref(), self.time_limit, self.newest);
        Read { table: &self.table, output, filter, range: &self.range, only, time_limit, newest }
    }
}

impl Positions<'_> {
    fn of(&self, column: usize) -> Result<usize> {
        if let Some((_, problem)) = self.problems.iter().find(|(at, _)| *at == column) {
            return Err(problem.clone());
        }
        let lacking = || Error::new(format!("`{}` lacks one of the columns", self.part.name));
        self.part.positions.get(column).copied().flatten().ok_or_else(lacking)
    }

    fn all(&self, columns: &[usize]) -> Result<Vec<usize>> {
        columns.iter().map(|&column| self.of(column)).collect()
    }

    fn range(&self, range: &KeyRange) -> Result<KeyRange> {
        Ok(KeyRange { columns: self.all(&range.columns)?, ..range.clone() })
    }

    fn hashing(&self, hashing: &Hashing) -> Result<Hashing> {
        let own = |it: &Hashed| Ok(Hashed { column: self.of(it.column)?, form: it.form.clone() });
        Ok(Hashing { columns: hashing.columns.iter().map(own).collect::<Result<_>>()?, ..hashing.clone() })
    }

    fn blocks(&self, blocks: &Blocks) -> Result<Blocks> {
        Ok(match *blocks {
            Blocks::Stride { column, width } => Blocks::Stride { column: self.of(column)?, width },
            Blocks::Hash { ref key, count } => Blocks::Hash { key: self.hashing(key)?, count },
        })
    }
}

/// A condition that is spelled in each source's own SQL, and can be part of a `Read::filter` of the union.
pub(super) fn condition_for_each(conditions: &[(usize, String)]) -> Result<String> {
    Ok(format!("{SEPARATOR}{}{SEPARATOR}", encode(&conditions)?))
}

impl Part {
    /// The source's own filter, joined with the `shared` one.
    pub(super) fn filter_with(&self, shared: Option<&str>) -> Result<Option<String>> {
        let spell = |(at, piece): (usize, &str)| -> Result<String> {
            if at % 2 == 0 {
                return crate::placeholders::fill(piece, &self.table.name, self.name_quote);
            }
            let conditions: Vec<(usize, String)> = decode(piece)?;
            Ok(conditions
                .into_iter()
                .filter(|(source, _)| *source == self.source)
                .map(|(_, sql)| sql)
                .collect())
        };
        let shared =
            shared.map(|filter| filter.split(SEPARATOR).enumerate().map(spell).collect::<Result<String>>());
        Ok(match (self.filter.clone(), shared.transpose()?) {
            // A line break ends a comment at the end of a filter.
            (Some(own), Some(shared)) => Some(format!("({own}\n) AND ({shared}\n)")),
            (own, shared) => own.or(shared),
        })
    }
}
