//! Writing one value to the scratch table and reading it back, by the calls that a comparison and a repair make.

use rowproof_model::{
    Column, Connection, Constraints, Database, Edit, Edited, Error, Fields, Only, Output, Read, Result,
    RowBuf, Script, Sides, Table, TableName, Type, Value, Writer, read_all,
};

use super::samples::Sample;
use super::{OPTIONS, Trial};
use crate::Stop;
use crate::rule::{Allowances, Judgement, Rule};

const KEY: &[usize] = &[0];
const SHOWN_CHARS: usize = 40;
pub(super) const ANOTHER_KIND: &str = "the column is described as another kind of type";

/// How a write finds its row.
#[derive(Clone, Copy, PartialEq)]
enum By {
    Id,
    /// The value that is being tried is the key.
    Value,
    /// As in a table without a key.
    WholeRow,
}

pub(super) struct RoundTrip<'a> {
    database: &'a dyn Database,
    script: &'a dyn Script,
    /// What a session runs before a script's statements. `None` where scripts are refused.
    guard: Option<&'a [String]>,
    connection: Box<dyn Connection>,
    writer: Box<dyn Writer>,
    table: Table,
    constraints: Constraints,
    /// The row that is being tried.
    id: i64,
}

impl<'a> RoundTrip<'a> {
    pub(super) fn new(
        database: &'a dyn Database,
        script: &'a dyn Script,
        guard: Option<&'a [String]>,
        name: &TableName,
    ) -> Result<Self> {
        let mut connection = database.connect()?;
        let table = connection.describe(std::slice::from_ref(name))?.pop().ok_or_else(misdescribed)??;
        if !table.indexes.iter().any(|index| index.columns == KEY && index.is_key(&table)) {
            return Err(misdescribed());
        }
        let constraints = connection.constraints(&[&table])?.pop().ok_or_else(misdescribed)?;
        Ok(RoundTrip {
            database,
            script,
            guard,
            connection,
            writer: database.writer(&OPTIONS)?,
            table,
            constraints,
            id: 0,
        })
    }

    pub(super) fn try_type(&mut self, at: usize, sample: &Sample, stop: &Stop) -> Result<Trial> {
        let target = self.table.columns.get(at).ok_or_else(misdescribed)?.clone();
        let source = Column { kind: sample.kind.clone(), nullable: true, ..Column::default() };
        let mut trial =
            Trial { name: sample.name, declared: Some(target.declared.clone()), ..Trial::default() };
        let columns = Sides { source: &source, target: &target };
        let Some(rule) = exact_rule(columns) else {
            trial.failed.push(ANOTHER_KIND.to_owned());
            return Ok(trial);
        };
        for (place, value) in sample.values.as_row().values().enumerate() {
            stop.check()?;
            self.id += 1;
            let fitted = rule.fit(columns, value, false, &|value| self.script.objection(&target, value));
            let inserted = fitted.map_err(|objection| Error::new(format!("the column {objection}")));
            let inserted = inserted.and_then(|fitted| self.change(at, None, fitted.as_row().get(0), By::Id));
            // Refusing an edge value is safe. Refusing the first, plain value is a failure.
            let is_refused = inserted.is_err() && place > 0;
            let read = inserted
                .and_then(|()| self.compute(at, &source, value).map_err(|error| error.context("expression")));
            match read.and_then(|()| self.exercise(at, value, &rule, sample.is_key)) {
                Ok(()) => trial.passed += 1,
                Err(error) => {
                    let list = if is_refused { &mut trial.refused } else { &mut trial.failed };
                    list.push(format!("{}: {error}", shown(value)));
                    self.writer = self.database.writer(&OPTIONS)?;
                    self.connection = self.database.connect()?;
                }
            }
        }
        Ok(trial)
    }

    fn exercise(&mut self, at: usize, value: Value<'_>, rule: &Rule, is_key: bool) -> Result<()> {
        let row = self.expect(at, value, rule).map_err(|error| error.context("read"))?;
        let held = row.as_row().get(1);
        if let Some(held) = held.filter(|_| is_key) {
            let found = self.find(at, held, at).map_err(|error| error.context("lookup"))?;
            found.ok_or_else(|| Error::new("lookup: its row was not found"))?;
        }
        let (null, by) = (Some(Value::Null), if is_key { By::Value } else { By::Id });
        for (before, after, by, wanted) in [(held, null, by, Value::Null), (null, held, By::Id, value)] {
            let updated = self.change(at, before, after, by).and_then(|()| self.expect(at, wanted, rule));
            updated.map_err(|error| error.context("update"))?;
        }
        self.change(at, held, None, By::WholeRow).map_err(|error| error.context("delete"))?;
        self.expect_none(at).map_err(|error| error.context("delete"))?;
        self.exercise_script(at, held, value, rule).map_err(|error| error.context("script"))
    }

