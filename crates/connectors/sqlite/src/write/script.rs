//! SQL for the sqlite3 shell, and for any library that runs a script. So it has no dot commands.

use rowproof_model::{
    Column, Edit, Edited, Result, Script, Sequence, Table, TableName, Triggers, Type, Value, WriteOptions,
};
use rowproof_sql::edit::{guarded, terminated};
use rowproof_sql::guard::{Guard, IdentitySql};
use rowproof_sql::{create, enclose};
use serde::{Deserialize, Serialize};

use super::dialect::Writing;
use super::facts::{Facts, Trigger};
use super::stored::{Affinity, Store};

/// The most digits that a float keeps of every decimal.
const FLOAT_DIGITS: u32 = 15;

/// SQL knows a file only by its path, to which Windows may add a prefix. It can fail with a message of its own only
/// in a trigger or a constraint.
pub(super) const IDENTITY_SQL: IdentitySql = IdentitySql {
    check: Some(
        "CREATE TEMP TABLE IF NOT EXISTS rowproof_check (ok CONSTRAINT \"{message}\" CHECK (ok));\n\
         INSERT OR ROLLBACK INTO temp.rowproof_check SELECT 0 WHERE {} IS NOT 1",
    ),
    ..IdentitySql::new(r"(SELECT replace(file, '\\?\', '') FROM pragma_database_list WHERE name = 'main')")
};

#[derive(Serialize, Deserialize)]
pub(crate) struct SqliteScript {
    pub(super) facts: Facts,
    pub options: WriteOptions,
    pub guard: Guard,
}

impl SqliteScript {
    /// SQL cannot switch triggers off, so they are dropped and made again within the transaction.
    fn silenced<'a>(&'a self, tables: &'a [Edited<'_>]) -> impl Iterator<Item = &'a Trigger> {
        let tables = tables.iter().filter(|_| self.options.triggers == Triggers::Skip);
        tables.flat_map(|edited| self.facts.triggers(edited.table))
    }
}

impl Script for SqliteScript {
    rowproof_sql::shared_script_methods!(crate::CONNECTOR, |script| &Writing(&script.facts));

    fn objection(&self, column: &Column, value: Value<'_>) -> Option<String> {
        Store::new(column).convert(value).err()
    }

    fn header(&self) -> String {
        let millis = self.options.lock_timeout.as_millis().min(i32::MAX as u128);
        self.guard.header(&format!("PRAGMA foreign_keys = ON;\nPRAGMA busy_timeout = {millis};\n"))
    }

    fn begin(&self, tables: &[Edited<'_>]) -> String {
        let drops =
            self.silenced(tables).map(|trigger| format!("DROP TRIGGER {}", enclose(&trigger.name, '"')));
        // If BEGIN fails and the client goes on, this opens the transaction.
        let savepoint = self.silenced(tables).next().map(|_| "SAVEPOINT rowproof".to_owned());
        self.facts.begin().to_owned() + &terminated(savepoint.into_iter().chain(drops))
    }

    fn edit(&self, table: Edited<'_>, edit: &Edit) -> Result<String> {
        Ok(terminated([guarded(&Writing(&self.facts), table, edit, self.guard.condition())?]))
    }

    fn commit(&self, tables: &[Edited<'_>]) -> String {
        // Dropping and making a trigger take no condition, so in another file they are rolled back.
        let check = self.silenced(tables).next().and_then(|_| self.guard.check());
        let triggers = self.silenced(tables).map(|trigger| trigger.sql.clone());
        terminated(triggers.chain(check).chain(["COMMIT".to_owned()]))
    }

    fn advance(&self, table: &Table, _sequence: &Sequence, last: i128) -> String {
        let (name, last) = (enclose(&table.name.name, '\''), last.clamp(0, i64::MAX.into()));
        let statements = [
            format!("UPDATE sqlite_sequence SET seq = {last} WHERE name = {name} AND seq < {last}"),
            format!(
                "INSERT INTO sqlite_sequence SELECT {name}, {last} WHERE {name} NOT IN (SELECT name FROM sqlite_sequence)"
            ),
        ];
        terminated(statements.map(|statement| self.guard.restrict(statement)))
    }

    fn create_table(&self, name: &TableName, like: &Table, key: &[usize]) -> Result<String> {
        let is_sqlite = like.identity.starts_with("sqlite/");
        let type_of = |column: &Column, _| Ok(if is_sqlite { same(column) } else { closest(&column.kind) });
        Ok(terminated([create::create_table(&Writing(&self.facts), name, like, key, type_of)?]))
    }

    fn create_schema(&self, name: &str) -> Result<String> {
        Err(rowproof_sql::create::no_schema(name))
    }

    fn folded(&self, name: &str) -> String {
        name.to_owned()
    }
}

fn same(column: &Column) -> String {
    let declared = column.declared.as_str();
    let (name, size) = declared.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((declared, ""));
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || " _".contains(c))
        && size.chars().all(|c| c.is_ascii_digit() || " ,".contains(c));
    match () {
        // Outside a STRICT table, ANY would convert text to numbers.
        () if declared.eq_ignore_ascii_case("any") && Affinity::of(column) == Affinity::None => String::new(),
        () if is_plain => declared.to_owned(),
        () => enclose(declared, '"'),
    }
}

/// Numbers that neither an integer nor a float holds are kept as text.
fn closest(kind: &Type) -> String {
    let name = match *kind {
        Type::Boolean => "BOOLEAN",
        Type::Integer { min, max } if min >= i64::MIN.into() && max <= i64::MAX.into() => "INTEGER",
        Type::Decimal { limits: Some((precision @ ..=FLOAT_DIGITS, scale @ 0..)) } => {
            return format!("DECIMAL({precision},{scale})");
        }
        Type::Float32 | Type::Float64 => "REAL",
        Type::Bytes => "BLOB",
        Type::Date => "DATE",
        Type::Time { .. } => "TIME",
        Type::Timestamp { .. } | Type::Instant { .. } => "TIMESTAMP",
        Type::Uuid => "UUID",
        // JSON alone would have numeric affinity.
        Type::Json => "JSON TEXT",
        Type::Integer { .. } | Type::Decimal { .. } | Type::Text { .. } | Type::Bits => "TEXT",
        Type::Interval | Type::Enum | Type::Array(_) | Type::Other => "TEXT",
    };
    name.to_owned()
}
