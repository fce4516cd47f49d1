//! The options that might accept a claim's rows. Each comes with the rule that a run would then choose, so that it is
//! named only if that rule accepts every one of them.

use bigdecimal::BigDecimal;
use rowproof_model::Subject;

use super::change::Change;
use super::claim::Claim;
use super::column::{ColumnFacts, Columns};
use super::zones::{self, Zone};
use crate::options::quoted_column;
use crate::rule::{Allowances, Rule, Tolerance};

pub(super) struct Proposal {
    pub option: String,
    pub rule: Rule,
}

/// The simplest come first.
pub(super) fn propose(claim: &Claim, facts: &ColumnFacts, name: &str) -> Vec<Proposal> {
    let with = |option: Option<String>, allow: &dyn Fn(&mut Allowances)| {
        Some(Proposal { option: option?, rule: facts.rule(allow)? })
    };
    let name = word(name);
    let naming = |flag: &str| name.as_ref().map(|name| option(flag, name));
    let in_zone = |zone: &Zone| {
        let flag = option("--time-zone", &zone.name);
        let allow = |rounding: bool, allowed: &mut Allowances| {
            (allowed.zone, allowed.rounding) = (Some(zone.rules().clone()), allowed.rounding || rounding);
        };
        let both = naming("--allow-rounding").map(|rounding| format!("{flag} {rounding}"));
        [with(Some(flag), &|allowed| allow(false, allowed)), with(both, &|allowed| allow(true, allowed))]
    };
    let empty = || with(Some("--empty-is-null".to_owned()), &|allowed| allowed.empty_is_null = true);
    let zero = || with(Some("--zero-date-is-null".to_owned()), &|allowed| allowed.zero_date_is_null = true);
    let proposals = match *claim {
        Claim::Zone(ref shift) => in_zone(&shift.zone).into(),
        // Which way the zone lies depends on which side holds the instants.
        Claim::Change(Change::Shifted(shift)) if zones::is_offset(shift) => {
            [shift, -shift].into_iter().filter_map(Zone::fixed).flat_map(|zone| in_zone(&zone)).collect()
        }
        Claim::Change(Change::EmptyAsNull | Change::ZeroDateAsNull | Change::NullAs(_)) => {
            vec![empty(), zero()]
        }
        Claim::Change(Change::TrailingSpaces) => vec![with(naming("--trim"), &|allowed| allowed.trim = true)],
        Claim::Change(Change::Narrowed) => {
            vec![with(naming("--allow-rounding"), &|allowed| allowed.rounding = true)]
        }
        Claim::Change(Change::Places { cut, places }) => {
            let distance = BigDecimal::from((if cut { 10 } else { 5 }, i64::from(places) + 1)).normalized();
            let flag = naming("--tolerance").map(|flag| format!("{flag}={}", distance.to_plain_string()));
            let tolerance = Tolerance { distance, floats_only: false };
            vec![with(flag, &|allowed| allowed.tolerance = Some(tolerance.clone()))]
        }
        _ => Vec::new(),
    };
    proposals.into_iter().flatten().collect()
}

/// The option that pairs two swapped columns the other way round. With the same types, their rules stay as they are.
pub(super) fn exchange(claim: &Claim, column: usize, columns: &Columns, subject: &Subject) -> Option<String> {
    let &Claim::Change(Change::Swapped(other)) = claim else { return None };
    let (first, second) = (column.min(other), column.max(other));
    let (one, another) = (columns.facts(first)?, columns.facts(second)?);
    let map = |source: usize, target: &ColumnFacts| {
        let names = format!("{}={}", word(&subject.columns.get(source)?.name)?, word(&target.target_name)?);
        Some(option("--map", &names))
    };
    let is_alike = one.kinds == another.kinds && one.loose == another.loose;
    Some(format!("{} {}", map(first, another)?, map(second, one)?)).filter(|_| is_alike)
}

/// A column's name as a shell takes it. `None` if it could not be copied from a report.
fn word(column: &str) -> Option<String> {
    let quoted = Some(quoted_column(column)).filter(|name| !name.contains(char::is_control))?;
    shlex::try_quote(&quoted).ok().map(Into::into)
}

fn option(flag: &str, value: &str) -> String {
    let looks_like_flag = value.trim_start_matches(['\'', '"']).starts_with('-');
    format!("{flag}{}{value}", if looks_like_flag { '=' } else { ' ' })
}
