//! A table's rules, applied to whole rows.

use std::ops::Range;

use rowproof_model::{Row, RowBuf, Side, Sides};

use super::{Cause, Judgement, Leniency, Rule};

pub(crate) struct RowRules<'a> {
    pub rules: &'a [Rule],
    pub key_len: usize,
    spare: Sides<RowBuf>,
    /// What the last `judge` found: the columns that differ, and those that are equal only by leniency.
    pub different: Vec<usize>,
    pub lenient: Vec<(usize, Leniency)>,
}

impl<'a> RowRules<'a> {
    pub(crate) fn new(rules: &'a [Rule], key_len: usize) -> Self {
        RowRules { rules, key_len, spare: Sides::default(), different: Vec::new(), lenient: Vec::new() }
    }

    #[inline]
    pub(crate) fn write_key(&mut self, side: Side, row: Row<'_>, out: &mut Vec<u8>) {
        self.write_columns(side, row, 0..self.key_len, |_| true, out);
    }

    /// The key bytes of those of `columns` whose rules are `chosen`.
    #[inline]
    pub(crate) fn write_columns(
        &mut self,
        side: Side,
        row: Row<'_>,
        columns: Range<usize>,
        chosen: impl Fn(&Rule) -> bool,
        out: &mut Vec<u8>,
    ) {
        for (rule, cell) in self.rules[..columns.end].iter().zip(row.cells()).skip(columns.start) {
            if chosen(rule) {
                rule.write_key(side, cell.value(), &mut self.spare[side], out);
            }
        }
    }

    /// Whether the rows are equal.
    pub(crate) fn judge(&mut self, rows: Sides<Row<'_>>) -> bool {
        self.different.clear();
        self.lenient.clear();
        let mut rest = rows;
        for (at, rule) in self.rules.iter().enumerate() {
            let Some((source, target)) = rest.source.split_first().zip(rest.target.split_first()) else {
                break;
            };
            rest = Sides { source: source.1, target: target.1 };
            if source.0 != target.0 {
                match rule
                    .judge(Sides { source: source.0.value(), target: target.0.value() }, &mut self.spare)
                {
                    Judgement::Equal => {}
                    Judgement::Lenient(why) => self.lenient.push((at, why)),
                    Judgement::Different => self.different.push(at),
                }
                if rest.source == rest.target {
                    break;
                }
            }
        }
        self.different.is_empty()
    }

    /// The columns in which an option would explain a finding. `columns` are those that differ.
    pub(crate) fn causes(&mut self, rows: Sides<Option<Row<'_>>>, columns: &[usize]) -> Vec<(usize, Cause)> {
        let (rules, spare) = (self.rules, &mut self.spare);
        let (side, row) = match rows {
            Sides { source: Some(source), target: Some(target) } => {
                let cause = |&at: &usize| {
                    let rule = rules.get(at).filter(|rule| !rule.alike)?;
                    let values = Sides { source: source.get(at)?, target: target.get(at)? };
                    Some((at, rule.cause_of_change(values, spare)?))
                };
                return columns.iter().filter_map(cause).collect();
            }
            Sides { source: Some(row), .. } => (Side::Source, row),
            Sides { target: Some(row), .. } => (Side::Target, row),
            _ => return Vec::new(),
        };
        let key = rules[..self.key_len].iter().zip(row.values()).enumerate();
        key.filter_map(|(at, (rule, value))| {
            Some((at, rule.cause_of_absence(side, value, &mut spare[side])?))
        })
        .collect()
    }

    /// The row's key as it is stored, if reports show it converted.
    pub(crate) fn held_key(&self, side: Side, row: Row<'_>) -> Option<RowBuf> {
        let converts = self.rules[..self.key_len].iter().any(|rule| rule.converts(side));
        converts.then(|| row.split_at(self.key_len).0.to_buf())
    }

    /// The row as reports show it.
    pub(crate) fn shown(&mut self, side: Side, row: Row<'_>) -> RowBuf {
        let mut shown = RowBuf::new();
        self.show(side, row, &mut shown);
        shown
    }

    /// Like `shown`, into a buffer that is used again.
    pub(crate) fn show(&mut self, side: Side, row: Row<'_>, shown: &mut RowBuf) {
        shown.clear();
        if self.rules.iter().all(|rule| !rule.converts(side)) {
            return shown.push_row(row);
        }
        for (rule, value) in self.rules.iter().zip(row.values()) {
            shown.push(rule.read(side, value, &mut self.spare[side]));
        }
    }
}
