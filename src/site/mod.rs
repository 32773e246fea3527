//! One installation as a process sees it: its store, keys, roster, contracts and systems.
//! What more than one role needs is built here, once.

mod admin;
mod anchors;
mod archive;
mod backup;
mod batch;
mod draft;
mod evidence;
mod keeper;
mod places;
mod policies;
mod repeats;
mod retention;

use std::collections::HashMap;
use std::sync::Arc;

pub use admin::NewAgent;
pub use anchors::{Anchored, Hold};
pub use backup::{Backup, Restoring};
pub use batch::Framing;
pub use draft::{Drafted, Drafter, Sketch};
pub use keeper::Keeper;
pub use places::Place;
pub use repeats::Earlier;
pub use retention::Whose;
use tokio::sync::Mutex;

use crate::contract::{Access, Condition, Contract, System};
use crate::domain::chain::{PublicKey, Sealer};
use crate::domain::digest::{Commitment, Payloads};
use crate::domain::error::{Kind, Result};
use crate::domain::event::{Actor, Entry};
use crate::domain::ids::{Name, PolicyId};
use crate::domain::json::Json;
use crate::domain::roster::Roster;
use crate::domain::run::{Fact, Report, Run};
use crate::domain::time::Time;
use crate::domain::wire::{Delivery, Endpoint, Request};
use crate::domain::world::World;
use crate::keys::{Home, InstallationKeys, OperatorKey, RealWorld};
use crate::remote::{Http, Transport};
use crate::store::{Change, INSTALLATION_SCOPE, Location, Store};

/// How often a change is made anew when other processes keep getting in first.
pub const MOST_CONFLICTS: usize = 64;

/// All that comes from outside the process.
#[derive(Clone)]
pub struct Setup {
    pub home: Home,
    pub location: Location,
    pub world: Arc<dyn World>,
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
            world: Arc::new(RealWorld),
            transport: Arc::new(Http::default()),
            env: Json::object(std::env::vars_os().filter_map(text)),
            passphrase: |name| Err(Kind::Forbidden.because(format!("the key of {name} is locked with a passphrase"))),
        }
    }
}

pub struct Site {
    pub setup: Setup,
    pub store: Store,
    keys: Option<Arc<InstallationKeys>>,
    pinned: Option<PublicKey>,
    roster: Mutex<Arc<Roster>>,
    /// Their texts tell them apart, since a store that is put back gives a version's number out again.
    contracts: Mutex<HashMap<Option<Commitment>, Arc<Contract>>>,
    sighting: Mutex<anchors::Sighting>,
    conditions: Mutex<Conditions>,
    unlocked: Mutex<HashMap<Name, OperatorKey>>,
}

/// Each policy's condition under a contract version, if it compiles there.
type Conditions = HashMap<(PolicyId, u32), Option<Arc<Condition>>>;

impl Site {
    pub async fn open(setup: Setup) -> Result<Arc<Site>> {
        let site = Site::open_unverified(setup).await?;
        match site.roster().await?.installation {
            None => Err(site.store.location().not_set_up()),
            // A teammate's home trusts the store that it first meets, and no other after that.
            Some(key) if site.pinned.is_none() && site.setup.home.path().is_dir() => {
                site.setup.home.pin(key).map(|()| site)
            }
            Some(_) => Ok(site),
        }
    }

    /// Opens a store whose roster may not verify, for the verifier's sake.
    pub async fn open_unverified(setup: Setup) -> Result<Arc<Site>> {
        let keys = InstallationKeys::of(&setup.home)?.map(Arc::new);
        Site::connect(setup, keys, false).await
    }

    async fn connect(setup: Setup, keys: Option<Arc<InstallationKeys>>, create: bool) -> Result<Arc<Site>> {
        let pinned = match &keys {
            Some(keys) => Some(keys.public()?),
            None => setup.home.pinned()?,
        };
        let sealer = keys.clone().map(|keys| keys as Arc<dyn Sealer>);
        let store = Store::open(setup.location.clone(), create, sealer, setup.world.clone()).await?;
        let (roster, contracts, sighting, conditions, unlocked) = Default::default();
        Ok(Arc::new(Site { setup, store, keys, pinned, roster, contracts, sighting, conditions, unlocked }))
    }

    pub fn now(&self) -> Time {
        self.setup.world.now()
    }

    pub fn pinned(&self) -> Option<PublicKey> {
        self.pinned
    }

