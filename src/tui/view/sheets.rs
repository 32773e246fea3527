//! What can be laid over the queues: the help, revealed values, and the demo shop's record.

use super::form::typed;
use crate::operator::Tone;
use crate::render::keymap::{self, GROUPS, Group};
use crate::render::theme::Role;
use crate::render::{Body, Text, Wrap, note, text};
use crate::tui::dialogs::RevealSheet;

const NEWEST_EFFECTS: usize = 500;
const COLUMN: usize = 37;
const HOW_KEYS_WORK: &str = "One key settles a case where nothing irreversible is sent and the evidence supports it. \
    Otherwise the key shows the impact, and y or a reason commits. Remedy keys do nothing for a moment after a case \
    appears or changes, so pasted text and a held key decide nothing. Every decision is signed and recorded, with the \
    page that you saw.";

pub fn help(width: usize, demo: bool) -> Body {
    let block = |(group, heading): &(Group, &str)| {
        let rows = keymap::all().iter().filter(|binding| binding.group == *group);
        let keys = rows.clone().map(|binding| text(Role::Key, binding.keys).width()).max().unwrap_or(0);
        let rows = rows.map(|binding| text(Role::Key, binding.keys).padded(keys + 2).with(Role::Text, binding.label));
        [text(Role::Title, heading)].into_iter().chain(rows).chain([Text::default()]).collect::<Vec<_>>()
    };
    let blocks: Vec<Vec<Text>> = GROUPS.iter().filter(|(group, _)| demo || *group != Group::Demo).map(block).collect();
    let mut columns = vec![Vec::new(); (width / COLUMN).clamp(1, 3)];
    let share = blocks.iter().map(Vec::len).sum::<usize>().div_ceil(columns.len());
    let mut at = 0;
    for block in blocks {
        at = (at + usize::from(columns[at].len() + block.len() / 2 > share)).min(columns.len() - 1);
        columns[at].extend(block);
    }
    let mut body = Body::of(crate::render::side_by_side(&columns, COLUMN));
    body.lines(text(Role::Quiet, HOW_KEYS_WORK).wrapped(width, Wrap::Words));
    body
}

pub fn reveal(sheet: &RevealSheet, width: usize) -> Body {
    let found = match &sheet.found {
        None => return Body::of(note(&Tone::Quiet.note("Asking a worker to open the vault…"), width)),
        Some(Err(error)) => return Body::of(note(&Tone::Bad.note(error.in_full()), width)),
        Some(Ok(found)) => found,
    };
    let masks = found.values.keys().chain(&found.hidden).map(|mask| text(Role::Text, mask).width()).max().unwrap_or(0);
    let lead = |mask: &str| text(Role::Quiet, mask).fitted(masks.min(width / 2)).gap(2);
    let mut body = Body::default();
    for (mask, value) in &found.values {
        let leads = [lead(mask)].into_iter().chain(std::iter::repeat(lead("")));
        body.lines(
            value
                .split('\n')
                .zip(leads)
                .flat_map(|(line, lead)| text(Role::Title, line).hung(lead, width, Wrap::Exactly)),
        );
    }
    body.lines(found.hidden.iter().map(|mask| lead(mask).with(Role::Warning, "needs a second person's approval")));
    let remark = match (found.values.len() + found.hidden.len(), found.asked_in) {
        (0, _) => "The vault holds nothing for this. Either nothing is masked here, or it has been erased.",
        (_, Some(_)) => "You have asked for approval. It waits in the Confirm queue.",
        _ => "This look is on record.",
    };
    body.lines([Text::default()].into_iter().chain(note(&Tone::Quiet.note(remark), width)));
    if sheet.asks() {
        body.rule("Ask an approver?", None);
        body.lines([text(Role::Key, "▸ ")
            .with(Role::Quiet, "reason  ")
            .then(typed(&sheet.reason, width.saturating_sub(12)))]);
    }
    body
}

pub fn shop(effects: &[(String, String)], width: usize) -> Body {
    let mut body = Body::default();
    let intro = "What has really happened in the shop, newest first. indoubt cannot see this list: it knows only the shop's replies.";
    body.lines(text(Role::Quiet, intro).wrapped(width, Wrap::Words));
    body.lines(
        effects.iter().rev().take(NEWEST_EFFECTS).flat_map(|(time, effect)| {
            text(Role::Text, effect).hung(text(Role::Quiet, time).gap(2), width, Wrap::Words)
        }),
    );
    body
}
