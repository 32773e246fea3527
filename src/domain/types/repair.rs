//! What an operator asks for to put a finished write right: an undo, or a write that corrects it.

use serde::{Deserialize, Serialize};

use crate::domain::call::wire::Request;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{Name, RunId, StepId};
use crate::domain::value::limits::PREVIEW_LASTS;
use crate::domain::value::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WriteRef {
    pub run: RunId,
    pub step: StepId,
}

/// What a preview said would be sent. Nothing else is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Previewed {
    /// A keyed hash of the actions and their parameters.
    pub identity: Digest,
    /// The time that the contract's expressions saw, and must see again.
    pub at: Time,
}

impl Previewed {
    pub fn require_fresh(self, now: Time) -> Result<()> {
        if now > self.at + PREVIEW_LASTS {
            return Err(Kind::Conflict
                .because(format!("its preview is older than {PREVIEW_LASTS}"))
                .hint("Nothing was sent. Preview it again."));
        }
        Ok(())
    }
}

crate::domain::words! {
    pub enum UndoVerdict { Undoable, ChangedSince, NoUndo, Unknown, Undone, NoEffect }
}

/// What a worker has found out about undoing one write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoFinding {
    pub verdict: UndoVerdict,
    /// Why it will not be undone, or what to know if it will.
    pub why: Option<String>,
    /// What the undo would do, in words.
    pub does: Option<String>,
    pub previewed: Option<Previewed>,
}

impl UndoVerdict {
    pub fn because(self, why: impl Into<String>) -> UndoFinding {
        UndoFinding { verdict: self, why: Some(why.into()), does: None, previewed: None }
    }
}

/// An operator's request to undo one write. Those that are asked for together take turns, the newest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndoRequest {
    pub operator: Name,
    pub reason: String,
    pub previewed: Previewed,
    pub is_first: bool,
    /// Whose turn comes after this one's.
    pub next: Option<WriteRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    ToCome,
    /// It has the turn, and must pass it on.
    Held,
    Passed,
}

/// How far an [`UndoRequest`] has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestedUndo {
    pub request: UndoRequest,
    pub asked_at: Time,
    pub turn: Turn,
    /// Set while it waits for the undo of a newer write to its target.
    pub not_before: Option<Time>,
    /// Whether only what was previewed may be sent. A person who retries a failed undo lifts that.
    pub is_bound: bool,
}

impl RequestedUndo {
    pub fn new(request: UndoRequest, asked_at: Time) -> RequestedUndo {
        let mut undo = RequestedUndo { request, asked_at, turn: Turn::ToCome, not_before: None, is_bound: true };
        if undo.request.is_first {
            undo.take_turn();
        }
        undo
    }

    pub fn take_turn(&mut self) {
        self.turn = if self.request.next.is_some() { Turn::Held } else { Turn::Passed };
    }
}

/// What an operator has typed for a corrective write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CorrectionValues {
    /// Parameters that are not named here are those of the original, where it has them.
    pub set: Vec<(String, String)>,
    /// Whether amounts are in whole units, as in the workbench's form. Otherwise each is in its parameter's unit.
    pub in_whole_units: bool,
}

/// What a corrective write would send.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CorrectionPreview {
    /// The title and the request of each step.
    pub steps: Vec<(String, Option<Request>)>,
    /// Why it would wait for an approval. Empty if it would be sent at once.
    pub waits_because: Vec<String>,
    pub previewed: Previewed,
}
