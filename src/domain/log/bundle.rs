//! The evidence of one run, or of an incident's runs, as a file that verifies with nothing but the installation's public key.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::anchor::Anchor;
use super::chain::{Chain, Signature};
use crate::domain::types::decision::Signed;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::payload::Payload;
use crate::domain::value::time::Time;

/// A bundle of one run keeps the first format, which every release verifies.
const FORMAT_OF_ONE_RUN: &str = "indoubt-evidence/1";
const FORMAT_OF_MANY_RUNS: &str = "indoubt-evidence/2";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    pub format: String,
    /// A [`Seal`].
    pub seal: Signed,
    pub contents: Contents,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents {
    /// The installation's chain from its first event.
    pub installation: Vec<Link>,
    /// The hash that the first of `events` follows.
    pub previous: Digest,
    /// The tenant's chain, from the run's first event to the anchor.
    pub events: Vec<Link>,
    pub payloads: Vec<Payload>,
}

/// An event in full, or only the digest of its body, which links the chain and gives nothing away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Link {
    Hidden(Digest),
    Shown(Shown),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shown {
    pub body: String,
    pub hash: Digest,
    /// On the installation's chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

/// What a bundle is to hold. Worker and exporter each gather the same contents from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub run: RunId,
    /// For an incident, the runs of its writes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_runs: Vec<RunId>,
    pub chain: Chain,
    /// The places in the chain of the first and last events of those runs.
    pub first_seq: i64,
    pub last_seq: i64,
    pub roster_seq: i64,
    /// Whether it also holds the payloads that show something of other runs.
    pub with_others: bool,
    pub anchor: Anchor,
}

/// The installation's word that these contents are all that it has of the run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    #[serde(flatten)]
    pub extent: Extent,
    pub contents: Digest,
    pub sealed_at: Time,
}

impl Extent {
    pub fn runs(&self) -> impl Iterator<Item = RunId> {
        [self.run].into_iter().chain(self.other_runs.iter().copied())
    }

    pub fn format(&self) -> &'static str {
        if self.other_runs.is_empty() { FORMAT_OF_ONE_RUN } else { FORMAT_OF_MANY_RUNS }
    }
}

impl Link {
    pub fn digest(&self) -> Digest {
        match self {
            Link::Hidden(digest) => *digest,
            Link::Shown(shown) => Digest::of(&[shown.body.as_bytes()]),
        }
    }
}

impl Contents {
    /// Covers what is shown and what is hidden, so that no event can be left out by passing it off as another run's.
    pub fn digest(&self) -> Digest {
        let mut all = Sha256::new();
        let mut add = |tag: u8, digest: Digest| all.update([&[tag], &digest.bytes()[..]].concat());
        let tag = |link: &Link| if matches!(link, Link::Shown(_)) { b'S' } else { b'H' };
        self.installation.iter().for_each(|link| add(tag(link), link.digest()));
        add(b'-', self.previous);
        self.events.iter().for_each(|link| add(tag(link), link.digest()));
        self.payloads.iter().for_each(|payload| add(b'P', payload.commitment().0));
        <[u8; 32]>::from(all.finalize()).into()
    }
}

impl Bundle {
    pub fn read(text: &str) -> Result<Bundle> {
        #[derive(Deserialize)]
        struct Label {
            format: String,
        }
        let not_one = |why: String| Kind::Malformed.because(format!("not an evidence bundle: {why}"));
        match serde_json::from_str::<Label>(text).map_err(|error| not_one(error.to_string()))?.format {
            format if format == FORMAT_OF_ONE_RUN || format == FORMAT_OF_MANY_RUNS => {
                serde_json::from_str(text).map_err(|error| not_one(error.to_string()))
            }
            format => Err(not_one(format!(
                "its format is `{}`, not `{FORMAT_OF_ONE_RUN}` or `{FORMAT_OF_MANY_RUNS}`",
                crate::domain::value::text::clip(&format, 40)
            ))
            .hint("If a newer indoubt wrote it, upgrade this one.")),
        }
    }
}
