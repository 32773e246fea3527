//! Freezes steps into a batch, for intake and for the worker that collects single writes.

use crate::domain::types::batch::findings::RECENT;
use crate::domain::types::quorum::Quorum;
use indexmap::IndexSet;

use super::plan::Planner;
use crate::domain::types::batch::findings::{Background, EarlierBatch, History};
use crate::domain::types::batch::{BatchSummary, Item, Manifest, Summary};
use crate::domain::types::step::Tier;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::text::{count, grouped};

/// How many earlier batches a batch's findings look at.
const EARLIER_BATCHES: usize = 3;

/// What makes one batch differ from another, besides its items.
pub struct Framing {
    pub title: Option<String>,
    pub tier: Tier,
    pub large: bool,
    pub collected: bool,
    /// See [`Manifest::set_apart`].
    pub set_apart: Vec<usize>,
}

impl Planner<'_> {
    pub async fn freeze(&mut self, items: Vec<Item>, framing: Framing, seed: Digest) -> Result<BatchSummary> {
        let Framing { title, tier, large, collected, set_apart } = framing;
        let summary = Summary::of(&items);
        let title = title.unwrap_or_else(|| match summary.categories[0].values.as_slice() {
            [(action, all)] => format!("{} × {action}", grouped(all)),
            actions => format!("{} of {}", count(items.len(), "write"), count(actions.len(), "action")),
        });
        let action = summary.categories[0].values.first().map(|(action, _)| action.clone()).unwrap_or_default();
        let background = self.background(&items, &action).await?;
        let mut manifest = Manifest::new(items, seed, large, &background);
        manifest.set_apart = set_apart;
        let Quorum { people: approvals, groups } = manifest.quorum(&Default::default());
        Ok(BatchSummary {
            manifest: self.redactor.keep_as_it_is(&manifest),
            title,
            size: summary.size(),
            tier,
            system: self.contract.action(&action).map(|it| it.system.clone()).unwrap_or_default(),
            action,
            amount: if let [only] = summary.amounts.as_slice() { Some(only.total.clone()) } else { None },
            large,
            collected,
            approvals,
            groups,
        })
    }

    /// `action` is the commonest among `items`.
    async fn background(&self, items: &[Item], action: &str) -> Result<Background> {
        let (store, tenant) = (&self.planning.store, &self.origin.proposal.tenant);
        let since = self.planning.clock.now() - RECENT;
        let mut history = History::default();
        for (run, case) in store.approved_batches(tenant, action, since, EARLIER_BATCHES).await? {
            history.batches.extend(store.approved_items(run, case).await?.map(EarlierBatch));
        }
        let targets = Vec::from_iter(items.iter().filter_map(|item| item.target.as_deref()));
        history.recent_writes = store.actions_on(&targets, tenant, since).await?;
        let actions = IndexSet::<_>::from_iter(items.iter().map(|item| &item.action));
        let declared = actions.into_iter().filter_map(|name| self.newest.actions.get(name));
        Ok(Background {
            thresholds: declared.map(|action| (action.name.clone(), action.thresholds())).collect(),
            history,
        })
    }
}
