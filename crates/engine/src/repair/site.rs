//! Where a repair wrote, so that its undo goes nowhere else. The same address may lead elsewhere by then,
//! through the environment, a service file, a tunnel or DNS.

use std::collections::BTreeSet;

use rowproof_model::{
    Database, Error, Followers, JournalTable, RepairSource, Result, Side, Sides, Site, Table,
};

use crate::Context;
use crate::plan::Plan;
use crate::union::parts_of;

/// What a journal says of the servers, for all its tables.
pub(super) struct Survey {
    followers: BTreeSet<String>,
    source_could_follow: bool,
}

impl Survey {
    pub(super) fn take(context: &Context, plan: &Plan) -> Result<Survey> {
        let Followers { protocol, seen, .. } = followers(context, Side::Target)?;
        // In an undo, each table is its own source.
        let has_source = plan.tables().any(|it| it.tables.source.identity != it.tables.target.identity);
        let source_could_follow = has_source
            && !protocol.is_empty()
            && parts_of(&followers(context, Side::Source)?.protocol).any(|it| it == protocol);
        Ok(Survey { followers: seen, source_could_follow })
    }

    pub(super) fn sites(&self, context: &Context, tables: &Sides<Table>) -> Sides<Site> {
        let mut sites = Sides::from_fn(|side| of(context, side, &tables[side]));
        let process = |side| context.instance(side).map(|server| server.process);
        sites.target.followers.clone_from(&self.followers);
        sites.target.source = self.source_could_follow.then(|| RepairSource {
            place: sites.source.place.clone(),
            table: tables.source.name.clone(),
            kind: tables.source.kind,
            is_on_target_server: process(Side::Source).is_some_and(|it| Some(it) == process(Side::Target)),
        });
        sites
    }
}

pub(super) fn of(context: &Context, side: Side, table: &Table) -> Site {
    let place = place(context.database(side));
    Site { identity: table.identity.clone(), place, followers: BTreeSet::new(), source: None }
}

pub(super) fn place(database: &dyn Database) -> String {
    database
        .instance()
        .map(|server| format!("{} at {}", database.address(), server.place))
        .unwrap_or_default()
}

pub(super) fn followers(context: &Context, side: Side) -> Result<Followers> {
    context.connect(side)?.role(&[]).map(|role| role.followers).map_err(|error| error.on(side))
}

/// Fails unless `now` is where `then` was written. `force` says that the user knows the target has moved.
/// Even then the source is refused, but only until it restarts, since that changes its identity.
pub(super) fn check(then: &JournalTable, now: &Site, force: bool) -> Result<()> {
    let Some(Sides { source, target }) = &then.sites else { return Ok(()) };
    let is_same = target.identity == now.identity;
    // An undo's own journal does not know the first source, so it could not keep a forced write away from it.
    let may_move = force && source.identity != target.identity;
    let error = if !is_same && parts_of(&source.identity).any(|it| it == now.identity) {
        Error::new("the address now leads to that run's source, and not to its target")
            .with_help("check what the address leaves to the environment, such as PGHOST and PGPORT")
    } else if !is_same && target.place != now.place && !may_move {
        Error::new(format!("that run wrote to {}, and this is {}", target.place, now.place)).with_help(
            "check what the address leaves to the environment, such as PGHOST and PGPORT; to undo a repair whose \
             target has since moved or failed over to this server, add --force",
        )
    } else {
        return Ok(());
    };
    Err(error.context(format!("cannot undo {}", then.name.name)).on(Side::Target))
}
