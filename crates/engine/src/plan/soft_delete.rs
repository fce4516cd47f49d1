//! Soft deletes: a column that marks rows as deleted.

use rowproof_model::{
    Column, DateTime, Deletion, Error, NANOS_PER_SECOND, Result, RowBuf, Sides, Table, Type, Value,
};

use super::derived::find_stored;
use super::names;
use super::picking::Mark;
use crate::SoftDelete;
use crate::rule::{Allowances, EpochUnit, Rule, epoch_advice, is_same_as_stored};

#[derive(Clone)]
pub(crate) struct SoftDeleteColumn {
    pub column: usize,
    /// The value in a live row, as a row of one value.
    pub live: RowBuf,
    pub deleted: MarkerValue,
    deletion: Deletion,
}

impl SoftDeleteColumn {
    pub(super) fn new(
        table: &Table,
        given: &SoftDelete,
        now: DateTime,
        epoch: impl FnOnce(usize) -> Option<EpochUnit>,
    ) -> Result<SoftDeleteColumn> {
        let at = find_stored(table, &given.column).ok_or_else(|| {
            let hint =
                names::suggestion(&given.column, table.columns.iter().map(|column| column.name.as_str()));
            Error::new("there is no such column").with_help(format!("{hint}check its spelling"))
        })?;
        let (column, words) = (&table.columns[at], words(&table.columns[at], given)?);
        let mark = MarkerValue::new(column, words[1], now, epoch(at))?;
        let (live, deleted) =
            (MarkerValue::new(column, words[0], now, None)?.fit(column)?, mark.fit(column)?);
        if live == deleted || words[1] == NULL || words[0] == NOW {
            return Err(Error::new(format!(
                "{} and {} cannot tell live rows from deleted ones",
                words[0], words[1]
            ))
            .with_help("give two different values: only the first may be null, and only the second now"));
        }
        let marks_vary = words[0] == NULL || words[1] == NOW;
        let deletion = if marks_vary { Deletion::IsNot(live.clone()) } else { Deletion::Is(deleted) };
        Ok(SoftDeleteColumn { column: at, live, deleted: mark, deletion })
    }

    pub(crate) fn marks(&self, held: Value<'_>) -> bool {
        let is = |value: &RowBuf| value.as_row().values().any(|value| is_same_as_stored(value, held));
        match &self.deletion {
            Deletion::Is(deleted) => is(deleted),
            Deletion::IsNot(live) => !held.is_null() && !is(live),
        }
    }

    /// The value that decides whether a row is deleted.
    pub(crate) fn decisive(&self) -> Option<Value<'_>> {
        let (Deletion::Is(value) | Deletion::IsNot(value)) = &self.deletion;
        value.as_row().get(0)
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { column: self.column, sign: Sign::Given(self.deletion.clone()) }
    }
}

/// What shows that a row is deleted. NULL never does.
#[derive(Clone)]
pub(crate) enum Sign {
    True,
    False,
    /// Any value but empty text, which is how a file of text may hold NULL.
    Set,
    Word(&'static str),
    Given(Deletion),
}

impl Sign {
    /// `None` if the value should be true or false, and is neither.
    pub(crate) fn is_shown_by(&self, held: Value<'_>) -> Option<bool> {
        // A file of JSON holds `true` where a database holds 1.
        let is = |value: &RowBuf| {
            let means = |value| matches!(held, Value::Bool(held) if truth(value) == Some(held));
            value.as_row().values().any(|value| is_same_as_stored(value, held) || means(value))
        };
        match self {
            _ if held.is_null() => Some(false),
            Sign::Given(Deletion::Is(deleted)) => Some(is(deleted)),
            Sign::Given(Deletion::IsNot(live)) => Some(!is(live)),
            _ if held == Value::text("") => Some(false),
            Sign::True => truth(held),
            Sign::False => truth(held).map(|truth| !truth),
            Sign::Set => Some(true),
            Sign::Word(word) => Some(held == Value::text(word)),
        }
    }

    /// The same for a server to apply, unless it depends on how `column` spells its values.
    pub(super) fn as_deletion(&self, column: &Column) -> Option<Deletion> {
        let one = |value| RowBuf::from_iter([value]);
        match (self, &column.kind) {
            (Sign::Given(deletion), _) => Some(deletion.clone()),
            _ if column.loose => None,
            (Sign::True, Type::Boolean) => Some(Deletion::Is(one(Value::Bool(true)))),
            (Sign::False, Type::Boolean) => Some(Deletion::Is(one(Value::Bool(false)))),
            (Sign::Set, Type::Timestamp { .. } | Type::Instant { .. }) => {
                Some(Deletion::IsNot(one(Value::Null)))
            }
            _ => None,
        }
    }

