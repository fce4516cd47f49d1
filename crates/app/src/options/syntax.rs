//! How each kind of value is written as text, on a command line or in a job file, and read back.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use rowproof_engine::{EpochUnit, Pipeline, SoftDelete, quoted_column};
use rowproof_model::structure::Object;
use rowproof_model::{Ignore, Kind, Method, Mode, Sides, Triggers};

use super::{Content, Form, Resume};
use crate::address::may_hold_password;
use crate::{Deadline, Format, Identifier, Name};

const LEAST_MEMORY: u64 = 1_000_000;

/// The error says what to write instead.
type Parsed<T> = Result<T, String>;

pub(super) struct Syntax<T> {
    form: Form,
    read: fn(&str) -> Parsed<T>,
    write: fn(&T) -> String,
    /// Takes the place of `read` for a path, which need not be text.
    read_path: Option<fn(&OsStr) -> T>,
    /// The value of an option that is given without one. `write` gives nothing for it.
    alone: Option<fn() -> T>,
}

impl<T> Syntax<T> {
    const fn new(
        value_name: &'static str,
        content: Content,
        read: fn(&str) -> Parsed<T>,
        write: fn(&T) -> String,
    ) -> Self {
        let form = Form { value_name, content, is_list: false, stands_alone: false, words: Vec::new };
        Syntax { form, read, write, read_path: None, alone: None }
    }

    const fn list(mut self) -> Self {
        self.form.is_list = true;
        self
    }

    const fn or_alone(mut self, value: fn() -> T) -> Self {
        (self.form.stands_alone, self.alone) = (true, Some(value));
        self
    }

    pub const fn form(&self) -> Form {
        self.form
    }

    pub fn read_all(&self, text: Option<&OsStr>) -> Parsed<Vec<T>> {
        let Some(text) = text else { return Ok(vec![self.alone.ok_or("give it a value")?()]) };
        if let Some(read) = self.read_path {
            return if text.is_empty() { Err("the path is empty".to_owned()) } else { Ok(vec![read(text)]) };
        }
        let text = text.to_str().ok_or("write it in UTF-8")?;
        let items = if self.form.is_list { text.split(unquoted(',')).collect() } else { vec![text] };
        items.into_iter().map(self.read).collect()
    }

    pub fn write_all(&self, values: &[T]) -> Vec<String> {
        let mut texts: Vec<_> = values.iter().map(self.write).collect();
        texts.retain(|text| !(text.is_empty() && self.form.stands_alone));
        if self.form.is_list { vec![texts.join(",")] } else { texts }
    }
}

/// One of the words of a `worded!` enum.
macro_rules! words {
    ($name:literal, $type:ty) => {{
        fn all() -> Vec<&'static str> {
            <$type>::ALL.iter().map(|choice| choice.word()).collect()
        }
        fn read(text: &str) -> Parsed<$type> {
            <$type>::from_word(text).ok_or_else(|| choices(text, &all()))
        }
        let mut syntax = Syntax::new($name, Content::Text, read, <$type>::to_string);
        syntax.form.words = all;
        syntax
    }};
}

pub(super) const MODE: Syntax<Mode> = words!("MODE", Mode);
pub(super) const METHOD: Syntax<Method> = words!("METHOD", Method);
pub(super) const FORMAT: Syntax<Format> = words!("FORMAT", Format);
pub(super) const TRIGGERS: Syntax<Triggers> = words!("TRIGGERS", Triggers);
pub(super) const PIPELINE: Syntax<Pipeline> = words!("PIPELINE", Pipeline);
pub(super) const KINDS: Syntax<Kind> = words!("KINDS", Kind).list();

pub(super) const SWITCH: Syntax<()> =
    Syntax::new("", Content::Nothing, |_| Err("it takes no value".to_owned()), |()| String::new())
        .or_alone(|| ());

