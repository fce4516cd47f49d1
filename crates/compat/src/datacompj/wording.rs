//! Remedies in a dataCompJ user's terms: the XML's element in place of a flag that it has no use for.

use rowproof_model::{Cause, Difference, Error, Failure, Reporter, Result};

fn reworded(error: &Error) -> Error {
    let workaround = match error.cause() {
        None => return error.clone(),
        Some(Cause::UnknownExcludedColumn(column)) => {
            let table = error.selector().map(|selector| format!("{selector}: ")).unwrap_or_default();
            return Error::new(format!("{table}<Exclude> names `{column}`, which the table does not have"))
                .with_help("check its spelling");
        }
        Some(Cause::NoKey) => "give the table a primary key",
        Some(Cause::EveryColumnExcluded) => "name fewer in <Exclude>",
        Some(Cause::UnpairedColumn) => {
            "leave it out with <Exclude>, or move to a TOML job, whose `map` pairs columns"
        }
        Some(Cause::IncomparableColumn) => "convert it in a view, or leave it out with <Exclude>",
        Some(Cause::UnusableColumn) => "leave the column out with <Exclude>",
        Some(Cause::UnusableTable) => "take the table out of <TablePairs>",
        Some(Cause::RowSecurity) => "move to a TOML job, and set `allow_row_security`",
        Some(Cause::RefusedFilter) => "<Where> goes to both databases",
        Some(Cause::RowTooLarge) => "leave the large column out with <Exclude>, or its row with <Where>",
        Some(Cause::BatchTooLarge) => "lower the slave's <BatchSize>",
        Some(Cause::TooManyConnections) => "lower <MaxThread>",
    };
    error.clone().with_workaround(workaround)
}

pub fn reword(errors: &mut [Error]) {
    errors.iter_mut().for_each(|error| *error = reworded(error));
}

/// Passes on everything, with the failed rows' reasons reworded.
pub struct Reworded<'a>(pub Box<dyn Reporter + 'a>);

impl Reporter for Reworded<'_> {
    fn inner(&mut self) -> Option<&mut dyn Reporter> {
        Some(&mut *self.0)
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.0.difference(difference)
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        self.0.failure(&Failure { reason: reworded(&failure.reason), ..failure.clone() })
    }
}
