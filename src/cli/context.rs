//! What the global options come to. The store is opened only when a command asks for it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use tokio::sync::OnceCell;

use super::ask_passphrase::ask;
use super::{output, upgrade};
use crate::app::{App, Setup};
use crate::domain::log::chain::PublicKey;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::limits;
use crate::home::{Home, read_text};
use crate::operator::OperatorSession;
use crate::operator::remote::{Patience, RemoteService, ServerAddress};
use crate::render;
use crate::render::theme::Theme;
use crate::store::Location;
use crate::tui::Options;
use crate::worker::Worker;

const ROWS_BY_DEFAULT: usize = 50;
const CLOSE_WITHIN: Duration = Duration::from_secs(2);

pub struct Context {
    pub setup: Setup,
    pub globals: Globals,
    /// The team's `serve`, if this home goes through one.
    pub server: Option<String>,
    app: OnceCell<Arc<App>>,
}

impl Context {
    pub fn new(globals: Globals) -> Result<Context> {
        let home = Home::at(globals.home.clone())?;
        let given = globals.store.clone().filter(|url| !url.is_empty());
        let (location, server) = match given {
            Some(url) => (Some(url), None),
            None => home.settings().map(|it| (it.store, it.server))?,
        };
        let location = location.as_deref().map(Location::parse).transpose()?;
        let setup = Setup { passphrase: ask, ..Setup::real(home, location) };
        Ok(Context { setup, globals, server, app: OnceCell::new() })
    }

    pub async fn app(&self) -> Result<&Arc<App>> {
        self.app_from(async |setup| {
            let app = App::open(setup).await?;
            upgrade::if_needed(&app).await?;
            Ok(app)
        })
        .await
    }

    /// `None` in a home that goes through a server.
    pub async fn local_app(&self) -> Result<Option<&Arc<App>>> {
        if self.server.is_some() { Ok(None) } else { self.app().await.map(Some) }
    }

    /// `None` in a home that lacks the installation's keys, or goes through a server.
    pub async fn worker(&self) -> Result<Option<Arc<Worker>>> {
        Ok(self.local_app().await?.and_then(|app| Worker::new(app).ok()))
    }

    pub async fn app_from(&self, open: impl AsyncFnOnce(Setup) -> Result<Arc<App>>) -> Result<&Arc<App>> {
        match &self.server {
            Some(server) => Err(Kind::Forbidden
                .because(format!("this command needs the store itself, and this home goes through {server}"))
                .hint("An admin runs it on a worker's machine.")),
            None => self.app_to_join(open).await,
        }
    }

    /// For a command that gives the home a store, whatever it had before.
    pub async fn app_to_join(&self, open: impl AsyncFnOnce(Setup) -> Result<Arc<App>>) -> Result<&Arc<App>> {
        self.app.get_or_try_init(|| open(self.setup.clone())).await
    }

    pub fn operator(&self) -> Result<Name> {
        match &self.globals.acting {
            Some(name) => Ok(name.clone()),
            None => self.setup.home.settings()?.operator.ok_or_else(|| {
                Kind::Usage.because("this home names no operator").hint("Say who you are with --as OPERATOR.")
            }),
        }
    }

    pub async fn session(&self) -> Result<OperatorSession> {
        self.session_with(Patience::Command).await
    }

    pub async fn session_with(&self, patience: Patience) -> Result<OperatorSession> {
        let Some(url) = &self.server else {
            return OperatorSession::open(self.app().await?, self.operator()?, TimeZone::system()).await;
        };
        let home = &self.setup.home;
        let server = ServerAddress::new(url, home.server_authorities()?.as_deref())?;
        let not_joined = || Kind::Usage.because(format!("this home has not joined {url}")).hint("Run `indoubt join`.");
        let service = self.remote_service(server, home.pinned()?.ok_or_else(not_joined)?, self.operator()?)?;
        Ok(OperatorSession::on_server(service.connect(patience).await?, home.clone(), self.setup.rng.clone()))
    }

