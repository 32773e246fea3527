//! A batch: its summary or its progress, a list of its items, and one item in full.

use super::item_table::{self, GroupRow, Rows, selection_bar};
use super::review::Grouping;
use crate::operator::Picks;
use indexmap::IndexMap;
use std::ops::Range;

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

/// The table shows this many rows at least.
const LEAST_ROWS: usize = 3;
/// What is kept for an item under the table, where no sample tells how long one is.
const USUAL_ITEM: usize = 8;

/// `height` is how many rows are in view. Returns the body, and the row at which the selected item begins.
pub fn batch(
    page: &Page,
    batch: &Batch,
    review: &Review,
    (width, height): (usize, usize),
    detail: Detail,
) -> (Body, usize) {
    let mut body = Body::default();
    if !review.is_arranged() {
        body = overview(page, batch, &review.picks, width, detail);
    } else if let Some((selected, _)) = review.finding {
        let shown = window(selected, page.findings.len(), FINDINGS_SHOWN.min(height / 4).max(1));
        body.rule("What stands out", None);
        body.lines(findings(page, batch, &review.picks, shown, Some(selected), width));
    }
    let top = body.rows.len();
    body.rule(&heading(batch, review), None);

    // The table has a heading and a row of heads, and under it lies an item or a line of help.
    let below = if review.selected.is_some() { usual_item(batch, width) } else { 1 };
    let alone = height.saturating_sub(2 + below);
    let beside_the_rest = alone.saturating_sub(top);
    let scrolls_anyway = review.selected.is_some() && beside_the_rest < LEAST_ROWS;
    let rows = if scrolls_anyway { alone } else { beside_the_rest }.max(LEAST_ROWS);
    body.lines(match &review.grouping {
        _ if review.listed.is_empty() => vec![text(Role::Quiet, "No item matches.")],
        Some(grouping) => groups(batch, review, grouping, (width, rows)),
        None => table(batch, review, (width, rows)),
    });

    let item_top = body.rows.len();
    let next = text(Role::Key, key_for(Action::Batch(InBatch::Next)));
    match (review.item(batch), review.selected) {
        (Some(found), _) => {
            item(&mut body, batch, found, width, false, review.picks.reason_for(found.step));
        }
        (None, Some(_)) => body.rule("Reading…", None),
        (None, None) if review.grouping.is_some() => {
            body.lines([next.with(Role::Quiet, " lists the rows of a group.")])
        }
        (None, None) => body.lines([next.with(Role::Quiet, " opens an item in full.")]),
    }
    (body, item_top)
}

/// It does not go by the selected item, or the table would grow and shrink with each key.
fn usual_item(batch: &Batch, width: usize) -> usize {
    let Some(first) = batch.sample.first() else { return USUAL_ITEM };
    let mut body = Body::default();
    item(&mut body, batch, first, width, false, None);
    body.rows.len()
}

fn table(batch: &Batch, review: &Review, (width, height): (usize, usize)) -> Vec<Text> {
    let places = &review.listed[window(review.row().unwrap_or(0), review.listed.len(), height)];
    let sorted_by = if let Order::Column(column) = review.order { Some(column) } else { None };
    Rows { table: &review.table, batch, picks: &review.picks, places, selected: review.selected, sorted_by }
        .lines(width)
}

fn groups(batch: &Batch, review: &Review, grouping: &Grouping, (width, height): (usize, usize)) -> Vec<Text> {
    let in_view = window(grouping.selected, grouping.groups.len(), height);
    let groups = Vec::from_iter(in_view.clone().map(|at| review.table.group(&grouping.groups[at], grouping.column)));
    let row = |(at, group): (usize, _)| GroupRow {
        group,
        is_selected: at == grouping.selected,
        left_out: grouping.groups[at].iter().filter(|place| batch.is_left_out(**place, &review.picks)).count(),
    };
    let rows = Vec::from_iter(in_view.zip(&groups).map(row));
    item_table::groups(&review.table.columns[grouping.column].name, &rows, width)
}

