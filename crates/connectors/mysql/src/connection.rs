//! A session that only reads.

use std::sync::Arc;

use rowproof_model::{
    Cancel, Connection, Error, ErrorKind, Outline, Outlines, Read, Result, Scan, Server, Table, TableEntry,
    TableName, capabilities,
};
use rowproof_net::{Address, Reached};
use rowproof_sql::mysql::listing;
use rowproof_sql::{self as sql, audit};

use super::address::Settings;
use super::cancel::Canceller;
use super::dialect::MySql;
use super::error::Answer;
use super::login::log_in;
use super::query::{ask_all, ask_each};
use super::scan::{Expected, MySqlScan};
use super::session::{Facts, Flavour, set_up};
use super::statement::{Prepared, queue_close, read_prepared};
use super::wire::{Command, Wire};
use super::{catalog, filter};

const MAX_FILLER: u64 = 1 << 20;

pub(super) struct MySqlConnection {
    pub wire: Wire,
    pub facts: Facts,
    pub canceller: Arc<Canceller>,
    /// The number that the server gave the statement it was last asked to prepare.
    pub last_statement: u32,
}

impl MySqlConnection {
    pub fn open(settings: &Arc<Settings>) -> Result<Self> {
        Self::open_by(settings, |address| log_in(settings, address, settings.timeout))
    }

    pub fn open_by(settings: &Arc<Settings>, log_in: impl Fn(&Address) -> Result<Wire>) -> Result<Self> {
        settings.route.connect(&settings.address, |address| {
            let connection = Self::over(log_in(address)?, settings)?;
            let (peer, instance) = (connection.wire.socket.peer(), connection.facts.described.clone());
            Ok(Reached { connection, peer, instance: Some(instance) })
        })
    }

    /// A second session on this same server.
    pub fn another(&self) -> Result<Self> {
        let other = Self::open(&self.canceller.settings)?;
        if other.facts.instance != self.facts.instance {
            return Err(Error::new("the server was restarted, or the address now leads to another")
                .with_kind(ErrorKind::Disconnected)
                .with_help("run again, with an address that leads to one server"));
        }
        Ok(other)
    }

    /// `wire` has just logged in.
    fn over(mut wire: Wire, settings: &Arc<Settings>) -> Result<Self> {
        wire.pipelines = !is_proxysql(&mut wire, settings)?;
        let facts = set_up(&mut wire)?;
        wire.socket.finish_login(settings.stall_limit)?;
        let canceller = Arc::new(Canceller::new(settings, &wire, &facts));
        let asker = Arc::clone(&canceller);
        wire.socket.excuse_silence(Box::new(move || asker.is_working().unwrap_or(false)));
        Ok(MySqlConnection { wire, facts, canceller, last_statement: 0 })
    }

    pub fn statement(&self, read: &Read<'_>) -> Result<String> {
        self.within_packet(self.facts.limited(self.explain(read)?, read.time_limit))
    }

    pub fn within_packet(&self, statement: String) -> Result<String> {
        // The server would drop the connection, and often before it could say why.
        if statement.len() as u64 + 1 >= self.facts.max_packet {
            let (length, limit) = (statement.len(), self.facts.max_packet);
            return Err(Error::new(format!(
                "a query of {length} bytes is over the server's limit of {limit}"
            ))
            .with_help("raise the server's max_allowed_packet"));
        }
        Ok(statement)
    }

    /// Has the server describe the statements, and then forget them.
    pub fn prepare_each(&mut self, statements: &[impl AsRef<str>]) -> Result<Vec<Answer<Prepared>>> {
        let answers = self.wire.pipeline(Command::Prepare, statements, |wire| {
            Ok(read_prepared(wire)?.inspect(|prepared| queue_close(wire, prepared.id)))
        })?;
        answers.iter().for_each(|answer| self.count_statement(answer));
        Ok(answers)
    }

    /// The id that the `nth` statement from now will get, which MySQL numbers in turn.
    pub fn guess_id(&self, nth: u32) -> Guess {
        Guess((self.facts.flavour == Flavour::MySql).then(|| self.last_statement.wrapping_add(nth)))
    }

    pub fn count_statement(&mut self, answer: &Answer<Prepared>) {
        self.last_statement =
            answer.as_ref().map_or(self.last_statement.wrapping_add(1), |prepared| prepared.id);
    }
}

