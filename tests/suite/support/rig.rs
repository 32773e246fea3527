//! One installation with its shop, driven a step at a time. The real binary can share its home.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use indoubt::admin::NewAgent;
use indoubt::agent::{Accepted, AgentSession, Submission};
use indoubt::app::{App, Setup};
use indoubt::audit::Verification;
use indoubt::demo::{CONTRACT, Shop};
use indoubt::domain::projection::filter::Order;
use indoubt::domain::state::run::Run;
use indoubt::domain::types::case::{CaseKind, Remedy};
use indoubt::domain::types::command::RunOrder;
use indoubt::domain::types::decision::Via;
use indoubt::domain::types::principal::Role;
use indoubt::domain::types::step::Tier;
use indoubt::domain::value::clock::Clock;
use indoubt::domain::value::error::Result;
use indoubt::domain::value::ids::{DecisionId, RunId};
use indoubt::domain::value::time::{Span, Time};
use indoubt::home::{Home, SystemClock};
use indoubt::operator::remote::Patience;
use indoubt::operator::{CaseRow, Choice, Listed, OperatorSession, Page};
use indoubt::store::Location;
use indoubt::worker::Worker;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::clock::TestClock;
use super::over_json::OverJson;
use super::{Db, database, invariants};

pub struct Rig {
    pub app: Arc<App>,
    pub shop: Shop,
    pub clock: Arc<TestClock>,
    pub worker: Arc<Worker>,
    /// The token of the agent `bot`, of the tenant `acme`.
    pub token: String,
    /// Has every role.
    pub mei: Arc<OperatorSession>,
    /// Support and approver.
    pub noor: Arc<OperatorSession>,
    pub db: Db,
    home: TempDir,
    checked: AtomicBool,
}

impl Rig {
    pub async fn play(db: Db, story: impl AsyncFn(&Rig)) {
        let rig = Rig::at(db, SystemClock.now()).await;
        story(&rig).await;
        rig.finish().await;
    }

    pub async fn finish(self) {
        if self.checked.load(SeqCst) {
            assert_eq!(self.broken_invariants().await, [""; 0]);
        }
        self.app.store.close().await;
        self.db.remove().await;
    }

    pub async fn broken_invariants(&self) -> Vec<String> {
        invariants::broken(&self.app, &self.shop).await
    }

    pub async fn verified(&self) -> Verification {
        invariants::verified(&self.app).await
    }

    /// A home with only the key of the operator `name`, who has been added from it.
    pub async fn teammate(&self, name: &str, role: &str) -> TempDir {
        let home = TempDir::new().unwrap();
        let key = super::run(super::indoubt(home.path()).args(["operators", "keygen", name])).await.ok();
        self.cli(&format!("operators add {name} --role {role} --public-key {}", key.trim())).await.ok();
        home
    }

    /// For a story that damages the store, or writes to another system than the shop.
    pub fn skip_the_checker(&self) {
        self.checked.store(false, SeqCst);
    }

