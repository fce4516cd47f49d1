//! What is known of a pair of columns apart from their values.

use std::sync::OnceLock;

use rowproof_model::{Column, Side, Sides, Type};
use serde::{Deserialize, Serialize};

use super::zones::Zone;
use crate::plan::TablePlan;
use crate::rule::{Allowances, EpochUnit, Rule};

/// Enough to choose the columns' rule again without a database. Shards' results and stored explanations hold it, so the
/// names of its fields are a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ColumnFacts {
    pub(super) target_name: String,
    pub(super) kinds: Sides<Type>,
    pub(super) loose: Sides<bool>,
    /// Whether it records the row's last update. At most one of a table's columns does.
    pub(super) is_clock: bool,
    trim: bool,
    empty_is_null: bool,
    zero_date_is_null: bool,
    rounding: bool,
    exact: bool,
    epoch: Option<EpochUnit>,
    zone: Option<Zone>,
}

impl ColumnFacts {
    /// One for each of `Subject::columns`.
    pub(crate) fn of(plan: &TablePlan) -> Vec<ColumnFacts> {
        let (headings, key_len) = (&plan.subject.columns, plan.subject.key_len);
        let clocks = headings.iter().enumerate().skip(key_len);
        let clock = clocks.filter_map(|(at, heading)| Some((clock_rank(&heading.name)?, at))).min();
        let facts = |(at, rule): (usize, &Rule)| {
            let (columns, allowed) = (Sides::from_fn(|side| plan.column(side, at)), rule.allowances());
            // Sets, maps and geometries are shown and compared as their canonical text.
            let is_text = rule.reads_notation();
            ColumnFacts {
                target_name: columns.target.name.clone(),
                kinds: columns.map(|column| if is_text { Type::TEXT } else { column.kind.clone() }),
                loose: columns.map(|column| column.loose && !is_text),
                is_clock: clock.is_some_and(|(_, clock)| clock == at),
                trim: allowed.trim,
                empty_is_null: allowed.empty_is_null,
                zero_date_is_null: allowed.zero_date_is_null,
                rounding: allowed.rounding,
                exact: allowed.exact,
                epoch: allowed.epoch,
                zone: allowed.zone.and_then(Zone::of),
            }
        };
        plan.rules.iter().enumerate().map(facts).collect()
    }

    /// The rule that a run would choose if its options were changed by `allow`.
    pub(super) fn rule(&self, allow: impl FnOnce(&mut Allowances)) -> Option<Rule> {
        let ColumnFacts { trim, empty_is_null, zero_date_is_null, rounding, exact, epoch, .. } = *self;
        let zone = self.zone.as_ref().map(|zone| zone.rules().clone());
        let mut allowed = Allowances {
            trim,
            empty_is_null,
            zero_date_is_null,
            rounding,
            exact,
            epoch,
            zone,
            tolerance: None,
        };
        allow(&mut allowed);
        allowed.exact &= !allowed.rounding;
        let column =
            |side| Column { kind: self.kinds[side].clone(), loose: self.loose[side], ..Column::default() };
        Rule::choose(Sides::from_fn(column).as_ref(), &allowed)
    }

    /// The side's type, if the column can hold nothing else.
    pub(super) fn declared(&self, side: Side) -> Option<&Type> {
        (!self.loose[side]).then_some(&self.kinds[side])
    }

    /// Whether the target's text is seen without its trailing spaces.
    pub(super) fn loses_padding(&self) -> bool {
        self.trim || matches!(self.declared(Side::Target), Some(Type::Text { padded: true, .. }))
    }
}

/// `None` unless a column of this name records the last update. A time ranks before a count of versions.
fn clock_rank(name: &str) -> Option<u8> {
    const EVENTS: [&str; 5] = ["updat", "modif", "changed", "lastchange", "edited"];
    const ENDINGS: [&str; 13] = [
        "at", "on", "time", "stamp", "ts", "date", "dt", "utc", "ms", "updated", "modified", "changed",
        "change",
    ];
    let name: String =
        name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    // `password_changed_at` records an update of something less than the row.
    let starts = ["", "last", "date", "datelast", "time", "row", "record", "sys", "dt", "ts", "gmt"];
    let is_of_row = |start: &&str| {
        name.strip_prefix(start).is_some_and(|rest| EVENTS.iter().any(|event| rest.starts_with(event)))
    };
    match name.as_str() {
        "mtime" | "lastmod" | "writedate" | "systemmodstamp" => Some(0),
        "version" | "rowversion" | "lockversion" | "revision" => Some(1),
        _ => (starts.iter().any(is_of_row) && ENDINGS.iter().any(|end| name.ends_with(end))).then_some(0),
    }
}

pub(super) struct Rules {
    /// As the run compares.
    pub given: Rule,
    /// Under `--allow-rounding`.
    pub rounding: Rule,
}

/// A table's columns. The rules are chosen only for those that turn out to differ.
pub(super) struct Columns(Vec<(ColumnFacts, OnceLock<Option<Box<Rules>>>)>);

impl Columns {
    pub(super) fn new(facts: Vec<ColumnFacts>) -> Self {
        Columns(facts.into_iter().map(|facts| (facts, OnceLock::new())).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn facts(&self, at: usize) -> Option<&ColumnFacts> {
        self.0.get(at).map(|(facts, _)| facts)
    }

    pub(super) fn rules(&self, at: usize) -> Option<&Rules> {
        let (facts, rules) = self.0.get(at)?;
        let choose = || {
            let rounding = facts.rule(|allowed| allowed.rounding = true)?;
            Some(Box::new(Rules { given: facts.rule(|_| ())?, rounding }))
        };
        rules.get_or_init(choose).as_deref()
    }

    pub(super) fn clock(&self) -> Option<usize> {
        self.0.iter().position(|(facts, _)| facts.is_clock)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_is_known_by_its_name() {
        for name in
            ["updated_at", "LastModifiedDate", "last_update", "modified", "date_updated", "update_time"]
        {
            assert_eq!(clock_rank(name), Some(0), "{name}");
        }
        for name in
            ["updated_by", "created_at", "password_changed_at", "app_version", "modifier", "last_login"]
        {
            assert_eq!(clock_rank(name), None, "{name}");
        }
    }
}
