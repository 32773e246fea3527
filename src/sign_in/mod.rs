//! Signing in with the company's OpenID Connect provider.
//!
//! A teammate's machine gets an identity token by the device flow (`device.rs`), makes a key, and sends both to `serve` as
//! a [`KeyRequest`]. The server checks the token (`token.rs`), and records that the key is this person's for a working day
//! (`server.rs`). From then on the key is used like that of any operator.

mod device;
mod provider;
mod server;
mod token;

use serde::{Deserialize, Serialize};

use crate::domain::log::chain::PublicKey;
use crate::domain::types::principal::Operator;
use crate::domain::value::digest::Digest;
use crate::domain::value::time::Time;

pub use device::{Invitation, identity_token};
pub use provider::ProviderHttp;
pub use server::SignIns;

/// The key that it names signs it.
#[derive(Serialize, Deserialize)]
pub struct KeyRequest {
    pub installation: PublicKey,
    pub public_key: PublicKey,
    pub id_token: String,
}

#[derive(Serialize, Deserialize)]
pub struct Welcome {
    pub operator: Operator,
    pub until: Time,
}

/// A provider that puts this into its token ties the token to one key at one installation.
pub fn nonce(installation: PublicKey, key: PublicKey) -> String {
    Digest::of_value(&("sign-in", installation, key)).to_string()
}
