//! An array of any of Arrow's types, in one of the few layouts that the conversions know.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type, RunEndIndexType};
use arrow_array::{
    Array, BinaryArray, BinaryViewArray, FixedSizeBinaryArray, LargeBinaryArray, OffsetSizeTrait, UnionArray,
};
use arrow_buffer::{
    ArrowNativeType, BooleanBuffer, IntervalDayTime, IntervalMonthDayNano, NullBuffer, ScalarBuffer, i256,
};
use arrow_schema::{DataType, IntervalUnit};
use rowproof_model::Value;

use super::meaning::{self, Meaning};

/// A batch of one column's values. It shares the array's memory, except where it widens them.
pub struct Values {
    len: usize,
    pub(super) nulls: Option<NullBuffer>,
    pub(super) stored: Stored,
}

pub(super) enum Stored {
    Null,
    Booleans(BooleanBuffer),
    /// Also dates, times and narrow decimals. An unsigned one of 64 bits keeps its bits.
    Integers(ScalarBuffer<i64>),
    Decimals(ScalarBuffer<i128>),
    Singles(ScalarBuffer<f32>),
    Doubles(ScalarBuffer<f64>),
    Intervals(ScalarBuffer<IntervalMonthDayNano>),
    Bytes(Bytes),
    /// A dictionary, or runs.
    Indirect {
        positions: Vec<usize>,
        values: Box<Values>,
    },
    /// Also maps.
    Lists {
        ranges: Vec<Range<usize>>,
        elements: Box<Values>,
    },
    Structs(Vec<Values>),
    /// Each place is a member, and a position in it.
    Unions {
        places: Vec<(usize, usize)>,
        members: Vec<Values>,
    },
}

/// Also text, and the widest decimals in big-endian two's complement.
pub(super) enum Bytes {
    Small(BinaryArray),
    Large(LargeBinaryArray),
    Views(BinaryViewArray),
    Fixed(FixedSizeBinaryArray),
}

impl Values {
    /// `None` if the array is not what its own type says.
    pub fn of(array: &dyn Array) -> Option<Values> {
        Some(Values { len: array.len(), nulls: array.nulls().cloned(), stored: Stored::of(array)? })
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Where the value at `at` is stored: never `Stored::Indirect`, and `Stored::Null` for any NULL.
    #[inline(always)]
    pub(super) fn find(&self, mut at: usize) -> Option<(&Stored, usize)> {
        let mut column = self;
        while at < column.len {
            match &column.stored {
                _ if column.nulls.as_ref().is_some_and(|nulls| nulls.is_null(at)) => {
                    return Some((&Stored::Null, at));
                }
                Stored::Indirect { positions, values } => (column, at) = (values, *positions.get(at)?),
                stored @ Stored::Unions { places, members } => {
                    return Some((
                        if is_member_null(places, members, at)? { &Stored::Null } else { stored },
                        at,
                    ));
                }
                stored => return Some((stored, at)),
            }
        }
        None
    }

    /// A plain value. `None` if there is none, or it is not of this `meaning`.
    #[inline(always)]
    pub(super) fn value<'a>(
        &'a self,
        at: usize,
        meaning: Meaning,
        spare: &'a mut String,
    ) -> Option<Value<'a>> {
        let (stored, at) = self.find(at)?;
        match stored {
            Stored::Null => Some(Value::Null),
            Stored::Booleans(booleans) => Some(Value::Bool(booleans.value(at))),
            Stored::Integers(integers) => meaning.of_integer(*integers.get(at)?, spare),
            Stored::Decimals(decimals) => meaning.of_decimal(*decimals.get(at)?, spare),
            Stored::Singles(floats) if matches!(meaning, Meaning::Float64) => {
                Some(Value::Float64((*floats.get(at)?).into()))
            }
            Stored::Singles(floats) => Some(Value::Float32(*floats.get(at)?)),
            Stored::Doubles(floats) => Some(Value::Float64(*floats.get(at)?)),
            Stored::Intervals(intervals) => {
                let &IntervalMonthDayNano { months, days, nanoseconds } = intervals.get(at)?;
                Some(meaning::interval(months, days, nanoseconds.into(), spare))
            }
            Stored::Bytes(bytes) => meaning.of_bytes(bytes.get(at), spare),
            Stored::Indirect { .. } | Stored::Lists { .. } | Stored::Structs(_) | Stored::Unions { .. } => {
                None
            }
        }
    }
}

