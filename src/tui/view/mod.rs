//! Draws the model. Nothing here changes it.

mod bars;
mod case;
mod form;
mod geometry;
mod incidents;
mod overlay;
mod pane;
pub mod policies;
mod queue;
mod repair;
mod replay;
pub mod sheets;
mod writes;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::model::{Mode, Model, Screen};
use crate::render::keymap::Action;
use crate::render::theme::Role;
use crate::render::{Wrap, text};
use bars::{SMALLEST, banner_lines, footer_lines, header};
use pane::{Pane, put_lines};

pub use geometry::Geometry;

/// Returns how many rows the case or the overlay had for the part that scrolls.
pub fn draw(model: &Model, frame: &mut Frame) -> usize {
    let area = frame.area();
    let theme = model.theme();
    let buffer = frame.buffer_mut();
    buffer.set_style(area, theme.style(Role::Text));
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 || area.as_size() != model.size {
        let words = format!(
            "The terminal is too small: {}×{}. indoubt needs {}×{}. q quits.",
            area.width, area.height, SMALLEST.0, SMALLEST.1
        );
        pane::put_lines(buffer, area, &text(Role::Text, words).wrapped(area.width.into(), Wrap::Words), theme);
        return 0;
    }
    let geometry = Geometry::of(model);
    draw_bars(model, &geometry, buffer);
    let rows = match (&model.mode, model.screen) {
        (Mode::Overlay(laid), _) => overlay::draw(model, laid, Pane::new(model, geometry.main, buffer, true)),
        (_, Screen::Writes) => writes::draw(model, &geometry, buffer),
        (_, Screen::Replay) => replay::draw(model, &geometry, buffer),
        (_, Screen::Incidents) => incidents::draw(model, &geometry, buffer),
        (_, Screen::Queue) => {
            if !geometry.queue.is_empty() {
                queue::draw(model, &geometry, buffer);
            }
            case::draw(model, &geometry, buffer)
        }
    };
    model.palette.iter().for_each(|palette| overlay::draw_palette(model, palette, geometry.main, buffer));
    if let Some(assigning) = &model.assigning {
        overlay::draw_colleagues(model, assigning, geometry.main, buffer);
    }
    rows
}

/// What lies under the mouse.
#[derive(Clone, Copy)]
pub enum Spot {
    Tab(Action),
    /// With the place in it, if a row is there.
    List(Option<usize>),
    Detail,
}

pub fn spot(model: &Model, at: Position) -> Option<Spot> {
    let geometry = Geometry::of(model);
    let line = |area: Rect| usize::from(at.y - area.y).checked_sub(1);
    match (&model.mode, &model.player) {
        _ if geometry.header.contains(at) => bars::tab_at(model, at.x.into()).map(Spot::Tab),
        _ if !geometry.main.contains(at) => None,
        (Mode::Overlay(_), _) => None,
        (_, None) if model.screen == Screen::Replay => {
            Some(Spot::List(line(geometry.main).and_then(|line| replay::runs_in_view(model, geometry.main).nth(line))))
        }
        (_, Some(player)) if model.screen == Screen::Replay && geometry.events.contains(at) => {
            Some(Spot::List(line(geometry.events).and_then(|line| replay::events_in_view(player, &geometry).nth(line))))
        }
        _ if model.screen == Screen::Queue && geometry.queue.contains(at) => {
            let (mut rows, step) = queue::rows_in_view(model, &geometry);
            Some(Spot::List(line(geometry.queue).and_then(|line| rows.nth(line / step))))
        }
        _ if model.screen == Screen::Writes && geometry.writes.contains(at) => {
            let row = line(geometry.writes).and_then(|line| line.checked_sub(writes::HEAD_ROWS));
            Some(Spot::List(row.and_then(|row| writes::rows_in_view(model, &geometry).nth(row))))
        }
        _ if model.screen == Screen::Incidents && geometry.incidents.contains(at) => Some(Spot::List(
            line(geometry.incidents).and_then(|line| incidents::rows_in_view(model, &geometry).nth(line)),
        )),
        _ => Some(Spot::Detail),
    }
}

fn draw_bars(model: &Model, geometry: &Geometry, buffer: &mut Buffer) {
    put_lines(buffer, geometry.header, &[header(model)], model.theme());
    buffer.set_style(geometry.banner, model.theme().style(Role::Banner));
    put_lines(buffer, geometry.banner, &banner_lines(model), model.theme());
    put_lines(buffer, geometry.footer, &footer_lines(model), model.theme());
}
