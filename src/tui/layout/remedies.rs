//! The part of a case that stays in view: the remedies, a prompt, or what followed a decision.

use super::{Text, Wrap, case, text};
use crate::desk::{Offer, Page, Tone};
use crate::domain::case::Remedy;
use crate::tui::input::Input;
use crate::tui::keymap::{Action, key_for};
use crate::tui::prompt::Prompt;
use crate::tui::theme::Role;

const FIELDS_IN_VIEW: usize = 5;

fn key(offer: &Offer) -> String {
    key_for(Action::Remedy(offer.remedy)).to_owned()
}

pub(super) fn are_many(page: &Page) -> bool {
    page.offers.len() > 3
}

/// Where room is short and they are many, only their names.
pub fn remedies(page: &Page, width: usize, short_of_room: bool) -> Vec<Text> {
    if !(short_of_room && are_many(page)) {
        return explained(page, width, key);
    }
    let mut lines = vec![Text::default()];
    for offer in &page.offers {
        let star = if offer.recommended.is_some() { " ★" } else { "" };
        let item = text(Role::Key, key(offer)).gap(1).with(Role::Text, &offer.label).with(Role::Good, star);
        match lines.pop().unwrap_or_default() {
            line if line.width() + item.width() > width => lines.extend([line, item.gap(3)]),
            line => lines.push(line.then(item).gap(3)),
        }
    }
    lines
}

pub(super) fn explained(page: &Page, width: usize, name: fn(&Offer) -> String) -> Vec<Text> {
    let widest = |cell: &dyn Fn(&Offer) -> String| {
        page.offers.iter().map(|offer| text(Role::Text, cell(offer)).width()).max().unwrap_or(0)
    };
    let (names, labels) = (widest(&name), widest(&|offer| offer.label.clone()).min(width / 4));
    let lines = |offer: &Offer| {
        let (key_role, label_role) =
            if offer.bar.is_some() { (Role::Quiet, Role::Quiet) } else { (Role::Key, Role::Title) };
        let lead =
            text(key_role, name(offer)).padded(names + 2).then(text(label_role, &offer.label).fitted(labels)).gap(2);
        let indent = Text::default().gap(lead.width());
        let (impact, advice) = match &offer.bar {
            Some(why) => (text(Role::Quiet, format!("Not for you: {why}.")), None),
            None => (text(Role::Text, &offer.impact), offer.recommended.as_ref()),
        };
        let advice =
            advice.map(|why| text(Role::Good, format!("★ Recommended: {why}.")).hung(indent, width, Wrap::Words));
        [impact.hung(lead, width, Wrap::Words), advice.unwrap_or_default()].concat()
    };
    page.offers.iter().flat_map(lines).collect()
}

/// The decision and the latest of what followed, in at most `most` lines.
pub fn aftermath(page: &Page, width: usize, most: usize) -> Vec<Text> {
    let numbers = page.aftermath.last().map_or(0, |last| last.seq.to_string().len());
    let moments = page.aftermath.iter().map(|moment| {
        let lead = text(Role::Quiet, format!("{}  event {:<numbers$}  ", moment.time, moment.seq));
        let sign = match moment.tone {
            Tone::Good => "✓ ",
            Tone::Warning => "! ",
            Tone::Bad => "✗ ",
            Tone::Plain | Tone::Quiet => "",
        };
        text(moment.tone, sign).with(Role::Text, &moment.text).hung(lead, width, Wrap::Words)
    });
    let waiting = page.waiting.iter().map(|waiting| case::note(&Tone::Warning.note(waiting), width));
    let mut lines: Vec<Text> = moments.chain(waiting).flatten().collect();
    if lines.len() > most {
        lines.drain(usize::from(most > 1)..lines.len() - most + usize::from(most > 1));
    }
    lines
}

pub fn prompt(prompt: &Prompt, width: usize) -> Vec<Text> {
    let mut lines = text(Role::Title, &prompt.offer.impact).wrapped(width, Wrap::Words);
    let fields = &prompt.offer.fields;
    let names: Vec<&str> =
        fields.iter().map(|field| field.name.as_str()).chain(["reason"]).take(prompt.inputs.len()).collect();
    let widest = names.iter().map(|name| text(Role::Text, name).width()).max().unwrap_or(0).min(width / 3);
    let first = (prompt.focus + 1).min(names.len()).saturating_sub(FIELDS_IN_VIEW);
    for (at, name) in names.iter().enumerate().skip(first).take(FIELDS_IN_VIEW) {
        let focused = at == prompt.focus;
        let lead =
            text(Role::Focus, if focused { "▸ " } else { "  " }).then(text(Role::Quiet, name).fitted(widest)).gap(2);
        let room = width.saturating_sub(lead.width());
        let value = if focused { typed(&prompt.inputs[at], room) } else { text(Role::Text, prompt.inputs[at].text()) };
        let hint = fields.get(at).and_then(|field| field.hint.as_ref()).map(|hint| format!("  {hint}"));
        lines.push(lead.then(value.with(Role::Quiet, hint.unwrap_or_default()).clipped(room)));
    }
    for (at, choice) in prompt.choices().iter().enumerate().filter(|_| prompt.on_reason()) {
        let picked = prompt.picked == Some(at);
        lines.push(Text::default().gap(widest + 4).with(
            if picked { Role::Focus } else { Role::Quiet },
            format!("{} {choice}", if picked { '●' } else { '○' }),
        ));
    }
    let keys: &[(&str, &str)] = match prompt.offer.remedy {
        _ if prompt.wants_yes() => &[("y", "yes, do it"), ("esc", "go back")],
        Remedy::Edit => &[("enter", "save"), ("↑/↓", "field"), ("^u", "clear"), ("esc", "go back")],
        _ if prompt.on_reason() => &[("↑/↓", "pick a reason, or type one"), ("enter", "commit"), ("esc", "go back")],
        _ => &[("enter", "next"), ("esc", "go back")],
    };
    lines.push(
        keys.iter()
            .fold(Text::default(), |line, (key, does)| line.with(Role::Key, key).gap(1).with(Role::Text, does).gap(3)),
    );
    lines
}

/// What is being typed, with a cursor that stays in view.
pub fn typed(input: &Input, width: usize) -> Text {
    let (before, after) = input.around_cursor();
    let room = width.saturating_sub(1 + after.len().min(width / 4));
    text(Role::Text, before).tail(room).with(Role::Focus, "▏").with(Role::Text, after)
}