pub(super) const RUN: Syntax<String> = text("RUN", Content::Text, as_it_is);
pub(super) const ZONE: Syntax<String> = text("ZONE", Content::Text, as_it_is);
pub(super) const TABLE: Syntax<String> = text("TABLE", Content::Table, as_it_is);
pub(super) const ADDRESS: Syntax<String> = text("ADDRESS", Content::Address, as_it_is);
pub(super) const QUERY: Syntax<String> = text("SQL", Content::Sql, sql);
/// An unset shell variable must not turn into a run that compares other rows than were meant.
pub(super) const CONDITION: Syntax<String> = text("SQL", Content::Sql, |text| match text.trim() {
    "" => Err("the condition is empty".to_owned()),
    _ => as_it_is(text),
});
/// What stands for a name may be a misplaced address, and the name is stored.
pub(super) const SLOT: Syntax<String> = text("NAME", Content::Text, |text| match text.trim() {
    name if name.is_empty() || may_hold_password(name) => {
        Err("give the name of a replication slot".to_owned())
    }
    name => as_it_is(name),
});
pub(super) const TABLE_NAME: Syntax<String> =
    text("NAME", Content::Text, |text| table_name(text).and_then(|_| as_it_is(text)));
pub(super) const CSV_SETTING: Syntax<String> = text("KEY=VALUE", Content::Text, |text| {
    let checked = rowproof_connectors::check_csv_setting(text);
    checked.map(|()| text.to_owned()).map_err(|error| error.help().unwrap_or_default().to_owned())
});

pub(super) const FILE: Syntax<PathBuf> = path("FILE", Content::File);
pub(super) const FOLDER: Syntax<PathBuf> = path("FOLDER", Content::Folder);

pub(super) const TIME: Syntax<Duration> = Syntax::new("TIME", Content::Number, duration, seconds);
pub(super) const POSITIVE_TIME: Syntax<Duration> = Syntax { read: positive_duration, ..TIME };
pub(super) const BYTES: Syntax<usize> =
    Syntax::new("SIZE", Content::Number, memory, |bytes| format!("{bytes}B"));
pub(super) const DEADLINE: Syntax<Deadline> = Syntax::new("TIME", Content::Number, deadline, |it| match it {
    Deadline::After(duration) => seconds(duration),
    Deadline::TimeOfDay(time) => time.strftime("%H:%M:%S").to_string(),
    Deadline::At(moment) => moment.to_string(),
});
pub(super) const RESUME: Syntax<Resume> = Syntax::new(
    "RUN",
    Content::Text,
    |id| as_it_is(id).map(Resume::Run),
    |run| if let Resume::Run(id) = run { id.clone() } else { String::new() },
)
.or_alone(|| Resume::Last);

pub(super) const COLUMNS: Syntax<String> =
    Syntax::<String>::new("COLUMNS", Content::Text, column, |name| quoted_column(name)).list();
pub(super) const RENAMING: Syntax<Sides<String>> =
    Syntax::new("SOURCE_COLUMN=TARGET_COLUMN", Content::Text, renaming, |names| {
        format!("{}={}", quoted_column(&names.source), quoted_column(&names.target))
    })
    .list();
pub(super) const TOLERANCE: Syntax<(Option<String>, String)> =
    Syntax::new("[COLUMN=]DISTANCE", Content::Number, tolerance, |(name, distance)| {
        name.iter().map(|name| quoted_column(name) + "=").collect::<String>() + distance
    })
    .list();
pub(super) const EPOCH: Syntax<(String, EpochUnit)> =
    Syntax::new("COLUMN=UNIT", Content::Text, epoch, |(name, unit)| {
        format!("{}={unit}", quoted_column(name))
    })
    .list();
pub(super) const IGNORE: Syntax<Ignore> =
    Syntax::new("KIND[:NAME]", Content::Text, ignore, Ignore::to_string);
pub(super) const EXPRESSION: Syntax<(String, String)> =
    Syntax::new("COLUMN=SQL", Content::ColumnSql, expression, |(name, sql)| {
        format!("{}={sql}", quoted_column(name))
    });
