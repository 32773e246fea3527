//! `indoubt cases decide`

use std::io::{IsTerminal, stdin};

use serde::Serialize;

use super::Context;
use super::await_worker::{self, State};
use super::output::{self, line};
use super::words::word;
use crate::domain::state::run::Report;
use crate::domain::types::case::Remedy;
use crate::domain::types::decision::Via;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::ids::{CaseId, DecisionId, StepId};
use crate::operator::{Choice, ItemPage, OperatorSession, Page};
use crate::render::{self, Extra};

#[derive(clap::Args)]
pub struct Decide {
    id: String,
    /// One of those that `cases show` lists
    #[arg(value_parser = word::<Remedy>())]
    remedy: Remedy,
    /// Why. It goes into the audit log
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    /// Decide only if the case is still at this version
    #[arg(long, value_name = "V")]
    version: Option<u32>,
    /// For `edit` a parameter, for `applied` and `done` a field of the result, and for `wait` until=TIME or for=DURATION
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// For approving a batch: an item to leave out, by its step's id or its number
    #[arg(long, value_name = "STEP_ID", value_delimiter = ',', num_args = 1..)]
    leave_out: Vec<String>,
    /// For `edit` on a batch: the item to change, by its step's id or its number
    #[arg(long, value_name = "STEP_ID")]
    item: Option<String>,
    /// Do not show the case and ask. `approve` then needs --version
    #[arg(long, short)]
    yes: bool,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("write it as NAME=VALUE")
}

#[derive(Serialize)]
struct Outcome {
    decision: DecisionId,
    case: CaseId,
    remedy: Remedy,
    state: State,
    case_open: bool,
    version: u32,
    run: Report,
}

pub async fn run(context: &Context, session: &OperatorSession, args: Decide) -> Result<()> {
    check_usage(&args)?;
    let mut page = session.follow_page(args.id.parse()?).await?;
    let began = session.clock.now();
    let via = if args.yes { Via::Script } else { Via::Prompt };
    let mut choice = Choice { set: args.set, ..Choice::new(args.remedy, args.reason, via) };
    choice.picks.left_out = args.leave_out.iter().map(|item| step_of(&page, item)).collect::<Result<_>>()?;
    choice.item = args.item.map(|item| step_of(&page, &item)).transpose()?;
    page.version = args.version.unwrap_or(page.version);
    if !args.yes {
        let substitutes = open_sample(session, &page, &mut choice).await?;
        session.sign(&page, &choice).await?;
        choice.lines = render::as_shown(&page, &substitutes, session.clock.now());
        ask(session, &page, &choice, &substitutes)?;
        choice.spent = session.clock.now() - began;
    }
    let decision = session.decide(&page, &choice).await?;
    let state = await_worker::until_taken(context, session, decision).await?;
    let collected =
        page.batch.iter().flat_map(|batch| batch.items()).map(|item| item.run).filter(|run| *run != page.run);
    let run = match state {
        State::Applied => await_worker::follow(context, session, page.run, &Vec::from_iter(collected)).await?,
        State::Waiting => session.report(page.run).await?,
    };
    let page = session.follow_page(page.id).await?;
    let Page { id: case, open: case_open, version, .. } = page;
    context.print(&Outcome { decision, case, remedy: choice.remedy, state, case_open, version, run }, || {
        let mut lines = render::what_happened(&page);
        lines.extend(page.escalation.iter().flat_map(|message| [""].into_iter().chain(message.lines())).map(line));
        if case_open && state == State::Applied {
            lines.push(line(format!("The case is still open, at version {version}.")));
        }
        lines
    })
}

fn step_of(page: &Page, item: &str) -> Result<StepId> {
    let items = page.batch.as_ref().ok_or_else(|| Kind::Invalid.because("only a batch has items"))?.items();
    let number = item.trim_start_matches('#').parse::<usize>().ok();
    match items.iter().find(|item| Some(item.number) == number) {
        Some(item) => Ok(item.step),
        None => item.parse().map_err(|error: Error| error.hint("`indoubt cases items ID` lists the items.")),
    }
}

/// Counts a batch's sample as opened, since it is about to be printed. Returns the other items to print: any that
/// stands in for the sample, and the one that is edited.
async fn open_sample(
    session: &OperatorSession,
    page: &Page,
    Choice { picks, item, .. }: &mut Choice,
) -> Result<Vec<ItemPage>> {
    let Some(batch) = &page.batch else { return Ok(Vec::new()) };
    let mut substitutes = Vec::new();
    picks.opened.extend(batch.sample.iter().map(|item| item.step));
    let edited = batch.items().iter().position(|it| Some(it.step) == *item && !picks.opened.contains(&it.step));
    for place in batch.to_open(picks).into_iter().chain(edited) {
        substitutes.push(session.item(page.id, place).await?);
    }
    picks.opened.extend(substitutes.iter().map(|item| item.step));
    Ok(substitutes)
}

fn check_usage(args: &Decide) -> Result<()> {
    if args.yes && args.remedy == Remedy::Approve && args.version.is_none() {
        return Err(Kind::Usage
            .because("`approve` with --yes needs --version, which says what you have seen")
            .hint("`indoubt cases show ID` prints the case and its version."));
    }
    require_someone_to_ask(args.yes)
}

pub fn require_someone_to_ask(yes: bool) -> Result<()> {
    if !yes && !stdin().is_terminal() {
        return Err(Kind::Usage
            .because("there is no terminal to ask on")
            .hint("Pass --yes to decide without being asked."));
    }
    Ok(())
}

fn ask(
    session: &OperatorSession,
    page: &Page,
    Choice { remedy, picks, .. }: &Choice,
    items: &[ItemPage],
) -> Result<()> {
    let impact = match &page.batch {
        Some(batch) if *remedy == Remedy::Approve => batch.approval(picks).1,
        _ => page.offer(*remedy).map(|offer| offer.impact.clone()).unwrap_or_default(),
    };
    ask_for_yes(
        render::in_full(page, Extra { raw: &[], items, list_all: false }, session.clock.now()),
        &format!("{remedy}: {impact}"),
    )
}

/// `shown` goes to standard error, so that it is seen even where the output is piped.
pub fn ask_for_yes(shown: Vec<output::Line>, impact: &str) -> Result<()> {
    output::notes(shown.into_iter().chain(["", impact, "Type y and Enter to commit it."].map(line)));
    let mut answer = String::new();
    match stdin().read_line(&mut answer) {
        Ok(_) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Kind::Conflict.because("nothing was decided")),
    }
}
