//! Finding a time zone whose offsets, through its changes, are the shifts that a column's times show.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use rowproof_model::{Side, Value};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::record::Cell;
use super::times::{self, DAY, HOUR, MINUTE, SECOND};

/// Many zones keep the same time. Of those that fit equally well, the first of these is named.
const BEST_KNOWN: [&str; 18] = [
    LONDON,
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Anchorage",
    "America/Halifax",
    "Europe/Berlin",
    "Europe/Athens",
    "Europe/Moscow",
    "Australia/Sydney",
    "Australia/Adelaide",
    "Pacific/Auckland",
    "America/Sao_Paulo",
    "America/Santiago",
    "America/Mexico_City",
    "Asia/Jerusalem",
    "Africa/Cairo",
];

/// Its winter time is UTC, so only its summer's rows differ.
const LONDON: &str = "Europe/London";

const REGIONS: [&str; 7] = ["Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Pacific/"];

static ZONES: LazyLock<Vec<Zone>> = LazyLock::new(|| {
    let all = jiff::tz::db().available().map(|name| name.to_string());
    let others: BTreeSet<_> =
        all.filter(|name| REGIONS.iter().any(|region| name.starts_with(region))).collect();
    BEST_KNOWN.map(str::to_owned).into_iter().chain(others).filter_map(|name| name.try_into().ok()).collect()
});

/// A zone, with the name that `--time-zone` takes for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Zone {
    pub name: String,
    rules: TimeZone,
}

impl TryFrom<String> for Zone {
    type Error = jiff::Error;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        Ok(Zone { rules: DateTimeParser::new().parse_time_zone(&name)?, name })
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> String {
        zone.name
    }
}

impl Zone {
    pub(super) fn of(rules: TimeZone) -> Option<Zone> {
        let name = rules
            .iana_name()
            .map(str::to_owned)
            .or_else(|| Some(rules.to_fixed_offset().ok()?.to_string()))?;
        Some(Zone { name, rules })
    }

    /// The zone that is always `offset` nanoseconds ahead of UTC.
    pub(super) fn fixed(offset: i128) -> Option<Zone> {
        let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / MINUTE);
        let name = if offset == 0 {
            "UTC".to_owned()
        } else {
            format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        };
        name.try_into().ok()
    }

    pub(super) fn rules(&self) -> &TimeZone {
        &self.rules
    }

    fn offset_at(&self, instant: i128) -> Option<i128> {
        Some(i128::from(self.rules.to_offset(timestamp(instant)?).seconds()) * SECOND)
    }
}

fn timestamp(instant: i128) -> Option<Timestamp> {
    Timestamp::from_second(instant.div_euclid(SECOND).try_into().ok()?).ok()
}

/// Whether a zone could be so many nanoseconds from UTC.
pub(super) fn is_offset(shift: i128) -> bool {
    shift.abs() <= 14 * HOUR && shift % (15 * MINUTE) == 0
}

/// The claim that the `local` side holds the zone's time, and the other side that time in UTC.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ZoneShift {
    pub zone: Zone,
    pub local: Side,
}

impl ZoneShift {
    pub(super) fn holds(&self, cell: &Cell<'_>) -> bool {
        let Some(shift) = cell.clues.shift().filter(|&shift| is_offset(shift)) else { return false };
        let values = cell.values();
        let Some(times) = times::instants(values) else { return false };
        // A local time that the clocks skipped is converted by either offset. `--time-zone` accepts neither, so where it
        // applies such a row is left out, and the option holds for all the others.
        let may_be_skipped = self.local == Side::Source && !matches!(values.target, Value::Instant(_));
        let offset_after = |offset: i128| self.zone.offset_at(times.source - offset);
        fits(&self.zone, self.local, times.source, shift)
            || (may_be_skipped && offset_after(-shift).and_then(offset_after) == Some(-shift))
    }
}

fn fits(zone: &Zone, local: Side, source: i128, shift: i128) -> bool {
    match local {
        Side::Target => zone.offset_at(source) == Some(shift),
        Side::Source => zone.offset_at(source + shift) == Some(-shift),
    }
}

