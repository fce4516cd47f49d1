//! Refusing an undo that would reach the source. After a cutover that may follow the target, and the undo would
//! overwrite its rows. A server cannot list all its future replicas, so the source itself is asked.

use std::sync::Arc;

use rowproof_model::{
    Database, Error, Feed, Journal, JournalEntry, JournalLoad, JournalTable, Logging, RepairSource, Result,
    Side, Site, Table, pass_on,
};

use super::{Destination, site};
use crate::Context;

/// How to connect to the repair's source, which is needed only if it may follow the target.
pub struct OpenSource<'a> {
    pub open: &'a dyn Fn() -> Result<Arc<dyn Database>>,
    /// What the user can do if the source cannot be asked.
    pub help: &'a str,
}

pub(super) struct Reach<'a> {
    pub context: &'a Context,
    pub journalled: &'a [JournalTable],
    pub written: &'a [&'a Table],
    pub logging: Logging,
    /// Whether to go on where the answer cannot be established.
    pub force: bool,
}

impl Reach<'_> {
    pub(super) fn check(&self, open_source: &OpenSource<'_>) -> Result<()> {
        let now = site::followers(self.context, Side::Target)?;
        let then: Vec<&Site> = self.journalled.iter().filter_map(target_site).collect();
        let sources: Vec<&RepairSource> = then.iter().filter_map(|site| site.source.as_ref()).collect();
        let may_follow =
            |it: &&RepairSource| !now.seen.is_empty() || now.may_be_more && !it.is_on_target_server;
        let error = if self.logging != Logging::Off && sources.iter().any(may_follow) {
            match (open_source.open)().and_then(|source| self.feed(&*source, &sources)) {
                Ok(Feed::No) => return Ok(()),
                Ok(Feed::Yes) => {
                    let message = "the repair's source now follows the target, and the undo would reach it";
                    return Err(Error::new(message).with_help("remove that subscription or channel first"));
                }
                Ok(Feed::Perhaps { reason, remedy }) => {
                    Error::new(format!("the repair's source may now follow the target, since {reason}"))
                        .with_help(format!("if it does not, add --force, or {remedy}"))
                }
                Err(error) => error
                    .context("cannot ask the repair's source whether it now follows the target")
                    .with_help(open_source.help),
            }
        } else if then.iter().any(|site| !now.seen.is_subset(&site.followers)) {
            Error::new("a server follows the target that did not at the repair, and the undo would reach it")
                .with_help("if the repair's source does not take its rows from that server, add --force")
        } else {
            return Ok(());
        };
        if self.force { Ok(()) } else { Err(error) }
    }

    /// The stream that is most certain to carry a write from the target to the source's tables.
    fn feed(&self, source: &dyn Database, tables: &[&RepairSource]) -> Result<Feed> {
        let mut connection = source.connect()?;
        if let Some(then) = tables.iter().find(|then| then.place != site::place(source)) {
            return Err(Error::new(format!("it was {}, and this is {}", then.place, site::place(source))));
        }
        let table = |it: &&RepairSource| Table { name: it.table.clone(), kind: it.kind, ..Table::default() };
        let tables: Vec<Table> = tables.iter().map(table).collect();
        let mut surest = Feed::No;
        for inflow in connection.role(&Vec::from_iter(&tables))?.inflows.iter().filter(|it| it.carries) {
            surest = surest.max(self.context.connect(Side::Target)?.feeds(inflow, self.written)?);
        }
        Ok(surest)
    }
}

fn target_site(table: &JournalTable) -> Option<&Site> {
    table.sites.as_ref().map(|sites| &sites.target)
}

/// An undo's own journal. It names the repair's source, since undoing the undo must not reach that either.
struct WithSource<'a> {
    journal: &'a mut dyn Journal,
    undone: &'a [JournalTable],
}

pub(super) fn with_source<T>(
    destination: &mut Destination<'_>,
    undone: &[JournalTable],
    work: impl FnOnce(&mut Destination<'_>) -> T,
) -> T {
    match destination {
        Destination::Apply(journal) => {
            work(&mut Destination::Apply(&mut WithSource { journal: &mut **journal, undone }))
        }
        other => work(other),
    }
}

impl Journal for WithSource<'_> {
    pass_on! { to self.journal;
        fn record(self: &mut Self, entries: &[JournalEntry]) -> Result<()>;
        fn record_loads(self: &mut Self, loads: &[JournalLoad]) -> Result<()>;
    }

    fn describe(&mut self, tables: &[JournalTable]) -> Result<()> {
        let mut tables = tables.to_vec();
        for table in &mut tables {
            let undone = self.undone.iter().find(|undone| undone.name == table.name);
            if let Some((sites, then)) = table.sites.as_mut().zip(undone.and_then(target_site)) {
                sites.target.source.clone_from(&then.source);
            }
        }
        self.journal.describe(&tables)
    }
}
