//! One remedy for a frozen set of cases. Each is read, guarded, signed and recorded as it would be alone.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use indexmap::IndexMap;
use serde::Serialize;

use super::OperatorSession;
use crate::domain::types::case::Remedy;
use crate::domain::types::step::StepState;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{DecisionId, RunId};
use crate::domain::value::limits::BULK_CASES;
use crate::domain::value::money::{self, Amount};
use crate::domain::value::text::{count, grouped, list, spaced};
use crate::domain::value::time::Span;
use crate::domain::value::tone::{Note, Tone};
use crate::operator::case_file::RUNS_AT_ONCE;
use crate::operator::choice::Choice;
use crate::operator::view::offer::Wording;
use crate::operator::{Offer, Page, Safeguard};
use crate::store::CaseRow;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub struct Bulk {
    pub remedy: Remedy,
    /// Those that call for a look come first, and those that are left out last.
    pub items: Vec<BulkItem>,
}

pub struct BulkItem {
    /// As it was marked.
    pub row: CaseRow,
    /// Its page, or why it is left out.
    pub page: Result<Arc<Page>, String>,
    /// What its own page would have warned of.
    pub warnings: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Fate {
    Skipped {
        why: String,
    },
    /// Signed and stored. No worker has taken it yet.
    Waiting {
        decision: DecisionId,
    },
    Refused {
        why: String,
    },
    /// With the state of its write, once that has come to rest.
    Applied {
        state: Option<StepState>,
    },
}

impl Fate {
    pub fn in_words(&self) -> Note {
        match self {
            Fate::Skipped { why } => Tone::Quiet.note(format!("left out: {why}")),
            Fate::Waiting { .. } => Tone::Plain.note("recorded, waiting for a worker"),
            Fate::Refused { why } => Tone::Bad.note(format!("refused: {why}")),
            Fate::Applied { state: None } => Tone::Good.note("decided"),
            Fate::Applied { state: Some(state) } => {
                let is_unsettled = matches!(
                    state,
                    StepState::InDoubt | StepState::CompensationFailed | StepState::AwaitingConfirmation
                );
                if is_unsettled { Tone::Warning } else { Tone::Good }
                    .note(format!("decided, and now {}", spaced(state)))
            }
        }
    }
}

impl Bulk {
    pub fn pages(&self) -> impl Iterator<Item = &Arc<Page>> {
        self.items.iter().filter_map(|item| item.page.as_ref().ok())
    }

    /// Whether the remedy does the same to each case, so that saying it once is enough.
    pub fn one_impact(&self) -> Option<&str> {
        let mut impacts = self.pages().filter_map(|page| Some(page.offer(self.remedy)?.impact.as_str()));
        impacts.next().filter(|first| impacts.all(|other| other == *first))
    }

    /// The remedy for all of them, with the strictest of their guards, and never less than a `y`.
    pub fn offer(&self) -> Option<Offer> {
        let own = || self.pages().filter_map(|page| page.offer(self.remedy));
        let strictest =
            own().find(|offer| matches!(offer.guard, Safeguard::Reason { .. })).map(|offer| offer.guard.clone());
        let included = self.items.iter().filter(|item| item.page.is_ok());
        let totals = money::totals(included.filter_map(|item| item.row.amount.as_ref()));
        let taken = own().count();
        let totals = list(totals.iter().map(Amount::to_string));
        let totals = if totals.is_empty() { totals } else { format!(", {totals} in all") };
        let left = if taken == self.items.len() {
            String::new()
        } else {
            format!(" {} left out.", grouped(self.items.len() - taken))
        };
        let each = self.one_impact().unwrap_or("What it does stands beside each.");
        let impact = format!(
            "{}{totals}.{left} {}{each}",
            count(taken, "case"),
            if self.one_impact().is_some() { "For each: " } else { "" }
        );
        let guard = strictest.unwrap_or(Safeguard::Yes { reason: String::new() });
        Some(Offer::new(self.remedy, Wording::new(&own().next()?.label, impact, guard)))
    }
}

/// The places of `rows`, run by run, so that each run is read once.
fn by_run<'a>(rows: impl Iterator<Item = (usize, &'a CaseRow)>) -> Vec<Vec<usize>> {
    let mut places = IndexMap::<RunId, Vec<usize>>::new();
    rows.for_each(|(at, row)| places.entry(row.run).or_default().push(at));
    places.into_values().collect()
}

impl OperatorSession {
    /// Nothing is decided. `progress` is called for each case that has been read.
    pub async fn plan_bulk(&self, rows: &[CaseRow], remedy: Remedy, progress: &(dyn Fn() + Sync)) -> Result<Bulk> {
        if rows.len() > BULK_CASES {
            return Err(Kind::TooLarge.because(format!("one decision covers at most {}", count(BULK_CASES, "case"))));
        }
        let of_run = async |places: Vec<usize>| {
            let mut items = Vec::new();
            for at in places {
                items.push((at, self.bulk_item(&rows[at], remedy).await));
                progress();
            }
            items
        };
        let each = Vec::from_iter(by_run(rows.iter().enumerate()).into_iter().map(of_run));
        let mut items = stream::iter(each).buffer_unordered(RUNS_AT_ONCE).concat().await;
        items.sort_by_key(|(at, item)| (item.page.is_err(), item.warnings.is_empty(), *at));
        let bulk = Bulk { remedy, items: items.into_iter().map(|(_, item)| item).collect() };
        if remedy == Remedy::Approve {
            self.check_bulk_approval(bulk.pages().count()).await?;
        }
        Ok(bulk)
    }

