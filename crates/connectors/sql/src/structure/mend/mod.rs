//! The statement that would mend a target's structure. It is only ever printed.

mod expression;
mod index;

use rowproof_model::TableName;
use rowproof_model::structure::{
    Change, Column, Deferral, Definition, Expression, ForeignKey, Mend, OnChange, Sequence, State, Term,
    Values,
};

use crate::{enclose, mysql, postgres};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Postgres,
    MySql,
    /// Before 8.0.16: it ignores checks, and has no expressions in defaults or indexes.
    OldMySql,
    MariaDb,
    Sqlite,
}

impl Target {
    pub fn statement(self, mend: &Mend) -> Option<String> {
        Statement { target: self, mend }.write().map(|statement| statement + ";")
    }

    fn is_mysql(self) -> bool {
        matches!(self, Target::MySql | Target::OldMySql | Target::MariaDb)
    }

    fn quote(self, name: &str) -> String {
        enclose(name, if self.is_mysql() { '`' } else { '"' })
    }

    fn names(self, names: &[String]) -> String {
        Vec::from_iter(names.iter().map(|name| self.quote(name))).join(", ")
    }

    fn qualified(self, name: &TableName) -> String {
        let schema = if self == Target::Sqlite { String::new() } else { self.quote(&name.schema) + "." };
        schema + &self.quote(&name.name)
    }

    /// Only MySQL can write a NUL in a string.
    fn string(self, text: &str) -> Option<String> {
        match self {
            _ if self.is_mysql() => Some(mysql::quoted(text)),
            _ if text.contains('\0') => None,
            Target::Postgres => Some(postgres::string(text)),
            _ => Some(enclose(text, '\'')),
        }
    }
}

struct Statement<'a> {
    target: Target,
    mend: &'a Mend,
}

