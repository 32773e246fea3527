//! All that an operator can see and decide. The workbench and the command line are two faces of it.
//!
//! It writes one thing, a signed decision, and so needs no secret but the operator's own key.

mod file;
mod form;
mod history;
mod offers;
mod page;
mod raw;
mod sides;
mod story;

use std::sync::Arc;

pub use file::CaseFile;
pub use form::Field;
pub use history::Moment;
use jiff::tz::TimeZone;
pub use offers::{Guard, Offer};
pub use page::{Comparison, Note, Outgoing, Page, StepLine, Tone};
pub use raw::RawSection;
use serde::Serialize;

use crate::domain::case::{CaseKind, Remedy};
use crate::domain::decision::{Decision, Signed, Statement, Via};
use crate::domain::digest::{Payload, to_json};
use crate::domain::error::{Kind, Result};
use crate::domain::ids::{CaseId, DecisionId, Name, RunId};
use crate::domain::roster::Operator;
use crate::domain::run::{Run, RunState};
use crate::domain::time::Span;
use crate::keys::OperatorKey;
use crate::site::Site;
use crate::store::CaseFilter;
pub use crate::store::{CaseRow, DecisionState, RunRow};

/// How often a waiting desk looks, in case a hint was lost.
const POLL: std::time::Duration = std::time::Duration::from_millis(250);

pub struct Desk {
    pub site: Arc<Site>,
    pub name: Name,
    pub zone: TimeZone,
    key: OperatorKey,
}

/// A remedy as an operator chose it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub remedy: Remedy,
    pub reason: String,
    /// Field names and what was typed for them.
    pub set: Vec<(String, String)>,
    pub via: Via,
    pub spent: Span,
}

impl Desk {
    pub async fn open(site: Arc<Site>, name: Name, zone: TimeZone) -> Result<Desk> {
        let (_, key) = site.identify(&name).await?;
        Ok(Desk { site, name, zone, key })
    }

    /// Read afresh each time, so that a revoked operator's open workbench shows nothing more.
    pub async fn operator(&self) -> Result<Operator> {
        self.site.roster().await?.operator(&self.name).cloned()
    }

    async fn filter(&self, kinds: &[CaseKind], words: &str) -> Result<CaseFilter> {
        Ok(CaseFilter { tenants: self.operator().await?.tenants, kinds: kinds.to_vec(), words: words.to_owned() })
    }

    /// The open cases of `kinds` that hold all of `words`.
    pub async fn queue(&self, kinds: &[CaseKind], words: &str, limit: usize) -> Result<Vec<CaseRow>> {
        let mut rows = self.site.store.open_cases(&self.filter(kinds, words).await?, limit).await?;
        for row in rows.iter_mut().filter(|row| row.remedies.contains(&Remedy::Release)) {
            if self.site.store.held_up_by(row.run, 1).await?.is_empty() {
                row.remedies.retain(|remedy| *remedy != Remedy::Release);
            }
        }
        Ok(rows)
    }

    pub async fn counts(&self, words: &str) -> Result<Vec<(CaseKind, usize)>> {
        self.site.store.count_cases(&self.filter(&[], words).await?).await
    }

    pub async fn runs(&self, states: &[RunState], limit: usize) -> Result<Vec<RunRow>> {
        self.site.store.runs(&self.operator().await?.tenants, states, limit).await
    }

    /// Another tenant's run is not told apart from one that does not exist.
    pub async fn run(&self, id: RunId) -> Result<Run> {
        let run = self.site.store.run(id).await?;
        match self.operator().await?.sees(&run.proposal.tenant) {
            true => Ok(run),
            false => Err(Kind::NotFound.because(format!("there is no run {id}"))),
        }
    }

    pub async fn file(&self, case: CaseId) -> Result<CaseFile> {
        let missing = || {
            Kind::NotFound.because(format!("there is no case {case}")).hint("`indoubt cases list` shows the open ones.")
        };
        let run = self.site.store.run_of_case(case).await?.ok_or_else(missing)?;
        let file = CaseFile::open(&self.site, run, case).await?;
        let seen = self.operator().await?.sees(&file.run.proposal.tenant);
        if seen && file.run.case(case).is_some() { Ok(file) } else { Err(missing()) }
    }

