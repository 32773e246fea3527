//! A request that has left, and those whose replies may still come after their time-outs.

use tokio::sync::{Mutex, mpsc};

use crate::connector::mcp::PendingCall;
use crate::contract::Vars;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::call::wire::Delivery;
use crate::domain::types::permit::Permit;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::time::Time;

/// A request that has left, and what came of it.
pub struct Sent {
    /// What the contract's expressions see when they judge the reply.
    pub vars: Vars,
    pub started_at: Time,
    pub delivery: Delivery,
}

/// Further calls that time out stay in doubt, as if their replies were lost.
pub(super) const MOST_AWAITED: usize = 256;

pub struct LateReply {
    pub run: RunId,
    pub step: StepId,
    pub permit: Permit,
    pub endpoint: Endpoint,
    pub sent: Sent,
    pub call: Box<PendingCall>,
}

/// Takes such calls off their jobs, so that their steps can be probed and decided meanwhile.
pub struct LateReplies {
    sender: mpsc::Sender<LateReply>,
    pub(super) receiver: Mutex<mpsc::Receiver<LateReply>>,
}

impl Default for LateReplies {
    fn default() -> LateReplies {
        let (sender, receiver) = mpsc::channel(MOST_AWAITED);
        LateReplies { sender, receiver: receiver.into() }
    }
}

impl LateReplies {
    pub fn expect(&self, late: LateReply) {
        let _ = self.sender.try_send(late);
    }
}
