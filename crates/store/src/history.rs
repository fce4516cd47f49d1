//! A stored run in a few numbers, for lists of runs.

use rowproof_model::{Action, Error, ErrorKind, Mode, PastRun, Result, Sides, TableResult};
use serde::Deserialize;

use crate::database::{StoreResult, from_json};
use crate::{State, Store, StoredRun};

impl Store {
    pub fn brief(&self, run: &StoredRun) -> Result<PastRun> {
        let (tables, differences, one_sided) = self.read(|connection| {
            let sql = "SELECT count(*),
                         coalesce(sum(max(heard + coalesce(json_array_length(result, '$.structure.mismatches'), 0),
                                          ?2 AND result ->> 'verdict' IS 'different')), 0)
                         + coalesce((SELECT json_array_length(result, '$.mismatches') FROM runs WHERE number = ?1), 0),
                         count(*) FILTER (WHERE result ->> 'verdict' IS 'different' AND subject ->> '$.names.target' IS NULL),
                         count(*) FILTER (WHERE result ->> 'verdict' IS 'different' AND subject ->> '$.names.source' IS NULL)
                       FROM tables WHERE run = ?1";
            let lists_all = matches!(run.start.mode, Mode::Rows | Mode::Keys | Mode::Structure);
            let of = (run.number, run.header.action.is_none() && lists_all);
            Ok(connection.prepare_cached(sql)?.query_row(of, |row| {
                Ok((row.get(0)?, row.get(1)?, Sides { source: row.get(2)?, target: row.get(3)? }))
            })?)
        })?;
        let (written, unwritable) = self.writes(run)?.unzip();
        Ok(PastRun {
            start: run.start.clone(),
            command: if run.header.watch.is_some() { "prove" } else { run.header.command.word() },
            action: run.header.action,
            job: run.header.job.clone(),
            target_name: run.header.target_name.clone(),
            state: run.state.word(),
            verdict: (run.state == State::Ended).then_some(run.verdict),
            is_cancelled: run.is_cancelled,
            tables,
            differences,
            one_sided,
            written: written.filter(|_| run.header.action == Some(Action::Apply)),
            unwritable: unwritable.unwrap_or(0),
        })
    }

    /// Whether a limit on differences ended the comparison of some table, whose note then says so.
    pub fn is_capped(&self, run: &StoredRun) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tables, json_each(result, '$.notes')
                                  WHERE run = ? AND heard > 0 AND instr(value, ?) = 1)";
        self.read(|connection| {
            Ok(connection
                .prepare_cached(sql)?
                .query_row((run.number, TableResult::CAPPED), |row| row.get(0))?)
        })
    }

    /// The rows that a repair wrote or would write, and those that it cannot. Known only once it has ended.
    fn writes(&self, run: &StoredRun) -> Result<Option<(u64, u64)>> {
        if run.header.action.is_none() || run.state != State::Ended {
            return Ok(None);
        }
        let (mut written, mut unwritable) = (0, 0);
        for table in self.tables(run)? {
            let Some(result) = self.repaired(&table)? else { continue };
            written += result.done.total() + result.reloaded.unwrap_or(0);
            unwritable += result.failed.total();
        }
        Ok(Some((written, unwritable)))
    }

    /// Whether a run that failed, with this result, has no error but that it was told to stop.
    pub(crate) fn was_only_stopped(&self, run: i64, result: &str) -> StoreResult<bool> {
        #[derive(Deserialize)]
        struct Ending {
            errors: Vec<Error>,
        }
        // A damaged result must not keep the other runs from being listed.
        let mut errors = from_json(result).map(|Ending { errors }| errors).unwrap_or_default();
        let sql = "SELECT result FROM tables WHERE run = ? AND json_array_length(result, '$.errors') > 0";
        for result in self.connection.prepare_cached(sql)?.query_map([run], |row| row.get::<_, String>(0))? {
            errors.extend(from_json::<Ending>(&result?)?.errors);
        }
        Ok(!errors.is_empty() && errors.iter().all(|error| error.kind() == ErrorKind::Interrupted))
    }
}
