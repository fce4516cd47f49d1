//! What a statement that was logged as text may have changed.
//!
//! Its quotes cannot be read without the session's character set and `sql_mode`. So a table counts as named if its
//! name is anywhere in the text, even within a string.

use std::collections::HashSet;

use rowproof_model::TableName;

#[derive(Debug, PartialEq, Eq)]
pub enum Statement<'a> {
    Begin,
    Commit,
    Rollback,
    /// The log holds rows that were then taken back.
    RollbackToSavepoint,
    XaStart,
    /// Each with the transaction's name, as the server spells it.
    XaEnd(&'a [u8]),
    XaCommit(&'a [u8]),
    XaRollback(&'a [u8]),
    Harmless,
    /// It changes only tables that this part of its text names.
    Defines {
        text: &'a [u8],
        reason: &'static str,
    },
    DropsSchema,
    /// It may reach any table, through triggers, views and functions that a reader is not allowed to see.
    Writes,
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(byte)
}

/// The word with which `text` begins, after any comments, and the rest.
fn first_word(mut text: &[u8]) -> (String, &[u8]) {
    let after = |text: &[u8], end: &[u8]| {
        text.windows(end.len()).position(|part| part == end).map_or(text.len(), |at| at + end.len())
    };
    loop {
        text = match text.trim_ascii_start() {
            // The server runs what such a comment holds.
            [b'/', b'*', b'!', rest @ ..] | [b'/', b'*', b'M', b'!', rest @ ..] => without_digits(rest),
            [b'*', b'/', rest @ ..] => rest,
            [b'/', b'*', rest @ ..] => &rest[after(rest, b"*/")..],
            [b'#', rest @ ..] | [b'-', b'-', rest @ ..] => &rest[after(rest, b"\n")..],
            text => {
                let (word, rest) = text.split_at(text.iter().take_while(|byte| is_letter(byte)).count());
                return (String::from_utf8_lossy(word).to_ascii_lowercase(), rest);
            }
        };
    }
}

fn without_digits(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| byte.is_ascii_digit()).count()..]
}

impl<'a> Statement<'a> {
    pub fn of(text: &'a [u8]) -> Statement<'a> {
        let (first, after_first) = first_word(text);
        let (mut second, mut rest) = first_word(after_first);
        let replaces = first == "create" && second == "or";
        if replaces {
            (second, rest) = first_word(first_word(rest).1);
        }
        let defines = |text, reason| Statement::Defines { text, reason };
        match (first.as_str(), second.as_str()) {
            ("", _) if after_first.is_empty() => Statement::Harmless,
            ("begin", "") => Statement::Begin,
            ("commit", _) => Statement::Commit,
            ("rollback", "") => Statement::Rollback,
            ("rollback", _) => Statement::RollbackToSavepoint,
            ("xa", "start") => Statement::XaStart,
            ("xa", "end") => Statement::XaEnd(rest.trim_ascii()),
            ("xa", "commit") => Statement::XaCommit(rest.trim_ascii()),
            ("xa", "rollback") => Statement::XaRollback(rest.trim_ascii()),
            ("savepoint" | "release" | "grant" | "revoke" | "flush" | "optimize", _)
            // MariaDB's ANALYZE UPDATE carries the update out.
            | ("analyze", "table" | "tables")
            | ("set", "password" | "default")
            | ("create" | "alter" | "drop" | "rename", "user" | "role")
            | ("create" | "alter" | "drop", "definer" | "algorithm" | "view" | "trigger" | "event")
            | ("create" | "alter" | "drop", "function" | "procedure") => Statement::Harmless,
            ("drop", "database" | "schema") => Statement::DropsSchema,
            ("create", "database" | "schema") if replaces => Statement::DropsSchema,
            ("create" | "alter", "database" | "schema") => Statement::Harmless,
            ("create", _) if Words::of(text).has_query() => Statement::Writes,
            ("create", "table" | "temporary") => defines(before_columns(text), "it was created anew"),
            ("truncate", _) => defines(text, "it was truncated"),
            ("create" | "alter" | "drop" | "rename" | "repair", _) => {
                defines(text, "a statement that alters, renames or drops tables named it")
            }
            _ if is_housekeeping(text) => defines(text, "a write that named it was logged as a statement"),
            _ => Statement::Writes,
        }
    }
}

/// Amazon RDS writes its own tables in the `mysql` schema every few minutes, and logs that as statements whatever the
/// format is. That schema can have no triggers, so a statement that calls no function stays within its table.
fn is_housekeeping(text: &[u8]) -> bool {
    let text = text.strip_prefix(b"SET STATEMENT max_statement_time=60 FOR ").unwrap_or(text);
    let starts: [&[u8]; 2] = [b"INSERT INTO mysql.rds_", b"DELETE FROM mysql.rds_"];
    let Some(rest) = starts.iter().find_map(|start| text.strip_prefix(*start)) else { return false };
    let mut parts = rest.split(|&byte| byte == b'(');
    let (name, columns) = (parts.next().unwrap_or_default(), parts.next());
    let is_insert = name.iter().all(is_letter) && columns.is_some_and(|list| list.ends_with(b") values "));
    let has_no_call = columns.is_none() || is_insert && parts.count() == 1;
    has_no_call && !words(rest).any(|word| word == b"using" || word == b"select")
}

/// A new table's columns and foreign keys often bear other tables' names.
fn before_columns(text: &[u8]) -> &[u8] {
    let head = text.split(|&byte| byte == b'(').next().unwrap_or(text);
    let is_plain = head.is_ascii() && !head.iter().any(|byte| b"\"#/-".contains(byte));
    if is_plain && head.iter().filter(|&&byte| byte == b'`').count() % 2 == 0 { head } else { text }
}

/// The runs of ASCII letters in a text, in lower case. Digits at the start of one may be a comment's version.
fn words(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let runs = text.split(|byte| !is_letter(byte)).map(without_digits);
    runs.filter(|word| !word.is_empty()).map(<[u8]>::to_ascii_lowercase)
}

pub struct Words {
    all: HashSet<Vec<u8>>,
    is_ascii: bool,
}

impl Words {
    pub fn of(text: &[u8]) -> Words {
        Words { all: words(text).collect(), is_ascii: text.is_ascii() }
    }

