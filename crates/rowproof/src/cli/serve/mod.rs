//! `rowproof serve`.

mod definition;
mod download;
mod pulse;
mod round;
mod watch;
mod worker;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use clap::{Args, value_parser};
use rowproof_model::{Error, Result};
use rowproof_server::{Listener, Scheduler, Settings, Webhook, own_token};

use self::worker::Program;
pub use self::worker::{Work, work};
use super::screen::print;
use super::{Outcome, Status, signals};

const TOKEN: &str = "ROWPROOF_TOKEN";
const WEBHOOK: &str = "ROWPROOF_WEBHOOK";

#[derive(Args)]
#[command(
    after_help = "A job file runs by its `schedule`, or all the time if it is a watch. It tells its `webhook`, or \
                  else ROWPROOF_WEBHOOK, when its verdict changes."
)]
pub struct ServeArguments {
    /// The job files: each *.toml in it
    #[arg(value_name = "JOBS_FOLDER")]
    folder: PathBuf,
    /// Where to serve the pages and the API
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8642", help_heading = "Access")]
    listen: SocketAddr,
    /// Take the token that requests need from this file [default: ROWPROOF_TOKEN, else one that is made on the first start]
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    token_file: Option<PathBuf>,
    /// Answer to this host name too, beside localhost and IP addresses
    #[arg(long, value_name = "NAME", help_heading = "Access")]
    allow_host: Vec<String>,
    /// How many jobs may run at once. A run that is stuck does not count
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u16).range(1..), help_heading = "Scheduling")]
    max_jobs: u16,
    /// How many times a failed job is tried again before it waits for its next time
    #[arg(long, value_name = "N", default_value_t = 5, help_heading = "Scheduling")]
    job_retries: u16,
    /// The wait before a job or an alert is first tried again; it then doubles, up to an hour
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = rowproof_app::options::syntax::positive_duration, help_heading = "Scheduling")]
    backoff: Duration,
}

pub fn serve(arguments: &ServeArguments) -> Outcome {
    let home = rowproof_store::home()?;
    let (token, origin) = token(arguments, &home)?;
    let (listener, scheduler) = prepare(arguments, &token, &home)?;
    let (scheduler, address) = (Arc::new(scheduler), listener.address);
    let stopper = Arc::clone(&scheduler);
    signals::on_signal(move || stopper.stop())?;
    print(&format!(
        "listening on http://{address}\nOpen that in a browser, and log in with any user name. The password is the token in {origin}\n"
    ))?;
    let (served, (sender, endings)) = (Arc::clone(&scheduler), mpsc::channel());
    std::thread::spawn(move || {
        let _ = sender.send(listener.serve(served.clone(), home, claims));
        served.stop();
    });
    scheduler.run();
    endings.try_recv().unwrap_or(Ok(())).map(|()| Status::Identical).map_err(|error| vec![error])
}

fn claims(explanations: &[rowproof_model::Explanation]) -> rowproof_server::Counting {
    let claims = rowproof_engine::explain::Claims::of(explanations);
    Box::new(move |difference| claims.counting(difference))
}

fn prepare(arguments: &ServeArguments, token: &str, home: &Path) -> Result<(Listener, Scheduler)> {
    let hosts = arguments.allow_host.iter().map(|host| host.split(':').next().unwrap_or_default().to_owned());
    let listener = Listener::bind(arguments.listen, token, hosts.collect())?;
    rowproof_store::Store::open(home)?;
    let settings = Settings {
        max_jobs: arguments.max_jobs.into(),
        retries: arguments.job_retries.into(),
        backoff: arguments.backoff.try_into().unwrap_or(jiff::SignedDuration::MAX),
    };
    let webhook = std::env::var(WEBHOOK).ok().filter(|address| !address.is_empty());
    let webhook = webhook.map(|address| Webhook::new(&address).map_err(|error| error.context(WEBHOOK)));
    let program = Box::new(Program::new(webhook.transpose()?)?);
    Scheduler::new(arguments.folder.clone(), home.to_owned(), settings, program)
        .map(|scheduler| (listener, scheduler))
}

/// With where it is kept. It is never printed, since others may read the server's output.
fn token(arguments: &ServeArguments, home: &Path) -> Result<(String, String)> {
    let Some(path) = &arguments.token_file else {
        return match std::env::var_os(TOKEN) {
            Some(token) => Ok((token.to_string_lossy().into_owned(), TOKEN.to_owned())),
            None => own_token(home).map(|(token, path)| (token, path.display().to_string())),
        };
    };
    let bytes = std::fs::read(path).map_err(|error| {
        Error::new(format!("cannot read the token file: {error}"))
            .with_help("check the path after --token-file")
    })?;
    rowproof_formats::input::text(&bytes)
        .map(|token| (token, path.display().to_string()))
        .map_err(|error| error.context("cannot read the token file"))
}
