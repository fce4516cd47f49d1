//! Queries that select one constant, with which a self-test proves a driver without writing anything.

use rowproof_model::{Column, Result, Type, Value};
use rowproof_net::PasswordCommand;

use super::connection::AdbcConnection;
use super::database::Adbc;
use super::dialect::Sql;

pub struct Constants(Sql);

impl Constants {
    /// Connects, to learn the engine.
    pub fn of(address: &str, password_command: Option<PasswordCommand>) -> Result<Constants> {
        Ok(Constants(AdbcConnection::open(&Adbc::new(address, password_command)?)?.sql))
    }

    /// The type's name, and a query whose one row and column is `value`. `None` if the engine has no such type.
    pub fn query(&self, kind: &Type, value: Value<'_>) -> Option<(String, String)> {
        let Constants(sql) = self;
        let column = Column { declared: sql.type_name(kind)?, kind: kind.clone(), ..Column::default() };
        let constant = sql.constant(&column, value).or_else(|| match value {
            Value::Float32(float) => sql.string(&format!("{float:e}")),
            Value::Float64(float) => sql.string(&format!("{float:e}")),
            _ => sql.string(&value.to_string()),
        })?;
        let query = format!("SELECT CAST({constant} AS {}) AS v", column.declared);
        Some((column.declared, query))
    }
}
