//! A watch on real replication: idle, with a planted fault, at the highest rate of writes, and behind a stuck target.

use std::thread;
use std::time::{Duration, Instant};

use rowproof_testkit::{Engine, Replica, Replication};

use super::process::Watch;
use super::seconds;
use crate::Result;
use crate::contender::Tools;
use crate::goal::judged;
use crate::measure::{cpu_seconds, median};
use crate::options::{FULL_SCALE, Options};

pub const NAME: &str = "watch";
pub const ABOUT: &str =
    "a watch on replication: idle, a planted fault, the highest rate, and 10 million waiting keys";

const IDLE: Duration = Duration::from_secs(10);
const MOST_SECONDS_TO_REPORT: f64 = 10.0;
const MOST_MEGABYTES: f64 = 100.0;
/// It has kept up if a proof, asked for when the replica has caught up, adds no more than this share to the time.
const MOST_DELAY: f64 = 0.1;
const ROWS_IN_AN_UPDATE: u64 = 100;
const ROWS_IN_AN_INSERT: u64 = 100_000;

struct Bench<'a> {
    tools: &'a Tools,
    replica: Replica,
    rows: u64,
}

pub fn run(tools: &Tools, options: &Options) -> Result<()> {
    let scaled = |full: f64| ((full * options.scale / FULL_SCALE) as u64).next_multiple_of(ROWS_IN_AN_INSERT);
    for pair in options.pairs.iter().filter(|pair| pair.source == pair.target) {
        println!("\n### {NAME}, {pair}: {ABOUT}\n\n| what | figure | goal |\n|---|--:|---|");
        let bench = Bench::start(tools, pair.source, scaled(1e6))?;
        bench.idle_and_faults(options.rounds)?;
        bench.highest_rate(options.rounds)?;
        bench.backlog(scaled(1e7))?;
    }
    Ok(())
}

