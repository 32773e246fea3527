//! A batch: its summary or its progress, a list of its items, and one item in full.

use indexmap::IndexMap;

use super::body::{Body, Detail, notes, window};
use super::keymap::{Action, InBatch, key_for};
use super::review::{Order, Review};
use super::theme::Role;
use super::writes::{flush_right, sums};
use super::{Text, Wrap, compare, request, text};
use crate::domain::types::batch::{Category, Spread, Summary, is_short};
use crate::domain::value::text::{clip, count, grouped};
use crate::operator::{Batch, ItemPage, Page, ShownFinding, Tone};

const LABELS: usize = 12;
const VALUES_SHOWN: usize = 6;
const FINDINGS_SHOWN: usize = 6;

/// The list shows `height` items. Returns the body, and the row at which the list begins.
pub fn batch(
    page: &Page,
    batch: &Batch,
    review: &Review,
    (width, height): (usize, usize),
    detail: Detail,
) -> (Body, usize) {
    let mut body = overview(page, batch, review.finding.as_ref().map(|(at, _)| *at), width, detail);
    let top = body.rows.len();
    body.rule(&heading(batch, review), None);
    let shown = &review.listed[window(review.row().unwrap_or(0), review.listed.len(), height)];
    body.lines(list(batch, review, shown, width));
    body.lines(shown.is_empty().then(|| text(Role::Quiet, "No item matches.")));
    match (review.item(batch), review.selected) {
        (Some(found), _) => item(&mut body, batch, found, width, false),
        (None, Some(_)) => body.rule("Reading…", None),
        (None, None) => {
            let next = key_for(Action::Batch(InBatch::Next));
            body.lines([text(Role::Key, next).with(Role::Quiet, " opens the first item in full.")]);
        }
    }
    (body, top)
}

pub fn overview(page: &Page, batch: &Batch, finding: Option<usize>, width: usize, detail: Detail) -> Body {
    let mut body = Body::default();
    notes(&mut body, &page.purpose, width);
    if page.open {
        notes(&mut body, &page.situation, width);
        body.lines(super::team::precedents(page, width));
        super::team::remarks(&mut body, page, width);
        body.rule("Summary", None);
        body.lines(summary(&batch.summary, width, detail));
        if !page.findings.is_empty() {
            body.rule("What stands out", None);
            body.lines(findings(&page.findings, finding, width, detail));
        }
    } else {
        let heading = match batch {
            Batch { stopped: true, .. } => "Stopped, since its items keep failing. Tab 1 asks whether to go on",
            Batch { paused: true, .. } if batch.to_go() > 0 => "Paused",
            _ => "Progress",
        };
        body.rule(heading, None);
        body.lines(progress(batch, width));
    }
    body
}

fn summary(summary: &Summary, width: usize, detail: Detail) -> Vec<Text> {
    let labelled = |label: &str, value: Text| {
        value.hung(text(Role::Quiet, clip(label, 2 * LABELS)).gap(1).padded(LABELS), width, Wrap::Words)
    };
    let most_values = if detail.unfolded { 50 } else { VALUES_SHOWN };
    let mut lines = Vec::new();
    // A field with one value for all says little that an item does not.
    for Category { field, values, .. } in
        summary.categories.iter().filter(|it| it.values.len() > 1 || it.field == "action" || detail.unfolded)
    {
        let each = values.iter().take(most_values).zip(1..).fold(Text::default(), |line, ((value, n), variant)| {
            let name = if is_short(value) || field == "action" { value.clone() } else { format!("variant {variant}") };
            line.with(Role::Text, name).gap(1).with(Role::Title, grouped(n)).gap(2)
        });
        let others =
            values.len().checked_sub(most_values).filter(|others| *others > 0).map(|others| count(others, "other"));
        lines.extend(labelled(field, each.with(Role::Quiet, others.unwrap_or_default())));
    }
    lines.extend(summary.amounts.iter().flat_map(|spread| labelled("amount", amounts(spread))));
    lines
}

/// A line for each, with its rows and their sum. `selected` is the one whose rows are listed.
fn findings(all: &[ShownFinding], selected: Option<usize>, width: usize, detail: Detail) -> Vec<Text> {
    let shown = if detail.unfolded { 0..all.len() } else { window(selected.unwrap_or(0), all.len(), FINDINGS_SHOWN) };
    let size = |finding: &ShownFinding| {
        let rows = if finding.places.is_empty() { String::new() } else { count(finding.places.len(), "row") };
        text(Role::Quiet, rows).gap(if finding.sums.is_empty() { 0 } else { 2 }).with(Role::Title, sums(&finding.sums))
    };
    let sizes = all[shown.clone()].iter().map(|finding| size(finding).width()).max().unwrap_or(0);
    let texts =
        all[shown.clone()].iter().map(|finding| Text::from(finding.text.as_str()).width() + 3).max().unwrap_or(0);
    let texts = texts.min(width.saturating_sub(sizes + 2));
    let mut lines = Vec::new();
    for at in shown.clone() {
        let is_selected = selected == Some(at);
        let lead = text(Role::Focus, if is_selected { "▌" } else { " " }).with(Role::Warning, "! ");
        let mut wrapped =
            text(if is_selected { Role::Title } else { Role::Text }, &all[at].text).hung(lead, texts, Wrap::Words);
        wrapped[0] = wrapped[0].clone().padded(texts + 2).then(flush_right(size(&all[at]), sizes));
        lines.extend(wrapped);
    }
    let more = all.len() - shown.len();
    lines.extend(
        (more > 0).then(|| text(Role::Quiet, format!("   {more} more ({} shows them)", key_for(Action::EqualFields)))),
    );
    lines
}

