//! Listings and descriptions. ODBC takes names as patterns, so each answer is checked for the exact name.

use odbc_api::sys::SqlDataType;
use odbc_api::{ColumnDescription, DataType, ResultSetMetadata};
use rowproof_model::{Column, Error, ErrorKind, Index, Result, Table, TableEntry, TableKind, TableName};
use rowproof_sql::Dialect;

use super::dialect::one_statement;
use super::extras::Family;
use super::session::{Record, Session};
use super::types::{self, Native, Reported};

/// Matches `name` at least, whatever the driver's escape character is.
fn pattern(name: &str) -> String {
    if name.is_empty() { "%".to_owned() } else { name.replace(['\\', '['], "_") }
}

impl Session {
    pub fn about(&self, template: Option<&str>, name: &TableName) -> Result<Vec<Record>> {
        template
            .map_or(Ok(Vec::new()), |sql| self.query(&self.dialect().about(sql, &name.schema, &name.name)))
    }

    fn catalog(&self) -> String {
        self.connection.current_catalog().unwrap_or_default()
    }

    fn listed(&self, schema: &str) -> Result<Vec<Record>> {
        let mut statement = self.connection.preallocate().map_err(|error| self.error(error))?;
        let cursor = statement.tables_cursor(&self.catalog(), &pattern(schema), "%", "TABLE,VIEW");
        self.records(cursor.map_err(|error| self.error(error))?)
    }

