//! Reconnecting after a lost connection.

use std::time::Duration;

use rowproof_model::{Error, ErrorKind, Result, Side, Sides};

use super::Reader;
use super::unchanged::{change, describe};
use crate::union;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

impl Reader<'_> {
    /// Calls `work` again whenever it loses a connection, for a limited time from the first loss. `work` must be safe
    /// to repeat after any failed query.
    pub(crate) fn reconnecting<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut outcome, mut pause, mut since) = (work(), FIRST_PAUSE, None);
        loop {
            let lost = match outcome {
                Err(error) if error.kind() == ErrorKind::Disconnected && !self.reconnect_for.is_zero() => {
                    error
                }
                outcome => return outcome,
            };
            self.check_running()?;
            let now = self.context.clock.elapsed();
            let left = self.reconnect_for.saturating_sub(now.saturating_sub(*since.get_or_insert(now)));
            if left.is_zero() {
                return Err(self.give_up(lost));
            }
            self.context.connection_lost(&lost, self.reconnect_for);
            self.context.sleep(pause.min(left))?;
            pause = (pause * 2).min(LONGEST_PAUSE);
            outcome = self.whole().check_unchanged().and_then(|()| work());
        }
    }

    /// Changes the error's kind, so that an outer caller does not start reconnecting too.
    fn give_up(&self, lost: Error) -> Error {
        lost.context(format!("gave up reconnecting after {:?}", self.reconnect_for))
            .with_kind(ErrorKind::Other)
            .or_help("check the network and the server; --reconnect-for allows more time")
    }

    /// Checks the tables again, since an address may now lead to another server, even to the other side's.
    fn check_unchanged(&self) -> Result<()> {
        let describe = |side: Side| describe(&[self], side)?.pop().flatten().transpose();
        let now = Sides::try_from_fn(|side| describe(side).map_err(|error| self.failed(side, error)))?;
        let changed = |side: Side, what: &str| {
            Err(self
                .failed(side, Error::new(format!("after reconnecting, {what}")).with_help("start a new run")))
        };
        for side in Side::BOTH {
            if let Some(change) = now[side].as_ref().and_then(|now| change(&self.plan.tables[side], now)) {
                return changed(side, change);
            }
        }
        let pair = now.source.zip(now.target);
        if pair
            .is_some_and(|(source, target)| union::parts_of(&source.identity).any(|it| it == target.identity))
        {
            return changed(Side::Target, "both sides are the same table");
        }
        self.context.connection_restored();
        Ok(())
    }
}