/// The id of a statement whose preparing has not been answered. `None` for MariaDB, which needs none.
pub(super) struct Guess(pub Option<u32>);

impl Guess {
    pub fn sent(&self) -> u32 {
        /// To MariaDB, the statement that was prepared last.
        const LAST_STATEMENT: u32 = u32::MAX;
        self.0.unwrap_or(LAST_STATEMENT)
    }
}

/// ProxySQL answers this very text itself, as the `mysql` client starts with it. Its greeting is like a server's.
fn is_proxysql(wire: &mut Wire, settings: &Settings) -> Result<bool> {
    if let Some(&known) = settings.is_proxysql.get() {
        return Ok(known);
    }
    let answers = ask_each(wire, &["select @@version_comment limit 1"])?;
    let found = answers.iter().flatten().flatten().any(|record| record.text(0).contains("ProxySQL"));
    Ok(*settings.is_proxysql.get_or_init(|| found))
}

impl Connection for MySqlConnection {
    capabilities! {
        offers Outlines, Queries, WriteMarks, Repairable, Replication, Positions, Structures, ChangeLogs, Pipelines;
        lacks Advisable;
    }

    fn server(&mut self) -> Result<Server> {
        let logs = match self.facts.flavour {
            Flavour::MariaDb => audit::MARIADB_LOGS,
            Flavour::MySql => self.facts.log_status(),
        };
        let answers = ask_all(&mut self.wire, [&audit::MYSQL.query(), logs])?;
        let [said, logs] = answers.map(Result::unwrap_or_default);
        let said = audit::MYSQL.read(|at| said.first().map_or("", |record| record.text(at)));
        let socket = &self.wire.socket;
        let is_local = matches!(socket.address(), Address::Unix(_));
        Ok(Server {
            product: self.facts.product(),
            encrypted: (socket.is_encrypted() || !is_local).then(|| socket.is_encrypted()),
            default_schema: self.facts.database.clone(),
            shows_default_schema: false,
            name_quote: Some('`'),
            statement_timeout: self.facts.time_limit,
            position: audit::mysql_position(said.position, &logs),
            ..said
        })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        catalog::schemas(&mut self.wire)
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        catalog::tables(&mut self.wire, &self.facts, schema)
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        catalog::describe(&mut self.wire, &self.facts, names)
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        let statements: Vec<Result<String>> =
            reads.iter().map(|read| filter::check(read).and_then(|()| self.statement(read))).collect();
        let sound: Vec<&String> = statements.iter().flatten().collect();
        let mut answers = self.prepare_each(&sound)?.into_iter();
        let verdicts = reads.iter().zip(statements).filter_map(|(read, statement)| match statement {
            Ok(_) => answers.next().map(|answer| Expected::of(read)?.accept(&answer?)),
            Err(error) => Some(Err(error)),
        });
        Ok(verdicts.collect())
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        sql::select(&MySql::for_read(read), read)
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        Ok(Box::new(MySqlScan::start(self, read)?))
    }

    fn download(&mut self, bytes: u32) -> Result<()> {
        let (bytes, step) = (u64::from(bytes).max(1), self.facts.max_packet.clamp(1024, MAX_FILLER));
        let sizes = (0..bytes).step_by(step as usize).map(|sent| step.min(bytes - sent));
        let fillers: Vec<String> = sizes.map(|size| format!("SELECT REPEAT('x', {size})")).collect();
        ask_each(&mut self.wire, &fillers)?.into_iter().try_for_each(|answer| Ok(answer.map(drop)?))
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.canceller.clone()
    }

    fn is_usable(&self) -> bool {
        self.wire.is_usable()
    }
}

impl Outlines for MySqlConnection {
    fn outline(&mut self) -> Result<Outline> {
        Ok(Outline { unlisted: catalog::history(&mut self.wire)?, ..listing::outline() })
    }

    fn check_listing(&mut self, schema: Option<&str>) -> Result<Option<Error>> {
        let answers = ask_each(&mut self.wire, &[listing::listing_probe(schema)])?;
        let refusal = answers.into_iter().find_map(Answer::err);
        Ok(listing::doubt(schema, refusal.map(|refusal| refusal.code)))
    }
}

impl Drop for MySqlConnection {
    fn drop(&mut self) {
        self.wire.quit();
    }
}
