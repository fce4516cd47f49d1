//! A connection to each source, used as one.

use std::sync::Arc;
use std::thread;

use rowproof_model::{
    Cancel, Connection, Error, Read, Result, Scan, Server, Table, TableEntry, TableName, capabilities,
};

use super::read::OwnRead;
use super::{Source, same_twice};

/// The default schema's name, if no source has one that reports would show.
const NAMELESS: &str = "the sources";

pub(super) struct Member {
    /// Its place among the sources.
    pub number: usize,
    pub source: Source,
    pub connection: Box<dyn Connection>,
    /// Its schema that stands for the union's default one.
    pub home: String,
    /// Whether its other schemas count too, under their own names.
    pub has_other_schemas: bool,
    /// Whether its address leads to one table, as a file's does.
    pub is_table: bool,
    pub name_quote: Option<char>,
}

pub(super) struct UnionConnection {
    pub members: Vec<Member>,
    /// The default schema.
    pub home: String,
    pub redact: bool,
}

impl Member {
    pub(super) fn connect(number: usize, source: &Source) -> Result<Member> {
        let open = || {
            let mut connection = source.database.connect()?;
            let Server { default_schema, shows_default_schema, is_table, name_quote, .. } =
                connection.server()?;
            if source.table.is_some() && !is_table {
                return Err(Error::new("it has a `table`, and is not a single table").with_help(
                    "leave that out; `exclude_table` names the tables that it does not contribute",
                ));
            }
            let home = source.schema.clone().or(default_schema).ok_or_else(|| {
                Error::new("the address selects no database or schema")
                    .with_help("add one to it, or give this source a `schema`")
            })?;
            let has_other_schemas = shows_default_schema && source.schema.is_none();
            Ok(Member {
                number,
                source: source.clone(),
                connection,
                home,
                has_other_schemas,
                is_table,
                name_quote,
            })
        };
        open().map_err(|error| source.blame(error))
    }
}

impl UnionConnection {
    pub(super) fn new(members: Vec<Member>, redact: bool) -> Result<UnionConnection> {
        let mut with_schemas = members.iter().filter(|member| member.has_other_schemas);
        let first = with_schemas.next();
        if let Some((one, other)) =
            first.and_then(|one| Some((one, with_schemas.find(|it| it.home != one.home)?)))
        {
            return Err(Error::new(format!(
                "the default schema of `{}` is {}, and that of `{}` is {}",
                one.source.name, one.home, other.source.name, other.home
            ))
            .with_help("give each of them the `schema` that holds its tables"));
        }
        for (at, member) in members.iter().enumerate() {
            if let Some(twin) = members[..at].iter().find(|it| it.source.is_same_as(&member.source)) {
                return Err(same_twice(&twin.source.name, &member.source.name));
            }
        }
        let home = first.map_or(NAMELESS, |member| &member.home).to_owned();
        Ok(UnionConnection { members, home, redact })
    }

    /// Asks each source in turn. An error names its source.
    pub(super) fn each<T>(&mut self, mut ask: impl FnMut(&mut Member) -> Result<T>) -> Result<Vec<T>> {
        self.members.iter_mut().map(|it| ask(it).map_err(|error| it.source.blame(error))).collect()
    }

    /// Whether all the sources are single files of one table.
    pub(super) fn is_table(&self) -> bool {
        let mut named = self.members.iter().filter_map(|member| member.source.table.as_ref());
        let first = named.next();
        self.members.iter().all(|member| member.is_table) && named.all(|name| Some(name) == first)
    }
}

impl Connection for UnionConnection {
    capabilities! {
        offers Outlines, Advisable, Queries, WriteMarks, Repairable, Replication, Positions;
        lacks Structures, ChangeLogs, Pipelines;
    }

    fn server(&mut self) -> Result<Server> {
        let servers = self.each(|member| member.connection.server())?;
        let of_each = |field: fn(&Server) -> Option<&String>| {
            let named = |(member, server): (&Member, &Server)| {
                Some(format!("{} ({})", member.source.name, field(server)?))
            };
            self.members.iter().zip(&servers).filter_map(named).reduce(|all, one| format!("{all} + {one}"))
        };
        Ok(Server {
            product: of_each(|it| Some(&it.product)).unwrap_or_default(),
            encrypted: servers.iter().filter_map(|it| it.encrypted).min(),
            default_schema: Some(self.home.clone()),
            shows_default_schema: self.members.iter().any(|member| member.has_other_schemas),
            is_table: self.is_table(),
            has_agent: servers.iter().any(|it| it.has_agent),
            // Each source puts its own names into the SQL that it runs.
            name_quote: None,
            statement_timeout: servers.iter().filter_map(|it| it.statement_timeout).min(),
            identity: of_each(|it| it.identity.as_ref()),
            user: of_each(|it| it.user.as_ref()),
            position: of_each(|it| it.position.as_ref()),
        })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        let of =
            |it: &mut Member| if it.has_other_schemas { it.connection.schemas() } else { Ok(Vec::new()) };
        let mut all = self.each(of)?.concat();
        all.push(self.home.clone());
        all.sort();
        all.dedup();
        Ok(all)
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        Ok(self.listing(schema)?.into_iter().map(|listed| listed.entry).collect())
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        self.describe_all(names, None)
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        let own = Vec::from_iter(reads.iter().map(OwnRead::all));
        let mut verdicts = Vec::from_iter(own.iter().map(|own| own.as_ref().map(drop).map_err(Error::clone)));
        self.each(|member| {
            let of_member = |at: usize| {
                let own = own[at].iter().flatten().find(|own| own.source == member.number)?;
                Some((at, own.read(reads[at].only)))
            };
            let (places, some): (Vec<_>, Vec<_>) = (0..reads.len()).filter_map(of_member).unzip();
            for (at, verdict) in places.into_iter().zip(member.connection.check(&some)?) {
                if verdicts[at].is_ok() {
                    verdicts[at] = verdict.map_err(|error| member.source.blame(error));
                }
            }
            Ok(())
        })?;
        Ok(verdicts)
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        let (own, mut queries) = (OwnRead::all(read)?, Vec::new());
        for Member { number, source, connection, .. } in &self.members {
            for own in own.iter().filter(|own| own.source == *number) {
                let query = connection.explain(&own.read(read.only)).map_err(|error| source.blame(error))?;
                queries.push(format!("/* {} */ {query}", source.name));
            }
        }
        Ok(queries.join("; "))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        super::scan::start(&mut self.members, read)
    }

    /// Each source sends its share, so the time is that of the average link.
    fn download(&mut self, bytes: u32) -> Result<()> {
        let share = bytes.div_ceil(self.members.len().max(1) as u32);
        self.each(|member| member.connection.download(share)).map(drop)
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        Arc::new(Cancellers(self.members.iter().map(|member| member.connection.canceller()).collect()))
    }

    fn is_usable(&self) -> bool {
        self.members.iter().all(|member| member.connection.is_usable())
    }
}

struct Cancellers(Vec<Arc<dyn Cancel>>);

impl Cancel for Cancellers {
    /// All at once, since each may wait for a silent server.
    fn cancel(&self) {
        thread::scope(|scope| {
            for canceller in &self.0 {
                scope.spawn(move || canceller.cancel());
            }
        });
    }

    fn awaited_lock(&self) -> Option<String> {
        self.0.iter().find_map(|canceller| canceller.awaited_lock())
    }

    fn is_at_work(&self) -> bool {
        self.0.iter().any(|canceller| canceller.is_at_work())
    }
}
