//! Who acts from this home: their standing, and their key.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::Registry;
use super::changes::directory_keeps_changing;
use crate::domain::log::chain::PublicKey;
use crate::domain::log::event::{Actor, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::types::principal::{Operator, Role};
use crate::domain::value::clock::Rng;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::payload::Payloads;
use crate::home::{Home, Keyring, OperatorKey, StoredKey};
use crate::store::MOST_CONFLICTS;

/// Finds the keys of the operators who act from this home.
pub struct Identity {
    pub home: Home,
    pub rng: Arc<dyn Rng>,
    pub keys: Keyring,
    pub registry: Arc<Registry>,
    pub passphrase: fn(&Name) -> Result<String>,
    unlocked: Mutex<HashMap<Name, OperatorKey>>,
}

impl Identity {
    pub fn new(
        home: Home,
        rng: Arc<dyn Rng>,
        keys: Keyring,
        registry: Arc<Registry>,
        passphrase: fn(&Name) -> Result<String>,
    ) -> Identity {
        Identity { home, rng, keys, registry, passphrase, unlocked: Default::default() }
    }

    /// The public half of `name`'s key in this home, which is made if there is none.
    pub fn own_key(&self, name: &Name) -> Result<PublicKey> {
        self.home.operator_key_or_new(name, &*self.rng).map(|key| key.public())
    }

    /// An operator in good standing, and their key from this home.
    pub async fn identify(&self, name: &Name) -> Result<(Operator, StoredKey)> {
        let operator = self.registry.directory().await?.operator(name)?.clone();
        match self.home.operator_key(name)? {
            Some(key) if key.public() == operator.public_key && operator.account.is_none() => Ok((operator, key)),
            _ => Err(Kind::Forbidden
                .because(format!("this home does not hold {name}'s key"))
                .hint("An operator acts from the home that has their key. Check --as and --home.")),
        }
    }

    /// The operator's key, ready to sign. Its passphrase is asked for at most once.
    pub async fn unlock(&self, name: &Name) -> Result<OperatorKey> {
        let mut unlocked = self.unlocked.lock().await;
        if let Some(key) = unlocked.get(name) {
            return Ok(key.clone());
        }
        let key = self.identify(name).await?.1.unlock(|| (self.passphrase)(name))?;
        Ok(unlocked.entry(name.clone()).or_insert(key).clone())
    }

    /// An admin at a home that has both their own key and the installation's.
    pub async fn require_admin(&self, admin: &Name) -> Result<Operator> {
        self.keys.require()?;
        let operator = self.identify(admin).await?.0;
        operator.require(Role::Admin)?;
        self.unlock(admin).await.map(|_| operator)
    }

    /// Appends the event that `make` derives from the newest directory.
    pub async fn amend(
        &self,
        admin: &Name,
        payloads: Payloads,
        make: impl Fn(&Directory) -> Result<EventKind>,
    ) -> Result<EventKind> {
        for _ in 0..MOST_CONFLICTS {
            self.require_admin(admin).await?;
            let directory = self.registry.directory().await?;
            let what = make(&directory)?;
            if self
                .registry
                .append(Actor::Operator(admin.clone()), directory.version, vec![what.clone()], payloads.clone())
                .await?
            {
                return Ok(what);
            }
        }
        Err(directory_keeps_changing())
    }
}
