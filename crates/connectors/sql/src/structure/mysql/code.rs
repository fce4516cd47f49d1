//! Views, triggers, routines and events, each of which takes a privilege of its own to see.

use rowproof_model::structure::{Definition, Object, Routine, State, Trigger, View};
use rowproof_model::{Result, TableName};

use super::Reader;
use super::queries::Queries;
use crate::Record;
use crate::mysql::quote;
use crate::structure::definition::known;
use crate::structure::{AskAll, Groups, all_rows};
use crate::tokens::{Syntax, words};

impl Reader<'_> {
    pub(super) fn read_code(
        &mut self,
        ask: &mut AskAll<'_>,
        queries: &Queries<'_>,
        tables: &[TableName],
    ) -> Result<()> {
        let [views, triggers, routines, parameters] = all_rows(ask, queries.of_code())?;
        let events = ask(&[queries.events()])?.pop().and_then(Result::ok);
        let parameters = Groups::new(parameters);
        let views = Vec::from_iter(views.iter().map(|record| self.view(record)));
        let triggers = Vec::from_iter(triggers.iter().map(|record| self.trigger(record)));
        let routines = routines.iter().map(|record| self.routine(record, parameters.of(record.text(0))));
        let routines =
            Vec::from_iter(routines.chain(events.iter().flatten().map(|record| self.event(record))));
        self.structure.views.extend(views);
        self.structure.triggers.extend(triggers);
        self.structure.routines.extend(routines);

        let reason = "this user lacks the TRIGGER privilege";
        let hiding = Vec::from_iter(tables.iter().filter(|table| !self.may(&["TRIGGER"], &table.name)));
        if hiding.len() == tables.len() && !self.may(&["TRIGGER"], "") {
            self.unread(Object::Trigger, None, reason);
        } else {
            hiding.into_iter().for_each(|table| self.unread(Object::Trigger, Some(&table.name), reason));
        }
        if !self.sees_routines() {
            self.unread(Object::Routine, None, &format!("this user lacks {}", self.to_read_routines()));
        } else if !self.may(&["EVENT"], "") {
            self.unread(Object::Routine, None, "this user lacks the EVENT privilege, and so sees no events");
        } else if events.is_none() {
            self.unread(Object::Routine, None, "the server does not list its events");
        }
        Ok(())
    }

    /// Whether the catalog lists every routine, if not every body.
    fn sees_routines(&self) -> bool {
        let on = |schema: &str, name: &str, privileges: &[&str]| {
            self.grants.allow(privileges, &TableName { schema: schema.to_owned(), name: name.to_owned() })
        };
        let reads_all = match self.server.is_mysql_since([8, 0, 0]) {
            true => on("", "", &["SELECT", "SHOW_ROUTINE"]),
            false => on("mysql", "proc", &["SELECT"]),
        };
        reads_all || self.may(&["EXECUTE", "ALTER ROUTINE", "CREATE ROUTINE", "SHOW CREATE ROUTINE"], "")
    }

    fn to_read_routines(&self) -> &'static str {
        if self.server.is_mysql_since([8, 0, 0]) {
            "the SHOW_ROUTINE privilege"
        } else {
            "SELECT on mysql.proc"
        }
    }

    /// The catalog gives an empty `body` to a user who lacks `privilege`.
    fn definition(&self, text: &str, body: &str, privilege: &str) -> Definition {
        if body.is_empty() {
            return Definition::Hidden(format!("this user lacks {privilege}"));
        }
        // The server marks a string with the character set of whichever client sent it.
        let all = words(text, Syntax::MySql);
        let is_mark =
            |&at: &usize| all[at].starts_with('_') && all.get(at + 1).is_some_and(|it| it.starts_with('\''));
        let kept = Vec::from_iter((0..all.len()).filter(|at| !is_mark(at)).map(|at| all[at]));
        known(text, &kept, Syntax::MySql, self.schema)
    }

    fn view(&self, record: &Record) -> View {
        let check = match record.text(2) {
            "NONE" => String::new(),
            level => format!(" WITH {level} CHECK OPTION"),
        };
        let text = format!("SQL SECURITY {} AS {}{check}", record.text(3), record.text(1));
        View {
            name: self.name(record.text(0)),
            is_materialized: false,
            definition: self.definition(&text, record.text(1), "the SHOW VIEW privilege"),
            state: State::Active,
            indexes: Vec::new(),
        }
    }

    fn trigger(&self, record: &Record) -> Trigger {
        let mut events = Vec::from_iter(record.text(3).split(',').map(str::to_owned));
        events.sort();
        let text = format!("{} {} FOR EACH ROW {}", record.text(2), events.join(" OR "), record.text(4))
            + &mode(record.text(5));
        Trigger {
            table: self.name(record.text(0)),
            name: record.owned(1),
            timing: record.owned(2),
            events,
            definition: self.definition(&text, record.text(4), "the TRIGGER privilege"),
            state: State::Active,
            fires_in_replication: false,
        }
    }

    /// A function's first parameter is its result.
    fn routine(&self, record: &Record, parameters: &[Record]) -> Routine {
        let own = parameters.iter().filter(|parameter| parameter.text(1) == record.text(1));
        let (result, arguments): (Vec<_>, Vec<_>) = own.partition(|parameter| parameter.text(3).is_empty());
        let argument = |it: &Record| format!("{} {} {}", it.text(2), quote(it.text(3)), type_of(it));
        let text = format!(
            "({}){} {}DETERMINISTIC {} SQL SECURITY {} {}",
            Vec::from_iter(arguments.into_iter().map(argument)).join(", "),
            result.first().map(|it| format!(" RETURNS {}", type_of(it))).unwrap_or_default(),
            if record.flag(3) { "" } else { "NOT " },
            record.text(4),
            record.text(5),
            record.text(2)
        ) + &mode(record.text(6));
        self.named_routine(
            record,
            record.text(1),
            self.definition(&text, record.text(2), self.to_read_routines()),
        )
    }

    /// When a recurring one starts is left out, since that is by default when it was made.
    fn event(&self, record: &Record) -> Routine {
        let schedule = match record.text(2) {
            "" => format!("EVERY {} {}", record.text(3), record.text(4)),
            time => format!("AT '{time}'"),
        };
        let state = if record.flag(5) { " DISABLE" } else { "" };
        let text = format!("ON SCHEDULE {schedule}{state} DO {}", record.text(1)) + &mode(record.text(6));
        self.named_routine(record, "event", self.definition(&text, record.text(1), "the EVENT privilege"))
    }

    fn named_routine(&self, record: &Record, kind: &str, definition: Definition) -> Routine {
        let (name, kind) = (self.name(record.text(0)), kind.to_lowercase());
        Routine { name, kind, arguments: String::new(), is_for_triggers: false, definition }
    }
}

