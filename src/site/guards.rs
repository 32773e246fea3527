//! What a guard leaves for the rest of the installation: its server's tools as actions, and how to start that server.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{MOST_CONFLICTS, Site};
use crate::contract::Contract;
use crate::domain::digest::{Digest, Payloads};
use crate::domain::endpoint::Endpoint;
use crate::domain::error::Result;
use crate::domain::event::{Actor, What};
use crate::domain::ids::Name;
use crate::domain::roster::Roster;
use crate::keys::Sealed;
use crate::store::INSTALLATION_SCOPE;

/// Far longer than a held call waits by default.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// How one guard reaches its server, with the environment or the headers that it was given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub system: String,
    pub endpoint: Endpoint,
}

/// `command` with the files that it names from `folder` named from anywhere. A link is kept, since a program may care.
pub fn settled(command: &[String], folder: &Path) -> Vec<String> {
    let settle = |(at, word): (usize, &String)| {
        let path = folder.join(word);
        let is_path = Path::new(word).is_relative() && word.contains(if at == 0 { &['/'][..] } else { &['/', '.'] });
        let whole = match (path.parent(), path.file_name()) {
            _ if !is_path || !path.exists() => None,
            (Some(above), Some(name)) if !path.is_dir() => above.canonicalize().ok().map(|above| above.join(name)),
            _ => path.canonicalize().ok(),
        };
        whole.map_or_else(|| word.clone(), |whole| whole.to_string_lossy().into_owned())
    };
    command.iter().enumerate().map(settle).collect()
}

impl Site {
    fn launch_file(&self, name: Digest) -> Result<Sealed<'_>> {
        Ok(Sealed::named(&self.setup.home, self.keys()?, "servers", name))
    }

    /// Makes this process a guard, and returns the name by which its runs are bound to `launch`. If it `hands_over`,
    /// other workers of this home can start the server too. They leave it the first turn while the file is open.
    pub fn become_guard(&self, launch: Launch, hands_over: bool) -> Result<(Digest, File)> {
        let name = self.keys()?.keyed("launch", &(&launch.system, launch.endpoint.account()));
        let file = self.launch_file(name)?;
        let latch = file.latch()?;
        let _ = latch.lock_shared();
        if hands_over {
            file.write(&launch, &*self.setup.world)?;
        }
        file.tidy_beside(KEPT_FOR);
        self.launch.get_or_init(|| (name, launch));
        Ok((name, latch))
    }

    pub(super) fn launched(&self, name: Digest, system: &str) -> Option<Endpoint> {
        let own = self.launch.get().filter(|own| own.0 == name).map(|own| own.1.clone());
        let launch = own.or_else(|| self.launch_file(name).ok()?.read());
        Some(launch.filter(|launch| launch.system == system)?.endpoint)
    }

    /// Whether the guard of `launch` is running, and is not this process.
    pub fn has_other_guard(&self, launch: Digest) -> bool {
        let is_locked = || self.launch_file(launch).and_then(|it| it.latch()).is_ok_and(|it| it.try_lock().is_err());
        self.launch.get().is_none_or(|own| own.0 != launch) && is_locked()
    }

    /// Records `text` as the draft for `system`, unless it is that already. `may` sees the contract that it would join.
    pub async fn record_draft(
        &self,
        agent: &Name,
        system: &str,
        text: &str,
        may: impl Fn(&Contract) -> Result<()>,
    ) -> Result<()> {
        let mut payloads = Payloads::default();
        let named = payloads.insert(self.keys()?.payload(INSTALLATION_SCOPE, &text));
        let is_recorded =
            |roster: &Roster| roster.contracts.last().and_then(|it| it.drafts.get(system)) == Some(&named);
        for _ in 0..MOST_CONFLICTS {
            let roster = self.roster().await?;
            if is_recorded(&roster) {
                return Ok(());
            }
            Contract::parse(text, "the draft for this server")?;
            may(&*self.contract(roster.contract_version()).await?)?;
            let what =
                What::ServerDrafted { version: roster.contract_version() + 1, system: system.into(), text: named };
            self.append(Actor::Agent(agent.clone()), roster.version, vec![what], payloads.clone()).await?;
        }
        Err(super::roster_keeps_changing())
    }
}