    pub fn schemas(&self) -> Result<Vec<String>> {
        let (records, at) = match self.extras.schemas {
            Some(sql) => (self.query(sql)?, 0),
            None => (self.listed("")?, 1),
        };
        let mut names = Vec::from_iter(records.iter().map(|record| record.text(at).to_owned()));
        names.retain(|name| !self.profile.system_schemas.contains(&name.as_str()));
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Virtuoso calls its user `dba`, and that user's schema `DBA`.
    pub fn listed_spelling(&self, schema: String) -> Result<String> {
        let listed = if self.extras.family == Family::Virtuoso { self.schemas()? } else { Vec::new() };
        Ok(listed.into_iter().find(|name| name.eq_ignore_ascii_case(&schema)).unwrap_or(schema))
    }

    pub fn tables(&self, schema: &str) -> Result<Vec<TableEntry>> {
        let entry = |name: &str, kind: &str| TableEntry {
            name: TableName { schema: schema.to_owned(), name: name.to_owned() },
            kind: match kind {
                "TABLE" => TableKind::Table,
                "PARTITION" => TableKind::Partition,
                _ => TableKind::View,
            },
        };
        Ok(match self.extras.tables {
            Some(sql) => (self.query(&self.dialect().about(sql, schema, ""))?.iter())
                .map(|record| entry(record.text(0), record.text(1)))
                .collect(),
            None => (self.listed(schema)?.iter().filter(|record| record.text(1) == schema))
                .map(|record| entry(record.text(2), record.text(3)))
                .collect(),
        })
    }

    /// `place` stands for the server, where it cannot say which it is.
    pub fn describe(&self, names: &[TableName], place: &str) -> Result<Vec<Result<Table>>> {
        let mut schemas = Vec::from_iter(names.iter().map(|name| &name.schema));
        schemas.sort();
        schemas.dedup();
        let entries =
            schemas.into_iter().map(|schema| self.tables(schema)).collect::<Result<Vec<_>>>()?.concat();
        let masked = self.masked_columns(false)?;
        let describe = |name: &TableName| {
            let absent =
                || Error::new("there is no such table").with_help("check its name, and this user's rights");
            let entry = entries.iter().find(|entry| entry.name == *name).ok_or_else(absent);
            let table = self.refuse_large_objects(name).and(entry).and_then(|entry| self.table(entry, place));
            unless_lost(table.map(|table| masked.mark(table)))
        };
        names.iter().map(describe).collect()
    }

    fn table(&self, TableEntry { name, kind }: &TableEntry, place: &str) -> Result<Table> {
        let mut table =
            Table { name: name.clone(), kind: *kind, columns: self.columns(name)?, ..Table::default() };
        let all = self.outputs(&self.probe(&table, "*"))?;
        if let Some(hidden) =
            all.iter().find(|output| table.columns.iter().all(|known| known.name != output.name))
        {
            return Err(Error::new(format!("the driver's catalog leaves out the column `{}`", hidden.name))
                .with_help("grant SELECT on the whole table"));
        }
        for record in self.about(self.profile.generated_columns, name)? {
            table.columns.iter_mut().for_each(|column| column.generated |= column.name == record.text(0));
        }
        self.note_classes(&mut table)?;
        // The estimate and the ids may be in views that this user cannot read.
        let estimate = unless_lost(self.about(self.profile.row_estimate, name))?.unwrap_or_default();
        let ids = unless_lost(self.about(self.profile.incarnation, name))?.unwrap_or_default();
        Ok(Table {
            identity: self.identity(name, place)?,
            incarnation: ids.iter().map(|id| format!("{}/{}", id.text(0), id.text(1))).collect(),
            indexes: self.indexes(&table)?,
            rows: estimate.first().and_then(|record| record.number(0)).filter(|_| *kind != TableKind::View),
            row_security: self.has_row_security(name)?
                || (*kind == TableKind::View && self.has_any_row_security()?),
            ..table
        })
    }

    /// MariaDB's JSON is a LONGTEXT with a certain check. MySQL has a type for it, and refuses this query.
    fn checks(&self, name: &TableName, columns: &[Record]) -> Result<Vec<Record>> {
        const CHECKS: &str = "SELECT check_clause FROM information_schema.check_constraints \
            WHERE constraint_schema = {schema} AND table_name = {table}";
        if self.extras.family != Family::MariaDb || columns.iter().all(|it| it.text(1) != "longtext") {
            return Ok(Vec::new());
        }
        Ok(self.if_accepted(&self.dialect().about(CHECKS, &name.schema, &name.name))?.unwrap_or_default())
    }

    /// What `SQLForeignKeys` gives. An empty name stands for any table.
    pub fn reported_foreign_keys(&self, parent: &TableName, child: &TableName) -> Result<Vec<Record>> {
        let mut statement = self.connection.preallocate().map_err(|error| self.error(error))?;
        let current = self.catalog();
        let catalog = |table: &TableName| if table.name.is_empty() { "" } else { current.as_str() };
        let cursor = statement.foreign_keys_cursor(
            catalog(parent),
            &parent.schema,
            &parent.name,
            catalog(child),
            &child.schema,
            &child.name,
        );
        self.records(cursor.map_err(|error| self.error(error))?)
    }

    /// What `SQLColumns` gives.
    pub fn reported_columns(&self, name: &TableName) -> Result<Vec<Record>> {
        let mut statement = self.connection.preallocate().map_err(|error| self.error(error))?;
        let cursor =
            statement.columns_cursor(&self.catalog(), &pattern(&name.schema), &pattern(&name.name), "%");
        let mut records = self.records(cursor.map_err(|error| self.error(error))?)?;
        records.retain(|record| record.text(1) == name.schema && record.text(2) == name.name);
        Ok(records)
    }

    pub fn columns(&self, name: &TableName) -> Result<Vec<Column>> {
        let size = |record: &Record, at| record.number(at).filter(|size| (1..i32::MAX as u64).contains(size));
        if self.extras.columns.is_some() {
            let records = self.about(self.extras.columns, name)?;
            let checks = self.checks(name, &records)?;
            let column = |record: &Record| {
                let (name, type_name, declared) = (record.text(0), record.text(1), record.text(5));
                let as_json = format!("json_valid({})", self.dialect().quote(name));
                let is_json = type_name == "longtext" && checks.iter().any(|check| check.text(0) == as_json);
                let type_name = if is_json { "json" } else { type_name };
                let (size, scale, nullable) = (size(record, 2), record.number(3), record.text(4) != "0");
                let data_type = DataType::Unknown;
                let reported = Reported { name, type_name, declared, data_type, size, scale, nullable };
                types::in_charset(types::column(self, &reported), record.text(6))
            };
            return Ok(records.iter().map(column).collect());
        }
        let column = |record: &Record| {
            let data_type = DataType::new(SqlDataType(record.number(4).unwrap_or(0)), 0, 0);
            let (size, scale, nullable) = (size(record, 6), record.number(8), record.text(10) != "0");
            let (name, type_name) = (record.text(3), record.text(5));
            types::column(self, &Reported { name, type_name, declared: "", data_type, size, scale, nullable })
        };
        Ok(self.reported_columns(name)?.iter().map(column).collect())
    }

    pub fn indexes(&self, table: &Table) -> Result<Vec<Index>> {
        let index = |parts: &[Record], at, primary, unique: bool| {
            let position =
                |part: &Record| table.columns.iter().position(|column| column.name == part.text(at));
            let columns =
                parts.iter().map(position).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
            Some(Index { columns, primary, unique: unique || primary, sequential: true })
        };
        if self.extras.indexes.is_some() {
            let records = self.about(self.extras.indexes, &table.name)?;
            let is_set = |parts: &[Record], at| parts.iter().all(|part| part.text(at) == "1");
            let each = records.chunk_by(|one, next| one.text(0) == next.text(0));
            return Ok(each
                .filter_map(|parts| index(parts, 3, is_set(parts, 1), is_set(parts, 2)))
                .collect());
        }
        let mut statement = self.connection.preallocate().map_err(|error| self.error(error))?;
        let schema = Some(table.name.schema.as_str()).filter(|schema| !schema.is_empty());
        let mut parts = match statement.primary_keys_cursor(None, schema, &table.name.name) {
            Ok(cursor) => self.records(cursor)?,
            Err(error) if ["IM001", "HYC00"].contains(&super::error::state(&error)) => Vec::new(),
            Err(error) => return Err(self.error(error)),
        };
        parts.retain(|part| part.text(2) == table.name.name);
        parts.sort_by_key(|part| part.number::<u32>(4));
        Ok(Vec::from_iter(index(&parts, 3, true, true)))
    }

    /// What tells this server from others, if it can say.
    pub fn instance(&self) -> Result<Option<String>> {
        Ok(self.describe_server()?.map(|instance| instance.process))
    }

    pub fn describe_server(&self) -> Result<Option<rowproof_model::Instance>> {
        use rowproof_sql::instance::{OF_MYSQL, OF_POSTGRES, parse};
        let own = match self.extras.family {
            Family::MariaDb => Some(OF_MYSQL),
            Family::Postgres => Some(OF_POSTGRES),
            _ => None,
        };
        let Some(sql) = own.or(self.profile.server_identity) else { return Ok(None) };
        let records = unless_lost(self.query(sql))?.unwrap_or_default();
        Ok(records.first().map(|record| {
            if own.is_some() {
                return parse(|at| record.text(at));
            }
            // The last field of a profile's query is a time, which a restart may change.
            let join = |fields: &[Option<String>]| Vec::from_iter(fields.iter().flatten().cloned()).join("/");
            let place = join(record.values.split_last().map_or(&[], |(_, lasting)| lasting));
            rowproof_model::Instance { process: join(&record.values), place, started: None, now: None }
        }))
    }

    /// For PostgreSQL and MariaDB, it is the one that their own connectors give.
    fn identity(&self, name: &TableName, place: &str) -> Result<String> {
        if self.extras.family == Family::Postgres {
            let rows = "pg_class c JOIN pg_namespace n ON n.oid = relnamespace";
            let identity = rowproof_sql::postgres::IDENTITY;
            let sql =
                format!("SELECT {identity} FROM {rows} WHERE nspname = {{schema}} AND relname = {{table}}");
            return Ok(self.about(Some(&sql), name)?.iter().map(|record| record.text(0)).collect());
        }
        let table = self.dialect().table(&Table { name: name.clone(), ..Table::default() });
        Ok(match self.instance()? {
            Some(instance) if self.extras.family == Family::MariaDb => format!("mysql/{instance}/{table}"),
            instance => format!("odbc/{}/{}/{table}", instance.as_deref().unwrap_or(place), self.catalog()),
        })
    }

    /// A query for `outputs` that has no rows.
    pub fn probe(&self, table: &Table, outputs: &str) -> String {
        format!("SELECT {outputs} FROM {} WHERE 1 = 0", self.dialect().table(table))
    }

    fn described(&self, sql: &str) -> Result<Vec<ColumnDescription>> {
        let failed = |error| self.error(error);
        let sql = one_statement(sql.to_owned(), self.profile)?;
        let (cursor, mut logged) = self.start(&sql, None)?;
        logged.done(None);
        let mut cursor = cursor.ok_or_else(|| Error::new("the SQL is not a query"))?;
        let mut all =
            vec![ColumnDescription::default(); cursor.num_result_cols().map_err(failed)?.max(0) as usize];
        for (description, at) in all.iter_mut().zip(1..) {
            // Virtuoso's driver cuts a name to fit, and does not say so.
            description.name.reserve(1024);
            cursor.describe_col(at, description).map_err(failed)?;
        }
        Ok(all)
    }

    /// The columns of a query that has no rows. A driver guesses their sizes, so none is trusted.
    pub fn outputs(&self, sql: &str) -> Result<Vec<Column>> {
        let column = |ColumnDescription { name, data_type, .. }| {
            let (name, type_name) = (&String::from_utf8_lossy(&name), self.type_name(data_type));
            let (size, scale, nullable) = (None, None, true);
            types::column(self, &Reported { name, type_name, declared: "", data_type, size, scale, nullable })
        };
        Ok(self.described(sql)?.into_iter().map(column).collect())
    }

    /// A result gives no type names, and these are the ones that decide how a column is read.
    fn type_name(&self, data_type: DataType) -> &'static str {
        match (self.extras.family, data_type) {
            (
                Family::Virtuoso,
                DataType::WChar { .. } | DataType::WVarchar { .. } | DataType::WLongVarchar { .. },
            ) => "long nvarchar",
            (Family::Virtuoso, DataType::Integer) => "bigint",
            (Family::MariaDb, DataType::Real) => "float",
            (Family::MariaDb, DataType::Timestamp { .. }) => "datetime",
            (
                Family::Postgres | Family::MariaDb,
                DataType::Date | DataType::Time { .. } | DataType::Timestamp { .. },
            ) => types::class(data_type),
            _ => "computed",
        }
    }

    /// Notes how each column arrives, so that a scan can tell when its type has changed.
    pub fn note_classes(&self, table: &mut Table) -> Result<()> {
        let outputs = Vec::from_iter(table.columns.iter().map(|column| self.dialect().output(column)));
        let described = self.described(&self.probe(table, &outputs.join(", ")))?;
        for (column, output) in table.columns.iter_mut().zip(described) {
            column.native = Native { class: types::class(output.data_type), ..Native::of(column) }.written();
        }
        Ok(())
    }
}

/// Only the loss of the connection is an error of the whole call.
pub(super) fn unless_lost<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Disconnected => Err(error),
        other => Ok(other),
    }
}
