//! The workbench: a model, an update that returns effects as data, and views that only read.

mod batch_keys;
mod feed;
mod guard;
mod input;
mod keymap;
mod keys;
mod layout;
mod listing;
mod model;
mod policies;
mod prompt;
mod review;
mod terminal;
mod theme;
mod update;
mod view;

use std::sync::Arc;

use feed::Feed;
pub use keymap::markdown as keys_as_markdown;
pub use layout::{Extra, Text, in_full, what_happened};
pub use model::Msg;
use model::{Effect, Model};
use ratatui::Terminal;
use ratatui::backend::Backend;
pub use terminal::{require_terminal, run};
pub use theme::Theme;
use tokio::sync::{mpsc, watch};

use crate::desk::Desk;
use crate::domain::error::Result;

pub struct Options {
    /// The operator's desk, and in the demo those of colleagues.
    pub desks: Vec<Arc<Desk>>,
    /// The first is in use.
    pub themes: Vec<Theme>,
    pub warning: Option<String>,
    /// The demo shop's own record of effects.
    pub shop: Option<watch::Receiver<Vec<(String, String)>>>,
}

/// The workbench without a terminal.
pub struct Workbench {
    model: Model,
    feed: Feed,
    inbox: mpsc::Receiver<Msg>,
    desk: Arc<Desk>,
    /// Text for the terminal's clipboard.
    to_copy: Option<String>,
    pub has_quit: bool,
}

impl Workbench {
    pub async fn start(options: Options) -> Result<Workbench> {
        let mut seats = Vec::new();
        for desk in &options.desks {
            seats.push(format!("{} · {}", desk.name, desk.operator().await?.reach()));
        }
        let desk = options.desks[0].clone();
        let model =
            Model { now: desk.site.now(), themes: options.themes, seats, warning: options.warning, ..Model::default() };
        let (outbox, inbox) = mpsc::channel(64);
        let mut feed = Feed::start(options.desks.into(), model.queue_query(), outbox);
        options.shop.into_iter().for_each(|shop| feed.relay(shop));
        Ok(Workbench { model, feed, inbox, desk, to_copy: None, has_quit: false })
    }

    /// The next message from the background.
    pub async fn next(&mut self) -> Msg {
        self.inbox.recv().await.unwrap_or(Msg::Quit)
    }

    pub fn handle(&mut self, message: Msg) {
        for effect in self.model.update(message, self.desk.site.now()) {
            match effect {
                Effect::Raw(case) => self.feed.read_raw(self.model.seat, case),
                Effect::Decide(page, choice) => self.feed.decide(self.model.seat, page, choice),
                Effect::Order(ask) => self.feed.order(self.model.seat, ask),
                Effect::Policies => self.feed.read_policies(self.model.seat),
                Effect::Copy(text) => self.to_copy = Some(text),
                Effect::Quit => self.has_quit = true,
            }
        }
        self.feed.want(self.model.queue_query(), self.model.case_query(), self.model.draft());
    }

    pub fn draw<B: Backend>(&mut self, terminal: &mut Terminal<B>) -> Result<(), B::Error> {
        let size = terminal.size()?;
        if size != self.model.size {
            self.handle(Msg::Resize(size));
        }
        loop {
            let mut rows = 0;
            terminal.draw(|frame| rows = view::draw(&self.model, frame))?;
            self.model.now = self.desk.site.now();
            if !self.model.drawn(rows) {
                return Ok(());
            }
        }
    }
}
