//! The workbench: a model, an update that returns effects as data, and views that only read.

mod assign;
mod batch_keys;
mod bulk;
mod deciding;
mod dialogs;
mod editor;
mod feed;
mod filtering;
mod form;
mod incidents;
mod input;
mod keys;
mod listing;
mod model;
mod mouse;
mod opening;
mod overlay;
mod own_cases;
mod palette;
mod policies;
mod prompt;
mod repair;
mod replay;
mod reveal;
mod safeguard;
mod showing;
mod survey;
mod take_back;
mod team;
mod terminal;
mod triage;
mod update;
mod view;
mod writes;

use std::sync::Arc;

use ratatui::Terminal;
use ratatui::backend::Backend;
use tokio::sync::{mpsc, watch};

use crate::audit::Replay;
use crate::domain::value::clock::Clock;
use crate::domain::value::error::Result;
use crate::domain::value::time::Span;
use crate::home::SystemClock;
use crate::operator::OperatorSession;
use crate::render::theme::Theme;
use feed::Feed;
use model::{Effect, Model, Screen, Seat};

pub use model::Msg;
pub use opening::Opening;
pub use terminal::{require_terminal, run};

#[derive(Default)]
pub struct Options {
    /// The operator's session, and in the demo those of colleagues. A bundle is replayed with none.
    pub sessions: Vec<Arc<OperatorSession>>,
    /// The first is in use.
    pub themes: Vec<Theme>,
    pub warning: Option<String>,
    pub bell: bool,
    /// Whether the terminal is asked for a desktop notification when a case becomes the operator's.
    pub notifies: bool,
    pub mouse: bool,
    /// How long a decision that sends something for good waits before it is handed in.
    pub take_back_within: Span,
    /// The demo shop's own record of effects.
    pub shop: Option<watch::Receiver<Vec<(String, String)>>>,
    /// A run to open on.
    pub replay: Option<Arc<Replay>>,
    pub opening: Option<Opening>,
}

/// The workbench without a terminal.
pub struct Workbench {
    model: Model,
    feed: Feed,
    inbox: mpsc::Receiver<Msg>,
    clock: Arc<dyn Clock>,
    /// Text for the terminal's clipboard.
    to_copy: Option<String>,
    /// Text for the operator's editor.
    to_edit: Option<String>,
    to_ring: bool,
    /// Text for a desktop notification.
    pub to_notify: Option<String>,
    pub has_quit: bool,
}

impl Workbench {
    pub async fn start(options: Options) -> Result<Workbench> {
        let mut seats = Vec::new();
        for session in &options.sessions {
            seats.push(Seat { name: session.name.clone(), reach: session.operator().await?.reach() });
        }
        let first = options.sessions.first();
        let clock = first.map_or_else(|| Arc::new(SystemClock) as Arc<dyn Clock>, |session| session.clock.clone());
        let now = clock.now();
        let zone = first.map(|session| session.zone.clone());
        let mut model = Model {
            now,
            zone,
            themes: options.themes,
            seats,
            rings: options.bell,
            notifies: options.notifies,
            take_back_within: options.take_back_within,
            warning: options.warning,
            ..Model::default()
        };
        if let Some(session) = first {
            model.status = session.status().await.ok();
        }
        if let Some(replay) = options.replay {
            model.screen = Screen::Replay;
            model.player.insert(replay::Player::new(replay.run, replay::Start::At(1))).take(Ok(replay));
        }
        let opening = match (options.opening, first) {
            // The feed reports a store that cannot be read.
            (None, Some(session)) if model.player.is_none() => Opening::work_of(session).await.ok(),
            (given, _) => given,
        };
        if let Some(opening) = opening {
            model.open_on(opening);
        }
        let (outbox, inbox) = mpsc::channel(64);
        let mut feed = Feed::start(options.sessions.into(), model.queue_query(), outbox);
        options.shop.into_iter().for_each(|shop| feed.relay(shop));
        feed.want(&model);
        Ok(Workbench {
            model,
            feed,
            inbox,
            clock,
            to_copy: None,
            to_edit: None,
            to_ring: false,
            to_notify: None,
            has_quit: false,
        })
    }

    /// The next message from the background.
    pub async fn next(&mut self) -> Msg {
        self.inbox.recv().await.unwrap_or(Msg::Quit)
    }

    pub fn handle(&mut self, message: Msg) {
        for effect in self.model.update(message, self.clock.now()) {
            match effect {
                Effect::Raw(case) => self.feed.read_raw(self.model.seat, case),
                Effect::Decide(page, choice) => self.feed.decide(self.model.seat, page, choice),
                Effect::Order(ask) => self.feed.order(self.model.seat, ask),
                Effect::Policies => self.feed.read_policies(self.model.seat),
                Effect::Look(run, steps) => self.feed.look(self.model.seat, run, steps),
                Effect::Export(what) => self.feed.export(self.model.seat, what),
                Effect::Mark(query) => self.feed.mark(query),
                Effect::PlanBulk(sheet, rows, remedy) => self.feed.plan_bulk(self.model.seat, sheet, rows, remedy),
                Effect::DecideBulk(sheet, bulk, choice) => self.feed.decide_bulk(self.model.seat, sheet, bulk, choice),
                Effect::Check(write) => self.feed.check(self.model.seat, write),
                Effect::Prepare(asked_at, what) => self.feed.prepare(self.model.seat, asked_at, what),
                Effect::Repair(repair) => self.feed.repair(self.model.seat, repair),
                Effect::Jump(id) => self.feed.find(self.model.seat, id),
                Effect::Ring => self.to_ring = true,
                Effect::Notify(text) => self.to_notify = Some(text),
                Effect::Assignees(cases) => self.feed.read_assignees(self.model.seat, cases),
                Effect::Copy(text) => self.to_copy = Some(text),
                Effect::Edit(text) => self.to_edit = Some(text),
                Effect::Quit => self.has_quit = true,
            }
        }
        self.feed.want(&self.model);
    }

    /// Tells colleagues that the operator has gone.
    pub async fn leave(self) {
        self.feed.end().await;
    }

    pub fn draw<B: Backend>(&mut self, terminal: &mut Terminal<B>) -> Result<(), B::Error> {
        let size = terminal.size()?;
        if size != self.model.size {
            self.handle(Msg::Resize(size));
        }
        loop {
            let mut rows = 0;
            terminal.draw(|frame| rows = view::draw(&self.model, frame))?;
            self.model.now = self.clock.now();
            if !self.model.drawn(rows) {
                return Ok(());
            }
            // An item has been opened.
            self.feed.keep_review(&self.model);
        }
    }
}
