//! Internal to rowproof: the connector for ADBC drivers and DuckDB files.
