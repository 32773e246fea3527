//! Reports in Markdown. Text from agents and remotes makes no markup in them.

use jiff::tz::TimeZone;

use super::{Line, Replay, Section};
use crate::domain::value::error::Result;
use crate::domain::value::json_layout::plain_lines;
use crate::domain::value::text::{count, visible};
use crate::health::RiskRow;

/// A report tells this many steps, decisions and events in full. The bundle has the rest.
const JSON_WIDTH: usize = 100;
const MOST_PARTS: usize = 200;
const MOST_EVENTS: usize = 2_000;

/// No markup comes alive inside a fence that is longer than any in its text.
pub fn fenced(lines: impl IntoIterator<Item = String>) -> String {
    let text: String = lines.into_iter().map(|line| format!("{}\n", line.trim_end())).collect();
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{text}{fence}\n\n")
}

fn facts<'a>(sections: impl IntoIterator<Item = &'a Section>) -> String {
    let mut rows = Vec::new();
    for section in sections {
        for fact in &section.facts {
            let text = visible(&fact.text);
            let lines = if section.verbatim { plain_lines(&text, JSON_WIDTH) } else { vec![text.into()] };
            rows.extend([fact.label.as_str()].into_iter().chain(std::iter::repeat("")).zip(lines));
        }
    }
    let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    fenced(rows.iter().map(|(label, line)| format!("{:width$}  {line}", visible(label))))
}

/// An incident report. Only its headings and remarks lie outside code blocks.
pub async fn markdown(replay: &Replay, with_others: bool) -> Result<String> {
    let zone = replay.lines.first().map(|line| line.at.written(&replay.zone, "%Z")).unwrap_or_default();
    let mut out = format!("# Incident report: run {}\n\nTimes are in {zone}.\n\n", replay.run);
    for section in replay.summary().await? {
        out += &format!("## {}\n\n{}", section.heading, facts([&section]));
    }
    let steps = replay.last_events_of_steps();
    for (at, last) in steps.iter().take(MOST_PARTS).enumerate() {
        out += &format!("## Step {} of {}\n\n{}", at + 1, steps.len(), facts(&replay.step_in_full(*last).await?));
    }
    let decisions = replay.lines.iter().enumerate().filter(|(_, line)| line.has_page);
    for (at, line) in decisions.take(MOST_PARTS) {
        let frame = replay.frame(at).await?;
        out += &format!("## The decision in event {}\n\n{}", line.n, facts(frame.sections.first()));
        out += &match frame.page_shows_other_runs && !with_others {
            true => "The page that was put before them is left out, since it shows another run.\n\n".into(),
            false => format!("What was put before them:\n\n{}", fenced(frame.page.iter().map(|line| plain(line)))),
        };
    }
    let width = replay.stretches.iter().map(|stretch| stretch.length().to_string().len()).max().unwrap_or(0);
    let stretches = replay.stretches.iter().map(|it| {
        format!(
            "{}  {:>width$}  {}",
            it.from.written(&replay.zone, "%F %T"),
            it.length().to_string(),
            visible(&it.label)
        )
    });
    out += &format!("## Where the time went\n\n{}", fenced(stretches));
    let event = |line: &Line| format!("{}  {}", line.at.written(&replay.zone, "%F %T"), plain(&line.in_full()));
    out += &format!("## Every event\n\n{}", fenced(replay.lines.iter().take(MOST_EVENTS).map(event)));
    if let Some(more) = replay.lines.len().checked_sub(MOST_EVENTS).filter(|more| *more > 0) {
        out += &format!("The evidence bundle has {}.\n\n", count(more, "more event"));
    }
    Ok(out + "This report is for reading. The proof is the run's evidence bundle, from `indoubt audit export`.\n")
}

/// Our own runs of spaces line columns up, and are left as they are.
fn plain(line: &str) -> String {
    line.split(' ').map(visible).collect::<Vec<_>>().join(" ")
}

/// The risk list, for the business side.
pub fn risks_as_markdown(rows: &[RiskRow], heading: &str, zone: &TimeZone) -> String {
    let mut out = format!("# Risk list\n\n{}\n\n", inline(heading));
    out += "| Action | Tier | Blast radius | Mode | Undo | Interventions | Recommendation |\n|---|---|---|---|---|---|---|\n";
    for row @ RiskRow { risk, .. } in rows {
        let tier = risk.tier.to_string();
        let mode = row.mode_in_words();
        let rate = row.interventions_in_words();
        let cells = [&risk.action, &tier, &risk.blast_radius, &mode, &risk.undo, &rate, &row.recommendation];
        out += &format!("| {} |\n", cells.map(|cell| inline(cell)).join(" | "));
    }
    for row in rows {
        out += &format!("\n## {}\n\n", inline(&row.risk.action));
        out.extend(row.facts(zone).into_iter().map(|(label, words)| format!("- **{label}:** {}\n", inline(&words))));
    }
    out
}

/// Text in a line of Markdown, in which no sign makes markup, a link or a cell.
fn inline(text: &str) -> String {
    let text = visible(text);
    let is_live = |at: usize, c: char| {
        "\\`*_[]<>|~&!#@$".contains(c) || text[at..].starts_with("://") || (c == '.' && text[..at].ends_with("www"))
    };
    text.char_indices().flat_map(|(at, c)| is_live(at, c).then_some('\\').into_iter().chain([c])).collect()
}