impl Bytes {
    /// `at` is within the array.
    #[inline(always)]
    pub(super) fn get(&self, at: usize) -> &[u8] {
        match self {
            Bytes::Small(array) => array.value(at),
            Bytes::Large(array) => array.value(at),
            Bytes::Views(array) => array.value(at),
            Bytes::Fixed(array) => array.value(at),
        }
    }
}

impl Stored {
    fn of(array: &dyn Array) -> Option<Stored> {
        Some(match array.data_type() {
            DataType::Null => Stored::Null,
            DataType::Boolean => Stored::Booleans(array.as_boolean_opt()?.values().clone()),
            DataType::Int8 => widened::<i8>(array)?,
            DataType::Int16 => widened::<i16>(array)?,
            DataType::Int32 | DataType::Date32 | DataType::Time32(_) | DataType::Decimal32(..) => {
                widened::<i32>(array)?
            }
            DataType::UInt8 => widened::<u8>(array)?,
            DataType::UInt16 => widened::<u16>(array)?,
            DataType::UInt32 => widened::<u32>(array)?,
            DataType::Int64
            | DataType::UInt64
            | DataType::Date64
            | DataType::Time64(_)
            | DataType::Timestamp(..)
            | DataType::Duration(_)
            | DataType::Decimal64(..) => Stored::Integers(scalars(array)?),
            DataType::Decimal128(..) => Stored::Decimals(scalars(array)?),
            DataType::Decimal256(..) => {
                let bytes =
                    Vec::from_iter(scalars::<i256>(array)?.iter().flat_map(|units| units.to_be_bytes()));
                Stored::Bytes(Bytes::Fixed(FixedSizeBinaryArray::try_new(32, bytes.into(), None).ok()?))
            }
            DataType::Float16 => Stored::Singles(converted(array, meaning::widen)?),
            DataType::Float32 => Stored::Singles(scalars(array)?),
            DataType::Float64 => Stored::Doubles(scalars(array)?),
            DataType::Interval(unit) => Stored::Intervals(match unit {
                IntervalUnit::YearMonth => {
                    converted(array, |months| IntervalMonthDayNano::new(months, 0, 0))?
                }
                IntervalUnit::DayTime => converted(array, |IntervalDayTime { days, milliseconds }| {
                    IntervalMonthDayNano::new(0, days, i64::from(milliseconds) * 1_000_000)
                })?,
                IntervalUnit::MonthDayNano => scalars(array)?,
            }),
            DataType::Binary => Stored::Bytes(Bytes::Small(array.as_binary_opt()?.clone())),
            DataType::Utf8 => Stored::Bytes(Bytes::Small(array.as_string_opt::<i32>()?.clone().into())),
            DataType::LargeBinary => Stored::Bytes(Bytes::Large(array.as_binary_opt()?.clone())),
            DataType::LargeUtf8 => Stored::Bytes(Bytes::Large(array.as_string_opt::<i64>()?.clone().into())),
            DataType::BinaryView => Stored::Bytes(Bytes::Views(array.as_binary_view_opt()?.clone())),
            DataType::Utf8View => {
                Stored::Bytes(Bytes::Views(array.as_string_view_opt()?.clone().to_binary_view()))
            }
            DataType::FixedSizeBinary(_) => {
                Stored::Bytes(Bytes::Fixed(array.as_fixed_size_binary_opt()?.clone()))
            }
            DataType::List(_) => lists::<i32>(array)?,
            DataType::LargeList(_) => lists::<i64>(array)?,
            DataType::ListView(_) => list_views::<i32>(array)?,
            DataType::LargeListView(_) => list_views::<i64>(array)?,
            DataType::FixedSizeList(_, size) => {
                let size = usize::try_from(*size).ok()?;
                let ranges = (0..array.len()).map(|at| at * size..(at + 1) * size).collect();
                Stored::Lists { ranges, elements: inner(array.as_fixed_size_list_opt()?.values())? }
            }
            DataType::Map(..) => {
                let maps = array.as_map_opt()?;
                Stored::Lists { ranges: between(maps.value_offsets()), elements: inner(maps.entries())? }
            }
            DataType::Struct(_) => {
                let fields = array.as_struct_opt()?.columns().iter();
                Stored::Structs(fields.map(|field| Values::of(field)).collect::<Option<_>>()?)
            }
            DataType::Union(..) => unions(array.as_union_opt()?)?,
            DataType::Dictionary(..) => {
                let dictionary = array.as_any_dictionary_opt()?;
                // The crate panics at the keys of an empty dictionary, as a column of NULLs has.
                let is_empty = dictionary.values().is_empty();
                let positions = if is_empty { Vec::new() } else { dictionary.normalized_keys() };
                Stored::Indirect { positions, values: inner(dictionary.values())? }
            }
            DataType::RunEndEncoded(..) => runs::<Int16Type>(array)
                .or_else(|| runs::<Int32Type>(array))
                .or_else(|| runs::<Int64Type>(array))?,
        })
    }
}