    pub fn keys(&self) -> Result<&InstallationKeys> {
        self.keys.as_deref().ok_or_else(|| {
            Kind::Forbidden
                .because(format!("the home {} does not hold the installation's keys", self.setup.home.path().display()))
                .hint("Run this where `indoubt init` was run, or check --home.")
        })
    }

    /// The newest roster, verified back to the installation's key.
    pub async fn roster(&self) -> Result<Arc<Roster>> {
        let known = self.roster.lock().await.clone();
        let newer = self.store.newer_roster(&known, self.pinned.or(known.installation)).await?;
        let mut roster = self.roster.lock().await;
        if let Some(newer) = newer.filter(|newer| newer.version > roster.version || Arc::ptr_eq(&roster, &known)) {
            self.keys.iter().try_for_each(|keys| keys.follow(&newer.keys))?;
            *roster = Arc::new(newer);
        }
        Ok(roster.clone())
    }

    /// Version 0 is the empty contract that an installation starts with.
    pub async fn contract(&self, version: u32) -> Result<Arc<Contract>> {
        let text = |roster: &Roster| roster.contracts.get((version as usize).checked_sub(1)?).copied();
        let known = text(&*self.roster.lock().await);
        let text = if known.is_some() || version == 0 { known } else { text(&*self.roster().await?) };
        if let Some(contract) = self.contracts.lock().await.get(&text).filter(|_| text.is_some() || version == 0) {
            return Ok(contract.clone());
        }
        let contract =
            Arc::new(Contract::parse(&self.contract_text(version).await?, &format!("contract version {version}"))?);
        Ok(self.contracts.lock().await.entry(text).or_insert(contract).clone())
    }

    pub async fn contract_text(&self, version: u32) -> Result<String> {
        let Some(at) = (version as usize).checked_sub(1) else { return Ok(String::new()) };
        let text = self.roster().await?.contracts.get(at).copied();
        let text =
            text.ok_or_else(|| Kind::Damaged.because(format!("contract version {version} is missing from the store")))?;
        let mut payloads = Payloads::default();
        self.store.load(INSTALLATION_SCOPE, vec![text], &mut payloads).await?;
        payloads.require(text)
    }

    pub fn endpoint(&self, system: &System, access: Access) -> Result<Endpoint, String> {
        let mut endpoint = system.endpoint(access, &self.setup.env)?;
        endpoint.ca_file =
            endpoint.ca_file.map(|file| self.setup.home.path().join(file).to_string_lossy().into_owned());
        Ok(endpoint)
    }

    /// Makes a call with the read credential. Only the worker's send uses the other.
    pub async fn fetch(&self, system: &System, request: &Request) -> Delivery {
        match self.endpoint(system, Access::Read) {
            Ok(endpoint) => self.setup.transport.send(&endpoint, request).await,
            Err(why) => Delivery::NotSent { why },
        }
    }

    /// Applies `fact` to `run` and commits what follows, with whatever `attach` adds to the change.
    /// `run` never gets ahead of the store, whatever fails.
    pub async fn apply(
        &self,
        run: &mut Run,
        fact: &Fact,
        actor: &Actor,
        attach: impl Fn(&mut Change),
    ) -> Result<Vec<Entry>> {
        Ok(self.apply_all(run, &[fact], actor, attach).await?.remove(0))
    }

    /// The same for several facts in one commit. Returns the events of each.
    pub async fn apply_all(
        &self,
        run: &mut Run,
        facts: &[&Fact],
        actor: &Actor,
        attach: impl Fn(&mut Change),
    ) -> Result<Vec<Vec<Entry>>> {
        for _ in 0..MOST_CONFLICTS {
            let (known, mut next) = (run.events, run.clone());
            let entries =
                facts.iter().map(|fact| next.handle(fact, actor.clone(), self.now())).collect::<Result<Vec<_>>>()?;
            if next.events == known {
                return Ok(entries);
            }
            let mut change = Change::of_run(&next, entries.concat());
            attach(&mut change);
            if self.store.commit(change).await?.is_ok() {
                *run = next;
                return Ok(entries);
            }
            self.store.catch_up(run).await?;
            if run.events == known {
                // The run is as it was, so one of the caller's guards failed.
                break;
            }
        }
        Err(Kind::Conflict.because(format!("run {} changed meanwhile", run.id)).hint("Try again."))
    }

    pub async fn report(&self, run: &Run) -> Result<Report> {
        let mut payloads = Payloads::default();
        self.store.load(run.id, Report::needs(run).collect(), &mut payloads).await?;
        Ok(Report::of(run, &payloads))
    }
}
