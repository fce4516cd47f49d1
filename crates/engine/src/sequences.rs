//! Finding sequences of the target whose next value is already in use.

use rowproof_model::{
    Direction, Error, KeyRange, Order, Output, Range, Read, Result, RowBuf, Sequence, Side, Type, Window,
};

use crate::scan::{Ahead, Reader};

/// How many rows one look takes. Some engines put NULLs first, and a few rows more cost nothing.
const WINDOW: usize = 64;

/// The highest value in one side's `column`, or the lowest for a descending sequence.
fn furthest(reader: &Reader<'_>, sequence: &Sequence, side: Side, column: usize) -> Result<Option<i128>> {
    let each = reader.for_each_source(side, |reader| {
        if reader.plan.tables[side].is_file {
            return furthest_in_file(reader, sequence, side, column);
        }
        Ok(last_values(reader, side, column, sequence.ascending, &Range::All)?.into_iter().flatten().next())
    })?;
    Ok(each.into_iter().flatten().max_by_key(|value| value.saturating_mul(direction(sequence))))
}

/// The last few values of `column` within `range`, the last of all first. NULL is `None`.
fn last_values(
    reader: &Reader<'_>,
    side: Side,
    column: usize,
    ascending: bool,
    range: &Range,
) -> Result<Vec<Option<i128>>> {
    let direction = if ascending { Direction::Descending } else { Direction::Ascending };
    let window = Some(Window { direction, skip: 0, take: WINDOW as u64 });
    let rows = reader.probe(side, Output::Rows { columns: &[column], order: &[column], window }, range)?;
    Ok(rows.iter().map(|row| row.as_row().get(0)?.as_i128()).collect())
}

/// The values of `column` that lie from a sequence's `next` value to its `end`, the furthest first, and whether those
/// are all. It takes one query for a few rows.
pub(crate) fn values_ahead(
    reader: &Reader<'_>,
    side: Side,
    column: usize,
    (next, end): (i128, i128),
    ascending: bool,
) -> Result<(Vec<i128>, bool)> {
    let (least, most) = if ascending { (next, end) } else { (end, next) };
    let bound = |value: i128| {
        let mut row = RowBuf::new();
        row.push_decimal(value, 0);
        Some(row)
    };
    let described = &reader.plan.tables[side].columns[column];
    let is_number = matches!(described.kind, Type::Integer { .. } | Type::Decimal { .. });
    let range = match is_number && !described.nullable && described.order == Order::Canonical {
        true => Range::Keys(KeyRange {
            columns: vec![column],
            from: bound(least),
            to: bound(most.saturating_add(1)),
        }),
        false => Range::All,
    };
    let values = last_values(reader, side, column, ascending, &range)?;
    let is_passed = |value: &i128| if ascending { *value < next } else { *value > next };
    let is_all = values.len() < WINDOW || (is_number && values.iter().flatten().any(is_passed));
    Ok((values.into_iter().flatten().filter(|value| (least..=most).contains(value)).collect(), is_all))
}

/// A file cannot sort its rows, so all are read.
fn furthest_in_file(
    reader: &Reader<'_>,
    sequence: &Sequence,
    side: Side,
    column: usize,
) -> Result<Option<i128>> {
    let (columns, mut furthest) = ([column], None);
    let read = Read::new(&reader.plan.tables[side], Output::unordered(&columns));
    reader.each_batch_of(side, &mut *reader.context.connect(side)?, &read, |batch| {
        let values = batch.rows().filter_map(|row| row.get(0)?.as_i128());
        furthest = values.chain(furthest).max_by_key(|value| value.saturating_mul(direction(sequence)));
        Ok(())
    })?;
    Ok(furthest)
}

pub(crate) fn is_behind(sequence: &Sequence, furthest: i128) -> bool {
    if sequence.ascending { sequence.next <= furthest } else { sequence.next >= furthest }
}

fn direction(sequence: &Sequence) -> i128 {
    if sequence.ascending { 1 } else { -1 }
}