    /// A query can call a function that writes.
    fn has_query(&self) -> bool {
        let has = |word: &str| self.all.contains(word.as_bytes());
        has("select") || has("values") && !has("partition")
    }

    pub fn may_hold(&self, name: &str) -> bool {
        if name.is_ascii() {
            words(name.as_bytes()).all(|word| self.all.contains(&word))
        } else {
            !self.is_ascii
        }
    }

    /// `schema` is the session's default.
    pub fn may_name(&self, table: &TableName, schema: &str) -> bool {
        self.may_hold(&table.name)
            && (self.may_hold(&table.schema) || schema.to_lowercase() == table.schema.to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reaches(sql: &str, name: &str) -> bool {
        let table = TableName { schema: "shop".into(), name: name.into() };
        match Statement::of(sql.as_bytes()) {
            Statement::Defines { text, .. } => Words::of(text).may_name(&table, "other"),
            Statement::DropsSchema => Words::of(sql.as_bytes()).may_hold(&table.schema),
            statement => statement == Statement::Writes,
        }
    }

    #[test]
    fn a_statement_reaches_what_it_may_have_changed() {
        for (sql, name) in [
            ("/* grant */ TRUNCATE Shop.Orders", "orders"),
            ("-- x\n/*!40000 ALTER TABLE `shop`.`a``b c` ENGINE=InnoDB */", "a`b c"),
            ("RENAME TABLE x TO/*!50000shop*/.orders", "orders"),
            ("ALTER TABLE x EXCHANGE PARTITION p WITH TABLE shop.orders", "orders"),
            ("CREATE OR REPLACE TABLE shop.`a(b` (x int)", "a(b"),
            ("CREATE OR REPLACE DATABASE shop", "orders"),
            ("DROP TABLE shop.größe", "größe"),
            ("CREATE TABLE x (a int) SELECT f()", "orders"),
            ("UPDATE x SET a = 1", "orders"),
            ("INSERT INTO mysql.rds_x(id) values (f())", "orders"),
            ("DELETE FROM mysql.rds_x WHERE f()", "orders"),
            ("DELETE FROM mysql.rds_x, v USING mysql.rds_x, v", "orders"),
            ("ANALYZE DELETE FROM x", "orders"),
            ("(SELECT f())", "orders"),
            ("SET STATEMENT a = 1 FOR DELETE FROM x", "orders"),
            ("BEGIN NOT ATOMIC DELETE FROM x; END", "orders"),
        ] {
            assert!(reaches(sql, name), "{sql}");
        }
        for sql in [
            "TRUNCATE orders",
            "TRUNCATE shop.orders_2",
            "CREATE TABLE shop.x (orders int REFERENCES shop.orders (id))",
            "GRANT SELECT ON shop.orders TO u",
            "CREATE DEFINER=`u`@`h` TRIGGER shop.g AFTER INSERT ON orders FOR EACH ROW DELETE FROM x",
            "DROP DATABASE other",
            "# a comment",
            "INSERT INTO mysql.rds_heartbeat2(id, value) values (1,2) ON DUPLICATE KEY UPDATE value = 2",
            "SET STATEMENT max_statement_time=60 FOR DELETE FROM mysql.rds_sysinfo where name = 'a'",
        ] {
            assert!(!reaches(sql, "orders"), "{sql}");
        }
    }
}
