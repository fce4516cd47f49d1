//! Sequences and tables' own counters: whether the target's would issue a value that is already in use.

use rowproof_model::structure::{Change, Object, Sequence, Structure, Table};
use rowproof_model::{ErrorKind, Result, Side, Sides};

use super::Catalogs;
use super::findings::{Finding, Findings};
use super::objects::Reach;
use crate::plan::PairedTable;
use crate::scan::Reader;
use crate::sequences::values_ahead;
use crate::throttle::Throttle;
use crate::{Context, Strategy};

const POSITION: &str = "sequence position";

/// A sequence of the target, and what it must not issue.
pub(super) struct Counter<'a> {
    /// The first table of the run that it feeds, as a position in `StructurePlan::tables`.
    pub table: Option<usize>,
    name: String,
    target: &'a Sequence,
    /// The source's sequences that it stands for.
    sources: Vec<&'a Sequence>,
    /// The columns that it feeds, by their names on the target.
    columns: Vec<(&'a PairedTable, &'a str)>,
    /// For each side, the furthest value in those columns that it would issue.
    held: Sides<Option<i128>>,
    /// Why some of those values could not be read.
    doubts: Vec<String>,
}

/// The counters of the run's tables, and those within `reach` that feed no column. Reports any of those that is missing.
pub(super) fn gather<'a>(
    catalogs: &'a Catalogs<'a>,
    reach: &Reach<'a>,
    others: &mut Findings,
) -> Vec<Counter<'a>> {
    let (all, mut counters) = (catalogs.structures, Vec::<Counter<'a>>::new());
    for (at, paired) in catalogs.plan.tables.iter().enumerate().filter(|(_, it)| it.problems.is_empty()) {
        let feeders = Sides::from_fn(|side| catalogs.feeders(side, &paired.plan.tables[side].name));
        for &(column, target) in
            feeders.target.iter().filter(|(it, _)| !paired.left_out.target.iter().any(|name| name == it))
        {
            let partner = paired.columns.iter().find(|names| names.target == column);
            let own = feeders.source.iter().filter(|(name, _)| partner.is_some_and(|it| it.source == *name));
            let source = own.map(|&(_, sequence)| sequence).next();
            let name = match (source.and_then(|it| it.name.as_ref()), &target.name) {
                (Some(name), _) => catalogs.label(Side::Source, name),
                (None, Some(name)) if source.is_none() => catalogs.label(Side::Target, name),
                _ => partner.map_or(column, |names| &names.source).to_owned(),
            };
            let counter = Counter::among(&mut counters, target, Some(at), name);
            counter.sources.extend(source);
            counter.columns.push((paired, column));
        }
    }
    for source in all.source.sequences.iter().filter(|sequence| sequence.feeds.is_empty()) {
        let Some(name) = source.name.as_ref().filter(|name| reach.covers(name, true)) else { continue };
        let label = catalogs.label(Side::Source, name);
        match reach.namesakes(name, &all.target.sequences, |it| it.name.as_ref()).first() {
            Some(target) => Counter::among(&mut counters, target, None, label).sources.push(source),
            None => {
                reach.add(others, Finding::missing(Object::Sequence, &label, describe(source, false)), name)
            }
        }
    }
    counters
}

