//! What `join` and `login` share: meeting a team's server, and making a home go through it.

use std::path::Path;

use super::context::Context;
use crate::domain::log::chain::PublicKey;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::home::{InstallationKeys, Settings, read_text};
use crate::operator::remote::ServerAddress;

const LARGEST_CA_FILE: usize = 1 << 20;

pub struct MetServer {
    pub address: ServerAddress,
    pub installation: PublicKey,
    /// The CAs that vouch for it, as PEM, if those are not the system's.
    pub authorities: Option<String>,
}

impl MetServer {
    /// Changes nothing in the home. `key` is the installation that the server must be of.
    pub async fn at(context: &Context, url: &str, ca_file: Option<&Path>, key: Option<PublicKey>) -> Result<MetServer> {
        let home = &context.setup.home;
        if InstallationKeys::of(home)?.is_some() {
            return Err(Kind::Conflict
                .because(format!(
                    "the home {} holds an installation's keys, and was left as it is",
                    home.path().display()
                ))
                .hint("Pass another --home."));
        }
        let authorities = match ca_file {
            Some(file) => Some(read_text(file, LARGEST_CA_FILE)?),
            None => home.server_authorities()?,
        };
        let address = ServerAddress::new(url, authorities.as_deref())?;
        let installation = address.installation().await?;
        for (expected, whose) in [(key, "--key names"), (home.pinned()?, "this home has joined")] {
            if expected.is_some_and(|expected| expected != installation) {
                return Err(
                    Kind::Forbidden.because(format!("{} serves another installation than {whose}", address.url))
                );
            }
        }
        Ok(MetServer { address, installation, authorities })
    }

    pub fn save_for(&self, context: &Context, operator: &Name) -> Result<()> {
        let home = &context.setup.home;
        home.pin(self.installation)?;
        if let Some(pem) = &self.authorities {
            home.save_server_authorities(pem)?;
        }
        let server = Some(self.address.url.clone());
        home.save_settings(&Settings { operator: Some(operator.clone()), store: None, server, ..home.settings()? })
    }
}
