//! `indoubt doctor`

use crate::contract::system::kind::SystemKind;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;

use super::Context;
use super::output::table;
use crate::app::App;
use crate::contract::{Access, Sso, System};
use crate::domain::call::endpoint::Endpoint;
use crate::domain::types::breaker::sign_of_outage;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::text::{count, list, sentence};
use crate::operator::Status;
use crate::sign_in::ProviderHttp;

const CONNECT_WITHIN: Duration = Duration::from_secs(3);

crate::domain::words! {
    pub enum Grade { Ok, Warning, Fault }
}

/// An error is a fault.
type Finding = Result<(Grade, String)>;

#[derive(Serialize)]
struct Check {
    check: String,
    grade: Grade,
    message: String,
}

impl Check {
    fn of(check: impl Into<String>, finding: Finding) -> Check {
        let (grade, message) = finding.unwrap_or_else(|error| (Grade::Fault, error.in_full()));
        Check { check: check.into(), grade, message }
    }
}

/// `warning` if there is one, and else `fine`.
fn unless(warning: Option<impl AsRef<str>>, fine: String) -> Finding {
    Ok(warning.map_or((Grade::Ok, fine), |warning| (Grade::Warning, sentence(warning.as_ref()))))
}

pub async fn run(context: &Context) -> Result<()> {
    let mut checks = vec![Check::of("home", home(context))];
    match context.local_app().await {
        Err(error) => checks.push(Check::of("store", Err(error))),
        Ok(None) => checks.push(Check::of("server", server(context).await)),
        Ok(Some(app)) => {
            checks.extend([
                Check::of("store", store(app).await),
                Check::of("durability", durability(app).await),
                Check::of("keys", keys(context, app).await),
                Check::of("contract", contract(context, app).await),
                Check::of("workers", workers(context, app).await),
                Check::of("anchors", anchors(app).await),
            ]);
            // A teammate's home has no business with the systems.
            if let (Ok(contract), Ok(_)) = (app.registry.newest_contract().await, app.keys.require()) {
                if let Some(sso) = &contract.sso {
                    checks.push(Check::of("sign-in", sign_in(sso).await));
                }
                let each =
                    contract.systems.iter().filter(|(_, it)| it.guard.is_none() && it.kind != SystemKind::Caller);
                let each = each.map(async |(name, it)| Check::of(format!("system {name}"), system(app, it).await));
                checks.extend(join_all(each).await);
            }
        }
    }
    let row = |it: &Check| [it.check.clone(), it.grade.to_string(), it.message.clone()];
    context.print(&checks, || table(["CHECK", "RESULT", ""], checks.iter().map(row), ""))?;
    match checks.iter().filter(|check| check.grade == Grade::Fault).count() {
        0 => Ok(()),
        faults => Err(Kind::Unavailable.because(format!("it found {}", count(faults, "fault")))),
    }
}

fn home(context: &Context) -> Finding {
    let path = context.setup.home.path();
    let unfit = |error| Kind::Unavailable.because(format!("cannot write in {}: {error}", path.display()));
    tempfile::tempfile_in(path).map_err(unfit)?;
    context.workbench().map(|_| (Grade::Ok, path.display().to_string()))
}

async fn server(context: &Context) -> Finding {
    let session = context.session().await?;
    let (operator, status) = (session.operator().await?, session.status().await?);
    let url = context.server.as_deref().unwrap_or_default();
    unless(status.warning, format!("{url} takes the key of {}, for {}.", operator.name, operator.reach()))
}

async fn store(app: &App) -> Finding {
    let location = app.store.location();
    let events = app.store.stamp().await?;
    app.store.check_itself().await?;
    // A teammate's role may not write there, and that home commits nothing.
    if app.keys.require().is_ok() {
        app.store.test_write().await.map_err(|error| error.within("nothing can be committed"))?;
    }
    if let Some((_, fault)) = app.store.altered_indexes().await?.into_iter().next() {
        return Err(Kind::Damaged.because(fault).hint("Run `indoubt store rebuild`."));
    }
    unless(location.unprotected(), format!("{location} has {}.", count(events as usize, "event")))
}

async fn durability(app: &App) -> Finding {
    unless(app.store.durability_risk().await?, "Each commit waits for the disk.".into())
}

/// Who acts from this home. `None` in a home that only runs a worker.
fn operator(context: &Context, app: &App) -> Result<Option<Name>> {
    match context.operator() {
        Err(error) if error.kind == Kind::Usage && app.keys.require().is_ok() => Ok(None),
        named => named.map(Some),
    }
}

