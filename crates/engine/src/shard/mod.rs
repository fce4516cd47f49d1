//! One comparison in several processes: dividing a plan, running one shard of it, and adding up the results.

mod balance;
mod divide;
mod sum;

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Choices, Error, Reporter, Result, Sides, Subject, Table, TableResult};
use serde::{Deserialize, Serialize};

use crate::explain::ColumnFacts;
use crate::plan::{Entry, Plan, Slice, TablePlan};
use crate::run::{self, Compared, Fingerprint, PlanRun, Tally};
use crate::{Context, Request};
pub use divide::{ShardLoad, divide};
pub use sum::MergedShards;

/// A plan divided into shards: its fingerprint, and each shard's slices with their `Subject::number`.
#[derive(Serialize)]
pub struct ShardPlan {
    fingerprint: Fingerprint,
    shards: Vec<Vec<(usize, Slice)>>,
}

/// One finished shard's results, apart from the differences themselves.
#[derive(Serialize, Deserialize)]
pub struct ShardResult {
    /// The number of tables in the whole plan, and its choices, which only the first shard gives.
    tables: usize,
    pub choices: Choices,
    parts: Vec<Part>,
    /// The tables that have no rows to compare. The first shard reports them.
    decided: Vec<(Subject, TableResult)>,
    notes: Vec<String>,
    #[serde(default)]
    not_compared: Vec<String>,
    errors: Vec<Error>,
    may_be_in_flight: bool,
}

#[derive(Serialize, Deserialize)]
struct Part {
    subject: Subject,
    slice: Slice,
    notes: Vec<String>,
    tally: Tally,
    blocks: u32,
    /// The `Table::incarnation` of each side. Absent in a result of version 1, whose rules let values be rounded.
    #[serde(default)]
    incarnations: Option<Sides<BTreeSet<String>>>,
    /// Present if the merge is to explain the table's differences, because other shards have parts of it too.
    #[serde(default)]
    columns: Option<Vec<ColumnFacts>>,
}

const PLAN_AGAIN: &str = "put that back as it was, or make a new plan and run all its shards";

impl ShardPlan {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        run::seal(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<ShardPlan> {
        Fingerprint::read(bytes).ok().map(|(fingerprint, shards)| ShardPlan { fingerprint, shards })
    }

    pub fn count(&self) -> usize {
        self.shards.len()
    }

    /// Runs one shard, and fails unless all its rows were compared. Also returns the results for its slices.
    pub fn compare(
        &self,
        shard: usize,
        context: &Context,
        request: &Request,
        reporter: &mut dyn Reporter,
    ) -> Result<(ShardResult, Vec<TableResult>), Vec<Error>> {
        self.fingerprint.keep_versions(context);
        let mut plan = Plan::make(context, request)?;
        let (tables, choices) =
            (plan.entries.len(), if shard == 0 { plan.choices() } else { Choices::default() });
        if let Err(error) = self.narrow(&mut plan, shard, request) {
            return Err(std::iter::once(error).chain(plan.problems().cloned()).collect());
        }
        let plan_run = PlanRun { context, strategy: &request.strategy, plan: &plan, keeps_keys: false };
        let compared =
            if plan.entries.is_empty() { Compared::default() } else { plan_run.run(None, reporter) };
        let read = compared.tables.iter().filter(|table| table.rows.all(Option::is_some)).count();
        if read != plan.tables().count() || compared.errors.iter().any(|error| !plan.errors.contains(error)) {
            return Err(compared
                .tables
                .into_iter()
                .flat_map(|table| table.errors)
                .chain(compared.errors)
                .collect());
        }
        let part = |(table, tally): (&TablePlan, Tally)| Part {
            subject: (*table.subject).clone(),
            slice: table.slice.clone(),
            notes: table.notes.clone(),
            blocks: tally.block_count(),
            tally,
            columns: (table.slice != Slice::Whole).then(|| ColumnFacts::of(table)),
            // Each machine may have its own copy of a database file.
            incarnations: Some(table.tables.as_ref().map(|table| {
                table.incarnation.iter().filter(|id| !id.starts_with(Table::LOCAL_ID)).cloned().collect()
            })),
        };
        let decided = plan.decided().map(|result| ((*result.subject).clone(), result.clone()));
        let account = ShardResult {
            tables,
            choices,
            parts: plan.tables().zip(compared.tallies).map(part).collect(),
            decided: decided.collect(),
            notes: plan.notes.clone(),
            not_compared: plan.not_compared.clone(),
            errors: plan.errors.clone(),
            may_be_in_flight: compared.may_be_in_flight,
        };
        Ok((account, compared.tables))
    }

    fn narrow(&self, plan: &mut Plan, shard: usize, request: &Request) -> Result<()> {
        let changed = |error: Error| error.context("the plan no longer holds").with_help(PLAN_AGAIN);
        let continued = self.fingerprint.continue_in(request, plan).map_err(changed)?;
        if !plan.can_run(&request.strategy) {
            return Err(changed(Error::new("it now has problems")));
        }
        let slices =
            self.shards.get(shard).ok_or_else(|| Error::new(format!("the plan has no shard {shard}")))?;
        let slices: BTreeMap<usize, &Slice> = slices.iter().map(|(number, slice)| (*number, slice)).collect();
        let saved_numbers: BTreeMap<usize, usize> =
            continued.iter().map(|table| (table.number, table.saved_number)).collect();
        // The first shard takes the tables that a plan of version 1 passed over.
        let slice_of = |table: &TablePlan| match saved_numbers.get(&table.subject.number) {
            Some(number) => slices.get(number).map(|&slice| slice.clone()),
            None => (shard == 0).then_some(Slice::Whole),
        };
        plan.entries.retain(|entry| match entry {
            Entry::Compare(table) => slice_of(table).is_some(),
            Entry::Decided(_) => shard == 0,
        });
        for table in plan.tables_mut() {
            table.slice = slice_of(table).unwrap_or(Slice::Whole);
            match table.slice {
                Slice::Whole => {}
                Slice::Range { .. } if table.has_shared_order() && !request.strategy.local_sort => {
                    table.ordered = true
                }
                Slice::Range { .. } => {
                    let name = table.subject.name();
                    return Err(changed(Error::new(format!(
                        "{name} can no longer be read in ranges of its key"
                    ))));
                }
                // Digests would count the other shards' rows too.
                Slice::Hash { .. } => (table.ordered, table.digest) = (false, None),
            }
        }
        Ok(())
    }
}
