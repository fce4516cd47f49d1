//! A side's change log. It keeps the `ChangeLog` contract, unless the setting has it lie.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use rowproof_model::{
    Cancel, CatalogStamps, ChangeLog, ChangeLogs, Changes, Lack, LogCheck, LogOptions, LogPosition,
    LogProgress, LogStart, Logged, Result, Watched,
};

use super::connection::{Simulated, Uncancellable, lost, packed};
use super::server::{Change, Logging, PARENT, Server};
use super::world::{Lie, LogKind, UNLOGGED, World};

struct Reader {
    side: Simulated,
    tables: Vec<Watched>,
    /// As `Server::cuts` was at its start.
    cuts: usize,
    /// The last commit that was passed on, and how many changes of the next.
    read: usize,
    passed: usize,
    /// Whether any of those changes was of a followed table.
    has_named: bool,
}

/// After a failover the orders are lower, so that comparing them with the earlier ones does harm.
fn position(server: &Server, commit: usize) -> LogPosition {
    let order = (1000 - server.history as u128) * 1_000_000 + commit as u128;
    LogPosition {
        history: server.history.to_string(),
        order,
        shown: commit.to_string(),
        native: String::new(),
    }
}

fn lack(problem: &str) -> Lack {
    Lack { problem: problem.to_owned(), statement: None, then: None }
}

impl ChangeLogs for Simulated {
    fn check_log(&mut self, tables: &[Watched], _options: &LogOptions) -> Result<LogCheck> {
        let is_off = self.call()?.setting.logs[self.side] == LogKind::None;
        let logged = |watched: &Watched| match watched.table.name.name.as_str() {
            UNLOGGED => Logged::No(lack("it is a view")),
            _ => Logged::Rows,
        };
        let lacks = Vec::from_iter(is_off.then(|| lack("the log is off")));
        Ok(LogCheck { lacks, tables: tables.iter().map(logged).collect(), unlogged: None })
    }

    fn change_log(&mut self, _options: &LogOptions) -> Result<Box<dyn ChangeLog>> {
        let cuts = self.call()?.servers[self.side].cuts;
        Ok(Box::new(Reader {
            side: self.clone(),
            tables: Vec::new(),
            cuts,
            read: 0,
            passed: 0,
            has_named: false,
        }))
    }

    fn log_end(&mut self) -> Result<LogPosition> {
        let server = &self.call()?.servers[self.side];
        Ok(position(server, server.end()))
    }
}

impl Reader {
    fn call(&self) -> Result<MutexGuard<'_, World>> {
        let world = self.side.call()?;
        if world.servers[self.side.side].cuts == self.cuts { Ok(world) } else { Err(lost()) }
    }

    /// Returns whether it named anything.
    fn pass_on(
        &self,
        change: &Change,
        logging: Logging,
        lie: Option<Lie>,
        to: &mut dyn Changes,
    ) -> Result<bool> {
        let is_followed =
            |watched: &Watched| watched.table.name.name == change.table && change.table != UNLOGGED;
        let Some(table) = self.tables.iter().position(is_followed) else { return Ok(false) };
        let (watched, mut rows) = (&self.tables[table], change.old.iter().chain(&change.new));
        let row = rows.clone().next().unwrap();
        match logging {
            Logging::Stamps => return Ok(false),
            _ if lie == Some(Lie::OldKey) && change.new.is_empty() => return Ok(false),
            _ if row.len() != watched.table.columns.len() => to.table(table, "its columns changed")?,
            Logging::Tables => to.table(table, "it was truncated")?,
            Logging::Parents => {
                rows.try_for_each(|row| to.rows(table, &[PARENT], packed([row[PARENT]]).as_row()))?
            }
            Logging::Keys => {
                if to.row(table, packed(watched.key.iter().map(|&at| row[at])).as_row())? {
                    let cells = |row: &Vec<i64>| {
                        Vec::from_iter(watched.columns.iter().map(|&at| Some(packed([row[at]]))))
                    };
                    to.version(change.new.first().map(cells).as_deref())?;
                }
            }
        }
        Ok(true)
    }
}

