//! Checks a write, previews an undo or a correction, and signs what was previewed. Also reopens a case.

use std::marker::PhantomData;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use super::OperatorSession;
use super::reveal::unreadable;
use crate::domain::projection::write_row::WriteRow;
use crate::domain::state::run::Reopening;
use crate::domain::types::claim::require_words;
use crate::domain::types::command::{CommandKind, Question};
use crate::domain::types::repair::{CorrectionPreview, CorrectionValues, UndoFinding};
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId, StepId};
use crate::domain::value::tone::Note;
use crate::home::Envelope;
use crate::operator::undo_preview::UndoPreview;

/// A question that waits for a worker, with the only key to its answer.
pub struct Asked<T> {
    pub order: DecisionId,
    envelope: Envelope,
    answer: PhantomData<fn() -> T>,
}

pub fn no_worker_to_ask() -> Error {
    Kind::Unavailable.because("only a worker can read the systems, and none is running").hint("Start `indoubt serve`.")
}

impl OperatorSession {
    pub async fn ask_to_check(&self, write: &WriteRow) -> Result<Asked<Note>> {
        self.ask(Question::Check(write.reference()), None).await
    }

    pub async fn ask_to_preview_undo(&self, writes: &[WriteRow]) -> Result<Asked<Vec<UndoFinding>>> {
        self.ask(Question::PreviewUndo(writes.iter().map(WriteRow::reference).collect()), None).await
    }

    pub async fn ask_to_preview_correction(
        &self,
        write: &WriteRow,
        action: &str,
        values: &CorrectionValues,
    ) -> Result<Asked<CorrectionPreview>> {
        let question = Question::PreviewCorrection { write: write.reference(), action: action.into() };
        self.ask(question, Some(to_json(values))).await
    }

    async fn ask<T>(&self, question: Question, values: Option<String>) -> Result<Asked<T>> {
        let envelope = Envelope::new(&*self.rng);
        let order = self.order_with(CommandKind::Ask { question, to: envelope.address() }, None, values).await?;
        Ok(Asked { order, envelope, answer: PhantomData })
    }

    /// Waits until a worker has answered.
    pub async fn answer<T: DeserializeOwned>(&self, asked: Asked<T>) -> Result<T> {
        serde_json::from_str(&asked.envelope.open(&self.answer_to(asked.order).await?)?).map_err(unreadable)?
    }

    /// Signs an order for each write that `preview` found undoable. Returns one id for each tenant's orders.
    pub async fn undo(&self, preview: &UndoPreview, reason: &str) -> Result<Vec<DecisionId>> {
        require_words(reason, "the reason for an undo")?;
        let operator = self.operator().await?;
        let key = self.key().await?;
        let mut by_tenant = IndexMap::<_, Vec<_>>::new();
        for item in preview.undoable() {
            let Some(previewed) = item.finding.previewed else { continue };
            operator.may_repair(&item.write.tenant)?;
            let command = CommandKind::Undo { write: item.write.reference(), previewed, reason: reason.trim().into() };
            by_tenant.entry(&item.write.tenant).or_default().push(self.sign_command(&key, command, None));
        }
        let mut ids = Vec::new();
        for orders in by_tenant.into_values() {
            ids.push(orders[0].0);
            self.submit_undos(orders.into_iter().map(|(_, signed)| signed).collect()).await?;
        }
        Ok(ids)
    }

    /// Waits until a worker has taken the undos. Returns the writes that it left out, since they had moved on.
    pub async fn left_out_of_undo(&self, orders: &[DecisionId]) -> Result<Vec<(StepId, UndoFinding)>> {
        let mut left_out = Vec::new();
        for order in orders {
            left_out.extend(serde_json::from_str::<Vec<_>>(&self.answer_to(*order).await?).map_err(unreadable)?);
        }
        Ok(left_out)
    }

    /// Also returns the id that the correction's run will have.
    pub async fn correct(
        &self,
        write: &WriteRow,
        action: &str,
        values: &CorrectionValues,
        preview: &CorrectionPreview,
        reason: &str,
    ) -> Result<(DecisionId, RunId)> {
        require_words(reason, "the reason for a correction")?;
        let run = RunId::new(self.clock.now(), self.rng.random());
        let (action, reason) = (action.into(), reason.trim().into());
        let command =
            CommandKind::Correct { write: write.reference(), run, action, previewed: preview.previewed, reason };
        Ok((self.order_with(command, Some(&write.tenant), Some(to_json(values))).await?, run))
    }

    pub async fn reopen(&self, reopening: &Reopening, reason: &str) -> Result<DecisionId> {
        let Reopening { run, case, version, .. } = *reopening;
        reopening.outcome.clone()?;
        require_words(reason, "the reason to reopen a case")?;
        self.order_in(run, CommandKind::Reopen { run, case, version, reason: reason.trim().into() }).await
    }
}
