//! The border between a run's real values and its record: what is kept is masked, and what is loaded is unmasked.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use super::Planning;
use crate::contract::Action;
use crate::domain::call::mask::{Maskable, Masker, masks_in, unmasked};
use crate::domain::state::run::Origin;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::json::Json;
use crate::domain::value::payload::{Commitment, Payload, Payloads};
use crate::home::InstallationKeys;
use crate::planner::Arc;

pub struct Redactor<'a> {
    planning: &'a Planning,
    keys: &'a InstallationKeys,
    run: RunId,
    /// `None` if the run's contract names nothing sensitive, and it takes no values from another run.
    masker: Option<Mutex<Masker<'a>>>,
    /// By its salt, which is a keyed hash of its unmasked form, each payload that has been loaded. More may be known
    /// now than when that was masked, and an approval is bound to its commitment.
    earlier: HashMap<Digest, Commitment>,
    /// What has been made, and has to be stored.
    pub new: Payloads,
    /// All that has been made or loaded, unmasked.
    pub plain: Payloads,
    /// Payloads as they are stored, which need not be read again.
    pub at_hand: Arc<Payloads>,
}

impl<'a> Redactor<'a> {
    pub async fn new(planning: &'a Planning, origin: &Origin) -> Result<Redactor<'a>> {
        let keys = planning.keys.require()?;
        let tenant = origin.proposal.tenant.clone();
        let masks = planning.registry.contract(origin.proposal.contract_version).await?.masks_anything()
            || origin.proposal.compensates.is_some()
            || origin.proposal.corrects.is_some();
        let masker = masks.then(|| keys.masker(tenant).into());
        let (earlier, new, plain, at_hand) = Default::default();
        Ok(Redactor { planning, keys, run: origin.id, masker, earlier, new, plain, at_hand })
    }

    pub fn masks(&self) -> bool {
        self.masker.is_some()
    }

    fn masker(&self) -> Option<MutexGuard<'_, Masker<'a>>> {
        self.masker.as_ref().map(|masker| masker.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// From now on, what `value` holds in the sensitive fields of `action` is masked wherever it turns up.
    pub fn learn(&self, action: &Action, value: &impl Maskable) {
        self.masker().into_iter().for_each(|mut masker| value.teach(&mut masker, &action.sensitive.fields));
    }

    pub fn learn_params(&self, action: &Action, params: &Json) {
        self.masker().into_iter().for_each(|mut masker| masker.learn_params(params, &action.sensitive.fields));
    }

    /// What it masks, by field, for a run that is made of this one's values.
    pub fn sensitive_values(&self) -> Vec<(String, String)> {
        let own = |masker: &Masker| Vec::from_iter(masker.values().map(|(field, it)| (field.into(), it.into())));
        self.masker().map(|masker| own(&masker)).unwrap_or_default()
    }

    pub fn learn_values(&self, values: &[(String, String)]) {
        self.masker().into_iter().for_each(|mut masker| values.iter().for_each(|(field, it)| masker.learn(field, it)));
    }

    /// Keeps `value` masked, and what was cut out of it in the vault.
    pub fn keep(&mut self, step: Option<StepId>, value: &impl Maskable) -> Commitment {
        let plain = self.keys.payload(&self.run.to_string(), value);
        if let Some(earlier) = self.earlier.get(&plain.salt) {
            return *earlier;
        }
        let json = self.masked(step, |masker| to_json(&value.masked(masker)));
        let commitment =
            self.new.insert(Payload { salt: plain.salt, json: json.unwrap_or_else(|| plain.json.clone()) });
        self.plain.stand_in(commitment, plain);
        commitment
    }

    /// For a list that may hold other people's records, whose values are none of this run's business.
    pub fn keep_without_values(&mut self, value: &impl Maskable) -> Commitment {
        let known = self.new.secrets.len();
        let commitment = self.keep(None, value);
        self.new.secrets.truncate(known);
        commitment
    }

    /// For what was made of masked values, or of none.
    pub fn keep_as_it_is(&mut self, value: &impl Serialize) -> Commitment {
        self.new.insert(self.keys.payload(&self.run.to_string(), value))
    }

    /// Masks words that go into an event or a log.
    pub fn mask<'w>(&mut self, step: Option<StepId>, words: impl IntoIterator<Item = &'w mut String>) {
        self.masked(step, |masker| words.into_iter().for_each(|words| *words = masker.words(words)));
    }

    /// `origin` as it is recorded.
    pub fn mask_origin(&mut self, mut origin: Origin) -> Origin {
        self.masked(None, |masker| labels(&mut origin).for_each(|label| *label = masker.text(label)));
        origin
    }

    pub async fn unmask_origin(&self, mut origin: Origin) -> Result<Origin> {
        for label in labels(&mut origin).filter(|_| self.masks()).collect::<Vec<_>>() {
            *label = unmasked(&label.as_str().into(), &self.values_in(label).await?).plain();
        }
        Ok(origin)
    }

    fn masked<T>(&mut self, step: Option<StepId>, mask: impl FnOnce(&mut Masker) -> T) -> Option<T> {
        let mut masker = self.masker()?;
        let done = mask(&mut masker);
        let made = std::mem::take(&mut masker.made);
        drop(masker);
        let lock =
            |(mask, value)| self.keys.lock(self.run, step, mask, &value).expect("the directory's keys are at hand");
        self.new.secrets.extend(made.into_iter().map(lock));
        Some(done)
    }

    pub async fn load(&mut self, wanted: impl IntoIterator<Item = Option<Commitment>>) -> Result<()> {
        let wanted: Vec<_> = wanted.into_iter().flatten().filter(|name| !self.plain.contains(*name)).collect();
        let mut stored = self.at_hand.only(&wanted);
        self.planning.store.load(self.run, wanted, &mut stored).await?;
        for (commitment, payload) in stored.iter().map(|(name, payload)| (name, payload.clone())).collect::<Vec<_>>() {
            let values = if self.masks() { self.values_in(&payload.json).await? } else { HashMap::new() };
            let json = if values.is_empty() { payload.json } else { unmasked(&payload.read()?, &values).to_string() };
            self.earlier.insert(payload.salt, commitment);
            self.plain.stand_in(commitment, Payload { salt: payload.salt, json });
        }
        Ok(())
    }

    /// Fails if the vault lacks one, since a mask must never be sent in a value's place.
    async fn values_in(&self, text: &str) -> Result<HashMap<String, Json>> {
        let masks = Vec::from_iter(masks_in(text).collect::<std::collections::HashSet<_>>());
        let mut values = HashMap::new();
        for secret in self.planning.store.secrets(self.run, &masks).await? {
            values.insert(secret.mask.clone(), self.keys.unlock(self.run, &secret)?);
        }
        if let Some(lost) = masks.iter().find(|mask| !values.contains_key(**mask)) {
            return Err(Kind::Damaged.because(format!("the vault no longer holds the value of {lost}")));
        }
        if let Some(mut masker) = self.masker() {
            masker.learn_behind_masks(&values);
        }
        Ok(values)
    }
}

/// The agent's own words among a run's facts.
fn labels(origin: &mut Origin) -> impl Iterator<Item = &mut String> {
    let reason = origin.proposal.elevation.iter_mut().map(|asked| &mut asked.reason);
    origin.on_behalf_of.iter_mut().chain(&mut origin.proposal.goal).chain(&mut origin.proposal.reading).chain(reason)
}
