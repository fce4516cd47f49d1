//! Which of the commits that were read a SELECT can see.
//!
//! A commit is decoded once it is flushed. Its session may then wait for a synchronous standby for any length of time,
//! and until it is done every snapshot counts the transaction as running.

/// Transactions' numbers have 32 bits here, as in the log, and wrap around.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// No transaction from this one on has ended.
    horizon: u32,
    running: Vec<u32>,
}

impl Snapshot {
    /// From `xmin:xmax:running,running`.
    pub fn parse(text: &str) -> Option<Snapshot> {
        let number = |text: &str| text.parse::<u64>().ok().map(|wide| wide as u32);
        let (horizon, running) = text.split_once(':')?.1.split_once(':')?;
        let running = running.split_terminator(',').map(number).collect::<Option<_>>()?;
        Some(Snapshot { horizon: number(horizon)?, running })
    }

    fn sees(&self, transaction: u32) -> bool {
        self.horizon.wrapping_sub(transaction).cast_signed() > 0 && !self.running.contains(&transaction)
    }
}

#[derive(Default)]
pub struct Visibility {
    read: u64,
    /// In order, each commit that no snapshot has yet seen, with the position before it.
    unseen: Vec<(u32, u64)>,
}

impl Visibility {
    pub fn read(&self) -> u64 {
        self.read
    }

    pub fn visible(&self) -> u64 {
        self.unseen.first().map_or(self.read, |(_, before)| *before)
    }

    /// A server that starts to stream first reads from an earlier place than was asked for, and says so.
    pub fn advance(&mut self, lsn: u64) {
        self.read = self.read.max(lsn);
    }

    pub fn commit(&mut self, transaction: u32, end: u64) {
        self.unseen.push((transaction, self.read));
        self.advance(end);
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.unseen.retain(|(transaction, _)| !snapshot.sees(*transaction));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_unseen_commit_holds_the_position_back_as_numbers_wrap_around() {
        let mut visibility = Visibility::default();
        for (transaction, end) in [(u32::MAX, 10), (3, 20), (4, 30), (5, 40)] {
            visibility.commit(transaction, end);
        }
        let snapshots = ["1:4294967295:", "1:4294967301:4294967299", "1:4294967301:", "1:4294967302:"];
        let visible = snapshots.map(|snapshot| {
            visibility.observe(&Snapshot::parse(snapshot).unwrap());
            visibility.visible()
        });
        assert_eq!(visible, [0, 10, 30, 40]);
    }
}
