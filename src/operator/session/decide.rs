//! Signs a decision on a case, and follows it to a worker.

use super::OperatorSession;
use crate::domain::log::chain::Purpose;
use crate::domain::types::decision::{Decision, Shown, Statement, Values, Via, set_aside};
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::DecisionId;
use crate::domain::value::payload::Payload;
use crate::operator::choice::Choice;
use crate::operator::view::page::Page;
use crate::store::control::decisions::DecisionState;

/// How often a waiting session checks, in case a hint was lost.
const POLL: std::time::Duration = std::time::Duration::from_millis(250);

impl OperatorSession {
    /// Signs `choice`, and hands it to the workers.
    pub async fn decide(&self, page: &Page, choice: &Choice) -> Result<DecisionId> {
        self.decide_one(page, choice, false).await
    }

    /// Signs `choice` for the case as `page` shows it, if it would be taken now. Nothing is stored.
    pub async fn sign(&self, page: &Page, choice: &Choice) -> Result<(Statement, Decision)> {
        self.sign_one(page, choice, false).await
    }

    pub(super) async fn decide_one(&self, page: &Page, choice: &Choice, is_in_bulk: bool) -> Result<DecisionId> {
        let (statement, decision) = self.sign_one(page, choice, is_in_bulk).await?;
        self.submit_decision(decision.into()).await?;
        Ok(statement.id)
    }

    async fn sign_one(&self, page: &Page, choice: &Choice, is_in_bulk: bool) -> Result<(Statement, Decision)> {
        let key = self.key().await?;
        let now = self.clock.now();
        let mut values = Payload { salt: self.rng.random(), json: to_json(&Values::default()) };
        let shown = Payload { salt: self.rng.random(), json: as_shown(page, choice) };
        let mut statement = Statement {
            id: DecisionId::new(now, self.rng.random()),
            tenant: page.tenant.clone(),
            run: page.run,
            case: page.id,
            version: page.version,
            manifest: page.manifest,
            operator: self.name.clone(),
            remedy: choice.remedy,
            reason: choice.reason.trim().to_owned(),
            typed: None,
            values: values.commitment(),
            shown: shown.commitment(),
            via: choice.via,
            spent_ms: choice.spent,
            decided_at: now,
        };
        let checked = self.check_decision(statement.clone().into(), choice.clone().into(), is_in_bulk).await?;
        if let Some(why) = page.offer(choice.remedy).and_then(|offer| offer.bar.clone()) {
            return Err(Kind::Forbidden.because(why));
        }
        values.json = to_json(&checked.values?);
        statement.values = values.commitment();

        let mut to_sign = statement.clone();
        let typed = set_aside(&mut to_sign.reason, || self.rng.random());
        to_sign.typed = typed.as_ref().map(Payload::commitment);
        let signed = key.sign(Purpose::Decision, &to_sign);
        Ok((statement, Decision { signed, values, shown, typed }))
    }

    /// Waits until a worker has applied `decision` or refused it, through any outage of the store.
    pub async fn until_taken(&self, decision: DecisionId) -> Result<()> {
        self.answer_to(decision).await.map(drop)
    }

    pub(super) async fn answer_to(&self, decision: DecisionId) -> Result<String> {
        let mut changes = self.changes();
        loop {
            match self.fate_of(decision).await {
                Ok(DecisionState::Applied(answer)) => return Ok(answer),
                Ok(DecisionState::Refused(why)) => return Err(Kind::Conflict.because(why)),
                Err(error) if error.kind == Kind::Unauthenticated => return Err(error),
                Ok(DecisionState::Waiting) | Err(_) => drop(tokio::time::timeout(POLL, changes.changed()).await),
            }
        }
    }
}

fn as_shown(page: &Page, choice: &Choice) -> String {
    let displayed = choice.via != Via::Script;
    let shows_other_runs = page.shows_other_runs;
    to_json(&Shown { displayed, shows_other_runs, lines: choice.lines.clone(), page })
}
