//! `plan --kubernetes`: the objects that run a frozen plan.

use rowproof_connectors::net::{Host, Url};
use rowproof_model::{Error, Result, Side, Via};
use serde_json::Value;

use super::compare::{INDEX, password_variable};
use super::plan_file::PlanFile;
use crate::Resolved;

const TEMPLATE: &str = include_str!("kubernetes.yaml");
/// A ConfigMap's limit.
const MOST_PLAN_BYTES: usize = 1 << 20;
/// `kubectl apply` copies an object into an annotation, which holds 256 KiB.
const MOST_APPLIED_BYTES: usize = 255 << 10;
/// The planning machine's cores say nothing of the nodes'.
const USUAL_THREADS: usize = 2;
const TRIES: u8 = 4;
const FILE_PARAMETERS: [&str; 10] = [
    "sslrootcert",
    "sslcert",
    "sslkey",
    "passfile",
    "service",
    "servicefile",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "server-public-key-path",
];

/// What the Kubernetes objects need to know of their cluster.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub image: String,
    /// The Secret that holds `source-password` and `target-password`.
    pub secret: String,
    /// The class of the results' volume, which must offer ReadWriteMany.
    pub storage_class: Option<String>,
    /// How many shards run at once.
    pub parallelism: u16,
}

/// Also warns of what may not work in a pod.
pub fn objects(plan: &PlanFile, text: &str, resolved: &Resolved, cluster: &Cluster) -> Result<String> {
    let text = escaped(text);
    if text.len() > MOST_PLAN_BYTES {
        return Err(Error::new("the plan is too large for a ConfigMap, which holds 1 MiB")
            .with_help("divide the tables among several plans, or use fewer shards"));
    }
    for warning in warnings(plan, &text, cluster) {
        tracing::warn!("{warning}");
    }
    let (strategy, shards) = (&plan.request.strategy, plan.division.count());
    let threads = resolved.job.options.threads;
    let class =
        cluster.storage_class.as_deref().map(|class| format!("storageClassName: {}", Value::from(class)));
    let values = [
        ("NAME", format!("rowproof-{}", plan.id)),
        ("SHARDS", shards.to_string()),
        ("PARALLELISM", shards.min(cluster.parallelism.into()).to_string()),
        ("TRIES", TRIES.to_string()),
        ("THREADS", threads.unwrap_or(USUAL_THREADS).to_string()),
        // A sort's files are cached in the same allowance, and one value may be larger than --memory.
        ("MEMORY", format!("{}Mi", (strategy.memory >> 20) * 2 + 256)),
        ("INDEX", INDEX.to_owned()),
        ("SOURCE_PASSWORD", password_variable(Side::Source)),
        ("TARGET_PASSWORD", password_variable(Side::Target)),
        // Without a password that it needs, a pod had better not start than have the account locked.
        ("SOURCE_OPTIONAL", (!has_password(resolved, Side::Source)).to_string()),
        ("TARGET_OPTIONAL", (!has_password(resolved, Side::Target)).to_string()),
        // JSON is YAML.
        ("IMAGE", Value::from(cluster.image.as_str()).to_string()),
        ("SECRET", Value::from(cluster.secret.as_str()).to_string()),
        (
            "STORAGE_CLASS",
            class.unwrap_or_else(|| "# Without a storageClassName, the default is used.".to_owned()),
        ),
        ("PLAN", text.lines().collect::<Vec<_>>().join("\n    ")),
    ];
    // In one pass, so that nothing that is put in is taken for a name.
    let filled = TEMPLATE.split('@').enumerate().map(|(at, piece)| {
        values.iter().find(|(name, _)| at % 2 == 1 && *name == piece).map_or(piece, |(_, value)| value)
    });
    Ok(filled.collect())
}

fn has_password(resolved: &Resolved, side: Side) -> bool {
    let address = &resolved.addresses[side];
    resolved.password_commands[side].is_some()
        || Url::parse(address, |_| true).is_ok_and(|url| url.password.is_some())
        || [";pwd=", "password="]
            .iter()
            .any(|keyword| address.to_lowercase().replace(' ', "").contains(keyword))
}