impl<'a> Bench<'a> {
    fn start(tools: &'a Tools, engine: Engine, rows: u64) -> Result<Bench<'a>> {
        let replica = match engine {
            Engine::Postgres => Replica::start_with(Replication::Logical, |server| {
                server.setting("shared_buffers", "2GB").setting("max_wal_size", "2GB")
            }),
            _ => Replica::start_with(Replication::Binlog, |server| {
                let server = server.setting("innodb-buffer-pool-size", "2G");
                server.setting("loose-innodb-log-file-size", "1G").setting("log-slave-updates", "")
            }),
        };
        replica.define("CREATE TABLE orders (id bigint PRIMARY KEY, version int, note varchar(40))");
        let bench = Bench { tools, replica, rows };
        bench.insert(0, rows);
        bench.catch_up()?;
        bench.replica.on_source(if engine == Engine::Postgres { "ANALYZE" } else { "ANALYZE TABLE orders" });
        Ok(bench)
    }

    /// The ids are 7 apart, so that neighbours are not read as a range.
    fn insert(&self, first: u64, rows: u64) {
        let statement = |from: u64| {
            let to = from + ROWS_IN_AN_INSERT - 1;
            let numbers = match self.replica.engine() {
                Engine::Postgres => format!("generate_series({from}, {to}) seq"),
                _ => format!("seq_{from}_to_{to}"),
            };
            format!("INSERT INTO orders SELECT seq * 7, 0, concat('order ', seq) FROM {numbers};")
        };
        let firsts = (first..first + rows).step_by(ROWS_IN_AN_INSERT as usize);
        self.replica.on_source(&String::from_iter(firsts.map(statement)));
    }

    /// Unlike `Replica::catch_up`, it waits for as long as it takes.
    fn catch_up(&self) -> Result<()> {
        let last = "SELECT id, version FROM orders ORDER BY id DESC LIMIT 1";
        let id = self.replica.on_source("SELECT max(id) FROM orders").concat();
        let wanted = self
            .replica
            .on_source(&format!("UPDATE orders SET version = version + 1 WHERE id = {id}; {last}"));
        while self.replica.target.endpoint().try_query(Replica::DATABASE, last)? != wanted {
            thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }

    fn watch(&self) -> Result<Watch> {
        Watch::start(self.tools, NAME, &[self.replica.source_url(), self.replica.target_url()], "orders")
    }

    fn idle_and_faults(&self, rounds: u32) -> Result<()> {
        let servers = Vec::from_iter(
            [&self.replica.source, &self.replica.target].iter().filter_map(|it| it.process_id()),
        );
        let percent = |used: &dyn Fn() -> Result<f64>| -> Result<f64> {
            let before = used()?;
            thread::sleep(IDLE);
            Ok(100.0 * (used()? - before) / IDLE.as_secs_f64())
        };
        let watch = self.watch()?;
        let with = percent(&|| Ok(cpu_seconds(&servers)? + watch.cpu_seconds()?))?;
        let stray = |round: u32| {
            let id = u64::from(round + 1) * 7;
            let write = |sign| {
                let sql = format!("UPDATE orders SET version = version {sign} 1 WHERE id = {id}");
                self.replica.target.endpoint().query(Replica::DATABASE, &sql)
            };
            let is_ours = |record: &serde_json::Value| record["key"]["id"] == id.to_string().as_str();
            write('+');
            let taken = seconds(|| watch.wait_for("difference", is_ours).map(drop))?;
            write('-');
            watch.wait_for("resolved", is_ours).map(|_| taken)
        };
        let taken = median((0..rounds).map(stray).collect::<Result<Vec<_>>>()?);
        drop(watch);
        let without = percent(&|| cpu_seconds(&servers))?;
        println!(
            "| idle: the watch and both servers, % of a core | {with:.1} | the servers alone: {without:.1} |"
        );
        let goal = judged(taken <= MOST_SECONDS_TO_REPORT);
        println!(
            "| a stray write is reported after, s | {taken:.1} | within {MOST_SECONDS_TO_REPORT}: {goal} |"
        );
        Ok(())
    }

    /// Updates every row once, in scattered order and as fast as one session can. Returns the rows a second that the
    /// source took, and that reached the target.
    fn burst(&self) -> Result<[f64; 2]> {
        // A prime stride visits each row once.
        let id = |at: u64| (at * 7919 % self.rows * 7).to_string();
        let update = |first: u64| {
            let ids = Vec::from_iter((first..first + ROWS_IN_AN_UPDATE).map(id)).join(",");
            format!("UPDATE orders SET version = version + 1 WHERE id IN ({ids});\n")
        };
        let script = String::from_iter((0..self.rows).step_by(ROWS_IN_AN_UPDATE as usize).map(update));
        let start = Instant::now();
        self.replica.on_source(&script);
        let written = start.elapsed();
        self.catch_up()?;
        Ok([written, start.elapsed()].map(|taken| self.rows as f64 / taken.as_secs_f64()))
    }

    fn highest_rate(&self, rounds: u32) -> Result<()> {
        let (mut alone, mut watched, mut proofs, mut peak) = (Vec::new(), Vec::new(), Vec::new(), 0_f64);
        for _ in 0..rounds {
            alone.push(self.burst()?);
            let watch = self.watch()?;
            watched.push(self.burst()?);
            proofs.push(seconds(|| watch.prove(0).map(drop))?);
            peak = peak.max(watch.peak_megabytes()?);
        }
        let rate = |rates: &[[f64; 2]], at: usize| median(rates.iter().map(|rates| rates[at]));
        for (at, what) in ["written on the source", "replicated"].into_iter().enumerate() {
            let (alone, watched) = (rate(&alone, at), rate(&watched, at));
            println!(
                "| rows a second {what}, watched | {watched:.0} | {:.2} of {alone:.0} unwatched |",
                watched / alone
            );
        }
        let (proof, most) = (median(proofs), MOST_DELAY * self.rows as f64 / rate(&watched, 1));
        println!(
            "| a proof once the replica has caught up, s | {proof:.1} | within {most:.1}: {} |",
            judged(proof <= most)
        );
        print_peak("at that rate", peak);
        Ok(())
    }

    fn backlog(&self, keys: u64) -> Result<()> {
        let watch = self.watch()?;
        self.replica.pause();
        self.insert(self.rows, keys);
        let drained = seconds(|| {
            let has_read_all =
                |status: &serde_json::Value| status["source_log"]["changes"].as_u64() >= Some(keys);
            watch.wait_for("status", has_read_all).map(drop)
        })?;
        println!("| {keys} keys behind a stuck target are drained, s after the last | {drained:.0} | |");
        self.replica.resume();
        let applied = seconds(|| self.catch_up())?;
        let proof = seconds(|| watch.prove(0).map(drop))?;
        println!(
            "| a proof once the replica has applied them, s | {proof:.1} | the replica took {applied:.0} |"
        );
        print_peak("with that backlog", watch.peak_megabytes()?);
        Ok(())
    }
}

fn print_peak(when: &str, peak: f64) {
    println!("| peak MB {when} | {peak:.0} | at most {MOST_MEGABYTES}: {} |", judged(peak <= MOST_MEGABYTES));
}