pub fn overview(page: &Page, batch: &Batch, picks: &Picks, width: usize, detail: Detail) -> Body {
    let mut body = Body::default();
    notes(&mut body, &page.purpose, width);
    if page.open {
        notes(&mut body, &page.situation, width);
        body.lines(super::team::precedents(page, width));
        super::team::remarks(&mut body, page, width);
        if !page.findings.is_empty() {
            let shown = if detail.unfolded { page.findings.len() } else { page.findings.len().min(FINDINGS_SHOWN) };
            body.rule("What stands out", None);
            body.lines(findings(page, batch, picks, 0..shown, None, width));
        }
        body.rule("Summary", None);
        body.lines(summary(&batch.summary, width, detail));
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
fn findings(
    page: &Page,
    batch: &Batch,
    picks: &Picks,
    shown: Range<usize>,
    selected: Option<usize>,
    width: usize,
) -> Vec<Text> {
    let all = &page.findings;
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
        let places = &all[at].places;
        let is_out = !places.is_empty() && batch.are_left_out(places, picks);
        let (sign, role) =
            if is_out { (text(Role::Bad, "✗ "), Role::Quiet) } else { (text(Role::Warning, "! "), Role::Text) };
        let words = text(if is_selected { Role::Title } else { role }, &all[at].text);
        let mut wrapped = words.hung(selection_bar(is_selected).then(sign), texts, Wrap::Words);
        wrapped[0] = wrapped[0].clone().padded(texts + 2).then(flush_right(size(&all[at]), sizes));
        lines.extend(wrapped);
    }
    let more = all.len() - shown.end;
    let key = key_for(if selected.is_some() {
        Action::Batch(InBatch::Finding { forwards: true })
    } else {
        Action::EqualFields
    });
    lines.extend((more > 0).then(|| text(Role::Quiet, format!("   {more} more ({key} shows them)"))));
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
    let sampled = batch.sample.len();
    // An item that is left out unseen no longer counts.
    let opened = batch.sample.iter().filter(|item| review.picks.opened.contains(&item.step)).count();
    let opened = format!("{opened} of {} opened", opened + batch.to_open(&review.picks).len());
    let mut parts = Vec::new();
    if review.lists_all(batch) {
        let listed = review.listed.len();
        parts.push(match review.filter() {
            "" if review.finding.is_some() => format!("The finding's {}", count(listed, "row")),
            "" => format!("All {}", grouped(listed)),
            filter if let Some((_, rows)) = &review.finding => {
                format!("{} of the finding's {} /{}", grouped(listed), count(rows.len(), "row"), clip(filter, 40))
            }
            filter => format!("{} of {} /{}", grouped(listed), grouped(batch.items().len()), clip(filter, 40)),
        });
        parts.extend((!review.filter().is_empty()).then(|| sums(&review.table.sums(&review.listed))));
        parts.push(arrangement(review, sampled > 0));
        parts.extend((sampled > 0).then(|| format!("sample: {opened}")));
    } else {
        parts.push(format!("Sample: {opened}"));
    }
    let left_out = review.picks.left_out.len();
    parts.extend((left_out > 0).then(|| format!("{} left out", grouped(left_out))));
    parts.retain(|part| !part.is_empty());
    parts.join(" · ")
}

fn arrangement(review: &Review, has_sample: bool) -> String {
    let name = |column: usize| &review.table.columns[column].name;
    match (&review.grouping, review.order) {
        (Some(grouping), _) => {
            let first = if grouping.by_money { "largest sum first" } else { "most rows first" };
            format!("{} by {}, {first}", count(grouping.groups.len(), "group"), name(grouping.column))
        }
        (None, Order::Attention) if review.is_narrowed() => String::new(),
        (None, Order::Attention) if has_sample => "sample first".into(),
        (None, Order::Attention) => "trouble first".into(),
        (None, Order::Column(column)) => format!("by {}", name(column)),
        (None, Order::Number) => "by number".into(),
    }
}

/// `in_full` also gives the step's id, for `--leave-out`.
pub fn item(body: &mut Body, batch: &Batch, item: &ItemPage, width: usize, in_full: bool, left_out_for: Option<&str>) {
    let why = item.sampled.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
    body.rule(
        &match batch.sample.is_empty() {
            _ if in_full => format!("#{} {}{why} · step {}", item.number, item.title, item.step),
            true => format!("#{} {}", item.number, item.title),
            false if batch.edited.contains(&item.step) => format!("#{}, as it was before the edit", item.number),
            false => format!("#{}, exactly as it will be sent", item.number),
        },
        None,
    );
    let (_, tone, _, note) = batch.outcome(item.place);
    notes(body, &Vec::from_iter((!note.is_empty()).then(|| tone.note(note))), width);
    notes(body, &Vec::from_iter(left_out_for.map(|reason| Tone::Bad.note(format!("Left out: {reason}")))), width);
    notes(body, &item.notes, width);
    body.lines(item.outgoing.message.iter().flat_map(|message| request::message(message, width)));
    body.lines(item.comparisons.iter().flat_map(|comparison| compare::changes(comparison, width)));
    body.lines(request::request(&item.outgoing, width));
    body.request_ends.push(body.rows.len() - 1);
}