fn warnings(plan: &PlanFile, text: &str, cluster: &Cluster) -> Vec<String> {
    let of_side = |side| {
        let via = plan.header.vias[side].as_ref();
        let doubts = via.map_or_else(|| doubts(&plan.header.addresses[side]), agent_doubts);
        doubts.into_iter().map(move |doubt| format!("the {side} {doubt}"))
    };
    let mut warnings: Vec<_> = Side::BOTH.into_iter().flat_map(of_side).collect();
    if Value::from(text).to_string().len() > MOST_APPLIED_BYTES {
        warnings.push("the plan is too large for `kubectl apply`: use `kubectl create`".to_owned());
    }
    let at_once = plan.division.count().min(cluster.parallelism.into());
    if plan.request.strategy.max_rows_per_second.is_some() && at_once > 1 {
        warnings.push(format!("--max-rows-per-second limits each shard, and {at_once} run at once"));
    }
    warnings
}

/// The address is the agent's concern, and what a pod needs is the means to start one.
fn agent_doubts(via: &Via) -> Vec<String> {
    let doubt = if rowproof_connectors::agent::via::holds_secret(via) {
        "has an agent whose command holds a secret, which no pod is given: put a $VARIABLE in its place"
    } else {
        "has an agent, whose command each pod runs: add its program to the image, and mount its keys"
    };
    vec![doubt.to_owned()]
}

/// What an address takes from this machine. None is an error, since a sidecar or a mount can supply it.
fn doubts(address: &str) -> Vec<String> {
    if address.to_lowercase().starts_with("odbc:") {
        return vec!["needs its ODBC driver, and any data source, in the image: add them to it".to_owned()];
    }
    if address.to_lowercase().starts_with("adbc:") {
        return vec!["needs its ADBC driver, and any file that it names, in the image: add them".to_owned()];
    }
    if rowproof_connectors::is_object_url(address) || rowproof_connectors::is_catalog(address) {
        return vec![
            "is in an object store: give the shards' pods its credentials, and any endpoint".to_owned(),
        ];
    }
    let url = Url::parse(address, |_| true).ok().filter(|url| url.scheme != "duckdb");
    let Some(url) = url.filter(|url| url.scheme != "sqlite" && !rowproof_connectors::is_files(address))
    else {
        return vec!["is on this machine's disk: mount it at the same path in the shards' pods".to_owned()];
    };
    let mut doubts = Vec::new();
    if is_local(&url) {
        doubts.push(
            "names no other host, so a pod would connect to itself: give one that pods reach".to_owned(),
        );
    }
    if url.user.is_none() && url.parameter("user").is_none() {
        doubts.push("names no user, and a pod has none of your settings: put one in the address".to_owned());
    }
    let is_file = |name: &&str| url.parameter(name).is_some_and(|value| value != "system");
    let files = FILE_PARAMETERS.into_iter().filter(is_file);
    doubts.extend(files.map(|name| format!("reads a file for `{name}`: mount it in the shards' pods")));
    doubts
}

fn is_local(url: &Url) -> bool {
    let is_here = |host: &str| {
        let is_loopback = host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
        is_loopback || host.is_empty() || host.starts_with('/') || host.eq_ignore_ascii_case("localhost")
    };
    match ["socket", "hostaddr", "host"].into_iter().find_map(|name| url.parameter(name)) {
        Some(hosts) => hosts.split(',').all(is_here),
        None => url.hosts.iter().all(|Host { name, .. }| is_here(name)),
    }
}

/// JSON in ASCII alone: YAML forbids some characters, and takes others for line breaks.
fn escaped(json: &str) -> String {
    let escape = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(|byte| *byte < 0x7f)
            .map_or_else(|| format!("\\u{unit:04x}"), |byte| char::from(byte).to_string())
    };
    json.encode_utf16().map(escape).collect()
}
