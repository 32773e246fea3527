//! The exchanges between a teammate's machine and `serve`.
//!
//! A client first asks for a [`Hello`]. It then posts each [`Call`] with a [`Proof`] that the operator's key has signed.
//! The proof names a challenge of one server process and a number that is used once, so no process takes it twice.

use crate::domain::value::error::Error;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use crate::domain::log::chain::{PublicKey, Purpose};
use crate::domain::state::directory::Directory;
use crate::domain::types::decision::Signed;
use crate::domain::value::digest::Digest;
use crate::domain::value::digest::to_json;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::time::Time;
use crate::home::OperatorKey;
use crate::operator::interface::Request;

pub const HELLO_PATH: &str = "/operator/hello";
pub const CALL_PATH: &str = "/operator/call";
/// `GET` gives a `Result` of an `SsoClient`. `POST` takes a signed `KeyRequest`, and gives a `Result` of a `Welcome`.
pub const SIGN_IN_PATH: &str = "/operator/sign-in";
const SCHEME: &str = "Operator ";
/// The status that asks a client for a new challenge. The call has not been made.
pub const STALE: u16 = 428;

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub installation: PublicKey,

    pub now: Time,
    pub challenge: Challenge,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Challenge {
    /// Random for each server process.
    pub process: Digest,
    /// How long that process had been running, in milliseconds.
    pub issued_at: u64,
    /// Random for each client.
    pub client: Digest,
}

#[derive(Serialize, Deserialize)]
pub struct Proof {
    pub installation: PublicKey,
    pub operator: Name,
    pub challenge: Challenge,
    pub number: u64,
    /// The digest of the request's body.
    pub body: Digest,
}

impl Proof {
    /// The value of the header `Authorization`.
    pub fn signed_by(&self, key: &OperatorKey) -> String {
        format!("{SCHEME}{}", URL_SAFE_NO_PAD.encode(to_json(&key.sign(Purpose::Request, self))))
    }

    /// The proof in `header`, if an operator in good standing has signed it for this installation. A stranger gets the
    /// same refusal whatever is wrong, so that it tells them no names.
    pub fn verified(header: &str, directory: &Directory, now: Time) -> Result<Proof> {
        let read = || {
            let json = URL_SAFE_NO_PAD.decode(header.strip_prefix(SCHEME)?).ok()?;
            let signed: Signed = serde_json::from_slice(&json).ok()?;
            let proof: Proof = signed.read().ok()?;
            (directory.installation == Some(proof.installation)).then_some((signed, proof))
        };
        let (signed, proof) = read().ok_or_else(unknown_key)?;
        match signed.require_by(Purpose::Request, &proof.operator, directory, now) {
            Ok(()) => Ok(proof),
            Err(ended) if ended.kind == Kind::Unauthenticated => Err(ended),
            Err(_) => Err(unknown_key()),
        }
    }
}

fn unknown_key() -> Error {
    Kind::Unauthenticated.because("this key belongs to no operator here, or has been revoked").hint(
        "Unless you have been revoked, run `indoubt login`, or have an admin run the line that `indoubt join` prints.",
    )
}

/// The body of a request. Its answer is a `Result` of a `Response`.
#[derive(Serialize, Deserialize)]
pub struct Call<R = Request> {
    /// The operator's time zone, in which the server words times and reads those of a query.
    zone: Option<String>,
    /// In seconds, for a zone that has no name or that the server does not know.
    offset: i32,
    pub request: R,
}

impl<R> Call<R> {
    pub fn new(request: R, zone: &TimeZone) -> Call<R> {
        Call {
            zone: zone.iana_name().map(Into::into),
            offset: zone.to_offset(jiff::Timestamp::now()).seconds(),
            request,
        }
    }

    pub fn zone(&self) -> TimeZone {
        let named = self.zone.as_deref().and_then(|name| TimeZone::get(name).ok());
        named.unwrap_or_else(|| TimeZone::fixed(Offset::from_seconds(self.offset).unwrap_or(Offset::UTC)))
    }
}
