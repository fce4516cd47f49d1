//! What a writer says about its columns outside Parquet's own schema: Arrow's units, and Spark's calendar.

use arrow_ipc::{DateUnit, Field, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::Type as Physical;
use parquet::file::metadata::FileMetaData;
use rowproof_arrow::{MOST_DEPTH, Meaning, Unit};
use rowproof_model::Result;

use super::guard::broken;
use super::logical;

/// One for each stored column.
pub(super) fn meanings(footer: &FileMetaData) -> Result<Vec<Meaning>> {
    let columns = footer.schema_descr().columns();
    let arrow = match value(footer, "ARROW:schema") {
        Some(encoded) => {
            arrow_meanings(encoded, columns.len()).ok_or_else(|| broken("its Arrow schema is damaged"))?
        }
        None => Vec::new(),
    };
    if arrow.len() != columns.len()
        && arrow.iter().any(|meaning| matches!(meaning, Some(Meaning::Duration(_))))
    {
        return Err(broken("its Arrow schema, which holds the units of its durations, is for other columns"));
    }
    let meanings = columns.iter().enumerate().map(|(at, column)| {
        let stated = logical::meaning(column)
            .ok_or_else(|| broken(format!("`{}` has an impossible type", column.name())))?;
        let is_julian = || is_julian(footer, column.physical_type() == Physical::INT96);
        Ok(match (stated, arrow.get(at).filter(|_| arrow.len() == columns.len())) {
            (Meaning::Signed(_), Some(&Some(meaning))) => meaning,
            (Meaning::Date, _) if is_julian() => Meaning::JulianDate,
            (Meaning::Instant(unit), _) if is_julian() => Meaning::JulianInstant(unit),
            (Meaning::Int96, _) if is_julian() => Meaning::JulianInt96,
            _ => stated,
        })
    });
    meanings.collect()
}

fn value<'a>(footer: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let pair = footer.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
    Some(pair.value.as_deref().unwrap_or_default())
}

/// Spark wrote the Julian calendar until 3.0, or 3.1 for INT96, and has marked the files that use it since.
fn is_julian(footer: &FileMetaData, is_int96: bool) -> bool {
    let spark = |key: &str| value(footer, &format!("org.apache.spark.{key}"));
    let (mark, changed_in) = if is_int96 { ("legacyINT96", (3, 1)) } else { ("legacyDateTime", (3, 0)) };
    let Some(version) = spark("version") else {
        let is_java = footer.created_by().is_some_and(|writer| writer.starts_with("parquet-mr"));
        return is_java && spark("sql.parquet.row.metadata").is_some();
    };
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().unwrap_or(0));
    spark(mark).is_some() || (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < changed_in
}

/// What each of Arrow's leaves means if it is stored as a plain integer.
fn arrow_meanings(encoded: &str, columns: usize) -> Option<Vec<Option<Meaning>>> {
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    let message = match bytes.as_slice() {
        // A marker and a length, which old writers left out.
        [0xff, 0xff, 0xff, 0xff, _, _, _, _, message @ ..] | message => message,
    };
    let mut leaves = Vec::new();
    for field in arrow_ipc::root_as_message(message).ok()?.header_as_schema()?.fields().into_iter().flatten()
    {
        add_leaves(field, 0, columns, &mut leaves)?;
    }
    Some(leaves)
}

/// Stops soon after `most`, since fields can share their children and so be without number.
fn add_leaves(field: Field<'_>, depth: usize, most: usize, leaves: &mut Vec<Option<Meaning>>) -> Option<()> {
    if let Some(children) = field.children().filter(|children| !children.is_empty() && depth <= MOST_DEPTH) {
        for child in children {
            if leaves.len() <= most {
                add_leaves(child, depth + 1, most, leaves)?;
            }
        }
        return Some(());
    }
    leaves.push(if let Some(duration) = field.type_as_duration() {
        Some(Meaning::Duration(unit(duration.unit())?))
    } else if let Some(time) = field.type_as_time() {
        Some(Meaning::Time(unit(time.unit())?))
    } else if let Some(at) = field.type_as_timestamp() {
        let unit = unit(at.unit())?;
        Some(if at.timezone().is_some() { Meaning::Instant(unit) } else { Meaning::Timestamp(unit) })
    } else {
        let counts_millis = field.type_as_date().is_some_and(|date| date.unit() == DateUnit::MILLISECOND);
        counts_millis.then_some(Meaning::Timestamp(Unit::Millis))
    });
    Some(())
}

fn unit(unit: TimeUnit) -> Option<Unit> {
    match unit {
        TimeUnit::SECOND => Some(Unit::Seconds),
        TimeUnit::MILLISECOND => Some(Unit::Millis),
        TimeUnit::MICROSECOND => Some(Unit::Micros),
        TimeUnit::NANOSECOND => Some(Unit::Nanos),
        _ => None,
    }
}
