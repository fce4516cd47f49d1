//! `prove`: asking a running watch for a proof, waiting for it, and reporting the run that the watch stores.

use std::time::{Duration, Instant};

use rowproof_model::{Basis, Error, ErrorKind, Result, Verdict, WatchStatus, counted};
use rowproof_store::{ProofRequest, State, Store, StoredRun};

use crate::job::check_only;
use crate::options::Spec;
use crate::{Attempt, Control, Format, Listener, Options, Outcome, deadline, report_file, stored, tee};

/// The pause between looks at the store is a twentieth of the wait so far, within these.
const LEAST_PAUSE: Duration = Duration::from_millis(5);
const MOST_PAUSE: Duration = Duration::from_millis(100);
const PROGRESS_PAUSE: Duration = Duration::from_millis(500);
/// How long the watch is given to store what it has of a proof that is no longer waited for.
const WINDING_DOWN: Duration = Duration::from_secs(2);

/// How long a watch is waited for if none runs, since a script may have only just started one.
const STARTING: Duration = Duration::from_secs(2);

/// Whether `prove` takes this option.
pub fn is_for_prove(spec: &Spec) -> bool {
    stored::is_for_show(spec) || ["structure", "deadline", "no_progress"].contains(&spec.key())
}

/// Has the watch `id`, or else the only one that runs, prove its tables as of now.
pub fn prove(id: Option<&str>, options: &Options, listener: &mut dyn Listener) -> Attempt<Outcome> {
    check_only(options, "a proof", is_for_prove)?;
    if id.is_none() {
        wait_for_any_watch();
    }
    let found = find(id);
    let (header, mode) =
        found.as_ref().map(|(_, watch)| (watch.header.clone(), watch.start.mode)).unwrap_or_default();
    let (file, addresses) = (options.report_file()?, header.addresses.as_ref().map(String::as_str));
    // Also when there is no watch, since an earlier proof's report would pass for this one's.
    file.map_or(Ok(()), |(path, _)| report_file::make_way(path, addresses))?;
    let proven = found.map_err(Vec::from).and_then(|(store, watch)| ask(&store, &watch, options, listener));
    proven.map_err(|mut errors| {
        errors.extend(
            file.and_then(|file| {
                report_file::of_failure(file, (addresses, &header.vias), mode, &errors).err()
            }),
        );
        errors
    })
}

/// Whatever goes wrong here is for `find` to report.
fn wait_for_any_watch() {
    let is_running = || {
        let store = Store::existing(&rowproof_store::home()?)?;
        store.map_or(Ok(false), |store| store.running_watches().map(|watches| !watches.is_empty()))
    };
    let began = Instant::now();
    while is_running() == Ok(false) && began.elapsed() < STARTING {
        std::thread::sleep(MOST_PAUSE);
    }
}

fn find(id: Option<&str>) -> Result<(Store, StoredRun)> {
    let home = rowproof_store::home()?;
    let none = || {
        Error::new(format!("no watch is running with its state in {}", home.display())).with_help(
            "start one with `rowproof watch SOURCE TARGET`, as this user and with the same ROWPROOF_HOME",
        )
    };
    let store = Store::existing(&home)?.ok_or_else(none)?;
    let watch = match (id, store.running_watches()?.as_slice()) {
        (Some(id), _) => store.find(Some(id))?,
        (None, []) => store.last_watch()?.ok_or_else(none)?,
        (None, [only]) => only.clone(),
        (None, several) => {
            let list = Vec::from_iter(several.iter().map(described)).join("; ");
            return Err(Error::new(format!("{} watches are running", several.len()))
                .with_help(format!("name one: {list}")));
        }
    };
    if !watch.is_watch() {
        return Err(Error::new(format!("run {} is not a watch", watch.start.id))
            .with_help("`rowproof history` lists the watches; with only one running, give no id"));
    }
    check_running(&watch, "").map(|()| (store, watch))
}

fn described(StoredRun { start, header, .. }: &StoredRun) -> String {
    let job = header.job.as_ref().map(|job| format!("job {job}, ")).unwrap_or_default();
    format!("{} ({job}{} → {})", start.id, start.addresses.source, start.addresses.target)
}

fn check_running(watch: &StoredRun, when: &str) -> Result<()> {
    let (id, how) = match watch.state {
        State::Running => return Ok(()),
        State::Interrupted => (&watch.start.id, "was killed"),
        State::Ended => (&watch.start.id, "has ended"),
    };
    Err(Error::new(format!("watch {id} {how}{when}, and only a running watch can prove")).with_help(format!(
        "start it again with the same command; `rowproof show {id}` gives its last status"
    )))
}

