//! `indoubt join`

use super::server_home::MetServer;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::Context;
use super::output::{self, line};
use crate::app::{App, Setup};
use crate::domain::log::chain::PublicKey;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::home::{InstallationKeys, Settings, read_text};
use crate::operator::remote::{Patience, ServerAddress};
use crate::store::Location;

const LARGEST_KEY_FILE: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Join {
    /// The https:// address of the team's `indoubt serve`, or its store as postgres://...
    url: String,
    /// Your name
    #[arg(long, value_name = "NAME", required_unless_present = "worker_keys")]
    operator: Option<Name>,
    /// Make a worker's home, with no operator: FILE is keys/installation.key of another worker, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "operator")]
    worker_keys: Option<PathBuf>,
    /// Trust only the CAs in this PEM file for the server's certificate
    #[arg(long, value_name = "FILE", conflicts_with = "worker_keys")]
    ca_file: Option<PathBuf>,
    /// The installation's public key, from `indoubt audit key` [default: trust what is at the address]
    #[arg(long, value_name = "HEX")]
    key: Option<PublicKey>,
}

pub async fn run(context: &Context, args: Join) -> Result<()> {
    if ServerAddress::is_one(&args.url) {
        return on_server(context, args).await;
    }
    if !args.url.contains("://") && !args.url.starts_with("sqlite:") && !Path::new(&args.url).exists() {
        return Err(Kind::Usage.because("the address must start with https:// or postgres://"));
    }
    if args.ca_file.is_some() {
        return Err(Kind::Usage
            .because("--ca-file is for an https:// address")
            .hint("A store's URL takes sslrootcert=FILE."));
    }
    let location = Location::parse(&args.url)?;
    match (args.operator, args.worker_keys) {
        (Some(operator), _) => as_operator(context, location, operator, args.key).await,
        (None, Some(file)) => as_worker(context, location, &file, args.key).await,
        (None, None) => Err(Kind::Usage.because("give --operator or --worker-keys")),
    }
}

async fn as_worker(context: &Context, location: Location, file: &Path, key: Option<PublicKey>) -> Result<()> {
    let home = &context.setup.home;
    let text = read_text(file, LARGEST_KEY_FILE)?;
    let keys = InstallationKeys::parse(home, &text).map_err(|error| error.within(file.display()))?;
    let join = async |setup| App::join_as_worker(Setup { location, ..setup }, keys, key).await;
    let app = context.app_to_join(join).await?;
    let store = app.store.location();
    if let Some(warning) = store.unprotected() {
        output::warn(warning);
    }
    context.print(&json!({ "store": store.to_string(), "installation": app.keys.pinned() }), || {
        vec![
            line(format!("This home now uses {store}, and holds the installation's keys.")),
            line("Set the systems' credentials in its environment, and run `indoubt serve`."),
        ]
    })
}

async fn as_operator(context: &Context, location: Location, operator: Name, key: Option<PublicKey>) -> Result<()> {
    let home = &context.setup.home;
    let remembered = location.in_full();
    let app = context.app_to_join(async |setup| App::open_unverified(Setup { location, ..setup }).await).await?;
    let directory = app.registry.directory().await?;
    let installation = directory.installation.ok_or_else(|| app.store.location().not_set_up())?;
    if key.is_some_and(|key| key != installation) {
        return Err(Kind::Forbidden
            .because(format!("{} belongs to another installation than --key names", app.store.location())));
    }
    let public_key = home.operator_key_or_new(&operator, &*context.setup.rng)?.public();
    let is_added = match directory.operators.get(&operator) {
        Some(taken) if taken.public_key != public_key => {
            return Err(Kind::Conflict
                .because(format!("the operator's name {operator} is taken"))
                .hint("Choose another."));
        }
        known => known.is_some(),
    };
    home.pin(installation)?;
    home.save_settings(&Settings {
        operator: Some(operator.clone()),
        store: Some(remembered),
        server: None,
        ..home.settings()?
    })?;
    app.store.location().unprotected().iter().for_each(|warning| output::warn(warning));
    report(
        context,
        &app.store.location().to_string(),
        Joined { name: operator, public_key, installation, added: is_added },
    )
}

async fn on_server(context: &Context, Join { url, operator, ca_file, key, .. }: Join) -> Result<()> {
    let home = &context.setup.home;
    let name = operator
        .ok_or_else(|| Kind::Usage.because("a worker needs the store itself").hint("Give its postgres:// URL."))?;
    let server = MetServer::at(context, &url, ca_file.as_deref(), key).await?;
    let installation = server.installation;
    let public_key = home.operator_key_or_new(&name, &*context.setup.rng)?.public();
    let service = context.remote_service(server.address.clone(), installation, name.clone())?;
    let added = match service.connect(Patience::Command).await {
        Err(error) if error.kind == Kind::Unauthenticated => false,
        connected => connected.map(|_| true)?,
    };
    server.save_for(context, &name)?;
    report(context, &server.address.url, Joined { name, public_key, installation, added })
}

#[derive(Serialize)]
struct Joined {
    name: Name,
    public_key: PublicKey,
    installation: PublicKey,
    added: bool,
}

fn report(context: &Context, place: &str, joined: Joined) -> Result<()> {
    let Joined { name, public_key, .. } = &joined;
    context.print(&joined, || match joined.added {
        true => vec![line(format!("This home now uses {place}. `indoubt` opens the workbench."))],
        false => vec![
            line(format!("This home now uses {place}, and holds your key. Ask an admin to run:")),
            line(""),
            line(format!("  indoubt operators add {name} --role support,approver --public-key {public_key}")),
            line(""),
            line("That line gives every tenant, unless the admin adds --tenant NAME."),
            line("Then `indoubt` opens the workbench."),
        ],
    })
}
