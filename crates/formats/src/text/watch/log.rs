//! `rowproof watch` as text: a log that is still short after a night.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Choices, DateTime, Difference, Error, Grouped, Result, RunStart, Subject, Verdict, WatchReporter,
    WatchStatus, counted,
};

use super::flood::Flood;
use super::news::news;
use super::{listed, status};
use crate::audit::to_the_second;
use crate::output_error;
use crate::text::grid::{self, Cell};
use crate::text::{DOUBTFUL, FAINT, GOOD, sample, styled, visible};
use crate::watch::{WatchOutput, proven_as_of};

/// A state that comes and goes is told no more often than this. A wait that is shorter is not told at all.
const CALM: Duration = Duration::from_secs(10);
/// How often the headline is repeated: while the watch is unproven or held up, and otherwise.
const OFTEN: Duration = Duration::from_secs(60);
const SELDOM: Duration = Duration::from_secs(600);
const TABLE_EVERY: Duration = Duration::from_secs(3600);
/// The most lines of one list: of tables, of news, or of what was left out.
const MAX_LINES: usize = 20;
/// As wide as a line's time.
const INDENT: &str = "                     ";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Differs(String),
    Resolved(String),
    Gap(String),
}

/// What the headline is repeated for as soon as it changes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Standing {
    is_proven: bool,
    is_different: bool,
    is_held_up: bool,
}

pub(crate) struct WatchText<W> {
    out: W,
    /// The run that `show` takes, if it is stored.
    stored: Option<String>,
    most: usize,
    flood: Flood<Event>,
    started: DateTime,
    /// The latest time that was heard of.
    now: DateTime,
    is_planned: bool,
    latest: Option<WatchStatus>,
    /// The status that the last news were of.
    told: Option<WatchStatus>,
    headline: Option<(DateTime, Standing)>,
    table_at: Option<DateTime>,
    waiting_since: Option<DateTime>,
}

impl<W: Write> WatchText<W> {
    pub(crate) fn new(out: W, start: &RunStart, most: usize, is_stored: bool) -> Result<Self> {
        let mut text = WatchText {
            out,
            stored: is_stored.then(|| visible(&start.id)),
            most,
            flood: Flood::new(most.max(1).saturating_mul(MAX_LINES)),
            started: start.started,
            now: start.started,
            is_planned: false,
            latest: None,
            told: None,
            headline: None,
            table_at: None,
            waiting_since: None,
        };
        let RunStart { id, addresses, .. } = start;
        let first = format!("watch {id} of {} → {}; times are UTC", addresses.source, addresses.target);
        text.say(&visible(&first)).map(|()| text)
    }

    /// The first line gets the time, and the others are set under it.
    fn say(&mut self, text: &str) -> Result<()> {
        let leads = [styled(FAINT, to_the_second(self.now)) + "  "].into_iter();
        let leads = leads.chain(std::iter::repeat(INDENT.to_owned()));
        let lines: String = leads.zip(text.lines()).map(|(lead, line)| lead + line + "\n").collect();
        self.out.write_all(lines.as_bytes()).and_then(|()| self.out.flush()).map_err(output_error)
    }

    fn say_some(&mut self, lines: &[String]) -> Result<()> {
        lines.iter().take(MAX_LINES).try_for_each(|line| self.say(line))?;
        match lines.len().saturating_sub(MAX_LINES) {
            0 => Ok(()),
            more => self.say(&format!("and {} of this kind", counted(more as u64, "more line"))),
        }
    }

    fn say_left_out(&mut self, counts: BTreeMap<Event, u64>) -> Result<()> {
        let way = match &self.stored {
            Some(id) => format!("To list the open ones: rowproof show {id} --format jsonl"),
            None => "--format jsonl lists them all".to_owned(),
        };
        let line = |(event, count): (Event, u64)| match event {
            Event::Differs(table) => {
                format!("{}: {} not listed here. {way}", visible(&table), counted(count, "more difference"))
            }
            Event::Resolved(table) => format!("{}: {} more resolved", visible(&table), Grouped(count)),
            Event::Gap(gap) => format!("{gap} ({})", counted(count, "more time")),
        };
        self.say_some(&Vec::from_iter(counts.into_iter().map(line)))
    }

    fn has_passed(&self, time: Duration, since: DateTime) -> bool {
        self.now < since || self.now.since(since) >= time
    }

    fn tell_news(&mut self, status: &WatchStatus) -> Result<()> {
        // Before the first headline of a proof the watch is starting, and all is told at once.
        let is_settled = self.table_at.is_some() || self.told.as_ref().is_some_and(has_errors);
        if is_settled && self.told.as_ref().is_some_and(|told| !self.has_passed(CALM, told.at)) {
            return Ok(());
        }
        let lines = news(self.told.as_ref(), status);
        self.told = Some(status.clone());
        self.say_some(&lines)
    }

