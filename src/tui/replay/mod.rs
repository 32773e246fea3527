//! A search for runs, and a player that steps through one.

mod keys;
mod player;

use super::listing::PAGE;
use crate::audit::Hit;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::render::keymap::Motion;

pub use player::{Player, Start};

#[derive(Default)]
pub struct Finder {
    pub query: String,
    /// `None` until the first read.
    pub hits: Option<Result<Vec<Hit>>>,
    pub selected: Option<RunId>,
    /// How many rows beyond the first page to read.
    pub more: usize,
}

impl Finder {
    pub fn asking(query: String) -> Finder {
        Finder { query, ..Finder::default() }
    }

    pub fn hits(&self) -> &[Hit] {
        self.hits.as_ref().and_then(|hits| hits.as_deref().ok()).unwrap_or_default()
    }

    pub fn place(&self) -> usize {
        self.hits().iter().position(|hit| Some(hit.run) == self.selected).unwrap_or(0)
    }

    /// The selection follows the run, as new ones come in above it.
    pub fn refresh(&mut self, hits: Result<Vec<Hit>>) {
        self.hits = Some(hits);
        self.selected = self.hits().get(self.place()).map(|hit| hit.run);
    }

    fn step(&mut self, motion: Motion, page: usize) {
        let to = motion.from(self.place(), self.hits().len().saturating_sub(1), page);
        self.selected = self.hits().get(to).map(|hit| hit.run);
        if to + PAGE / 4 > PAGE + self.more {
            self.more += PAGE;
        }
    }
}