fn ask(store: &Store, watch: &StoredRun, options: &Options, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let control = Control::default();
    listener.connecting(control.clone())?;
    if options.printed_format() == Format::Text {
        tracing::info!("asking watch {}", described(watch));
    }
    let mut wait = Wait { store, watch, control: &control, run: None, rows_before: None, was_told: false };
    let request = ProofRequest::send(store, watch, options.structure)?;
    let (run, was_late) = deadline::watch(options.deadline, &control.stop, || wait.for_proof(request));
    let explained = |error: Error| match error.kind() {
        ErrorKind::Interrupted if was_late => late(&control.progress.activity()),
        ErrorKind::Interrupted if !control.stop.is_requested() => {
            Error::new(format!("watch {} was stopped before the proof was complete", watch.start.id))
                .with_help("start it again with the same command, and then prove again")
        }
        _ => error,
    };
    let run = run.map_err(explained)?;
    let errors =
        store.replay(&run, &mut tee::reporters(options, stored::report(store, &run, options)?, listener)?)?;
    if run.verdict == Verdict::Failed {
        let mut errors = Vec::from_iter(errors.into_iter().map(explained));
        errors.dedup();
        return Err(errors);
    }
    Outcome::of_comparison(store.comparison(&run)?)
}

fn late(activity: &str) -> Error {
    let doing = if activity.is_empty() { String::new() } else { format!(" ({activity})") };
    Error::new(format!("the proof was not complete at --deadline{doing}"))
        .with_kind(ErrorKind::DeadlinePassed)
        .with_help("the watch goes on: prove again, and give it longer")
}

struct Wait<'a> {
    store: &'a Store,
    watch: &'a StoredRun,
    control: &'a Control,
    /// The id of the proof's run, once the watch has answered.
    run: Option<String>,
    /// The rows that the watch had read before this proof needed any.
    rows_before: Option<u64>,
    was_told: bool,
}

impl Wait<'_> {
    /// The proof's run, once it has ended.
    fn for_proof(&mut self, request: ProofRequest) -> Result<StoredRun> {
        let (began, mut shown) = (Instant::now(), Instant::now());
        while !self.control.stop.is_requested() {
            // The watch is looked at first. If it had gone by then, all that it will ever store is there.
            let watch = self.store.find(Some(&self.watch.start.id))?;
            if self.run.is_none() {
                self.run = request.answer()?;
            }
            let run = self.stored_run()?;
            if let Some(ended) = run.clone().filter(|run| run.state == State::Ended) {
                return Ok(ended);
            }
            check_running(&watch, " before the proof was complete")?;
            if shown.elapsed() >= PROGRESS_PAUSE {
                shown = Instant::now();
                self.show_progress(run.as_ref())?;
            }
            std::thread::sleep((began.elapsed() / 20).clamp(LEAST_PAUSE, MOST_PAUSE));
        }
        drop(request);
        self.wind_down()
    }

    /// A run that has lost its recorder will never end.
    fn stored_run(&self) -> Result<Option<StoredRun>> {
        let Some(id) = self.run.as_deref() else { return Ok(None) };
        let mut run = self.store.find(Some(id))?;
        // It also looks so if it ended between the reads of its verdict and of its lock.
        if run.state == State::Interrupted {
            run = self.store.find(Some(id))?;
        }
        if run.state == State::Interrupted {
            // The locks of a process that is killed are not all released at the same instant.
            std::thread::sleep(MOST_PAUSE);
            check_running(&self.store.find(Some(&self.watch.start.id))?, " before the proof was complete")?;
            return Err(Error::new(format!("the watch could not store the proof {id}"))
                .with_help("check the free space for ROWPROOF_HOME, and prove again"));
        }
        Ok(Some(run))
    }

    fn wind_down(&self) -> Result<StoredRun> {
        let began = Instant::now();
        while let Some(run) = self.stored_run()?.filter(|_| began.elapsed() < WINDING_DOWN) {
            if run.state == State::Ended {
                return Ok(run);
            }
            std::thread::sleep(LEAST_PAUSE);
        }
        Err(Error::interrupted())
    }

    fn show_progress(&mut self, run: Option<&StoredRun>) -> Result<()> {
        let Some(run) = run else {
            self.control.progress.mirror((0, 0), "waiting for the watch to answer".to_owned());
            return Ok(());
        };
        let (status, progress) = (self.store.watch_status(self.watch)?, self.store.progress(run)?);
        let unproven = status
            .iter()
            .flat_map(|it| &it.tables)
            .filter(|table| table.proven.is_none() && table.basis == Basis::Logs)
            .count();
        if unproven > 0 && !std::mem::replace(&mut self.was_told, true) {
            tracing::info!("waiting for the watch's comparison of {}", counted(unproven as u64, "table"));
        }
        let rows = progress.as_ref().map(|progress| {
            // The watch counts from its own start, and its first comparison is part of this proof.
            let before = *self.rows_before.get_or_insert(if unproven > 0 { 0 } else { progress.rows });
            (progress.rows.saturating_sub(before), progress.expected_rows.saturating_sub(before))
        });
        let activity = status.as_ref().and_then(hold_up).or(progress.map(|progress| progress.activity));
        self.control.progress.mirror(rows.unwrap_or_default(), activity.unwrap_or_default());
        Ok(())
    }
}

fn hold_up(status: &WatchStatus) -> Option<String> {
    let backlog: u64 = status.tables.iter().map(|table| table.backlog).sum();
    let compared = status.tables.iter().filter(|table| table.comparing.is_some()).count() as u64;
    let parts = [
        status.waiting_for.as_ref().map(|what| format!("waiting for {what}")),
        (compared > 0).then(|| format!("{} to compare whole", counted(compared, "table"))),
        (backlog > 0).then(|| format!("{} to judge", counted(backlog, "changed key"))),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join("; ")).filter(|text| !text.is_empty())
}
