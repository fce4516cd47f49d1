//! The choices of a plan that the run store keeps.

use rowproof_model::{Choices, Method, Sides, Subject, TableChoices};

use super::{Plan, TablePlan};

impl Plan {
    pub(crate) fn choices(&self) -> Choices {
        let tables = self.tables().map(TablePlan::choices).collect();
        Choices { servers: self.servers.clone(), tables, ..Choices::default() }
    }
}

impl TablePlan {
    fn choices(&self) -> TableChoices {
        let column = |at: usize| {
            (
                Sides::from_fn(|side| self.column(side, at).declared.clone()),
                self.rules[at].description().to_owned(),
            )
        };
        TableChoices {
            subject: Subject::clone(&self.subject),
            method: if self.digest.is_some() { Method::Digest } else { Method::Stream },
            columns: (0..self.rules.len()).map(column).collect(),
        }
    }
}
