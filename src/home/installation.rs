//! The installation's secret keys, in all their generations.

use std::sync::{PoisonError, RwLock};

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit};
use hmac::{Hmac, Mac};
use serde::Serialize;
use sha2::Sha256;

use super::Home;
use super::key_file::{Generation, KeyFile};
use super::secrets::{public, sign};
use crate::domain::call::mask::Masker;
use crate::domain::log::chain::{Chain, KeyTerm, PublicKey, Purpose, Sealer, Signature};
use crate::domain::projection::words::whole_value;
use crate::domain::types::plan::Snapshot;
use crate::domain::value::clock::Rng;
use crate::domain::value::digest::{Digest, to_json};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{RunId, StepId, Tenant};
use crate::domain::value::json::Json;
use crate::domain::value::payload::{Payload, Secret};

const SEARCH_HASH_BYTES: usize = 12;

pub struct InstallationKeys {
    home: Home,
    ledger: Digest,
    generations: RwLock<Vec<Generation>>,
    /// What the directory says of them.
    terms: RwLock<Vec<KeyTerm>>,
}

fn read<T: Clone>(lock: &RwLock<T>) -> std::sync::RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn replace<T>(lock: &RwLock<T>, value: T) {
    *lock.write().unwrap_or_else(PoisonError::into_inner) = value;
}

impl InstallationKeys {
    /// `None` on a machine that only decides, and sends nothing.
    pub fn of(home: &Home) -> Result<Option<InstallationKeys>> {
        Ok(home.key_file()?.map(|file| InstallationKeys::from(home, file)))
    }

    /// From the text of another home's key file. They are not in this home until they are saved.
    pub fn parse(home: &Home, text: &str) -> Result<InstallationKeys> {
        // The parser's message would quote a key.
        let file = toml::from_str::<KeyFile>(text).ok().filter(|file| !file.generation.is_empty());
        let file = file.ok_or_else(|| {
            Kind::Invalid
                .because("it does not hold an installation's keys")
                .hint("Give keys/installation.key from a home that runs a worker.")
        })?;
        Ok(InstallationKeys::from(home, file))
    }

    /// They are not in the home until they are saved.
    pub fn generate(home: &Home, rng: &dyn Rng) -> InstallationKeys {
        InstallationKeys::from(home, KeyFile { ledger: rng.random(), generation: vec![Generation::new(rng)] })
    }

    fn from(home: &Home, KeyFile { ledger, generation }: KeyFile) -> InstallationKeys {
        InstallationKeys { home: home.clone(), ledger, generations: generation.into(), terms: RwLock::default() }
    }

    pub fn save(&self) -> Result<()> {
        self.home.save_key_file(&KeyFile { ledger: self.ledger, generation: read(&self.generations).clone() })?;
        self.home.pin(self.public()?)
    }

    /// The first public key, which names the installation.
    pub fn public(&self) -> Result<PublicKey> {
        self.generation(1).map(|first| public(first.signing))
    }

    /// Saves a further generation, and returns its id and public key. The directory puts it to use.
    pub fn add_generation(&self, rng: &dyn Rng) -> Result<(i64, PublicKey)> {
        self.reload()?;
        let mut all = read(&self.generations).clone();
        let new = Generation::new(rng);
        all.push(new);
        let key_id = all.len() as i64;
        replace(&self.generations, all);
        self.save().map(|()| (key_id, public(new.signing)))
    }

    /// Fails if this home lacks the keys that the directory has moved on to.
    pub fn follow(&self, terms: &[KeyTerm]) -> Result<()> {
        if let Some(term) = terms.last().filter(|_| terms.len() > 1)
            && public(self.generation(term.key_id)?.signing) != term.public_key
        {
            return Err(self.lacks(term.key_id));
        }
        replace(&self.terms, terms.to_vec());
        Ok(())
    }

    fn reload(&self) -> Result<()> {
        self.home.key_file()?.into_iter().for_each(|file| replace(&self.generations, file.generation));
        Ok(())
    }

    /// Another process may have rotated the keys since they were read.
    fn generation(&self, key_id: i64) -> Result<Generation> {
        let known = || read(&self.generations).get(usize::try_from(key_id).ok()?.checked_sub(1)?).copied();
        if known().is_none() {
            self.reload()?;
        }
        known().ok_or_else(|| self.lacks(key_id))
    }

    fn lacks(&self, key_id: i64) -> Error {
        Kind::Unavailable
            .because(format!(
                "the home {} lacks generation {key_id} of the installation's keys",
                self.home.path().display()
            ))
            .hint("Copy keys/installation.key from the home in which they were rotated.")
    }

    /// A keyed hash, which cannot be undone by guessing the value.
    pub fn keyed(&self, purpose: &str, value: &impl Serialize) -> Digest {
        finish(mac(self.ledger, &[purpose.as_bytes(), b"\0", to_json(value).as_bytes()]))
    }