impl Statement<'_> {
    fn write(&self) -> Option<String> {
        let (target, is_postgres) = (self.target, self.target == Target::Postgres);
        let on_constraint = |verb: &str, name: &str| format!("{verb} CONSTRAINT {}", target.quote(name));
        match &self.mend.change {
            Change::AddIndex(index) => self.add_index(index),
            Change::ActivateIndex(index) => self.activate_index(index),
            Change::Advance { sequence, next } => self.advance(sequence, *next),
            // SQLite can change nothing else in a table without building it anew.
            _ if target == Target::Sqlite => None,
            Change::AddForeignKey(key) => self.alter(&self.add(&key.name, &self.foreign_key(key)?)),
            Change::AddCheck(check) if target != Target::OldMySql => self.alter(
                &self.add(&check.name, &format!("CHECK ({})", self.expression(&check.condition, None)?)),
            ),
            Change::ActivateForeignKey(key) if is_postgres && key.state == State::NotValidated => {
                self.alter(&on_constraint("VALIDATE", &key.name))
            }
            // Enabling its triggers would not check the rows that came meanwhile.
            Change::ActivateForeignKey(key) if is_postgres => {
                let [drop, add] = ["DROP", "ADD"].map(|verb| on_constraint(verb, &key.name));
                self.alter(&format!("{drop}, {add} {}", self.foreign_key(key)?))
            }
            Change::ActivateCheck(check) if is_postgres && check.state == State::NotValidated => {
                self.alter(&on_constraint("VALIDATE", &check.name))
            }
            Change::ActivateCheck(check) if target == Target::MySql => {
                self.alter(&format!("ALTER CHECK {} ENFORCED", target.quote(&check.name)))
            }
            Change::ActivateTrigger(trigger) if is_postgres => {
                let is_rule = matches!(&trigger.definition,
                    Definition::Known { text, .. } if text.starts_with("CREATE RULE"));
                self.alter(&format!(
                    "ENABLE {} {}",
                    if is_rule { "RULE" } else { "TRIGGER" },
                    target.quote(&trigger.name)
                ))
            }
            Change::SetDefault { column, default } => {
                let action = self.set_default(self.column(column)?, default.as_ref())?;
                self.alter(&format!("ALTER COLUMN {} {action}", target.quote(column)))
            }
            Change::SetNullable { column, nullable } if is_postgres => {
                let verb = if *nullable { "DROP" } else { "SET" };
                self.alter(&format!("ALTER COLUMN {} {verb} NOT NULL", target.quote(column)))
            }
            _ => None,
        }
    }

    fn column(&self, name: &str) -> Option<&Column> {
        self.mend.columns.iter().find(|column| column.name == name)
    }

    fn alter(&self, action: &str) -> Option<String> {
        Some(format!("ALTER TABLE {} {action}", self.target.qualified(&self.mend.table)))
    }

    /// Quoted, with a space after it. Engines differ on how widely a name must be unique, so another's is not kept.
    fn kept_name(&self, name: &str) -> String {
        if self.mend.is_same_dialect && !name.is_empty() {
            self.target.quote(name) + " "
        } else {
            String::new()
        }
    }

    fn add(&self, name: &str, constraint: &str) -> String {
        let name = self.kept_name(name);
        format!("ADD {}{name}{constraint}", if name.is_empty() { "" } else { "CONSTRAINT " })
    }

    /// `None` if the target lacks what it takes, as MySQL does deferring.
    fn deferral(&self, deferral: Deferral) -> Option<&'static str> {
        match deferral {
            Deferral::Immediate => Some(""),
            _ if self.target != Target::Postgres => None,
            Deferral::Deferrable => Some(" DEFERRABLE"),
            Deferral::Deferred => Some(" DEFERRABLE INITIALLY DEFERRED"),
        }
    }

    fn foreign_key(&self, key: &ForeignKey) -> Option<String> {
        let target = self.target;
        let sets_default = [key.on_delete, key.on_update].contains(&OnChange::SetDefault);
        if target != Target::Postgres && (sets_default || key.matches_fully || !key.set_on_delete.is_empty())
        {
            return None;
        }
        let on = |event: &str, action| match action {
            OnChange::Refuse => String::new(),
            OnChange::Cascade => format!(" ON {event} CASCADE"),
            OnChange::SetNull => format!(" ON {event} SET NULL"),
            OnChange::SetDefault => format!(" ON {event} SET DEFAULT"),
        };
        Some(format!(
            "FOREIGN KEY ({}) REFERENCES {} ({}){}{}{}{}{}",
            target.names(&key.columns),
            target.qualified(&key.parent),
            target.names(&key.parent_columns),
            if key.matches_fully { " MATCH FULL" } else { "" },
            on("UPDATE", key.on_update),
            on("DELETE", key.on_delete),
            if key.set_on_delete.is_empty() {
                String::new()
            } else {
                format!(" ({})", target.names(&key.set_on_delete))
            },
            self.deferral(key.deferral)?
        ))
    }

    fn set_default(&self, column: &Column, default: Option<&Expression>) -> Option<String> {
        // In MySQL, a column whose default was dropped refuses an insert that leaves it out, even if it is nullable.
        let Some(default) = default else {
            return Some(
                if self.target.is_mysql() && column.nullable { "SET DEFAULT NULL" } else { "DROP DEFAULT" }
                    .into(),
            );
        };
        let value = self.expression(default, Some(column))?;
        let is_constant = matches!(default.terms[..], [Term::Number(_) | Term::Text(_) | Term::Bytes(_)]);
        let needs_brackets = !is_constant || (self.target != Target::Postgres && is_long(column));
        match self.target {
            _ if !needs_brackets => Some(format!("SET DEFAULT {value}")),
            Target::OldMySql => None,
            Target::Postgres if default.terms.len() == 1 => Some(format!("SET DEFAULT {value}")),
            _ => Some(format!("SET DEFAULT ({value})")),
        }
    }

    fn advance(&self, sequence: &Sequence, next: i128) -> Option<String> {
        let target = self.target;
        (sequence.min..=sequence.max).contains(&next).then_some(())?;
        Some(match (&sequence.name, sequence.feeds.first()) {
            (Some(name), _) if target == Target::Postgres => {
                format!("SELECT setval({}, {next}, false)", target.string(&target.qualified(name))?)
            }
            (Some(name), _) => format!("ALTER SEQUENCE {} RESTART WITH {next}", target.qualified(name)),
            (None, Some((table, _))) if target == Target::Sqlite => {
                let name = target.string(&table.name)?;
                let forget = format!("DELETE FROM sqlite_sequence WHERE name = {name}");
                format!("{forget}; INSERT INTO sqlite_sequence VALUES ({name}, {})", next.checked_sub(1)?)
            }
            (None, Some((table, _))) => {
                format!("ALTER TABLE {} AUTO_INCREMENT = {next}", target.qualified(table))
            }
            (None, None) => return None,
        })
    }
}

/// Whether it is TEXT, BLOB or JSON, which MySQL gives neither a plain default nor an index on the whole value.
fn is_long(column: &Column) -> bool {
    match column.kind.values {
        Values::Text { max_chars, .. } => max_chars.is_none(),
        Values::Bytes { .. } => column.kind.declared.contains("blob"),
        _ => column.kind.values == Values::Json,
    }
}
