//! Answering reads from files, without any SQL.

use std::sync::Arc;

use rowproof_model::{
    Advice, Advisable, Batch, Cancel, CancelFlag, Connection, Error, Fill, Only, Outline, Outlines, Output,
    Range, Read, Repairable, Result, RowBuf, Scan, Server, Table, TableEntry, TableKind, TableName, Value,
    WriteMark, WriteMarks, capabilities, each_batch,
};
use rowproof_objects::{changed, supervised};

use super::address::Files;
use super::filter::{Filter, FilteredScan, MaskedScan};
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

    /// The read's filter, unless files cannot answer the read.
    fn checked(&self, read: &Read<'_>) -> Result<Option<Arc<Filter>>> {
        check(read)?;
        read.filter.map(|sql| self.files.filter(read.table, sql).map(Arc::new)).transpose()
    }
}

impl Connection for FileConnection {
    capabilities! {
        offers Outlines, WriteMarks, Advisable;
        lacks Queries, Replication, Positions, Structures, ChangeLogs, Pipelines;
    }

    fn as_repairable(&mut self) -> Result<&mut dyn Repairable> {
        Err(not_writable())
    }

    fn server(&mut self) -> Result<Server> {
        let (layout, catalog) = (self.ask(Files::layout)?, self.files.namespaces.as_ref());
        let product = match () {
            () if catalog.is_some() => "an Iceberg REST catalog",
            () if layout.is_lake => "a table in a lake",
            () if layout.is_table => "a table in files",
            () => "a folder of tables",
        };
        let (identity, position) = self.ask(|files| Ok((files.identity(), files.position())))?;
        Ok(Server {
            product: product.to_owned(),
            encrypted: catalog.map(|catalog| catalog.is_encrypted),
            default_schema: catalog
                .map_or_else(|| Some(SCHEMA.to_owned()), |catalog| catalog.default.clone()),
            is_table: layout.is_table,
            identity,
            position,
            ..Server::default()
        })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        self.ask(|files| {
            files
                .namespaces
                .as_ref()
                .map_or_else(|| Ok(vec![SCHEMA.to_owned()]), |it| it.catalog.namespaces())
        })
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        let names = self.ask(|files| match &files.namespaces {
            Some(namespaces) => namespaces.catalog.tables(schema),
            None if schema == SCHEMA => {
                Ok(files.layout()?.tables.iter().map(|(name, _)| name.clone()).collect())
            }
            None => Ok(Vec::new()),
        })?;
        let names = names.into_iter().map(|name| TableName { schema: schema.to_owned(), name });
        Ok(names.map(|name| TableEntry { name, kind: TableKind::Table }).collect())
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        Ok(names.iter().map(|name| Ok(self.ask(|files| files.table(name))?.description.clone())).collect())
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        Ok(reads.iter().map(|read| self.checked(read).map(drop)).collect())
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        Ok(format!("read {}", self.ask(|files| files.table(&read.table.name))?.path))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        let filter = self.checked(read)?;
        let table = self.ask(|files| files.table(&read.table.name))?;
        // After `move_on`, the name may stand for other files than those that the read was planned for.
        if read.table.storage != table.description.storage {
            return Err(changed(&table.path));
        }
        let is_whole = *read.range == Range::All && read.only.is_none();
        let later = if read.newest && is_whole { self.ask(|_| table.later())? } else { None };
        let table: &FileTable = self.table.insert(later.unwrap_or(table));
        let pages = match *read.range {
            Range::Storage { from, to } => from.unwrap_or(0)..to.unwrap_or(u64::MAX).min(table.pages()),
            _ => 0..table.pages(),
        };
        let (Output::Rows { columns, .. } | Output::Versioned { columns }) = read.output else {
            let mut count = 0;
            each_batch(&mut *rows(table, &[], pages, filter, &self.cancelled), &mut |batch| {
                count += batch.len() as i64
            })?;
            return Ok(Box::new(Found(vec![RowBuf::from_iter([Value::integer(count)])])));
        };
        let rows: Box<dyn Scan> = match (read.only, read.range) {
            (Some(Only::Keyed { keying, keys }), Range::All) => {
                let all = [columns, filter.as_ref().map_or(&[], |filter| filter.columns.as_slice())].concat();
                let find = if read.newest { FileTable::find_newest } else { FileTable::find };
                let found = Box::new(Found(find(table, keying, keys, &all, &self.cancelled)?));
                match filter {
                    Some(filter) => Box::new(FilteredScan::new(found, columns.len(), filter)),
                    None => found,
                }
            }
            _ => rows(table, columns, pages, filter, &self.cancelled),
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

impl WriteMarks for FileConnection {
    /// Of a lake's table. Other files hold still, or else cannot be read.
    fn write_mark(&mut self, table: &Table) -> Result<Option<WriteMark>> {
        let table = self.ask(|files| files.table(&table.name))?;
        self.ask(|_| table.later())?;
        Ok(table
            .lake
            .as_ref()
            .map(|lake| WriteMark { state: lake.last_read().print.clone(), newer_rows: None }))
    }
}

impl Advisable for FileConnection {
    fn advise(&mut self, name: &TableName, advice: &Advice) -> Result<Option<Table>> {
        Ok(Some(self.ask(|files| files.advise(name, advice))?.description.clone()))
    }
}

fn rows<'a>(
    table: &'a FileTable,
    columns: &[usize],
    pages: std::ops::Range<u64>,
    filter: Option<Arc<Filter>>,
    cancelled: &'a Arc<CancelFlag>,
) -> Box<dyn Scan + 'a> {
    let Some(filter) = filter else { return Box::new(TableScan::new(table, columns, pages, cancelled)) };
    let scan = |columns: &[usize]| {
        Box::new(TableScan::new(table, columns, pages.clone(), cancelled).skipping(&filter))
    };
    let all = [columns, filter.columns.as_slice()].concat();
    let filtered = FilteredScan::new(scan(&all), columns.len(), Arc::clone(&filter));
    if table.parts.iter().all(|part| part.file.shape().is_by_column) {
        return Box::new(MaskedScan::new(filtered, scan(columns), scan(&filter.columns)));
    }
    Box::new(filtered)
}

fn check(read: &Read<'_>) -> Result<()> {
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
