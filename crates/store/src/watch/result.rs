//! A watch as a comparison's result, which is worked out from its last status whenever it is read.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rowproof_model::{
    Basis, Error, ErrorKind, Reporter, Result, RunResult, Side, TableResult, TableStatus, Value, Verdict,
    WatchStatus, counted,
};

use crate::database::to_json;
use crate::replay::unended;
use crate::run::timestamp;
use crate::{State, Store, StoredRun, StoredTable};

/// A running watch that has stored no status for this long is taken to hang.
const MOST_SILENCE: SignedDuration = SignedDuration::from_secs(60);

const NOT_A_PROOF: &str = "this is a watch's last status: each verdict holds as of its table's own time, and the row \
                           counts are those of its last whole comparison";

impl Store {
    /// What the watch has proven by now, or had when it ended. It has failed if it was killed, or hangs.
    pub fn watch_result(&self, run: &StoredRun) -> Result<RunResult> {
        self.watch_with_tables(run).map(|(result, _)| result)
    }

    /// Tells `reporter` what is open, as a comparison would have.
    pub fn replay_watch(&self, run: &StoredRun, reporter: &mut dyn Reporter) -> Result<RunResult> {
        reporter.start(&run.start)?;
        let (result, tables) = self.watch_with_tables(run)?;
        for (table, compared) in tables.iter().zip(&result.tables) {
            self.differences(run, table, &mut |difference| reporter.difference(difference))?;
            reporter.table(compared)?;
        }
        reporter.finish(&result).map(|()| result)
    }

    fn watch_with_tables(&self, run: &StoredRun) -> Result<(RunResult, Vec<StoredTable>)> {
        let (status, stored) =
            self.at_one_moment(|| Ok((self.watch_status(run)?, self.watched_tables(run)?)))?;
        let tables = stored.iter().map(|table| self.compared(table)).collect::<Result<Vec<_>>>()?;
        let audit = self.audit(run)?;
        let status_at = status.as_ref().map(|status| status.at);
        let result = match self.parsed(&run.result)? {
            Some(ended) => RunResult { tables, audit, status_at, ..ended },
            None => RunResult { audit, status_at, ..conclude(run, status.as_ref(), tables) },
        };
        Ok((result, stored))
    }

    pub(crate) fn watched_tables(&self, run: &StoredRun) -> Result<Vec<StoredTable>> {
        let (status, mut tables) =
            self.at_one_moment(|| Ok((self.watch_status(run)?, self.recorded_tables(run)?)))?;
        let all = status.iter().flat_map(|status| &status.tables);
        let by_selector: HashMap<_, _> = all.map(|table| (table.selector.as_str(), table)).collect();
        let unknown = TableStatus::default();
        for table in &mut tables {
            let own = by_selector.get(table.subject.selector.as_str()).copied().unwrap_or(&unknown);
            table.result = Some(self.read(|_| to_json(&judge(run, table, own)))?);
        }
        Ok(tables)
    }
}

fn conclude(run: &StoredRun, status: Option<&WatchStatus>, tables: Vec<TableResult>) -> RunResult {
    let (id, last) = (&run.start.id, timestamp(status.map_or(run.start.started, |status| status.at)));
    let mut errors = unended(run);
    let is_silent = last.is_none_or(|last| Timestamp::now().duration_since(last) > MOST_SILENCE);
    if run.state == State::Running && is_silent {
        let error = Error::new(format!("watch {id} has said nothing for over a minute"));
        errors.push(error.with_help("see whether its process is suspended, or nothing reads its output"));
    }
    let is_proven = |table: &TableStatus| table.proven.is_some() || table.only_on.is_some();
    let unproven = tables
        .len()
        .saturating_sub(status.map_or(0, |it| it.tables.iter().filter(|it| is_proven(it)).count()));
    if run.state == State::Ended && (unproven > 0 || tables.is_empty()) {
        let what = if tables.is_empty() { "any table".to_owned() } else { counted(unproven as u64, "table") };
        let error = Error::new(format!("the watch was stopped before it had proven {what}"));
        errors
            .push(error.with_kind(ErrorKind::Interrupted).with_help("start it again with the same command"));
    }
    let worst = tables.iter().map(|table| table.verdict).max().unwrap_or(Verdict::Inconclusive);
    let elapsed =
        run.started().zip(last).and_then(|(began, last)| began.duration_until(last).try_into().ok());
    RunResult {
        id: id.clone(),
        verdict: if errors.is_empty() { worst } else { Verdict::Failed },
        elapsed: elapsed.unwrap_or_default(),
        notes: vec![NOT_A_PROOF.to_owned()],
        tables,
        errors,
        ..RunResult::default()
    }
}

/// The status's own verdict, unless the store has heard of something since, or the watch was killed.
fn judge(run: &StoredRun, table: &StoredTable, status: &TableStatus) -> TableResult {
    let is_one_sided = Side::BOTH.into_iter().any(|side| table.subject.names[side].is_none());
    let verdict = status.verdict().max(match run.state {
        _ if is_one_sided || table.reported > 0 => Verdict::Different,
        State::Interrupted => Verdict::Inconclusive,
        State::Running | State::Ended => Verdict::Identical,
    });
    TableResult {
        rows: status.rows.map(|rows| rows.filter(|_| status.proven.is_some())),
        found: status.open,
        unsettled: status.unsettled,
        notes: if is_one_sided { Vec::new() } else { notes(status) },
        errors: status.errors.clone(),
        ..TableResult::new(Arc::clone(&table.subject), verdict)
    }
}

fn notes(status: &TableStatus) -> Vec<String> {
    let by = if status.basis == Basis::Logs { "the change logs" } else { "the sweep" };
    let proof = status.proven.as_ref().map_or(TableResult::UNPROVEN.to_owned(), |proven| {
        format!("proven by {by} as of {}", Value::Instant(proven.at.cut_to_second()))
    });
    let backlog = (status.backlog > 0)
        .then(|| format!("waiting for a verdict: {}", counted(status.backlog, "changed key")));
    let comparing = status.comparing.as_ref().map(|reason| format!("being compared whole, because {reason}"));
    let stale = status.is_stale.then(|| "its proof is overdue".to_owned());
    [proof].into_iter().chain(stale).chain(backlog).chain(comparing).collect()
}
