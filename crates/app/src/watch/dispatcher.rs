//! Where a watch's findings go: redacted, to the store and to the report.

use std::borrow::Cow;
use std::sync::Arc;

use rowproof_formats::WatchOutput;
use rowproof_model::{
    Choices, DateTime, Difference, Error, Result, RunResult, Subject, WatchReporter, WatchStatus,
};
use rowproof_store::{Redactor, WatchRecorder};

use crate::Attempt;
use crate::audit::Auditor;
use crate::dispatcher::redact_types;

pub struct WatchDispatcher<'a> {
    pub redactor: Option<Redactor>,
    pub auditor: Auditor<'a>,
    pub recorder: WatchRecorder,
    pub out: Box<dyn WatchOutput + 'a>,
}

impl WatchDispatcher<'_> {
    /// `errors` is empty if the watch was stopped.
    pub fn end(mut self, mut errors: Vec<Error>) -> Attempt<RunResult> {
        self.redact_errors(&mut errors);
        if let Err(error) = self.out.ended(&errors) {
            errors.extend((!errors.contains(&error)).then_some(error));
        }
        // After a stop or a failure, no new connection is to be made.
        let audit = self.auditor.end(true);
        self.recorder.end(errors.clone(), audit).map_err(|error| {
            errors.extend((!errors.contains(&error)).then_some(error));
            errors
        })
    }

    fn redact_errors(&self, errors: &mut [Error]) {
        if self.redactor.is_some() {
            errors.iter_mut().for_each(|error| *error = error.clone().redacted());
        }
    }

    fn redacted<'d>(&self, differences: &'d [Difference]) -> Cow<'d, [Difference]> {
        match &self.redactor {
            Some(redactor) => differences.iter().map(|difference| redactor.difference(difference)).collect(),
            None => Cow::Borrowed(differences),
        }
    }

    /// The store comes first, so that `show` knows a status once it has been printed.
    fn tell(&mut self, tell: impl Fn(&mut dyn WatchReporter) -> Result<()>) -> Result<()> {
        tell(&mut self.recorder)?;
        tell(&mut *self.out)
    }
}

impl WatchReporter for WatchDispatcher<'_> {
    fn planned(&mut self, tables: &[Arc<Subject>], choices: &Choices) -> Result<()> {
        let mut choices = Choices { audit: self.auditor.so_far(), ..choices.clone() };
        if self.redactor.is_some() {
            redact_types(&mut choices);
        }
        self.tell(|reporter| reporter.planned(tables, &choices))
    }

    fn differs(&mut self, differences: &[Difference]) -> Result<()> {
        let differences = self.redacted(differences);
        self.tell(|reporter| reporter.differs(&differences))
    }

    fn resolved(&mut self, differences: &[Difference], at: DateTime) -> Result<()> {
        let differences = self.redacted(differences);
        self.tell(|reporter| reporter.resolved(&differences, at))
    }

    fn gap(&mut self, tables: &[Arc<Subject>], reason: &str, at: DateTime) -> Result<()> {
        self.tell(|reporter| reporter.gap(tables, reason, at))
    }

    fn status(&mut self, status: &WatchStatus) -> Result<()> {
        let mut status = status.clone();
        status.tables.iter_mut().for_each(|table| self.redact_errors(&mut table.errors));
        self.tell(|reporter| reporter.status(&status))
    }
}
