//! Puts a dataset on a server, once.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};

use rowproof_testkit::Engine;

use crate::Result;
use crate::answer::{Answer, key_of};
use crate::dataset::{Dataset, Drift};
use crate::rows::Rows;
use crate::servers::Host;

/// A loaded, analysed and vacuumed database.
pub struct Loaded<'a> {
    pub host: &'a Host,
    pub dataset: Dataset,
}

impl<'a> Loaded<'a> {
    pub fn ensure(host: &'a Host, dataset: Dataset) -> Result<Loaded<'a>> {
        let loaded = Loaded { host, dataset };
        if !loaded.answer_file().exists() {
            eprintln!("loading {} on {}", dataset.database(), host.server.folder().display());
            loaded.load()?;
        }
        Ok(loaded)
    }

    pub fn answer(&self) -> Result<Answer> {
        Answer::read(&self.answer_file())
    }

    /// Brings the tables and their indexes into the server's buffers.
    pub fn warm(&self) -> Result<()> {
        let sql = match self.host.engine() {
            Engine::Postgres => "CREATE EXTENSION IF NOT EXISTS pg_prewarm;
                SELECT sum(pg_prewarm(oid)) FROM pg_class WHERE relname LIKE 'lineitem%'"
                .into(),
            _ => self.for_each_table(|table| format!("SELECT count(*) FROM {table};")),
        };
        self.execute(&sql)
    }

    /// Sums that every planted difference moves, for checking what a contender wrote without its help.
    pub fn totals(&self) -> Result<Vec<String>> {
        let sql = "SELECT count(*), sum(l_orderkey), sum(l_linenumber), sum(l_extendedprice),
            sum(length(l_comment)) FROM lineitem";
        Ok(self.host.server.endpoint().try_query(&self.dataset.database(), sql)?)
    }

    /// Lets `write` repair or refresh the table, and then puts the differences back. If that is cut short,
    /// the next run loads the dataset again.
    pub fn lend<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let aside = self.answer_file().with_extension("lent");
        fs::rename(self.answer_file(), &aside)?;
        let outcome = write();
        if outcome.is_ok() {
            self.execute(&self.restoration())?;
            fs::rename(aside, self.answer_file())?;
        } else {
            self.load()?;
        }
        self.warm().and(outcome)
    }

    fn restoration(&self) -> String {
        let insert = "INSERT INTO lineitem SELECT * FROM planted_rows ORDER BY l_orderkey, l_linenumber";
        match (self.dataset.drift, self.host.engine()) {
            (Drift::Empty, _) => "TRUNCATE lineitem".into(),
            // Vacuumed in between, so that the rows go back into their gaps and the table stays in key order.
            (_, Engine::Postgres) => format!(
                "DELETE FROM lineitem WHERE (l_orderkey, l_linenumber) IN (TABLE planted_keys);
                 VACUUM (INDEX_CLEANUP ON) lineitem; {insert}; VACUUM lineitem; CHECKPOINT;"
            ),
            _ => format!(
                "DELETE lineitem FROM planted_keys STRAIGHT_JOIN lineitem USING (l_orderkey, l_linenumber);
                 {insert};"
            ),
        }
    }

    /// Copies the rows that differ, for `restoration`.
    fn keep_planted(&self, differences: &[String]) -> Result<()> {
        let keys = differences.iter().filter_map(|line| key_of(line));
        let keys = Vec::from_iter(keys.map(|key| format!("({})", key.replace('\t', ","))));
        self.execute(&format!(
            "CREATE TABLE planted_keys (l_orderkey bigint, l_linenumber integer);
             INSERT INTO planted_keys VALUES {};
             CREATE TABLE planted_rows AS
                 SELECT lineitem.* FROM planted_keys JOIN lineitem USING (l_orderkey, l_linenumber);",
            keys.join(",")
        ))
    }

