//! A private server for each host that a page names. Each has the database `shop`, and the administrator `me`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::{fs, thread};

use regex_lite::{Captures, Regex};
use rowproof_testkit::{Engine, Replica, Replication, Server, wait_until};

use super::scene::{self, Step};

/// Of `me`, and of the users that scenes make.
pub const PASSWORD: &str = "secret";

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?<start>(?<scheme>postgres|postgresql|mysql|mariadb)://([^@/\s]+@)?)(?<host>[\w.-]+)(:\d+)?",
    )
    .unwrap()
});

/// A page may give one name to two servers of different engines.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Host {
    name: String,
    is_postgres: bool,
}

impl Host {
    fn of(address: &Captures) -> Host {
        Host { name: address["host"].into(), is_postgres: address["scheme"].starts_with("postgres") }
    }

    fn start(&self, id: usize) -> Server {
        let kind = if self.is_postgres { Replication::Logical } else { Replication::Binlog };
        let server = Replica::server(kind, &id.to_string()).start();
        server.endpoint().administer(&match server.endpoint().engine {
            Engine::Postgres => {
                format!("CREATE DATABASE shop; CREATE USER me SUPERUSER PASSWORD '{PASSWORD}'")
            }
            _ => format!(
                "SET sql_log_bin = 0; CREATE DATABASE shop;
                 CREATE USER me IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON *.* TO me"
            ),
        });
        server
    }
}

pub struct Servers(BTreeMap<Host, Server>);

impl Servers {
    pub fn named_in<'a>(texts: impl Iterator<Item = &'a str>) -> Servers {
        let hosts: BTreeSet<_> =
            texts.flat_map(|text| ADDRESS.captures_iter(text)).map(|address| Host::of(&address)).collect();
        let start = |(host, id): (Host, usize)| {
            thread::spawn(move || {
                let server = host.start(id);
                (host, server)
            })
        };
        let starting: Vec<_> = hosts.into_iter().zip(1..).map(start).collect();
        Servers(starting.into_iter().map(|thread| thread.join().unwrap()).collect())
    }

    fn at(&self, address: &str) -> &Server {
        let server = ADDRESS.captures(address).and_then(|address| self.0.get(&Host::of(&address)));
        server.unwrap_or_else(|| panic!("the page does not name {address}"))
    }

    pub fn query(&self, address: &str, sql: &str) -> Vec<String> {
        self.at(address).endpoint().query("shop", sql)
    }

    pub fn prepare(&self, step: &Step) {
        let included =
            step.include.as_ref().map(|file| fs::read_to_string(scene::folder().join(file)).unwrap());
        let servers = step.on.as_ref().map_or_else(|| self.0.values().collect(), |on| vec![self.at(on)]);
        for server in servers {
            if let Some(source) = &step.follow {
                server.follow(self.at(source).endpoint());
            }
            for sql in included.iter().chain(&step.sql) {
                server.endpoint().query("shop", &self.real(sql));
            }
            if let Some(sql) = &step.until {
                wait_until(sql, || {
                    server.endpoint().try_query("shop", sql).is_ok_and(|rows| !rows.is_empty())
                });
            }
        }
    }

    /// Puts the servers in place of the hosts. Any other host is refused, so that a page reaches nothing outside the test.
    pub fn real(&self, text: &str) -> String {
        let real = ADDRESS.replace_all(text, |address: &Captures| {
            format!("{}127.0.0.1:{}", &address["start"], self.at(&address[0]).port())
        });
        for rest in real.split("://").skip(1) {
            let host = rest.split('/').next().unwrap().rsplit('@').next().unwrap();
            assert!(host.is_empty() || host.starts_with("127.0.0.1:"), "nothing stands in for {host}");
        }
        real.into_owned()
    }

    pub fn as_shown(&self, printed: &str) -> String {
        self.0.iter().fold(printed.to_owned(), |text, (host, server)| {
            text.replace(&format!("127.0.0.1:{}", server.port()), &host.name)
        })
    }
}
