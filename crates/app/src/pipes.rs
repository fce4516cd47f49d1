//! What a side that is a pipe rules out, since it can be read only once and only by this process.

use std::sync::Arc;

use rowproof_connectors::is_pipe;
use rowproof_model::{Database, Error, Result, Side, Sides};

use crate::{Action, Endpoint, Resolved};

/// To follow "a pipe can be read only once, and".
pub(crate) const FOR_SHARDS: &str = "each shard would read it again";

/// `need` says who would read it again.
pub(crate) fn read_only_once(need: &str) -> Error {
    Error::new(format!("a pipe can be read only once, and {need}"))
        .with_help("save its rows to a file, and give the file's path")
}

impl Endpoint {
    pub(crate) fn is_pipe(&self) -> bool {
        self.via.is_none() && is_pipe(&self.address)
    }
}

impl Resolved {
    /// An agent refuses a pipe itself.
    pub(crate) fn pipes(&self) -> Sides<bool> {
        Sides::from_fn(|side| self.vias[side].is_none() && is_pipe(&self.addresses[side]))
    }

    pub(crate) fn refuse_pipes(&self, need: &str) -> Result<()> {
        let side = Side::BOTH.into_iter().find(|&side| self.pipes()[side]);
        side.map_or(Ok(()), |side| Err(read_only_once(need).on(side)))
    }

    pub(crate) fn check_pipes(&self) -> Result<()> {
        let (job, options) = (&self.job, &self.job.options);
        if job.sources.iter().any(|source| is_pipe(&source.address)) {
            return Err(read_only_once("so cannot be one of several sources").on(Side::Source));
        }
        let needs = [
            (job.action == Action::Watch, "a watch reads its sides again and again"),
            (options.resume.is_some(), "--resume needs the very bytes that the run began with"),
            (options.from.is_some(), "--from reads a run's sides again"),
            (options.passes.is_some(), "--passes reads it for each pass"),
            (job.shard.is_some(), FOR_SHARDS),
        ];
        needs.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, need)| self.refuse_pipes(need))
    }

    /// The first connection to a pipe reads all of it. One writer may feed both, and would wait for ever if one were
    /// read after the other. No server's connection sits idle meanwhile.
    pub(crate) fn read_pipes(&self, databases: &Sides<Arc<dyn Database>>) -> Result<(), Vec<Error>> {
        let pipes = self.pipes();
        let read = |side: Side| match pipes[side] {
            true => databases[side].connect().map(drop).map_err(|error| error.on(side)),
            false => Ok(()),
        };
        let outcomes = std::thread::scope(|scope| {
            let start = || std::thread::Builder::new().spawn_scoped(scope, || read(Side::Target)).ok();
            let other = pipes.all(|&is_pipe| is_pipe).then(start).flatten();
            let source = read(Side::Source);
            Sides {
                source,
                target: other.and_then(|other| other.join().ok()).unwrap_or_else(|| read(Side::Target)),
            }
        });
        outcomes.transpose().map(drop)
    }
}
