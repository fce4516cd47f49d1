//! Answering reads from files, without any SQL.

use std::sync::Arc;

use rowproof_model::{
    Advice, Advisable, Batch, Cancel, CancelFlag, Connection, Error, Fill, Only, Outline, Outlines, Output,
    Range, Read, Repairable, Result, RowBuf, Scan, Server, Table, TableEntry, TableKind, TableName, Value,
    capabilities, each_batch,
};
use rowproof_objects::{changed, supervised};

use super::address::Files;
use super::scan::TableScan;
use super::table::FileTable;

const SCHEMA: &str = "files";

pub(super) struct FileConnection {
    pub files: Arc<Files>,
    /// The one that is being scanned.
    pub table: Option<Arc<FileTable>>,
    pub cancelled: Arc<CancelFlag>,
}

impl FileConnection {
    /// For all that may have to wait for an object store.
    fn ask<T>(&self, work: impl FnOnce(&Files) -> Result<T>) -> Result<T> {
        supervised(&self.cancelled, || work(&self.files))
    }
}

impl Connection for FileConnection {
    capabilities! {
        offers Outlines, Advisable;
        lacks Queries, WriteMarks, Replication, Positions, Structures, ChangeLogs, Pipelines;
    }

    fn as_repairable(&mut self) -> Result<&mut dyn Repairable> {
        Err(not_writable())
    }

    fn server(&mut self) -> Result<Server> {
        let is_table = self.ask(Files::layout)?.is_table;
        let product = if is_table { "a table in files" } else { "a folder of tables" }.to_owned();
        let (identity, position) = self.ask(|files| Ok((files.identity(), files.position())))?;
        let default_schema = Some(SCHEMA.to_owned());
        Ok(Server { product, default_schema, is_table, identity, position, ..Server::default() })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(vec![SCHEMA.to_owned()])
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        let layout = self.ask(Files::layout)?;
        let names = layout.tables.iter().filter(|_| schema == SCHEMA);
        let names = names.map(|(name, _)| TableName { schema: SCHEMA.to_owned(), name: name.clone() });
        Ok(names.map(|name| TableEntry { name, kind: TableKind::Table }).collect())
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        Ok(names.iter().map(|name| Ok(self.ask(|files| files.table(name))?.description.clone())).collect())
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        Ok(reads.iter().map(check).collect())
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        Ok(format!("read {}", self.ask(|files| files.table(&read.table.name))?.path))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        check(read)?;
        let table = self.ask(|files| files.table(&read.table.name))?;
        let table: &FileTable = self.table.insert(table);
        // After `move_on`, the name may stand for other files than those that the read was planned for.
        if read.table.storage != table.description.storage {
            return Err(changed(&table.path));
        }
        let pages = match *read.range {
            Range::Storage { from, to } => from.unwrap_or(0)..to.unwrap_or(u64::MAX).min(table.pages()),
            _ => 0..table.pages(),
        };
        let (Output::Rows { columns, .. } | Output::Versioned { columns }) = read.output else {
            let mut count = 0;
            let mut scan = TableScan::new(table, &[], pages, &self.cancelled);
            each_batch(&mut scan, &mut |batch| count += batch.len() as i64)?;
            return Ok(Box::new(Found(vec![RowBuf::from_iter([Value::integer(count)])])));
        };
        let rows: Box<dyn Scan> = match (read.only, read.range) {
            (Some(Only::Keyed { keying, keys }), Range::All) => {
                Box::new(Found(table.find(keying, keys, columns, &self.cancelled)?))
            }
            _ => Box::new(TableScan::new(table, columns, pages, &self.cancelled)),
        };
        Ok(if matches!(read.output, Output::Versioned { .. }) { Box::new(Unversioned(rows)) } else { rows })
    }

    fn download(&mut self, _bytes: u32) -> Result<()> {
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.cancelled.clone()
    }

    fn is_usable(&self) -> bool {
        self.cancelled.check().is_ok()
    }
}

impl Outlines for FileConnection {
    fn outline(&mut self) -> Result<Outline> {
        let has_others = !self.ask(Files::layout)?.notes.is_empty();
        Ok(Outline {
            unlisted: has_others.then(|| "files that are not tables".to_owned()),
            ..Outline::default()
        })
    }

    /// A folder that cannot be listed is an error of `tables`.
    fn check_listing(&mut self, _schema: Option<&str>) -> Result<Option<Error>> {
        Ok(None)
    }
}

impl Advisable for FileConnection {
    fn advise(&mut self, name: &TableName, advice: &Advice) -> Result<Option<Table>> {
        Ok(Some(self.ask(|files| files.advise(name, advice))?.description.clone()))
    }
}

fn check(read: &Read<'_>) -> Result<()> {
    if read.filter.is_some() {
        return Err(Error::new("a filter needs SQL, which a file cannot run")
            .with_help("give it to a database's side alone, with --source-where or --target-where"));
    }
    let is_plain = match read.output {
        Output::Rows { order, window, .. } => order.is_empty() && window.is_none(),
        Output::Versioned { .. } => true,
        Output::Count => read.only.is_none(),
        Output::Digests { .. } => false,
    };
    let by_order = matches!(read.range, Range::Keys(_)) || matches!(read.only, Some(Only::Ranges(_)));
    if !is_plain || by_order || matches!(read.only, Some(Only::Blocks { .. })) {
        return Err(Error::new("a file can neither sort nor hash its rows").with_help("use --method stream"));
    }
    Ok(())
}

pub(super) fn not_writable() -> Error {
    Error::new("rowproof never writes to files other than SQLite's")
        .with_help("give the files as the source, and a database as the target")
}

/// Rows that have been read already.
struct Found(Vec<RowBuf>);

impl Scan for Found {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        while let Some(row) = self.0.pop() {
            batch.push_row(row.as_row());
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        Ok(Fill::End)
    }
}

/// Gives each row a NULL for its version.
struct Unversioned<'a>(Box<dyn Scan + 'a>);

impl Scan for Unversioned<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        let mut plain = Batch::default();
        let fill = self.0.fill(&mut plain)?;
        for row in plain.rows() {
            batch.cells().push_row(row);
            batch.cells().push(Value::Null);
            batch.end_row();
        }
        Ok(fill)
    }
}