async fn keys(context: &Context, app: &App) -> Finding {
    let home = &app.setup.home;
    let folder = home.path().join("keys");
    let is_open = folder.metadata().is_ok_and(|it| it.permissions().mode() & 0o077 != 0);
    let mut warning = is_open.then(|| format!("others can look into {}: run `chmod 700` on it", folder.display()));
    let Some(name) = operator(context, app)? else {
        let copied = home.operators();
        if !copied.is_empty() {
            let names = list(copied.iter().map(Name::to_string));
            let folder = folder.join("operators");
            warning = Some(format!("a worker needs no operator's key: remove {names} from {}", folder.display()));
        }
        return unless(warning, "The installation's only, so this home sends and never decides.".into());
    };
    app.identity.identify(&name).await?;
    let reach = if app.keys.require().is_ok() {
        "and the installation's"
    } else {
        "only, so this home decides and never sends"
    };
    unless(warning, format!("The key of {name} {reach}."))
}

async fn contract(context: &Context, app: &App) -> Finding {
    let (directory, contract) = (app.registry.directory().await?, app.registry.newest_contract().await?);
    let warning = context.unapplied_contract().await?.or(contract.warnings_of_names(&directory).into_iter().next());
    unless(
        warning,
        format!("Version {}, with {}.", directory.contract_version(), count(contract.actions.len(), "action")),
    )
}

async fn sign_in(sso: &Sso) -> Finding {
    ProviderHttp::of_server(sso)?.try_device_flow(&sso.client).await?;
    Ok((Grade::Ok, format!("{} begins a sign-in for `{}`.", sso.client.issuer, sso.client.client_id)))
}

async fn workers(context: &Context, app: &App) -> Finding {
    let running = app.store.live_workers(app.now()).await?;
    let status = match operator(context, app)? {
        Some(_) => context.session().await?.status().await?,
        None => Status::of_workers(&app.store, app.now()).await?,
    };
    match status.warning {
        Some(trouble) if status.record_in_trouble => Ok((Grade::Fault, trouble)),
        warning => unless(app.registry.clock_trouble().await?.or(warning), format!("{running} running.")),
    }
}

async fn anchors(app: &App) -> Finding {
    app.integrity.require_unheld(true).await?;
    let newest = app.integrity.newest_anchor(true).await?.or(app.store.noted_anchor().await?);
    let every = app.integrity.anchor_every()?;
    let places = app.integrity.places()?;
    let warning = match newest.map(|anchor| app.now() - anchor.anchored_at) {
        None => "there is none yet: run `indoubt audit anchor`".into(),
        Some(age) if age > every + every => format!("the newest is {} old", age.brief()),
        Some(_) if places.len() == 1 && app.keys.require().is_ok() => {
            "they lie only in this home: set `anchor_to` in settings.toml to a place elsewhere".to_owned()
        }
        Some(age) => return Ok((Grade::Ok, format!("The newest is {} old.", age.brief()))),
    };
    Ok((Grade::Warning, sentence(&warning)))
}

/// It makes the system's `health` request, or else only connects.
async fn system(app: &App, system: &System) -> Finding {
    let endpoint = |access| system.endpoint(None, access, &app.setup.env).map(|it| app.connector.in_home(it));
    let read = match endpoint(Access::Write).and(endpoint(Access::Read)) {
        Ok(read) => read,
        Err(why) => return Ok((Grade::Warning, sentence(&format!("it cannot be called from this shell: {why}")))),
    };
    let (trouble, fine) = match &system.health {
        Some(health) => (sign_of_outage(&app.connector.ask(&read, health).await), "It answers its `health` request."),
        None if read.url().is_empty() => (None, "It is a program, and was not started."),
        None => (connect(&read).await.err(), "It takes a connection."),
    };
    trouble.map_or(Ok((Grade::Ok, fine.into())), |why| Err(Kind::Unavailable.because(why)))
}

async fn connect(endpoint: &Endpoint) -> Result<(), String> {
    let url =
        url::Url::parse(endpoint.proxy.as_deref().unwrap_or(endpoint.url())).map_err(|error| error.to_string())?;
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    match tokio::time::timeout(CONNECT_WITHIN, tokio::net::TcpStream::connect(&address)).await {
        Ok(connected) => connected.map(drop).map_err(|error| format!("cannot connect to {address}: {}", error.kind())),
        Err(_) => Err(format!("{address} does not answer")),
    }
}
