//! Columns and their defaults.

use rowproof_model::structure::{Change, Column, Expression, Identity, IndexRole, Object, Term, Values};
use rowproof_model::{Side, Sides};

use super::checks::Limit;
use super::findings::{Finding, Findings, OTHER_DIALECT};
use super::matching::Likeness;
use super::table::{Meaning, TablePair, is_filled};
use super::types::{self, Fit};
use super::{blurred, collations, strictness, triggers};

pub(super) fn compare(pair: TablePair<'_>, findings: &mut Findings) {
    let compared = |side: Side| {
        let is_compared = move |column: &&Column| !pair.is_left_out(side, [column.name.as_str()].into_iter());
        pair.tables[side].columns.iter().filter(is_compared)
    };
    for source in compared(Side::Source) {
        match pair.partner(Side::Source, &source.name).and_then(|name| pair.column(Side::Target, name)) {
            Some(target) => ColumnPair { pair, columns: Sides { source, target } }.compare(findings),
            None => {
                pair.add(findings, Finding::missing(Object::Column, &source.name, describe(source)), None)
            }
        }
    }
    for target in compared(Side::Target).filter(|it| pair.partner(Side::Target, &it.name).is_none()) {
        if target.nullable || is_filled(target) {
            continue;
        }
        if target.is_partly_known {
            findings.pass_over("column", &target.name, "the driver does not say whether the target fills it");
            continue;
        }
        let finding = Finding::extra(Object::Column, &target.name, describe(target));
        let change = Change::SetNullable { column: target.name.clone(), nullable: true };
        pair.add(findings, finding.because("it refuses every row that has no value for it"), Some(change));
    }
}

#[derive(Clone, Copy)]
struct ColumnPair<'a> {
    pair: TablePair<'a>,
    columns: Sides<&'a Column>,
}

