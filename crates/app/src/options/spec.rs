//! What is known of each option, and what can be done to all of them alike.

use std::ffi::OsStr;

use rowproof_model::worded;

use super::syntax::Syntax;
use super::{ALL, Options};
use crate::Action;

worded! {
    /// The word is the group's heading in the help.
    pub enum Group {
        Writing = "Writing",
        Watching = "Watching",
        Selection = "What is compared",
        Equality = "What counts as equal",
        Live = "Live systems",
        Output = "Output",
        Work = "How the work is done",
        LongRuns = "Long runs",
        Storage = "What is kept",
        Transformations = "Transformations",
        Csv = "CSV files",
    }
}

/// What a value holds. A job file puts variables into SQL and addresses, and starts paths at its own folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// A switch has no value.
    Nothing,
    Text,
    Number,
    Sql,
    /// `COLUMN=SQL`.
    ColumnSql,
    /// A name, a glob or `@FILE`.
    Table,
    Address,
    /// One that is written.
    File,
    Folder,
}

/// How an option's values look.
#[derive(Clone, Copy)]
pub struct Form {
    /// What the help calls a value.
    pub value_name: &'static str,
    pub content: Content,
    /// Whether one text can hold several values, with commas between them.
    pub is_list: bool,
    /// Whether the option can be given without a value.
    pub stands_alone: bool,
    /// All the values that there are, or none if they cannot be listed.
    pub words: fn() -> Vec<&'static str>,
}

pub struct Spec {
    pub(super) field: &'static str,
    pub(super) doc: &'static str,
    pub group: Group,
    pub actions: &'static [Action],
    pub form: Form,
    pub repeats: bool,
    /// Reads one text, or none where the option stands alone. The error says what to write instead.
    pub add: fn(&mut Options, Option<&OsStr>) -> Result<(), String>,
    /// What `add` would take to give the same values. `None` if the option is not given.
    pub texts: fn(&Options) -> Option<Vec<String>>,
    /// Gives the first the second's values, or its lack of any.
    pub copy: fn(&mut Options, &Options),
}

