//! What colleagues have added to a case.

use super::body::{Body, notes};
use super::theme::Role;
use super::{Text, Wrap, text};
use crate::domain::value::ids::Name;
use crate::domain::value::text::{count, list};
use crate::domain::value::time::Time;
use crate::operator::{Earlier, Page};

pub fn remarks(body: &mut Body, page: &Page, width: usize) {
    if !page.team.notes.is_empty() {
        body.rule("Notes", None);
        notes(body, &page.team.notes, width);
    }
}

/// `In cases like this, people chose “Retry once” 12 times (1 went wrong, so look twice).`
pub fn precedents(page: &Page, width: usize) -> Vec<Text> {
    let way = |earlier: &Earlier| {
        let label = page
            .offer(earlier.remedy)
            .filter(|_| page.batch.is_none())
            .map_or(earlier.remedy.to_string(), |offer| offer.label.clone());
        let verdict = earlier.verdict().map(|verdict| format!(" ({verdict})")).unwrap_or_default();
        let times = if earlier.cases == 1 { "once".into() } else { count(earlier.cases, "time") };
        format!("“{label}” {times}{verdict}")
    };
    match Vec::from_iter(page.team.precedents.iter().map(way)).join(", ") {
        none if none.is_empty() => Vec::new(),
        ways => text(Role::Quiet, format!("In cases like this, people chose {ways}.")).wrapped(width, Wrap::Words),
    }
}

/// Who holds the case, and who else is looking at it.
pub fn company(page: &Page, me: Option<&Name>, now: Time) -> Text {
    let claim =
        page.team.claim.iter().filter(|claim| now < claim.until).map(|claim| match (claim.until - now).brief() {
            _ if claim.is_assignment() && Some(&claim.holder) == me => text(Role::Good, "assigned to you"),
            _ if claim.is_assignment() => text(Role::Warning, format!("assigned to {}", claim.holder)),
            left if Some(&claim.holder) == me => text(Role::Good, format!("yours for {left}")),
            left => text(Role::Warning, format!("{} has it for {left}", claim.holder)),
        });
    let viewers = &page.team.viewers;
    let verb = if viewers.len() == 1 { "is" } else { "are" };
    let looking = (!viewers.is_empty())
        .then(|| text(Role::Warning, format!("{} {verb} looking", list(viewers.iter().map(Name::as_str)))));
    claim.chain(looking).reduce(|line, more| line.with(Role::Quiet, " · ").then(more)).unwrap_or_default()
}
