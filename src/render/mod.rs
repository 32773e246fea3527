//! Sets pages into lines of a given width, for the screen and for the command line alike.

mod batch;
mod body;
mod bulk;
mod case;
mod compare;
mod health;
pub mod incident;
pub mod item_table;
mod json;
pub mod keymap;
mod raw;
mod remedies;
pub mod repair;
pub mod replay;
mod request;
pub mod review;
mod risks;
mod team;
mod text;
pub mod theme;
pub mod writes;

use crate::domain::value::time::Time;
use crate::operator::ItemTable;
use crate::operator::Picks;
use crate::operator::{ItemPage, Page, RawSection, Tone};

pub use batch::batch;
pub use body::{Body, Detail, Row, UNLIMITED, note, side_by_side, window};
pub use bulk::{bulk, bulk_as_shown, progress, results, tally};
pub use case::{case, standing};
pub use health::health;
pub use json::JsonForm;
pub use raw::raw;
pub use remedies::{aftermath, is_listed, remedies};
pub use risks::{risk, risks};
pub use team::company;
pub use text::{Text, Wrap, text};

/// What is printed of a case besides its page.
pub struct Extra<'a> {
    pub raw: &'a [RawSection],
    /// Items of a batch to print in full, besides its sample.
    pub items: &'a [ItemPage],
    pub list_all: bool,
}

/// All that the workbench shows of a case, unfolded and with no line wrapped.
pub fn in_full(page: &Page, extra: Extra, now: Time) -> Vec<Text> {
    let detail = Detail { unfolded: true, before: true };
    let mut body = match &page.batch {
        Some(batch) => batch::overview(page, batch, &Picks::default(), UNLIMITED, detail),
        None => case(page, UNLIMITED, detail, false),
    };
    if let Some(batch) = &page.batch {
        batch
            .sample
            .iter()
            .chain(extra.items)
            .for_each(|item| batch::item(&mut body, batch, item, UNLIMITED, true, None));
        let trouble = |at: &usize| !page.open && batch.outcome(*at).1 != Tone::Good && !batch.outcome(*at).3.is_empty();
        let listed: Vec<usize> = (0..batch.items().len()).filter(|at| extra.list_all || trouble(at)).collect();
        if !listed.is_empty() {
            body.rule(if extra.list_all { "All items" } else { "Items that are not done" }, None);
            body.lines(item_table::plain_rows(&ItemTable::of(batch, &page.findings), batch, &listed));
        }
    }
    if !page.offers.is_empty() {
        body.rule("Remedies", None);
        body.lines(remedies::explained(page.offers.iter().map(|offer| (offer, None)), UNLIMITED, |offer| {
            offer.remedy.to_string()
        }));
    }
    if !page.aftermath.is_empty() || page.waiting.is_some() {
        body.rule("What happened", None);
        body.lines(aftermath(page, UNLIMITED, usize::MAX));
    }
    body.rows.extend(raw(extra.raw, UNLIMITED, JsonForm::Exact).rows);
    let facts = format!("{} case {} · version {} · run {} · ", page.kind, page.id, page.version, page.run);
    let mut lines = vec![page.title.as_str().into(), Text::from(&*facts).then(standing(page, now))];
    lines.extend(Some(company(page, None, now)).filter(|line| line.width() > 0).into_iter().chain([Text::default()]));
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

/// The words that go into a decision's record.
pub fn as_shown(page: &Page, items: &[ItemPage], now: Time) -> Vec<String> {
    in_full(page, Extra { raw: &[], items, list_all: false }, now)
        .iter()
        .map(|line| line.plain().trim_end().into())
        .collect()
}

/// A case's latest decision and all that followed, with no line wrapped.
pub fn what_happened(page: &Page) -> Vec<Text> {
    let progress = page
        .batch
        .iter()
        .filter(|_| !page.open)
        .flat_map(|batch| batch::outcomes(batch).wrapped(UNLIMITED, Wrap::Words));
    aftermath(page, UNLIMITED, usize::MAX).into_iter().chain(progress).collect()
}
