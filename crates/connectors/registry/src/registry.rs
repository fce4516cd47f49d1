//! The connectors that an address names by its scheme. An address without one is libpq's `name=value` form, or the
//! path of DuckDB, SQLite or other files.

use std::path::Path;

use rowproof_entry::Connector;

pub(crate) const ALL: &[Connector] = &[
    rowproof_postgres::CONNECTOR,
    rowproof_mysql::CONNECTOR,
    rowproof_odbc::CONNECTOR,
    rowproof_sqlite::CONNECTOR,
    rowproof_files::CATALOG,
    rowproof_adbc::CONNECTOR,
    rowproof_adbc::DUCKDB,
];

pub(crate) fn of(address: &str) -> Option<&'static Connector> {
    seen_from(address, Some(Path::new("")))
}

/// As `of`, for an address that may be meant for another host.
pub(crate) fn of_elsewhere(address: &str) -> Option<&'static Connector> {
    seen_from(address, None)
}

fn seen_from(address: &str, folder: Option<&Path>) -> Option<&'static Connector> {
    if crate::keywords::claims(address, folder) {
        return Some(&rowproof_postgres::CONNECTOR);
    }
    let is_duckdb = || folder.is_some_and(|folder| rowproof_adbc::is_duckdb_file(&folder.join(address)));
    let by_scheme = ALL.iter().find(|connector| connector.claims(address));
    by_scheme.or_else(|| is_duckdb().then_some(&rowproof_adbc::DUCKDB))
}

pub(crate) fn address_help() -> String {
    let forms: String = ALL.iter().map(|connector| format!("{}, ", connector.form)).collect();
    format!(
        "give {forms}or the path of a file (SQLite, CSV, Parquet, JSON, Excel or Arrow) or of a folder, which may be in s3://, gs:// or az://"
    )
}
