//! The workbench on a rig's clock, drawn into memory.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use indoubt::domain::value::ids::WorkerId;
use indoubt::domain::value::time::{Span, Time};
use indoubt::operator::OperatorSession;
use indoubt::render::theme::Theme;
use indoubt::tui::{Msg, Options, Workbench};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use unicode_width::UnicodeWidthStr;

use super::{PATIENCE, Rig};

pub struct Bench<'a> {
    rig: &'a Rig,
    bench: Workbench,
    terminal: Terminal<TestBackend>,
}

impl Rig {
    /// Mei's workbench, with a worker that counts as alive and works only when the test says so.
    pub async fn bench(&self) -> Bench<'_> {
        let worker = WorkerId::new(Time::default(), Default::default());
        self.app.store.beat(worker, self.app.now() + Span::hours(1_000), "").await.unwrap();
        Bench::start(self, vec![self.mei.clone()], |options| options).await
    }
}

impl<'a> Bench<'a> {
    pub async fn start(
        rig: &'a Rig,
        sessions: Vec<Arc<OperatorSession>>,
        adjust: impl Fn(Options) -> Options,
    ) -> Bench<'a> {
        let themes = Theme::all(None, rig.home(), true).unwrap();
        let bench = Workbench::start(adjust(Options { sessions, themes, ..Options::default() })).await.unwrap();
        let mut bench = Bench { rig, bench, terminal: Terminal::new(TestBackend::new(120, 36)).unwrap() };
        bench.text();
        bench
    }

    pub async fn quit(self) {
        self.bench.leave().await;
    }

    pub fn take_notification(&mut self) -> Option<String> {
        self.bench.to_notify.take()
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> String {
        self.terminal.backend_mut().resize(cols, rows);
        self.text()
    }

    /// Draws a frame, and returns it.
    pub fn text(&mut self) -> String {
        self.bench.draw(&mut self.terminal).unwrap();
        let buffer = self.terminal.backend().buffer();
        let row = |cells: &[ratatui::buffer::Cell]| {
            let (mut line, mut covered) = (String::new(), 0_usize);
            for symbol in cells.iter().map(|cell| cell.symbol()) {
                if covered == 0 {
                    line += symbol;
                    covered = symbol.width();
                }
                covered = covered.saturating_sub(1);
            }
            line.trim_end().to_owned()
        };
        buffer.content().chunks(usize::from(buffer.area.width).max(1)).map(row).collect::<Vec<_>>().join("\n")
    }

    /// Takes in what the background has read, until `words` are on the screen.
    pub async fn sees(&mut self, words: &str) {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        while !self.text().contains(words) {
            match tokio::time::timeout_at(deadline, self.bench.next()).await {
                Ok(message) => self.bench.handle(message),
                Err(_) => panic!("`{words}` never came:\n{}", self.text()),
            }
        }
    }

    /// Takes in what the background reads within a moment.
    pub async fn catch_up(&mut self) {
        while let Ok(message) = tokio::time::timeout(std::time::Duration::from_millis(5), self.bench.next()).await {
            self.bench.handle(message);
        }
    }

    pub fn handle(&mut self, message: Msg) -> String {
        self.bench.handle(message);
        self.text()
    }

    /// A key with no time passing before it.
    pub fn hit(&mut self, key: KeyCode) -> String {
        self.handle(Msg::Keys(vec![KeyEvent::from(key)]))
    }

    /// A key at a person's pace.
    pub fn press(&mut self, key: char) -> String {
        self.rig.clock.advance(Span::seconds(1));
        self.hit(KeyCode::Char(key))
    }

    pub fn type_in(&mut self, text: &str) {
        text.chars().for_each(|key| drop(self.hit(KeyCode::Char(key))));
    }

    /// Has the worker do all that comes up, until `words` are on the screen.
    pub async fn works_until(&mut self, words: &str) {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        while !self.text().contains(words) {
            assert!(tokio::time::Instant::now() < deadline, "`{words}` never came:\n{}", self.text());
            self.rig.work().await;
            self.catch_up().await;
        }
    }

    /// Has the worker take the decision that was just made.
    pub async fn worked(&mut self, then: &str) {
        self.worked_on(1, then).await;
    }

    pub async fn worked_on(&mut self, decisions: usize, then: &str) {
        let store = &self.rig.app.store;
        let deadline = tokio::time::Instant::now() + PATIENCE;
        while store.waiting_decisions(None).await.unwrap().len() < decisions {
            assert!(tokio::time::Instant::now() < deadline, "it was never handed in:\n{}", self.text());
            self.catch_up().await;
        }
        self.rig.work().await;
        self.sees(then).await;
    }
}
