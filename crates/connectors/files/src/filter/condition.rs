//! A filter's tree, and its truth for one row or for any of many. `None` is SQL's unknown.

use std::cmp::Ordering;

use rowproof_model::{Error, Result, Row, RowBuf, Value};

use super::domain::{Domain, is_alike, order};
use crate::csv::cells::{is_marker, null_or_text};
use crate::file::Extent;

pub(super) enum Condition {
    Constant(Option<bool>),
    All(Vec<Condition>),
    Not(Box<Condition>),
    IsTrue(Box<Condition>),
    IsNull(Tested),
    /// The column against some values, which are ascending. Only equality has more than one.
    Against(Tested, Operator, Vec<RowBuf>),
    Columns(Tested, Operator, Tested),
}

/// A column, as it is compared.
pub(super) struct Tested {
    pub position: usize,
    pub name: String,
    pub domain: Domain,
    /// Whether text such as `NULL` or `N/A` may stand for NULL in it.
    pub may_spell_null: bool,
    /// If so, a point in its text marks thousands.
    pub has_decimal_comma: bool,
}

/// Whether it holds where the left value is less than the right, equal to it, and greater.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Operator([bool; 3]);

impl Operator {
    pub const EQUAL: Operator = Operator([false, true, false]);
    pub const UNEQUAL: Operator = Operator([true, false, true]);
    pub const AT_MOST: Operator = Operator([true, true, false]);
    pub const AT_LEAST: Operator = Operator([false, true, true]);

    pub fn of(word: &str) -> Option<Operator> {
        Some(match word {
            "=" => Operator::EQUAL,
            "<>" | "!=" => Operator::UNEQUAL,
            "<" => Operator([true, false, false]),
            "<=" => Operator::AT_MOST,
            ">" => Operator([false, false, true]),
            ">=" => Operator::AT_LEAST,
            _ => return None,
        })
    }

    /// For the same values the other way round.
    pub fn mirrored(self) -> Operator {
        let [less, equal, greater] = self.0;
        Operator([greater, equal, less])
    }

    pub fn needs_order(self) -> bool {
        self.0[0] != self.0[2]
    }

    pub fn holds(self, order: Ordering) -> bool {
        self.0[(order as i8 + 1) as usize]
    }
}

/// What a condition may be for some row. It errs towards more.
#[derive(Clone, Copy)]
pub(super) struct Outcomes {
    pub may_be_true: bool,
    may_be_false: bool,
    may_be_unknown: bool,
}

impl Outcomes {
    const ANY: Outcomes = Outcomes { may_be_true: true, may_be_false: true, may_be_unknown: true };

    fn only(truth: Option<bool>) -> Outcomes {
        Outcomes {
            may_be_true: truth == Some(true),
            may_be_false: truth == Some(false),
            may_be_unknown: truth.is_none(),
        }
    }
}

impl Condition {
    pub fn all(mut conditions: Vec<Condition>) -> Condition {
        if conditions.len() == 1 { conditions.remove(0) } else { Condition::All(conditions) }
    }

    pub fn any(conditions: Vec<Condition>) -> Condition {
        Condition::all(conditions.into_iter().map(|one| one.negated(true)).collect()).negated(true)
    }

    pub fn negated(self, is_negated: bool) -> Condition {
        match self {
            same if !is_negated => same,
            Condition::Not(inner) => *inner,
            other => Condition::Not(Box::new(other)),
        }
    }

    pub fn truth(&self, row: Row<'_>) -> Result<Option<bool>> {
        Ok(match self {
            Condition::Constant(truth) => *truth,
            Condition::All(conditions) => {
                // A doubt matters only if nothing else decides. So skipping rows hides no error that reading them gives.
                let mut all = Ok(Some(true));
                for condition in conditions {
                    match condition.truth(row) {
                        Ok(Some(false)) => return Ok(Some(false)),
                        Ok(Some(true)) => {}
                        other => all = all.and(other),
                    }
                }
                all?
            }
            Condition::Not(inner) => inner.truth(row)?.map(|truth| !truth),
            Condition::IsTrue(inner) => Some(inner.truth(row)? == Some(true)),
            Condition::IsNull(column) => Some(column.value(row)?.is_none()),
            Condition::Against(column, operator, others) => {
                column.value(row)?.map(|value| column.against(value, *operator, others)).transpose()?
            }
            Condition::Columns(left, operator, right) => {
                let Some((one, other)) = left.value(row)?.zip(right.value(row)?) else {
                    return Ok(None);
                };
                let other = RowBuf::from_iter([right.read(other, &mut String::new())?]);
                Some(left.against(one, *operator, &[other])?)
            }
        })
    }