pub(super) const SOFT_DELETE: Syntax<SoftDelete> = Syntax::new(
    "COLUMN[=LIVE,DELETED]",
    Content::Text,
    soft_delete,
    |SoftDelete { column, live, deleted }| {
        let values = live.as_ref().zip(deleted.as_ref()).map(|(live, deleted)| format!("={live},{deleted}"));
        quoted_column(column) + &values.unwrap_or_default()
    },
);

pub(super) const fn count<T: TryFrom<u64> + ToString, const LEAST: u64, const MOST: u64>() -> Syntax<T> {
    let read = |text: &str| {
        let number = text.parse().ok().filter(|number| (LEAST..=MOST).contains(number));
        number.and_then(|number: u64| T::try_from(number).ok()).ok_or_else(|| match MOST {
            u64::MAX => format!("write a whole number of at least {LEAST}"),
            _ => format!("write a whole number from {LEAST} to {MOST}"),
        })
    };
    Syntax::new("N", Content::Number, read, T::to_string)
}

const fn text(name: &'static str, content: Content, read: fn(&str) -> Parsed<String>) -> Syntax<String> {
    Syntax::new(name, content, read, String::clone)
}

const fn path(name: &'static str, content: Content) -> Syntax<PathBuf> {
    let syntax =
        Syntax::<PathBuf>::new(name, content, |path| Ok(path.into()), |path| path.display().to_string());
    Syntax { read_path: Some(|path| path.into()), ..syntax }
}

fn as_it_is(text: &str) -> Parsed<String> {
    Ok(text.to_owned())
}

/// `500ms`, `10s`, `2m`, `1h30m`, or a number of seconds.
pub fn duration(text: &str) -> Parsed<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let spelled = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let within_a_year = |duration: &Duration| duration.as_secs() <= 366 * 86_400;
    seconds
        .or_else(spelled)
        .filter(within_a_year)
        .ok_or_else(|| "write a time such as 500ms, 10s or 5m".to_owned())
}

pub fn positive_duration(text: &str) -> Parsed<Duration> {
    Some(duration(text)?)
        .filter(|duration| duration.as_millis() > 0)
        .ok_or_else(|| "it must be at least 1ms".to_owned())
}

fn seconds(duration: &Duration) -> String {
    let exact = format!("{}.{:09}", duration.as_secs(), duration.subsec_nanos());
    format!("{}s", exact.trim_end_matches('0').trim_end_matches('.'))
}

fn deadline(text: &str) -> Parsed<Deadline> {
    let time =
        ["%H:%M", "%H:%M:%S"].into_iter().find_map(|form| jiff::civil::Time::strptime(form, text).ok());
    let found = match text.contains(':') {
        true => time.map(Deadline::TimeOfDay).or_else(|| text.parse().ok().map(Deadline::At)),
        false => positive_duration(text).ok().map(Deadline::After),
    };
    found.ok_or_else(|| "write a duration such as 90m, or a time of day such as 06:00".to_owned())
}

/// `256MB`, `2GiB`, or a number of megabytes.
fn memory(text: &str) -> Parsed<usize> {
    let bytes = match text.parse::<u64>() {
        Ok(megabytes) if megabytes < LEAST_MEMORY => Some(megabytes * LEAST_MEMORY),
        _ => text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64()),
    };
    let bytes = bytes.filter(|&bytes| bytes >= LEAST_MEMORY).and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| "write a size of at least 1MB, such as 64MB or 2GB".to_owned())
}

/// A pattern that matches `separator` outside double quotes.
pub fn unquoted(separator: char) -> impl FnMut(char) -> bool {
    let mut in_quotes = false;
    move |c| {
        in_quotes ^= c == '"';
        c == separator && !in_quotes
    }
}

/// A name that holds a comma or `=`, or starts or ends with a space, goes in double quotes.
fn column(text: &str) -> Parsed<String> {
    match text.trim() {
        "" => Err("a column's name is empty".to_owned()),
        name => Ok(name
            .strip_prefix('"')
            .and_then(|name| name.strip_suffix('"'))
            .map_or(name.to_owned(), |name| name.replace("\"\"", "\""))),
    }
}

