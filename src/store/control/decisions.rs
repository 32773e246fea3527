//! The hand-over of signed decisions and orders from operators to workers.

use serde::{Deserialize, Serialize};

use crate::domain::types::command::SignedCommand;
use crate::domain::types::decision::{Decision, Statement};
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, DecisionId, RunId};
use crate::domain::value::text::visible;
use crate::store::Database;
use crate::store::db::sql::{Db, Row, Value, sql, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecisionState {
    Waiting,
    /// With what an order asked for, if anything.
    Applied(String),
    Refused(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Submitted {
    Decision(Decision),
    Order(SignedCommand),
    /// Orders to undo writes of one tenant, which are taken together.
    Undos(Vec<SignedCommand>),
}

impl DecisionState {
    pub const DONE: DecisionState = DecisionState::Applied(String::new());
}

/// An order has no case, so its row's `version` is free to say whether it is a question.
const ORDER: u32 = 0;
const QUESTION: u32 = 1;

/// A row that anyone with access to the database may have written.
pub struct Waiting {
    pub id: DecisionId,
    pub run: Option<RunId>,
    pub handed: Result<Submitted>,
}

impl Waiting {
    /// `None` for a row that does not even have an id.
    fn read(row: &Row) -> Result<Option<Waiting>> {
        let handed = serde_json::from_str(&row.text("body")?)
            .map_err(|error| Kind::Damaged.because(format!("the decision cannot be read: {error}")));
        Ok(row.parsed("id").ok().map(|id| Waiting { id, run: row.parsed("run").ok(), handed }))
    }
}

pub async fn state(db: impl Db, id: DecisionId) -> Result<Option<DecisionState>> {
    let read = |row: &Row| match row.text("state")?.as_str() {
        "waiting" => Ok(DecisionState::Waiting),
        "applied" => row.text("answer").map(DecisionState::Applied),
        _ => row.text("answer").map(DecisionState::Refused),
    };
    sql("SELECT state, answer FROM decisions WHERE id = ?", [text(id)]).first(db, read).await
}

pub async fn finish(db: impl Db, id: DecisionId, state: &DecisionState) -> Result<()> {
    let (state, answer) = match state {
        DecisionState::Waiting => return Ok(()),
        DecisionState::Applied(answer) => ("applied", answer.as_str()),
        DecisionState::Refused(why) => ("refused", why.as_str()),
    };
    let values = [text(state), text(visible(answer)), text(id)];
    sql("UPDATE decisions SET state = ?, answer = ?, body = '' WHERE id = ? AND state = 'waiting'", values)
        .run(db)
        .await
        .map(drop)
}

impl Database {
    /// Hands a decision in. `false` if another is already waiting for the same version of the case.
    pub async fn submit(&self, statement: &Statement, decision: Decision) -> Result<bool> {
        let Statement { id, run, case, version, .. } = statement;
        let body = to_json(&Submitted::Decision(decision));
        self.hand_in([text(id), text(run), text(case), (*version).into(), text(body)]).await
    }

    pub async fn submit_order(&self, id: DecisionId, order: &Submitted) -> Result<()> {
        self.hand_in([text(id), text(""), text(id), ORDER.into(), text(to_json(order))]).await.map(drop)
    }

    /// Questions wait apart, since answering one calls a system, and no decision must wait for that.
    pub async fn submit_question(&self, id: DecisionId, question: SignedCommand) -> Result<()> {
        let body = to_json(&Submitted::Order(question));
        self.hand_in([text(id), text(""), text(id), QUESTION.into(), text(body)]).await.map(drop)
    }

    pub async fn waiting_questions(&self) -> Result<Vec<Waiting>> {
        let query = "SELECT id, run, body FROM decisions WHERE state = 'waiting' AND run = '' AND version = ?";
        let found = sql(query, [QUESTION.into()]).and("ORDER BY id LIMIT 256", []).all(&self.readers, Waiting::read);
        Ok(found.await?.into_iter().flatten().collect())
    }

    async fn hand_in(&self, values: [Value; 5]) -> Result<bool> {
        let insert = sql("INSERT INTO decisions VALUES (?, ?, ?, ?, 'waiting', ?, '') ON CONFLICT DO NOTHING", values);
        let taken = insert.run(&self.writers).await? == 1;
        self.wake.announce();
        Ok(taken)
    }

    pub async fn decision_state(&self, id: DecisionId) -> Result<Option<DecisionState>> {
        state(&self.readers, id).await
    }

    /// For one that no event records: its run cannot be read, or it changes nothing.
    pub async fn finish_decision(&self, id: DecisionId, state: DecisionState) -> Result<()> {
        finish(&self.writers, id, &state).await.map(|()| self.wake.announce())
    }

    /// The decisions that no worker has taken yet, for one case or for all.
    pub async fn waiting_decisions(&self, case: Option<CaseId>) -> Result<Vec<Waiting>> {
        let mut query = sql("SELECT id, run, body FROM decisions WHERE state = 'waiting'", [])
            .and("AND (run <> '' OR version <> ?)", [QUESTION.into()]);
        if let Some(case) = case {
            query = query.and("AND case_id = ?", [text(case)]);
        }
        Ok(query
            .and("ORDER BY id LIMIT 256", [])
            .all(&self.readers, Waiting::read)
            .await?
            .into_iter()
            .flatten()
            .collect())
    }
}
