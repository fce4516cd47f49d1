//! What the API and the pages share: their state, their errors, the access checks and the threads that run handlers.

pub mod attachment;
pub mod connections;
pub mod cursor;
pub mod guard;
pub mod pool;
mod problem;

use std::path::PathBuf;
use std::sync::Arc;

use rowproof_model::Result;
use rowproof_store::Store;

use crate::control::{Control, JobStatus};
use crate::proofs::Proofs;
use crate::selection::Claims;
pub use problem::{Answer, Problem, ProblemBody};

/// The state that every handler gets.
#[derive(Clone)]
pub struct Site {
    pub control: Arc<dyn Control>,
    pub home: PathBuf,
    pub claims: Claims,
    pub proofs: Arc<Proofs>,
}

impl Site {
    pub fn store(&self) -> Result<Store> {
        Store::open(&self.home)
    }

    pub fn job(&self, name: &str) -> Option<JobStatus> {
        self.control.jobs().into_iter().find(|job| job.name == name)
    }
}
