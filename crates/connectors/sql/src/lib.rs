//! Internal to rowproof: what the SQL dialects share. Each says how it spells things, and the statements are built
//! here.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod audit;
mod condition;
pub mod create;
pub mod derived;
pub mod edit;
pub mod guard;
pub mod instance;
pub mod key;
mod log;
pub mod mysql;
mod pipes;
pub mod postgres;
pub mod printed;
mod question;
mod record;
pub mod row_local;
mod script;
mod select;
pub mod sqlite;
pub mod structure;
pub mod tokens;
pub mod topology;
pub mod violations;

use rowproof_model::{Column, Error, Hashing, Result, Table, TableName, Value};

pub use condition::{any_of, conditions};
pub use hex::encode as hex;
pub use log::{Logged, redact_log};
pub use pipes::check_pipes;
pub use question::only_reads;
pub use record::Record;
pub use select::{order_by, select};
pub use tokens::{Syntax, tokens};

/// How one engine spells names, values and hashes.
pub trait Dialect {
    /// Whether `(a, b) >= (1, 2)` is answered through an index. If not, it is spelled out.
    const COMPARES_ROWS: bool;

    /// `name` as an identifier: in double quotes, as standard SQL has it.
    fn quote(&self, name: &str) -> String {
        enclose(name, '"')
    }

    /// What stands for the column's value.
    fn operand(&self, column: &Column) -> String {
        derived::operand(column, |name| self.quote(name))
    }

    /// What follows FROM.
    fn table(&self, table: &Table) -> String {
        format!("{}.{}", self.quote(&table.name.schema), self.quote(&table.name.name))
    }

    /// As `table`, for one of which only the name is known.
    fn table_named(&self, name: &TableName) -> String {
        self.table(&Table { name: name.clone(), ..Table::default() })
    }

    /// The select-list expression that yields the column in a form that the connector decodes.
    fn output(&self, column: &Column) -> String {
        self.operand(column)
    }

    /// What a list of keys is compared with. Its values are spelled by `literal`.
    fn key_operand(&self, column: &Column) -> String {
        self.operand(column)
    }

    /// A constant that equals `value` when compared with `column`, or `None` if the column cannot hold it.
    /// `value` is not NULL.
    fn literal(&self, column: &Column, value: Value<'_>) -> Option<String>;

    /// A constant that orders against `column` as `value` does, even if the column could not hold it.
    fn bound(&self, column: &Column, value: Value<'_>) -> Option<String> {
        self.literal(column, value)
    }

    /// What `bound` is compared with.
    fn bound_operand(&self, column: &Column, _value: Value<'_>) -> String {
        self.operand(column)
    }

    /// The condition that `names` (quoted, two or more) hold one of `keys` (literals, one or more).
    fn any_of_keys(&self, names: &[String], keys: &[Vec<String>]) -> String {
        let rows: Vec<String> = keys.iter().map(|key| format!("({})", key.join(", "))).collect();
        format!("({}) IN ({})", names.join(", "), rows.join(", "))
    }

    /// The expression for a row's version, if the table's rows have one.
    fn version(&self, _table: &Table) -> Option<&'static str> {
        None
    }

    /// The condition for `Range::Storage`.
    fn pages(&self, _table: &Table, _from: Option<u64>, _to: Option<u64>) -> Result<String> {
        Err(Error::new("this engine cannot read a table by pages"))
    }

    /// A row's hash, as an integer that `sum` adds without overflow or rounding.
    fn row_hash(&self, _table: &Table, _hashing: &Hashing) -> Result<String> {
        Err(Error::new("this engine cannot hash rows"))
    }

    /// A row's block under `Blocks::Hash`.
    fn hash_block(&self, _table: &Table, _key: &Hashing, _count: u32) -> Result<String> {
        Err(Error::new("this engine cannot hash rows"))
    }

    /// An integer column divided by `width`, cut towards zero.
    fn divide(&self, column: &Column, width: i64) -> String {
        format!("{} / {width}", self.operand(column))
    }

    /// What follows GROUP BY in a digest query, whose first output is the block.
    fn group_by_block(&self) -> &'static str {
        "1"
    }
}

/// `text` between two `mark`s, with each `mark` inside it doubled.
pub fn enclose(text: &str, mark: char) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &format!("{mark}{mark}")))
}

/// The column at a position that a `Read` names.
pub fn column(table: &Table, position: usize) -> Result<&Column> {
    table
        .columns
        .get(position)
        .ok_or_else(|| Error::new(format!("the table has no column number {position}")))
}
