//! How events are linked and authenticated.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};

use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::Tenant;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Chain {
    /// Operators, agents and the contract.
    Installation,
    Tenant(Tenant),
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Chain::Installation => f.write_str("installation"),
            Chain::Tenant(tenant) => write!(f, "tenant:{tenant}"),
        }
    }
}

impl FromStr for Chain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Chain, Error> {
        match text.strip_prefix("tenant:") {
            Some(tenant) => tenant.parse().map(Chain::Tenant),
            None if text == "installation" => Ok(Chain::Installation),
            None => Err(Kind::Damaged.because(format!("`{text}` is not the name of a chain"))),
        }
    }
}

crate::domain::stored_as_text!(Chain);

/// An event's hash. The first event of a chain follows 32 zero bytes.
pub fn link(previous: Digest, body: &[u8]) -> Digest {
    Digest::of(&[previous.bytes(), Digest::of(&[body]).bytes()])
}

/// One generation of the installation's keys, and where in each chain it takes over. A chain that is not listed
/// began later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyTerm {
    pub key_id: i64,
    pub public_key: PublicKey,
    pub from: BTreeMap<Chain, i64>,
}

/// Holds the installation's secret keys.
pub trait Sealer: Send + Sync {
    /// The id of the key in use.
    fn key_id(&self) -> i64;
    /// The HMAC of an event's hash.
    fn seal(&self, hash: Digest, key_id: i64) -> Result<Digest>;
    /// A key that had been replaced by event `seq` of `chain` does not count.
    fn is_sealed(&self, chain: &Chain, seq: i64, hash: Digest, key_id: i64, mac: Digest) -> bool;
    fn sign(&self, purpose: Purpose, message: &[u8]) -> Result<Signature>;
}

/// What a signature is for, so that one kind cannot stand in for another.
#[derive(Clone, Copy)]
pub enum Purpose {
    Directory,
    Decision,
    Order,
    Anchor,
    Bundle,
    /// A call of the operator service over HTTP.
    Request,
    /// Shows that whoever signs in holds the key that they name.
    SignIn,
}

impl Purpose {
    pub fn tagged(self, message: &[u8]) -> Vec<u8> {
        let tag: &[u8] = match self {
            Purpose::Directory => b"indoubt/1/roster\0",
            Purpose::Decision => b"indoubt/1/decision\0",
            Purpose::Order => b"indoubt/1/order\0",
            Purpose::Anchor => b"indoubt/1/anchor\0",
            Purpose::Bundle => b"indoubt/1/bundle\0",
            Purpose::Request => b"indoubt/2/request\0",
            Purpose::SignIn => b"indoubt/2/sign-in\0",
        };
        [tag, message].concat()
    }
}

/// An Ed25519 signature, in hex.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature(pub String);

/// An Ed25519 public key, in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub VerifyingKey);

impl PublicKey {
    pub fn verifies(&self, purpose: Purpose, message: &[u8], signature: &Signature) -> bool {
        let signature = hex::decode(&signature.0).ok();
        let signature = signature.and_then(|bytes| ed25519_dalek::Signature::from_slice(&bytes).ok());
        signature.is_some_and(|signature| self.0.verify_strict(&purpose.tagged(message), &signature).is_ok())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Digest::from(self.0.to_bytes()).fmt(f)
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<PublicKey, Error> {
        let key = text.trim().parse::<Digest>().ok().and_then(|key| VerifyingKey::from_bytes(key.bytes()).ok());
        key.filter(|key| !key.is_weak())
            .map(PublicKey)
            .ok_or_else(|| Kind::Invalid.because("not an Ed25519 public key in 64 hex digits"))
    }
}

crate::domain::stored_as_text!(PublicKey);
