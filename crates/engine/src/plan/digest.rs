//! Whether a table can be hashed in the servers, and whether it should be.

use rowproof_model::{Hashed, Hashing, LOCAL_SCHEME, Method, Mode, Portable, Side, Sides, Type};

use super::{Link, TablePlan};
use crate::Strategy;

/// Streaming a smaller table takes less time than a second round of queries.
const MIN_ROWS: u64 = 20_000;

/// At most this many columns choose a keyless row's block. Using all would hash each row twice.
const MAX_BLOCK_COLUMNS: usize = 4;

#[derive(Clone)]
pub(crate) struct DigestPlan {
    pub rows: Sides<Hashing>,
    /// Some of the key's columns.
    pub keys: Sides<Hashing>,
    /// Whether rows that pair agree in `keys` exactly, and so fall into the same block.
    pub keeps_pairs: bool,
    /// Whether an agent hashes the rows beside the data, so that what counts is how little it has to send.
    pub by_agent: bool,
    pub slow_link: bool,
}

impl DigestPlan {
    /// Whether rowproof itself reads every row to hash it, and again to select the blocks that differ. What digests
    /// save then is the sort, not the transfer.
    pub(crate) fn is_local(&self) -> bool {
        self.rows.source.scheme == LOCAL_SCHEME && !self.slow_link && !self.by_agent
    }
}

/// The cheapest scheme that both servers offer for every column, or why there is none. An agent's comes first,
/// since it costs the servers nothing.
pub(super) fn negotiate(plan: &TablePlan, salt: u64, has_agent: bool) -> Result<DigestPlan, String> {
    let offered = |side: Side, at: usize| &plan.column(side, at).digest_forms;
    let all = 0..plan.rules.len();
    if plan.may_share_keys() && !plan.target_refuses_shared_keys() {
        return Err("a key that two sources hold may be in the target twice, and would not show".to_owned());
    }
    if let Some(side) = Side::BOTH.into_iter().find(|&side| plan.picking[side].is_needed()) {
        return Err(format!("the {side}'s rows that count are picked here"));
    }
    if let Some(side) =
        Side::BOTH.into_iter().find(|&side| all.clone().all(|at| offered(side, at).is_empty()))
    {
        return Err(format!("the {side} cannot hash these rows"));
    }
    let has_servers = offered(Side::Source, 0).iter().any(|form| form.scheme != LOCAL_SCHEME);
    let hashers = if has_servers && !has_agent { "the servers" } else { "the two sides" };
    let form = |scheme: &str, at: usize| {
        let shared = |form: &&rowproof_model::DigestForm| {
            form.scheme == scheme && offered(Side::Target, at).contains(form)
        };
        offered(Side::Source, at)
            .iter()
            .find(shared)
            .filter(|_| is_hashable(plan, at))
            .map(|form| form.form.clone())
    };
    let schemes = offered(Side::Source, 0).iter().map(|form| form.scheme.as_str());
    let complete = has_agent.then_some(LOCAL_SCHEME).into_iter().chain(schemes).find_map(|scheme| {
        Some((scheme, all.clone().map(|at| form(scheme, at)).collect::<Option<Vec<_>>>()?))
    });
    let Some((scheme, forms)) = complete else {
        let lacks =
            |at: &usize| offered(Side::Source, *at).iter().all(|offer| form(&offer.scheme, *at).is_none());
        let lacks_portable =
            |at: &usize| Portable::ALL.iter().all(|scheme| form(scheme.word(), *at).is_none());
        let at = all.clone().find(lacks).or_else(|| all.clone().find(lacks_portable)).unwrap_or(0);
        return Err(format!("{hashers} cannot hash `{}` exactly alike", plan.subject.columns[at].name));
    };
    let keys = block_columns(plan, scheme);
    if keys.is_empty() {
        return Err(format!("{hashers} cannot hash its key as it is compared"));
    }
    let hashing = |columns: &[usize], salt: u64| {
        Sides::from_fn(|side| Hashing {
            scheme: scheme.to_owned(),
            salt,
            columns: columns
                .iter()
                .map(|&at| Hashed { column: plan.columns[side][at], form: forms[at].clone() })
                .collect(),
        })
    };
    Ok(DigestPlan {
        rows: hashing(&all.collect::<Vec<_>>(), salt),
        keys: hashing(&keys, !salt),
        keeps_pairs: keys.iter().all(|&at| has_one_spelling(plan, at)),
        by_agent: has_agent && scheme == LOCAL_SCHEME,
        slow_link: false,
    })
}

