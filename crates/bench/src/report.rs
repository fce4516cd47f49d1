//! The results, as Markdown.

use std::thread;

use crate::contender::Contender;
use crate::contest::Outcome;
use crate::goal::Judgement;
use crate::measure::Cost;
use crate::options::{FULL_SCALE, Options};
use crate::servers::{Pair, Servers};
use crate::workload::Workload;

pub fn print_heading(options: &Options, servers: &Servers) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let versions = String::from_iter(servers.versions().iter().map(|version| format!("; {version}")));
    println!("Scale factor {}, median of {}, on {cores} cores{versions}.", options.scale, options.rounds);
    println!(
        "Except over the slow link and to agents, the wire figure counts all of the machine's loopback traffic."
    );
    if let Some(rounds) = options.peer_rounds {
        println!("The peers take part in the first {rounds} of the rounds.");
    }
    if options.scale != FULL_SCALE {
        println!("The goals are set for scale factor {FULL_SCALE}.");
    }
    if !options.arguments.is_empty() {
        println!("rowproof runs with `{}`.", options.arguments.join(" "));
    }
}

pub fn print_contest(workload: &Workload, pair: Option<Pair>, results: &[(Contender, Outcome)]) {
    let engines = pair.map(|pair| format!(", {} to {}", pair.source, pair.target));
    println!("\n### {}{}: {}\n", workload.name, engines.unwrap_or_default(), workload.about);
    println!("| | seconds | client CPU | server CPU | MB on the wire | peak MB | answer |");
    println!("|---|--:|--:|--:|--:|--:|---|");
    for (contender, outcome) in results {
        println!("| {} | {} |", contender.name(), cells(*contender, outcome));
    }
    println!("\n| goal | wanted | measured | |\n|---|---|--:|---|");
    for goal in workload.goals {
        let Judgement { what, wanted, found } = goal.judge(pair, results);
        let (figure, verdict) = match found {
            Some((figure, true)) => (figure, "met"),
            Some((figure, false)) => (figure, "**missed**"),
            None => (String::new(), "not measured"),
        };
        println!("| {what} | {wanted} | {figure} | {verdict} |");
    }
}

fn cells(contender: Contender, outcome: &Outcome) -> String {
    let blank = |verdict, reason: &str| format!("| | | | | {verdict}: {}", reason.replace(['|', '\n'], " "));
    let figures = match outcome {
        Outcome::Right(figures) => figures,
        Outcome::Wrong(problem) => return blank("**wrong**", problem),
        Outcome::NotRun(reason) => return blank("not run", reason),
    };
    let Cost { seconds, client_cpu, server_cpu, wire_bytes, peak_bytes, .. } = figures.median();
    let (wire, peak) = (wire_bytes / 1e6, peak_bytes / 1e6);
    let answer = match figures.method.as_str() {
        _ if matches!(contender, Contender::ReadOut | Contender::BareDigest) => String::new(),
        "" => "right".into(),
        method => format!("right, by {method}"),
    };
    format!("{seconds:.2} | {client_cpu:.2} | {server_cpu:.2} | {wire:.2} | {peak:.0} | {answer}")
}
