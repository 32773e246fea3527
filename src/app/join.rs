//! Makes the home of a further worker, which holds the installation's keys and no operator's.

use std::sync::Arc;

use super::{App, Setup};
use crate::domain::log::chain::PublicKey;
use crate::domain::value::error::{Kind, Result};
use crate::home::{InstallationKeys, Settings};

impl App {
    /// Saves `keys` and the store's place in the home, once the store has shown that they are its current keys.
    pub async fn join_as_worker(setup: Setup, keys: InstallationKeys, expected: Option<PublicKey>) -> Result<Arc<App>> {
        let home = setup.home.clone();
        let installation = keys.public()?;
        if expected.is_some_and(|expected| expected != installation) {
            return Err(Kind::Forbidden.because("the keys belong to another installation than --key names"));
        }
        let known = match InstallationKeys::of(&home)? {
            Some(own) => Some(own.public()?),
            None => home.pinned()?,
        };
        if known.is_some_and(|known| known != installation) {
            return Err(Kind::Conflict
                .because(format!("the home {} belongs to another installation", home.path().display()))
                .hint("It was left as it is. Pass another --home."));
        }
        let app = App::connect(setup, Some(Arc::new(keys)), false).await?;
        if app.registry.directory().await?.installation.is_none() {
            return Err(app.store.location().not_set_up());
        }
        app.keys.require()?.save()?;
        home.save_settings(&Settings {
            store: Some(app.store.location().in_full()),
            server: None,
            ..home.settings()?
        })?;
        Ok(app)
    }
}
