//! `indoubt operators`

use crate::domain::value::ids::GroupName;
use crate::domain::value::text::list;
use serde_json::json;

use super::output::{self, line, table};
use super::words::word;
use super::{Context, passphrase};
use crate::domain::log::chain::PublicKey;
use crate::domain::types::principal::{Operator, Rights, Role, tenants_in_words};
use crate::domain::value::error::Result;
use crate::domain::value::ids::{Name, Tenant};
use crate::home::Settings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add an operator
    Add(Box<Add>),
    /// List the operators
    List,
    /// Set the groups that an operator is in
    Groups {
        name: Name,
        /// All their groups. With none, they are in no group
        #[arg(value_delimiter = ',', value_name = "GROUP")]
        groups: Vec<GroupName>,
    },
    /// Revoke an operator. Their approvals that have not been used are void
    Revoke { name: Name },
    /// End a person's sign-ins on every machine, as for a lost laptop. They can sign in again
    SignOut { name: Name },
    /// Make your key in this home, and print the public half for an admin to add
    Keygen { name: Name },
    /// Lock your key with a passphrase, or change it
    Passphrase {
        /// Leave the key with none
        #[arg(long)]
        remove: bool,
    },
}

#[derive(clap::Args)]
pub struct Add {
    name: Name,
    /// What they may do
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',', value_parser = word::<Role>())]
    role: Vec<Role>,
    /// Whose cases they see [default: every tenant]
    #[arg(long, num_args = 1.., value_delimiter = ',')]
    tenant: Vec<Tenant>,
    /// The groups that they approve for, where a rule names one with `by`
    #[arg(long, num_args = 1.., value_delimiter = ',')]
    group: Vec<GroupName>,
    /// What `operators keygen` printed on their machine [default: make a key in this home]
    #[arg(long, value_name = "HEX")]
    public_key: Option<PublicKey>,
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Add(add) => {
            let app = context.app().await?;
            let Add { name, role, tenant, group, public_key } = *add;
            app.admin.add_operator(&context.operator()?, &name, &role, &tenant, &group, public_key).await?;
            let how = match public_key {
                Some(_) => "They act from the home that holds their key.".to_owned(),
                None => format!("Their key is in this home: they act with `--as {name}`."),
            };
            context
                .print(app.registry.directory().await?.operator(&name)?, || vec![line(format!("Added {name}. {how}"))])
        }
        Command::Revoke { name } => {
            context.app().await?.admin.revoke_operator(&context.operator()?, &name).await?;
            context.print(&json!({ "name": name, "revoked": true }), || vec![line(format!("Revoked {name}."))])
        }
        Command::Groups { name, groups } => {
            context.app().await?.admin.set_groups(&context.operator()?, &name, &groups).await?;
            let named = if groups.is_empty() { "no group".into() } else { list(groups.iter().map(GroupName::as_str)) };
            context
                .print(&json!({ "name": name, "groups": groups }), || vec![line(format!("{name} is now in {named}."))])
        }
        Command::SignOut { name } => {
            context.app().await?.admin.sign_out(&context.operator()?, &name).await?;
            context.print(&json!({ "name": name, "signed_out": true }), || vec![line(format!("Signed {name} out."))])
        }
        Command::Keygen { name } => keygen(context, &name),
        Command::Passphrase { remove } => passphrase::change(context, remove),
        Command::List => {
            let operators = context.session().await?.operators().await?;
            let rows = operators.iter().flat_map(rows);
            context.print(&operators, || table(["NAME", "ROLES", "GROUPS", "TENANTS", "STATUS"], rows, "No operators."))
        }
    }
}

fn keygen(context: &Context, name: &Name) -> Result<()> {
    let home = &context.setup.home;
    let public_key = home.operator_key_or_new(name, &*context.setup.rng)?.public();
    let settings = home.settings()?;
    if settings.operator.is_none() {
        home.save_settings(&Settings { operator: Some(name.clone()), ..settings })?;
    }
    context.print(&json!({ "name": name, "public_key": public_key }), || vec![line(public_key.to_string())])?;
    output::note(&format!(
        "An admin adds you with `indoubt operators add {name} --role ROLE --public-key` and that key."
    ));
    Ok(())
}

/// One for each of a person's groups at the provider, since each gives its roles only for its own tenants.
fn rows(operator: &Operator) -> Vec<[String; 5]> {
    let status = match operator.account {
        _ if operator.revoked => "revoked",
        Some(_) => "signs in",
        None => "active",
    };
    let mut rights = operator.rights();
    if rights.is_empty() {
        // Whoever sees only some tenants is not told of the provider's groups.
        let Operator { roles, groups, tenants, .. } = operator.clone();
        rights.push(Rights { roles, groups, tenants });
    }
    let row = |rights: Rights| {
        let roles: Vec<String> = rights.roles.iter().map(Role::to_string).collect();
        let groups: Vec<&str> = rights.groups.iter().map(GroupName::as_str).collect();
        [operator.name.to_string(), roles.join(" "), groups.join(" "), tenants_in_words(&rights.tenants), status.into()]
    };
    rights.into_iter().map(row).collect()
}