    async fn bulk_item(&self, row: &CaseRow, remedy: Remedy) -> BulkItem {
        let page = self.page_for_bulk(row.id).await;
        let page = page.map_err(|error| error.cause).and_then(|page| match self.why_not_in_bulk(&page, row, remedy) {
            Some(why) => Err(why),
            None => Ok(Arc::new(page)),
        });
        let warnings = page.iter().flat_map(|page| {
            // Waiting and asking are advised where there is no evidence either way.
            let has_evidence =
                |offer: &&Offer| !matches!(offer.remedy, Remedy::Wait | Remedy::Escalate) && offer.remedy != remedy;
            let other =
                page.offers.iter().filter(has_evidence).find_map(|it| Some((&it.label, it.recommended.as_ref()?)));
            let other =
                other.map(|(label, why)| Tone::Warning.note(format!("The evidence points to “{label}”: {why}.")));
            other.into_iter().chain(page.situation.iter().filter(|note| note.tone == Tone::Warning).cloned())
        });
        BulkItem { row: row.clone(), warnings: warnings.collect(), page }
    }

    fn why_not_in_bulk(&self, page: &Page, marked: &CaseRow, remedy: Remedy) -> Option<String> {
        let claim = page.team.claim.as_ref().filter(|claim| claim.holder != self.name && remedy != Remedy::Probe);
        Some(match page.offer(remedy) {
            _ if !page.open => "it has been closed".into(),
            _ if page.version != marked.version => "it has changed since it was marked".into(),
            _ if page.waiting.is_some() => "a decision on it waits for a worker".into(),
            _ if let Some(claim) = claim => claim.in_words().replace("this case", "it"),
            None => format!("it does not offer `{remedy}`"),
            Some(Offer { bar: Some(why), .. }) => why.clone(),
            Some(offer) if !offer.fields.is_empty() => "it needs values of its own".into(),
            Some(_) if remedy == Remedy::Approve && page.batch.is_some() => "a batch's sample must be opened".into(),
            Some(_) if remedy == Remedy::Approve && page.requests.is_empty() => {
                "this is approved only by itself".into()
            }
            Some(_) => return None,
        })
    }

    /// Signs `choice` for each item and hands it in. Without a reason, each gets its own evidence as that.
    /// `shown` gives the lines that stood for an item, and `told` hears of each by its place.
    pub async fn decide_bulk(
        &self,
        bulk: &Bulk,
        choice: &Choice,
        shown: &(dyn Fn(&BulkItem) -> Vec<String> + Sync),
        told: &(dyn Fn(usize, Fate) + Sync),
    ) {
        let spent = Span::from_millis(choice.spent.millis() / bulk.pages().count().max(1) as i64);
        let decide = async |item: &BulkItem, page: &Page| {
            let reason = match page.offer(bulk.remedy).map(|offer| &offer.guard) {
                Some(Safeguard::Nothing { reason } | Safeguard::Yes { reason }) if choice.reason.is_empty() => reason,
                _ => &choice.reason,
            };
            let choice = Choice { reason: reason.clone(), spent, lines: shown(item), ..choice.clone() };
            self.decide_one(page, &choice, true).await
        };
        let of_run = async |places: Vec<usize>| {
            for at in places {
                let fate = match &bulk.items[at].page {
                    Err(why) => Fate::Skipped { why: why.clone() },
                    Ok(page) => match decide(&bulk.items[at], page).await {
                        Ok(decision) => Fate::Waiting { decision },
                        Err(error) => Fate::Refused { why: error.cause },
                    },
                };
                told(at, fate);
            }
        };
        let each = Vec::from_iter(by_run(bulk.items.iter().map(|item| &item.row).enumerate()).into_iter().map(of_run));
        stream::iter(each).buffer_unordered(RUNS_AT_ONCE).collect::<()>().await;
    }

    /// What has become of an item by now.
    async fn follow(&self, row: &CaseRow, fate: &Fate) -> Result<Fate> {
        match fate {
            Fate::Waiting { decision } => match self.fate_of(*decision).await? {
                crate::store::DecisionState::Waiting => return Ok(fate.clone()),
                crate::store::DecisionState::Refused(why) => return Ok(Fate::Refused { why }),
                crate::store::DecisionState::Applied(_) => {}
            },
            Fate::Applied { state: None } => {}
            _ => return Ok(fate.clone()),
        }
        Ok(Fate::Applied { state: self.resting_state(row.id).await? })
    }

    /// Follows `fates` until none can change, and tells of each that does.
    pub async fn follow_bulk(&self, bulk: &Bulk, mut fates: Vec<Fate>, told: &(dyn Fn(usize, Fate) + Sync)) {
        let may_change = |item: &BulkItem, fate: &Fate| match fate {
            Fate::Applied { state: None } => item.page.as_ref().is_ok_and(|page| !page.steps.is_empty()),
            fate => matches!(fate, Fate::Waiting { .. }),
        };
        while bulk.items.iter().zip(&fates).any(|(item, fate)| may_change(item, fate)) {
            for (at, (item, fate)) in bulk.items.iter().zip(&mut fates).enumerate() {
                if let Ok(now) = self.follow(&item.row, fate).await {
                    *fate = now.clone();
                    told(at, now);
                }
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }
}
