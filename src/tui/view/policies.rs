//! The form for a new policy, and the list of policies.

use super::form::{field, key_line};
use crate::domain::types::policy::Policy;
use crate::domain::types::step::StepState;
use crate::domain::value::text::{count, spaced};
use crate::domain::value::time::Time;
use crate::operator::{PolicyRow, Preview, Tone};
use crate::render::keymap::{Action, key_for};
use crate::render::theme::Role;
use crate::render::{Body, Text, Wrap, note, text};
use crate::tui::dialogs::{FIELDS, PolicyForm, PolicyList};

fn scope(policy: &Policy) -> String {
    let agent = policy.agent.as_ref().map_or_else(|| format!("any agent of {}", policy.tenant), ToString::to_string);
    format!("{} by {agent}", policy.action)
}

pub fn policy_form(form: &PolicyForm, width: usize, stacked: bool) -> Vec<Text> {
    let mut lines = Vec::new();
    for (at, (input, (name, hint))) in form.inputs.iter().zip(FIELDS).enumerate() {
        lines.push(field(
            text(Role::Quiet, name).padded(6),
            input,
            at == form.focus && !form.wants_yes,
            text(Role::Quiet, hint),
            width,
        ));
    }
    match form.preview() {
        None => lines.push(text(Role::Quiet, "Looking through past writes…")),
        Some(Err(error)) => lines.extend(note(&Tone::Bad.note(error.in_full()), width)),
        Some(Ok(preview)) => lines.extend(previewed(preview, width, form.wants_yes, stacked)),
    }
    lines.push(key_line(match form.wants_yes {
        true => &[("y", "yes, grant it"), ("esc", "go back")],
        false => &[("enter", "go on"), ("↑/↓", "field"), ("esc", "go back")],
    }));
    lines
}

fn previewed(preview: &Preview, width: usize, committing: bool, stacked: bool) -> Vec<Text> {
    let policy = &preview.policy;
    let total = policy.max_amount.as_ref().map(|cap| format!(" and {cap}")).unwrap_or_default();
    let impact = format!(
        "Lets {} go with no person, up to {}{total}. This case still needs its own decision.",
        scope(policy),
        count(policy.max_count, "write")
    );
    let tone = if preview.rejected > 0 { Tone::Warning } else { Tone::Plain };
    let example = |(title, state): &(String, StepState)| {
        text(Role::Quiet, format!("  {title} · {}", spaced(state))).clipped(width)
    };
    let examples = preview.examples.iter().take(if stacked { 0 } else { 3 }).map(example).collect();
    let impact = text(if committing { Role::Title } else { Role::Text }, impact).wrapped(width, Wrap::Words);
    [impact, note(&tone.note(preview.in_words()), width), examples].concat()
}

/// Returns the body, and the rows that the selected policy takes.
pub fn policies(list: &PolicyList, width: usize, now: Time) -> (Body, std::ops::Range<usize>) {
    let mut body = Body::default();
    let mut selected = 0..0;
    if list.rows.is_empty() {
        let how = format!("There are none. On a confirmation, {} makes one from the case.", key_for(Action::NewPolicy));
        body.lines(text(Role::Text, how).wrapped(width, Wrap::Words));
    }
    for (at, row) in list.rows.iter().enumerate() {
        let from = body.rows.len();
        let mark = text(Role::Focus, if at == list.selected { "▌" } else { " " });
        body.lines(policy(row, width - 1, now).into_iter().map(|line| mark.clone().then(line)));
        if at == list.selected {
            body.lines(list.wants_yes.then(|| {
                mark.with(Role::Title, "Revoke it? What it covers and has not sent goes to a person.  ")
                    .then(key_line(&[("y", "yes")]))
            }));
            selected = from..body.rows.len();
        }
        body.lines([Text::default()]);
    }
    (body, selected)
}

fn policy(row: &PolicyRow, width: usize, now: Time) -> Vec<Text> {
    let policy = &row.policy;
    let active = row.status == "active";
    let status = match active {
        true => text(Role::Good, "active")
            .with(Role::Quiet, format!(" · expires in {}", (policy.expires_at - now).in_two_units())),
        false => text(Role::Quiet, &row.status),
    };
    let head = text(if active { Role::Title } else { Role::Quiet }, scope(policy)).spread(status, width);
    let facts = [
        ("when", policy.when.clone()),
        ("used", row.spent()),
        ("by", format!("{}: “{}”", policy.grantor, policy.reason)),
    ];
    let facts = facts
        .into_iter()
        .flat_map(|(name, value)| text(Role::Text, value).hung(text(Role::Quiet, name).padded(6), width, Wrap::Words));
    [head].into_iter().chain(facts).collect()
}
