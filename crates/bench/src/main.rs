//! The benchmark behind `cargo xtask bench`.
//!
//! Times drift from hour to hour, so every goal is a ratio within one run: the contenders take turns for
//! several rounds, every answer is checked, and the medians are compared. It needs Linux and GNU time.

mod answer;
mod contender;
mod contest;
mod dataset;
mod files;
mod goal;
mod load;
mod measure;
mod options;
mod report;
mod rows;
mod serve;
mod servers;
mod watch;
mod workload;

use std::process::ExitCode;
use std::thread;

use clap::Parser;

use contender::Tools;
use contest::{Contest, Outcome};
use files::Files;
use options::Options;
use servers::{Logs, Servers};
use workload::Access;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    run(&Options::parse()).unwrap_or_else(|problem| {
        eprintln!("error: {problem}");
        ExitCode::from(2)
    })
}

fn run(options: &Options) -> Result<ExitCode> {
    if let Some(connection_string) = &options.block_fetch {
        println!("{}", contender::block_fetch::fetch(connection_string)?);
        return Ok(ExitCode::SUCCESS);
    }
    let data = options.data_folder()?;
    if options.install_peers {
        contender::install_peers(&data)?;
    }
    let is_used = |&pair: &_| options.workloads().any(|workload| workload.runs_on(pair));
    let servers =
        Servers::start(&data, &Vec::from_iter(options.pairs.iter().copied().filter(is_used)), Logs::None);
    let (mut contests, mut on_files) = (Vec::new(), Vec::new());
    for workload in options.workloads() {
        if let Access::Files(format) = workload.access {
            match Files::ensure(workload, format, &data, options.scale) {
                Ok(files) => on_files.push(files),
                Err(reason) => {
                    println!("{} is not run, since its files cannot be written: {reason}.", workload.name)
                }
            }
        }
        for &pair in options.pairs.iter().filter(|&&pair| workload.runs_on(pair)) {
            contests.push(Contest::load(workload, pair, &servers, options.scale)?);
        }
    }
    if options.load_only {
        return Ok(ExitCode::SUCCESS);
    }
    if options.serve {
        return serve(&contests);
    }
    let tools = Tools::new(options, data)?;
    report::print_heading(options, &servers);
    let mut all_right = true;
    let mut report = |workload, pair, results: Vec<(_, Outcome)>| {
        all_right &= !results.iter().any(|(_, outcome)| matches!(outcome, Outcome::Wrong(_)));
        report::print_contest(workload, pair, &results);
    };
    for contest in &contests {
        report(contest.workload, Some(contest.pair), contest.run(&tools, options)?);
    }
    for files in &on_files {
        report(files.workload, None, files.run(&tools, options));
    }
    if options.names(serve::NAME) {
        all_right &= serve::run(&tools, options)?;
    }
    // The same data folders are started again, with change logs.
    drop(contests);
    drop(servers);
    if options.names(watch::prove::NAME) {
        watch::prove::run(&tools, options)?;
    }
    if options.names(watch::replication::NAME) {
        watch::replication::run(&tools, options)?;
    }
    Ok(if all_right { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn serve(contests: &[Contest<'_>]) -> Result<ExitCode> {
    let mut subjects = Vec::new();
    for contest in contests {
        let subject = contest.open()?;
        println!(
            "{} {}: {} {}",
            contest.workload.name,
            contest.pair,
            subject.source.url(),
            subject.target.url()
        );
        subjects.push(subject);
    }
    eprintln!("serving until Ctrl-C");
    loop {
        thread::park();
    }
}