    pub fn outcomes(&self, extents: &[Option<Extent>]) -> Outcomes {
        let extent = |position: usize| extents.get(position).and_then(Option::as_ref);
        match self {
            Condition::Constant(truth) => Outcomes::only(*truth),
            Condition::All(conditions) => {
                let each = conditions.iter().map(|condition| condition.outcomes(extents));
                each.fold(Outcomes::only(Some(true)), |all, one| Outcomes {
                    may_be_true: all.may_be_true && one.may_be_true,
                    may_be_false: all.may_be_false || one.may_be_false,
                    may_be_unknown: all.may_be_unknown || one.may_be_unknown,
                })
            }
            Condition::Not(inner) => {
                let inner = inner.outcomes(extents);
                Outcomes { may_be_true: inner.may_be_false, may_be_false: inner.may_be_true, ..inner }
            }
            Condition::IsTrue(inner) => {
                let inner = inner.outcomes(extents);
                Outcomes {
                    may_be_false: inner.may_be_false || inner.may_be_unknown,
                    may_be_unknown: false,
                    ..inner
                }
            }
            Condition::IsNull(column) => extent(column.position).map_or(Outcomes::ANY, |extent| Outcomes {
                may_be_true: extent.has_nulls,
                may_be_false: extent.has_values,
                may_be_unknown: false,
            }),
            Condition::Against(column, operator, others) => {
                extent(column.position).map_or(Outcomes::ANY, |extent| {
                    let (passes, fails) = column.within(extent, *operator, others).unwrap_or((true, true));
                    Outcomes {
                        may_be_true: extent.has_values && passes,
                        may_be_false: extent.has_values && fails,
                        may_be_unknown: extent.has_nulls,
                    }
                })
            }
            Condition::Columns(..) => Outcomes::ANY,
        }
    }
}

pub(super) fn first(row: &RowBuf) -> Value<'_> {
    row.as_row().get(0).unwrap_or(Value::Null)
}

impl Tested {
    /// `None` for NULL.
    fn value<'a>(&self, row: Row<'a>) -> Result<Option<Value<'a>>> {
        match row.get(self.position) {
            Some(Value::Text(word @ [_, ..])) if self.may_spell_null && is_marker(word) => {
                Err(null_or_text(word).context(format!("in the filter's `{}`", self.name)))
            }
            value => Ok(value.filter(|value| !value.is_null())),
        }
    }

    fn read<'a>(&self, value: Value<'a>, spare: &'a mut String) -> Result<Value<'a>> {
        let is_grouped = self.has_decimal_comma
            && self.domain.is_number()
            && matches!(value, Value::Text(text) if text.contains(&b'.'));
        self.domain.read(value, spare).filter(|_| !is_grouped).ok_or_else(|| {
            let fault = format!("which the filter cannot read as {}", self.domain.name());
            Error::new(format!("`{}` holds `{value}`, {fault}", self.name))
                .quoting(format!("`{}` holds a value {fault}", self.name))
                .with_help(
                    "mend the value, or compare the column as text, as in COLUMN COLLATE \"C\" = 'text'",
                )
        })
    }

    fn against(&self, value: Value<'_>, operator: Operator, others: &[RowBuf]) -> Result<bool> {
        let mut spare = String::new();
        let value = self.read(value, &mut spare)?;
        let found = match others {
            [only] => order(value, first(only)),
            _ => others
                .binary_search_by(|other| order(first(other), value))
                .map_or(Ordering::Less, |_| Ordering::Equal),
        };
        if self.domain == Domain::CollatedText
            && found.is_ne()
            && let Some(other) = others.iter().map(first).find(|&other| is_alike(value, other))
        {
            let name = &self.name;
            return Err(Error::new(format!("`{name}` holds '{value}', which the database may take for '{other}'"))
                .quoting(format!("`{name}` holds text which the database may take for the filter's"))
                .with_help(format!(
                    "list both spellings with IN, or compare bytes, as in {name} COLLATE \"C\" = 'text' (in MySQL \
                     utf8mb4_0900_bin, and in MariaDB utf8mb4_nopad_bin)"
                )));
        }
        Ok(operator.holds(found))
    }

    /// Whether a value within `extent` may pass, and whether one may fail. `None` if its bounds do not tell.
    fn within(&self, extent: &Extent, operator: Operator, others: &[RowBuf]) -> Option<(bool, bool)> {
        let bounds = extent.bounds.as_ref()?.as_row();
        let (least, greatest) = (bounds.get(0)?, bounds.get(1)?);
        if least == greatest {
            return self.against(least, operator, others).ok().map(|holds| (holds, !holds));
        }
        // The bounds of text are in the order of its bytes, and not of what it spells.
        if matches!(least, Value::Text(_)) && self.domain != Domain::Text {
            return None;
        }
        let (mut low, mut high) = (String::new(), String::new());
        let (least, greatest) = (self.domain.read(least, &mut low)?, self.domain.read(greatest, &mut high)?);
        let may_be = |found: Ordering| {
            others.iter().map(first).any(|other| match found {
                Ordering::Less => order(least, other).is_lt(),
                Ordering::Equal => order(least, other).is_le() && order(greatest, other).is_ge(),
                Ordering::Greater => order(greatest, other).is_gt(),
            })
        };
        let possible =
            [Ordering::Less, Ordering::Equal, Ordering::Greater].into_iter().filter(|&found| may_be(found));
        let holds = possible.map(|found| operator.holds(found));
        Some((holds.clone().any(|holds| holds), holds.clone().any(|holds| !holds)))
    }
}