fn amounts(Spread { least, median, most, bars, total, .. }: &Spread) -> Text {
    if least == most {
        return text(Role::Text, format!("{least} each")).with(Role::Quiet, format!("  {total} in all"));
    }
    let tallest = bars.iter().copied().max().unwrap_or(1);
    let bar = |n: &usize| super::body::BARS[(n * 8).div_ceil(tallest)];
    let line = bars
        .iter()
        .fold(text(Role::Text, least.to_string()).gap(1), |line, n| line.with(Role::Focus, bar(n).to_string()));
    line.gap(1).with(Role::Text, most.to_string()).with(Role::Quiet, "   median ").with(Role::Text, median.to_string())
}

/// `29 done   1 failed   2 left out`
pub fn outcomes(batch: &Batch) -> Text {
    let mut outcomes = IndexMap::<&str, (Tone, usize)>::from([("done", (Tone::Good, 0))]);
    for (_, tone, word, _) in (0..batch.items().len()).map(|at| batch.outcome(at)) {
        outcomes.entry(word).or_insert((tone, 0)).1 += 1;
    }
    outcomes.sort_by_key(|word, _| (*word != "done", *word == "to go", *word));
    outcomes.iter().fold(Text::default(), |line, (word, (tone, n))| {
        line.with(Role::Title, grouped(n)).gap(1).with(*tone, word).gap(3)
    })
}

fn progress(batch: &Batch, width: usize) -> Vec<Text> {
    let all = batch.items().len();
    let ended = batch.items().len() - batch.to_go();
    let bar = super::body::bar(ended, all, width.saturating_sub(18).clamp(1, 60));
    [
        vec![bar.gap(2).with(Role::Text, format!("{} of {}", grouped(ended), grouped(all)))],
        outcomes(batch).wrapped(width, Wrap::Words),
    ]
    .concat()
}

fn heading(batch: &Batch, review: &Review) -> String {
    let due = batch.to_open(&review.picks).len();
    let sampled = batch.sample.len();
    let opened = format!("{} of {sampled} opened", sampled.saturating_sub(due));
    let order = match review.order {
        Order::Attention if sampled == 0 => "trouble first",
        Order::Attention => "sample first",
        Order::Amount => "by amount",
        Order::Title => "by title",
        Order::Number => "by number",
    };
    let listed = match review.filter.as_str() {
        "" if review.finding.is_some() => format!("The finding's {}", count(review.listed.len(), "row")),
        "" => format!("All {}", grouped(review.listed.len())),
        filter => format!("{} of {} /{filter}", grouped(review.listed.len()), grouped(batch.items().len())),
    };
    match (review.lists_all(batch), sampled) {
        (false, _) => format!("Sample: {opened}"),
        (true, 0) => format!("{listed} · {order}"),
        (true, _) => format!("{listed} · {order} · sample: {opened}"),
    }
}

pub fn list(batch: &Batch, review: &Review, places: &[usize], width: usize) -> Vec<Text> {
    let numbers = batch.items().last().map_or(0, |last| last.number.to_string().len()) + 2;
    let titles =
        places.iter().map(|at| text(Role::Text, &batch.items()[*at].title).width()).max().unwrap_or(0).min(width / 2);
    let row = |at: &usize| {
        let item = &batch.items()[*at];
        let undecided = !batch.sample.is_empty();
        let tags = || review.tags.get(at).map(|tags| tags.join(" · ")).unwrap_or_default();
        let (mark, tone, status) = match batch.outcome(*at) {
            _ if undecided && batch.is_left_out(*at, &review.picks) => ('✗', Tone::Bad, "left out".into()),
            ('○', ..) if undecided && review.picks.opened.contains(&item.step) => ('✓', Tone::Good, tags()),
            ('○', ..) if undecided => (' ', Tone::Plain, tags()),
            (mark, tone, word, note) if note.is_empty() || note.starts_with(word) => {
                (mark, tone, if note.is_empty() { word } else { note }.into())
            }
            (mark, tone, word, note) => (mark, tone, format!("{word} · {note}")),
        };
        let selected = review.selected == Some(*at);
        let line = text(Role::Focus, if selected { "▌" } else { " " }).with(tone, format!("{mark} "));
        let line = line.then(text(Role::Quiet, format!("#{}", item.number)).padded(numbers));
        let title = text(if selected { Role::Title } else { Role::Text }, &item.title).fitted(titles);
        line.then(title)
            .gap(2)
            .with(if matches!(tone, Tone::Bad | Tone::Warning) { tone } else { Tone::Quiet }, status)
            .clipped(width)
    };
    places.iter().map(row).collect()
}

/// `in_full` also gives the step's id, for `--leave-out`.
pub fn item(body: &mut Body, batch: &Batch, item: &ItemPage, width: usize, in_full: bool) {
    let why = item.sampled.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
    body.rule(
        &match batch.sample.is_empty() {
            _ if in_full => format!("#{} {}{why} · step {}", item.number, item.title, item.step),
            true => format!("#{}", item.number),
            false => format!("#{}, exactly as it will be sent", item.number),
        },
        None,
    );
    let (_, tone, _, note) = batch.outcome(item.place);
    notes(body, &Vec::from_iter((!note.is_empty()).then(|| tone.note(note))), width);
    notes(body, &item.notes, width);
    body.lines(item.outgoing.message.iter().flat_map(|message| request::message(message, width)));
    body.lines(item.comparisons.iter().flat_map(|comparison| compare::changes(comparison, width)));
    body.lines(request::request(&item.outgoing, width));
    body.request_ends.push(body.rows.len() - 1);
}
