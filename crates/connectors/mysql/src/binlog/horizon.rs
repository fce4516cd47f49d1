//! How much of what has been read a SELECT can see. A commit is written to the log, and sent, before the engine
//! shows it. While the server waits for a semi-synchronous replica, that can last for any time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rowproof_model::Result;

use super::position::Place;
use super::transactions::Passed;
use crate::connection::MySqlConnection;
use crate::error::{PRIVILEGE_NEEDED, malformed};
use crate::query::{Record, ask, ask_all, attempt, only_record};
use crate::session::Flavour;

/// MySQL's answer to XA RECOVER from a user without XA_RECOVER_ADMIN.
const XA_FAILED: u16 = 1401;
/// Beyond this many places, the last one is moved on instead.
const MOST_PENDING: usize = 100_000;
/// How long an XA COMMIT is taken to last once it is logged and acknowledged, for a user who may not list them.
const XA_GRACE: Duration = Duration::from_secs(1);

struct Pending {
    place: Place,
    /// How many commits have been read, up to here.
    commits: u64,
    passed: Passed,
}

#[derive(Default)]
pub struct Horizon {
    /// `None` until the place at which reading began is known to be visible.
    pub visible: Option<Place>,
    pending: VecDeque<Pending>,
    commits: u64,
    /// A place that MariaDB called committed before it had been read.
    claimed: Option<u128>,
    /// When the grace began, and the order of the last commit that it covers.
    xa_since: Option<(Instant, u128)>,
}

impl Horizon {
    pub fn at(place: Place) -> Horizon {
        Horizon { visible: Some(place), ..Horizon::default() }
    }

    pub fn is_behind(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn add(&mut self, place: Place, passed: Passed) {
        self.commits += u64::from(passed != Passed::NoCommit);
        let is_full = self.pending.len() >= MOST_PENDING;
        match self.pending.back_mut() {
            None if passed == Passed::NoCommit => self.visible = Some(place.seen_now()),
            Some(last)
                if is_full && last.passed == Passed::Commit && !matches!(passed, Passed::XaCommit(_)) =>
            {
                (last.place, last.commits) = (place, self.commits);
            }
            _ => self.pending.push_back(Pending { place, commits: self.commits, passed }),
        }
    }

    /// Asks the server, unless all is known to be visible.
    pub fn advance(&mut self, session: &mut MySqlConnection) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let mut count = match session.facts.flavour {
            Flavour::MySql => self.committed_on_mysql(session)?,
            Flavour::MariaDb => self.committed_on_mariadb(session)?,
        };
        count = self.before_unfinished_xa(session, count)?;
        count += self.pending.range(count..).take_while(|next| next.passed == Passed::NoCommit).count();
        let last = self.pending.drain(..count).next_back();
        self.visible = last.map(|last| last.place.seen_now()).or(self.visible);
        Ok(())
    }

    /// A transaction owns its GTID, or is counted as anonymous, from before it is logged until the engine has committed
    /// it. Commits keep the log's order, so with N owners all but the last N that were read are done.
    fn committed_on_mysql(&self, session: &mut MySqlConnection) -> Result<usize> {
        let [owned, anonymous] = ask_all(
            &mut session.wire,
            [
                "SELECT @@global.gtid_owned, @@global.binlog_order_commits",
                "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'",
            ],
        )?;
        let owned = only_record(owned)?;
        let anonymous: u64 = only_record(anonymous)?.number(1).ok_or_else(|| malformed("a count"))?;
        let owners = anonymous.saturating_add(owned.text(0).matches('#').count() as u64);
        if owners > 0 && owned.text(1) != "1" {
            return Ok(0);
        }
        Ok(self.pending.partition_point(|pending| pending.commits.saturating_add(owners) <= self.commits))
    }

    /// MariaDB moves its snapshot position under the lock within which the engine commits. But a new file or a
    /// checkpoint moves it too, even past a commit that waits. So while one does, only the end of a commit is believed.
    fn committed_on_mariadb(&mut self, session: &mut MySqlConnection) -> Result<usize> {
        let status = ask(
            &mut session.wire,
            "SHOW GLOBAL STATUS WHERE Variable_name IN \
             ('Binlog_snapshot_file', 'Binlog_snapshot_position', 'Rpl_semi_sync_master_wait_sessions')",
        )?;
        let value = |name: &str| {
            let is_named = |record: &&Record| record.text(0).eq_ignore_ascii_case(name);
            status.iter().find(is_named).map(|record| record.text(1))
        };
        let snapshot = value("Binlog_snapshot_position")
            .and_then(|offset| Place::parse(value("Binlog_snapshot_file")?, offset.parse().ok()?))
            .ok_or_else(|| malformed("a position"))?
            .order();
        let through = |order: u128| self.pending.partition_point(|pending| pending.place.order() <= order);
        if value("Rpl_semi_sync_master_wait_sessions").is_none_or(|sessions| sessions == "0") {
            return Ok(through(snapshot));
        }
        let ends_commit = |&order: &u128| {
            let last = through(order).checked_sub(1).and_then(|at| self.pending.get(at));
            last.is_some_and(|last| last.place.order() == order && last.passed == Passed::Commit)
        };
        let count = self.claimed.into_iter().chain([snapshot]).filter(ends_commit).max().map_or(0, through);
        let read = self.pending.back().map_or(0, |last| last.place.order());
        self.claimed = self.claimed.filter(|&order| order > read).or(Some(snapshot));
        Ok(count)
    }

    /// The engine finishes an XA COMMIT after the log has counted it as done. Until then it is listed as prepared.
    fn before_unfinished_xa(&mut self, session: &mut MySqlConnection, count: usize) -> Result<usize> {
        let first = |is_unfinished: &dyn Fn(&str) -> bool| {
            let mut done = self.pending.range(..count);
            done.position(|pending| matches!(&pending.passed, Passed::XaCommit(name) if is_unfinished(name)))
        };
        let Some(first_xa) = first(&|_| true) else { return Ok(count) };
        match attempt(&mut session.wire, "XA RECOVER")? {
            Ok(prepared) => {
                Ok(first(&|name| prepared.iter().any(|one| one.text(3) == name)).unwrap_or(count))
            }
            Err(refusal) if [PRIVILEGE_NEEDED, XA_FAILED].contains(&refusal.code) => {
                let (since, order) =
                    *self.xa_since.get_or_insert((Instant::now(), self.pending[count - 1].place.order()));
                if since.elapsed() < XA_GRACE {
                    return Ok(first_xa);
                }
                self.xa_since = None;
                Ok(self.pending.partition_point(|pending| pending.place.order() <= order))
            }
            Err(refusal) => Err(refusal.into()),
        }
    }
}
