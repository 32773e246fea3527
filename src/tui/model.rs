//! What the workbench knows, what it can be told, and what it can ask for.

use super::dialogs::Assigning;
use super::own_cases::OwnCases;
use crate::operator::Colleague;
use crate::operator::ItemTable;
use crate::operator::Picks;
use std::collections::HashSet;
use std::sync::Arc;

use crossterm::event::{KeyEvent, MouseEvent};
use jiff::tz::TimeZone;
use ratatui::layout::Size;

use super::dialogs::{
    BulkNews, BulkSheet, Palette, PolicyForm, PolicyList, Question, RevealSheet, Survey, SurveySheet, Surveyed,
};
use super::incidents::{IncidentQuery, IncidentsTab, ShownIncident};
use super::input::Input;
use super::listing::{Listing, QUEUES, Sorting};
use super::prompt::Prompt;
use super::repair::{Preparation, Repair, RepairSheet, Repaired, Subject};
use super::replay::{Finder, Player};
use super::safeguard::Arming;
use super::writes::{FoundWrites, WritesQuery, WritesTab};
use crate::audit::{Frame, Hit, Replay};
use crate::domain::projection::filter::{Grouping, Order};
use crate::domain::projection::write_row::{WriteOrder, WriteRow};
use crate::domain::types::case::{CaseKind, Remedy};
use crate::domain::types::claim::Handling;
use crate::domain::types::command::RunOrder;
use crate::domain::types::decision::Revealed;
use crate::domain::types::tool_lesson::TaughtTool;
use crate::domain::value::error::Kind;
use crate::domain::value::error::{Error, Result};
use crate::domain::value::ids::{CaseId, Name, PolicyId, RunId, StepId};
use crate::domain::value::time::{Span, Time};
use crate::operator::{
    Bulk, CaseRow, Choice, Found, ItemPage, Note, Offer, Page, PolicyDraft, PolicyRow, Preview, RawSection, Status,
    WritePage,
};
use crate::render::review::Review;
use crate::render::theme::Theme;
use crate::render::{Body, Detail, JsonForm};
use crate::store::IncidentRow;

pub enum Msg {
    /// Keys that arrived together. A person's arrive one at a time.
    Keys(Vec<KeyEvent>),
    Paste(String),
    Mouse(MouseEvent),
    Resize(Size),
    Tick,
    Queue(QueueQuery, Result<Queued>),
    Page(CaseId, Result<Arc<Page>>),
    /// The page of a batch that has just been selected, with the review of whoever has that seat.
    BatchPage(usize, Arc<Page>, Box<Review>),
    /// A review could not be read from the home, or saved there.
    ReviewTrouble(Error),
    Raw(CaseId, Result<Vec<RawSection>>),
    Item(CaseId, Result<Arc<ItemPage>>),
    Previewed(PolicyDraft, Box<Result<Preview>>),
    Policies(Result<Vec<PolicyRow>>),
    Assignees(Vec<CaseId>, Result<Vec<Colleague>>),
    /// What became of an order.
    Ordered(Ask, Result<()>),
    Status(Result<Status>),
    /// The cases to mark, in this tab.
    Marked(usize, Result<Vec<CaseRow>>),
    /// For the sheet that was opened at this time.
    Bulk(Time, BulkNews),
    Surveyed(Survey, Result<Arc<Surveyed>>),
    Found(String, Result<Found>),
    Hits(SearchQuery, Result<Vec<Hit>>),
    Writes(WritesQuery, Result<FoundWrites>),
    WritePage(StepId, Result<Box<WritePage>>),
    /// What a write's system says of it now.
    Checked(StepId, Result<Note>),
    Incidents(Vec<IncidentRow>),
    Incident(RunId, Result<Box<ShownIncident>>),
    /// For the sheet that asked at this time.
    Prepared(Time, Result<Box<Subject>>),
    Repaired(Result<Repaired>),
    Replay(RunId, Result<Arc<Replay>>),
    Frame(Result<Arc<Frame>>),
    Revealed((RunId, Vec<StepId>), Result<Revealed>),
    /// What was written where.
    Exported(Result<String>),
    /// What became of a decision, once a worker has taken it or it was refused.
    Ruled(CaseId, Result<()>),
    /// What the operator's editor saved.
    Edited(Result<String>),
    /// The demo shop's effects, oldest first, each with its time.
    Shop(Vec<(String, String)>),
    Quit,
}

pub enum Effect {
    Raw(CaseId),
    /// Opens the text in the operator's editor.
    Edit(String),
    Decide(Arc<Page>, Box<Choice>),
    Order(Ask),
    Policies,
    Look(RunId, Vec<StepId>),
    Export(Export),
    Mark(QueueQuery),
    PlanBulk(Time, Vec<CaseRow>, Remedy),
    DecideBulk(Time, Arc<Bulk>, Box<Choice>),
    Check(Box<WriteRow>),
    Prepare(Time, Preparation),
    Repair(Box<Repair>),
    Jump(String),
    Copy(String),
    Ring,
    Notify(String),
    Assignees(Vec<CaseId>),
    Quit,
}

