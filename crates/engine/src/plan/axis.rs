//! An axis is what a table is split by: its key, another unique index, or its pages. A chunk is a range of an axis.

use rowproof_model::{Column, Index, KeyRange, Order, Range, Row, RowBuf, Side, Table, Type, Value};

use super::TablePlan;

/// Chunks start at this size, so that a slow server or a table full of differences shows early, and then grow.
pub(crate) const FIRST_ROWS: u64 = 64 * 1024;

/// Splitting by pages or by a scattered index is costly, so such a table is read whole up to this size.
pub(crate) const COSTLY_SPLIT_ROWS: u64 = 4 * 1024 * 1024;

pub(crate) enum Axis {
    /// The key, which both sides order alike. `side` supplies the bounds.
    Shared {
        side: Side,
    },
    /// One side's own unique index, in that side's own order.
    Own {
        side: Side,
        columns: Vec<usize>,
        sequential: bool,
    },
    /// The table's pages. An update can move a row between chunks, which `Reader::along_own_axis` guards against.
    Pages {
        side: Side,
        /// Its rows never move, so it is split as readily as a key is.
        is_file: bool,
    },
    Whole {
        side: Side,
    },
}

/// A half-open range along an axis. A page number is a row of one integer.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Chunk {
    pub from: Option<RowBuf>,
    pub to: Option<RowBuf>,
    /// Whether it cannot be halved, in which case a time limit of our own would be pointless.
    pub indivisible: bool,
}

impl Axis {
    pub(crate) fn shared(plan: &TablePlan) -> Axis {
        let larger_target =
            plan.tables.target.rows > plan.tables.source.rows.map(|rows| rows.saturating_mul(2));
        Axis::Shared { side: if larger_target { Side::Target } else { Side::Source } }
    }

    /// The axis for reading one side in any order. `changing` says that its rows are being written.
    pub(crate) fn own(table: &Table, side: Side, changing: bool) -> Axis {
        let usable = |index: &&Index| {
            let ranges = |column: &Column| !column.nullable && column.order >= Order::Own;
            index.unique && index.columns.iter().all(|&at| table.columns.get(at).is_some_and(ranges))
        };
        if crate::union::is_merged(table) {
            // Each source is split along an axis of its own, in `Reader::each_part`.
            return Axis::Whole { side };
        }
        match table.indexes.iter().filter(usable).max_by_key(|index| (index.sequential, index.primary)) {
            Some(index) if index.sequential || changing || table.storage.is_none() => {
                Axis::Own { side, columns: index.columns.clone(), sequential: index.sequential }
            }
            _ if table.storage.is_some() => Axis::Pages { side, is_file: table.is_file },
            _ => Axis::Whole { side },
        }
    }

    /// For a table whose rows are moving between its pages.
    pub(crate) fn without_pages(table: &Table, side: Side) -> Axis {
        match Axis::own(table, side, true) {
            Axis::Pages { .. } => Axis::Whole { side },
            by_index => by_index,
        }
    }

    pub(crate) fn side(&self) -> Side {
        let (Axis::Shared { side }
        | Axis::Own { side, .. }
        | Axis::Pages { side, .. }
        | Axis::Whole { side }) = self;
        *side
    }

    pub(crate) fn can_split(&self) -> bool {
        !matches!(self, Axis::Whole { .. })
    }

