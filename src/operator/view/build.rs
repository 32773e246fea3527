//! Puts the page of a case together.

use super::describe::CaseDescription;
use super::earlier_write::EarlierWrite;
use super::kinds::{self, KindPage};
use super::page::Page;
use super::{comparison, history, offers};
use crate::domain::state::case::Case;
use crate::domain::state::run::{Origin, Run};
use crate::domain::types::case::Parked;
use crate::domain::types::plan::Repeat;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::payload::Payloads;
use crate::operator::load::RunFile;
use crate::operator::local::LocalService;
use crate::operator::{Offer, Team};

/// How many waiting writes, and how many repeated ones, a page names.
pub(super) const NAMED: usize = 5;

impl LocalService {
    /// What the page of any kind of case has.
    pub(in crate::operator) async fn bare_page(
        &self,
        run: &Origin,
        case: &Case,
        manifest: Digest,
        offers: Vec<Offer>,
    ) -> Result<Page> {
        Ok(Page {
            id: case.id,
            kind: case.kind,
            run: run.id,
            version: case.version,
            title: case.summary().title.clone(),
            remedies: offers.iter().map(|offer| offer.remedy).collect(),
            open: case.open,
            tier: case.summary().tier,
            tenant: run.proposal.tenant.clone(),
            agent: run.proposal.agent.clone(),
            opened_at: case.opened_at,
            due_at: case.due_at,
            manifest,
            team: Team { claim: case.claim_at(self.clock.now()).cloned(), ..Team::default() },
            verdict: None,
            purpose: Vec::new(),
            steps: Vec::new(),
            situation: Vec::new(),
            requests: Vec::new(),
            comparisons: Vec::new(),
            offers,
            aftermath: Vec::new(),
            waiting: self.waiting_in_words(case).await?,
            escalation: None,
            next_case: None,
            batch: None,
            shows_other_runs: false,
            about: Default::default(),
            action: case.summary().action.clone(),
            amount: case.summary().amount.clone(),
            findings: Default::default(),
            can_be_reopened: case.can_be_reopened(),
            policy: None,
            tool: None,
        })
    }

    pub(in crate::operator) async fn run_page(&self, file: &mut RunFile) -> Result<Page> {
        file.catch_up(&self.store).await?;
        let run = &file.run;
        let case = file.case();
        let view = match kinds::page_of(&case.subject) {
            KindPage::Steps(view) => view,
            KindPage::ModeChange(asked) => return self.loosening_page(file, asked).await,
            KindPage::Batch => return Err(Kind::Damaged.because("the case has turned into a batch")),
        };
        let held_up = self.held_up(file).await?;
        let earlier_writes = self.earlier_writes(file).await?;
        let description = CaseDescription {
            file,
            zone: &self.zone,
            now: self.clock.now(),
            held_up: &held_up,
            earlier_writes: &earlier_writes,
        };
        let offers = offers::all(view, &description, &self.operator().await?);
        let advice = match offers.iter().find(|offer| offer.recommended.is_some()) {
            Some(offer) => format!(" Recommended: {}.", offer.label),
            None if case.kind.asks_consent() => String::new(),
            None => " It takes your judgement.".into(),
        };
        Ok(Page {
            verdict: case.open.then(|| (view.verdict)(file.main_step()) + &advice),
            purpose: description.purpose(),
            steps: description.steps(),
            situation: [description.situation(view.situation), self.held_call_notes(file).await?].concat(),
            tool: self.unknown_tool(file).await?,
            requests: comparison::requests(file)?,
            comparisons: if case.open { (view.comparisons)(&description) } else { Vec::new() },
            aftermath: file.aftermath.iter().filter_map(|event| history::moment(&description, event)).collect(),
            shows_other_runs: !held_up.is_empty()
                || run.proposal.session.is_some()
                || earlier_writes.iter().any(|earlier_write| run.find_step(earlier_write.step.id).is_none()),
            about: (
                run.steps_of(case).flat_map(|step| [Some(step.id), step.undo]).flatten().collect(),
                file.main_step().plan.target.clone(),
            ),
            policy: self.policy_like(file).await?,
            escalation: (case.open && case.parked == Some(Parked::Escalated))
                .then(|| description.message_for_support()),
            next_case: run
                .cases()
                .find(|other| {
                    other.open && other.subject.reveal().is_none() && other.id != case.id && !other.is_in_a_pool()
                })
                .map(|other| (other.id, other.kind)),
            ..self.bare_page(&run.origin(), case, run.manifest(case), offers).await?
        })
    }

    /// The titles of the writes that wait behind this case's run.
    async fn held_up(&self, file: &RunFile) -> Result<Vec<String>> {
        let mut titles = Vec::new();
        for (run, step) in self.store.held_up_by(file.run.id, NAMED + 1).await? {
            titles.extend(self.other_run(file, run).await?.find_step(step).map(|step| step.plan.title.clone()));
        }
        Ok(titles)
    }

    async fn earlier_writes(&self, file: &RunFile) -> Result<Vec<EarlierWrite>> {
        let mut earlier_writes = Vec::new();
        let repeats = file.run.steps_of(file.case()).filter_map(|step| Some((step.id, step.plan.repeats.clone()?)));
        for (of, repeat) in repeats.take(NAMED).collect::<Vec<_>>() {
            earlier_writes.extend(self.earlier_write(of, &self.other_run(file, repeat.run).await?, &repeat).await?);
        }
        Ok(earlier_writes)
    }

    pub(in crate::operator) async fn earlier_write(
        &self,
        of: StepId,
        earlier: &Run,
        repeat: &Repeat,
    ) -> Result<Option<EarlierWrite>> {
        let Some(step) = earlier.find_step(repeat.step).cloned() else { return Ok(None) };
        let wanted = [Some(step.plan.params), step.result];
        let mut payloads = Payloads::default();
        self.store.load(earlier.id, wanted.into_iter().flatten().collect(), &mut payloads).await?;
        Ok(Some(EarlierWrite { of, why: repeat.why.clone(), step, payloads }))
    }

    async fn other_run(&self, file: &RunFile, id: RunId) -> Result<Run> {
        if id == file.run.id { Ok(file.run.clone()) } else { self.run(id).await }
    }
}
