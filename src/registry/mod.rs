//! What the installation's chain says: the directory of operators, agents and policies, and each version of the contract.
//! All of it is verified back to the installation's key before it is used.

pub mod changes;
mod clock;
mod identity;
mod log_time;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Mutex;

use crate::contract::Contract;
use crate::domain::state::directory::{Directory, Edition};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::payload::{Commitment, Payloads};
use crate::domain::value::time::Span;
use crate::home::Keyring;
use crate::store::{INSTALLATION_SCOPE, Store};
use crate::tasks::offload;
use crate::telemetry;

pub use clock::LogClock;
pub use identity::Identity;

/// How far apart two clocks may be before one counts as wrong.
pub const CLOCKS_DIFFER_BY: Span = Span::minutes(5);

/// Reads the directory and the contracts, and keeps what it has verified.
pub struct Registry {
    pub store: Arc<Store>,
    pub clock: Arc<LogClock>,
    pub keys: Keyring,
    directory: Mutex<Arc<Directory>>,
    /// When the last read of the directory began.
    directory_read_at: Mutex<Option<Instant>>,
    /// Their texts tell them apart, since a store that is put back gives a version's number out again.
    contracts: Mutex<HashMap<Arc<Edition>, Arc<Contract>>>,
}

impl Registry {
    pub fn new(store: Arc<Store>, clock: Arc<LogClock>, keys: Keyring) -> Registry {
        Registry {
            store,
            clock,
            keys,
            directory: Default::default(),
            directory_read_at: Default::default(),
            contracts: Default::default(),
        }
    }

    /// The newest, or with a broken directory the last that verified, so that the break can still be told.
    pub async fn last_sound_contract(&self) -> Result<Arc<Contract>> {
        let known = self.directory.lock().await.contract_version();
        self.contract(self.directory().await.map_or(known, |directory| directory.contract_version())).await
    }

    /// The newest directory, verified back to the installation's key.
    pub async fn directory(&self) -> Result<Arc<Directory>> {
        let asked_at = Instant::now();
        let mut read_at = self.directory_read_at.lock().await;
        // Those who ask at the same time share one read, if it began after they asked.
        if read_at.is_none_or(|read_at| read_at <= asked_at) {
            let (began, known) = (Instant::now(), self.directory.lock().await.clone());
            if let Some(newer) = self.store.newer_directory(&known, self.keys.pinned().or(known.installation)).await? {
                if let Some(keys) = self.keys.get() {
                    keys.follow(&newer.keys)?;
                }
                telemetry::directory_read(&newer);
                *self.directory.lock().await = Arc::new(newer);
            }
            self.follow_log_time_if_due().await?;
            *read_at = Some(began);
        }
        Ok(self.directory.lock().await.clone())
    }

    /// The directory as it was last read, for a caller that finds out by itself whether that still holds.
    pub async fn directory_as_known(&self) -> Result<Arc<Directory>> {
        self.follow_log_time_if_due().await?;
        Ok(self.directory.lock().await.clone())
    }

    /// Version 0 is the empty contract that an installation starts with.
    pub async fn contract(&self, version: u32) -> Result<Arc<Contract>> {
        let of = |directory: &Directory| match version.checked_sub(1) {
            Some(at) => directory.contracts.get(at as usize).cloned(),
            None => Some(Arc::default()),
        };
        let known = of(&*self.directory.lock().await);
        let edition = if known.is_some() { known } else { of(&*self.directory().await?) };
        let name = format!("contract version {version}");
        let edition = edition.ok_or_else(|| Kind::Damaged.because(format!("{name} is missing from the store")))?;
        if let Some(contract) = self.contracts.lock().await.get(&edition) {
            return Ok(contract.clone());
        }
        let parse = |text: String| offload::blocking(|| Contract::parse(&text, &name));
        let mut contract = parse(self.contract_text(edition.applied).await?)?;
        for draft in edition.drafts.values() {
            contract.join(parse(self.contract_text(Some(*draft)).await?)?);
        }
        contract.adjust(&edition);
        Ok(self.contracts.lock().await.entry(edition).or_insert(contract.into()).clone())
    }

    pub async fn newest_contract(&self) -> Result<Arc<Contract>> {
        self.contract(self.directory().await?.contract_version()).await
    }

    pub async fn contract_text(&self, text: Option<Commitment>) -> Result<String> {
        let Some(text) = text else { return Ok(String::new()) };
        let mut payloads = Payloads::default();
        self.store.load(INSTALLATION_SCOPE, vec![text], &mut payloads).await?;
        payloads.require(text)
    }
}
