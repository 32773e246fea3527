//! Every call that the workbench and the operator commands can make. Each request and each answer can be serialised.
//!
//! To add a call, list it below and write the method of the same name on [`LocalService`]. That method must keep to the
//! operator's roles and tenants, and must do no harm if the same request comes twice.

use super::team::Colleague;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::batch::ItemPage;
use super::choice::Choice;
use super::corrections::CorrectionForm;
use super::directory::AgentRow;
use super::incidents::IncidentPage;
use super::intake::Checked;
use super::local::LocalService;
use super::outages::Outage;
use super::policies::{PolicyDraft, PolicyRow, Preview};
use super::queues::{Found, Listed};
use super::review::ReplayStamp;
use super::status::Status;
use super::view::page::Page;
use super::view::raw::RawSection;
use super::write_page::WritePage;
use crate::audit::RunRecord;
use crate::contract_test::Shadow;
use crate::domain::log::chain::PublicKey;
use crate::domain::log::event::{Archive, Event};
use crate::domain::projection::filter::{Grouping, Order};
use crate::domain::projection::health::HealthReport;
use crate::domain::projection::query::Query;
use crate::domain::projection::write_row::{WriteGroup, WriteGrouping, WriteOrder, WriteRow};
use crate::domain::state::run::{Reopening, Report};
use crate::domain::state::ticket::TicketReport;
use crate::domain::types::case::CaseKind;
use crate::domain::types::claim::Handling;
use crate::domain::types::command::SignedCommand;
use crate::domain::types::decision::{Decision, Signed, Statement};
use crate::domain::types::mode::Shifted;
use crate::domain::types::policy::Policy;
use crate::domain::types::principal::Operator;
use crate::domain::types::run::RunState;
use crate::domain::types::step::StepState;
use crate::domain::value::digest::Digest;
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::ids::{CaseId, DecisionId, PolicyId, RunId, StepId, Tenant, TicketId};
use crate::domain::value::json::Json;
use crate::domain::value::payload::{Commitment, Payload};
use crate::domain::value::time::{Span, Time};
use crate::health::RiskRow;
use crate::store::{CaseRow, DecisionState, Group, Hit, IncidentRow, RunRow};

/// Answers the requests of one operator.
pub trait OperatorService: Send + Sync {
    fn call(&self, request: Request) -> BoxFuture<'_, Result<Response>>;

    /// Fires when something may have changed. A hint can be lost, so also watch the `stamp`.
    fn changes(&self) -> watch::Receiver<()>;
}