impl<'a> Counter<'a> {
    /// The one for `target`, which is added if there is none. A sequence that feeds several tables is judged once.
    fn among<'c>(
        all: &'c mut Vec<Self>,
        target: &'a Sequence,
        table: Option<usize>,
        name: String,
    ) -> &'c mut Self {
        let at = all.iter().position(|counter| std::ptr::eq(counter.target, target)).unwrap_or(all.len());
        if at == all.len() {
            let (sources, columns, held, doubts) = Default::default();
            all.push(Counter { table, name, target, sources, columns, held, doubts });
        }
        &mut all[at]
    }

    /// Looks in both sides' rows for values that it has yet to issue.
    pub(super) fn read_rows(
        &mut self,
        context: &Context,
        strategy: &Strategy,
        throttle: &Throttle,
    ) -> Result<()> {
        // Where the source's starts again too, its values are meant to come round.
        let comes_round = self.target.cycles && self.sources.iter().any(|source| source.cycles);
        let Some(next) = self.target.next.filter(|_| !comes_round) else { return Ok(()) };
        let (target, direction) = (self.target, self.target.step.signum());
        for &(paired, column) in &self.columns {
            let reader = Reader::new(context, strategy, &paired.plan, throttle).with_reconnects();
            let partner =
                paired.columns.iter().find(|names| names.target == column).map(|it| it.source.as_str());
            let names = Sides { source: partner, target: Some(column).filter(|_| !target.follows_rows) };
            for side in Side::BOTH {
                let table = &paired.plan.tables[side];
                let Some(at) = table.columns.iter().position(|it| Some(it.name.as_str()) == names[side])
                else {
                    continue;
                };
                if table.row_security {
                    self.doubts.push(format!("row-level security may hide rows of the {side}"));
                }
                let end = if direction < 0 { target.min } else { target.max };
                match values_ahead(&reader, side, at, (next, end), direction >= 0) {
                    Ok((values, is_all)) => {
                        let issued = values.into_iter().find(|&value| is_on_course(target, next, value));
                        if issued.is_none() && !is_all {
                            self.doubts.push(format!("too many rows of the {side} would have to be read"));
                        }
                        let both = issued.into_iter().chain(self.held[side]);
                        self.held[side] = both.max_by_key(|value| value.saturating_mul(direction));
                    }
                    Err(error) if matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Other) => {
                        self.doubts.push(error.redacted().to_string());
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// The target's sequence as a `later` reading of the catalog has it.
    fn in_catalog<'s>(&'s self, later: Option<&'s Structure>) -> &'s Sequence {
        let is_it = |it: &&Sequence| (&it.name, &it.feeds) == (&self.target.name, &self.target.feeds);
        later.and_then(|later| later.sequences.iter().find(is_it)).unwrap_or(self.target)
    }

    /// The furthest used value that the target's sequence would issue again, and who has used it.
    pub(super) fn collision(&self, later: Option<&Structure>) -> Option<(i128, &'static str)> {
        let target = self.in_catalog(later);
        let (next, direction) = (target.next?, target.step.signum());
        let last_issued = |source: &&Sequence| {
            let last = source.next?.saturating_sub(source.step);
            // Two servers that take turns, one with the odd values and one with the even, never meet.
            let is_apart = source.step == target.step && !is_on_course(target, next, last);
            (!source.is_unused && source.step.signum() == direction && !is_apart).then_some(last)
        };
        let issued = self.sources.iter().filter_map(last_issued).map(|last| (last, "the source has used"));
        let held =
            [(self.held.source, "the source's rows hold"), (self.held.target, "the target's rows hold")];
        let used = issued.chain(held.into_iter().filter_map(|(value, words)| Some((value?, words))));
        let along = |value: i128| value.saturating_mul(direction);
        // A sequence that has a range of its own issues nothing beyond it.
        let can_reach = |&(value, _): &(i128, &str)| {
            along(value) >= along(next) && (target.min..=target.max).contains(&next)
        };
        used.filter(can_reach).max_by_key(|&(value, _)| along(value))
    }

    pub(super) fn judge(
        &self,
        later: Option<&Structure>,
        (is_same_dialect, redact): (bool, bool),
        findings: &mut Findings,
    ) {
        let (target, source) = (self.in_catalog(later), self.sources.first().copied());
        let changed = |has_position: bool| {
            let definitions =
                Sides { source, target: Some(target) }.map(|it| Some(describe(it?, has_position)));
            let mut finding = Finding::changed(Object::Sequence, &self.name, Sides::default());
            finding.mismatch.definitions = definitions;
            finding
        };
        if let Some(reason) =
            source.and_then(|source| other_settings(Sides { source, target }, is_same_dialect))
        {
            findings.found.push(changed(false).because(reason));
        }
        if let (Some((used, who)), Some(next)) = (self.collision(later), target.next) {
            let reason = match redact {
                true => format!("the target's would issue a value that {who}"),
                false => format!("the target's issues {next} next, and {who} {used}"),
            };
            let change = past(target, next, used).filter(|_| !redact);
            let change = change.map(|next| Change::Advance { sequence: target.clone(), next });
            let finding =
                changed(!redact).because(reason).mended_by(change, &Table::default(), is_same_dialect);
            return findings.found.push(finding);
        }
        let hidden =
            Sides { source: self.sources.iter().any(|it| it.next.is_none()), target: target.next.is_none() };
        let hidden = Side::BOTH.into_iter().find(|&side| hidden[side]);
        let doubt = hidden.map(|side| format!("this user may not read it on the {side}"));
        doubt
            .iter()
            .chain(&self.doubts)
            .take(1)
            .for_each(|why| findings.pass_over(POSITION, &self.name, why));
    }
}

/// Whether stepping on from `next` could land on `value`.
fn is_on_course(sequence: &Sequence, next: i128, value: i128) -> bool {
    value.saturating_sub(next).checked_rem(sequence.step).is_none_or(|rest| rest == 0)
}

/// The first value on its course that lies beyond `used`, if it has one.
fn past(sequence: &Sequence, next: i128, used: i128) -> Option<i128> {
    let steps = used.checked_sub(next)?.checked_div(sequence.step)?.checked_add(1)?;
    next.checked_add(steps.checked_mul(sequence.step)?)
        .filter(|it| (sequence.min..=sequence.max).contains(it))
}

/// Why the target's would not go on as the source's does.
fn other_settings(sequences: Sides<&Sequence>, is_same_dialect: bool) -> Option<&'static str> {
    let Sides { source, target } = sequences;
    let has_run_out =
        sequences.map(|it| !it.cycles && it.next.is_some_and(|next| !(it.min..=it.max).contains(&next)));
    // A table's own counter takes its step from the server, and its bounds from its column.
    let has_settings = sequences.all(|sequence| sequence.name.is_some());
    let ends_sooner = if source.step < 0 { target.min > source.min } else { target.max < source.max };
    match () {
        () if has_run_out.target && !has_run_out.source => Some("the target's has run out of values"),
        () if source.step.signum() != target.step.signum() => Some("the target's runs the other way"),
        () if target.reuses_values && !source.reuses_values => {
            Some("the target's issues the ids of deleted rows again, because it is not AUTOINCREMENT")
        }
        () if !has_settings => None,
        () if source.step != target.step => Some("the target's has another step"),
        () if source.cycles != target.cycles => Some("only one side's starts again when it runs out"),
        () => (is_same_dialect && ends_sooner).then_some("the target's runs out sooner"),
    }
}

fn describe(sequence: &Sequence, has_position: bool) -> String {
    let Sequence { step, min, max, .. } = sequence;
    match sequence.next.filter(|_| has_position) {
        Some(next) if *step == 1 => format!("issues {next} next"),
        Some(next) => format!("issues {next} next, in steps of {step}"),
        None => format!(
            "from {min} to {max} in steps of {step}{}",
            if sequence.cycles { ", cycling" } else { "" }
        ),
    }
}
