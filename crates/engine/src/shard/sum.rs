//! Adding up the shards' results, after proving that they cover every row of every table exactly once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Difference, Error, Result, RunResult, Side, Subject, TableResult};

use super::{Part, ShardResult};
use crate::Strategy;
use crate::explain::{Explainer, Matching, Survey};
use crate::plan::Slice;
use crate::rule::Leniency;
use crate::run::{Compared, Tally, add_once};

/// All the shards of one plan.
pub struct MergedShards {
    compared: Compared,
    /// For a shard and a table, how many blocks the shards before it numbered.
    blocks_before: BTreeMap<(usize, usize), u32>,
    /// For each table that was divided and differs: what hears its differences, how many rows both sides have, and
    /// what the shards saw of those.
    explainers: BTreeMap<usize, (Explainer, u64, Survey)>,
}

impl MergedShards {
    /// `accounts` are in the order of the shards.
    pub fn of(accounts: &[ShardResult], strategy: &Strategy) -> Result<MergedShards> {
        let (mut parts, mut blocks_before) = (BTreeMap::<usize, Vec<&Part>>::new(), BTreeMap::new());
        let (mut tables, mut notes, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for (shard, account) in accounts.iter().enumerate() {
            for part in &account.parts {
                let before = parts.entry(part.subject.number).or_default();
                let blocks = before.iter().fold(0, |blocks, part| part.blocks.saturating_add(blocks));
                blocks_before.insert((shard, part.subject.number), blocks);
                before.push(part);
            }
            tables.extend(account.decided.iter().map(|(subject, result)| TableResult {
                subject: Arc::new(subject.clone()),
                ..result.clone()
            }));
            account.notes.iter().for_each(|note| add_once(&mut notes, note.clone()));
            account.errors.iter().for_each(|error| add_once(&mut errors, error.clone()));
        }
        let mut explainers = BTreeMap::new();
        for parts in parts.values() {
            let Some(table) = table(parts, strategy)? else { continue };
            let columns = parts.iter().map(|part| part.columns.as_ref()).collect::<Option<Vec<_>>>();
            if let Some([columns, _, ..]) = columns.as_deref().filter(|_| table.found.total() > 0) {
                let explainer = Explainer::new(&table.subject, columns.to_vec(), strategy, Arc::default());
                let paired = parts.iter().fold(0, |rows, part| part.tally.paired().saturating_add(rows));
                let mut survey = Survey::default();
                parts.iter().for_each(|part| survey.absorb(&part.tally.survey));
                explainers.insert(table.subject.number, (explainer, paired, survey));
            }
            tables.push(table);
        }
        if parts.values().flatten().any(|part| part.incarnations.is_none()) {
            notes.push("these shards were compared by rowproof 0.1, under its looser rules".to_owned());
        }
        tables.sort_by_key(|table| table.subject.number);
        let is_each_once = tables.iter().map(|table| table.subject.number).eq(0..tables.len());
        if !is_each_once || accounts.iter().any(|account| account.tables != tables.len()) {
            return Err(unproven("the plan's tables"));
        }
        let may_be_in_flight = accounts.iter().any(|account| account.may_be_in_flight);
        let not_compared = accounts.first().map(|account| account.not_compared.clone()).unwrap_or_default();
        let compared =
            Compared { tables, notes, not_compared, errors, may_be_in_flight, ..Compared::default() };
        Ok(MergedShards { compared, blocks_before, explainers })
    }

    /// Called after every difference has been adopted.
    pub fn tables(&mut self) -> &[TableResult] {
        for (number, (explainer, paired, survey)) in std::mem::take(&mut self.explainers) {
            let table = &mut self.compared.tables[number];
            let whole = (table.rows.map(Option::unwrap_or_default), Matching::Surveyed(survey));
            table.explanations = explainer.finish(paired, Some(whole));
        }
        &self.compared.tables
    }

    /// Gives one of a shard's differences its table and its block number in the whole run, and keeps it to be explained.
    pub fn adopt(&self, shard: usize, table: usize, difference: &mut Difference) -> Result<()> {
        let found = self.blocks_before.get(&(shard, table)).zip(self.compared.tables.get(table));
        let explainer = self.explainers.get(&table);
        let (before, table) = found.ok_or_else(|| unproven("the differences"))?;
        difference.subject = Arc::clone(&table.subject);
        difference.block = difference.block.map(|block| block.saturating_add(*before));
        explainer.into_iter().for_each(|(explainer, ..)| explainer.add(difference));
        Ok(())
    }

    pub fn into_result(mut self, id: String, elapsed: Duration, note: String) -> RunResult {
        self.compared.notes.push(note);
        self.compared.into_result(id, elapsed)
    }
}

fn table(parts: &[&Part], strategy: &Strategy) -> Result<Option<TableResult>> {
    let Some(subject) = parts.first().map(|part| &part.subject) else { return Ok(None) };
    let slices: Vec<_> = parts.iter().map(|part| &part.slice).collect();
    if !covers(&slices) || parts.iter().any(|part| part.subject != *subject) {
        return Err(unproven(subject.name()));
    }
    let read: Vec<_> = parts.iter().filter_map(|part| part.incarnations.as_ref()).collect();
    for side in Side::BOTH {
        let fullest = read.iter().map(|ids| &ids[side]).max_by_key(|ids| ids.len());
        if fullest.is_some_and(|fullest| read.iter().any(|ids| !ids[side].is_subset(fullest))) {
            let message = format!("{} was replaced, truncated or altered between its shards", subject.name());
            return Err(Error::new(message).with_help("run all the shards again").on(side));
        }
    }
    let (mut tally, mut notes) = (Tally::default(), Vec::new());
    for part in parts {
        tally.absorb(&part.tally);
        part.notes.iter().for_each(|note| add_once(&mut notes, note.clone()));
    }
    if let [whole] = parts {
        tally.explanations = whole.tally.explanations.clone();
    }
    if read.len() < parts.len() {
        unsettle_rounded(&mut tally);
    }
    Ok(Some(tally.result(&Arc::<Subject>::new(subject.clone()), &notes, strategy, None)))
}

/// Version 1 counted rounded values as equal. Some of those differ today, so they become unsettled.
fn unsettle_rounded(tally: &mut Tally) {
    let rounded = tally.leniencies.extract_if(.., |(_, why), _| *why != Leniency::Tolerance);
    if let Some(rows) = rounded.map(|(_, rows)| rows).max() {
        tally.unsettled = tally.unsettled.saturating_add(rows);
        tally
            .notes
            .push("rowproof 0.1 accepted rounded values here: run the shards again to judge them".to_owned());
    }
}

/// Whether the slices cover their table exactly once. Ranges come in key order.
fn covers(slices: &[&Slice]) -> bool {
    let has_hash = |index| slices.contains(&&Slice::Hash { index, count: slices.len() as u32 });
    let follows = |pair: &[&Slice]| matches!(pair, [Slice::Range { to, .. }, Slice::Range { from, .. }] if to.is_some() && to == from);
    match slices {
        [Slice::Whole] => true,
        [Slice::Hash { .. }, ..] => (0..slices.len() as u32).all(has_hash),
        [Slice::Range { from: None, .. }, ..] => {
            matches!(slices.last(), Some(Slice::Range { to: None, .. })) && slices.windows(2).all(follows)
        }
        _ => false,
    }
}

fn unproven(what: &str) -> Error {
    Error::new(format!("the shards do not account for {what} exactly once"))
        .with_help("make a new plan, and run all its shards")
}

#[cfg(test)]
mod tests {
    use rowproof_model::Value;

    use super::*;

    fn range(from: Option<i64>, to: Option<i64>) -> Slice {
        let [from, to] = [from, to].map(|bound| Some([Value::integer(bound?)].into_iter().collect()));
        Slice::Range { from, to, rows: 0 }
    }

    #[test]
    fn a_gap_or_an_overlap_is_no_cover() {
        let (low, middle, high) = (range(None, Some(1)), range(Some(1), Some(2)), range(Some(2), None));
        let [even, odd] = [0, 1].map(|index| Slice::Hash { index, count: 2 });
        assert!(covers(&[&low, &middle, &high]) && covers(&[&odd, &even]) && covers(&[&Slice::Whole]));
        let wrong: [&[&Slice]; 8] = [
            &[],
            &[&low, &high],
            &[&low, &middle],
            &[&middle, &high],
            &[&low, &middle, &middle, &high],
            &[&even],
            &[&even, &even],
            &[&Slice::Whole, &Slice::Whole],
        ];
        assert!(wrong.iter().all(|slices| !covers(slices)));
    }
}