    /// How many reads the server has answered in this database, or on MariaDB in any.
    pub fn queries(&self) -> Result<u64> {
        let sql = match self.host.engine() {
            // Each read is a transaction. A session hands in its counts at the latest when it ends.
            Engine::Postgres => format!(
                "DO $$ BEGIN
                     WHILE EXISTS (SELECT FROM pg_stat_activity WHERE datname = '{0}' AND client_port > 0) LOOP
                         PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
                     END LOOP;
                 END $$;
                 SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = '{0}'",
                self.dataset.database()
            ),
            _ => "SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'COM_SELECT'"
                .into(),
        };
        Ok(self.host.server.endpoint().try_administer(&sql)?.concat().parse()?)
    }

    /// Written last, so it also marks a load that finished.
    fn answer_file(&self) -> PathBuf {
        self.host.server.folder().join(format!("{}.answer", self.dataset.database()))
    }

    fn load(&self) -> Result<()> {
        let name = self.dataset.database();
        let create = format!("DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name};");
        self.host.server.endpoint().try_administer(&create)?;
        let mut rows = Rows::new(self.dataset);
        match self.host.engine() {
            Engine::Postgres => self.fill_postgres(&mut rows)?,
            _ => self.fill_mariadb(&mut rows)?,
        }
        if self.dataset.drift == Drift::Thirtieth {
            self.keep_planted(&rows.differences)?;
        }
        Answer::save(&self.answer_file(), rows.bytes, rows.differences)
    }

    fn fill_postgres(&self, rows: &mut Rows) -> Result<()> {
        feed(&mut self.client(), |input| {
            for table in self.dataset.tables() {
                writeln!(input, "BEGIN; CREATE TABLE {table} ({});", self.definitions())?;
                writeln!(input, "COPY {table} FROM STDIN (FREEZE);")?;
                rows.write_table(&table, input)?;
                writeln!(input, "\\.")?;
                if let Some(key) = self.primary_key() {
                    writeln!(input, "ALTER TABLE {table} ADD {key};")?;
                }
                writeln!(input, "COMMIT;")?;
            }
            writeln!(input, "VACUUM ANALYZE; CHECKPOINT;")
        })
    }

    fn fill_mariadb(&self, rows: &mut Rows) -> Result<()> {
        let key = self.primary_key().map_or(String::new(), |key| format!(", {key}"));
        for table in self.dataset.tables() {
            // With both checks off, InnoDB sorts the rows and builds an empty table's index in one pass.
            let sql = format!(
                "CREATE TABLE {table} ({}{key});
                 SET sql_log_bin = 0, unique_checks = 0, foreign_key_checks = 0;
                 LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE {table};",
                self.definitions()
            );
            feed(self.client().args(["--local-infile", "-e", &sql]), |input| {
                rows.write_table(&table, input)
            })?;
        }
        self.execute(&self.for_each_table(|table| format!("ANALYZE TABLE {table};")))
    }

    fn definitions(&self) -> String {
        self.dataset.definitions(self.host.engine(), self.host.side)
    }

    fn primary_key(&self) -> Option<String> {
        let key = self.dataset.key();
        (!key.is_empty()).then(|| format!("PRIMARY KEY ({})", key.join(", ")))
    }

    fn for_each_table(&self, statement: impl Fn(&String) -> String) -> String {
        self.dataset.tables().iter().map(statement).collect()
    }

    fn client(&self) -> Command {
        self.host.server.endpoint().client(&self.dataset.database())
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        Ok(self.host.server.endpoint().try_query(&self.dataset.database(), sql).map(drop)?)
    }
}

fn feed(
    client: &mut Command,
    write: impl FnOnce(&mut BufWriter<ChildStdin>) -> io::Result<()>,
) -> Result<()> {
    let mut child = client.stdin(Stdio::piped()).spawn()?;
    let mut input = BufWriter::with_capacity(1 << 16, child.stdin.take().ok_or("the client has no input")?);
    let written = write(&mut input).and_then(|()| input.flush());
    drop(input);
    if !child.wait()?.success() {
        return Err("the load failed, for the reason printed above".into());
    }
    Ok(written?)
}