/// A fair sample of the source's times in the rows that have one shift: those whose hashes are least.
#[derive(Clone, Default)]
pub(super) struct Times(BTreeSet<(u64, i128)>);

impl Times {
    const MOST: usize = 128;

    pub(super) fn add(&mut self, cell: &Cell<'_>) {
        let hash = xxh3_64(&cell.source);
        if (self.0.len() < Times::MOST || self.0.last().is_some_and(|last| hash < last.0))
            && let Some(times) = times::instants(cell.values())
            && self.0.insert((hash, times.source))
            && self.0.len() > Times::MOST
        {
            self.0.pop_last();
        }
    }

    pub(super) fn absorb(&mut self, other: Times) {
        self.0 = self.0.union(&other.0).copied().take(Times::MOST).collect();
    }

    fn iter(&self) -> impl Iterator<Item = i128> {
        self.0.iter().map(|&(_, time)| time)
    }
}

/// The rows that have one shift.
pub(super) struct Shifted<'a> {
    pub shift: i128,
    pub rows: u64,
    pub times: &'a Times,
}

impl Shifted<'_> {
    /// About how many of the rows fit the zone. `None` if over a quarter do not, as when the shift ignores the seasons.
    fn fitting(&self, zone: &Zone, local: Side) -> Option<u64> {
        let size = self.times.0.len();
        let misfits = self.times.iter().filter(|&time| !fits(zone, local, time, self.shift));
        let misfits = misfits.take(size / 4 + 1).count();
        (size > 0 && misfits <= size / 4).then(|| self.rows * (size - misfits) as u64 / size as u64)
    }

    /// Whether the rows fill the zone's summers, and none lies in the winters around them.
    fn fills_summers(&self, zone: &Zone) -> bool {
        let (Some(first), Some(last)) = (self.times.iter().min(), self.times.iter().max()) else {
            return false;
        };
        let (Some(from), Some(to)) = (timestamp(first - 7 * DAY), timestamp(last + 7 * DAY)) else {
            return false;
        };
        self.times.0.len() >= 20
            && zone.rules.following(from).nth(1).is_some_and(|change| change.timestamp() <= to)
    }
}

/// The zone that fits the most rows, if it takes its changes to fit them. `shifts` are a column's, the commonest first.
pub(super) fn find(shifts: &[Shifted<'_>]) -> Option<ZoneShift> {
    let offsets: Vec<_> = shifts.iter().filter(|shifted| is_offset(shifted.shift)).take(6).collect();
    let is_summer = |shifted: &&Shifted<'_>| shifted.shift.abs() == HOUR;
    if offsets.len() < 2 && !offsets.iter().any(is_summer) {
        return None;
    }
    let (all_rows, mut best) = (offsets.iter().map(|shifted| shifted.rows).sum::<u64>(), (0, None));
    for (zone, local) in ZONES.iter().flat_map(|zone| [(zone, Side::Target), (zone, Side::Source)]) {
        let fitted: Vec<_> =
            offsets.iter().filter_map(|one| Some((*one, one.fitting(zone, local)?))).collect();
        let rows: u64 = fitted.iter().map(|(_, rows)| rows).sum();
        let follows_changes = match fitted[..] {
            [] => false,
            [(only, rows)] => zone.name == LONDON && rows == only.rows && only.fills_summers(zone),
            _ => true,
        };
        if follows_changes && rows > best.0 {
            // Two other shifts may have causes of their own. A third shows how many rows chance gives to one.
            let others = shifts.iter().filter(|other| fitted.iter().all(|(one, _)| one.shift != other.shift));
            let others: Vec<_> = others.map(|other| other.rows).take(3).collect();
            if rows >= if others.is_empty() { 3 } else { 6 + 4 * others.get(2).unwrap_or(&0) } {
                best = (rows, Some(ZoneShift { zone: zone.clone(), local }));
            }
        }
        if best.0 == all_rows {
            break;
        }
    }
    best.1
}
