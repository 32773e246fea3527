//! What an operator reads before they undo writes, correct one, or take a decision back.

use super::body::{Body, indented, note};
use super::text::{Text, Wrap, text};
use super::theme::Role;
use super::writes::{flush_right, sums};
use crate::domain::state::run::Reopening;
use crate::domain::types::repair::{CorrectionPreview, UndoVerdict};
use crate::domain::value::money::totals;
use crate::domain::value::text::{count, grouped, sentence};
use crate::domain::value::tone::Tone;
use crate::operator::{UndoGroup, UndoPreview};

fn sign_and_words(verdict: UndoVerdict) -> (Text, &'static str) {
    match verdict {
        UndoVerdict::Undoable => (text(Role::Good, "✓"), "will be undone"),
        UndoVerdict::ChangedSince => (text(Role::Warning, "!"), "changed since, and left alone"),
        UndoVerdict::NoUndo => (text(Role::Bad, "✗"), "cannot be undone"),
        UndoVerdict::Unknown => (text(Role::Warning, "?"), "not settled yet, and left alone"),
        UndoVerdict::Undone => (text(Role::Quiet, "↺"), "undone already"),
        UndoVerdict::NoEffect => (text(Role::Quiet, "·"), "without effect"),
    }
}

fn heading(group: &UndoGroup) -> Text {
    let (sign, words) = sign_and_words(group.verdict);
    sign.gap(1)
        .with(Role::Title, format!("{} × {}", grouped(group.items.len()), group.action))
        .gap(1)
        .with(Role::Text, words)
}

/// A line for each kind of write, with its sum.
pub fn undo_summary(preview: &UndoPreview, width: usize) -> Vec<Text> {
    let groups = preview.groups();
    let headings = groups.iter().map(|group| heading(group).width()).max().unwrap_or(0);
    let amounts = groups.iter().map(|group| Text::from(&*sums(&group.sums())).width()).max().unwrap_or(0);
    let line = |group: &UndoGroup| {
        let sum = flush_right(text(Role::Title, sums(&group.sums())), amounts);
        let why =
            group.common_reason().filter(|_| group.verdict != UndoVerdict::Undone).map(sentence).unwrap_or_default();
        let line = heading(group).padded(headings + 2).then(sum).gap(2);
        let why = text(Role::Quiet, why);
        if line.width() + why.width() <= width {
            return vec![line.then(why)];
        }
        let under = why.hung(Text::default().gap(2), width, Wrap::Words).into_iter().filter(|_| why.width() > 0);
        [line.clipped(width)].into_iter().chain(under).collect()
    };
    groups.iter().flat_map(line).collect()
}

/// The summary, and then each write.
pub fn undo_preview(preview: &UndoPreview, width: usize) -> Body {
    let mut body = Body::of(undo_summary(preview, width));
    body.rule("Each write, the newest first", None);
    for item in &preview.items {
        let finding = &item.finding;
        let words = Vec::from_iter(finding.does.iter().chain(&finding.why).map(|words| sentence(words))).join(" ");
        let line = text(Role::Text, &item.write.title).gap(2).with(Role::Quiet, words);
        body.lines(line.hung(sign_and_words(finding.verdict).0.gap(1), width, Wrap::Words));
    }
    body
}

/// `Undoes 8 writes (€540.00), the newest first. 5 others stay as they are.`
pub fn undo_impact(preview: &UndoPreview) -> String {
    let undone = preview.undoable().count();
    let money = sums(&totals(preview.undoable().filter_map(|item| item.write.amount.as_ref())));
    let money = if money.is_empty() { money } else { format!(" ({money})") };
    let order = if undone > 1 { ", the newest first" } else { "" };
    let others = match preview.items.len() - undone {
        0 => String::new(),
        1 => " 1 other stays as it is.".into(),
        many => format!(" {} others stay as they are.", grouped(many)),
    };
    format!("Undoes {}{money}{order}.{others}", count(undone, "write"))
}

pub fn correction(preview: &CorrectionPreview, width: usize) -> Body {
    let mut body = Body::default();
    for (title, request) in &preview.steps {
        body.lines(text(Role::Title, title).wrapped(width, Wrap::Words));
        body.lines(indented(super::request::wire(request.as_ref(), width.saturating_sub(2)), 2));
    }
    body.lines(preview.waits_because.iter().flat_map(|why| note(&Tone::Warning.note(why), width)));
    body
}

pub fn correction_impact(preview: &CorrectionPreview) -> &'static str {
    if preview.waits_because.is_empty() {
        "It is sent at once, in your name."
    } else {
        "It goes to the Confirm queue, and is sent once it is approved."
    }
}

/// The decision, and what has followed from it.
pub fn reopening(reopening: &Reopening, width: usize) -> Body {
    let mut body = Body::of(text(Role::Title, &reopening.title).wrapped(width, Wrap::Words));
    if let Some(decided) = &reopening.decided {
        let words = format!("{} {}: “{}”", decided.operator, decided.remedy.deed(), decided.reason);
        body.lines(text(Role::Text, words).wrapped(width, Wrap::Words));
        body.rule("What has followed from that", None);
        let nothing = reopening.followed.is_empty().then(|| "Nothing that indoubt knows of.".to_owned());
        body.lines(
            reopening
                .followed
                .iter()
                .chain(&nothing)
                .flat_map(|words| text(Role::Text, words).wrapped(width, Wrap::Words)),
        );
    }
    body
}
