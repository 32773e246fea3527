//! What the workbench knows, what it can be told, and what it can ask for.

use std::sync::Arc;

use crossterm::event::KeyEvent;
use ratatui::layout::Size;

use super::guard::Arming;
use super::input::Input;
use super::layout::{Body, Detail};
use super::listing::{Listing, QUEUES};
use super::prompt::Prompt;
use super::theme::Theme;
use crate::desk::{CaseRow, Choice, Note, Page, RawSection};
use crate::domain::case::CaseKind;
use crate::domain::error::{Error, Result};
use crate::domain::ids::CaseId;
use crate::domain::time::Time;

pub enum Msg {
    /// Keys that arrived together. A person's arrive one at a time.
    Keys(Vec<KeyEvent>),
    Paste(String),
    Resize(Size),
    Tick,
    /// A frame is on the screen, with this many rows for the case or the overlay.
    Drawn(usize),
    Queue(QueueQuery, Result<Queued>),
    Page(CaseId, Result<Arc<Page>>),
    Raw(CaseId, Result<Vec<RawSection>>),
    /// Whether a worker is alive, or why the store cannot say.
    Pulse(Result<bool>),
    /// What became of a decision, once a worker has taken it or it was refused.
    Ruled(CaseId, Result<()>),
    /// The demo shop's effects, oldest first, each with its time.
    Shop(Vec<(String, String)>),
    Quit,
}

pub enum Effect {
    Raw(CaseId),
    Decide(Arc<Page>, Choice),
    Copy(String),
    Quit,
}

/// Which rows the model wants to be kept up to date.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueQuery {
    pub seat: usize,
    pub tab: usize,
    pub filter: String,
    pub limit: usize,
}

pub struct Queued {
    pub rows: Vec<CaseRow>,
    pub counts: Vec<(CaseKind, usize)>,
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
    Overlay(Overlay),
}

pub struct Overlay {
    pub subject: Subject,
    pub body: Body,
    pub scroll: usize,
}

pub enum Subject {
    Help,
    Raw(Vec<RawSection>),
    Shop,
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
}

#[derive(Default)]
pub struct Model {
    pub now: Time,
    pub size: Size,
    pub themes: Vec<Theme>,
    /// Who can sit here, as the header shows them, and who does.
    pub seats: Vec<String>,
    pub seat: usize,
    pub tab: usize,
    pub listings: [Listing; QUEUES.len()],
    pub counts: Vec<(CaseKind, usize)>,
    /// Whether the operator has touched a key. Until then the workbench may pick the queue.
    pub touched: bool,
    pub filter: String,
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
    pub no_worker: bool,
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
        self.counts.iter().filter(|(kind, _)| QUEUES[tab].kinds.contains(kind)).map(|(_, count)| count).sum()
    }

    pub fn queue_query(&self) -> QueueQuery {
        QueueQuery {
            seat: self.seat,
            tab: self.tab,
            filter: self.filter.clone(),
            limit: super::listing::PAGE + self.listing().more,
        }
    }

    pub fn banner(&self) -> Option<String> {
        match &self.store_trouble {
            Some(error) => Some(format!("{} What you see may be stale. Trying again.", error.in_full())),
            None if self.no_worker => Some("No worker is running, so nothing is sent. Start `indoubt serve`.".into()),
            None => self.warning.clone(),
        }
    }
}