    pub async fn at(db: Db, time: Time) -> Rig {
        let (home, clock, shop) = (TempDir::new().unwrap(), Arc::new(TestClock::at(time)), Shop::open().await.unwrap());
        let location = Location::parse(&db.url(home.path())).unwrap();
        let setup = Setup::real(Home::at(Some(home.path().into())).unwrap(), Some(location));
        let (mei, noor) = ("mei".parse().unwrap(), "noor".parse().unwrap());
        let app =
            App::init(Setup { clock: clock.clone(), rng: clock.clone(), env: shop.env(), ..setup }, mei).await.unwrap();
        let mei = session(&app, "mei").await;
        app.admin.add_operator(&mei.name, &noor, &[Role::Support, Role::Approver], &[], &[], None).await.unwrap();
        let (worker, noor) = (Worker::new(&app).unwrap(), session(&app, "noor").await);
        let mut rig = Rig { app, shop, clock, worker, token: String::new(), mei, noor, db, home, checked: true.into() };
        rig.token = rig.add_agent("bot", "acme", "*", Tier::External).await;
        rig.amend_contract("", "").await;
        for charge in ["charges/ch_1", "charges/ch_2", "charges/ch_3"] {
            rig.shop.put(charge, json!({ "customer": "8841", "amount": 90_000, "refunded": 0 }));
        }
        rig.shop.put("orders/1001", json!({ "status": "new", "address": "first" }));
        rig.shop.put("accounts/8841", json!({ "name": "Okafor Catering", "terms": "net 30", "billed": 21_000 }));
        rig
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Applies the shop's contract with `old` replaced by `new`, and with no time-out that load could trip.
    pub async fn amend_contract(&self, old: &str, new: &str) {
        assert!(CONTRACT.contains(old), "the contract has no `{old}`");
        self.apply_contract(&CONTRACT.replace("timeout = \"1s\"", "").replacen(old, new, 1)).await;
    }

    /// Applies the shop's contract with `more` at its end.
    pub async fn extend_contract(&self, more: &str) {
        self.apply_contract(&format!("{}\n{more}", CONTRACT.replace("timeout = \"1s\"", ""))).await;
    }

    /// Waits for another process to bring the run to `states`.
    pub async fn until_it_is(&self, id: RunId, states: &str) {
        super::until(&format!("the run is `{states}`"), async || self.states(id).await == states).await;
    }

    /// Applies the shop's contract with a `[limits]` table.
    pub async fn limit(&self, limits: &str) {
        self.amend_contract("[systems.shop]", &format!("[limits]\n{limits}\n[systems.shop]")).await;
    }

    /// Applies a contract whose system `app` is `server`. The checker knows only the shop, and is left out.
    pub async fn connect(&self, server: &super::Listener, actions: &str) {
        self.skip_the_checker();
        self.apply_contract(&format!("[systems.app]\nurl = '{}'\n{actions}", server.url)).await;
    }

    pub async fn apply_contract(&self, text: &str) {
        self.app.admin.apply_contract(&self.mei.name, text, "contract").await.unwrap();
    }

    pub async fn add_agent(&self, name: &str, tenant: &str, allow: &str, max_tier: Tier) -> String {
        let (name, tenant) = (name.parse().unwrap(), tenant.parse().unwrap());
        self.app
            .admin
            .add_agent(&self.mei.name, &NewAgent { name, tenant, allow: vec![allow.into()], max_tier })
            .await
            .unwrap()
    }

    pub async fn add_operator(&self, name: &str, role: Role, tenants: &[&str]) -> Arc<OperatorSession> {
        let tenants: Vec<_> = tenants.iter().map(|tenant| tenant.parse().unwrap()).collect();
        self.app
            .admin
            .add_operator(&self.mei.name, &name.parse().unwrap(), &[role], &tenants, &[], None)
            .await
            .unwrap();
        session(&self.app, name).await
    }

    /// An approver for every tenant.
    pub async fn add_approver(&self, name: &str, groups: &[&str]) -> Arc<OperatorSession> {
        let groups: Vec<_> = groups.iter().map(|group| group.parse().unwrap()).collect();
        self.app
            .admin
            .add_operator(&self.mei.name, &name.parse().unwrap(), &[Role::Approver], &[], &groups, None)
            .await
            .unwrap();
        session(&self.app, name).await
    }

    /// Applies the shop's contract with the manual's rules: finance approves refunds above €100, and legal or risk too above €300.
    pub async fn ask_groups(&self, more: &str) {
        self.extend_contract(&format!("{}\n{more}", super::example("connect/approvals", "by = \"finance\""))).await;
    }

    pub fn fault(&self, fault: Value) {
        self.shop.add_fault(serde_json::from_value(fault).unwrap());
    }

    /// The shop's own record, in words.
    pub fn effects(&self) -> Vec<String> {
        self.shop.effects().into_iter().map(|effect| effect.words).collect()
    }

    /// Hands a run in, and does no work on it.
    pub async fn propose(&self, run: impl ToString) -> Result<Accepted> {
        self.clock.advance(Span::from_millis(1));
        AgentSession::with_token(&self.app, &self.token)
            .await?
            .submit(&Submission::parse(&run.to_string())?, None)
            .await
    }

    pub async fn submit(&self, run: impl ToString) -> RunId {
        let id = self.propose(run).await.unwrap().run.id;
        self.work().await;
        id
    }

    pub async fn approved(&self, run: impl ToString) -> RunId {
        let id = self.submit(run).await;
        self.decide(id, Remedy::Approve).await;
        id
    }

    /// Does all that is due by now.
    pub async fn work(&self) {
        self.worker.answer_questions().await.unwrap();
        self.worker.apply_decisions().await.unwrap();
        self.worker.empty_pools().await.unwrap();
        for _ in 0..1_000 {
            let due = self.app.store.due_by(self.app.now(), 1).await.unwrap();
            let freed = self.app.connector.freed(None, 1).await.unwrap().0;
            let Some(run) = due.first().map(|due| due.0).or(freed.first().map(|freed| freed.0)) else { return };
            self.worker.carry_on(run).await.unwrap();
        }
        panic!("the work never ends");
    }

    /// Lets time pass, stopping at each moment at which something is due.
    pub async fn pass(&self, span: Span) {
        let end = self.app.now() + span;
        loop {
            self.work().await;
            let due = self.app.store.due_by(end, 1).await.unwrap().first().map(|due| due.1);
            let opens = Some(self.app.connector.freed(None, 1).await.unwrap().1).filter(|at| *at <= end);
            let next = due.into_iter().chain(opens).min();
            self.clock.advance(next.unwrap_or(end) - self.app.now());
            if next.is_none() {
                return;
            }
        }
    }

    pub async fn run(&self, id: RunId) -> Run {
        self.app.store.run(id).await.unwrap()
    }

    /// The run as its agent is told of it.
    pub async fn report(&self, id: RunId) -> Value {
        serde_json::to_value(self.app.runs.report(&self.run(id).await).await.unwrap()).unwrap()
    }

    /// `partial: compensated failed`
    pub async fn states(&self, id: RunId) -> String {
        let run = self.run(id).await;
        format!("{}:{}", run.state, run.writes().map(|step| format!(" {}", step.state)).collect::<String>())
    }

    /// The bodies of the run's events.
    pub async fn events(&self, id: RunId) -> Vec<Value> {
        let events = self.app.store.run_events(id, 0).await.unwrap();
        events.iter().map(|event| serde_json::to_value(event).unwrap()).collect()
    }

    pub async fn order(&self, id: RunId, order: RunOrder) {
        let order = self.mei.order_run(id, order).await.unwrap();
        self.work().await;
        self.mei.until_taken(order).await.unwrap();
    }

    /// The open cases of `kinds`, or of all, as they are due.
    pub async fn queue(&self, kinds: &[CaseKind]) -> Vec<CaseRow> {
        self.mei.queue(Listed::new(kinds, ""), Order::Due, 10_000).await.unwrap()
    }

    /// The run's newest open case.
    pub async fn case(&self, id: RunId) -> Page {
        let case = self.run(id).await.cases().rev().find(|case| case.open).expect("an open case").id;
        self.mei.page(case).await.unwrap()
    }

    /// What the run's newest open case says of its situation.
    pub async fn situation(&self, id: RunId) -> String {
        Vec::from_iter(self.case(id).await.situation.iter().map(|note| note.text.clone())).join("\n")
    }

    pub async fn decide(&self, id: RunId, remedy: Remedy) {
        self.decide_as(&self.mei, id, remedy, &[]).await.unwrap();
    }

    pub async fn decide_as(
        &self,
        session: &OperatorSession,
        id: RunId,
        remedy: Remedy,
        set: &[(&str, &str)],
    ) -> Result<()> {
        let page = session.page(self.case(id).await.id).await?;
        let decision = hand_in(session, &page, remedy, set).await?;
        self.work().await;
        session.until_taken(decision).await
    }

    /// Records a decision that no worker has seen yet.
    pub async fn hand_in(&self, session: &OperatorSession, page: &Page, remedy: Remedy) -> Result<DecisionId> {
        hand_in(session, page, remedy, &[]).await
    }

    pub async fn sql(&self, statements: &str) -> Result<(), String> {
        database::execute(&self.db.url(self.home()), statements).await
    }
}

/// The same stories thus run on both implementations of the operator service: over HTTP on PostgreSQL, and on SQLite
/// in process, where they still check that nothing is lost in JSON. The benchmarks use neither layer.
async fn session(app: &Arc<App>, name: &str) -> Arc<OperatorSession> {
    let is_benchmark = env!("CARGO_CRATE_NAME") == "speed";
    if matches!(app.store.location(), Location::Postgres(_)) && !is_benchmark {
        return super::session_over_http(app, &super::serve_api(app).await, name, Patience::Command).await;
    }
    let session = OperatorSession::open(app, name.parse().unwrap(), TimeZone::UTC).await.unwrap();
    Arc::new(if is_benchmark { session } else { session.through(|local| Arc::new(OverJson(local))) })
}

pub(super) async fn hand_in(
    session: &OperatorSession,
    page: &Page,
    remedy: Remedy,
    set: &[(&str, &str)],
) -> Result<DecisionId> {
    let set = set.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    let mut choice = Choice { set, spent: Span::seconds(7), ..Choice::new(remedy, "Checked.", Via::Workbench) };
    choice.lines = indoubt::render::as_shown(page, &[], session.clock.now());
    choice.picks.opened.extend(page.batch.iter().flat_map(|batch| batch.sample.iter()).map(|item| item.step));
    session.decide(page, &choice).await
}
