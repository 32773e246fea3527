//! Answers what operators ask that takes the installation's keys and a call to a system.

use futures_util::{StreamExt, stream};
use serde::Serialize;
use std::time::Duration;
use tokio::time::{sleep, timeout};

use super::undos::HeldRuns;
use super::{POLL, Worker};
use crate::connector::Caller;
use crate::contract::Access;
use crate::domain::types::command::{CommandKind, Question, SignedCommand};
use crate::domain::types::repair::WriteRef;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::DecisionId;
use crate::home::Envelope;
use crate::store::{DecisionState, Submitted, Waiting};

const QUESTIONS_AT_ONCE: usize = 8;
/// How long a worker that lacks the credentials for a question waits before it answers so.
const LEFT_TO_OTHERS_FOR: Duration = Duration::from_secs(2);

impl Worker {
    pub(super) async fn keep_answering(&self) {
        let mut news = self.store.news();
        loop {
            match self.answer_questions().await {
                Ok(0) => drop(timeout(POLL.duration(), news.next()).await),
                Ok(_) => {}
                // The sweep reports a store that is down.
                Err(_) => sleep(POLL.duration()).await,
            }
        }
    }

    /// Returns how many it has seen.
    pub async fn answer_questions(&self) -> Result<usize> {
        let waiting = self.store.waiting_questions().await?;
        let each = Vec::from_iter(waiting.iter().map(|waiting| self.finish_question(waiting)));
        let done: Vec<_> = stream::iter(each).buffer_unordered(QUESTIONS_AT_ONCE).collect().await;
        done.into_iter().collect::<Result<()>>().map(|()| waiting.len())
    }

    async fn finish_question(&self, waiting: &Waiting) -> Result<()> {
        let answer = match &waiting.handed {
            Ok(Submitted::Order(handed)) => self.answer(waiting.id, handed).await,
            _ => Err(Kind::Damaged.because("the question cannot be read")),
        };
        let state = answer.map_or_else(|error| DecisionState::Refused(error.in_full()), DecisionState::Applied);
        self.store.finish_decision(waiting.id, state).await
    }

    /// What goes wrong with the question itself may quote a value, so that is encrypted too.
    async fn answer(&self, id: DecisionId, handed: &SignedCommand) -> Result<String> {
        let directory = self.registry.directory().await?;
        let (order, _) = handed.verify(&directory, self.clock.now())?;
        let operator = directory.operator(&order.operator)?;
        let CommandKind::Ask { question, to } = &order.command else {
            return Err(Kind::Invalid.because("this order is no question"));
        };
        let writes = match question {
            Question::PreviewUndo(writes) => writes.as_slice(),
            Question::PreviewCorrection { write, .. } | Question::Check(write) => std::slice::from_ref(write),
        };
        let held = self.hold_runs_of(writes, operator).await?;
        if !self.can_read_targets_of(writes, &held).await? {
            sleep(LEFT_TO_OTHERS_FOR).await;
            if self.store.decision_state(id).await? != Some(DecisionState::Waiting) {
                return Ok(String::new());
            }
        }
        let answer = match question {
            Question::PreviewUndo(writes) => as_answer(self.preview_undos(writes, &held).await),
            Question::Check(write) => as_answer(self.check_now(&held[0], write.step).await),
            Question::PreviewCorrection { write, action } => {
                as_answer(self.preview_correction(*write, action, &handed.read_values()?, operator, &directory).await)
            }
        };
        Envelope::new(&*self.rng).close(*to, &answer)
    }

    /// A workbench in a shell without the credentials must not get in the way of a server that has them.
    async fn can_read_targets_of(&self, writes: &[WriteRef], held: &HeldRuns) -> Result<bool> {
        for write in writes {
            let run = held[&write.run].run.lock().await;
            let contract = self.registry.contract(run.proposal.contract_version).await?;
            let system = &run.step(write.step).spec.system;
            if self.connector.endpoint(Caller::of(&run.proposal, &contract), system, Access::Read).is_err() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn as_answer(answer: Result<impl Serialize>) -> String {
    to_json(&answer)
}
