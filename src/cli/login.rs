//! `indoubt login` and `indoubt logout`

use std::path::PathBuf;

use jiff::tz::TimeZone;
use serde_json::json;

use super::context::Context;
use super::output::{self, line};
use super::server_home::MetServer;
use crate::connector::authorities_in;
use crate::domain::log::chain::{PublicKey, Purpose};
use crate::domain::types::principal::{Operator, Rights};
use crate::domain::value::error::{Kind, Result};
use crate::home::{OperatorKey, StoredKey};
use crate::sign_in::{Invitation, KeyRequest, ProviderHttp, Welcome, identity_token, nonce};

#[derive(clap::Args)]
pub struct Login {
    /// The https:// address of the team's `indoubt serve` [default: the one of your last login]
    url: Option<String>,
    /// Trust only the CAs in this PEM file for the server's certificate, and also these for the provider's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The installation's public key, from `indoubt audit key` [default: trust what is at the address]
    #[arg(long, value_name = "HEX")]
    key: Option<PublicKey>,
}

pub async fn login(context: &Context, Login { url, ca_file, key }: Login) -> Result<()> {
    let url = url.or(context.server.clone()).ok_or_else(|| {
        Kind::Usage.because("this home knows no server yet").hint("Give its address: `indoubt login https://...`.")
    })?;
    let server = MetServer::at(context, &url, ca_file.as_deref(), key).await?;
    let sso = server.address.sso_client().await?;
    let authorities = server.authorities.as_ref().map(|pem| authorities_in(pem.as_bytes(), "the CA file"));
    let authorities = authorities.transpose().map_err(|why| Kind::Invalid.because(why))?.unwrap_or_default();
    let provider = ProviderHttp::new(&sso.issuer, authorities)?;

    let key = OperatorKey::generate(&*context.setup.rng);
    let invite = |Invitation { url, code }: Invitation| {
        output::note(&format!("To sign in, open this page in any browser, and confirm the code {code}:"));
        output::note(&format!("  {url}"));
    };
    let id_token = identity_token(&provider, &sso, &nonce(server.installation, key.public()), invite).await?;
    let request = KeyRequest { installation: server.installation, public_key: key.public(), id_token };
    let Welcome { operator, until } = server.address.sign_in(&key.sign(Purpose::SignIn, &request)).await?;

    context.setup.home.save_operator_key(&operator.name, &StoredKey::Bare(key))?;
    server.save_for(context, &operator.name)?;
    let Operator { name, roles, groups, tenants, .. } = &operator;
    context.print(
        &json!({ "name": name, "roles": roles, "groups": groups, "tenants": tenants, "until": until }),
        || {
            let until = until.local(&TimeZone::system(), context.setup.clock.now());
            let rights = Vec::from_iter(operator.rights().iter().map(Rights::in_words)).join("; ");
            vec![
                line(format!("You are signed in as {name} until {until}: {rights}.")),
                line("`indoubt` opens the workbench."),
            ]
        },
    )
}

pub async fn logout(context: &Context) -> Result<()> {
    let session = context.session().await?;
    session.sign_out().await?;
    context.print(&json!({ "name": session.name, "signed_out": true }), || {
        vec![line("You are signed out on every machine.")]
    })
}
