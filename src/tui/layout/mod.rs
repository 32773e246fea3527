//! Sets pages into lines of a given width, for the screen and for the command line alike.

mod case;
mod compare;
mod remedies;
mod sheets;
mod text;

pub use case::{case, note, standing};
pub use remedies::{aftermath, prompt, remedies, typed};
pub use sheets::{help, raw, shop};
pub use text::{Text, Wrap, text};

use crate::desk::{Page, RawSection};
use crate::domain::time::Time;

/// How much of a diff is shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    pub unfolded: bool,
    pub before: bool,
}

#[derive(Clone, Debug)]
pub enum Row {
    Line(Text),
    /// A section's heading, and when what it shows was read from the system.
    Rule(Text, Option<Time>),
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub rows: Vec<Row>,
    /// The last row of each request that awaits approval.
    pub request_ends: Vec<usize>,
}

impl Body {
    pub fn rule(&mut self, heading: &str, seen_at: Option<Time>) {
        self.rows.push(Row::Rule(text(super::theme::Role::Title, heading), seen_at));
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = Text>) {
        self.rows.extend(lines.into_iter().map(Row::Line));
    }
}

const UNLIMITED: usize = usize::MAX / 2;

/// All that the workbench shows of a case, unfolded and with no line wrapped.
pub fn in_full(page: &Page, sections: &[RawSection], now: Time) -> Vec<Text> {
    let mut body = case(page, UNLIMITED, Detail { unfolded: true, before: true }, false);
    if !page.offers.is_empty() {
        body.rule("Remedies", None);
        body.lines(remedies::explained(page, UNLIMITED, |offer| offer.remedy.to_string()));
    }
    if !page.aftermath.is_empty() || page.waiting.is_some() {
        body.rule("What happened", None);
        body.lines(what_happened(page));
    }
    body.rows.extend(raw(sections, UNLIMITED).rows);
    let facts = format!("{} case {} · version {} · run {} · ", page.kind, page.id, page.version, page.run);
    let mut lines = vec![page.title.as_str().into(), Text::from(&*facts).then(standing(page, now)), Text::default()];
    for row in body.rows {
        match row {
            Row::Line(line) => lines.push(Text::default().gap(2).then(line)),
            Row::Rule(heading, seen_at) => {
                let age = seen_at.map(|at| format!(" (read {} ago)", (now - at).brief())).unwrap_or_default();
                lines.extend([Text::default(), heading.then(age.as_str().into())]);
            }
        }
    }
    lines
}

/// A case's latest decision and all that followed, with no line wrapped.
pub fn what_happened(page: &Page) -> Vec<Text> {
    aftermath(page, UNLIMITED, usize::MAX)
}
