//! Opens what is laid over the queues, and sets it into lines.

use std::ops::Range;

use super::dialogs::{Stage, Surveyed};
use super::model::{Content, Mode, Model, Overlay};
use super::view::{Geometry, policies, sheets};
use crate::operator::Tone;
use crate::render::{self, Body};

impl Model {
    pub fn overlay(&mut self, content: Content) {
        self.mode = Mode::Overlay(Overlay { content, body: Default::default(), scroll: 0 });
        self.lay_out_overlay();
    }

    pub fn lay_out_overlay(&mut self) {
        let width = Geometry::of(self).overlay_width();
        let zone = self.zone().clone();
        if let Mode::Overlay(overlay) = &mut self.mode {
            let scroll = &mut overlay.scroll;
            let mut in_view = |(body, selected): (Body, Range<usize>)| {
                *scroll = selected.end.saturating_sub(self.rows_drawn.max(8)).max(*scroll).min(selected.start);
                body
            };
            overlay.body = match &overlay.content {
                Content::Help => sheets::help(width, self.shop.is_some()),
                Content::Raw(sections, form) => render::raw(sections, width, *form),
                Content::Reveal(sheet) => sheets::reveal(sheet, width),
                Content::Page(place) => {
                    let frame = self
                        .player
                        .as_ref()
                        .and_then(|player| player.frame.as_ref())
                        .filter(|frame| frame.place == *place);
                    Body::of(frame.iter().flat_map(|frame| render::replay::recorded(&frame.page, width)))
                }
                Content::Event => {
                    let event = self
                        .player
                        .as_ref()
                        .and_then(|player| serde_json::to_string_pretty(&player.current()?.event).ok());
                    Body::of(render::replay::recorded(
                        &Vec::from_iter(event.unwrap_or_default().lines().map(String::from)),
                        width,
                    ))
                }
                Content::Timeline => {
                    let replay = self.player.as_ref().and_then(|player| player.replay.as_ref());
                    Body::of(replay.iter().flat_map(|replay| render::replay::timeline(replay, width)))
                }
                Content::Shop => sheets::shop(self.shop.as_deref().unwrap_or_default(), width),
                Content::Policies(list) => in_view(policies::policies(list, width, self.now)),
                Content::Repair(sheet) => match sheet.body(width) {
                    (body, Some(selected)) => in_view((body, selected..selected + 1)),
                    (body, None) => body,
                },
                Content::Bulk(sheet) => match &sheet.stage {
                    Stage::Reading(..) => Body::default(),
                    Stage::Asking { bulk, .. } => render::bulk(bulk, width),
                    Stage::Running(bulk, fates) => render::results(bulk, fates, width),
                },
                Content::Survey(sheet) => match sheet.found.as_ref().map(Result::as_deref) {
                    None => Body::of(render::note(&Tone::Quiet.note("Reading…"), width)),
                    Some(Err(error)) => Body::of(render::note(&Tone::Bad.note(error.in_full()), width)),
                    Some(Ok(Surveyed::Health(health))) => render::health(health, width, true),
                    Some(Ok(Surveyed::Risks(rows))) => in_view(render::risks(rows, sheet.selected, width, &zone)),
                },
            };
        }
    }
}
