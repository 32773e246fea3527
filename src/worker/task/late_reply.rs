//! A reply that comes after its write's time-out is kept, and settles the doubt.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Mutex, mpsc};

use super::job::Job;
use super::report::Sent;
use crate::connector::mcp::PendingCall;
use crate::domain::call::endpoint::Endpoint;
use crate::domain::types::permit::Permit;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, StepId};
use crate::worker::Worker;

/// Further calls that time out stay in doubt, as if their replies were lost.
const MOST_AWAITED: usize = 256;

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
    receiver: Mutex<mpsc::Receiver<LateReply>>,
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

impl Worker {
    pub(in crate::worker) async fn keep_taking_late_replies(&self) {
        let mut expected = self.late_replies.receiver.lock().await;
        let mut awaited = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(late) = expected.recv(), if awaited.len() < MOST_AWAITED => awaited.push(self.take_late_reply(late)),
                Some(taken) = awaited.next() => {
                    if let Err(error) = taken {
                        tracing::warn!("a late reply could not be recorded: {error}");
                    }
                }
            }
        }
    }

    async fn take_late_reply(&self, late: LateReply) -> Result<()> {
        let Some(delivery) = late.call.late_reply().await else { return Ok(()) };
        let held = self.hold(late.run).await?;
        let run = held.run.lock().await.clone();
        let mut job = Job::new(self, &held, &run, late.step).await?;
        // The values that were masked in the request are then masked in the reply too.
        job.load([Some(job.step.plan.params)]).await?;
        let answer = job.answer_of(&Sent { delivery, ..late.sent }, &late.endpoint).await?;
        job.report(&late.permit, answer).await
    }
}
