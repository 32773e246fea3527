//! Finding writes and putting them right, as an operator's session does it.

use indoubt::domain::projection::write_row::{WriteOrder, WriteRow};
use indoubt::domain::types::repair::CorrectionValues;
use indoubt::domain::value::error::Result;
use indoubt::domain::value::ids::RunId;
use indoubt::domain::value::time::Span;
use indoubt::operator::{OperatorSession, UndoPreview};

use super::Rig;

impl Rig {
    pub async fn writes(&self, query: &str) -> Vec<WriteRow> {
        self.mei.writes(query.into(), WriteOrder::Newest, 1_000).await.unwrap()
    }

    pub async fn titles(&self, query: &str) -> Vec<String> {
        self.writes(query).await.into_iter().map(|write| write.title).collect()
    }

    pub async fn only_write(&self, query: &str) -> WriteRow {
        <[WriteRow; 1]>::try_from(self.writes(query).await).unwrap().into_iter().next().unwrap()
    }

    pub async fn preview_undo(&self, query: &str) -> UndoPreview {
        let writes = self.mei.writes_to_undo(query.into()).await.unwrap();
        let asked = self.mei.ask_to_preview_undo(&writes).await.unwrap();
        self.worker.answer_questions().await.unwrap();
        UndoPreview::new(writes, self.mei.answer(asked).await.unwrap())
    }

    /// Returns how many were left out.
    pub async fn undo(&self, preview: &UndoPreview) -> Result<usize> {
        let orders = self.mei.undo(preview, "It was wrong.").await?;
        self.pass(Span::seconds(5)).await;
        Ok(self.mei.left_out_of_undo(&orders).await?.len())
    }

    pub async fn correct(
        &self,
        session: &OperatorSession,
        write: &WriteRow,
        action: &str,
        set: &[(&str, &str)],
    ) -> Result<RunId> {
        let set = set.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        let values = CorrectionValues { set, in_whole_units: true };
        let asked = session.ask_to_preview_correction(write, action, &values).await?;
        self.work().await;
        let preview = session.answer(asked).await?;
        let (order, run) = session.correct(write, action, &values, &preview, "To put it right.").await?;
        self.work().await;
        session.until_taken(order).await.map(|()| run)
    }

    /// Reopens the run's newest closed case.
    pub async fn reopen(&self, run: RunId) -> Result<()> {
        let case = self.run(run).await.cases().rev().find(|case| !case.open).expect("a closed case").id;
        let order = self.mei.reopen(&self.mei.reopening(case).await?, "A slip.").await?;
        self.work().await;
        self.mei.until_taken(order).await
    }
}