/// A union has no other way to be NULL.
#[cold]
fn is_member_null(places: &[(usize, usize)], members: &[Values], at: usize) -> Option<bool> {
    let &(member, at) = places.get(at)?;
    Some(matches!(members.get(member)?.find(at)?, (Stored::Null, _)))
}

fn inner(array: &dyn Array) -> Option<Box<Values>> {
    Values::of(array).map(Box::new)
}

/// The values of a primitive array whose type is as wide as `T`.
fn scalars<T: ArrowNativeType>(array: &dyn Array) -> Option<ScalarBuffer<T>> {
    let data = array.to_data();
    Some(ScalarBuffer::new(data.buffers().first()?.clone(), data.offset(), data.len()))
}

fn converted<T: ArrowNativeType, U: ArrowNativeType>(
    array: &dyn Array,
    convert: impl Fn(T) -> U,
) -> Option<ScalarBuffer<U>> {
    Some(Vec::from_iter(scalars(array)?.iter().copied().map(convert)).into())
}

fn widened<T: ArrowNativeType + Into<i64>>(array: &dyn Array) -> Option<Stored> {
    converted(array, T::into).map(Stored::Integers)
}

fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<Range<usize>> {
    offsets.iter().zip(offsets.iter().skip(1)).map(|(start, end)| start.as_usize()..end.as_usize()).collect()
}

fn lists<O: OffsetSizeTrait>(array: &dyn Array) -> Option<Stored> {
    let lists = array.as_list_opt::<O>()?;
    Some(Stored::Lists { ranges: between(lists.value_offsets()), elements: inner(lists.values())? })
}

fn list_views<O: OffsetSizeTrait>(array: &dyn Array) -> Option<Stored> {
    let lists = array.as_list_view_opt::<O>()?;
    let range = |(start, size): (&O, &O)| start.as_usize()..start.as_usize().saturating_add(size.as_usize());
    let ranges = lists.value_offsets().iter().zip(lists.value_sizes()).map(range).collect();
    Some(Stored::Lists { ranges, elements: inner(lists.values())? })
}

fn unions(array: &UnionArray) -> Option<Stored> {
    let ids = Vec::from_iter(array.fields().iter().map(|(id, _)| id));
    let place = |at| Some((ids.iter().position(|&id| id == array.type_id(at))?, array.value_offset(at)));
    Some(Stored::Unions {
        places: (0..array.len()).map(place).collect::<Option<_>>()?,
        members: ids.iter().map(|&id| Values::of(array.child(id))).collect::<Option<_>>()?,
    })
}

fn runs<R: RunEndIndexType>(array: &dyn Array) -> Option<Stored> {
    let runs = array.as_run_opt::<R>()?;
    let positions = (0..array.len()).map(|at| runs.get_physical_index(at)).collect();
    Some(Stored::Indirect { positions, values: inner(runs.values())? })
}