pub enum Ask {
    Run(RunId, RunOrder),
    Grant(PolicyDraft),
    Revoke(PolicyId),
    Reveal(RunId, Vec<StepId>, String),
    Handle(Vec<(CaseId, Handling)>),
    /// The run, the action and the lesson.
    Lesson(RunId, String, String),
    /// The action and the reason.
    RetireProbe(String, String),
    Teach(Box<TaughtTool>, String),
}

pub enum Export {
    Run(RunId),
    Search(String),
    Writes(String, WriteOrder),
    Incident(RunId),
    Risks,
    Items {
        page: Arc<Page>,
        table: Arc<ItemTable>,
        places: Vec<usize>,
        picks: Picks,
    },
    /// For each group, the places of its items.
    ItemGroups {
        table: Arc<ItemTable>,
        column: usize,
        groups: Vec<Vec<usize>>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchQuery {
    pub seat: usize,
    pub text: String,
    pub limit: usize,
}

/// A place in one reading of a run.
#[derive(Clone)]
pub struct FrameQuery(pub Arc<Replay>, pub usize);

impl PartialEq for FrameQuery {
    fn eq(&self, other: &FrameQuery) -> bool {
        Arc::ptr_eq(&self.0, &other.0) && self.1 == other.1
    }
}

/// Which case the model wants to be kept up to date, and which of its items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CaseQuery {
    pub seat: usize,
    pub case: Option<CaseId>,
    pub item: Option<usize>,
    /// Without one, the page of a batch comes with a review.
    pub has_review: bool,
}

/// Which rows the model wants to be kept up to date.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueQuery {
    pub seat: usize,
    pub tab: usize,
    pub filter: String,
    pub order: Order,
    pub grouping: Option<Grouping>,
    pub limit: usize,
}

pub struct Queued {
    pub rows: Vec<CaseRow>,
    /// Where they are grouped, how many cases each row stands for.
    pub sizes: Vec<usize>,
    pub counts: Vec<(CaseKind, usize)>,
    pub own_cases: Vec<CaseRow>,
}

/// What fills the room between the bars, unless something is laid over it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Screen {
    #[default]
    Queue,
    Writes,
    /// The list of runs, or the replay of one.
    Replay,
    Incidents,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pane {
    #[default]
    Queue,
    Case,
}

#[derive(Default)]
pub enum Mode {
    #[default]
    Browse,
    Filter(Input),
    Prompt(Box<Prompt>),
    Policy(Box<PolicyForm>),
    Overlay(Overlay),
}

pub struct Overlay {
    pub content: Content,
    pub body: Body,
    pub scroll: usize,
}

pub enum Content {
    Help,
    Raw(Vec<RawSection>, JsonForm),
    Shop,
    Policies(PolicyList),
    Reveal(Box<RevealSheet>),
    /// In a replay: the page of the decision at this place, the selected event as stored, and the durations.
    Page(usize),
    Event,
    Timeline,
    Bulk(Box<BulkSheet>),
    Repair(Box<RepairSheet>),
    Survey(SurveySheet),
}

pub struct Seat {
    pub name: Name,
    /// Their tenants, in words.
    pub reach: String,
}

/// A decision that can still be taken back.
pub struct Delayed {
    pub due_at: Time,
    /// The remedy and its case, in words.
    pub what: String,
    pub cases: Vec<CaseId>,
    /// What hands it in.
    pub effect: Effect,
}

/// The case on the screen.
pub struct Open {
    pub page: Arc<Page>,
    pub body: Body,
    pub scroll: usize,
    /// For each request, whether its end has been on the screen.
    pub ends_seen: Vec<bool>,
    /// When this version was first drawn.
    pub shown_at: Option<Time>,
    /// When the operator came to it, or last decided on it.
    pub since: Time,
    /// A decision on this version is on its way.
    pub deciding: bool,
    pub review: Option<Review>,
    /// Another item has been selected, and is to be scrolled into view.
    pub seek_item: bool,
    /// The remedies as they stand with what has been picked, each with why it cannot be taken yet.
    pub offers: Vec<(Offer, Option<String>)>,
}