    /// The same writes by a script's statements, unless a script would refuse the value.
    fn exercise_script(
        &mut self,
        at: usize,
        held: Option<Value<'_>>,
        value: Value<'_>,
        rule: &Rule,
    ) -> Result<()> {
        let null = Some(Value::Null);
        let steps = [
            ("insert", None, held, Some(KEY), Some(value)),
            ("update", held, null, Some(KEY), null),
            ("update", null, held, Some(KEY), Some(value)),
            ("delete", held, None, None, None),
        ];
        let statements = steps.iter().map(|&(_, before, after, key, _)| {
            let edited = Edited { table: &self.table, constraints: &self.constraints, key };
            self.script.edit(edited, &self.edit(at, before, after))
        });
        let (Some(guard), Ok(statements)) = (self.guard, statements.collect::<Result<Vec<_>>>()) else {
            return Ok(());
        };
        guard.iter().try_for_each(|sql| self.writer.execute(sql))?;
        for ((name, .., wanted), sql) in steps.into_iter().zip(statements) {
            let outcome = self.writer.execute(&sql).and_then(|()| match wanted {
                Some(wanted) => self.expect(at, wanted, rule).map(drop),
                None => self.expect_none(at),
            });
            outcome.map_err(|error| error.context(name))?;
        }
        Ok(())
    }

    fn expect_none(&mut self, at: usize) -> Result<()> {
        let left = self.find(0, Value::integer(self.id), at)?;
        left.map_or(Ok(()), |_| Err(Error::new("its row is still there")))
    }

    /// Reads the value through an expression. A driver describes those less exactly, which can lose digits or bytes.
    fn compute(&mut self, at: usize, source: &Column, value: Value<'_>) -> Result<()> {
        if !matches!(source.kind, Type::Decimal { .. } | Type::Bytes) {
            return Ok(());
        }
        let name = &self.table.columns.get(at).ok_or_else(misdescribed)?.name;
        let target = self.connection.describe_expression(&self.table, name, name)?;
        let rule = exact_rule(Sides { source, target: &target }).ok_or_else(|| Error::new(ANOTHER_KIND))?;
        self.table.columns.push(target);
        let read = self.expect(self.table.columns.len() - 1, value, &rule);
        self.table.columns.pop();
        read.map(drop)
    }

    fn expect(&mut self, at: usize, value: Value<'_>, rule: &Rule) -> Result<RowBuf> {
        let row =
            self.find(0, Value::integer(self.id), at)?.ok_or_else(|| Error::new("its row was not found"))?;
        let held = row.as_row().get(1).ok_or_else(misdescribed)?;
        if rule.judge(Sides { source: value, target: held }, &mut Sides::default()) == Judgement::Different {
            return Err(Error::new(format!("it came back as {}", shown(held))));
        }
        Ok(row)
    }

    /// The present row's id and column `at`, if it is among those whose column `by` holds `value`.
    fn find(&mut self, by: usize, value: Value<'_>, at: usize) -> Result<Option<RowBuf>> {
        let (columns, keys) = ([0, at], [RowBuf::from_iter([value])]);
        let only = Some(Only::Keys { columns: &[by], keys: &keys });
        let rows = read_all(
            &mut *self.connection,
            &Read { only, ..Read::new(&self.table, Output::unordered(&columns)) },
        )?;
        Ok(rows.into_iter().find(|row| row.as_row().get(0) == Some(Value::integer(self.id))))
    }

    fn edit(&self, at: usize, before: Option<Value<'_>>, after: Option<Value<'_>>) -> Edit {
        let id = Value::integer(self.id);
        let new_id = before.is_none().then_some((0, id));
        Edit {
            before: before.map(|value| Fields::from_iter([(0, id), (at, value)])),
            after: after.map(|value| new_id.into_iter().chain([(at, value)]).collect()),
            copies: before.is_some().into(),
        }
    }

    /// One transaction, as in a repair: the row is locked, and then written.
    fn change(
        &mut self,
        at: usize,
        before: Option<Value<'_>>,
        after: Option<Value<'_>>,
        by: By,
    ) -> Result<()> {
        let key = [if by == By::Value { at } else { 0 }];
        let key = (by != By::WholeRow).then_some(&key[..]);
        let edited = Edited { table: &self.table, constraints: &self.constraints, key };
        let (edit, keys) = (self.edit(at, before, after), [RowBuf::from_iter([Value::integer(self.id)])]);
        let only = Some(Only::Keys { columns: KEY, keys: &keys });
        self.writer.begin(&[edited])?;
        self.writer.read(&Read { only, ..Read::new(&self.table, Output::unordered(KEY)) }, true)?;
        self.writer.apply(edited, &[edit])?;
        self.writer.commit()
    }
}

pub(super) fn exact_rule(columns: Sides<&Column>) -> Option<Rule> {
    Rule::choose(columns, &Allowances { exact: true, ..Allowances::default() })
}

fn misdescribed() -> Error {
    Error::new("the catalog does not describe the scratch table as it was created")
        .with_help("do not rely on this driver; try another version of it")
}

pub(super) fn shown(value: Value<'_>) -> String {
    let text = value.to_string();
    let short: String = text.chars().take(SHOWN_CHARS).collect();
    let short = if short.len() < text.len() {
        format!("{short}… ({} characters)", text.chars().count())
    } else {
        short
    };
    if matches!(value, Value::Text(_)) { format!("'{short}'") } else { short }
}