/// Stored code runs under the SQL mode in which it was made, which decides what `||` means and whether a bad value is
/// refused. This goes after its text, on a line of its own since that may end in a comment.
fn mode(sql_mode: &str) -> String {
    // These two concern only new users and tables, and MySQL 8 has dropped the first.
    let matters = |flag: &&str| !["NO_AUTO_CREATE_USER", "NO_ENGINE_SUBSTITUTION"].contains(flag);
    let mut flags = Vec::from_iter(sql_mode.split(',').filter(matters));
    flags.sort_unstable();
    format!("\n(sql_mode '{}')", flags.join(","))
}

/// A parameter's text is in its database's character set, unless it names another.
fn type_of(parameter: &Record) -> String {
    let declared = without_width(parameter.text(4));
    match parameter.text(5) {
        "" => declared,
        "utf8" => format!("{declared} CHARSET utf8mb3"),
        set => format!("{declared} CHARSET {set}"),
    }
}

/// MySQL 8 no longer shows the width to which an integer is padded.
fn without_width(declared: &str) -> String {
    let parts = declared.split_once("int(").and_then(|(size, rest)| Some((size, rest.split_once(')')?.1)));
    parts
        .filter(|(size, _)| !size.contains('('))
        .map_or(declared.to_owned(), |(size, rest)| format!("{size}int{rest}"))
}