    fn tell_standing(&mut self, status: &WatchStatus) -> Result<()> {
        self.waiting_since = status.waiting_for.as_ref().map(|_| self.waiting_since.unwrap_or(status.at));
        let standing = Standing {
            is_proven: proven_as_of(status).is_some() && !has_errors(status),
            is_different: status.tables.iter().any(|table| table.verdict() == Verdict::Different),
            is_held_up: self.waiting_since.is_some_and(|since| self.has_passed(CALM, since))
                || status.tables.iter().any(|table| table.is_stale),
        };
        let (last, before) = *self.headline.get_or_insert((status.at, standing));
        let shows_table =
            standing.is_proven && self.table_at.is_none_or(|at| self.has_passed(TABLE_EVERY, at));
        let is_waiting = standing.is_held_up || !standing.is_proven;
        let pause = match (standing == before, is_waiting) {
            (false, _) => CALM,
            (true, true) => OFTEN,
            (true, false) => SELDOM,
        };
        if !shows_table && !self.has_passed(pause, last) {
            return Ok(());
        }
        self.headline = Some((status.at, standing));
        self.table_at = if shows_table { Some(status.at) } else { self.table_at };
        let table = if shows_table { status::tables(status, MAX_LINES, "") } else { String::new() };
        self.say(&format!("{}\n{table}", status::headline(status)))
    }
}

fn has_errors(status: &WatchStatus) -> bool {
    status.tables.iter().any(|table| !table.errors.is_empty())
}

impl<W: Write + Send> WatchReporter for WatchText<W> {
    fn planned(&mut self, tables: &[Arc<Subject>], _: &Choices) -> Result<()> {
        let names = Vec::from_iter(tables.iter().map(|table| table.name()));
        let again = if std::mem::replace(&mut self.is_planned, true) { "now " } else { "" };
        self.say(&format!("{again}watching {}", listed(&names)))
    }

    fn differs(&mut self, differences: &[Difference]) -> Result<()> {
        for difference in differences {
            self.now = self.now.max(difference.checked);
            let table = difference.subject.name();
            if self.flood.lets_through(Event::Differs(table.to_owned()), self.most, self.now) {
                let names =
                    [Cell::left(visible(table))].into_iter().chain(std::iter::repeat(Cell::default()));
                let lines =
                    names.zip(sample::lines(difference)).map(|(name, line)| [vec![name], line].concat());
                let mut lines = Vec::from_iter(lines);
                // A watch first repeats what its last start left open, and that may have been mended since.
                if let Some(first) = lines.first_mut().filter(|_| difference.checked < self.started) {
                    first.push(Cell::left("(left open by the last watch)").style(FAINT));
                }
                self.say(&grid::render(&lines, "", "  "))?;
            }
        }
        Ok(())
    }

    fn resolved(&mut self, differences: &[Difference], at: DateTime) -> Result<()> {
        self.now = self.now.max(at);
        for difference in differences {
            let table = difference.subject.name();
            if self.flood.lets_through(Event::Resolved(table.to_owned()), self.most, self.now) {
                let (word, key) = (styled(GOOD, "resolved"), sample::key(difference));
                self.say(&format!("{}  {word}  {key}  was {}", visible(table), difference.kind))?;
            }
        }
        Ok(())
    }

    fn gap(&mut self, tables: &[Arc<Subject>], reason: &str, at: DateTime) -> Result<()> {
        self.now = self.now.max(at);
        let names = listed(&Vec::from_iter(tables.iter().map(|table| table.name())));
        let line =
            format!("{}: comparing {names} again, because {}", styled(DOUBTFUL, "gap"), visible(reason));
        if self.flood.lets_through(Event::Gap(line.clone()), 1, self.now) { self.say(&line) } else { Ok(()) }
    }

    fn status(&mut self, status: &WatchStatus) -> Result<()> {
        self.now = status.at;
        self.latest = Some(status.clone());
        let left_out = self.flood.due(status.at);
        self.say_left_out(left_out)?;
        self.tell_news(status)?;
        self.tell_standing(status)
    }
}

impl<W: Write + Send> WatchOutput for WatchText<W> {
    fn ended(&mut self, errors: &[Error]) -> Result<()> {
        let left_out = self.flood.end();
        self.say_left_out(left_out)?;
        let how = if errors.is_empty() { "The watch has stopped." } else { "The watch has failed." };
        let last = self.latest.take().map(|status| {
            format!(
                " Its last status: {}\n{}",
                status::headline(&status),
                status::tables(&status, MAX_LINES, "")
            )
        });
        self.say(&format!("{how}{}", last.unwrap_or_default()))
    }
}
