//! `indoubt init`

use super::Context;
use super::output::line;
use crate::domain::error::Result;
use crate::domain::ids::Name;
use crate::site::Site;

#[derive(clap::Args)]
pub struct Init {
    /// The first operator's name [default: your login name]
    #[arg(long, value_name = "NAME")]
    operator: Option<Name>,
}

pub async fn run(context: &Context, args: Init) -> Result<()> {
    let login = std::env::var("USER").ok().and_then(|login| login.parse().ok());
    let operator = args.operator.or(context.globals.acting.clone()).or(login).map_or_else(|| "admin".parse(), Ok)?;
    let site = context.site_from(async |setup| Site::init(setup, operator.clone()).await).await?;
    let (home, store) = (site.setup.home.path().display().to_string(), site.store.location().to_string());
    let data = serde_json::json!({ "home": home, "store": store, "operator": operator, "public_key": site.pinned() });
    context.print(&data, || {
        vec![
            line(format!("Made the home {home}, with the store {store} and the operator {operator}.")),
            line("Back up its `keys` folder: without it, the record cannot be added to."),
            line(""),
            line(format!("1. Describe your systems in {}", site.setup.home.contract_file().display())),
            line("2. indoubt contract apply"),
            line("3. indoubt agents add NAME --tenant TENANT --allow 'refund.*'"),
            line("4. indoubt serve, and in another terminal indoubt"),
        ]
    })
}
