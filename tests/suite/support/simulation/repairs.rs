//! Operators who undo writes, correct them and take decisions back, while all else goes wrong as usual.

use indoubt::domain::projection::filter::Order;
use indoubt::domain::types::repair::CorrectionValues;
use indoubt::domain::value::ids::DecisionId;
use indoubt::operator::{Listed, OperatorSession, UndoPreview};
use indoubt::store::DecisionState;

use super::Crew;
use super::process::Process;
use super::{Dice, Simulation};

impl Simulation<'_> {
    pub(super) async fn repair(&mut self, dice: &mut Dice) {
        let session = [&self.rig.mei, &self.rig.noor][dice.below(2)];
        let (what, order) = match dice.below(4) {
            0 | 1 => ("undo", self.undo(session, dice).await),
            2 => ("correction", self.correct(session, dice).await),
            _ => ("reopened case", self.reopen(session, dice).await),
        };
        if self.is_taken(order).await {
            self.wire.weather().count(what);
        }
    }

    async fn is_taken(&mut self, order: Option<DecisionId>) -> bool {
        let Some(order) = order else { return false };
        self.take_decisions().await;
        matches!(self.rig.mei.fate_of(order).await.unwrap(), DecisionState::Applied(_))
    }

    async fn answer_questions(&mut self) {
        if self.crew == Crew::Serving {
            return self.until_quiet().await;
        }
        while self.have(async |it: Process| it.worker.answer_questions().await).await.transpose().unwrap() != Some(0) {}
    }

    /// Things may move on between the preview and the order, and a colleague may ask for the same.
    async fn undo(&mut self, session: &OperatorSession, dice: &mut Dice) -> Option<DecisionId> {
        let query = ["target:order/1001", "action:stock.*,waybill.*", "state:done"][dice.below(3)];
        let mut writes = session.writes_to_undo(query.into()).await.unwrap();
        writes.truncate(1 + dice.below(6));
        let asked = session.ask_to_preview_undo(&writes).await.unwrap();
        self.answer_questions().await;
        let preview = UndoPreview::new(writes, session.answer(asked).await.ok()?);
        self.work(dice.below(3)).await;
        if dice.below(4) == 0 {
            self.rig.noor.undo(&preview, "It was wrong.").await.unwrap();
        }
        session.undo(&preview, "It was wrong.").await.unwrap().pop()
    }

    async fn correct(&mut self, session: &OperatorSession, dice: &mut Dice) -> Option<DecisionId> {
        let writes = self.rig.writes("action:refund.create,voucher.give").await;
        let write = writes.get(dice.below(writes.len().max(1)))?;
        let values =
            CorrectionValues { set: vec![("amount".into(), (1 + dice.below(3)).to_string())], in_whole_units: true };
        let asked = session.ask_to_preview_correction(write, &write.action, &values).await.unwrap();
        self.answer_questions().await;
        let preview = session.answer(asked).await.ok()?;
        let (order, run) = session.correct(write, &write.action, &values, &preview, "To put it right.").await.unwrap();
        if self.is_taken(Some(order)).await {
            self.runs.push(run);
        }
        Some(order)
    }

    async fn reopen(&mut self, session: &OperatorSession, dice: &mut Dice) -> Option<DecisionId> {
        let closed = Listed::new(&[], "remedy:reject,applied,not_applied,keep,done");
        let cases = session.queue(closed, Order::Due, 3).await.unwrap();
        let reopening = session.reopening(cases.get(dice.below(cases.len().max(1)))?.id).await.unwrap();
        self.work(dice.below(3)).await;
        session.reopen(&reopening, "A slip.").await.ok()
    }
}