impl ChangeLog for Reader {
    fn start(&mut self, from: Option<&LogPosition>, waiting: &mut dyn FnMut(&str)) -> Result<LogStart> {
        let (side, mut world) = (self.side.side, self.call()?);
        let (server, is_lasting) = (&world.servers[side], world.setting.logs[side] == LogKind::Lasting);
        let saved = from.filter(|from| is_lasting && from.history == server.history.to_string());
        let (saved, released) = (saved.map(|from| from.shown.parse().unwrap()), server.released);
        let kept = saved.filter(|&saved: &usize| saved >= server.purged.max(released));
        let start = kept.unwrap_or(server.end());
        let (position, visible_at) = (position(server, start), server.commits[start].visible_at);
        if is_lasting && saved.is_some_and(|saved| saved < released) {
            world.violate(format!(
                "the {side}'s log was released up to {released}, and only {saved:?} was saved"
            ));
        }
        let wait = visible_at.saturating_sub(world.now);
        drop(world);
        if wait > Duration::ZERO {
            waiting("an open transaction");
            self.side.stage.pass(wait);
        }
        self.read = start;
        let gap = (from.is_some() && kept.is_none()).then(|| "the log was purged".to_owned());
        Ok(LogStart { position, gap })
    }

    fn follow(&mut self, tables: &[Watched]) -> Result<()> {
        self.tables = tables.to_vec();
        let mut world = self.call()?;
        let (now, followed) = (world.now, &mut world.servers[self.side.side].followed);
        let names = tables.iter().map(|watched| &watched.table.name.name);
        *followed = names.map(|name| (name.clone(), followed.get(name).copied().unwrap_or(now))).collect();
        Ok(())
    }

    fn read(&mut self, changes: &mut dyn Changes) -> Result<LogProgress> {
        let (side, mut world) = (self.side.side, self.call()?);
        let (mut budget, lie) = (world.random.choice([1, 4, 50, 1000]).unwrap(), world.setting.lie);
        let (server, mut unread) = (&world.servers[side], Vec::new());
        for (at, commit) in server.commits.iter().enumerate().skip(self.read + 1).take(budget) {
            unread.push((position(server, at).order, commit.logging, commit.changes.clone()));
        }
        // The watch may call the server from within `changes`.
        drop(world);
        for (order, logging, all) in unread {
            for change in all[self.passed..].iter().take(budget) {
                self.has_named |= self.pass_on(change, logging, lie, changes)?;
                (self.passed, budget) = (self.passed + 1, budget - 1);
            }
            if self.passed < all.len() {
                break;
            }
            if std::mem::take(&mut self.has_named) {
                changes.commit(order)?;
            }
            (self.read, self.passed) = (self.read + 1, 0);
        }
        let world = self.call()?;
        let server = &world.servers[side];
        let visible =
            if lie == Some(Lie::Visible) { self.read } else { server.visible(world.now).min(self.read) };
        Ok(LogProgress { read: position(server, self.read), visible: position(server, visible) })
    }

    fn inspect(&mut self, _changes: &mut dyn Changes) -> Result<CatalogStamps> {
        let world = self.call()?;
        let tables = &world.servers[self.side.side].seen(world.now).after;
        let stamp = |watched: &Watched| match tables.get(&watched.table.name.name) {
            Some(contents) if world.setting.lie == Some(Lie::Stamps) => contents.width.to_string(),
            Some(contents) => format!("{} {}", contents.width, contents.stamp),
            None => String::new(),
        };
        Ok(CatalogStamps {
            listing: format!("{:?}", tables.keys()),
            tables: self.tables.iter().map(stamp).collect(),
        })
    }

    fn release(&mut self, position: &LogPosition) -> Result<()> {
        let (side, mut world) = (self.side.side, self.call()?);
        let released = &mut world.servers[side].released;
        *released = position.shown.parse::<usize>().unwrap().max(*released);
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        Arc::new(Uncancellable)
    }
}