/// For each call, declares a variant of [`Request`] and of [`Response`], a typed method on the service, and the arm in
/// which [`LocalService`] answers it.
macro_rules! calls {
    ($($(#[$doc:meta])* $variant:ident: fn $method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        /// Write it with [`with_internal_fields`](crate::domain::value::internal::with_internal_fields), as a response.
        #[derive(Serialize, Deserialize, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Request {
            $($variant { $($argument: $type),* },)*
        }

        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Response {
            $($variant(Box<$answer>),)*
        }

        impl dyn OperatorService {
            $($(#[$doc])*
            pub async fn $method(&self, $($argument: $type),*) -> Result<$answer> {
                match self.call(Request::$variant { $($argument),* }).await? {
                    Response::$variant(answer) => Ok(*answer),
                    _ => Err(Kind::Damaged.because("the answer is to another request")),
                }
            })*
        }

        impl OperatorService for LocalService {
            fn call(&self, request: Request) -> BoxFuture<'_, Result<Response>> {
                match request {
                    $(Request::$variant { $($argument),* } => Box::pin(async move {
                        Ok(Response::$variant(Box::new(self.$method($($argument),*).await?)))
                    }),)*
                }
            }

            fn changes(&self) -> watch::Receiver<()> {
                self.store.changes()
            }
        }
    };
}

calls! {
    // The installation.
    Operator: fn operator() -> Operator;
    /// A number that moves whenever the part of the audit log that the operator may see does.
    Stamp: fn stamp() -> i64;
    /// Waits a while for a change that the operator may see. Gives a mark of how things stand, to be passed next time.
    NextChange: fn next_change(known: Option<Digest>) -> Digest;
    Status: fn status() -> Status;
    LiveWorkers: fn live_workers() -> usize;
    Outages: fn outages() -> Vec<Outage>;
    Health: fn health(window: Span) -> HealthReport;
    Risks: fn risks() -> Vec<RiskRow>;
    /// How far back the figures of the risk list reach.
    RisksWindow: fn risks_window() -> Span;
    Operators: fn operators() -> Vec<Operator>;
    Agents: fn agents() -> Vec<AgentRow>;
    ModeHistory: fn mode_history() -> Vec<Shifted>;
    ContractVersion: fn contract_version() -> u32;
    InstallationKeys: fn installation_keys() -> Vec<PublicKey>;

    /// Ends the operator's sign-ins, on every machine.
    SignOut: fn sign_out() -> ();

    // Queues.
    Queue: fn queue(listed: Listed, order: Order, limit: usize) -> Vec<CaseRow>;
    Groups: fn groups(listed: Listed, by: Grouping, limit: usize) -> Vec<Group>;
    RunningBatches: fn running_batches(filter: String, limit: usize) -> Vec<CaseRow>;
    Counts: fn counts(filter: String) -> Vec<(CaseKind, usize)>;
    /// The operator's own cases, which the word `mine` finds.
    OwnCases: fn own_cases() -> Vec<CaseRow>;
    Row: fn row(id: String) -> Option<CaseRow>;
    Find: fn find(id: String) -> Found;

    // One case.
    Page: fn page(case: CaseId) -> Page;
    /// The same for a case that stays on the screen. Asking again reads only what is new.
    FollowPage: fn follow_page(case: CaseId) -> Page;
    /// The same without what colleagues add, for one of many cases that are decided together.
    PageForBulk: fn page_for_bulk(case: CaseId) -> Page;
    Item: fn item(case: CaseId, place: usize) -> ItemPage;
    /// The whole parameters of some items of a batch.
    ItemParams: fn item_params(case: CaseId, places: Vec<usize>) -> Vec<Json>;
    Raw: fn raw(case: CaseId) -> Vec<RawSection>;
    /// The state of the case's write, once that has come to rest.
    RestingState: fn resting_state(case: CaseId) -> Option<StepState>;
    /// The colleagues to whom every one of `cases` can be assigned.
    Assignees: fn assignees(cases: Vec<CaseId>) -> Vec<Colleague>;
    /// Tells colleagues which case this operator has on the screen.
    MoveOn: fn move_on(from: Option<CaseId>, to: Option<CaseId>) -> ();

    // Decisions and commands. A check refuses at once what a worker would refuse, and stores nothing.
    CheckDecision: fn check_decision(statement: Box<Statement>, choice: Box<Choice>, is_in_bulk: bool) -> Checked;
    CheckBulkApproval: fn check_bulk_approval(cases: usize) -> ();
    /// Gives the case's run.
    CheckHandling: fn check_handling(case: CaseId, handling: Handling) -> RunId;
    SubmitDecision: fn submit_decision(decision: Box<Decision>) -> ();
    SubmitCommand: fn submit_command(command: Box<SignedCommand>) -> ();
    FateOf: fn fate_of(decision: DecisionId) -> DecisionState;

    /// Orders to undo writes of one tenant, which are taken together under the id of the first.
    SubmitUndos: fn submit_undos(orders: Vec<SignedCommand>) -> ();
    Reopening: fn reopening(case: CaseId) -> Reopening;

    // Writes and incidents.
    Writes: fn writes(query: String, order: WriteOrder, limit: usize) -> Vec<WriteRow>;
    /// Without a grouping, all the writes are one group.
    WriteGroups: fn write_groups(query: String, by: Option<WriteGrouping>) -> Vec<WriteGroup>;
    /// For a query that has found no write. It fails if no write could ever match.
    WhyNoWrite: fn why_no_write(query: String) -> String;
    /// Those that an undo of all that `query` finds is about. It fails if they are too many.
    WritesToUndo: fn writes_to_undo(query: String) -> Vec<WriteRow>;
    Write: fn write(id: StepId) -> WriteRow;
    WritePage: fn write_page(id: StepId) -> WritePage;
    CorrectionForms: fn correction_forms(id: StepId) -> Vec<CorrectionForm>;
    Incidents: fn incidents() -> Vec<IncidentRow>;
    Incident: fn incident(id: RunId) -> IncidentPage;
    /// The tenant of a new incident, and its query with each time written out.
    CheckIncident: fn check_incident(query: String) -> (Tenant, String);

    // Policies and tickets.
    Policies: fn policies() -> Vec<PolicyRow>;
    Preview: fn preview(draft: Box<PolicyDraft>) -> Preview;
    /// The policy that a draft describes, ready to be signed.
    CheckPolicy: fn check_policy(draft: Box<PolicyDraft>) -> Policy;
    TenantOfPolicy: fn tenant_of_policy(id: PolicyId) -> Tenant;
    Tickets: fn tickets(limit: usize) -> Vec<TicketReport>;
    Ticket: fn ticket(id: TicketId) -> TicketReport;
    RevokeTicket: fn revoke_ticket(id: TicketId) -> ();

    // Runs and evidence.
    Runs: fn runs(states: Vec<RunState>, limit: usize) -> Vec<RunRow>;
    Search: fn search(query: Query, limit: usize) -> Vec<Hit>;
    TenantOf: fn tenant_of(run: RunId) -> Tenant;
    RunEvents: fn run_events(run: RunId) -> Vec<Event>;
    Report: fn report(run: RunId) -> Report;
    RunRecord: fn run_record(run: RunId) -> RunRecord;
    ReplayStamp: fn replay_stamp(run: RunId) -> ReplayStamp;
    Payloads: fn payloads(run: RunId, wanted: Vec<Commitment>, archive: Option<Archive>) -> Vec<Payload>;
    /// `None` if the service lacks the installation's key, so that a worker must be asked.
    TrySeal: fn try_seal(run: RunId, other_runs: Vec<RunId>, with_others: bool) -> Option<Signed>;
    SealedBundle: fn sealed_bundle(seal: Signed) -> String;
    Fixture: fn fixture(run: RunId, case: Option<CaseId>, with_others: bool) -> String;
    Shadow: fn shadow(contract: String, since: Time, limit: usize) -> Shadow;
}

impl Request {
    pub fn hands_in(&self) -> bool {
        matches!(self, Request::SubmitDecision { .. } | Request::SubmitCommand { .. } | Request::SubmitUndos { .. })
    }
}