impl ColumnPair<'_> {
    fn compare(self, findings: &mut Findings) {
        self.compare_types(findings);
        self.compare_nullability(findings);
        if self.columns.any(|column| column.is_partly_known) {
            return self.compare_what_is_known(findings);
        }
        self.compare_collations(findings);
        self.compare_visibility(findings);
        if self.compare_identity(findings) && self.compare_generation(findings) {
            self.compare_defaults(findings);
            self.compare_updates(findings);
        }
    }

    fn compare_what_is_known(self, findings: &mut Findings) {
        let why = "a driver does not say which columns are numbered or computed, nor their collations";
        findings.pass_over("partly described table", &self.pair.tables.source.name.name, why);
        if self.columns.all(|column| column.identity.is_none() && column.generated.is_none()) {
            self.compare_defaults(findings);
        }
    }

    fn name(&self) -> &str {
        &self.columns.source.name
    }

    fn report(self, findings: &mut Findings, reason: impl Into<String>, change: Option<Change>) {
        let finding = Finding::changed(Object::Column, self.name(), self.columns.map(describe));
        self.pair.add(findings, finding.because(reason), change);
    }

    fn compare_types(self, findings: &mut Findings) {
        if self.pair.paired.converted.iter().any(|name| name == self.name()) {
            return findings.pass_over("column type", self.name(), "--epoch converts it");
        }
        let mut source = self.columns.source.kind.clone();
        for limit in Limit::on(self.pair, Side::Source, self.name()).into_iter().filter(|_| !source.is_array)
        {
            narrow(&mut source.values, limit);
        }
        let mut kinds = Sides { source, target: self.columns.target.kind.clone() };
        let is_blurred = Side::BOTH
            .into_iter()
            .any(|side| blurred::has_label(self.pair.structures()[side], &self.columns[side].kind.values));
        for side in Side::BOTH.into_iter().filter(|_| is_blurred) {
            blurred::blur_labels(&mut kinds[side].values);
        }
        match types::fit(kinds.as_ref(), self.pair.is_same_dialect()) {
            Fit::Holds | Fit::Unknown(_) if let Some(how) = strictness::fault(self.pair, self.columns) => {
                self.report(findings, format!("the target's type {how}"), None);
            }
            Fit::Holds if is_blurred => findings.pass_over("column type", self.name(), blurred::WHY),
            Fit::Holds => {}
            Fit::Unknown(why) => findings.pass_over("column type", self.name(), why),
            Fit::Short(how) => self.report(findings, format!("the target's type {how}"), None),
        }
    }

    fn compare_nullability(self, findings: &mut Findings) {
        let (pair, columns) = (self.pair, self.columns);
        let takes_null = Sides::from_fn(|side| {
            columns[side].nullable && !Limit::on(pair, side, &columns[side].name).contains(&Limit::NotNull)
        });
        // Some engines do not let a generated column refuse NULL.
        let is_computed = !pair.is_same_dialect() && columns.all(|column| column.generated.is_some());
        if takes_null.source == takes_null.target || columns.source.nullable == columns.target.nullable {
            return;
        }
        let is_primary = |side: Side| {
            let keys = pair.tables[side].indexes.iter().filter(|index| index.role == IndexRole::PrimaryKey);
            keys.flat_map(|key| &key.parts).any(|part| part.value.as_column() == Some(&columns[side].name))
        };
        if is_computed || (!pair.is_same_dialect() && Side::BOTH.into_iter().all(is_primary)) {
            let why = "the engines differ in whether such a column takes NULL";
            return findings.pass_over("NOT NULL constraint", self.name(), why);
        }
        let reason = if takes_null.source { "the target refuses NULL" } else { "the target takes NULL" };
        let change = Change::SetNullable { column: columns.target.name.clone(), nullable: takes_null.source };
        self.report(findings, reason, Some(change));
    }

    /// An insert that names no columns fits only one side, if the other hides a column.
    fn compare_visibility(self, findings: &mut Findings) {
        match (self.columns.source.is_invisible, self.columns.target.is_invisible) {
            (false, true) => self.report(findings, "the target leaves it out of `SELECT *`", None),
            (true, false) if self.pair.is_same_dialect() => {
                self.report(findings, "only the source leaves it out of `SELECT *`", None);
            }
            (true, false) => {
                findings.pass_over("invisible column", self.name(), "not every engine can hide a column")
            }
            _ => {}
        }
    }

    /// A key that one side lacks is reported as such, and a collation matters to no other column.
    fn compare_collations(self, findings: &mut Findings) {
        let is_in_key = |side: Side| collations::decides_a_key(self.pair, side, &self.columns[side].name);
        let is_text = |column: &&Column| matches!(column.kind.values, Values::Text { .. } | Values::Any);
        // Labels, UUIDs and the like have one spelling each, which no collation confuses with another.
        if !Side::BOTH.into_iter().all(is_in_key) || !is_text(&self.columns.source) {
            return;
        }
        match collations::likeness(self.pair, self.columns.map(|column| &column.collation)) {
            Likeness::Altered(how) => {
                let with_collation = |column: &Column| match column.collation.name.as_str() {
                    "" => column.kind.declared.clone(),
                    name => format!("{}, collation {name}", column.kind.declared),
                };
                let finding = Finding::changed(Object::Column, self.name(), self.columns.map(with_collation));
                self.pair.add(findings, finding.because(how), None);
            }
            Likeness::Unknown(why) => findings.pass_over("collation", self.name(), why),
            Likeness::Same | Likeness::Unrelated => {}
        }
    }

    /// Returns whether neither side has a counter in the place of a default.
    fn compare_identity(self, findings: &mut Findings) -> bool {
        let source = self.columns.source;
        let reason = match (source.identity, self.columns.target.identity) {
            (None, None) => return true,
            (Some(_), None) => "the target does not number new rows",
            (None | Some(Identity::ByDefault), Some(Identity::Always)) => {
                "the target refuses a row that brings its own value"
            }
            // It only numbers a row that has no value, and the source would refuse that.
            (None, Some(_)) if !source.nullable && !is_filled(source) => return false,
            (None, Some(_)) => "the target numbers a row that has no value",
            (Some(Identity::Always), Some(Identity::ByDefault)) if self.pair.is_same_dialect() => {
                "the target takes a row that brings its own value"
            }
            (Some(_), Some(_)) => return false,
        };
        self.report(findings, reason, None);
        false
    }

    /// Returns whether neither side computes it.
    fn compare_generation(self, findings: &mut Findings) -> bool {
        let reason = match self.columns.map(|column| column.generated.as_ref()) {
            Sides { source: None, target: None } => return true,
            Sides { source: Some(_), target: None } => "the target does not compute it",
            Sides { source: None, target: Some(_) } => "only the target computes it",
            Sides { source: Some(source), .. } if self.pair.is_left_out(Side::Source, source.columns()) => {
                return false;
            }
            Sides { source: Some(source), target: Some(target) } => {
                match self.pair.meaning(Sides { source, target }) {
                    Meaning::Same => return false,
                    Meaning::Different => "the target computes it in another way",
                    Meaning::Unknown => {
                        findings.pass_over("generated column", self.name(), OTHER_DIALECT);
                        return false;
                    }
                }
            }
        };
        self.report(findings, reason, None);
        false
    }

    fn compare_defaults(self, findings: &mut Findings) {
        let defaults = self.columns.map(|column| column.default.as_ref());
        if let Some(finding) = self.compare_values(defaults, "", findings).or_else(|| self.compare_clocks()) {
            let default = defaults.source.map(|default| self.pair.translate(default));
            // A statement reads the clock as finely as the column allows.
            let is_coarse = self.clock_digits().is_some_and(|(given, kept)| given.source < kept);
            let can_be_set =
                !is_coarse && self.pair.has_partners(defaults.source.iter().flat_map(|it| it.columns()));
            let change = Change::SetDefault { column: self.columns.target.name.clone(), default };
            self.pair.add(findings, finding, can_be_set.then_some(change));
        }
    }

    /// For defaults that are otherwise the same.
    fn compare_clocks(self) -> Option<Finding> {
        let (Sides { source, target }, _) = self.clock_digits()?;
        let texts = self.columns.map(|column| column.default.as_ref().map(|it| it.text.clone()));
        let texts = Sides { source: texts.source?, target: texts.target? };
        let reason =
            format!("the target's gives {target} decimal places of a second, and the source's {source}");
        (source != target).then(|| Finding::changed(Object::Default, self.name(), texts).because(reason))
    }

    /// If the source's default reads the clock, within a dialect: the decimal places of a second that each side's gives,
    /// of those that both columns keep, and how many that is.
    fn clock_digits(self) -> Option<(Sides<u8>, u8)> {
        const MICROSECONDS: u8 = 6;
        let is_clock =
            |term: &Term| matches!(term, Term::Word(word) if word == Term::NOW || word == Term::TIME_OF_DAY);
        let reads_clock = self.columns.source.default.as_ref()?.terms.iter().any(is_clock);
        let kept = self.columns.map(|column| match column.kind.values {
            Values::Time { digits, .. } | Values::Timestamp { digits, .. } => digits,
            _ => MICROSECONDS,
        });
        let kept = kept.source.min(kept.target);
        let given = self.columns.map(|column| column.clock_digits.map_or(kept, |digits| digits.min(kept)));
        (reads_clock && self.pair.is_same_dialect()).then_some((given, kept))
    }

    fn compare_updates(self, findings: &mut Findings) {
        let updates = self.columns.map(|column| column.on_update.as_ref());
        let has_trigger_instead = |side: Side| {
            updates[side].is_none()
                && updates[side.other()].is_some()
                && triggers::may_set_on_update(self.pair, side)
        };
        if Side::BOTH.into_iter().any(has_trigger_instead) {
            findings.pass_over(
                "ON UPDATE clause",
                self.name(),
                "one side sets it on update, and the other has a trigger",
            );
        } else if let Some(finding) = self.compare_values(updates, "on update ", findings) {
            self.pair.add(findings, finding, None);
        }
    }

    /// `lead` goes before each value where it is shown.
    fn compare_values(
        self,
        values: Sides<Option<&Expression>>,
        lead: &str,
        findings: &mut Findings,
    ) -> Option<Finding> {
        let (name, shown) = (self.name(), |value: &Expression| format!("{lead}{}", value.text));
        match (values.source, values.target) {
            (None, None) => None,
            (Some(source), None) => Some(Finding::missing(Object::Default, name, shown(source))),
            (None, Some(target)) => Some(
                Finding::extra(Object::Default, name, shown(target))
                    .because("it alters a row that has no value for it"),
            ),
            (Some(source), Some(target)) => match self.pair.meaning(Sides { source, target }) {
                Meaning::Same => None,
                Meaning::Different if is_one_constant(source, target) => None,
                Meaning::Different => {
                    Some(Finding::changed(Object::Default, name, Sides { source, target }.map(shown)))
                }
                Meaning::Unknown => {
                    findings.pass_over("default", name, OTHER_DIALECT);
                    None
                }
            },
        }
    }
}