    /// To follow the column's name.
    pub(super) fn description(&self) -> String {
        let with = |verb, value: &RowBuf| value.as_row().values().map(|it| format!("{verb} {it}")).collect();
        match self {
            Sign::True => "is true".to_owned(),
            Sign::False => "is false".to_owned(),
            Sign::Set => "is not NULL".to_owned(),
            Sign::Word(word) => format!("is {word}"),
            Sign::Given(Deletion::Is(deleted)) => with("is", deleted),
            Sign::Given(Deletion::IsNot(live)) => with("is not", live),
        }
    }
}

fn truth(value: Value<'_>) -> Option<bool> {
    let is_among =
        |text: &[u8], words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    match value {
        Value::Bool(truth) => Some(truth),
        Value::Number(number) => number.as_i64().filter(|it| matches!(it, 0 | 1)).map(|it| it == 1),
        Value::Text(text) if is_among(text, ["true", "t", "1"]) => Some(true),
        Value::Text(text) if is_among(text, ["false", "f", "0"]) => Some(false),
        _ => None,
    }
}

const NULL: &str = "null";
const NOW: &str = "now";

/// For a live row, and for a deleted one.
fn words<'a>(column: &Column, given: &'a SoftDelete) -> Result<[&'a str; 2]> {
    let usual = match column.kind {
        Type::Date | Type::Timestamp { .. } | Type::Instant { .. } => Some((NULL, NOW)),
        Type::Boolean | Type::Integer { .. } | Type::Decimal { .. } => Some(("0", "1")),
        _ => None,
    };
    let live = given.live.as_deref().or(usual.map(|(live, _)| live));
    let deleted = given.deleted.as_deref().or(usual.map(|(_, deleted)| deleted));
    let keyword =
        |word: &'a str| [NULL, NOW].into_iter().find(|key| key.eq_ignore_ascii_case(word)).unwrap_or(word);
    live.zip(deleted).map(|(live, deleted)| [live, deleted].map(keyword)).ok_or_else(|| {
        Error::new("its type does not say which values mean what")
            .with_help(format!("give them, as in {}=LIVE,DELETED", column.name))
    })
}

/// The live or the deleted value, with the rule that converts it to the column's type.
#[derive(Clone)]
pub(crate) struct MarkerValue {
    source: Column,
    value: RowBuf,
    rule: Rule,
    is_now: bool,
}

impl MarkerValue {
    fn new(column: &Column, word: &str, now: DateTime, epoch: Option<EpochUnit>) -> Result<MarkerValue> {
        let now = DateTime { nanos: now.nanos - now.nanos % NANOS_PER_SECOND, ..now };
        let epoch = epoch.filter(|_| word == NOW);
        let number = match word.to_lowercase().as_str() {
            "false" => Some(0),
            "true" => Some(1),
            digits => digits.parse().ok(),
        };
        let (kind, value) = match (&column.kind, word, number) {
            (_, NULL, _) => (column.kind.clone(), Value::Null),
            (_, NOW, _) if epoch == Some(EpochUnit::Days) => (Type::Date, Value::Date(now.date)),
            (Type::Date, NOW, _) => (Type::Date, Value::Date(now.date)),
            (Type::Instant { .. }, NOW, _) => (column.kind.clone(), Value::Instant(now)),
            (_, NOW, _) => (Type::Timestamp { digits: 0 }, Value::Timestamp(now)),
            (Type::Text { .. } | Type::Enum, _, _) | (_, _, None) => (Type::TEXT, Value::text(word)),
            (_, _, Some(number)) => (Type::signed(64), Value::integer(number)),
        };
        let source = Column { kind, ..Column::default() };
        let columns = Sides { source: &source, target: column };
        let Some(rule) = Rule::choose(columns, &Allowances { epoch, ..Allowances::default() }) else {
            let error = unfit(column, &format!("cannot hold {word}"));
            let may_count = word == NOW && Rule::would_take_epoch(columns);
            return Err(if may_count { error.with_help(epoch_advice(&column.name)) } else { error });
        };
        Ok(MarkerValue { source, value: RowBuf::from_iter([value]), rule, is_now: word == NOW })
    }

    /// A row of the one value as `column` holds it.
    pub(crate) fn fit(&self, column: &Column) -> Result<RowBuf> {
        let value = self.value.as_row().get(0).unwrap_or(Value::Null);
        let columns = Sides { source: &self.source, target: column };
        self.rule.fit(columns, value, false, &|_| None).map_err(|objection| {
            if self.rule.lacks_epoch(value, None) {
                Error::new(format!("`{}` {objection}", column.name)).with_help(epoch_advice(&column.name))
            } else {
                unfit(column, &objection)
            }
        })
    }

    /// The rule, if it must learn how the column spells times. Only `now` does: other values must match the filter.
    pub(crate) fn rule_in_need_of_form(&mut self, column: &Column) -> Option<&mut Rule> {
        let columns = Sides { source: &self.source, target: column };
        (self.is_now && self.rule.needs_time_form(columns)).then_some(&mut self.rule)
    }
}

fn unfit(column: &Column, objection: &str) -> Error {
    Error::new(format!("it {objection}"))
        .with_help(format!("give its values, as in {}=LIVE,DELETED", column.name))
}