#[derive(Default)]
pub struct Model {
    pub now: Time,
    pub zone: Option<TimeZone>,
    /// The cases that were decided here, until a worker has taken or refused the decision.
    pub just_decided: HashSet<CaseId>,
    /// The case that the last decision from here was about.
    pub last_decided: Option<CaseId>,
    pub take_back_within: Span,
    /// The decisions that can still be taken back, oldest first.
    pub delayed: Vec<Delayed>,
    pub size: Size,
    pub themes: Vec<Theme>,
    /// Who can sit here, and who does.
    pub seats: Vec<Seat>,
    pub seat: usize,
    /// The queue that was last shown.
    pub tab: usize,
    pub screen: Screen,
    pub writes: WritesTab,
    pub incidents: IncidentsTab,
    pub finder: Finder,
    pub player: Option<Player>,
    pub listings: [Listing; QUEUES.len()],
    pub counts: Vec<(CaseKind, usize)>,
    /// Whether the operator has touched a key. Until then the workbench may pick the queue.
    pub touched: bool,
    /// The last that could be read.
    pub filter: String,
    pub sorting: Sorting,
    pub question: Option<Question>,
    pub palette: Option<Palette>,
    pub assigning: Option<Assigning>,
    pub own_cases: OwnCases,
    pub notifies: bool,
    pub rings: bool,
    /// The query that `counts` answers, and when the bell last rang.
    pub counted: (Option<(usize, String)>, Time),
    pub open: Option<Open>,
    /// Why the selected case cannot be shown.
    pub unreadable: Option<Error>,
    pub detail: Detail,
    pub focus: Pane,
    pub mode: Mode,
    /// The last prompt that was left, so that what was typed into it is not lost.
    pub shelved: Option<Box<Prompt>>,
    pub arming: Arming,
    /// How many rows the case or the overlay had in the last frame.
    pub rows_drawn: usize,
    pub notice: Option<(Note, Time)>,
    pub store_trouble: Option<Error>,
    pub status: Option<Status>,
    /// A standing warning from the start.
    pub warning: Option<String>,
    pub shop: Option<Vec<(String, String)>>,
}

impl Model {
    pub fn theme(&self) -> &Theme {
        &self.themes[0]
    }

    pub fn listing(&self) -> &Listing {
        &self.listings[self.tab]
    }

    pub fn count(&self, tab: usize) -> usize {
        self.counts.iter().filter(|(kind, _)| QUEUES[tab].holds.kinds().contains(kind)).map(|(_, count)| count).sum()
    }

    pub fn queue_query(&self) -> QueueQuery {
        QueueQuery {
            seat: self.seat,
            tab: self.tab,
            filter: self.filter.clone(),
            order: self.sorting.order,
            grouping: self.sorting.grouping,
            limit: super::listing::PAGE + self.listing().more,
        }
    }

    pub fn case_query(&self) -> CaseQuery {
        let unread = self.open.as_ref().and_then(|open| {
            let review = open.review.as_ref()?;
            let batch = open.page.batch.as_ref()?;
            review.selected.filter(|_| review.item(batch).is_none())
        });
        let has_review = self.open.as_ref().is_some_and(|open| open.review.is_some());
        CaseQuery { seat: self.seat, case: self.listing().selected, item: unread, has_review }
    }

    /// The case that is on the screen, for colleagues to know.
    pub fn looks_at(&self) -> Option<CaseId> {
        self.open
            .as_ref()
            .filter(|open| open.page.open && self.screen == Screen::Queue && self.survey().is_none())
            .map(|open| open.page.id)
    }

    pub fn search_limit(&self) -> usize {
        super::listing::PAGE + self.finder.more
    }

    pub fn search_query(&self) -> Option<SearchQuery> {
        let seat = self.seat;
        let text = self.finder.query.clone();
        let limit = self.search_limit();
        (self.screen == Screen::Replay && self.player.is_none()).then_some(SearchQuery { seat, text, limit })
    }

    pub fn writes_query(&self) -> Option<WritesQuery> {
        (self.screen == Screen::Writes).then(|| self.writes.query(self.seat))
    }

    pub fn write_query(&self) -> Option<(usize, StepId)> {
        Some((self.seat, self.writes.row().filter(|_| self.screen == Screen::Writes)?.id))
    }

    pub fn incident_query(&self) -> IncidentQuery {
        IncidentQuery { seat: self.seat, shown: self.incidents.selected.filter(|_| self.screen == Screen::Incidents) }
    }

    pub fn zone(&self) -> &TimeZone {
        static UTC: TimeZone = TimeZone::UTC;
        self.zone.as_ref().unwrap_or(&UTC)
    }

    pub fn frame_query(&self) -> Option<FrameQuery> {
        Some(FrameQuery(self.player.as_ref()?.replay.clone()?, self.wanted_place()?))
    }

    /// The policy that is being typed.
    pub fn draft(&self) -> Option<PolicyDraft> {
        if let Mode::Policy(form) = &self.mode { Some(form.terms()) } else { None }
    }

    pub fn banner(&self) -> Option<String> {
        match &self.store_trouble {
            Some(error) if error.kind == Kind::Unauthenticated => {
                Some(format!("{} Then open the workbench again.", error.in_full()))
            }
            Some(error) => Some(format!("{} What you see may be stale. Trying again.", error.in_full())),
            None => self.status.as_ref().and_then(|status| status.warning.clone()).or(self.warning.clone()),
        }
    }
}
