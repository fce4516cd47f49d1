//! Pairing names: exactly if possible, then ignoring case, and last after cutting them to an engine's length limit.

use std::collections::{HashMap, HashSet};

use rowproof_model::{NameLimit, Side, Sides, Table};

/// A longer list of names is cut short, or only counted.
pub(super) const MAX_LISTED: usize = 3;

pub(crate) type Limits = Sides<Option<NameLimit>>;

/// The position of `wanted`: its exact spelling, or else the only one that differs in case.
pub(super) fn find<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let wanted = wanted.to_lowercase();
        let mut alike = names.enumerate().filter(|(_, name)| name.to_lowercase() == wanted);
        alike.next().filter(|_| alike.next().is_none()).map(|(at, _)| at)
    })
}

/// For each source name, its partner's position. Names that are ambiguous without case are not paired.
pub(crate) fn pair(names: Sides<&[&str]>) -> Vec<Option<usize>> {
    let mut unpaired: HashMap<&str, usize> =
        names.target.iter().enumerate().map(|(at, &name)| (name, at)).collect();
    let mut partners: Vec<_> = names.source.iter().map(|name| unpaired.remove(name)).collect();
    let mut folded: HashMap<String, Sides<Vec<usize>>> = HashMap::new();
    for (name, at) in unpaired {
        folded.entry(name.to_lowercase()).or_default().target.push(at);
    }
    for (at, name) in names.source.iter().enumerate().filter(|&(at, _)| partners[at].is_none()) {
        folded.entry(name.to_lowercase()).or_default().source.push(at);
    }
    for alike in folded.values() {
        if let (&[source], &[target]) = (alike.source.as_slice(), alike.target.as_slice()) {
            partners[source] = Some(target);
        }
    }
    partners
}

/// Like `pair`. A name that is too long for the other side also pairs with its cut form there, unless another name
/// would be cut to the same.
pub(super) fn pair_within(names: Sides<&[&str]>, limits: Limits) -> Vec<Option<usize>> {
    let mut partners = pair(names);
    let mut taken: HashSet<usize> = partners.iter().flatten().copied().collect();
    for short in Side::BOTH {
        let cuts = |limit: &NameLimit| names[short.other()].iter().any(|name| limit.cut(name) != *name);
        let Some(limit) = limits[short].filter(cuts) else { continue };
        let mut alike: HashMap<String, Sides<Vec<usize>>> = HashMap::new();
        for side in Side::BOTH {
            for (at, name) in names[side].iter().enumerate() {
                alike.entry(limit.cut(name).to_lowercase()).or_default()[side].push(at);
            }
        }
        for alike in alike.values() {
            if let (&[source], &[target]) = (alike.source.as_slice(), alike.target.as_slice())
                && partners[source].is_none()
                && taken.insert(target)
            {
                partners[source] = Some(target);
            }
        }
    }
    partners
}

/// The position of every name: in a pair, or alone. The source's come first, in their order.
pub(crate) fn line_up(names: Sides<&[&str]>, limits: Limits) -> Vec<Sides<Option<usize>>> {
    let partners = pair_within(names, limits);
    let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
    let alone = (0..names.target.len()).filter(|at| !taken.contains(at));
    let pairs = partners.into_iter().enumerate().map(|(at, target)| Sides { source: Some(at), target });
    pairs.chain(alone.map(|at| Sides { source: None, target: Some(at) })).collect()
}

/// The columns that pair only because one side has cut a name short, among those that are not `mapped` already.
pub(super) fn cut_columns(
    tables: Sides<&Table>,
    mapped: &[Sides<String>],
    limits: Limits,
) -> Vec<Sides<String>> {
    let free = Sides::from_fn(|side| {
        let is_free =
            |name: &&str| mapped.iter().all(|pair| pair[side].to_lowercase() != name.to_lowercase());
        let stored = tables[side].columns.iter().filter(|column| column.expression.is_none());
        stored.map(|column| column.name.as_str()).filter(is_free).collect::<Vec<_>>()
    });
    let pairs = line_up(free.as_ref().map(Vec::as_slice), limits).into_iter();
    let named =
        pairs.filter_map(|at| Sides::try_from_fn(|side| at[side].map(|at| free[side][at]).ok_or(())).ok());
    named
        .filter(|names| names.source.to_lowercase() != names.target.to_lowercase())
        .map(|names| names.map(str::to_owned))
        .collect()
}

/// `a, b, c and 9 more`.
pub(super) fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MAX_LISTED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// "did you mean `x`? " if one of `names` is close to `wanted`, and otherwise nothing.
pub(super) fn suggestion<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    let wanted = wanted.to_lowercase();
    let scored =
        names.map(|name| (strsim::normalized_damerau_levenshtein(&wanted, &name.to_lowercase()), name));
    let best = scored.filter(|(score, _)| *score >= 0.6).max_by(|one, other| one.0.total_cmp(&other.0));
    best.map(|(_, name)| format!("did you mean `{name}`? ")).unwrap_or_default()
}

/// As a TABLE argument takes it: in double quotes unless it is plain.
pub(super) fn quoted(name: &str) -> String {
    let plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_$".contains(c));
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
