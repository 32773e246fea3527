//! All that an operator can see and decide. The workbench and the command line are two faces of it.
//!
//! It has two halves, which meet only in [`OperatorService`]:
//!
//! - [`LocalService`] reads the store and takes in what was signed. It keeps each answer to the operator's roles and
//!   tenants.
//! - [`OperatorSession`] runs on the operator's own machine. It signs, and needs no secret but the operator's own key.
//!
//! Where the two are on different machines, [`remote`] carries the calls between them.

mod batch;
mod case_file;
mod choice;
mod corrections;
mod directory;
mod incidents;
mod intake;
mod interface;
mod load;
mod local;
mod no_match;
mod outages;
mod pages;
mod policies;
mod queues;
pub mod remote;
mod review;
mod session;
mod status;
mod team;
mod tickets;
mod undo_preview;
mod view;
mod write_page;
mod writes;

pub use crate::domain::value::tone::{Note, Tone};
pub use crate::store::{CaseRow, DecisionState, Group, IncidentRow, RunRow};
pub use batch::{
    Batch, ItemColumn, ItemGroup, ItemPage, ItemQuery, ItemRow, ItemTable, ShownFinding, groups_as_csv, items_as_csv,
};
pub use choice::{Choice, Picks};
pub use corrections::CorrectionForm;
pub use directory::AgentRow;
pub use incidents::IncidentPage;
pub use interface::{OperatorService, Request, Response};
pub use local::LocalService;
pub use outages::Outage;
pub use policies::{PolicyDraft, PolicyRow, Preview};
pub use queues::{Found, Listed, MOST_OWN_CASES};
pub use review::ReplayStamp;
pub use session::OperatorSession;
pub use session::bulk::{Bulk, BulkItem, Fate};
pub use session::repair::{Asked, no_worker_to_ask};
pub use session::reveal::Looking;
pub use status::Status;
pub use team::{Colleague, Earlier, Team};
pub use undo_preview::{UndoGroup, UndoItem, UndoPreview};
pub use view::comparison::{Comparison, Outgoing};
pub use view::field::Field;
pub use view::held_call::UnknownTool;
pub use view::history::Moment;
pub use view::offer::{Offer, Safeguard};
pub use view::page::{Page, StepLine};
pub use view::raw::RawSection;
pub use write_page::WritePage;
