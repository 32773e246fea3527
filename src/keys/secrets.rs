//! Secret keys, and what they sign and hash. None of them has `Debug`.

use ed25519_dalek::{Signer, SigningKey};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::domain::chain::{PublicKey, Purpose, Sealer, Signature};
use crate::domain::decision::Signed;
use crate::domain::digest::{Digest, Payload, to_json};
use crate::domain::world::World;

#[derive(Serialize, Deserialize)]
pub struct InstallationKeys {
    /// Signs the roster and the contract.
    signing: Digest,
    /// The chains' HMAC keys. A key's id is its place in the list, from 1, and the last is in use.
    chain: Vec<Digest>,
    /// Makes fingerprints and salts. Changing it would blind the ledger to earlier writes.
    ledger: Digest,
}

impl InstallationKeys {
    pub fn generate(world: &dyn World) -> Self {
        InstallationKeys { signing: world.random(), chain: vec![world.random()], ledger: world.random() }
    }

    pub fn public(&self) -> PublicKey {
        public(self.signing)
    }

    /// A keyed hash, which cannot be undone by guessing the value.
    pub fn keyed(&self, purpose: &str, value: &impl Serialize) -> Digest {
        finish(mac(self.ledger, &[purpose.as_bytes(), b"\0", to_json(value).as_bytes()]))
    }

    /// Equal values in one `scope` get the same commitment, so commitments can be compared.
    pub fn payload(&self, scope: &str, value: &impl Serialize) -> Payload {
        let json = to_json(value);
        Payload { salt: finish(mac(self.ledger, &[b"salt\0", scope.as_bytes(), b"\0", json.as_bytes()])), json }
    }

    fn chain_mac(&self, hash: Digest, key_id: i64) -> Option<Hmac<Sha256>> {
        let key = self.chain.get(usize::try_from(key_id).ok()?.checked_sub(1)?)?;
        Some(mac(*key, &[b"indoubt/1/event\0", &key_id.to_be_bytes(), hash.bytes()]))
    }
}

impl Sealer for InstallationKeys {
    fn seal(&self, hash: Digest) -> (i64, Digest) {
        let key_id = self.chain.len() as i64;
        (key_id, self.chain_mac(hash, key_id).map(finish).unwrap_or_default())
    }

    fn is_sealed(&self, hash: Digest, key_id: i64, mac: Digest) -> bool {
        self.chain_mac(hash, key_id).is_some_and(|ours| ours.verify_slice(mac.bytes()).is_ok())
    }

    fn sign(&self, purpose: Purpose, message: &[u8]) -> Signature {
        sign(self.signing, purpose, message)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OperatorKey {
    signing: Digest,
}

impl OperatorKey {
    pub fn generate(world: &dyn World) -> Self {
        OperatorKey { signing: world.random() }
    }

    pub fn public(&self) -> PublicKey {
        public(self.signing)
    }

    pub fn sign(&self, purpose: Purpose, statement: &impl Serialize) -> Signed {
        let statement = to_json(statement);
        Signed { signature: sign(self.signing, purpose, statement.as_bytes()), statement }
    }

    pub(super) fn seed(&self) -> Digest {
        self.signing
    }

    pub(super) fn from_seed(signing: Digest) -> OperatorKey {
        OperatorKey { signing }
    }
}

fn public(seed: Digest) -> PublicKey {
    PublicKey(SigningKey::from_bytes(seed.bytes()).verifying_key())
}

fn sign(seed: Digest, purpose: Purpose, message: &[u8]) -> Signature {
    Signature(hex::encode(SigningKey::from_bytes(seed.bytes()).sign(&purpose.tagged(message)).to_bytes()))
}

fn mac(key: Digest, parts: &[&[u8]]) -> Hmac<Sha256> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key.bytes()).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac
}

fn finish(mac: Hmac<Sha256>) -> Digest {
    <[u8; 32]>::from(mac.finalize().into_bytes()).into()
}