/// `name` or `schema.name`.
pub fn table_name(text: &str) -> Parsed<Name> {
    let part = |text: &str| {
        Some(Identifier { text: column(text).ok()?, is_quoted: text.trim().starts_with('"') })
            .filter(|part| !part.text.is_empty())
    };
    let parts: Option<Vec<_>> = text.split(unquoted('.')).map(part).collect();
    let is_closed = text.matches('"').count().is_multiple_of(2);
    match parts.as_deref().filter(|_| is_closed && !may_hold_password(text)) {
        Some([table]) => Ok(Name { schema: None, table: table.clone() }),
        Some([schema, table]) => Ok(Name { schema: Some(schema.clone()), table: table.clone() }),
        _ => Err("write name or schema.name, with double quotes around one that holds a dot".to_owned()),
    }
}

fn renaming(text: &str) -> Parsed<Sides<String>> {
    let (source, target) = text.split_once(unquoted('=')).ok_or("write SOURCE_COLUMN=TARGET_COLUMN")?;
    Ok(Sides { source: column(source)?, target: column(target)? })
}

fn tolerance(text: &str) -> Parsed<(Option<String>, String)> {
    match text.rsplit_once('=') {
        Some((name, distance)) => Ok((Some(column(name)?), distance.to_owned())),
        None => Ok((None, text.to_owned())),
    }
}

fn epoch(text: &str) -> Parsed<(String, EpochUnit)> {
    let (name, unit) =
        text.rsplit_once('=').ok_or("write COLUMN=UNIT, where the unit is days, s, ms, us or ns")?;
    Ok((column(name)?, unit.trim().parse()?))
}

fn ignore(text: &str) -> Parsed<Ignore> {
    let (kind, name) = text.split_once(':').map_or((text, None), |(kind, name)| (kind, Some(name.trim())));
    let Some(object) = Object::from_word(kind.trim()) else {
        let words: Vec<_> = Object::ALL.iter().map(|object| object.word()).collect();
        return Err(format!("write KIND or KIND:NAME, once for each; the kinds are {}", words.join(", ")));
    };
    if name.is_some_and(may_hold_password) {
        return Err("give the object's name after the colon, and not an address".to_owned());
    }
    // An unset shell variable must not turn one name into all of them.
    if name == Some("") {
        return Err(format!("give a name after the colon, or write {object} alone for every one"));
    }
    Ok(Ignore { object, name: name.map(str::to_owned) })
}

fn expression(text: &str) -> Parsed<(String, String)> {
    let (name, rest) = text.split_once(unquoted('=')).ok_or("write COLUMN=SQL")?;
    Ok((column(name)?, sql(rest)?))
}

fn soft_delete(text: &str) -> Parsed<SoftDelete> {
    let Some((name, rest)) = text.split_once(unquoted('=')) else {
        return Ok(SoftDelete { column: column(text)?, ..SoftDelete::default() });
    };
    match rest.split(',').map(|value| Some(value.trim().to_owned())).collect::<Vec<_>>().as_slice() {
        [live, deleted] => {
            Ok(SoftDelete { column: column(name)?, live: live.clone(), deleted: deleted.clone() })
        }
        _ => Err("write COLUMN, or COLUMN=LIVE,DELETED as in status=active,gone".to_owned()),
    }
}

fn sql(text: &str) -> Parsed<String> {
    if text.trim().is_empty() { Err("the SQL is empty".to_owned()) } else { Ok(text.trim().to_owned()) }
}

/// The nearest of `names`, or all of them if none is near.
pub(crate) fn choices(wanted: &str, names: &[impl AsRef<str>]) -> String {
    let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&wanted.to_lowercase(), name);
    match names.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other))) {
        Some(name) if likeness(name) >= 0.5 => format!("did you mean `{name}`?"),
        Some(_) => format!("use one of {}", names.join(", ")),
        None => "none is declared".to_owned(),
    }
}
