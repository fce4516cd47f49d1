//! Asking a server who it is, who is logged in, and where its log ends, whether through its own connector or through
//! ODBC. What it refuses to say stays unknown.

use rowproof_model::{Result, Server};

use crate::Record;
use crate::topology::Ask;

/// Expressions whose values are text. Any of them may be refused.
pub struct Questions {
    /// Only for an engine whose version is not known otherwise.
    version: &'static str,
    user: &'static str,
    /// The parts of an identity, each after its label.
    identity: [(&'static str, &'static str); 2],
    position: (&'static str, &'static str),
}

/// Stands for what an engine has no way to say.
const NOTHING: &str = "''";

/// Behind a pooler, the address, the port and the user are still the server's own. The position is where the next
/// record goes, because an asynchronous commit is visible before it is written.
pub const POSTGRES: Questions = Questions {
    version: NOTHING,
    user: "session_user::text || CASE WHEN current_user <> session_user THEN ', with role ' || current_user::text ELSE '' END",
    identity: [
        (
            "",
            "concat(CASE WHEN pg_is_in_recovery() THEN 'standby ' END, host(inet_server_addr()), ':', \
             current_setting('port'), '/', current_database())",
        ),
        ("system identifier ", "(SELECT system_identifier::text FROM pg_control_system())"),
    ],
    position: (
        "LSN ",
        "(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END)::text",
    ),
};

/// Only MariaDB runs what is in `/*M! */`, and only MySQL what is in `/*!50700 */`. None of this needs a privilege.
pub const MYSQL: Questions = Questions {
    version: NOTHING,
    user: "CURRENT_USER()",
    identity: [
        ("", "CONCAT(@@hostname, ':', @@port)"),
        ("server_id ", "CONCAT(@@server_id /*!50700 , ', server_uuid ', @@server_uuid */)"),
    ],
    position: (
        "GTID ",
        "CONCAT('' /*M! , @@global.gtid_current_pos */ /*!50700 , @@global.gtid_executed */)",
    ),
};

/// In the escapes that every ODBC driver is meant to translate.
const ANY_ENGINE: Questions = Questions {
    version: NOTHING,
    user: "{fn USER()}",
    identity: [("database ", "{fn DATABASE()}"), ("", NOTHING)],
    position: ("", NOTHING),
};

const SQL_SERVER: Questions = Questions {
    version: "CONVERT(varchar(64), SERVERPROPERTY('ProductVersion'))",
    user: "SUSER_SNAME()",
    identity: [("", "@@SERVERNAME"), ("database ", "DB_NAME()")],
    position: ("LSN ", "(SELECT log_end_lsn FROM sys.dm_db_log_stats(DB_ID()))"),
};

const ORACLE: Questions = Questions {
    version: "(SELECT MAX(version) FROM product_component_version WHERE product LIKE 'Oracle%')",
    user: "USER",
    identity: [
        ("", "SYS_CONTEXT('USERENV', 'SERVER_HOST')"),
        ("database ", "SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME')"),
    ],
    position: ("SCN ", "(SELECT TO_CHAR(current_scn) FROM v$database)"),
};

const DB2: Questions = Questions {
    version: "(SELECT MAX(service_level) FROM SYSIBMADM.ENV_INST_INFO)",
    user: "SESSION_USER",
    identity: [("", "(SELECT MAX(host_name) FROM SYSIBMADM.ENV_SYS_INFO)"), ("database ", "CURRENT SERVER")],
    position: ("LSN ", "(SELECT CHAR(MAX(current_lsn)) FROM TABLE(MON_GET_TRANSACTION_LOG(-2)))"),
};

const ASE: Questions = Questions {
    version: "@@version",
    user: "suser_name()",
    identity: [("", "@@servername"), ("database ", "db_name()")],
    ..ANY_ENGINE
};

const HANA: Questions = Questions {
    version: "(SELECT version FROM SYS.M_DATABASE)",
    user: "SESSION_USER",
    identity: [
        ("", "(SELECT host FROM SYS.M_DATABASE)"),
        ("database ", "(SELECT database_name FROM SYS.M_DATABASE)"),
    ],
    ..ANY_ENGINE
};

const ALTIBASE: Questions = Questions {
    version: "(SELECT product_version FROM V$VERSION)",
    user: "USER_NAME()",
    identity: [("database ", "(SELECT db_name FROM V$DATABASE)"), ("", NOTHING)],
    ..ANY_ENGINE
};

