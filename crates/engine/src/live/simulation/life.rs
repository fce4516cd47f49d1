//! One key's rows on each side, as a function of time. So a write can land between any two reads, at no cost.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// What each write does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Counter,
    /// From A to B and back.
    Flag,
    CounterAndFlag,
    /// An insert, then a delete, and so on.
    Blinking,
    /// An insert, and then updates.
    Inserted,
    /// An insert, updates, and last a delete.
    Passing,
    Deleted,
    /// A copy of a keyless row is added to so many others, then removed, and so on.
    Copies(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    LastWrite,
    Row,
    /// In the last column, which no write touches.
    WrongColumn,
    /// The copy of the counter is always this far out.
    Skew(i64),
    OneCopy,
    SurplusCopy,
}

/// The columns after the id.
pub type Values = [i64; 3];

#[derive(Clone, Copy, Debug)]
pub struct Life {
    pub shape: Shape,
    pub loss: Option<Loss>,
    /// From `start`, one write falls somewhere in each `period`, until there have been `writes`.
    pub start: Duration,
    pub period: Duration,
    pub writes: u32,
    pub seed: u64,
}

impl Life {
    /// A row that never reached the target.
    pub const LOST: Life = Life {
        shape: Shape::Counter,
        loss: Some(Loss::Row),
        start: Duration::ZERO,
        period: Duration::from_secs(1),
        writes: 0,
        seed: 0,
    };

    /// The first write is number 0.
    pub fn time_of(&self, write: u32) -> Duration {
        let offset = xxh3_64_with_seed(&write.to_le_bytes(), self.seed) % self.period.as_micros() as u64;
        self.start + self.period * write + Duration::from_micros(offset)
    }

    pub fn writes_by(&self, time: Duration) -> u32 {
        let periods = (time.saturating_sub(self.start).as_micros() / self.period.as_micros()) as u32;
        (periods + u32::from(self.time_of(periods) <= time)).min(self.writes)
    }

    fn rows_after(&self, writes: u32) -> Vec<Values> {
        let (count, is_odd) = (i64::from(writes), writes % 2 == 1);
        let (values, copies) = match self.shape {
            Shape::Counter => ([count, 0, 0], 1),
            Shape::Flag => ([0, count % 2, 0], 1),
            Shape::CounterAndFlag => ([count, count % 2, 0], 1),
            Shape::Blinking => ([0; 3], usize::from(is_odd)),
            Shape::Inserted => ([count, 0, 0], usize::from(writes > 0)),
            Shape::Passing => ([count, 0, 0], usize::from(writes > 0 && writes < self.writes)),
            Shape::Deleted => ([0; 3], usize::from(writes == 0)),
            Shape::Copies(others) => ([0; 3], others + usize::from(is_odd)),
        };
        vec![values; copies]
    }

    /// The source's rows, each with its version.
    pub fn source(&self, time: Duration) -> Vec<(Values, u32)> {
        let writes = self.writes_by(time);
        let untouched = if let Shape::Copies(others) = self.shape { others } else { 0 };
        let versioned = |(at, values)| (values, if at < untouched { 0 } else { writes });
        self.rows_after(writes).into_iter().enumerate().map(versioned).collect()
    }

    /// The target's rows, once it has applied what the source had done by `applied`.
    pub fn target(&self, applied: Duration) -> Vec<Values> {
        let lost = u32::from(self.loss == Some(Loss::LastWrite));
        let mut rows = self.rows_after(self.writes_by(applied).min(self.writes - lost));
        match self.loss {
            Some(Loss::Row) => rows.clear(),
            Some(Loss::WrongColumn) => rows.iter_mut().for_each(|values| values[2] = 1),
            Some(Loss::Skew(by)) => rows.iter_mut().for_each(|values| values[0] += by),
            Some(Loss::OneCopy) => drop(rows.pop()),
            Some(Loss::SurplusCopy) => rows.push([0; 3]),
            Some(Loss::LastWrite) | None => {}
        }
        rows
    }

    /// Whether it comes back to earlier values.
    pub fn flips(&self) -> bool {
        matches!(self.shape, Shape::Flag | Shape::CounterAndFlag | Shape::Blinking | Shape::Copies(_))
            && self.writes > 1
    }
}
