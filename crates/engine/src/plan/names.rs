//! Pairing names: exactly if possible, then ignoring case, then after cutting them to an engine's length limit.
//! Tables and columns last pair without their separators.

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
    for short in Side::BOTH {
        let cuts = |limit: &NameLimit| names[short.other()].iter().any(|name| limit.cut(name) != *name);
        let Some(limit) = limits[short].filter(cuts) else { continue };
        pair_rest(names, &mut partners, |name| limit.cut(name).to_lowercase());
    }
    partners
}

/// Like `pair_within`. Names that differ only in case and separators pair too.
pub(super) fn pair_loosely(names: Sides<&[&str]>, limits: Limits) -> Vec<Option<usize>> {
    let mut partners = pair_within(names, limits);
    pair_rest(names, &mut partners, without_separators);
    partners
}

/// Pairs the names that have no partner yet, where no third name has the same `form`.
pub(super) fn pair_rest(
    names: Sides<&[&str]>,
    partners: &mut [Option<usize>],
    form: impl Fn(&str) -> String,
) {
    if partners.iter().all(Option::is_some) {
        return;
    }
    let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
    let mut alike: HashMap<String, Sides<Vec<usize>>> = HashMap::new();
    for side in Side::BOTH {
        for (at, name) in names[side].iter().enumerate() {
            alike.entry(form(name)).or_default()[side].push(at);
        }
    }
    for alike in alike.values() {
        if let (&[source], &[target]) = (alike.source.as_slice(), alike.target.as_slice())
            && partners[source].is_none()
            && !taken.contains(&target)
        {
            partners[source] = Some(target);
        }
    }
}

/// In lower case. Separators at either end stay, since `_id` is not `id`, and so do those between digits.
pub(super) fn without_separators(name: &str) -> String {
    const SEPARATORS: [char; 3] = ['_', '-', ' '];
    let name = name.to_lowercase();
    let (start, rest) = name.split_at(name.len() - name.trim_start_matches(SEPARATORS).len());
    let (words, end) = rest.split_at(rest.trim_end_matches(SEPARATORS).len());
    let mut joined = start.to_owned();
    for word in words.split(SEPARATORS) {
        if joined.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            joined.push('_');
        }
        joined.push_str(word);
    }
    joined + end
}

/// Whether only `pair_loosely` would pair them.
pub(super) fn differ_in_separators(names: Sides<&str>) -> bool {
    names.source.to_lowercase() != names.target.to_lowercase()
        && without_separators(names.source) == without_separators(names.target)
}

/// The position of every name: in a pair, or alone. The source's come first, in their order.
pub(crate) fn line_up(names: Sides<&[&str]>, limits: Limits) -> Vec<Sides<Option<usize>>> {
    line_up_with(pair_within(names, limits), names.target.len())
}

/// The same for `partners` among so many `targets`.
pub(super) fn line_up_with(partners: Vec<Option<usize>>, targets: usize) -> Vec<Sides<Option<usize>>> {
    let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
    let alone = (0..targets).filter(|at| !taken.contains(at));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_are_ignored_only_within_a_name_and_where_no_third_name_is_alike() {
        let source = ["shipNote", "Unit Price", "id", "q1_2", "address1", "a_b", "aB", "x_y", "class"];
        let target =
            ["SHIP_NOTE", "unit-price", "_id", "q12", "address_1", "A_B", "a-b", "xy", "x-y", "class_"];
        let partners = pair_loosely(Sides { source: &source, target: &target }, Limits::default());
        assert_eq!(partners, [Some(0), Some(1), None, None, Some(4), Some(5), None, None, None]);
    }
}