    pub(crate) fn is_costly_to_split(&self) -> bool {
        !matches!(
            self,
            Axis::Shared { .. } | Axis::Own { sequential: true, .. } | Axis::Pages { is_file: true, .. }
        )
    }

    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Axis::Shared { .. } | Axis::Own { .. } => "in ranges of its key",
            Axis::Pages { is_file: true, .. } => "in pieces if it is large",
            Axis::Pages { .. } => "in ranges of pages if it is large",
            Axis::Whole { .. } => "by one query, since it has nothing to split by",
        }
    }

    /// The columns whose values bound a range on `side`.
    pub(crate) fn columns<'a>(&'a self, plan: &'a TablePlan, side: Side) -> &'a [usize] {
        match self {
            Axis::Shared { .. } => plan.key_columns(side),
            Axis::Own { columns, .. } => columns,
            Axis::Pages { .. } | Axis::Whole { .. } => &[],
        }
    }

    pub(crate) fn range(&self, plan: &TablePlan, side: Side, chunk: &Chunk) -> Range {
        // In a live run a read of a whole table sees its newest version. Pages are always of the one that was planned.
        let needs_pages = plan.live && matches!(self, Axis::Pages { is_file: true, .. });
        if chunk.from.is_none() && chunk.to.is_none() && !needs_pages {
            return Range::All;
        }
        if let Axis::Pages { .. } = self {
            let page = |bound: &Option<RowBuf>| u64::try_from(first_integer(bound.as_ref()?.as_row())?).ok();
            return Range::Storage { from: page(&chunk.from), to: page(&chunk.to) };
        }
        let columns = self.columns(plan, side);
        let bound = |bound: &Option<RowBuf>| {
            let values = bound.as_ref()?.as_row().values().zip(columns);
            Some(values.map(|(value, &at)| as_kind(value, &plan.tables[side].columns[at].kind)).collect())
        };
        Range::Keys(KeyRange { columns: columns.to_vec(), from: bound(&chunk.from), to: bound(&chunk.to) })
    }

    /// The longest prefix of a key from `side` that every side on this axis can use as a bound.
    pub(crate) fn bound(&self, plan: &TablePlan, side: Side, key: Row<'_>) -> Option<RowBuf> {
        let column = |side: Side, at: usize| &plan.tables[side].columns[self.columns(plan, side)[at]];
        let usable = |&(at, value): &(usize, Value<'_>)| match self {
            Axis::Shared { .. } => Side::BOTH.iter().all(|&side| is_plain(value, column(side, at))),
            _ => !column(side, at).loose || is_plain(value, column(side, at)),
        };
        let bound: RowBuf = key.values().enumerate().take_while(usable).map(|(_, value)| value).collect();
        let whole = bound.as_row() == key;
        (whole || (matches!(self, Axis::Shared { .. }) && bound != RowBuf::new())).then_some(bound)
    }
}

pub(crate) fn first_integer(row: Row<'_>) -> Option<i128> {
    row.get(0)?.as_i128()
}

/// Whether any engine can spell `value` for `column`, and order it as we do.
fn is_plain(value: Value<'_>, column: &Column) -> bool {
    let years = if matches!(column.kind, Type::Instant { .. }) { 1971..=2037 } else { 1001..=9998 };
    let on_calendar = |date: rowproof_model::Date| years.contains(&date.year) && date.days().is_some();
    match value {
        Value::Number(number) if column.loose => number.as_i64().is_some(),
        Value::Number(number) => column.kind != Type::Boolean && number.to_string().len() <= 30,
        Value::Bool(_) => column.kind == Type::Boolean,
        Value::Text(text) => {
            matches!(column.kind, Type::Text { .. }) && text.iter().all(|byte| (b' '..=b'~').contains(byte))
        }
        Value::Bytes(_) | Value::Uuid(_) => true,
        Value::Date(date) => on_calendar(date),
        Value::Timestamp(moment) | Value::Instant(moment) => on_calendar(moment.date),
        Value::Time(time) => (0..rowproof_model::NANOS_PER_DAY).contains(&time.0),
        _ => false,
    }
}

/// A timestamp and an instant are ordered together only when the timestamp is in UTC.
fn as_kind<'a>(value: Value<'a>, kind: &Type) -> Value<'a> {
    match (value, kind) {
        (Value::Timestamp(moment), Type::Instant { .. }) => Value::Instant(moment),
        (Value::Instant(moment), Type::Timestamp { .. }) => Value::Timestamp(moment),
        _ => value,
    }
}
