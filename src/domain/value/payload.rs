//! Payloads: JSON that lies beside the events, which hold only a commitment to each.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::error::{Kind, Result};
use super::ids::StepId;

/// Names a payload without giving it away: `SHA-256(salt ‖ bytes)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Commitment(pub Digest);

/// JSON that lies beside the events, so that it can be erased without breaking a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payload {
    pub salt: Digest,
    pub json: String,
}

impl Payload {
    pub fn commitment(&self) -> Commitment {
        Commitment(Digest::of(&[self.salt.bytes(), self.json.as_bytes()]))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.json)
            .map_err(|error| Kind::Damaged.because(format!("a stored payload cannot be read: {error}")))
    }
}

/// The value behind a mask, encrypted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Secret {
    /// The step whose record holds the mask.
    pub step: Option<StepId>,
    pub mask: String,
    pub key_id: i64,
    pub sealed: String,
    /// A keyed hash by which someone who types the whole value finds its write. It is erased with the value.
    pub search_hash: String,
}

/// Payloads by their commitments, each known to match.
#[derive(Clone, Debug, Default)]
pub struct Payloads {
    all: HashMap<Commitment, Arc<Payload>>,
    /// For new payloads, what was cut out of them.
    pub secrets: Vec<Secret>,
}

impl Extend<Payload> for Payloads {
    fn extend<I: IntoIterator<Item = Payload>>(&mut self, more: I) {
        self.all.extend(more.into_iter().map(|payload| (payload.commitment(), Arc::new(payload))));
    }
}

impl Payloads {
    pub fn insert(&mut self, payload: Payload) -> Commitment {
        let commitment = payload.commitment();
        self.all.insert(commitment, Arc::new(payload));
        commitment
    }

    /// Files the unmasked form of a payload under the commitment of the masked one.
    pub fn stand_in(&mut self, commitment: Commitment, unmasked: Payload) {
        self.all.insert(commitment, Arc::new(unmasked));
    }

    pub fn merge(&mut self, more: &Payloads) {
        self.secrets.extend_from_slice(&more.secrets);
        self.all.extend(more.all.iter().map(|(commitment, payload)| (*commitment, payload.clone())));
    }

    pub fn only(&self, wanted: &[Commitment]) -> Payloads {
        let all = wanted.iter().filter_map(|name| Some((*name, self.all.get(name)?.clone())));
        Payloads { all: all.collect(), secrets: Vec::new() }
    }

    pub fn payload(&self, commitment: Commitment) -> Option<&Payload> {
        self.all.get(&commitment).map(Arc::as_ref)
    }

    pub fn contains(&self, commitment: Commitment) -> bool {
        self.all.contains_key(&commitment)
    }

    /// `None` if there is no such payload, or it has been erased.
    pub fn get<T: DeserializeOwned>(&self, commitment: impl Into<Option<Commitment>>) -> Option<T> {
        self.all.get(&commitment.into()?)?.read().ok()
    }

    /// For a payload that nothing can be done without.
    pub fn require<T: DeserializeOwned>(&self, commitment: Commitment) -> Result<T> {
        let missing = || Kind::Damaged.because(format!("payload {} is missing from the store", commitment.0));
        self.all.get(&commitment).ok_or_else(missing)?.read()
    }

    pub fn bytes(&self) -> usize {
        self.all.values().map(|payload| payload.json.len()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Commitment, &Payload)> {
        self.all.iter().map(|(commitment, payload)| (*commitment, &**payload))
    }
}
