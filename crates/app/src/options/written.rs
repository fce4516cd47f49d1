//! Options as data: the form that they have in a job file, and through serde.

use std::collections::BTreeMap;

use rowproof_model::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::syntax::choices;
use super::{ALL, Content, Options, Spec};

/// What stands after an option's key. A number counts as its text.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Written {
    Switch(bool),
    One(String),
    List(Vec<String>),
    /// `{ column = value }`.
    Pairs(Vec<(String, String)>),
}

impl Written {
    pub fn of(mut texts: Vec<String>) -> Written {
        match texts.len() {
            0 => Written::Switch(true),
            1 => Written::One(texts.remove(0)),
            _ => Written::List(texts),
        }
    }

    fn of_json(value: Value) -> Option<Written> {
        let text = |value: Value| match value {
            Value::String(text) => Some(text),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        Some(match value {
            Value::Bool(is_on) => Written::Switch(is_on),
            Value::Array(items) => Written::List(items.into_iter().map(text).collect::<Option<_>>()?),
            Value::Object(pairs) => Written::Pairs(
                pairs.into_iter().map(|(key, value)| Some((key, text(value)?))).collect::<Option<_>>()?,
            ),
            value => Written::One(text(value)?),
        })
    }
}

impl Spec {
    /// Whether a job file may write its values as `{ column = value }`.
    pub(crate) fn takes_pairs(&self) -> bool {
        self.repeats && self.form.content != Content::Sql
    }

    pub(crate) fn set(&self, options: &mut Options, written: Written) -> Result<()> {
        let pair = |(name, value): (String, String)| match self.form.content {
            Content::ColumnSql => format!("{}={value}", rowproof_engine::quoted_column(&name)),
            _ => format!("{name}={value}"),
        };
        let texts = match written {
            Written::Switch(false) if self.form.stands_alone => return Ok(()),
            Written::Switch(true) if self.form.stands_alone => vec![None],
            _ if self.form.content == Content::Nothing => return Err(self.wrong_shape()),
            Written::One(text) => vec![Some(text)],
            Written::List(texts) if self.repeats => texts.into_iter().map(Some).collect(),
            Written::Pairs(pairs) if self.takes_pairs() => pairs.into_iter().map(pair).map(Some).collect(),
            _ => return Err(self.wrong_shape()),
        };
        if texts.is_empty() {
            // `only = []` must not come to mean every kind.
            return Err(
                Error::new(format!("`{}` is empty", self.key())).with_help("fill it in, or leave it out")
            );
        }
        let added = texts.iter().try_for_each(|text| (self.add)(options, text.as_deref().map(AsRef::as_ref)));
        added.map_err(|help| Error::new(format!("`{}` cannot take this value", self.key())).with_help(help))
    }

    fn wrong_shape(&self) -> Error {
        let (shape, example) = match self.form.content {
            Content::Nothing => ("true or false, without quotes", "true"),
            _ => ("text or a number", "\"…\""),
        };
        Error::new(format!("`{}` must be {shape}", self.key()))
            .with_help(format!("write {} = {example}", self.key()))
    }
}

impl Options {
    #[doc(hidden)]
    pub fn of_json(values: BTreeMap<String, Value>) -> Result<Options> {
        let mut options = Options::default();
        for (key, value) in values {
            let spec = Spec::named(&key).ok_or_else(|| {
                let keys: Vec<_> = ALL.iter().map(Spec::key).collect();
                Error::new(format!("`{key}` is not an option")).with_help(choices(&key, &keys))
            })?;
            spec.set(&mut options, Written::of_json(value).ok_or_else(|| spec.wrong_shape())?)?;
        }
        Ok(options)
    }

    /// A program sets the fields itself, so its values are held here to the rules for those that are written.
    pub(crate) fn check_values(&self) -> Result<()> {
        self.given().try_for_each(|(spec, texts)| spec.set(&mut Options::default(), Written::of(texts)))
    }
}

impl Serialize for Options {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.given().map(|(spec, texts)| (spec.key(), Written::of(texts))))
    }
}

impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Options, D::Error> {
        Options::of_json(BTreeMap::deserialize(deserializer)?).map_err(|error| {
            serde::de::Error::custom(format_args!("{error} ({})", error.help().unwrap_or_default()))
        })
    }
}
