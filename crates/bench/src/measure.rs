//! What one turn of one contender costs.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use crate::Result;

/// Linux reports CPU time in hundredths of a second on every common architecture.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub seconds: f64,
    pub client_cpu: f64,
    pub server_cpu: f64,
    pub wire_bytes: f64,
    pub peak_bytes: f64,
    pub target_queries: f64,
}

impl Cost {
    /// The median of each figure on its own.
    pub fn median(turns: &[Cost]) -> Cost {
        let median = |figure: fn(&Cost) -> f64| median(turns.iter().map(figure));
        Cost {
            seconds: median(|cost| cost.seconds),
            client_cpu: median(|cost| cost.client_cpu),
            server_cpu: median(|cost| cost.server_cpu),
            wire_bytes: median(|cost| cost.wire_bytes),
            peak_bytes: median(|cost| cost.peak_bytes),
            target_queries: median(|cost| cost.target_queries),
        }
    }
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted = Vec::from_iter(figures);
    sorted.sort_by(f64::total_cmp);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

/// Commands that run at the same time.
pub struct Turn {
    pub commands: Vec<Command>,
    pub exit_code: i32,
    /// Whether standard output goes to a file, rather than to `/dev/null`.
    pub keeps_output: bool,
}

impl Turn {
    pub fn on_one_core(self) -> Turn {
        let pin = |command: &Command| {
            let mut pinned = Command::new("taskset");
            pinned.args(["--cpu-list", "0"]).arg(command.get_program()).args(command.get_args());
            pinned.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
            pinned
        };
        Turn { commands: self.commands.iter().map(pin).collect(), ..self }
    }
}

/// Runs the turn, with its working files beside `output`. `servers` are the roots of their process trees.
pub fn measure(turn: &Turn, output: &Path, servers: &[u32], wire: impl Fn() -> Result<u64>) -> Result<Cost> {
    let stdout = File::create(if turn.keeps_output { output } else { Path::new("/dev/null") })?;
    let (cpu_before, wire_before, start) = (cpu_seconds(servers)?, wire()?, Instant::now());
    let mut running = Vec::new();
    for (number, command) in turn.commands.iter().enumerate() {
        running.push(Timed::spawn(command, &stdout, &output.with_file_name(format!("process-{number}")))?);
    }
    let mut cost = Cost::default();
    let finished: Vec<_> = running.into_iter().map(|timed| timed.finish(turn.exit_code, &mut cost)).collect();
    cost.seconds = start.elapsed().as_secs_f64();
    cost.wire_bytes = wire()?.saturating_sub(wire_before) as f64;
    cost.server_cpu = (cpu_seconds(servers)? - cpu_before).max(0.0);
    finished.into_iter().collect::<Result<()>>().map(|()| cost)
}

/// A command under GNU time. Started directly, it would inherit this process's peak memory as its own.
struct Timed {
    child: Child,
    usage: PathBuf,
    errors: PathBuf,
}

impl Timed {
    fn spawn(command: &Command, stdout: &File, stem: &Path) -> Result<Timed> {
        let (usage, errors) = (stem.with_extension("usage"), stem.with_extension("errors"));
        let child = Command::new("time")
            .args(["--quiet", "--format=%U %S %M", "--output"])
            .arg(&usage)
            .arg(command.get_program())
            .args(command.get_args())
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(command.get_current_dir().unwrap_or(Path::new(".")))
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(File::create(&errors)?)
            .spawn()
            .map_err(|error| format!("cannot run GNU time: {error}"))?;
        Ok(Timed { child, usage, errors })
    }

    fn finish(mut self, exit_code: i32, cost: &mut Cost) -> Result<()> {
        let status = self.child.wait()?;
        if status.code() != Some(exit_code) {
            let errors = String::from_utf8_lossy(&fs::read(&self.errors)?).into_owned();
            let lines: Vec<&str> = errors.lines().filter(|line| !line.trim().is_empty()).collect();
            return Err(format!("{status}: {}", lines[lines.len().saturating_sub(2)..].join(" ")).into());
        }
        let usage = fs::read_to_string(&self.usage)?;
        let figures: Vec<f64> = usage.split_whitespace().filter_map(|figure| figure.parse().ok()).collect();
        let [user, system, kibibytes] = figures[..] else {
            return Err(format!("time printed {usage}").into());
        };
        cost.client_cpu += user + system;
        cost.peak_bytes += kibibytes * 1024.0;
        Ok(())
    }
}

/// All traffic on the loopback interface, headers included. A counting proxy would compete for the CPU.
pub fn loopback_bytes() -> Result<u64> {
    Ok(fs::read_to_string("/sys/class/net/lo/statistics/rx_bytes")?.trim().parse()?)
}

/// One figure of a running process's status, such as `VmRSS`.
pub fn memory_bytes(process: u32, figure: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(figure)).ok_or("the process has ended")?;
    Ok(line.trim_start_matches(':').trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}

/// The CPU time of these processes and all of their descendants, living or not.
pub fn cpu_seconds(roots: &[u32]) -> Result<f64> {
    let processes: HashMap<u32, Process> = fs::read_dir("/proc")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter_map(|id| Some((id, Process::read(id)?)))
        .collect();
    let descends = |id: u32| {
        let ancestors = std::iter::successors(Some(id), |id| processes.get(id).map(|process| process.parent));
        ancestors.take(processes.len()).any(|ancestor| roots.contains(&ancestor))
    };
    let ticks: u64 =
        processes.iter().filter(|(id, _)| descends(**id)).map(|(_, process)| process.ticks).sum();
    Ok(ticks as f64 / TICKS_PER_SECOND)
}

struct Process {
    parent: u32,
    ticks: u64,
}

impl Process {
    fn read(id: u32) -> Option<Process> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        // After the name come the state and the parent; utime, stime, cutime and cstime are ten further on.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let ticks = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
        Some(Process { parent: fields.get(1)?.parse().ok()?, ticks })
    }
}
