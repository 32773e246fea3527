//! Opens an installation and wires its services together. Setting one up, joining it, copying it and restoring it are here
//! too, since each opens an installation of its own.

pub mod backup;
mod carry_over;
mod copy;
mod init;
mod join;

use std::sync::Arc;

use crate::admin::Admin;
use crate::connector::{Connector, Network, Transport};
use crate::domain::log::chain::Sealer;
use crate::domain::value::clock::{Clock, Rng};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::json::Json;
use crate::domain::value::time::Time;
use crate::health::Health;
use crate::home::{Home, InstallationKeys, Keyring, SystemClock, SystemRng};
use crate::integrity::{Eraser, Integrity};
use crate::planner::Planning;
use crate::registry::{Identity, LogClock, Registry};
use crate::runs::Runs;
use crate::store::{HeadNotes, Location, Store};

pub use backup::{Backup, Restoring};

/// All that comes from outside the process.
#[derive(Clone)]
pub struct Setup {
    pub home: Home,
    pub location: Location,
    pub clock: Arc<dyn Clock>,
    pub rng: Arc<dyn Rng>,
    pub transport: Arc<dyn Transport>,
    /// The environment's variables, as an object of strings.
    pub env: Json,
    /// Gets the passphrase of an operator's key.
    pub passphrase: fn(&Name) -> Result<String>,
}

impl Setup {
    /// The real clock, network and environment. The store defaults to the one in the home.
    pub fn real(home: Home, location: Option<Location>) -> Setup {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.to_str()?.into()))
        };
        Setup {
            location: location.unwrap_or_else(|| Location::Sqlite(home.store_file())),
            home,
            clock: Arc::new(SystemClock),
            rng: Arc::new(SystemRng),
            transport: Arc::new(Network::default()),
            env: Json::object(std::env::vars_os().filter_map(text)),
            passphrase: |name| Err(Kind::Forbidden.because(format!("the key of {name} is locked with a passphrase"))),
        }
    }
}

/// Every service of one installation. A role takes those that it uses.
pub struct App {
    /// Its clock is the one that never runs behind the audit log.
    pub setup: Setup,
    pub store: Arc<Store>,
    pub keys: Keyring,
    pub registry: Arc<Registry>,
    pub identity: Arc<Identity>,
    pub connector: Arc<Connector>,
    pub runs: Arc<Runs>,
    pub planning: Arc<Planning>,
    pub integrity: Arc<Integrity>,
    pub eraser: Arc<Eraser>,
    pub health: Arc<Health>,
    pub admin: Admin,
}

impl App {
    pub async fn open(setup: Setup) -> Result<Arc<App>> {
        let app = App::open_unverified(setup).await?;
        match app.registry.directory().await?.installation {
            None => Err(app.store.location().not_set_up()),
            // A teammate's home trusts the store that it first meets, and no other after that.
            Some(key) if app.keys.pinned().is_none() && app.setup.home.path().is_dir() => {
                app.setup.home.pin(key).map(|()| app)
            }
            Some(_) => Ok(app),
        }
    }

    /// Opens a store whose directory may not verify, for the verifier's sake.
    pub async fn open_unverified(setup: Setup) -> Result<Arc<App>> {
        let keys = InstallationKeys::of(&setup.home)?.map(Arc::new);
        App::connect(setup, keys, false).await
    }

    async fn connect(setup: Setup, keys: Option<Arc<InstallationKeys>>, create: bool) -> Result<Arc<App>> {
        let keys = Keyring::new(&setup.home, keys)?;
        let log_clock = Arc::new(LogClock::over(setup.clock.clone()));
        let setup = Setup { clock: log_clock.clone(), ..setup };
        let Setup { home, location, clock, rng, transport, env, passphrase } = setup.clone();

        let sealer = keys.get().map(|keys| keys as Arc<dyn Sealer>);
        let head_notes = HeadNotes::in_folder(home.heads_folder());
        let store = Arc::new(Store::open(location, create, sealer, clock.clone(), rng.clone(), head_notes).await?);
        let registry = Arc::new(Registry::new(store.clone(), log_clock, keys.clone()));
        let identity = Arc::new(Identity::new(home.clone(), rng.clone(), keys.clone(), registry.clone(), passphrase));
        let connector = Arc::new(Connector::new(registry.clone(), rng.clone(), home.clone(), env.clone(), transport));
        let runs = Arc::new(Runs::new(store.clone(), clock.clone(), keys.clone(), connector.clone(), registry.clone()));
        let planning = Arc::new(Planning::new(
            store.clone(),
            clock.clone(),
            keys.clone(),
            registry.clone(),
            connector.clone(),
            runs.clone(),
        ));
        let integrity =
            Arc::new(Integrity::new(home.clone(), registry.clone(), identity.clone(), connector.clone(), runs.clone()));
        let eraser = Arc::new(Eraser {
            store: store.clone(),
            clock: clock.clone(),
            keys: keys.clone(),
            home,
            registry: registry.clone(),
            identity: identity.clone(),
            runs: runs.clone(),
            planning: planning.clone(),
            integrity: integrity.clone(),
        });
        let health = Arc::new(Health { store: store.clone(), clock: clock.clone(), env, registry: registry.clone() });
        let admin = Admin {
            store: store.clone(),
            clock,
            rng,
            keys: keys.clone(),
            registry: registry.clone(),
            identity: identity.clone(),
        };
        Ok(Arc::new(App {
            setup,
            store,
            keys,
            registry,
            identity,
            connector,
            runs,
            planning,
            integrity,
            eraser,
            health,
            admin,
        }))
    }

    pub fn now(&self) -> Time {
        self.setup.clock.now()
    }
}
