//! A sandbox shop and a scripted agent. The demo's cases come from the real engine, through the public API.

mod books;
mod cast;
mod clock;
mod fault;
mod script;
mod shop;

use std::sync::Arc;

use jiff::tz::TimeZone;
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::admin::NewAgent;
use crate::api;
use crate::app::{App, Setup};
use crate::domain::types::principal::Role;
use crate::domain::types::step::Tier;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::Name;
use crate::domain::value::time::Span;
use crate::home::{Home, Settings};
use crate::operator::OperatorSession;
use crate::store::Store;
use crate::worker::Worker;
use cast::{AGENTS, Cast, DAYS_OF_HISTORY};

pub use books::Effect;
pub use fault::Fault;
pub use shop::{Received, Shop};

/// The shop's contract. It takes the shop's address and keys from [`Shop::env`].
pub const CONTRACT: &str = include_str!("../../fixtures/demo/contract.toml");

/// What only the demo needs of it.
const LATER: &str = include_str!("../../fixtures/demo/later.toml");

const GRANTS: &str = "refund.* invoice.* order* mail.* text.* stock.reserve waybill.create voucher.give payout.* label.* \
    goodwill.* \
    slot.book points.* ticket.* coupon.issue";

pub struct Demo {
    /// The operator's session, then a colleague's.
    pub sessions: Vec<Arc<OperatorSession>>,
    pub shop: Shop,
    store: Arc<Store>,
    tasks: JoinSet<()>,
    _home: TempDir,
}

impl Demo {
    /// Returns once the opening cases stand in their queues.
    pub async fn start() -> Result<Demo> {
        let home = tempfile::Builder::new().prefix("indoubt-demo-").tempdir();
        let home = home.map_err(|error| Kind::Unavailable.because(format!("cannot make the demo's home: {error}")))?;
        let shop = Shop::open().await?;
        let clock = shop.clock();
        clock.set_back(Span::hours(24 * DAYS_OF_HISTORY));
        let setup =
            Setup { env: shop.env(), clock: clock.clone(), ..Setup::real(Home::at(Some(home.path().into()))?, None) };
        let (you, colleague): (Name, Name) = ("mei".parse()?, "noor".parse()?);
        let app = App::init(setup, you.clone()).await?;
        app.setup.home.save_settings(&Settings { anchor_every: Some("5s".into()), ..app.setup.home.settings()? })?;
        app.admin
            .add_operator(&you, &colleague, &[Role::Support, Role::Approver, Role::BatchApprover], &[], &[], None)
            .await?;
        app.admin.apply_contract(&you, &format!("{CONTRACT}\n{LATER}"), "the demo's contract").await?;
        let mut tokens = Vec::new();
        for name in AGENTS {
            let allow = GRANTS.split(' ').map(Into::into).collect();
            let agent = NewAgent { name: name.parse()?, tenant: "acme".parse()?, allow, max_tier: Tier::External };
            tokens.push((name, app.admin.add_agent(&you, &agent).await?));
        }
        let listener = api::listen("127.0.0.1:0", api::Protection::None).await?;
        let address = listener.address;
        shop.call_back_to(format!("http://{address}/v1/callbacks/bank"));
        let mut sessions = Vec::new();
        for name in [you, colleague] {
            sessions.push(Arc::new(OperatorSession::open(&app, name, TimeZone::system()).await?));
        }
        let mut tasks = JoinSet::new();
        tasks.spawn(api::serve(
            app.clone(),
            listener,
            crate::mcp::GuardedServers::start(),
            api::Connections::default(),
        ));
        let worker = Worker::new(&app)?;
        tasks.spawn(worker.clone().serve(std::future::pending()));
        let cast = Cast::new(address, tokens, shop.clone(), app.store.clone(), sessions.clone(), worker);
        let mut demo = Demo { sessions, shop, store: app.store.clone(), tasks, _home: home };
        match async {
            cast.play_history().await?;
            cast.play_opening().await
        }
        .await
        {
            Ok(()) => drop(demo.tasks.spawn(cast.keep_arriving())),
            Err(error) => {
                demo.end().await;
                return Err(error.within("the demo could not be set up"));
            }
        }
        Ok(demo)
    }

    /// Stops at once, since nothing here is worth keeping, and removes the home.
    pub async fn end(mut self) {
        self.tasks.shutdown().await;
        self.store.close().await;
    }
}
