//! What the keys do in the list of runs and in a replay, and the ways into them.

use std::sync::Arc;

use super::{Finder, Player, Start};
use crate::audit::Frame;
use crate::domain::projection::write_row::WriteRow;
use crate::domain::value::error::Result;
use crate::domain::value::ids::{RunId, StepId};
use crate::domain::value::tone::Tone;
use crate::render::JsonForm;
use crate::render::keymap::{Action, InReplay, Press};
use crate::tui::model::{Content, Effect, Export, Mode, Model, Pane, Screen};

/// What the selected case, item or event is about.
pub struct About {
    pub run: RunId,
    pub steps: Vec<StepId>,
    pub action: Option<String>,
    target: Option<String>,
}

impl Model {
    /// A bundle is replayed with no store behind it.
    pub fn has_store(&self) -> bool {
        !self.seats.is_empty()
    }

    pub fn about(&self) -> Option<About> {
        if self.screen == Screen::Incidents {
            return None;
        }
        if self.screen == Screen::Writes {
            let WriteRow { id, run, action, target, .. } = self.writes.row()?.clone();
            return Some(About { run, steps: vec![id], action: Some(action), target });
        }
        if self.screen == Screen::Replay {
            let (player, frame) = self.player.as_ref().and_then(|player| Some((player, player.current()?)))?;
            let run = &player.replay.as_ref()?.last;
            let action = frame.steps.first().and_then(|id| run.find_step(*id)).map(|step| step.spec.action.clone());
            return Some(About { run: player.run, action, steps: frame.steps.clone(), target: frame.target.clone() });
        }
        let open = self.open.as_ref()?;
        let item = open
            .review
            .as_ref()
            .zip(open.page.batch.as_ref())
            .and_then(|(review, batch)| batch.items().get(review.selected?));
        Some(match item {
            Some(item) => About {
                run: item.run,
                action: Some(item.action.clone()),
                steps: vec![item.step],
                target: item.target.clone(),
            },
            None => About {
                run: open.page.run,
                action: Some(open.page.action.clone()),
                steps: open.page.about.0.clone(),
                target: open.page.about.1.clone(),
            },
        })
    }

    pub fn list_runs(&mut self, query: String) {
        self.open_screen(Screen::Replay);
        self.search(query);
    }

    pub fn replay_case(&mut self) {
        self.about().into_iter().for_each(|about| self.replay_run(about.run));
    }

    pub fn replay_run(&mut self, run: RunId) {
        let start = if self.screen == Screen::Writes { Start::FromWrite } else { Start::FromCase };
        self.screen = Screen::Replay;
        self.focus = Pane::Queue;
        self.player = Some(Player::new(run, start));
    }

    pub fn search_target(&mut self) {
        match self.about().and_then(|about| about.target) {
            Some(target) => {
                self.list_runs(crate::audit::query_for_target(&target));
            }
            None => self.say(Tone::Warning, "Select a case, an item or an event that has a target."),
        }
    }

    pub fn search(&mut self, query: String) {
        self.player = None;
        if query != self.finder.query {
            // The old rows stay until the new ones are in, so that typing does not make them flicker.
            self.finder = Finder { hits: self.finder.hits.take(), ..Finder::asking(query) };
        }
    }

    pub fn framed(&mut self, frame: Result<Arc<Frame>>) {
        let Some(player) = &mut self.player else { return };
        match frame {
            Ok(frame) if frame.event.entry.run == Some(player.run) => player.frame = Some(frame),
            Ok(_) => {}
            Err(error) => self.say(Tone::Bad, error.in_full()),
        }
        self.lay_out();
    }

    /// `None` if the tab has no use of its own for the key.
    pub fn replay_key(&mut self, press: &Press) -> Option<Option<Effect>> {
        let own = press.actions.iter().copied().find(|action| matches!(action, Action::Replay(_)));
        let action = own.or(press.first())?;
        let page = self.rows_drawn;
        let has_store = self.has_store();
        let mut refusal = Ok(());
        match (action, &mut self.player) {
            _ if action.needs_store() && !has_store => {
                refusal = Err("That needs the store, and this is a bundle.");
            }
            (Action::Move(motion) | Action::Scroll(motion), None) => self.finder.step(motion, page),
            (Action::Raw, None) => {
                self.player =
                    self.finder.hits().get(self.finder.place()).map(|hit| Player::new(hit.run, Start::At(hit.n)));
            }
            (Action::Back, None) if self.finder.query.is_empty() => self.screen = Screen::Writes,
            (Action::Back, None) => self.search(String::new()),
            (Action::Replay(InReplay::Export), None) => {
                return Some(Some(Effect::Export(Export::Search(self.finder.query.clone()))));
            }
            (Action::Replay(InReplay::Export), Some(player)) => {
                return Some(Some(Effect::Export(Export::Run(player.run))));
            }
            (Action::Move(motion), Some(player)) if self.focus == Pane::Queue => player.step(motion, page),
            (Action::Back, Some(_)) if self.focus == Pane::Case => self.focus = Pane::Queue,
            (Action::Back, Some(player)) => {
                if !player.retrace() && has_store {
                    self.screen = match player.start {
                        Start::At(_) => Screen::Replay,
                        Start::FromCase => Screen::Queue,
                        Start::FromWrite => Screen::Writes,
                    };
                    self.player = None;
                }
            }
            (Action::EqualFields, Some(player)) => {
                player.unfolded ^= true;
                player.json_form = if player.unfolded { JsonForm::Whole } else { JsonForm::Folded };
                player.list();
                self.lay_out();
            }
            (Action::BeforeColumn, Some(player)) => {
                player.json_form = player.json_form.toggle(JsonForm::Exact);
                self.lay_out();
            }
            (Action::Replay(InReplay::Trouble { forwards }), Some(player)) => refusal = player.seek_trouble(forwards),
            (Action::Replay(InReplay::Cause), Some(player)) => refusal = player.follow_cause(),
            (Action::Replay(InReplay::Page), Some(player)) => match player.nearest_decision() {
                Some(place) => self.overlay(Content::Page(place)),
                None => refusal = Err("Nobody has decided anything in this run."),
            },
            (Action::Replay(InReplay::Timeline), Some(_)) => self.overlay(Content::Timeline),
            (Action::Raw, Some(_)) => self.overlay(Content::Event),
            (Action::Remedy(_) | Action::WaitUntil, _) => {
                refusal = Err("Nothing is decided here. That is done in the queues.")
            }
            (
                Action::Replay(_)
                | Action::Batch(_)
                | Action::Triage(_)
                | Action::NewPolicy
                | Action::Follow
                | Action::ReplayCase,
                _,
            ) => {}
            _ => return None,
        }
        refusal.unwrap_or_else(|why| self.say(Tone::Plain, why));
        Some(None)
    }

    /// The event whose frame is to be read.
    pub fn wanted_place(&self) -> Option<usize> {
        match &self.mode {
            Mode::Overlay(overlay) if let Content::Page(place) = overlay.content => Some(place),
            _ => self.player.as_ref().map(|player| player.place),
        }
    }
}
