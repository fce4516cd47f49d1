//! Summarising a plan for `rowproof plan`.

use rowproof_model::{
    Blocks, Method, Mode, Output, PlanSummary, PlannedColumn, PlannedTable, Result, Side, Sides,
};

use super::{DigestPlan, Plan, TablePlan, Topology};
use crate::{Context, Strategy, shown_sql};

/// What a sorted row takes beside its values: its key again, and a header.
const SORT_BYTES_PER_ROW: u64 = 40;

impl Plan {
    pub fn summary(&self, context: &Context, strategy: &Strategy) -> Result<PlanSummary> {
        let topology = Topology::of(context, self)?.to_string();
        let connections = Sides::try_from_fn(|side| context.connect(side))?;
        let table = |table: &TablePlan| {
            let queries = Sides::try_from_fn(|side| table.first_query(side, strategy, &*connections[side]))?;
            Ok(table.summary(strategy, queries.map(|sql| shown_sql(&sql, false).to_owned())))
        };
        Ok(PlanSummary {
            addresses: context.addresses(),
            servers: self.servers.clone(),
            link: self.link.map(|link| (link.bytes_per_second, link.round_trip)),
            topology,
            tables: self.tables().map(table).collect::<Result<_>>()?,
            decided: self.decided().cloned().collect(),
            notes: self.notes.clone(),
            not_compared: self.not_compared.clone(),
            problems: self.problems().cloned().collect(),
        })
    }
}

impl TablePlan {
    /// The choices, for the log.
    pub(super) fn in_brief(&self) -> String {
        let key =
            Vec::from_iter((0..self.subject.key_len).map(|at| self.column(Side::Source, at).name.as_str()));
        let key =
            self.key_origin.map_or("no key".to_owned(), |origin| format!("key {} ({origin})", key.join(",")));
        let method = if self.digest.is_some() { "digest" } else { "stream" };
        let order =
            self.sort_reason.as_ref().map_or("in key order".to_owned(), |why| format!("sorted here ({why})"));
        format!("{key}; {method} ({}); {order}", self.method_reason)
    }

    fn summary(&self, strategy: &Strategy, queries: Sides<String>) -> PlannedTable {
        let column = |at: usize| PlannedColumn {
            names: Sides::from_fn(|side| self.column(side, at).name.clone()),
            types: Sides::from_fn(|side| self.column(side, at).declared.clone()),
            rule: self.rules[at].description(),
        };
        let how_split = match self.is_merged(Side::Source) {
            true => "one source after another",
            false => self.own_axis(Side::Source).describe(),
        };
        let reading = match &self.sort_reason {
            _ if strategy.mode == Mode::Count => {
                format!("the source is counted {how_split}")
            }
            None => "in key order, in ranges of the key".to_owned(),
            Some(why) if self.digest.as_ref().is_some_and(DigestPlan::is_local) => {
                format!("once to hash it, and again if blocks differ; those are sorted here, because {why}")
            }
            Some(why) => format!("sorted here, because {why}; the source is read {how_split}"),
        };
        PlannedTable {
            subject: self.subject.clone(),
            rows: self.tables.as_ref().map(|table| table.rows),
            key_origin: self.key_origin,
            columns: (0..self.rules.len()).map(column).collect(),
            method: if self.digest.is_some() { Method::Digest } else { Method::Stream },
            method_reason: self.method_reason.clone(),
            reading,
            spill_bytes: self.spill_bytes(strategy),
            queries,
            notes: self.notes.clone(),
        }
    }

    /// The size of the temporary files if every row has to be sorted. `None` if the sort fits in memory.
    fn spill_bytes(&self, strategy: &Strategy) -> Option<u64> {
        let copies = if self.key_origin.is_some() { 1 } else { 2 };
        let bytes = Sides::from_fn(|side| {
            let table = &self.tables[side];
            let values =
                table.bytes.unwrap_or(0) / table.columns.len().max(1) as u64 * self.rules.len() as u64;
            values * copies + table.rows.unwrap_or(0) * SORT_BYTES_PER_ROW
        });
        Some(bytes.source + bytes.target)
            .filter(|&bytes| self.sort_reason.is_some() && bytes > strategy.sort_memory() as u64)
    }

    /// The first query, without the range and the blocks, which are chosen during the run.
    fn first_query(
        &self,
        side: Side,
        strategy: &Strategy,
        connection: &dyn rowproof_model::Connection,
    ) -> Result<String> {
        let blocks;
        let columns = self.picking[side].after(&self.columns[side]);
        let output = match &self.digest {
            _ if strategy.mode == Mode::Count && self.picking[side].is_needed() => {
                Output::unordered(&columns)
            }
            _ if strategy.mode == Mode::Count => Output::Count,
            Some(digest) => {
                blocks = Blocks::Hash { key: digest.keys[side].clone(), count: 1024 };
                Output::Digests { rows: &digest.rows[side], blocks: &blocks }
            }
            None if self.ordered => self.in_key_order(side, &columns),
            None => Output::unordered(&columns),
        };
        connection.explain(&self.read(side, output))
    }
}
