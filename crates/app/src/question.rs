//! What a job asks of its target, so that a stored run can be matched with the job as it is now.

use rowproof_engine::Request;
use rowproof_model::{Result, Sides};
use rowproof_store::{Question, Redactor, RunHeader};

use crate::{Action, Job, Resolved, address};

impl Job {
    /// What its runs are stored with. It contacts no database.
    #[doc(hidden)]
    pub fn question(&self) -> Result<Question> {
        of(&Resolved::new(self)?)
    }

    /// Its target's address as reports show it, without a password.
    #[doc(hidden)]
    pub fn shown_target(&self) -> Result<String> {
        let via = self.target.agent(self.folder.as_deref())?;
        Ok(address::open(&self.target.address, via.as_ref(), None)?.address())
    }
}

/// It leaves out the passwords and how the work is done, which cannot change what `identical` means.
pub(crate) fn of(Resolved { job, addresses, vias, request, .. }: &Resolved) -> Result<Question> {
    let places = Sides::try_from_fn(|side| address::place(&addresses[side], vias[side].as_ref()))?;
    // A user or a parameter can lead to other tables in the same database, as through a search path.
    let logins = Sides::from_fn(|side| address::for_later(&addresses[side], vias[side].as_ref()));
    // Without a secret in the hash, what the store keeps out of the SQL could be guessed from it.
    let secret = match request.has_secrets() {
        true => Some(Redactor::new(Some(&rowproof_store::home()?))?.mark()),
        false => None,
    };
    let Request { tables, excluded_tables, only_tables, scope, per_table, strategy, structure, ignored } =
        request;
    let selected = (tables, excluded_tables, only_tables, &job.options.from);
    // A refresh that is only shown gives `different` without having compared anything.
    let rules = (scope, per_table, strategy.mode, structure, ignored, job.action == Action::Refresh);
    Ok(Question {
        databases: RunHeader::series_of(&(&places, &secret)),
        whole: RunHeader::series_of(&(&places, &logins, &secret, selected, rules)),
    })
}
