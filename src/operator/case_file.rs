//! What has been read for one case, whether that is a run's or a batch's.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use super::batch::BatchFile;
use super::load::RunFile;
use crate::domain::state::case::Case;
use crate::domain::state::run::Run;
use crate::domain::value::ids::{CaseId, RunId, Tenant};

pub enum CaseFile {
    Run(Box<RunFile>),
    Batch(Box<BatchFile>),
}

impl CaseFile {
    pub fn id(&self) -> CaseId {
        match self {
            CaseFile::Run(file) => file.id,
            CaseFile::Batch(file) => file.case.id,
        }
    }

    pub fn run(&self) -> RunId {
        match self {
            CaseFile::Run(file) => file.run.id,
            CaseFile::Batch(file) => file.run(),
        }
    }

    pub(super) fn case(&self) -> &Case {
        match self {
            CaseFile::Run(file) => file.case(),
            CaseFile::Batch(file) => &file.case,
        }
    }

    /// The file of another case of the same run.
    pub(super) fn turned_to(self, id: CaseId) -> Option<CaseFile> {
        let CaseFile::Run(mut file) = self else { return None };
        file.id = id;
        file.aftermath = Vec::new();
        file.run.case(id).is_some_and(|case| case.subject.batch().is_none()).then_some(CaseFile::Run(file))
    }

    pub(super) fn tenant(&self) -> &Tenant {
        match self {
            CaseFile::Run(file) => &file.run.proposal.tenant,
            CaseFile::Batch(file) => &file.origin.proposal.tenant,
        }
    }
}

/// The files that a service keeps, so that it need not read a large run again for each request.
#[derive(Default)]
pub struct KeptFiles {
    /// Of the case that is on the screen.
    followed: Mutex<Option<CaseFile>>,
    /// Of the runs that a bulk decision is going through. They serve any case of their run.
    for_bulk: Mutex<VecDeque<CaseFile>>,
    /// Of the write that is on the screen.
    run_of_write: Mutex<Option<Run>>,
}

/// As many as a bulk decision reads at once.
pub(super) const RUNS_AT_ONCE: usize = 8;

impl KeptFiles {
    pub(super) fn take_run_of_write(&self, id: RunId) -> Option<Run> {
        self.run_of_write.lock().unwrap_or_else(PoisonError::into_inner).take().filter(|run| run.id == id)
    }

    pub(super) fn keep_run_of_write(&self, run: Run) {
        *self.run_of_write.lock().unwrap_or_else(PoisonError::into_inner) = Some(run);
    }

    pub(super) fn take_followed(&self, case: CaseId) -> Option<CaseFile> {
        self.followed.lock().unwrap_or_else(PoisonError::into_inner).take().filter(|file| file.id() == case)
    }

    pub(super) fn keep_followed(&self, file: CaseFile) {
        *self.followed.lock().unwrap_or_else(PoisonError::into_inner) = Some(file);
    }

    pub(super) fn take_for_bulk(&self, run: RunId, case: CaseId) -> Option<CaseFile> {
        let mut files = self.for_bulk.lock().unwrap_or_else(PoisonError::into_inner);
        let place = files.iter().position(|file| file.run() == run)?;
        files.remove(place)?.turned_to(case)
    }

    pub(super) fn keep_for_bulk(&self, file: CaseFile) {
        let mut files = self.for_bulk.lock().unwrap_or_else(PoisonError::into_inner);
        files.push_front(file);
        files.truncate(RUNS_AT_ONCE);
    }
}
