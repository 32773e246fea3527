//! The half of an operator's work that stays on their own machine: signing, and following what was signed.

pub mod bulk;
mod commands;
mod decide;
mod evidence;
mod incidents;
pub mod repair;
pub mod reveal;

use std::ops::Deref;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::interface::OperatorService;
use super::local::LocalService;
use super::remote::RemoteService;
use crate::app::App;
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::error::Result;
use crate::domain::value::ids::Name;
use crate::home::{Home, OperatorKey};
use crate::registry::Identity;

/// One operator's way into an installation. It has no handle on the store: all that it knows comes from its service.
pub struct OperatorSession {
    pub name: Name,
    pub zone: TimeZone,
    pub clock: Arc<dyn Clock>,
    pub home: Home,
    rng: Arc<dyn Rng>,
    key: Key,
    service: Arc<dyn OperatorService>,
}

enum Key {
    /// It is unlocked when something is first signed.
    InHome(Arc<Identity>),
    /// A server wants each request signed.
    Unlocked(OperatorKey),
}

/// The calls of the service are made on the session, as in `session.queue(..)`.
impl Deref for OperatorSession {
    type Target = dyn OperatorService;

    fn deref(&self) -> &Self::Target {
        &*self.service
    }
}

impl OperatorSession {
    pub async fn open(app: &App, name: Name, zone: TimeZone) -> Result<OperatorSession> {
        app.identity.identify(&name).await?;
        Ok(OperatorSession {
            service: Arc::new(LocalService::new(app, name.clone(), zone.clone())),
            clock: app.setup.clock.clone(),
            rng: app.setup.rng.clone(),
            home: app.setup.home.clone(),
            key: Key::InHome(app.identity.clone()),
            name,
            zone,
        })
    }

    pub fn on_server(service: RemoteService, home: Home, rng: Arc<dyn Rng>) -> OperatorSession {
        let (name, key, zone, clock) = service.parts();
        OperatorSession { name, zone, clock, home, rng, key: Key::Unlocked(key), service: Arc::new(service) }
    }

    /// The same session, with `layer` between it and its service.
    pub fn through(self, layer: impl FnOnce(Arc<dyn OperatorService>) -> Arc<dyn OperatorService>) -> OperatorSession {
        OperatorSession { service: layer(self.service), ..self }
    }

    /// Asks for the passphrase of the operator's key now, before a full screen would hide the question.
    pub async fn unlock(&self) -> Result<()> {
        self.key().await.map(drop)
    }

    async fn key(&self) -> Result<OperatorKey> {
        match &self.key {
            Key::InHome(identity) => identity.unlock(&self.name).await,
            Key::Unlocked(key) => Ok(key.clone()),
        }
    }
}
