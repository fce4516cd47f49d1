//! A run's audit record in words, for every report and for the server's page.

use rowproof_model::audit::{Part, Settings};
use rowproof_model::{Audit, DateTime, Server, Side, Value};

pub(crate) const UNKNOWN: &str = "unknown";

/// What is known of one side in one part.
#[derive(serde::Serialize)]
pub(crate) struct Seen<'a> {
    pub version: Option<&'a str>,
    pub identity: Option<&'a str>,
    pub user: Option<&'a str>,
    pub start_position: Option<&'a str>,
    pub end_position: Option<&'a str>,
}

impl<'a> Seen<'a> {
    pub(crate) fn of(part: &'a Part, side: Side) -> Self {
        let before = part.before[side].as_ref();
        let field = |get: fn(&Server) -> &Option<String>| get(before?).as_deref();
        Seen {
            version: before.map(|server| server.product.as_str()),
            identity: field(|server| &server.identity),
            user: field(|server| &server.user),
            start_position: field(|server| &server.position),
            end_position: part.end_positions[side].as_deref(),
        }
    }

    /// Only a file's position starts with a number, which is its size. A lake's is its version, but it describes
    /// itself as other files do, as in "a folder of tables", where a server gives its name.
    pub(crate) fn is_file(&self) -> bool {
        self.start_position.is_some_and(|position| position.starts_with(|c: char| c.is_ascii_digit()))
            || self.version.is_some_and(|version| version.starts_with("a "))
    }

    pub(crate) fn labelled(&self) -> [(&'static str, &'a str); 5] {
        let Seen { version, identity, user, start_position, end_position } = *self;
        [
            ("version", version),
            ("identity", identity),
            ("user", user.or(self.is_file().then_some("none"))),
            ("start position", start_position),
            ("end position", end_position),
        ]
        .map(|(label, value)| (label, value.unwrap_or(UNKNOWN)))
    }
}

/// `shard 3` or `part 2`, where a run has more than one.
pub(crate) fn titled_parts(audit: &Audit) -> impl Iterator<Item = (Option<String>, &Part)> {
    audit.parts.iter().enumerate().map(|(at, part)| match part.shard {
        Some(shard) => (Some(format!("shard {shard}")), part),
        None => ((audit.parts.len() > 1).then(|| format!("part {}", at + 1)), part),
    })
}

/// The whole record, as names and values.
pub fn facts(audit: &Audit) -> Vec<(String, String)> {
    let mut facts = option_facts(audit);
    for (title, part) in titled_parts(audit) {
        let name = |name: &str| title.as_ref().map_or(name.to_owned(), |title| format!("{title}, {name}"));
        let instant = |time| Value::Instant(time).to_string();
        facts.push((name("rowproof version"), part.rowproof.clone()));
        facts.push((name("start time"), instant(part.started)));
        facts.push((name("end time"), part.ended.map_or(UNKNOWN.to_owned(), instant)));
        for side in Side::BOTH {
            let seen = Seen::of(part, side).labelled();
            facts.extend(seen.map(|(label, value)| (name(&format!("{side} {label}")), value.to_owned())));
        }
    }
    facts
}

/// The run's options, and then each table's.
pub(crate) fn option_facts(audit: &Audit) -> Vec<(String, String)> {
    let fact = |settings: &Settings| {
        let name =
            settings.table.as_ref().map_or("options".to_owned(), |table| format!("options for {table}"));
        (name, flags(settings.given.iter()))
    };
    let unknown = audit.options.is_empty().then(|| ("options".to_owned(), UNKNOWN.to_owned()));
    audit.options.iter().map(fact).chain(unknown).collect()
}

/// As they are typed in a shell.
pub(crate) fn flags<'a>(given: impl Iterator<Item = &'a (String, Vec<String>)>) -> String {
    let mut words = Vec::new();
    for (key, values) in given {
        let flag = format!("--{}", key.replace('_', "-"));
        match key.as_str() {
            "tables" => words.extend(values.iter().map(|table| quoted(table))),
            "left_out" => {
                words.push(format!("(leaves out {}, where only the target has them)", values.join(", ")))
            }
            _ if values.is_empty() => words.push(flag),
            _ => words.extend(values.iter().map(|value| format!("{flag} {}", quoted(value)))),
        }
    }
    words.join(" ")
}

pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+./:,=@".contains(c);
    match word {
        _ if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
        _ if word.contains('\'') && !word.contains(['"', '$', '`', '\\', '!']) => format!("\"{word}\""),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// `2026-03-01 02:00:00`.
pub fn to_the_second(time: DateTime) -> String {
    time.cut_to_second().to_string().replace('T', " ")
}

/// `2026-03-01 02:00:00 to 02:10:41 UTC`.
pub(crate) fn period(started: DateTime, ended: Option<DateTime>) -> String {
    let (from, day) = (to_the_second(started), format!("{} ", started.date));
    match ended.map(to_the_second) {
        Some(to) => format!("{from} to {} UTC", to.strip_prefix(&day).unwrap_or(&to)),
        None => format!("{from} UTC, end {UNKNOWN}"),
    }
}
