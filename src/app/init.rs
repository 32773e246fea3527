//! Makes an installation: its home, keys, store and first operator.

use std::sync::Arc;

use strum::VariantArray;

use super::{App, Setup};
use crate::contract::STARTER;
use crate::domain::log::event::{Actor, EventKind};
use crate::domain::types::principal::{Operator, Role};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::payload::Payloads;
use crate::home::{InstallationKeys, Settings};

impl App {
    /// Safe to run again after an attempt that was cut short. It never replaces a key.
    pub async fn init(setup: Setup, first: Name) -> Result<Arc<App>> {
        let home = setup.home.clone();
        home.create()?;
        let saved = InstallationKeys::of(&home)?;
        let is_new = saved.is_none();
        let keys = Arc::new(saved.unwrap_or_else(|| InstallationKeys::generate(&home, &*setup.rng)));
        let app = App::connect(setup, Some(keys.clone()), true).await?;
        let taken = || {
            let cause = format!("{} has been set up already, and was left as it is", app.store.location());
            Kind::Conflict.because(cause).hint("For another installation, pass another --home.")
        };
        if app.store.stamp().await? > 0 {
            return Err(taken());
        }
        if is_new {
            keys.save()?;
        }
        let public_key = app.identity.own_key(&first)?;
        home.save_settings(&Settings { operator: Some(first.clone()), ..home.settings()? })?;
        if !home.contract_file().exists() {
            home.write("indoubt.toml", STARTER)?;
        }
        let roles = Role::VARIANTS.to_vec();
        let operator = Operator {
            name: first.clone(),
            roles,
            tenants: Vec::new(),
            groups: Vec::new(),
            public_key,
            revoked: false,
            account: None,
        };
        let events = vec![EventKind::Installed { public_key: keys.public()? }, EventKind::OperatorSet { operator }];
        match app.registry.append(Actor::Operator(first), 0, events, Payloads::default()).await? {
            true => Ok(app),
            false => Err(taken()),
        }
    }
}
