//! The option `diff_table`: the differences as rows of asntdiff's DIFF table.
//!
//! The rows wait in a temporary file, and are written in one transaction once the run has finished. So no
//! transaction stays open during a scan, and a resumed run, which reports everything again, doubles nothing.

use std::collections::HashMap;
use std::sync::Arc;

use super::{KEY_COLS_CHARS, Pair, Rows};
use rowproof_app::options::syntax::table_name;
use rowproof_app::{Name, Resolved};
use rowproof_engine::plan::{Plan, TablePlan};
use rowproof_engine::{Context, Queue};
use rowproof_model::{
    Difference, Error, Fill, Mode, Reporter, Result, RowBuf, RunResult, Sides, Verdict, counted,
};
use rowproof_store::Redactor;

use super::destination::{Destination, OPTIONS};

struct DiffTable {
    destination: Destination,
    rows: Rows,
    waiting: Queue<RowBuf>,
}

/// The run's tables. None may have the DIFF table's name, in any schema and any case, since two addresses can lead
/// to one database.
fn compared(
    resolved: &Resolved,
    context: &Context,
    name: &Name,
) -> Result<HashMap<Sides<Option<String>>, Pair>> {
    let plan = Plan::make(context, &resolved.request)
        .map_err(|errors| errors.into_iter().next().unwrap_or_else(Error::interrupted))?;
    let names = plan.entries.iter().map(|entry| &entry.subject().names);
    let mut labels = names.flat_map(|names| names.source.iter().chain(&names.target));
    let own = name.table.text.to_lowercase();
    let is_own =
        |label: &&String| table_name(label).is_ok_and(|other| other.table.text.to_lowercase() == own);
    if let Some(label) = labels.find(is_own) {
        return Err(Error::new(format!("{label} would be compared, and has the name of the DIFF table"))
            .with_help(
                "leave it out with --exclude-table, or keep the DIFF table under another name or elsewhere",
            ));
    }
    let pair = |table: &TablePlan| {
        let keys = table.columns.as_ref().map(|columns| columns[..table.subject.key_len].to_vec());
        (
            table.subject.names.clone(),
            Pair { tables: table.tables.clone(), keys, is_verbatim: table.has_verbatim_key() },
        )
    };
    Ok(plan.tables().map(pair).collect())
}

/// Has the table ready before any row is compared. A job cannot ask for both the table and redaction.
pub fn export<'a>(
    resolved: &'a Resolved,
    context: &'a Context,
    _: Option<Arc<Redactor>>,
) -> Result<Option<Box<dyn Reporter + 'a>>> {
    let options = &resolved.job.options;
    let (Some(name), Some(address)) = (&options.diff_table, &options.diff_db) else { return Ok(None) };
    let name = &table_name(name).map_err(Error::new)?;
    let strategy = &resolved.request.strategy;
    if !matches!(strategy.mode, Mode::Rows | Mode::Keys) {
        return Err(Error::new(format!("--mode {} finds no rows for --diff-table", strategy.mode))
            .with_help("use --mode rows or keys, or leave out --diff-table"));
    }
    let pairs = compared(resolved, context, name)?;
    let scripts = Sides::try_from_fn(|side| context.script(side, &OPTIONS))?;
    let rows = Rows::new(pairs, scripts, strategy.partitions, resolved.id_of_keys().is_some());
    let waiting = Queue::new(&strategy.temp_dir);
    // Only the catalogs can tell whether a glob takes in a new table, since two addresses may be one database.
    let destination = Destination::open(address, name, || compared(resolved, context, name).map(drop))?;
    Ok(Some(Box::new(DiffTable { destination, rows, waiting })))
}

impl Reporter for DiffTable {
    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.rows.of(difference)?.iter().try_for_each(|row| self.waiting.push(row))
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        if run.verdict == Verdict::Failed {
            tracing::warn!("the run did not finish, so nothing was added to the DIFF table");
            return Ok(());
        }
        self.destination.append(&mut |batch| {
            while !batch.is_full() {
                let Some(row) = self.waiting.pop()? else { return Ok(Fill::End) };
                batch.push_row(row.as_row());
            }
            Ok(Fill::More)
        })?;
        if self.rows.keyless > 0 {
            tracing::warn!(
                "KEY_COLS is NULL in {}, whose key cannot be spelled for that side, or not in {KEY_COLS_CHARS} characters",
                counted(self.rows.keyless, "row")
            );
        }
        Ok(())
    }
}