    pub fn fingerprint(&self, tenant: &Tenant, action: &str, key: &Json) -> Digest {
        self.keyed("fingerprint", &(tenant, action, key))
    }

    pub fn identity(&self, action: &str, params: &Json) -> Digest {
        self.keyed("identity", &(action, params.canonical()))
    }

    pub fn version_of(&self, snapshot: &Snapshot) -> Digest {
        match &snapshot.version {
            Some(version) => self.keyed("version", version),
            None => self.keyed("state", &snapshot.state.canonical()),
        }
    }

    /// A value has the same mask wherever it turns up in one tenant.
    pub fn masker(&self, tenant: Tenant) -> Masker<'_> {
        Masker::new(move |value| self.keyed("mask", &(&tenant, value)))
    }

    /// The same for a value however it is spaced or cased. Empty if it has no letter or digit.
    pub fn search_hash(&self, value: &str) -> String {
        match whole_value(value) {
            value if value.is_empty() => value,
            value => hex::encode(&self.keyed("search", &value).bytes()[..SEARCH_HASH_BYTES]),
        }
    }

    /// Names the person that sensitive values belong to, without giving them away.
    pub fn subject(&self, tenant: &Tenant, name: &str) -> Digest {
        self.keyed("subject", &(tenant, name.trim()))
    }

    /// Equal values in one `scope` get the same commitment, so commitments can be compared.
    pub fn payload(&self, scope: &str, value: &impl Serialize) -> Payload {
        let json = to_json(value);
        Payload { salt: finish(mac(self.ledger, &[b"salt\0", scope.as_bytes(), b"\0", json.as_bytes()])), json }
    }

    /// Each row has a key of its own, so that none can be moved to another run or step, and its nonce can be zero.
    fn vault_cipher(&self, run: RunId, secret: &Secret) -> Result<ChaCha20Poly1305> {
        let row = to_json(&(run, secret.step, &secret.mask));
        let key = finish(mac(self.generation(secret.key_id)?.vault, &[b"indoubt/1/vault\0", row.as_bytes()]));
        Ok(ChaCha20Poly1305::new(key.bytes().into()))
    }

    pub fn lock(&self, run: RunId, step: Option<StepId>, mask: String, value: &Json) -> Result<Secret> {
        let search_hash = self.search_hash(&value.plain());
        let secret = Secret { step, mask, key_id: self.key_id(), sealed: String::new(), search_hash };
        let sealed = self.vault_cipher(run, &secret)?.encrypt(&Default::default(), value.to_string().as_bytes());
        let sealed = sealed.map_err(|_| Kind::TooLarge.because("a value is too large for the vault"))?;
        Ok(Secret { sealed: hex::encode(sealed), ..secret })
    }

    pub fn unlock(&self, run: RunId, secret: &Secret) -> Result<Json> {
        let sealed = hex::decode(&secret.sealed).unwrap_or_default();
        let plain = self.vault_cipher(run, secret)?.decrypt(&Default::default(), &sealed[..]).ok();
        let value = plain.and_then(|plain| Json::parse(str::from_utf8(&plain).ok()?).ok());
        value.ok_or_else(|| Kind::Damaged.because(format!("the vault's value for {} was altered", secret.mask)))
    }

    fn chain_mac(&self, hash: Digest, key_id: i64) -> Result<Hmac<Sha256>> {
        Ok(mac(self.generation(key_id)?.chain, &[b"indoubt/1/event\0", &key_id.to_be_bytes(), hash.bytes()]))
    }
}

impl Sealer for InstallationKeys {
    fn key_id(&self) -> i64 {
        read(&self.terms).last().map_or(1, |term| term.key_id)
    }

    fn seal(&self, hash: Digest, key_id: i64) -> Result<Digest> {
        self.chain_mac(hash, key_id).map(finish)
    }

    fn is_sealed(&self, chain: &Chain, seq: i64, hash: Digest, key_id: i64, mac: Digest) -> bool {
        let replaced = |term: &KeyTerm| key_id < term.key_id && term.from.get(chain).is_none_or(|from| seq >= *from);
        !read(&self.terms).iter().any(replaced)
            && self.chain_mac(hash, key_id).is_ok_and(|ours| ours.verify_slice(mac.bytes()).is_ok())
    }

    fn sign(&self, purpose: Purpose, message: &[u8]) -> Result<Signature> {
        Ok(sign(self.generation(self.key_id())?.signing, purpose, message))
    }
}

fn mac(key: Digest, parts: &[&[u8]]) -> Hmac<Sha256> {
    let mut mac = <Hmac<Sha256> as hmac::KeyInit>::new_from_slice(key.bytes()).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac
}

fn finish(mac: Hmac<Sha256>) -> Digest {
    <[u8; 32]>::from(mac.finalize().into_bytes()).into()
}
