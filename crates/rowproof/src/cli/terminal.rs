//! The command line's listener: reports go to standard output, and progress to standard error.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use rowproof_app::{Control, Exporter, Format, Listener, Options, ReportOptions, WatchOutput};
use rowproof_engine::Progress;
use rowproof_formats::jsonl::Jsonl;
use rowproof_formats::text::{self, visible};
use rowproof_model::{
    Choices, DateTime, Difference, Error, PlanSummary, Reporter, Result, RunStart, Subject, Trend, WatchPlan,
    WatchReporter, WatchStatus, pass_on,
};
use tracing::Level;

use super::progress::Display;
use super::screen::{self, print};
use super::signals;

pub struct Terminal {
    wants_progress: bool,
    progress: Option<Display>,
    follower: Option<Sender<Arc<Progress>>>,
}

impl Terminal {
    pub fn new(options: &Options) -> Terminal {
        Terminal {
            wants_progress: !options.no_progress && tracing::enabled!(Level::INFO),
            progress: None,
            follower: None,
        }
    }

    /// `follower` gets the progress of each run too.
    pub fn followed_by(self, follower: Sender<Arc<Progress>>) -> Terminal {
        Terminal { follower: Some(follower), ..self }
    }
}

impl Listener for Terminal {
    fn connecting(&mut self, control: Control) -> Result<()> {
        signals::stop_on_signal(Arc::clone(&control.stop))?;
        let _ = self.follower.as_ref().map(|follower| follower.send(Arc::clone(&control.progress)));
        // The last pass's bar must leave the screen before the next is drawn.
        self.progress = None;
        self.progress = Some(Display::start(control.progress, self.wants_progress));
        Ok(())
    }

    fn reporter(&mut self, report: ReportOptions) -> Result<Box<dyn Reporter + '_>> {
        if let Some(title) = report.title.as_ref().filter(|_| report.format == Format::Text) {
            print(&format!("{title}\n"))?;
        }
        let out = screen::stdout(report.format);
        report.writing_to(out)
    }

    fn watching(&mut self, start: &RunStart, report: ReportOptions) -> Result<Box<dyn WatchOutput + '_>> {
        let (format, most) = (report.format, report.sampling.most);
        let out = rowproof_formats::watch_output(format, screen::stdout(format), start, most, true)?;
        Ok(Box::new(Watching { out, progress: self.progress.take() }))
    }

    fn exporters(&self) -> &'static [Exporter] {
        rowproof_compat::EXPORTERS
    }

    fn planned(&mut self, plan: &PlanSummary, watch: Option<&WatchPlan>, format: Format) -> Result<()> {
        let shows_sql = tracing::enabled!(Level::DEBUG);
        match (format, watch) {
            (Format::Jsonl, None) => Jsonl::new(screen::stdout(format)).plan(plan),
            (Format::Jsonl, Some(watch)) => Jsonl::new(screen::stdout(format)).watch_plan(plan, watch),
            (_, None) => print(&text::plan(plan, shows_sql)),
            (_, Some(watch)) => print(&text::watch_plan(plan, watch, shows_sql)),
        }
    }

    fn trends(&mut self, trends: &[Trend], fixes: &[String], format: Format) -> Result<()> {
        let fixes: String = fixes.iter().map(|fix| format!("\nTo see the fix: {}\n", visible(fix))).collect();
        match format {
            Format::Jsonl => Jsonl::new(screen::stdout(format)).history(&[], trends),
            _ => print(&(text::trends(trends) + &fixes)),
        }
    }
}

/// A watch's output. Progress is shown only until its first comparison has ended.
struct Watching {
    out: Box<dyn WatchOutput>,
    progress: Option<Display>,
}

impl WatchReporter for Watching {
    pass_on! { to self.out;
        fn planned(self: &mut Self, tables: &[Arc<Subject>], choices: &Choices) -> Result<()>;
        fn differs(self: &mut Self, differences: &[Difference]) -> Result<()>;
        fn resolved(self: &mut Self, differences: &[Difference], at: DateTime) -> Result<()>;
        fn gap(self: &mut Self, tables: &[Arc<Subject>], reason: &str, at: DateTime) -> Result<()>;
    }

    fn status(&mut self, status: &WatchStatus) -> Result<()> {
        let mut tables = status.tables.iter();
        if tables.len() > 0
            && tables
                .all(|table| table.proven.is_some() || table.only_on.is_some() || !table.errors.is_empty())
        {
            self.progress = None;
        }
        self.out.status(status)
    }
}

impl WatchOutput for Watching {
    fn ended(&mut self, errors: &[Error]) -> Result<()> {
        self.progress = None;
        self.out.ended(errors)
    }
}
