//! The commands of the guides and of the README do what those pages show.
//!
//! Each page's blocks are run in order, in one bash, on servers of its own. [`page`] says how a page is written, and
//! [`scene`] how the databases behind its addresses are filled. `ROWPROOF_PAGE=lake` runs one page, and `--nocapture`
//! shows all that its commands printed.

mod page;
mod scene;
mod servers;
mod shell;
mod shown;

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs, thread};

use super::{files_under, repository};
use page::Action;
use scene::{Scene, Step};
use servers::Servers;
use shell::{Running, Shell};
use shown::RunIds;

/// One page, while its blocks are being run.
struct Trial {
    name: String,
    scene: Scene,
    shell: Shell,
    servers: Servers,
    ids: RunIds,
    /// Each watch or server that the page has started, with the number of its lines that the page has got past.
    running: Vec<(Running, usize)>,
}

impl Trial {
    fn run(path: &Path) {
        let (name, actions) = (name_of(path), page::actions(&fs::read_to_string(path).unwrap()));
        let scene = Scene::of(&name);
        let is_run = |action: &&Action| !scene.leaves_out(action.text());
        let actions: Vec<_> = actions.iter().filter(is_run).collect();
        assert!(actions.iter().any(|action| action.text().contains("rowproof ")), "{name} runs nothing");
        let servers = Servers::named_in(actions.iter().flat_map(|action| action.texts()));
        let (shell, ids) = (Shell::start(), RunIds::default());
        let mut trial = Trial { name, scene, shell, servers, ids, running: Vec::new() };
        for action in actions {
            for step in trial.scene.steps_before(action.text()) {
                trial.prepare(&step);
            }
            trial.perform(action);
        }
        trial.scene.assert_played_out();
        for (running, _) in &trial.running {
            assert!(trial.shell.is_alive(running), "a command has ended:\n{}", running.printed());
        }
    }

    fn prepare(&mut self, step: &Step) {
        if step.stop {
            self.running.drain(..).for_each(|(running, _)| self.shell.stop(&running));
        }
        self.servers.prepare(step);
        if let Some(script) = &step.sh {
            let (status, printed) = self.shell.run(&self.real(script));
            assert!(status == 0, "the scene's `{script}` failed:\n{printed}");
        }
    }

    fn perform(&mut self, action: &Action) {
        match action {
            Action::Save { name, text } => self.shell.save(name, &self.real(text)),
            Action::Sql { address, text } => drop(self.servers.query(address, text)),
            Action::Start { command, shown } => {
                self.running.push((self.shell.leave_running(&self.real(command)), 0));
                self.wait_for(shown);
            }
            Action::MoreOutput { shown } => self.wait_for(shown),
            Action::Run { command, exit, shown } => {
                let start = Instant::now();
                let (status, printed) = self.shell.run(&self.real(command));
                let printed = self.as_shown(&printed);
                println!("{}: $ {command}\n{printed}[{status}, {:.1?}]\n", self.name, start.elapsed());
                assert!(status == *exit, "`{command}` exits {status}, and the page says {exit}");
                if let Err(line) = self.ids.find(shown, &printed, 0) {
                    panic!("`{command}` does not print, at that place: {line}");
                }
            }
            Action::Other { text } => {
                panic!("nothing runs this block, and its scene gives no reason:\n{text}")
            }
        }
    }

    /// Waits until the last command that was left running has printed `shown`, or at least something.
    fn wait_for(&mut self, shown: &str) {
        let (running, seen) = self.running.pop().expect("output is shown without a command");
        let start = Instant::now();
        loop {
            let printed = self.as_shown(&running.printed());
            let found = self.ids.find(shown, &printed, seen);
            let is_over = start.elapsed() > shell::PATIENCE || !self.shell.is_alive(&running);
            if is_over || (found.is_ok() && !printed.is_empty()) {
                println!("{}: still running\n{printed}[{:.1?}]\n", self.name, start.elapsed());
                let seen = found.unwrap_or_else(|line| panic!("the running command has not printed: {line}"));
                return self.running.push((running, seen));
            }
            thread::sleep(shell::POLL);
        }
    }

    fn real(&self, shown: &str) -> String {
        self.servers.real(&self.ids.real(&self.scene.real(shown)))
    }

    fn as_shown(&self, printed: &str) -> String {
        self.servers.as_shown(printed)
    }
}

fn name_of(page: &Path) -> String {
    page.file_stem().unwrap().to_str().unwrap().to_lowercase()
}

/// The pages run side by side, since most of their time goes on waiting for rechecks.
#[test]
fn every_guide_and_the_readme_do_what_they_show() {
    let mut pages = files_under(&repository().join("docs/guides"));
    pages.push(repository().join("README.md"));
    let only = env::var("ROWPROOF_PAGE").ok();
    pages.retain(|page| only.as_ref().is_none_or(|only| *only == name_of(page)));
    pages.retain(|page| cfg!(feature = "lakes") || name_of(page) != "lake");
    assert!(!pages.is_empty());
    let start = |page: PathBuf| {
        let name = name_of(&page);
        (name.clone(), thread::Builder::new().name(name).spawn(move || Trial::run(&page)).unwrap())
    };
    let trials: Vec<_> = pages.into_iter().map(start).collect();
    let failed: Vec<_> =
        trials.into_iter().filter_map(|(name, trial)| trial.join().err().map(|_| name)).collect();
    assert!(failed.is_empty(), "these pages failed, for the reasons above: {failed:?}");
}
