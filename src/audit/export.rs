//! What leaves indoubt as a file. Text from agents and remotes stays text in each.

use jiff::tz::TimeZone;

use super::{Hit, Line, Replay, Section, Trust, verify_bundle};
use crate::domain::bundle::{Bundle, FORMAT, Seal};
use crate::domain::decision::Signed;
use crate::domain::digest::to_json;
use crate::domain::error::{Kind, Result};
use crate::domain::text::{count, visible, visible_json};
use crate::site::{RiskRow, Site};

/// A report tells this many steps, decisions and events in full. The bundle has the rest.
const MOST_PARTS: usize = 200;
const MOST_EVENTS: usize = 2_000;

/// The file that `seal` vouches for.
pub async fn bundle(site: &Site, seal: Signed) -> Result<String> {
    let contents = site.gather(&seal.read::<Seal>()?.extent).await?;
    let bundle = Bundle { format: FORMAT.into(), seal, contents };
    match verify_bundle(&bundle, &Trust { key: site.roster().await?.installation, anchors: None }).breaks.first() {
        Some(found) => {
            Err(Kind::Damaged.because(&found.message).hint("Try again, and then run `indoubt audit verify`."))
        }
        None => Ok(visible_json(&serde_json::to_string_pretty(&bundle).unwrap_or_default()) + "\n"),
    }
}

pub fn json_lines(hits: &[Hit]) -> String {
    hits.iter().map(|hit| visible_json(&to_json(hit)) + "\n").collect()
}

pub fn csv(hits: &[Hit], zone: &TimeZone) -> String {
    let heads =
        ["run", "created_at", "updated_at", "state", "tenant", "agent", "on_behalf_of", "title", "steps", "events"];
    let row = |hit: &Hit| {
        let [created, updated] = [hit.created_at, hit.updated_at].map(|time| time.written(zone, "%FT%T%:z"));
        let names = [
            hit.tenant.to_string(),
            hit.agent.to_string(),
            hit.on_behalf_of.clone().unwrap_or_default(),
            hit.title.clone(),
        ];
        let own = [hit.run.to_string(), created, updated, hit.state.to_string()];
        own.into_iter()
            .chain(names.map(|text| cell(&text)))
            .chain([hit.steps, hit.events].map(|n| n.to_string()))
            .collect()
    };
    // Quoting every cell also keeps a reader that splits at semicolons from finding a formula inside one.
    let mut out =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer("\u{feff}".as_bytes().to_vec());
    for record in [Vec::from(heads.map(String::from))].into_iter().chain(hits.iter().map(row)) {
        out.write_record(record).expect("memory takes any write");
    }
    String::from_utf8_lossy(&out.into_inner().unwrap_or_default()).into_owned()
}

/// A spreadsheet takes a cell that begins with one of these signs as a formula.
fn cell(text: &str) -> String {
    let text = visible(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

/// No markup comes alive inside a fence that is longer than any in its text.
fn fenced(lines: impl IntoIterator<Item = String>) -> String {
    let text: String = lines.into_iter().map(|line| format!("{}\n", line.trim_end())).collect();
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{text}{fence}\n\n")
}

fn facts<'a>(sections: impl IntoIterator<Item = &'a Section>) -> String {
    let facts = Vec::from_iter(sections.into_iter().flat_map(|section| &section.facts));
    let width = facts.iter().map(|fact| fact.label.chars().count()).max().unwrap_or(0);
    fenced(facts.iter().map(|fact| format!("{:width$}  {}", visible(&fact.label), visible(&fact.text))))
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
        let (tier, mode, rate) = (risk.tier.to_string(), row.mode_in_words(), row.interventions_in_words());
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
