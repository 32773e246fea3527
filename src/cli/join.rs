//! `indoubt join`

use serde_json::json;

use super::Context;
use super::output::{self, line};
use crate::domain::chain::PublicKey;
use crate::domain::error::{Kind, Result};
use crate::domain::ids::Name;
use crate::keys::Settings;
use crate::site::{Setup, Site};
use crate::store::Location;

#[derive(clap::Args)]
pub struct Join {
    /// The team's store, as postgres://...
    url: String,
    /// Your name
    #[arg(long, value_name = "NAME")]
    operator: Name,
    /// The installation's public key, from `indoubt audit key` [default: trust the store]
    #[arg(long, value_name = "HEX")]
    key: Option<PublicKey>,
}

pub async fn run(context: &Context, Join { url, operator, key }: Join) -> Result<()> {
    let (home, location) = (&context.setup.home, Location::parse(&url)?);
    let remembered = location.in_full();
    let site = context.site_from(async |setup| Site::open_unverified(Setup { location, ..setup }).await).await?;
    let roster = site.roster().await?;
    let installation = roster.installation.ok_or_else(|| site.store.location().not_set_up())?;
    if key.is_some_and(|key| key != installation) {
        return Err(Kind::Forbidden
            .because(format!("{} belongs to another installation than --key names", site.store.location())));
    }
    let public_key = home.operator_key_or_new(&operator, &*context.setup.world)?.public();
    let is_added = match roster.operators.get(&operator) {
        Some(taken) if taken.public_key != public_key => {
            return Err(Kind::Conflict
                .because(format!("the operator's name {operator} is taken"))
                .hint("Choose another."));
        }
        known => known.is_some(),
    };
    home.pin(installation)?;
    home.save_settings(&Settings { operator: Some(operator.clone()), store: Some(remembered), ..home.settings()? })?;
    site.store.location().unprotected().iter().for_each(|warning| output::warn(warning));
    let add = format!("indoubt operators add {operator} --role support,approver --public-key {public_key}");
    let data = json!({ "name": operator, "public_key": public_key, "installation": installation, "added": is_added });
    context.print(&data, || match is_added {
        true => vec![line(format!("This home now uses {}. `indoubt` opens the workbench.", site.store.location()))],
        false => vec![
            line(format!("This home now uses {}, and holds your key. Ask an admin to run:", site.store.location())),
            line(""),
            line(format!("  {add}")),
            line(""),
            line("Then `indoubt` opens the workbench."),
        ],
    })
}