/// The value that the target's `sequence` must be moved past, or `None` if it is past every used value already. The
/// source's sequence counts too, since the rows with its last values may be deleted or uncommitted.
pub(crate) fn to_pass(reader: &Reader<'_>, sequence: &Sequence) -> Result<Option<i128>> {
    check_readable(sequence, Side::Target)?;
    let mut used = Vec::from_iter(furthest(reader, sequence, Side::Target, sequence.column)?);
    if let Some(column) = reader.plan.source_of(sequence.column) {
        used.extend(furthest(reader, sequence, Side::Source, column)?);
        for own in of_source(reader)?.iter().filter(|own| own.column == column) {
            check_readable(own, Side::Source)?;
            used.extend((own.ascending == sequence.ascending).then(|| own.next - direction(own)));
        }
    }
    let last = used.into_iter().max_by_key(|value| value.saturating_mul(direction(sequence)));
    Ok(last.filter(|last| may_be_behind(sequence, *last)))
}

/// Like `value_to_pass`, for a `sequence` that feeds no column. `own` is the source's sequence of the same name.
pub(crate) fn to_catch_up(sequence: &Sequence, own: &Sequence) -> Result<Option<i128>> {
    check_readable(sequence, Side::Target)?;
    check_readable(own, Side::Source)?;
    let last = (own.ascending == sequence.ascending).then(|| own.next.saturating_sub(direction(own)));
    Ok(last.filter(|last| may_be_behind(sequence, *last)))
}

/// A server does not show how far it has got within the values that it has cached.
fn may_be_behind(sequence: &Sequence, last: i128) -> bool {
    is_behind(sequence, last.saturating_add(direction(sequence) * sequence.cached))
}

fn of_source(reader: &Reader<'_>) -> Result<Vec<Sequence>> {
    let table = &reader.plan.tables.source;
    if table.query.is_some() {
        return Ok(Vec::new());
    }
    let found = reader.context.connect(Side::Source)?.sequences(&[table]);
    Ok(found.map_err(|error| error.on(Side::Source))?.concat())
}

fn check_readable(Sequence { name, is_hidden, .. }: &Sequence, side: Side) -> Result<()> {
    if !is_hidden {
        return Ok(());
    }
    Err(Error::new(format!("--sequences needs the position of {name}, which this user cannot read"))
        .with_help(format!("GRANT SELECT ON {name} to this user, and run again"))
        .on(side))
}

fn note(sequence: &Sequence, furthest: i128, redact: bool) -> String {
    let Sequence { name, next, .. } = sequence;
    let how =
        if redact { String::new() } else { format!(": it gives {next} next, and the rows reach {furthest}") };
    format!("the target's sequence {name} is behind{how}; `rowproof repair --sequences` moves it")
}

/// A note for each sequence that is behind. It is only a hint, so it reads only indexed columns and never fails.
pub(crate) fn notes(reader: &Reader<'_>, ahead: Option<&Ahead>) -> Vec<String> {
    let is_indexed = |sequence: &&Sequence| {
        reader.plan.tables.target.indexes.iter().any(|index| index.columns.first() == Some(&sequence.column))
    };
    let behind = |sequence: &Sequence| {
        let at = reader.plan.columns.target.iter().position(|&column| column == sequence.column);
        let furthest = match ahead.zip(at).filter(|_| reader.plan.filter(Side::Target).is_none()) {
            Some((ahead, at)) => {
                let values = ahead.rows(Side::Target).rows().filter_map(|row| row.get(at)?.as_i128());
                values.max_by_key(|value| value.saturating_mul(direction(sequence)))?
            }
            None => furthest(reader, sequence, Side::Target, sequence.column).ok()??,
        };
        is_behind(sequence, furthest).then(|| note(sequence, furthest, reader.strategy.redact))
    };
    reader
        .plan
        .sequences
        .iter()
        .filter(|sequence| !sequence.is_hidden)
        .filter(is_indexed)
        .filter_map(behind)
        .collect()
}
