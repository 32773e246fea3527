//! Binds a key to the person whom an identity token names, by an event in the installation's chain.

use crate::domain::value::clock::Clock;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::provider::{Metadata, ProviderHttp};
use super::token::Vouched;
use super::{KeyRequest, Welcome, nonce};
use crate::app::App;
use crate::contract::{Contract, Sso, SsoClient};
use crate::domain::log::chain::Purpose;
use crate::domain::log::event::{Actor, EventKind};
use crate::domain::state::directory::Directory;
use crate::domain::types::decision::Signed;
use crate::domain::types::principal::{Account, Operator};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::payload::Payloads;
use crate::registry::Registry;
use crate::registry::changes::directory_keeps_changing;
use crate::store::MOST_CONFLICTS;

/// Anyone can ask to sign in, and must not be able to have the provider called without end. A key that the provider
/// has added is known after this long.
const PROVIDER_KEPT_FOR: Duration = Duration::from_secs(10);

pub struct SignIns {
    registry: Arc<Registry>,
    provider: Mutex<Option<KnownProvider>>,
    /// Those who sign in at the same moment would otherwise race for the head of the chain.
    turn: Mutex<()>,
}

struct KnownProvider {
    /// The `issuer` and `ca_file` that it was read with.
    settings: (String, Option<String>),
    read_at: Instant,
    metadata: Result<Arc<Metadata>>,
}

fn sso_of(contract: &Contract) -> Result<&Sso> {
    contract.sso.as_ref().ok_or_else(|| {
        Kind::NotFound
            .because("this installation has no sign-in")
            .hint("Use `indoubt join URL --operator NAME`, or have an admin add `[sso]` to the contract.")
    })
}

impl SignIns {
    pub fn new(app: &App) -> SignIns {
        SignIns { registry: app.registry.clone(), provider: Mutex::default(), turn: Mutex::default() }
    }

    pub async fn client(&self) -> Result<SsoClient> {
        Ok(sso_of(&*self.registry.newest_contract().await?)?.client.clone())
    }

    pub async fn admit(&self, signed: &Signed) -> Result<Welcome> {
        let outcome = self.check_and_record(signed).await;
        match &outcome {
            Ok(welcome) => tracing::info!(operator = %welcome.operator.name, "signed in"),
            // The cause can quote a token that anyone has sent.
            Err(error) => tracing::info!(cause = ?error.cause, "a sign-in was refused"),
        }
        outcome
    }

    async fn check_and_record(&self, signed: &Signed) -> Result<Welcome> {
        let request: KeyRequest =
            signed.read().map_err(|_| Kind::Malformed.because("this is no request to sign in"))?;
        let installation = self.registry.directory().await?.installation;
        if !signed.is_by(Purpose::SignIn, &request.public_key) || installation != Some(request.installation) {
            return Err(Kind::Unauthenticated.because("the key has not signed this request for this installation"));
        }
        let provider = self.provider(sso_of(&*self.registry.newest_contract().await?)?).await?;
        let _turn = self.turn.lock().await;
        for _ in 0..MOST_CONFLICTS {
            if let Some(welcome) = self.try_to_admit(&request, &provider).await? {
                return Ok(welcome);
            }
        }
        Err(directory_keeps_changing())
    }

    /// `None` if the directory has changed meanwhile.
    async fn try_to_admit(&self, request: &KeyRequest, provider: &Metadata) -> Result<Option<Welcome>> {
        let directory = self.registry.directory().await?;
        let contract = self.registry.contract(directory.contract_version()).await?;
        let sso = sso_of(&contract)?;
        if provider.issuer().as_str() != sso.client.issuer {
            return Err(Kind::Conflict.because("the provider has just been changed").hint("Try again."));
        }
        let now = self.registry.clock.now();
        let vouched =
            Vouched::check(&request.id_token, sso, provider, &nonce(request.installation, request.public_key), now)?;
        let name = match holder_of(&vouched.account, &directory) {
            Some(known) => directory.operator(&known.name)?.name.clone(),
            None if vouched.account.rights.is_empty() => return Err(vouched.why_no_role(sso)),
            None => require_free(vouched.name(sso)?, sso, &directory)?,
        };
        if directory.sign_ins_of(&name).iter().any(|earlier| earlier.token == vouched.digest) {
            return Err(Kind::Unauthenticated.because("this identity token has been used before"));
        }
        let keys = directory.sign_ins.values().flat_map(|all| all.iter().map(|sign_in| sign_in.public_key));
        if keys.chain(directory.operators.values().map(|it| it.public_key)).any(|key| key == request.public_key) {
            return Err(Kind::Conflict.because("that key has been used before, and each sign-in needs a new one"));
        }

        let actor = Actor::Operator(name.clone());
        let Some(operator) = Operator::of_account(name.clone(), vouched.account.clone(), request.public_key) else {
            self.registry.take_rights(actor, &name, |_, _| false, "the provider gives them no role any more").await?;
            return Err(vouched.why_no_role(sso));
        };
        let until = now + sso.lasts;
        let event = EventKind::SignedIn { operator: operator.clone(), until, token: vouched.digest };
        let is_recorded = self.registry.append(actor, directory.version, vec![event], Payloads::default()).await?;
        Ok(is_recorded.then_some(Welcome { operator, until }))
    }

    async fn provider(&self, sso: &Sso) -> Result<Arc<Metadata>> {
        let settings = (sso.client.issuer.clone(), sso.ca_file.clone());
        let mut known = self.provider.lock().await;
        if let Some(known) =
            known.as_ref().filter(|it| it.settings == settings && it.read_at.elapsed() < PROVIDER_KEPT_FOR)
        {
            return known.metadata.clone();
        }
        let metadata = ProviderHttp::of_server(sso)?.discover().await.map(Arc::new);
        known.insert(KnownProvider { settings, read_at: Instant::now(), metadata }).metadata.clone()
    }
}

/// A person is known by their subject at the provider, since an address can change or pass to someone else.
fn holder_of<'a>(account: &Account, directory: &'a Directory) -> Option<&'a Operator> {
    let is_same = |other: &Account| other.issuer == account.issuer && other.subject == account.subject;
    directory.operators.values().find(|operator| operator.account.as_ref().is_some_and(is_same))
}

/// A new provider, or a new client there, gives everyone a new subject. Each person then keeps their name.
fn require_free(name: Name, sso: &Sso, directory: &Directory) -> Result<Name> {
    let earlier = directory.operators.get(&name).and_then(|operator| operator.account.as_ref());
    if earlier.is_some_and(|account| !sso.is_provider_of(account)) {
        return directory.operator(&name).map(|_| name.clone());
    }
    if directory.is_name_taken(&name) {
        return Err(Kind::Conflict
            .because(format!("the name {name} belongs to another operator"))
            .hint("A name is never used twice. An admin can give you another at the provider."));
    }
    Ok(name)
}
