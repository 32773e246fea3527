//! A reviewer's place in one run.

use std::sync::Arc;

use crate::audit::{Frame, Replay};
use crate::domain::value::error::{Error, Result};
use crate::domain::value::ids::RunId;
use crate::domain::value::tone::Tone;
use crate::render::keymap::Motion;
use crate::render::{Body, JsonForm};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// At the event with this number.
    At(u32),
    /// From a case or a write, at the latest thing that happened.
    FromCase,
    FromWrite,
}

pub struct Player {
    pub run: RunId,
    pub start: Start,
    /// `None` until it has been read.
    pub replay: Option<Arc<Replay>>,
    pub unreadable: Option<Error>,
    /// Whether the events that are only bookkeeping are listed too.
    pub unfolded: bool,
    pub json_form: JsonForm,
    /// Places among the replay's lines.
    pub listed: Vec<usize>,
    pub place: usize,
    /// The places that were left for their causes.
    trail: Vec<usize>,
    /// The last frame that was read, which may still be that of an earlier place.
    pub frame: Option<Arc<Frame>>,
    pub body: Body,
    pub scroll: usize,
}

impl Player {
    pub fn new(run: RunId, start: Start) -> Player {
        let (replay, unreadable, unfolded, json_form, listed, place, trail, frame, body, scroll) = Default::default();
        Player { run, start, replay, unreadable, unfolded, json_form, listed, place, trail, frame, body, scroll }
    }

    pub fn take(&mut self, replay: Result<Arc<Replay>>) {
        let replay = match replay {
            Ok(replay) => replay,
            Err(error) => return self.unreadable = Some(error),
        };
        self.place = match (&self.replay, self.start) {
            (Some(_), _) => self.place.min(replay.lines.len() - 1),
            (None, Start::At(n)) => replay.place_of(n),
            (None, Start::FromCase | Start::FromWrite) => {
                replay.lines.iter().rposition(|line| line.tone != Tone::Quiet).unwrap_or(0)
            }
        };
        self.replay = Some(replay);
        self.unreadable = None;
        self.list();
    }

    pub fn list(&mut self) {
        let lines = self.replay.iter().flat_map(|replay| replay.lines.iter().enumerate());
        let shown = lines
            .filter(|(at, line)| self.unfolded || line.tone != Tone::Quiet || line.flaw.is_some() || *at == self.place);
        self.listed = shown.map(|(at, _)| at).collect();
    }

    pub fn row(&self) -> usize {
        self.listed.partition_point(|at| *at < self.place)
    }

    /// The frame of the selected event, once it has been read.
    pub fn current(&self) -> Option<&Arc<Frame>> {
        self.frame.as_ref().filter(|frame| frame.place == self.place)
    }

    fn go(&mut self, place: usize) {
        self.place = place;
        self.scroll = 0;
        if let Err(row) = self.listed.binary_search(&place) {
            self.listed.insert(row, place);
        }
    }

    pub fn step(&mut self, motion: Motion, page: usize) {
        let to = self.listed.get(motion.from(self.row(), self.listed.len().saturating_sub(1), page)).copied();
        self.trail.clear();
        to.into_iter().for_each(|place| self.go(place));
    }

    pub fn seek_trouble(&mut self, forwards: bool) -> Result<(), &'static str> {
        let lines = self.replay.as_ref().map_or(&[][..], |replay| &replay.lines);
        let found = match forwards {
            true => (self.place + 1..lines.len()).find(|at| lines[*at].is_trouble()),
            false => (0..self.place).rfind(|at| lines[*at].is_trouble()),
        };
        self.trail.clear();
        found.map(|place| self.go(place)).ok_or(if forwards {
            "No trouble comes after this."
        } else {
            "No trouble came before this."
        })
    }

    pub fn follow_cause(&mut self) -> Result<(), &'static str> {
        let line = self.replay.as_ref().map(|replay| &replay.lines[self.place]).ok_or("It is still being read.")?;
        let cause = line.cause.ok_or(if line.flaw.is_some() {
            "Its cause is missing from the record."
        } else {
            "Nothing in the run led to this."
        })?;
        self.trail.push(self.place);
        self.go(cause);
        Ok(())
    }

    /// Returns whether a cause had been followed.
    pub fn retrace(&mut self) -> bool {
        self.trail.pop().map(|place| self.go(place)).is_some()
    }

    /// The selected decision, or else the last before it, or else the first.
    pub fn nearest_decision(&self) -> Option<usize> {
        let lines = &self.replay.as_ref()?.lines;
        (0..=self.place).rev().chain(self.place..lines.len()).find(|at| lines[*at].has_page)
    }
}
