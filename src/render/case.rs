//! The part of a case that scrolls: the run, its steps, where it is stuck, and the evidence.

use super::body::{Body, Detail, notes};
use super::theme::Role;
use super::{Text, Wrap, compare, remedies, request, team, text};
use crate::domain::types::case::Remedy;
use crate::domain::value::text::sentence;
use crate::domain::value::time::Time;
use crate::operator::{Outgoing, Page, StepLine, Tone};

/// `stacked` screens have room only for the remedies' names, so their impact is put at the end here.
pub fn case(page: &Page, width: usize, detail: Detail, stacked: bool) -> Body {
    let mut body = Body::default();
    let confirming = page.kind.asks_consent() && page.open;
    // Where rows are few, the evidence comes before the background.
    let steps_last = stacked && page.open && !(confirming && page.steps.len() > 1);
    let (purpose, background) = page.purpose.split_at(if stacked { 1 } else { page.purpose.len() });
    let list_steps = |body: &mut Body| {
        if page.steps.is_empty() {
            return;
        }
        body.rule(if page.requests.is_empty() { "So far" } else { "The plan" }, None);
        body.lines(steps(&page.steps, width));
    };
    body.lines(page.verdict.iter().flat_map(|verdict| text(Role::Title, verdict).wrapped(width, Wrap::Words)));
    notes(&mut body, purpose, width);
    team::remarks(&mut body, page, width);
    if let Some(message) = &page.escalation {
        body.rule("The message for their support", None);
        body.lines(message.lines().flat_map(|line| text(Role::Text, line).wrapped(width, Wrap::Words)));
    }
    if !page.findings.is_empty() {
        body.rule("What stands out", None);
        notes(
            &mut body,
            &Vec::from_iter(page.findings.iter().map(|finding| Tone::Warning.note(sentence(&finding.text)))),
            width,
        );
    }
    if !steps_last {
        list_steps(&mut body);
    }
    if page.open {
        body.rule(if confirming { "Why it needs you" } else { "Where it is stuck" }, None);
        notes(&mut body, &page.situation, width);
        body.lines(team::precedents(page, width).into_iter().filter(|_| !stacked));
    }
    for comparison in &page.comparisons {
        body.rule(&comparison.heading, comparison.seen_at.iter().flatten().max().copied());
        body.lines(compare::table(comparison, width, detail, stacked));
    }
    requests(&mut body, page, width, stacked);
    if steps_last {
        list_steps(&mut body);
    }
    if !background.is_empty() || (stacked && !page.team.precedents.is_empty()) {
        body.rule("Background", None);
        notes(&mut body, background, width);
        body.lines(team::precedents(page, width));
    }
    let offers = Vec::from_iter(page.offers.iter().filter(|offer| remedies::is_listed(page, offer)));
    if stacked && remedies::are_many(&offers) {
        body.rule("What each remedy does", None);
        body.lines(remedies::explained(offers.iter().map(|offer| (*offer, None)), width, remedies::key));
    }
    body
}

/// The tier, and how long is left.
pub fn standing(page: &Page, now: Time) -> Text {
    let tier = text(if page.tier.is_irreversible() { Role::Warning } else { Role::Quiet }, page.tier.to_string())
        .with(Role::Quiet, " · ");
    match (page.open, page.kind.asks_consent(), now < page.due_at) {
        (false, ..) if let Some(batch) = page.batch.as_ref().filter(|batch| batch.to_go() > 0) => tier.with(
            Role::Text,
            if batch.stopped {
                "stopped"
            } else if batch.paused {
                "paused"
            } else {
                "running"
            },
        ),
        (false, ..) => tier.with(Role::Quiet, "closed"),
        (_, true, true) => tier.with(Role::Quiet, format!("expires in {}", (page.due_at - now).in_two_units())),
        (_, true, false) => tier.with(Role::Bad, "expired"),
        (_, _, true) => tier.with(Role::Quiet, format!("due in {}", (page.due_at - now).in_two_units())),
        (_, _, false) => tier.with(Role::Bad, format!("overdue by {}", (now - page.due_at).in_two_units())),
    }
}

fn steps(steps: &[StepLine], width: usize) -> Vec<Text> {
    let widest = |cell: fn(&StepLine) -> &String| {
        steps.iter().map(|step| text(Role::Text, cell(step)).width()).max().unwrap_or(0)
    };
    let system = widest(|step| &step.system_label).min(width / 6);
    let status = widest(|step| &step.status).min(width / 3);
    let record = widest(|step| &step.record).min(width / 6);
    let record_gap = if record > 0 { 2 } else { 0 };
    let title = widest(|step| &step.title).min(width.saturating_sub(6 + system + record + record_gap + status).max(1));
    let rows = |step: &StepLine| {
        let mut lines =
            text(Role::Text, &step.title).hung(text(step.tone, format!("{} ", step.mark)), title + 2, Wrap::Words);
        let facts = (text(Role::Quiet, &step.system_label).fitted(system).gap(2))
            .then(text(Role::Text, &step.record).fitted(record).gap(record_gap))
            .then(text(if step.tone == Tone::Good { Tone::Quiet } else { step.tone }, &step.status).clipped(status));
        lines[0] = lines[0].clone().padded(title + 4).then(facts);
        lines
    };
    steps.iter().flat_map(rows).collect()
}

fn requests(body: &mut Body, page: &Page, width: usize, stacked: bool) {
    let requests = page.requests.as_slice();
    for (outgoing, message) in requests.iter().filter_map(|outgoing| Some((outgoing, outgoing.message.as_ref()?))) {
        let step = outgoing.number.map(|number| format!("Step {number}, as")).unwrap_or_else(|| "As".into());
        body.rule(&format!("{step} the recipient will read it"), None);
        body.lines(request::message(message, width));
    }
    // Short values can be read in the request itself, where rows are few.
    if let [only @ Outgoing { message: None, is_encoded: false, .. }] = requests
        && only.params.iter().any(|(_, value)| !stacked || value.len() > width / 2 || value.contains('\n'))
    {
        body.rule("What it says", None);
        body.lines(request::params(&only.params, width));
    }
    if !requests.is_empty() {
        let is_by_hand = page.remedies.contains(&Remedy::Done);
        body.rule(if is_by_hand { "The request to do by hand" } else { "Exactly as it will be sent" }, None);
    }
    for outgoing in requests {
        body.lines(request::request(outgoing, width));
        body.request_ends.push(body.rows.len() - 1);
    }
}
