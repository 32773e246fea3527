//! `indoubt cases decide`

use std::io::{IsTerminal, stdin};
use std::time::Duration;

use serde::Serialize;

use super::output::{self, line};
use super::{Context, runs, word};
use crate::desk::{Choice, DecisionState, Desk, Page};
use crate::domain::case::Remedy;
use crate::domain::decision::Via;
use crate::domain::error::{Kind, Result};
use crate::domain::ids::{CaseId, DecisionId};
use crate::domain::run::Report;
use crate::tui;
use crate::worker::Worker;

/// How long a running worker gets to take the decision. It may have credentials that this shell lacks.
const WORKER_TAKES_IT_WITHIN: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Decide {
    id: String,
    /// One of those that `cases show` lists
    #[arg(value_parser = word::<Remedy>())]
    remedy: Remedy,
    /// Why. It goes into the record
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    /// Decide only if the case is still at this version
    #[arg(long, value_name = "V")]
    version: Option<u32>,
    /// For `edit` a parameter, for `applied` a field of the result, and for `wait` for=DURATION
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Do not show the case and ask. `approve` then needs --version
    #[arg(long, short)]
    yes: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("write it as NAME=VALUE")
}

#[derive(Serialize)]
struct Outcome {
    decision: DecisionId,
    case: CaseId,
    remedy: Remedy,
    /// `applied`, or `waiting` for a worker.
    state: &'static str,
    case_open: bool,
    version: u32,
    run: Report,
}

pub async fn run(context: &Context, desk: &Desk, args: Decide) -> Result<()> {
    check_usage(&args)?;
    let mut file = desk.file(args.id.parse()?).await?;
    let mut page = desk.page(&mut file).await?;
    let began = desk.site.now();
    let via = if args.yes { Via::Script } else { Via::Prompt };
    let mut choice = Choice { remedy: args.remedy, reason: args.reason, set: args.set, via, spent: Default::default() };
    page.version = args.version.unwrap_or(page.version);
    if !args.yes {
        desk.sign(&mut file, &page, &choice).await?;
        ask(desk, &page, choice.remedy)?;
        choice.spent = desk.site.now() - began;
    }
    let decision = desk.decide(&mut file, &page, &choice).await?;
    let (state, run) = match fate(desk, decision).await? {
        DecisionState::Refused(why) => return Err(Kind::Conflict.because(why)),
        DecisionState::Applied => ("applied", runs::see_through(context, page.run).await?),
        DecisionState::Waiting => ("waiting", desk.site.report(&file.run).await?),
    };
    let page = desk.page(&mut file).await?;
    let Page { id: case, open: case_open, version, .. } = page;
    context.print(&Outcome { decision, case, remedy: choice.remedy, state, case_open, version, run }, || {
        let mut lines = tui::what_happened(&page);
        lines.extend(page.escalation.iter().flat_map(|message| [""].into_iter().chain(message.lines())).map(line));
        if case_open && state == "applied" {
            lines.push(line(format!("The case is still open, at version {version}.")));
        }
        lines
    })
}

fn check_usage(args: &Decide) -> Result<()> {
    if args.yes && args.remedy == Remedy::Approve && args.version.is_none() {
        return Err(Kind::Usage
            .because("`approve` with --yes needs --version, which says what you have seen")
            .hint("`indoubt cases show ID` prints the case and its version."));
    }
    if !args.yes && !stdin().is_terminal() {
        return Err(Kind::Usage
            .because("there is no terminal to ask on")
            .hint("Pass --yes to decide without being asked."));
    }
    Ok(())
}

/// The page goes to standard error, so that it is seen even where the output is piped.
fn ask(desk: &Desk, page: &Page, remedy: Remedy) -> Result<()> {
    let impact = page.offer(remedy).map_or("", |offer| &offer.impact);
    let question = [line(""), line(format!("{remedy}: {impact}")), line("Type y and Enter to commit it.")];
    output::notes(tui::in_full(page, &[], desk.site.now()).into_iter().chain(question));
    let mut answer = String::new();
    match stdin().read_line(&mut answer) {
        Ok(_) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Kind::Conflict.because("nothing was decided")),
    }
}

async fn fate(desk: &Desk, decision: DecisionId) -> Result<DecisionState> {
    let site = &desk.site;
    if site.store.has_live_worker(site.now()).await? {
        let _ = tokio::time::timeout(WORKER_TAKES_IT_WITHIN, desk.until_taken(decision)).await;
    }
    if let (Ok(worker), DecisionState::Waiting) = (Worker::new(site.clone()), desk.fate_of(decision).await?) {
        worker.apply_decisions().await?;
    }
    desk.fate_of(decision).await
}