    /// Signs `choice` for the case as `page` shows it, if it would be taken now. Nothing is stored.
    pub async fn sign(&self, file: &mut CaseFile, page: &Page, choice: &Choice) -> Result<(Statement, Decision)> {
        file.catch_up(&self.site).await?;
        let (now, world) = (self.site.now(), &self.site.setup.world);
        let values = form::values(file, choice);
        let payload = |json| Payload { salt: world.random(), json };
        let (filled, shown) =
            (payload(to_json(&values.clone().unwrap_or_default())), payload(as_shown(page, choice.via)));
        let statement = Statement {
            id: DecisionId::new(now, world.random()),
            tenant: page.tenant.clone(),
            run: page.run,
            case: page.id,
            version: page.version,
            manifest: page.manifest,
            operator: self.name.clone(),
            remedy: choice.remedy,
            reason: choice.reason.trim().to_owned(),
            values: filled.commitment(),
            shown: shown.commitment(),
            via: choice.via,
            spent_ms: choice.spent,
            decided_at: now,
        };
        let case = file.run.admit(&statement, &self.operator().await?, now)?;
        if let Some(why) = page.offer(choice.remedy).and_then(|offer| offer.bar.clone()) {
            return Err(Kind::Forbidden.because(why));
        }
        file.run.check_values(case, choice.remedy, &values?)?;
        let text = to_json(&statement);
        let signed = Signed { signature: self.key.sign_decision(&text), statement: text };
        Ok((statement, Decision { signed, values: filled, shown }))
    }

    /// Signs `choice`, and hands it to the workers.
    pub async fn decide(&self, file: &mut CaseFile, page: &Page, choice: &Choice) -> Result<DecisionId> {
        let (statement, decision) = self.sign(file, page, choice).await?;
        if self.site.store.submit(&statement, &decision).await? {
            return Ok(statement.id);
        }
        // The other decision is either still waiting, or has been applied in the last moment.
        let waiting = self.waiting_on(page.id).await?;
        file.catch_up(&self.site).await?;
        file.run.admit(&statement, &self.operator().await?, statement.decided_at)?;
        Err(waiting.map_or_else(
            || Kind::Conflict.because("another decision got in the way").hint("Try again."),
            |first| first.decided().came_first(),
        ))
    }

    /// The decision on `case` that no worker has taken yet.
    async fn waiting_on(&self, case: CaseId) -> Result<Option<Statement>> {
        let waiting = self.site.store.waiting_decisions(Some(case)).await?;
        Ok(waiting.into_iter().find_map(|waiting| waiting.decision.ok()?.signed.read().ok()))
    }

    /// Waits until a worker has applied `decision` or refused it, through any outage of the store.
    pub async fn until_taken(&self, decision: DecisionId) -> Result<()> {
        let mut changes = self.site.store.changes();
        loop {
            match self.fate_of(decision).await {
                Ok(DecisionState::Applied) => return Ok(()),
                Ok(DecisionState::Refused(why)) => return Err(Kind::Conflict.because(why)),
                Ok(DecisionState::Waiting) | Err(_) => drop(tokio::time::timeout(POLL, changes.changed()).await),
            }
        }
    }

    pub async fn fate_of(&self, decision: DecisionId) -> Result<DecisionState> {
        let state = self.site.store.decision_state(decision).await?;
        Ok(state.unwrap_or_else(|| DecisionState::Refused("The decision is no longer in the store.".into())))
    }
}

/// The record must not claim that a script's operator saw the page.
fn as_shown(page: &Page, via: Via) -> String {
    #[derive(Serialize)]
    struct Shown<'a> {
        displayed: bool,
        page: &'a Page,
    }
    to_json(&Shown { displayed: via != Via::Script, page })
}
