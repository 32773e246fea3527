//! What a hint of a change says, and who in this process is woken by it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::{broadcast, watch};

use crate::domain::state::run::Run;
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::Payloads;

/// Keeps a hint within one datagram.
const MOST_NAMED_RUNS: usize = 48;
const MOST_UNREAD: usize = 256;

/// What one process tells the others of its changes since its last hint.
#[derive(Default, Serialize, Deserialize)]
pub struct Hint {
    pub from: String,
    /// The runs that have come to a new state.
    moved: Vec<RunId>,
    /// Whether anyone may have something to do or to read again. If not, a worker has only gone on with its own runs.
    concerns_all: bool,
}

impl Hint {
    pub fn of_anything(from: &str) -> Hint {
        Hint { from: from.into(), moved: Vec::new(), concerns_all: true }
    }

    pub fn sent_by(self, from: &str) -> Hint {
        Hint { from: from.into(), ..self }
    }

    pub fn add(&mut self, moved: impl IntoIterator<Item = RunId>, concerns_all: bool) {
        self.moved.extend(moved);
        self.concerns_all |= concerns_all || self.moved.len() > MOST_NAMED_RUNS;
        if self.concerns_all {
            self.moved.clear();
        }
    }
}

/// A run that a commit has leased to this process's worker, which so need not find it or read it.
#[derive(Clone)]
pub struct LeasedRun {
    pub run: Arc<Run>,
    /// Those that came with the commit.
    pub payloads: Arc<Payloads>,
}

#[derive(Clone)]
enum Item {
    /// This process has brought the run to a new state.
    Moved(Arc<Run>),
    MovedElsewhere(Arc<[RunId]>),
    Anything,
}

/// Where hints go in this process.
#[derive(Clone)]
pub struct Local {
    /// Tells this process's own hints from those of others.
    pub name: String,
    pub all: watch::Sender<()>,
    /// The same without the commits that give no worker anything new to look for.
    pub work: watch::Sender<()>,
    pub leased: broadcast::Sender<LeasedRun>,
    news: broadcast::Sender<Item>,
}

impl Local {
    pub fn named(name: String) -> Local {
        Local {
            name,
            all: watch::Sender::new(()),
            work: watch::Sender::new(()),
            leased: broadcast::Sender::new(MOST_UNREAD),
            news: broadcast::Sender::new(MOST_UNREAD),
        }
    }

    pub fn anything(&self) {
        self.all.send_replace(());
        self.work.send_replace(());
        let _ = self.news.send(Item::Anything);
    }

    pub fn moved(&self, run: Arc<Run>) {
        let _ = self.news.send(Item::Moved(run));
    }

    /// Anyone may have sent `message`, and one that cannot be read may stand for any change.
    pub fn hear(&self, message: &[u8]) {
        match serde_json::from_slice(message) {
            Ok(Hint { from, .. }) if from == self.name => {}
            Ok(Hint { moved, concerns_all: false, .. }) => {
                self.all.send_replace(());
                let _ = self.news.send(Item::MovedElsewhere(moved.into()));
            }
            _ => self.anything(),
        }
    }

    pub fn news(&self) -> News {
        News { all: self.news.subscribe(), of: None }
    }
}

pub struct News {
    all: broadcast::Receiver<Item>,
    of: Option<RunId>,
}

impl News {
    /// The same with each new state of `run`, also those that have come already.
    pub fn of(self, run: RunId) -> News {
        News { of: Some(run), ..self }
    }

    /// The run as this process has committed it. `None` if anything may have changed, and the store must be asked.
    pub async fn next(&mut self) -> Option<Arc<Run>> {
        loop {
            match self.all.recv().await {
                Ok(Item::Moved(run)) if Some(run.id) == self.of => return Some(run),
                Ok(Item::Moved(_)) => {}
                Ok(Item::MovedElsewhere(runs)) if !self.of.is_some_and(|run| runs.contains(&run)) => {}
                // One look at the store answers all that has come so far.
                Ok(Item::MovedElsewhere(_) | Item::Anything) | Err(_) => {
                    self.all = self.all.resubscribe();
                    return None;
                }
            }
        }
    }
}