const VIRTUOSO: Questions = Questions {
    user: "USER",
    identity: [("", "sys_stat('st_host_name')"), ("database ", "dbname()")],
    ..ANY_ENGINE
};

impl Questions {
    /// `engine` is a `Profile::engine`.
    pub fn of(engine: &str) -> &'static Questions {
        match engine {
            "PostgreSQL" => &POSTGRES,
            "MariaDB" => &MYSQL,
            "SQL Server" => &SQL_SERVER,
            "Oracle" => &ORACLE,
            "Db2" => &DB2,
            "SAP ASE" => &ASE,
            "SAP HANA" => &HANA,
            "Altibase" => &ALTIBASE,
            "Virtuoso" => &VIRTUOSO,
            _ => &ANY_ENGINE,
        }
    }

    fn expressions(&self) -> [&'static str; 5] {
        [self.version, self.user, self.identity[0].1, self.identity[1].1, self.position.1]
    }

    /// The one query that asks them all.
    pub fn query(&self) -> String {
        format!("SELECT {}", self.expressions().join(", "))
    }

    /// From the fields of that query's row, with NULL as empty text. Its `product` is only a version.
    pub fn read<'a>(&self, field: impl Fn(usize) -> &'a str) -> Server {
        // MySQL breaks a long set of GTIDs into lines.
        let labelled = |label: &str, at: usize| {
            Some(field(at).trim())
                .filter(|text| !text.is_empty())
                .map(|text| format!("{label}{}", text.replace('\n', "")))
        };
        let identity = [labelled(self.identity[0].0, 2), labelled(self.identity[1].0, 3)];
        Server {
            product: labelled("", 0).unwrap_or_default(),
            user: labelled("", 1),
            identity: joined(identity),
            position: labelled(self.position.0, 4),
            ..Server::default()
        }
    }

    /// `no_table` is what follows a select list that needs no table.
    pub fn ask(&self, ask: &mut Ask<'_>, no_table: &str) -> Result<Server> {
        match ask(&(self.query() + no_table))?.unwrap_or_default().first() {
            Some(row) => Ok(self.read(|at| row.text(at))),
            None => self.ask_singly(ask, no_table),
        }
    }

    /// For when `query` was refused: one missing privilege must not cost the other answers.
    pub fn ask_singly(&self, ask: &mut Ask<'_>, no_table: &str) -> Result<Server> {
        let mut answers = Vec::new();
        for expression in self.expressions() {
            let rows =
                if expression == NOTHING { None } else { ask(&format!("SELECT {expression}{no_table}"))? };
            answers.push(rows.and_then(|rows| Some(rows.first()?.text(0).to_owned())).unwrap_or_default());
        }
        Ok(self.read(|at| answers.get(at).map_or("", String::as_str)))
    }
}

fn joined(parts: [Option<String>; 2]) -> Option<String> {
    parts.into_iter().flatten().reduce(|all, part| format!("{all}, {part}"))
}

/// On MariaDB, where any user may read the ends of the binary log and of InnoDB's.
pub const MARIADB_LOGS: &str = "SHOW GLOBAL STATUS WHERE Variable_name IN \
    ('Binlog_snapshot_file', 'Binlog_snapshot_position', 'Innodb_lsn_current')";

/// Adds to `gtids` what the `rows` of `MARIADB_LOGS`, or of MySQL's `SHOW MASTER STATUS`, say.
pub fn mysql_position(gtids: Option<String>, rows: &[Record]) -> Option<String> {
    let find = |column: &str, variable: &str| {
        let value = |row| match Record::field(row, "Variable_name") {
            name if name.eq_ignore_ascii_case(variable) => row.field("Value"),
            _ => row.field(column),
        };
        rows.iter().map(value).find(|value| !value.is_empty())
    };
    let binary_log = find("File", "Binlog_snapshot_file").zip(find("Position", "Binlog_snapshot_position"));
    // Without a binary log, only InnoDB's own shows a write.
    let log = binary_log
        .map(|(file, offset)| format!("binary log {file}:{offset}"))
        .or_else(|| find("", "Innodb_lsn_current").map(|lsn| format!("InnoDB LSN {lsn}")));
    joined([gtids, log])
}
