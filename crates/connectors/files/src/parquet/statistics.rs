//! What a row group's statistics prove about a column.
//!
//! Only integers and text have bounds here. A float's leave out NaN, and writers have put INT96 and the decimals that
//! are stored as bytes in the wrong order.

use arrow_array::{Array, BinaryArray, Int64Array};
use parquet::basic::{ColumnOrder, SortOrder};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use rowproof_arrow::{Form, Meaning, Spare, Values};
use rowproof_model::RowBuf;

use super::schema::FileColumn;
use crate::file::Extent;

pub(super) fn extent(metadata: &ParquetMetaData, group: usize, column: &FileColumn) -> Option<Extent> {
    let &Form::Plain(meaning) = column.conversion.form() else { return None };
    let group = metadata.row_groups().get(group)?;
    let [chunk] = group.columns().get(column.leaves.clone())? else { return None };
    let statistics = chunk.statistics()?;
    let order =
        metadata.file_metadata().column_orders().and_then(|all| all.get(column.leaves.start)).copied();
    let stored = |array: &dyn Array| {
        let (values, mut bounds) = (Values::of(array)?, RowBuf::new());
        (0..2).try_for_each(|at| column.conversion.push(&values, at, &mut Spare::default(), &mut bounds))?;
        Some(bounds)
    };
    // Old writers compared unsigned numbers as signed ones. Below the sign bit, that is the same order.
    let is_signed = chunk.column_descr().sort_order() == SortOrder::SIGNED;
    let integers = |least: i64, greatest: i64| {
        let is_sound = least <= greatest && (is_signed || least >= 0) && keeps_order(meaning);
        stored(&Int64Array::from(vec![least, greatest])).filter(|_| is_sound)
    };
    let bounds = || match statistics {
        _ if order == Some(ColumnOrder::UNKNOWN) => None,
        Statistics::Int32(found) => integers((*found.min_opt()?).into(), (*found.max_opt()?).into()),
        Statistics::Int64(found) => integers(*found.min_opt()?, *found.max_opt()?),
        // The older fields have text in the order of signed bytes.
        Statistics::ByteArray(found)
            if matches!(meaning, Meaning::Text | Meaning::Enum)
                && !statistics.is_min_max_deprecated()
                && order == Some(ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::UNSIGNED)) =>
        {
            // A writer may have cut the greatest short. Whatever followed, if it is UTF-8, is below this byte.
            let (least, greatest) = (found.min_bytes_opt()?, [found.max_bytes_opt()?, &[0xff]].concat());
            stored(&BinaryArray::from_vec(vec![least, &greatest])).filter(|_| *least <= *greatest)
        }
        _ => None,
    };
    let nulls = statistics.null_count_opt();
    Some(Extent {
        has_nulls: nulls != Some(0),
        has_values: nulls != group.num_rows().try_into().ok() || statistics.min_bytes_opt().is_some(),
        bounds: bounds(),
    })
}

/// Whether a greater integer never stands for a lesser value. That holds for Spark's old calendar too.
fn keeps_order(meaning: Meaning) -> bool {
    use Meaning::*;
    matches!(
        meaning,
        Signed(_)
            | Unsigned(_)
            | Decimal { .. }
            | Date
            | JulianDate
            | Time(_)
            | Timestamp(_)
            | Instant(_)
            | JulianInstant(_)
    )
}