/// Makes `Options`, and `ALL`, which describes each of its fields.
macro_rules! options {
    ($($group:ident { $($(#[doc = $doc:literal])+ $field:ident: $type:ty = $syntax:expr, $actions:expr;)+ })+) => {
        /// A job's options. Each field is the flag of the same name, and one that is left as it is has its default.
        // No `Debug`, since an address may hold a password.
        #[derive(Clone, Default, PartialEq)]
        pub struct Options {
            $($($(#[doc = $doc])+ pub $field: $type,)+)+
        }

        pub static ALL: &[Spec] = &[$($(Spec {
            field: stringify!($field),
            doc: concat!($($doc),+),
            group: Group::$group,
            actions: $actions,
            form: Syntax::<<$type as Field>::Value>::form(&$syntax),
            repeats: <$type as Field>::REPEATS,
            add: |options, text| options.$field.add_text(&$syntax, text),
            texts: |options| options.$field.texts(&$syntax),
            copy: |to, from| to.$field.clone_from(&from.$field),
        },)+)+];
    };
}
pub(super) use options;

/// A field of `Options`: a switch, one value or several.
pub(super) trait Field {
    type Value;
    const REPEATS: bool;

    fn add_value(&mut self, value: Self::Value);
    fn values(&self) -> &[Self::Value];

    fn add_text(&mut self, syntax: &Syntax<Self::Value>, text: Option<&OsStr>) -> Result<(), String> {
        syntax.read_all(text)?.into_iter().for_each(|value| self.add_value(value));
        Ok(())
    }

    fn texts(&self, syntax: &Syntax<Self::Value>) -> Option<Vec<String>> {
        (!self.values().is_empty()).then(|| syntax.write_all(self.values()))
    }
}

impl Field for bool {
    type Value = ();
    const REPEATS: bool = false;

    fn add_value(&mut self, (): ()) {
        *self = true;
    }

    fn values(&self) -> &[()] {
        if *self { &[()] } else { &[] }
    }
}

impl<T> Field for Option<T> {
    type Value = T;
    const REPEATS: bool = false;

    fn add_value(&mut self, value: T) {
        *self = Some(value);
    }

    fn values(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T> Field for Vec<T> {
    type Value = T;
    const REPEATS: bool = true;

    fn add_value(&mut self, value: T) {
        self.push(value);
    }

    fn values(&self) -> &[T] {
        self
    }
}

impl Spec {
    pub fn named(key: &str) -> Option<&'static Spec> {
        ALL.iter().find(|spec| spec.key() == key)
    }

    /// Its name in a job file: `retry_delay`.
    pub fn key(&self) -> &'static str {
        self.field.trim_start_matches("r#")
    }

    /// Its name on the command line: `--retry-delay`.
    pub fn flag(&self) -> String {
        format!("--{}", self.key().replace('_', "-"))
    }

    pub fn help(&self) -> &'static str {
        self.doc.trim()
    }

    /// Whether a run's audit record states it. Those that only say how the work is done, or where its results go, are
    /// left out, and so a new option or group is stated unless it is added here.
    pub fn bears_on_verdict(&self) -> bool {
        match self.group {
            Group::Work => self.key() == "keep_going",
            Group::Output | Group::LongRuns | Group::Storage => false,
            _ => !matches!(self.form.content, Content::Address | Content::File | Content::Folder),
        }
    }

    /// Whether it can differ from table to table.
    pub fn is_for_tables(&self) -> bool {
        matches!(self.group, Group::Selection | Group::Equality | Group::Transformations | Group::Csv)
            && self.actions == Action::ALL
            && self.form.content != Content::Table
    }
}

impl Options {
    /// The options that are given, each with its values as text.
    pub fn given(&self) -> impl Iterator<Item = (&'static Spec, Vec<String>)> {
        ALL.iter().filter_map(|spec| Some((spec, (spec.texts)(self)?)))
    }

    /// An object's URL would otherwise be taken for a folder called `s3:`.
    pub(crate) fn check_local_paths(&self) -> rowproof_model::Result<()> {
        let is_url = |text: &String| rowproof_connectors::is_object_url(text);
        let mut paths =
            self.given().filter(|(spec, _)| matches!(spec.form.content, Content::File | Content::Folder));
        paths.find(|(_, texts)| texts.iter().any(is_url)).map_or(Ok(()), |(spec, _)| {
            let message =
                format!("{} cannot be in an object store, to which rowproof never writes", spec.flag());
            Err(rowproof_model::Error::new(message).with_help("give a path, and copy the result afterwards"))
        })
    }

    /// Whether the option that a job file calls `key` is given.
    pub fn has(&self, key: &str) -> bool {
        Spec::named(key).is_some_and(|spec| (spec.texts)(self).is_some())
    }

    /// A copy with only some of the options.
    pub fn keeping(&self, is_kept: impl Fn(&Spec) -> bool) -> Options {
        let mut kept = Options::default();
        ALL.iter().filter(|spec| is_kept(spec)).for_each(|spec| (spec.copy)(&mut kept, self));
        kept
    }

    /// Takes each option that `overrides` gives, in place of its own.
    pub fn replace(&mut self, overrides: &Options) {
        overrides.given().for_each(|(spec, _)| (spec.copy)(self, overrides));
    }

    /// The same options as arguments of a command, not yet quoted for a shell.
    pub fn flags(&self) -> Vec<String> {
        let mut words = Vec::new();
        for (spec, texts) in self.given() {
            words.extend(texts.is_empty().then(|| spec.flag()));
            for text in texts {
                if text.starts_with('-') {
                    words.push(format!("{}={text}", spec.flag()));
                } else {
                    words.extend([spec.flag(), text]);
                }
            }
        }
        words
    }
}
