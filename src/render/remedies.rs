//! The part of a case that stays in view: the remedies, or what followed a decision.

use super::body::note;
use super::keymap::{Action, key_for};
use super::theme::Role;
use super::{Text, Wrap, text};
use crate::domain::types::case::Remedy;
use crate::operator::{Offer, Page, Tone};

pub(super) fn key(offer: &Offer) -> String {
    key_for(Action::Remedy(offer.remedy)).to_owned()
}

/// A request for consent is approved, rejected or edited. That it can wait is left to the footer, and so
/// is the edit of a batch's item.
pub fn is_listed(page: &Page, offer: &Offer) -> bool {
    match offer.remedy {
        Remedy::Wait => !page.kind.asks_consent(),
        Remedy::Edit => page.batch.is_none(),
        _ => true,
    }
}

pub(super) fn are_many<T>(offers: &[T]) -> bool {
    offers.len() > 3
}

/// Where room is short and they are many, only their names.
pub fn remedies(offers: &[(Offer, Option<String>)], width: usize, short_of_room: bool) -> Vec<Text> {
    if !(short_of_room && are_many(offers)) {
        return explained(offers.iter().map(|(offer, not_yet)| (offer, not_yet.as_ref())), width, key);
    }
    let mut lines = vec![Text::default()];
    for (offer, _) in offers {
        let star = if offer.recommended.is_some() { " ★" } else { "" };
        let item = text(Role::Key, key(offer)).gap(1).with(Role::Text, &offer.label).with(Role::Good, star);
        match lines.pop().unwrap_or_default() {
            line if line.width() + item.width() > width => lines.extend([line, item.gap(3)]),
            line => lines.push(line.then(item).gap(3)),
        }
    }
    lines
}

/// Each offer comes with why it cannot be taken yet.
pub(super) fn explained<'a>(
    offers: impl Iterator<Item = (&'a Offer, Option<&'a String>)> + Clone,
    width: usize,
    name: fn(&Offer) -> String,
) -> Vec<Text> {
    let widest = |cell: &dyn Fn(&Offer) -> String| {
        offers.clone().map(|(offer, _)| text(Role::Text, cell(offer)).width()).max().unwrap_or(0)
    };
    let names = widest(&name);
    let labels = widest(&|offer| offer.label.clone()).min(width / 4);
    let lines = |(offer, not_yet): (&Offer, Option<&String>)| {
        let (key_role, label_role) = if offer.bar.is_some() || not_yet.is_some() {
            (Role::Quiet, Role::Quiet)
        } else {
            (Role::Key, Role::Title)
        };
        let lead =
            text(key_role, name(offer)).padded(names + 2).then(text(label_role, &offer.label).fitted(labels)).gap(2);
        let indent = Text::default().gap(lead.width());
        let (impact, advice) = match &offer.bar {
            Some(why) => (text(Role::Quiet, format!("Not for you: {why}.")), None),
            None if let Some(why) = not_yet => (text(Role::Text, why), None),
            None => (text(Role::Text, &offer.impact), offer.recommended.as_ref()),
        };
        let advice =
            advice.map(|why| text(Role::Good, format!("★ Recommended: {why}.")).hung(indent, width, Wrap::Words));
        [impact.hung(lead, width, Wrap::Words), advice.unwrap_or_default()].concat()
    };
    offers.flat_map(lines).collect()
}

/// The decision and the latest of what followed, in at most `most` lines.
pub fn aftermath(page: &Page, width: usize, most: usize) -> Vec<Text> {
    let moments = page.aftermath.iter().map(|moment| {
        let lead = text(Role::Quiet, &moment.time).gap(2);
        let sign = match moment.tone {
            Tone::Good => "✓ ",
            Tone::Warning => "! ",
            Tone::Bad => "✗ ",
            Tone::Plain | Tone::Quiet => "",
        };
        text(moment.tone, sign).with(Role::Text, &moment.text).hung(lead, width, Wrap::Words)
    });
    let waiting = page.waiting.iter().map(|waiting| note(&Tone::Warning.note(waiting), width));
    let mut entries: Vec<Vec<Text>> = moments.chain(waiting).collect();
    while entries.iter().map(Vec::len).sum::<usize>() > most {
        // With little room each entry gets one line. Beyond that, whole entries go from the middle.
        match entries.iter_mut().filter(|lines| lines.len() > 1).max_by_key(|lines| lines.len()) {
            Some(longest) if most < 4 => *longest = vec![longest[0].clone().padded(width + 1).clipped(width)],
            _ => drop(entries.remove(usize::from(entries.len() > 2))),
        }
    }
    entries.concat()
}