/// The column's type converts a default, so 7 and '7' store the same.
fn is_one_constant(one: &Expression, other: &Expression) -> bool {
    match (one.terms.as_slice(), other.terms.as_slice()) {
        ([Term::Number(number)], [Term::Text(text)]) | ([Term::Text(text)], [Term::Number(number)]) => {
            number == text
        }
        _ => false,
    }
}

/// Takes from `values` what a check refuses.
fn narrow(values: &mut Values, limit: Limit) {
    match (&mut *values, limit) {
        (Values::Text { .. }, Limit::OneOf(labels)) => *values = Values::Enum(labels),
        (Values::Integer { min, max, .. }, Limit::OneOf(all)) => {
            let numbers = all
                .iter()
                .map(|number| number.parse().ok())
                .collect::<Option<Vec<i128>>>()
                .unwrap_or_default();
            *min = numbers.iter().copied().min().map_or(*min, |least| least.max(*min));
            *max = numbers.iter().copied().max().map_or(*max, |most| most.min(*max));
        }
        (Values::Integer { min, .. }, Limit::AtLeast(least)) => *min = least.max(*min),
        (Values::Integer { max, .. }, Limit::AtMost(most)) => *max = most.min(*max),
        (Values::Decimal { is_unsigned, .. } | Values::Float { is_unsigned, .. }, Limit::AtLeast(0..)) => {
            *is_unsigned = true;
        }
        (Values::Text { max_chars, max_bytes: None, .. }, Limit::MostCharacters(most)) => {
            *max_chars = Some(max_chars.map_or(most, |own| own.min(most)));
        }
        _ => {}
    }
}

fn describe(column: &Column) -> String {
    let details = [
        (!column.nullable).then(|| "not null".to_owned()),
        column
            .identity
            .map(|it| if it == Identity::Always { "always numbered" } else { "numbered" }.to_owned()),
        column.is_invisible.then(|| "invisible".to_owned()),
        column.generated.as_ref().map(|generated| format!("generated as {}", generated.text)),
    ];
    let declared = Some(column.kind.declared.clone()).filter(|declared| !declared.is_empty());
    let words: Vec<String> =
        [declared.or_else(|| Some("any type".to_owned()))].into_iter().chain(details).flatten().collect();
    words.join(", ")
}
