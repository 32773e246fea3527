//! A reply that comes after its write's time-out is kept, and settles the doubt.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::job::Job;
use super::sent::{LateReply, MOST_AWAITED, Sent};
use crate::domain::value::error::Result;
use crate::worker::Worker;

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