    pub fn remote_service(&self, server: ServerAddress, installation: PublicKey, name: Name) -> Result<RemoteService> {
        let missing =
            || Kind::Forbidden.because(format!("this home does not hold {name}'s key")).hint("Check --as and --home.");
        let key =
            self.setup.home.operator_key(&name)?.ok_or_else(missing)?.unlock(|| (self.setup.passphrase)(&name))?;
        Ok(RemoteService::new(server, installation, (name, key), TimeZone::system(), self.setup.clock.clone()))
    }

    /// How the workbench looks and feels in this home.
    pub fn workbench(&self) -> Result<Options> {
        let home = &self.setup.home;
        let settings = self.setup.home.settings()?;
        let take_back_within = settings.take_back_delay()?;
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let themes =
            Theme::all(self.globals.theme.clone().or(settings.theme).as_deref(), &home.themes_folder(), colour)?;
        render::keymap::rebind(&home.own_keys()?)?;
        Ok(Options {
            themes,
            take_back_within,
            bell: settings.bell == Some(true),
            notifies: settings.notify != Some(false),
            mouse: settings.mouse != Some(false),
            ..Options::default()
        })
    }

    /// A warning, if the home's contract file is not the one in use.
    pub async fn unapplied_contract(&self) -> Result<Option<String>> {
        let Some(app) = self.local_app().await? else { return Ok(None) };
        let file = self.setup.home.contract_file();
        let Ok(text) = read_text(&file, limits::CONTRACT_BYTES) else { return Ok(None) };
        let applied = app.registry.contract_text(app.registry.directory().await?.edition().applied).await?;
        Ok((text != applied && text != crate::contract::STARTER).then(|| {
            "indoubt.toml has edits that are not applied, and so have no effect. Run `indoubt contract apply`.".into()
        }))
    }

    pub async fn warn_of_unapplied_contract(&self) -> Result<()> {
        self.unapplied_contract().await?.iter().for_each(|warning| output::warn(warning));
        Ok(())
    }

    /// Prints `data` as JSON if that was asked for, and else the lines that `text` makes.
    pub fn print(&self, data: &impl Serialize, text: impl FnOnce() -> Vec<output::Line>) -> Result<()> {
        if self.globals.json { output::json(data) } else { output::lines(text()) }
    }

    /// How many rows a list gets. A script is never handed a part as if it were the whole.
    pub fn limit(&self, asked: Option<usize>) -> usize {
        asked.unwrap_or(if self.globals.json { usize::MAX } else { ROWS_BY_DEFAULT })
    }

    pub fn note_if_cut(&self, asked: Option<usize>, rows: usize) {
        if asked.is_none() && rows == self.limit(None) {
            output::note(&format!("These are the first {rows}. Pass --limit for more."));
        }
    }

    pub async fn close(&self) {
        if let Some(app) = self.app.get() {
            app.connector.mcp.close_all().await;
            let _ = tokio::time::timeout(CLOSE_WITHIN, app.store.close()).await;
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub(super) struct Globals {
    /// The folder with the keys and the contract [default: the platform's data folder]
    #[arg(long, global = true, env = "INDOUBT_HOME", hide_env_values = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// A postgres:// URL or a SQLite file [default: the one in settings.toml, or store.db in the home]
    #[arg(long, global = true, env = "INDOUBT_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,
    /// Who acts [default: the operator whom `init` made]
    #[arg(long = "as", global = true, value_name = "OPERATOR")]
    pub(super) acting: Option<Name>,
    /// Print data as JSON
    #[arg(long, global = true)]
    pub(super) json: bool,
    /// terminal, dark, light, high-contrast, colour-blind, or a theme file
    #[arg(long, global = true, env = "INDOUBT_THEME", hide_env_values = true)]
    theme: Option<String>,
}
