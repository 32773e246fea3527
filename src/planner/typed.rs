//! Masks what an operator types about a run, by the values that the vault holds for that run.

use std::collections::BTreeSet;

use super::Planning;
use crate::domain::call::mask::Masker;
use crate::domain::projection::search_term::Facet;
use crate::domain::projection::words::whole_words;
use crate::domain::state::run::Run;
use crate::domain::types::decision::Signed;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, Tenant};
use crate::domain::value::json::Json;
use crate::domain::value::limits::{LABEL_CHARS, SAGA_STEPS};
use crate::domain::value::payload::{Payload, Payloads, Secret};
use crate::domain::value::text::clip;

const LONGEST_VALUE_IN_WORDS: usize = 12;

/// Its masks are only ever shown, so they put nothing into the vault.
pub struct TypedMasker<'a>(Masker<'a>);

impl Planning {
    /// The values are also those of the newest other runs for the same person, and of the runs that a deferred batch
    /// asks for.
    pub async fn typed_masker(&self, run: &Run) -> Result<TypedMasker<'_>> {
        let mut runs = vec![run.id];
        for terms in run.cases().filter_map(|case| case.subject.batch()) {
            if terms.collected && run.removed.is_none() {
                runs.extend(self.store.manifest(run.id, terms).await?.items.iter().map(|item| item.run));
            }
        }
        if run.proposal.steps <= SAGA_STEPS {
            for subject in BTreeSet::from_iter(run.writes().filter_map(|step| step.plan.subject)) {
                runs.extend(self.store.runs_by_term(&Facet::Subject.term(&subject.to_string())).await?);
            }
        }
        let mut masker = TypedMasker(self.keys.require()?.masker(run.proposal.tenant.clone()));
        self.learn_values_of(&runs, &mut masker).await?;
        Ok(masker)
    }

    /// For `text` that may be about any run of `tenant`. It knows the values that `text` spells whole.
    pub async fn typed_masker_for(&self, tenant: &Tenant, text: &str) -> Result<TypedMasker<'_>> {
        let keys = self.keys.require()?;
        // A value may also stand in `email:ada@example.com`, `Ada<ada@example.com>` or `ada@example.com's`.
        let pieces = whole_words(text);
        let pieces = Vec::from_iter(pieces.iter().map(|piece| piece.strip_suffix("'s").unwrap_or(piece)));
        let words = Vec::from_iter(text.split_whitespace());
        let phrases =
            (1..=LONGEST_VALUE_IN_WORDS).flat_map(|length| words.windows(length).chain(pieces.windows(length)));
        let hashes = BTreeSet::from_iter(phrases.map(|phrase| keys.search_hash(&phrase.join(" "))));
        let hashes = Vec::from_iter(hashes.into_iter().filter(|hash| !hash.is_empty()));
        let mut masker = TypedMasker(keys.masker(tenant.clone()));
        self.learn_secrets(self.store.secrets_by_hash(&hashes, tenant).await?, &mut masker)?;
        Ok(masker)
    }

    pub async fn learn_values_of(&self, runs: &[RunId], masker: &mut TypedMasker<'_>) -> Result<()> {
        self.learn_secrets(self.store.secrets_of(runs).await?, masker)
    }

    fn learn_secrets(&self, secrets: Vec<(RunId, Secret)>, TypedMasker(masker): &mut TypedMasker) -> Result<()> {
        let keys = self.keys.require()?;
        let mut values = Vec::new();
        for (run, secret) in secrets {
            // A value that was altered stops the step that needs it, and must not stop that step's rejection.
            values.extend(keys.unlock(run, &secret).ok().map(|value| (secret.mask, value)));
        }
        masker.learn_behind_masks(values.iter().map(|(mask, value)| (mask, value)));
        masker.learn_number_endings();
        Ok(())
    }
}

impl TypedMasker<'_> {
    /// Each of `values` is a field and its value.
    pub fn learn(&mut self, values: &[(String, String)]) {
        for (field, value) in values {
            self.0.learn(field, value);
        }
    }

    pub fn mask(&mut self, text: &mut String) {
        // A mask can be longer than its value, and must not take a text over the limit.
        *text = clip(&self.0.words(text), LABEL_CHARS.max(text.chars().count()));
    }

    /// Adds a payload that `signed` names to `kept`, or notes it as withheld if it holds a sensitive value.
    pub fn keep_or_withhold(&mut self, payload: &Payload, signed: &mut Signed, kept: &mut Payloads) -> Result<()> {
        if self.holds_a_value(&Json::parse(&payload.json)?) {
            signed.withheld.push(payload.commitment());
        } else {
            kept.insert(payload.clone());
        }
        Ok(())
    }

    fn holds_a_value(&mut self, json: &Json) -> bool {
        match json {
            Json::String(text) | Json::Number(text) => self.0.words(text) != *text,
            Json::Array(items) => items.iter().any(|item| self.holds_a_value(item)),
            Json::Object(_) => json.fields().any(|(_, value)| self.holds_a_value(value)),
            Json::Null | Json::Bool(_) => false,
        }
    }
}
