//! The wheel and clicks. They only move about, and never decide.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};

use super::model::{Effect, Mode, Model, Pane};
use super::view::{self, Spot};
use crate::render::keymap::{Action, Motion, Press};

const LINES_A_NOTCH: usize = 3;

impl Model {
    pub(super) fn mouse(&mut self, event: MouseEvent) -> Option<Effect> {
        let spot = view::spot(self, (event.column, event.row).into());
        let is_typing = self.question.is_some()
            || self.palette.is_some()
            || self.assigning.is_some()
            || self.bulk_sheet().is_some()
            || self.repair_sheet().is_some();
        let is_free = !is_typing && matches!(self.mode, Mode::Browse | Mode::Overlay(_));
        let motion = match (event.kind, spot) {
            (MouseEventKind::ScrollDown, _) => Motion::Down,
            (MouseEventKind::ScrollUp, _) => Motion::Up,
            (MouseEventKind::Down(MouseButton::Left), Some(spot)) if is_free => return self.click(spot),
            _ => return None,
        };
        match spot {
            Some(Spot::List(_)) if is_free => {
                self.focus = Pane::Queue;
                return self.press(&Press::chosen(Action::Move(motion)));
            }
            _ => (0..LINES_A_NOTCH).for_each(|_| self.scroll(motion)),
        }
        None
    }

    fn click(&mut self, spot: Spot) -> Option<Effect> {
        self.touched = true;
        match spot {
            Spot::Tab(action) => return self.press(&Press::chosen(action)),
            Spot::Detail => self.focus = Pane::Case,
            Spot::List(row) => {
                self.focus = Pane::Queue;
                return self.press(&Press::chosen(Action::Move(Motion::To(row?))));
            }
        }
        None
    }
}
