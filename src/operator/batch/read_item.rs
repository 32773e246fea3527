//! Reads one item of a batch, to show it in full or to edit it.

use super::BatchFile;
use super::ItemPage;
use crate::contract::{Contract, Vars};
use crate::domain::state::run::Origin;
use crate::domain::types::batch::Item;
use crate::domain::types::case::Remedy;
use crate::domain::types::decision::Values;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::payload::Payloads;
use crate::domain::value::tone::Note;
use crate::operator::batch::{Arc, HashSet};
use crate::operator::view::comparison;
use crate::operator::view::editable::Editable;
use crate::operator::{Choice, LocalService, Tone};

/// An item with what has been read for it.
struct LoadedItem<'a> {
    item: &'a Item,
    origin: Origin,
    contract: Arc<Contract>,
    payloads: Payloads,
    params: Json,
}

impl LoadedItem<'_> {
    fn vars(&self) -> Vars {
        let before = self.payloads.get(self.item.before.map(|seen| seen.snapshot));
        Vars::new(&self.origin, self.item.step, &self.params).with_before(before)
    }

    fn editable(&self) -> Result<Editable<'_>> {
        let action = self.contract.action(&self.item.action)?;
        let money = action.money(&self.vars());
        Ok(Editable { action, origin: self.origin.clone(), step: self.item.step, params: self.params.clone(), money })
    }
}

impl LocalService {
    async fn load_item<'a>(&self, file: &BatchFile, item: &'a Item) -> Result<LoadedItem<'a>> {
        // A collected item may have begun under another version of the contract than the batch.
        let origin =
            if item.run == file.run() { file.origin.clone() } else { self.store.run(item.run).await?.origin() };
        let contract = self.registry.contract(origin.proposal.contract_version).await?;
        let wanted = [Some(item.params), item.request, item.expect, item.before.map(|seen| seen.snapshot)];
        let mut payloads = Payloads::default();
        self.store.load(item.run, wanted.into_iter().flatten().collect(), &mut payloads).await?;
        Ok(LoadedItem { item, origin, contract, params: payloads.require(item.params)?, payloads })
    }

    pub(in crate::operator) async fn item_page(&self, file: &mut BatchFile, place: usize) -> Result<ItemPage> {
        let manifest = file.manifest.clone();
        let item = manifest.items.get(place).ok_or_else(|| Kind::NotFound.because("the batch has no such item"))?;
        let loaded = self.load_item(file, item).await?;
        let LoadedItem { origin, payloads, params, .. } = &loaded;
        let editable = loaded.editable()?;
        let request = item.request.map(|request| payloads.require(request)).transpose()?;

        let mut notes: Vec<Note> = item.reasons.iter().map(|reason| Tone::Warning.note(reason)).collect();
        let user = origin.on_behalf_of.as_ref().filter(|_| item.run != file.run());
        notes.extend(user.map(|user| Tone::Plain.note(format!("Asked for {user}."))));

        let mut comparisons = Vec::new();
        if let Some(repeat) = &item.repeats {
            let earlier = match file.earlier.take().filter(|earlier| earlier.id == repeat.run) {
                Some(earlier) => earlier,
                None => self.run(repeat.run).await?,
            };
            if let Some(earlier_write) = self.earlier_write(item.step, file.earlier.insert(earlier), repeat).await? {
                notes.push(earlier_write.note(|time| time.local(&self.zone, self.clock.now())));
                comparisons.extend(comparison::beside(&editable.money, &earlier_write, params));
            }
        }
        let target = item.target.as_deref().unwrap_or("the target");
        comparisons.extend(
            item.before.and_then(|before| comparison::effect(&editable.money, target, before, item.expect, payloads)),
        );

        Ok(ItemPage {
            place,
            step: item.step,
            number: item.number,
            title: item.title.clone(),
            sampled: manifest.sample.iter().find(|(at, _)| *at == place).map(|(_, why)| why.clone()),
            notes,
            outgoing: comparison::outgoing(editable.action, &loaded.vars(), params, request),
            comparisons,
            fields: editable.fields(""),
        })
    }

    /// Reads what was typed for a decision on a batch. Only the edit of an item takes any values.
    pub(in crate::operator) async fn batch_values(&self, file: &BatchFile, choice: &Choice) -> Result<Values> {
        let step = match (choice.remedy, choice.item) {
            (Remedy::Edit, Some(step)) => step,
            (Remedy::Edit, None) => {
                return Err(Kind::Invalid.because("a batch is edited one item at a time").hint("Name it with --item."));
            }
            (_, None) if choice.set.is_empty() => return Ok(Values::default()),
            (other, _) => {
                return Err(Kind::Invalid
                    .because(format!("`{other}` takes no item and no values"))
                    .hint("Use `edit` with --item."));
            }
        };
        let item = file.manifest.items.iter().find(|item| item.step == step && !file.case.left_out.contains(&step));
        let item =
            item.ok_or_else(|| Kind::Invalid.because(format!("step {step} is not in this batch, or no longer")))?;
        let mut values = Values::default();
        if !choice.set.is_empty() {
            let changes = self.load_item(file, item).await?.editable()?.changes(&choice.set, choice.in_whole_units)?;
            values.params.insert(item.number - 1, changes);
        }
        Ok(values)
    }

    /// The parameters of the items at `places`, or null where the store no longer has them.
    pub(in crate::operator) async fn params_of_items(&self, file: &BatchFile, places: &[usize]) -> Result<Vec<Json>> {
        if HashSet::<&usize>::from_iter(places).len() < places.len() {
            return Err(Kind::Invalid.because("an item is named twice"));
        }
        let items = Vec::from_iter(places.iter().filter_map(|at| file.manifest.items.get(*at)));
        let payloads =
            self.store.load_of_runs(&Vec::from_iter(items.iter().map(|item| (item.run, item.params)))).await?;
        Ok(items.iter().map(|item| payloads.get(item.params).unwrap_or_default()).collect())
    }
}
