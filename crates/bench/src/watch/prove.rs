//! How long `prove` takes once writes have stopped, on the main workload and on ten times its rows.

use super::process::Watch;
use super::seconds;
use crate::Result;
use crate::contender::{Tools, rowproof};
use crate::dataset::{Dataset, Drift, Shape};
use crate::goal::judged;
use crate::load::Loaded;
use crate::measure::median;
use crate::options::Options;
use crate::servers::{Logs, Pair, Servers, Side};

pub const NAME: &str = "prove";
pub const ABOUT: &str = "a proof of the main workload, and of ten times its rows, just after the last writes";

const MOST_SECONDS: f64 = 2.0;
const MOST_GROWTH: f64 = 1.5;

/// No order has so high a number.
const NEW_ORDERS: u64 = 1 << 40;
const NEW_ROWS: u64 = 1000;

struct Subject<'a> {
    sides: [Loaded<'a>; 2],
    watch: Watch,
    first_comparison: f64,
    proofs: Vec<f64>,
}

pub fn run(tools: &Tools, options: &Options) -> Result<()> {
    println!("\n### {NAME}: {ABOUT}\n");
    println!("| pair | scale | first comparison, s | prove, s | peak MB | goal |\n|---|--:|--:|--:|--:|---|");
    for &pair in &options.pairs {
        let servers = Servers::start(&tools.data, &[pair], Logs::Kept);
        let open = |size: f64| Subject::open(tools, &servers, pair, options.scale * size);
        let mut subjects = [open(1.0)?, open(10.0)?];
        for _ in 0..options.rounds {
            subjects.iter_mut().try_for_each(Subject::prove)?;
        }
        let [small, large] = subjects.each_ref().map(|subject| median(subject.proofs.iter().copied()));
        let growth = large / small;
        let goals = [
            (small, format!("under {MOST_SECONDS} s: {}", judged(small < MOST_SECONDS))),
            (
                large,
                format!(
                    "{growth:.2} times as long; at most {MOST_GROWTH}: {}",
                    judged(growth <= MOST_GROWTH)
                ),
            ),
        ];
        for (Subject { sides, watch, first_comparison, .. }, (proof, goal)) in subjects.iter().zip(goals) {
            let (scale, peak) = (sides[0].dataset.scale, watch.peak_megabytes()?);
            println!("| {pair} | {scale} | {first_comparison:.1} | {proof:.2} | {peak:.0} | {goal} |");
        }
    }
    Ok(())
}

impl<'a> Subject<'a> {
    fn open(tools: &Tools, servers: &'a Servers, pair: Pair, scale: f64) -> Result<Subject<'a>> {
        let load = |engine, side, drift| -> Result<Loaded<'a>> {
            let host = servers.find(engine, side).ok_or("the pair's servers are not running")?;
            let loaded = Loaded::ensure(host, Dataset { shape: Shape::IntegerKey, drift, scale })?;
            loaded.execute(&removal())?;
            loaded.warm().map(|()| loaded)
        };
        let sides = [
            load(pair.source, Side::Source, Drift::None)?,
            load(pair.target, Side::Target, Drift::Scattered)?,
        ];
        let urls = sides.each_ref().map(|side| side.host.server.endpoint().url_of(&side.dataset.database()));
        let start = std::time::Instant::now();
        let watch = Watch::start(tools, &format!("{pair}-{scale}"), &urls, "lineitem")?;
        watch.prove(1)?;
        Ok(Subject { sides, watch, first_comparison: start.elapsed().as_secs_f64(), proofs: Vec::new() })
    }

    /// The last writes are made on both sides at once before it, so that the proof has keys to judge.
    fn prove(&mut self) -> Result<()> {
        let row = |at: u64| {
            let day = "'2000-01-01'";
            format!(
                "({}, 1, 1, 1, 1, 1, 0, 0, 'N', 'O', {day}, {day}, {day}, 'NONE', 'AIR', 'new')",
                NEW_ORDERS + at * 7
            )
        };
        let insert =
            format!("INSERT INTO lineitem VALUES {}", Vec::from_iter((0..NEW_ROWS).map(row)).join(","));
        self.sides.iter().try_for_each(|side| side.execute(&insert))?;
        let mut report = None;
        self.proofs.push(seconds(|| self.watch.prove(1).map(|path| report = Some(path)))?);
        rowproof::check(&report.ok_or("there is no report")?, &self.sides[1].answer()?)?;
        self.sides.iter().try_for_each(|side| side.execute(&removal()))?;
        self.watch.prove(1).map(drop)
    }
}

fn removal() -> String {
    format!("DELETE FROM lineitem WHERE l_orderkey >= {NEW_ORDERS}")
}
