//! What a dataCompJ.xml says.

use std::path::PathBuf;

use rowproof_model::jdbc::{Endpoint, Login};
use rowproof_model::{ByKind, Error, Result, Sides};

use super::{Element, FileEncoding, Identifier, Name, name};

const USUAL_SIZE: u32 = 1000;

/// Turns a JDBC URL into an address.
pub type Resolve = fn(&str, Option<Login<'_>>) -> Result<Endpoint>;

pub struct Config {
    pub connections: Sides<Connection>,
    pub operation: Operation,
    pub diff_folder: PathBuf,
    /// The kinds of difference that a SYNC mends.
    pub switches: ByKind<bool>,
    pub logging: Logging,
    /// 0 stands for the number of cores.
    pub max_thread: u32,
    pub pairs: Vec<TablePair>,
    pub table_lists: Vec<PathBuf>,
}

pub struct Connection {
    pub endpoint: Endpoint,
    pub user: Option<String>,
    pub fetch_size: u32,
    pub batch_size: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Diff,
    Sync,
}

/// Where and how the report and the logs are written.
#[derive(Default)]
pub struct Logging {
    pub folder: PathBuf,
    pub encoding: FileEncoding,
    pub traces: bool,
}

#[derive(Clone)]
pub struct TablePair {
    pub master: Name,
    pub slave: Option<Name>,
    pub exclude: Vec<Identifier>,
    pub filter: Option<String>,
}

impl Config {
    pub fn read(root: &Element, resolve: Resolve) -> Result<Config> {
        if !root.is("dataCompJ") {
            return Err(root.error("is not the root of a dataCompJ configuration", "the root is <dataCompJ>"));
        }
        root.allow_only(&["Connections", "Options", "TablePairs"])?;
        let (connections, options) = (root.require("Connections")?, root.require("Options")?);
        connections.allow_only(&["MasterDB", "SlaveDB"])?;
        options.allow_only(&["Operation", "FileEncoding", "Diff", "Sync", "Log", "MaxThread"])?;
        let diff = section(options, "Diff", &["DirPath"])?;
        let (pairs, table_lists) = tables(root.require("TablePairs")?)?;
        Ok(Config {
            connections: Sides {
                source: Connection::read(connections.require("MasterDB")?, resolve)?,
                target: Connection::read(connections.require("SlaveDB")?, resolve)?,
            },
            operation: options.required_value("Operation", operation)?,
            diff_folder: within(diff, "DirPath", path)?.unwrap_or_else(|| "./diff/".into()),
            switches: switches(options)?,
            logging: Logging::read(options)?,
            max_thread: options.value("MaxThread", |text| number(text, 0))?.unwrap_or(0),
            pairs,
            table_lists,
        })
    }
}

impl Connection {
    fn read(element: &Element, resolve: Resolve) -> Result<Connection> {
        element.allow_only(&["JdbcUrl", "JdbcFilePath", "UserId", "Password", "FetchSize", "BatchSize"])?;
        let user = element.value("UserId", owned)?;
        let password = element.get("Password")?.map(Element::exact_text).transpose()?.unwrap_or_default();
        let login = Login { user: user.as_deref().unwrap_or_default(), password };
        let size = |name| Ok::<_, Error>(element.value(name, |text| number(text, 1))?.unwrap_or(USUAL_SIZE));
        Ok(Connection {
            endpoint: element.required_value("JdbcUrl", |url| resolve(url, Some(login)))?,
            fetch_size: size("FetchSize")?,
            batch_size: size("BatchSize")?,
            user,
        })
    }
}

impl Logging {
    /// As much as can be made out, so that a mistake elsewhere is reported where the user looks for it.
    pub fn salvage(root: &Element) -> Logging {
        let options = root.all("Options").next();
        let log = options.and_then(|options| options.all("Log").next());
        Logging {
            folder: within(log, "DirPath", path).ok().flatten().unwrap_or_default(),
            encoding: within(options, "FileEncoding", FileEncoding::named).ok().flatten().unwrap_or_default(),
            traces: false,
        }
    }

    fn read(options: &Element) -> Result<Logging> {
        let log = section(options, "Log", &["DirPath", "TraceInconsistentRecord"])?;
        Ok(Logging {
            folder: within(log, "DirPath", path)?.unwrap_or_default(),
            encoding: options.value("FileEncoding", FileEncoding::named)?.unwrap_or_default(),
            traces: within(log, "TraceInconsistentRecord", boolean)?.unwrap_or(false),
        })
    }
}

impl TablePair {
    /// For a name from a table list.
    pub fn whole(master: Name) -> TablePair {
        TablePair { master, slave: None, exclude: Vec::new(), filter: None }
    }

    fn read(element: &Element) -> Result<TablePair> {
        element.allow_only(&["MasterTable", "SlaveTable", "Exclude", "Where"])?;
        Ok(TablePair {
            master: element.required_value("MasterTable", name::parse)?,
            slave: element.value("SlaveTable", name::parse)?,
            exclude: element.value("Exclude", |text| name::list(text, ','))?.unwrap_or_default(),
            filter: element.value("Where", owned)?,
        })
    }
}

fn tables(element: &Element) -> Result<(Vec<TablePair>, Vec<PathBuf>)> {
    element.allow_only(&["TablePair", "TableNameFilePath"])?;
    let pairs: Vec<_> = element.all("TablePair").map(TablePair::read).collect::<Result<_>>()?;
    let lists = element.all("TableNameFilePath").filter_map(|list| list.read(path).transpose());
    let lists: Vec<_> = lists.collect::<Result<_>>()?;
    if pairs.is_empty() && lists.is_empty() {
        return Err(element.error("names no table", "add a <TablePair> or a <TableNameFilePath>"));
    }
    Ok((pairs, lists))
}

/// A switch that is left out is off.
fn switches(options: &Element) -> Result<ByKind<bool>> {
    let Some(sync) = section(options, "Sync", &["MOSO", "MOSX", "MXSO"])? else {
        return Ok(ByKind::default());
    };
    let switch = |class, attribute: &str| {
        let Some(element) = sync.get(class)? else { return Ok(false) };
        let help = format!("write <{class} {attribute}=\"true\"/>, or \"false\"");
        let is_empty = element.text()?.is_empty();
        match element.attributes.as_slice() {
            [(name, value)] if is_empty && name.eq_ignore_ascii_case(attribute) => boolean(value).ok(),
            _ => None,
        }
        .ok_or_else(|| element.error("is neither on nor off", help))
    };
    Ok(ByKind {
        changed: switch("MOSO", "UPDATE_TO_SLAVE")?,
        missing: switch("MOSX", "INSERT_TO_SLAVE")?,
        extra: switch("MXSO", "DELETE_FROM_SLAVE")?,
    })
}

fn section<'a>(parent: &'a Element, name: &'static str, children: &[&str]) -> Result<Option<&'a Element>> {
    parent.get(name)?.map(|section| section.allow_only(children).map(|()| section)).transpose()
}

fn within<T>(
    section: Option<&Element>,
    name: &'static str,
    read: fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    section.map_or(Ok(None), |section| section.value(name, read))
}

fn owned(text: &str) -> Result<String> {
    Ok(text.to_owned())
}

fn path(text: &str) -> Result<PathBuf> {
    Ok(text.into())
}

fn number(text: &str, least: u32) -> Result<u32> {
    text.parse().ok().filter(|&number| number >= least).ok_or_else(|| {
        Error::new(format!("`{text}` is not a count"))
            .with_help(format!("write digits alone, from {least} up"))
    })
}

fn boolean(text: &str) -> Result<bool> {
    let neither = |_| Error::new(format!("`{text}` is not a switch")).with_help("write true or false");
    text.to_ascii_lowercase().parse().map_err(neither)
}

fn operation(text: &str) -> Result<Operation> {
    match text.to_ascii_uppercase().as_str() {
        "DIFF" => Ok(Operation::Diff),
        "SYNC" => Ok(Operation::Sync),
        _ => Err(Error::new(format!("`{text}` is not an operation")).with_help("write DIFF or SYNC")),
    }
}