/// Across time zones, equal digits are not equal times. With unequal precisions, hardly a block would match.
fn is_hashable(plan: &TablePlan, at: usize) -> bool {
    !plan.rules[at].shifts_times() && !plan.rules[at].cuts_times()
}

fn has_one_spelling(plan: &TablePlan, at: usize) -> bool {
    // A file's loose decimals are exact numbers or else text, and never floats as a database's may be.
    let is_exact =
        |side| plan.tables[side].is_file && matches!(plan.column(side, at).kind, Type::Decimal { .. });
    plan.rules[at].is_verbatim() || (plan.rules[at].is_as_stored() && Side::BOTH.into_iter().all(is_exact))
}

fn block_columns(plan: &TablePlan, scheme: &str) -> Vec<usize> {
    let key = 0..plan.subject.key_len;
    // Our own hash is cheap enough to take them all. Rows that are equal and spelled differently then make
    // two blocks differ, and meet when those are fetched.
    if plan.key_origin.is_none() && scheme == LOCAL_SCHEME {
        return key.collect();
    }
    let mut columns: Vec<usize> = key.filter(|&at| has_one_spelling(plan, at)).collect();
    if plan.key_origin.is_none() {
        // Those most likely to tell rows apart, and cheapest to hash.
        columns.sort_by_key(|&at| match plan.column(Side::Source, at).kind {
            Type::Uuid | Type::Timestamp { .. } | Type::Instant { .. } => 0,
            Type::Integer { max, .. } if max > i16::MAX.into() => 0,
            Type::Boolean | Type::Enum => 2,
            _ => 1,
        });
        columns.truncate(MAX_BLOCK_COLUMNS);
    }
    columns
}

pub(super) fn is_worth_timing(plan: &TablePlan, digest: &DigestPlan) -> bool {
    !digest.by_agent && is_large(plan) && !plan.tables.all(|table| table.is_file)
}

fn is_large(plan: &TablePlan) -> bool {
    plan.estimated_rows() >= MIN_ROWS
}

pub(super) fn choose(
    plan: &mut TablePlan,
    digest: Result<DigestPlan, String>,
    strategy: &Strategy,
    link: Option<Link>,
    has_agent: bool,
) {
    let slow_link = link.is_some_and(Link::is_slow);
    let digest = digest.map(|digest| DigestPlan { slow_link, ..digest });
    let is_unsized = plan.tables.any(|table| table.rows.is_none());
    let (hashes, reason) = match (&digest, strategy.method) {
        (_, Method::Stream) => (false, "--method asks for it"),
        (Err(why), _) => (false, why.as_str()),
        (Ok(_), Method::Digest) => (true, "--method asks for it"),
        _ if strategy.mode == Mode::Checksum => (true, "only a verdict is asked for"),
        (Ok(digest), _) if digest.by_agent => (true, "an agent hashes the rows beside the data"),
        (Ok(digest), _) if digest.is_local() && plan.ordered => (false, "its rows can be read in key order"),
        (Ok(digest), _) if digest.is_local() && (is_unsized || is_large(plan)) => {
            (true, "hashing the rows here leaves only the blocks that differ to be sorted")
        }
        _ if !is_large(plan) => (false, "the table is small, or its size unknown"),
        _ if slow_link => (true, "the link is slow"),
        (Ok(digest), _) if Portable::from_word(&digest.rows.source.scheme).is_none() => {
            (true, "both servers have the same fast hashes")
        }
        _ => (false, "on this link, sending rows costs the servers less than hashing them"),
    };
    plan.method_reason = reason.to_owned();
    let wished = strategy.method == Method::Digest
        || (strategy.method == Method::Auto && (strategy.mode == Mode::Checksum || slow_link || has_agent));
    if wished && digest.is_err() {
        plan.notes.push(format!("streamed, because {reason}"));
    }
    plan.digest = digest.ok().filter(|_| hashes);
}
